"""Following each run with a checkpoint, and undoing the last work that changed anything.

`UndoManager` is the entry point. While code runs, a `RunTracker` turns its events into calls on a
checkpoint. Finished runs wait on a `Stack`, all within the memory of `GoalPlan.undo_memory`.
"""

import ast
import inspect
from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from textwrap import dedent
from typing import Any

from ..analysis.effects import Statement, effects, effects_of
from ..analysis.outside import read_code
from ..analysis.source import statements_in
from ..analysis.values import Namespace, functions_in, is_notebooks
from ..core import events
from ..core.errors import GoalPlanError
from ..core.history import RunHistory, RunRecord
from ..core.state import ScopeState
from ..core.text import Mask
from ..core.work import KeptPart
from ..core.workspace import CancelSignal
from ..introspection.objects import ABSENT
from ..kernel.folder import FOLDER, current_folder
from ..kernel.run.execute import Shell
from ..settings import current_settings
from .budgets import KEPT_CODE_BYTES, MEGABYTE, StopCheck, free_memory, resident
from .checkpoint import Checkpoint, may_write_to_a_view
from .guards import Trial
from .marks import Mark, mark
from .reports import FREED_FOR_MEMORY, Restored, combined, listed, no_room, undo_note

_MOST_REFERENCE_BYTES = 16 * MEGABYTE  # past this, the later cells' code decides
_MOST_RUNS = 100


@dataclass(eq=False)
class Level:
    """One run that can be undone."""

    run: RunRecord
    checkpoint: Checkpoint
    marks: "Marks | None" = None  # for all of its work so far
    changed_between: list[str] = field(default_factory=list)  # by the user, during its pauses

    @property
    def altered_unseen(self) -> set[str]:
        """Name the variables that its code may have changed in place, where undo cannot see."""
        altered = {name for statement in self.run.statements for name in statement.alters}
        return altered & self.checkpoint.unknown.keys()


class UndoManager:
    """Goes back over the last work that changed anything, and then over the work before it."""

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
        """Tell whether undo would now go back over this run, and put something back."""
        work = self._stack.work_of(run)
        is_next = bool(work) and work[-1] is self._stack.levels[-1]
        return is_next and any(level.checkpoint.names for level in work)

    @contextmanager
    def following(self, stop: CancelSignal, *, copies_all: bool = False) -> Iterator[None]:
        """Follow one run. With `copies_all`, kept code gets as many copies as new code does.

        Enter it after the run's view has subscribed, so that our lines come below the view's.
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
        """Name the variables that the current run may have changed for good."""
        return self._tracker.beyond_undo() if self._tracker else []

    def take_back_attempt(self) -> dict[str, str]:
        return self._tracker.take_back() if self._tracker else {}

    def trial(self, run: RunRecord) -> Trial:
        """Make a trial from before this work, or raise with words that follow "Not tidied:"."""
        runs = set(run.with_earlier())
        work = self._stack.levels_of(runs)
        if not self._stack.let_go.isdisjoint(runs):
            raise GoalPlanError("the copies from before the work were freed.")
        if work and self._stack.levels[-len(work) :] != work:
            raise GoalPlanError("other work has changed variables since. Undo that first.")
        if work and (names := _changed_since(work[-1], self._history, StopCheck())):
            raise GoalPlanError(f"you have changed {listed(names)} since.")
        for level in work:
            if level.run.replays and (unseen := sorted(level.altered_unseen)):
                raise GoalPlanError(f"undo has no copy of {listed(unseen)} from before the work.")
        budget = current_settings().undo_memory * MEGABYTE
        return Trial(self._shell, [level.checkpoint for level in work], budget)

    def keep_trial(self, run: RunRecord, trial: Trial) -> None:
        """Make undo of this work go back over the code that took its place."""
        runs = set(run.with_earlier())
        earlier = [level for level in self._stack.levels if level.run not in runs]
        self._stack.levels = [*earlier, Level(run, trial.attempt)]

    def next_runs(self) -> list[RunRecord]:
        """List the runs that undo would go back over, newest first."""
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
            lambda run: not (run.replays or run.undo) and top in self._stack.runs_of(run)
        )
        return self._stack.runs_of(last or top)

    def changed_since_run(self) -> list[str]:
        work = self._work(self.next_runs())
        return _changed_since(work[-1], self._history, StopCheck()) if work else []

    def undo(self) -> Restored:
        """Put the variables back, tell the model, and announce each run that was undone."""
        runs = self.next_runs()
        work = self._work(runs)
        self._has_run = False
        looks = _looks_since(work, self._history, self._shell.user_ns)
        results = {level.run: level.checkpoint.restore() for level in reversed(work)}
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
        self._stack.remove(self._stack.levels_of(runs))
        return done

    def forget(self) -> None:
        self._has_run = False
        if self._stack.levels:
            self._stack.drop_through(self._stack.levels[-1])

    def _work(self, runs: list[RunRecord]) -> list[Level]:
        """Find the levels of these runs. Raise if they are kept code that cannot be undone."""
        work = self._stack.levels_of(runs)
        if not (work and runs[0].replays):
            return work
        if runs[0].replays.ending == "undone":
            return []  # the cell no longer holds the code that this same undo took back before
        if lost := sorted(work[0].altered_unseen | work[0].checkpoint.uncopied):
            raise GoalPlanError(
                f"Nothing is undone: the last run was kept code, which makes no copy of "
                f"{listed(lost)}.\nTo do without that work, delete its cell and run all again."
            )
        return work

    def _drop_entangled(self, work: list[Level]) -> None:
        """Drop work done in a pause of this one: undoing it would bring back what was undone."""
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


class Stack:
    """The runs that can still be undone, oldest first."""

    def __init__(self, on_top_gone: Callable[[], None]) -> None:
        self.levels: list[Level] = []
        self.let_go: set[RunRecord] = set()  # they changed something, and their copies are gone
        self._on_top_gone = on_top_gone

    def push(self, level: Level) -> None:
        if self.levels:
            self._on_top_gone()
        self.levels.append(level)
        if len(self.levels) > _MOST_RUNS:
            self.drop_through(self.levels[0])

    def runs_of(self, run: RunRecord) -> list[RunRecord]:
        """List a run and those that it builds on. Kept code that ran is work of its own."""
        changed = {level.run for level in self.levels} | self.let_go

        def is_same_work(earlier: RunRecord) -> bool:
            return not (earlier.undo or (earlier.replays and earlier in changed))

        if run.replays or not run.builds_on:
            return [run]
        return [run, *takewhile(is_same_work, run.builds_on.with_earlier())]

    def levels_of(self, runs: Collection[RunRecord]) -> list[Level]:
        return [level for level in self.levels if level.run in runs]

    def work_of(self, run: RunRecord) -> list[Level]:
        """List the levels that are undone together with this run."""
        return self.levels_of(set(self.runs_of(run)))

    def end_sharing(self, *, only_if_viewed: bool) -> None:
        for level in self.levels:
            level.checkpoint.end_sharing(only_if_viewed=only_if_viewed)

    def shrink(self, spared: list[Level], budget: int, weigh: Callable[[Level], int | None]) -> int:
        """Drop the oldest levels but the `spared` until they fit. Return what the rest weigh."""
        total = 0
        for level in reversed([level for level in self.levels if level not in spared]):
            weight = weigh(level)
            if weight is None or (weight and total + weight > budget):
                self.drop_through(level, spared)
                break
            total += weight
        return total

    def drop_through(self, last: Level, but: Collection[Level] = ()) -> None:
        """Let go of a level and of all before it: they cannot be undone once a later one cannot."""
        gone = [old for old in self.levels[: self.levels.index(last) + 1] if old not in but]
        self.let_go.update(level.run for level in gone)
        self.remove(gone)

    def remove(self, gone: list[Level]) -> None:
        was_top = bool(self.levels) and self.levels[-1] in gone
        self.levels = [level for level in self.levels if level not in gone]
        dropped = [level.checkpoint for level in gone]
        for checkpoint in (level.checkpoint for level in self.levels):
            checkpoint.earlier = [each for each in checkpoint.earlier if each not in dropped]
        if was_top:
            self._on_top_gone()


class RunTracker:
    """Follows one run's code with a checkpoint, and says what each piece changed."""

    def __init__(
        self,
        shell: Shell,
        stream: events.EventStream,
        history: RunHistory,
        stack: Stack,
        mask: Mask,
        check_stop: StopCheck,
        megabytes: int,
    ) -> None:
        self._shell, self._emit, self._history = shell, stream.emit, history
        self._stack, self._mask, self._check_stop = stack, mask, check_stop
        self._megabytes, self._budget = megabytes, megabytes * MEGABYTE
        self.copies_all = False  # else kept code gets almost no copies, to run as fast as a cell
        self._level: Level | None = None
        self._work: list[Level] = []  # of the runs that this one builds on
        self._stands_alone = False  # its copies must do without theirs

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.AttemptBegan():
                self._stands_alone = True
            case events.CodeProposed(code, is_checks=False):
                for text in no_room(self._prepare(code), self._megabytes):
                    self._emit(events.Notice(text, warning=True))
            case (
                events.CodeStarted(is_kept=False)
                | events.RunStarted(replays=KeptPart(ending="undone"))
            ):
                self._checkpoint().begin()
            case events.CodeFinished(outcome=outcome, kept=None):
                changes = self._checkpoint().finish()
                if line := self._mask(str(changes)):
                    self._emit(events.Notice(line))
                groups = changes.rebound, changes.in_place, changes.unsure
                self._emit(events.VariablesChanged(*map(frozenset, groups)))
                if outcome.failed_with(MemoryError) and self._checkpoint().budget:
                    self._give_way()
                    self._checkpoint().budget = 0  # so that another try has all the memory
            case events.CodeStarted(code, is_kept=True):
                # Its budget is so small that no older copy has to make room.
                self._checkpoint().prepare(code)
                self._checkpoint().begin()
            case events.CodeFinished(code) if code:
                self._checkpoint().finish()

    def beyond_undo(self) -> list[str]:
        if self._level is None:
            return []
        return sorted({*self._level.checkpoint.known_lost, *self._level.checkpoint.unknown})

    def take_back(self) -> dict[str, str]:
        """Undo the run so far, and follow it anew. Return what may not be back, with the reason."""
        if self._level is None:
            return {}
        old = self._level.checkpoint
        if lost := old.known_lost:
            raise GoalPlanError(f"Undo has no copy of {listed(lost)}.")
        old.close()
        done = old.restore()
        new = self._level.checkpoint = Checkpoint(self._shell, old.budget, self._check_stop)
        # Or a later undo of the whole run would say that all is back.
        new.lost, new.unknown, new.has_begun = done.still_changed, done.unknown, True
        return done.still_changed | done.unknown

    def close(self) -> bool:
        """Put the run on the stack if it changed anything. Return whether any code ran."""
        try:
            return self._level is not None and self._stack_up(self._level)
        finally:  # the traceback of a failed cell may keep this object alive
            self._level, self._work = None, []

    def _stack_up(self, level: Level) -> bool:
        checkpoint, run, work = level.checkpoint, level.run, self._work
        if not checkpoint.has_begun:
            return False
        checkpoint.close()
        is_marker = run.replays and run.replays.ending == "undone"
        if checkpoint.names or checkpoint.held or level.altered_unseen or is_marker:
            checkpoints = [*(each.checkpoint for each in work), checkpoint]
            spare = self._budget - sum(each.size for each in checkpoints)
            spare = min(spare - self._shrink([], spare), checkpoint.budget)
            level.marks = Marks(checkpoints, max(spare, KEPT_CODE_BYTES), self._check_stop)
            self._stack.push(level)
        return True

    def _checkpoint(self) -> Checkpoint:
        """Return this run's checkpoint, which is made when its first code comes."""
        if self._level is None:
            run = self._history.latest()
            assert run
            self._work = self._stack.work_of(run)
            is_sparing = run.replays and not self.copies_all
            budget = min(self._budget, KEPT_CODE_BYTES) if is_sparing else self._budget
            earlier = [level.checkpoint for level in self._work if not self._stands_alone]
            self._level = Level(run, Checkpoint(self._shell, budget, self._check_stop, earlier))
            if self._work:
                since = _changed_since(self._work[-1], self._history, self._check_stop)
                self._level.changed_between = since
        return self._level.checkpoint

    def _prepare(self, code: str) -> dict[str, str]:
        """Free older copies as needed, and take the snapshots for a piece of code."""
        checkpoint, stack = self._checkpoint(), self._stack
        # Code that only looks must not cost the last work its undo.
        last = stack.work_of(stack.levels[-1].run) if stack.levels else []
        last = [level for level in last if level not in self._work]
        planned = effects_of(code, self._shell.user_ns)
        for holder in (stack, checkpoint):
            holder.end_sharing(only_if_viewed=not may_write_to_a_view(planned))
        spared = [] if planned.alters or planned.calls_unknown else last
        fixed = sum(level.checkpoint.size for level in spared)
        others = self._shrink(spared, self._budget - fixed)
        if self._holds_much() and (free := free_memory()) < resident():
            held = [*(level.checkpoint for level in [*self._work, *spared]), checkpoint]
            own = sum(each.weight(free // 4, self._check_stop) or each.size for each in held)
            others = self._shrink(spared, free - own)
            if own > free:
                self._give_way()

        def clear(needed: int) -> None:
            nonlocal others
            if others and fixed + needed + others > self._budget:
                others = self._shrink(spared, self._budget - fixed - needed)

        return checkpoint.prepare(code, fixed, clear)

    def _shrink(self, spared: list[Level], budget: int) -> int:
        limit = self._checkpoint().budget // 3  # a value weighs three times what weighing takes
        return self._stack.shrink(
            [*self._work, *spared],
            budget,
            lambda level: level.checkpoint.weight(limit, self._check_stop),
        )

    def _holds_much(self) -> bool:
        held = [self._checkpoint(), *(level.checkpoint for level in self._stack.levels)]
        limit = min(MEGABYTE, self._checkpoint().budget // 3)
        return sum(each.weight(limit, self._check_stop) or each.size for each in held) > MEGABYTE

    def _give_way(self) -> None:
        """Let go of all large copies, as the user's code needs the memory."""
        if self._holds_much():
            self._shrink([], 0)
            for checkpoint in (*self._checkpoint().earlier, self._checkpoint()):
                checkpoint.give_way()
            for level in self._work:
                level.marks = None
            self._emit(events.Notice(FREED_FOR_MEMORY, warning=True))


# What has happened since a run


class Marks:
    """Tells whether a run's variables have changed again since, and keeps none of them alive."""

    def __init__(self, work: Sequence[Checkpoint], spare_bytes: int, check_stop: StopCheck) -> None:
        self._namespace, self._budget = work[-1].bindings.namespace, work[-1].budget
        self._limit = min(spare_bytes, _MOST_REFERENCE_BYTES)
        # The first item is the variable's value. The rest is what undo would write to, which the
        # run may have taken out of it.
        self._roots: dict[str, list[Any]] = {
            name: [None] for checkpoint in work for name in checkpoint.names
        }
        for held in (held for checkpoint in work for held in checkpoint.held):
            if held.name in held.names:
                self._roots[held.name] += [part.values for part in held.snapshot.parts]
        self._ids = {name: id(self._namespace.get(name, ABSENT)) for name in self._roots}
        self._marks = {name: self._read(name, check_stop) for name in self._roots}

    def changed(self, written_since: set[str], check_stop: StopCheck) -> list[str]:
        """Name those that changed. One that cannot be read in full goes by `written_since`."""
        return [
            name
            for name, before in self._marks.items()
            if self._ids[name] != id(self._namespace.get(name, ABSENT))
            or (name in written_since and not (before and before.is_whole))
            or (before and self._read(name, check_stop) != before)
        ]

    def _read(self, name: str, check_stop: StopCheck) -> Mark | None:
        if name == FOLDER:
            return mark(current_folder(), check_stop)
        roots = self._roots[name]
        roots[0] = self._namespace.get(name, ABSENT)
        try:
            return mark(roots, check_stop, self._limit, 2 * self._budget)
        finally:
            roots[0] = None


def _changed_since(level: Level, history: RunHistory, check_stop: StopCheck) -> list[str]:
    """Name the variables that undo would put back, and that something else has changed since."""
    later = history.entries[level.run.number + 1 :]
    cells = (entry.ran for entry in later if isinstance(entry, events.UserCodeRan))
    written = {name for ran in cells for s in ran.statements for name in s.changes}
    if level.marks:
        changed = level.marks.changed(written, check_stop)
    else:
        changed = [name for name in level.checkpoint.names if name in written]
    return list(dict.fromkeys([*level.changed_between, *changed]))


def _looks_since(work: list[Level], history: RunHistory, namespace: Namespace) -> frozenset[str]:
    """Find the statements that handed a variable to a call which left it as it was.

    One that shows a change does not count even so: with the work left out, it may make one.
    """
    unsure = [s for s in _statements_since(work, history) if s.calls_unknown and not s.binds]
    if not unsure:
        return frozenset()
    intact = {name for level in work for name in level.checkpoint.names}
    intact.difference_update(_changed_since(work[-1], history, StopCheck()))
    # What undo removes cannot differ afterwards, whatever caches a call has filled in it.
    first = ChainMap(*(level.checkpoint.bindings.old for level in work))
    intact.update(name for name, old in first.items() if old is ABSENT)
    return frozenset(
        each.text
        for each in unsure
        if each.alters <= intact
        and not (_shows_a_change(each, namespace) or read_code(each.text, namespace).unproven)
    )


def _statements_since(work: list[Level], history: RunHistory) -> Iterator[Statement]:
    own = {level.run for level in work}
    for entry in history.entries[work[0].run.number + 1 :] if work else ():
        if isinstance(entry, events.UserCodeRan):
            yield from entry.ran.statements
        elif isinstance(entry, RunRecord) and entry not in own:
            yield from entry.statements


def _shows_a_change(statement: Statement, namespace: Namespace) -> bool:
    """Tell whether a statement's text, or that of a notebook function it may call, has a change."""
    sources = [statement.text]
    for name in statement.reads & namespace.keys():
        for function in functions_in(namespace[name]):
            if is_notebooks(function, namespace):
                with suppress(OSError):
                    sources.append(dedent(inspect.getsource(function)))
    nodes = [node for text in sources for top in statements_in(text) for node in ast.walk(top)]
    found = (effects("", [node], namespace) for node in nodes)
    return any(isinstance(node, ast.Global) for node in nodes) or any(
        each.alters and not each.calls_unknown for each in found
    )
