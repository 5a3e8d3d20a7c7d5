"""Working on a goal, turn after turn, until the state table says to stop."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from . import prompts
from .agent import work_turn
from .continuation import Continuation, fit_continuation
from .errors import Cancelled, GoalPlanError
from .events import Continued, Judged, TurnStarted
from .goal import Goal, Verdict, after_turn, paused, resumed
from .judge import judge
from .model import Reply
from .plan_progress import execution_message, follow_steps, mark_started, skipped_note
from .records import GoalRecord, PlanRecord
from .run import Run

# What comes first: the agent's turn, checks that may pass already, or those and then the judge.
Start = Literal["work", "checks", "judge"]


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
        loop.work(words, start, note)
    except GoalPlanError as error:
        loop.save(goal=paused(loop.goal, str(error)))
        if isinstance(error, Cancelled):
            raise
    except BaseException as error:
        loop.save(goal=paused(loop.goal, f"It was cut short by {type(error).__name__}."))
        raise
    return loop.goal


def run_checks(run: Run, checks: Sequence[str]) -> Verdict:
    failed = []
    for check in checks:
        result = run.kernel().check(check, run.limits.code_timeout)
        run.stop_if_cancelled()
        if not result.passed:
            failed.append(result)
    if not failed:
        return Verdict(True, "Every check passes.", unmet=())
    details = dict.fromkeys(run.mask(result.detail) for result in failed)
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
        state.tell(prompts.user_words(words))
        with ExitStack() as stack:
            if plan:
                stack.enter_context(state.events.read_by(partial(follow_steps, state)))
            while self.goal.status == "active":
                self._turn()

    def _is_met_already(self, start: Start) -> bool:
        if start == "work" or (start == "checks" and self.goal.needs_judge):
            return False
        verdict, by = self._verdict()
        if verdict.ok:
            self._settle(0, verdict, by)
        elif start == "judge":
            self.run.emit(Judged(self.goal_id, 0, verdict, by))
            self.run.state.tell(f"The goal is not met yet: {verdict.reason}")
        return verdict.ok

    def _turn(self) -> None:
        run, number = self.run, self.goal.turns_used + 1
        continuation = self._continuation() if self.record.briefed else None
        if continuation:
            text = continuation.text
            run.emit(Continued(self.goal_id, continuation))
        else:
            text = execution_message(self.plan) if self.plan else prompts.goal_request(self.goal)
        run.emit(TurnStarted(self.goal_id, number))
        accepted = partial(self._accepted, continuation)
        work_turn(run, text, alone=continuation is not None, on_accepted=accepted)
        self._settle(number, *self._verdict())

    def _verdict(self) -> tuple[Verdict, Literal["checks", "judge"]]:
        verdict = self._read_checks()
        if verdict.ok and self.goal.needs_judge:
            return self._ask_judge(), "judge"
        return verdict, "checks"

    def _continuation(self) -> Continuation | None:
        """Masked before it is fitted, so that the bytes counted are the bytes sent."""
        goal, record, mask = self.goal, self.record, self.run.mask
        reason = record.verdict.reason if record.verdict else prompts.RESUME_REASON
        outstanding = [mask(item) for item in goal.items if record.states.get(item) != "met"]
        return fit_continuation(
            Goal(mask(goal.intent), outstanding, goal.status), Verdict(False, mask(reason))
        )

    def _accepted(self, continuation: Continuation | None, reply: Reply) -> None:
        if continuation:
            counts = reply.usage.prompt_tokens, reply.usage.cached_tokens
            self.run.emit(Continued(self.goal_id, continuation, True, *counts))
        if self.plan:
            mark_started(self.run.state)
        self.save(briefed=True, verdict=None)

    def _read_checks(self) -> Verdict:
        run, checks = self.run, self.goal.checks
        if not self.record.checks_allowed:
            run.require_permission("\n".join(checks), is_checks=True)
            self.save(checks_allowed=True)
        verdict = run_checks(run, checks)
        self._note_states(checks, verdict.unmet or ())
        return verdict

    def _ask_judge(self) -> Verdict:
        verdict = judge(self.run, self.goal)
        criteria = self.goal.criteria
        self._note_states(criteria, criteria if verdict.unmet is None else verdict.unmet)
        return verdict

    def _note_states(self, items: Sequence[str], unmet: Sequence[str]) -> None:
        self.save(states=self.record.states_after(items, unmet))

    def _settle(self, turn: int, verdict: Verdict, by: Literal["checks", "judge"]) -> None:
        ran_new_code = self.run.evidence.of(self.goal_id).ran_new_code
        self.run.emit(Judged(self.goal_id, turn, verdict, by))
        children = self.run.state.open_children(self.goal_id)
        goal = after_turn(self.goal, verdict, ran_new_code=ran_new_code, open_children=children)
        self.save(goal=goal, verdict=None if verdict.ok else verdict)
