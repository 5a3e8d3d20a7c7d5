"""A DuckDB relation, which is computed on the user's own connection and read from there."""

import re
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from typing import Any

from ...introspection.objects import is_exactly
from ...introspection.watching import Stopped, watched
from ...tables.arrow import sql_table
from ...tables.sql import MOST_BYTES, TOO_LARGE, Inexact, Part, SqlColumn, SqlTable, cast_to
from .query_results import fetch_aside

_PYTHON_KINDS = {
    "integer": int, "bigint": int, "double": float, "date": date, "timestamp": datetime,
    "varchar": str,
}  # fmt: skip
# Arrow carries these as they are. Any other type goes as text, and is cast back.
_CARRIED = re.compile(r"u?(tiny|small|big)int|u?integer|boolean|float|double|decimal|date")
_CARRIED_TIMES = ("timestamp", "timestamp with time zone")
_VALUE_BYTES = 16


def is_relation(value: object) -> bool:
    return is_exactly(type(value), "duckdb.DuckDBPyRelation")


def for_sql(relation: Any, part: Part) -> SqlTable:
    """Compute as much of it as `part` needs. An interrupt ends that."""
    # A signal does not always stop DuckDB, and only a private attribute leads to the connection.
    if (connection := getattr(relation, "_con", None)) is None:
        raise Inexact("this DuckDB cannot stop a relation. Give its connection as the source")
    try:  # planning it calls a function whose arguments are constants
        watched(partial(_require_harmless, relation), may_reach_outside=True)
    except Stopped:
        raise Inexact("it calls a Python function, which a look does not run") from None
    return fetch_aside(lambda: _computed(relation, part), connection.interrupt)


def _computed(relation: Any, part: Part) -> SqlTable:
    import duckdb

    labels, types = relation.columns, relation.types
    kinds = [(label, _PYTHON_KINDS.get(t.id)) for label, t in zip(labels, types, strict=True)]
    for wanted in part.filters(kinds, lambda n: duckdb.SQLExpression(f"#{n + 1}")):
        relation = relation.filter(wanted)
    read = {n: kind for n, kind in enumerate(types) if part.has(labels[n])}
    as_text = {n for n, kind in read.items() if not _is_carried(kind)}
    values = {n: f"#{n + 1}::VARCHAR" if n in as_text else f"#{n + 1}" for n in read}
    row_bytes = _VALUE_BYTES * len(read) or 1
    most_rows = MOST_BYTES // row_bytes + 1
    relation = relation.limit(most_rows if part.rows is None else min(part.rows, most_rows))
    sizes = [f"{row_bytes} * count(*)"]
    sizes += [f"coalesce(sum(strlen({values[n]})), 0)" for n in as_text]
    if relation.aggregate(" + ".join(sizes)).fetchall()[0][0] > MOST_BYTES:
        raise Inexact(TOO_LARGE)
    columns = [f"{value} AS c{n}" for n, value in values.items()] or ["true AS row"]
    table = sql_table(relation.project(", ".join(columns)).to_arrow_table(), Part())

    def column(position: int) -> SqlColumn:
        found = replace(table.column(list(read).index(position)), unlike={})  # as it is DuckDB's
        return replace(found, read=cast_to(str(types[position]))) if position in as_text else found

    return SqlTable(labels, column, table.source)


def _is_carried(kind: Any) -> bool:
    return bool(_CARRIED.fullmatch(kind.id)) or kind.id in _CARRIED_TIMES


def _require_harmless(relation: Any) -> None:
    """Raise if computing it might call Python, change something or use something up."""
    import duckdb

    one_row = relation.limit(0).aggregate("count(*)")  # to ask its connection, and scan nothing

    def ask(expression: str) -> Any:
        return one_row.project(expression).fetchall()[0][0]

    if ask("txid_current()") == ask("txid_current()"):
        raise Inexact("its connection has an open transaction, which a failed look would end")
    if ask("(SELECT count(*) FROM duckdb_databases() WHERE type <> 'duckdb')"):
        raise Inexact("its connection reaches another database. Give that connection as the source")
    if "ARROW_SCAN" in relation.explain():
        raise Inexact("it reads Arrow data, which may be a stream that can be read only once")
    pure = "SELECT function_name FROM duckdb_functions() WHERE has_side_effects IS NOT TRUE"
    with closing(duckdb.connect()) as fresh:
        harmless = {name for (name,) in fresh.execute(pure).fetchall()}
    scalars = "SELECT list(function_name) FROM duckdb_functions() WHERE function_type = 'scalar'"
    others = {name.lower() for name in ask(f"({scalars})")} - harmless
    stored = ask(
        "(SELECT list([name, text]) FROM (SELECT view_name, sql FROM duckdb_views()"
        " WHERE NOT internal UNION ALL SELECT function_name, macro_definition"
        " FROM duckdb_functions() WHERE NOT internal) AS stored(name, text))"
    )
    sql, waiting = relation.sql_query().lower(), list(stored or ())
    while used := [each for each in waiting if each[0].lower() in sql]:  # views and macros
        waiting = [each for each in waiting if each not in used]
        sql += "".join(f" {text}".lower() for _, text in used)
    if called := sorted(others.intersection(re.findall(r'(\w+)"?\s*\(', sql))):
        raise Inexact(f"it calls {called[0]}(), which may run Python or change something")
