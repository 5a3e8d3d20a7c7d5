"""Finding where a statement raised, and whether it had changed anything by then."""

import ast
import linecache
import re
import sys
from collections import ChainMap
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import Any, NamedTuple

from ..introspection.connections import is_driver
from ..introspection.objects import home_of, package_of
from ..tables import PACKAGES
from .effects import effects, run_with
from .source import COMPREHENSIONS, called_name, magic_of, parse_python
from .values import Namespace, is_data, is_imported, texts_in

Position = tuple[int, int]  # a line, and a byte in it, as `ast` counts them

_MOST_FRAMES = 10
_REPEATING = (ast.For, ast.AsyncFor, ast.While, ast.IfExp, ast.Lambda, *COMPREHENSIONS)
_NOT_SQL = re.compile(r"'[^']*'|\"[^\"]*\"|--[^\n]*|/\*.*?\*/", re.DOTALL)
_QUERY = re.compile(r"\s*select\b(?!.*\binto\b)", re.IGNORECASE | re.DOTALL)
_KEEPS_EARLIER_ROWS = re.compile(r"\bor\s+fail\b", re.IGNORECASE)  # SQLite's
_RUN_NO_SQL = ("connect", "cursor", "text", "fetchone", "fetchmany", "fetchall", "get_ipython")


class DatabaseError(NamedTuple):
    """An error that a database driver raised."""

    packages: frozenset[str]  # the driver, and the libraries that passed its error on
    message: str
    is_in_the_text: bool  # the SQL is at fault, and not one of the rows that it was given


class Halt(NamedTuple):
    """Where code stopped short. It holds no frame, so it keeps no value alive."""

    at: Position  # within the statement that did not finish, or at its end
    exact: bool = False  # `at` ends the very operation that raised, and no other code ran in it
    began: bool = True  # false for a statement that does not compile
    error: DatabaseError | None = None
    callee: CodeType | None = None  # a function of the notebook's that raised, and changed nothing


def halt_of(error: BaseException, namespace: Namespace) -> Halt | None:
    """Find where in a cell an error arose. None if no line of the cell was running."""
    ours = [step for step in _steps(error.__traceback__) if step.tb_frame.f_globals is namespace]
    if not ours:
        return None
    # Comprehensions and lambdas are read with the statement that holds them.
    entered = [step for step in ours[1:] if not step.tb_frame.f_code.co_name.startswith("<")]
    refusal, callee, exact = _database_error(error), None, len(entered) <= _MOST_FRAMES
    for step in reversed(entered):
        at = position_in(step.tb_frame.f_code, step.tb_lasti)
        if exact and at:
            exact = _changed_nothing(step.tb_frame, Halt(at, exact, error=refusal, callee=callee))
        else:
            exact = False
        callee = step.tb_frame.f_code
    if at := position_in(ours[0].tb_frame.f_code, ours[0].tb_lasti):
        return Halt(at, exact, error=refusal, callee=callee)
    return Halt((ours[0].tb_lineno, 1))


def changed_before_raising(statement: ast.stmt, halt: Halt, namespace: Namespace) -> bool:
    """Tell whether a statement may have changed something before it halted."""
    if not halt.began:
        return False
    if not halt.exact:
        return True
    nodes = _that_may_change(statement, halt, namespace)
    return nodes is None or not effects("", nodes, namespace).only_reads


def position_in(code: CodeType, instruction: int) -> Position | None:
    """Find where the source of a bytecode instruction ends."""
    _, line, _, column = next(islice(code.co_positions(), instruction // 2, None))
    return (line, column) if line and column else None


def end_of(node: Any) -> Position:
    return node.end_lineno, node.end_col_offset


def _steps(step: TracebackType | None) -> Iterator[TracebackType]:
    while step:
        yield step
        step = step.tb_next


def _changed_nothing(frame: FrameType, halt: Halt) -> bool:
    """Tell whether a function changed nothing but its own variables before it raised."""
    code = frame.f_code
    tree = parse_python("".join(linecache.getlines(code.co_filename)))
    start = code.co_name, code.co_firstlineno
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.FunctionDef) and (node.name, node.lineno) == start:
            if any(isinstance(each, ast.Global | ast.Nonlocal) for each in ast.walk(node)):
                return False
            namespace = ChainMap(dict(frame.f_locals), frame.f_globals)
            nodes = _that_may_change(ast.Module(node.body, []), halt, namespace)
            done = None if nodes is None else effects("", nodes, namespace)
            return done is not None and not (done.alters or done.calls_unknown)
    return False


def _that_may_change(top: ast.AST, halt: Halt, namespace: Namespace) -> list[ast.AST] | None:
    """List what ran, without the calls known to have changed nothing. None if that is not known."""
    nodes = list(_run_before(top, halt.at))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    raising = next((call for call in calls if end_of(call) == halt.at), None)
    if raising and any(isinstance(n, _REPEATING) and raising in ast.walk(n) for n in nodes):
        raising = None  # it may have worked the first time round
    harmless = {c for c in calls if _wrote_nothing(c, namespace, halt.error, raised=c is raising)}
    if halt.callee:
        function = namespace.get(getattr(raising and raising.func, "id", ""))
        # It may be a property, or have been called by a library, and more than once.
        if not (raising and type(function) is FunctionType and function.__code__ is halt.callee):
            return None
        harmless.add(raising)
    cursors = {getattr(call.func, "value", None) for call in harmless}  # which are iterators too
    cursors = {node for node in cursors if isinstance(node, ast.Name)}
    return [node for node in nodes if node not in harmless and node not in cursors]


def _run_before(node: ast.AST, at: Position) -> Iterator[ast.AST]:
    """Yield what may have run before the operation that ends at `at` raised."""
    if isinstance(node, ast.For | ast.AsyncFor) and at <= end_of(node.iter):
        yield from _run_before(node.iter, at)
    elif isinstance(node, _REPEATING) or (isinstance(node, ast.Call) and end_of(node) == at):
        yield from run_with(node)
    elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign) and node.value:
        in_value = (node.value.lineno, node.value.col_offset) < at
        yield from _run_before(node.value, at) if in_value else run_with(node.value)
        stores = [n for n in run_with(node) if isinstance(getattr(n, "ctx", None), ast.Store)]
        if not in_value and len(stores) > 1 and any(type(n) is ast.Subscript for n in stores):
            yield from stores
    elif isinstance(node, ast.Try | ast.TryStar):  # any of it may have run on the way out
        yield from run_with(node)
    elif isinstance(node, ast.Name | ast.Subscript) and type(node.ctx) is ast.Load:
        yield from run_with(node)  # a read can use up an iterator, or add a key
    elif isinstance(node, ast.Import | ast.ImportFrom):
        yield from node.names[:-1]
    else:
        for child in ast.iter_child_nodes(node):
            if not hasattr(child, "lineno"):
                yield from _run_before(child, at)
            elif end_of(child) < at:
                yield from run_with(child)
            elif (child.lineno, child.col_offset) < at:  # type: ignore[attr-defined]
                yield from _run_before(child, at)


# Calls to a database


def _database_error(error: BaseException | None) -> DatabaseError | None:
    """Describe an error, if a driver raised it or its cause."""
    packages: list[str] = []
    while error is not None and len(packages) < 10:
        package = package_of(type(error)).lstrip("_")
        packages.append(package)
        if is_driver(package):
            kinds = {kind.__name__ for kind in type(error).__mro__}
            if package == "sqlite3":  # which uses ProgrammingError for a row of the wrong length
                is_in_the_text = getattr(error, "sqlite_errorname", "") == "SQLITE_ERROR"
            else:
                is_in_the_text = "ProgrammingError" in kinds
            return DatabaseError(frozenset(packages) - {"builtins"}, str(error), is_in_the_text)
        error = error.__cause__ or error.__context__
    return None


def _wrote_nothing(
    call: ast.Call, namespace: Namespace, error: DatabaseError | None, *, raised: bool
) -> bool:
    """Tell whether a database call surely wrote nothing. One statement that fails is taken back."""
    magic, name = magic_of(call), called_name(call)
    if magic[:1] == ["sql"]:
        text = " ".join(magic[1:])
    elif not _is_on_a_database(call, namespace, error):
        return False
    elif name in _RUN_NO_SQL:
        return True
    else:
        text = " ".join(texts_in(call.args[0], namespace)) if call.args else ""
    statements = [each for each in _NOT_SQL.sub("''", text).split(";") if each.strip("' \t\n")]
    if not (raised and error):
        return bool(statements) and all(map(_QUERY.match, statements))
    if len(statements) > 1:
        return all(map(_QUERY.match, statements[:-1])) or _fails_at_once(text, error)
    is_per_row = name == "executemany" or _KEEPS_EARLIER_ROWS.search(text)
    return bool(statements) and (error.is_in_the_text or not is_per_row)


def _is_on_a_database(call: ast.Call, namespace: Namespace, error: DatabaseError | None) -> bool:
    """Tell whether it calls a driver or a table library, with nothing else but plain data."""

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


def _fails_at_once(script: str, error: DatabaseError) -> bool:
    """Tell whether a script's syntax error is in its first statement, by asking an empty SQLite."""
    if "sqlite3" not in error.packages or "syntax error" not in error.message:
        return False
    sqlite3 = sys.modules["sqlite3"]
    with closing(sqlite3.connect(":memory:")) as scratch:
        try:
            scratch.execute(f"EXPLAIN {script.partition(';')[0]};")
        except sqlite3.Error as found:
            return str(found) == error.message
    return False
