"""The goal loop: work, check, judge, continue.

It knows nothing of fresh starts or `--agree`, which attempts.py and agreement.py wrap around it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ..agent import prompts
from ..agent.actions import CheckProposal, Stop
from ..agent.consent import may_send_rows
from ..agent.turn import WAITS_FOR_ACCEPT, AgentTurn, TurnEnd
from ..core.errors import GoalPlanError, NobodyToAsk, StoppedShort
from ..core.events import ChecksProposed, Continued, Decider, Judged, TurnStarted
from ..core.model import Reply
from ..core.records import GoalRecord, PlanRecord
from ..core.run import Run
from ..core.text import byte_size, one_line
from ..core.workspace import CheckResult, Offer
from ..plans.execution import mark_started, stop_in, stopped_short
from .body import read_block
from .checks import is_hidden
from .continuation import SHARE_BYTES, Continuation, fit_continuation
from .goal import Goal, Verdict, after_turn
from .hidden_checks import HIDDEN_CHECK, visible_checks
from .judge import ask_judge, put_to_user
from .steering import body_of, with_body

_UNTICKED = (
    "A check fails, and it may need a step that you unticked. "
    "Tick the step or change the check, or go on as it is."
)


@dataclass(frozen=True)
class Decision:
    """A verdict, who gave it, and what a model may be told of it."""

    verdict: Verdict
    told: Verdict  # the same for a model: no hidden check, and rows only with the user's yes
    by: Decider = "checks"
    values: Mapping[str, str] = field(default_factory=dict)  # of each check that passes

    @property
    def is_final(self) -> bool:
        return self.verdict.ok or self.verdict.impossible

    def noting(self, words: str) -> "Decision":
        """Add a sentence to the reason."""

        def noted(verdict: Verdict) -> Verdict:
            reason = f"{verdict.reason}\n{words}"
            if byte_size(reason) > SHARE_BYTES:  # a continuation would cut off its end
                reason = f"{words}\n{verdict.reason}"
            return replace(verdict, reason=reason)

        return replace(self, verdict=noted(self.verdict), told=noted(self.told))


@dataclass(frozen=True)
class Turn:
    """A turn that has been judged. It does not count until it is settled."""

    end: TurnEnd
    decision: Decision
    goal: Goal  # as the state table leaves it
    ran_new_code: bool

    @property
    def goes_on(self) -> bool:
        return self.goal.status == "active" and not self.end.stop


@dataclass
class GoalLoop:
    """Works on one goal for the length of one run."""

    run: Run
    goal_id: str
    is_turn_over: Callable[[TurnEnd], bool] = lambda _: False  # to end one before the model does
    on_reply: Callable[[], None] = lambda: None  # when a turn's first reply has come

    @property
    def record(self) -> GoalRecord:
        return self.run.state.goals[self.goal_id]

    @property
    def goal(self) -> Goal:
        return self.record.goal

    @property
    def plan(self) -> PlanRecord | None:
        """The plan whose checks this goal was made from, if any."""
        plan = self.run.state.plan
        return plan if plan and plan.goal_id == self.goal_id else None

    def pursue(self, opening: str | None, until: Callable[[Turn], object]) -> Turn:
        """Take turns until the goal ends or pauses, or `until` one. Return that one, unsettled.

        The first turn is sent `opening`, or with None a continuation, as each later one is.
        """
        while True:
            end = self.work(opening)
            checked = self.check()
            turn = self.judge(end, checked, self.goal.turns_used + 1)
            if not turn.goes_on or until(turn):
                return turn
            self.settle(turn)
            opening = None

    def work(self, message: str | None) -> TurnEnd:
        """Give the agent one turn, on `message` or else a continuation. Raises if it asks."""
        run, continuation = self.run, None
        if message is None and (continuation := self._continuation()):
            run.emit(Continued(self.goal_id, continuation))
            message = continuation.text
        run.emit(TurnStarted(self.goal_id, self.goal.turns_used + 1))
        turn = AgentTurn(
            run,
            on_accepted=partial(self._note_accepted, continuation),
            is_over=self.is_turn_over,
            on_checks=partial(offer_checks, run, self.goal_id),
        )
        end = turn.take(message or "", alone=continuation is not None)
        if end.cut_short:
            run.notice(end.cut_short)
        stop = stop_in(run, end)
        if stop and stop.kind == "question":
            raise StoppedShort(f"{stop}\nAnswer with: %goal resume YOUR ANSWER", "question")
        return end

    def check(self) -> Decision:
        """Run the checks, and record what each gave and any caveats."""
        run, checks = self.run, self.goal.checks
        if not self.record.checks_allowed:
            run.require_permission("\n".join(checks), is_checks=True)
            self.save(checks_allowed=True)
        checked = run_checks(run, checks)
        self.save(
            goal=self._with_caveats(may_change=()),
            states=self.record.states_after(checks, checked.verdict.unmet or ()),
            evidence=self.record.evidence_after(checks, checked.values),
        )
        return checked

    def judge(self, end: TurnEnd, checked: Decision, number: int = 0) -> Turn:
        """Decide a turn by its checks and, where they leave it open, by the judge.

        `number` is 0 for work that took no turn, as kept code. Raises if the user is needed.
        """
        run, passes = self.run, checked.verdict.ok
        if end.has_edits and not passes:
            raise StoppedShort(WAITS_FOR_ACCEPT, "edit proposed")
        if passes and run.turn.steps and (short := stopped_short(run, end)):
            cause = f"The checks pass, but the plan may not be done. {short}"
            raise StoppedShort(cause, short.kind)
        decision = checked
        if self._needs_judge(end, checked):
            decision = self._ask_judge(checked, end.stop)
        if number and not (end.ran_code or end.stop or decision.is_final):
            decision = decision.noting(prompts.NO_CODE_RAN)
        ran_new_code = run.evidence.of(self.goal_id).ran_new_code
        run.emit(Judged(self.goal_id, number, decision.verdict, decision.by))
        goal = after_turn(
            self.goal,
            decision.verdict,
            has_unread_words=self.record.has_words and decision.by == "checks",
            ran_new_code=ran_new_code,
            open_children=run.state.open_children(self.goal_id),
        )
        return Turn(end, decision, goal, ran_new_code)

    def settle(self, turn: Turn) -> None:
        """Make a turn count, by saving the goal as it leaves it. Raises if the user is needed."""
        decision = turn.decision
        if turn.end.stop and not decision.is_final:
            self.save(verdict=decision.told)
            cause = str(turn.end.stop)
            if not self.record.checks_only:
                cause += "\nThe judge does not agree that it is impossible."
            raise StoppedShort(cause.strip(), "gave up")
        self.save(goal=turn.goal, verdict=None if decision.verdict.ok else decision.told)
        if turn.goes_on and decision.by == "checks" and self.plan and self.plan.skipped:
            raise StoppedShort(_UNTICKED, "unticked")

    def save(self, **changes: object) -> None:
        self.run.state.update_goal(self.goal_id, **changes)

    def _needs_judge(self, end: TurnEnd, checked: Decision) -> bool:
        if self.record.checks_only:
            return False
        if end.stop:  # the agent gave up, and the judge has to agree
            return True
        if not (checked.verdict.ok and self.record.has_words):
            return False
        return self.goal.rests_on_words or self.run.policy("judge").judges_intent

    def _ask_judge(self, checks: Decision, gave_up: Stop | None) -> Decision:
        """Ask the judge, and then the user about any figure that the judge could not see.

        While a check fails, the judge decides only whether the goal is impossible.
        """
        goal = self.goal
        failing = "" if checks.verdict.ok else checks.told.reason
        ruling = ask_judge(self.run, goal, failing=failing, gave_up=str(gave_up or ""))
        verdict, unseen = ruling.verdict, ruling.unseen
        if failing and not verdict.impossible:
            return checks
        self.save(goal=self._with_caveats(ruling.may_change))
        decision = Decision(verdict, verdict, "judge")
        may_ask = unseen and not verdict.impossible
        if may_ask and (theirs := put_to_user(self.run, goal, verdict, unseen)):
            decision, unseen = Decision(theirs, theirs, "user"), ()
        criteria = [item for item in goal.criteria if item not in unseen]
        unmet = decision.verdict.unmet
        states = self.record.states_after(criteria, criteria if unmet is None else unmet)
        self.save(states={item: found for item, found in states.items() if item not in unseen})
        return decision

    def _with_caveats(self, may_change: tuple[str, ...]) -> Goal:
        caveats = self.run.checker().caveats(may_change)
        return replace(self.goal, caveats=tuple(map(self.run.mask, caveats)))

    def _continuation(self) -> Continuation | None:
        """Write the continuation. It is masked first, so the bytes counted are those sent."""
        goal, record, mask = self.goal, self.record, self.run.mask
        reason = record.verdict.reason if record.verdict else prompts.RESUME_REASON
        open_items = (item for item in goal.items if record.states.get(item, "unmet") == "unmet")
        return fit_continuation(
            Goal(mask(goal.intent), list(map(mask, open_items)), goal.status),
            Verdict(False, mask(reason)),
        )

    def _note_accepted(self, continuation: Continuation | None, reply: Reply) -> None:
        """Record that the model has answered the message that opened its turn."""
        if continuation:
            counts = reply.usage.prompt_tokens, reply.usage.cached_tokens
            self.run.emit(Continued(self.goal_id, continuation, True, *counts))
        if self.plan:
            mark_started(self.run.state)
        self.on_reply()
        self.save(briefed=True, verdict=None)


# Running the checks.


def run_checks(run: Run, checks: Sequence[str]) -> Decision:
    """Run every check in the kernel, and give a verdict on them all."""
    failed, values = [], {}
    for check in checks:
        result = run.checker().check(check, run.limits.code_timeout)
        run.stop_if_cancelled()
        if result.passed:
            values[check] = result.detail
        else:
            failed.append(replace(result, detail=run.mask(result.detail)))
    holding_rows = [r.check for r in failed if r.without_rows and not is_hidden(r.check)]
    with_rows = bool(holding_rows) and may_send_rows(run, holding_rows)
    told = [_as_told(run, result, with_rows=with_rows) for result in failed]
    return Decision(_verdict_on(failed), _verdict_on(told), values=values)


def _as_told(run: Run, result: CheckResult, *, with_rows: bool) -> CheckResult:
    if is_hidden(result.check):
        return replace(result, detail="It is hidden from you.")
    if result.without_rows and not with_rows:
        return replace(result, detail=run.mask(result.without_rows))
    return result


def _verdict_on(failed: list[CheckResult]) -> Verdict:
    if not failed:
        return Verdict(True, "Every check passes.", unmet=())
    details = dict.fromkeys(result.detail for result in failed)
    heading = "A check fails: " if len(failed) == 1 else f"{len(failed)} checks fail:\n"
    return Verdict(False, heading + "\n".join(details), unmet=[result.check for result in failed])


# Changing the checks, which only the user may accept.


_NOT_CHECKS = "Not proposed: each check has to be valid Python with an assert, as in assert n > 0"
_OFFER = Offer(
    question="Accept these checks?",
    accept=("Accept checks", "Hold the work to the new list"),
    reject=("Keep the old ones", "The agent goes on with the checks as they are"),
    if_rejected="The checks stay as they were.",
)


def offer_checks(run: Run, goal_id: str, proposal: CheckProposal) -> str:
    """Put the agent's `propose_checks` to the user, even under `--yes`, and return the result."""
    record = run.state.goals[goal_id]
    goal = record.goal
    lines = (line for line in proposal.source.split("\n") if line.strip("# ") != HIDDEN_CHECK)
    source = "\n".join(lines)
    offered = read_block(source)
    if source.strip() and not offered:
        return _NOT_CHECKS
    checks = tuple(dict.fromkeys([*offered, *filter(is_hidden, goal.checks)]))
    if set(checks) == set(goal.checks):
        return "Not proposed: these are the checks as they stand."
    try:
        changed = with_body(record, replace(body_of(goal), checks=checks))
    except GoalPlanError as problem:
        return f"Not proposed: {problem}"
    run.emit(ChecksProposed(tuple(goal.checks), checks, proposal.reason))
    approver = run.consent.approver
    is_accepted = approver.ask_to_accept(_OFFER) if approver else None
    if is_accepted is None:
        raise NobodyToAsk(
            f"The agent proposes other checks, and only you can accept them: "
            f"{one_line(proposal.reason, 400)}\nChange them with %goal drop N, or %goal edit."
        )
    if not is_accepted:
        return "The user kept the checks as they are. Meet them, or say why you cannot."
    written = (check for check in checks if check not in goal.checks)
    said = run.mask(f"The user accepted other checks. The agent had said: {proposal.reason}")
    changed = replace(
        changed,
        checks_allowed=True,
        model_checks=(*changed.model_checks, *written),
        guidance=(*changed.guidance, said),
    )
    run.state.save_goal(changed)
    run.checker().follow(changed)
    return "\n".join(["The user accepted them. The checks are now:", *visible_checks(checks)])
