"""The core's `CheckRunner`. One follows a piece of work through its pauses, retries and edits."""

import ast
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from ..analysis.values import is_imported
from ..core import events
from ..core.history import RunHistory, RunRecord
from ..core.messages import Message
from ..core.records import GoalRecord
from ..core.workspace import CheckResult, Result
from ..goals.checks import is_hidden
from ..kernel.run.checks import CheckRun
from ..kernel.workspace import KernelWorkspace
from .facts import Caveat, read_caveat
from .pinned_imports import PinnedImports

if TYPE_CHECKING:
    from ..variables.undo.guard import Guard
    from .caveats import Audit

_WRITES_OUTSIDE = "it writes to a database or installs a package, so it was not run."


class KernelCheckRunner:
    def __init__(
        self, workspace: KernelWorkspace, history: RunHistory, stream: events.EventStream
    ) -> None:
        self._workspace, self._history, self._stream = workspace, history, stream
        self._pinned_imports = PinnedImports(workspace.shell.user_ns, workspace.modules)
        self._run: RunRecord | None = None
        self._guard: Guard | None = None
        self._audit: Audit | None = None
        self._inherited: tuple[str, ...] = ()  # from the run that was kept
        self._replaced: set[str] = set()
        self._model_checks: tuple[str, ...] = ()
        self._unguarded: set[str] = set()  # variables with no copy, of which the user has been told

    def for_run(self, run: RunRecord) -> "KernelCheckRunner":
        self._run = run
        self._inherited = run.replays.caveats if run.replays else self._inherited
        return self

    @contextmanager
    def watching(self, record: GoalRecord) -> Iterator[None]:
        assert self._run
        workspace, checks = self._workspace, record.goal.checks
        shell = workspace.shell
        self._adopt(record)
        if record.protected:
            from ..variables.undo.guard import Guard

            self._guard = Guard(shell, record.protected)
        try:
            if self._run.replays:  # it was audited when it was kept, and has to be quick now
                yield
                return
            from .caveats import Audit

            if self._audit is None:
                self._audit = Audit(shell.user_ns, workspace.made_up, workspace.stop.is_set)
                self._inherited += self._standing_caveats(self._run, checks)
            with self._audit.watching(self._run, record.goal, self._stream):
                yield
        finally:
            self._guard = None

    def follow(self, record: GoalRecord) -> None:
        self._adopt(record)
        if self._audit:
            self._audit.follow(record.goal)

    def _adopt(self, record: GoalRecord) -> None:
        self._model_checks = record.model_checks
        for check in record.goal.checks:
            self._pinned_imports.add(ast.parse(check))

    def _standing_caveats(self, run: RunRecord, checks: Sequence[str]) -> tuple[str, ...]:
        """Running a goal a second time must not clear the caveats of the first."""
        before = self._history.latest(
            lambda other: other is not run and other.goal and {*other.goal.goal.checks} & {*checks}
        )
        if not (before and before.goal and before.finished and self._history.still_stands(before)):
            return ()
        return tuple(before.goal.goal.caveats)

    def check(self, check: str, timeout: float) -> CheckResult:
        replaced: set[str] = set()
        if check in self._model_checks:
            from ..analysis.outside import must_not_repeat

            # Nothing could put that back. With no namespace, a database in memory counts too.
            if must_not_repeat(check, {}):
                return CheckResult(check, False, _WRITES_OUTSIDE)
            result, reading = self._read_only(check, timeout, replaced)
        else:
            around = partial(self._pinned_imports.in_place, replaced)
            result, reading = self._workspace.check(check, timeout, around)
        reading.rebound.clear()
        if self._audit:
            self._audit.note_reading(result, reading)
        if fresh := sorted(replaced - self._replaced):
            self._replaced |= replaced
            words = (
                f"The checks use the {', '.join(fresh)} from when the goal began, not the new one."
            )
            self._stream.emit(events.Notice(words, warning=True))
            if not is_hidden(check) and not (self._run and self._run.replays):
                self._stream.emit(events.Queued("agent", Message("user", words)))
        return result

    def _read_only(
        self, check: str, timeout: float, replaced: set[str]
    ) -> tuple[CheckResult, CheckRun]:
        """Read a model's check, and put back what it changes."""
        from ..variables.copies.budgets import StopCheck
        from ..variables.undo.guard import CodeGuard
        from .model_checks import why_refused

        shell = self._workspace.shell
        guard = CodeGuard(shell, check, StopCheck(self._workspace.stop.is_set))

        @contextmanager
        def around() -> Iterator[None]:
            guard.begin()
            with self._pinned_imports.in_place(replaced):
                yield

        try:
            with self._workspace.watching(check) as watch:
                result, reading = self._workspace.check(check, timeout, around)
        finally:
            taken = guard.take_back()
        if (outside := watch.outside).is_seen:
            words = f"The model's check {outside.in_words}, which cannot be put back."
            self._stream.emit(events.Notice(words, warning=True))
        if why := why_refused(check, taken, outside, reading.rebound, shell.user_ns):
            return CheckResult(check, False, why), reading
        for name in sorted(taken.unknown.keys() - self._unguarded):
            self._unguarded.add(name)
            words = f"A change that the model's check makes to {name} cannot be seen or put back"
            self._stream.emit(events.Notice(f"{words}: {taken.unknown[name]}.", warning=True))
        return result, reading

    def results(self, names: Iterable[str]) -> dict[str, Result]:
        from ..variables import likeness

        namespace, is_stopped = self._workspace.shell.user_ns, self._workspace.stop.is_set
        return {
            name: likeness.Result(namespace[name], is_stopped)
            for name in names
            if name in namespace and not is_imported(namespace[name], namespace)
        }

    def put_back(self) -> list[str]:
        names = self._guard.put_back() if self._guard else []
        if names and self._audit:
            self._audit.expire()
        return names

    def changed_inputs(self) -> list[str]:
        return list(dict.fromkeys(caveat.name for caveat in self._caveats() if caveat.name))

    def caveats(self, may_change: Collection[str] = ()) -> list[str]:
        standing = (caveat for caveat in self._caveats() if not caveat.is_excused(may_change))
        return list(dict.fromkeys(caveat.sentence for caveat in standing))

    def _caveats(self) -> list[Caveat]:
        found = self._audit.caveats(self._replaced) if self._audit else []
        return [*map(read_caveat, self._inherited), *found]
