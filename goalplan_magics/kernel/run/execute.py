"""Running source in the user's namespace as a cell would, but outside IPython's history.

A nested `run_cell` would write `_` and `Out`, swallow interrupts and fail papermill runs.
"""

import ast
import builtins
import getpass
import inspect
import io
import linecache
import re
import sys
import textwrap
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import groupby
from types import CodeType, FrameType
from typing import Any, NoReturn

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult
from IPython.display import display

from ...analysis.failures import Halt, halt_of
from ...analysis.source import parse_cell
from ...core.text import Mask, head_and_tail
from ...core.work import Ran
from ...goals.hidden_checks import find_hidden
from ..patching import patched
from .assert_recorder import RECORDER
from .assert_values import AssertValues, explain_asserts
from .coroutines import run_coroutine
from .statements import Statements
from .value_text import SHORT_TEXT, without_rows

Shell = Any  # an InteractiveShell, most of which is untyped

_SHORT_ERROR = 200
_NO_INPUT = (
    "# Nobody could type an answer when this first ran.\n"
    'with __import__("unittest.mock").mock.patch("{}", side_effect=EOFError):\n'
)


class Execution:
    """One piece of code, run statement by statement so that we know how far it got."""

    def __init__(self, shell: Shell, source: str, mask: Mask | None = None) -> None:
        """With a `mask`, an `assert` that fails names its values."""
        self._shell, self._source, self._python, self._mask = shell, source, "", mask
        self._halt: Halt | None = Halt((1, 1), began=False)
        self._refusals = 0  # of input()
        self._refused_in: set[int] = set()  # the positions of those statements

    def run(self, is_cut_short: Callable[[], bool], before: Callable[[ast.stmt], None]) -> None:
        """`is_cut_short` is for a statement that swallows an interrupt or its own error."""
        shell = self._shell
        python = self._python = shell.transform_cell(self._source)
        name = shell.compile.cache(python, shell.execution_count, raw_code=self._source)
        nodes = shell.transform_ast(shell.compile.ast_parse(python, filename=name)).body
        for position, node in enumerate(nodes):
            refused_before = self._refusals
            at = (node.lineno, node.col_offset + 1)
            self._halt = Halt(at, began=False)
            before(node)
            shown = self._is_shown(node, is_last=node is nodes[-1])
            tree = ast.Expression(node.value) if shown else ast.Module([node], [])
            with self._explaining(node):
                code = _compile(shell, tree, name)
                self._halt = Halt(at)
                value = _evaluate(shell, code, shell.user_global_ns, shell.user_ns)
            if self._refusals > refused_before:
                self._refused_in.add(position)
            if is_cut_short():
                return
            if shown and value is not None:
                display(value)
        self._halt = None

    def note_refused_input(self) -> None:
        self._refusals += 1

    def ran(self, error: BaseException | None) -> Ran:
        halt, shell = self._halt, self._shell
        statements = Statements(self._as_written(), self._python)
        if halt and halt.began and error and (found := halt_of(error, shell.user_global_ns)):
            same_statement = statements.index_at(found.at) == statements.index_at(halt.at)
            halt = found if same_statement else halt
        return _with_input_refused(statements.ran(shell.user_ns, halt), self._refused_in)

    def _as_written(self) -> str:
        """IPython takes `pip install x` for a magic only in a cell of that one line."""
        line = self._source.strip()
        is_magic = self._python.startswith("get_ipython().run_line_magic(")
        is_automagic = is_magic and "\n" not in line and line[:1].isalpha() and line[-1] != "?"
        return f"%{line}" if is_automagic and "run_line_magic" not in line else self._source

    @contextmanager
    def _explaining(self, node: ast.stmt) -> Iterator[None]:
        with ExitStack() as stack:
            if self._mask and "assert" in self._python:
                explain_asserts(node, values := AssertValues(node, self._mask))
                values.scope = self._shell.user_ns
                stack.enter_context(patched(builtins, RECORDER, values))
            yield

    def _is_shown(self, node: ast.stmt, *, is_last: bool) -> bool:
        mode = self._shell.ast_node_interactivity
        if not isinstance(node, ast.Expr) or mode == "none" or not (is_last or mode == "all"):
            return False
        line = "".join(self._python.split("\n")[(node.end_lineno or 1) - 1 :][:1])
        return not (is_last and line.encode()[node.end_col_offset :].lstrip().startswith(b";"))


def _with_input_refused(ran: Ran, positions: set[int]) -> Ran:
    """A statement that caught our refusal must meet it again, in any Python, to do the same."""
    if not positions:
        return ran
    statements = list(ran.statements)
    for position in positions.intersection(range(len(statements))):
        text = statements[position].text
        tree = parse_cell(text) if re.search("\"\"\"|'''", text) else None
        block = textwrap.indent(ast.unparse(tree) if tree else text, "    ")
        target = "getpass.getpass" if "getpass" in text else "builtins.input"
        statements[position] = replace(statements[position], text=_NO_INPUT.format(target) + block)
    return replace(ran, code="\n".join(s.text for s in statements), statements=tuple(statements))


def evaluate(shell: Shell, tree: ast.Module, name: str, scope: dict[str, Any]) -> Any:
    return _evaluate(shell, _compile(shell, tree, name), scope, scope)


def _compile(shell: Shell, tree: ast.Module | ast.Expression, name: str) -> Any:
    """IPython's compiler remembers `from __future__` imports from cell to cell."""
    with shell.compile.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT):
        return shell.compile(tree, name, "exec" if isinstance(tree, ast.Module) else "eval")


def _evaluate(shell: Shell, code: CodeType, *namespaces: dict[str, Any]) -> Any:
    value = eval(code, *namespaces)
    if code.co_flags & inspect.CO_COROUTINE:
        return run_coroutine(value, shell.loop_runner)
    return value


class CellEvents:
    """What IPython tells its extensions around a cell: autoreload and matplotlib rely on it."""

    def __init__(self, shell: Shell, source: str) -> None:
        self._shell = shell
        self._info: Any = ExecutionInfo(source, False, False, True, None)
        self._info.transformed_cell = source  # IPython 8 has no argument for it

    def before(self) -> None:
        self._shell.events.trigger("pre_execute")
        self._shell.events.trigger("pre_run_cell", self._info)

    def after(self, error: BaseException | None) -> None:
        result = ExecutionResult(self._info)
        result.error_in_exec = error
        self._shell.events.trigger("post_execute")
        self._shell.events.trigger("post_run_cell", result)


@contextmanager
def unattended(shell: Shell, on_input: Callable[[], None]) -> Iterator[None]:
    """Keep code from ending the kernel, or from waiting for a keyboard."""

    def refuse_input(*_: object, **__: object) -> NoReturn:
        on_input()
        raise EOFError("input() is not available to the agent's code. Ask the user in a reply.")

    with ExitStack() as stack:
        stack.enter_context(patched(shell, "ask_exit", _refuse_exit))
        stack.enter_context(patched(builtins, "input", refuse_input))
        stack.enter_context(patched(getpass, "getpass", refuse_input))
        stack.enter_context(patched(sys, "stdin", io.StringIO()))
        yield


def describe_error(shell: Shell, error: BaseException, *, with_rows: bool = True) -> str:
    """The notebook's own lines and the exception. Library frames cost tokens and say little."""
    if isinstance(error, SystemExit):
        return f"SystemExit: the code called exit({error.code or ''}). The kernel goes on running."
    if isinstance(error, SyntaxError) and error.text:
        # IPython 7 lets Python's private class for incomplete input through.
        kind = next(c.__name__ for c in type(error).__mro__ if not c.__name__.startswith("_"))
        return f"line {error.lineno}: {error.text.strip()}\n{kind}: {error.msg}"
    frames = [
        (frame, number)
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_globals is shell.user_global_ns
    ]
    places = [
        f"line {f.lineno}: {f.line}\n"
        for f in traceback.StackSummary.extract(frames[-4:])
        if f.line
    ]
    summary = "".join(traceback.format_exception_only(error)).strip()
    if not with_rows:
        summary = _without_rows(error, summary)
    if _passes_hidden_check(frames):  # the message may hold the check's values
        summary = f"{type(error).__name__}, in a hidden check"
    once = (place for place, _ in groupby(places))  # a lambda is a second frame on its line
    return "".join(once) + head_and_tail(summary, 20_000)


def _without_rows(error: BaseException, summary: str) -> str:
    """An assertion's message is made to hold values, so less of it counts as short."""
    kind, _, message = summary.partition(":")
    limit = SHORT_TEXT if isinstance(error, AssertionError) else _SHORT_ERROR
    bare = without_rows(message, limit)
    return f"{kind}: {bare}" if bare else kind.partition("\n")[0]


def error_classes(error: BaseException | None) -> tuple[type[BaseException], ...]:
    """Libraries wrap the error that tells what went wrong, such as a refused connection."""
    chain: list[BaseException] = []
    while error is not None and all(error is not seen for seen in chain):
        chain.append(error)
        error = error.__cause__ or error.__context__
    return tuple(map(type, chain))


def _passes_hidden_check(frames: list[tuple[FrameType, int]]) -> bool:
    for name, number in {(frame.f_code.co_filename, number) for frame, number in frames}:
        line = linecache.getline(name, number).rstrip("\n")
        hidden = find_hidden("".join(linecache.getlines(name)))
        if any(line in statement.split("\n") for statement in hidden):
            return True
    return False


def with_cell_traceback(shell: Shell, error: BaseException) -> BaseException:
    """Make IPython show the traceback from the code's own first frame, as for a cell."""
    step = error.__traceback__
    while step and step.tb_frame.f_globals is not shell.user_global_ns:
        step = step.tb_next
    if not isinstance(error, SyntaxError):
        shown = shell.InteractiveTB.structured_traceback(type(error), error, step, tb_offset=0)
        vars(error).setdefault("_render_traceback_", shown.copy)
    return error


def _refuse_exit() -> NoReturn:
    raise SystemExit
