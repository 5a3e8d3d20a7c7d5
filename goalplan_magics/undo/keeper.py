"""Following each run with a checkpoint, and going back over the last one."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..core import events
from ..core.errors import GoalPlanError
from ..core.history import RunHistory, RunRecord
from ..core.state import ScopeState
from ..core.text import Mask
from ..core.work import KeptPart
from ..kernel.execute import Shell
from ..settings import current_settings
from .changes import listed
from .checkpoint import Checkpoint
from .restore import Restored, Undo
from .wording import too_large, undo_note

_MEGABYTE = 1_000_000
_KEPT_CODE_BYTES = 100_000  # kept code has to run as fast as a plain cell


class UndoKeeper:
    def __init__(self, shell: Shell, state: ScopeState, history: RunHistory, mask: Mask) -> None:
        self._shell, self._state, self._history, self._mask = shell, state, history, mask
        self._last: tuple[RunRecord, Undo] | None = None

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Reset):
            self.forget()

    def can_undo(self, run: RunRecord) -> bool:
        return bool(self._last and self._last[0] is run and self._last[1].has_changes)

    @contextmanager
    def following(self, kind: str) -> Iterator[None]:
        """Enter it after the run's view has subscribed, so that our lines come below the view's."""
        megabytes, emit = current_settings().undo_memory, self._state.events.emit
        budget = min(megabytes * _MEGABYTE, _KEPT_CODE_BYTES if kind == "kept" else 2**63)
        checkpoint = Checkpoint(self._shell, budget, tables=kind != "kept")

        def read(event: events.Event) -> None:
            match event:
                case events.CodeProposed(code, is_checks=False):
                    if names := checkpoint.prepare(code):
                        emit(events.Notice(too_large(names, megabytes), warning=True))
                case events.CodeStarted():
                    self.forget()  # first, so that two runs' copies never share the memory
                    checkpoint.begin()
                case events.CodeFinished():
                    changes = checkpoint.finish()
                    if line := self._mask(str(changes)):
                        emit(events.Notice(line))
                    groups = changes.rebound, changes.in_place, changes.unsure
                    emit(events.VariablesChanged(*map(frozenset, groups)))
                case events.KeptCodeStarted(code):
                    self.forget()
                    checkpoint.prepare(code)
                    checkpoint.begin()
                case events.RunStarted(replays=KeptPart(ending="undone")):
                    self.forget()
                    checkpoint.begin()
                case events.KeptCodeFinished():
                    checkpoint.note_bindings()

        try:
            with self._state.events.read_by(read):
                yield
        finally:
            if checkpoint.has_begun and (run := self._history.latest()):
                self._last = run, Undo(checkpoint)
            # The traceback of a failed cell would keep this frame, and so every copy, alive.
            checkpoint = Checkpoint(self._shell, 0)

    def last_run(self) -> RunRecord:
        return self._undoable()[0]

    def changed_since_run(self) -> list[str]:
        run, undo = self._undoable()
        later = self._history.entries[run.number + 1 :]
        cells = (entry.ran for entry in later if isinstance(entry, events.UserCodeRan))
        statements = [statement for ran in cells for statement in ran.statements]
        return undo.changed_since({name for s in statements for name in s.binds | s.alters})

    def undo(self) -> Restored:
        run, undo = self._undoable()
        done = undo.apply()
        # A run that only printed has nothing to take back, and its code is still worth keeping.
        if undo.has_changes:
            note = self._mask(undo_note(done))
            if not run.replays:
                self._state.tell(note)
            restored, in_place = frozenset(done.restored), frozenset(done.in_place)
            removed, not_restored = frozenset(done.removed), frozenset(done.not_restored)
            undone = events.Undone(run.number, restored, in_place, removed, not_restored, note)
            self._state.events.emit(undone)
        self.forget()
        return done

    def forget(self) -> None:
        if self._last:
            self._last = None
            self._state.events.emit(events.UndoDropped())

    def _undoable(self) -> tuple[RunRecord, Undo]:
        if self._last is None:
            raise GoalPlanError(
                "There is nothing to undo. Undo goes back once, over the last run in this kernel."
            )
        run, undo = self._last
        if run.replays and run.replays.ending == "undone":
            # The cell no longer holds the code that this same undo took back when it first ran.
            return run, Undo(Checkpoint(self._shell, 0))
        altered = {name for statement in run.statements for name in statement.alters}
        if run.replays and (lost := sorted(altered.intersection(undo.unprotected))):
            raise GoalPlanError(
                f"Nothing is undone: the last run was kept code, which makes no copy of "
                f"{listed(lost)}.\nTo do without that work, delete its cell and run all again."
            )
        return run, undo
