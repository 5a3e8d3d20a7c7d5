"""A pandas table for DuckDB, which leaves out an index and refuses some types of column."""

import sys
from collections.abc import Iterator
from typing import Any

from .adapter import SqlTable
from .classes import is_exactly, package_of
from .plain_values import MISSING, is_plain, kinds_in, text_of

# What `infer_dtype` calls a column of objects that DuckDB reads as they are.
_ONE_KIND = ("string", "empty", "boolean", "integer", "floating", "mixed-integer-float", "decimal")
_ONE_KIND_OF_TIME = ("date", "datetime", "time", "timedelta")
_DEEPEST = 4


def for_sql(table: Any) -> SqlTable:
    pandas = sys.modules["pandas"]
    rows, columns = pandas.RangeIndex(len(table)), dict[str, Any]()
    taken, zones, as_text = set[str](), set[str](), list[str]()
    for label, values in _named(table):
        name, number = label, 1
        while name.lower() in taken:  # SQL does not tell `a` from `A`
            name = f"{label}_{(number := number + 1)}"
        taken.add(name.lower())
        array = values.to_numpy() if package_of(type(values.dtype)) == "numpy" else values.array
        column = pandas.Series(array, rows, values.dtype, copy=False)
        columns[name] = _readable(column)
        as_text += [name] * (columns[name] is not column and columns[name].dtype == object)
        zones.update(map(str, filter(None, [getattr(column.dtype, "tz", None)])))
    return SqlTable(pandas.DataFrame(columns, rows, copy=False), frozenset(zones), tuple(as_text))


def _named(table: Any) -> Iterator[tuple[str, Any]]:
    """The index comes last, so that a column of the same name keeps that name."""
    if table.ndim == 1:
        yield _name(table.name) or "value", table
    for position, label in enumerate(table.columns if table.ndim == 2 else ()):
        yield _name(label) or f"column_{position}", table.iloc[:, position]
    index = table.index
    is_numbering = is_exactly(type(index), "pandas.RangeIndex") and index.name is None
    if not (is_numbering and (index.start, index.step) == (0, 1)):
        for level, label in enumerate(index.names):
            unnamed = "index" if index.nlevels == 1 else f"level_{level}"
            yield _name(label) or unnamed, index.get_level_values(level)


def _name(label: object) -> str:
    if type(label) is tuple:
        return "_".join(filter(None, map(_name, label)))
    return label if type(label) is str else "" if label is None else text_of(label)


def _readable(column: Any) -> Any:
    """The column itself if DuckDB can read it without calling any of the user's code."""
    pandas, dtype = sys.modules["pandas"], column.dtype
    if isinstance(dtype, pandas.SparseDtype):
        return _readable(column.sparse.to_dense())
    if isinstance(dtype, pandas.CategoricalDtype):
        categories = pandas.Series(dtype.categories, dtype=dtype.categories.dtype)
        if categories.dtype.name == "str" or _readable(categories) is categories:
            return column
        labels = [_as_text(label) for label in dtype.categories]
        if len(set(labels)) == len(labels):  # so that the bins of `pd.cut` keep their order
            return column.cat.rename_categories(labels)
    elif dtype.kind in "iufbmM":
        is_foreign = getattr(dtype, "byteorder", "=") not in "=|"
        return column.astype(dtype.newbyteorder("=")) if is_foreign else column
    elif dtype.name == "str":  # which DuckDB 1.3 knows only by its older name
        return column.astype(pandas.StringDtype(dtype.storage))
    elif isinstance(dtype, pandas.StringDtype | pandas.ArrowDtype) or (
        dtype.name == "object" and _is_of_one_plain_kind(column)
    ):
        return column
    return pandas.Series(list(map(_as_text, column.array)), column.index, object)


def _is_of_one_plain_kind(column: Any) -> bool:
    if not all(map(is_plain, kinds_in(column.to_numpy()))):
        return False
    return sys.modules["pandas"].api.types.infer_dtype(column) in _ONE_KIND + _ONE_KIND_OF_TIME


def _as_text(value: object) -> str | None:
    if type(value) is str:
        return value
    return None if (text := text_of(value, _DEEPEST, 17)) in MISSING else text
