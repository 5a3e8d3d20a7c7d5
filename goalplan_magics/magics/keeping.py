"""What is kept of each run: its code for cells and export, and the way back for undo."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..core.agent import Attempt
from ..core.errors import GoalPlanError
from ..core.events import CodeFinished, CodeProposed, CodeStarted, Event, Notice, Reset
from ..keep.plain_cells import Cell, cells_to_keep
from ..keep.work import WorkDone, WorkLog, WorkRecorder
from ..kernel.cells import CellLog
from ..session import Session
from ..settings import current_settings
from ..undo.checkpoint import Checkpoint
from ..undo.restore import Undo
from ..views.blocks import BLANK, Block
from ..views.screen import Screen
from ..views.undo_report import too_large, undo_note, undo_report
from .labextension_link import keep_button

if TYPE_CHECKING:
    from ..views.buttons import Dispatch
    from ..views.run_controls import RunControls

_MEGABYTE = 1_000_000

_log = WorkLog()  # at module level, so that it outlives %reload_ext as the user's cells do


class Keeping:
    def __init__(self, shell: Any, session: Session, cells: CellLog) -> None:
        self.log = _log
        self._shell, self._session, self._cells = shell, session, cells
        self._last: tuple[WorkDone, Undo] | None = None
        self._unoffered: WorkDone | None = None
        self._controls: RunControls | None = None
        session.events.subscribe(self._forget_on_reset)

    @contextmanager
    def following(self, kind: str, screen: Screen) -> Iterator[None]:
        """Enter it after the run's view has subscribed, so that our lines come below the view's."""
        state, megabytes = self._session.state, current_settings().undo_memory
        plan = state.plan.plan if kind == "go" and state.plan else None
        work = WorkDone(len(self._cells.typed), self._cells.in_cell, plan)
        recorder = WorkRecorder(state, self.log, work, outputs=screen.is_live)
        checkpoint = Checkpoint(self._shell, megabytes * _MEGABYTE)

        def read(event: Event) -> None:
            changes = ""
            match event:
                case CodeProposed(code, is_checks=False):
                    if names := checkpoint.prepare(code):
                        state.events.emit(Notice(too_large(names, megabytes), warning=True))
                case CodeStarted():
                    self.forget()  # first, so that two runs' copies never share the memory
                    checkpoint.begin()
                case CodeFinished():
                    if changes := self._session.mask(str(checkpoint.finish())):
                        state.events.emit(Notice(changes))
            recorder.read(event, changes)

        try:
            with state.events.read_by(read):
                yield
        finally:
            if work.pieces or (work.goal and work.goal.states):
                self.log.runs.append(work)
                self._unoffered = work
            if checkpoint.has_begun:
                self._last = work, Undo(checkpoint)
            # The traceback of a failed cell would keep this frame, and so every copy, alive.
            checkpoint = Checkpoint(self._shell, 0)

    def offer_buttons(self, screen: Screen, dispatch: "Dispatch") -> None:
        """For the run that has just ended, if one has."""
        work, self._unoffered = self._unoffered, None
        if work is None or not screen.is_live:
            return
        worked = any(piece.ok for run in self.log.parts_of(work.id) for piece in run.pieces)
        keep = keep_button(work.id) if worked else BLANK
        if self._last and self._last[0] is work and self._last[1].has_changes:
            from ..views.run_controls import RunControls

            self._controls = RunControls(screen, dispatch, keep, self.changed_since_run, self.undo)
        elif worked:
            screen.show(keep)

    def cells_of_run(self, run_id: str) -> list[Cell]:
        return cells_to_keep(self.log.parts_of(run_id), self._session.mask)

    def changed_since_run(self) -> list[str]:
        work, undo = self._undoable()
        return undo.changed_since(cell.source for cell in self._cells.typed[work.position :])

    def undo(self) -> Block:
        work, undo = self._undoable()
        undone = undo.apply()
        # A run that only printed has nothing to take back, and its code is still worth keeping.
        if undo.has_changes:
            work.undone = True
            note = self._session.mask(undo_note(undone))
            self._session.state.tell(note)
            if work.goal and (trail := self._session.evidence.get(work.goal.goal.id)):
                # Or the judge would take the undone code as evidence that the goal is met.
                trail.unjudged.attempts.append(Attempt("%goalplan undo", note, ok=True))
        self.forget(undone=work.undone)
        return undo_report(undone)

    def forget(self, *, undone: bool = False) -> None:
        if self._controls:
            self._controls.close(undone=undone)
        self._last = self._controls = None

    def close(self) -> None:
        self._session.events.unsubscribe(self._forget_on_reset)
        self.forget()

    def _undoable(self) -> tuple[WorkDone, Undo]:
        self._session.require_idle()
        if self._last is None:
            raise GoalPlanError(
                "There is nothing to undo. Undo goes back once, over the last run in this kernel."
            )
        return self._last

    def _forget_on_reset(self, event: Event) -> None:
        if isinstance(event, Reset):
            self.forget()
