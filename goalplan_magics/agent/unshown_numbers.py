"""Finding the numbers in an answer that nothing showed to the model."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..core.fences import split_python
from ..core.messages import Message

# Not those in a name, a version or an ordinal, as in Q3, 1.2.3 and 2nd.
STATED = re.compile(
    r"(?<![\w.,])(?P<digits>\d{1,3}(?:,\d{3})+|\d+)(?:\.(?P<decimals>\d+))?"
    r"(?:(?P<scale>[kKMB]|\s(?:thousand|million|billion))\b|(?![\w]|[.,]\d))"
)
_NOT_CLAIMS = re.compile(
    r"(?im)^[\s#>*-]*\d+[.)](?=\s)|\b(?:steps?|cells?|lines?)\s\d+|`[^`]*[A-Za-z][^`]*`"
)
_SHOWN = re.compile(r"\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
_WITH_COMMAS = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_SCALES = {"k": 1e3, "t": 1e3, "m": 1e6, "b": 1e9}
_MOST = 20


def stated_numbers(answer: str) -> list[re.Match[str]]:
    """Find the numbers that it claims, and not those in code or that count steps."""
    if not any(map(str.isdigit, answer)):
        return []
    return list(STATED.finditer(_NOT_CLAIMS.sub("", split_python(answer)[0])))


def unshown_numbers(answer: str, messages: Iterable[Message]) -> tuple[str, ...]:
    """Each as it is written. A sign is ignored, as "fell by 3" states -3."""
    stated = stated_numbers(answer)
    shown = sorted(set(_numbers_in("\n".join(map(_evidence, messages))))) if stated else []
    missing = []
    for found in stated:
        digits, decimals = found["digits"].replace(",", ""), found["decimals"] or ""
        value, margin = float(f"{digits}.{decimals}"), 0.5 / 10 ** min(len(decimals), 300)
        if not decimals:  # "about 1,200"
            zeros = min(len(digits) - len(digits.rstrip("0")), 300)
            margin = max(margin, min(0.5 * 10**zeros, 0.05 * value))
        scale = _SCALES[found["scale"].strip().lower()[0]] if found["scale"] else 1
        is_percent = found.string[found.end() :].lstrip().startswith(("%", "percent", "per cent"))
        factors = {1, scale, 0.01 if is_percent else 1}
        if not any(_holds(shown, value * each, margin * each) for each in factors):
            missing.append(found[0].split()[0])
    return tuple(dict.fromkeys(missing))[:_MOST]


def _evidence(message: Message) -> str:
    """All that it was told, and the code that it wrote. Its own earlier claims show nothing."""
    if message.role != "assistant":
        return message.content
    return "\n".join([*split_python(message.content)[1], *(c.arguments for c in message.calls)])


def _numbers_in(text: str) -> Iterator[float]:
    for written in {*_SHOWN.findall(text), *_WITH_COMMAS.findall(text)}:
        with suppress(ValueError):
            yield float(written.replace(",", ""))


def _holds(shown: list[float], value: float, margin: float) -> bool:
    margin *= 1.000001
    nearest = bisect_left(shown, value - margin)
    return nearest < len(shown) and shown[nearest] <= value + margin
