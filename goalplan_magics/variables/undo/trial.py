"""Going back to before some work, to try other code in its place, with a way forward again."""

from collections.abc import Callable, Sequence

from ...core.errors import GoalPlanError
from ...core.workspace import Outcome
from ...kernel.run.execute import Shell
from ..copies.budgets import StopCheck
from .changes import listed
from .checkpoint import Checkpoint
from .restore import known_lost, restore


class Trial:
    """Nothing changes until `go_back`. After it, end with `return_to_work` or keep `attempt`."""

    def __init__(self, shell: Shell, work: Sequence[Checkpoint], budget: int) -> None:
        """`work` is oldest first."""
        if lost := sorted({name for checkpoint in work for name in known_lost(checkpoint)}):
            raise GoalPlanError(f"undo has no copy of {listed(lost)} from before the work.")
        self.names = list(dict.fromkeys(name for checkpoint in work for name in checkpoint.names))
        self._work = work
        self._forward, self.attempt = (Checkpoint(shell, budget, StopCheck()) for _ in range(2))

    def go_back(self) -> None:
        held = (each.name for checkpoint in self._work for each in checkpoint.held)
        # Undo also rewinds the objects that the work made, so those are copied too.
        _follow(self._forward, "\n".join(filter(str.isidentifier, {*self.names, *held})))
        failed = [restore(checkpoint).still_changed for checkpoint in reversed(self._work)]
        self._forward.finish()
        self._forward.close()
        if names := sorted(set[str]().union(*failed)):
            raise GoalPlanError(f"undo could not put back {listed(names)}.")

    def follow(self, code: str, run: Callable[[], Outcome]) -> Outcome:
        _follow(self.attempt, code)
        try:
            return run()
        finally:
            self.attempt.finish()
            self.attempt.close()

    def return_to_work(self) -> list[str]:
        """Names the variables that are not back."""
        failed = [restore(each).still_changed for each in (self.attempt, self._forward)]
        return sorted(set[str]().union(*failed))


def _follow(checkpoint: Checkpoint, code: str) -> None:
    if left_out := checkpoint.prepare(code, 0, lambda _: None):
        raise GoalPlanError(
            f"there is no room for a copy of {listed(left_out)} (GoalPlan.undo_memory)."
        )
    checkpoint.begin()
