"""What trips an analysis in a column of text: numbers, dates, blanks and odd spellings."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from datetime import datetime

from ...core.text import counted

Counts = Mapping[str, int]

_DIGITS = r"(?:\d+|\d{1,3}(?:[,.' \xa0]\d{3})+|\d\d?(?:,\d\d)+,\d{3})(?:[.,]\d*)?|\.\d+"
_NUMBER = re.compile(rf"\s*[-+−(]?[$€£¥]?\s?-?(?:{_DIGITS})(?:[eE][-+]?\d+)?[\s%€)]*")
_DATE = re.compile(r"\s*(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d))(?![\d.])")
_MOST_CATEGORIES = 2000
_SHOWN = 4


def flaws_in(counts: Counts, show: Callable[[str], str]) -> Iterator[str]:
    """`counts` has each distinct text, and `show` masks and shortens one."""
    if blank := sum(n for text, n in counts.items() if not text.strip()):
        yield counted(blank, "blank string")
    counts = {text: n for text, n in counts.items() if text.strip()}
    total = sum(counts.values())
    dates = {text: found[0] for text in counts if (found := _DATE.match(text))}
    numbers = {text for text in counts if text not in dates and _NUMBER.fullmatch(text)}
    for kind, fitting in (("dates", dates), ("numbers", numbers)):
        if 2 * sum(counts[text] for text in fitting) > total:
            others = Counter({text: n for text, n in counts.items() if text not in fitting})
            odd = ", ".join(f"{show(text)} x{n:,}" for text, n in others.most_common(_SHOWN))
            yield f"{kind} stored as text" + (f", except {odd}" if odd else "")
            if kind == "dates" and (ends := _first_and_last(dates)):
                yield "as dates, from {} to {}".format(*map(show, ends))
            forms = {_form(dates.get(text, text), kind): text for text in counts if text in fitting}
            if len(forms) > 1:
                yield f"written in several ways: {', '.join(map(show, [*forms.values()][:_SHOWN]))}"
            return
    if len(counts) <= _MOST_CATEGORIES:
        groups = [" / ".join(map(show, group[:_SHOWN])) for group in _spellings(counts)]
        if groups:
            more = f", and {len(groups) - _SHOWN:,} more" if len(groups) > _SHOWN else ""
            yield f"one value may have several spellings: {', '.join(groups[:_SHOWN])}{more}"


def _form(text: str, kind: str) -> str:
    """What is left of it without the digits, which for a date are grouped."""
    if kind == "dates":
        return re.sub(r"\d\d?", "9", text.strip())
    return "".join(sorted(set(re.sub(r"[\d.+-]", "", text))))


def _first_and_last(texts: Collection[str]) -> tuple[str, str] | None:
    """None unless every way to read them all gives the same two: 03/04/2026 has two readings."""
    found = set()
    for read in (datetime.fromisoformat, *(_reader(order) for order in ("ymd", "dmy", "mdy"))):
        with suppress(ValueError, TypeError):  # the second, if only some have a zone
            moments = [(read(text.strip()), text) for text in texts]
            found.add((min(moments)[1], max(moments)[1]))
    return found.pop() if len(found) == 1 else None


def _reader(order: str) -> Callable[[str], datetime]:
    def read(text: str) -> datetime:
        parts = dict(zip(order, re.split("[-/.]", text), strict=True))
        if len(parts["y"]) != 4:
            raise ValueError("its century is not known")
        return datetime(*(int(parts[each]) for each in "ymd"))  # type: ignore[arg-type]

    return read


def _spellings(counts: Counts) -> list[list[str]]:
    """Groups that differ only in case, spacing or accents."""
    groups = defaultdict[str, list[str]](list)
    for text in sorted(counts, key=counts.__getitem__, reverse=True):
        letters = unicodedata.normalize("NFD", text.lower())
        groups[re.sub(r"\s|(?<=[^\W\d])[\u0300-\u036f]+", "", letters)].append(text)
    return [group for group in groups.values() if len(group) > 1]
