"""Watching the cells that the user runs, and reporting them as events.

This module loads with the extension, so it imports the rest of the package only at first use.
"""

import ast
import linecache
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ..core.errors import GoalPlanError
from ..magic_names import ANY_MAGIC, read_magic_cell

if TYPE_CHECKING:
    from ..analysis.failures import Halt
    from ..core.events import Event
    from ..core.workspace import FailedCell
    from .run.execute import Statements
    from .run.outputs import CellOutputs

_OUR_LINE = re.compile(
    rf"^[ \t]*%(?:{ANY_MAGIC}\b|(?:re|un)?load_ext +goalplan_magics|config +GoalPlan).*\n?",
    re.MULTILINE,
)


class _Cell:
    """One run of a cell of the user's."""

    def __init__(self, source: str, key: str | None) -> None:
        self.source = source
        self.key = key or source
        self.at = time.time()
        self.is_watched = False  # else it is known only from IPython's history
        self.reported = 0  # how many of its statements are in events already
        self.around_run = False  # one of our magics ran inside one of its blocks
        self.ok = True
        self.halt: Halt | None = None


class CellWatcher:
    """Turns IPython's callbacks into events, which wait until the first magic calls `connect`."""

    def __init__(self, shell: Any) -> None:
        self.nested = False  # code that a run executes is no cell of the user's
        self.before_load: list[tuple[str, bool]] = []  # each cell's source, and if it passed
        self.failed: FailedCell | None = None
        self.on_failure: Callable[[], None] = lambda: None
        self.shared: Callable[[], frozenset[str]] = frozenset
        self._outputs: CellOutputs | None = None
        self._has_seen_failure = False
        self._error_before = 0  # the id of the last error that IPython had shown
        self._shell = shell
        self._emit: Callable[[Event], None] | None = None
        self._waiting: list[Callable[[], Event]] = []
        self._open: list[object] = []  # IPython's info on each cell under way, outermost first
        self.running: _Cell | None = None
        self.latest: dict[str, _Cell] = {}  # by id or else by source, in the order of first runs
        self._sources: list[str] = []
        self._history_read = 1  # IPython's history opens with a blank

    def start(self) -> None:
        """Begin to watch. Cells that ran while we were not loaded are read from the history."""
        history = self._shell.history_manager
        if len(history.input_hist_raw) > self._history_read:
            self._open.clear()  # the cell that unloaded us has ended, unseen
        failed = getattr(history, "exceptions", ())  # IPython 8 does not record failures
        for number, source in list(enumerate(history.input_hist_raw))[self._history_read :]:
            self._finish_running()
            self._sources.append(source)
            self.running = self.latest[source] = _Cell(source, None)
            self.running.ok = number not in failed
            if plain := _without_our_magics(source):
                self.before_load.append((plain, self.running.ok))
        self._shell.events.register("pre_run_cell", self._before_cell)
        self._shell.events.register("post_run_cell", self._after_cell)

    def take_sources(self) -> list[str]:
        """Return each cell begun since the last call, as typed, even if it could not start."""
        sources, self._sources = self._sources, []
        return sources

    def last_failure(self) -> "FailedCell | None":
        if not self._has_seen_failure:
            self.failed, self._has_seen_failure = _failure_before_loading(self._shell), True
        return self.failed

    def stop(self) -> None:
        self._finish_outputs()
        self._history_read = len(self._shell.history_manager.input_hist_raw)
        self._shell.events.unregister("pre_run_cell", self._before_cell)
        self._shell.events.unregister("post_run_cell", self._after_cell)

    def connect(self, emit: "Callable[[Event], None]") -> None:
        self._emit = emit
        while self._waiting:
            emit(self._waiting.pop(0)())

    def report_statements_so_far(self) -> None:
        """Report the statements above the running magic, so that they precede its work."""
        from ..analysis.failures import position_in
        from ..core.events import UserCodeRan

        cell, at, frame = self.running, None, sys._getframe()
        if cell is None or read_magic_cell(cell.source) or not self._emit:
            return
        while frame.f_back:
            frame = frame.f_back
            if frame.f_globals is self._shell.user_global_ns:
                at = position_in(frame.f_code, frame.f_lasti)  # the outermost is the cell's
        statements = self._statements(cell)
        if at is None or not statements.nodes:
            return
        index = statements.index_at(at)
        node = statements.nodes[index]
        if hasattr(node, "body"):  # the magic is inside a block
            ends_block = isinstance(node, ast.If) and node.end_lineno == at[0]
            cell.around_run = not ends_block
            if ends_block:
                index += 1
        if index > cell.reported:
            ran = statements.finished(self._shell.user_ns, cell.reported, index)
            cell.reported = index
            self._emit(UserCodeRan(cell.key, ran))

    def _before_cell(self, info: Any) -> None:
        if self.nested:
            return
        # A front end's own requests, as for a variable inspector, stay out of the history.
        if info.store_history and not self._open:
            self._finish_running()
            self._sources.append(info.raw_cell)
            self.running = _Cell(info.raw_cell, getattr(info, "cell_id", None))
            self.latest[self.running.key], self.running.is_watched = self.running, True
            self._finish_outputs()
            self._error_before = id(getattr(sys, "last_value", None))
            if self.shared() & {"outputs", "figures"} and not _OUR_LINE.search(info.raw_cell):
                from .run.outputs import CellOutputs

                self._outputs = CellOutputs(self._shell)
        self._open.append(info)

    def _after_cell(self, result: Any) -> None:
        if self.nested:
            return
        was_watched = result is not None and result.info in self._open
        if result is None:  # an async cell was interrupted
            self._open.clear()
        elif was_watched:
            del self._open[self._open.index(result.info) :]
        if self._open:  # a cell run inside another, as by %%capture, is part of the outer one
            return
        if self.running and (result is None or result.info.store_history):
            self.running.ok = bool(result and result.success)
            if result and not result.success:
                self.running.halt = self._halt(result)
            self._finish_running()
        output, pictures = self._finish_outputs()
        error = self._note_ending(result) if was_watched and result.info.store_history else ""
        if was_watched and (source := _without_our_magics(result.info.raw_cell)):
            self._report(partial(_cell_ended, source, result.success, output, error, pictures))

    def _finish_outputs(self) -> tuple[str, tuple[tuple[str, str], ...]]:
        outputs, self._outputs = self._outputs, None
        return (outputs.finish(), tuple(outputs.pictures)) if outputs else ("", ())

    def _note_ending(self, result: Any) -> str:
        """Remember a failure for `%fix`, and return its text. Ours and a Stop do not count."""
        source, cell_id = result.info.raw_cell, getattr(result.info, "cell_id", None) or ""
        error = result.error_before_exec or result.error_in_exec or self._swallowed(source)
        if error is None:
            if self.failed and (cell_id or source) == (self.failed.cell_id or self.failed.source):
                self.failed = None
            return ""
        if isinstance(error, GoalPlanError | KeyboardInterrupt):
            return ""
        from ..core.workspace import FailedCell
        from .run.execute import describe_error

        self.failed = FailedCell(source, cell_id, describe_error(self._shell, error))
        self._has_seen_failure = True
        self.on_failure()
        return self.failed.error

    def _swallowed(self, source: str) -> BaseException | None:
        """Return the error that a magic such as `%%capture` or `%%time` showed and let pass."""
        shown: BaseException | None = getattr(sys, "last_value", None)
        is_magic = source.lstrip().startswith("%") and not read_magic_cell(source)
        return shown if is_magic and id(shown) != self._error_before else None

    def _halt(self, result: Any) -> "Halt | None":
        from ..analysis.failures import Halt, halt_of

        if (refusal := result.error_before_exec) is None:
            return halt_of(result.error_in_exec, self._shell.user_global_ns)
        # IPython compiles a cell statement by statement, so those above a stray `return` ran.
        return Halt((getattr(refusal, "lineno", None) or 1, 1), began=False)

    def _finish_running(self) -> None:
        cell, self.running = self.running, None
        if cell and not read_magic_cell(cell.source):
            self._report(partial(self._code_ran, cell))

    def _statements(self, cell: _Cell) -> "Statements":
        from .run.execute import Statements

        try:
            python = self._shell.input_transformer_manager.transform_cell(cell.source)
        except Exception:  # as it did when the cell was run, so that none of it ran
            python = ""
        return Statements(cell.source, python)

    def _report(self, make_event: "Callable[[], Event]") -> None:
        """Emit an event. Before `connect` it is not even made, as that needs heavy imports."""
        if self._emit:
            self._emit(make_event())
        else:
            self._waiting.append(make_event)

    def _code_ran(self, cell: _Cell) -> "Event":
        from ..core.events import UserCodeRan
        from ..core.work import Ran

        ran = self._statements(cell).ran(self._shell.user_ns, cell.halt, cell.reported)
        if not (cell.ok or cell.halt):  # it failed before loading, so how far it got is unknown
            only_reads = all(statement.only_reads for statement in ran.statements)
            ran = Ran(cut_short="" if only_reads else ran.code)
        return UserCodeRan(cell.key, ran, cell.ok, cell.around_run)


def _without_our_magics(source: str) -> str:
    return "" if read_magic_cell(source) else _OUR_LINE.sub("", source).strip()


def _failure_before_loading(shell: Any) -> "FailedCell | None":
    """Find the cell that raised Python's last exception, by its first frame in the notebook."""
    from ..core.workspace import FailedCell
    from .run.execute import describe_error

    error = getattr(sys, "last_value", None)
    step = error.__traceback__ if error else None
    while step and step.tb_frame.f_globals is not shell.user_global_ns:
        step = step.tb_next
    name = step.tb_frame.f_code.co_filename if step else getattr(error, "filename", None)
    python = "".join(linecache.getlines(name)).strip() if name else ""
    history = shell.history_manager
    for typed, ran in zip(
        history.input_hist_raw[::-1], history.input_hist_parsed[::-1], strict=False
    ):
        if error and python and python == ran.strip():
            return FailedCell(typed, "", describe_error(shell, error))
    return None


def _cell_ended(*fields: Any) -> "Event":
    from ..core.events import CellEnded

    return CellEnded(*fields)
