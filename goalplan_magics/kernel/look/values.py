"""A table's values in a few lines: first rows, missing counts, ranges and common values.

None of the user's code runs here. A column of objects may hold theirs, so it is only sampled,
and an object that we do not know is named by its type and never hashed, compared or printed.
"""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...core.text import Mask, head_and_tail, one_line
from .describe import label_of, library_type, own_attribute, shown_positions

SECONDS = 0.6

_ROWS = 3
_SAMPLE = 5000
_COMMON = 4
_VALUE_CHARS = 40
_MOST_CHARS = 5000
_PLAIN = {
    "builtins": ("str", "int", "float", "bool", "NoneType"),
    "datetime": ("date", "datetime", "time", "timedelta"),
    "decimal": ("Decimal",),
    "pandas": ("Timestamp", "Timedelta", "Period", "Interval", "NAType", "NaTType"),
    "numpy": ("float32", "float64", "int32", "int64", "bool", "bool_", "str_"),
}
_MISSING = ("None", "nan", "<NA>", "NaT")


@dataclass(frozen=True)
class _Column:
    name: object
    at: Callable[[list[int]], list[object]]  # the values in these rows
    missing: Callable[[], int] | None = None  # each of these reads every row
    ends: Callable[[], tuple[object, object]] | None = None


def summarise(value: object, deadline: float, mask: Mask) -> str:
    """Empty unless it is a table that we know."""
    if not (read := _READERS.get(library_type(value))):
        return ""
    try:
        rows, columns = read(value)
    except Exception:  # a summary is a courtesy, and must not stop the request
        return ""
    # By a fixed rule, so that the same table gives the same bytes. A stride could miss a cycle.
    spread = sorted({int(n * 0.6180339887498949 % 1 * rows) for n in range(_SAMPLE)})
    sample = list(range(rows)) if rows <= _SAMPLE else spread
    lines = []
    for number, column in enumerate(columns):
        # A column that is reached late gets its sample only, so that the last ones get theirs.
        is_late = time.monotonic() > deadline - 0.004 * (len(columns) - number)
        with suppress(Exception):
            facts = _facts(column, rows, sample, mask, reads_all=not is_late)
            lines.append(f"{label_of(column.name)}: {facts}")
    return head_and_tail("\n".join(lines), _MOST_CHARS) if rows else ""


def _facts(column: _Column, rows: int, sample: list[int], mask: Mask, *, reads_all: bool) -> str:
    def short(text: str) -> str:
        return one_line(mask(text), _VALUE_CHARS)

    first = map(short, map(_text, column.at(list(range(min(rows, _ROWS))))))
    facts, is_whole = [f"starts {', '.join(first)}"], len(sample) == rows
    if column.ends and (reads_all or is_whole):
        facts.append("from {} to {}".format(*map(short, map(_text, column.ends()))))
    counts = Counter(map(_text, column.at(sample)))
    absent, about = sum(counts.pop(word, 0) for word in _MISSING), "" if is_whole else "about "
    if column.missing and reads_all:
        facts.append(f"{column.missing():,} missing")
    elif is_whole or absent:
        facts.append(f"{about}{round(absent * rows / len(sample)):,} missing")
    else:
        facts.append(f"none missing in a sample of {len(sample):,}")
    if len(counts) <= 20 or (not column.ends and counts.most_common(1)[0][1] > 1):
        shares = [f"{short(v)} {n / len(sample):.0%}" for v, n in counts.most_common(_COMMON)]
        distinct = f"{len(counts):,} distinct{'' if is_whole else ' in a sample'}"
        facts.append(f"{distinct}, most often {', '.join(shares)}" if shares else distinct)
    return "; ".join(facts)


def _text(value: object) -> str:
    kind = type(value)
    if kind is str:
        return repr(value)
    name = own_attribute(kind, "__name__")
    if name not in _PLAIN.get(own_attribute(kind, "__module__").partition(".")[0], ()):
        return f"<{name}>"
    return f"{value:.7g}" if name.startswith("float") else str(value)


def _pandas_column(name: object, values: Any) -> _Column:
    """`values` is a Series or an Index."""
    if own_attribute(type(values.dtype), "__module__").partition(".")[0] not in ("numpy", "pandas"):
        return _Column(name, lambda _: [values.dtype])  # another package's extension type
    is_native = values.dtype.kind in "iufbmM"
    is_counted = is_native or getattr(values.dtype, "storage", "") == "pyarrow"
    return _Column(
        name,
        lambda rows: values.array.take(rows).tolist(),
        (lambda: int(values.isna().sum())) if is_counted else None,
        (lambda: (values.min(), values.max())) if is_native and values.dtype.kind != "b" else None,
    )


def _pandas(table: Any) -> tuple[int, list[_Column]]:
    index = table.index
    is_telling = index.nlevels == 1 and type(index).__name__ != "RangeIndex"
    columns = [_pandas_column("(index)", index)] if is_telling else []
    if table.ndim == 1:
        return len(table), [*columns, _pandas_column("(values)", table)]
    shown = shown_positions(table.shape[1])
    return len(table), columns + [_pandas_column(table.columns[n], table.iloc[:, n]) for n in shown]


def _polars_column(series: Any) -> _Column:
    is_ordered = series.dtype.is_numeric() or series.dtype.is_temporal()
    return _Column(
        series.name,
        lambda rows: series.gather(rows).to_list(),
        series.null_count,
        (lambda: (series.min(), series.max())) if is_ordered else None,
    )


def _arrow_column(name: str, values: Any) -> _Column:
    import pyarrow
    import pyarrow.compute

    kinds = pyarrow.types
    if isinstance(values.type, pyarrow.BaseExtensionType):
        return _Column(name, lambda _: [values.type])
    is_ordered = any(
        f(values.type) for f in (kinds.is_integer, kinds.is_floating, kinds.is_temporal)
    )
    return _Column(
        name,
        lambda rows: values.take(rows).to_pylist(),
        lambda: values.null_count,
        (lambda: tuple(pyarrow.compute.min_max(values).as_py().values())) if is_ordered else None,
    )


_READERS: dict[tuple[str, str], Callable[[Any], tuple[int, list[_Column]]]] = {
    ("pandas", "DataFrame"): _pandas,
    ("geopandas", "GeoDataFrame"): _pandas,
    ("pandas", "Series"): _pandas,
    ("polars", "DataFrame"): lambda table: (
        table.height,
        [_polars_column(table.to_series(n)) for n in shown_positions(table.width)],
    ),
    ("polars", "Series"): lambda series: (len(series), [_polars_column(series)]),
    ("pyarrow", "Table"): lambda table: (
        table.num_rows,
        [_arrow_column(table.schema[n].name, table[n]) for n in shown_positions(table.num_columns)],
    ),
}
