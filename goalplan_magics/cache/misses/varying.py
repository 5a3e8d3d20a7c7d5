"""What kind of value, such as a time or an id, is at the first difference of two texts."""

import re
from collections import Counter
from typing import Literal

from ...core.text import shared_length

Kind = Literal["the time", "the date", "the id", "the number", "the white space", "the image", ""]

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_PATTERNS: dict[Kind, str] = {
    "the image": r"\[image/[\w.+-]+, [\d,]+ bytes, #[0-9a-f]{12}\]",
    "the time": r"(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
    r"|\b1\d{9}(?:\d{3}|\.\d+)?\b",  # or since the epoch
    "the date": rf"\d{{4}}-\d\d-\d\d|\d\d?/\d\d?/\d{{2,4}}|\d\d? {_MONTH}|{_MONTH} \d\d?\b",
    "the id": r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(?<![0-9a-z])[0-9a-f]{12,}\b",
    "the number": r"\d[\d.,]*",
}
_AROUND, _SAME_AFTER, _SHORTEST_SHUFFLE = 80, 24, 16  # characters

# These are new in every request by their nature, so one pair of requests proves it.
ALWAYS_NEW = ("the time", "the date", "the id")


def first_varying(was: str, now: str) -> Kind:
    """Empty for ordinary text."""
    return _found(was, now)[0]


def name_of_varying(was: str, now: str) -> Kind:
    """Empty also if the text after it differs too, as in a log with a time on each line."""
    kind, is_alone = _found(was, now)
    return kind if is_alone else ""


def shuffled_line(was: str, now: str) -> int:
    """The length of the first line of `now`, if it is that of `was` in another order. Else 0."""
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
