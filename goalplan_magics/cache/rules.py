"""How the cache of one model, behind one API of one provider, behaves."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from ..models.providers import PROVIDERS, Provider
from .prices import is_self_hosted

# Fields that a provider writes into the prompt, or that choose which cache is asked.
_SETTINGS = (
    "prompt_cache_key", "cache_salt", "service_tier", "parallel_tool_calls", "response_format",
    "text", "reasoning", "reasoning_effort", "verbosity", "chat_template_kwargs",
)  # fmt: skip
_MESSAGES_SETTINGS = ("tool_choice", "thinking", "output_config", "speed", "chat_template_kwargs")
_GPT_VERSION = re.compile(r"gpt-(\d+)(?:\.(\d+))?(?![\do])")
_CLAUDE_LIFETIME = 300
_CLAUDE_MINIMUMS = {
    "opus-4-7": 2048, "opus-4-6": 4096, "opus-4-5": 4096, "haiku-4-5": 4096,
    "opus-5": 512, "fable-5-1": 512, "sonnet-5-5": 512, "haiku-5-5": 512,
}  # fmt: skip


@dataclass(frozen=True)
class CacheRules:
    provider: Provider
    api: str
    caches: bool
    minimum: int | None
    lifetime: float | None
    # The field that marks where an entry is written. None where any shared start is a hit.
    mark: Literal["cache_control", "prompt_cache_breakpoint"] | None
    self_hosted: bool

    @property
    def likely_minimum(self) -> int:
        return self.provider.likely_cache_minimum if self.minimum is None else self.minimum

    @property
    def tools_first(self) -> bool:
        """Hosted APIs open with the tools. Most chat templates put them after the system prompt."""
        return not self.self_hosted

    @property
    def keeps_replies(self) -> bool:
        """What the model wrote is in the cache too, and not only what it was sent."""
        return self.self_hosted

    @property
    def settings(self) -> tuple[str, ...]:
        return _MESSAGES_SETTINGS if self.api == "messages" else _SETTINGS


@lru_cache(maxsize=64)
def cache_rules(provider_key: str, api: str, model: str) -> CacheRules:
    provider, own = PROVIDERS[provider_key], is_self_hosted(provider_key)
    if _is_claude(provider_key, api, model):
        name = model.replace(".", "-")
        minimum = next((size for part, size in _CLAUDE_MINIMUMS.items() if part in name), 1024)
        return CacheRules(provider, api, True, minimum, _CLAUDE_LIFETIME, "cache_control", own)
    version = _GPT_VERSION.match(model) if provider_key in ("openai", "azure") else None
    marked = version and (5, 6) <= (int(version[1]), int(version[2] or 0)) < (35, 0)
    return CacheRules(
        provider,
        api,
        provider.caches,
        provider.cache_minimum,
        provider.cache_lifetime,
        "prompt_cache_breakpoint" if marked else None,
        own,
    )


def _is_claude(provider_key: str, api: str, model: str) -> bool:
    """Other servers speak the Messages API too, and cache in their own way."""
    if api == "messages" and not is_self_hosted(provider_key):
        return (
            provider_key == "anthropic"
            or ("claude" in model and provider_key == "other")
            or (PROVIDERS[provider_key].caches_only_when_asked(model.lstrip("~")))
        )
    return PROVIDERS[provider_key].caches_only_when_asked(model.lstrip("~"))
