"""Measure how much of a prompt had been sent before, and so could have come from cache."""

import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ..core.text import shared_length
from .exchange import Exchange
from .prompt import LABEL, PART_START, Part, Prompt, extends, shared_parts

# In a one-shot call, shorter fixed text after the input is a deliberate reminder, and no loss.
_SHORTEST_PASSAGE = 120  # characters
_LEAST_STRANDED, _LEAST_SHARE = 64, 0.05  # tokens, and their share of the prompt
_LEAST_AFTER_A_TIMESTAMP = 24
_SHORT_GAP = 200  # characters
_NEARLY_ALL = 0.9
_ERROR = 0.25  # of an estimate of tokens, as a share of the text that it is made for
_REPLY_OPENING = 4  # tokens with which a template ends every prompt


class Span(NamedTuple):
    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start


@dataclass(frozen=True)
class Reuse:
    """The reusable part of a prompt, in the server's tokens where it counted, else estimated."""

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
    """Tell whether `after` is a later turn of the same conversation, however it was altered."""
    old, new = before.dialogue, after.dialogue
    if not old:
        return False
    if new[: len(old)] == old:
        return any(part.by_model for part in new)
    # An answer that is in both prompts is a few-shot example, not a reply to the earlier one.
    at = shared_parts(old, new)
    if (_reply_to(old[-1], new) or -1) >= at:
        return True
    # The reply stands where the earlier request had messages for that turn alone, as a reminder.
    if 0 < at < len(new) and new[at].by_model and not any(part.by_model for part in old[at - 1 :]):
        return True
    # The last question was rewritten. The turns before it are unchanged, or a line of it is.
    if len(old) >= len(new) or new[: len(old) - 1] != old[:-1] or not new[len(old)].by_model:
        return False
    lines = set(old[0].text.split("\n")) & set(new[0].text.split("\n"))
    return len(old) > 1 or any(line.strip() for line in lines)


def measure(
    before: Exchange, now: Exchange, others: Sequence[Prompt], *, same_conversation: bool
) -> Reuse:
    """Measure what `now` repeats of `before`.

    `others` are more requests of the same kind. They tell fixed text from chance repeats.
    """
    if extends(before.prompt, now.prompt):
        counts = [one.usage.prompt_tokens for one in (before, now) if one.usage.prompt_tokens]
        if before.usage.prompt_tokens is None:
            return _in_tokens(before, now, estimate_tokens(before.prompt.text), 0)
        return Reuse(min(counts, default=0), 0)
    old, new = before.prompt.text, now.prompt.text
    at = shared_length(old, new)
    prefix = _estimate_start(min(old, new, key=len), at)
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


def _estimate_start(text: str, length: int) -> float:
    """Estimate a text's start from its nearer end, as the error grows with what is estimated."""
    if length < len(text) / 2:
        return estimate_tokens(text[:length])
    return estimate_tokens(text) - estimate_tokens(text[length:])


def _in_conversation(before: Exchange, now: Exchange, at: int, prefix: float) -> Reuse:
    """Measure a later turn: all that the earlier one sent could have stayed in place."""
    prompt = now.prompt
    reply = _reply_to(before.prompt.messages[-1], prompt.messages, len(before.prompt.messages))
    end = len(prompt.text) if reply is None else prompt.start_of(reply)
    old, new = before.prompt.text[at:], prompt.text[at:end]
    kept = sum(estimate_tokens(new[span.start : span.end]) for span in shared_spans(old, new))
    kept = min(kept, estimate_tokens(old))
    if _was_trimmed(before.prompt, prompt, kept, estimate_tokens(old)):
        return _in_tokens(before, now, prefix, 0)
    written = 0
    if reply is not None and now.rules.keeps_replies:
        # The reply may have come back shortened, or without its thinking.
        replayed = round(estimate_tokens(prompt.messages[reply].text) * 1.5)
        written = min(before.usage.output_tokens or 0, replayed) + _REPLY_OPENING
    # Retrieved text or the time may go with the newest message alone, if little stands behind it.
    is_little = kept + written < max(_LEAST_STRANDED, estimate_tokens(old) / 2)
    is_harmless = is_little and _only_lost_text(before.prompt, prompt, at)
    found = _in_tokens(before, now, prefix, kept)
    return replace(found, stranded=found.stranded + written, is_harmless=is_harmless)


def _only_lost_text(before: Prompt, after: Prompt, at: int) -> bool:
    """Tell whether the change at `at` only took text off the last message, or took that away."""
    last = len(before.messages) - 1
    if at < before.start_of(last):
        return False
    was, now = before.messages[last], after.messages[min(last, len(after.messages) - 1)]
    return now.role != was.role or now.text in was.text


def _was_trimmed(before: Prompt, after: Prompt, kept: float, sent: float) -> bool:
    """Tell whether much history was dropped at once, which is right, unlike a sliding window."""
    return len(after.messages) <= len(before.messages) - 2 and kept <= sent / 2


def _is_near(spans: Sequence[Span], index: int) -> bool:
    """Tell whether so little new text precedes this span that it cannot be a chance repeat."""
    gaps = spans[index].start - sum(span.length for span in spans[:index])
    return gaps <= min(_SHORT_GAP, spans[index].length)


def _reply_to(question: Part, parts: Sequence[Part], usual: int = 0) -> int | None:
    """Find the index of the model's answer to `question`: `usual` if the history only grew."""
    asked = [n for n in range(1, len(parts)) if parts[n].by_model and not parts[n - 1].by_model]
    same = [n for n in asked if parts[n - 1] == question]
    alike = same or [n for n in asked[-1:] if _is_alike(parts[n - 1], question)]
    if usual in (alike or asked):
        return usual
    return alike[-1] if alike else None


def _is_alike(one: Part, other: Part) -> bool:
    """Tell whether one contains the other, as after retrieved text or a timestamp was removed."""
    short, long = sorted((one.text, other.text), key=len)
    return one.role == other.role and bool(short.strip()) and short in long


def _in_tokens(before: Exchange, now: Exchange, prefix: float, stranded: float) -> Reuse:
    """Scale estimates by the server's count for the shorter prompt, where they err least."""
    counted = [one for one in (before, now) if one.usage.prompt_tokens]
    shorter = min(counted, key=lambda one: len(one.prompt.text), default=now)
    whole, count = estimate_tokens(shorter.prompt.text), shorter.usage.prompt_tokens
    scale = count / (whole + _REPLY_OPENING) if count else 1.0
    shared = prefix + stranded
    error = _REPLY_OPENING + _ERROR * scale * max(min(shared, whole - shared), 0)
    return Reuse(round(prefix * scale), round(stranded * scale), round(error))


_PROBE = 32  # characters in a search string: too many to match by chance
_MOST_SEARCHED, _FEWEST_PROBES = 4_000_000, 16  # a cap on characters, and a floor on probes
_END = 4000  # characters
_SHORTEST_LINE = 8
_SAMPLES = 24


def shared_spans(old: str, new: str) -> list[Span]:
    """Return the parts of `new` that also occur in `old`, in order and not overlapping."""
    merged: list[Span] = []
    for span in sorted([Span(0, shuffled_line(old, new)), *_passages(old, new), *_lines(old, new)]):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        elif span.length:
            merged.append(span)
    return merged


def share_in_others(text: str, others: Sequence[str], least: float) -> float:
    """Return the share of `text` that occurs in at least `least` (0 to 1) of the `others`."""
    lacking = [other for other in others if text not in other]
    spare = len(others) * (1 - least)
    if len(lacking) <= spare:
        return 1.0
    pieces = [
        line[at : at + 2 * _PROBE]
        for line in text.split("\n")
        for at in range(0, len(line), 2 * _PROBE)
    ]
    sample = pieces[:: max(len(pieces) // _SAMPLES, 1)]
    held = (piece for piece in sample if sum(piece not in other for other in lacking) <= spare)
    return sum(map(len, held)) / (sum(map(len, sample)) or 1)


def ends_of(text: str) -> str:
    """Return the start and end of a long text, which is where a prompt template would be."""
    return text if len(text) <= 2 * _END else text[:_END] + text[-_END:]


def probes(text: str) -> list[tuple[str, int]]:
    """Pick a few pieces to look for in other texts, each with the length that it stands for."""
    last = max(len(text) - _PROBE, 0)
    near = [at for power in (1, 2, 4) if (at := _PROBE << power) < last // 8]
    even = [last * step // 8 for step in range(9)]
    starts = sorted({*near, *even, *(last - at for at in near)})
    ends = [*starts[1:], len(text)]
    return [(text[at : at + _PROBE], end - at) for at, end in zip(starts, ends, strict=True)]


def _passages(old: str, new: str) -> Iterator[Span]:
    """Find long shared passages by probing.

    A failed probe searches all of `old`, so in a long text the probes are further apart.
    """
    widest = min(len(new) * len(old) // _MOST_SEARCHED, len(new) // _FEWEST_PROBES)
    at = reached = 0
    while at + _PROBE <= len(new):
        found = old.find(new[at : at + _PROBE])
        if found < 0:
            at += max(_PROBE // 2, min((at - reached) // 2, widest))
            continue
        behind = min(at - reached, found)
        back = shared_length(old[found - behind : found][::-1], new[at - behind : at][::-1])
        # Most matches are short, and copying the rest of a long text for each would be slow.
        length = shared_length(old[found : found + _END], new[at : at + _END])
        if length == _END:
            length = shared_length(old[found:], new[at:])
        reached = at + length
        yield Span(at - back, reached)
        at = reached
    yield Span(len(new) - shared_length(old[::-1], new[::-1]), len(new))


def _lines(old: str, new: str) -> Iterator[Span]:
    """Find shared lines that are too short for a probe, as of a list that was shuffled."""
    known, at, follows = set(old.split("\n")), 0, False
    for line in new.split("\n"):
        follows = line in known and (follows or len(line) >= _SHORTEST_LINE)
        if follows:
            yield Span(at, min(at + len(line) + 1, len(new)))
        at += len(line) + 1


Kind = Literal["the time", "the date", "the id", "the number", "the white space", "the image", ""]

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_PATTERNS: dict[Kind, str] = {
    "the image": r"\[image/[\w.+-]+, [\d,]+ bytes, #[0-9a-f]{12}\]",
    "the time": r"(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AaPp][Mm]\b)?"
    r"|\b1\d{9}(?:\d{3}|\.\d+)?\b",  # or since the epoch
    "the date": rf"\d{{4}}-\d\d-\d\d|\d\d?/\d\d?/\d{{2,4}}|\d\d? {_MONTH}|{_MONTH} \d\d?\b",
    "the id": r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(?<![0-9a-z])[0-9a-f]{12,}\b",
    "the number": r"\d[\d.,]*",
}
_AROUND, _SAME_AFTER, _SHORTEST_SHUFFLE = 80, 24, 16  # characters

# These are new in every request by their nature, so one pair of requests proves it.
ALWAYS_NEW = ("the time", "the date", "the id")


def first_varying(was: str, now: str) -> Kind:
    """Name the kind of value, such as a time, at the first difference. Plain text has none."""
    return _found(was, now)[0]


def name_of_varying(was: str, now: str) -> Kind:
    """Name the value at the first difference, unless the text after it differs too."""
    kind, is_alone = _found(was, now)
    return kind if is_alone else ""


def shuffled_line(was: str, now: str) -> int:
    """Return the length of the first line of `now` if it is that of `was` reordered, or 0."""
    old, new = was.partition("\n")[0], now.partition("\n")[0]
    is_shuffled = len(old) == len(new) >= _SHORTEST_SHUFFLE and Counter(old) == Counter(new)
    return len(new) if is_shuffled and old != new else 0


def _found(was: str, now: str) -> tuple[Kind, bool]:
    at = shared_length(was, now)
    start = max(at - _AROUND, 0)
    windows = [text[start : at + 2 * _AROUND] for text in (was, now)]
    for kind, pattern in _PATTERNS.items():
        rests = [
            text[found.end() :][:_SAME_AFTER]
            for text in windows
            for found in re.finditer(pattern, text)
            if found.start() <= at - start <= found.end()
        ]
        if len(rests) == 2:
            return kind, rests[0] == rests[1] or kind == "the image"
    is_at_a_space = was[at : at + 1].isspace() or now[at : at + 1].isspace()
    if is_at_a_space and was.split() == now.split():
        return "the white space", True
    return "", False


_ATTACHMENT = 400  # about one plot
# Tokens for each byte of a kind. Most tokenizers give a digit or a symbol a token of its own.
_KINDS = (
    (string.ascii_lowercase, 0.11),
    (string.ascii_uppercase, 0.45),
    (" ", 0.55),
    (string.digits, 0.95),
    (string.punctuation, 0.75),
    ("\n\t", 0.9),
    (PART_START, 2.5),
)
_OTHER = 0.45
_STRETCH, _STRETCHES = 64, 200  # the size and number of samples taken from a long text
_TABLE = bytes(
    next((kind for kind, (characters, _) in enumerate(_KINDS) if chr(byte) in characters), 255)
    for byte in range(256)
)


def estimate_tokens(text: str) -> float:
    """Estimate a text's tokens, only to split a server's count among a prompt's parts."""
    attached = len(LABEL.findall(text)) if " bytes, #" in text else 0
    sample = text
    if len(text) > _STRETCH * _STRETCHES:
        starts = range(0, len(text), len(text) // _STRETCHES)
        sample = "".join(text[at : at + _STRETCH] for at in starts)
    # Indentation is one token, however deep.
    kinds = sample.replace("    ", "").encode("utf-8", "replace").translate(_TABLE)
    tokens = sum(kinds.count(kind) * each for kind, (_, each) in enumerate(_KINDS))
    tokens += kinds.count(255) * _OTHER
    return tokens * len(text) / (len(sample) or 1) + attached * _ATTACHMENT
