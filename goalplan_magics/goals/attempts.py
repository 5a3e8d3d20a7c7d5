"""Fresh starts around the goal loop: a stuck attempt is undone, and the goal is asked again.

The variables go back to how they were, and the conversation to the goal's first request.
"""

import time
from dataclasses import replace

from ..agent import prompts
from ..agent.formats import brief_for
from ..agent.turn import TurnEnd
from ..analysis.effects import Outside
from ..analysis.source import name_flow
from ..core import events
from ..core.errors import CutReply, EmptyReply, GoalPlanError
from ..core.workspace import Outcome
from .loop import GoalLoop, Turn
from .steering import body_of

_QUICK_SECONDS = 2  # checks that take longer are read only when the model has ended its turn


class Attempts:
    """Runs the goal loop, and starts it afresh when it is stuck.

    `asked_for` is the user's `--attempts`, and each of those gets all of the goal's turns. Without
    it, `otherwise` are made, but only where that is safe. With neither, the model's policy decides.
    """

    def __init__(self, loop: GoalLoop, asked_for: int, otherwise: int = 0) -> None:
        self._loop, self._run, self._policy = loop, loop.run, loop.run.policy("agent")
        self._is_asked_for = bool(asked_for)
        # Then there are as many attempts as fit in the goal's turns, and `_most` is 0.
        shares_turns = self._policy.starts_afresh_unasked and not (asked_for or otherwise)
        self._most = 0 if shares_turns else asked_for or otherwise or 1
        self._number = 1
        self._work = loop.run.evidence.of(loop.goal_id)
        # The attempts of `--agree` must not see each other, even across a pause.
        if not loop.record.agree:
            self._work.opening = None
        self._turns_before = loop.goal.turns_used
        self._first_turn = loop.goal.turns_used + 1  # of this attempt
        self._outside = Outside()  # what this attempt did outside the kernel
        self._lasting = ""  # what else it did that a fresh start would repeat or lose
        self._checks_are_quick = True
        loop.is_turn_over, loop.on_reply = self._is_turn_over, self._note_opening
        if self._are_left:
            self._run.emit(events.AttemptBegan(loop.goal_id, 1, self._most))

    def solve(self, opening: str | None) -> Turn:
        """Work until the goal ends or pauses, and return that turn, unsettled."""
        loop = self._loop
        while True:
            try:
                with self._run.state.events.read_by(self._note_lasting):
                    turn = loop.pursue(opening, until=self._why_stuck)
            except (CutReply, EmptyReply):
                if not self.start_afresh("A reply was cut off, or empty."):
                    raise
                opening = self.reopening()
                continue
            why = self._why_stuck(turn)
            if why and self.start_afresh(why, turn.goal.idle_turns):
                opening = self.reopening()
            elif turn.goes_on:  # it is stuck, but cannot be undone
                loop.settle(turn)
                opening = None
            else:
                return turn

    def reopening(self) -> str | None:
        """Return the message for a fresh attempt: empty if the conversation ends on it already."""
        if self._work.opening:
            return ""
        return None if self._loop.record.briefed else first_request(self._loop)

    def start_afresh(self, why: str, idle_turns: int = 0) -> bool:
        """Undo this attempt and begin the next. False if none is left, or it cannot be undone."""
        run, loop = self._run, self._loop
        if not (self._are_left and self._undone_unless(self.obstacle)):
            return False
        self._number += 1
        run.emit(events.AttemptBegan(loop.goal_id, self._number, self._most, why))
        run.turn.variety = "attempt"
        if self._shares_turns:
            used, idle = loop.goal.turns_used + 1, idle_turns
        else:
            used, idle = self._turns_before, 0
        self._first_turn = used + 1
        loop.save(goal=replace(loop.goal, turns_used=used, idle_turns=idle))
        self.forget_attempt()
        return True

    @property
    def obstacle(self) -> str:
        """Why a fresh start that the user has not asked for would be unsafe, if it would."""
        if self._is_asked_for or self._outside.is_seen or not self._outside.unproven:
            return self._obstacle_to_undo
        calls = ", ".join(self._outside.unproven[:3])
        return f"Its code may have reached outside the kernel ({calls})."

    @property
    def _obstacle_to_undo(self) -> str:
        """The same for an undo alone. That repeats nothing, so only what was seen counts."""
        if self._is_asked_for or not self._run.services.undoer:
            return ""
        if self._outside.is_seen:
            return f"Its code reached outside the kernel: it {self._outside.kinds}."
        if not self._outside.is_checked:
            return "What its code did to files is not checked, as the folder is too large."
        if self._lasting:
            return self._lasting
        names = self._run.services.undoer.beyond_undo()
        return f"Undo may not be able to put back {', '.join(names)}." if names else ""

    def take_back(self) -> bool:
        """Undo the attempt in hand, which no other follows. False if it has to stay."""
        return self._undone_unless(self._obstacle_to_undo)

    def _undone_unless(self, obstacle: str) -> bool:
        """Undo this attempt. If that cannot be done, say why, and make it the last."""
        try:
            if obstacle:
                raise GoalPlanError(obstacle)
            take_back(self._loop)
        except GoalPlanError as problem:
            words = f"{problem} So there is no fresh start."
            self._run.emit(events.Notice(words, warning=self._is_asked_for))
            self._most = self._number
            return False
        outside, self._outside = self._outside, Outside()
        if outside.is_seen:
            self._run.notice(f"Not undone: it {outside.in_words}.")
        elif calls := ", ".join(outside.unproven[:3]):
            words = f"No file or database was seen to change. What else {calls} did stays."
            self._run.emit(events.Notice(words))
        return True

    def forget_attempt(self) -> None:
        """Take the conversation back to the first request, and add what the user has said since."""
        if not self._work.opening:
            return
        run, record = self._run, self._loop.record
        opening, first = self._work.opening
        if run.state.conversations["agent"].messages[: len(opening)] != opening:
            run.state.tell(prompts.START_AFRESH)  # a summary has taken the place of that request
            self._work.opening = None
            self._loop.save(briefed=False)
        else:
            run.notebook_changes()  # the opening has told of the variables as they are again
            run.emit(events.Branched(len(opening)))
            if body_of(record.goal) != body_of(first.goal):
                run.state.tell(prompts.goal_changed(record.goal))
        for said in record.guidance[len(first.guidance) :]:
            run.state.tell(said)

    @property
    def _shares_turns(self) -> bool:
        return not self._most

    @property
    def _are_left(self) -> bool:
        if self._shares_turns:
            return self._loop.goal.turns_used + 1 < self._loop.goal.turn_budget
        return self._number < self._most

    def _why_stuck(self, turn: Turn) -> str:
        """Say why the attempt should be set aside after this turn. Empty if it should not."""
        end, verdict = turn.end, turn.decision.verdict
        if not self._are_left or (verdict.ok and not end.made_up):
            return ""
        if self._shares_turns and not (turn.goes_on or verdict.ok):
            return ""  # unless they asked for attempts, the user gets to hear why it stopped
        if verdict.impossible:
            return "The judge found it impossible."
        if end.stop:
            return "It gave up."
        if why := self._stuck_in_turn(end) or end.cut_short:
            return why
        if self._shares_turns and self._is_worth_a_continuation(turn):
            return ""
        if not turn.ran_new_code:
            return "It ran no new code."
        if not turn.goes_on:
            return "It used up its turns."
        return "It missed the goal." if self._shares_turns else ""

    def _stuck_in_turn(self, end: TurnEnd) -> str:
        if end.made_up:
            return f"It replaced {', '.join(end.made_up)} with made-up data."
        if end.repeated:
            return "It sent the same failing code again."
        if end.failures >= self._policy.most_failures:
            return f"{end.failures} pieces of code failed in a row."
        return ""

    def _is_worth_a_continuation(self, turn: Turn) -> bool:
        """Whether a small model gets one. It seldom helps, and costs ten fresh starts."""
        has_met_some = self._number == 1 and "met" in self._loop.record.states.values()
        has_one_turn_left = turn.goal.turns_used + 1 == turn.goal.turn_budget
        return turn.goal.turns_used == self._first_turn and (has_met_some or has_one_turn_left)

    def _is_turn_over(self, end: TurnEnd) -> bool:
        """Whether to end a turn early: the checks settle it, or it would fail until its limit."""
        if end.outcome and self._policy.reads_checks_early and self._settled_early(end.outcome):
            return True
        if not self._stuck_in_turn(end):
            return False
        return self._policy.starts_afresh_unasked or (self._are_left and not self.obstacle)

    def _settled_early(self, outcome: Outcome) -> bool:
        """Whether the checks pass after a piece, or it tried to meet them and missed."""
        loop, goal = self._loop, self._loop.goal
        if loop.plan or goal.rests_on_words or not self._checks_are_quick:
            return False
        began = time.monotonic()
        passes = loop.check().verdict.ok
        self._checks_are_quick = time.monotonic() - began < _QUICK_SECONDS
        if passes:
            return True
        # Code that only prints is a look at the data, and the model has yet to see it.
        changed = {name for statement in outcome.ran.statements for name in statement.changes}
        is_a_try = changed & name_flow(goal.checks).needed or not outcome.text
        if is_a_try and (outcome.status == "ok" or outcome.failed_with(AssertionError)):
            self._run.turn.repeats.note_miss("the failure above.")
            return True
        return False

    def _note_opening(self) -> None:
        """Remember the first request that the model answered, for fresh starts to go back to."""
        request = self._run.state.conversations["agent"].messages[:-1]
        self._work.opening = self._work.opening or (request, self._loop.record)

    def _note_lasting(self, event: events.Event) -> None:
        if isinstance(event, events.CodeEdited):
            self._lasting = "You edited its code."
        elif isinstance(event, events.CodeFinished):
            self._outside |= event.outcome.ran.outside
            if event.outcome.ran.once:
                self._lasting = "Its code did something outside the kernel that runs only once."


def first_request(loop: GoalLoop) -> str:
    """Write the message that gives the model the whole goal, and sets it to work."""
    run, goal = loop.run, loop.goal
    order = run.policy("agent").goal_order(
        has_tools=bool(brief_for(run, "agent").tools),
        is_judged=goal.rests_on_words,
        is_on_table=bool(run.kernel().tables_named(prompts.goal_brief(goal))),
    )
    return prompts.goal_request(goal, loop.record.protected, order)


def take_back(loop: GoalLoop) -> None:
    """Put the variables back as they were at this run's start. Raises if that cannot be done."""
    run = loop.run
    assert run.services.undoer
    left = tuple(run.services.undoer.take_back_attempt())
    run.emit(events.AttemptUndone(left))
    run.turn.repeats.forget_last()
    loop.save(goal=replace(loop.goal, caveats=()), states={}, evidence={}, verdict=None)
    if left:
        run.notice(f"If that attempt changed {', '.join(left)} in place, it is not undone.")
