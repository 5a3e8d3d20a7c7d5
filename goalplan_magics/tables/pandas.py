"""The adapter for pandas and GeoPandas. Undo needs pandas' private API: see `pandas_blocks`."""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..introspection.objects import derives_from, is_exactly, package_of
from . import arrow, pandas_blocks
from .adapter import BATCH_ROWS, Adapter, Column
from .scalars import is_plain, kinds_in, text_of
from .sql import (
    NANOSECONDS,
    Inexact,
    Part,
    SqlColumn,
    SqlTable,
    family_of,
    from_objects,
    in_order_of,
    require_unicode,
    zone_name,
)

_ARRAY = "pandas.api.extensions.ExtensionArray"
_ON_ARROW = "pandas.arrays.ArrowExtensionArray"


class Pandas(Adapter):
    packages = ("pandas", "geopandas")
    usual_name = "pd"
    frames = ("pandas.DataFrame", "geopandas.GeoDataFrame")
    series = ("pandas.Series",)

    changing_methods = frozenset({"insert", "isetitem", "pop", "update"})
    in_place_keyword = "inplace"

    storage = (
        ("contents", ("pandas.DataFrame", "pandas.Series")),
        ("backed", ("pandas._libs.arrays.NDArrayBacked",)),
        ("fixed", ("pandas.api.extensions.ExtensionDtype", "pandas._libs.sparse.SparseIndex")),
        ("items", ("pandas.core.indexes.frozen.FrozenList",)),
        ("attributes", ("pandas.Index", _ARRAY)),
    )
    array_words = frozenset({
        "array", "asanyarray", "asarray", "asi8", "ravel", "setflags", "to_numpy", "values",
        "writeable", "_mgr", "_values",
    })  # fmt: skip
    internal_attributes = pandas_blocks.INTERNAL_ATTRIBUTES
    save = staticmethod(pandas_blocks.save)
    clear_caches = staticmethod(pandas_blocks.clear_caches)
    read_backing = staticmethod(pandas_blocks.read_backing)
    write_backing = staticmethod(pandas_blocks.write_backing)

    def column_names(self, frame: Any) -> Sequence[object]:
        return frame.columns  # type: ignore[no-any-return]

    def column_at(self, frame: Any, position: int) -> Any:
        return frame.iloc[:, position]  # labels may repeat

    def dtype_names(self, table: Any, positions: Sequence[int]) -> list[str]:
        dtypes = [table.dtype] if table.ndim == 1 else table.dtypes.array
        return [_dtype_name(dtypes[n]) for n in positions]

    def index_levels(self, table: Any) -> list[tuple[object, str]]:
        index = table.index
        if _is_numbering(index) and index.name is None:
            return []
        levels = index.levels if index.nlevels > 1 else [index]
        return [(level.name, _dtype_name(level.dtype)) for level in levels]

    def columns(self, table: Any, positions: Sequence[int]) -> list[Column]:
        if table.ndim == 1:
            return [_column("(values)", table)]
        return [_column(table.columns[n], table.iloc[:, n]) for n in positions]

    def first_labels(self, value: Any, count: int) -> list[object] | None:
        is_index = derives_from(type(value), "pandas.Index") and package_of(type(value)) == "pandas"
        return value[:count].tolist() if is_index else None

    def index_columns(self, table: Any) -> list[Column]:
        index = table.index

        def level(n: int) -> Column:
            name = f"(index level {n})"
            return Column(name, len(index), lambda at: index.take(at).get_level_values(n).tolist())

        if index.nlevels > 1:
            return list(map(level, range(index.nlevels)))
        return [_column("(index)", index)] if self.index_levels(table) else []

    def for_sql(self, table: Any, part: Part) -> SqlTable:
        """Ready a table for DuckDB, with its index as the last columns."""
        labels = (
            [_sql_name(table.name) or "value"]
            if table.ndim == 1
            else list(map(_sql_name, table.columns))
        )
        rows = min(len(table), part.rows or len(table))

        def column(position: int) -> SqlColumn:
            if position >= len(labels):
                values = table.index.get_level_values(position - len(labels))
            else:
                values = table if table.ndim == 1 else table.iloc[:, position]
            _require_known(values.dtype)
            return _sql_column(values.array[:rows])

        names = [*labels, *_index_names(table.index, labels)]
        return SqlTable(names, column, lambda arrays: _sql_source(arrays, rows))

    def digest_parts(self, value: Any) -> Iterable[object] | None:
        kind = type(value)
        if derives_from(kind, "pandas.DataFrame", "pandas.Series"):
            return _table_parts(value)
        if derives_from(kind, "pandas.Index"):
            return _index_parts(value)
        return _array_parts(value) if derives_from(kind, _ARRAY) else None


# Describing


def _is_numbering(index: Any) -> bool:
    return is_exactly(type(index), "pandas.RangeIndex")


def _dtype_name(dtype: Any) -> str:
    if is_exactly(type(dtype), "pandas.ArrowDtype"):
        return f"{arrow.type_name(dtype.pyarrow_dtype)}[pyarrow]"
    if is_exactly(type(dtype), "pandas.SparseDtype"):
        return f"Sparse[{dtype.subtype}]"
    return str(dtype.name)


def _column(name: object, values: Any) -> Column:
    """Describe a Series or an Index."""
    if package_of(type(values.dtype)) not in ("numpy", "pandas"):
        return Column(name, len(values), lambda rows: [values.dtype] * len(rows), is_opaque=True)
    is_native = values.dtype.kind in "iufbmM"
    is_ordered = is_native and values.dtype.kind != "b"
    is_counted = is_native or values.dtype.name in ("category", "str", "string")

    def ends() -> tuple[Any, Any]:
        """Ask NumPy first: it is five times as quick, but gives NaN if any value is missing."""
        if is_exactly(type(values.dtype), "numpy.dtypes.Float64DType"):
            array = values.to_numpy()
            if not math.isnan(least := array.min()):
                return least, array.max()
        return values.min(), values.max()

    def distinct() -> int:
        if values.dtype.kind not in "iu" or package_of(type(values.dtype)) != "numpy":
            return int(values.nunique())
        ordered = sys.modules["numpy"].sort(values.to_numpy())  # several times as quick as hashing
        return int((ordered[1:] != ordered[:-1]).sum()) + 1

    def counts() -> dict[object, int]:
        return {value: n for value, n in values.value_counts(sort=False).items() if n}

    return Column(
        name,
        len(values),
        at=lambda rows: values.array.take(rows).tolist(),
        missing=(lambda: int(values.isna().sum())) if is_counted else None,
        ends=ends if is_ordered else None,
        counts=counts if is_counted else None,
        distinct=distinct if is_native else None,
        keeps_nan=is_exactly(type(values.dtype), "pandas.ArrowDtype"),
    )


# Digesting


def _table_parts(table: Any) -> Iterator[object]:
    yield from _index_parts(table.index)
    yield from _index_parts(table.columns) if table.ndim == 2 else [table.name]
    for array in pandas_blocks.column_arrays(table):
        yield from _array_parts(array)


def _index_parts(index: Any) -> Iterator[object]:
    yield list(index.names)
    if (numbering := _as_range(index)) is not None:
        yield len(numbering), list(numbering[:2])
    elif index.nlevels == 1:
        yield from _array_parts(index.array)
    else:  # its levels may be in any order, and hold labels that no row has
        for start in range(0, len(index) or 1, BATCH_ROWS):
            batch = index[start : start + BATCH_ROWS]
            for level in range(index.nlevels):
                yield from _array_parts(batch.get_level_values(level).array)


def _as_range(index: Any) -> range | None:
    """Return an index of evenly spaced numbers as a range, however pandas stores it."""
    if _is_numbering(index):
        return range(index.start, index.stop, index.step)
    if not is_exactly(type(index.dtype), "numpy.dtypes.Int64DType"):
        return None
    numbers = index.to_numpy()
    first, second = [*numbers[:2].tolist(), 0, 0][:2]
    step = second - first if len(numbers) > 1 else 1
    for start in range(0, len(numbers), BATCH_ROWS):
        batch = numbers[start : start + BATCH_ROWS + 1]
        if not step or (batch[1:] - batch[:-1] != step).any():
            return None
    return range(first, first + step * len(numbers), step)


def _array_parts(array: Any) -> Iterator[object]:
    numpy, kind, dtype = sys.modules["numpy"], type(array), array.dtype
    if is_exactly(kind, "numpy.ndarray", "pandas.arrays.NumpyExtensionArray"):
        yield numpy.asarray(array)
        return
    yield str(dtype)
    if derives_from(kind, _ON_ARROW):
        yield from arrow.column_parts(array.__arrow_array__())
    elif derives_from(kind, "pandas.Categorical"):
        yield from (array.ordered, array.codes, *_index_parts(array.categories))
    elif derives_from(kind, "pandas.arrays.IntervalArray"):
        yield from (array.left, array.right)
    elif hasattr(array, "asi8"):  # times, spans and periods
        yield array.asi8
    else:
        plain = getattr(dtype, "numpy_dtype", None) or getattr(dtype, "subtype", object)
        for start in range(0, len(array), BATCH_ROWS):
            batch = array[start : start + BATCH_ROWS]
            missing = numpy.asarray(batch.isna())
            yield missing
            yield numpy.asarray(batch[~missing] if missing.any() else batch, plain)


# Querying


def _index_names(index: Any, labels: list[str]) -> list[str]:
    is_numbering = is_exactly(type(index), "pandas.RangeIndex") and index.name is None
    if is_numbering and (index.start, index.step) == (0, 1):
        return []
    unnamed = ["index"] if index.nlevels == 1 else [f"level_{n}" for n in range(index.nlevels)]
    names = (_sql_name(name) or other for name, other in zip(index.names, unnamed, strict=True))
    taken = {label.lower() for label in labels}
    return [f"{name}_index" if name.lower() in taken else name for name in names]


def _sql_name(label: object) -> str:
    if type(label) is tuple:
        return "_".join(filter(None, map(_sql_name, label)))
    if label is None:
        return ""
    return str(label) if is_plain(type(label)) else text_of(label)


def _require_known(dtype: Any) -> None:
    if package_of(type(dtype)) not in ("numpy", "pandas"):
        raise Inexact(f"SQL has no type for its {type(dtype).__name__}")


def _sql_column(array: Any) -> SqlColumn:
    numpy, pandas, dtype = sys.modules["numpy"], sys.modules["pandas"], array.dtype
    if derives_from(type(array), _ON_ARROW):
        return arrow.sql_column(array.__arrow_array__())
    if isinstance(dtype, pandas.PeriodDtype | pandas.IntervalDtype | pandas.CategoricalDtype):
        return _categories(pandas.Categorical(array))
    if dtype.kind in "mM" and not isinstance(dtype, pandas.SparseDtype):
        return _times(array)
    if isinstance(array, pandas.arrays.FloatingArray):
        if numpy.isnan(array.to_numpy(float, na_value=0)).any():
            raise Inexact("it holds NaN that is not missing, which SQL would skip")
        return SqlColumn(array)
    if isinstance(array, pandas.arrays.IntegerArray | pandas.arrays.BooleanArray):
        return SqlColumn(array)
    values = numpy.asarray(array)
    if values.dtype.kind in "mM":
        return _times(pandas.array(values))
    return _numbers(values) if values.dtype.kind in "iufb" else _objects(values.astype(object))


def _numbers(values: Any) -> SqlColumn:
    dtype = values.dtype.newbyteorder("=")
    if dtype.kind != "f" or dtype.itemsize in (4, 8):
        return SqlColumn(values.astype(dtype, copy=False))
    numpy = sys.modules["numpy"]
    with numpy.errstate(all="ignore"):
        doubles = values.astype(float)
    if not numpy.array_equal(doubles, values, equal_nan=True):
        raise Inexact("its long doubles have more digits than SQL's DOUBLE")
    return SqlColumn(doubles)


def _objects(values: Any) -> SqlColumn:
    """Convert an array of objects, which must be a copy: its missing values are overwritten."""
    pandas = sys.modules["pandas"]
    for kind in kinds_in(values):
        if not is_plain(kind):
            family_of(kind)  # which raises, before pandas asks such an object what it is
    values[pandas.isna(values)] = None
    return from_objects(values.tolist())


def _times(array: Any) -> SqlColumn:
    pandas, zone = sys.modules["pandas"], zone_name(getattr(array, "tz", None))
    if array.dtype.kind == "M" and array.unit == "ns" and not zone:
        return SqlColumn(array)
    if array.unit == "ns" and (array.asi8[~array.isna()] % 1000).any():
        raise Inexact(NANOSECONDS)
    array = array if array.unit == "us" else array.as_unit("us")
    if array.dtype.kind == "M":
        return SqlColumn(array.tz_convert("UTC") if zone else array, zone=zone)
    # Given a timedelta, DuckDB would call 30 days a month.
    microseconds = pandas.arrays.IntegerArray(array.asi8, array.isna())
    return SqlColumn(microseconds, ("to_microseconds(", ")"))


def _categories(array: Any) -> SqlColumn:
    """Convert categories to text. Numbers and times in their natural order keep their type."""
    pandas, categories = sys.modules["pandas"], array.categories
    _require_known(categories.dtype)
    listed = list(categories)
    if not all(map(is_plain, kinds_in(listed))):
        raise Inexact("its categories are objects, which SQL has no type for")
    is_named = isinstance(categories, pandas.PeriodIndex | pandas.IntervalIndex)
    is_text = all(isinstance(each, str) for each in listed)
    if not (is_named or is_text) and categories.is_monotonic_increasing:
        is_whole = categories.dtype.kind in "iub"  # which a missing one would turn into floats
        values = categories.array if not is_whole else pandas.array(categories.to_numpy())
        return _sql_column(values.take(array.codes, allow_fill=True))
    texts = list(map(str, listed))
    require_unicode(texts)
    if len(set(texts)) < len(texts):
        raise Inexact("two of its categories have the same text")
    if not texts:
        return from_objects([None] * len(array))
    plain = pandas.CategoricalDtype(pandas.Index(texts, dtype=object))
    return in_order_of(texts, pandas.Categorical.from_codes(array.codes, dtype=plain))


def _sql_source(arrays: dict[str, Any], rows: int) -> object:
    """Put columns together on the same memory: as a frame, or in Arrow if one is there."""
    numpy, pandas = sys.modules["numpy"], sys.modules["pandas"]
    if any(package_of(type(array)) == "pyarrow" for array in arrays.values()):
        return arrow.sql_source(arrays, rows)
    columns = {
        name: pandas.Series(array, dtype=getattr(array, "dtype", object), copy=False)
        for name, array in (arrays or {"row": numpy.zeros(rows, bool)}).items()
    }
    return pandas.DataFrame(columns, copy=False)
