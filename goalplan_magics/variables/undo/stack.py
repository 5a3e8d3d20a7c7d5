"""The runs that can still be undone, oldest first, within one memory budget."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from ...core.history import RunRecord
from .checkpoint import Checkpoint
from .marks import Marks

_MOST_RUNS = 100


@dataclass(eq=False)
class Level:
    run: RunRecord
    checkpoint: Checkpoint
    marks: Marks | None = None  # for all of its work so far
    changed_between: list[str] = field(default_factory=list)  # by the user, during its pauses


class Stack:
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

    def work_of(self, run: RunRecord) -> list[Level]:
        """The levels that are undone together with this run."""
        runs = set(runs_of(run, self))
        return [level for level in self.levels if level.run in runs]

    def end_sharing(self, *, only_if_viewed: bool) -> None:
        for level in self.levels:
            level.checkpoint.end_sharing(only_if_viewed=only_if_viewed)

    def shrink(self, spared: list[Level], budget: int, weigh: Callable[[Level], int | None]) -> int:
        """Let go of the oldest of the others until they fit. Returns what those weigh."""
        total = 0
        for level in reversed([level for level in self.levels if level not in spared]):
            weight = weigh(level)
            if weight is None or (weight and total + weight > budget):
                self.drop_through(level, spared)
                break
            total += weight
        return total

    def drop_through(self, last: Level, but: list[Level] | None = None) -> None:
        """A run cannot be undone once a later one cannot, so all before it go too."""
        gone = [old for old in self.levels[: self.levels.index(last) + 1] if old not in (but or ())]
        self.let_go.update(level.run for level in gone)
        self.remove(gone)

    def remove(self, gone: list[Level]) -> None:
        was_top = bool(self.levels) and self.levels[-1] in gone
        self.levels = [level for level in self.levels if level not in gone]
        for level in self.levels:
            checkpoint, dropped = level.checkpoint, [each.checkpoint for each in gone]
            checkpoint.earlier = [each for each in checkpoint.earlier if each not in dropped]
        if was_top:
            self._on_top_gone()


def runs_of(run: RunRecord, stack: Stack) -> Iterator[RunRecord]:
    """Itself and those that it builds on. Kept code that ran is work of its own."""
    changed = {level.run for level in stack.levels} | stack.let_go
    yield run
    if run.builds_on and not run.replays:
        yield from takewhile(
            lambda earlier: not (earlier.undo or (earlier.replays and earlier in changed)),
            run.builds_on.with_earlier(),
        )
