"""Whether a turn carried a plan to its end. If not, the plan stays pending."""

from ..agent.stopping import Stop, closing_question, open_question
from ..agent.turn import TurnEnd, was_denied
from ..conversation.prompts import STEP_RULES
from ..run import Run
from .plan import find_steps


class PlanTurn:
    """Made before the turn, to see what it changes."""

    def __init__(self, run: Run) -> None:
        state = self._state = run.state
        run.rules = STEP_RULES
        self._progress = dict(state.plan.progress) if state.plan else {}
        # After a fault or a Stop, all that was left may have been to say so.
        is_broken_off = not (was_denied(state) or open_question(state))
        self._may_only_report = run.has_run_code and is_broken_off

    def stop(self, end: TurnEnd) -> Stop | None:
        """Many models ask in plain words, and not by the tool."""
        return end.stop or (None if self._all_done() else closing_question(end.said))

    def why_unfinished(self, end: TurnEnd) -> str:
        if stop := self.stop(end):
            return str(stop)
        reported = self._state.plan and self._state.plan.progress != self._progress
        if end.cut_short or end.ran_code or reported or self._may_only_report or self._all_done():
            return end.cut_short
        return "The model ran no code and reported no step."

    def _all_done(self) -> bool:
        if (plan := self._state.plan) is None:
            return False
        ticked = {step.number for step in find_steps(plan.text)}.difference(plan.skipped)
        return bool(ticked) and all(plan.progress.get(number) == "done" for number in ticked)
