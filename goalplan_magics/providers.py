"""What differs between providers and between model families, as data.

A new provider is one more row of `PROVIDERS`. tests/support/dialects.py imitates each one.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from .core.model import ApiName

_USUAL_CACHE_MINIMUM = 1024  # tokens, assumed where a provider's own is not known
_OR_FENCED = 'or have it write Python blocks:\n%config GoalPlan.tools = "fenced"'


@dataclass(frozen=True)
class Provider:
    """One provider: how its address is recognised, what it accepts, and how it caches."""

    title: str
    hosts: tuple[str, ...] = ()  # a host, or a domain that it lies under
    port: int | None = None  # where a self-hosted server listens unless told otherwise
    # How it signs its list of models. Given where other programs use its port too.
    owner: str = ""
    api: ApiName = "chat"
    hangs_up: bool = False  # closes the connection after a stream, despite keep-alive
    takes_cache_key: bool = False
    explains_misses: bool = False
    # `tool_choice: "none"` is sent only where it is known to leave the cached prefix alone.
    can_forbid_tools: bool = False
    max_tokens_field: str = "max_tokens"
    marks_cache_for: str = ""  # models with this in their name cache only when the request asks
    names_results: bool = False  # a tool's result has to repeat the tool's name
    foreign_call_signature: str = ""  # stands in for the signature of another model's call
    # Demanded on every assistant message, ours and other models' included.
    assistant_defaults: Mapping[str, str] = field(default_factory=dict)
    caches: bool = True  # on OpenAI's two APIs
    cache_minimum: int | None = None  # tokens; None where it is not known
    cache_granularity: int | None = None  # tokens
    cache_lifetime: float | None = None  # idle seconds that an entry is sure to last
    counts_hint: str = "This server does not report cached tokens; it may cache all the same."
    tools_hint: str = f"Choose a model that calls tools, {_OR_FENCED}"

    @property
    def likely_cache_minimum(self) -> int:
        return _USUAL_CACHE_MINIMUM if self.cache_minimum is None else self.cache_minimum

    def caches_only_when_asked(self, model: str) -> bool:
        return bool(self.marks_cache_for) and self.marks_cache_for in model.lower()


PROVIDERS = {
    "openai": Provider(
        "OpenAI",
        hosts=("api.openai.com",),
        api="responses",
        takes_cache_key=True,
        explains_misses=True,
        can_forbid_tools=True,
        max_tokens_field="max_completion_tokens",
        cache_minimum=1024,
        cache_granularity=128,
        cache_lifetime=1800,
    ),
    "azure": Provider(
        "Azure OpenAI",
        hosts=("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
        api="responses",
        takes_cache_key=True,
        can_forbid_tools=True,
        max_tokens_field="max_completion_tokens",
        cache_minimum=1024,
        cache_granularity=128,
        cache_lifetime=300,
    ),
    "openrouter": Provider(
        "OpenRouter",
        hosts=("openrouter.ai",),
        takes_cache_key=True,
        marks_cache_for="anthropic/",
        cache_minimum=1024,
        cache_lifetime=300,
    ),
    "deepseek": Provider(
        "DeepSeek",
        hosts=("api.deepseek.com",),
        assistant_defaults={"reasoning_content": ""},
        cache_lifetime=3600,
    ),
    "gemini": Provider(
        "Gemini",
        hosts=("generativelanguage.googleapis.com",),
        names_results=True,
        foreign_call_signature="skip_thought_signature_validator",
        cache_minimum=4096,
        cache_lifetime=180,
        counts_hint="Gemini reports cached tokens only on a hit, which takes 4,096 tokens or more.",
    ),
    "anthropic": Provider(
        "Anthropic",
        hosts=("api.anthropic.com",),
        api="messages",
        explains_misses=True,
        caches=False,
        cache_lifetime=300,
        counts_hint="Anthropic's OpenAI-compatible endpoint does not cache. Use its own API:\n"
        '%config GoalPlan.api = "messages"',
    ),
    "vllm": Provider(
        "vLLM",
        port=8000,
        owner="vllm",
        counts_hint="Start vLLM with --enable-prompt-tokens-details.",
        tools_hint="Start vLLM with --enable-auto-tool-choice and a --tool-call-parser, "
        + _OR_FENCED,
    ),
    "llama.cpp": Provider(
        "llama.cpp",
        port=8080,
        owner="llamacpp",
        hangs_up=True,
        cache_minimum=0,
        cache_granularity=1,
        counts_hint="Update llama.cpp: builds from 2026 on report cached tokens.",
        tools_hint=f"Start llama-server with --jinja and a model that calls tools, {_OR_FENCED}",
    ),
    "ollama": Provider(
        "Ollama",
        port=11434,
        cache_lifetime=300,
        counts_hint="Update Ollama: it reports cached tokens since about September 2026.",
    ),
    "lmstudio": Provider(
        "LM Studio",
        port=1234,
        counts_hint="LM Studio caches, but its Chat Completions endpoint reports no count.",
    ),
    "other": Provider("an OpenAI-compatible server"),
}


def recognise(base_url: str) -> str:
    """Return the provider's key in `PROVIDERS`, from the address alone. No server is asked."""
    url = urlsplit(base_url)
    host = "." + (url.hostname or "")
    by_host = (key for key, p in PROVIDERS.items() if any(host.endswith("." + h) for h in p.hosts))
    by_port = (key for key, p in PROVIDERS.items() if p.port and p.port == url.port and not p.owner)
    return next(by_host, None) or next(by_port, "other")


def is_on_common_port(base_url: str) -> bool:
    """Tell whether the port is one that self-hosted servers and paid gateways both use."""
    return any(p.owner and p.port == urlsplit(base_url).port for p in PROVIDERS.values())


def provider_of_owner(owners: list[object]) -> str:
    """Return the provider's key, from the `owned_by` of each model that a server lists."""
    signers = (k for k, p in PROVIDERS.items() if p.owner and all(o == p.owner for o in owners))
    return next(signers, "other") if owners else "other"


def is_self_hosted(provider: str) -> bool:
    return PROVIDERS[provider].port is not None


@dataclass(frozen=True)
class Traits:
    """What we assume of a model, from its name. An unknown family is sent nothing special."""

    window: int | None = None  # input tokens
    notes_in_thinking: bool = False  # what it says between tool calls, which is sent on request
    binds_thinking: bool = False  # to all before it, so that any change there is refused


_OPUS_AND_SONNET = {
    (4, 5): Traits(200_000),
    (4, 6): Traits(1_000_000),
    (5, 5): Traits(1_000_000, notes_in_thinking=True),
    (5, 6): Traits(1_000_000, notes_in_thinking=True, binds_thinking=True),
}
# By family, and then by the version from which they hold.
_FAMILIES = {
    "gpt": {(6, 0): Traits(922_000)},
    "claude-opus": _OPUS_AND_SONNET,
    "claude-sonnet": _OPUS_AND_SONNET,
    "claude-haiku": {(4, 5): Traits(200_000), (5, 5): Traits(1_000_000)},
    "claude-fable": {(5, 0): Traits(1_000_000, notes_in_thinking=True)},
    "claude-mythos": {(5, 0): Traits(1_000_000), (5, 1): Traits(1_000_000, notes_in_thinking=True)},
}
# A gateway may put a prefix before it, and a date may follow. OpenRouter writes 4.5 for 4-5.
_NAME = re.compile(r"(?:^|[/.])(gpt|claude-[a-z]+)-(\d)(?:[-.](\d\d?))?(?![a-z\d])")


def traits_of(model: str) -> Traits:
    """Look up a model by its name. An unlisted version is like the newest one before it."""
    found = _NAME.search(model.lower())
    if found is None:
        return Traits()
    listed, version = _FAMILIES.get(found[1], {}), (int(found[2]), int(found[3] or 0))
    earlier = [since for since in listed if since <= version]
    return listed[max(earlier)] if earlier else Traits()
