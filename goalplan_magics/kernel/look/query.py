"""`query`: one read-only SQL statement over the kernel's tables, on embedded DuckDB."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

from ...analysis.tables import adapter_of, lazy_adapter_of
from ...core.look import LookError, QueryResult
from ...core.text import Mask, one_line
from .query_results import MOST_ROWS, READ_CHARS, fetch_aside, query_result
from .query_tables import register_tables, tables_named

MEMORY = "1GB"

_SETTINGS = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": MEMORY,
    "temp_directory": "",
    "threads": 1,  # with more, the order of ties and the last digits of a sum vary from run to run
}
# These build one value of any size, which neither the memory limit nor an interrupt stops.
_SIZED = {
    "range": slice(2), "generate_series": slice(2), "repeat": slice(1, 2), "lpad": slice(1, 2),
    "rpad": slice(1, 2), "list_resize": slice(1, 2), "array_resize": slice(1, 2),
    "bitstring": slice(1, 2), "equi_width_bins": slice(2, 3),
}  # fmt: skip
_LARGEST_SIZE = 10_000


def query_needs(sql: str, variables: Mapping[str, object], workbook: str = "") -> frozenset[str]:
    """Name the share words that cover all that the statement reads."""
    return frozenset(["files", "values"] if workbook else ["values"])


def run_query(
    sql: str, variables: Mapping[str, object], mask: Mask, workbook: str = ""
) -> QueryResult:
    """Run it on a connection of its own, which keeps no table alive. An interrupt ends it."""
    import duckdb

    tables = tables_named(sql, variables)
    try:
        with closing(duckdb.connect(config=_SETTINGS)) as connection:  # type: ignore[arg-type]
            _require_read_only(connection, sql)
            notes = list(register_tables(connection, tables))
            connection.execute("SELECT setseed(0)")  # so that a kept query draws the same sample
            connection.execute("SET lock_configuration = true")
            names, rows = fetch_aside(lambda: _fetch(connection, sql), connection.interrupt)
    except duckdb.Error as error:
        raise LookError(_explained(error, variables)) from None
    return query_result(names, rows, mask, notes, list(tables))


def _require_read_only(connection: Any, sql: str) -> None:
    kinds = [statement.type.name for statement in connection.extract_statements(sql)]
    is_pivot = re.search(r"(?i)\bpivot\b", sql) and set(kinds) <= {"MULTI", "CREATE", "SELECT"}
    is_one = len(kinds) == 1 or (is_pivot and ";" not in sql.rstrip("; \n"))
    if not is_one:
        raise LookError("query takes one statement.")
    if kinds != ["SELECT"] and not (is_pivot and not re.match(r"(?i)\s*create", sql)):
        raise LookError("query only reads. Send a SELECT, or change data with run_python.")
    tree = connection.execute("SELECT json_serialize_sql(?::VARCHAR)", [sql]).fetchall()[0][0]
    for name, arguments in _calls(json.loads(tree)):
        if name in _SIZED and not all(map(_is_small, arguments[_SIZED[name]])):
            raise LookError(f"{name}() takes only literal sizes up to {_LARGEST_SIZE:,} here.")


def _calls(node: Any, key: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Those in expressions. A function in FROM gives its rows a few at a time."""
    if isinstance(node, dict) and "function_name" in node and key != "function":
        yield node["function_name"].lower(), node.get("arguments") or node.get("children") or []
    for inner_key, inner in node.items() if isinstance(node, dict) else ():
        for each in inner if isinstance(inner, list) else [inner]:
            yield from _calls(each, inner_key)


def _is_small(argument: Any) -> bool:
    node = argument.get("expression", argument)
    given = node.get("literal") or node.get("value") or {}  # DuckDB 2 and 1
    digits = str(given.get("text", given.get("value"))).removeprefix("-")
    return digits.isdecimal() and int(digits) <= _LARGEST_SIZE


def _fetch(connection: Any, sql: str) -> tuple[list[str], list[Any]]:
    relation = connection.sql(sql)
    names = relation.columns
    texts = (f"left(#{n}::VARCHAR, {READ_CHARS})" for n in range(1, len(names) + 1))
    return names, relation.limit(MOST_ROWS + 1).project(", ".join(texts)).fetchall()


def _explained(error: Exception, variables: Mapping[str, object]) -> str:
    import duckdb

    if isinstance(error, duckdb.PermissionException):
        return "query cannot reach files or the network. Use read_file, or a table's variable."
    if isinstance(error, duckdb.OutOfMemoryException):
        return f"the query needs more than {MEMORY} of memory. Check its joins, or filter first."
    words = str(error).partition("\n\nLINE ")[0]
    if isinstance(error, duckdb.CatalogException) and "Table with name" in words:
        tables = ", ".join(name for name, value in variables.items() if adapter_of(value))
        lazy = ", ".join(name for name, value in variables.items() if lazy_adapter_of(value))
        words = f"{words.splitlines()[0]} The tables are: {one_line(tables, 600) or 'none'}."
        words += f" Lazy frames are not computed here: {one_line(lazy, 200)}." * bool(lazy)
    return words
