"""Noting the values in an `assert` as it runs, to say which of them made it fail."""

import ast
import reprlib
from collections.abc import Callable
from typing import Any, TypeVar

from ...analysis.tables import shape_of
from ...analysis.tables.classes import is_exactly
from ...analysis.tables.plain_values import text_of
from ...core.text import ELLIPSIS, Mask, clip_bytes, head_and_tail, one_line

T = TypeVar("T")

RECORDER = "@goalplan"  # no identifier, so it can shadow nothing
_MOST_VALUES = 6
_MOST_ROWS = 8
_DEEPEST = 60
_MOST_COMPARED = 200
_WORTH_SHOWING = (
    ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.Await,
    ast.ListComp, ast.SetComp, ast.DictComp, ast.IfExp, ast.JoinedStr,
)  # fmt: skip


class Failed(AssertionError):
    """An `assert` with the values that made it fail."""


class AssertValues:
    """The code that it has rewritten finds it under the name `RECORDER`."""

    def __init__(self, tree: ast.AST, mask: Mask) -> None:
        self.scope: dict[str, Any] = {}  # where the code runs
        self.asserts_run = 0
        self.compared: list[tuple[str, Any]] = []  # each operand's source and value
        self._mask = mask
        self._recorders: list[_Recorder] = []
        loops = (node.target for node in ast.walk(tree) if isinstance(node, ast.For))
        self._loop_names = [n.id for t in loops for n in ast.walk(t) if isinstance(n, ast.Name)]

    @property
    def has_asserts(self) -> bool:
        return bool(self._recorders)

    def rewrite(self, node: ast.Assert) -> tuple[ast.expr, ast.expr]:
        """Its test, which now notes values, and an expression that gives the `Failed`."""
        number = len(self._recorders)
        self._recorders.append(recorder := _Recorder(number))
        if is_long := _depth(node.test) > _DEEPEST:  # rewriting it would overflow the stack
            recorder.sources.append("a long assert")
        test = node.test if is_long else recorder.instrument(node.test)
        claim = ast.BoolOp(ast.And(), [_call("begin", number), test])
        failure = _call("failed", number, *([node.msg] if node.msg else []))
        return ast.copy_location(claim, node.test), ast.copy_location(failure, node.test)

    def let_go(self) -> None:
        self.scope = {}
        for recorder in self._recorders:
            recorder.values.clear()

    def begin(self, number: int) -> "_Recorder":
        self.asserts_run += 1
        self._recorders[number].values.clear()
        return self._recorders[number]

    def note(self, number: int, index: int, value: T) -> T:
        recorder = self._recorders[number]
        recorder.values[index] = value
        if index in recorder.operands and len(self.compared) < _MOST_COMPARED:
            self.compared.append((recorder.sources[index], value))
        return value

    def passed(self) -> str:
        """On one line. A table is given by its size: printing it would slow every rerun."""
        found = (
            each for recorder in self._recorders for each in recorder.report(self._mask, _brief)
        )
        return "; ".join(list(dict.fromkeys(found))[:_MOST_VALUES])

    def failed(self, number: int, message: object = None) -> Failed:
        recorder, mask = self._recorders[number], self._mask
        at = [f"{n} = {_short(self.scope[n], mask)}" for n in self._loop_names if n in self.scope]
        values = "; ".join(
            list(dict.fromkeys([*at, *recorder.report(mask, _short)]))[:_MOST_VALUES]
        )
        values = values.replace("\n; ", "\n").replace(" \n", "\n").rstrip()
        detail = f"{one_line(mask(recorder.sources[0]), 120)} is false"
        detail += f", where {values}" if values else ""
        if message is not None:
            detail += f" ({head_and_tail(mask(str(message)).strip(), 600)})"
        return Failed(detail)


def explain_asserts(statement: ast.AST, values: AssertValues) -> None:
    """Give each `assert` its values as a message, unless it runs later or its error is caught."""
    if isinstance(statement, ast.Assert):
        statement.test, statement.msg = values.rewrite(statement)
        ast.fix_missing_locations(statement)
    elif isinstance(statement, ast.For | ast.While | ast.If):
        for inner in (*statement.body, *statement.orelse):
            explain_asserts(inner, values)


def _depth(node: ast.AST) -> int:
    depth, level = 0, [node]
    while level := [child for each in level for child in ast.iter_child_nodes(each)]:
        depth += 1
    return depth


def _call(method: str, number: int, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(RECORDER, ast.Load()), method, ast.Load())
    return ast.Call(function, [ast.Constant(number), *arguments], [])


class _Recorder:
    """Wraps the parts of one `assert` in calls that note each value and pass it on."""

    def __init__(self, number: int) -> None:
        self.sources: list[str] = []
        self.values: dict[int, Any] = {}
        self.operands: set[int] = set()  # those that stand beside a comparison's sign
        self._number = number

    def instrument(self, node: ast.expr, *, is_claim: bool = True) -> ast.expr:
        """A claim is known to be true or false already, so only what it rests on is noted."""
        index = len(self.sources)
        self.sources.append(ast.unparse(node))
        match node:
            case ast.BoolOp():
                node.values = [self._operand(value) for value in node.values]
            case ast.UnaryOp():
                node.operand = self._operand(node.operand)
            case ast.Compare():
                node.left = self._compared(node.left)
                node.comparators = [self._compared(value) for value in node.comparators]
            case ast.BinOp():
                node.left, node.right = self._operand(node.left), self._operand(node.right)
            case ast.Call():
                if isinstance(node.func, ast.Attribute) and is_claim:
                    node.func.value = self._operand(node.func.value)
                node.args = [self._operand(value) for value in node.args]
            case ast.Attribute() if is_claim:
                node.value = self._operand(node.value)
            case ast.GeneratorExp():
                # Only the first iterable is evaluated once; the rest runs for each element.
                node.generators[0].iter = self._operand(node.generators[0].iter)
        if not isinstance(node, _WORTH_SHOWING) or (is_claim and isinstance(node, ast.Attribute)):
            return node
        call = _call("note", self._number, ast.Constant(index), node)
        return ast.copy_location(call, node)

    def _operand(self, node: ast.expr) -> ast.expr:
        return self.instrument(node, is_claim=False)

    def _compared(self, node: ast.expr) -> ast.expr:
        self.operands.add(len(self.sources))
        return self._operand(node)

    def report(self, mask: Mask, show: Callable[[object, Mask], str]) -> list[str]:
        shown = {
            f"{one_line(mask(self.sources[index]), 60)} = {show(value, mask)}": None
            for index, value in sorted(self.values.items())
            if not callable(value)
            and type(value) is not type(ast)  # a module says nothing
            and not (index == 0 and type(value).__name__ in ("bool", "bool_"))  # NumPy's too
        }
        return list(shown)


def _brief(value: object, mask: Mask) -> str:
    shape = (
        getattr(value, "shape", ()) if is_exactly(type(value), "numpy.ndarray") else shape_of(value)
    )
    if shape:
        return f"<{type(value).__name__}, {' × '.join(f'{size:,}' for size in shape)}>"
    return one_line(mask(text_of(value, depth=2)), 80)


def _short(value: object, mask: Mask) -> str:
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 10_000  # masked whole, and only then clipped
    shortener.maxlist = shortener.maxtuple = shortener.maxset = shortener.maxdict = 10
    rows = mask(shortener.repr(value)).split("\n")
    if len(rows) == 1:
        return one_line(rows[0], 160)
    # A table keeps its rows, under its name and clear of the next value.
    shown = rows if len(rows) <= _MOST_ROWS else [*rows[: _MOST_ROWS - 3], ELLIPSIS, *rows[-2:]]
    return "".join(f"\n{clip_bytes(row, 100)}" for row in shown) + "\n"
