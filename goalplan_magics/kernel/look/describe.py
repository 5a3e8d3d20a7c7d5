"""A variable in a few words: type, shape and columns, never values.

None of the user's code runs here. `isinstance` reads `__class__`, and `len` or `.shape` may be
overridden or start a computation, so those are used only on types that we know.
"""

import sys
import types
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any

from ...core.text import one_line
from .schemas import Tables, duckdb_tables, lazy_schema, sqlite_tables

_MOST_COLUMNS = 30
_LAST_COLUMNS = 8
_MOST_TABLES = 12
_MOST_SCHEMA_CHARS = 2000
_CONTAINERS = (list, tuple, dict, set, frozenset, str, bytes, bytearray)
_PLAIN_LABELS = (str, int, float, bool, type(None))


def describe(value: object) -> str:
    kind = type(value)
    name = own_attribute(kind, "__name__")
    if any(kind is container for container in _CONTAINERS):
        return f"{name}, length {len(value):,}"  # type: ignore[arg-type]
    if kind is types.FunctionType:
        code = value.__code__  # type: ignore[attr-defined]
        return (
            f"function({', '.join(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])})"
        )
    if kind is types.ModuleType:
        return f"module {vars(value).get('__name__')}"
    if issubclass(kind, type):
        return "class"
    if details := _DETAILS.get(library_type(value)):
        with suppress(Exception):  # a closed connection, or a plan that cannot be resolved
            return f"{name}, {details(value)}"
    return name


def library_type(value: object) -> tuple[str, str]:
    """Its package and class, if it is that very class and not one that only has its name."""
    kind = type(value)
    name = own_attribute(kind, "__name__")
    package = own_attribute(kind, "__module__").partition(".")[0].lstrip("_")
    is_real = package in sys.modules and vars(sys.modules[package]).get(name) is kind
    return (package, name) if is_real else ("", "")


def own_attribute(kind: type, attribute: str) -> str:
    """Read past any metaclass."""
    found = vars(type)[attribute].__get__(kind)
    return found if type(found) is str else ""


def shown_positions(width: int) -> list[int]:
    """A table's first and last columns: what is to be predicted often comes last."""
    first = _MOST_COLUMNS - _LAST_COLUMNS
    return [*range(min(width, first)), *range(max(first, width - _LAST_COLUMNS), width)]


def _columns(width: int, column_at: Callable[[int], tuple[object, object]]) -> str:
    listed = [f"{label_of(name)} ({kind})" for name, kind in map(column_at, shown_positions(width))]
    if width > len(listed):
        listed.insert(-_LAST_COLUMNS, f"[{width - len(listed):,} more]")
    return f"{width:,} columns: {', '.join(listed)}"


def label_of(label: object) -> str:
    if type(label) is tuple:
        return f"({', '.join(map(label_of, label))})"
    kind = type(label)
    if any(kind is plain for plain in _PLAIN_LABELS):
        return one_line(repr(label), 60)
    from_library = own_attribute(kind, "__module__").partition(".")[0] in (
        "numpy",
        "pandas",
        "datetime",
    )
    return one_line(str(label), 60) if from_library else f"<{own_attribute(kind, '__name__')}>"


def _pandas_frame(frame: Any) -> str:
    labels, kinds = frame.columns, frame.dtypes.array
    columns = _columns(len(labels), lambda n: (labels[n], kinds[n].name))
    return f"{len(frame):,} rows x {columns}{_pandas_index(frame.index)}"


def _pandas_index(index: Any) -> str:
    if type(index).__name__ == "RangeIndex" and index.name is None:
        return ""
    levels = index.levels[:_LAST_COLUMNS] if index.nlevels > 1 else [index]
    named = (("" if n.name is None else f"{label_of(n.name)} ", n.dtype.name) for n in levels)
    return f"; index: {', '.join(f'{name}({kind})' for name, kind in named)}"


def _polars_columns(schema: Any) -> str:
    columns = list(schema.items())
    # An Enum's full name lists its values.
    return _columns(len(columns), lambda n: (columns[n][0], columns[n][1].base_type()))


def _arrow_table(table: Any) -> str:
    fields = table.schema
    columns = _columns(len(fields), lambda n: (fields[n].name, fields[n].type))
    return f"{table.num_rows:,} rows x {columns}"


def _relation(relation: Any) -> str:
    names, kinds = relation.columns, relation.types
    return _columns(len(names), lambda n: (names[n], kinds[n].id))


def _database(tables: Tables) -> str:
    listed = [
        f"{label_of(name)} with {_columns(len(columns), columns.__getitem__)}"
        for name, columns in islice(tables.items(), _MOST_TABLES)
    ]
    more = [f"and {len(tables) - len(listed):,} more"] * (len(tables) > len(listed))
    return one_line(f"tables: {'; '.join(listed + more) or 'none'}", _MOST_SCHEMA_CHARS)


_DETAILS: dict[tuple[str, str], Callable[[Any], str]] = {
    ("pandas", "DataFrame"): _pandas_frame,
    ("geopandas", "GeoDataFrame"): _pandas_frame,
    ("pandas", "Series"): lambda s: f"length {len(s):,}, {s.dtype.name}{_pandas_index(s.index)}",
    ("numpy", "ndarray"): lambda array: f"shape {array.shape}, {one_line(str(array.dtype), 200)}",
    ("polars", "DataFrame"): lambda df: f"{df.height:,} rows x {_polars_columns(df.schema)}",
    ("polars", "LazyFrame"): lambda frame: _polars_columns(lazy_schema(frame)),
    ("polars", "Series"): lambda series: f"length {len(series):,}, {series.dtype.base_type()}",
    ("pyarrow", "Table"): _arrow_table,
    ("sqlite3", "Connection"): lambda connection: _database(sqlite_tables(connection)),
    ("duckdb", "DuckDBPyConnection"): lambda connection: _database(duckdb_tables(connection)),
    ("duckdb", "DuckDBPyRelation"): _relation,
}
