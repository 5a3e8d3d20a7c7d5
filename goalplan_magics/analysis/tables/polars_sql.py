"""A polars table for DuckDB."""

import sys
from importlib.util import find_spec
from typing import Any

from .sql import (
    NANOSECONDS,
    Inexact,
    SqlColumn,
    SqlTable,
    cast_to,
    from_objects,
    in_order_of,
    require_field_names,
    with_nan,
    zone_name,
)

_WIDE = {"Int128": "HUGEINT", "UInt128": "UHUGEINT"}  # Arrow has no such types
_WIDENED = {"Float16": "Float32", "Categorical": "String"}


def for_sql(columns: list[Any]) -> SqlTable:
    rows = len(columns[0]) if columns else 0
    return SqlTable(
        [series.name for series in columns],
        lambda position: _column(columns[position]),
        lambda arrays: _source(arrays, rows),
    )


def _column(series: Any) -> SqlColumn:
    polars, kind = sys.modules["polars"], series.dtype
    name = str(kind.base_type())
    if name in _WIDENED:
        return _column(series.cast(getattr(polars, _WIDENED[name])))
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


def _source(arrays: dict[str, Any], rows: int) -> object:
    """DuckDB 1 can read a stream only once, and so cannot join it to itself."""
    import duckdb

    polars = sys.modules["polars"]
    columns = [
        polars.Series(name, array, polars.String) if type(array) is list else array.alias(name)
        for name, array in arrays.items()
    ]
    frame = polars.DataFrame(columns or [polars.repeat(False, rows, eager=True)])
    return frame if duckdb.__version__.startswith("1.") and find_spec("pyarrow") else _Stream(frame)


class _Stream:
    """Given the frame itself, DuckDB would need pyarrow."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)
