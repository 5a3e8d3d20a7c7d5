"""`query` on lazy frames: polars plans, Arrow datasets and DuckDB relations."""

from contextlib import suppress
from datetime import date

import duckdb
import polars as pl
import psutil
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from support.looker import IS_OLD_DUCKDB, READS_RELATIONS, Looks

from goalplan_magics.core.look import LookError
from goalplan_magics.kernel.look import looker, query_tables
from goalplan_magics.kernel.look.query import run_query
from goalplan_magics.kernel.look.query_statement import SqlUsage
from goalplan_magics.kernel.look.query_tables import for_sql
from goalplan_magics.tables import arrow as arrow_adapter

SALES = pl.DataFrame(
    {
        "n": range(100),
        "city": ["Lima", "Quito", None, "Lima"] * 25,
        "day": [date(2026, 1 + n % 12, 1) for n in range(100)],
    }
)
RELATION = pytest.param("duckdb", marks=READS_RELATIONS)
KINDS = {
    "polars": pl.scan_parquet,
    "arrow": ds.dataset,
    "duckdb": lambda path: duckdb.read_parquet(path),
}


@pytest.fixture(params=["polars", "arrow", RELATION])
def lazy(request, tmp_path):
    SALES.write_parquet(path := str(tmp_path / "sales.parquet"))
    return KINDS[request.param](path)


def rows(sql, **variables):
    return run_query(sql, variables, str).values[1:]


def refusal(lazy):
    with pytest.raises(LookError, match="query cannot read t: ") as caught:
        rows("SELECT sum(n) FROM t", t=lazy)
    return str(caught.value)


def test_it_gives_what_the_computed_table_gives(lazy):
    sql = "SELECT a.city, sum(b.n), max(a.day) FROM t a JOIN t b USING (n) GROUP BY 1 ORDER BY 1"
    assert rows(sql, t=lazy) == rows(sql, t=SALES)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM t",
        "DESCRIBE t",
        "FROM t",
        "SELECT city FROM t LIMIT 3 OFFSET 60",
        "SELECT n FROM t ORDER BY n DESC LIMIT 3",
        "SELECT sum(n) FROM t WHERE n > 2.5 AND (city = 'Lima' OR n < 9) AND n > -1",
        "SELECT sum(n) FROM t WHERE day BETWEEN '2026-02-01' AND DATE '2026-03-01' AND n = '13'",
        "SELECT sum(n) FROM t WHERE NOT n > 5",
        "SELECT sum(n) FROM t WHERE n > (SELECT avg(n) FROM t) AND n < 70",
        "SELECT sum(n) FROM t WHERE city = 'lima' COLLATE NOCASE",
    ],
)
def test_what_is_pushed_down_changes_no_result(lazy, sql):
    assert rows(sql, t=lazy) == rows(sql, t=SALES)


def test_only_the_rows_and_columns_that_are_needed_are_computed(lazy):
    sql = "SELECT sum(n) FROM t WHERE n >= 88 AND day > DATE '2026-11-01'"
    table = for_sql(lazy, SqlUsage(sql).part_of("t", 51))
    assert len(table.column(0).values) == 1
    with suppress(ValueError):  # a relation leaves it out, and the others give nulls
        assert table.column(1).values[0] in (None, pa.scalar(None))


def test_a_plan_that_calls_python_or_writes_is_not_run(tmp_path):
    called, plan = tmp_path / "called", SALES.lazy()

    def mark(value):
        called.touch()
        return value

    assert "Python function" in refusal(plan.select(pl.col("n").map_elements(mark)))
    assert "Python function" in refusal(plan.map_batches(print))  # which pickle can name
    assert "writes a file" in refusal(plan.sink_csv(called, lazy=True))
    assert not called.exists()


def test_a_stream_is_not_used_up():
    connection, reader = duckdb.connect(), SALES.to_arrow().to_reader()
    assert "stream" in refusal(reader)
    assert ("cannot stop" if IS_OLD_DUCKDB else "stream") in refusal(connection.from_arrow(reader))
    assert reader.read_all().num_rows == 100


@READS_RELATIONS
def test_a_relation_is_read_only_where_that_changes_nothing():
    connection, calls = duckdb.connect(), []
    connection.create_function("mark", lambda n: calls.append(n) or n, ["BIGINT"], "BIGINT")
    connection.execute("CREATE SEQUENCE ids; CREATE VIEW numbered AS SELECT nextval('ids') AS n")
    connection.execute("CREATE VIEW marked AS SELECT mark(range) AS n FROM range(3)")
    assert "a Python function" in refusal(connection.sql("SELECT mark(1) AS n"))
    assert "calls mark()" in refusal(connection.sql("FROM marked"))
    assert "calls nextval()" in refusal(connection.view("numbered"))
    plain = connection.sql("SELECT 2::HUGEINT << 100 AS n, 'a'::ENUM('b', 'a') AS e")
    assert rows("SELECT n + 1, enum_code(e) FROM t", t=plain) == ((str(2**101 + 1), "1"),)
    connection.begin()
    assert "open transaction" in refusal(plain)
    assert (calls, connection.sql("SELECT nextval('ids')").fetchall()) == ([], [(1,)])


def test_too_much_of_one_is_refused(monkeypatch):
    for module in (arrow_adapter, query_tables):
        monkeypatch.setattr(module, "MOST_BYTES", 100)
    assert "Name fewer columns" in refusal(ds.dataset(pa.table({"n": range(100)})))
    assert IS_OLD_DUCKDB or "Name fewer columns" in refusal(
        duckdb.sql("FROM range(10000000000) r(n)")
    )


def endless(kind):
    if kind == "duckdb":
        return duckdb.sql("SELECT sum(hash(range)) AS n FROM range(10000000000000)")
    side = pl.LazyFrame({"n": range(1_000_000)})
    return side.join(side, how="cross").select((pl.col("n") * pl.col("n_right")).sum())


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["polars", RELATION])
def test_the_time_limit_ends_the_work(kind, monkeypatch):
    monkeypatch.setattr(looker, "SECONDS", 2)
    children = psutil.Process().children()
    assert "took over 2 s" in Looks(t=endless(kind)).refusal("FROM t", "")
    assert psutil.Process().children() == children


@pytest.mark.slow
def test_a_plan_cannot_fill_the_memory():
    side = pl.LazyFrame({"n": range(100_000)})
    assert "2 GB" in refusal(side.join(side, how="cross").sort("n", descending=True))
