"""Rewriting one `assert`, so that each of its parts is noted as it is evaluated."""

import ast
import types
from typing import Any

from ...analysis.source import names_in
from .tallies import Tally, reduced_by, tally_of

RECORDER = "@goalplan"  # no identifier, so it can shadow nothing
_WORTH_SHOWING = (
    ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.Await,
    ast.ListComp, ast.SetComp, ast.DictComp, ast.IfExp, ast.JoinedStr,
)  # fmt: skip


def recorder_call(method: str, number: int, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(RECORDER, ast.Load()), method, ast.Load())
    return ast.Call(function, [ast.Constant(number), *arguments], [])


class Recorder:
    """Wraps the parts of one `assert` in calls that note each value and pass it on."""

    def __init__(self, number: int, *, counts_loops: bool) -> None:
        self.sources: list[str] = []
        self.values: dict[int, Any] = {}
        self.operands: set[int] = set()  # those that stand beside a comparison's sign
        self.culprits: dict[int, bool] = {}  # for what `all` or `any` reads: the truth that fails
        self.ends: dict[int, int] = {}  # for the same: the first index past its parts
        self.loops: dict[int, Tally] = {}
        self.names: list[str] = []  # that its test reads
        self.has_fixed_message = False
        self._unshown: set[int] = set()  # noted only to be counted
        self._number, self._counts_loops = number, counts_loops

    def clear(self) -> None:
        self.values.clear()
        self.loops.clear()

    def shown(self) -> list[tuple[int, Any]]:
        """The noted values that say something, with their indexes."""
        return [
            (index, value)
            for index, value in sorted(self.values.items())
            if not (callable(value) or type(value) is types.ModuleType or index in self._unshown)
            and not (index == 0 and type(value).__name__ in ("bool", "bool_"))  # NumPy's too
        ]

    def first_tally(self) -> tuple[int, Tally] | None:
        for index, culprit in self.culprits.items():
            tally = self.loops.get(index) or tally_of(self.values.get(index), culprit)
            if tally and tally.failing:
                return index, tally
        return None

    def instrument(
        self, node: ast.expr, *, is_claim: bool = True, must_be: bool | None = None
    ) -> ast.expr:
        """A claim is known to be true or false already, so only what it rests on is noted.

        `must_be` is the truth that the check needs of this part, where that is known.
        """
        index = len(self.sources)
        self.sources.append(ast.unparse(node))
        match node:
            case ast.Call() if must_be is not None and (
                inner := reduced_by(node, "all" if must_be else "any")
            ):
                self._reduction(inner, culprit=not must_be)
                return node
            case ast.BoolOp():
                node.values = [self._operand(value, must_be) for value in node.values]
            case ast.UnaryOp(ast.Not(), ast.Attribute()) if is_claim:  # as `not table.empty`
                node.operand = self.instrument(node.operand)
            case ast.UnaryOp(op):
                is_turned = must_be is not None and isinstance(op, ast.Not | ast.Invert)
                node.operand = self._operand(node.operand, not must_be if is_turned else None)
            case ast.Compare():
                node.left = self._compared(node.left)
                node.comparators = [self._compared(value) for value in node.comparators]
            case ast.BinOp():
                node.left, node.right = self._operand(node.left), self._operand(node.right)
            case ast.Call(ast.Name("bool"), [argument]):
                node.args = [self._operand(argument, must_be)]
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
        return self._noted(index, node)

    def _reduction(self, call: ast.Call, *, culprit: bool) -> None:
        """`np.all(x)` and `x.all(1)` look alike, so both the owner and the argument are noted."""
        if isinstance(call.func, ast.Attribute):
            call.func.value = self._flags(call.func.value, culprit)
        if call.args and not isinstance(call.args[0], ast.Starred):
            may_loop = self._counts_loops and isinstance(call.func, ast.Name)
            call.args[0] = self._flags(call.args[0], culprit, may_loop=may_loop)

    def _flags(self, node: ast.expr, culprit: bool, *, may_loop: bool = False) -> ast.expr:
        index = len(self.sources)
        self.culprits[index] = culprit
        if may_loop and isinstance(node, ast.GeneratorExp | ast.ListComp) and not _awaits(node):
            self.sources.append(ast.unparse(node))
            node.generators[0].iter = self._operand(node.generators[0].iter)
            names = [name for each in node.generators for name in names_in(each.target)]
            item = ast.Dict([*map(ast.Constant, names)], [ast.Name(n, ast.Load()) for n in names])
            node.elt = ast.Tuple([node.elt, item], ast.Load())
            noted = recorder_call("count", self._number, ast.Constant(index), node)
        else:
            is_noted = isinstance(node, _WORTH_SHOWING)
            noted = self._operand(node)
            if not is_noted:
                self._unshown.add(index)
                noted = self._noted(index, noted)
        self.ends[index] = len(self.sources)
        return ast.copy_location(noted, node)

    def _noted(self, index: int, node: ast.expr) -> ast.expr:
        return ast.copy_location(
            recorder_call("note", self._number, ast.Constant(index), node), node
        )

    def _operand(self, node: ast.expr, must_be: bool | None = None) -> ast.expr:
        return self.instrument(node, is_claim=False, must_be=must_be)

    def _compared(self, node: ast.expr) -> ast.expr:
        self.operands.add(len(self.sources))
        return self._operand(node)


def _awaits(node: ast.AST) -> bool:
    return any(isinstance(n, ast.Await) or getattr(n, "is_async", 0) for n in ast.walk(node))
