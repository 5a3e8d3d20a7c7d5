"""The settings: `%config GoalPlan.NAME`, else the variable `GOALPLAN_NAME`, else the default."""

import json
import os
import re
import sys
import warnings
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from traitlets import Bool, Dict, Enum, Float, Int, TraitError, Unicode
from traitlets.config import Config, Configurable
from traitlets.config.loader import LazyConfigValue

from .core.errors import GoalPlanError
from .core.text import MASK
from .providers import PROVIDERS

# A relative `home` must not follow the working directory when code changes it.
_FIRST_FOLDER = Path().absolute()
_OTHER_NAMES = {
    "url": "base_url", "api_base": "base_url", "endpoint": "base_url", "model_name": "model",
    "max_turns": "turns", "timeout": "request_timeout", "max_cost": "cost_budget",
    "default_headers": "headers", "api_key": "api_key_env",
}  # fmt: skip
_SWITCH_WORDS = {
    **dict.fromkeys(("on", "true", "yes", "1"), True),
    **dict.fromkeys(("off", "false", "no", "0"), False),
}


# Colab's traitlets take no type arguments.
class _Switch(Bool):  # type: ignore[type-arg]
    """A boolean that may also be given as a word, such as on or no."""

    def validate(self, obj: Any, value: Any) -> Any:
        is_word = isinstance(value, str)
        return super().validate(obj, _SWITCH_WORDS.get(value.lower(), value) if is_word else value)

    def from_string(self, s: str) -> Any:
        return s


class _Words(Unicode):  # type: ignore[type-arg]
    """A comma-separated text that may also be given as a list."""

    def validate(self, obj: Any, value: Any) -> Any:
        is_list = isinstance(value, list | tuple | set)
        return super().validate(obj, ",".join(map(str, value)) if is_list else value)


class _JsonObject(Dict):
    """A dict, or its JSON. Errors quote nothing of it, as it may hold a secret."""

    info_text = "a JSON object"
    _OURS = ("model", "messages", "input", "system", "tools", "stream")

    def validate(self, obj: Any, value: Any) -> Any:
        try:
            fields = json.loads(
                value if isinstance(value, str) else json.dumps(value, allow_nan=False)
            )
        except (TypeError, ValueError):
            fields = None
        if not isinstance(fields, dict):
            raise TraitError(f'{self.name} must be a dict, or its JSON: {{"name": "value"}}.')
        return self._checked(fields)

    def _checked(self, fields: dict[str, Any]) -> dict[str, Any]:
        if taken := [name for name in self._OURS if name in fields]:
            raise TraitError(f"{self.name} cannot set {taken[0]}, which the conversation rests on.")
        return fields

    def from_string(self, s: str) -> Any:
        return s


class _Unprinted(dict[str, str]):
    def __repr__(self) -> str:  # `%config GoalPlan` prints every setting into the notebook
        return repr(dict.fromkeys(self, MASK))


class _Headers(_JsonObject):
    def _checked(self, fields: dict[str, Any]) -> dict[str, Any]:
        headers = _Unprinted({name.strip(): str(value).strip() for name, value in fields.items()})
        for name, value in headers.items():
            if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and re.fullmatch("[ -~]*", value)):
                raise TraitError(f"{self.name} holds a character that no HTTP header may have.")
        return headers


class _Dollars(Float):  # type: ignore[type-arg]
    """An amount that may also be given as text, such as $2.50."""

    def validate(self, obj: Any, value: Any) -> Any:
        if isinstance(value, str) and re.fullmatch(r"\s*\$?\s*(\d+\.?\d*|\.\d+)\s*", value):
            value = float(value.replace("$", ""))
        return super().validate(obj, value)

    def from_string(self, s: str) -> Any:
        return s


class GoalPlan(Configurable):
    """Settings of goalplan-magics. Each is also read from GOALPLAN_<NAME>."""

    model = Unicode(
        "",
        help="A model's name, or for the embedded server local, local:medium, local:small, "
        "local:tiny or local:PATH.gguf.",
    ).tag(config=True)
    judge_model = Unicode("", help="The judge's model. Empty means the same as model.").tag(
        config=True
    )
    agent = Unicode(
        "",
        help="An agent that works in place of model: claude, codex, opencode, or a command line.",
    ).tag(config=True)
    base_url = Unicode(
        "", help="A server's address. It gets only the key that api_key_env names."
    ).tag(config=True)
    api_key_env = Unicode("", help="The name of the environment variable that holds the key.").tag(
        config=True
    )
    api = Enum(
        ("auto", "responses", "chat", "messages"),
        "auto",
        help="auto is responses for OpenAI and Azure, messages for Anthropic, else chat.",
    ).tag(config=True)
    provider = Enum(
        ("auto", *PROVIDERS),
        "auto",
        help="Whose habits to follow. auto goes by the host, then the port.",
    ).tag(config=True)
    headers = _Headers(help="More HTTP headers for each request. Their values are secrets.").tag(
        config=True
    )
    extra_body = _JsonObject(
        help="More fields for each request, such as temperature. None takes one out."
    ).tag(config=True)
    tools = Enum(
        ("auto", "native", "fenced"),
        "auto",
        help="How the model asks to run code. auto is fenced for local:medium, small and tiny.",
    ).tag(config=True)
    brief = Enum(
        ("auto", "full", "short"),
        "auto",
        help="How much the model is told. auto is short for a model known to be under 3B.",
    ).tag(config=True)
    turns = Int(10, min=1, help="How many turns a goal gets.").tag(config=True)
    max_steps = Int(25, min=1, help="The most model requests in one turn.").tag(config=True)
    code_timeout = Float(300, min=0.01, help="Seconds for one piece of code or one check.").tag(
        config=True
    )
    request_timeout = Float(300, min=0.01, help="Seconds that a server may stay silent.").tag(
        config=True
    )
    token_budget = Int(1_000_000, min=1, help="Uncached tokens, in and out, for one run.").tag(
        config=True
    )
    cost_budget = _Dollars(0, min=0, help="US dollars for one run. 0 is no limit.").tag(config=True)
    context_window = Int(
        0, min=0, help="The model's window in tokens. 0 means as far as known."
    ).tag(config=True)
    undo_memory = Int(512, min=0, help="Megabytes of copies that undo may hold.").tag(config=True)
    share_cells = _Switch(True, help="Send the model the source of the cells that you run.").tag(
        config=True
    )
    share = _Words(
        "",
        help="What else the model gets: history, notes, outputs, columns, values, figures, files, "
        "databases, or all.",
    ).tag(config=True)
    instructions = Unicode(
        "",
        help="A file of conventions. Empty means the nearest AGENTS.md. off also sends no skills.",
    ).tag(config=True)
    mcp_config = Unicode(
        "", help="A file of MCP servers, or off. Empty means the nearest .mcp.json, once agreed to."
    ).tag(config=True)
    keep = _Switch(True, help="Write a finished plan or run into its own cell.").tag(config=True)
    journal = _Switch(True, help="Keep this kernel's work on disk, to outlive a restart.").tag(
        config=True
    )
    home = Unicode("~/.goalplan", help="The folder for journals and the embedded models.").tag(
        config=True
    )

    def update_config(self, config: Config) -> None:
        """Refuse an unknown name or a bad value. If stored, it would overrule the variable."""
        for name, value in config.get("GoalPlan", {}).items():
            if name not in _TRAITS:
                raise TraitError(f"There is no setting GoalPlan.{name}. {_meant(name, value)}")
            if not isinstance(value, LazyConfigValue):  # as in c.GoalPlan.headers.update(...)
                setattr(GoalPlan(), name, value)
        super().update_config(config)

    def resolved(self) -> "GoalPlan":
        """Return a copy with the environment filled in as it is now, so that late changes count."""
        resolved, configured = GoalPlan(), self.config.get("GoalPlan", ())
        for name, trait in _TRAITS.items():
            value = getattr(self, name)
            is_set = name in configured or value != getattr(resolved, name)
            text = "" if is_set else os.getenv(_variable(name), "").strip()
            if not (is_set or text):
                continue
            try:
                if text:
                    value = trait.from_string(
                        text.replace(",", "") if isinstance(trait, Int) else text
                    )
                setattr(resolved, name, value.strip() if isinstance(value, str) else value)
            except (TraitError, ValueError) as error:
                raise GoalPlanError(_bad_variable(name, text, error)) from None
        return resolved


_TRAITS = GoalPlan.class_traits(config=True)


def is_local(model: str) -> bool:
    """Say whether the embedded server runs the model with this name."""
    return model == "local" or model.startswith("local:")


def _variable(name: str) -> str:
    return f"GOALPLAN_{name.upper()}"


def _nearest(name: str) -> str | None:
    name = name.lower()
    return _OTHER_NAMES.get(name) or next(iter(get_close_matches(name, _TRAITS, 1, 0.75)), None)


def _meant(name: str, value: object) -> str:
    """Suggest what an unknown setting meant, ending in a line to paste that repeats no secret."""
    meant = _nearest(name)
    if name.lower() in ("key", "api_key", "apikey", "token"):
        return (
            "A key here would be saved in the notebook. Run:\n"
            '%config GoalPlan.api_key_env = "MODEL_API_KEY"\n'
            'import os, getpass; os.environ["MODEL_API_KEY"] = getpass.getpass()'
        )
    if name in ("temperature", "top_p", "seed", "max_tokens", "reasoning_effort", "thinking"):
        meant, value = "extra_body", {name: value}
    if meant is None:
        return "This lists them:\n%config GoalPlan"
    shown = {"api_key_env": "MODEL_API_KEY", "headers": {"NAME": "VALUE"}}.get(meant, value)
    return f"Did you mean this?\n%config GoalPlan.{meant} = {shown!r}"


def misspelt_variables(settings: GoalPlan) -> set[str]:
    """Return a warning for each variable that is almost a setting's, and so does nothing."""
    lines = set()
    for variable in os.environ:
        name = variable.removeprefix("GOALPLAN_").lower()
        if not variable.startswith("GOALPLAN_") or name in _TRAITS:
            continue
        meant = _nearest(name)
        if meant and variable != settings.api_key_env and _variable(meant) not in os.environ:
            line = f"Did you mean {_variable(meant)}?"
            if meant == "api_key_env":
                line = f'To use it as the key:\n%config GoalPlan.api_key_env = "{variable}"'
            lines.add(f"{variable} is no setting, and is ignored. {line}")
    return lines


def _bad_variable(name: str, text: str, error: Exception) -> str:
    if isinstance(_TRAITS[name], _JsonObject):  # whose text may hold a secret
        return f"In {_variable(name)}: {error}"
    return f"{_variable(name)} is {text!r}, and must be {_TRAITS[name].info()}."


def settings_of(shell: Any) -> GoalPlan:
    """Return the instance that `%config` writes to, which the extension gives the shell."""
    registered = (item for item in shell.configurables if isinstance(item, GoalPlan))
    if found := next(registered, None):
        return found
    settings = GoalPlan()
    for name, value in shell.config.get("GoalPlan", {}).items():
        # %config keeps a value that it has refused, which must not stop the extension loading.
        try:
            settings.update_config(Config({"GoalPlan": {name: value}}))
        except TraitError as error:
            warnings.warn(f"GoalPlan.{name} is ignored. {error}", stacklevel=1)
    return settings


def configure(shell: Any, name: str, value: object) -> None:
    """Change a setting as `%config` does, so that the change outlives %reload_ext."""
    choice = Config({"GoalPlan": {name: value}})
    shell.config.merge(choice)
    settings_of(shell).update_config(choice)


def current_settings() -> GoalPlan:
    """Return the settings as they are now, from the shell if there is one."""
    ipython = sys.modules.get("IPython")  # not imported here: plain Python need not pay for it
    shell = ipython.get_ipython() if ipython else None
    return (settings_of(shell) if shell else GoalPlan()).resolved()


def journal_path(settings: GoalPlan, kernel_id: str | None) -> Path | None:
    """Return where that kernel's journal goes, or None if it keeps none."""
    if not kernel_id or not settings.journal:
        return None
    return home_folder(settings) / "journals" / f"{kernel_id}.jsonl"


def home_folder(settings: GoalPlan) -> Path:
    return _FIRST_FOLDER / Path(settings.home).expanduser()
