"""The live kernel as the core's `Workspace`."""

import ast
import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property, partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING

from ..analysis.effects import effects_of
from ..analysis.origins import MadeUpData
from ..analysis.source import statements_in
from ..core.history import RunHistory
from ..core.model import Message
from ..core.sharing import Labels
from ..core.text import Mask, one_line
from ..core.work import KeptWarning, Once
from ..core.workspace import CheckResult, Outcome, Sharing
from ..goals.checks import claim_of
from ..masking import Masker
from ..tables import PACKAGES
from .cells import CellWatcher
from .folder import current_folder
from .look.context import KnownLabels, NotebookContext
from .look.describe import describe
from .patching import patched
from .run.capture import Capture, ForkedOutput, OutputSink, as_own_code, is_own_code
from .run.execute import (
    CellEvents,
    CheckRun,
    Execution,
    Shell,
    describe_error,
    error_classes,
    unattended,
)
from .run.fresh_modules import FreshModules, drop_old_bytecode_under
from .run.interrupts import StopSignal
from .run.outputs import CellOutputs, as_image
from .scope import NotebookFile

if TYPE_CHECKING:
    from ..analysis.reruns import EarlierCode, Rerun
    from .run.observer import Watch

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
        self._cells, self._history = cells, history
        self._mask = mask
        self._context = NotebookContext(shell, history, cells, file, mask, redact)
        self.made_up = MadeUpData(shell.user_ns)
        self.modules = FreshModules(shell.user_ns, history.code)
        self._idle_since = time.time_ns()
        self._busy_files: set[str] = set()  # that other programs were seen to write to
        self._hide_labels: Callable[[str, str], str] = lambda text, _: text  # the run's own

    def begin_run(self, hide_labels: Callable[[str, str], str]) -> None:
        self._hide_labels = hide_labels
        self.note_idle()

    def changes(self, sharing: Sharing, labels: Labels, *, can_look: bool) -> Message:
        return self._context.changes(sharing, labels, can_look=can_look)

    def described(self, names: Iterable[str], labels: Labels) -> str:
        return self._context.described_anew(names, labels)

    def note_sent(self, text: str, under: Labels) -> None:
        self._context.known_labels.add(text, under)

    def withheld_from(self, sharing: Sharing, labels: Labels) -> list[str]:
        return self._context.withheld_from(sharing, labels)

    def owes_labels(self, labels: Labels) -> bool:
        return self._context.owes_labels(labels)

    def without_labels(self, text: str, source: str, sharing: Sharing, labels: Labels) -> str:
        return self._context.without_labels(text, source, sharing, labels)

    def forget(self) -> None:
        self._context.forget()

    def reset(self) -> None:
        """For a new conversation, which holds nothing that the old one was sent."""
        self._context.known_labels = KnownLabels()
        self.forget()

    def tables_named(self, text: str) -> list[str]:
        return list(self.made_up.real_tables(text))

    def column_hint(self, code: str, error: str) -> str:
        columns = {name: table.columns for name, table in self.made_up.real_tables(code).items()}

        def described(name: str) -> str:
            """As the agent was last told it, and as it may be told now."""
            now = self._hide_labels(describe(self.shell.user_ns[name]), code)
            return self._context.described(name) + now

        return column_hint(code, error, columns, described)

    def add_imports(self, code: str) -> tuple[str, list[str]]:
        from ..analysis.missing_imports import missing_imports, with_imports

        imports = missing_imports(code, self.shell.user_ns)
        return with_imports(code, imports), imports

    def libraries(self) -> str:
        return installed_libraries()

    def only_reads(self, code: str) -> bool:
        return effects_of(code, self.shell.user_ns).only_reads

    def must_not_repeat(self, code: str) -> bool:
        from ..analysis.outside import must_not_repeat

        return must_not_repeat(code, self.shell.user_ns)

    def note_idle(self) -> None:
        self._idle_since = time.time_ns()

    @contextmanager
    def watching(self, code: str = "") -> Iterator["Watch"]:
        """See what the block does outside the kernel. Afterwards, the watch's `outside` says.

        `code` is what the block runs. With none, it calls the watch's `next` before each statement.
        """
        from .run.observer import Watch

        with closing(Watch(self.shell, self._busy_files, self._idle_since)) as watch:
            if code:
                watch.next(*statements_in(code))
            yield watch

    def run(self, code: str, timeout: float, sharing: Sharing, once: Once) -> Outcome:
        from ..analysis.reruns import Rerun, drew_unseeded, generator_states

        namespace, states = self.shell.user_ns, generator_states()
        tables = self.made_up.real_tables(code)
        with self.watching() as watch:
            outcome, _ = self._run(code, timeout, sharing, watch)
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
        outcome, error = self._run(code, math.inf, record, None)
        if error:  # nobody has allowed it on today's data, and a Repair sends its error
            outcome = replace(outcome, error=self._hide_labels(outcome.error, code))
        return outcome, error

    def check(
        self, check: str, timeout: float, around: Callable[[], AbstractContextManager[None]]
    ) -> tuple[CheckResult, CheckRun]:
        """`around` is entered once modules are loaded again, by us or by IPython's events."""
        reading = CheckRun(
            self.shell, check, self._mask, lambda text: self._hide_labels(text, check)
        )
        if self._may_start_python(check) and (folder := current_folder()):
            drop_old_bytecode_under(Path(folder))

        def read(_: object) -> None:
            self.modules.load_for(ast.parse(check))
            with around():
                reading.run()

        outcome, error = self._guarded(
            check, read, timeout, Capture(self.shell, self._forked, self.sink)
        )
        whole, bare = reading.failure, reading.failure_without_rows
        if outcome.status != "ok":
            whole = bare = self._raised(check, outcome.error)
        elif not whole:
            return CheckResult(check, True, reading.seen), reading
        if outcome.status == "error" and error:
            words = describe_error(self.shell, error, with_rows=False)
            bare = self._raised(check, self._hide_labels(words, check))
        return CheckResult(check, False, whole, "" if bare == whole else bare), reading

    def _may_start_python(self, check: str) -> bool:
        if not effects_of(check, self.shell.user_ns).calls_unknown:
            return False
        from ..analysis.outside import read_code

        return bool(read_code(check, self.shell.user_ns).opaque)

    def _raised(self, check: str, error: str) -> str:
        claim = one_line(claim_of(check), 120)
        return f"{claim} raised {one_line(self._mask(error), 400)}"

    @cached_property
    def _earlier_code(self) -> "EarlierCode":
        from ..analysis.reruns import EarlierCode

        return EarlierCode(self._history.code, self.shell.user_ns)

    @cached_property
    def _forked(self) -> ForkedOutput:
        """One for all pieces, as a pool of workers outlives the piece that forked it."""
        return ForkedOutput()

    def _run(
        self, code: str, timeout: float, record: Sharing | None, watch: "Watch | None"
    ) -> tuple[Outcome, BaseException | None]:
        """With no `watch` it runs as the user's own cell does, and pays for no stamps."""
        execution = Execution(self.shell, code, self._mask if watch else None)
        capture = Capture(self.shell, self._forked, self.sink)
        on_input = execution.note_refused_input if watch else None
        action = partial(execution.run, before=watch.next if watch else lambda _: None)
        outcome, error = self._guarded(
            code, action, timeout, capture, record=bool(record), on_input=on_input
        )
        self._context.note_code(code)
        is_shared = bool(record and "figures" in record.words)
        figures = tuple(as_image(each) if each and is_shared else None for each in capture.figures)
        ran = execution.ran(error)
        if capture.figure_digests and ran.statements:
            last = replace(ran.statements[-1], figures=capture.figure_digests)
            ran = replace(ran, statements=(*ran.statements[:-1], last))
        return replace(outcome, ran=ran, figures=figures), error

    def _guarded(
        self,
        source: str,
        action: Callable[[Callable[[], bool]], None],
        timeout: float,
        capture: Capture,
        *,
        record: bool = True,
        on_input: Callable[[], None] | None = lambda: None,
    ) -> tuple[Outcome, BaseException | None]:
        """With no `on_input`, the code may ask for input as a cell does."""
        shell, stop = self.shell, self.stop
        events = CellEvents(shell, source)
        error: BaseException | None = None

        def as_a_cell() -> None:
            events.before()
            action(lambda: stop.is_set() or stop.timed_out or bool(capture.swallowed_error))

        with ExitStack() as stack:
            stack.enter_context(patched(self._cells, "nested", True))
            stack.enter_context(self.modules.noting_changes())
            if on_input:
                stack.enter_context(unattended(shell, on_input))
            stack.enter_context(capture.recording() if record else as_own_code())
            stack.callback(self.note_idle)
            results = CellOutputs(shell, is_own_code)
            try:
                stop.call(as_a_cell, timeout)
            except BaseException as caught:
                error = caught
            timed_out = stop.timed_out
            with suppress(KeyboardInterrupt):  # this is what shows matplotlib's figures
                stop.call(lambda: events.after(error))
            shown, capture.figure_digests = results.finish(), tuple(results.figures)

        if stop.is_set():
            return Outcome("stopped", capture.text, _STOPPED), error
        if timed_out:
            late = f"TimeoutError: stopped after {timeout:g} s (GoalPlan.code_timeout)."
            return Outcome("timeout", capture.text, late), error
        if (failure := capture.swallowed_error if error is None else error) is not None:
            words, raised = describe_error(shell, failure), error_classes(failure)
            return Outcome("error", capture.text, words, shown=shown, raised=raised), failure
        return Outcome("ok", capture.text, shown=shown), None


def _warnings(rerun: "Rerun", watch: "Watch") -> Iterator[KeptWarning]:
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


def column_hint(
    code: str, error: str, columns: Mapping[str, Collection[str]], described: Callable[[str], str]
) -> str:
    """`columns` are by table. Only one that its table's description shows is ever named."""
    nodes = (node for statement in statements_in(code) for node in ast.walk(statement))
    written = (getattr(node, "attr", None) or getattr(node, "value", None) for node in nodes)
    for name in written:
        if type(name) is not str or any(name in each for each in columns.values()):
            continue
        for table in columns if _is_named(name, error) else ():
            told = described(table)
            shown = {each.casefold(): each for each in sorted(columns[table]) if repr(each) in told}
            if close := get_close_matches(name.casefold(), shown, n=1):
                return f"{table} has no column {name!r}. The closest is {shown[close[0]]!r}."
    return ""


def _is_named(name: str, error: str) -> bool:
    """By the error's own words, and not by the lines of code that it quotes."""
    message = "\n".join(line for line in error.split("\n") if not line.startswith("line "))
    return any(form in message for form in (repr(name), f'"{name}"', f": {name}"))


_OF_INTEREST = (
    *sorted(PACKAGES), "duckdb", "numpy", "scipy", "statsmodels", "scikit-learn",
    "xgboost", "lightgbm", "torch", "matplotlib", "seaborn", "plotly", "altair",
    "xarray", "sqlalchemy", "openpyxl",
)  # fmt: skip


def installed_libraries() -> str:
    """With major and minor versions, which is what changes how code is written."""
    found = []
    for name in _OF_INTEREST:
        with suppress(PackageNotFoundError):
            found.append(f"{name} {'.'.join(version(name).split('.')[:2])}")
    return ", ".join(found)
