"""Taking up state that another kernel left. Nothing runs again by itself."""

from dataclasses import replace

from ..agent.actions import open_question
from ..agent.prompts import KERNEL_RESTARTED, asked_earlier
from ..goals.goal import paused
from .events import CellKept, Notice, PlanChange, PlanChanged, PlannerAsked
from .records import CellRecord, GoalRecord, ItemState, PlanRecord
from .state import ScopeState
from .text import counted


def recover(state: ScopeState) -> None:
    """Pause what was at work before a restart, and tell the model what it has lost."""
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
    if state.task_in_question:
        found.append("the planner's question (%plan YOUR ANSWER)")
    if state.plan:
        found.append("a pending plan (%plan shows it, %go runs it)")
    if goal := state.latest_goal(ended=False):
        found.append(f"paused goal {goal.id} (%goal resume)")
    if found:
        restored = f"Restored after the restart: {', '.join(found)}. Variables are not restored."
        if any(cell.work for cell in state.cells.values()):
            restored += " Unfinished work runs its own code again as it goes on."
        state.events.emit(Notice(restored))


def carry_over(state: ScopeState, source: ScopeState) -> None:
    """Take up what the notebook's last kernel left open in its cells when it was shut down."""
    if source.planners_question:
        state.events.emit(PlannerAsked(source.task_in_question, source.planners_question))
    born = source.last_plan and source.last_plan.plan.created_at
    for cell in source.cells.values():
        if cell.is_behind or cell.work or cell.plan == born:
            _adopt_cell(state, source, cell)


def adopt_goal(state: ScopeState, source: ScopeState, goal_id: str) -> None:
    """Bring a goal from an earlier kernel, with its open sub-goals and its past turns."""
    if goal_id in state.goals:
        return
    # This conversation was never told of it.
    state.save_goal(replace(without_its_kernel(source.goals[goal_id]), briefed=False))
    _adopt_cell(state, source, source.cell_of(goal_id))
    for event in source.histories.get(goal_id, ()):
        state.events.emit(event)
    for child in source.open_children(goal_id):
        adopt_goal(state, source, child)


def adopt_plan(state: ScopeState, source: ScopeState, record: PlanRecord) -> None:
    """Bring a plan that an earlier kernel began, with its goal. It is told to the model anew."""
    change: PlanChange = "updated" if state.plan else "made"
    if record.goal_id in source.goals:  # whose checks the user may have changed
        adopt_goal(state, source, record.goal_id)
    goal_id = record.goal_id if record.goal_id in state.goals else ""
    begun = replace(record, started=False, has_run=True, goal_id=goal_id)
    state.events.emit(PlanChanged(begun, change))
    if source is not state and source.work_in_question and (question := open_question(source)):
        state.tell(asked_earlier(question.words))


def _adopt_cell(state: ScopeState, source: ScopeState, cell: CellRecord | None) -> None:
    """Bring a cell's record, after those of the cells before it in its work."""
    chain: list[CellRecord] = []
    while cell and cell.key not in state.cells and cell not in chain:
        chain.append(cell)
        cell = source.cells.get(cell.follows)
    for each in reversed(chain):
        state.events.emit(CellKept(each))


def without_its_kernel(record: GoalRecord) -> GoalRecord:
    """Return a goal's record as it stands once the kernel's variables are gone."""
    if record.goal.ended:
        met = (item for item, state in record.states.items() if state == "met")
        stale: dict[str, ItemState] = dict.fromkeys(met, "stale")
        return replace(record, states={**record.states, **stale})
    goal = record.goal
    if goal.status == "active":
        goal = paused(goal, "The kernel ended while it was at work.", "kernel ended")
    # What was met rested on variables that are gone.
    return replace(record, goal=goal, states={}, verdict=None)
