"""The values that a check read, as text, and the rows that made an `all` or an `any` fail.

Single values, short lists and sizes may be sent to any model. Rows need the user's yes.
"""

import ast
import re
import reprlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from numbers import Number
from typing import Any

from ...analysis.source import called_name, names_in
from ...analysis.values import Namespace
from ...core.text import ELLIPSIS, Mask, clip_bytes, one_line
from ...introspection.objects import derives_from, is_exactly, own_attribute
from ...tables import adapter_of, is_table, shape_of
from ...tables.adapter import Column
from ...tables.scalars import is_dtype, is_plain, text_of

SHORT_TEXT = 80
_MOST_ITEMS = 10
_MOST_LINES = 8
_FLAT = (list, tuple, set, frozenset)
# From the first bracket that may open a list of values to the last that may close one.
_LISTED = re.compile(r"[\[{].*[\]}]|[\[{].*|\([^()]*,.*\)")
# In a dtype: its categories, its fill value, or the names of its fields.
_QUOTES_DATA = re.compile(r"categories=|Sparse\[|\[\(|: ")
_MOST_ROWS = 5
_MOST_COLUMNS = 12
_MOST_AFTER_FAILURE = 100_000  # a generator may never end
# After these, a position in the result is not the same position in the table.
_REORDERING = (
    "sort", "argsort", "sample", "shuffle", "reverse", "flip", "roll", "take", "gather", "reset",
    "group", "merge", "join", "unique", "value_counts",
)  # fmt: skip


def is_single(value: Any) -> bool:
    """Whether it is one number, date, dtype or short text."""
    if isinstance(value, str | bytes) and is_plain(type(value)):
        text = value if isinstance(value, str) else value.decode(errors="replace")
        return without_rows(text, SHORT_TEXT) == text.strip()
    return is_plain(type(value)) or (is_dtype(value) and not _QUOTES_DATA.search(repr(value)))


def is_short_list(value: Any) -> bool:
    """Whether it is a few single values of one type. A mixed list may be a row of a table."""
    if type(value) not in _FLAT or len(value) > _MOST_ITEMS or not all(map(is_single, value)):
        return type(value) is dict and not value
    sorts = {
        Number if isinstance(item, Number) else type(item) for item in value if item is not None
    }
    return len(sorts) <= 1


def has_rows(value: object) -> bool:
    """Whether it is a table, a column, an array or more than a short list."""
    is_collection = isinstance(value, (*_FLAT, dict))
    return bool(size_of(value)) and not (is_collection and is_short_list(value))


def without_rows(text: str, limit: int) -> str:
    """Return a text's first paragraph less any list of values, if one short line. Else ""."""
    opening = text.strip().partition("\n\n")[0]
    if "\n" in opening:
        return ""
    bare = _LISTED.sub(f"[{ELLIPSIS}]", opening[: 20 * limit])
    return bare if len(bare) <= limit else ""


def size_of(value: Any) -> tuple[int, ...]:
    """Return the shape of a table, array or collection, and () for any other value."""
    if is_exactly(type(value), "numpy.ndarray"):
        return tuple(value.shape)
    return (len(value),) if type(value) in (*_FLAT, dict) else shape_of(value)


def outline(value: object) -> str:
    """Write a value's type and size, and none of its contents."""
    if is_dtype(value) and not _QUOTES_DATA.search(str(value)):
        return str(value)
    name = own_attribute(type(value), "__name__")
    if type(value) is str or type(value) is bytes:
        return f"<{name} of length {len(value):,}>"
    size = " × ".join(f"{each:,}" for each in size_of(value))
    return f"<{name}, {size}>" if size else f"<{name}>"


def in_brief(value: object, mask: Mask) -> str:
    """Write a single value or a short list on one line."""
    return one_line(mask(str(value) if is_dtype(value) else text_of(value, depth=1)), 80)


def in_full(value: object, mask: Mask) -> str:
    """Write any value for the user, shortened. A table keeps its first and last lines."""
    rows = mask(_Shortener().repr(value)).split("\n")
    if len(rows) == 1:
        return one_line(rows[0], 160)
    shown = rows if len(rows) <= _MOST_LINES else [*rows[: _MOST_LINES - 3], ELLIPSIS, *rows[-2:]]
    return "\n".join(clip_bytes(row, 100) for row in shown)


class _Shortener(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxstring = self.maxother = 10_000  # masked whole, and only then clipped
        self.maxlist = self.maxtuple = self.maxset = self.maxdict = _MOST_ITEMS

    def repr_instance(self, value: Any, level: int) -> str:
        """Write NumPy's scalars as Python's are written: 2, and not `np.int64(2)`."""
        if not (derives_from(type(value), "numpy.generic") and is_plain(type(value))):
            return super().repr_instance(value, level)
        return self.repr1(value.item(), level) if value.dtype.kind in "SU" else str(value)


# Counting the failures of `all` and `any`


@dataclass
class Tally:
    """A count of the elements that made an `all` false or an `any` true."""

    culprit: bool  # the truth of an element that fails the check
    failing: int = 0
    total: int = 0
    is_whole: bool = True  # else the count stopped early
    positions: list[int] = field(default_factory=list)  # of the first rows that fail
    items: list[dict[str, Any]] = field(default_factory=list)  # a loop's variables at those

    def __str__(self) -> str:
        total = f"{self.total:,}" if self.is_whole else f"the first {self.total:,}"
        return f"{self.failing:,} of {total} {'is' if self.failing == 1 else 'are'} {self.culprit}"

    def follow(self, pairs: Iterable[tuple[object, dict[str, Any]]]) -> Iterator[bool]:
        """Pass a loop's truth values on. The rest are counted before a failure is passed."""
        rest = iter(pairs)
        for flag, item in rest:
            if self._add(flag, item):
                self._finish(rest)
                yield self.culprit
                return
            yield not self.culprit

    def _finish(self, rest: Iterator[tuple[object, dict[str, Any]]]) -> None:
        most = self.total + _MOST_AFTER_FAILURE
        try:
            for flag, item in islice(rest, _MOST_AFTER_FAILURE):
                self._add(flag, item)
            self.is_whole = self.total < most
        except Exception:  # Python would not have come this far
            self.is_whole = False

    def _add(self, flag: object, item: dict[str, Any]) -> bool:
        fails = bool(flag) is self.culprit
        self.total += 1
        if fails:
            self.failing += 1
            if len(self.items) < _MOST_ROWS:
                self.items.append(item)
        return fails


def reduced_by(call: ast.Call, name: str) -> ast.Call | None:
    """Return the innermost call of `name`, as in `x.all().all()`, `all(x)` or `np.all(x)`."""
    if called_name(call) != name:
        return None
    inner = call.func.value if isinstance(call.func, ast.Attribute) else None
    return (reduced_by(inner, name) if isinstance(inner, ast.Call) else None) or call


def tally_of(flags: Any, culprit: bool) -> Tally | None:
    """Count the failures in a table, array or list of truths. Missing values do not fail."""
    if not (size := size_of(flags)) or type(flags) is dict:
        return None
    numpy, is_list = sys.modules.get("numpy"), type(flags) in (list, tuple, set, frozenset)
    array = numpy.asarray(flags) if numpy and not is_list else None
    if numpy and array is not None and array.dtype.kind in "biuf":
        fails = array.astype(bool) == culprit
        rows = numpy.flatnonzero(fails.any(axis=tuple(range(1, fails.ndim))))
        return Tally(culprit, int(fails.sum()), fails.size, positions=rows[:_MOST_ROWS].tolist())
    if adapter_of(flags):
        columns = [column.at(list(range(size[0]))) for column in _columns(flags)]
    elif len(size) == 1:
        columns = [[False if flag is None else flag for flag in flags]]
    else:
        return None
    failing = [at for each in columns for at, flag in enumerate(each) if _truth(flag) is culprit]
    positions = sorted(set(failing))[:_MOST_ROWS]
    return Tally(culprit, len(failing), size[0] * len(columns), positions=positions)


def failing_rows(
    tally: Tally, flags: Any, source: str, operands: Mapping[str, Any], scope: Namespace
) -> list[str]:
    """Write a line for each failing row: from the table in `source`, or from the operands."""
    if tally.items:
        return [_line(item) for item in tally.items if item]
    at, tree = tally.positions, ast.parse(source, mode="eval")
    labels = _labels(flags, at)
    named = {name: scope.get(name) for name in names_in(tree)} if _keeps_order(tree) else {}
    aligned = {
        name: value
        for name, value in {**named, **operands}.items()
        if size_of(value)[:1] == size_of(flags)[:1]
        and not isinstance(value, dict | set | frozenset)
        if _labels(value, at) == labels
    }
    cells: dict[str, list[object]] = {}
    if tables := [value for value in aligned.values() if is_table(value)]:
        columns = sorted(_columns(tables[0]), key=lambda column: str(column.name) not in source)
        cells = {str(column.name): column.at(at) for column in columns[:_MOST_COLUMNS]}
    for name, value in aligned.items():
        is_column = tables and name in operands and any(each in name for each in named)
        if not (is_table(value) or is_column):
            cells[name] = _values_at(value, at)
    return [
        f"{label}: {_line({name: values[row] for name, values in cells.items()})}".rstrip(": ")
        for row, label in enumerate(labels)
    ]


def _truth(flag: object) -> bool | None:
    is_missing = flag is None or not is_plain(type(flag)) or type(flag).__name__ == "NAType"
    return None if is_missing else bool(flag)


def _columns(table: Any) -> list[Column]:
    adapter, size = adapter_of(table), size_of(table)
    return adapter.columns(table, range(size[1] if size[1:] else 1)) if adapter else []


def _values_at(value: Any, at: list[int]) -> list[object]:
    if columns := _columns(value):
        return columns[0].at(at)
    return [value[each] for each in at] if isinstance(value, list | tuple) else value[at].tolist()


def _labels(value: object, at: list[int]) -> list[str]:
    """Name each row by its index, or else by its position."""
    adapter = adapter_of(value)
    levels = [column.at(at) for column in adapter.index_columns(value)] if adapter else []
    labels = zip(*levels, strict=True) if levels else zip(at)
    return [f"row {', '.join(map(text_of, label))}" for label in labels]


def _keeps_order(tree: ast.AST) -> bool:
    return not any(
        isinstance(node, ast.Slice)
        or (isinstance(node, ast.Call) and called_name(node).startswith(_REORDERING))
        for node in ast.walk(tree)
    )


def _line(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {_text(value)}" for name, value in values.items())


def _text(value: object) -> str:
    """Write a value. A named tuple, as `itertuples` gives, reads as a plain one."""
    return text_of(tuple(value) if isinstance(value, tuple) else value, depth=2)
