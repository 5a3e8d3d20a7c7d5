"""`query`, `inspect` and `read_file` on a database, whichever kind it is."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ....core.look import LookError, QueryResult
from ....core.text import Mask
from ....introspection.connections import is_alchemy, is_psycopg
from ....introspection.objects import derives_from
from ....masking.known_secrets import SHORTEST_SECRET
from ...folder import file_source
from ...run.stamps import Sampler
from ..query_results import query_result
from .addresses import hiding_passwords, title_of
from .alchemy import database_behind
from .catalogue import matching, overview, page
from .duck import Duck
from .postgres import Postgres
from .reading import Database
from .sources import Named, find_source
from .sqlite import Sqlite
from .statements import read_statement

# The echo of the statement, which has our own SQL around it, and SQLAlchemy's link to its docs.
_NOISE = re.compile(r"^ERROR: +|\n+LINE \d+: .*\n *\^+|\s*\(Background on this error.*")
_ROOM_FOR_HEADING = 300


def query_database(
    sql: str, source: str, variables: Mapping[str, object], mask: Mask, seconds: float
) -> QueryResult:
    found = find_source(source, variables)
    value, read = (found, file_source(found)) if isinstance(found, Path) else found[:2]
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
    with _opened(path) as database:
        tables = sorted(database.tables())
    if first_line > 1:
        return mask(page(tables, first_line, limit - _ROOM_FOR_HEADING))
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
        return database_behind(value)
    if is_psycopg(value):
        return Postgres(lambda: nullcontext(value))
    if derives_from(type(value), "sqlite3.Connection"):
        return Sqlite(lambda: nullcontext(value))
    return Duck(value)
