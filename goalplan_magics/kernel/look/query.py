"""`query`: one read-only SQL statement over the kernel's tables, on embedded DuckDB."""

import json
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from typing import Any

from ...analysis.tables import adapter_of, lazy_adapter_of
from ...analysis.tables.adapter import SqlTable
from ...core.look import LookError, QueryResult
from ...core.text import Mask, one_line

MOST_ROWS = 50
MEMORY = "1GB"

_READ_CHARS, _SHOWN_CHARS = 4000, 200  # of one value. It is masked between the two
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


def run_query(sql: str, variables: Mapping[str, object], mask: Mask) -> QueryResult:
    """Run it on a connection of its own, which keeps no table alive. An interrupt ends it."""
    import duckdb

    tables = _tables_named(sql, variables)
    try:
        with closing(duckdb.connect(config=_SETTINGS)) as connection:  # type: ignore[arg-type]
            _require_read_only(connection, sql)
            notes = list(_register(connection, tables))
            names, rows = _fetch_aside(connection, sql)
    except duckdb.Error as error:
        raise LookError(_explained(error, variables)) from None
    values = (tuple(names), *rows[:MOST_ROWS])
    lines = [*notes, *(" | ".join(_cell(value, mask) for value in row) for row in values)]
    if len(rows) <= MOST_ROWS:
        return QueryResult("\n".join([*lines, f"({len(rows)} rows)"]), values)
    lines.append(f"(More than {MOST_ROWS} rows. Aggregate, or add OFFSET.)")
    return QueryResult("\n".join(lines), values, tuple(tables))


def _tables_named(sql: str, variables: Mapping[str, Any]) -> dict[str, SqlTable]:
    """SQL ignores case, so of `df` and `DF` the one that is spelt as in the query is taken."""
    words, found = set(re.findall(r"\w+", sql)), dict[str, str]()
    folded = {word.lower() for word in words}
    for name in sorted(variables, key=words.__contains__):
        if name.lower() in folded and adapter_of(variables[name]):
            if found.get(name.lower()) in words:
                raise LookError(f"SQL cannot tell {name} from {found[name.lower()]}. Use one.")
            found[name.lower()] = name
    return {n: a.for_sql(variables[n]) for n in found.values() if (a := adapter_of(variables[n]))}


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


def _register(connection: Any, tables: Mapping[str, SqlTable]) -> Iterator[str]:
    """Yields what the model has to know to read the result."""
    import duckdb

    zones, zone = {zone for table in tables.values() for zone in table.zones}, "UTC"
    for wanted in ["UTC", *zones] if len(zones) == 1 else ["UTC"]:
        with suppress(duckdb.Error):  # a zone that DuckDB does not know
            connection.execute("SET TimeZone = '{}'".format(wanted.replace("'", "")))
            zone = wanted
    if zones - {zone}:
        yield f"(Times with a zone are in {zone} here.)"
    connection.execute("SELECT setseed(0)")  # so that a kept query draws the same sample again
    connection.execute("SET lock_configuration = true")
    for name, table in tables.items():
        connection.register(name, table.source)
        if table.as_text:
            yield f"(Read as text in {name}: {one_line(', '.join(table.as_text), 300)}.)"


def _fetch_aside(connection: Any, sql: str) -> tuple[list[str], list[Any]]:
    """On a thread, so that the main one is free to take an interrupt."""
    result: list[Any] = []
    finished = threading.Event()

    def fetch() -> None:
        try:
            relation = connection.sql(sql)
            names = relation.columns
            texts = (f"left(#{n}::VARCHAR, {_READ_CHARS})" for n in range(1, len(names) + 1))
            rows = relation.limit(MOST_ROWS + 1).project(", ".join(texts)).fetchall()
            result.append((names, rows))
        except Exception as error:
            result.append(error)
        finally:
            finished.set()

    thread = threading.Thread(target=fetch, daemon=True)
    thread.start()
    try:
        while not finished.wait(0.05):
            pass
    finally:
        while not finished.is_set():
            with suppress(KeyboardInterrupt):
                connection.interrupt()
                finished.wait(0.05)
    thread.join()  # DuckDB aborts if Python exits while the thread frees its relation
    if isinstance(found := result.pop(), Exception):
        raise found
    return found[0], found[1]


def _cell(value: str | None, mask: Mask) -> str:
    if value is None:
        return "NULL"
    text = mask(value)
    text = text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…"
    is_clear = text == text.strip() and text.isprintable() and "|" not in text
    return text if is_clear and text not in ("", "NULL") else repr(text)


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
