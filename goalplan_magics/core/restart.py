"""Taking up state that another kernel left. Nothing runs again by itself."""

from dataclasses import replace

from ..agent.prompts import KERNEL_RESTARTED
from ..goals.goal import paused
from .events import Notice, PieceRan, PlanChanged
from .records import GoalRecord, ItemState
from .state import ScopeState
from .text import counted


def recover(state: ScopeState) -> None:
    """After a restart: pause what was at work, and tell the model what it has lost."""
    state.inherited = {work: list(pieces) for work, pieces in state.unfinished.items()}
    conversation = state.conversations["agent"]
    already_told = conversation.pending_notes[-1:] == [KERNEL_RESTARTED]
    if (conversation.messages or conversation.pending_notes) and not already_told:
        state.tell(KERNEL_RESTARTED)
    for record in list(state.goals.values()):
        if (recovered := without_its_kernel(record)) != record:
            state.save_goal(recovered)
    if state.plan and (linked := state.goals.get(state.plan.goal_id)) and linked.goal.ended:
        state.save_goal(linked)  # it died between the goal's end and the plan's

    found = [counted(len(conversation.messages), "message")] if conversation.messages else []
    if state.plan:
        found.append("a pending plan (%plan shows it, %go runs it)")
    if goal := state.latest_goal(ended=False):
        found.append(f"paused goal {goal.id} (%goal resume)")
    if found:
        restored = f"Restored after the restart: {', '.join(found)}. Variables are not restored."
        state.events.emit(Notice(restored))


def adopt_goal(state: ScopeState, source: ScopeState, goal_id: str) -> None:
    """Bring a goal from an earlier kernel, with its open sub-goals and its past turns."""
    if goal_id in state.goals:
        return
    # This conversation was never told of it.
    state.save_goal(replace(without_its_kernel(source.goals[goal_id]), briefed=False))
    adopt_pieces(state, source, goal_id)
    for event in source.histories.get(goal_id, ()):
        state.events.emit(event)
    for child in source.open_children(goal_id):
        adopt_goal(state, source, child)


def adopt_plan(state: ScopeState, source: ScopeState) -> None:
    """Bring a plan that an earlier kernel had begun. It is told to the model anew."""
    assert source.plan
    state.events.emit(
        PlanChanged(replace(source.plan, started=False, has_run=True, goal_id=""), "made")
    )


def adopt_pieces(state: ScopeState, source: ScopeState, work: str) -> None:
    if not (pieces := source.unfinished.get(work)):
        return
    for piece in pieces:
        state.events.emit(PieceRan(work, piece))
    state.inherited[work] = list(pieces)
    code = "\n".join(filter(None, (piece.code or piece.once for piece in pieces)))
    state.tell(f"This code ran for the task in an earlier kernel:\n```python\n{code}\n```")
    state.tell(KERNEL_RESTARTED)


def without_its_kernel(record: GoalRecord) -> GoalRecord:
    if record.goal.ended:
        met = (item for item, state in record.states.items() if state == "met")
        stale: dict[str, ItemState] = dict.fromkeys(met, "stale")
        return replace(record, states={**record.states, **stale})
    goal = record.goal
    if goal.status == "active":
        goal = paused(goal, "The kernel ended while it was at work.", "kernel ended")
    # What was met rested on variables that are gone.
    return replace(record, goal=goal, states={}, verdict=None)
