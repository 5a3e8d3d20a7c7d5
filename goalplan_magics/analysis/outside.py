"""What code does outside the kernel, and which of that a rerun must not repeat."""

import ast
import dis
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import CodeType
from typing import Any

from .databases import wrote_nothing
from .effects import Statement, effects, run_with
from .source import called_name, magic_of, root_name, statements_in
from .tables.classes import is_exactly
from .values import DATA_PACKAGES, Namespace, functions_in, home_of, is_notebooks, reached

_INSTALLERS = ("pip", "pip3", "uv", "conda", "mamba", "micromamba", "apt", "apt-get")
_RUNS_SQL = ("execute", "executemany", "executescript", "exec_driver_sql", "sql")
_WRITING_SQL = re.compile(
    r"(?:\A|;|\))\s*(?:insert|replace|merge|update|delete|truncate|alter|drop|create(?!\s+temp))\s",
    re.IGNORECASE,
)
_SQL_COMMENT = re.compile(r"--.*|/\*(?s:.*?)\*/")
# They compute, and touch a file only through a call that `_SAVES` matches.
_COMPUTING = DATA_PACKAGES | {
    "bisect", "calendar", "cmath", "copy", "dataclasses", "enum", "functools", "hashlib",
    "heapq", "itertools", "operator", "pprint", "random", "scipy", "sklearn", "statsmodels",
    "string", "textwrap", "typing", "unicodedata", "warnings",
}  # fmt: skip
_SAVES = re.compile(
    r"write|sink_|save|dump$|open$|tofile|exec$|eval$|__import__|to_(?:csv|excel|json|parquet|pickle|sql|feather|hdf|html|file|xml|latex|stata|orc|clipboard)"
)


def must_not_repeat(code: str, namespace: Namespace) -> bool:
    """Whether it installs a package, or writes to a database that outlives the kernel."""
    calls = list(_calls(code))
    return any(_installs(call) or _writes_rows(call, code, namespace) for call in calls)


def never_repeated(
    statements: Sequence[Statement], namespace: Namespace, *, is_declared: bool
) -> frozenset[int]:
    """Their positions. Of a piece that is declared to run once, what only sets variables stays."""
    found = {n for n, each in enumerate(statements) if must_not_repeat(each.text, namespace)}
    is_located, lost = bool(found), set[str]()
    for position, statement in enumerate(statements):
        if is_declared and not (
            statement.binds and (is_located or _only_reads(statement, namespace))
        ):
            found.add(position)
        if statement.reads & lost:
            found.add(position)
        lost = lost | statement.binds if position in found else lost - statement.binds
    return frozenset(found)


def outside_effects(code: str, namespace: Namespace) -> list[str]:
    """The calls and objects in it that may reach a file, a database, a program or the network."""
    calls = list(_calls(code, with_definitions=True))
    found = [name for call in calls if (name := _outside_call(call, namespace))]
    nodes = [node for statement in statements_in(code) for node in ast.walk(statement)]
    named = {node.id for node in nodes if isinstance(node, ast.Name)}
    called = {root_name(call.func) for call in calls}
    for name in sorted(reached(named, namespace)):
        is_handed_on = name not in called and _is_foreign(namespace[name])
        codes = (f.__code__ for f in functions_in(namespace[name]) if is_notebooks(f, namespace))
        found += [name] * (is_handed_on or any(map(_reaches_outside, codes)))
    imported = (
        getattr(node, "module", None) or alias.name
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
        if (alias.asname or alias.name.partition(".")[0]) in called - _foreign(called, namespace)
    )
    found += [name for name in imported if name.partition(".")[0] not in _COMPUTING]
    return list(dict.fromkeys(found))


def _outside_call(call: ast.Call, namespace: Namespace) -> str:
    if magic := magic_of(call):
        return f"%{magic[0]}"
    if _is_shell(call):
        return "!"
    is_foreign = _foreign({root_name(call.func)}, namespace) and not wrote_nothing(
        call, namespace, None, raised=False
    )
    return ast.unparse(call.func) if is_foreign or _SAVES.match(called_name(call)) else ""


def _foreign(names: set[str], namespace: Namespace) -> set[str]:
    return {name for name in names if name in namespace and _is_foreign(namespace[name])}


def _is_foreign(value: object) -> bool:
    package = home_of(value)[0]
    return package != "__main__" and package.lstrip("_") not in _COMPUTING


def _reaches_outside(code: CodeType) -> bool:
    """For a function of the notebook's, of which we may have no source."""
    imports = (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return (
        any(_SAVES.match(name) or name == "get_ipython" for name in code.co_names)
        or any(name.partition(".")[0] not in _COMPUTING for name in imports)
        or any(map(_reaches_outside, inner))
    )


def _calls(code: str, *, with_definitions: bool = False) -> Iterator[ast.Call]:
    walk: Any = ast.walk if with_definitions else run_with
    return (node for s in statements_in(code) for node in walk(s) if isinstance(node, ast.Call))


def _only_reads(statement: Statement, namespace: Namespace) -> bool:
    nodes = [node for top in statements_in(statement.text) for node in run_with(top)]
    calls = (node for node in nodes if isinstance(node, ast.Call))
    harmless = {call for call in calls if wrote_nothing(call, namespace, None, raised=False)}
    return not effects("", (n for n in nodes if n not in harmless), namespace).calls_unknown


def _is_shell(call: ast.Call) -> bool:
    return called_name(call) in ("system", "getoutput")


def _strings(node: ast.AST) -> list[str]:
    found = (getattr(each, "value", None) for each in ast.walk(node))
    return [each for each in found if type(each) is str]


def _installs(call: ast.Call) -> bool:
    runs_program = magic_of(call) or _is_shell(call) or root_name(call.func) == "subprocess"
    with suppress(ValueError):
        words = shlex.split(" ".join(_strings(call))) if runs_program else []
        return "install" in words and not set(words).isdisjoint(_INSTALLERS)
    return False


def _writes_rows(call: ast.Call, code: str, namespace: Namespace) -> bool:
    name, named = called_name(call), {n.id for n in ast.walk(call) if isinstance(n, ast.Name)}
    values = [namespace[each] for each in reached(named, namespace)]
    texts = [*_strings(call), *(value for value in values if type(value) is str)]
    function = namespace.get(getattr(call.func, "id", ""))
    if name == "to_sql":
        writes = "replace" not in texts
    else:
        inner: Any = is_notebooks(function, namespace) and getattr(function, "__code__", None)
        texts += [each for each in inner.co_consts if type(each) is str] if inner else []
        runs_sql = not {name, *magic_of(call)[:1], *(inner.co_names if inner else ())}.isdisjoint(
            _RUNS_SQL
        )
        writes = runs_sql and any(_WRITING_SQL.search(_SQL_COMMENT.sub("", t)) for t in texts)
    return writes and ":memory:" not in code and not any(map(_is_in_memory, values))


def _is_in_memory(value: Any) -> bool:
    """Such a database is gone with the kernel, so a rerun has to fill it again."""
    with suppress(Exception):  # it may be closed
        if is_exactly(type(value), "sqlite3.Connection", "sqlite3.Cursor"):
            connection = getattr(value, "connection", value)
            return not connection.execute("PRAGMA database_list").fetchone()[2]
        if home_of(value)[0].lstrip("_") == "duckdb":
            asked = "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
            return not value.cursor().execute(asked).fetchall()[0][0]
        if home_of(value)[0] == "sqlalchemy":
            return value.engine.url.database in (None, "", ":memory:")
    return False
