"""Carrying out the pending plan: one unjudged turn, or a goal when the plan has checks."""

from dataclasses import replace

from ..agent.mentions import attach_mentions
from ..agent.prompts import user_words
from ..agent.stopping import answer_question
from ..agent.turn import AgentTurn
from ..core.errors import GoalPlanError
from ..core.events import Notice, PlanChanged
from ..core.run import Run
from ..core.text import paragraphs
from ..goals.body import GoalBody
from ..goals.goal import Goal
from ..goals.steering import create_goal, retry_goal
from ..goals.work import work_on_goal
from .plan import find_checks, find_steps
from .plan_turn import carrying_out, plan_request, stopped_short
from .planning import pending_record
from .progress import mark_started


def carry_out_plan(run: Run, *, turns: int, words: str = "") -> Goal | None:
    """Returns the goal, if the plan made one. When this raises, the plan stays pending."""
    state = run.state
    record = pending_record(state)
    run.note_sent(f"{record.task}\n{words}")
    if record.skipped and len(record.skipped) == len(find_steps(record.text)):
        raise GoalPlanError(
            "Every step is unticked. Tick one, or drop the plan with %plan --clear."
        )

    if not record.goal_id and (checks := find_checks(record.text)):
        body = GoalBody(record.task, (), checks)
        goal = create_goal(state, body, turns, checks_allowed=False, model_checks=checks)
        record = replace(record, goal_id=goal.id)
        run.emit(PlanChanged(record, "updated"))
    if goal_id := record.goal_id:
        if state.goals[goal_id].goal.ended:
            goal_id = retry_goal(state, goal_id, None).id
        return work_on_goal(run, goal_id, words=words)

    with carrying_out(run, record):
        attach_mentions(run, words)
        was_answered = state.work_in_question == record.work and answer_question(state, words)
        request = plan_request(run, record, was_answered=was_answered)
        message = paragraphs(request, "" if was_answered else user_words(words))
        end = AgentTurn(run, on_accepted=lambda _: mark_started(state)).take(message)
        if not end.stop:
            end.require_repaired(run)
        if stopped := stopped_short(run, end):
            raise stopped
    if end.failures:
        run.emit(Notice("The model's last code failed, and it stopped there.", warning=True))
    elif not (end.ran_code or run.has_run_code):
        run.emit(Notice("No code ran. That steps are done is only the model's word.", warning=True))
    if state.plan and state.plan.plan is record.plan:
        run.emit(PlanChanged(None, "finished"))
    return None
