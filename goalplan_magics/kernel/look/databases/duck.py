"""Looks at DuckDB. A read-only transaction still reaches files, so a query may name only tables."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from ....core.look import LookError
from ...run.stamps import Sampler
from ..query import LOCKED_SETTINGS, MOST_ROWS, require_read_only, texts_of
from .base import (
    BUSY,
    UNCOMMITTED,
    Canceller,
    Database,
    ParsedQuery,
    Rows,
    Table,
    sql_name,
    tables_from,
)

_NO_QUERY = str(2**64 - 1)  # what `current_query_id()` gives between queries
_BESIDE = (
    "(The connection has an unfinished result, so this was read beside it, without any temporary "
    "tables or uncommitted rows.)"
)
# Of the functions that give tables or have effects, these reach nothing but their arguments.
_HARMLESS = {
    "range", "generate_series", "unnest", "repeat", "json_each", "json_tree", "histogram",
    "pragma_table_info", "duckdb_tables", "duckdb_views", "duckdb_columns", "duckdb_constraints",
    "random", "uuid", "gen_random_uuid", "error",
}  # fmt: skip
# DuckDB's parser knows these itself, and its list of functions may lack them.
_SYNTAX = {"rank", "dense_rank", "percent_rank", "cume_dist", "ntile", "try", "unlist", "ifnull"}
# These claim no effect. One reads settings, which hold keys, and one binds SQL that it is given.
_REVEALING = {"current_setting", "json_serialize_plan"}
_PLACE = """database_name, schema_name, table_name,
database_name = current_database(), schema_name = current_schema()"""
_COLUMNS = f"""SELECT {_PLACE}, table_oid IN (SELECT view_oid FROM duckdb_views()),
column_name, data_type FROM duckdb_columns() WHERE NOT internal ORDER BY 1, 2, 3, column_index"""
_KEYS = f"""SELECT {_PLACE}, constraint_text FROM duckdb_constraints()
WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY') ORDER BY constraint_type DESC, 6"""
_RELATIONS = """SELECT database_name, schema_name, table_name FROM duckdb_tables() UNION ALL
SELECT database_name, schema_name, view_name FROM duckdb_views()
WHERE NOT internal OR schema_name = 'information_schema'"""

_T = TypeVar("_T")


class Duck(Database):
    dialect = "duckdb"

    def __init__(self, source: Any) -> None:
        """`source` is a connection, or the path of a file."""
        self._source = source

    def tables(self) -> list[Table]:
        return self._read(tables_in)

    def rows(self, statement: ParsedQuery, seconds: float) -> Rows:
        with _scratch() as scratch:
            require_read_only(scratch, statement.text)
        return self._read(lambda connection: _fetch(connection, statement))

    def _read(self, read: Callable[[Any], _T]) -> _T:
        canceller = Canceller()

        def work() -> _T:
            opened = _file if isinstance(self._source, Path) else _session
            with opened(self._source) as (connection, self.notes):
                connection.sql("BEGIN TRANSACTION READ ONLY")
                try:
                    with canceller.by(connection.interrupt):
                        return read(connection)
                finally:
                    connection.sql("ROLLBACK")

        return canceller.run(work)


def _scratch() -> "closing[Any]":
    import duckdb

    return closing(duckdb.connect(config=LOCKED_SETTINGS))


@contextmanager
def _file(path: Path) -> Iterator[tuple[Any, list[str]]]:
    import duckdb

    if Sampler().is_open(str(path)):  # to close it again would drop the user's lock
        raise LookError("a connection in this kernel has it open. Give that one's variable.")
    with closing(duckdb.connect(path, read_only=True, config=LOCKED_SETTINGS)) as ours:
        yield ours, []


@contextmanager
def _session(theirs: Any) -> Iterator[tuple[Any, list[str]]]:
    """Yield the user's connection if it is idle, as only it has their temporary tables.

    Any statement would end an unfinished result, so a cursor then takes its place.
    """
    if _bound(theirs, "current_query_id()") != _NO_QUERY:
        with closing(theirs.cursor()) as cursor:
            for setting in ("search_path", "TimeZone"):
                value = _bound(theirs, f"current_setting('{setting}')")
                cursor.execute(f"SET {setting} = ?", [value])
            yield cursor, [_BESIDE]
    elif _bound(theirs, "txid_current()") == _bound(theirs, "txid_current()"):
        raise LookError(f"it has an open transaction, which a look could spoil. {UNCOMMITTED}")
    else:
        yield theirs, []


def _bound(theirs: Any, expression: str) -> str:
    """Get a value with no statement run, as the name of a column in a query that is only bound."""
    try:
        name = theirs.sql(f"FROM query('SELECT 1 AS x' || hex({expression}::VARCHAR))").columns[0]
    except Exception as error:
        if type(error).__name__ == "ResourceInUseException":
            raise LookError(BUSY) from None
        raise
    return bytes.fromhex(name[1:]).decode()


def tables_in(connection: Any) -> list[Table]:
    columns = [
        (_name(*place), "view" if is_view else "", sql_name(column), kind)
        for *place, is_view, column, kind in connection.sql(_COLUMNS).fetchall()
    ]
    keys = [(_name(*place), key) for *place, key in connection.sql(_KEYS).fetchall()]
    return tables_from(columns, keys)


def _name(database: str, schema: str, table: str, is_here: bool, is_in_schema: bool) -> str:
    if database == "temp":
        return f"temp.{sql_name(table)}"
    if is_here and is_in_schema:
        return sql_name(table)
    return ".".join(map(sql_name, [schema, table] if is_here else [database, schema, table]))


def _fetch(connection: Any, statement: ParsedQuery) -> Rows:
    _require_harmless_calls(connection, statement)
    _require_own_tables(connection, statement)
    relation = connection.sql(statement.text)
    if _has_no_order(statement.tree):
        relation = relation.limit(MOST_ROWS + 1).order("ALL")
    return Rows(*texts_of(relation))


def _has_no_order(tree: Any) -> bool:
    """Whether a query's rows come as the threads finish, and so vary from run to run."""
    from sqlglot import exp

    is_sorted = any(isinstance(order.parent, exp.Query) for order in tree.find_all(exp.Order))
    shuffles = tree.find(exp.Group, exp.Distinct, exp.Join, exp.SetOperation)
    return bool(shuffles) and isinstance(tree, exp.Query) and not is_sorted


@cache
def _plain_functions() -> frozenset[str]:
    """Name the functions of a new database that only compute a value."""
    with _scratch() as scratch:
        rows = scratch.sql(
            "SELECT lower(function_name) FROM duckdb_functions() GROUP BY 1 HAVING NOT bool_or("
            "has_side_effects IS TRUE OR function_type IN ('table', 'table_macro'))"
        ).fetchall()
    return frozenset({name for (name,) in rows} - _REVEALING | _HARMLESS | _SYNTAX)


def _require_harmless_calls(connection: Any, statement: ParsedQuery) -> None:
    """Refuse the user's functions and macros, and unknown ones, which may load an extension."""
    from sqlglot import exp

    functions = connection.sql("SELECT DISTINCT lower(function_name) FROM duckdb_functions()")
    known = {name for (name,) in functions.fetchall()}
    keywords = {name for (name,) in connection.sql("SELECT #1 FROM duckdb_keywords()").fetchall()}
    unknown = {call.name.lower() for call in statement.tree.find_all(exp.Anonymous)} - keywords
    if refused := (statement.called & known | unknown) - _plain_functions():
        raise LookError(
            f"{min(refused)}() is not among DuckDB's own functions that only compute. Here query "
            "reaches no file, extension or function of the user's. For files, leave source empty."
        )
    if any(kind.is_type("inet") for kind in statement.tree.find_all(exp.DataType)):
        raise LookError("the type INET would load an extension.")


def _require_own_tables(connection: Any, statement: ParsedQuery) -> None:
    """Refuse any other name, which DuckDB would take for a file, a URL or a Python variable."""
    from sqlglot import exp

    tree, places = statement.tree, dict[str, list[set[str]]]()
    for *place, name in connection.sql(_RELATIONS).fetchall():
        places.setdefault(name.lower(), []).append({part.lower() for part in place})
    for name in (cte.alias.lower() for cte in tree.find_all(exp.CTE) if "." not in cte.alias):
        places.setdefault(name, []).append(set())
    for table in tree.find_all(exp.Table):
        if isinstance(table.this, exp.Func):
            continue
        *before, name = [part.name.lower() for part in table.parts] or [""]
        if not any(place.issuperset(before) for place in places.get(name, ())):
            raise LookError(
                f"it has no table {'.'.join([*before, name])}. inspect lists its tables. "
                "For files and the kernel's tables, leave source empty."
            )
