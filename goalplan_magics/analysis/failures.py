"""Whether a statement that raised had changed anything by then."""

import ast
import linecache
from collections import ChainMap
from collections.abc import Iterator
from itertools import islice
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import Any, NamedTuple

from .databases import DatabaseError, database_error, wrote_nothing
from .effects import effects, run_with
from .source import COMPREHENSIONS, parse_python
from .values import Namespace

Position = tuple[int, int]  # a line, and a byte in it, as `ast` counts them

_MOST_FRAMES = 10
_REPEATING = (ast.For, ast.AsyncFor, ast.While, ast.IfExp, ast.Lambda, *COMPREHENSIONS)


class Halt(NamedTuple):
    """Where code stopped short. It holds no frame, so it keeps no value alive."""

    at: Position  # within the statement that did not finish, or at its end
    exact: bool = False  # `at` ends the very operation that raised, and no other code ran in it
    began: bool = True  # false for a statement that does not compile
    error: DatabaseError | None = None
    callee: CodeType | None = None  # a function of the notebook's that raised, and changed nothing


def halt_of(error: BaseException, namespace: Namespace) -> Halt | None:
    """Where in a cell the error arose. None if no line of the cell was running."""
    ours = [step for step in _steps(error.__traceback__) if step.tb_frame.f_globals is namespace]
    if not ours:
        return None
    # Comprehensions and lambdas are read with the statement that holds them.
    entered = [step for step in ours[1:] if not step.tb_frame.f_code.co_name.startswith("<")]
    refusal, callee, exact = database_error(error), None, len(entered) <= _MOST_FRAMES
    for step in reversed(entered):
        at = position_in(step.tb_frame.f_code, step.tb_lasti)
        inner = at and Halt(at, exact=True, error=refusal, callee=callee)
        exact = bool(exact and inner and _changed_nothing(step.tb_frame, inner))
        callee = step.tb_frame.f_code
    if at := position_in(ours[0].tb_frame.f_code, ours[0].tb_lasti):
        return Halt(at, exact, error=refusal, callee=callee)
    return Halt((ours[0].tb_lineno, 1))


def position_in(code: CodeType, instruction: int) -> Position | None:
    _, line, _, column = next(islice(code.co_positions(), instruction // 2, None))
    return (line, column) if line and column else None


def end_of(node: Any) -> Position:
    return node.end_lineno, node.end_col_offset


def changed_before_raising(statement: ast.stmt, halt: Halt, namespace: Namespace) -> bool:
    if not (halt.began and halt.exact):
        return halt.began
    nodes = _that_may_change(statement, halt, namespace)
    return nodes is None or not effects("", nodes, namespace).only_reads


def _changed_nothing(frame: FrameType, halt: Halt) -> bool:
    """For a function, whose own variables are gone with it."""
    code = frame.f_code
    tree = parse_python("".join(linecache.getlines(code.co_filename)))
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.FunctionDef) and (node.name, node.lineno) == (
            code.co_name,
            code.co_firstlineno,
        ):
            if any(isinstance(each, ast.Global | ast.Nonlocal) for each in ast.walk(node)):
                return False
            namespace = ChainMap(dict(frame.f_locals), frame.f_globals)
            nodes = _that_may_change(ast.Module(node.body, []), halt, namespace)
            done = None if nodes is None else effects("", nodes, namespace)
            return done is not None and not (done.alters or done.calls_unknown)
    return False


def _that_may_change(top: ast.AST, halt: Halt, namespace: Namespace) -> list[ast.AST] | None:
    """What ran, less the calls that are known to have changed nothing. None if it is not known."""
    nodes = list(_reached(top, halt.at))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    raising = next((call for call in calls if end_of(call) == halt.at), None)
    if raising and any(isinstance(n, _REPEATING) and raising in ast.walk(n) for n in nodes):
        raising = None  # it may have worked the first time round
    harmless = {c for c in calls if wrote_nothing(c, namespace, halt.error, raised=c is raising)}
    if halt.callee:
        function = namespace.get(getattr(raising and raising.func, "id", ""))
        # It may be a property, or have been called by a library, and more than once.
        if not (raising and type(function) is FunctionType and function.__code__ is halt.callee):
            return None
        harmless.add(raising)
    cursors = {getattr(call.func, "value", None) for call in harmless}  # which are iterators too
    cursors = {node for node in cursors if isinstance(node, ast.Name)}
    return [node for node in nodes if node not in harmless and node not in cursors]


def _reached(node: ast.AST, at: Position) -> Iterator[ast.AST]:
    """What may have run before the operation that ends at `at` raised."""
    if isinstance(node, ast.For | ast.AsyncFor) and at <= end_of(node.iter):
        yield from _reached(node.iter, at)
    elif isinstance(node, _REPEATING) or (isinstance(node, ast.Call) and end_of(node) == at):
        yield from run_with(node)
    elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign) and node.value:
        in_value = (node.value.lineno, node.value.col_offset) < at
        yield from _reached(node.value, at) if in_value else run_with(node.value)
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
                yield from _reached(child, at)
            elif end_of(child) < at:
                yield from run_with(child)
            elif (child.lineno, child.col_offset) < at:  # type: ignore[attr-defined]
                yield from _reached(child, at)


def _steps(step: TracebackType | None) -> Iterator[TracebackType]:
    while step:
        yield step
        step = step.tb_next
