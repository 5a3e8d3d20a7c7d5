"""Bringing a journal of format 3 or older up to date. It had sentences where we have fields."""

from dataclasses import replace

from ..agent.stopping import open_question
from ..core.events import Event, GoalChanged, PlannerAsked
from ..core.state import ScopeState

_JUDGED_WHEN_KEPT = "The rest was judged when it was kept, and not again now."
_PLAN_REQUEST = "Plan only, in numbered steps: "
_PLAN_AGAIN = "Write the plan as numbered steps in words, without calling a tool."


def missing_events(state: ScopeState) -> list[Event]:
    """What format 4 would have stored besides. `state` is the whole journal, replayed."""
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
