"""Marking a passed check or a met criterion as out of date, when later code may affect it."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from ..analysis.effects import Statement, effects_of
from ..analysis.source import identifiers, name_flow
from ..analysis.values import Namespace, functions_held, globals_read, reached
from ..core import events
from ..core.history import RunHistory
from ..core.records import GoalRecord
from ..core.state import ScopeState
from ..core.work import Ran
from ..introspection.objects import ABSENT
from ..variables.budgets import StopCheck
from ..variables.marks import Mark, mark, objects_in


class _Seen(NamedTuple):
    """A variable, as it was when an item that rests on it was met."""

    identity: int
    objects: frozenset[int]
    mark: Mark | None


class StaleChecks:
    """Reads events. Code tells which variables to look at, and their marks whether they changed."""

    def __init__(self, state: ScopeState, history: RunHistory) -> None:
        self.namespace: Namespace = {}  # the kernel's, once there is one
        self._state, self._history = state, history
        self._made: dict[str, set[str]] = {}  # by goal: the names that its own code changed
        self._seen: dict[tuple[str, str], dict[str, _Seen]] = {}  # by goal and item that is met

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.GoalChanged(record):
                self._note_values(record)
            case events.UserCodeRan(ran=ran):
                self._follow(ran)
            case events.CodeFinished(outcome=outcome):
                run = self._history.latest()
                self._follow(outcome.ran, run.goal.goal.id if run and run.goal else "")
            case events.Undone():
                names = event.restored | event.removed
                self._outdate(Statement("", binds=names, alters=event.in_place))

    def _note_values(self, record: GoalRecord) -> None:
        """Remember the variables behind each item of a goal that has just been met."""

        @cache
        def see(name: str) -> _Seen:
            value = self.namespace.get(name, ABSENT)
            return _Seen(id(value), objects_in(value), mark(value, StopCheck()))

        for item, state in record.states.items():
            key = record.goal.id, item
            if state != "met":
                self._seen.pop(key, None)
            elif key not in self._seen:
                self._seen[key] = {name: see(name) for name in self._rests_on(record, item)}

    def _rests_on(self, record: GoalRecord, item: str) -> set[str]:
        """Name the variables that a check or criterion depends on, through functions too."""
        namespace = self.namespace
        if item in record.goal.checks:
            names = set(_needed_by(item))
        else:
            names = {*identifiers(f"{item} {record.goal.intent}")} & namespace.keys()
            names |= self._made.get(record.goal.id, set())
        held = (function for name in names for function in functions_held(namespace.get(name)))
        return names | reached([*names, *globals_read(held, namespace)], namespace)

    def _follow(self, ran: Ran, at_work: str = "") -> None:
        parts = [*ran.statements, effects_of(ran.cut_short, self.namespace)]
        code = Statement(
            "",
            frozenset(name for each in parts for name in each.reads),
            frozenset(name for each in parts for name in each.binds),
            frozenset(name for each in parts for name in each.alters),
            any(each.calls_unknown for each in parts),
        )
        self._made.setdefault(at_work, set()).update(code.changes)
        self._outdate(code, at_work)

    def _outdate(self, code: Statement, at_work: str = "") -> None:
        """Mark what `code` may have affected, and all that the goal `at_work` had met."""
        namespace = self.namespace
        mark_now = cache(lambda name: mark(namespace.get(name, ABSENT), StopCheck()))

        @cache
        def objects(names: Iterable[str]) -> set[int]:
            return set[int]().union(*(objects_in(namespace.get(name)) for name in names))

        def has_changed(name: str, seen: _Seen) -> bool:
            if name in code.binds or id(namespace.get(name, ABSENT)) != seen.identity:
                return True
            before = seen.mark
            if name in code.alters or not seen.objects.isdisjoint(objects(code.alters)):
                return not (before and before.is_whole and mark_now(name) == before)
            # Its text may not show all that code does, so what is quick to read is read.
            if before and before.is_plain:
                is_near = code.calls_unknown or not seen.objects.isdisjoint(objects(code.reads))
                return is_near and mark_now(name) != before
            return False

        def is_stale(goal_id: str, item: str) -> bool:
            variables = self._seen.get((goal_id, item), {})
            return goal_id == at_work or any(has_changed(*each) for each in variables.items())

        for goal_id, record in list(self._state.goals.items()):
            met = (item for item, state in record.states.items() if state == "met")
            stale = tuple(item for item in met if is_stale(goal_id, item))
            for item in stale:
                self._seen.pop((goal_id, item), None)
            if stale:
                self._state.events.emit(events.WentStale(goal_id, stale))


@lru_cache(4096)
def _needed_by(check: str) -> frozenset[str]:
    return frozenset(name_flow([check]).needed)
