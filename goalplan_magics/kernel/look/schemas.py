"""The columns of what is not in memory: a lazy table, or a database. No row is read."""

import sys
import threading
from contextlib import closing, suppress
from types import FrameType
from typing import Any

from ...analysis.tables.adapter import Adapter

Tables = dict[str, list[tuple[object, object]]]  # each column's name and type

_LAZY_SECONDS = 0.2  # a local file's header takes a millisecond, and a remote one's may never come
_MOST_ROWS = 5000


def resolved(lazy: Any, adapter: Adapter) -> Any:
    """An empty frame with a lazy table's columns.

    Raises if that would take long, or call a function of the user's to learn its type.
    """
    found = []

    def refuse_foreign_calls(frame: FrameType, event: str, _: object) -> None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if event == "call" and package not in allowed:
            raise PermissionError

    def resolve() -> None:
        sys.setprofile(refuse_foreign_calls)  # for this thread alone
        with suppress(BaseException):
            found.append(adapter.empty_frame(lazy))

    allowed = {*sys.stdlib_module_names, *adapter.packages, __name__.partition(".")[0]}
    worker = threading.Thread(target=resolve, daemon=True)
    worker.start()
    worker.join(_LAZY_SECONDS)
    return found[0]


def sqlite_tables(connection: Any) -> Tables:
    if connection.text_factory is not str:
        raise PermissionError  # it would be called on each name
    with closing(connection.cursor()) as cursor:
        cursor.row_factory = None
        (timeout,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute("PRAGMA busy_timeout = 0")  # another writer must not hold up a request
        try:
            return _grouped(
                cursor.execute(
                    "SELECT t.name, c.name, c.type"
                    " FROM sqlite_master t, pragma_table_info(t.name) c"
                    " WHERE t.type IN ('table', 'view') AND t.name NOT LIKE 'sqlite!_%' ESCAPE '!'"
                ).fetchmany(_MOST_ROWS)
            )
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {timeout}")


def duckdb_tables(connection: Any) -> Tables:
    """Through a cursor, which leaves the connection's own pending result alone."""
    with closing(connection.cursor()) as cursor:
        # An ENUM's full type lists its values.
        rows = cursor.execute(
            "SELECT table_name, column_name, regexp_extract(data_type, '^[^(]*')"
            " FROM duckdb_columns() WHERE NOT internal AND database_name = current_database()"
        )
        return _grouped(rows.fetchmany(_MOST_ROWS))


def _grouped(rows: list[tuple[str, str, str]]) -> Tables:
    tables: Tables = {}
    for table, column, kind in rows:
        tables.setdefault(table, []).append((column, kind or "any"))
    return tables
