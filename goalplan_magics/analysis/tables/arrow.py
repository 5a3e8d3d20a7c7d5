"""Arrow, whose tables cannot be changed."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from . import arrow_sql
from .adapter import BATCH_ROWS, Adapter, Column
from .classes import derives_from, is_exactly
from .sql import SqlTable
from .statement import Part

_ARRAYS = ("pyarrow.Array", "pyarrow.ChunkedArray")
_OFFSET_BYTES = {"string": 4, "binary": 4, "large_string": 8, "large_binary": 8}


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
        return arrow_sql.for_sql(table, part)

    def digest_parts(self, value: Any) -> Iterable[object] | None:
        if derives_from(type(value), *self.frames):
            return (value.num_rows, value.schema.names, *value.columns)
        if derives_from(type(value), *_ARRAYS):
            return column_parts(value)
        return [str(value)]  # a schema, or a type


def type_name(kind: Any) -> str:
    """A struct's fields are left out, as they may have been the keys of a dict."""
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

    is_flat = not pyarrow.types.is_nested(values.type)
    return Column(
        name,
        len(values),
        lambda rows: values.take(rows).to_pylist(),
        lambda: values.null_count,
        ends if _is_ordered(values.type) else None,
        counts if is_flat else None,
        (lambda: len(values.drop_null().unique())) if _is_ordered(values.type) else None,
        keeps_nan=True,
    )


def _is_ordered(kind: Any) -> bool:
    kinds = sys.modules["pyarrow"].types
    is_number = kinds.is_integer(kind) or kinds.is_decimal(kind) or str(kind) in ("float", "double")
    return bool(
        is_number or (kinds.is_temporal(kind) and hasattr(kind, "unit")) or kinds.is_date(kind)
    )


def column_parts(values: Any) -> Iterator[object]:
    """Read batches of one length, so that it does not matter how the rows are split into chunks."""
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
