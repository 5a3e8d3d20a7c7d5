"""Looks at PostgreSQL, through psycopg or psycopg2, in a read-only transaction or savepoint."""

import math
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from ....core.look import LookError
from ....introspection.objects import derives_from
from ..query import MOST_ROWS, READ_CHARS
from .base import (
    BUSY,
    CLOSED,
    UNCOMMITTED,
    Canceller,
    Database,
    Lend,
    ParsedQuery,
    Rows,
    Table,
    tables_from,
)

_IDLE, _IN_TRANSACTION, _FAILED = 0, 2, 3  # libpq's states of a connection
_SPARE_SECONDS = 5  # after our own limit the server ends the query itself, should the kernel die
_SETTINGS = {
    "transaction_read_only": "on",
    "standard_conforming_strings": "on",  # so that a string ends where sqlglot took it to
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "datestyle": "ISO",
    # With these, the order of rows and the last digits of a sum vary from run to run.
    "max_parallel_workers_per_gather": "0",
    "synchronize_seqscans": "off",
}
# PostgreSQL makes every function with an effect declare itself volatile. These have none.
_HARMLESS = (
    "random", "gen_random_uuid", "clock_timestamp", "pg_sleep", "pg_relation_size", "pg_table_size",
    "pg_total_relation_size", "pg_indexes_size", "pg_database_size",
)  # fmt: skip
_VOLATILE = f"""SELECT proname::text, (pronargs > 0 AND pronargs - pronargdefaults <= 1)::text
FROM pg_catalog.pg_proc WHERE provolatile = 'v' AND prorettype <> 'trigger'::regtype
AND NOT 'internal'::regtype = ANY(proargtypes)
AND NOT (pronamespace = 'pg_catalog'::regnamespace AND proname IN {_HARMLESS})"""
_COLUMNS = """SELECT c.oid::regclass::text,
CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' WHEN 'f' THEN 'foreign table'
ELSE '' END, quote_ident(a.attname), format_type(a.atttypid, a.atttypmod)
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
AND n.nspname NOT IN ('pg_catalog', 'information_schema') AND NOT pg_is_other_temp_schema(n.oid)
AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
ORDER BY n.nspname, c.relname, a.attnum"""
_KEYS = """SELECT conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_catalog.pg_constraint
WHERE contype IN ('p', 'f') AND conparentid = 0 ORDER BY contype DESC, conname"""
_CANCEL = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = %s"

Run = Callable[[str], Rows]

_T = TypeVar("_T")


class Postgres(Database):
    dialect = "postgres"

    def __init__(self, lend: Lend) -> None:
        self._lend = lend

    def tables(self) -> list[Table]:
        def read(run: Callable[[str], Any]) -> list[Table]:
            return tables_from(run(_COLUMNS).values, run(_KEYS).values)

        return self._read(read, math.inf)

    def rows(self, statement: ParsedQuery, seconds: float) -> Rows:
        return self._read(lambda run: _fetch(run, statement), seconds)

    def _read(self, read: Callable[[Run], _T], seconds: float) -> _T:
        canceller, mark = Canceller(), f"goalplan look {uuid.uuid4().hex}"

        def work() -> _T:
            with self._lend() as connection, _rolled_back(connection) as run:
                run(_settings(mark, seconds))

                def cancellable(sql: str) -> Rows:
                    with canceller.by(lambda: _cancel(connection, mark)):
                        return run(sql)

                return read(cancellable)

        return canceller.run(work)


def _fetch(run: Run, statement: ParsedQuery) -> Rows:
    """Run a query as a subquery, so that the server cuts the result and refuses all else."""
    for function, takes_one in run(_VOLATILE).values:
        name = str(function).lower()
        if name in statement.called or (takes_one == "true" and name in statement.after_dots):
            raise LookError(
                f"query only reads, and {function}() is VOLATILE, so it may change something. "
                "Use run_python."
            )
    names = run(f"SELECT * FROM ({statement.text}) AS look LIMIT 0").names
    columns = [f"c{n}" for n in range(len(names))]
    texts = ", ".join(f"pg_catalog.left({column}::text, {READ_CHARS})" for column in columns)
    sql = f"SELECT {texts} FROM ({statement.text}) AS look({', '.join(columns)})"
    return Rows(names, run(f"{sql} LIMIT {MOST_ROWS + 1}").values)


@contextmanager
def _rolled_back(connection: Any) -> Iterator[Run]:
    """Yield a way to run SQL. Its locks, settings and errors all go with the rollback."""
    if connection.closed:
        raise LookError(CLOSED)
    state = connection.info.transaction_status
    if state == _FAILED:
        raise LookError("its open transaction has failed. Roll it back first.")
    if state not in (_IDLE, _IN_TRANSACTION):
        raise LookError(BUSY)
    driver = _Psycopg3(connection) if _is_psycopg3(connection) else _Psycopg2(connection)
    with driver.held():
        if state == _IDLE:
            driver.begin()
        elif driver.run("SHOW transaction_isolation").values == [("read committed",)]:
            driver.run("SAVEPOINT goalplan_look")
        else:  # a read would fix its snapshot, or could make its commit fail
            raise LookError(f"it has an open transaction above READ COMMITTED. {UNCOMMITTED}")
        try:
            yield driver.run
        finally:
            if state == _IDLE and not connection.closed:
                driver.roll_back()
            elif not connection.closed:
                driver.run("ROLLBACK TO goalplan_look")
                driver.run("RELEASE goalplan_look")


class _Psycopg3:
    """Runs SQL straight on libpq, past the user's factories, adapters and prepared statements."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    @contextmanager
    def held(self) -> Iterator[None]:
        lock = self._connection.lock
        if self._connection.info.pipeline_status or not lock.acquire(blocking=False):
            raise LookError(BUSY)
        try:
            yield
        finally:
            lock.release()

    def begin(self) -> None:
        self.run("BEGIN")

    def roll_back(self) -> None:
        self.run("ROLLBACK")

    def run(self, sql: str) -> Rows:
        encoding = self._connection.info.encoding

        def text(data: bytes | None) -> Any:
            return None if data is None else data.decode(encoding, "backslashreplace")

        result = self._connection.pgconn.exec_params(sql.encode(encoding), [])
        if result.error_message:
            raise LookError(text(result.error_message))
        columns = range(result.nfields)
        rows = [tuple(text(result.get_value(r, c)) for c in columns) for r in range(result.ntuples)]
        return Rows([text(result.fname(c)) for c in columns], rows)


class _Psycopg2:
    def __init__(self, connection: Any) -> None:
        self._connection, self._extensions = connection, sys.modules["psycopg2.extensions"]
        is_ready = connection.status == self._extensions.STATUS_READY
        self._begins_itself = is_ready and not connection.autocommit

    @contextmanager
    def held(self) -> Iterator[None]:
        if self._connection.async_:
            raise LookError("the connection is asynchronous, which a look cannot use.")
        yield

    def begin(self) -> None:
        if not self._begins_itself:
            self.run("BEGIN")

    def roll_back(self) -> None:
        if self._begins_itself:
            self._connection.rollback()
        else:
            self.run("ROLLBACK")

    def run(self, sql: str) -> Rows:
        with closing(self._extensions.cursor(self._connection)) as cursor:  # with no factory
            cursor.execute(sql)
            names = [column.name for column in cursor.description or ()]
            return Rows(names, cursor.fetchall() if names else [])


def _settings(mark: str, seconds: float) -> str:
    """Write the SQL that makes the rest of a transaction read-only, and exact."""
    values = {name: f"'{text}'" for name, text in (_SETTINGS | {"application_name": mark}).items()}
    if seconds < math.inf:  # or the user's own limit, if that is lower
        limit = round(1000 * (seconds + _SPARE_SECONDS))
        values["statement_timeout"] = (
            f"(SELECT least(nullif(setting::int, 0), {limit})::text FROM pg_catalog.pg_settings"
            " WHERE name = 'statement_timeout')"
        )
    calls = (f"pg_catalog.set_config('{name}', {value}, true)" for name, value in values.items())
    return f"SELECT {', '.join(calls)}"


def _cancel(connection: Any, mark: str) -> None:
    """Cancel from a second connection, by the name that our transaction bears.

    The drivers' own `cancel` holds up all of Python until the server answers. That is never, if it
    is out of reach, or behind an SSH tunnel that runs in this kernel.
    """
    info, is_new = connection.info, _is_psycopg3(connection)
    connect = sys.modules["psycopg" if is_new else "psycopg2"].connect
    login = {"host": info.host, "port": info.port, "password": info.password, "connect_timeout": 2}
    with closing(connect(info.dsn if is_new else connection.dsn, **login)) as other:
        other.cursor().execute(_CANCEL, [mark])


def _is_psycopg3(connection: Any) -> bool:
    return derives_from(type(connection), "psycopg.Connection")
