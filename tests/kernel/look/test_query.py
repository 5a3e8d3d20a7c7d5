"""`query`, on real DuckDB."""

from datetime import datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil.tz import gettz

from goalplan_magics.core.look import LookError
from goalplan_magics.kernel.look.query import run_query
from goalplan_magics.tables import adapter_of
from goalplan_magics.tables.sql import Part

DATA = {"city": ["Lima", "Lima", None], "n": [1, 2, 4]}


def rows(sql, **variables):
    return run_query(sql, variables, str).text.split("\n")


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_each_library_gives_the_same_rows(make):
    sql = "SELECT city, sum(a.n) AS n FROM sales a JOIN SALES b USING (n, city) GROUP BY 1;"
    assert rows(sql, sales=make(DATA)) == ["city | n", "Lima | 3", "(1 row)"]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (pd.DataFrame(DATA).set_index("city")[:1], ["n | city", "1 | Lima"]),
        (pd.DataFrame(DATA)[2:], ["city | n | index", "NULL | 4 | 2"]),
        (
            pd.DataFrame(DATA).groupby(["city", "n"]).size()[:1],
            ["value | city | n", "1 | Lima | 1"],
        ),
        (pd.DataFrame({"a": [1], "A": [2], 3: [3]}), ["a_1 | A_2 | 3", "1 | 2 | 3"]),
        (pd.DataFrame(DATA).agg({"n": ["sum"]}), ["n | index", "7 | sum"]),
        (pd.DataFrame({("n", "sum"): [7]}), ["n_sum", "7"]),
        (pd.DataFrame({"m": pd.period_range("2026-03", periods=1, freq="M")}), ["m", "2026-03"]),
        (pd.DataFrame({"bin": pd.cut([3], [0, 5])}), ["bin", "(0, 5]"]),
        (pd.DataFrame({"s": pd.arrays.SparseArray([2]), "l": [[1]]}), ["s | l", "2 | [1]"]),
        (pd.DataFrame({"big": np.ones(1, ">i4")}), ["big", "1"]),
        (pd.DataFrame(DATA).set_index("n", drop=False)[:1], ["city | n | n_index", "Lima | 1 | 1"]),
        (pa.table([[1], [2], [3]], ["a", "a", ""]), ["a_1 | a_2 | column_2", "1 | 2 | 3"]),
        (pd.DataFrame({"s": [" x|y"], "t": ["NULL"]}), ["s | t", "' x|y' | 'NULL'"]),
        (pl.Series([Decimal("1.5")], dtype=pl.Object), ["value", "1.5"]),
    ],
)
def test_an_index_and_the_types_that_duckdb_refuses(table, expected):
    assert rows("FROM t", t=table)[-3:-1] == expected


def refusal(sql, **variables):
    with pytest.raises(LookError) as caught:
        rows(sql, **variables)
    return str(caught.value)


@pytest.mark.parametrize(
    ("common", "rare", "total"),
    [
        (Decimal(10), Decimal("0.49"), "1999980.98"),
        (10, 2.5, "1999985.0"),
        (10, 2**100, str(1999980 + 2**101)),
    ],
)
def test_two_values_in_200_000_decide_the_type(common, rare, total):
    values = [common] * 200_000
    values[77_777] = values[123_457] = rare
    assert rows("SELECT sum(v) FROM t", t=pd.DataFrame({"v": values}, dtype=object))[1] == total


def test_lists_and_dicts_keep_their_parts():
    records = [{"n": 1, "tags": ["a'", None]}, None, {"n": 2.5, "at": pd.Timestamp("2026-03-01")}]
    table = pd.DataFrame({"l": [[1, 2], np.array([4]), []], "d": records})
    sql = "SELECT sum(list_sum(l)), sum(d.n), max(d.tags[1]), max(year(d.at)) FROM t"
    assert rows(sql, t=table)[1] == "7 | 3.5 | a' | 2026"


class Loud:
    def __getattribute__(self, name):
        pytest.exit(f"the user's code ran, for {name}")


def cyclic():
    (found := []).append(found)
    return found


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pd.Series([1, "1"]), "mixes int and str"),
        (lambda: pd.Series([1, True]), "mixes bool and int"),
        (lambda: pd.Series([Decimal(1), 0.5]), "mixes Decimal and float"),
        (lambda: pd.Series([2**60 + 1, 0.5], dtype=object), "no float can hold"),
        (lambda: pd.Series([Decimal("1e40"), Decimal("0.1")]), "38 digits"),
        (lambda: pd.Series([1j, 2j]), "complex"),
        (lambda: pd.Series(["a", "\ud800"], dtype=object), "Unicode"),
        (lambda: pd.Series([{"a": 1, "A": 2}, {}]), "cannot tell apart"),
        (lambda: pd.Series([cyclic(), []]), "lists or dicts"),
        (lambda: pd.Series([None, None]).map(lambda _: [Loud()]), "Loud objects"),
        (lambda: pd.Series(pd.to_timedelta([1, 2])), "nanoseconds"),
        (lambda: pl.Series([object(), 1], dtype=pl.Object), "object objects"),
        (lambda: pl.Series([[1], [2]], dtype=pl.List(pl.Int128)), "Int128"),
        (lambda: pa.array([1, 2], pa.timestamp("ns", "UTC")), "nanoseconds"),
        (lambda: pa.array([[1], [2]], pa.list_(pa.duration("ns"))), "no type"),
    ],
)
def test_a_column_is_refused_by_name_and_only_where_it_is_used(make, words):
    odd = make()
    frame = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
    table = frame[type(odd).__module__.partition(".")[0]]({"n": [1, 2], "odd": odd})
    found = refusal("FROM t", t=table)
    assert 'the column "odd" of t' in found
    assert words in found
    assert rows("SELECT sum(n) FROM (SELECT * FROM t)", t=table)[1] == "3"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(odd) FROM t",
        "SELECT sum(odd) FROM t",
        "SELECT n FROM t WHERE odd = 1",
        "SELECT t FROM t",
        "SELECT #2 FROM t",
        "SELECT b FROM t AS u(a, b)",
        "SELECT count(*) FROM t NATURAL JOIN t AS u",
        "SELECT max(COLUMNS('o.*')) FROM t",
        "SELECT count(*) FROM t JOIN t AS u USING (odd)",
        "SELECT count(*) FROM (SELECT DISTINCT * FROM t)",
        "SUMMARIZE t",
        "PIVOT t ON n",
    ],
)
def test_every_way_to_use_a_column_reads_it_or_is_refused(sql):
    assert rows(sql, t=pd.DataFrame({"n": [1, 2], "odd": [1, 2]}))
    assert "mixes int and str" in refusal(sql, t=pd.DataFrame({"n": [1, 2], "odd": [1, "a"]}))


def test_a_cast_reads_the_text_of_mixed_values():
    table = pd.DataFrame({"v": [1, "n/a", 2.5, "4", None]})
    sql = "SELECT sum(TRY_CAST(v AS DOUBLE)), count(DISTINCT v::VARCHAR) FROM t"
    assert rows(sql, t=table)[1] == f"{pd.to_numeric(table.v, 'coerce').sum()} | 4"


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_labels_that_differ_in_case_are_never_read_for_each_other(make):
    table = make({"total": [1], "Total": [2]})
    assert "total is total_1, Total is Total_2" in refusal('SELECT sum("Total") FROM t', t=table)
    assert rows("SELECT sum(Total_2) AS total FROM t ORDER BY total", t=table)[2] == "2"


@pytest.mark.parametrize("convert", [lambda table: table, pl.from_pandas, pa.table])
def test_times_stay_in_their_own_zone(convert):
    east = pd.to_datetime(["2026-03-01 01:00"]).tz_localize("Asia/Tokyo")
    table = convert(pd.DataFrame({"east": east, "west": east.tz_convert("America/Lima")}))
    assert rows("SELECT east::DATE FROM t", t=table)[1] == "2026-03-01"
    assert rows("SELECT * EXCLUDE (east) FROM t", t=table)[2] == "2026-02-28 11:00:00-05"
    assert '"west" of t: its times are in America/Lima' in refusal("FROM t", t=table)
    sql = "SELECT hour(east), hour(west AT TIME ZONE 'America/Lima') FROM t WHERE east = west"
    assert rows(sql, t=table)[2] == "1 | 11"


@pytest.mark.parametrize(
    ("zone", "dtype"), [(timezone(timedelta(hours=-3)), None), (gettz("America/Bahia"), object)]
)
def test_other_kinds_of_zone(zone, dtype):
    times = pd.Series([datetime(2026, 3, 1, 23, tzinfo=zone)], dtype=dtype)
    assert rows("FROM t", t=times)[1] == "2026-03-01 23:00:00-03"


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"size": pd.Categorical(["L", "S"], ["S", "M", "L"], ordered=True)}),
        pl.DataFrame({"size": pl.Series(["L", "S"], dtype=pl.Enum(["S", "M", "L"]))}),
    ],
)
def test_categories_keep_their_order_and_are_not_compared_as_text(table):
    assert rows("SELECT size FROM t WHERE size <> 'M' ORDER BY 1", t=table)[1:3] == ["S", "L"]
    assert "enum_code" in refusal("FROM (SELECT size AS s FROM t) WHERE s > 'M'", t=table)
    assert rows("SELECT size FROM t WHERE enum_code(size) > 1", t=table)[1] == "L"


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_nan_is_a_value_outside_pandas(make):
    data, sql = {"x": [1.0, float("nan"), None]}, "SELECT count(x), sum(x), min(x) FROM t"
    assert rows(sql, t=pd.DataFrame(data))[1] == "1 | 1.0 | 1.0"
    assert rows(sql, t=make(data))[1] == "2 | nan | 1.0"
    assert "nullif" in refusal("SELECT max(x) FROM t", t=make(data))
    assert rows("SELECT max(nullif(x, 'NaN')) FROM t", t=make(data))[1] == "1.0"


def test_a_numeric_table_is_not_copied():
    table = pd.DataFrame(np.ones((10, 3)))
    ready = adapter_of(table).for_sql(table, Part())
    given = ready.source({str(n): ready.column(n).values for n in range(3)})
    assert all(np.shares_memory(given[str(n)].to_numpy(), table[n].to_numpy()) for n in range(3))


@pytest.mark.parametrize("sql", ["SUMMARIZE t", "DESCRIBE t", "PIVOT t ON city USING sum(n)"])
def test_other_ways_to_read(sql):
    assert "city" in "".join(found := rows(sql, t=pd.DataFrame(DATA))) or found[1] == "3"


def test_a_result_is_clipped_and_never_wrapped():
    wide = pd.DataFrame({f"c{n}": range(100) for n in range(40)}).assign(text="x" * 9000)
    found = rows("FROM t", t=wide)
    assert (len(found), found[1].count(" | ")) == (52, 40)
    assert found[1].endswith("x" * 200 + "…")
    assert "More than 50 rows" in found[-1]


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("DELETE FROM t", "only reads"),
        ("CREATE TABLE u AS FROM t", "only reads"),
        ("CREATE TABLE u AS PIVOT t ON city", "only reads"),
        ("COPY t TO 'out.csv'", "only reads"),
        ("ATTACH 'other.db'", "only reads"),
        ("SET enable_external_access = true", "only reads"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("FROM read_text('in.csv')", "cannot reach files"),
        ("FROM glob('*')", "cannot reach files"),
        ("FROM sql", "The tables are: t, lazy."),
        ("SELECT cty FROM t", "city"),
        ("SELEC 1", "syntax error"),
        ("SELECT range(200000000)", "literal sizes"),
        ("SELECT repeat(city, n * 1000000000) FROM t", "literal sizes"),
    ],
)
def test_bad_sql_gets_a_short_error(sql, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("a\n1\n")
    with pytest.raises(LookError) as caught:
        rows(sql, t=pd.DataFrame(DATA), lazy=pl.LazyFrame(DATA))
    assert words in str(caught.value)
    assert len(str(caught.value)) < 300
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_small_sizes_and_a_series_in_from_are_fine():
    assert rows("SELECT lpad(i::VARCHAR, 3, '0') FROM range(5, 1000000) r(i) LIMIT 1")[1] == "005"
