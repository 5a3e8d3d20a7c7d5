"""On generated tables of mixed types, `query` equals the table's library or refuses by name."""

import math
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal, localcontext
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from goalplan_magics.core.look import LookError
from goalplan_magics.kernel.look.query import run_query

SIZES = ["S", "M", "L", "it's"]
NAN = "nan"  # in the place of NaN, which equals nothing

SMALL = st.integers(-(2**31), 2**31 - 1)
WIDE = st.integers(-(2**120), 2**120)
EIGHTHS = st.integers(-1000, 1000).map(lambda n: n / 8)  # whose sums are exact in any order
FLOATS = EIGHTHS | st.sampled_from([math.nan, math.inf])
CENTS = st.decimals(-(10**9), 10**9, places=2)
TEXT = st.text(max_size=3) | st.sampled_from(["a", "A", "nan", "None", "<NA>", "1"])
MOMENTS = st.datetimes(datetime(1975, 1, 1), datetime(2035, 1, 1))
NANOS = st.integers(0, 2**60) | st.integers(0, 2**50).map(lambda n: n * 1000)
SPANS = st.timedeltas(timedelta(-900), timedelta(900))


def span(text):
    """DuckDB writes hours, with no days."""
    hours, minutes, seconds = text.lstrip("-").split(":")
    size = timedelta(
        hours=int(hours), minutes=int(minutes), microseconds=int(Decimal(seconds) * 10**6)
    )
    return -size if text.startswith("-") else size


def blob(text):
    return text.encode().decode("unicode_escape").encode("latin-1")


class Kind(NamedTuple):
    values: st.SearchStrategy
    make: Callable  # the library's column, from a list of those with None among them
    read: Callable = str  # a value, from the query's text
    is_summed: bool = False
    may_be_refused: bool = False


def number(values, make, read=Decimal, **more):
    return Kind(values, make, read, is_summed=True, **more)


def series(dtype):
    return lambda values: pd.Series(values, dtype=dtype)


def floats(dtype):
    return lambda values: pd.Series(np.array(values, float).astype(dtype))


def zoned(name):
    return MOMENTS.map(lambda at: at.replace(tzinfo=UTC).astimezone(ZoneInfo(name)))


def nanos(dtype):
    return lambda values: pd.Series(np.array(["NaT" if n is None else n for n in values], dtype))


def in_polars(dtype):
    return lambda values: pl.Series(values, dtype=dtype)


def in_arrow(kind):
    return lambda values: pa.chunked_array([values[:1], values[1:]], kind)


PANDAS = [
    *(number(SMALL, series(dtype)) for dtype in ("Int64", "int32[pyarrow]", object)),
    *(number(FLOATS, floats(dtype), float) for dtype in ("f4", "f8", ">f8", np.longdouble)),
    number(st.integers(-8, 8), floats("f2"), float),
    number(st.integers(0, 2**60), series("UInt64")),
    number(EIGHTHS, series("Float64"), float),
    number(EIGHTHS, series(pd.SparseDtype(float)), float),
    number(WIDE, series(object)),
    number(SMALL | EIGHTHS, series(object), float),
    number(SMALL | CENTS | st.decimals(0, 1, places=9), series(object)),
    number(st.integers() | st.decimals(allow_nan=False), series(object), may_be_refused=True),
    *(Kind(st.booleans(), series(dtype), "true".__eq__) for dtype in ("boolean", object)),
    *(Kind(TEXT, series(dtype)) for dtype in (None, object, "string[python]", "string[pyarrow]")),
    Kind(TEXT, lambda values: pd.Series(values, dtype="category").cat.as_ordered()),
    Kind(st.sampled_from(SIZES), series(pd.CategoricalDtype(SIZES, True)), may_be_refused=True),
    Kind(st.sampled_from([1, 9, 10]), series(pd.CategoricalDtype([1, 9, 10], True)), int),
    Kind(st.binary(max_size=3), series(object), blob),
    Kind(st.dates(), series(object), date.fromisoformat),
    Kind(st.times(), series(object), time.fromisoformat),
    *(Kind(MOMENTS, series(dtype), pd.Timestamp) for dtype in ("M8[us]", object)),
    Kind(zoned("Asia/Tokyo"), series("datetime64[ns, Asia/Tokyo]"), pd.Timestamp),
    Kind(zoned("America/Lima"), series(object), pd.Timestamp),
    Kind(NANOS, nanos("M8[ns]"), pd.Timestamp),
    Kind(NANOS, nanos("m8[ns]"), span, may_be_refused=True),
    *(Kind(SPANS, series(dtype), span) for dtype in ("m8[us]", object)),
    Kind(MOMENTS.map(lambda at: pd.Period(at, "Q")), series("period[Q]"), pd.Period),
    Kind(
        st.integers(0, 20).map(lambda n: pd.Interval(n + 0.0, n + 5.0)),
        series("interval[float64]"),
        lambda text: pd.Interval(*map(float, text[1:-1].split(","))),
        may_be_refused=True,
    ),
]
POLARS = [
    *(number(SMALL, in_polars(dtype)) for dtype in (pl.Int64, pl.Int128)),
    number(WIDE, in_polars(pl.Int128)),
    number(EIGHTHS, in_polars(pl.Float32), float),
    number(FLOATS, in_polars(pl.Float64), float, may_be_refused=True),
    number(CENTS, in_polars(pl.Decimal(20, 2))),
    Kind(st.booleans(), in_polars(pl.Boolean), "true".__eq__),
    *(Kind(TEXT, in_polars(dtype)) for dtype in (pl.String, pl.Categorical)),
    Kind(st.sampled_from(SIZES), in_polars(pl.Enum(SIZES)), may_be_refused=True),
    Kind(st.binary(max_size=3), in_polars(pl.Binary), blob),
    Kind(st.dates(), in_polars(pl.Date), date.fromisoformat),
    Kind(st.times(), in_polars(pl.Time), time.fromisoformat),
    *(Kind(MOMENTS, in_polars(pl.Datetime(unit)), pd.Timestamp) for unit in ("ms", "ns")),
    Kind(zoned("Asia/Tokyo"), in_polars(pl.Datetime("ns", "Asia/Tokyo")), pd.Timestamp),
    Kind(zoned("America/Lima"), in_polars(pl.Datetime("us", "America/Lima")), pd.Timestamp),
    Kind(SPANS, in_polars(pl.Duration("ns")), span),
]
ARROW = [
    number(SMALL, in_arrow(pa.int32())),
    number(st.integers(0, 2**60), in_arrow(pa.uint64())),
    number(EIGHTHS, in_arrow(pa.float32()), float),
    number(FLOATS, in_arrow(pa.float64()), float, may_be_refused=True),
    *(number(CENTS, in_arrow(kind)) for kind in (pa.decimal128(20, 2), pa.decimal256(50, 2))),
    Kind(st.booleans(), in_arrow(pa.bool_()), "true".__eq__),
    *(Kind(TEXT, in_arrow(kind)) for kind in (pa.string(), pa.large_string())),
    Kind(st.binary(max_size=3), in_arrow(pa.binary()), blob),
    *(Kind(st.dates(), in_arrow(kind), date.fromisoformat) for kind in (pa.date32(), pa.date64())),
    Kind(st.times(), in_arrow(pa.time64("ns")), time.fromisoformat),
    Kind(MOMENTS, in_arrow(pa.timestamp("s")), pd.Timestamp),
    Kind(NANOS, in_arrow(pa.timestamp("ns")), pd.Timestamp),
    Kind(NANOS, in_arrow(pa.timestamp("ns", "Asia/Tokyo")), pd.Timestamp, may_be_refused=True),
    Kind(zoned("America/Lima"), in_arrow(pa.timestamp("ms", "America/Lima")), pd.Timestamp),
]


def by_pandas(column):
    values = [None if pd.isna(each) else each for each in column]
    if isinstance(column.dtype, pd.SparseDtype) or column.dtype in ("f2", ">f8", np.longdouble):
        column = pd.Series(np.asarray(column, float))  # pandas cannot group these
    present = column.dropna()
    return {
        "values": lambda: values,
        "count": column.count,
        "sum": present.sum,
        "min": present.min,
        "max": present.max,
        "groups": lambda: list(present.groupby(present, observed=True).size().items()),
        "above": lambda: (present > present.iloc[0]).sum(),
    }


def by_polars(column):
    present = column.drop_nulls().alias("value")
    return {
        "values": column.to_list,
        "count": column.count,
        "sum": column.sum,
        "min": column.min,
        "max": column.max,
        "groups": lambda: present.value_counts().sort("value").rows(),
        "above": lambda: (present > present[:1]).sum(),
    }


def by_arrow(column):
    present = column.drop_null()
    groups = pa.table({"value": present}).group_by("value").aggregate([([], "count_all")])
    return {
        "values": column.to_pylist,
        "count": lambda: pc.count(column).as_py(),
        "sum": lambda: pc.sum(column).as_py(),
        "min": lambda: pc.min(column).as_py(),
        "max": lambda: pc.max(column).as_py(),
        "groups": lambda: [tuple(row.values()) for row in groups.sort_by("value").to_pylist()],
        "above": lambda: pc.sum(pc.greater(present, present[0])).as_py(),
    }


LIBRARIES = {
    "pandas": (PANDAS, pd.DataFrame, by_pandas),
    "polars": (POLARS, pl.DataFrame, by_polars),
    "arrow": (ARROW, pa.table, by_arrow),
}


def comparable(value):
    """A time is compared by its clock as well as by its instant."""
    if isinstance(value, list | tuple):
        return list(map(comparable, value))
    if isinstance(value, datetime):
        return pd.Timestamp(value).isoformat()
    if isinstance(value, np.generic):
        value = float(value) if value.dtype.kind == "f" else value.item()
    return NAN if value != value else value


def check(table, name, kind, own):
    def ask(select, rest=""):
        return run_query(f"SELECT {select} FROM t {rest}", {"t": table}, str).values[1:]

    def agree(expected, find):
        try:
            found = find()
        except LookError as error:
            if not kind.may_be_refused:
                raise
            assert f'the column "{name}" of t' in str(error)
        else:
            assert comparable(found) == comparable(expected())

    agree(
        own["values"], lambda: [text if text is None else kind.read(text) for (text,) in ask(name)]
    )
    if not own["count"]():
        return  # SQL's sum of nothing is NULL
    ends = ["min", "max", "sum"] if kind.is_summed else ["min", "max"]
    for each in [["count", *ends]] if not kind.may_be_refused else [["count", end] for end in ends]:

        def totals(functions=each):
            count, *others = ask(", ".join(f"{function}({name})" for function in functions))[0]
            return [int(count), *map(kind.read, others)]

        agree(lambda functions=each: [own[function]() for function in functions], totals)
    grouping = f"WHERE {name} IS NOT NULL GROUP BY 1 ORDER BY 1"
    agree(
        own["groups"],
        lambda: [(kind.read(v), int(n)) for v, n in ask(f"{name}, count(*)", grouping)],
    )

    def above():
        first = ask(name, f"WHERE {name} IS NOT NULL LIMIT 1")[0][0]
        literal = " || chr(0) || ".join(
            "'" + part.replace("'", "''") + "'" for part in first.split("\0")
        )
        return int(ask("count(*)", f"WHERE {name} > {literal}")[0][0])

    agree(own["above"], above)


def check_tables(library, examples, most_checked):
    kinds, make_table, by_library = LIBRARIES[library]

    @seed(30)
    @settings(
        max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.data(), st.lists(st.sampled_from(kinds), min_size=2, max_size=4), st.integers(1, 7))
    def run(data, chosen, rows):
        columns = {}
        for position, kind in enumerate(chosen):
            few = data.draw(st.lists(kind.values, min_size=1, max_size=4))  # so that some repeat
            values = st.lists(st.sampled_from([*few, None]), min_size=rows, max_size=rows)
            columns[f"c{position}"] = kind.make(data.draw(values))
        table = make_table(columns)
        with localcontext(prec=100):
            for (name, column), kind in list(zip(columns.items(), chosen, strict=True))[
                :most_checked
            ]:
                check(table, name, kind, by_library(column))

    run()


@pytest.mark.parametrize(("library", "examples"), [("pandas", 16), ("polars", 7), ("arrow", 7)])
def test_query_equals_the_library(library, examples):
    check_tables(library, examples, most_checked=1)


@pytest.mark.slow
@pytest.mark.parametrize(("library", "examples"), [("pandas", 150), ("polars", 60), ("arrow", 60)])
def test_query_equals_the_library_on_many_tables(library, examples):
    check_tables(library, examples, most_checked=4)
