"""What SQL does, where a connection leads, and whether a call that failed had written anything."""

import ast
import re
import sys
from contextlib import closing
from typing import NamedTuple

from ..introspection.connections import is_driver
from ..introspection.objects import home_of, package_of
from ..tables import PACKAGES
from .source import called_name, magic_of
from .values import Namespace, is_data, is_imported

_NOT_SQL = re.compile(r"'[^']*'|\"[^\"]*\"|--[^\n]*|/\*.*?\*/", re.DOTALL)
_QUERY = re.compile(r"\s*select\b(?!.*\binto\b)", re.IGNORECASE | re.DOTALL)
_KEEPS_EARLIER_ROWS = re.compile(r"\bor\s+fail\b", re.IGNORECASE)  # SQLite's
_RUN_NO_SQL = ("connect", "cursor", "text", "fetchone", "fetchmany", "fetchall", "get_ipython")
_COMMENT_OR_TEXT = re.compile(r"'[^']*'|--[^\n]*|/\*.*?\*/", re.DOTALL)
_OPENS_A_QUERY = re.compile(
    r"[\s(]*(?:select|with|from|values|show|describe|summarize|pragma[^=]*$)\b", re.IGNORECASE
)
_TABLE = r"""\s+(?:if\s+(?:not\s+)?exists\s+)?(?:\w+\.)*["`\[]?(\w*)"""
# Each has the table as its group. What opens or ends a transaction goes with the writes in it.
_WRITE = re.compile(
    r"(?:\A|;|\)|\bas\s*\()\s*(?:(?:(?:insert|replace|merge)(?:\s+or\s+\w+)?\s+into"
    r"|update(?:\s+or\s+\w+)?|delete\s+from|truncate(?:\s+table)?"
    r"|(?:alter|drop|create)(?!(?:\s+or\s+replace)?\s+temp)(?:\s+or\s+replace|\s+unique)?\s+\w+)"
    rf"{_TABLE}|(?:begin|commit|rollback|savepoint|release)\b)",
    re.IGNORECASE,
)
_PREPARES = re.compile(r"\s*create\s+(?:\w+\s+){1,2}if\s+not\s+exists\b", re.IGNORECASE)
_REMAKE = re.compile(
    r"\b(?:drop\s+table|truncate(?:\s+table)?|create\s+(?:or\s+replace\s+|temp\w*\s+)+table"
    rf"|delete\s+from(?=\s+\S+\s*(?:;|\Z))){_TABLE}",
    re.IGNORECASE,
)


def tables_written(sql: str) -> set[str]:
    """Name the tables that SQL writes to. An empty name stands for a write to no known table."""
    return {name.lower() for name in _WRITE.findall(_COMMENT_OR_TEXT.sub(" ", sql))}


def tables_remade(sql: str) -> set[str]:
    """Name the tables that SQL drops, empties or makes anew, whatever they held."""
    return {name.lower() for name in _REMAKE.findall(_COMMENT_OR_TEXT.sub(" ", sql))}


def only_prepares(sql: str) -> bool:
    """Whether all that it writes is what it creates `if not exists`, which is safe to repeat."""
    writes = [each for each in _COMMENT_OR_TEXT.sub(" ", sql).split(";") if tables_written(each)]
    return bool(writes) and all(map(_PREPARES.match, writes))


def is_query(sql: str) -> bool:
    statements = [each for each in _COMMENT_OR_TEXT.sub(" ", sql).split(";") if each.strip()]
    if tables_written(sql) or re.search(r"(?i)\binto\b", " ".join(statements)):
        return False
    return bool(statements) and all(map(_OPENS_A_QUERY.match, statements))


class DatabaseError(NamedTuple):
    packages: frozenset[str]  # the driver, and the libraries that passed its error on
    message: str
    is_in_the_text: bool  # the SQL is at fault, and not one of the rows that it was given


def database_error(error: BaseException | None) -> DatabaseError | None:
    """If a driver raised it or its cause."""
    packages: list[str] = []
    while error is not None and len(packages) < 10:
        packages.append(package := package_of(type(error)).lstrip("_"))
        if is_driver(package):
            kinds = {kind.__name__ for kind in type(error).__mro__}
            if package == "sqlite3":  # which uses ProgrammingError for a row of the wrong length
                is_in_the_text = getattr(error, "sqlite_errorname", "") == "SQLITE_ERROR"
            else:
                is_in_the_text = "ProgrammingError" in kinds
            return DatabaseError(frozenset(packages) - {"builtins"}, str(error), is_in_the_text)
        error = error.__cause__ or error.__context__
    return None


def wrote_nothing(
    call: ast.Call, namespace: Namespace, error: DatabaseError | None, *, raised: bool
) -> bool:
    """True only where that is certain. One SQL statement that fails takes its changes back."""
    magic, name = magic_of(call), called_name(call)
    if magic[:1] == ["sql"]:
        text = " ".join(magic[1:])
    elif not _is_on_a_database(call, namespace, error):
        return False
    elif name in _RUN_NO_SQL:
        return True
    else:
        text = _text_of(call.args[0], namespace) if call.args else ""
    statements = [each for each in _NOT_SQL.sub("''", text).split(";") if each.strip("' \t\n")]
    if not (raised and error):
        return bool(statements) and all(map(_QUERY.match, statements))
    if len(statements) > 1:
        return all(map(_QUERY.match, statements[:-1])) or _fails_at_once(text, error)
    is_per_row = name == "executemany" or _KEEPS_EARLIER_ROWS.search(text)
    return bool(statements) and (error.is_in_the_text or not is_per_row)


def _is_on_a_database(call: ast.Call, namespace: Namespace, error: DatabaseError | None) -> bool:
    """The callee is the driver's or a table library's function, and all else is plain data."""

    def is_ours(value: object) -> bool:
        package = home_of(value)[0].lstrip("_")
        return is_driver(package) or bool(error and package in error.packages - PACKAGES)

    root: ast.expr = call
    while isinstance(root, ast.Call | ast.Attribute):
        root = root.func if isinstance(root, ast.Call) else root.value
    if getattr(root, "id", "") == "get_ipython":
        return called_name(call) == "get_ipython"
    callee = namespace.get(getattr(root, "id", ""))
    is_reader = home_of(callee)[0] in PACKAGES and is_imported(callee, namespace)
    values = [namespace.get(node.id) for node in ast.walk(call) if isinstance(node, ast.Name)]
    return (is_ours(callee) or is_reader) and all(is_ours(v) or is_data(v) for v in values)


def _text_of(node: ast.expr, namespace: Namespace) -> str:
    """The strings in the expression, and in the variables that it names."""
    parts = (
        namespace.get(each.id) if isinstance(each, ast.Name) else getattr(each, "value", None)
        for each in sorted(ast.walk(node), key=_start)
    )
    return " ".join(part for part in parts if type(part) is str)


def _start(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def _fails_at_once(script: str, error: DatabaseError) -> bool:
    """Whether the first statement has the syntax error. An empty database in memory is asked."""
    if "sqlite3" not in error.packages or "syntax error" not in error.message:
        return False
    sqlite3 = sys.modules["sqlite3"]
    with closing(sqlite3.connect(":memory:")) as scratch:
        try:
            scratch.execute(f"EXPLAIN {script.partition(';')[0]};")
        except sqlite3.Error as found:
            return str(found) == error.message
    return False
