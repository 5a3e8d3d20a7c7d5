"""`query`, `inspect` and `read_file` on a database: finding it, choosing its driver, and naming it.

No password is ever in a result or an error.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ....core.look import LookError, QueryResult
from ....core.text import MASK, Mask, one_line
from ....introspection.connections import (
    IN_MEMORY,
    database_at,
    databases_of,
    engine_of,
    is_alchemy,
    is_connection,
    is_psycopg,
)
from ....introspection.objects import derives_from
from ....masking import SHORTEST_SECRET
from ...folder import file_source
from ...run.stamps import Sampler
from ..files import allowed_path
from ..inspecting import Step, follow, read_place
from ..query import query_result
from .base import (
    CLOSED,
    Canceller,
    Database,
    ParsedQuery,
    Rows,
    Table,
    key_clauses,
    matching,
    overview,
    read_statement,
    sql_name,
    tables_page,
)
from .duck import Duck
from .postgres import Postgres
from .sqlite import Sqlite, require_idle

# The echo of the statement, which has our own SQL around it, and SQLAlchemy's link to its docs.
_NOISE = re.compile(r"^ERROR: +|\n+LINE \d+: .*\n *\^+|\s*\(Background on this error.*")
_ROOM_FOR_HEADING = 300
_KEPT_OUT: list[Any] = []  # of their pools, as to free one would roll it back
_PRODUCTS = {"postgresql": "PostgreSQL", "sqlite": "SQLite", "duckdb": "DuckDB"}
_LOGINS = ("psycopg.ConnectionInfo", "psycopg2.extensions.ConnectionInfo")
_SECRET_OPTION = re.compile(r"pass|pwd|token|secret|odbc_connect", re.IGNORECASE)


class Named(NamedTuple):
    """A connection, and how a look's name leads to it."""

    value: Any
    variable: str  # that the name starts with
    name: str  # of the value
    steps: list[Step]  # those that come after the value, as in `con.orders`


def query_database(
    sql: str, source: str, variables: Mapping[str, object], mask: Mask, seconds: float
) -> QueryResult:
    value, read = _find_source(source, variables)
    with _opened(value) as database:
        names, rows = database.rows(read_statement(sql, database.dialect), seconds)
    hide = hiding_passwords(value, SHORTEST_SECRET)  # a shorter one may be an ordinary value
    return query_result(names, rows, lambda text: mask(hide(text)), database.notes, [read])


def inspect_connection(named: Named, limit: int, mask: Mask) -> str:
    """List a connection's tables, or those that the steps after it name."""
    with _opened(named.value) as database:
        tables = sorted(database.tables())
    if named.steps:
        tables = matching(tables, ".".join(str(step.key) for step in named.steps))
        how = "For their columns and keys, give more of a name."
    else:
        how = f"For columns and keys, inspect {named.name}['a name, or a part of several']."
    listed = overview(tables, limit - _ROOM_FOR_HEADING, how)
    hide = hiding_passwords(named.value, SHORTEST_SECRET)
    lines = [*database.notes, f"{named.name}: {title_of(named.value)}, {listed}"]
    return mask(hide("\n".join(lines)))


def describe_file(path: Path, first_line: int, limit: int, mask: Mask) -> str:
    """List the tables of a SQLite or DuckDB file, a page at a time."""
    with _opened(path) as database:
        tables = sorted(database.tables())
    if first_line > 1:
        return mask(tables_page(tables, first_line, limit - _ROOM_FOR_HEADING))
    how = "Their columns and keys follow in this order, one table a line, from first_line 2."
    listed = overview(tables, limit - _ROOM_FOR_HEADING, how)
    return mask(f"{path.name}: a {database.dialect} database for query's source, {listed}")


@contextmanager
def _opened(value: Any) -> Iterator[Database]:
    """Yield the database, and turn any driver's error into a short one with no password."""
    try:
        yield _database(value)
    except Exception as error:
        cause = _NOISE.sub("", str(getattr(error, "orig", error))).strip() or type(error).__name__
        raise LookError(hiding_passwords(value)(cause)) from None


def _database(value: Any) -> Database:
    if isinstance(value, Path):
        return Duck(value) if Sampler().is_duckdb(str(value)) else Sqlite(value)
    if is_alchemy(value):
        return _database_behind(value)
    if is_psycopg(value):
        return Postgres(lambda: nullcontext(value))
    if derives_from(type(value), "sqlite3.Connection"):
        return Sqlite(lambda: nullcontext(value))
    return Duck(value)


# Finding the source, without touching a database


def reached_by(
    name: str, variables: Mapping[str, object], is_it: Callable[[object], bool] = is_connection
) -> Named | None:
    """Follow a name as far as its first connection, or other such value."""
    with suppress(LookError, KeyError):
        root, steps = read_place(name)
        value, so_far = variables[root], root
        while steps and not is_it(value):
            step = steps.pop(0)
            value, so_far = follow(value, [step]), f"{so_far}{step}"
        if is_it(value):
            return Named(value, root, so_far, steps)
    return None


def source_needs(source: str, variables: Mapping[str, object]) -> str:
    """Name the share word for a source. A missing key or file is told only after a yes."""
    if connection_named(source, variables):
        return "databases"
    if not os.path.lexists(source):
        if source.isidentifier() or "://" in source:
            raise _unknown(source, variables)
        with suppress(LookError):
            if read_place(source)[0] in variables:
                return "databases"
    allowed_path(source)
    return "files"


def _find_source(source: str, variables: Mapping[str, object]) -> tuple[Any, str]:
    """Return the connection or the path that `source` names, and its variable or file."""
    if named := connection_named(source, variables):
        return named.value, named.variable
    if not (path := allowed_path(source)).is_file():
        raise _unknown(source, variables)
    if not is_database_file(path):
        raise LookError(
            f"{source} is not a SQLite, DuckDB or Excel file, or it is damaged or encrypted. "
            f"For CSV, Parquet and JSON, leave source empty and write from '{source}'."
        )
    return path, file_source(path)


def is_database_file(path: Path) -> bool:
    return path.is_file() and Sampler().database_of(str(path)) == str(path)


def connection_named(source: str, variables: Mapping[str, object]) -> Named | None:
    named = reached_by(source, variables)
    return named if named and not named.steps else None


def _unknown(source: str, variables: Mapping[str, object]) -> LookError:
    names = ", ".join(name for name, value in variables.items() if is_connection(value))
    return LookError(
        f"{'an address' if '://' in source else source} is no connection and no file. "
        f"The connections are: {one_line(names, 600) or 'none'}. Those of sqlite3, DuckDB, "
        "SQLAlchemy and psycopg can be read. For the kernel's tables, leave source empty."
    )


# SQLAlchemy


def _database_behind(value: Any) -> Database:
    """Choose the driver for a SQLAlchemy engine, connection or session."""
    engine = engine_of(value)
    if engine.driver in ("psycopg", "psycopg2") and engine.name == "postgresql":
        return Postgres(partial(_lent, value))
    if engine.driver != "pysqlite" or engine.name != "sqlite":
        return _ListedOnly(engine)
    file, has_connected = database_at(engine.url), engine.dialect.server_version_info
    if os.path.isabs(file) and not (has_connected or os.path.exists(file)):
        raise LookError(f"there is no file {engine.url.database}.")  # to connect would make it
    return Sqlite(partial(_lent, value))


@contextmanager
def _lent(value: Any) -> Iterator[Any]:
    """Yield the driver's own connection: that of the user's transaction, or a pooled one."""
    if derives_from(type(value), "sqlalchemy.orm.Session"):
        if value.new or value.deleted or any(map(value.is_modified, value.dirty)):
            raise LookError("the session has changes that are not flushed. Flush or commit first.")
        value = value.connection() if value.in_transaction() else value.get_bind()
    if derives_from(type(value), "sqlalchemy.Connection"):
        if value.closed or value.invalidated:
            raise LookError(CLOSED)
        yield value.connection.dbapi_connection
    elif derives_from(type(value.pool), "sqlalchemy.StaticPool"):
        yield value.pool.connection.get_connection()  # the user may have it checked out
    else:
        pooled = value.raw_connection()
        try:
            yield pooled.dbapi_connection
        finally:
            _give_back(pooled)


def _give_back(pooled: Any) -> None:
    if getattr(pooled.dbapi_connection, "closed", False):
        pooled.invalidate()
    elif not getattr(pooled.dbapi_connection, "in_transaction", False):
        pooled.close()
    # It is the user's own, given to the engine as its `creator`, and `close` would roll back.
    elif close_as_it_is := getattr(pooled, "_close_special", None):
        close_as_it_is(transaction_reset=True)
    else:
        _KEPT_OUT.append(pooled)


class _ListedOnly(Database):
    """A database that we cannot hold read-only. SQLAlchemy's own catalogue queries are safe."""

    def __init__(self, engine: Any) -> None:
        self._engine = engine

    def tables(self) -> list[Table]:
        if not derives_from(type(self._engine.pool), "sqlalchemy.QueuePool", "sqlalchemy.NullPool"):
            raise LookError("its pool has no connection to spare. Use run_python.")
        return Canceller().run(self._reflected)

    def rows(self, statement: ParsedQuery, seconds: float) -> Rows:
        raise LookError(
            f"a look cannot make {self._engine.name}+{self._engine.driver} read-only, so it sends "
            "no SQL there. inspect lists its tables, and run_python can query it."
        )

    def _reflected(self) -> list[Table]:
        from sqlalchemy import inspect
        from sqlalchemy.engine import ObjectKind

        with self._engine.connect() as connection:
            inspector = inspect(connection)
            columns = inspector.get_multi_columns(kind=ObjectKind.ANY)
            views = inspector.get_view_names()
            primary, links = inspector.get_multi_pk_constraint(), inspector.get_multi_foreign_keys()
        tables = []
        for place, found in sorted(columns.items()):
            listed = [(sql_name(column["name"]), str(column["type"])) for column in found]
            keys = key_clauses(
                primary[place]["constrained_columns"] if place in primary else [],
                [
                    (link["constrained_columns"], link["referred_table"], link["referred_columns"])
                    for link in links.get(place, ())
                ],
            )
            kind = "view" if place[1] in views else ""
            tables.append(Table(sql_name(place[1]), kind, listed, keys))
        return tables


# Names and passwords


def title_of(connection: Any) -> str:
    """Name a connection's kind and its databases, as in "PostgreSQL shop on 10.0.0.5"."""
    product, places = "a database", []
    with suppress(Exception):  # it may be busy, or a session that is bound to nothing
        product = _product(connection)
        if derives_from(type(connection), "sqlite3.Connection"):
            require_idle(connection)
        places = [_place(database) for database in databases_of(connection)]
    return f"{_PRODUCTS.get(product, product)} {', '.join(dict.fromkeys(places))}".strip()


def _product(connection: Any) -> str:
    if is_alchemy(connection):
        return str(engine_of(connection).name)
    if is_psycopg(connection):
        return "postgresql"
    return "sqlite" if derives_from(type(connection), "sqlite3.Connection") else "duckdb"


def _place(database: str) -> str:
    if database == IN_MEMORY:
        return "in memory"
    if os.path.isabs(database):
        return file_source(database)
    if "://" not in database:  # what DuckDB has attached may be named by its login
        return "attached"
    after_login = database.partition("://")[2].rpartition("@")[2]
    host, _, name = after_login.partition("?")[0].rpartition("/")
    return f"{name} on {host or 'this machine'}".strip()


def is_address(value: object) -> bool:
    return derives_from(type(value), "sqlalchemy.URL", *_LOGINS)


def hiding_passwords(value: Any, shortest: int = 1) -> Mask:
    """Make a mask for the passwords of a connection, or of a library's object for an address."""
    passwords = sorted((each for each in _passwords(value) if len(each) >= shortest), key=len)
    if not passwords:
        return str
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, reversed(passwords)))})(?!\w)")
    return lambda text: pattern.sub(MASK, text)


def _passwords(value: Any) -> list[str]:
    with suppress(Exception):
        if is_psycopg(value):
            value = value.info
        elif is_alchemy(value):
            value = engine_of(value).url
        if is_address(value):
            query = getattr(value, "query", {})
            options = [str(text) for key, text in query.items() if _SECRET_OPTION.search(key)]
            # With an @ in a password, its end is taken for the start of the host's name.
            return [str(value.password or ""), (value.host or "").rpartition("@")[0], *options]
    return []
