"""SQLAlchemy: reaching the driver's connection behind an engine, a connection or a session."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ....core.look import LookError
from ....introspection.connections import database_at, engine_of
from ....introspection.objects import derives_from
from .catalogue import Table, keys_written, written
from .postgres import Postgres
from .reading import CLOSED, Canceller, Database, Rows
from .sqlite import Sqlite
from .statements import Statement

_KEPT_OUT: list[Any] = []  # of their pools, as to free one would roll it back


def database_behind(value: Any) -> Database:
    engine = engine_of(value)
    if engine.driver in ("psycopg", "psycopg2") and engine.name == "postgresql":
        return Postgres(partial(_lent, value))
    if engine.driver != "pysqlite" or engine.name != "sqlite":
        return _Other(engine)
    file, has_connected = database_at(engine.url), engine.dialect.server_version_info
    if os.path.isabs(file) and not (has_connected or os.path.exists(file)):
        raise LookError(f"there is no file {engine.url.database}.")  # to connect would make it
    return Sqlite(partial(_lent, value))


@contextmanager
def _lent(value: Any) -> Iterator[Any]:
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


class _Other(Database):
    """A database that we cannot hold read-only. SQLAlchemy's own catalogue queries are safe."""

    def __init__(self, engine: Any) -> None:
        self._engine = engine

    def tables(self) -> list[Table]:
        if not derives_from(type(self._engine.pool), "sqlalchemy.QueuePool", "sqlalchemy.NullPool"):
            raise LookError("its pool has no connection to spare. Use run_python.")
        return Canceller().run(self._reflected)

    def rows(self, statement: Statement, seconds: float) -> Rows:
        raise LookError(
            f"a look cannot make {self._engine.name}+{self._engine.driver} read-only, so it sends "
            "no SQL there. inspect lists its tables, and run_python can query it."
        )

    def _reflected(self) -> list[Table]:
        from sqlalchemy import inspect
        from sqlalchemy.engine import ObjectKind

        with self._engine.connect() as connection:
            inspector = inspect(connection)
            columns, views = (
                inspector.get_multi_columns(kind=ObjectKind.ANY),
                inspector.get_view_names(),
            )
            primary, links = inspector.get_multi_pk_constraint(), inspector.get_multi_foreign_keys()
        tables = []
        for place, found in sorted(columns.items()):
            listed = [(written(column["name"]), str(column["type"])) for column in found]
            keys = keys_written(
                primary[place]["constrained_columns"] if place in primary else [],
                [
                    (link["constrained_columns"], link["referred_table"], link["referred_columns"])
                    for link in links.get(place, ())
                ],
            )
            tables.append(
                Table(written(place[1]), "view" if place[1] in views else "", listed, keys)
            )
        return tables
