"""A variable in a few words: type, shape and columns, never values.

None of the user's code runs here. `isinstance` reads `__class__`, and `len` or `.shape` may be
overridden or start a computation, so those are used only on types that we know.
"""

import sys
import types
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from ..core.text import one_line

_MOST_COLUMNS = 30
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
    package = own_attribute(kind, "__module__").partition(".")[0]
    if (details := _DETAILS.get((package, name))) and vars(sys.modules[package]).get(name) is kind:
        return f"{name}, {details(value)}"
    return name


def own_attribute(kind: type, attribute: str) -> str:
    """Read past any metaclass."""
    found = vars(type)[attribute].__get__(kind)
    return found if type(found) is str else ""


def _table(rows: int, width: int, columns: Iterable[tuple[object, object]]) -> str:
    listed = [f"{_label(label)} ({kind})" for label, kind in islice(columns, _MOST_COLUMNS)]
    more = [f"and {width - len(listed):,} more"] if width > len(listed) else []
    return f"{rows:,} rows x {width:,} columns: {', '.join(listed + more)}"


def _label(label: object) -> str:
    if type(label) is tuple:
        return f"({', '.join(map(_label, label))})"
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
    kinds = (dtype.name for dtype in frame.dtypes.iloc[:_MOST_COLUMNS])
    return _table(
        len(frame), frame.shape[1], zip(frame.columns[:_MOST_COLUMNS], kinds, strict=True)
    )


def _polars_frame(frame: Any) -> str:
    # An Enum's full name lists its values.
    kinds = ((label, kind.base_type()) for label, kind in frame.schema.items())
    return _table(frame.height, frame.width, kinds)


_DETAILS: dict[tuple[str, str], Callable[[Any], str]] = {
    ("pandas", "DataFrame"): _pandas_frame,
    ("geopandas", "GeoDataFrame"): _pandas_frame,
    ("pandas", "Series"): lambda series: f"length {len(series):,}, {series.dtype.name}",
    ("numpy", "ndarray"): lambda array: f"shape {array.shape}, {one_line(str(array.dtype), 200)}",
    ("polars", "DataFrame"): _polars_frame,
    ("polars", "Series"): lambda series: f"length {len(series):,}, {series.dtype.base_type()}",
    ("pyarrow", "Table"): lambda table: _table(
        table.num_rows, table.num_columns, ((column.name, column.type) for column in table.schema)
    ),
}
