"""Working on a goal, turn after turn, until the state table says to stop."""

import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from ...analysis.name_flow import name_flow
from ..agent.pieces import TurnEnd
from ..agent.stopping import Stop, answer_question, open_question
from ..agent.turn import work_turn
from ..conversation import prompts
from ..errors import Cancelled, CutReply, EmptyReply, GoalPlanError, StoppedShort
from ..events import Continued, Decider, Judged, TurnStarted
from ..looks.mentions import attach_mentions
from ..model import Reply
from ..plans.plan_turn import PlanTurn, carrying_out, step_rules
from ..plans.progress import execution_message, mark_started, ticks_note
from ..records import GoalRecord, PlanRecord
from ..run import Run
from ..text import paragraphs
from .attempts import Attempts, stuck_in_turn, why_stuck
from .check_verdict import CheckVerdict, run_checks
from .continuation import Continuation, fit_continuation
from .goal import Goal, Verdict, after_turn, paused, resumed
from .judge import judge
from .steering import add_guidance
from .visual_criteria import put_to_user

# What comes first: the agent's turn, checks that may pass already, or those and then the judge.
Start = Literal["work", "checks", "judge"]

_QUICK_SECONDS = 2  # checks that take longer are read only when the model has ended its turn
_UNTICKED = (
    "A check fails, and it may need a step that you unticked. "
    "Tick the step or change the check, or go on as it is."
)


def work_on_goal(
    run: Run,
    goal_id: str,
    *,
    turns: int = 0,
    attempts: int = 1,
    words: str = "",
    start: Start = "checks",
    note: str = "",
) -> Goal:
    """Returns the goal, paused or ended. An interrupt pauses it too, and is raised.

    The model is told `note` only if there is work to do.
    """
    loop = _GoalLoop(run, goal_id, Attempts(run, goal_id, attempts))
    loop.save(goal=resumed(loop.goal, turns))
    try:
        with with_checks_guarded(run, goal_id):
            loop.work(words, start, note)
    except GoalPlanError as error:
        loop.save(goal=paused(loop.goal, str(error), error.kind))
        if isinstance(error, Cancelled):
            raise
    except BaseException as error:
        loop.save(goal=paused(loop.goal, f"It was cut short by {type(error).__name__}.", "error"))
        raise
    return loop.goal


def with_checks_guarded(run: Run, goal_id: str) -> AbstractContextManager[None]:
    return run.checker().watching(run.state.goals[goal_id])


@dataclass
class _GoalLoop:
    run: Run
    goal_id: str
    attempts: Attempts
    checks_are_quick: bool = True
    early_reading: CheckVerdict | None = None  # of the checks, with no code run since

    @property
    def record(self) -> GoalRecord:
        return self.run.state.goals[self.goal_id]

    @property
    def goal(self) -> Goal:
        return self.record.goal

    @property
    def plan(self) -> PlanRecord | None:
        plan = self.run.state.plan
        return plan if plan and plan.goal_id == self.goal_id else None

    def save(self, **changes: Any) -> None:
        if (changed := replace(self.record, **changes)) != self.record:
            self.run.state.save_goal(changed)

    def work(self, words: str, start: Start, note: str) -> None:
        state, plan = self.run.state, self.plan
        # A plan's checks may pass by luck, and words ask for work. Both get their turn first.
        if not (plan or words) and self.record.checks_allowed and self._is_met_already(start):
            return
        state.tell(note)
        unsent = () if plan or self.record.briefed else (self.goal.intent, *self.goal.criteria)
        attach_mentions(self.run, "\n".join([*unsent, words]))
        if plan and self.record.briefed:
            state.tell(ticks_note(plan))
        question = open_question(state) if self.record.briefed else None
        add_guidance(state, self.goal_id, self.run.mask(words), str(question or ""))
        if not (answered := answer_question(state, words)):
            state.tell(prompts.user_words(words))
        with carrying_out(self.run, plan):
            self.attempts.begin()
            goes_on = answered and self.record.briefed
            while self.goal.status == "active":
                try:
                    is_afresh = self._turn(goes_on=goes_on)
                except (CutReply, EmptyReply):
                    is_afresh = self.attempts.start_afresh("A reply was cut off, or empty.")
                    if not is_afresh:
                        raise
                goes_on = is_afresh and self.attempts.has_opening

    def _is_met_already(self, start: Start) -> bool:
        if start == "work" or (start == "checks" and self.goal.needs_judge):
            return False
        reading = self._read()
        if reading.verdict.ok:
            self.save(goal=self._after(0, reading), verdict=None)
        elif start == "judge":
            self.run.emit(Judged(self.goal_id, 0, reading.verdict, reading.by))
            self.run.state.tell(f"The goal is not met yet: {reading.told.reason}")
        return reading.verdict.ok

    def _turn(self, *, goes_on: bool) -> bool:
        """True if it ends in a fresh start. With `goes_on`, the conversation needs no nudge."""
        run, number, text = self.run, self.goal.turns_used + 1, ""
        continuation = self._continuation() if self.record.briefed and not goes_on else None
        if continuation:
            text = continuation.text
            run.emit(Continued(self.goal_id, continuation))
        elif self.plan and not goes_on:
            text = paragraphs(execution_message(self.plan), step_rules(run))
        elif not goes_on:
            text = prompts.goal_request(
                self.goal,
                self.record.protected,
                fenced=run.model_info("agent").fenced,
                on_table=run.kernel().names_a_table(prompts.goal_brief(self.goal)),
            )
        run.emit(TurnStarted(self.goal_id, number))
        plan_turn = PlanTurn(run) if self.plan else None
        accepted = partial(self._accepted, continuation)
        self.early_reading = None
        end = work_turn(
            run, text, alone=continuation is not None, on_accepted=accepted, is_over=self._is_over
        )
        return self._judge_turn(number, end, plan_turn)

    def _is_over(self, end: TurnEnd) -> bool:
        """A model that writes its code as text would spend a request on saying it again."""
        self.early_reading = None
        only_checks = not (self.plan or self.goal.needs_judge)
        if end.piece and end.in_text and only_checks and self.checks_are_quick:
            code, outcome = end.piece
            reading = self._read_checks()
            # Code that only prints is a look at the data, and the model has yet to see it.
            bound = {name for s in outcome.ran.statements for name in s.binds | s.alters}
            is_a_try = bound & name_flow(self.goal.checks).needed or not outcome.text
            ran_through = outcome.status == "ok" or outcome.failed_with(AssertionError)
            if reading.verdict.ok or (ran_through and is_a_try):
                self.early_reading = reading
                self.run.repeats.note(code, "" if reading.verdict.ok else "the failure above.")
                return True
        return self.attempts.are_left and bool(stuck_in_turn(end))

    def _judge_turn(self, number: int, end: TurnEnd, plan_turn: PlanTurn | None) -> bool:
        stop = plan_turn.stop(end) if plan_turn else end.stop
        if stop and stop.kind == "question":
            raise StoppedShort(f"{stop}\nAnswer with: %goal resume YOUR ANSWER", "question")
        reading = self.early_reading or self._read(stop)
        if not (end.ran_code or stop or reading.verdict.ok or reading.verdict.impossible):
            reading = reading.noting(prompts.NO_CODE_RAN)
        if reading.verdict.ok and plan_turn and (short := plan_turn.stopped_short(end)):
            raise StoppedShort(
                f"The checks pass, but the plan may not be done. {short}", short.kind
            )
        ran_new_code = self.run.evidence.of(self.goal_id).ran_new_code
        moved = self._after(number, reading)
        why = why_stuck(end, moved, reading.verdict, ran_new_code=ran_new_code)
        if why and self.attempts.start_afresh(why):
            return True
        if stop and not (reading.verdict.ok or reading.verdict.impossible):
            self.save(verdict=reading.told)
            raise StoppedShort(
                f"{stop}\nThe judge does not agree that it is impossible.", "gave up"
            )
        self.save(goal=moved, verdict=None if reading.verdict.ok else reading.told)
        has_unticked = self.plan and self.plan.skipped
        if has_unticked and self.goal.status == "active" and reading.by == "checks":
            raise StoppedShort(_UNTICKED, "unticked")
        return False

    def _continuation(self) -> Continuation | None:
        """Masked before it is fitted, so that the bytes counted are the bytes sent."""
        goal, record, mask = self.goal, self.record, self.run.mask
        reason = record.verdict.reason if record.verdict else prompts.RESUME_REASON
        open_items = (item for item in goal.items if record.states.get(item, "unmet") == "unmet")
        return fit_continuation(
            Goal(mask(goal.intent), list(map(mask, open_items)), goal.status),
            Verdict(False, mask(reason)),
        )

    def _accepted(self, continuation: Continuation | None, reply: Reply) -> None:
        if continuation:
            counts = reply.usage.prompt_tokens, reply.usage.cached_tokens
            self.run.emit(Continued(self.goal_id, continuation, True, *counts))
        if self.plan:
            mark_started(self.run.state)
        self.attempts.note_reply()
        self.save(briefed=True, verdict=None)

    def _read(self, gave_up: Stop | None = None) -> CheckVerdict:
        """The judge is asked once the checks pass, or when the agent gave up."""
        checks = self._read_checks()
        if not gave_up and not (checks.verdict.ok and self.goal.needs_judge):
            return checks
        failing = "" if checks.verdict.ok else checks.told.reason
        verdict, unseen = judge(self.run, self.goal, failing=failing, gave_up=str(gave_up or ""))
        if failing:  # no judge overrules a check
            verdict = replace(verdict, ok=False)
        by: Decider = "judge"
        can_ask = unseen and not (failing or verdict.impossible)
        if can_ask and (theirs := put_to_user(self.run, self.goal, verdict, unseen)):
            verdict, unseen, by = theirs, [], "user"
        criteria = [item for item in self.goal.criteria if item not in unseen]
        unmet = criteria if verdict.unmet is None or failing else verdict.unmet
        states = self.record.states_after(criteria, unmet)
        self.save(states={item: found for item, found in states.items() if item not in unseen})
        return CheckVerdict(verdict, verdict, by)

    def _read_checks(self) -> CheckVerdict:
        run, checks = self.run, self.goal.checks
        if not self.record.checks_allowed:
            run.require_permission("\n".join(checks), is_checks=True)
            self.save(checks_allowed=True)
        began = time.monotonic()
        reading = run_checks(run, checks)
        self.checks_are_quick &= time.monotonic() - began < _QUICK_SECONDS
        self.save(
            goal=replace(self.goal, caveats=tuple(map(run.mask, run.checker().caveats()))),
            states=self.record.states_after(checks, reading.verdict.unmet or ()),
        )
        return reading

    def _after(self, turn: int, reading: CheckVerdict) -> Goal:
        """Emit the verdict, and return the updated goal."""
        ran_new_code, verdict = self.run.evidence.of(self.goal_id).ran_new_code, reading.verdict
        self.run.emit(Judged(self.goal_id, turn, verdict, reading.by))
        children = self.run.state.open_children(self.goal_id)
        return after_turn(self.goal, verdict, ran_new_code=ran_new_code, open_children=children)
