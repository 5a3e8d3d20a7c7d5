"""The live kernel as the core's `Workspace`."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from functools import cached_property

from ..analysis.made_up import MadeUpData
from ..core.conversation.messages import Message
from ..core.goals.checks import statements_of
from ..core.history import RunHistory
from ..core.text import Mask, one_line
from ..core.workspace import CheckResult, Outcome, Sharing
from ..masking import Masker
from .frontend.notebook_file import NotebookFile
from .look.cells import CellWatcher
from .look.context import NotebookContext
from .patching import patched
from .run.capture import Capture, OutputSink
from .run.checks import CheckRun
from .run.child_output import ForkedOutput
from .run.execute import CellEvents, Execution, Shell, describe_error, error_classes, unattended
from .run.interrupts import StopSignal
from .run.rich_output import as_image

_STOPPED = "KeyboardInterrupt: the user stopped this code. It may have run in part."


class KernelWorkspace:
    def __init__(
        self,
        shell: Shell,
        cells: CellWatcher,
        file: NotebookFile,
        history: RunHistory,
        mask: Masker,
        redact: Mask,
    ) -> None:
        self.stop = StopSignal()
        self.shell = shell
        self.sink: OutputSink | None = None
        self._cells = cells
        self._mask = mask
        self._context = NotebookContext(shell, history, cells, file, mask, redact)
        self.made_up = MadeUpData(shell.user_ns)

    def changes(self, sharing: Sharing) -> Message:
        return self._context.changes(sharing)

    def forget(self) -> None:
        self._context.forget()

    def names_a_table(self, text: str) -> bool:
        return bool(self.made_up.real_tables(text))

    def libraries(self) -> str:
        from .look.libraries import installed_libraries

        return installed_libraries()

    def run(self, code: str, timeout: float, sharing: Sharing) -> Outcome:
        tables = self.made_up.real_tables(code)
        outcome, _ = self._run(code, timeout, sharing, attended=False)
        texts = (statement.text for statement in outcome.ran.statements)
        return replace(outcome, made_up=self.made_up.replaced(tables, texts))

    def run_kept(self, code: str, record: Sharing | None) -> tuple[Outcome, BaseException | None]:
        return self._run(code, math.inf, record, attended=True)

    def check(
        self, check: str, timeout: float, around: Callable[[], AbstractContextManager[None]]
    ) -> tuple[CheckResult, CheckRun]:
        """`around` is entered after IPython's pre-run events, which may reload modules."""
        reading = CheckRun(self.shell, check, self._mask)

        def read(_: object) -> None:
            with around():
                reading.run()

        outcome, _ = self._guarded(
            check, read, timeout, Capture(self.shell, self._forked, self.sink)
        )
        if outcome.status != "ok":
            claim = one_line(statements_of(check)[-1].removeprefix("assert "), 120)
            error = one_line(self._mask(outcome.error), 400)
            return CheckResult(check, False, f"{claim} raised {error}"), reading
        return CheckResult(check, not reading.failure, reading.failure), reading

    @cached_property
    def _forked(self) -> ForkedOutput:
        """One for all pieces, as a pool of workers outlives the piece that forked it."""
        return ForkedOutput()

    def _run(
        self, code: str, timeout: float, record: Sharing | None, *, attended: bool
    ) -> tuple[Outcome, BaseException | None]:
        execution = Execution(self.shell, code, None if attended else self._mask)
        capture = Capture(self.shell, self._forked, self.sink)
        outcome, error = self._guarded(
            code, execution.run, timeout, capture, record=bool(record), attended=attended
        )
        self._context.note_code(code)
        is_shared = bool(record and "figures" in record.words)
        figures = tuple(as_image(each) if each and is_shared else None for each in capture.figures)
        return replace(outcome, ran=execution.ran(error), figures=figures), error

    def _guarded(
        self,
        source: str,
        action: Callable[[Callable[[], bool]], None],
        timeout: float,
        capture: Capture,
        *,
        record: bool = True,
        attended: bool = False,
    ) -> tuple[Outcome, BaseException | None]:
        shell, stop = self.shell, self.stop
        events = CellEvents(shell, source)
        error: BaseException | None = None

        def as_a_cell() -> None:
            events.before()
            action(lambda: stop.is_set() or stop.timed_out or bool(capture.swallowed_error))

        with ExitStack() as stack:
            stack.enter_context(patched(self._cells, "nested", True))
            if not attended:
                stack.enter_context(unattended(shell))
            if record:
                stack.enter_context(capture.recording())
            try:
                stop.call(as_a_cell, timeout)
            except BaseException as caught:
                error = caught
            timed_out = stop.timed_out
            with suppress(KeyboardInterrupt):  # this is what shows matplotlib's figures
                stop.call(lambda: events.after(error))

        if stop.is_set():
            return Outcome("stopped", capture.text, _STOPPED), error
        if timed_out:
            late = f"TimeoutError: stopped after {timeout:g} s (GoalPlan.code_timeout)."
            return Outcome("timeout", capture.text, late), error
        if (failure := capture.swallowed_error if error is None else error) is not None:
            words, raised = describe_error(shell, failure), error_classes(failure)
            return Outcome("error", capture.text, words, raised=raised), failure
        return Outcome("ok", capture.text), None
