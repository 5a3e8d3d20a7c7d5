"""Holding chosen variables as they are, for `%%goal --protect`."""

from collections.abc import Iterable

from ..core.errors import GoalPlanError
from ..kernel.run.execute import Shell
from ..settings import current_settings
from .bindings import ABSENT
from .budgets import MEGABYTE, TOO_LARGE, MemoryBudget, StopCheck
from .buffers import Buffer
from .snapshot import Snapshot
from .walk import take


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
