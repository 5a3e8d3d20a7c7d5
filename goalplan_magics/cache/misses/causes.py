"""Whether a request lost tokens that could have been cached, and why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...core.text import Mask
from ..ledger.exchange import Exchange
from ..prompt import Prompt, difference, extends
from .changes import changed_setting, first_change
from .marks import is_unmarked, miss_from_marks, with_marks
from .miss import Miss
from .reports import as_reported, reported_reason
from .reuse import Reuse, is_later_turn, measure

_USUAL_GRANULARITY = 128
_USUAL_LIFETIME = 300
_FEWEST_LOST = 32  # tokens
_THINKING = ("<think>", '"reasoning_content":', '"reasoning":', '"type": "thinking"')


@dataclass(frozen=True)
class Diagnosis:
    miss: Miss | None
    reusable: int | None = None  # tokens that could have been read from cache
    same_conversation: bool = False  # as the request that it was compared with
    provisional: bool = False  # later requests may change it


def diagnose(
    before: Exchange | None, now: Exchange, mask: Mask, others: Sequence[Prompt] | None = None
) -> Diagnosis:
    """`others` are similar requests, given only for a watched client.

    Without them, `now` is known to be meant to extend `before`, and any change is named.
    """
    reason = reported_reason(now.diagnostics)
    if before is None:
        return Diagnosis(as_reported(reason, None) if reason else _miss_of_first_request(now))
    same_conversation = (
        others is None or now.is_threaded or is_later_turn(before.prompt, now.prompt)
    )
    reuse = measure(before, now, others or (), same_conversation=same_conversation)
    grows = extends(before.prompt, now.prompt)
    prefix_was_missed = _prefix_was_missed(before, now, reuse, grows=grows)
    # A hosted cache may keep only whole messages, and then the smallest edit loses them all.
    cost_more = same_conversation and prefix_was_missed and not now.rules.self_hosted
    change = None
    if not grows and (
        others is None
        or cost_more
        or _difference_cost_tokens(now, reuse, same_conversation=same_conversation)
    ):
        change = first_change(
            before.prompt,
            now.prompt,
            mask,
            same_conversation=same_conversation,
            may_sort=reuse.opens_fixed,
        )
        change = change and with_marks(change, now, same_conversation=same_conversation)
    # A server may ignore a model's name or a setting, so after a real hit neither is blamed.
    if prefix_was_missed or not now.usage.cached_tokens:
        change = _changed_model_or_setting(before, now, mask) or change
    miss: Miss | None
    if reuse.tokens < (now.rules.minimum or 0) and not now.usage.cached_tokens:
        miss = _below_minimum(now, reuse, change) if same_conversation or change else None
    elif uncached := _never_cached(now):
        miss = uncached
    elif reason and (change or prefix_was_missed or same_conversation):
        miss = as_reported(reason, change)
    else:
        miss = change or (_truncated(before, now) if grows else None)
        if miss is None and prefix_was_missed:
            miss = miss_from_marks(before, now) or _miss_with_same_prefix(before, now, reuse)
    reusable = _reusable(now, reuse, miss, is_exact=grows and not reuse.error)
    return Diagnosis(miss, reusable, same_conversation or grows, reuse.provisional)


def _reusable(now: Exchange, reuse: Reuse, miss: Miss | None, *, is_exact: bool) -> int | None:
    prompt, cached = now.usage.prompt_tokens, now.usage.cached_tokens
    if prompt is None:
        return None
    if reuse.tokens < (now.rules.minimum or 0) or not (miss or is_exact):
        return cached  # with no sign of a loss, the server's count is better than our estimate
    tokens = reuse.tokens
    if cached and 0 < reuse.stranded < reuse.prefix and abs(reuse.prefix - cached) <= reuse.error:
        tokens = cached + reuse.stranded  # the server has counted the larger part for us
    return max(min(tokens, prompt), cached or 0)


def _difference_cost_tokens(now: Exchange, reuse: Reuse, *, same_conversation: bool) -> bool:
    """Whether the first difference cost anything. A new question at the end does not."""
    cached, granularity = now.usage.cached_tokens, now.rules.provider.cache_granularity or 0
    if reuse.is_harmless or not reuse.stranded:
        return False
    if not cached:
        return True
    if same_conversation and reuse.stranded <= 2 * reuse.error:  # too little for the counts to tell
        return reuse.stranded > granularity
    return reuse.tokens - cached > reuse.error + granularity


def _prefix_was_missed(before: Exchange, now: Exchange, reuse: Reuse, *, grows: bool) -> bool:
    """Whether the counts show that even the unchanged start was not all read from cache."""
    cached, rules = now.usage.cached_tokens, now.rules
    if cached is None or now.usage.prompt_tokens is None:
        return False
    slack = reuse.error + (rules.provider.cache_granularity or _USUAL_GRANULARITY)
    if reuse.prefix - cached <= slack:
        return False
    if grows or (rules.mark and miss_from_marks(before, now)):
        return True
    # Where the shared start ends is our estimate, so blame the server only for a large gap.
    return cached < reuse.prefix / 2 and reuse.prefix >= max(rules.likely_minimum, _FEWEST_LOST)


def _miss_of_first_request(now: Exchange) -> Miss:
    miss = _never_cached(now)
    if is_unmarked(now) and now.rules.api != "messages" and not now.usage.cached_tokens:
        miss = miss_from_marks(now, now)
    return replace(miss or Miss("first request", "No earlier request is known."), is_loss=False)


def _never_cached(now: Exchange) -> Miss | None:
    if now.usage.cached_tokens or now.rules.caches:
        return None
    detail = "Anthropic's OpenAI-compatible endpoint does not cache."
    return Miss("endpoint does not cache", detail, mend="Use the Messages API, with a cache mark")


def _changed_model_or_setting(before: Exchange, now: Exchange, mask: Mask) -> Miss | None:
    was, is_now = (f"{one.prompt.model} on {one.host}" for one in (before, now))
    if was != is_now:
        return Miss(
            "model changed",
            "Each model has a cache of its own.",
            difference("model", was, is_now, mask),
            "Keep one model for a conversation",
        )
    return changed_setting(before.prompt, now.prompt, mask)


def _below_minimum(now: Exchange, reuse: Reuse, change: Miss | None) -> Miss:
    detail = (
        f"This model caches nothing under {now.rules.minimum:,} tokens, "
        f"and only {reuse.tokens:,} had been sent before."
    )
    if change:
        detail += f" We also see: {change.cause}."
    return Miss("below minimum", detail, change.difference if change else None, is_loss=False)


def _truncated(before: Exchange, now: Exchange) -> Miss | None:
    earlier, tokens = before.usage.prompt_tokens, now.usage.prompt_tokens
    if not earlier or not tokens or tokens >= earlier or _has_thinking(before):
        return None
    return Miss(
        "server dropped history",
        f"Nothing was removed, yet the server counted {earlier:,} tokens and then {tokens:,}.",
        mend="Raise the server's context size",
    )


def _miss_with_same_prefix(before: Exchange, now: Exchange, reuse: Reuse) -> Miss:
    """The prefix did not change, and yet the counts show a miss."""
    rules = now.rules
    idle = now.started - (before.started + before.seconds)
    # Claude's entries age from the start of the request that wrote them.
    age = now.started - before.started if rules.mark == "cache_control" else idle
    lifetime = before.asked_lifetime or rules.lifetime
    if lifetime and age > lifetime:
        mend = f"Send requests that share a prefix within {lifetime / 60:,.0f} min of each other"
        if rules.mark == "cache_control" and age < 3600:
            mend += ', or give the mark "ttl": "1h", at which a write costs twice the input price'
        return Miss(
            "idle too long",
            f"{age / 60:,.0f} min passed, and this server is sure to keep a prefix "
            f"for {lifetime / 60:,.0f} min.",
            mend=mend,
        )
    added = now.prompt.messages[len(before.prompt.messages) :]
    if now.usage.cached_tokens and _has_thinking(before) and any(p.role == "user" for p in added):
        return Miss(
            "template rewrote history",
            "Some models and chat templates drop earlier thinking when a user message arrives.",
            mend="Turn on preserve_thinking where the server offers it",
        )
    reason, mend = _likely_reason(now, reuse, idle)
    return Miss("provider", f"The prefix held. {reason}", mend=mend)


def _likely_reason(now: Exchange, reuse: Reuse, idle: float) -> tuple[str, str]:
    """The reason, and advice if the caller can do anything about it."""
    rules = now.rules
    if idle < -0.5:
        return (
            "This was sent before the earlier request had finished, and so maybe too soon.",
            "Send one request first, and the rest once it has answered",
        )
    if reuse.prefix < (minimum := rules.likely_minimum) and minimum != rules.minimum:
        return f"This model's minimum is not known; many cache nothing under {minimum:,}.", ""
    if rules.lifetime is None and idle > _USUAL_LIFETIME:
        reason = f"{idle / 60:,.0f} min passed, and how long this server keeps one is not known."
        return reason, "Send requests that share a prefix closer together"
    mend = ""
    if rules.self_hosted:
        mend = "Check that the server's cache is on, and give it more slots or memory"
    elif rules.provider.takes_cache_key and "prompt_cache_key" not in now.prompt.settings:
        mend = "Send one prompt_cache_key with all requests that share this prefix"
    return "The server evicted it, restarted, has its cache off, or used another machine.", mend


def _has_thinking(exchange: Exchange) -> bool:
    return any(
        part.role == "reasoning"
        or (part.role == "assistant" and any(mark in part.text for mark in _THINKING))
        for part in exchange.prompt.messages
    )
