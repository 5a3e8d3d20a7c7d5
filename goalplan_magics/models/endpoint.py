"""Resolve the settings and the environment to an address, and the one key that may go there."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast
from urllib.parse import urlsplit

from ..core.errors import GoalPlanError, NoModel
from ..core.model import ApiName, ModelInfo
from ..providers import PROVIDERS, is_on_common_port, recognise, traits_of
from ..settings import is_local

if TYPE_CHECKING:
    from ..settings import GoalPlan

DEFAULT_MODEL = "gpt-6.1-terra"


@dataclass(frozen=True)
class _Vendor:
    """A provider whose own environment variables are enough to configure us."""

    provider: str
    url: str
    url_variable: str
    key_variable: str
    model: str
    api: ApiName

    @property
    def is_set_up(self) -> bool:
        return bool(_variable(self.key_variable) or _variable(self.url_variable))


_OPENAI = _Vendor(
    "openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY",
    DEFAULT_MODEL, "responses",
)  # fmt: skip
# The newest Sonnet whose price genai-prices knows.
_ANTHROPIC = _Vendor(
    "anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY",
    "claude-sonnet-5-5", "messages",
)  # fmt: skip


@dataclass(frozen=True)
class Endpoint:
    """Where one model's requests go, with their key and headers."""

    info: ModelInfo
    base_url: str
    url_setting: str  # where the address came from, for error messages
    key: str = field(default="", repr=False)
    key_env: str = ""
    # OpenAI's organisation, project and custom headers follow the SDK's own variables only.
    uses_sdk_environment: bool = False
    timeout: float | None = None
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    model_setting: str = "model"
    is_unidentified: bool = False  # only the server can say which provider it is
    unsent_key_env: str = ""  # a vendor's variable that is set, and that `base_url` does not get

    @property
    def is_on_this_machine(self) -> bool:
        return urlsplit(self.base_url).hostname in ("127.0.0.1", "localhost", "::1")


def with_loopback_unproxied(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment for a child that calls us on loopback, where no proxy can reach."""
    direct = environment.get("no_proxy") or environment.get("NO_PROXY") or ""
    if direct != "*":
        direct = f"{direct},127.0.0.1".lstrip(",")
    return {**environment, "no_proxy": direct, "NO_PROXY": direct}


def key_line(variable: str) -> str:
    """Return a line of Python that asks for a key. `%env` would save the key in the notebook."""
    return f'import os, getpass; os.environ["{variable}"] = getpass.getpass()'


_WAYS_TO_START = f"""No model is set up. Run one of these.
# With an OpenAI key:
{key_line(_OPENAI.key_variable)}
# With an Anthropic key:
{key_line(_ANTHROPIC.key_variable)}
# With a server of your own, such as Ollama:
%config GoalPlan.base_url = "http://localhost:11434/v1"
%config GoalPlan.model = "NAME"
# With no key. It needs the [local] extra, and "local:tiny" is a smaller download:
%config GoalPlan.model = "local\""""


def resolve_endpoint(settings: "GoalPlan", model: str) -> Endpoint:
    """Work out the address, API and key for `model`, or raise with the setting to change."""
    vendor = _vendor(settings, model)
    sdk_url = "" if settings.base_url else _variable(vendor.url_variable)
    base_url = settings.base_url or sdk_url or vendor.url
    url_setting = vendor.url_variable if sdk_url else "GoalPlan.base_url"
    key_env = settings.api_key_env or ("" if settings.base_url else vendor.key_variable)
    key = _read_key(key_env, required=bool(settings.api_key_env))
    if not key and not settings.base_url and not sdk_url:
        missing = f"{model} needs a key in {key_env}. Run:\n{key_line(key_env)}"
        raise GoalPlanError(missing) if model and _maker(model) else NoModel(_WAYS_TO_START)

    host = _host(base_url, url_setting)
    provider = recognise(base_url) if settings.provider == "auto" else settings.provider
    api = PROVIDERS[provider].api
    if not settings.base_url and vendor is _ANTHROPIC:
        api = vendor.api
    name = model
    if not name and (provider == vendor.provider or (key and not settings.base_url)):
        name, api = vendor.model, vendor.api  # OpenAI's model takes tools on no other API
    if not name:
        raise GoalPlanError(f'Name the model to use at {host}:\n%config GoalPlan.model = "NAME"')
    api = api if settings.api == "auto" else cast(ApiName, settings.api)
    info = ModelInfo(
        name,
        host,
        api,
        provider,
        fenced=settings.tools == "fenced",
        context_window=settings.context_window or traits_of(name).window,
    )
    if (api == "messages" or base_url == vendor.url) and not base_url.rstrip("/").endswith("/v1"):
        base_url = base_url.rstrip("/") + "/v1"  # Anthropic's SDK adds it, so people leave it out
    return Endpoint(
        info,
        base_url,
        url_setting,
        key,
        key_env,
        vendor is _OPENAI and not settings.base_url,
        settings.request_timeout,
        tuple(settings.headers.items()) if takes_extras(settings, model) else (),
        "model" if model == settings.model else "judge_model",
        settings.provider == "auto" and provider == "other" and is_on_common_port(base_url),
        "" if key_env else _set_key_variable(api),
    )


def _set_key_variable(api: ApiName) -> str:
    """Return the name of a vendor's key variable that is set and would suit this API."""
    vendors = (_ANTHROPIC, _OPENAI) if api == "messages" else (_OPENAI,)
    return next((vendor.key_variable for vendor in vendors if _variable(vendor.key_variable)), "")


def takes_extras(settings: "GoalPlan", model: str) -> bool:
    """Tell whether `headers` and `extra_body` go with this model's requests.

    They are meant for the agent's server, and not for a judge that is elsewhere.
    """
    if is_local(model) or is_local(settings.model):
        return is_local(settings.model)
    return _vendor(settings, model) is _vendor(settings, settings.model)


def _vendor(settings: "GoalPlan", model: str) -> _Vendor:
    """Choose whose environment variables apply: OpenAI's, unless a setting points to Anthropic."""
    if settings.base_url:
        _host(settings.base_url, "GoalPlan.base_url")
        named = "anthropic" in (settings.provider, recognise(settings.base_url))
        return _ANTHROPIC if named else _OPENAI
    asked = settings.api == "messages" or settings.provider == "anthropic"
    if _variable(_OPENAI.url_variable):  # a gateway, which may well serve Claude
        return _ANTHROPIC if asked and _ANTHROPIC.is_set_up else _OPENAI
    if asked or settings.api_key_env.startswith("ANTHROPIC_"):
        return _ANTHROPIC
    if settings.api_key_env:  # a model's name never sends that key to a second vendor
        return _OPENAI
    return _maker(model) or (
        _ANTHROPIC if _ANTHROPIC.is_set_up and not _OPENAI.is_set_up else _OPENAI
    )


def _maker(model: str) -> _Vendor | None:
    return {"claude": _ANTHROPIC, "gpt": _OPENAI}.get(model.partition("-")[0])


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _read_key(name: str, *, required: bool) -> str:
    key = _variable(name) if name else ""
    if required and not key:
        if name.isidentifier() and name.isupper() and "_" in name:
            raise GoalPlanError(
                f"GoalPlan.api_key_env is {name}, which is not set:\n{key_line(name)}"
            )
        # The value is not repeated: people paste the key itself here.
        raise GoalPlanError(
            "GoalPlan.api_key_env must be the name of an environment variable that holds the key, "
            f'and the one it names is not set. Run:\n%config GoalPlan.api_key_env = "MODEL_API_KEY"'
            f"\n{key_line('MODEL_API_KEY')}"
        )
    if not (key.isascii() and key.isprintable()):
        raise GoalPlanError(
            f"{name} holds a character that no key has. Copy the key again:\n{key_line(name)}"
        )
    return key


def _host(base_url: str, setting: str) -> str:
    try:
        url = urlsplit(base_url)
        if url.scheme in ("http", "https") and url.hostname:
            return url.hostname + (f":{url.port}" if url.port else "")
    except ValueError:
        pass
    raise GoalPlanError(f"{setting} is not a whole address. It looks like http://localhost:8000/v1")
