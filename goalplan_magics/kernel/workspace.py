"""The live kernel as the core's `Workspace`: it runs pieces and checks, and describes variables."""

import ast
import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

from ..analysis.effects import effects_of
from ..analysis.missing_imports import missing_imports, with_imports
from ..analysis.origins import MadeUpData
from ..analysis.outside import must_not_repeat, read_code
from ..analysis.reruns import EarlierCode, Rerun, drew_unseeded, generator_states
from ..analysis.source import statements_in
from ..core.history import RunHistory
from ..core.text import Mask, one_line
from ..core.work import KeptWarning, Once
from ..core.workspace import CheckResult, Outcome, Sharing
from ..goals.checks import claim_of
from ..masking import Masker
from ..tables import PACKAGES
from .cells import CellWatcher
from .folder import current_folder
from .look.context import NotebookContext
from .look.describe import describe
from .patching import patched
from .run.capture import Capture, ForkedOutput, OutputSink, as_own_code, is_own_code
from .run.execute import (
    CellEvents,
    CheckRun,
    Execution,
    Shell,
    describe_error,
    describe_error_without_rows,
    error_classes,
    unattended,
)
from .run.fresh_modules import FreshModules, drop_old_bytecode_under
from .run.interrupts import StopSignal
from .run.observer import Watch
from .run.outputs import CellOutputs, Picture, as_image
from .scope import NotebookFile

_STOPPED = "KeyboardInterrupt: the user stopped this code. It may have run in part."
_LIBRARIES = (
    *sorted(PACKAGES), "duckdb", "numpy", "scipy", "statsmodels", "scikit-learn",
    "xgboost", "lightgbm", "torch", "matplotlib", "seaborn", "plotly", "altair",
    "xarray", "sqlalchemy", "openpyxl",
)  # fmt: skip


class _Ending(NamedTuple):
    outcome: Outcome
    error: BaseException | None
    pictures: list[Picture | None]  # of the figures that were recorded
    figure_digests: tuple[int, ...]  # known even when nothing is recorded


class KernelWorkspace(NotebookContext):
    """Adds running code to the `NotebookContext`. The core's `Workspace` documents both."""

    def __init__(
        self,
        shell: Shell,
        cells: CellWatcher,
        file: NotebookFile,
        history: RunHistory,
        mask: Masker,
        redact: Mask,
    ) -> None:
        super().__init__(shell, history, cells, file, mask, redact)
        self.stop = StopSignal()
        self.sink: OutputSink | None = None
        self.made_up = MadeUpData(shell.user_ns)
        self.modules = FreshModules(shell.user_ns, history.code)
        self._earlier_code = EarlierCode(history.code, shell.user_ns)
        self._idle_since = time.time_ns()
        self._busy_files: set[str] = set()  # that other programs were seen to write to
        self._hide_labels: Callable[[str, str], str] = lambda text, _: text  # see `begin_run`

    def begin_run(self, hide_labels: Callable[[str, str], str]) -> None:
        self._hide_labels = hide_labels
        self.note_idle()

    def tables_named(self, text: str) -> list[str]:
        return list(self.made_up.real_tables(text))

    def column_hint(self, code: str, error: str) -> str:
        columns = {name: table.columns for name, table in self.made_up.real_tables(code).items()}

        def described(name: str) -> str:
            """Describe a table as the agent was last told it, and as it may be told now."""
            now = self._hide_labels(describe(self.shell.user_ns[name]), code)
            return self._as_last_told(name) + now

        return _column_hint(code, error, columns, described)

    def add_imports(self, code: str) -> tuple[str, list[str]]:
        imports = missing_imports(code, self.shell.user_ns)
        return with_imports(code, imports), imports

    def libraries(self) -> str:
        found = []
        for name in _LIBRARIES:
            with suppress(PackageNotFoundError):  # none is imported
                found.append(f"{name} {'.'.join(version(name).split('.')[:2])}")
        return ", ".join(found)

    def only_reads(self, code: str) -> bool:
        return effects_of(code, self.shell.user_ns).only_reads

    def must_not_repeat(self, code: str) -> bool:
        return must_not_repeat(code, self.shell.user_ns)

    def note_idle(self) -> None:
        self._idle_since = time.time_ns()

    @contextmanager
    def watching(self, code: str = "") -> Iterator[Watch]:
        """Watch what the block does outside the kernel. The watch's `outside` then tells.

        `code` is what the block runs. Without it, call the watch's `next` before each statement.
        """
        with closing(Watch(self.shell, self._busy_files, self._idle_since)) as watch:
            if code:
                watch.next(*statements_in(code))
            yield watch

    def run(self, code: str, timeout: float, sharing: Sharing, once: Once) -> Outcome:
        namespace, states = self.shell.user_ns, generator_states()
        tables = self.made_up.real_tables(code)
        execution = Execution(self.shell, code, self._mask)
        with self.watching() as watch, unattended(self.shell, execution.note_refused_input):
            execution.before_statement = watch.next
            outcome, _ = self._run(execution, timeout, sharing)
        ran, earlier = watch.added_to(outcome.ran), self._history.code()
        if once != "repeat":
            rerun = Rerun(self._earlier_code, namespace)
            rerun.follow(ran.statements, watch.seen, is_declared=once == "declared")
            warnings = tuple(_warnings(rerun, watch))
            ran = replace(ran, once=frozenset(rerun.once), warnings=warnings)
        return replace(
            outcome,
            ran=ran,
            made_up=self.made_up.replaced(tables, (each.text for each in ran.statements)),
            is_unseeded=not ran.once and drew_unseeded(ran.code, states, earlier, namespace),
            shown="" if ran.once else outcome.shown,
        )

    def run_kept(self, code: str, record: Sharing | None) -> tuple[Outcome, BaseException | None]:
        outcome, error = self._run(Execution(self.shell, code), math.inf, record)
        if error:  # nobody has allowed it on today's data, and a Repair sends its error
            outcome = replace(outcome, error=self._hide_labels(outcome.error, code))
        return outcome, error

    def check(
        self, check: str, timeout: float, around: Callable[[], AbstractContextManager[None]]
    ) -> tuple[CheckResult, CheckRun]:
        """Run a check. `around` is entered after changed modules have been loaded again."""
        reading = CheckRun(
            self.shell, check, self._mask, lambda text: self._hide_labels(text, check)
        )
        if self._may_start_python(check) and (folder := current_folder()):
            drop_old_bytecode_under(Path(folder))

        def read(_: object) -> None:
            self.modules.load_for(ast.parse(check))
            with around():
                reading.run()

        with unattended(self.shell):
            outcome, error, *_ = self._as_a_cell(check, read, timeout, records=True)
        whole, bare = reading.failure, reading.failure_without_rows
        if outcome.status != "ok":
            whole = bare = self._raised(check, outcome.error)
        elif not whole:
            return CheckResult(check, True, reading.seen), reading
        if outcome.status == "error" and error:
            words = describe_error_without_rows(self.shell, error)
            bare = self._raised(check, self._hide_labels(words, check))
        return CheckResult(check, False, whole, "" if bare == whole else bare), reading

    def _may_start_python(self, check: str) -> bool:
        namespace = self.shell.user_ns
        calls_unknown = effects_of(check, namespace).calls_unknown
        return bool(calls_unknown and read_code(check, namespace).opaque)

    def _raised(self, check: str, error: str) -> str:
        claim = one_line(claim_of(check), 120)
        return f"{claim} raised {one_line(self._mask(error), 400)}"

    @cached_property
    def _forked(self) -> ForkedOutput:
        """All pieces share one, as a pool of workers outlives the piece that forked it."""
        return ForkedOutput()

    def _run(
        self, execution: Execution, timeout: float, record: Sharing | None
    ) -> tuple[Outcome, BaseException | None]:
        """Run a piece, and add to its outcome which statements ran and the figures to share."""
        code = execution.source
        outcome, error, pictures, digests = self._as_a_cell(
            code, execution.run, timeout, records=record is not None
        )
        self._note_code(code)
        is_shared = record is not None and "figures" in record.words
        figures = tuple(as_image(each) if each and is_shared else None for each in pictures)
        ran = execution.ran(error)
        if digests and ran.statements:
            last = replace(ran.statements[-1], figures=digests)
            ran = replace(ran, statements=(*ran.statements[:-1], last))
        return replace(outcome, ran=ran, figures=figures), error

    def _as_a_cell(
        self,
        source: str,
        action: Callable[[Callable[[], bool]], None],
        timeout: float,
        *,
        records: bool,
    ) -> _Ending:
        """Call `action` between IPython's cell events, where Stop and the timeout can end it.

        It gets a function that tells whether it must stop.
        """
        shell, stop = self.shell, self.stop
        events, capture = CellEvents(shell, source), Capture(shell, self._forked, self.sink)
        error: BaseException | None = None

        def begin() -> None:
            events.before()
            action(lambda: stop.is_set() or stop.timed_out or bool(capture.swallowed_error))

        with ExitStack() as stack:
            stack.enter_context(patched(self._watcher, "nested", True))
            stack.enter_context(self.modules.noting_changes())
            stack.enter_context(capture.recording() if records else as_own_code())
            stack.callback(self.note_idle)
            results = CellOutputs(shell, is_own_code)
            try:
                stop.call(begin, timeout)
            except BaseException as caught:
                error = caught
            timed_out = stop.timed_out
            with suppress(KeyboardInterrupt):  # this is what shows matplotlib's figures
                stop.call(lambda: events.after(error))
            shown = results.finish()

        if stop.is_set():
            outcome = Outcome("stopped", capture.text, _STOPPED)
        elif timed_out:
            late = f"TimeoutError: stopped after {timeout:g} s (GoalPlan.code_timeout)."
            outcome = Outcome("timeout", capture.text, late)
        elif error is None and (error := capture.swallowed_error) is None:
            outcome = Outcome("ok", capture.text, shown=shown)
        else:
            words, raised = describe_error(shell, error), error_classes(error)
            outcome = Outcome("error", capture.text, words, shown=shown, raised=raised)
        return _Ending(outcome, error, list(capture.figures), tuple(results.figures))


def _warnings(rerun: Rerun, watch: Watch) -> Iterator[KeptWarning]:
    """Say how a rerun differs for want of the statements that run once."""
    if rerun.stale_read:
        words = "The code above changed for good what this had read, so values may differ:"
        yield KeptWarning("read before", words, rerun.stale_read)
    if names := ", ".join(sorted(rerun.not_set)):
        words = f"The code that ran once also set {names}, so values may differ."
        yield KeptWarning("not set", words)
    if rerun.once and watch.uncommitted:
        words = "The write above was not committed here. Unless it was later, a restart loses it."
        yield KeptWarning("uncommitted", words)


def _column_hint(
    code: str, error: str, columns: Mapping[str, Collection[str]], described: Callable[[str], str]
) -> str:
    """Name the column that failed code probably meant, which a library's error does not.

    `columns` are by table. A column is named only if its table's description shows it.
    """
    nodes = (node for statement in statements_in(code) for node in ast.walk(statement))
    written = (getattr(node, "attr", None) or getattr(node, "value", None) for node in nodes)
    for name in written:
        if type(name) is not str or any(name in each for each in columns.values()):
            continue
        if not _is_named(name, error):
            continue
        for table in columns:
            told = described(table)
            shown = {each.casefold(): each for each in sorted(columns[table]) if repr(each) in told}
            if close := get_close_matches(name.casefold(), shown, n=1):
                return f"{table} has no column {name!r}. The closest is {shown[close[0]]!r}."
    return ""


def _is_named(name: str, error: str) -> bool:
    """Whether the error's own words, and not the code that it quotes, have this name."""
    message = "\n".join(line for line in error.split("\n") if not line.startswith("line "))
    return any(form in message for form in (repr(name), f'"{name}"', f": {name}"))
