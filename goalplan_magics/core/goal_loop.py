"""Working on a goal, turn after turn, until the state table says to stop."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from . import prompts
from .agent import TurnEnd, work_turn
from .checks import is_hidden
from .continuation import Continuation, fit_continuation
from .errors import Cancelled, GoalPlanError, StoppedShort
from .events import Continued, Decider, Judged, TurnStarted
from .eyes import put_to_user
from .goal import Goal, Verdict, after_turn, paused, resumed
from .judge import judge
from .model import Reply
from .plan_progress import execution_message, follow_steps, mark_started, skipped_note
from .plan_turn import PlanTurn
from .records import GoalRecord, PlanRecord
from .run import Run
from .stopping import Stop, answer_question
from .workspace import CheckResult

# What comes first: the agent's turn, checks that may pass already, or those and then the judge.
Start = Literal["work", "checks", "judge"]

_UNTICKED = (
    "A check fails, and it may need a step that you unticked. "
    "Tick the step or change the check, or go on as it is."
)


@dataclass(frozen=True)
class Reading:
    verdict: Verdict
    told: Verdict  # the same as a model may hear it
    by: Decider = "checks"


def work_on_goal(
    run: Run,
    goal_id: str,
    *,
    turns: int = 0,
    words: str = "",
    start: Start = "checks",
    note: str = "",
) -> Goal:
    """Returns the goal, paused or ended. An interrupt pauses it too, and is raised.

    The model is told `note` only if there is work to do.
    """
    loop = _GoalLoop(run, goal_id)
    loop.save(goal=resumed(loop.goal, turns))
    try:
        with refereed(run, goal_id):
            loop.work(words, start, note)
    except GoalPlanError as error:
        loop.save(goal=paused(loop.goal, str(error)))
        if isinstance(error, Cancelled):
            raise
    except BaseException as error:
        loop.save(goal=paused(loop.goal, f"It was cut short by {type(error).__name__}."))
        raise
    return loop.goal


def refereed(run: Run, goal_id: str) -> AbstractContextManager[None]:
    record, plan = run.state.goals[goal_id], run.state.plan
    steps = plan.text.partition("```")[0] if plan and plan.goal_id == goal_id else ""
    words = "\n".join([record.goal.intent, *record.goal.criteria, steps])
    return run.checker().watching(record, words)


def run_checks(run: Run, checks: Sequence[str]) -> Reading:
    failed = []
    for check in checks:
        result = run.checker().check(check, run.limits.code_timeout)
        run.stop_if_cancelled()
        if not result.passed:
            failed.append(replace(result, detail=run.mask(result.detail)))
    told = [
        replace(r, detail="It is hidden from you.") if is_hidden(r.check) else r for r in failed
    ]
    return Reading(_verdict_on(failed), _verdict_on(told))


def _verdict_on(failed: list[CheckResult]) -> Verdict:
    if not failed:
        return Verdict(True, "Every check passes.", unmet=())
    details = dict.fromkeys(result.detail for result in failed)
    heading = "A check fails: " if len(failed) == 1 else f"{len(failed)} checks fail:\n"
    return Verdict(False, heading + "\n".join(details), unmet=[result.check for result in failed])


@dataclass
class _GoalLoop:
    run: Run
    goal_id: str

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
        if plan and self.record.briefed:
            state.tell(skipped_note(plan))
        if not (answered := answer_question(state, words)):
            state.tell(prompts.user_words(words))
        with ExitStack() as stack:
            if plan:
                stack.enter_context(state.events.read_by(partial(follow_steps, state)))
            while self.goal.status == "active":
                self._turn(goes_on=answered and self.record.briefed)
                answered = False

    def _is_met_already(self, start: Start) -> bool:
        if start == "work" or (start == "checks" and self.goal.needs_judge):
            return False
        reading = self._read()
        if reading.verdict.ok:
            self._settle(0, reading)
        elif start == "judge":
            self.run.emit(Judged(self.goal_id, 0, reading.verdict, reading.by))
            self.run.state.tell(f"The goal is not met yet: {reading.told.reason}")
        return reading.verdict.ok

    def _turn(self, *, goes_on: bool) -> None:
        """With `goes_on`, the turn that a question broke off has its answer, and needs no nudge."""
        run, number, text = self.run, self.goal.turns_used + 1, ""
        continuation = self._continuation() if self.record.briefed and not goes_on else None
        if continuation:
            text = continuation.text
            run.emit(Continued(self.goal_id, continuation))
        elif self.plan and not goes_on:
            text = execution_message(self.plan)
        elif not goes_on:
            text = prompts.goal_request(self.goal, self.record.protected)
        run.emit(TurnStarted(self.goal_id, number))
        plan_turn = PlanTurn(run) if self.plan else None
        accepted = partial(self._accepted, continuation)
        end = work_turn(run, text, alone=continuation is not None, on_accepted=accepted)
        self._judge_turn(number, end, plan_turn)

    def _judge_turn(self, number: int, end: TurnEnd, plan_turn: PlanTurn | None) -> None:
        stop = plan_turn.stop(end) if plan_turn else end.stop
        if stop and stop.kind == "question":
            raise StoppedShort(f"{stop}\nAnswer with: %goal resume YOUR ANSWER")
        reading = self._read(stop)
        if reading.verdict.ok and plan_turn and (why := plan_turn.why_unfinished(end)):
            raise StoppedShort(f"The checks pass, but the plan may not be done. {why}")
        if stop and not (reading.verdict.ok or reading.verdict.impossible):
            self.run.emit(Judged(self.goal_id, number, reading.verdict, reading.by))
            self.save(verdict=reading.told)
            raise StoppedShort(f"{stop}\nThe judge does not agree that it is impossible.")
        self._settle(number, reading)
        has_unticked = self.plan and self.plan.skipped
        if has_unticked and self.goal.status == "active" and reading.by == "checks":
            raise StoppedShort(_UNTICKED)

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
        self.save(briefed=True, verdict=None)

    def _read(self, gave_up: Stop | None = None) -> Reading:
        """The judge is asked once the checks pass, or to hear out an agent that gave up."""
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
        return Reading(verdict, verdict, by)

    def _read_checks(self) -> Reading:
        run, checks = self.run, self.goal.checks
        if not self.record.checks_allowed:
            run.require_permission("\n".join(checks), is_checks=True)
            self.save(checks_allowed=True)
        reading = run_checks(run, checks)
        self.save(
            goal=replace(self.goal, caveats=tuple(map(run.mask, run.checker().caveats()))),
            states=self.record.states_after(checks, reading.verdict.unmet or ()),
        )
        return reading

    def _settle(self, turn: int, reading: Reading) -> None:
        ran_new_code, verdict = self.run.evidence.of(self.goal_id).ran_new_code, reading.verdict
        self.run.emit(Judged(self.goal_id, turn, verdict, reading.by))
        children = self.run.state.open_children(self.goal_id)
        goal = after_turn(self.goal, verdict, ran_new_code=ran_new_code, open_children=children)
        self.save(goal=goal, verdict=None if verdict.ok else reading.told)
