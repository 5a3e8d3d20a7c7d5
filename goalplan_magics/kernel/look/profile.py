"""A table's profile: first rows, missing counts, ranges, common values, and what looks wrong.

None of the user's code runs here. An object that we do not know is named by its type, and is never
hashed, compared or printed.
"""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from ...analysis.tables import adapter_of
from ...analysis.tables.adapter import Column
from ...analysis.tables.classes import own_attribute
from ...analysis.tables.plain_values import MISSING, is_plain, kinds_in, text_of
from ...core.text import Mask, counted, head_and_tail, one_line
from .describe import label_of, shown_positions
from .text_flaws import flaws_in

SECONDS = 0.6

_ROWS = 3
_SAMPLE = 5000
_MOST_READ_WHOLE = 200_000  # rows, as Python objects
_FEW_VALUES = 1000  # in the sample: counting all rows is then quick
_COMMON = 4
_VALUE_CHARS = 40
_MOST_CHARS = 5000


def profile(value: object, deadline: float, mask: Mask) -> str:
    """Empty unless it is a table or a series. What the deadline leaves to a sample says so."""
    if not (adapter := adapter_of(value)):
        return ""
    try:
        rows, width, *_ = *adapter.shape(value), 1
        columns = adapter.index_columns(value) + adapter.columns(value, shown_positions(width))
    except Exception:  # the request must go out, with or without a profile
        return ""
    profiles = []
    for number, column in enumerate(columns if rows else ()):
        with suppress(Exception):
            profiles.append(found := _ColumnProfile(column, mask))
            # A column that is reached late gets its sample only, so that the last ones get theirs.
            if time.monotonic() < deadline - 0.004 * (len(columns) - number) or found.is_whole:
                found.read_ends()
    for found in profiles:
        if not found.is_whole and time.monotonic() < deadline - rows * 2e-8:
            with suppress(Exception):
                found.count_all_rows()
    lines = [f"{label_of(found.column.name)}: {found}" for found in profiles]
    if len(profiles) == len(columns) >= width > 1:
        lines += _repeated_rows(profiles[-width:])
    return head_and_tail("\n".join(lines), _MOST_CHARS)


@lru_cache(maxsize=8)
def sample_rows(rows: int, most: int) -> list[int]:
    """By a fixed rule, so that the same table gives the same bytes. A stride could miss a cycle."""
    if rows <= most:
        return list(range(rows))
    return sorted({int(n * 0.6180339887498949 % 1 * rows) for n in range(most)})


class _Unknown:
    """Stands in for all the objects of one class."""

    def __init__(self, kind: type) -> None:
        self.name = own_attribute(kind, "__name__")


class _ColumnProfile:
    def __init__(self, column: Column, mask: Mask) -> None:
        self.column, self._mask = column, mask
        self._ends: tuple[object, object] | None = None
        self._missing: int | None = None
        self._distinct: int | None = None
        self._counts: Counter[object]
        self._count(sample_rows(column.rows, _SAMPLE))

    @property
    def is_whole(self) -> bool:
        return self._rows_read == self.column.rows

    def read_ends(self) -> None:
        column = self.column
        self._ends = column.ends() if column.ends else None
        self._missing = column.missing() if column.missing else None

    def count_all_rows(self) -> None:
        column, is_fraction = self.column, any(isinstance(v, float) for v in self._counts)
        if column.counts and len(self._counts) <= _FEW_VALUES:
            # A library may count in any order, and the same table has to give the same bytes.
            self._counts = Counter(dict(sorted(column.counts().items(), key=_commonest_first)))
            self._rows_read, self._absent = column.rows, column.rows - self._counts.total()
        elif column.rows <= _MOST_READ_WHOLE and not is_fraction:
            self._count(list(range(column.rows)))
        elif column.distinct and self._is_key:
            self._distinct = column.distinct()

    def _count(self, rows: list[int]) -> None:
        values = self.column.at(rows)
        unknown = {id(kind): _Unknown(kind) for kind in kinds_in(values) if not is_plain(kind)}
        self.values = [unknown.get(id(type(v)), v) for v in values] if unknown else values
        self._counts, self._rows_read = Counter(self.values), len(rows)
        absent = [v for v in self._counts if type(v) is not str and _is_missing(v)]
        self._absent = sum(map(self._counts.pop, absent))

    @property
    def _is_key(self) -> bool:
        """Whether nearly every row has a value of its own, and these are no measurements."""
        counts = self._counts
        is_fraction = any(isinstance(v, float) and not v.is_integer() for v in counts)
        return len(counts) > 2 and len(counts) >= 0.8 * counts.total() and not is_fraction

    def __str__(self) -> str:
        first = self.column.at(list(range(min(self.column.rows, _ROWS))))
        facts = [f"starts {', '.join(map(self._short, first))}"]
        if self._ends:
            facts.append("from {} to {}".format(*map(self._short, self._ends)))
        facts += [self._missing_count(), self._spread()]
        texts = {value: n for value, n in self._counts.items() if type(value) is str}
        flaws = [*self._mixed_types(), *flaws_in(texts, self._short)]
        facts += [flaw + " (in a sample)" * (not self.is_whole) for flaw in flaws]
        return "; ".join(filter(None, facts))

    def _missing_count(self) -> str:
        if self._missing is not None or self.is_whole:
            return f"{max(self._missing or 0, self._absent):,} missing"
        if self._absent:
            return f"about {round(self._absent * self.column.rows / self._rows_read):,} missing"
        return f"none missing in a sample of {self._rows_read:,}"

    def _spread(self) -> str:
        counts, where = self._counts, " in a sample" * (not self.is_whole)
        common = counts.most_common(_COMMON)
        if self._is_key:
            repeats, examples = counts.total() - len(counts), [v for v, n in common if n > 1]
            if self._distinct is not None:
                repeats, where = self.column.rows - (self._missing or 0) - self._distinct, ""
            if not repeats:
                return f"all distinct{where}"
            such_as = f", such as {', '.join(map(self._short, examples))}" * bool(examples)
            return f"nearly all distinct, but {counted(repeats, 'duplicate')}{where}{such_as}"
        if len(counts) > 20 and self.column.ends:
            return f"median {self._short(sorted(counts.elements())[counts.total() // 2])}{where}"  # type: ignore[type-var]
        shares = ", ".join(f"{self._short(v)} {n / self._rows_read:.0%}" for v, n in common)
        return f"{len(counts):,} distinct{where}" + f", most often {shares}" * bool(shares)

    def _mixed_types(self) -> list[str]:
        kinds = Counter[str]()
        for value, n in self._counts.items() if len(kinds_in(list(self._counts))) > 1 else ():
            kinds[value.name if isinstance(value, _Unknown) else type(value).__name__] += n
        listed = ", ".join(f"{n:,} {name}" for name, n in kinds.most_common(_COMMON))
        return [f"mixed types: {listed}"] * (len(kinds) > 1)

    def _short(self, value: object) -> str:
        text = f"<{value.name}>" if isinstance(value, _Unknown) else text_of(value)
        return one_line(self._mask(text), _VALUE_CHARS)


def _commonest_first(count: tuple[object, int]) -> tuple[int, str]:
    return -count[1], text_of(count[0])


def _is_missing(value: object) -> bool:
    return value != value if isinstance(value, int | float) else text_of(value) in MISSING


def _repeated_rows(profiles: Sequence[_ColumnProfile]) -> list[str]:
    if any(len(found.values) != found.column.rows for found in profiles):
        return []
    if any(_Unknown in kinds_in(found.values) for found in profiles):
        return []
    # NaN equals nothing, not even itself.
    columns = ([None if isinstance(v, float) and v != v else v for v in p.values] for p in profiles)
    repeats = profiles[0].column.rows - len(set(zip(*columns, strict=True)))
    return [f"{counted(repeats, 'row is a duplicate', 'rows are duplicates')}"] * bool(repeats)
