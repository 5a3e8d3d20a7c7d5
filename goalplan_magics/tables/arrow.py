"""The adapter for Arrow. Its tables cannot be changed, so undo has nothing to save.

The public functions also serve other adapters, such as pandas', whose columns may be Arrow arrays.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from typing import Any

from ..introspection.objects import derives_from, is_exactly
from .adapter import BATCH_ROWS, Adapter, Column
from .sql import (
    MOST_BYTES,
    NANOSECONDS,
    TOO_LARGE,
    Inexact,
    Part,
    SqlColumn,
    SqlTable,
    from_objects,
    require_field_names,
    with_nan,
    zone_name,
)

_ARRAYS = ("pyarrow.Array", "pyarrow.ChunkedArray")
_OFFSET_BYTES = {"string": 4, "binary": 4, "large_string": 8, "large_binary": 8}
_PYTHON_KINDS = {
    "int32": int, "int64": int, "double": float, "string": str, "large_string": str,
    "date32[day]": date, "timestamp[us]": datetime, "timestamp[ms]": datetime,
}  # fmt: skip


class Arrow(Adapter):
    packages = ("pyarrow",)
    usual_name = "pa"
    frames = ("pyarrow.Table", "pyarrow.RecordBatch")
    lazy = tuple(f"pyarrow.dataset.{kind}Dataset" for kind in ("FileSystem", "InMemory", "Union"))
    streams = ("pyarrow.RecordBatchReader", "pyarrow.dataset.Scanner")
    storage = (("fixed", (*frames, *_ARRAYS, "pyarrow.Schema", "pyarrow.DataType")),)

    def shape(self, table: Any) -> tuple[int, ...]:
        return table.num_rows, table.num_columns

    def column_names(self, frame: Any) -> Sequence[object]:
        return list(frame.schema.names)

    def as_profiled(self, value: Any) -> Any:
        is_column = is_exactly(type(value), "pyarrow.ChunkedArray")
        return sys.modules["pyarrow"].table({"value": value}) if is_column else value

    def dtype_names(self, table: Any, positions: Sequence[int]) -> list[str]:
        schema = table.schema
        return [type_name(schema[n].type) for n in positions]

    def empty_frame(self, lazy: Any) -> Any:
        return lazy.schema.empty_table()

    def columns(self, table: Any, positions: Sequence[int]) -> list[Column]:
        schema = table.schema
        return [_column(schema[n].name, table[n]) for n in positions]

    def for_sql(self, table: Any, part: Part) -> SqlTable:
        if derives_from(type(table), "pyarrow.dataset.Dataset"):
            table = _scanned(table, part)
        table = sys.modules["pyarrow"].table(table).slice(0, part.rows or None)
        return SqlTable(
            table.schema.names,
            lambda position: sql_column(table.column(position)),
            lambda arrays: sql_source(arrays, table.num_rows),
        )

    def digest_parts(self, value: Any) -> Iterable[object] | None:
        if derives_from(type(value), *self.frames):
            return (value.num_rows, value.schema.names, *value.columns)
        if derives_from(type(value), *_ARRAYS):
            return column_parts(value)
        return [str(value)]  # a schema, or a type


# Describing


def type_name(kind: Any) -> str:
    """Name a type without a struct's fields, as those may have been the keys of a dict."""
    text = str(kind)
    return text.partition("<")[0] if "struct<" in text else text


def _column(name: str, values: Any) -> Column:
    pyarrow = sys.modules["pyarrow"]
    if isinstance(values.type, pyarrow.BaseExtensionType):
        return Column(name, len(values), lambda rows: [values.type] * len(rows), is_opaque=True)

    def ends() -> tuple[object, object]:
        from pyarrow.compute import min_max

        found = min_max(values).as_py()
        return found["min"], found["max"]

    def counts() -> dict[object, int]:
        found = values.drop_null().value_counts().to_pylist()
        return {each["values"]: each["counts"] for each in found}

    is_flat, is_ordered = not pyarrow.types.is_nested(values.type), _is_ordered(values.type)
    return Column(
        name,
        len(values),
        at=lambda rows: values.take(rows).to_pylist(),
        missing=lambda: values.null_count,
        ends=ends if is_ordered else None,
        counts=counts if is_flat else None,
        distinct=(lambda: len(values.drop_null().unique())) if is_ordered else None,
        keeps_nan=True,
    )


def _is_ordered(kind: Any) -> bool:
    kinds = sys.modules["pyarrow"].types
    is_number = kinds.is_integer(kind) or kinds.is_decimal(kind) or str(kind) in ("float", "double")
    is_time = kinds.is_date(kind) or (kinds.is_temporal(kind) and hasattr(kind, "unit"))
    return bool(is_number or is_time)


# Digesting


def column_parts(values: Any) -> Iterator[object]:
    """Split an array for a digest, in batches of one length, whatever its chunks are."""
    yield str(values.type)
    for start in range(0, len(values), BATCH_ROWS):
        batch = values.slice(start, BATCH_ROWS)
        if is_exactly(type(batch), "pyarrow.ChunkedArray"):
            batch = batch.chunk(0) if batch.num_chunks == 1 else batch.combine_chunks()
        yield from _batch_parts(batch) if "numpy" in sys.modules else [batch.to_pylist()]


def _batch_parts(batch: Any) -> Iterator[object]:
    numpy, pyarrow = sys.modules["numpy"], sys.modules["pyarrow"]
    kinds, kind = pyarrow.types, batch.type
    if isinstance(kind, pyarrow.BaseExtensionType):
        yield from _batch_parts(batch.storage)
    elif kinds.is_dictionary(kind):
        yield from _batch_parts(batch.dictionary_decode())
    elif kinds.is_string_view(kind) or kinds.is_binary_view(kind):
        yield from _batch_parts(batch.cast(pyarrow.large_binary()))
    elif batch.null_count:  # the memory under a missing value holds anything
        yield batch.is_null().to_numpy(zero_copy_only=False)
        yield from _batch_parts(batch.drop_null())
    elif not len(batch):
        return
    elif width := _OFFSET_BYTES.get(str(kind)):
        _, offsets, data = batch.buffers()
        ends = numpy.frombuffer(offsets, f"i{width}", len(batch) + 1, batch.offset * width)
        yield numpy.diff(ends)
        yield numpy.frombuffer(data or b"", "u1")[ends[0] : ends[-1]]
    elif kinds.is_floating(kind) or kinds.is_boolean(kind):
        yield batch.to_numpy(zero_copy_only=False)
    elif kinds.is_primitive(kind) or kinds.is_decimal(kind):
        width = kind.byte_width
        yield numpy.frombuffer(batch.buffers()[1], "u1", len(batch) * width, batch.offset * width)
    elif kinds.is_struct(kind):
        for field in batch.flatten():
            yield from _batch_parts(field)
    elif kinds.is_list(kind) or kinds.is_large_list(kind) or kinds.is_fixed_size_list(kind):
        yield from _batch_parts(batch.value_lengths())
        yield from column_parts(batch.flatten())
    else:
        yield batch.to_pylist()


# Querying


def sql_column(values: Any) -> SqlColumn:
    """Convert an array to a type that DuckDB reads exactly, or raise `Inexact`."""
    from pyarrow import compute

    pyarrow, kind = sys.modules["pyarrow"], values.type
    kinds = pyarrow.types
    if kinds.is_null(kind):
        return SqlColumn(values, ("CASE WHEN ", " IS NULL THEN NULL END"))
    if kinds.is_dictionary(kind):  # Arrow sorts one by its values, too
        return sql_column(values.cast(kind.value_type))
    if kinds.is_string_view(kind) or kinds.is_binary_view(kind):  # DuckDB 1 cannot filter these
        plain = "large_string" if kinds.is_string_view(kind) else "large_binary"
        return SqlColumn(values.cast(plain))
    if kinds.is_run_end_encoded(kind):
        return sql_column(compute.run_end_decode(values))
    if kinds.is_floating(kind):
        values = values.cast("float32") if kinds.is_float16(kind) else values
        has_nan = compute.any(compute.is_nan(values)).as_py()
        return with_nan(values, "max", "compare", "descending") if has_nan else SqlColumn(values)
    if kinds.is_decimal(kind) and not _is_exact(kind):
        return from_objects(values.to_pylist())
    if kinds.is_timestamp(kind) and (kind.tz or kind.unit != "ns"):
        in_utc = pyarrow.timestamp("us", "UTC" if kind.tz else None)
        return SqlColumn(_in_microseconds(values, in_utc), zone=zone_name(kind.tz))
    if kinds.is_duration(kind):
        return SqlColumn(_in_microseconds(values, pyarrow.duration("us")))
    if kinds.is_time(kind):
        return SqlColumn(_in_microseconds(values, pyarrow.time64("us")))
    if not _is_exact(kind):
        raise Inexact(f"SQL has no type for its {str(kind).partition('<')[0]}")
    return SqlColumn(values)


def sql_source(arrays: dict[str, Any], rows: int) -> object:
    """Put columns together as an Arrow table. Lists of text and pandas' arrays will do too."""
    import pyarrow

    def as_arrow(array: Any) -> Any:
        if isinstance(array, pyarrow.Array | pyarrow.ChunkedArray):
            return array
        kind = "large_string" if type(array) is list else None
        return pyarrow.array(array, kind, from_pandas=True)

    columns = {name: as_arrow(array) for name, array in arrays.items()}
    return pyarrow.table(columns or {"row": pyarrow.nulls(rows)})


def _in_microseconds(values: Any, kind: Any) -> Any:
    try:
        return values.cast(kind)
    except sys.modules["pyarrow"].ArrowInvalid:
        is_fine = values.type.unit == "ns"
        raise Inexact(NANOSECONDS if is_fine else "its times lie outside SQL's range") from None


def _is_exact(kind: Any) -> bool:
    """Tell whether DuckDB reads this type as it is, with all that is nested in it."""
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
    """Read the rows that the query may use, with nulls for the columns that it does not."""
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
