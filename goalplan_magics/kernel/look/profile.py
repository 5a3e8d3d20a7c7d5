"""Profiling a table: first rows, missing counts, ranges, common values, and what looks wrong.

Each figure was counted, and one that is not of all rows says so. None of the user's code runs here.
An object that we do not know is named by its type, and is never hashed, compared or printed.
"""

import re
import time
import unicodedata
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate
from typing import Any

from ...core.text import Mask, counted, head_and_tail, one_line
from ...introspection.objects import own_attribute
from ...tables import adapter_of
from ...tables.adapter import Column
from ...tables.scalars import MISSING, is_plain, kinds_in, text_of
from .describe import label_of, shown_positions

SECONDS = 0.6

_ROWS = 3
_SAMPLE = 5000
_MOST_READ_WHOLE = 200_000  # rows, as Python objects
_FEW_VALUES = 1000  # in the sample: counting all rows is then quick
_COMMON = 4
_VALUE_CHARS = 40
_MOST_CHARS = 5000
_NAN = float("nan")  # which a dict finds by identity, though it equals nothing
Counts = Mapping[str, int]

_DIGITS = r"(?:\d+|\d{1,3}(?:[,.' \xa0]\d{3})+|\d\d?(?:,\d\d)+,\d{3})(?:[.,]\d*)?|\.\d+"
_NUMBER = re.compile(rf"\s*[-+−(]?[$€£¥]?\s?-?(?:{_DIGITS})(?:[eE][-+]?\d+)?[\s%€)]*")
_DATE = re.compile(r"\s*(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d))(?![\d.])")
_MOST_CATEGORIES = 2000
_SHOWN = 4


def profile(value: object, deadline: float, mask: Mask) -> str:
    """Profile a table or a series, from a sample where time runs out. Else return ""."""
    if not (adapter := adapter_of(value)):
        return ""
    try:
        rows, width, *_ = *adapter.shape(value), 1
        index = adapter.index_columns(value)
        columns = adapter.columns(value, shown_positions(width))
        levels = adapter.index_levels(value)
    except Exception:  # the request must go out, with or without a profile
        return ""
    if not rows:
        return ""
    profiles = _profile_columns([*index, *columns], deadline, mask)
    lines = list(map(str, profiles))
    if width > 1:
        is_numbered = len(levels) == 1 and levels[0][0] is None and "int" in levels[0][1]
        lines += _repeated_rows(profiles, width, len(index), is_numbered=is_numbered)
    return head_and_tail("\n".join(lines), _MOST_CHARS)


def profile_rows(
    names: Sequence[str], rows: Sequence[Sequence[object]], mask: Mask, total: int | None
) -> str:
    """Profile plain Python rows: the first ones of `total`, which is None if it is not known."""
    if not rows:
        return ""

    def column(position: int) -> Column:
        return Column(names[position], len(rows), lambda at: [rows[n][position] for n in at])

    columns = list(map(column, shown_positions(len(names))))
    profiles = _profile_columns(columns, time.monotonic() + SECONDS, mask)
    lines = list(map(str, profiles))
    if len(names) > 1:
        lines += _repeated_rows(profiles, len(names), 0)
    if total != len(rows):
        lines.insert(0, f"All that follows is of the first {len(rows):,} rows alone:")
    return head_and_tail("\n".join(lines), _MOST_CHARS)


def _profile_columns(
    columns: Sequence[Column], deadline: float, mask: Mask
) -> list["_ColumnProfile"]:
    """Sample every column, and then count all the rows of as many as the deadline allows."""
    profiles = []
    for number, column in enumerate(columns):
        profiles.append(found := _ColumnProfile(column, mask))
        # A column that is reached late gets its sample only, so that the last ones get theirs.
        if time.monotonic() < deadline - 0.004 * (len(columns) - number) or found.is_whole:
            with suppress(Exception):
                found.read_ends()
    for found in profiles:
        if not found.is_whole and time.monotonic() < deadline - found.column.rows * 2e-8:
            with suppress(Exception):
                found.count_all_rows()
    return profiles


@lru_cache(maxsize=8)
def _sample_rows(rows: int) -> list[int]:
    """Pick the same scattered rows every time. A regular stride could miss a cycle."""
    if rows <= _SAMPLE:
        return list(range(rows))
    return sorted({int(n * 0.6180339887498949 % 1 * rows) for n in range(_SAMPLE)})


class _ColumnProfile:
    """The counts of one column. `str` gives its line of the profile."""

    def __init__(self, column: Column, mask: Mask) -> None:
        self.column, self._mask = column, mask
        self.values: list[object] = []  # of the rows that were read as Python objects
        self._rows_read = self._absent = 0
        self._counts = Counter[object]()  # of the values that are there, and that we may compare
        self._kinds = Counter[str]()  # of all values that are there
        self._has_objects = False
        # Of all rows, as the table's library gives them:
        self._ends: tuple[object, object] | None = None
        self._missing: int | None = None
        self._distinct: int | None = None
        with suppress(Exception):
            self._count(_sample_rows(column.rows))

    @property
    def is_whole(self) -> bool:
        return self._rows_read == self.column.rows

    @property
    def is_comparable(self) -> bool:
        """Whether all rows were read, and two values are equal only if they are so in the table."""
        is_read = len(self.values) == self.column.rows and not self._has_objects
        return is_read and self._distinct in (None, len(self._counts))

    def read_ends(self) -> None:
        """Ask the table's library for the range and the missing count of all rows."""
        column = self.column
        self._missing = column.missing() if column.missing else None
        if self.is_whole and column.distinct:  # Python's times would drop their nanoseconds
            self._distinct = column.distinct()
        self._ends = column.ends() if column.ends else None

    def count_all_rows(self) -> None:
        """Replace the sample's counts with those of all rows, where that is quick."""
        column, is_fraction = self.column, any(isinstance(v, float) for v in self._counts)
        if column.rows <= _MOST_READ_WHOLE and not (is_fraction or self._has_objects):
            self._count(list(range(column.rows)))
            self._distinct = column.distinct() if column.distinct else None
        elif column.counts and len(self._counts) <= _FEW_VALUES and not self._has_objects:
            # A library may count in any order, and the same table has to give the same bytes.
            counts = Counter[object]()
            for value, n in sorted(column.counts().items(), key=_commonest_first):
                counts[_one_nan(value)] += n
            if self._missing is not None and counts.total() == column.rows - self._missing:
                self._counts, self._kinds = counts, Counter()
                self._rows_read, self._absent = column.rows, self._missing
        elif column.distinct and self._is_key:
            self._distinct = column.distinct()

    def _count(self, rows: list[int]) -> None:
        values = self.column.at(rows)
        kinds = {id(kind): kind for kind in kinds_in(values)}
        unknown = {key for key, kind in kinds.items() if not is_plain(kind)}
        plain = [v for v in values if id(type(v)) not in unknown] if unknown else values
        counts, by_kind, absent = Counter(plain), Counter(map(id, map(type, values))), 0
        for value in [v for v in counts if type(v) is not str and _is_missing(v)]:
            n = counts.pop(value)
            if self.column.keeps_nan and isinstance(value, float):
                counts[_NAN] += n
            else:
                by_kind[id(type(value))] -= n
                absent += n
        self.values, self._counts, self._absent, self._rows_read = values, counts, absent, len(rows)
        self._has_objects, self._kinds = bool(unknown), Counter()
        for key, n in (+by_kind).items():
            self._kinds[own_attribute(kinds[key], "__name__")] += n

    @property
    def _is_key(self) -> bool:
        """Whether nearly every row has a value of its own, and these are no measurements."""
        counts = self._counts
        is_fraction = any(
            not float(v).is_integer() for v in counts if isinstance(v, float | Decimal)
        )
        return len(counts) > 2 and len(counts) >= 0.8 * counts.total() and not is_fraction

    def __str__(self) -> str:
        facts = ["its values could not be read"]
        if self.column.is_opaque:
            facts = ["its values are another library's objects, which were not read"]
        elif self._rows_read:
            with suppress(Exception):
                facts = list(filter(None, self._facts()))
        return f"{label_of(self.column.name)}: {'; '.join(facts)}"

    def _facts(self) -> Iterator[str]:
        first = self.column.at(list(range(min(self.column.rows, _ROWS))))
        yield f"starts {', '.join(map(self._show, first))}"
        if self._ends and not _is_missing(self._ends[0]):
            yield "from {} to {}".format(*map(self._show, self._ends))
        elif ordered := self._in_order():
            yield f"from {self._show(ordered[0])} to {self._show(ordered[-1])}{self._where}"
        if self._missing is not None:
            yield f"{self._missing:,} missing"
        else:
            sample = "" if self.is_whole else f" in a sample of {self._rows_read:,}"
            yield f"{self._absent:,} missing{sample}"
        if nans := self._counts[_NAN]:
            yield f"{nans:,} NaN{self._where}"
        yield "its objects were not compared" if self._has_objects else self._spread()
        texts = {value: n for value, n in self._counts.items() if type(value) is str}
        flaws = [*self._mixed_types(), *_flaws_in(texts, self._show)]
        yield from (flaw if self.is_whole else f"{flaw} (in a sample)" for flaw in flaws)

    @property
    def _where(self) -> str:
        return "" if self.is_whole else " in a sample"

    def _in_order(self) -> list[Any]:
        """Sort the distinct values if they are all numbers or all times. Else return none."""
        values: list[Any] = [value for value in self._counts if value is not _NAN]
        kinds = kinds_in(values)
        is_measured = all(issubclass(k, int | float | Decimal | date | timedelta) for k in kinds)
        if is_measured and bool not in kinds and not self._has_objects:
            with suppress(TypeError):
                return sorted(values)
        return []

    def _spread(self) -> str:
        """Say how the values are spread: as a key's duplicates, a median or the commonest."""
        counts, where = self._counts, self._where
        distinct, present = len(counts), counts.total()
        if self._distinct is not None and self._missing is not None:
            distinct, present, where = self._distinct, self.column.rows - self._missing, ""
        if self.is_whole and distinct != len(counts):
            return f"{distinct:,} distinct"
        common = counts.most_common(_COMMON)
        if self._is_key:
            if present == distinct:
                return f"all distinct{where}"
            repeats = f"{counted(present - distinct, 'duplicate')}{where}"
            if examples := [self._show(value) for value, n in common if n > 1]:
                repeats += f", such as {', '.join(examples)}"
            is_nearly = distinct >= 0.8 * present
            return f"nearly all distinct, but {repeats}" if is_nearly else f"{distinct:,} distinct"
        if len(counts) > 20 and (ordered := self._in_order()):
            return f"median {self._median(ordered)}{self._where}"
        shares = ", ".join(f"{self._show(v)} {_share(n, self._rows_read)}" for v, n in common)
        return f"{distinct:,} distinct{where}" + (f", most often {shares}" if shares else "")

    def _median(self, ordered: Sequence[Any]) -> str:
        ranks = list(accumulate(self._counts[value] for value in ordered))
        low, high = (ordered[bisect_right(ranks, (ranks[-1] - n) // 2)] for n in (1, 0))
        if low == high:
            return self._show(low)
        return f"between {self._show(low)} and {self._show(high)}"

    def _mixed_types(self) -> list[str]:
        listed = ", ".join(f"{n:,} {name}" for name, n in self._kinds.most_common(_COMMON))
        return [f"mixed types: {listed}"] if len(self._kinds) > 1 else []

    def _show(self, value: object) -> str:
        is_large = isinstance(value, float) and abs(value) >= 100_000  # 7 digits would lose cents
        return one_line(self._mask(text_of(value, digits=15 if is_large else 7)), _VALUE_CHARS)


def _one_nan(value: object) -> object:
    return _NAN if isinstance(value, float) and value != value else value


def _share(count: int, total: int) -> str:
    text = f"{count / total:.0%}"
    if text == "100%" and count < total:
        return ">99%"
    return "<1%" if text == "0%" else text


def _commonest_first(count: tuple[object, int]) -> tuple[int, str]:
    return -count[1], text_of(count[0])


def _is_missing(value: object) -> bool:
    return value != value if isinstance(value, int | float | Decimal) else text_of(value) in MISSING


def _repeated_rows(
    profiles: Sequence[_ColumnProfile], width: int, levels: int, *, is_numbered: bool = False
) -> list[str]:
    """Count the duplicate rows. The first `levels` profiles are of the index.

    An index that `is_numbered` may be just the old row numbers, so rows are also compared without
    it.
    """
    if len(profiles) < levels + width or not all(found.is_comparable for found in profiles):
        return ["(Rows were not compared with each other.)"]
    rows = list(zip(*(map(_one_nan, found.values) for found in profiles), strict=True))
    if repeats := len(rows) - len(set(rows)):
        index = ", index included" if levels else ""
        lines = [counted(repeats, "row is a duplicate", "rows are duplicates") + index]
    else:
        lines = ["No two rows are the same"]
    if is_numbered and (others := len(set(rows)) - len({row[levels:] for row in rows})):
        differ = counted(others, "row differs", "rows differ")
        lines.append(f"{differ} from another only in the index")
    return lines


# Flaws in a column of text


def _flaws_in(counts: Counts, show: Callable[[str], str]) -> Iterator[str]:
    """Yield what may trip an analysis of text: blanks, numbers, dates and odd spellings.

    `counts` has each distinct text, and `show` masks and shortens one.
    """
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
    """Reduce a number or a date to the way in which it is written, without its digits."""
    if kind == "dates":
        return re.sub(r"\d\d?", "9", text.strip())
    return "".join(sorted(set(re.sub(r"[\d.+-]", "", text))))


def _first_and_last(texts: Collection[str]) -> tuple[str, str] | None:
    """Return the earliest and latest date, unless readings differ, as for 03/04/2026."""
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
    """Group the texts that differ only in case, spacing or accents."""
    groups = defaultdict[str, list[str]](list)
    for text in sorted(counts, key=counts.__getitem__, reverse=True):
        letters = unicodedata.normalize("NFD", text.lower())
        groups[re.sub(r"\s|(?<=[^\W\d])[\u0300-\u036f]+", "", letters)].append(text)
    return [group for group in groups.values() if len(group) > 1]
