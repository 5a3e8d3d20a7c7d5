"""Recognising database connections, and naming the databases that they lead to."""

import os
import sys
from contextlib import suppress
from typing import Any

from .objects import derives_from

IN_MEMORY = "a database in memory"

_ALCHEMY = ("sqlalchemy.Engine", "sqlalchemy.Connection", "sqlalchemy.orm.Session")
_PSYCOPG = ("psycopg.Connection", "psycopg2.extensions.connection")
_EMBEDDED = ("sqlite3.Connection", "duckdb.DuckDBPyConnection")


def is_database_library(package: str) -> bool:
    return package == "sqlalchemy" or is_driver(package.lstrip("_"))


def is_driver(package: str) -> bool:
    """Tell whether a package is a database driver. PEP 249 has each declare its `paramstyle`."""
    return "paramstyle" in getattr(sys.modules.get(package), "__dict__", ())


def is_connection(value: object) -> bool:
    return derives_from(type(value), *_EMBEDDED, *_ALCHEMY, *_PSYCOPG)


def is_alchemy(value: object) -> bool:
    return derives_from(type(value), *_ALCHEMY)


def is_psycopg(value: object) -> bool:
    return derives_from(type(value), *_PSYCOPG)


def engine_of(value: Any) -> Any:
    """Find the engine of one of SQLAlchemy's sessions, connections or engines."""
    is_session = derives_from(type(value), "sqlalchemy.orm.Session")
    return (value.get_bind() if is_session else value).engine


def databases_of(value: Any) -> list[str]:
    """Name the databases behind a connection, cursor, engine or session. Other values have none."""
    kind = type(value)
    with suppress(Exception):  # it may be closed, or another thread's
        if derives_from(kind, "sqlite3.Connection", "sqlite3.Cursor"):
            files = sqlite_files(getattr(value, "connection", value))
            return [file or IN_MEMORY for schema, file in files.items() if schema != "temp"]
        if derives_from(kind, "duckdb.DuckDBPyConnection"):
            with value.cursor() as other:  # which leaves its open result and transaction alone
                rows = other.execute("SELECT path FROM duckdb_databases() WHERE NOT internal")
                return [path or IN_MEMORY for (path,) in rows.fetchall()]
        if is_alchemy(value):
            return [database_at(engine_of(value).url)]
        if is_psycopg(value):
            return [_on_server("postgresql", value.info.host, value.info.port, value.info.dbname)]
    return []


def database_at(url: Any) -> str:
    """Name the database at one of SQLAlchemy's addresses, with no user or password."""
    if url.get_backend_name() not in ("sqlite", "duckdb"):
        return _on_server(url.get_backend_name(), url.host, url.port, url.database)
    if url.database in (None, "", ":memory:") or url.query.get("mode") == "memory":
        return IN_MEMORY
    return os.path.realpath(str(url.database).removeprefix("file:"))


def sqlite_files(connection: Any) -> dict[str, str]:
    """Give the file of each schema, which is empty for one that has none."""
    return {schema: file for _, schema, file in sqlite_rows(connection, "PRAGMA database_list")}


def sqlite_rows(connection: Any, sql: str) -> list[Any]:
    """Run SQL of ours on the user's connection, past its row and text factories."""
    factory, connection.text_factory = connection.text_factory, str
    try:
        return list(sys.modules["sqlite3"].Cursor(connection).execute(sql))
    finally:
        connection.text_factory = factory


def _on_server(kind: str, host: str | None, port: int | None, name: str | None) -> str:
    host = (host or "").rpartition("@")[2]  # an @ in a password puts its end before the host
    return f"{kind}://{host}:{port}/{name or ''}" if port else f"{kind}://{host}/{name or ''}"
