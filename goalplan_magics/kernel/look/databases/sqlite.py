"""Looks at SQLite. A model's SQL runs on a read-only connection of ours, never on the user's.

On theirs, a read-only pragma or an interrupt would end their half-read cursors, their handlers
could not be put back, and their Python functions could be called. So ours opens the same files,
and copies what no file holds: a database in memory, temporary tables and uncommitted rows.
"""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from ....core.look import LookError
from ....introspection.connections import sqlite_files, sqlite_rows
from ....tables.sql import quoted
from ...run.interrupts import fetch_aside
from ...run.stamps import Sampler, stamp_files
from ..query import MOST_ROWS, READ_CHARS
from .base import (
    BUSY,
    UNCOMMITTED,
    Database,
    Lend,
    Link,
    ParsedQuery,
    Rows,
    Table,
    key_clauses,
    sql_name,
)

MOST_COPIED_BYTES = 500_000_000

_MOST_VALUE_BYTES = 100_000_000
_LOCK_SECONDS = 2.0  # to wait for another program's write
_BUSY_SECONDS = 0.5
_MODE, _WAL, _NO_WAL = slice(18, 20), b"\2\2", b"\1\1"  # in a database's header
_LOADS_CODE = ("load_extension", "fts3_tokenizer")
_HIDDEN = 1  # a virtual table's column that `*` leaves out
_OBJECTS = """SELECT type, name, sql FROM {}.sqlite_master
WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"""


class Sqlite(Database):
    dialect = "sqlite"

    def __init__(self, source: Lend | Path, lock_seconds: float = _LOCK_SECONDS) -> None:
        self._source, self._lock_seconds = source, lock_seconds

    def tables(self) -> list[Table]:
        tables = []
        with self._schemas() as (theirs, files):
            for schema, file in files.items():
                if not file:
                    tables += _tables_in(theirs, schema, schema)
                    continue
                with _address(file) as address, closing(self._connect(address)) as ours:
                    tables += _tables_in(ours, "main", schema)
        return tables

    def rows(self, statement: ParsedQuery, seconds: float) -> Rows:
        with self._schemas() as (theirs, files), ExitStack() as stack:
            addresses = {
                schema: stack.enter_context(_address(file)) if file else ":memory:"
                for schema, file in files.items()
            }
            ours = stack.enter_context(closing(self._connect(addresses.pop("main"))))
            for schema, address in addresses.items():
                ours.execute("ATTACH ? AS ?", [address, _name_of_copy(schema)])
            for schema in (schema for schema, file in files.items() if not file):
                _copy(theirs, ours, schema)
            ours.execute("PRAGMA query_only = true")
            ours.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MOST_VALUE_BYTES)
            ours.set_authorizer(_authorize)
            return fetch_aside(lambda: _fetch(ours, statement.text), ours.interrupt)

    @contextmanager
    def _schemas(self) -> Iterator[tuple[Any, dict[str, str]]]:
        """Yield the user's connection, and each schema's file: none, if no file holds it all."""
        if isinstance(self._source, Path):
            yield None, {"main": str(self._source)}
            return
        with self._source() as theirs:
            require_idle(theirs)
            files = sqlite_files(theirs)
            for schema, file in files.items():
                if not os.path.isfile(file) or _is_written(theirs, schema):
                    files[schema] = ""
            yield theirs, files

    def _connect(self, address: str) -> sqlite3.Connection:
        ours = sqlite3.connect(
            address, timeout=self._lock_seconds, check_same_thread=False, uri=True
        )
        ours.text_factory = lambda data: data.decode(errors="backslashreplace")
        return ours


def require_idle(theirs: sqlite3.Connection) -> None:
    """Raise if another thread's statement is running, as a call would then wait beyond Stop."""

    def call() -> None:
        # A backup of nothing waits for its turn and fails. A statement would wait with the GIL.
        with closing(sqlite3.connect(":memory:")) as scratch, suppress(sqlite3.Error):
            sqlite3.Connection.backup(theirs, scratch, name="no such schema")

    thread = threading.Thread(target=call, daemon=True)
    thread.start()
    thread.join(_BUSY_SECONDS)
    if thread.is_alive():
        raise LookError(BUSY)


def _is_written(theirs: sqlite3.Connection, schema: str) -> bool:
    """Whether a schema has uncommitted changes. A backup then reports busy, and leaves no lock."""
    statuses = []

    def stop(status: int, *_: int) -> None:
        statuses.append(status)
        raise InterruptedError

    if theirs.in_transaction:
        with closing(sqlite3.connect(":memory:")) as scratch, suppress(InterruptedError):
            sqlite3.Connection.backup(theirs, scratch, pages=1, progress=stop, name=schema)
    return sqlite3.SQLITE_BUSY in statuses


@contextmanager
def _address(file: str) -> Iterator[str]:
    """Yield the URI that opens a file read-only, and makes no file beside it."""
    address = f"{Path(file).as_uri()}?mode=ro"
    if Sampler().sample(file, _MODE.stop)[_MODE] != _WAL or os.path.exists(f"{file}-wal"):
        yield address
        return
    # Nobody has it open, and a reader would leave a log behind. So read it with no locks.
    before = stamp_files([file])
    yield f"{address}&immutable=1"
    if stamp_files([file]) != before:
        raise LookError("another program changed the database while it was read. Try again.")


def _name_of_copy(schema: str) -> str:
    return "temporary tables" if schema == "temp" else schema  # which cannot be filled directly


def _copy(theirs: sqlite3.Connection, ours: sqlite3.Connection, schema: str) -> None:
    """Copy a schema that no file holds from the user's connection to ours."""
    [(pages,)] = sqlite_rows(theirs, f"PRAGMA {quoted(schema)}.page_count")
    [(page_size,)] = sqlite_rows(theirs, f"PRAGMA {quoted(schema)}.page_size")
    if (size := pages * page_size) > MOST_COPIED_BYTES:
        sizes = f"{size / 1e6:,.0f} MB, and a look copies at most {MOST_COPIED_BYTES / 1e6:,.0f}"
        if sqlite_files(theirs)[schema]:
            raise LookError(f"it has an open transaction in a database of {sizes}. {UNCOMMITTED}")
        raise LookError(f"its {schema} database is in no file and has {sizes}. Use run_python.")
    if not pages:
        return
    data = bytearray(sqlite3.Connection.serialize(theirs, name=schema))
    data[_MODE] = _NO_WAL  # a database in memory can have no log
    ours.deserialize(data, name=_name_of_copy(schema))
    if schema == "temp":
        copy = quoted(_name_of_copy(schema))
        for kind, name, sql in ours.execute(_OBJECTS.format(copy)).fetchall():
            if kind == "table":
                sql = f"CREATE VIEW {quoted(name)} AS SELECT * FROM {copy}.{quoted(name)}"
            ours.execute(sql.replace("CREATE VIEW", "CREATE TEMP VIEW", 1))


def _authorize(action: int, _: str | None, name: str | None, *__: object) -> int:
    """Deny what a read-only connection could still do: make a file, or load code."""
    loads_code = action == sqlite3.SQLITE_FUNCTION and name in _LOADS_CODE
    return sqlite3.SQLITE_DENY if loads_code or action == sqlite3.SQLITE_ATTACH else 0


def _fetch(ours: sqlite3.Connection, sql: str) -> Rows:
    with closing(ours.cursor()) as cursor:
        try:
            rows = [tuple(map(_text, row)) for row in islice(cursor.execute(sql), MOST_ROWS + 1)]
        except sqlite3.OperationalError as error:
            if str(error).startswith(("no such function", "no such module", "no such collation")):
                raise LookError(f"{error}. A look has only SQLite's built-in ones.") from None
            raise
        return Rows([column[0] for column in cursor.description], rows)


def _text(value: object) -> str | None:
    if isinstance(value, bytes):
        return f"x'{value[: READ_CHARS // 2].hex()}'"
    return None if value is None else str(value)[:READ_CHARS]


def _tables_in(connection: sqlite3.Connection, schema: str, shown_as: str) -> list[Table]:
    """List a schema's tables one by one, so that a broken view does not hide the others."""
    tables, prefix = [], "" if shown_as == "main" else f"{sql_name(shown_as)}."
    for kind, name, _ in sqlite_rows(connection, _OBJECTS.format(quoted(schema))):
        table = Table(prefix + sql_name(name), "view" if kind == "view" else "", [], [])
        try:
            columns, links = (
                sqlite_rows(connection, f"PRAGMA {quoted(schema)}.{pragma}({quoted(name)})")
                for pragma in ("table_xinfo", "foreign_key_list")
            )
        except sqlite3.OperationalError as error:
            tables.append(table._replace(kind=f"cannot be read: {error}"))
            continue
        table.columns.extend((sql_name(row[1]), row[2]) for row in columns if row[6] != _HIDDEN)
        primary = [row[1] for row in sorted(columns, key=lambda row: row[5]) if row[5]]
        foreign = [_link(list(rows)) for _, rows in groupby(sorted(links), key=lambda row: row[0])]
        tables.append(table._replace(keys=key_clauses(primary, foreign)))
    return tables


def _link(rows: list[Any]) -> Link:
    """Read a foreign key. One that names no columns of the other table means its primary key."""
    return [row[3] for row in rows], rows[0][2], [row[4] for row in rows if row[4]]
