"""Bringing a journal of an older format up to date, by working out the fields that it lacks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..agent.actions import open_question
from ..core.events import Event, GoalChanged, PieceRan, PlannerAsked
from ..core.state import ScopeState

_JUDGED_WHEN_KEPT = "The rest was judged when it was kept, and not again now."
_PLAN_REQUEST = "Plan only, in numbered steps: "
_PLAN_AGAIN = "Write the plan as numbered steps in words, without calling a tool."


@dataclass(frozen=True)
class PiecesDropped(Event):
    """Up to format 4: the stored pieces of this plan or goal are no longer needed."""

    work: str


def upgraded(events: list[Event], version: int, state: ScopeState) -> list[Event]:
    """Return the events as the current format would hold them. `state` is all of them, replayed."""
    if version < 4:
        events = events + _missing_events(state)
    if version < 5:
        events = list(_with_model_checks(events))
    return _without_dropped_pieces(events)  # an old journal that was written anew may hold them too


def _without_dropped_pieces(events: Iterable[Event]) -> list[Event]:
    """Leave out each `PiecesDropped`, with the earlier pieces that it names."""
    kept: list[Event] = []
    for event in events:
        if isinstance(event, PiecesDropped):
            kept = [e for e in kept if not (isinstance(e, PieceRan) and e.work == event.work)]
        else:
            kept.append(event)
    return kept


def _missing_events(state: ScopeState) -> list[Event]:
    """Work out the events that format 4 would have stored besides."""
    events: list[Event] = [
        GoalChanged(replace(record, goal=replace(record.goal, cause_kind="judged when kept")))
        for record in state.goals.values()
        if not record.goal.cause_kind and record.goal.cause.endswith(_JUDGED_WHEN_KEPT)
    ]
    if open_question(state) and not state.task_in_question:
        messages = reversed(state.conversations["agent"].messages)
        asked = (m.content for m in messages if m.role == "user" and m.content != _PLAN_AGAIN)
        if task := next(asked, "").partition(_PLAN_REQUEST)[2]:
            events.append(PlannerAsked(task))
    return events


def _with_model_checks(events: Iterable[Event]) -> Iterator[Event]:
    """Name the checks that a model wrote, as format 5 does: those that began as not allowed."""
    written: dict[str, Sequence[str]] = {}  # by goal
    for event in events:
        if isinstance(event, GoalChanged) and not (record := event.record).model_checks:
            goal = record.goal
            first = written.setdefault(goal.id, () if record.checks_allowed else goal.checks)
            checks = tuple(check for check in first if check in goal.checks)
            yield GoalChanged(replace(record, model_checks=checks))
        else:
            yield event
