"""Carrying out a plan: what the model is told, and whether its turn finished the plan.

A plan with `Done when:` checks is carried out as a goal, so `%go` starts in goals/work.py.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..agent.actions import Stop, answer_question, closing_question
from ..agent.formats import reply_format
from ..agent.looking import attach_mentions
from ..agent.prompts import user_words
from ..agent.turn import AgentTurn, TurnEnd
from ..core.errors import GoalPlanError, StoppedShort
from ..core.events import PlanChanged
from ..core.records import PlanRecord
from ..core.run import Run
from ..core.state import ScopeState
from ..core.text import one_line, paragraphs
from .plan import compose_execution_prompt, list_numbered
from .step_tracker import StepTracker


def work_through_steps(run: Run, record: PlanRecord, words: str) -> None:
    """Carry out a plan that has no checks, in one turn. If this raises, it stays pending."""
    state = run.state
    with carrying_out(run, record):
        attach_mentions(run, words)
        was_answered = state.work_in_question == record.work and answer_question(state, words)
        if was_answered and record.started:
            message = ticks_note(record)  # it has its answer, and just goes on
        else:
            message = plan_request(run, record)
        if not was_answered:
            message = paragraphs(message, user_words(words))
        end = AgentTurn(run, on_accepted=lambda _: mark_started(state)).take(message)
        if not end.stop:
            end.require_repaired(run)
        if stopped := stopped_short(run, end):
            raise stopped
    if end.failures:
        run.notice("The model's last code failed, and it stopped there.")
    elif not (end.ran_code or run.has_run_code):
        run.notice("No code ran. That steps are done is only the model's word.")
    if state.plan and state.plan.plan is record.plan:
        run.emit(PlanChanged(None, "finished"))


@contextmanager
def carrying_out(run: Run, record: PlanRecord | None) -> Iterator[None]:
    """Hold the run's code to a plan's ticks, and mark its steps from what runs."""
    if record is None:
        yield
        return
    run.turn.steps = StepTracker(
        run.state, record, run.kernel().only_reads, has_run_code=run.has_run_code
    )
    run.turn.rules = reply_format(run, "agent").step_rules
    update_plan(run.state, paused_by="")
    try:
        yield
    except GoalPlanError as error:
        update_plan(run.state, paused_by=error.kind)
        raise
    finally:
        run.turn.steps = None


def stopped_short(run: Run, end: TurnEnd) -> StoppedShort | None:
    """Return the error that says why this turn has not finished the plan, if it has not."""
    steps = run.turn.steps
    assert steps
    if stop := stop_in(run, end):
        return StoppedShort(str(stop), stop.kind)
    if end.cut_short:
        return StoppedShort(end.cut_short, "cut short")
    if steps.are_all_done or (steps.paused_by == "steps left" and not end.ran_code):
        return None  # asked to go on, it has found nothing more to run
    # After a fault or a Stop, all that was left may have been to say so.
    may_only_report = run.has_run_code and steps.paused_by not in ("denied", "question")
    if not (end.ran_code or steps.has_report or may_only_report):
        return StoppedShort("The model ran no code and reported no step.", "no work")
    if left := steps.left_undone():
        listed = one_line(", ".join(map(str, left)), 80)
        which = f"steps {listed}" if len(left) > 1 else f"step {listed}"
        return StoppedShort(f"The model stopped before it had done {which}.", "steps left")
    return None


def stop_in(run: Run, end: TurnEnd) -> Stop | None:
    """Return the agent's question, or its giving up, if that is how the turn ended.

    Many models ask in plain words, and not by the tool. That counts while a plan has steps left.
    """
    steps = run.turn.steps
    if end.stop or steps is None or steps.are_all_done:
        return end.stop
    return closing_question(end.said)


# What the model is told.


def plan_request(run: Run, record: PlanRecord) -> str:
    """Write the message that sets the model to work on a plan, or back to work on it."""
    assert run.turn.steps
    next_step = reply_format(run, "agent").next_step(*run.turn.steps.next_step())
    if record.started:
        order = (
            f"Go on with the approved plan for: {one_line(record.task, 200)}\n"
            "Pick up where it stopped, without planning again or repeating work that is in place."
        )
        return paragraphs(order, ticks_note(record), next_step)
    order = compose_execution_prompt(record.plan)
    return paragraphs(order, _done_note(record), ticks_note(record), run.turn.rules, next_step)


def ticks_note(record: PlanRecord) -> str:
    """Tell the model which steps are unticked, and which were ticked again."""
    again = "The user ticked these steps again. Carry them out:"
    unticked = "The user unticked these steps. Do not carry them out:"
    return paragraphs(
        list_numbered(again, record.text, record.ticked_again),
        list_numbered(unticked, record.text, record.skipped),
    )


def _done_note(record: PlanRecord) -> str:
    """Tell the model which steps were done under an earlier text of the plan."""
    done = {n for n, state in record.progress.items() if state == "done"} - {*record.skipped}
    same = "These steps were done before the plan changed. Do not repeat work that is in place:"
    reworded = "These were done under other words. Do only what their new words change:"
    return paragraphs(
        list_numbered(same, record.text, done.difference(record.reworded)),
        list_numbered(reworded, record.text, done.intersection(record.reworded)),
    )


# What the pending plan records.


def mark_started(state: ScopeState) -> None:
    """Note that the model has answered a request that held the plan and its ticks."""
    update_plan(state, started=True, ticked_again=())


def mark_has_run(state: ScopeState) -> None:
    """Note that the plan's kept code has run, of which the model knows nothing."""
    update_plan(state, has_run=True)


def update_plan(state: ScopeState, **changes: Any) -> None:
    if state.plan and (changed := replace(state.plan, **changes)) != state.plan:
        state.events.emit(PlanChanged(changed, "updated"))
