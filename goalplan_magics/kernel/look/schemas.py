"""The columns of what is not in memory: a lazy table, or a database. No row is read."""

import sys
import threading
from contextlib import closing, nullcontext, suppress
from types import FrameType
from typing import Any

from ...tables.adapter import Adapter

Tables = dict[str, list[tuple[object, object]]]  # each column's name and type

_LAZY_SECONDS = 0.2  # a local file's header takes a millisecond, and a remote one's may never come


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
    """Without waiting for another program's write, which must not hold up a request."""
    from .databases.sqlite import Sqlite

    return {
        table.name: [(name, kind or "any") for name, kind in table.columns]
        for table in Sqlite(lambda: nullcontext(connection), lock_seconds=0).tables()
    }


def duckdb_tables(connection: Any) -> Tables:
    """Through a cursor, which works whatever the connection is doing. An ENUM shows no values."""
    from .databases.duck import tables_in

    with closing(connection.cursor()) as cursor:
        return {
            table.name: [(name, kind.partition("(")[0]) for name, kind in table.columns]
            for table in tables_in(cursor)
        }
