"""Working on a goal, turn after turn, until the state table says to stop."""

import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from ..agent import prompts
from ..agent.mentions import attach_mentions
from ..agent.pieces import TurnEnd
from ..agent.stopping import Stop, answer_question, open_question
from ..agent.turn import work_turn
from ..analysis.name_flow import name_flow
from ..core.errors import Cancelled, CutReply, EmptyReply, GoalPlanError, StoppedShort
from ..core.events import AgentSaid, Continued, Decider, Judged, Notice, TurnStarted
from ..core.model import Reply
from ..core.records import GoalRecord, PlanRecord, Solution
from ..core.run import Run
from ..core.text import paragraphs
from ..plans.plan_turn import PlanTurn, carrying_out, step_rules
from ..plans.progress import execution_message, mark_started, ticks_note
from . import agreement
from .attempts import Attempts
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
    choice: int = 0,
    words: str = "",
    start: Start = "checks",
    note: str = "",
) -> Goal:
    """Returns the goal, paused or ended. An interrupt pauses it too, and is raised.

    The model is told `note` only if there is work to do. With 0 `attempts`, it starts afresh
    where that is safe. `choice` is the number of the solution that the user has chosen.
    """
    record = run.state.goals[goal_id]
    chosen = agreement.solution_number(record.solutions, choice) if choice else None
    most = attempts or agreement.ATTEMPTS * record.agree
    tries = Attempts(run, goal_id, most, is_asked_for=bool(attempts))
    loop = _GoalLoop(run, goal_id, tries, agreement.Agreement(run) if record.agree else None)
    loop.save(goal=resumed(loop.goal, turns), solutions=record.solutions * bool(chosen))
    try:
        with with_checks_guarded(run, goal_id), run.state.events.read_by(tries):
            if chosen:
                loop.take(chosen, choice)
            else:
                loop.work(words, "work" if record.agree else start, note)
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
    solutions: agreement.Agreement | None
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
                    # From a capable model that is a fault of the set-up, which would come again.
                    is_fault = self.attempts.shares_turns and self.run.brief("agent").is_full
                    why = "A reply was cut off, or empty."
                    if is_fault or not (is_afresh := self.attempts.start_afresh(why)):
                        raise
                goes_on = is_afresh and self.attempts.has_opening

    def take(self, solution: Solution, number: int) -> None:
        """The judge has passed it already, so only the checks are read again."""
        if not (agreement.run_again(self.run, solution) and self._read_checks().verdict.ok):
            raise StoppedShort(f"Solution {number} no longer passes. Undo takes it back.", "error")
        self.run.emit(AgentSaid(solution.answer))
        verdict = Verdict(True, f"You chose solution {number}.", unmet=())
        self.save(states=self.record.states_after(self.goal.criteria, ()), solutions=())
        self.save(goal=self._after(0, CheckVerdict(verdict, verdict, "user")))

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
                on_table=bool(run.kernel().tables_named(prompts.goal_brief(self.goal))),
            )
        run.emit(TurnStarted(self.goal_id, number))
        plan_turn = PlanTurn(run) if self.plan else None
        accepted = partial(self._accepted, continuation)
        self.early_reading = None
        end = work_turn(
            run, text, alone=continuation is not None, on_accepted=accepted, is_over=self._is_over
        )
        if end.cut_short:
            run.emit(Notice(end.cut_short, warning=True))
        return self._judge_turn(number, end, plan_turn)

    def _is_over(self, end: TurnEnd) -> bool:
        """A small model, or one that writes code as text, would go on to say it again."""
        self.early_reading = None
        only_checks = not (self.plan or self.goal.needs_judge)
        repeats_itself = end.in_text or not self.run.brief("agent").is_full
        if end.piece and repeats_itself and only_checks and self.checks_are_quick:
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
        return self.attempts.ends_turn(end)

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
        why = self.attempts.why_stuck(end, moved, reading.verdict, ran_new_code=ran_new_code)
        if why and self.attempts.start_afresh(why, moved.idle_turns):
            return True
        if self.solutions and moved.ended and not (moved := self._agreed(moved, end.said)).ended:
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

    def _agreed(self, moved: Goal, said: str) -> Goal:
        """`moved` has ended. It is active again if another attempt has begun."""
        assert self.solutions
        found = self.solutions.solutions
        if moved.status == "satisfied":
            compared, left_out = self.solutions.add(moved, said)
            if match := compared and self.solutions.match_of_last():
                cause = f"Solutions {match} and {len(found)} agree on {', '.join(compared)}."
                rest = f" Not compared: {', '.join(left_out)}." * bool(left_out)
                return replace(moved, cause=cause + rest)
            why = self.attempts.obstacle if compared else "It set no value that can be compared."
            if why:
                return replace(moved, caveats=(*moved.caveats, f"No second solution agrees. {why}"))
            why = "Its values differ from the earlier ones." if found[1:] else "It met the goal."
            if self.attempts.start_afresh(f"{why} A second solution has to agree."):
                return self.goal
        if not (found and self.attempts.take_back()):
            return replace(
                moved, caveats=(*moved.caveats, *["No second solution agrees."] * bool(found))
            )
        self.run.state.tell(prompts.ALL_UNDONE)
        self.save(solutions=tuple(found), states={}, evidence={}, verdict=None)
        raise StoppedShort(
            "No two solutions agree, so your variables are as they were. "
            "Choose one with: %goal resume --choose N",
            "no agreement",
        )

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
            evidence=self.record.evidence_after(checks, reading.values),
        )
        return reading

    def _after(self, turn: int, reading: CheckVerdict) -> Goal:
        """Emit the verdict, and return the updated goal."""
        ran_new_code, verdict = self.run.evidence.of(self.goal_id).ran_new_code, reading.verdict
        self.run.emit(Judged(self.goal_id, turn, verdict, reading.by))
        children = self.run.state.open_children(self.goal_id)
        return after_turn(self.goal, verdict, ran_new_code=ran_new_code, open_children=children)
