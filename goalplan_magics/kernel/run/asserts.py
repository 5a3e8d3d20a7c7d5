"""Rewriting `assert` statements so that a failure can name the values behind it.

`AssertValues` does the rewriting, a `_Recorder` notes the parts of one assert as they are
evaluated, and a `_Report` words them: in full for the user, and without rows for a model.
"""

import ast
import types
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from ...analysis.source import NameFlow, names_in
from ...analysis.values import Namespace
from ...core.text import Mask, head_and_tail, one_line
from .checked_values import (
    SHORT_TEXT,
    Tally,
    failing_rows,
    has_rows,
    in_brief,
    in_full,
    is_short_list,
    is_single,
    outline,
    reduced_by,
    tally_of,
    without_rows,
)

RECORDER = "@goalplan"  # no identifier, so it can shadow nothing
_WORTH_SHOWING = (
    ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.Await,
    ast.ListComp, ast.SetComp, ast.DictComp, ast.IfExp, ast.JoinedStr,
)  # fmt: skip
_MOST_VALUES = 6
_DEEPEST = 60
_MOST_COMPARED = 200

T = TypeVar("T")


class Failed(AssertionError):
    """A failed `assert`, whose message names its values."""

    without_rows = ""  # the same, as it may be sent with no yes from the user


class AssertValues:
    """Rewrites asserts, and collects their values as they run.

    The rewritten code finds it as `RECORDER`, and calls `begin`, `note`, `count` and `failed`.
    """

    def __init__(
        self, tree: ast.AST, mask: Mask, *, is_check: bool = False, hide_labels: Mask = str
    ) -> None:
        """In a check, a loop inside `all` or `any` goes on after a failure, to count them."""
        self.scope: dict[str, Any] = {}  # where the code runs
        self.asserts_run = 0
        self.compared: list[tuple[str, Any]] = []  # each operand's source and value
        self._mask, self._is_check, self._hide_labels = mask, is_check, hide_labels
        self._recorders: list[_Recorder] = []
        loops = (node.target for node in ast.walk(tree) if isinstance(node, ast.For))
        self._flow = NameFlow(tree)  # before it is rewritten
        self._loop_names = [name for target in loops for name in names_in(target)]

    @property
    def has_asserts(self) -> bool:
        return bool(self._recorders)

    def rewrite(self, node: ast.Assert) -> tuple[ast.expr, ast.expr]:
        """Return a test that notes the assert's values, and an expression for its `Failed`."""
        number = len(self._recorders)
        self._recorders.append(recorder := _Recorder(node, number, counts_loops=self._is_check))
        if _depth(test := node.test) > _DEEPEST:  # rewriting it would overflow the stack
            recorder.sources.append("a long assert")
        else:
            test = recorder.instrument(test, must_be=True)
        claim = ast.BoolOp(ast.And(), [_recorder_call("begin", number), test])
        failure = _recorder_call("failed", number, *([node.msg] if node.msg else []))
        return ast.copy_location(claim, node.test), ast.copy_location(failure, node.test)

    def release(self) -> None:
        """Drop the noted values, so that they keep nothing of the user's alive."""
        self.scope = {}
        for recorder in self._recorders:
            recorder.clear()

    def begin(self, number: int) -> bool:
        self.asserts_run += 1
        self._recorders[number].clear()
        return True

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
        """Write the values of the asserts that passed, on one line and with no rows."""
        reports = map(self._report, self._recorders)
        found = dict.fromkeys(value for report in reports for value in report.passed())
        return "; ".join(list(found)[:_MOST_VALUES])

    def failed(self, number: int, message: object = None) -> Failed:
        report = self._report(self._recorders[number])
        whole, without_rows = report.failed(self._loop_names, message)
        failure = Failed(whole)
        failure.without_rows = without_rows
        return failure

    def _report(self, recorder: "_Recorder") -> "_Report":
        return _Report(recorder, self._flow, self.scope, self._mask, self._hide_labels)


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


class _Recorder:
    """Wraps the parts of one `assert` in calls that note each value and pass it on."""

    def __init__(self, node: ast.Assert, number: int, *, counts_loops: bool) -> None:
        self.sources: list[str] = []  # of each part, by index. The whole test is part 0
        self.values: dict[int, Any] = {}
        self.operands: set[int] = set()  # those that stand beside a comparison's sign
        self.culprits: dict[int, bool] = {}  # for what `all` or `any` reads: the truth that fails
        self.ends: dict[int, int] = {}  # for the same: the first index past its parts
        self.loops: dict[int, Tally] = {}
        self.names = names_in(node.test)
        self.has_fixed_message = isinstance(node.msg, ast.Constant)
        self._unshown: set[int] = set()  # noted only to be counted
        self._number, self._counts_loops = number, counts_loops

    def clear(self) -> None:
        self.values.clear()
        self.loops.clear()

    def shown(self) -> list[tuple[int, Any]]:
        """Return the noted values that are worth showing, with their indexes."""
        return [
            (index, value)
            for index, value in sorted(self.values.items())
            if not (callable(value) or type(value) is types.ModuleType or index in self._unshown)
            and not (index == 0 and type(value).__name__ in ("bool", "bool_"))  # NumPy's too
        ]

    def first_tally(self) -> tuple[int, Tally] | None:
        """Return the first `all` or `any` that has failing elements: its index and its count."""
        for index, culprit in self.culprits.items():
            tally = self.loops.get(index) or tally_of(self.values.get(index), culprit)
            if tally and tally.failing:
                return index, tally
        return None

    def instrument(
        self, node: ast.expr, *, is_claim: bool = True, must_be: bool | None = None
    ) -> ast.expr:
        """Rewrite an expression so that its parts are noted as they are evaluated.

        A claim is known to be true or false already, so only what it rests on is noted. `must_be`
        is the truth that the check needs of this part, where that is known.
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
        """Note both the owner and the argument, as `np.all(x)` and `x.all(1)` look alike."""
        if isinstance(call.func, ast.Attribute):
            call.func.value = self._flags(call.func.value, culprit)
        if call.args and not isinstance(call.args[0], ast.Starred):
            may_loop = self._counts_loops and isinstance(call.func, ast.Name)
            call.args[0] = self._flags(call.args[0], culprit, may_loop=may_loop)

    def _flags(self, node: ast.expr, culprit: bool, *, may_loop: bool = False) -> ast.expr:
        """Note the truth values that `all` or `any` reads. A loop's are counted as they come."""
        index = len(self.sources)
        self.culprits[index] = culprit
        if may_loop and isinstance(node, ast.GeneratorExp | ast.ListComp) and not _awaits(node):
            self.sources.append(ast.unparse(node))
            node.generators[0].iter = self._operand(node.generators[0].iter)
            names = [name for each in node.generators for name in names_in(each.target)]
            item = ast.Dict([*map(ast.Constant, names)], [ast.Name(n, ast.Load()) for n in names])
            node.elt = ast.Tuple([node.elt, item], ast.Load())
            noted = _recorder_call("count", self._number, ast.Constant(index), node)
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
            _recorder_call("note", self._number, ast.Constant(index), node), node
        )

    def _operand(self, node: ast.expr, must_be: bool | None = None) -> ast.expr:
        return self.instrument(node, is_claim=False, must_be=must_be)

    def _compared(self, node: ast.expr) -> ast.expr:
        self.operands.add(len(self.sources))
        return self._operand(node)


def _recorder_call(method: str, number: int, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(RECORDER, ast.Load()), method, ast.Load())
    return ast.Call(function, [ast.Constant(number), *arguments], [])


def _awaits(node: ast.AST) -> bool:
    return any(isinstance(n, ast.Await) or getattr(n, "is_async", 0) for n in ast.walk(node))


class _Report:
    """Words the values of one `assert`."""

    def __init__(
        self, recorder: _Recorder, flow: NameFlow, scope: Namespace, mask: Mask, hide_labels: Mask
    ) -> None:
        """`flow` is of the whole check, with its set-up."""
        self._recorder, self._flow, self._scope, self._mask = recorder, flow, scope, mask
        self._hide_labels = hide_labels

    def passed(self) -> list[str]:
        """List the single values, the short lists that it compared, and the shapes of the rest."""
        found = []
        for index, value in self._recorder.shown():
            source, is_compared = self._recorder.sources[index], index in self._recorder.operands
            is_shown = is_single(value) or (is_compared and self._may_send(source, value))
            text = in_brief(value, self._mask) if is_shown else outline(value)
            found.append(self._named(source, text))
        return found

    def failed(self, loop_names: Sequence[str], message: object) -> tuple[str, str]:
        """Write the failure twice: with the user's rows, and without.

        The first line stands alone, as a card shows only that. Rows and tables follow it.
        """
        recorder = self._recorder
        index, tally = recorder.first_tally() or (0, None)
        values = {name: self._scope[name] for name in loop_names if name in self._scope}
        values |= {recorder.sources[at]: value for at, value in recorder.shown()}
        full, bare, tables, sent = list[str](), list[str](), list[str](), list[object]()
        for source, value in list(values.items())[:_MOST_VALUES]:
            # A loop's variable that the assert does not read is the rest of a row.
            is_beside = source in loop_names and source not in recorder.names
            if self._may_send(source, value) and not is_beside:
                sent.append(value)
                bare.append(self._named(source, in_full(value, self._for_model)))
            else:
                bare.append(self._named(source, outline(value)))
            # Beside a count, the first rows of a table would only mislead.
            text = "" if tally and has_rows(value) else in_full(value, self._mask)
            if "\n" in text:
                tables.append(self._named(source, text, gap="\n"))
                text = ""
            full.append(self._named(source, text or outline(value)))
        rows = self._failing_rows(index, tally) if tally else []
        words, bare_words = self._message(message)
        bare_rows = list(map(self._hide_labels, rows)) if _is_among(tally, sent) else []
        return (
            "\n".join([self._sentence(full, tally, words, rows), *tables]),
            self._sentence(bare, tally, bare_words, bare_rows),
        )

    def _for_model(self, text: str) -> str:
        return self._hide_labels(self._mask(text))

    def _may_send(self, source: str, value: object) -> bool:
        """Whether a value needs no yes. A short list from a table does, unless it is a shape."""
        if not is_short_list(value):
            return is_single(value)
        if not value or source.endswith(".shape"):
            return True
        names = set(names_in(ast.parse(source)))
        if names & self._flow.bound:  # the set-up made it, out of anything that the check reads
            names |= self._flow.needed
        return not any(has_rows(self._scope.get(name)) for name in names)

    def _message(self, message: object) -> tuple[str, str]:
        if message is None:
            return "", ""
        words = head_and_tail(self._mask(str(message)).strip(), 600)
        if self._recorder.has_fixed_message or is_single(message):
            return words, self._hide_labels(words)
        if type(message) is str:
            return words, self._hide_labels(without_rows(words, SHORT_TEXT))
        return words, outline(message)

    def _failing_rows(self, index: int, tally: Tally) -> list[str]:
        recorder = self._recorder
        operands = {
            recorder.sources[inner]: value
            for inner, value in recorder.shown()
            if inner in recorder.operands and index < inner < recorder.ends[index]
        }
        flags, source = recorder.values.get(index), recorder.sources[index]
        with suppress(Exception):  # the count stands without them
            rows = failing_rows(tally, flags, source, operands, self._scope)
            return [one_line(self._mask(row), 200) for row in rows]
        return []

    def _named(self, source: str, text: str, gap: str = " ") -> str:
        return f"{one_line(self._mask(source), 60)} ={gap}{text}"

    def _sentence(
        self, values: list[str], tally: Tally | None, message: str, rows: list[str]
    ) -> str:
        text = f"{one_line(self._mask(self._recorder.sources[0]), 120)} is false"
        if facts := "; ".join([*values, str(tally)] if tally else values):
            text += f", where {facts}"
        if message:
            text += f" ({message})"
        return "\n".join([f"{text}, as at:", *rows]) if rows else text


def _is_among(tally: Tally | None, sent: list[Any]) -> bool:
    """Whether a loop's failing items are all in a short list or range that is sent in any case."""
    lists = [value for value in sent if is_short_list(value) or type(value) is range]
    parts = [part for item in tally.items for part in item.values()] if tally else []
    return bool(parts) and all(is_single(p) and any(p in each for each in lists) for p in parts)
