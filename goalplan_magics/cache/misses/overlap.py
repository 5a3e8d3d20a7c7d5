"""The text that two prompts have in common, at any position."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...core.text import shared_length
from .varying import shuffled_line

_PROBE = 32  # characters in a search string: too many to match by chance
_MOST_SEARCHED, _FEWEST_PROBES = 4_000_000, 16  # a cap on characters, and a floor on probes
_END = 4000  # characters
_SHORTEST_LINE = 8
_SAMPLES = 24


class Span(NamedTuple):
    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start


def shared_spans(old: str, new: str) -> list[Span]:
    """The parts of `new` that also occur in `old`, in order and not overlapping."""
    merged: list[Span] = []
    for span in sorted([Span(0, shuffled_line(old, new)), *_passages(old, new), *_lines(old, new)]):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        elif span.length:
            merged.append(span)
    return merged


def share_in_others(text: str, others: Sequence[str], least: float) -> float:
    """The share of `text` that occurs in at least `least` (0 to 1) of the `others`."""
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
    """The start and end of a long text: quick to search, and where a prompt template would be."""
    return text if len(text) <= 2 * _END else text[:_END] + text[-_END:]


def probes(text: str) -> list[tuple[str, int]]:
    """A few pieces to look for in other texts, each with the length that it stands for."""
    last = max(len(text) - _PROBE, 0)
    near = [at for power in (1, 2, 4) if (at := _PROBE << power) < last // 8]
    even = [last * step // 8 for step in range(9)]
    starts = sorted({*near, *even, *(last - at for at in near)})
    ends = [*starts[1:], len(text)]
    return [(text[at : at + _PROBE], end - at) for at, end in zip(starts, ends, strict=True)]


def _passages(old: str, new: str) -> Iterator[Span]:
    """A failed probe searches all of `old`, so in a long text the probes are further apart."""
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
    """Lines that are too short for a probe, as of a list that was shuffled."""
    known, at, follows = set(old.split("\n")), 0, False
    for line in new.split("\n"):
        follows = line in known and (follows or len(line) >= _SHORTEST_LINE)
        if follows:
            yield Span(at, min(at + len(line) + 1, len(new)))
        at += len(line) + 1
