"""Running code and checks in the user's namespace as a cell would, but outside IPython's history.

A nested `run_cell` would write `_` and `Out`, swallow interrupts and fail papermill runs.
"""

import ast
import asyncio
import builtins
import getpass
import inspect
import io
import linecache
import re
import sys
import textwrap
import traceback
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import groupby, pairwise
from types import CodeType, FrameType
from typing import Any, NoReturn

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult
from IPython.display import display

from ...analysis.effects import Statement, effects, run_with
from ...analysis.failures import Halt, Position, changed_before_raising, end_of, halt_of
from ...analysis.source import parse_cell, parse_python
from ...analysis.values import Namespace
from ...core.text import Mask, head_and_tail, unix_lines
from ...core.work import Ran
from ...goals.hidden_checks import find_hidden
from ...introspection.objects import ABSENT
from ..patching import patched
from .asserts import RECORDER, AssertValues, Failed, explain_asserts
from .checked_values import SHORT_TEXT, without_rows

Shell = Any  # an InteractiveShell, most of which is untyped

_SHORT_ERROR = 200
_NO_INPUT = (
    "# Nobody could type an answer when this first ran.\n"
    'with __import__("unittest.mock").mock.patch("{}", side_effect=EOFError):\n'
)
_Coroutine = Coroutine[Any, Any, Any]


class Execution:
    """One piece of code, run statement by statement so that we know how far it got."""

    def __init__(self, shell: Shell, source: str, mask: Mask | None = None) -> None:
        """With a `mask`, an `assert` that fails names its values."""
        self.source = source
        self.before_statement: Callable[[ast.stmt], None] = lambda _: None
        self._shell, self._python, self._mask = shell, "", mask
        self._halt: Halt | None = Halt((1, 1), began=False)
        self._refusals = 0  # of input()
        self._refused_in: set[int] = set()  # the positions of those statements

    def run(self, is_cut_short: Callable[[], bool]) -> None:
        """Run it. `is_cut_short` tells if a statement swallowed an interrupt or its own error."""
        shell = self._shell
        python = self._python = shell.transform_cell(self.source)
        name = shell.compile.cache(python, shell.execution_count, raw_code=self.source)
        nodes = shell.transform_ast(shell.compile.ast_parse(python, filename=name)).body
        for position, node in enumerate(nodes):
            refused_before = self._refusals
            at = (node.lineno, node.col_offset + 1)
            self._halt = Halt(at, began=False)
            self.before_statement(node)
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
        """Tell which statements finished, and where it stopped."""
        halt, shell = self._halt, self._shell
        statements = Statements(self._as_written(), self._python)
        if halt and halt.began and error and (found := halt_of(error, shell.user_global_ns)):
            is_same_statement = statements.index_at(found.at) == statements.index_at(halt.at)
            halt = found if is_same_statement else halt
        return _with_input_refused(statements.ran(shell.user_ns, halt), self._refused_in)

    def _as_written(self) -> str:
        """Return the source, with `pip install x` as `%pip`, which also works among other lines."""
        line = self.source.strip()
        is_magic = self._python.startswith("get_ipython().run_line_magic(")
        is_automagic = is_magic and "\n" not in line and line[:1].isalpha() and line[-1] != "?"
        return f"%{line}" if is_automagic and "run_line_magic" not in line else self.source

    @contextmanager
    def _explaining(self, node: ast.stmt) -> Iterator[None]:
        with ExitStack() as stack:
            if self._mask and "assert" in self._python:
                explain_asserts(node, values := AssertValues(node, self._mask))
                values.scope = self._shell.user_ns
                stack.enter_context(patched(builtins, RECORDER, values))
            yield

    def _is_shown(self, node: ast.stmt, *, is_last: bool) -> bool:
        """Whether a cell would display this statement's value."""
        mode = self._shell.ast_node_interactivity
        if not isinstance(node, ast.Expr) or mode == "none" or not (is_last or mode == "all"):
            return False
        line = "".join(self._python.split("\n")[(node.end_lineno or 1) - 1 :][:1])
        return not (is_last and line.encode()[node.end_col_offset :].lstrip().startswith(b";"))


def _with_input_refused(ran: Ran, positions: set[int]) -> Ran:
    """Wrap each statement that caught our refusal of `input`, so that a rerun meets it too."""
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


class CheckRun:
    """One run of a check, in a copy of the namespace so that its set-up leaves no names behind."""

    def __init__(self, shell: Shell, check: str, mask: Mask, hide_labels: Mask) -> None:
        self.failure = self.failure_without_rows = self.seen = ""
        self.rebound: dict[str, object] = {}  # the variables that it assigned, with its values
        self._shell, self._tree = shell, ast.parse(check)
        self.values = AssertValues(self._tree, mask, is_check=True, hide_labels=hide_labels)

    def run(self) -> None:
        """Run it, and note the values behind its result. Any other exception is passed on."""
        shell, values = self._shell, self.values
        self._instrument(self._tree)
        before = shell.user_global_ns | shell.user_ns
        scope = values.scope = before | {RECORDER: values}
        try:
            code = _compile(shell, ast.fix_missing_locations(self._tree), "<check>")
            _evaluate(shell, code, scope, scope)
            self.seen = values.passed()
        except Failed as failed:
            self.failure, self.failure_without_rows = str(failed), failed.without_rows
        finally:
            after = {name: scope.get(name, ABSENT) for name in before}
            self.rebound = {name: now for name, now in after.items() if now is not before[name]}
            values.release()

    def _instrument(self, node: ast.AST) -> None:
        """Turn each `assert` into an `if` that raises, which -O cannot turn off."""
        for _, block in ast.iter_fields(node):
            for place, child in enumerate(block if isinstance(block, list) else ()):
                if isinstance(child, ast.Assert):
                    claim, failure = self.values.rewrite(child)
                    as_if = ast.If(claim, [ast.Pass()], [ast.Raise(failure)])
                    block[place] = ast.copy_location(as_if, child)
                elif isinstance(child, ast.AST):
                    self._instrument(child)


def _compile(shell: Shell, tree: ast.Module | ast.Expression, name: str) -> Any:
    """Compile with IPython's compiler, which remembers `from __future__` imports."""
    with shell.compile.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT):
        return shell.compile(tree, name, "exec" if isinstance(tree, ast.Module) else "eval")


def _evaluate(shell: Shell, code: CodeType, *namespaces: dict[str, Any]) -> Any:
    value = eval(code, *namespaces)
    if code.co_flags & inspect.CO_COROUTINE:
        return _run_coroutine(value, shell.loop_runner)
    return value


class CellEvents:
    """Fires IPython's events around a cell, which autoreload and matplotlib rely on."""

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
def unattended(shell: Shell, on_input: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Keep code from ending the kernel, or from waiting for a keyboard."""

    def refuse_input(*_: object, **__: object) -> NoReturn:
        on_input()
        raise EOFError("input() is not available to the agent's code. Ask the user in a reply.")

    with (
        patched(shell, "ask_exit", sys.exit),
        patched(builtins, "input", refuse_input),
        patched(getpass, "getpass", refuse_input),
        patched(sys, "stdin", io.StringIO()),
    ):
        yield


# Errors


def describe_error(shell: Shell, error: BaseException, shorten: Mask = str) -> str:
    """Write an exception with the notebook's own lines. Library frames would say little."""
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
    summary = shorten("".join(traceback.format_exception_only(error)).strip())
    if _passes_hidden_check(frames):  # the message may hold the check's values
        summary = f"{type(error).__name__}, in a hidden check"
    once = (place for place, _ in groupby(places))  # a lambda is a second frame on its line
    return "".join(once) + head_and_tail(summary, 20_000)


def describe_error_without_rows(shell: Shell, error: BaseException) -> str:
    """Describe an error as it may be sent with no yes: without a long message or listed values."""
    # An assertion's message is made to hold values, so less of it counts as short.
    limit = SHORT_TEXT if isinstance(error, AssertionError) else _SHORT_ERROR

    def shorten(summary: str) -> str:
        kind, _, message = summary.partition(":")
        bare = without_rows(message, limit)
        return f"{kind}: {bare}" if bare else kind.partition("\n")[0]

    return describe_error(shell, error, shorten)


def error_classes(error: BaseException | None) -> tuple[type[BaseException], ...]:
    """List the classes of an error and its causes, as libraries wrap the telling one."""
    chain: list[BaseException] = []
    while error is not None and all(error is not seen for seen in chain):
        chain.append(error)
        error = error.__cause__ or error.__context__
    return tuple(map(type, chain))


def _passes_hidden_check(frames: list[tuple[FrameType, int]]) -> bool:
    """Whether one of these frames stands on a line of a hidden check."""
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


# Which statements ran


class Statements:
    """A cell's top-level statements. Positions refer to `python`, which IPython made of it."""

    def __init__(self, source: str, python: str) -> None:
        self._source = source
        tree = parse_python(python)
        self.nodes = tree.body if tree else []
        self._texts = _split_source(source, python, self.nodes) if len(self.nodes) > 1 else [source]

    def index_at(self, at: Position) -> int:
        return sum(end_of(node) < at for node in self.nodes[:-1])

    def ran(self, namespace: Namespace, halt: Halt | None = None, start: int = 0) -> Ran:
        """Tell what ran from statement `start` on, up to the `halt` if there was one."""
        if not self.nodes:  # only comments, or a line that IPython took for a magic
            if halt:
                return Ran(
                    cut_short=_trimmed(self._source) if halt.began else "", left=self._source
                )
            return Ran(_trimmed(self._source), (Statement(self._source),))
        stop = self.index_at(halt.at) if halt else len(self.nodes)
        done = self.finished(namespace, start, stop)
        if halt is None:
            return done
        has_changed = changed_before_raising(self.nodes[stop], halt, namespace)
        cut_short = _standalone(self._texts[stop]) if has_changed else ""
        return Ran(done.code, done.statements, cut_short, _trimmed("".join(self._texts[stop:])))

    def _whole(self) -> str:
        """Return all the source. Spaces at the end of a cell magic count, as in `%%writefile`."""
        is_cell_magic = self._source.lstrip().startswith("%%")
        return self._source.lstrip() if is_cell_magic else _trimmed(self._source)

    def finished(self, namespace: Namespace, start: int, stop: int) -> Ran:
        texts = self._texts[start:stop]
        whole = len(texts) == len(self._texts)
        pairs = zip(texts, self.nodes[start:stop], strict=True)
        return Ran(
            self._whole() if whole else _standalone("".join(texts)),
            tuple(effects(_standalone(text), run_with(node), namespace) for text, node in pairs),
        )


def _split_source(source: str, python: str, nodes: list[ast.stmt]) -> list[str]:
    """Cut out each statement as typed, or as IPython's Python where the lines do not match."""
    typed, lines = unix_lines(_trimmed(source)), unix_lines(python.rstrip())
    cuts = [
        (after.lineno - 1, after.col_offset)
        if end_of(before)[0] == after.lineno
        else (end_of(before)[0], 0)
        for before, after in pairwise(nodes)
    ]
    if len(typed) == len(lines) and all(typed[n] == lines[n] for n, column in cuts if column):
        lines = typed
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line.encode()) + 1)
    encoded = "\n".join(lines).encode()
    offsets = [0, *(starts[line] + column for line, column in cuts), len(encoded)]
    return [encoded[start:stop].decode() for start, stop in pairwise(offsets)]


def _trimmed(text: str) -> str:
    """Remove the blank lines around a text. The first line keeps its indent."""
    stripped = text.lstrip()
    return text[text.rfind("\n", 0, len(text) - len(stripped)) + 1 :].rstrip()


def _standalone(text: str) -> str:
    """Remove the semicolon that joined a statement to the next."""
    return _trimmed(text if text.endswith("\n") else text.rstrip().removesuffix(";"))


# Top-level await


def _run_coroutine(coroutine: _Coroutine, run_when_idle: Callable[[_Coroutine], Any]) -> Any:
    """Run top-level `await` on the kernel's own event loop, which is in mid-callback.

    This is our only use of asyncio's private API. Without that, as on uvloop, the coroutine runs on
    a worker thread with a loop of its own, where it cannot await the tasks of earlier code.
    """
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:  # a terminal, whose loop runs only for a cell that awaits
        return run_when_idle(coroutine)
    can_step = hasattr(loop, "_run_once") and hasattr(loop, "_ready")
    if can_step and hasattr(asyncio, "_leave_task") and hasattr(asyncio, "_enter_task"):
        return _on_running_loop(loop, coroutine)
    return _on_worker_thread(coroutine)


def _on_running_loop(loop: Any, coroutine: _Coroutine) -> Any:
    held_back: list[Any] = []
    with ExitStack() as restore:
        if current := asyncio.current_task(loop):
            asyncio._leave_task(loop, current)
            restore.callback(asyncio._enter_task, loop, current)
        # The round of the loop that we interrupt has counted its callbacks, and pops that many.
        for _ in range(len(loop._ready)):
            restore.callback(loop.call_soon, lambda: None)
        restore.callback(loop._ready.extend, held_back)
        task = loop.create_task(coroutine)
        try:
            _run_until_done(loop, task, held_back)
        finally:
            if task.cancel():  # an interrupt came while it waited
                _run_until_done(loop, task, held_back)
        return task.result()


def _run_until_done(loop: Any, task: "asyncio.Task[Any]", held_back: list[Any]) -> None:
    while not task.done():
        # ipykernel 7 handles every request in one context, which the running cell is still in.
        for handle in list(loop._ready):
            if _is_entered(handle._context):
                loop._ready.remove(handle)
                held_back.append(handle)
        loop._run_once()


def _is_entered(context: Any) -> bool:
    try:
        context.run(int)
    except RuntimeError:
        return True
    return False


def _on_worker_thread(coroutine: _Coroutine) -> Any:
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as pool:
        task = loop.create_task(coroutine)
        try:
            return pool.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
