"""`query`, on real DuckDB."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from goalplan_magics.analysis.tables import adapter_of
from goalplan_magics.core.look import LookError
from goalplan_magics.kernel.look.query import run_query

DATA = {"city": ["Lima", "Lima", None], "n": [1, 2, 4]}


def rows(sql, **variables):
    return run_query(sql, variables, str).text.split("\n")


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_each_library_gives_the_same_rows(make):
    sql = "SELECT city, sum(a.n) AS n FROM sales a JOIN SALES b USING (n, city) GROUP BY 1;"
    assert rows(sql, sales=make(DATA)) == ["city | n", "Lima | 3", "(1 rows)"]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (pd.DataFrame(DATA).set_index("city")[:1], ["n | city", "1 | Lima"]),
        (pd.DataFrame(DATA)[2:], ["city | n | index", "NULL | 4 | 2"]),
        (
            pd.DataFrame(DATA).groupby(["city", "n"]).size()[:1],
            ["value | city | n", "1 | Lima | 1"],
        ),
        (pd.DataFrame({"a": [1], "A": [2], 3: [3]}), ["a | A_2 | 3", "1 | 2 | 3"]),
        (pd.DataFrame(DATA).agg({"n": ["sum"]}), ["n | index", "7 | sum"]),
        (pd.DataFrame({("n", "sum"): [7]}), ["n_sum", "7"]),
        (pd.DataFrame({"m": pd.period_range("2026-03", periods=1, freq="M")}), ["m", "2026-03"]),
        (pd.DataFrame({"bin": pd.cut([3], [0, 5])}), ["bin", "(0, 5]"]),
        (pd.DataFrame({"z": [1j], "s": pd.arrays.SparseArray([2])}), ["z | s", "1j | 2"]),
        (pd.DataFrame({"big": np.ones(1, ">i4"), "l": [[1, "a"]]}), ["big | l", "1 | [1, 'a']"]),
        (pd.DataFrame({"s": [" x|y"], "t": ["NULL"]}), ["s | t", "' x|y' | 'NULL'"]),
        (pl.Series("p", [object()], dtype=pl.Object), ["p", "<object>"]),
    ],
)
def test_an_index_and_the_types_that_duckdb_refuses(table, expected):
    assert rows("FROM t", t=table)[-3:-1] == expected


def test_times_stay_in_their_own_zone():
    late = pd.DataFrame({"at": pd.to_datetime(["2026-03-01 01:00"]).tz_localize("Asia/Tokyo")})
    assert rows('SELECT "at"::DATE FROM t', t=late)[1] == "2026-03-01"
    both = late.assign(other=late["at"].dt.tz_convert("America/Lima"))
    assert rows("FROM t", t=both)[0] == "(Times with a zone are in UTC here.)"


def test_a_numeric_table_is_not_copied():
    table = pd.DataFrame(np.ones((10, 3)))
    given = adapter_of(table).for_sql(table).source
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
        ("FROM 'in.csv'", "cannot reach files"),
        ("FROM read_text('in.csv')", "cannot reach files"),
        ("FROM glob('*')", "cannot reach files"),
        ("FROM sql", "The tables are: t. Lazy frames are not computed here: lazy."),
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
