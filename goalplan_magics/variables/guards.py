"""Putting variables back outside undo: for `--protect`, after a model's check, and for Tidy."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..core.errors import GoalPlanError
from ..core.workspace import Outcome
from ..introspection.objects import ABSENT, attributes_of, bases_of, members_of
from ..kernel.run.execute import Shell
from ..settings import current_settings
from .budgets import MEGABYTE, TOO_LARGE, MemoryBudget, StopCheck
from .checkpoint import Checkpoint
from .reports import listed
from .saved import Buffer
from .snapshots import Snapshot, changed_objects, take_snapshot


class Guard:
    """Keeps copies of the variables that `--protect` names, to put them back again and again."""

    def __init__(self, shell: Shell, names: Iterable[str]) -> None:
        self._namespace = shell.user_ns
        self._snapshots: dict[str, Snapshot] = {}
        megabytes, shared = current_settings().undo_memory, dict[int, Buffer]()
        budget, check_stop = MemoryBudget(megabytes * MEGABYTE), StopCheck()
        for name in names:
            if name not in self._namespace:
                raise GoalPlanError(f"Cannot protect {name}: there is no such variable.")
            snapshot = take_snapshot(self._namespace[name], budget, check_stop, shared)
            self._snapshots[name] = snapshot
            snapshot.copy(budget, check_stop)
            snapshot.unshare(budget)
            snapshot.checksum(0, check_stop)
            if why := snapshot.uncopied or snapshot.unknown:
                if why == TOO_LARGE:
                    why += f" (GoalPlan.undo_memory is {megabytes:,} MB)"
                raise GoalPlanError(f"Cannot protect {name}: {why}.")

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
    """What a piece of code under a `CodeGuard` changed, and what of that is not back."""

    changed: set[str] = field(default_factory=set)
    still_changed: dict[str, str] = field(default_factory=dict)  # by name, with the reason
    unknown: dict[str, str] = field(default_factory=dict)  # the same, where nothing can be seen


class CodeGuard:
    """Copies what one piece of code reaches, and takes back all that it does to the variables."""

    def __init__(self, shell: Shell, code: str, check_stop: StopCheck) -> None:
        self._checkpoint = Checkpoint(shell, current_settings().undo_memory * MEGABYTE, check_stop)
        self._code = code

    def begin(self) -> None:
        self._checkpoint.prepare(self._code)
        self._checkpoint.begin()

    def take_back(self) -> TakenBack:
        checkpoint = self._checkpoint
        if not checkpoint.has_begun:
            return TakenBack()
        changes = checkpoint.finish()
        checkpoint.close()
        in_place = [(held, _only_caches_differ(held.snapshot)) for held in checkpoint.held]
        restored = checkpoint.restore()
        changed = {*checkpoint.bindings.old, *restored.still_changed}
        if changes.in_place:
            changed.update(held.name for held, is_harmless in in_place if not is_harmless())
        return TakenBack(changed, restored.still_changed, restored.unknown)


def _only_caches_differ(snapshot: Snapshot) -> Callable[[], bool]:
    """Make a test of whether a value's only changes were to caches that a read fills.

    It notes how the value differs now. Call it once the snapshot has been restored.
    """
    changed = changed_objects(list(snapshot.changed_parts(StopCheck())), StopCheck())
    if not (changed and all(type(value) is dict for value in changed)):  # attributes are one too
        return lambda: False
    after = {id(value): dict(value) for value in changed}

    def answer() -> bool:
        harmless = set[int]()
        for owner in (value for part in snapshot.parts for value in part.values):
            before = attributes_of(owner)
            harmless.update(id(held) for name, held in before.items() if _is_cache(owner, name))
            now = after.get(id(before), before)
            names = (n for n in {*before, *now} if before.get(n, ABSENT) is not now.get(n, ABSENT))
            if id(before) in after and all(_is_cache(owner, name) for name in names):
                harmless.add(id(before))
        return harmless.issuperset(after)

    return answer


def _is_cache(owner: object, name: str) -> bool:
    """Tell whether it is a `cached_property`, or a private attribute with "cache" in its name."""
    if str(name).startswith("_") and "cache" in name:
        return True
    members = (members_of(base).get(name) for base in bases_of(type(owner)))
    return any(type(member) is cached_property for member in members)


class Trial:
    """Goes back to before some work to try other code in its place, with a way forward again.

    Nothing changes until `go_back`. After it, end with `return_to_work`, or keep `attempt`.
    """

    def __init__(self, shell: Shell, work: Sequence[Checkpoint], budget: int) -> None:
        """`work` is oldest first."""
        if lost := sorted({name for checkpoint in work for name in checkpoint.known_lost}):
            raise GoalPlanError(f"undo has no copy of {listed(lost)} from before the work.")
        self.names = list(dict.fromkeys(name for checkpoint in work for name in checkpoint.names))
        self._work = work
        self._forward, self.attempt = (Checkpoint(shell, budget, StopCheck()) for _ in range(2))

    def go_back(self) -> None:
        held = (each.name for checkpoint in self._work for each in checkpoint.held)
        # Undo also rewinds the objects that the work made, so those are copied too.
        _begin(self._forward, "\n".join(filter(str.isidentifier, {*self.names, *held})))
        failed = _restore_all(reversed(self._work))
        self._forward.finish()
        self._forward.close()
        if failed:
            raise GoalPlanError(f"undo could not put back {listed(failed)}.")

    def follow(self, code: str, run: Callable[[], Outcome]) -> Outcome:
        """Run the other code, and record in `attempt` what it changes."""
        _begin(self.attempt, code)
        try:
            return run()
        finally:
            self.attempt.finish()
            self.attempt.close()

    def return_to_work(self) -> list[str]:
        """Take the attempt back and bring the work back. Name the variables that are not back."""
        return _restore_all([self.attempt, self._forward])


def _begin(checkpoint: Checkpoint, code: str) -> None:
    if left_out := checkpoint.prepare(code):
        names = listed(left_out)
        raise GoalPlanError(f"there is no room for a copy of {names} (GoalPlan.undo_memory).")
    checkpoint.begin()


def _restore_all(checkpoints: Iterable[Checkpoint]) -> list[str]:
    return sorted({name for each in checkpoints for name in each.restore().still_changed})
