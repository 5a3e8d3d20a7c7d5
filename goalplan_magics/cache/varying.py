"""What kind of thing stands where two texts first differ."""

import re
from typing import Literal

from ..core.text import shared_length

Kind = Literal["the time", "the date", "the id", "the number", "the white space", "the image", ""]

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_PATTERNS: dict[Kind, str] = {
    "the image": r" bytes, #[0-9a-f]{12}\]|\[image/[\w.+-]+, [\d,]+",
    "the time": r"(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
    r"|\b1\d{9}(?:\d{3}|\.\d+)?\b",  # or since the epoch
    "the date": rf"\d{{4}}-\d\d-\d\d|\d\d?/\d\d?/\d{{2,4}}|\d\d? {_MONTH}|{_MONTH} \d\d?\b",
    "the id": r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(?<![0-9a-z])[0-9a-f]{12,}\b",
    "the number": r"\d[\d.,]*",
}
_AROUND = 80  # characters

# These are new in every request by their nature, so one pair of requests proves it.
ALWAYS_NEW = ("the time", "the date", "the id")


def first_varying(was: str, now: str) -> Kind:
    """Empty for ordinary text."""
    at = shared_length(was, now)
    start = max(at - _AROUND, 0)
    windows = [text[start : at + _AROUND] for text in (was, now)]
    for kind, pattern in _PATTERNS.items():
        if all(
            any(found.start() <= at - start <= found.end() for found in re.finditer(pattern, text))
            for text in windows
        ):
            return kind
    return "the white space" if was.split() == now.split() else ""
