"""polars."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from operator import is_
from typing import Any

from . import polars_lazy, polars_sql
from .adapter import BATCH_ROWS, Adapter, Column, Contents
from .arrays import checksum_of
from .classes import derives_from
from .sql import SqlTable
from .statement import Part

_COLUMN_BYTES = 200
_OBJECT_BYTES = 9
_READ_AS_TEXT = ("String", "Categorical", "Decimal", "Int128", "UInt128")
_STRETCH_ROWS = 2_000_000  # between two checks for Stop


class Polars(Adapter):
    packages = ("polars",)
    usual_name = "pl"
    frames = ("polars.DataFrame",)
    series = ("polars.Series",)
    lazy = ("polars.LazyFrame",)

    self_seeding_methods = frozenset({"sample", "shuffle"})
    changing_methods = frozenset(
        {"append", "drop_in_place", "extend", "insert_column", "replace_column", "scatter"}
    )
    in_place_keyword = "in_place"

    storage = (
        ("contents", (*frames, *series)),
        ("fixed", ("polars.DataType", "polars.Expr")),
        ("plan", lazy),
    )
    internal_attributes = ("_df", "_s")

    def column_names(self, frame: Any) -> Sequence[object]:
        return list(frame.columns)

    def dtype_names(self, table: Any, positions: Sequence[int]) -> list[str]:
        dtypes = [table.dtype] if _is_series(table) else table.dtypes
        return [str(dtypes[n].base_type()) for n in positions]

    def empty_frame(self, lazy: Any) -> Any:
        return sys.modules["polars"].DataFrame(schema=lazy.collect_schema())

    def columns(self, table: Any, positions: Sequence[int]) -> list[Column]:
        return [_column(table if _is_series(table) else table.to_series(n)) for n in positions]

    def for_sql(self, table: Any, part: Part) -> SqlTable:
        if derives_from(type(table), *self.lazy):
            table = polars_lazy.computed(table, part)
        columns = [table.alias(table.name or "value")] if _is_series(table) else _series_of(table)
        return polars_sql.for_sql([each.slice(0, part.rows or None) for each in columns])

    def digest_parts(self, value: Any) -> Iterable[object] | None:
        if derives_from(type(value), *self.frames, *self.series):
            return _table_parts(value)
        return [str(value)] if derives_from(type(value), "polars.DataType") else None

    def save(self, tables: Sequence[Any], most_shared: int) -> list[Contents]:
        return [_Columns(table) for table in tables]


class _Columns(Contents):
    """The columns share their data with the table, and polars copies shared data to write to it."""

    def __init__(self, table: Any) -> None:
        self._table, self._saved = table, _series_of(table)
        self._has_changed = False
        self.data_bytes = sum(series.estimated_size() for series in self._saved)
        objects = sum(len(series) for series in self._saved if _holds_objects(series))
        self.size = _COLUMN_BYTES * (len(self._saved) + 2) + _OBJECT_BYTES * objects

    def children(self) -> list[Any]:
        return [item for each in self._saved if _holds_objects(each) for item in each.to_list()]

    def differs(self, check_stop: Callable[[], None]) -> bool:
        now = _series_of(self._table)
        if _layout(now) == _layout(self._saved) and all(
            map(_same, _stretches(now, check_stop), _stretches(self._saved, check_stop))
        ):
            return False
        self._has_changed = True
        return True

    def pinned_bytes(self) -> int:
        return self.data_bytes if self._has_changed else 0  # at most

    def restore(self) -> None:
        """Initialising it again gives the same object other contents, so aliases follow."""
        polars, saved = sys.modules["polars"], self._saved
        if _is_series(self._table):
            polars.Series.__init__(self._table, saved[0].name, saved[0])
        else:
            # From a list of series, polars would make up a name for one that is called "".
            polars.DataFrame.__init__(self._table, {each.name: each for each in saved})

    def mark(self, check_stop: Callable[[], None]) -> int:
        return hash((str(_layout(self._saved)), *map(_hash, _stretches(self._saved, check_stop))))

    def unshare(self) -> None:
        # A column that was made from a NumPy array is on that array's memory.
        self._saved = [s if _holds_objects(s) else s.reverse().reverse() for s in self._saved]


@cache
def _has_numpy() -> bool:
    return find_spec("numpy") is not None


def _is_series(table: Any) -> bool:
    return derives_from(type(table), "polars.Series")


def _is_ordered(series: Any) -> bool:
    return bool(series.dtype.is_numeric() or series.dtype.is_temporal())


def _holds_objects(series: Any) -> bool:
    return bool(series.dtype == sys.modules["polars"].Object)


def _series_of(table: Any) -> list[Any]:
    """New objects on the same data. A subclass's own methods are not called."""
    polars = sys.modules["polars"]
    if _is_series(table):
        return [polars.Series.to_frame(table).to_series()]
    return list(polars.DataFrame.get_columns(table))


def _layout(columns: list[Any]) -> list[tuple[str, object, int]]:
    return [(series.name, series.dtype, len(series)) for series in columns]


def _stretches(columns: list[Any], check_stop: Callable[[], None]) -> Iterator[Any]:
    for series in columns:
        for start in range(0, len(series), _STRETCH_ROWS):
            check_stop()
            yield series.slice(start, _STRETCH_ROWS)


def _same(one: Any, other: Any) -> bool:
    if _holds_objects(one):
        return all(map(is_, one.to_list(), other.to_list()))
    return bool(one.equals(other))


def _hash(series: Any) -> int:
    if _holds_objects(series):
        return hash(tuple(map(id, series.to_list())))
    if not _has_numpy():
        return int(series.to_frame("value").with_row_index().hash_rows().sum())
    is_plain = _is_ordered(series) and not (series.null_count() or _is_read_as_text(series.dtype))
    numbers = series.to_physical() if is_plain else series.to_frame("value").hash_rows()
    return checksum_of(numbers.to_numpy(), lambda: None)


def _is_read_as_text(kind: Any) -> bool:
    return str(kind.base_type()) in _READ_AS_TEXT


def _column(series: Any) -> Column:
    def counts() -> dict[object, int]:
        return dict(series.drop_nulls().rename("value").value_counts().iter_rows())

    return Column(
        series.name,
        len(series),
        lambda rows: series.gather(rows).to_list(),
        series.null_count,
        (lambda: (series.min(), series.max())) if _is_ordered(series) else None,
        None if _holds_objects(series) or series.dtype.is_nested() else counts,
        (lambda: series.drop_nulls().n_unique()) if _is_ordered(series) else None,
        keeps_nan=True,
    )


def _table_parts(table: Any) -> Iterator[object]:
    """Not polars' own hashes, which differ between its versions."""
    yield _is_series(table)
    for series in _series_of(table):
        yield f"{series.name!r} {series.dtype}"
        for start in range(0, len(series), BATCH_ROWS):
            batch = series.slice(start, BATCH_ROWS)
            yield from _batch_parts(batch) if _has_numpy() else [batch.to_list()]


def _batch_parts(batch: Any) -> Iterator[object]:
    polars, kind = sys.modules["polars"], batch.dtype
    if _holds_objects(batch) or kind == polars.Null:
        yield batch.to_list()
    elif batch.null_count():  # the memory under a missing value holds anything
        yield batch.is_null().to_numpy()
        yield from _batch_parts(batch.drop_nulls())
    elif _is_read_as_text(kind):
        text = batch.cast(polars.String)  # a category's number depends on what the kernel has read
        yield text.str.len_bytes().to_numpy()
        yield text.str.join("").item()
    elif kind == polars.Struct:
        for field in batch.struct.unnest():
            yield from _batch_parts(field)
    elif kind in (polars.List, polars.Array):
        lists = batch if kind == polars.List else batch.arr.to_list()
        yield (lengths := lists.list.len()).to_numpy()
        yield from _table_parts(lists.filter(lengths > 0).explode())
    else:
        yield batch.to_physical().to_numpy()
