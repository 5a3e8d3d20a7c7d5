"""Following one run's code with a checkpoint, and saying what each piece changed."""

from ...analysis.effects import effects_of
from ...core import events
from ...core.errors import GoalPlanError
from ...core.history import RunHistory
from ...core.text import Mask
from ...core.work import KeptPart
from ...kernel.run.execute import Shell
from ..copies.budgets import KEPT_CODE_BYTES, MEGABYTE, StopCheck, free_memory, resident
from .changes import listed
from .checkpoint import Checkpoint, may_write_to_a_view
from .marks import Marks
from .restore import known_lost, restore
from .stack import Level, Stack
from .wording import FREED_FOR_MEMORY, no_room


class RunTracker:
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
        self.copies_all = False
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
            case events.CodeStarted() | events.RunStarted(replays=KeptPart(ending="undone")):
                self._checkpoint().begin()
            case events.CodeFinished(outcome=outcome):
                changes = self._checkpoint().finish()
                if line := self._mask(str(changes)):
                    self._emit(events.Notice(line))
                groups = changes.rebound, changes.in_place, changes.unsure
                self._emit(events.VariablesChanged(*map(frozenset, groups)))
                if outcome.failed_with(MemoryError) and self._checkpoint().budget:
                    self._give_way()
                    self._checkpoint().budget = 0  # so that another try has all the memory
            case events.KeptCodeStarted(code):
                # Its budget is so small that no older copy has to make room.
                self._checkpoint().prepare(code, 0, lambda _: None)
                self._checkpoint().begin()
            case events.KeptCodeFinished(piece) if piece.code:
                self._checkpoint().finish()

    def beyond_undo(self) -> list[str]:
        checkpoint = self._level and self._level.checkpoint
        return sorted({*known_lost(checkpoint), *checkpoint.unknown}) if checkpoint else []

    def take_back(self) -> dict[str, str]:
        """Undo the run so far, and follow it anew. Returns what may not be back, with why."""
        if self._level is None:
            return {}
        old = self._level.checkpoint
        if lost := known_lost(old):
            raise GoalPlanError(f"Undo has no copy of {listed(lost)}.")
        old.close()
        done = restore(old)
        new = self._level.checkpoint = Checkpoint(self._shell, old.budget, self._check_stop)
        # Or a later undo of the whole run would say that all is back.
        new.lost, new.unknown, new.has_begun = done.still_changed, done.unknown, True
        return done.still_changed | done.unknown

    def close(self) -> bool:
        """True if any code ran."""
        try:
            return self._level is not None and self._stack_up(self._level)
        finally:  # the traceback of a failed cell may keep this object alive
            self._level, self._work = None, []

    def _stack_up(self, level: Level) -> bool:
        checkpoint, run, work = level.checkpoint, level.run, self._work
        if not checkpoint.has_begun:
            return False
        checkpoint.close()
        altered = {name for statement in run.statements for name in statement.alters}
        is_marker = run.replays and run.replays.ending == "undone"
        if checkpoint.names or checkpoint.held or altered & checkpoint.unknown.keys() or is_marker:
            checkpoints = [*(each.checkpoint for each in work), checkpoint]
            spare = self._budget - sum(each.size for each in checkpoints)
            spare = min(spare - self._shrink([], spare), checkpoint.budget)
            level.marks = Marks(checkpoints, max(spare, KEPT_CODE_BYTES), self._check_stop)
            self._stack.push(level)
        return True

    def _checkpoint(self) -> Checkpoint:
        if self._level is None:
            run = self._history.latest()
            assert run
            self._work = self._stack.work_of(run)
            is_sparing = run.replays and not self.copies_all
            budget = min(self._budget, KEPT_CODE_BYTES) if is_sparing else self._budget
            earlier = [level.checkpoint for level in self._work if not self._stands_alone]
            self._level = Level(run, Checkpoint(self._shell, budget, self._check_stop, earlier))
            if self._work:
                since = changed_since(self._work[-1], self._history, self._check_stop)
                self._level.changed_between = since
        return self._level.checkpoint

    def _prepare(self, code: str) -> dict[str, str]:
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
        if self._holds_much():
            self._shrink([], 0)
            for checkpoint in (*self._checkpoint().earlier, self._checkpoint()):
                checkpoint.give_way()
            for level in self._work:
                level.marks = None
            self._emit(events.Notice(FREED_FOR_MEMORY, warning=True))


def changed_since(level: Level, history: RunHistory, check_stop: StopCheck) -> list[str]:
    """The variables that undo would put back, and that something else has changed since."""
    later = history.entries[level.run.number + 1 :]
    cells = (entry.ran for entry in later if isinstance(entry, events.UserCodeRan))
    written = {name for ran in cells for s in ran.statements for name in s.changes}
    if level.marks:
        changed = level.marks.changed(written, check_stop)
    else:
        changed = [name for name in level.checkpoint.names if name in written]
    return list(dict.fromkeys([*level.changed_between, *changed]))
