"""Whether a turn carried a plan to its end. If not, the plan stays pending."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..agent import prompts
from ..agent.pieces import TurnEnd
from ..agent.stopping import Stop, closing_question
from ..agent.tools import REPORT_STEP
from ..core.errors import GoalPlanError, StoppedShort
from ..core.records import PlanRecord
from ..core.run import Run
from ..core.text import paragraphs
from .progress import update_plan
from .step_tracker import StepTracker


@contextmanager
def carrying_out(run: Run, record: PlanRecord | None) -> Iterator[None]:
    """For the length of a run, its code is held to the plan's ticks and moves its steps."""
    if record is None:
        yield
        return
    run.steps = StepTracker(run.state, record)
    try:
        yield
    except GoalPlanError as error:
        update_plan(run.state, paused_by=error.kind)
        raise
    finally:
        run.steps = None


class PlanTurn:
    """Made before the turn, to see what it changes."""

    def __init__(self, run: Run) -> None:
        assert run.steps
        assert run.state.plan
        self._steps, self._reports = run.steps, len(run.steps.reported)
        # After a fault or a Stop, all that was left may have been to say so.
        was_broken_off = run.state.plan.paused_by not in ("denied", "question")
        self._may_only_report = run.has_run_code and was_broken_off

    def stop(self, end: TurnEnd) -> Stop | None:
        """Many models ask in plain words, and not by the tool."""
        return end.stop or (None if self._all_done() else closing_question(end.said))

    def stopped_short(self, end: TurnEnd) -> StoppedShort | None:
        if stop := self.stop(end):
            return StoppedShort(str(stop), stop.kind)
        if end.cut_short:
            return StoppedShort(end.cut_short, "cut short")
        reported = len(self._steps.reported) > self._reports
        if end.ran_code or reported or self._may_only_report or self._all_done():
            return None
        return StoppedShort("The model ran no code and reported no step.", "no work")

    def _all_done(self) -> bool:
        return bool(self._steps.ticked) and self._steps.in_state("done") == self._steps.ticked


def step_rules(run: Run) -> str:
    """How to name and report a step, where the tools' descriptions do not say it."""
    if not run.steps or REPORT_STEP in run.brief("agent").tools:
        return ""
    is_fenced = run.model_info("agent").fenced
    run.rules = prompts.FENCED_STEP_RULES if is_fenced else prompts.REPORT_IN_WORDS
    return paragraphs(run.rules, run.steps.what_next() * is_fenced)
