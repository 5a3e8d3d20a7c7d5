"""Token counts and costs, under any of the names that servers give them on any API."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...core.model import Usage


def overlay(known: Mapping[str, Any], later: object) -> dict[str, Any]:
    """Counts in a stream are running totals, so a later null or 0 does not overwrite one."""
    merged = dict(known)
    for name, value in later.items() if isinstance(later, Mapping) else ():
        if isinstance(value, Mapping):
            merged[name] = overlay(_part(merged, name), value)
        elif value or (value is not None and not merged.get(name)):
            merged[name] = value
    return merged


def read_usage(usage: Mapping[str, Any] | None, timings: Mapping[str, Any] | None = None) -> Usage:
    """`timings` holds llama.cpp's own counts."""
    usage, timings = usage or {}, timings or {}
    details = _part(usage, "prompt_tokens_details") or _part(usage, "input_tokens_details")
    prompt = _prompt_tokens(usage, timings)
    output = _count(usage.get("completion_tokens"), usage.get("output_tokens"))
    total = _count(usage.get("total_tokens"))
    if prompt and total and total > prompt:
        output = max(output or 0, total - prompt)  # Gemini counts its thinking only in the total
    return Usage(
        prompt_tokens=prompt,
        cached_tokens=_count(
            details.get("cached_tokens"),
            usage.get("cached_tokens"),
            usage.get("prompt_cache_hit_tokens"),
            usage.get("cache_read_input_tokens"),
            timings.get("cache_n"),
        ),
        written_tokens=_count(
            details.get("cache_write_tokens"),
            details.get("cache_creation_tokens"),
            usage.get("cache_creation_input_tokens"),
        ),
        output_tokens=_count(timings.get("predicted_n")) if output is None else output,
        cost=_cost(usage),
        written_1h_tokens=_count(_part(usage, "cache_creation").get("ephemeral_1h_input_tokens")),
        written_12h_tokens=_count(
            _part(details, "cache_write_tokens_details").get("ttl_12h_tokens")
        ),
    )


class FalseZeroFilter:
    """Older Ollama reports 0 cached tokens on the Responses API, when it has not counted them."""

    def __init__(self) -> None:
        self._counts = False

    def corrected(self, usage: Usage, provider: str, api: str) -> Usage:
        self._counts |= bool(usage.cached_tokens)
        is_doubtful = (provider, api) == ("ollama", "responses") and not self._counts
        return replace(usage, cached_tokens=None) if is_doubtful else usage


def _prompt_tokens(usage: Mapping[str, Any], timings: Mapping[str, Any]) -> int | None:
    if usage.get("prompt_tokens") is not None or _part(usage, "input_tokens_details"):
        return _count(usage.get("prompt_tokens"), usage.get("input_tokens"))
    if (fresh := _count(usage.get("input_tokens"))) is not None:
        # The Messages API leaves out of this count what the cache read and wrote.
        names = ("cache_read_input_tokens", "cache_creation_input_tokens")
        return fresh + sum(_count(usage.get(name)) or 0 for name in names)
    fresh, cached = _count(timings.get("prompt_n")), _count(timings.get("cache_n"))
    return None if fresh is None or cached is None else fresh + cached


def _cost(usage: Mapping[str, Any]) -> float | None:
    cost = _number(usage.get("cost"))
    if cost is None or not usage.get("is_byok"):
        return cost
    # With a key of the user's own, OpenRouter's cost is only its fee.
    upstream = _number(_part(usage, "cost_details").get("upstream_inference_cost"))
    return None if upstream is None else cost + upstream


def _part(fields: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    part = fields.get(name)
    return part if isinstance(part, Mapping) else {}


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and number >= 0 else None


def _count(*candidates: object) -> int | None:
    # The largest, as a proxy may fill in 0 under one name beside the real count under another.
    return max((int(n) for n in map(_number, candidates) if n is not None), default=None)
