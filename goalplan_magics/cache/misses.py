"""Diagnose a request: whether it lost tokens that could have been cached, and why.

The evidence is how it differs from an earlier request, where its cache marks stand, the server's
counts, and the reason that the provider reports, which overrules the rest.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..core.text import Mask, counted, shared_length
from .exchange import Exchange
from .prompt import Difference, Mark, Part, Prompt, difference, extends, shared_parts
from .reuse import (
    Reuse,
    estimate_tokens,
    first_varying,
    is_later_turn,
    measure,
    name_of_varying,
    shuffled_line,
)

# The public values of a row's `miss_cause`. docs/cache.md explains each.
Cause = Literal[
    "compact", "reset", "branch", "first request", "below minimum", "endpoint does not cache",
    "no cache mark", "cache mark misplaced", "cache mark too far", "history adapted",
    "cache mark on temporary text", "reply changed",
    "model changed", "settings changed", "tools reordered", "tools changed",
    "system prompt changed", "message edited", "message dropped", "message inserted",
    "input changed", "reply not used", "server dropped history", "idle too long",
    "template rewrote history", "provider",
]  # fmt: skip
Changed = Literal["settings", "tools", "system", "messages", "input"]

_CHANGED: dict[Cause, Changed] = {
    "settings changed": "settings",
    "tools reordered": "tools",
    "tools changed": "tools",
    "system prompt changed": "system",
    "message edited": "messages",
    "message dropped": "messages",
    "message inserted": "messages",
    "input changed": "input",  # the system prompt or a message: the provider does not say which
}

# Losses that were meant, or that no change to the requests would have prevented.
_NOT_THE_PROGRAMS_DOING: tuple[Cause, ...] = (
    "compact", "reset", "history adapted", "reply not used", "server dropped history",
    "idle too long", "template rewrote history", "provider",
)  # fmt: skip


@dataclass(frozen=True)
class Miss:
    """Why one request missed the cache, and what would have made it a hit."""

    cause: Cause
    detail: str
    difference: Difference | None = None
    mend: str = ""  # the change that would have made it a hit, as one sentence with no full stop
    reported: bool = False  # the provider named the cause; otherwise it is our inference
    is_loss: bool = True  # False where there was nothing that could have been cached

    @property
    def changed(self) -> Changed | None:
        """The part of the prompt that the caller changed, if that is the cause."""
        return _CHANGED.get(self.cause)

    @property
    def is_programs_doing(self) -> bool:
        return self.is_loss and self.cause not in _NOT_THE_PROGRAMS_DOING


_USUAL_GRANULARITY = 128
_SMALLEST_BLOCK = 16  # tokens, as in vLLM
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
    """Compare a request with the one before it, and name the cause of any miss.

    `others` are similar requests, given only for a watched client. Without them, `now` is known to
    be meant to extend `before`, and any change is named.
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
        or _difference_cost_tokens(before, now, reuse, same_conversation=same_conversation)
    ):
        change = first_change(
            before.prompt,
            now.prompt,
            mask,
            same_conversation=same_conversation,
            may_sort=reuse.opens_fixed,
        )
    if change:
        change = with_marks(change, now, same_conversation=same_conversation)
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
        is_uncounted = now.usage.cached_tokens is None
        if same_conversation and (prefix_was_missed or is_uncounted):
            miss = _mark_on_temporary_text(before, now, mask, miss) or miss
        if miss is None and prefix_was_missed:
            miss = miss_from_marks(before, now) or _miss_with_same_prefix(before, now, reuse)
        elif miss is None and is_uncounted and is_unmarked(now):  # no count is needed to know
            miss = miss_from_marks(before, now)
    reusable = _reusable(now, reuse, miss, is_exact=grows and not reuse.error)
    if miss is None and grows and (lost := _tokens_lost_in_replay(before, now)):
        miss = _reply_changed(before, now, mask)
        reusable = reusable + lost if reusable and miss.is_loss else reusable
    return Diagnosis(miss, reusable, same_conversation or grows, reuse.provisional)


def _reusable(now: Exchange, reuse: Reuse, miss: Miss | None, *, is_exact: bool) -> int | None:
    """Return how many of the request's tokens could have come from cache, if that is known."""
    prompt, cached = now.usage.prompt_tokens, now.usage.cached_tokens
    if prompt is None:
        return None
    if reuse.tokens < (now.rules.minimum or 0) or not (miss or is_exact):
        return cached  # with no sign of a loss, the server's count is better than our estimate
    tokens = reuse.tokens
    if cached and 0 < reuse.stranded < reuse.prefix and abs(reuse.prefix - cached) <= reuse.error:
        tokens = cached + reuse.stranded  # the server has counted the larger part for us
    return max(min(tokens, prompt), cached or 0)


def _difference_cost_tokens(
    before: Exchange, now: Exchange, reuse: Reuse, *, same_conversation: bool
) -> bool:
    """Tell whether the first difference cost anything. A new question at the end does not."""
    cached, granularity = now.usage.cached_tokens, now.rules.provider.cache_granularity or 0
    if reuse.is_harmless or not reuse.stranded:
        return False
    if not cached:
        return True
    if same_conversation and reuse.stranded <= 2 * reuse.error + granularity:
        # Too little for the counts to show, but the loss grows with the history.
        return cached < (before.usage.prompt_tokens or 0) or now.rules.keeps_replies
    return reuse.tokens - cached > reuse.error + granularity


def _prefix_was_missed(before: Exchange, now: Exchange, reuse: Reuse, *, grows: bool) -> bool:
    """Tell whether the counts show that even the unchanged start was not all read from cache."""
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
    """Explain a miss that the counts show although the prefix did not change."""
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
    """Return the server's likely reason for a miss, and advice if there is any."""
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


def _tokens_lost_in_replay(before: Exchange, now: Exchange) -> int:
    """Estimate how much of a reply was processed again because it came back in other bytes."""
    said, replayed, cached = before.said, now.replayed, now.usage.cached_tokens
    if said == replayed or not _is_same_reply(said, replayed):
        return 0
    # The large vendors cache only what they are sent. Of an unknown server, we cannot tell.
    is_unknown = now.provider_key == "other" and not now.rules.mark
    if not (is_unknown or _keeps_replies(before, now)):
        return 0
    at = shared_length(said, replayed)
    lost = round(min(estimate_tokens(text[at:].strip()) for text in (said, replayed)))
    prompt, output = before.usage.prompt_tokens, before.usage.output_tokens
    if not lost or cached is None or prompt is None or output is None:
        return lost
    # A chat template may undo the change, as when it writes a call's arguments anew.
    unread = prompt + output - max(cached, prompt) - 1  # the token that ends a reply is not kept
    return unread if unread > (now.rules.provider.cache_granularity or _SMALLEST_BLOCK) else 0


def _is_same_reply(said: str, replayed: str) -> bool:
    """Tell a reply in other bytes from another text in its place, which was never cached."""
    one, other = (set(re.findall(r"\w+", text.lower())) for text in (said, replayed))
    return 2 * len(one & other) > min(len(one), len(other))


def _keeps_replies(before: Exchange, now: Exchange) -> bool:
    """Tell whether the cache held the reply: by the kind of server, or as it read into it."""
    prompt, cached = before.usage.prompt_tokens, now.usage.cached_tokens
    return now.rules.keeps_replies or bool(prompt and cached and cached > prompt)


def _reply_changed(before: Exchange, now: Exchange, mask: Mask) -> Miss:
    is_loss = _keeps_replies(before, now)
    detail = "The model's reply was sent back in other bytes than it wrote"
    if is_loss:
        detail += ", so it is read again from the change on."
    else:
        detail += ". That costs tokens only if this server caches its replies, as vLLM does."
    return Miss(
        "reply changed",
        detail,
        difference("the reply", before.said, now.replayed, mask),
        "Send each reply back exactly as it came, with its tool calls' arguments as the same text",
        is_loss=is_loss,
    )


_SORT_CHECK_CHARS = 4000  # characters past the first difference, in which an order is looked for


def changed_setting(before: Prompt, after: Prompt, mask: Mask) -> Miss | None:
    for name in sorted({*before.settings, *after.settings}):
        was, now = (prompt.settings.get(name, "(not set)") for prompt in (before, after))
        if was != now:
            return Miss(
                "settings changed",
                f"{name} is part of what is cached.",
                difference(name, was, now, mask),
                f"Keep {name} the same",
            )
    return None


def first_change(
    before: Prompt, after: Prompt, mask: Mask, *, same_conversation: bool, may_sort: bool
) -> Miss | None:
    """Name the first change, in the order in which the model reads the prompt.

    `may_sort` is False where the same items recur only by chance, so sorting would not help.
    """
    in_messages = changed_messages(before, after, mask, same_conversation, may_sort)
    if after.tools_first or before.system == after.system:
        return changed_tools(before, after, mask) or in_messages
    return in_messages


def changed_tools(before: Prompt, after: Prompt, mask: Mask) -> Miss | None:
    old, new = before.tools, after.tools
    if old == new:
        return None
    at = shared_parts(old, new)
    was, now = _text_at(old, at), _text_at(new, at)
    first = difference(f"tool {at + 1}", was, now, mask)
    if sorted(old) == sorted(new):
        detail = "The same tools came in another order."
        return Miss("tools reordered", detail, first, "Sort the tools")
    mend = "Send one fixed list of tools"
    if [tool.role for tool in old] == [tool.role for tool in new]:
        what = name_of_varying(was, now) or "what varies"
        mend = _advice_to_sort(was, now) or f"Move {what} out of the tool, to the newest message"
    return Miss("tools changed", "Tools are part of the prefix.", first, mend)


def changed_messages(
    before: Prompt, after: Prompt, mask: Mask, same_conversation: bool = True, may_sort: bool = True
) -> Miss | None:
    old, new = before.messages, after.messages
    at = shared_parts(old, new)
    if at == len(old):
        return None
    was, now = _text_at(old, at), _text_at(new, at)
    if was == now:
        was, now = f"{old[at].role}: {was}", f"{new[at].role}: {now}"
    moving = (may_sort and _advice_to_sort(was, now)) or _advice_to_move(
        was, now, same_conversation
    )
    detail = "All that follows the change is read again."
    if at < max(len(before.system), len(after.system)):
        first = difference("system prompt", was, now, mask)
        return Miss("system prompt changed", detail, first, moving)
    first = difference(f"message {at + 1} ({old[at].role})", was, now, mask)
    if not same_conversation:
        if may_sort and sorted(old[:-1]) == sorted(new[:-1]) and old[:-1] != new[:-1]:
            moving = "Send the examples in one fixed order"
        return Miss("message edited", detail, first, moving)
    if dropped := _skipped(old[at:], new[at:]):
        gone = counted(dropped, "message")
        detail = f"{gone} left the history, and all after the gap is read again."
        mend = "Let the history grow, and drop half of it at once when it must shrink"
        return Miss("message dropped", detail, first, mend)
    if any(new[n : n + len(old) - at] == old[at:] for n in range(at + 1, len(new))):
        detail = "A message was put in before the end."
        return Miss("message inserted", detail, first, "Append the message instead")
    detail = "A message that was already sent has changed."
    mend = (
        _advice_to_sort(was, now)
        or "Send each message again as it was first sent, and append the news"
    )
    return Miss("message edited", detail, first, mend)


def _advice_to_move(was: str, now: str, same_conversation: bool) -> str:
    what = name_of_varying(was, now) or "the text that varies"
    if what == "the white space":
        return "Keep the white space the same"
    where = (
        "to the newest message, and leave it there in later turns"
        if same_conversation
        else "to the end"
    )
    return f"Move {what} {where}"


def _advice_to_sort(was: str, now: str) -> str:
    """Advise sorting if these are the same items in another order, as from a set."""
    at = shared_length(was, now)
    if first_varying(was, now) or len(was) < at + 2 or len(now) < at + 2:
        return ""
    start = was.rfind("\n", 0, at) + 1
    old, new = (text[start : at + _SORT_CHECK_CHARS].split("\n") for text in (was, now))
    is_shuffled = shuffled_line(was[start:], now[start:]) or (
        old[0].strip() and new[0].strip() and old[0] in new and new[0] in old
    )
    return "Sort the items that came in another order" if is_shuffled else ""


def _skipped(longer: tuple[Part, ...], rest: tuple[Part, ...]) -> int:
    """Count the parts to drop from the start of `longer` to get a prefix of `rest`, or 0."""
    if not rest:
        return len(longer)
    if longer[1:] and longer[0].role == rest[0].role and longer[1:] == rest[1 : len(longer)]:
        # One message alone differs, however much the others repeat each other.
        return 0
    starts = (n for n in range(1, len(longer)) if longer[n] == rest[0])
    return next((n for n in starts if longer[n:] == rest[: len(longer) - n]), 0)


def _text_at(parts: tuple[Part, ...], index: int) -> str:
    return parts[index].text if index < len(parts) else "(nothing)"


_CLAUDE_LOOKS_BACK = 20  # blocks
_NEAR = 400  # characters: a mark so close to the end of the shared text loses next to nothing
_FIELDS = {
    "cache_control": 'cache_control: {"type": "ephemeral"}',
    "prompt_cache_breakpoint": 'prompt_cache_breakpoint: {"mode": "explicit"}',
}


def is_unmarked(exchange: Exchange) -> bool:
    """Tell whether a request to Claude has no cache mark, without which it caches nothing."""
    return exchange.rules.mark == "cache_control" and not _marks(exchange.prompt)


def miss_from_marks(before: Exchange, now: Exchange) -> Miss | None:
    """Explain by its cache marks why an unchanged prefix was not read from cache."""
    if now.rules.mark is None:
        return None
    old, new, field = before.prompt, now.prompt, _FIELDS[now.rules.mark]
    grows = extends(old, new)
    mend = (
        f"Add {field} at the top level of each request"
        if grows
        else _advice_to_mark(old, new, field)
    )
    if is_unmarked(before) or is_unmarked(now):
        return Miss("no cache mark", "This model caches only what a request marks.", mend=mend)
    if now.rules.mark == "prompt_cache_breakpoint" and grows:
        return None  # OpenAI marks the end of each request by itself
    shared = shared_length(old.text, new.text)
    written = [mark for mark in _marks(old) if _position(old, mark) <= shared]
    if not written or shared - _position(old, written[-1]) > _NEAR:
        if grows:
            detail = "The last mark stands before the history, so the history is never cached."
        else:
            detail = (
                "A cache entry ends at a mark, and none stood where the shared text ends. "
                "One that includes what varies is paid for and never read."
            )
        return Miss("cache mark misplaced" if _marks(old) else "no cache mark", detail, mend=mend)
    following = [mark.block for mark in _marks(new) if mark.block >= written[-1].block]
    if not following:
        detail = "This request's marks all stand before the end of what was cached."
        return Miss("cache mark misplaced", detail, mend=mend)
    distance = following[0] - written[-1].block
    if now.rules.mark == "cache_control" and distance > _CLAUDE_LOOKS_BACK:
        return Miss(
            "cache mark too far",
            f"Claude looks {_CLAUDE_LOOKS_BACK} blocks back from a mark for an entry, "
            f"and this turn added {distance}.",
            mend="Keep a mark on the block that ended the last request",
        )
    return None


def _mark_on_temporary_text(
    before: Exchange, now: Exchange, mask: Mask, change: Miss | None
) -> Miss | None:
    """Find a mark that covered text which went with the newest turn alone, such as a reminder.

    Such text is harmless after the mark. Before it, the entry can never be read.
    """
    old, new = before.prompt, now.prompt
    if (
        now.rules.mark is None
        or old.tools != new.tools
        or (change and change.changed != "messages")
    ):
        return None
    at, shared = shared_parts(old.messages, new.messages), shared_length(old.text, new.text)
    if at < len(old.system) or any(part.by_model for part in old.messages[at:]):
        return None
    positions = [_position(old, mark) for mark in _marks(old)]
    readable = max((position for position in positions if position <= shared), default=0)
    if max(positions, default=0) <= shared or shared - readable <= _NEAR:
        return None
    where = f"message {at + 1} ({old.messages[at].role})"
    return Miss(
        "cache mark on temporary text",
        "The last request's mark stood after text that this one does not send again, "
        "so its entry was paid for and cannot be read.",
        difference(where, old.messages[at].text, _text_at(new.messages, at), mask),
        "Move the mark to the last block that later requests send unchanged, "
        "and put the temporary text after it",
    )


def with_marks(change: Miss, now: Exchange, *, same_conversation: bool) -> Miss:
    """Extend the advice: moving the text that varies saves nothing unless a mark precedes it."""
    if now.rules.mark is None or not change.mend:
        return change
    field = _FIELDS[now.rules.mark]
    if not same_conversation:
        return replace(change, mend=f"{change.mend}, with {field} on the last fixed block")
    last_marked = max((mark.message for mark in _marks(now.prompt)), default=-1)
    if now.rules.mark == "cache_control" and last_marked < len(now.prompt.system):
        return replace(change, mend=f"{change.mend}, and add {field} at the top level")
    return change


def _advice_to_mark(old: Prompt, new: Prompt, field: str) -> str:
    at = min(shared_parts(old.messages, new.messages), len(old.messages) - 1, len(new.messages) - 1)

    def name(index: int) -> str:
        return "the system prompt" if index < len(new.system) else f"message {index + 1}"

    if shared_length(old.messages[at].text, new.messages[at].text) > _NEAR:
        return f"Split {name(at)} into a fixed block and the rest, with {field} on the first"
    return f"Put {field} on the last {f'block of {name(at - 1)}' if at else 'tool'}"


def _marks(prompt: Prompt) -> tuple[Mark, ...]:
    if not (prompt.marks_its_end and prompt.messages):
        return prompt.marks
    end = Mark(len(prompt.messages) - 1, len(prompt.messages[-1].text), prompt.blocks)
    return (*prompt.marks, end)


def _position(prompt: Prompt, mark: Mark) -> int:
    """Return the mark's offset in `prompt.text`."""
    if mark.message < 0:
        return prompt.start_of(0)
    part = prompt.messages[mark.message]
    return prompt.start_of(mark.message) + len(part.framed) - 1 - len(part.text) + mark.characters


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
    """Read the reason from OpenAI's `prompt_cache_diagnostics` or Anthropic's `diagnostics`."""
    if not diagnostics:
        return None
    if diagnostics.get("type") == "cache_miss":
        return str(diagnostics.get("reason"))
    reason = (diagnostics.get("cache_miss_reason") or {}).get("type")
    return None if reason is None or reason in _NO_REASON else str(reason)


def as_reported(reason: str, change: Miss | None) -> Miss:
    """Make the miss for a reported reason, with what we saw ourselves as its detail."""
    cause, words = _CAUSES.get(reason, "provider"), f"The server reports {reason}."
    if not change:
        return Miss(cause, words, reported=True)
    if cause == change.cause or change.changed in _INCLUDES.get(cause, ()):
        return replace(change, detail=f"{words} {change.detail}", reported=True)
    return replace(
        change, cause=cause, detail=f"{words} We also see: {change.cause}.", reported=True
    )
