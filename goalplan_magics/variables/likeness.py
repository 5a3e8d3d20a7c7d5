"""Telling whether two results are the same answer, as an analyst would compare them.

The order of rows and columns, row numbers, types of number and rounding error do not count. Of a
result that is too large to copy only the digest is kept, which can show it to be the same.
"""

import math
from dataclasses import dataclass
from numbers import Number
from typing import Any

from ..introspection.objects import is_exactly
from ..tables import adapter_of
from ..tables.adapter import Adapter
from ..tables.scalars import MISSING, is_plain, text_of
from .budgets import IsStopped, never_stopped
from .digests import digest

_MOST_VALUES = 2_000_000
_RELATIVE, _ABSOLUTE = 1e-6, 1e-12  # enough for float32, and for sums in another order
_SHOWN_ROWS = 6


class _NotComparable(Exception):
    pass


class _TooLarge(Exception):
    pass


@dataclass(frozen=True, eq=False)
class _Table:
    names: tuple[str, ...]
    rows: list[tuple[Any, ...]]

    def sorted_rows(self, names: tuple[str, ...]) -> list[tuple[Any, ...]]:
        """Sort the rows, with the columns in the order of `names` if those are its own."""
        is_same_set = sorted(names) == sorted(self.names) and len(set(names)) == len(names)
        order = list(map(self.names.index, names)) if is_same_set else range(len(self.names))
        return sorted((tuple(row[n] for n in order) for row in self.rows), key=_sort_key)


class Result:
    """A copy of one result in plain values, which undo does not touch."""

    def __init__(self, value: object, is_stopped: IsStopped = never_stopped) -> None:
        self._left = _MOST_VALUES
        self._value, self._is_copied, self._digest = None, False, None
        try:
            self._value, self._is_copied = self._plain(value), True
        except _TooLarge:
            self._digest = digest(value, is_stopped)
        except (_NotComparable, RecursionError):
            pass
        self.is_comparable = self._is_copied or bool(self._digest)

    def is_like(self, other: "Result") -> bool | None:
        """Tell whether two results are the same answer. None means "not checked"."""
        if self._is_copied and other._is_copied:
            return _alike(self._value, other._value)
        return True if self._digest and self._digest == other._digest else None

    def __str__(self) -> str:
        if not self._is_copied:
            return "(too large to show)"
        table = self._value
        if not isinstance(table, _Table):
            return text_of(self._value, depth=3)
        rows = [" | ".join(text_of(v, 1) for v in row) for row in table.rows[:_SHOWN_ROWS]]
        header = [" | ".join(filter(None, table.names))] if any(table.names) else []
        more = [f"({len(table.rows):,} rows)"] if len(table.rows) > len(rows) else []
        return "\n".join(["", *header, *rows, *more])

    def _plain(self, value: Any) -> Any:
        kind = type(value)
        self._spend(1)
        if is_plain(kind):
            if kind is str or kind is int:
                return value
            if str(value) in MISSING:
                return None
            if not issubclass(kind, Number):
                return value
            number = value.item() if hasattr(value, "item") else value
            return number if isinstance(number, complex) else float(number)
        if adapter := adapter_of(value):
            return self._table(adapter, value)
        if is_exactly(kind, "numpy.ndarray"):
            self._spend(value.size)
            return self._plain(value.tolist())
        if issubclass(kind, dict):  # so that it equals a series with those labels
            return _Table(("", ""), [tuple(map(self._plain, pair)) for pair in dict.items(value)])
        if issubclass(kind, set | frozenset):
            return _Table(("",), [(self._plain(item),) for item in value])
        if issubclass(kind, list | tuple):
            return list(map(self._plain, value))
        raise _NotComparable

    def _table(self, adapter: Adapter, table: Any) -> _Table:
        shape = adapter.shape(table)
        length, width = shape if len(shape) == 2 else (shape[0], 1)
        if length * width > self._left:
            raise _TooLarge
        levels, columns = adapter.index_levels(table), adapter.columns(table, range(width))
        names = [column.name for column in columns]
        if any(name is not None or "int" not in dtype for name, dtype in levels):
            columns = adapter.index_columns(table) + columns  # labels, and not old row numbers
            names[:0] = [name for name, _ in levels]
        values = (map(self._plain, column.at(list(range(length)))) for column in columns)
        labels = tuple("" if name is None else text_of(name).strip("'") for name in names)
        return _Table(labels, list(zip(*values, strict=True)))

    def _spend(self, count: int) -> None:
        self._left -= count
        if self._left < 0:
            raise _TooLarge


def _alike(one: Any, other: Any) -> bool:
    if isinstance(one, _Table) and isinstance(other, _Table):
        return _alike(one.sorted_rows(one.names), other.sorted_rows(one.names))
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_alike, one, other))
    if isinstance(one, int | float) and isinstance(other, int | float):
        are_counts = all(isinstance(n, int) or n.is_integer() for n in (one, other))
        is_close = not are_counts and math.isclose(one, other, rel_tol=_RELATIVE, abs_tol=_ABSOLUTE)
        return one == other or is_close
    return bool(one == other)


def _sort_key(row: tuple[Any, ...]) -> tuple[list[str], list[float]]:
    """Order a row by its labels first, so that rounding error cannot swap rows."""
    is_number = [isinstance(value, int | float) for value in row]
    labels = ["" if n else text_of(value, 2) for value, n in zip(row, is_number, strict=True)]
    numbers = [value for value, n in zip(row, is_number, strict=True) if n]
    return labels, [n if n % 1 == 0 else float(f"{n:.9g}") for n in numbers]
