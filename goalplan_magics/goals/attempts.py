"""Fresh starts for a goal that is stuck: the variables and the conversation both go back."""

from dataclasses import replace

from ..agent.pieces import TurnEnd
from ..agent.prompts import START_AFRESH
from ..agent.repeats import Repeats
from ..core.errors import GoalPlanError
from ..core.events import (
    AttemptBegan,
    AttemptUndone,
    Branched,
    CodeEdited,
    CodeFinished,
    Event,
    Notice,
)
from ..core.messages import Message
from ..core.run import Run
from .goal import Goal, Verdict

# Pieces in a row. The small models that write their code as text seldom mend it at a third try.
_MOST_FAILURES, _MOST_IN_TEXT = 3, 2
_MOST_TURNS_ON_THE_SAME = 3


def stuck_in_turn(end: TurnEnd) -> str:
    if end.made_up:
        return f"It replaced {', '.join(end.made_up)} with made-up data."
    if end.repeated:
        return "It sent the same failing code again."
    most = _MOST_IN_TEXT if end.in_text else _MOST_FAILURES
    return f"{end.failures} pieces of code failed in a row." if end.failures >= most else ""


class Attempts:
    """With no `most`, they share the goal's turns. Unless `is_asked_for`, each has to be safe."""

    def __init__(self, run: Run, goal_id: str, most: int, *, is_asked_for: bool) -> None:
        self._run, self._goal_id, self._most = run, goal_id, most
        self._is_asked_for = is_asked_for
        self._number = 1
        self._first = run.state.goals[goal_id]
        self._opening: tuple[Message, ...] = ()  # the first request that had a reply
        self._verdicts: list[Verdict] = []  # of this attempt
        self._lasting = ""  # what this attempt did that a fresh start would repeat or lose

    def __call__(self, event: Event) -> None:
        if isinstance(event, CodeEdited):
            self._lasting = "You edited its code."
        elif isinstance(event, CodeFinished) and self.are_left and not self._is_asked_for:
            calls = self._run.kernel().outside_effects(event.code)
            if calls or event.outcome.ran.once:
                named = f" ({', '.join(calls[:3])})" * bool(calls)
                self._lasting = f"Its code may have reached outside the kernel{named}."

    @property
    def are_left(self) -> bool:
        if self._most:
            return self._number < self._most
        goal = self._run.state.goals[self._goal_id].goal
        return goal.turns_used + 1 < goal.turn_budget

    @property
    def shares_turns(self) -> bool:
        return not self._most

    @property
    def has_opening(self) -> bool:
        return bool(self._opening)

    @property
    def obstacle(self) -> str:
        """Why a fresh start that the user has not asked for would not be safe."""
        if self._is_asked_for or not self._run.undoer:
            return ""
        names = ", ".join(self._run.undoer.beyond_undo())
        return self._lasting or (names and f"Undo may not be able to put back {names}.")

    def begin(self) -> None:
        self._first = self._run.state.goals[self._goal_id]
        if self.are_left:
            self._run.emit(AttemptBegan(self._goal_id, 1, self._most))

    def note_reply(self) -> None:
        self._opening = self._opening or self._run.state.conversations["agent"].messages[:-1]

    def why_stuck(self, end: TurnEnd, moved: Goal, verdict: Verdict, *, ran_new_code: bool) -> str:
        """`moved` is the goal after this turn. Empty if it has ended, or may still get there."""
        self._verdicts.append(verdict)
        if verdict.ok and not end.made_up:
            return ""
        if verdict.impossible or end.stop:  # by default, the user gets to hear that
            why = "The judge found it impossible." if verdict.impossible else "It gave up."
            return "" if self.shares_turns else why
        if self.shares_turns and not verdict.ok and moved.status != "active":
            return ""
        if why := stuck_in_turn(end) or end.cut_short:
            return why
        if self.shares_turns and len(self._verdicts) == 1 and self._is_worth_a_continuation(moved):
            return ""
        if not ran_new_code:
            return "It ran no new code."
        if moved.status != "active":
            return "It used up its turns."
        if not self.shares_turns:
            return ""
        return "It missed the goal." if self._is_small else self._no_headway()

    def ends_turn(self, end: TurnEnd) -> bool:
        """A small model that is stuck would fail until `max_steps`, fresh start or not."""
        return bool(stuck_in_turn(end)) and (
            self._is_small or (self.are_left and not self.obstacle)
        )

    @property
    def _is_small(self) -> bool:
        return not self._run.brief("agent").is_full

    def _is_worth_a_continuation(self, moved: Goal) -> bool:
        """A small model seldom acts on one, and it costs ten times what a fresh start does."""
        states = self._run.state.goals[self._goal_id].states
        has_met_some = self._number == 1 and "met" in states.values()
        has_one_turn_left = moved.turns_used + 1 == moved.turn_budget
        return not self._is_small or has_met_some or has_one_turn_left

    def _no_headway(self) -> str:
        *_, before, last = verdicts = self._verdicts[-_MOST_TURNS_ON_THE_SAME:]
        if last.reason == before.reason:
            return "It failed in the same way again."
        is_same = [verdict.unmet for verdict in verdicts] == [last.unmet] * _MOST_TURNS_ON_THE_SAME
        return f"{len(verdicts)} turns in a row left the same things unmet." * is_same

    def start_afresh(self, why: str, idle_turns: int = 0) -> bool:
        """False if there is none left, or the last attempt cannot be undone."""
        run = self._run
        if not (self.are_left and self.take_back()):
            return False
        self._number, self._verdicts = self._number + 1, []
        run.emit(AttemptBegan(self._goal_id, self._number, self._most, why))
        run.variety, run.repeats = "attempt", Repeats()
        now = run.state.goals[self._goal_id]
        record = replace(
            self._first,
            briefed=self._branch(),
            checks_allowed=now.checks_allowed,
            guidance=now.guidance,
            states={},
            evidence={},
        )
        if self.shares_turns:
            used = now.goal.turns_used + 1
            record = replace(
                record, goal=replace(record.goal, turns_used=used, idle_turns=idle_turns)
            )
        for said in now.guidance[len(self._first.guidance) :]:
            run.state.tell(said)
        run.state.save_goal(record)
        return True

    def take_back(self) -> bool:
        """If it cannot, it says why, and this attempt is the last."""
        run = self._run
        try:
            if self.obstacle or not run.undoer:
                raise GoalPlanError(self.obstacle)
            left = tuple(run.undoer.take_back_attempt())
        except GoalPlanError as problem:
            run.emit(Notice(f"{problem} So there is no fresh start.", warning=self._is_asked_for))
            self._most = self._number
            return False
        run.emit(AttemptUndone(left))
        if left:
            warning = f"If that attempt changed {', '.join(left)} in place, it is not undone."
            run.emit(Notice(warning, warning=True))
        return True

    def _branch(self) -> bool:
        """Returns whether the conversation still holds the goal."""
        run, opening = self._run, self._opening
        if run.state.conversations["agent"].messages[: len(opening)] != opening:
            run.state.tell(START_AFRESH)  # a summary has taken the place of that request
            self._opening = ()
            return False
        if opening:
            run.notebook_changes()  # the opening has told of the variables as they are again
            run.emit(Branched(len(opening)))
        return bool(opening) or self._first.briefed
