"""A kept query as Python that runs without this package."""

import ast
import sqlite3
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sqlalchemy
from pyarrow.dataset import dataset
from sqlalchemy.orm import Session
from support.looker import READS_RELATIONS

from goalplan_magics.core.work import KeptQuery, Piece
from goalplan_magics.keep.plain_cells import CellMaker
from goalplan_magics.keep.query_code import RUN_QUERY, sql_string
from goalplan_magics.kernel.look.query import run_query

DAYS = pd.date_range("2026-03-01 23:30", periods=2, tz="Asia/Tokyo")
FRAME = pd.DataFrame({"k": ["a", "b"], "v": [1.5, 7.0]})


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        FRAME.set_index("k"),
        FRAME.tail(1),
        FRAME.groupby("k").agg({"v": ["min", "max"]}),
        FRAME.groupby(["k", "v"]).size(),
        FRAME.assign(day=DAYS, month=pd.period_range("2026-01", periods=2, freq="M")),
        FRAME.assign(bin=pd.cut(FRAME.v, [0, 5, 10])),
        pl.from_pandas(FRAME.assign(day=DAYS)),
        pl.Series([1, 2]),
        pa.table(FRAME.assign(day=DAYS)),
        FRAME.assign(cents=[Decimal("0.49"), 10], huge=[2**100, None], parts=[[1], [2.5]]),
        FRAME.assign(K=pd.to_timedelta([40, 1], "D"), half=FRAME.v.astype("f2"), on=[1, None]),
        FRAME.assign(wait=pd.to_timedelta([90, None], "s")),
        FRAME.set_index("k", drop=False).assign(size=pd.Categorical([3, 1]), no=[None, "a"]),
        pl.DataFrame({"e": ["it's"], "n": [1]}, {"e": pl.Enum(["z", "it's"]), "n": pl.Int128}),
        pl.from_pandas(FRAME).lazy(),
        dataset(pa.table(FRAME)),
        pytest.param(duckdb.sql("SELECT 1 AS n"), marks=READS_RELATIONS),
    ],
    ids=range(18),
)
def test_the_plain_code_sees_a_table_as_the_look_did(table, capsys):
    sql = "SELECT COLUMNS(*)::VARCHAR FROM t"
    exec(f"{RUN_QUERY}\n_query({sql_string(sql)})", {"T": table, "t": 3})
    lines = [line for line in capsys.readouterr().out.split("\n") if line.startswith("│")]
    names, _, *rows = (tuple(cell.strip() for cell in line.split("│")[1:-1]) for line in lines)
    looked = run_query(sql, {"T": table}, str).values
    assert [names, *rows] == [tuple(cell or "NULL" for cell in row) for row in looked]


@pytest.mark.parametrize("sql", ['SELECT """a"""', "SELECT '\\d'", 'SELECT "a"', "SELECT '\r\0'"])
def test_no_sql_escapes_from_its_string(sql):
    (statement,) = ast.parse(sql_string(sql)).body
    assert statement.value.value.strip("\n") == sql


def exported(sql, source):
    cells = CellMaker().pieces([Piece(query=KeptQuery(sql, "", source))])
    return "\n".join(cell["source"] for cell in cells if cell["cell_type"] == "code")


@pytest.mark.parametrize("source", ["gone/a.db", "gone.xlsx", "print(1)", "a); print(1", "a\nb"])
def test_a_source_that_is_no_name_and_no_file_stays_text(source):
    assert exported("SELECT 1", source) == ""


def run_exported(connection, capsys):
    exec(exported("SELECT 'a%' AS k, ':b' AS v", "dbs['x']  # y"), {"dbs": {"x": connection}})
    return capsys.readouterr().out


@pytest.mark.parametrize("kind", ["sqlite3", "duckdb", "engine", "connection", "session"])
def test_the_plain_code_reads_each_kind_of_connection(kind, capsys):
    engine = sqlalchemy.create_engine("sqlite://")
    makers = {
        "sqlite3": lambda: sqlite3.connect(":memory:"),
        "duckdb": duckdb.connect,
        "engine": lambda: engine,
        "connection": engine.connect,
        "session": lambda: Session(engine),
    }
    connection = makers[kind]()
    assert run_exported(connection, capsys) == "k | v\na% | :b\n"
    if kind in ("connection", "session"):
        assert not connection.in_transaction()


@pytest.mark.slow
@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_the_plain_code_ends_only_a_transaction_that_it_began(postgres, driver, capsys):
    connection = __import__(driver).connect(postgres.url())
    assert run_exported(connection, capsys) == "k | v\na% | :b\n"
    assert connection.info.transaction_status == 0
    connection.cursor().execute("CREATE TABLE t (n int)")
    run_exported(connection, capsys)
    connection.commit()
    assert postgres.run("SELECT count(*) FROM t") == [(0,)]
    connection.close()
