"""A check is only as true as the last time that it was read. This marks it when code runs."""

import re
from collections.abc import Iterable
from functools import lru_cache

from .. import events
from ..history import RunHistory
from ..records import GoalRecord
from ..state import ScopeState
from ..work import Ran


class StaleChecks:
    """A reader that goes by names, so it errs toward "out of date"."""

    def __init__(self, state: ScopeState, history: RunHistory) -> None:
        self._state, self._history = state, history
        self._made: dict[str, set[str]] = {}  # by goal: the names that its own code changed

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.UserCodeRan(ran=ran):
                self._outdate(_changed_by(ran))
            case events.CodeFinished(outcome=outcome) | events.KeptCodeFinished(outcome=outcome):
                changed, run = _changed_by(outcome.ran), self._history.latest()
                at_work = run.goal.goal.id if run and run.goal else ""
                self._made.setdefault(at_work, set()).update(changed)
                self._outdate(changed, at_work)
            case events.Undone():
                self._outdate({*event.restored, *event.in_place, *event.removed})

    def _outdate(self, changed: set[str], at_work: str = "") -> None:
        for goal_id, record in list(self._state.goals.items()):
            met = [item for item, state in record.states.items() if state == "met"]
            if goal_id != at_work:
                met = [item for item in met if not changed.isdisjoint(self._rests_on(record, item))]
            if met:
                self._state.events.emit(events.WentStale(goal_id, tuple(met)))

    def _rests_on(self, record: GoalRecord, item: str) -> Iterable[str]:
        if item in record.goal.checks:
            return _words(item)
        return self._made.get(record.goal.id, set()) | _words(item) | _words(record.goal.intent)


def _changed_by(ran: Ran) -> set[str]:
    finished = {name for s in ran.statements for name in s.binds | s.alters}
    return finished | _words(ran.cut_short)


@lru_cache(4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"(?<![.\w])[^\W\d]\w*", text))
