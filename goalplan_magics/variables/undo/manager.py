"""Going back over the last work that changed anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ...core import events
from ...core.errors import GoalPlanError
from ...core.history import RunHistory, RunRecord
from ...core.state import ScopeState
from ...core.text import Mask
from ...core.workspace import CancelSignal
from ...kernel.run.execute import Shell
from ...settings import current_settings
from ..copies.budgets import MEGABYTE, StopCheck
from .changes import listed
from .restore import Restored, combined, restore
from .run_tracker import RunTracker, changed_since
from .stack import Level, Stack, runs_of
from .wording import undo_note

if TYPE_CHECKING:
    from .trial import Trial


class UndoManager:
    def __init__(self, shell: Shell, state: ScopeState, history: RunHistory, mask: Mask) -> None:
        self._shell, self._state, self._history, self._mask = shell, state, history, mask
        self._stack = Stack(lambda: state.events.emit(events.UndoDropped()))
        self._has_run = False  # some code, since the last undo
        self._tracker: RunTracker | None = None

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Reset):
            self.forget()
            self._stack.let_go.clear()
        elif isinstance(event, events.UserCodeRan):
            self._stack.end_sharing(only_if_viewed=True)

    def can_undo(self, run: RunRecord) -> bool:
        """Whether undo would now go back over this run, and put something back."""
        work = self._stack.work_of(run)
        is_next = work and work[-1] is self._stack.levels[-1]
        return bool(is_next) and any(level.checkpoint.names for level in work)

    @contextmanager
    def following(self, stop: CancelSignal, *, copies_all: bool = False) -> Iterator[None]:
        """Enter it after the run's view has subscribed, so that our lines come below the view's.

        With `copies_all`, kept code gets as many copies as new code does.
        """
        stream, megabytes = self._state.events, current_settings().undo_memory
        check_stop = StopCheck(stop.is_set)
        tracker = self._tracker = RunTracker(
            self._shell, stream, self._history, self._stack, self._mask, check_stop, megabytes
        )
        tracker.copies_all = copies_all
        try:
            with stream.read_by(tracker):
                yield
        finally:
            self._tracker = None
            self._has_run |= tracker.close()
            self._stack.end_sharing(only_if_viewed=True)

    def beyond_undo(self) -> list[str]:
        return self._tracker.beyond_undo() if self._tracker else []

    def take_back_attempt(self) -> dict[str, str]:
        return self._tracker.take_back() if self._tracker else {}

    def trial(self, run: RunRecord) -> "Trial":
        """Raises, with words that follow "Not tidied:", unless we can go back to before it."""
        from .trial import Trial

        runs = set(run.with_earlier())
        work = [level for level in self._stack.levels if level.run in runs]
        if not self._stack.let_go.isdisjoint(runs):
            raise GoalPlanError("the copies from before the work were freed.")
        if work and self._stack.levels[-len(work) :] != work:
            raise GoalPlanError("other work has changed variables since. Undo that first.")
        if work and (names := changed_since(work[-1], self._history, StopCheck())):
            raise GoalPlanError(f"you have changed {listed(names)} since.")
        for level in work:
            altered = {name for statement in level.run.statements for name in statement.alters}
            if level.run.replays and (unseen := sorted(altered & level.checkpoint.unknown.keys())):
                raise GoalPlanError(f"undo has no copy of {listed(unseen)} from before the work.")
        budget = current_settings().undo_memory * MEGABYTE
        return Trial(self._shell, [level.checkpoint for level in work], budget)

    def keep_trial(self, run: RunRecord, trial: "Trial") -> None:
        """From now on, undoing this work undoes the code that took its place."""
        runs = set(run.with_earlier())
        earlier = [level for level in self._stack.levels if level.run not in runs]
        self._stack.levels = [*earlier, Level(run, trial.attempt)]

    def next_runs(self) -> list[RunRecord]:
        """Those that undo would go back over, newest first."""
        if not self._stack.levels:
            if self._has_run and not self._stack.let_go:
                return []
            why = "no run's changes are left to take back in this kernel"
            if self._stack.let_go:
                why = "the copies for earlier runs were freed (see GoalPlan.undo_memory)"
            raise GoalPlanError(f"There is nothing to undo: {why}.")
        top = self._stack.levels[-1].run
        if top.replays:
            return [top]
        last = self._history.latest(
            lambda run: not (run.replays or run.undo) and top in runs_of(run, self._stack)
        )
        return list(runs_of(last or top, self._stack))

    def changed_since_run(self) -> list[str]:
        work = self._work(self.next_runs())
        return changed_since(work[-1], self._history, StopCheck()) if work else []

    def undo(self) -> Restored:
        from .looks import looks_since

        runs = self.next_runs()
        work, self._has_run = self._work(runs), False
        looks = looks_since(work, self._history, self._shell.user_ns)
        results = {level.run: restore(level.checkpoint) for level in reversed(work)}
        done = combined([results[level.run] for level in work])
        done.is_cut_short = not self._stack.let_go.isdisjoint(runs)
        # With nothing put back, the code's effects are all in place, and it is still worth keeping.
        if done.restored or done.removed:
            note = self._mask(undo_note(done))
            if not runs[0].replays:
                self._state.tell(note)
            for run in runs:
                if run in self._stack.let_go:
                    break
                if run in results or not run.replays:
                    told = note if run is runs[0] else ""
                    self._state.events.emit(_undone(run, results.get(run, Restored()), told, looks))
        self._drop_entangled(work)
        self._stack.remove([level for level in self._stack.levels if level.run in runs])
        return done

    def forget(self) -> None:
        self._has_run = False
        if self._stack.levels:
            self._stack.drop_through(self._stack.levels[-1])

    def _work(self, runs: list[RunRecord]) -> list[Level]:
        work = [level for level in self._stack.levels if level.run in runs]
        if not (work and (part := runs[0].replays)):
            return work
        if part.ending == "undone":
            return []  # the cell no longer holds the code that this same undo took back before
        checkpoint = work[0].checkpoint
        altered = {name for statement in runs[0].statements for name in statement.alters}
        uncopied = {n for held in checkpoint.held if held.snapshot.uncopied for n in held.names}
        if lost := sorted((altered & checkpoint.unknown.keys()) | uncopied):
            raise GoalPlanError(
                f"Nothing is undone: the last run was kept code, which makes no copy of "
                f"{listed(lost)}.\nTo do without that work, delete its cell and run all again."
            )
        return work

    def _drop_entangled(self, work: list[Level]) -> None:
        """Undoing work from a pause of this one would bring back values just undone."""
        names = {name for level in work for name in level.checkpoint.names}
        since = self._stack.levels[self._stack.levels.index(work[0]) :] if work else []
        for level in reversed(since):
            if level not in work and not names.isdisjoint(level.checkpoint.names):
                self._stack.drop_through(level, work)
                return


def _undone(run: RunRecord, result: Restored, told: str, looks: frozenset[str]) -> events.Undone:
    return events.Undone(
        run.number,
        frozenset(result.restored),
        frozenset(result.in_place),
        frozenset(result.removed),
        frozenset(result.unknown),
        frozenset(result.still_changed),
        told,
        looks,
    )
