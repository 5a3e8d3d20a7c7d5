"""Marks a passed check or a met criterion as out of date, when later code may have changed that."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache

from ..analysis.effects import effects_of
from ..analysis.name_flow import name_flow
from ..analysis.source import identifiers
from ..analysis.values import ABSENT, Contents, Namespace, globals_read, reached
from ..core import events
from ..core.history import RunHistory
from ..core.ran import Ran
from ..core.records import GoalRecord
from ..core.state import ScopeState

_Read = Callable[[str], Contents]


class StaleChecks:
    """It goes by what the code may have changed, and also by the values, as far as is cheap."""

    def __init__(self, state: ScopeState, history: RunHistory) -> None:
        self.namespace: Namespace = {}  # the kernel's, once there is one
        self._state, self._history = state, history
        self._made: dict[str, set[str]] = {}  # by goal: the names that its own code changed
        # By goal and item that is met: the variables that it rests on, each with its digest then.
        self._digests: dict[tuple[str, str], dict[str, int]] = {}

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.GoalChanged(record):
                self._note_values(record)
            case events.UserCodeRan(ran=ran):
                self._outdate(ran)
            case events.CodeFinished(outcome=outcome) | events.KeptCodeFinished(outcome=outcome):
                run = self._history.latest()
                self._outdate(outcome.ran, run.goal.goal.id if run and run.goal else "")
            case events.Undone():
                self._mark({*event.restored, *event.removed}, event.in_place)

    def _note_values(self, record: GoalRecord) -> None:
        read = self._reader()
        for item, state in record.states.items():
            key = record.goal.id, item
            if state != "met":
                self._digests.pop(key, None)
            elif key not in self._digests:
                names = self._rests_on(record, item, read)
                self._digests[key] = {name: read(name).digest for name in names}

    def _rests_on(self, record: GoalRecord, item: str, read: _Read) -> set[str]:
        if item in record.goal.checks:
            names = set(_needed_by(item))
        else:
            names = {*identifiers(f"{item} {record.goal.intent}")} & self.namespace.keys()
            names |= self._made.get(record.goal.id, set())
        held = (function for name in names for function in read(name).functions)
        return names | reached([*names, *globals_read(held, self.namespace)], self.namespace)

    def _outdate(self, ran: Ran, at_work: str = "") -> None:
        statements = [*ran.statements, effects_of(ran.cut_short, self.namespace)]
        bound = {name for statement in statements for name in statement.binds}
        altered = {name for statement in statements for name in statement.alters}
        self._made.setdefault(at_work, set()).update(bound, altered)
        self._mark(bound, altered, at_work)

    def _mark(self, bound: set[str], altered: Iterable[str], at_work: str = "") -> None:
        """All that the goal `at_work` had met is out of date, as it is still being changed."""
        read, named = self._reader(), bound.union(altered)
        touched = cache(lambda: set[int]().union(*(read(name).changeable for name in altered)))

        def has_changed(name: str, digest: int) -> bool:
            if name in named or read(name).digest != digest:
                return True
            return not read(name).changeable.isdisjoint(touched())  # under another name

        for goal_id, record in list(self._state.goals.items()):
            stale = tuple(
                item
                for item, state in record.states.items()
                if state == "met"
                if goal_id == at_work
                or any(has_changed(*p) for p in self._digests.get((goal_id, item), {}).items())
            )
            for item in stale:
                self._digests.pop((goal_id, item), None)
            if stale:
                self._state.events.emit(events.WentStale(goal_id, stale))

    def _reader(self) -> _Read:
        """It reads each variable once, however many checks rest on it."""
        return cache(lambda name: Contents(self.namespace.get(name, ABSENT)))


@lru_cache(4096)
def _needed_by(check: str) -> frozenset[str]:
    return frozenset(name_flow([check]).needed)
