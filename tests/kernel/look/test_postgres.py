"""Looks at a real PostgreSQL, through psycopg, psycopg2 and SQLAlchemy."""

import select
import socket
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

import psycopg
import psycopg2
import psycopg2.extras
import pytest
import sqlalchemy as sa
from sqlalchemy.orm import Session
from support.looker import Looks
from support.postgres import PASSWORD
from support.replies import call, say
from support.server import wait_until

from goalplan_magics.core.look import Look, LookError
from goalplan_magics.kernel.look import looker
from goalplan_magics.kernel.look.databases import looks as database_looks
from goalplan_magics.kernel.look.databases.base import read_statement

pytestmark = pytest.mark.slow

SHOP = """
CREATE TABLE customers(id serial PRIMARY KEY, "Name" text);
CREATE SCHEMA sales;
CREATE TABLE sales.orders(id int, customer int REFERENCES customers, total numeric(12, 2),
    PRIMARY KEY (id, customer));
CREATE VIEW big AS SELECT id FROM sales.orders WHERE total > 5;
CREATE SEQUENCE tickets;
CREATE VIEW next_ticket AS SELECT nextval('tickets');
INSERT INTO customers("Name") VALUES ('Ann'), ('Bo');
INSERT INTO sales.orders VALUES (1, 1, 0.49), (2, 2, 10);
"""
COUNT, INSERT = "SELECT count(*) FROM customers", "INSERT INTO customers VALUES (9, 'Cy')"
STATE = f"SELECT is_called, ({COUNT}), (SELECT count(*) FROM sales.orders) FROM tickets"
SLEEP = "SELECT pg_sleep(3600)"
SLEEPERS = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
DELETE = "WITH gone AS (DELETE FROM sales.orders RETURNING *) SELECT * FROM gone"
DRIVERS = {"psycopg": psycopg.connect, "psycopg2": psycopg2.connect}


@pytest.fixture
def shop(postgres):
    postgres.run(SHOP)
    return postgres


@pytest.fixture(params=DRIVERS)
def driver(request):
    return request.param


@pytest.fixture
def db(shop, driver):
    with closing(DRIVERS[driver](shop.url())) as connection:
        yield connection


@pytest.fixture(params=["driver", "autocommit", "engine", "connection", "session"])
def any_db(request, db, shop, driver):
    if request.param in ("driver", "autocommit"):
        db.autocommit = request.param == "autocommit"
        yield db
        return
    engine = sa.create_engine(shop.url(driver), pool_size=1)
    with engine.connect() if request.param == "connection" else Session(engine) as made:
        yield engine if request.param == "engine" else made
    assert engine.pool.checkedout() == 0
    engine.dispose()


def run(db, sql):
    """As the user would."""
    if isinstance(db, sa.Engine):
        with db.connect() as connection:
            return run(connection, sql)
    if isinstance(db, sa.Connection | Session):
        return db.execute(sa.text(sql)).fetchall()
    with db.cursor() as cursor:
        cursor.execute(sql)
        return cursor.description and cursor.fetchall()


def test_it_is_read_and_writes_and_sleeps_leave_it_unchanged(any_db, shop, monkeypatch):
    looks = Looks(db=any_db)
    assert looks.rows("SELECT sum(total), '100%' FROM sales.orders;") == [("10.49", "100%")]
    assert looks.inspect().split("\n") == [
        f"db: PostgreSQL shop on 127.0.0.1:{shop.port}, 4 tables and views",
        "big (view): id integer",
        'customers: id integer, "Name" text; PRIMARY KEY (id)',
        "next_ticket (view): nextval bigint",
        "sales.orders: id integer, customer integer, total numeric(12,2); "
        "PRIMARY KEY (id, customer); FOREIGN KEY (customer) REFERENCES customers(id)",
    ]
    assert "nextval() is VOLATILE" in looks.refusal("SELECT nextval('tickets')")
    assert "read-only transaction" in looks.refusal("SELECT * FROM next_ticket")
    assert "takes no DELETE" in looks.refusal(DELETE)
    monkeypatch.setattr(looker, "SECONDS", 0.5)
    assert "took over 0.5 s" in looks.refusal(SLEEP)
    assert shop.run(SLEEPERS) == [(0,)]
    assert shop.run("SELECT pid FROM pg_stat_activity WHERE state LIKE 'idle in%'") == []
    assert shop.run(STATE) == [(False, 2, 2)]
    assert run(any_db, f"{INSERT} RETURNING id") == [(9,)]


def test_the_server_itself_refuses_a_write_that_the_parser_missed(db, shop, monkeypatch):
    missed = read_statement("SELECT 1", "postgres")._replace(text=DELETE)
    monkeypatch.setattr(database_looks, "read_statement", lambda *_: missed)
    assert "data-modifying" in Looks(db=db).refusal(DELETE)
    assert shop.run(STATE) == [(False, 2, 2)]


def test_an_open_transaction_is_read_inside_and_goes_on(db, shop, monkeypatch):
    run(db, f"{INSERT}; CREATE TEMP TABLE mine AS SELECT 7 AS n; SET LOCAL datestyle = 'German'")
    run(db, "DECLARE half CURSOR FOR SELECT generate_series(1, 3); MOVE 1 IN half")
    run(db, "PREPARE kept AS SELECT 1")
    state = """SELECT (SELECT array_agg(setting ORDER BY name) FROM pg_settings),
        (SELECT count(*) FROM pg_locks WHERE relation = 'sales.orders'::regclass)"""
    before, looks = run(db, state), Looks(db=db)

    sql = "SELECT count(*), n, date '2026-03-01' FROM customers, mine, big GROUP BY n"
    assert looks.rows(sql) == [("3", "7", "2026-03-01")]
    assert "mine: n integer" in looks.inspect()
    assert looks.refusal("SELECT 1 / 0") == "division by zero"
    assert "read-only transaction" in looks.refusal("SELECT * FROM next_ticket")
    monkeypatch.setattr(looker, "SECONDS", 0.3)
    looks.refusal(SLEEP)

    assert run(db, state) == before
    assert (run(db, "FETCH ALL half"), run(db, "EXECUTE kept")) == ([(2,), (3,)], [(1,)])
    run(db, "DELETE FROM sales.orders")
    assert shop.run(STATE) == [(False, 2, 2)]
    db.commit()
    assert shop.run(STATE) == [(False, 3, 0)]


def test_a_failed_strict_busy_or_closed_connection_says_so(db, shop):
    looks = Looks(db=db)
    with suppress(Exception):
        run(db, "SELECT 1 / 0")
    assert "has failed" in looks.refusal(COUNT)
    assert db.info.transaction_status == 3
    db.rollback()

    run(db, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
    assert "open transaction" in looks.refusal(COUNT)
    db.rollback()

    def sleep():
        with suppress(Exception):
            run(db, SLEEP)

    thread = threading.Thread(target=sleep)
    thread.start()
    wait_until(lambda: shop.run(SLEEPERS) == [(1,)])
    assert "busy" in looks.refusal(COUNT)
    assert shop.run(SLEEPERS) == [(1,)]
    db.cancel()
    thread.join()

    db.close()
    assert "closed" in looks.refusal(COUNT)


def test_a_transaction_that_was_ended_behind_the_drivers_back_is_still_read_only(db, shop):
    run(db, "COMMIT")
    assert "read-only transaction" in Looks(db=db).refusal("SELECT * FROM next_ticket")
    assert db.info.transaction_status == 0


def test_what_a_read_only_transaction_would_allow_is_refused(db, shop):
    shop.run("CREATE FUNCTION refund(int) RETURNS int LANGUAGE sql AS 'SELECT 1'")
    shop.run("CREATE FUNCTION tax(int) RETURNS int LANGUAGE sql STABLE AS 'SELECT 2'")
    looks = Looks(db=db)
    for expression in (
        "set_config('transaction_read_only', 'off', false)",
        "pg_advisory_lock(1)",
        'pg_catalog."pg_advisory_lock" /**/ (1)',
        "(1::bigint).pg_advisory_lock",
        "pg_terminate_backend(pg_backend_pid())",
        "lo_create(0)",
        "pg_read_file('PG_VERSION')",
        "pg_notify('a', 'b')",
        "query_to_xml('SELECT pg_advisory_lock(1)', true, true, '')",
        "pg_stat_reset()",
        "refund(1)",
    ):
        assert "VOLATILE" in looks.refusal(f"SELECT {expression}")
    sql = "SELECT tax(1), 'nextval(1)' AS refund FROM customers TABLESAMPLE system (100)"
    assert len(looks.rows(f"{sql} ORDER BY random()")) == 2


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1 -- \r) AS a; COMMIT; DELETE FROM sales.orders; SELECT * FROM (SELECT 1\n, 2",
        "SELECT '\\', ') AS a; COMMIT; DELETE FROM sales.orders; --'",
        "SELECT E'\\'' /* /* */ */, $a$'$a$, ') AS a; COMMIT; DELETE FROM sales.orders; --'",
    ],
)
def test_a_second_statement_cannot_hide_in_a_string_or_a_comment(db, shop, sql):
    run(db, "SET standard_conforming_strings = off")
    with suppress(LookError):
        Looks(db=db).query(sql)
    assert shop.run(STATE) == [(False, 2, 2)]


def test_values_are_the_servers_own_text_whatever_the_factories(shop):
    sql = """SELECT 12345678901234567890.10, 0.1::float8 + 0.2, '\\x00ff'::bytea, ARRAY[1, NULL],
        '{"a": 1.10}'::jsonb, timestamptz '2026-01-01 00:00Z', 'infinity'::date, 'é', NULL"""
    expected = ("12345678901234567890.10", "0.30000000000000004", "\\x00ff", "{1,NULL}")
    expected += ('{"a": 1.10}', "2026-01-01 09:00:00+09", "infinity", "é", None)
    options = "-c timezone=Asia/Tokyo -c extra_float_digits=0 -c bytea_output=escape"
    for db in (
        psycopg.connect(shop.url(), options=options, row_factory=psycopg.rows.dict_row),
        psycopg2.connect(shop.url(), psycopg2.extras.RealDictConnection, options=options),
    ):
        with closing(db):
            assert Looks(db=db).rows(sql) == [expected]


def test_only_what_is_shown_leaves_the_server(db):
    looks = Looks(db=db)
    result = looks.query("SELECT generate_series(1, 1e15::bigint) AS a, repeat('x', 99999) AS a")
    assert (result.values[0], len(result.values), result.cut_from) == (("a", "a"), 51, ("db",))
    assert len(result.values[1][1]) == 4000
    sql = "SELECT n FROM generate_series(1, 99999) AS n ORDER BY n DESC"
    assert looks.rows(sql) == [(str(99999 - n),) for n in range(50)]


def test_inspect_touches_none_of_hundreds_of_tables(db, shop):
    shop.run("".join(f"CREATE TABLE t{n}(id int PRIMARY KEY);" for n in range(500)))
    tables = ", ".join(["customers", "sales.orders", *(f"t{n}" for n in range(500))])
    with psycopg.connect(shop.url()) as other:
        other.execute(f"LOCK {tables}")  # so that a look at any of them would wait
        assert "504 tables and views" in Looks(db=db).inspect()
        assert "REFERENCES customers(id)" in Looks(db=db).inspect("db.sales.orders")


def test_no_password_is_in_an_error_a_result_or_the_question(shop, driver):
    wrong = sa.create_engine(shop.url(driver).replace(PASSWORD, "analyst"))
    assert "authentication failed" in (error := Looks(db=wrong).refusal(COUNT))
    assert "analyst" not in error
    shop.run(f"CREATE TABLE logins AS SELECT 'password={PASSWORD}' AS address")
    with closing(DRIVERS[driver](shop.url())) as db:
        looks = Looks(db=db)
        told = looks.query("SELECT * FROM logins").text + looks.refusal(COUNT, "db.dsn")
        told += looks.refusal("SELECT address::int FROM logins")
        told += looks.looker.database_of(Look("inspect", "db"))
        told += Looks(info=db.info).inspect("info.password")
        assert PASSWORD not in told
        with pytest.raises(LookError, match="attributes are not shown"):
            looks.inspect("db.info.password")


def test_an_engine_whose_connection_has_died_gets_a_new_one(shop, driver):
    engine = sa.create_engine(shop.url(driver))
    shop.run(f"SELECT pg_terminate_backend({run(engine, 'SELECT pg_backend_pid()')[0][0]}, 9000)")
    assert "connection" in Looks(db=engine).refusal(COUNT)
    assert Looks(db=engine).rows(COUNT) == [("2",)]
    engine.dispose()


@contextmanager
def relay(database):
    """Yield the database behind a tunnel in this process, and an event that lets bytes through."""
    is_open = threading.Event()
    is_open.set()

    def carry(client):
        with client, socket.create_connection(("127.0.0.1", database.port)) as server:
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(65536):
                is_open.wait()
                (server if ready is client else client).sendall(data)

    def carry_quietly(client):
        with suppress(OSError):
            carry(client)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(
                    target=carry_quietly, args=listener.accept()[:1], daemon=True
                ).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield replace(database, port=listener.getsockname()[1]), is_open
        finally:
            is_open.set()


def test_a_server_that_stops_answering_does_not_hold_the_kernel(shop, driver, monkeypatch):
    monkeypatch.setattr(looker, "SECONDS", 0.5)
    with relay(shop) as (far, is_open), closing(DRIVERS[driver](far.url())) as db:
        looks = Looks(db=db, engine=sa.create_engine(far.url(driver), poolclass=sa.NullPool))

        assert "took over" in looks.refusal(SLEEP)

        def cut_off():
            wait_until(lambda: shop.run(SLEEPERS) == [(1,)])
            is_open.clear()

        threading.Thread(target=cut_off).start()
        assert "no answer" in looks.refusal(SLEEP)
        assert "busy" in looks.refusal(COUNT)
        assert "no answer" in looks.refusal(COUNT, "engine")
        wait_until(lambda: shop.run(SLEEPERS) == [(0,)])  # by the server's own limit
        is_open.set()
        wait_until(lambda: db.info.transaction_status == 0)
        assert run(db, COUNT) == [(2,)]


@pytest.mark.parametrize(
    "connect", ["sqlalchemy.create_engine", "psycopg.connect", "psycopg2.connect"]
)
def test_in_a_kernel_with_the_real_limit_and_with_stop(kernel, server, shop, connect):
    library = connect.partition(".")[0]
    url = shop.url("psycopg" if library == "sqlalchemy" else "")
    kernel.ok(f"import {library}\ndb = {connect}({url!r})")
    asked = ("SELECT nextval('tickets')", DELETE, SLEEP, 'SELECT max("Name") FROM customers')
    looks = [call("query", sql=sql, source="db") for sql in asked]
    server.script(call("inspect", name="db"), *looks, say("1. Greet Bo."))
    kernel.ok("%plan --yes greet the last customer")
    listed, *refused, found = server.seen[-1].results
    assert "REFERENCES customers(id)" in listed and "Bo" in found
    assert all(result.startswith("No result") for result in refused)
    assert "took over 10 s" in refused[-1]

    server.script(looks[2], looks[3], say("Bo."))
    cell = kernel.start("%ask --yes and now?")
    kernel.until(lambda: shop.run(SLEEPERS) == [(1,)])
    kernel.interrupt()
    assert kernel.finish(cell).error_name == "KeyboardInterrupt"
    assert shop.run(SLEEPERS) == [(0,)]
    kernel.ok("%ask --yes go on")
    assert "Bo" in server.seen[-1].last
    assert shop.run(STATE) == [(False, 2, 2)]
    assert not any(PASSWORD in seen.text for seen in server.seen)
