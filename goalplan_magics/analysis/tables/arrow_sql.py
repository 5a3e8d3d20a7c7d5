"""An Arrow table or dataset for DuckDB."""

import sys
from datetime import date, datetime
from typing import Any

from .classes import derives_from, is_exactly
from .lazy import MOST_BYTES, TOO_LARGE
from .sql import (
    NANOSECONDS,
    Inexact,
    SqlColumn,
    SqlTable,
    from_objects,
    require_field_names,
    with_nan,
    zone_name,
)
from .statement import Part

_PYTHON_KINDS = {
    "int32": int, "int64": int, "double": float, "string": str, "large_string": str,
    "date32[day]": date, "timestamp[us]": datetime, "timestamp[ms]": datetime,
}  # fmt: skip


def for_sql(table: Any, part: Part) -> SqlTable:
    if derives_from(type(table), "pyarrow.dataset.Dataset"):
        table = _scanned(table, part)
    table = sys.modules["pyarrow"].table(table).slice(0, part.rows or None)
    return SqlTable(
        table.schema.names,
        lambda position: column(table.column(position)),
        lambda arrays: source(arrays, table.num_rows),
    )


def column(values: Any) -> SqlColumn:
    from pyarrow import compute

    pyarrow, kind = sys.modules["pyarrow"], values.type
    kinds = pyarrow.types
    if kinds.is_null(kind):
        return SqlColumn(values, ("CASE WHEN ", " IS NULL THEN NULL END"))
    if kinds.is_dictionary(kind):  # Arrow sorts one by its values, too
        return column(values.cast(kind.value_type))
    if kinds.is_string_view(kind) or kinds.is_binary_view(kind):  # DuckDB 1 cannot filter these
        return SqlColumn(
            values.cast("large_string" if kinds.is_string_view(kind) else "large_binary")
        )
    if kinds.is_run_end_encoded(kind):
        return column(compute.run_end_decode(values))
    if kinds.is_floating(kind):
        values = values.cast("float32") if kinds.is_float16(kind) else values
        has_nan = compute.any(compute.is_nan(values)).as_py()
        return with_nan(values, "max", "compare", "descending") if has_nan else SqlColumn(values)
    if kinds.is_decimal(kind) and not _is_exact(kind):
        return from_objects(values.to_pylist())
    if kinds.is_timestamp(kind) and (kind.tz or kind.unit != "ns"):
        plain = pyarrow.timestamp("us", kind.tz and "UTC")
        return SqlColumn(_in_microseconds(values, plain), zone=zone_name(kind.tz))
    if kinds.is_duration(kind):
        return SqlColumn(_in_microseconds(values, pyarrow.duration("us")))
    if kinds.is_time(kind):
        return SqlColumn(_in_microseconds(values, pyarrow.time64("us")))
    if not _is_exact(kind):
        raise Inexact(f"SQL has no type for its {str(kind).partition('<')[0]}")
    return SqlColumn(values)


def source(arrays: dict[str, Any], rows: int) -> object:
    """The arrays may be pandas' too."""
    pyarrow = sys.modules["pyarrow"]

    def as_arrow(array: Any) -> Any:
        if isinstance(array, pyarrow.Array | pyarrow.ChunkedArray):
            return array
        return pyarrow.array(
            array, "large_string" if type(array) is list else None, from_pandas=True
        )

    columns = {name: as_arrow(array) for name, array in arrays.items()}
    return pyarrow.table(columns or {"row": pyarrow.nulls(rows)})


def _in_microseconds(values: Any, kind: Any) -> Any:
    try:
        return values.cast(kind)
    except sys.modules["pyarrow"].ArrowInvalid:
        is_fine = values.type.unit == "ns"
        raise Inexact(NANOSECONDS if is_fine else "its times lie outside SQL's range") from None


def _is_exact(kind: Any) -> bool:
    """Whether DuckDB reads this type as it is, with all that is nested in it."""
    pyarrow = sys.modules["pyarrow"]
    kinds = pyarrow.types
    if isinstance(kind, pyarrow.BaseExtensionType):
        return kind.extension_name in ("arrow.uuid", "arrow.json", "arrow.bool8")
    if kinds.is_struct(kind):
        require_field_names([field.name for field in kind])
    if kinds.is_dictionary(kind):
        return _is_exact(kind.value_type)
    if kinds.is_nested(kind):
        inner = (kind.field(n).type for n in range(kind.num_fields))
        return not kinds.is_union(kind) and all(map(_is_exact, inner))
    if kinds.is_decimal(kind):
        return not kinds.is_decimal256(kind) and 0 <= kind.scale <= kind.precision
    if kinds.is_timestamp(kind):
        return kind.tz is None
    is_finer = getattr(kind, "unit", "") == "ns" or kinds.is_interval(kind)
    return not (is_finer or kinds.is_float16(kind))


def _scanned(dataset: Any, part: Part) -> Any:
    """The rows that the query may use, with nulls in the place of the columns that it does not."""
    from pyarrow import compute

    _require_native_files(dataset)
    pyarrow, schema, wanted = sys.modules["pyarrow"], dataset.schema, None
    kinds = [(field.name, _PYTHON_KINDS.get(str(field.type))) for field in schema]
    for each in part.filters(kinds, lambda position: compute.field(schema[position].name)):
        wanted = each if wanted is None else wanted & each
    columns = {n: compute.field(n) if part.has(n) else compute.scalar(None) for n in schema.names}
    scanner = dataset.scanner(columns, wanted, batch_readahead=2, fragment_readahead=1)
    batches, size, rows = [], 0, 0
    for batch in scanner.to_batches() if part.rows != 0 else ():
        batches.append(batch)
        size, rows = size + batch.nbytes, rows + batch.num_rows
        if size > MOST_BYTES:
            raise Inexact(TOO_LARGE)
        if part.rows and rows >= part.rows:
            break
    return pyarrow.Table.from_batches(batches, scanner.projected_schema)


def _require_native_files(dataset: Any) -> None:
    if is_exactly(type(getattr(dataset, "filesystem", None)), "pyarrow.fs.PyFileSystem"):
        raise Inexact("its files are read by Python code, which a look does not run")
    for child in getattr(dataset, "children", ()):
        _require_native_files(child)
