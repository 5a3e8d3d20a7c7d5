"""How the cache of one model, behind one API of one provider, behaves."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from ..providers import PROVIDERS, Provider, is_self_hosted

# Fields that a provider writes into the prompt, or that select which cache is used.
_SETTINGS = (
    "prompt_cache_key", "cache_salt", "service_tier", "parallel_tool_calls", "response_format",
    "text", "reasoning", "reasoning_effort", "verbosity", "chat_template_kwargs",
)  # fmt: skip
_MESSAGES_SETTINGS = ("tool_choice", "thinking", "output_config", "speed", "chat_template_kwargs")
_GPT_VERSION = re.compile(r"gpt-(\d)(?:\.(\d+))?\b")
_CLAUDE_LIFETIME = 300
# Each key is a pattern for a model's name, and a date may follow it.
_CLAUDE_MINIMUMS = {
    "opus-5|fable-5-1|(opus|sonnet|haiku)-5-5": 512,
    "opus-4-8|sonnet-(5|4-6|4-5)": 1024,
    "opus-4-7": 2048,
    "opus-4-[56]|haiku-4-5": 4096,
}


@dataclass(frozen=True)
class CacheRules:
    provider: Provider
    api: str
    caches: bool
    minimum: int | None  # tokens, under which nothing is cached
    likely_minimum: int  # tokens: the minimum, or a safe guess where it is not known
    lifetime: float | None
    # The field that marks where an entry is written. None where any shared prefix is a hit.
    mark: Literal["cache_control", "prompt_cache_breakpoint"] | None
    self_hosted: bool

    @property
    def tools_first(self) -> bool:
        """Whether tools open the prompt. Most chat templates put them after the system prompt."""
        return not self.self_hosted

    @property
    def keeps_replies(self) -> bool:
        """Whether the cache also holds what the model wrote, beside what it was sent."""
        return self.self_hosted

    @property
    def settings(self) -> tuple[str, ...]:
        return _MESSAGES_SETTINGS if self.api == "messages" else _SETTINGS


@lru_cache(maxsize=64)
def cache_rules(provider_key: str, api: str, model: str) -> CacheRules:
    provider = PROVIDERS[provider_key]
    rules = CacheRules(
        provider,
        api,
        provider.caches,
        provider.cache_minimum,
        provider.likely_cache_minimum,
        provider.cache_lifetime,
        None,
        is_self_hosted(provider_key),
    )
    if _is_claude(provider_key, api, model):
        name, sizes = model.lower().replace(".", "-"), _CLAUDE_MINIMUMS.values()
        known = [
            size
            for pattern, size in _CLAUDE_MINIMUMS.items()
            if re.search(rf"({pattern})(?!-?\d\b)", name)
        ]
        return replace(
            rules,
            caches=True,
            minimum=min(known or sizes),
            likely_minimum=max(known or sizes),
            lifetime=_CLAUDE_LIFETIME,
            mark="cache_control",
        )
    version = _GPT_VERSION.match(model) if provider_key in ("openai", "azure") else None
    if version and (int(version[1]), int(version[2] or 0)) >= (5, 6):
        return replace(rules, mark="prompt_cache_breakpoint")
    return rules


def _is_claude(provider_key: str, api: str, model: str) -> bool:
    """Tell whether Claude's rules apply. Other servers of the Messages API cache their own way."""
    if provider_key == "anthropic":
        return api == "messages"
    is_behind_a_gateway = provider_key == "other" and "claude" in model.lower()
    return is_behind_a_gateway or PROVIDERS[provider_key].caches_only_when_asked(model)
