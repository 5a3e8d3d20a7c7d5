"""`query`: one read-only SQL statement over the kernel's tables and files, on embedded DuckDB.

Queries on a database share its check of a statement, and its way of writing a result.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

from ...core.look import LookError, QueryResult
from ...core.text import Mask, counted, one_line
from ..folder import file_source
from ..run.interrupts import fetch_aside
from .data_files.opening import MEMORY, SETTINGS, Opener, cause_of, sheets_in
from .data_files.sql import identifier, literal, references_in, replaced
from .data_files.table import FileTable
from .files import allowed_path
from .query_tables import is_queryable, registered, tables_named

LOCKED_SETTINGS = SETTINGS | {"enable_external_access": False}
# These build one value of any size, which neither the memory limit nor an interrupt stops.
_SIZED = {
    "range": slice(2), "generate_series": slice(2), "repeat": slice(1, 2), "lpad": slice(1, 2),
    "rpad": slice(1, 2), "list_resize": slice(1, 2), "array_resize": slice(1, 2),
    "bitstring": slice(1, 2), "equi_width_bins": slice(2, 3),
}  # fmt: skip
_LARGEST_SIZE = 10_000
MOST_ROWS = 50
READ_CHARS, _SHOWN_CHARS = 4000, 200  # of one value. It is masked between the two


def query_needs(sql: str, variables: Mapping[str, object], workbook: str = "") -> frozenset[str]:
    """Name the share words that cover all that the statement reads. No file is opened."""
    if workbook:
        allowed_path(workbook)
    if not references_in(sql) and not workbook:
        return frozenset(["values"])
    has_tables = tables_named(_without_files(sql), variables)
    return frozenset(["files", "values"] if has_tables else ["files"])


def run_query(
    sql: str, variables: Mapping[str, object], mask: Mask, workbook: str = ""
) -> QueryResult:
    """Run a query on a connection of its own, which keeps no table alive afterwards."""
    import duckdb

    notes = list[str]()
    try:
        with Opener() as files, closing(duckdb.connect(config=SETTINGS)) as connection:
            statement, views = files.tables(sql, workbook)
            notes += [note for table in views.values() for note in table.shown_notes(mask)]
            if workbook and not views:  # as for SHOW TABLES
                notes.append(_sheets_note(workbook))
            _open_to(connection, views)
            require_read_only(connection, statement)
            sheets = {view.lower() for view in views}  # a sheet hides a variable of its name
            others = {n: v for n, v in variables.items() if identifier(n.lower()) not in sheets}
            tables = tables_named(_without_files(sql), others)
            with registered(connection, statement, tables, MOST_ROWS + 1) as table_notes:
                notes += table_notes
                connection.execute("SELECT setseed(0)")  # a kept query draws the same sample
                connection.execute("SET lock_configuration = true")
                names, rows = fetch_aside(
                    lambda: texts_of(connection.sql(statement)), connection.interrupt
                )
    except duckdb.Error as error:
        lines = [*_explained(error, variables, workbook).split("\n"), *notes]
        raise LookError("\n".join(dict.fromkeys(lines))) from None
    paths = (file_source(path) for table in views.values() for path in table.paths)
    return query_result(names, rows, mask, notes, [*tables, *dict.fromkeys(paths)])


def _without_files(sql: str) -> str:
    references = references_in(sql)
    return replaced(sql, references, ["file.data"] * len(references))


def _open_to(connection: Any, views: Mapping[str, FileTable]) -> None:
    """Make the views, and close the connection to every other file."""
    inputs = [each for table in views.values() for each in table.inputs]
    if paths := [path for each in inputs for path in (*each.globs, *each.opened)]:
        connection.execute(f"SET allowed_paths = {literal(paths)}")
    connection.execute("SET enable_external_access = false; SET enable_progress_bar = false")
    for each in inputs:
        each.set_on(connection)
    for view, table in views.items():
        connection.execute(";".join(table.statements(view)))


def _explained(error: Exception, variables: Mapping[str, object], workbook: str) -> str:
    """Reword one of DuckDB's errors so that a model can act on it."""
    import duckdb

    if isinstance(error, duckdb.PermissionException):
        return (
            "query cannot reach files or the network, except a file in a table's place: "
            "'a.csv', or a literal path in read_csv, read_parquet, read_json or read_xlsx."
        )
    if isinstance(error, duckdb.OutOfMemoryException):
        return f"the query needs more than {MEMORY} of memory. Check its joins, or filter first."
    words = cause_of(error)
    if isinstance(error, duckdb.CatalogException) and "Table with name" in words:
        tables = ", ".join(name for name, value in variables.items() if is_queryable(value))
        words = f"{words.splitlines()[0]} The tables are: {one_line(tables, 600) or 'none'}."
        words += " A file's path goes in quotes, and a connection is given as the source."
        if workbook:
            words += f"\n{_sheets_note(workbook)}"
    return words


def _sheets_note(workbook: str) -> str:
    return f"(The sheets are: {', '.join(map(identifier, sheets_in(workbook)))}.)"


def require_read_only(connection: Any, sql: str) -> None:
    """Raise unless it is one statement that only reads, and builds no huge value."""
    kinds = [statement.type.name for statement in connection.extract_statements(sql)]
    is_pivot = re.search(r"(?i)\bpivot\b", sql) and set(kinds) <= {"MULTI", "CREATE", "SELECT"}
    is_one = len(kinds) == 1 or (is_pivot and ";" not in sql.rstrip("; \n"))
    if not is_one:
        raise LookError("query takes one statement.")
    if kinds != ["SELECT"] and not (is_pivot and not re.match(r"(?i)\s*create", sql)):
        raise LookError("query only reads. Send a SELECT, or change data with run_python.")
    tree = connection.execute(f"SELECT json_serialize_sql({literal(sql)})").fetchall()[0][0]
    for name, arguments in _calls(json.loads(tree)):
        if name in _SIZED and not all(map(_is_small, arguments[_SIZED[name]])):
            raise LookError(f"{name}() takes only literal sizes up to {_LARGEST_SIZE:,} here.")


def _calls(node: Any, key: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield the calls in expressions. A function in FROM is skipped, as it streams its rows."""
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


# Results


def texts_of(relation: Any) -> tuple[list[str], list[Any]]:
    """Fetch a relation's column names, and its first rows as text."""
    names = relation.columns
    texts = (f"left(#{n}::VARCHAR, {READ_CHARS})" for n in range(1, len(names) + 1))
    return names, relation.limit(MOST_ROWS + 1).project(", ".join(texts)).fetchall()


def query_result(
    names: Sequence[str],
    rows: Sequence[tuple[str | None, ...]],
    mask: Mask,
    notes: Sequence[str] = (),
    sources: Sequence[str] = (),
) -> QueryResult:
    """Write out up to `MOST_ROWS` rows. One more tells that the result was cut.

    `sources` are the variables and files that the query read.
    """
    values = (tuple(names), *rows[:MOST_ROWS])
    lines = [*notes, *(" | ".join(_cell(value, mask) for value in row) for row in values)]
    if len(rows) <= MOST_ROWS:
        return QueryResult("\n".join([*lines, f"({counted(len(rows), 'row')})"]), values)
    lines.append(f"(More than {MOST_ROWS} rows. Aggregate, or add OFFSET.)")
    return QueryResult("\n".join(lines), values, tuple(sources))


def _cell(value: str | None, mask: Mask) -> str:
    if value is None:
        return "NULL"
    text = mask(value)
    text = text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…"
    is_clear = text == text.strip() and text.isprintable() and "|" not in text
    return text if is_clear and text not in ("", "NULL") else repr(text)
