"""A meter of a continuation's size against its limit, which expands to the exact text."""

from textwrap import indent

from ...core.events import Continued
from ...core.text import counted, one_line
from ...goals.continuation import CONTINUATION_MAX_BYTES, Continuation
from ..output.blocks import Block, details, lines
from ..output.escaping import escape

_MOST_LISTED = 20


def meter(continuation: Continuation, aside: str = "", *, opened: bool = False) -> Block:
    size, cuts = continuation.size, _cuts(continuation)
    reading = f"{size:,} / {CONTINUATION_MAX_BYTES:,} bytes"
    asides = "".join(f" · {words}" for words in (*cuts, aside) if words)
    summary = (
        f'<meter min="0" max="{CONTINUATION_MAX_BYTES}" value="{size}" '
        'title="Size of the continuation"></meter> '
        f'<span class="gp-bytes">{reading}</span><span class="gp-note">{escape(asides)}</span>'
    )
    left_out = _left_out(continuation)
    body = (
        '<div class="gp-note">The continuation, appended as one user message:</div>'
        f'<pre class="gp-sent">{escape(continuation.text)}</pre>'
        f'<div class="gp-note gp-text">{escape(left_out or "Nothing was left out.")}</div>'
    )
    text = lines(f"Continuation: {reading}{asides}", indent(continuation.text, "  | "), left_out)
    return Block(details(summary, body, opened=opened), text)


def sent_meter(event: Continued, *, in_flight: bool) -> Block:
    if not event.answered:
        aside = "" if in_flight else "no reply came, so it is not in the conversation"
    elif event.cached_tokens is None or event.prompt_tokens is None:
        aside = "cache use not reported"
    else:
        aside = f"{event.cached_tokens:,} of {event.prompt_tokens:,} prompt tokens read from cache"
    return meter(event.continuation, aside)


def _cuts(continuation: Continuation) -> list[str]:
    cuts = {
        f"{counted(len(continuation.left_out), 'item')} left out": len(continuation.left_out),
        f"intent cut by {counted(continuation.intent_cut, 'byte')}": continuation.intent_cut,
        f"reason cut by {counted(continuation.reason_cut, 'byte')}": continuation.reason_cut,
    }
    return [words for words, amount in cuts.items() if amount]


def _left_out(continuation: Continuation) -> str:
    items, more = continuation.left_out, len(continuation.left_out) - _MOST_LISTED
    if not _cuts(continuation):
        return ""
    return lines(
        "The model was sent the whole goal once, at the start." + (" Left out here:" * bool(items)),
        *(f"- {one_line(item, 120)}" for item in items[:_MOST_LISTED]),
        f"and {more:,} more" if more > 0 else "",
    )
