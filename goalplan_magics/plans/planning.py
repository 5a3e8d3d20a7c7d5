"""Making, editing and dropping the pending plan. Nothing in this file runs code."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from ..agent import prompts
from ..agent.actions import LineProposal, Reading
from ..agent.dialogue import give_result
from ..agent.formats import split_remembered
from ..agent.look_consent import ask_about_labels
from ..agent.looking import ask_with_looks, tables_to_point_out
from ..agent.memory import offer_line
from ..agent.mentions import attach_mentions
from ..agent.stopping import Stop, answer_question, drop_question
from ..core.errors import GoalPlanError, ModelError, StoppedShort
from ..core.events import AgentSaid, Notice, PlanChanged, PlannerAsked
from ..core.limits import require_within_limit
from ..core.look import Look
from ..core.records import PLANNING, PlanRecord
from ..core.run import Run
from ..core.state import ScopeState
from ..core.text import paragraphs
from ..goals.goal import abandoned
from .plan import PendingPlan, find_steps, join_wishes, list_steps, split_wishes
from .step_matching import with_marks_of


def make_plan(run: Run, task: str) -> PendingPlan:
    """Ask for a plan and make it pending. On any failure the earlier one stays."""
    plan = PendingPlan(task, _ask_for_plan(run, task))
    store_plan(run.state, plan)
    return plan


def plan_or_answer(run: Run, words: str, earlier: Sequence[str]) -> str | None:
    """As `make_plan`, for a plan that also meets the `earlier` wishes.

    A reply with no steps is an answer. It is returned, and the pending plan stays as it is.
    """
    state = run.state
    if asked_about := state.task_in_question:
        if not (state.work_in_question == PLANNING and answer_question(state, words)):
            state.tell(prompts.asked_earlier(state.planners_question))
        words = join_wishes([asked_about, words])
        text, wishes = _ask_for_plan(run, words), [*earlier, *split_wishes(words)]
        run.emit(PlannerAsked(""))
    else:
        text, wishes = _ask_for_plan(run, words), [*earlier, words]
    if not find_steps(text):
        return text
    store_plan(run.state, PendingPlan(join_wishes(wishes), text), len(earlier) + 1)
    return None


def _ask_for_plan(run: Run, task: str) -> str:
    if not task.strip():
        raise GoalPlanError("Say what to plan, as in: %plan find out why March revenue dips")
    require_within_limit(task, "task")
    run.rules = prompts.planning_rules(run.format("agent").how_to_ask)
    if run.looker and run.policy("agent").may_look:
        run.rules = paragraphs(run.rules, prompts.LOOK_THEN_PLAN)
    run.note_sent(task)
    ask_about_labels(run)
    run.tell_notebook_changes()
    attach_mentions(run, split_wishes(task)[-1])
    run.state.tell(_unseen_plan(run))
    run.state.tell(_unticked_steps(run.state))
    unseen = tables_to_point_out(run, "agent", task)
    request = paragraphs(prompts.plan_request(task), *map(prompts.look_before_planning, unseen[:1]))
    for text in (request, prompts.PLAN_AGAIN):
        reading = ask_with_looks(run, "agent", "plan", text, also=partial(_offer_lines, run, set()))
        if stop := next((each for each in reading.actions if isinstance(each, Stop)), None):
            stop.acknowledge(run.state)
            run.emit(AgentSaid(reading.prose))
            if stop.kind != "question":
                raise StoppedShort(str(stop), stop.kind)
            run.emit(PlannerAsked(task, stop.words))
            raise StoppedShort(f"{stop}\nAnswer with: %plan YOUR ANSWER", stop.kind)
        if not all(isinstance(action, Look | LineProposal) for action in reading.actions):
            run.emit(Notice("The model tried to run code while planning. It was not run."))
        if not reading.actions or find_steps(reading.prose):
            return reading.prose
    raise ModelError("The model called a tool twice and wrote no plan. Reword the task and retry.")


def _offer_lines(run: Run, offered: set[LineProposal], reading: Reading) -> bool:
    """Put a reply's new lines for AGENTS.md to the user. True if it has yet to plan or answer."""
    proposals = [a for a in reading.actions if isinstance(a, LineProposal) and a not in offered]
    offered.update(proposals)
    for proposal in proposals:
        give_result(run, "agent", proposal.call_id, offer_line(run, proposal))
    return bool(proposals) and not find_steps(reading.prose)


def _unseen_plan(run: Run) -> str:
    """To revise a plan that the user edited or set, the model has to read it first."""
    if run.state.plan is None:
        return ""
    text, conversation = run.state.plan.text, run.state.conversations["agent"]
    note = f"The user changed the pending plan. It now reads:\n{text}"
    said = (m.content for m in conversation.messages if m.role == "assistant")
    replies = (split_remembered(content)[0].rstrip() for content in said)
    is_its_own = text == run.state.plan_in_summary or any(r.endswith(text) for r in replies)
    return "" if is_its_own or note in conversation.pending_notes else note


def _unticked_steps(state: ScopeState) -> str:
    if not (record := state.plan) or not record.skipped:
        return ""
    note = list_steps(
        "The user unticked these steps. If you revise the plan, keep them, in the same words:",
        (step for step in find_steps(record.text) if step.number in record.skipped),
    )
    return "" if note in state.conversations["agent"].pending_notes else note


def store_plan(state: ScopeState, plan: PendingPlan, revision: int | None = None) -> None:
    """It takes over the marks of the plan that it replaces."""
    record = PlanRecord(plan, revision or 1)
    if earlier := state.plan:
        record = PlanRecord(plan, revision or earlier.revision + 1, earlier.text)
        record = with_marks_of(earlier, record)
    state.events.emit(PlanChanged(record, "made"))
    _end_goal_of(earlier, state)


def edit_plan(state: ScopeState, text: str) -> bool:
    """Whether the text changed."""
    record = pending_record(state)
    if not text.strip():
        raise GoalPlanError("A plan cannot be empty. To drop it, use Reject.")
    require_within_limit(text, "plan")
    if text.strip() == record.text.strip():
        return False
    edited = PlanRecord(replace(record.plan, plan=text), record.revision, record.text)
    state.events.emit(PlanChanged(with_marks_of(record, edited), "edited"))
    _end_goal_of(record, state)
    return True


def _end_goal_of(old: PlanRecord | None, state: ScopeState) -> None:
    """Resumed on its own, it would know nothing of the new text or of the unticks."""
    if old and (record := state.goals.get(old.goal_id)) and not record.goal.ended:
        cause = "Its plan was changed. %go runs the plan as it now reads."
        state.save_goal(replace(record, goal=abandoned(record.goal, cause)))


def skip_steps(state: ScopeState, numbers: Iterable[int]) -> None:
    record, skipped = pending_record(state), tuple(sorted(set(numbers)))
    steps = [step.number for step in find_steps(record.text)]
    if unknown := [number for number in skipped if number not in steps]:
        raise GoalPlanError(f"The plan has no step {unknown[0]}. Bare %plan shows its steps.")
    state.events.emit(PlanChanged(record.with_skipped(skipped), "updated"))


def accept_marks(state: ScopeState) -> None:
    """The user has seen which marks were lost, and the ticks stand as they are."""
    if (record := pending_record(state)).lost:
        state.events.emit(PlanChanged(replace(record, lost=()), "updated"))


def require_marks_found(state: ScopeState) -> None:
    if lost := pending_record(state).lost:
        listed = "\n".join(f"  [{mark.mark}] {mark.title}" for mark in lost)
        raise GoalPlanError(
            f"The plan changed, and these steps were not found again for certain:\n{listed}\n"
            "Nothing ran. Check the ticks on its card, which bare %plan shows, and confirm them "
            "there or with %go --as-shown."
        )


def reject_plan(state: ScopeState) -> None:
    _drop_open_question(state)
    state.tell(prompts.PLAN_REJECTED)
    state.events.emit(PlanChanged(None, "rejected"))


def clear_plan(state: ScopeState) -> None:
    _drop_open_question(state)
    if state.plan:
        state.events.emit(PlanChanged(None, "cleared"))


def _drop_open_question(state: ScopeState) -> None:
    if state.plan and state.plan.paused_by == "question":
        drop_question(state)
    drop_planners_question(state)


def drop_planners_question(state: ScopeState) -> None:
    """Close the planner's question, or the next task would be taken for the answer."""
    if state.work_in_question == PLANNING:
        drop_question(state)
    if state.task_in_question:
        state.events.emit(PlannerAsked(""))


def pending_record(state: ScopeState) -> PlanRecord:
    if state.plan is None:
        raise GoalPlanError(
            "No plan is pending. Run the cell that keeps one, or make one with: %plan TASK"
        )
    return state.plan
