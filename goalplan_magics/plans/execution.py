"""Whether a turn carried a plan to its end. If not, the plan stays pending."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..agent.formats import reply_format
from ..agent.stopping import Stop, closing_question
from ..agent.turn import TurnEnd
from ..core.errors import GoalPlanError, StoppedShort
from ..core.events import PlanChanged
from ..core.records import PlanRecord
from ..core.run import Run
from ..core.state import ScopeState
from ..core.text import one_line, paragraphs
from .plan import compose_execution_prompt, find_steps, list_steps
from .step_tracker import StepTracker


@contextmanager
def carrying_out(run: Run, record: PlanRecord | None) -> Iterator[None]:
    """For the length of a run, its code is held to the plan's ticks and marks its steps."""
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


def plan_request(run: Run, record: PlanRecord, *, was_answered: bool) -> str:
    """What sets the model to work on a plan. After an answer to its question, it just goes on."""
    assert run.turn.steps
    if was_answered and record.started:
        return ticks_note(record)
    next_step = reply_format(run, "agent").next_step(*run.turn.steps.next_step())
    return paragraphs(
        execution_message(record), "" if record.started else run.turn.rules, next_step
    )


def plan_stop(run: Run, end: TurnEnd) -> Stop | None:
    """The agent's question or surrender. Many models ask in plain words, and not by the tool."""
    assert run.turn.steps
    return end.stop or (None if run.turn.steps.are_all_done else closing_question(end.said))


def stopped_short(run: Run, end: TurnEnd) -> StoppedShort | None:
    """Why the plan is not finished after this turn, if it is not."""
    steps = run.turn.steps
    assert steps
    if stop := plan_stop(run, end):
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
        which = f"steps {listed}" if left[1:] else f"step {listed}"
        return StoppedShort(f"The model stopped before it had done {which}.", "steps left")
    return None


def execution_message(record: PlanRecord) -> str:
    if record.started:
        order = (
            f"Go on with the approved plan for: {one_line(record.task, 200)}\n"
            "Pick up where it stopped, without planning again or repeating work that is in place."
        )
    else:
        order = paragraphs(compose_execution_prompt(record.plan), _done_note(record))
    return paragraphs(order, ticks_note(record))


def ticks_note(record: PlanRecord) -> str:
    return paragraphs(
        _listed(record, "The user ticked these steps again. Carry them out:", record.ticked_again),
        _listed(record, "The user unticked these steps. Do not carry them out:", record.skipped),
    )


def _done_note(record: PlanRecord) -> str:
    done = {n for n, state in record.progress.items() if state == "done"} - {*record.skipped}
    return paragraphs(
        _listed(
            record,
            "These steps were done before the plan changed. Do not repeat work that is in place:",
            done.difference(record.reworded),
        ),
        _listed(
            record,
            "These were done under other words. Do only what their new words change:",
            done.intersection(record.reworded),
        ),
    )


def _listed(record: PlanRecord, heading: str, numbers: Iterable[int]) -> str:
    wanted = set(numbers)
    return list_steps(heading, (step for step in find_steps(record.text) if step.number in wanted))


def mark_has_run(state: ScopeState) -> None:
    """For kept code, of which the model knows nothing."""
    update_plan(state, has_run=True)


def mark_started(state: ScopeState) -> None:
    """The model has answered a request that held the plan and its ticks."""
    update_plan(state, started=True, ticked_again=())


def update_plan(state: ScopeState, **changes: Any) -> None:
    if state.plan and (changed := replace(state.plan, **changes)) != state.plan:
        state.events.emit(PlanChanged(changed, "updated"))
