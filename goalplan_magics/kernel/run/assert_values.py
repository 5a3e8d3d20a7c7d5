"""Noting the values in an `assert` as it runs, to say which of them made it fail."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from ...analysis.source import NameFlow, names_in
from ...core.text import Mask
from .assert_recorder import Recorder, recorder_call
from .assert_report import MOST_VALUES, AssertReport
from .tallies import Tally

T = TypeVar("T")

_DEEPEST = 60
_MOST_COMPARED = 200


class Failed(AssertionError):
    """An `assert` with the values that made it fail."""

    without_rows = ""  # the same, as it may be sent with no yes from the user


class AssertValues:
    """The code that it has rewritten finds it under the name `RECORDER`."""

    def __init__(
        self, tree: ast.AST, mask: Mask, *, is_check: bool = False, hide_labels: Mask = str
    ) -> None:
        """In a check, a loop inside `all` or `any` goes on after a failure, to count them."""
        self.scope: dict[str, Any] = {}  # where the code runs
        self.asserts_run = 0
        self.compared: list[tuple[str, Any]] = []  # each operand's source and value
        self._mask, self._is_check, self._hide_labels = mask, is_check, hide_labels
        self._recorders: list[Recorder] = []
        loops = (node.target for node in ast.walk(tree) if isinstance(node, ast.For))
        self._flow = NameFlow(tree)  # before it is rewritten
        self._loop_names = [name for target in loops for name in names_in(target)]

    @property
    def has_asserts(self) -> bool:
        return bool(self._recorders)

    def rewrite(self, node: ast.Assert) -> tuple[ast.expr, ast.expr]:
        """Its test, which now notes values, and an expression that gives the `Failed`."""
        number = len(self._recorders)
        self._recorders.append(recorder := Recorder(number, counts_loops=self._is_check))
        recorder.has_fixed_message = isinstance(node.msg, ast.Constant)
        recorder.names = names_in(node.test)
        if is_long := _depth(node.test) > _DEEPEST:  # rewriting it would overflow the stack
            recorder.sources.append("a long assert")
        test = node.test if is_long else recorder.instrument(node.test, must_be=True)
        claim = ast.BoolOp(ast.And(), [recorder_call("begin", number), test])
        failure = recorder_call("failed", number, *([node.msg] if node.msg else []))
        return ast.copy_location(claim, node.test), ast.copy_location(failure, node.test)

    def let_go(self) -> None:
        self.scope = {}
        for recorder in self._recorders:
            recorder.clear()

    def begin(self, number: int) -> Recorder:
        self.asserts_run += 1
        self._recorders[number].clear()
        return self._recorders[number]

    def note(self, number: int, index: int, value: T) -> T:
        recorder = self._recorders[number]
        recorder.values[index] = value
        if index in recorder.operands and len(self.compared) < _MOST_COMPARED:
            self.compared.append((recorder.sources[index], value))
        return value

    def count(
        self, number: int, index: int, pairs: Iterable[tuple[object, dict[str, Any]]]
    ) -> Iterator[bool]:
        recorder = self._recorders[number]
        recorder.loops[index] = Tally(recorder.culprits[index])
        return recorder.loops[index].follow(pairs)

    def passed(self) -> str:
        """On one line, and with no rows."""
        reports = map(self._report, self._recorders)
        found = dict.fromkeys(value for report in reports for value in report.passed())
        return "; ".join(list(found)[:MOST_VALUES])

    def failed(self, number: int, message: object = None) -> Failed:
        report = self._report(self._recorders[number])
        whole, without_rows = report.failed(self._loop_names, message)
        failure = Failed(whole)
        failure.without_rows = without_rows
        return failure

    def _report(self, recorder: Recorder) -> AssertReport:
        return AssertReport(recorder, self._flow, self.scope, self._mask, self._hide_labels)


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
