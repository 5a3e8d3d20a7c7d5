"""One finished request, as the ledger needs it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..core.model import ModelInfo, Reply, Usage
from .prompt import Body, Prompt, messages_of, read_prompt
from .rules import CacheRules, cache_rules

_ASKED_LIFETIMES = {"1h": 3600, "12h": 12 * 3600}


@dataclass(frozen=True)
class Exchange:
    prompt: Prompt
    host: str
    provider_key: str
    rules: CacheRules
    usage: Usage
    started: float  # by the wall clock, as a cache also expires while a laptop sleeps
    seconds: float
    first_token_seconds: float | None = None
    diagnostics: Mapping[str, Any] | None = None
    asked_lifetime: float | None = None
    is_threaded: bool = False  # it names an earlier request, whose history the server holds
    said: str = ""  # its reply, where that is compared with the replay
    replayed: str = ""  # the newest reply in its history


def own_exchange(
    model: ModelInfo, reply: Reply, earlier: tuple[Body, Prompt] | None = None
) -> Exchange:
    """Describe one of this package's own requests, whose reply has just finished."""
    rules = cache_rules(model.provider, model.api, model.name)
    prompt = read_prompt(reply.sent, rules, earlier)
    return Exchange(
        prompt,
        model.host,
        model.provider,
        rules,
        reply.usage,
        time.time() - reply.seconds,
        reply.seconds,
        reply.first_token_seconds,
        reply.diagnostics,
        asked_lifetime(reply.sent, prompt),
    )


def asked_lifetime(body: Body, prompt: Prompt) -> float | None:
    """Return the TTL of the last cache mark in seconds, if it asks for a longer one."""
    options = body.get("prompt_cache_options") or body.get("cache_control")
    if not options and prompt.marks:
        index = prompt.marks[-1].message
        item = body if index < 0 else messages_of(body)[index]
        blocks = item.get("tools" if index < 0 else "content")
        marked = [item, *(blocks if isinstance(blocks, list) else ())]
        asked = [one.get("cache_control") for one in marked if isinstance(one, Mapping)]
        options = next(filter(None, reversed(asked)), None)
    return _ASKED_LIFETIMES.get((options or {}).get("ttl", ""))
