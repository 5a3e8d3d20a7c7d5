"""Holding variables as they are: against the agent for `--protect`, and against a check."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ...core.errors import GoalPlanError
from ...kernel.run.execute import Shell
from ...settings import current_settings
from ..copies.budgets import MEGABYTE, TOO_LARGE, MemoryBudget, StopCheck
from ..copies.buffers import Buffer
from ..copies.caches import only_caches_differ
from ..copies.snapshot import Snapshot
from ..copies.walk import take
from .bindings import ABSENT
from .checkpoint import Checkpoint
from .restore import restore


class Guard:
    def __init__(self, shell: Shell, names: Iterable[str]) -> None:
        self._namespace = shell.user_ns
        self._snapshots: dict[str, Snapshot] = {}
        megabytes, shared = current_settings().undo_memory, dict[int, Buffer]()
        budget, check_stop = MemoryBudget(megabytes * MEGABYTE), StopCheck()
        for name in names:
            if name not in self._namespace:
                raise GoalPlanError(f"Cannot protect {name}: there is no such variable.")
            snapshot = self._snapshots[name] = take(
                self._namespace[name], budget, check_stop, shared
            )
            snapshot.copy(budget, check_stop)
            snapshot.unshare(budget)
            snapshot.checksum(0, check_stop)
            if why := snapshot.uncopied or snapshot.unknown:
                limit = f" (GoalPlan.undo_memory is {megabytes:,} MB)" * (why == TOO_LARGE)
                raise GoalPlanError(f"Cannot protect {name}: {why}{limit}.")

    def put_back(self) -> list[str]:
        """Restore those that were rebound, deleted or changed in place, and return their names."""
        # All are compared first: putting one back may also put back another that shares with it.
        changed = [name for name, held in self._snapshots.items() if held.differs(StopCheck())]
        problems = {name: self._snapshots[name].restore() for name in changed}
        names = [
            name
            for name, held in self._snapshots.items()
            if name in problems or self._namespace.get(name, ABSENT) is not held.value
        ]
        self._namespace.update({name: self._snapshots[name].value for name in names})
        for name, problem in problems.items():
            if problem:
                raise GoalPlanError(f"{name} was changed, and is not back as it was: {problem}.")
        return names


@dataclass
class TakenBack:
    changed: set[str] = field(default_factory=set)
    still_changed: dict[str, str] = field(default_factory=dict)  # by name, with the reason
    unknown: dict[str, str] = field(default_factory=dict)  # the same, where nothing can be seen


class CodeGuard:
    """Copies what one piece of code reaches, and takes back all that it does to the variables."""

    def __init__(self, shell: Shell, code: str, check_stop: StopCheck) -> None:
        self._checkpoint = Checkpoint(shell, current_settings().undo_memory * MEGABYTE, check_stop)
        self._code = code

    def begin(self) -> None:
        self._checkpoint.prepare(self._code, 0, lambda _: None)
        self._checkpoint.begin()

    def take_back(self) -> TakenBack:
        checkpoint = self._checkpoint
        if not checkpoint.has_begun:
            return TakenBack()
        changes = checkpoint.finish()
        checkpoint.close()
        in_place = [(held, only_caches_differ(held.snapshot)) for held in checkpoint.held]
        restored = restore(checkpoint)
        changed = {*checkpoint.bindings.old, *restored.still_changed}
        if changes.in_place:
            changed.update(held.name for held, is_harmless in in_place if not is_harmless())
        return TakenBack(changed, restored.still_changed, restored.unknown)
