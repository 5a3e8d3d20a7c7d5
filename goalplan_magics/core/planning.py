"""Making, editing and dropping the pending plan. Nothing in this file runs code."""

from collections.abc import Iterable
from dataclasses import replace

from . import prompts
from .conversation import Message
from .dialogue import ask
from .errors import GoalPlanError, ModelError
from .events import Notice, PlanChanged, Queued
from .limits import require_within_limit
from .plan import PendingPlan, find_steps
from .records import PlanRecord
from .run import Run
from .state import ScopeState


def make_plan(run: Run, task: str) -> PendingPlan:
    """Ask for a plan and make it pending. On any failure the earlier one stays."""
    if not task.strip():
        raise GoalPlanError("Say what to plan, as in: %plan find out why March revenue dips")
    require_within_limit(task, "task")
    run.state.tell(run.notebook_changes())
    run.state.tell(_unseen_plan(run))
    for text in (prompts.plan_request(task), prompts.PLAN_AGAIN):
        reply = ask(run, "agent", "plan", text)
        for call in reply.message.calls:
            result = Message("tool", prompts.NOT_RUN_WHILE_PLANNING, call_id=call.id)
            run.emit(Queued("agent", result))
        if reply.message.calls:
            run.emit(Notice("The model tried to run code while planning. It was not run."))
        if not reply.message.calls or find_steps(reply.text):
            plan = PendingPlan(task, reply.text)
            store_plan(run.state, plan)
            return plan
    raise ModelError("The model called a tool twice and wrote no plan. Reword the task and retry.")


def _unseen_plan(run: Run) -> str:
    """To revise a plan that the user edited or set, the model has to read it first."""
    if run.state.plan is None:
        return ""
    text, conversation = run.state.plan.text, run.state.conversations["agent"]
    note = f"The user changed the pending plan. It now reads:\n{text}"
    replies = (m.content.rstrip() for m in conversation.messages if m.role == "assistant")
    is_its_own = any(reply.endswith(text) for reply in replies)
    return "" if is_its_own or note in conversation.pending_notes else note


def store_plan(state: ScopeState, plan: PendingPlan) -> None:
    previous = state.plan.text if state.plan else ""
    state.events.emit(PlanChanged(PlanRecord(plan, state.plans_made + 1, previous), "made"))


def edit_plan(state: ScopeState, text: str) -> bool:
    """Whether the text changed. Steps may have moved, so ticks and progress do not carry over."""
    record = pending_record(state)
    if not text.strip():
        raise GoalPlanError("A plan cannot be empty. To drop it, use Reject.")
    require_within_limit(text, "plan")
    if text.strip() == record.text.strip():
        return False
    edited = PlanRecord(replace(record.plan, plan=text), record.revision, record.text)
    state.events.emit(PlanChanged(edited, "edited"))
    return True


def skip_steps(state: ScopeState, numbers: Iterable[int]) -> None:
    record, skipped = pending_record(state), tuple(sorted(set(numbers)))
    steps = [step.number for step in find_steps(record.text)]
    if unknown := [number for number in skipped if number not in steps]:
        raise GoalPlanError(f"The plan has no step {unknown[0]}. Bare %plan shows its steps.")
    state.events.emit(PlanChanged(replace(record, skipped=skipped), "updated"))


def reject_plan(state: ScopeState) -> None:
    state.tell(prompts.PLAN_REJECTED)
    state.events.emit(PlanChanged(None, "rejected"))


def clear_plan(state: ScopeState) -> None:
    if state.plan:
        state.events.emit(PlanChanged(None, "cleared"))


def pending_record(state: ScopeState) -> PlanRecord:
    if state.plan is None:
        raise GoalPlanError(
            "No plan is pending. Run the cell that keeps one, or make one with: %plan TASK"
        )
    return state.plan
