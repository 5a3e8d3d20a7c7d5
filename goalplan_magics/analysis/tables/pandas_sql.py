"""A pandas table for DuckDB. Its index comes after its columns."""

import sys
from typing import Any

from . import arrow_sql
from .classes import derives_from, is_exactly, package_of
from .plain_values import is_plain, kinds_in, text_of
from .sql import (
    NANOSECONDS,
    Inexact,
    SqlColumn,
    SqlTable,
    family_of,
    from_objects,
    in_order_of,
    require_unicode,
    zone_name,
)
from .statement import Part

_ON_ARROW = "pandas.arrays.ArrowExtensionArray"


def for_sql(table: Any, part: Part) -> SqlTable:
    labels = [_name(table.name) or "value"] if table.ndim == 1 else list(map(_name, table.columns))
    rows = min(len(table), part.rows or len(table))

    def column(position: int) -> SqlColumn:
        if position >= len(labels):
            values = table.index.get_level_values(position - len(labels))
        else:
            values = table if table.ndim == 1 else table.iloc[:, position]
        _require_known(values.dtype)
        return _column(values.array[:rows])

    names = [*labels, *_index_names(table.index, labels)]
    return SqlTable(names, column, lambda arrays: _source(arrays, rows))


def _index_names(index: Any, labels: list[str]) -> list[str]:
    is_numbering = is_exactly(type(index), "pandas.RangeIndex") and index.name is None
    if is_numbering and (index.start, index.step) == (0, 1):
        return []
    unnamed = ["index"] if index.nlevels == 1 else [f"level_{n}" for n in range(index.nlevels)]
    names = (_name(name) or other for name, other in zip(index.names, unnamed, strict=True))
    taken = {label.lower() for label in labels}
    return [f"{name}_index" if name.lower() in taken else name for name in names]


def _name(label: object) -> str:
    if type(label) is tuple:
        return "_".join(filter(None, map(_name, label)))
    return "" if label is None else str(label) if is_plain(type(label)) else text_of(label)


def _require_known(dtype: Any) -> None:
    if package_of(type(dtype)) not in ("numpy", "pandas"):
        raise Inexact(f"SQL has no type for its {type(dtype).__name__}")


def _column(array: Any) -> SqlColumn:
    numpy, pandas, dtype = sys.modules["numpy"], sys.modules["pandas"], array.dtype
    if derives_from(type(array), _ON_ARROW):
        return arrow_sql.column(array.__arrow_array__())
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
    """`values` is a copy."""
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
    return SqlColumn(
        pandas.arrays.IntegerArray(array.asi8, array.isna()), ("to_microseconds(", ")")
    )


def _categories(array: Any) -> SqlColumn:
    """Numbers and times stay what they are, unless they have been given another order."""
    pandas, categories = sys.modules["pandas"], array.categories
    _require_known(categories.dtype)
    if not all(map(is_plain, kinds_in(listed := list(categories)))):
        raise Inexact("its categories are objects, which SQL has no type for")
    is_named = isinstance(categories, pandas.PeriodIndex | pandas.IntervalIndex)
    is_text = all(isinstance(each, str) for each in listed)
    if not (is_named or is_text) and categories.is_monotonic_increasing:
        is_whole = categories.dtype.kind in "iub"  # which a missing one would turn into floats
        values = categories.array if not is_whole else pandas.array(categories.to_numpy())
        return _column(values.take(array.codes, allow_fill=True))
    require_unicode(texts := list(map(str, listed)))
    if len(set(texts)) < len(texts):
        raise Inexact("two of its categories have the same text")
    if not texts:
        return from_objects([None] * len(array))
    plain = pandas.CategoricalDtype(pandas.Index(texts, dtype=object))
    return in_order_of(texts, pandas.Categorical.from_codes(array.codes, dtype=plain))


def _source(arrays: dict[str, Any], rows: int) -> object:
    """A frame on the same memory, or an Arrow table if that is where some of the memory is."""
    numpy, pandas = sys.modules["numpy"], sys.modules["pandas"]
    if any(package_of(type(array)) == "pyarrow" for array in arrays.values()):
        return arrow_sql.source(arrays, rows)
    columns = {
        name: pandas.Series(array, dtype=getattr(array, "dtype", object), copy=False)
        for name, array in (arrays or {"row": numpy.zeros(rows, bool)}).items()
    }
    return pandas.DataFrame(columns, copy=False)
