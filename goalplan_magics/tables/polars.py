"""The adapter for polars."""

import json
import os
import pickle
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from datetime import date, datetime
from functools import cache
from importlib.util import find_spec
from io import IOBase
from operator import is_
from subprocess import Popen
from tempfile import TemporaryFile
from typing import IO, Any, NoReturn

from ..introspection.objects import derives_from
from ..introspection.watching import Stopped, watched
from .adapter import BATCH_ROWS, Adapter, Column, Contents
from .arrays import checksum_of
from .sql import (
    MOST_BYTES,
    NANOSECONDS,
    TOO_LARGE,
    Inexact,
    Part,
    SqlColumn,
    SqlTable,
    cast_to,
    from_objects,
    in_order_of,
    require_field_names,
    with_nan,
    zone_name,
)

_COLUMN_BYTES = 200
_OBJECT_BYTES = 9
_READ_AS_TEXT = ("String", "Categorical", "Decimal", "Int128", "UInt128")
_STRETCH_ROWS = 2_000_000  # between two checks for Stop
_WIDE = {"Int128": "HUGEINT", "UInt128": "UHUGEINT"}  # Arrow has no such types
_WIDENED = {"Float16": "Float32", "Categorical": "String"}
_CALLS_PYTHON = "its plan calls a Python function, which a look does not run"
_STAYS_HERE = "its plan reads an open file or buffer, which a look could use up"
_PYTHON_KINDS = {"Int32": int, "Int64": int, "Float64": float, "String": str, "Date": date}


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
            table = _computed(table, part)
        columns = [table.alias(table.name or "value")] if _is_series(table) else _series_of(table)
        columns = [each.slice(0, part.rows or None) for each in columns]
        return SqlTable(
            [series.name for series in columns],
            lambda position: _sql_column(columns[position]),
            lambda arrays: _sql_source(arrays, len(columns[0]) if columns else 0),
        )

    def digest_parts(self, value: Any) -> Iterable[object] | None:
        if derives_from(type(value), *self.frames, *self.series):
            return _table_parts(value)
        return [str(value)] if derives_from(type(value), "polars.DataType") else None

    def save(self, tables: Sequence[Any], most_shared: int) -> list[Contents]:
        return [_Columns(table) for table in tables]


def _is_series(table: Any) -> bool:
    return derives_from(type(table), "polars.Series")


def _is_ordered(series: Any) -> bool:
    return bool(series.dtype.is_numeric() or series.dtype.is_temporal())


def _holds_objects(series: Any) -> bool:
    return bool(series.dtype == sys.modules["polars"].Object)


def _is_read_as_text(kind: Any) -> bool:
    return str(kind.base_type()) in _READ_AS_TEXT


@cache
def _has_numpy() -> bool:
    return find_spec("numpy") is not None


def _series_of(table: Any) -> list[Any]:
    """Return the columns as new objects on the same data, past any method of a subclass."""
    polars = sys.modules["polars"]
    if _is_series(table):
        return [polars.Series.to_frame(table).to_series()]
    return list(polars.DataFrame.get_columns(table))


def _column(series: Any) -> Column:
    def counts() -> dict[object, int]:
        return dict(series.drop_nulls().rename("value").value_counts().iter_rows())

    return Column(
        series.name,
        len(series),
        at=lambda rows: series.gather(rows).to_list(),
        missing=series.null_count,
        ends=(lambda: (series.min(), series.max())) if _is_ordered(series) else None,
        counts=None if _holds_objects(series) or series.dtype.is_nested() else counts,
        distinct=(lambda: series.drop_nulls().n_unique()) if _is_ordered(series) else None,
        keeps_nan=True,
    )


# Saving and restoring


class _Columns(Contents):
    """A table's columns at one moment. They share its data, which polars copies to write to."""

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
        stretches = _stretches(now, check_stop), _stretches(self._saved, check_stop)
        is_same = _layout(now) == _layout(self._saved) and all(map(_same, *stretches))
        self._has_changed |= not is_same
        return not is_same

    def pinned_bytes(self) -> int:
        return self.data_bytes if self._has_changed else 0  # at most

    def restore(self) -> None:
        """Initialise the same object again with the saved columns, so that aliases follow."""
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


# Digesting


def _table_parts(table: Any) -> Iterator[object]:
    """Split a table for a digest. polars' own hashes would differ between its versions."""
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
        lengths = lists.list.len()
        yield lengths.to_numpy()
        yield from _table_parts(lists.filter(lengths > 0).explode())
    else:
        yield batch.to_physical().to_numpy()


# Querying


def _sql_column(series: Any) -> SqlColumn:
    polars, kind = sys.modules["polars"], series.dtype
    name = str(kind.base_type())
    if name in _WIDENED:
        return _sql_column(series.cast(getattr(polars, _WIDENED[name])))
    if name in _WIDE:
        return SqlColumn(series.cast(polars.String), cast_to(_WIDE[name]))
    if name == "Object":
        return from_objects(series.to_list())
    if name == "Null":
        return SqlColumn(series.cast(polars.Boolean), ("CASE WHEN ", " THEN NULL END"))
    if name == "Enum":
        return in_order_of(kind.categories.to_list(), series.cast(polars.String))
    if kind.is_float() and series.is_nan().any():
        return with_nan(series, "max", "compare")
    if name == "Time":
        _require_microseconds(series)
        return SqlColumn(series, cast_to("TIME"))
    zone = getattr(kind, "time_zone", None)
    if name == "Duration" or (name == "Datetime" and (zone or kind.time_unit != "ns")):
        if kind.time_unit == "ns":
            _require_microseconds(series)
        return SqlColumn(series.dt.cast_time_unit("us"), zone=zone_name(zone))
    _require_exact(kind)
    return SqlColumn(series)


def _require_microseconds(series: Any) -> None:
    if (series.to_physical() % 1000 != 0).any():
        raise Inexact(NANOSECONDS)


def _require_exact(kind: Any) -> None:
    """Raise unless DuckDB reads this type as it is, with all that is nested in it."""
    name = str(kind.base_type())
    if name == "Struct":
        require_field_names([field.name for field in kind.fields])
        for field in kind.fields:
            _require_exact(field.dtype)
    elif name in ("List", "Array"):
        _require_exact(kind.inner)
    elif (
        name in (*_WIDE, "Float16", "Object", "Null", "Enum", "Time", "Extension", "Unknown")
        or getattr(kind, "time_zone", None)
        or (name == "Duration" and kind.time_unit == "ns")
    ):
        raise Inexact(f"SQL has no type for the {name} values in it")


def _sql_source(arrays: dict[str, Any], rows: int) -> object:
    """Put columns together as a stream, or as a frame for DuckDB 1, which reads a stream once."""
    import duckdb

    polars = sys.modules["polars"]
    columns = [
        polars.Series(name, array, polars.String) if type(array) is list else array.alias(name)
        for name, array in arrays.items()
    ]
    frame = polars.DataFrame(columns or [polars.repeat(False, rows, eager=True)])
    return frame if duckdb.__version__.startswith("1.") and find_spec("pyarrow") else _Stream(frame)


class _Stream:
    """A frame's Arrow stream. Given the frame itself, DuckDB would need pyarrow."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


# Computing a LazyFrame


def _computed(lazy: Any, part: Part) -> Any:
    """Compute the rows that the query may use, with nulls for the columns that it does not.

    A child process does it, as polars can be neither stopped nor limited.
    """
    command = [sys.executable, "-P", "-c", f"import {__name__} as child; child.compute_in_child()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with TemporaryFile(buffering=0) as plan, TemporaryFile() as result, TemporaryFile() as errors:
        plan.write(json.dumps(asdict(part)).encode() + b"\n")
        _serialize(lazy, plan)
        plan.seek(0)
        with Popen(command, stdin=plan, stdout=result, stderr=errors, env=environment) as child:
            try:
                while child.poll() is None:  # polars keeps a signal from ending a longer wait
                    time.sleep(0.01)
            finally:
                child.kill()
                child.wait()
        if child.returncode:
            errors.seek(0)
            words = errors.read().decode(errors="replace").strip()
            raise Inexact(words.rpartition("\n")[2] or "polars ended without a word")
        result.seek(0)
        return sys.modules["polars"].read_ipc(result)


def _serialize(lazy: Any, file: IO[bytes]) -> None:
    try:
        watched(lambda: lazy.serialize(file))
    except (Stopped, Exception) as error:
        is_python = isinstance(error, Stopped) or "python" in str(error).lower()
        raise Inexact(_CALLS_PYTHON if is_python else _STAYS_HERE) from None


def compute_in_child() -> None:
    """Read a plan from standard input, and write its result as Arrow to standard output."""
    threading.Thread(target=_hold_to_limits, daemon=True).start()
    with open(0, "rb", buffering=0, closefd=False) as plan:
        try:
            _compute(Part(**json.loads(plan.readline())), plan, sys.stdout.buffer)
        except Exception as error:
            _fail(str(error).partition("\n")[0])


def _fail(why: str) -> NoReturn:
    os.write(2, f"\n{why}".encode(errors="replace"))
    os._exit(1)


def _hold_to_limits() -> None:
    import psutil

    process, kernel = psutil.Process(), os.getppid()
    most_memory = MOST_BYTES + 2 * os.fstat(0).st_size  # a plan holds its source frames
    while psutil.pid_exists(kernel):
        usage = process.memory_info()
        if usage.rss - getattr(usage, "shared", 0) > most_memory:
            _fail(f"computing it takes over {MOST_BYTES // 10**9} GB of memory")
        if os.fstat(1).st_size > MOST_BYTES:
            _fail(TOO_LARGE)
        time.sleep(0.02)
    _fail("the kernel has ended")


def _compute(part: Part, plan: IOBase, result: IO[bytes]) -> None:
    import polars

    pickle.loads = lambda *_, **__: _fail(_CALLS_PYTHON)  # how a function comes with a plan
    lazy = polars.LazyFrame.deserialize(plan)
    if re.search(r"(?m)^\s*SINK\b", lazy.explain(optimized=False)):
        raise Inexact("its plan writes a file")
    schema = lazy.collect_schema()
    naive = (polars.Datetime("us"), polars.Datetime("ms"))
    kinds = [
        (name, datetime if kind in naive else _PYTHON_KINDS.get(str(kind)))
        for name, kind in schema.items()
    ]
    for wanted in part.filters(kinds, polars.nth):
        lazy = lazy.filter(wanted)
    lazy = lazy.with_columns(polars.lit(None).alias(name) for name in schema if not part.has(name))
    lazy = lazy if part.rows is None else lazy.head(part.rows)
    lazy.sink_ipc(result, compression="uncompressed")
