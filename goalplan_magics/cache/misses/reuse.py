"""How much of a prompt had been sent before, and so could have been read from cache."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...core.text import shared_length
from ..ledger.exchange import Exchange
from ..prompt import Part, Prompt, extends, shared_parts
from .overlap import Span, share_in_others, shared_spans
from .token_estimate import estimate_tokens
from .varying import ALWAYS_NEW, first_varying, shuffled_line

# In a one-shot call, shorter fixed text after the input is a deliberate reminder, and no loss.
_SHORTEST_PASSAGE = 120  # characters
_LEAST_STRANDED, _LEAST_SHARE = 64, 0.05  # tokens, and their share of the prompt
_LEAST_AFTER_A_TIMESTAMP = 24
_SHORT_GAP = 200  # characters
_NEARLY_ALL = 0.9
_ERROR = 0.25  # of an estimate of tokens, as a share of the text that it is made for
_REPLY_OPENING = 4  # tokens with which a template ends every prompt


@dataclass(frozen=True)
class Reuse:
    """In the server's tokens where it gave a count, else in our estimate of them."""

    prefix: int  # up to the first difference
    stranded: int  # also sent before, but placed after that difference and so not cached
    error: int = 0  # how far the estimate may be out
    provisional: bool = False  # later requests may show that it is fixed text, or that it is not
    opens_fixed: bool = True  # the text right at the difference is fixed text too
    is_harmless: bool = False  # the turn only removed text that was attached to the last message

    @property
    def tokens(self) -> int:
        return self.prefix + self.stranded


def is_later_turn(before: Prompt, after: Prompt) -> bool:
    """Whether `after` is a later turn of the same conversation, however it was altered."""
    old, new = before.dialogue, after.dialogue
    if not old:
        return False
    if new[: len(old)] == old:
        return any(part.by_model for part in new)
    # An answer that is in both prompts is a few-shot example, not a reply to the earlier one.
    if (_reply_to(old[-1], new) or -1) >= shared_parts(old, new):
        return True
    # The last question was rewritten completely, and the turns before it are unchanged.
    return 1 < len(old) < len(new) and new[: len(old) - 1] == old[:-1] and new[len(old)].by_model


def measure(
    before: Exchange, now: Exchange, others: Sequence[Prompt], *, same_conversation: bool
) -> Reuse:
    """`others` are more requests of the same kind. They tell fixed text from chance repeats."""
    if extends(before.prompt, now.prompt):
        counts = [one.usage.prompt_tokens for one in (before, now) if one.usage.prompt_tokens]
        if before.usage.prompt_tokens is None:
            return _in_tokens(before, now, estimate_tokens(before.prompt.text), 0)
        return Reuse(min(counts, default=0), 0)
    old, new = before.prompt.text, now.prompt.text
    at = shared_length(old, new)
    prefix = estimate_tokens(new[:at])
    if same_conversation:
        return _in_conversation(before, now, at, prefix)
    old, new = old[at:], new[at:]
    spans = [span for span in shared_spans(old, new) if span.length >= _SHORTEST_PASSAGE]
    texts = [new[span.start : span.end] for span in spans]
    shares = [float(_is_near(spans, index)) for index in range(len(spans))]
    if others:
        shares = [
            share_in_others(text, [one.text for one in others], _NEARLY_ALL) for text in texts
        ]
    least = max(_LEAST_STRANDED, _LEAST_SHARE * (prefix + estimate_tokens(new)))
    # A timestamp or a shuffle never happens by chance, so no other request need confirm it.
    sure = 0
    is_timestamp = first_varying(before.prompt.text, now.prompt.text) in ALWAYS_NEW
    if spans and _is_near(spans, 0) and (is_timestamp or shuffled_line(old, new)):
        shares[0], least, sure = 1.0, _LEAST_AFTER_A_TIMESTAMP, 1
    stranded = sum(estimate_tokens(text) * share for text, share in zip(texts, shares, strict=True))
    stranded = min(stranded, estimate_tokens(old)) if stranded >= least else 0
    found = _in_tokens(before, now, prefix, stranded)
    return replace(
        found, provisional=len(spans) > sure, opens_fixed=bool(shares) and shares[0] > _NEARLY_ALL
    )


def _in_conversation(before: Exchange, now: Exchange, at: int, prefix: float) -> Reuse:
    """All that the earlier turn sent, and that is still there, could have stayed in place."""
    prompt = now.prompt
    reply = _reply_to(before.prompt.messages[-1], prompt.messages, len(before.prompt.messages))
    end = len(prompt.text) if reply is None else prompt.start_of(reply)
    old, new = before.prompt.text[at:], prompt.text[at:end]
    kept = sum(estimate_tokens(new[span.start : span.end]) for span in shared_spans(old, new))
    kept = min(kept, estimate_tokens(old))
    if _was_trimmed(before.prompt, prompt, kept, estimate_tokens(old)):
        return _in_tokens(before, now, prefix, 0)
    # Retrieved text or the time may go with the newest message alone: that is our own advice.
    in_last = at >= before.prompt.start_of(len(before.prompt.messages) - 1)
    is_harmless = in_last and kept < max(_LEAST_STRANDED, estimate_tokens(old) / 2)
    found = replace(_in_tokens(before, now, prefix, kept), is_harmless=is_harmless)
    if reply is None or not now.rules.keeps_replies:
        return found
    # The reply may have come back shortened, or without its thinking.
    written = min(
        before.usage.output_tokens or 0, round(estimate_tokens(prompt.messages[reply].text) * 1.5)
    )
    return replace(found, stranded=found.stranded + written + _REPLY_OPENING)


def _was_trimmed(before: Prompt, after: Prompt, kept: float, sent: float) -> bool:
    """Dropping much at once is the right way to shorten history. A sliding window is not."""
    return len(after.messages) <= len(before.messages) - 2 and kept <= sent / 2


def _is_near(spans: Sequence[Span], index: int) -> bool:
    """Whether so little new text precedes this span that it cannot be a chance repeat."""
    gaps = spans[index].start - sum(span.length for span in spans[:index])
    return gaps <= min(_SHORT_GAP, spans[index].length)


def _reply_to(question: Part, parts: Sequence[Part], usual: int = 0) -> int | None:
    """The index of the model's answer to `question`. It is `usual` if the history only grew."""
    asked = [n for n in range(1, len(parts)) if parts[n].by_model and not parts[n - 1].by_model]
    same = [n for n in asked if parts[n - 1] == question]
    alike = same or [n for n in asked[-1:] if _is_alike(parts[n - 1], question)]
    if usual in (alike or asked):
        return usual
    return alike[-1] if alike else None


def _is_alike(one: Part, other: Part) -> bool:
    """Whether one contains the other, as after retrieved text or a timestamp was removed."""
    short, long = sorted((one.text, other.text), key=len)
    return one.role == other.role and bool(short.strip()) and short in long


def _in_tokens(before: Exchange, now: Exchange, prefix: float, stranded: float) -> Reuse:
    """Scaled by the server's count for the shorter prompt, where the estimate errs least."""
    sizes = [
        (estimate_tokens(one.prompt.text), one.usage.prompt_tokens)
        for one in (before, now)
        if one.usage.prompt_tokens
    ]
    whole, scale = estimate_tokens(now.prompt.text), 1.0
    if sizes:
        whole, counted = min(sizes)
        scale = counted / (whole + _REPLY_OPENING)
    shared = prefix + stranded
    error = _REPLY_OPENING + _ERROR * scale * max(min(shared, whole - shared), 0)
    return Reuse(round(prefix * scale), round(stranded * scale), round(error))
