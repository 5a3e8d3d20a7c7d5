"""Looks at SQLite and DuckDB, directly and through SQLAlchemy. test_postgres.py has a server."""

import os
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from types import SimpleNamespace

import duckdb
import pandas as pd
import pytest
import sqlalchemy as sa
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite
from sqlalchemy.orm import DeclarativeBase, Session
from support.looker import Looks
from support.replies import call, code, say

from goalplan_magics.core.look import Look, LookError
from goalplan_magics.kernel.look import looker
from goalplan_magics.kernel.look.databases import sqlite
from goalplan_magics.kernel.look.databases.base import read_statement

SHOP = """
CREATE TABLE customers(id INTEGER PRIMARY KEY, "full name" TEXT);
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER REFERENCES customers(id), n INTEGER);
CREATE VIEW big AS SELECT id FROM orders WHERE n > 5;
INSERT INTO customers VALUES (1, 'Ann'), (2, 'Bo');
INSERT INTO orders VALUES (1, 1, 3), (2, 1, 7), (3, 2, 9);
"""
COUNT, INSERT = "SELECT count(*) FROM orders", "INSERT INTO orders VALUES (4, 2, 1)"
ENDLESS = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) "


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lite(path=":memory:", before="", **options):
    connection = sqlite3.connect(path, **options)
    connection.executescript(before + SHOP)
    return connection


def duck(path=":memory:"):
    connection = duckdb.connect(path)
    connection.execute(SHOP)
    return connection


def engine(url="sqlite://", **options):
    made = sa.create_engine(url, **options)
    with made.connect() as connection:
        connection.connection.executescript(SHOP)
    return made


KINDS = {
    "sqlite3 in memory": lite,
    "sqlite3 file": lambda: lite("shop.db"),
    "sqlite3 with a log": lambda: lite("shop.db", "PRAGMA journal_mode = WAL;"),
    "DuckDB in memory": duck,
    "DuckDB file": lambda: duck("shop.duckdb"),
    "engine in memory": engine,
    "engine with one connection": lambda: engine(poolclass=sa.StaticPool),
    "engine on a file": lambda: engine("sqlite:///shop.db"),
    "SQLAlchemy connection": lambda: engine().connect(),
    "session": lambda: Session(engine()),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_gives_rows_tables_and_keys(kind):
    looks = Looks(db=KINDS[kind]())
    sql = 'SELECT "full name", sum(n) AS n FROM orders o JOIN customers c ON c.id = customer'
    assert (
        looks.query(f"{sql} GROUP BY 1; -- each").text
        == "full name | n\nAnn | 10\nBo | 9\n(2 rows)"
    )
    heading, view, customers, orders = looks.inspect().split("\n")
    assert heading.endswith(", 3 tables and views")
    assert view == "big (view): id INTEGER"
    assert re.fullmatch(r'customers: id INTEGER, "full name" \w+; PRIMARY KEY ?\(id\)', customers)
    assert orders.endswith("; FOREIGN KEY (customer) REFERENCES customers(id)")
    assert looks.inspect("db.orders").split("\n")[1:] == [orders]


WRITES = [
    "DELETE FROM orders",
    "/* SELECT */ drop table orders",
    "SELECT 1; DELETE FROM orders",
    "SELECT ';' -- \n; DELETE FROM orders",
    "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone",
    "WITH one AS (SELECT 1) INSERT INTO orders SELECT 9, 1, 1",
    "SELECT * FROM (WITH u AS (UPDATE orders SET n = 0 RETURNING n) SELECT * FROM u) AS t",
    "SELECT * INTO copied FROM orders",
    "SELECT * FROM (SELECT * FROM orders FOR UPDATE) AS t",
    "CREATE TEMP TABLE copied AS SELECT * FROM orders",
    "REPLACE INTO orders VALUES (1, 1, 1)",
    "PRAGMA user_version = 3",
    "ATTACH 'new.db' AS new",
    "VACUUM INTO 'new.db'",
    "COPY (SELECT 1) TO 'new.csv'",
    "CALL checkpoint()",
    "EXPLAIN ANALYZE DELETE FROM orders",
    "DESCRIBE DELETE FROM orders",
    "SET search_path = other",
    "COMMIT",
    "NOTIFY channel",
    "INSTALL httpfs",
    "SELECT FROM WHERE (",
    "SELECT 'unclosed",
    "SELECT 1) AS a, (SELECT 2",
    'SELECT U&"set\\005fconfig"(1)',
    ";",
]


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres"])
def test_all_but_one_query_is_refused_in_silence(dialect, caplog):
    for sql in WRITES:
        with pytest.raises(LookError) as caught:
            read_statement(sql, dialect)
        assert len(str(caught.value)) < 250
        assert "\x1b" not in str(caught.value)
    assert caplog.records == []


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 'delete; drop' AS \"insert\" FROM orders WHERE id IN (1) -- update",
        "VALUES (1, 2)",
        "SELECT replace('a', 'a', 'b') UNION SELECT 'b';;",
        "WITH stats(a) AS (SELECT 1) SELECT CAST(a AS DECIMAL(9, 2)), rank() OVER () FROM stats",
        "SELECT count(*) FILTER (WHERE n > 3), coalesce(max(n), 0), ifnull(1, 2) FROM main.orders",
        "SELECT name FROM pragma_table_info('orders') WHERE name = 'n'",
    ],
)
@pytest.mark.parametrize("connect", [lite, duck])
def test_queries_that_only_look_like_more_are_run(connect, sql):
    assert len(Looks(db=connect()).rows(sql)) == 1


@pytest.mark.parametrize("kind", ["sqlite3 in memory", "sqlite3 file", "DuckDB file"])
@pytest.mark.parametrize("sql", ["DELETE FROM orders", "DROP VIEW big"])
def test_the_database_itself_refuses_a_write_that_the_parser_missed(kind, sql, monkeypatch):
    missed = read_statement("SELECT 1", "sqlite")._replace(text=sql)
    monkeypatch.setattr(
        "goalplan_magics.kernel.look.databases.looks.read_statement", lambda *_: missed
    )
    monkeypatch.setattr(
        "goalplan_magics.kernel.look.databases.duck.require_read_only", lambda *_: None
    )
    db = KINDS[kind]()
    assert re.search("read-?only", Looks(db=db).refusal(sql))
    assert db.execute("SELECT count(*) FROM big").fetchall() == [(2,)]


@pytest.mark.parametrize("connect", [lite, duck])
def test_an_endless_result_is_cut_and_an_endless_query_is_stopped(connect, monkeypatch):
    db = connect()
    looks = Looks(dbs={"shop": db})
    endless = f"{ENDLESS}SELECT n FROM r" if connect is lite else "FROM range(1000000000000)"
    db.execute(f"CREATE VIEW endless AS {endless}")
    assert "endless (view)" in looks.inspect("dbs['shop']")
    result = looks.query(endless, "dbs['shop']")
    assert (len(result.values), result.cut_from) == (51, ("dbs",))
    monkeypatch.setattr(looker, "SECONDS", 0.2)
    assert "took over 0.2 s" in looks.refusal(f"{ENDLESS}SELECT max(n) FROM r", "dbs['shop']")
    db.execute(INSERT)
    assert db.execute(COUNT).fetchall() == [(4,)]


@pytest.mark.parametrize("connect", [lite, duck, lambda: engine().connect()])
def test_a_closed_connection_says_so(connect):
    db = connect()
    db.close()
    assert "closed" in Looks(db=db).refusal(COUNT)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.startswith("sqlite3")])
def test_sqlite_is_read_with_its_uncommitted_rows_and_left_as_it_was(kind, monkeypatch):
    db, calls = KINDS[kind](), []
    db.executescript("""
        CREATE TEMP TABLE customers AS SELECT 'Cy' AS name; ATTACH ':memory:' AS "my other";
        CREATE TEMP VIEW few AS SELECT * FROM orders WHERE n < 5; CREATE TABLE "my other".t(a)""")
    db.execute(INSERT)
    db.create_function("mine", 0, lambda: calls.append("function"))
    db.row_factory, db.text_factory = (lambda _, row: row[0]), bytes
    half_read = db.execute("SELECT id FROM orders UNION ALL SELECT id FROM main.customers")
    assert half_read.fetchone() == 1
    db.set_progress_handler(lambda: calls.append("progress"), 1)
    looks = Looks(db=db)

    assert looks.rows("SELECT count(*), name FROM few, customers") == [("2", "Cy")]
    assert looks.rows('SELECT count(*) FROM "my other".t') == [("0",)]
    assert "temp.few (view): id" in looks.inspect()
    assert "no such function: mine" in looks.refusal("SELECT mine()")
    assert "not authorized" in looks.refusal("SELECT load_extension('x')")
    monkeypatch.setattr(looker, "SECONDS", 0.1)
    looks.refusal(f"{ENDLESS}SELECT max(n) FROM r")

    assert "function" not in calls
    calls.clear()
    assert half_read.fetchall() == [2, 3, 4, 1, 2]
    assert calls and db.text_factory is bytes
    db.rollback()
    assert db.execute(COUNT).fetchone() == 3


def test_a_transaction_that_has_only_begun_is_given_no_lock():
    db = lite("shop.db")
    db.execute("BEGIN")
    looks = Looks(db=db)
    assert looks.rows(COUNT) == [("3",)] and looks.inspect()
    with closing(sqlite3.connect("shop.db", timeout=0)) as other, other:
        other.execute(INSERT)
    assert db.in_transaction


def test_a_look_does_not_drop_the_lock_of_the_users_transaction():
    db = lite("shop.db")
    db.execute(INSERT)
    looks = Looks(db=db)
    assert looks.rows(COUNT, "shop.db") == [("3",)] and looks.read_file("shop.db")
    write = "import sqlite3; sqlite3.connect('shop.db', timeout=0).execute('BEGIN IMMEDIATE')"
    assert b"locked" in subprocess.run([sys.executable, "-c", write], capture_output=True).stderr


def test_what_is_too_large_to_copy_is_refused_with_its_cause(monkeypatch):
    monkeypatch.setattr(sqlite, "MOST_COPIED_BYTES", 1)
    assert "in no file" in Looks(db=lite()).refusal(COUNT)
    db = lite("shop.db")
    db.execute("BEGIN")
    assert Looks(db=db).rows(COUNT) == [("3",)]
    db.execute(INSERT)
    assert "open transaction" in Looks(db=db).refusal(COUNT)


def test_a_sqlite_connection_of_another_thread_or_busy_in_one():
    made, started, may_end = [], threading.Event(), threading.Event()
    db = lite(check_same_thread=False)
    db.create_function("wait", 0, lambda: started.set() or may_end.wait())
    thread = threading.Thread(target=lambda: (made.append(lite()), db.execute("SELECT wait()")))
    thread.start()
    started.wait()
    try:
        assert "same thread" in Looks(db=made[0]).refusal(COUNT)
        assert "busy" in Looks(db=db).refusal(COUNT)
    finally:
        may_end.set()
        thread.join()


def test_sqlite_values_are_exact():
    sql = "SELECT 0.1 + 0.2, 9223372036854775807, x'00ff', CAST(x'e9' AS TEXT), NULL, 1.0"
    expected = ("0.30000000000000004", "9223372036854775807", "x'00ff'", "\\xe9", None, "1.0")
    assert Looks(db=lite()).rows(sql) == [expected]


def test_a_broken_view_hides_no_other_table():
    db = lite(before="CREATE VIEW a AS SELECT * FROM gone;")
    assert "a (cannot be read: no such table: main.gone)" in Looks(db=db).inspect()
    assert "orders: id" in Looks(db=db).inspect()


@pytest.mark.parametrize(
    "make", [KINDS["sqlite3 file"], KINDS["sqlite3 with a log"], KINDS["DuckDB file"]]
)
def test_a_file_is_read_and_nothing_is_left_beside_it(make, tmp_path):
    make().close()
    [made] = tmp_path.iterdir()
    path = made.rename("50% #1.data")
    before, looks = path.stat().st_mtime_ns, Looks()
    assert looks.rows(COUNT, path.name) == [("3",)]
    assert "REFERENCES customers(id)" in looks.read_file(path.name)
    assert looks.query(f"{ENDLESS}SELECT n FROM r LIMIT 99", path.name).cut_from == (f"./{path}",)
    assert (os.listdir(), path.stat().st_mtime_ns) == ([path.name], before)


def test_a_file_that_changes_while_it_is_read_with_no_locks_is_refused(monkeypatch):
    KINDS["sqlite3 with a log"]().close()
    monkeypatch.setattr(sqlite, "_text", lambda _: os.utime("shop.db", (1, 1)))
    assert "changed the database" in Looks().refusal(COUNT, "shop.db")


def test_files_that_cannot_be_read_say_why(tmp_path):
    locking, opened = lite("shop.db"), duck("shop.duckdb")
    (tmp_path / "cut.db").write_bytes((tmp_path / "shop.db").read_bytes()[:5000])
    (tmp_path / "a.csv").write_text("a\n1\n")
    looks = Looks(con=locking, other=opened, frame=pd.DataFrame())
    for source, cause in {
        "cut.db": "malformed",
        "a.csv": "from 'a.csv'",
        "../shop.db": "outside",
        ".hidden.db": "dot",
        "shop.duckdb": "has it open",
        "missing.db": "The connections are: con, other.",
        "frame": "The connections are: con, other.",
    }.items():
        assert cause in looks.refusal(COUNT, source)
    assert not (tmp_path / "missing.db").exists()


def test_hundreds_of_tables_are_all_named_and_none_is_scanned():
    db = sqlite3.connect(":memory:")
    db.executescript("".join(f"CREATE TABLE t{n:03}(id PRIMARY KEY, a, b);" for n in range(500)))
    db.execute("VACUUM INTO 'wide.db'")
    read, looks = set(), Looks(db=db)
    db.set_authorizer(lambda *asked: read.add(asked[:2]) or sqlite3.SQLITE_OK)
    names = [f"t{n:03}" for n in range(500)]
    assert looks.inspect().split("\n")[1].split(", ") == names
    assert looks.inspect("db['T49']").count("PRIMARY KEY") == 10
    assert {table for action, table in read if action == sqlite3.SQLITE_READ} == {"sqlite_master"}
    with pytest.raises(LookError, match="Did you mean t499"):
        looks.inspect("db.tt499")

    paged, first = [], re.search(r"first_line (\d+)", looks.read_file("wide.db"))
    while first:
        text = looks.read_file("wide.db", int(first[1]))
        paged += re.findall(r"(?m)^(\w+): id", text)
        first = re.search(r"first_line (\d+)", text)
    assert paged == names


def test_duckdb_shows_its_temporary_tables_and_keeps_its_settings():
    db = duck()
    db.register("frame", pd.DataFrame({"a": [5]}))
    db.execute(
        "CREATE TEMP TABLE t AS SELECT 1.10::DECIMAL(30, 2) AS d; SET TimeZone = 'Asia/Tokyo'"
    )
    looks = Looks(db=db)
    sql = "SELECT a, d, [a], '2026-01-01 00:00:00Z'::TIMESTAMPTZ FROM frame, t"
    assert looks.rows(sql) == [("5", "1.10", "[5]", "2026-01-01 09:00:00+09")]
    assert "temp.t: d DECIMAL(30,2)" in looks.inspect()
    assert looks.rows("SELECT range % 40 FROM range(999) GROUP BY 1") == [
        (str(n),) for n in range(40)
    ]
    for sql in ("DESCRIBE orders", "SUMMARIZE orders", "PIVOT orders ON customer USING sum(n)"):
        assert len(looks.rows(sql)) == 3


def test_an_unfinished_duckdb_result_is_left_whole():
    db = duck()
    db.execute("CREATE SCHEMA other; USE other; CREATE TABLE orders AS SELECT 1")
    db.execute("FROM range(9000)").fetchone()
    result = Looks(db=db).query(COUNT)
    assert (result.values[1], "unfinished result" in result.text) == (("1",), True)
    assert "unfinished result" in Looks(db=db).inspect()
    assert len(db.fetchall()) == 8999


def test_an_open_duckdb_transaction_is_refused_and_can_still_commit():
    db = duck()
    db.execute(f"BEGIN; {INSERT}")
    assert "open transaction" in Looks(db=db).refusal("SELECT 'a'::INT")
    db.commit()
    assert Looks(db=db).rows(COUNT) == [("4",)]


def test_a_duckdb_connection_is_no_way_to_files_code_or_secrets(tmp_path):
    for name in ("a.csv", ".a.csv"):
        (tmp_path / name).write_text("word\nhidden\n")
    db = duck()
    db.execute("""CREATE SEQUENCE s; CREATE MACRO peek(p) AS TABLE FROM read_text(p);
        CREATE TABLE csv(a INT); CREATE VIEW mine AS FROM 'a.csv'""")
    db.create_function("python_of_mine", lambda: 1, [], "INTEGER")
    looks = Looks(db=db)
    for sql in (
        "FROM '.a.csv'",
        "FROM a.csv",
        "FROM $$a.csv$$",
        "SUMMARIZE 'a.csv'",
        "DESCRIBE 'a.csv'",
        "PIVOT 'a.csv' ON word",
        "FROM orders, LATERAL read_csv('a.csv')",
        "FROM orders WHERE 1 IN (FROM 'a.csv')",
        'FROM (WITH "a.csv" AS (SELECT 1) SELECT 1), "a.csv"',
        "FROM main.\"READ_TEXT\" /**/ ('a.csv')",
        "FROM query('FROM ''a.csv''')",
        "FROM query_table('a.csv')",
        "FROM glob('*')",
        "FROM read_parquet('a.csv') AS read_parquet(a)",
        "FROM peek('a.csv')",
        "FROM sqlite_scan('a.db', 't')",
        "FROM duckdb_secrets()",
        "FROM pragma_database_list",
        "SELECT current_setting('threads')",
        "SELECT ('s').nextval()",
        "SELECT setseed(0)",
        "SELECT python_of_mine()",
        "SELECT '10.0.0.1'::INET",
    ):
        assert re.search(
            "no table|own functions|only reads|an extension|be read", looks.refusal(sql)
        ), sql
    assert looks.rows("FROM mine") == [("hidden",)]
    assert db.execute("SELECT nextval('s')").fetchall() == [(1,)]


@pytest.mark.parametrize("pool", [sa.StaticPool, sa.SingletonThreadPool])
def test_an_engine_that_shares_one_connection_keeps_its_transaction(pool):
    made = engine(poolclass=pool)
    with made.connect() as theirs:
        theirs.exec_driver_sql(INSERT)
        assert Looks(db=made).rows(COUNT) == Looks(db=theirs).rows(COUNT) == [("4",)]
        theirs.commit()
        assert theirs.exec_driver_sql(COUNT).scalar() == 4


def test_an_engine_around_the_users_own_connection_keeps_its_transaction():
    db = lite()
    made = sa.create_engine("sqlite://", creator=lambda: db)
    made.connect().close()
    db.execute(INSERT)
    assert Looks(db=made).rows(COUNT) == [("4",)]
    assert db.in_transaction


def test_a_session_is_never_flushed_nor_begun():
    class Base(DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id = sa.Column(sa.Integer, primary_key=True)

    session = Session(engine("sqlite:///shop.db"))
    looks = Looks(db=session)
    assert looks.rows(COUNT) == [("3",)]
    assert not session.in_transaction() and session.bind.pool.checkedout() == 0
    session.add(Order(id=4))
    assert "not flushed" in looks.refusal(COUNT)
    session.flush()
    assert looks.rows(COUNT) == [("4",)]


def test_an_engine_does_not_make_its_missing_file():
    assert "no file typo.db" in Looks(db=sa.create_engine("sqlite:///typo.db")).refusal(COUNT)
    assert os.listdir() == []


class OtherDialect(SQLiteDialect_pysqlite):
    name, supports_statement_cache = "other", True


def test_a_dialect_with_no_read_only_mode_is_listed_and_not_queried():
    sa.dialects.registry.impls["other"] = lambda: OtherDialect
    looks = Looks(db=engine("other:///shop.db"))
    assert "cannot make other+pysqlite read-only" in looks.refusal(COUNT)
    assert "FOREIGN KEY (customer) REFERENCES customers(id)" in looks.inspect()
    assert "big (view)" in looks.inspect()


def test_what_each_source_needs_and_how_it_is_named():
    lite("shop.db").close()
    far = sa.create_engine("postgresql+psycopg://ann:s3@cret@db.invalid:6543/shop")
    held = SimpleNamespace(far=far)
    found = Looks(shop=sqlite3.connect("shop.db"), dbs={"a": duck()}, held=held).looker
    for look, word, name in [
        (Look("query", COUNT, source="shop"), "databases", "shop (SQLite ./shop.db)"),
        (Look("inspect", "dbs['a'].orders"), "databases", "dbs['a'] (DuckDB in memory)"),
        (Look("inspect", "held.far"), "databases", "held.far (PostgreSQL shop on db.invalid:6543)"),
        (Look("query", COUNT, source="dbs['missing']"), "databases", ""),
        (Look("query", COUNT, source="shop.db"), "files", ""),
        (Look("query", COUNT, source="missing.db"), "files", ""),
    ]:
        assert (found.needs(look, None), found.database_of(look)) == ({word}, name)
    for source in ("con", "postgresql://ann:hunter2@db.invalid/shop"):
        with pytest.raises(LookError, match=r"^(con|an address) is no.* are: shop\."):
            found.needs(Look("query", COUNT, source=source), None)


def test_an_address_is_inspected_without_its_password():
    looks = Looks(url=sa.make_url("postgresql://ann:pw7@db.invalid/shop"))
    assert "pw7" not in looks.inspect("url") + looks.inspect("url[2]")


def test_a_plan_looks_at_a_database_and_the_work_after_it_has_no_effects(kernel, server, tmp_path):
    KINDS["sqlite3 with a log"]().close()
    folder = kernel.value("__import__('os').getcwd()")
    kernel.ok(
        f"%cd -q {tmp_path}\nimport sqlalchemy as sa\ndb = sa.create_engine('sqlite:///shop.db')"
    )
    names = call("query", sql='SELECT "full name" FROM customers', source="db")
    server.script(call("inspect", name="db"), names, say("1. Count."))
    kernel.ok("%plan --yes count them")
    assert "REFERENCES customers" in server.seen[1].last
    assert "Ann\nBo" in server.seen[2].last
    server.script(names, code("x = len(str(db))", step=1), names, say("Done."))
    assert "shop.db" not in kernel.ok("%go --yes").text
    assert "shop.db" not in kernel.ok("%goalplan undo").text
    assert not kernel.value("'x' in globals()")
    kernel.ok(f"%cd -q {folder}")
