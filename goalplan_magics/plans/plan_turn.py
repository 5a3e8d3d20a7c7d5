"""Whether a turn carried a plan to its end. If not, the plan stays pending."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..agent.stopping import Stop, closing_question
from ..agent.turn import TurnEnd
from ..core.errors import GoalPlanError, StoppedShort
from ..core.records import PlanRecord
from ..core.run import Run
from ..core.text import one_line, paragraphs
from .progress import execution_message, ticks_note, update_plan
from .step_tracker import StepTracker


@contextmanager
def carrying_out(run: Run, record: PlanRecord | None) -> Iterator[None]:
    """For the length of a run, its code is held to the plan's ticks and marks its steps."""
    if record is None:
        yield
        return
    run.steps = StepTracker(
        run.state, record, run.kernel().only_reads, has_run_code=run.has_run_code
    )
    run.rules = run.format("agent").step_rules
    update_plan(run.state, paused_by="")
    try:
        yield
    except GoalPlanError as error:
        update_plan(run.state, paused_by=error.kind)
        raise
    finally:
        run.steps = None


def plan_request(run: Run, record: PlanRecord, *, was_answered: bool) -> str:
    """What sets the model to work on a plan. After an answer to its question, it just goes on."""
    assert run.steps
    if was_answered and record.started:
        return ticks_note(record)
    next_step = run.format("agent").next_step(*run.steps.next_step())
    return paragraphs(execution_message(record), "" if record.started else run.rules, next_step)


def plan_stop(run: Run, end: TurnEnd) -> Stop | None:
    """The agent's question or surrender. Many models ask in plain words, and not by the tool."""
    assert run.steps
    return end.stop or (None if run.steps.are_all_done else closing_question(end.said))


def stopped_short(run: Run, end: TurnEnd) -> StoppedShort | None:
    """Why the plan is not finished after this turn, if it is not."""
    steps = run.steps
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
