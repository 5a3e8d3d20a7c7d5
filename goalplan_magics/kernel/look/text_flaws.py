"""What trips an analysis in a column of text: numbers, dates, blanks and odd spellings."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches

from ...core.text import counted

Counts = Mapping[str, int]

_NUMBER = re.compile(r"\s*[-+−(]?[$€£¥]?\s?-?(?:\d[\d,.' \xa0]*|\.\d+)(?:[eE][-+]?\d+)?[\s%€)]*")
_DATE = re.compile(r"\s*(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d))(?![\d.])")
_MOST_CATEGORIES = 2000
_MOST_COMPARED = 60  # each with each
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
            yield f"{kind} stored as text" + f", except {odd}" * bool(odd)
            forms = {_form(dates.get(text, text), kind): text for text in counts if text in fitting}
            if len(forms) > 1:
                yield f"written in several ways: {', '.join(map(show, [*forms.values()][:_SHOWN]))}"
            return
    if len(counts) <= _MOST_CATEGORIES:
        groups = [" / ".join(map(show, group[:_SHOWN])) for group in _spellings(counts)]
        if groups:
            more = f", and {len(groups) - _SHOWN:,} more" * (len(groups) > _SHOWN)
            yield f"one value may have several spellings: {', '.join(groups[:_SHOWN])}{more}"


def _form(text: str, kind: str) -> str:
    """What is left of it without the digits, which for a date are grouped."""
    if kind == "dates":
        return re.sub(r"\d\d?", "9", text.strip())
    return "".join(sorted(set(re.sub(r"[\d.+-]", "", text))))


def _spellings(counts: Counts) -> list[list[str]]:
    """Groups that differ in case, accents, spaces or punctuation, or by a rare slip."""
    groups = defaultdict[str, list[str]](list)
    for text in sorted(counts, key=counts.__getitem__, reverse=True):
        letters = unicodedata.normalize("NFKD", text).casefold()
        groups[re.sub(r"[\s_.,'’\u0300-\u036f]|(?<=\w)-(?=\w)", "", letters)].append(text)
    sizes = {key: sum(counts[text] for text in group) for key, group in groups.items()}
    for key in [key for key in sizes if key.isalpha()] if len(sizes) <= _MOST_COMPARED else ():
        commoner = [other for other in groups if sizes[other] >= 5 * sizes[key]]
        for meant in get_close_matches(key, commoner, 1, 0.8):
            groups[meant] += groups.pop(key)
    return [group for group in groups.values() if len(group) > 1]
