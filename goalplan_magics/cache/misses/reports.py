"""The reason that a provider reports for a miss, which overrules our inference."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .miss import Cause, Changed, Miss

_CAUSES: dict[str, Cause] = {
    "model_changed": "model changed",
    "tools_changed": "tools changed",
    "system_changed": "system prompt changed",
    "messages_changed": "input changed",
    "context_compacted": "compact",
    "input_changed": "input changed",
    "prompt_cache_key_changed": "settings changed",
    "text_format_changed": "settings changed",
    "reasoning_effort_changed": "settings changed",
    "verbosity_changed": "settings changed",
    "service_tier_changed": "settings changed",
}
# A reported cause that is vaguer than ours, with the parts in which ours may lie.
_INCLUDES: dict[Cause, tuple[Changed, ...]] = {
    "input changed": ("system", "messages"),
    "tools changed": ("tools",),
}
# Anthropic's ways of saying that it cannot tell.
_NO_REASON = ("previous_message_not_found", "unavailable")


def reported_reason(diagnostics: Mapping[str, Any] | None) -> str | None:
    """OpenAI's `prompt_cache_diagnostics` or Anthropic's `diagnostics`."""
    if not diagnostics:
        return None
    if diagnostics.get("type") == "cache_miss":
        return str(diagnostics.get("reason"))
    reason = (diagnostics.get("cache_miss_reason") or {}).get("type")
    return None if reason is None or reason in _NO_REASON else str(reason)


def as_reported(reason: str, change: Miss | None) -> Miss:
    cause, words = _CAUSES.get(reason, "provider"), f"The server reports {reason}."
    if not change:
        return Miss(cause, words, reported=True)
    if cause == change.cause or change.changed in _INCLUDES.get(cause, ()):
        return replace(change, detail=f"{words} {change.detail}", reported=True)
    return replace(
        change, cause=cause, detail=f"{words} We also see: {change.cause}.", reported=True
    )
