"""Fresh starts for a goal that is stuck: the variables and the conversation both go back."""

from dataclasses import replace

from ..agent.pieces import TurnEnd
from ..agent.repeats import Repeats
from ..conversation.messages import Message
from ..conversation.prompts import START_AFRESH
from ..errors import GoalPlanError
from ..events import AttemptBegan, AttemptUndone, Branched, Notice
from ..run import Run
from .goal import Goal, Verdict

# Pieces in a row. The small models that write their code as text seldom mend it at a third try.
_MOST_FAILURES, _MOST_IN_TEXT = 3, 2


def stuck_in_turn(end: TurnEnd) -> str:
    if end.made_up:
        return f"It replaced {', '.join(end.made_up)} with made-up data."
    if end.repeated:
        return "It sent the same failing code again."
    most = _MOST_IN_TEXT if end.in_text else _MOST_FAILURES
    return f"{end.failures} pieces of code failed in a row." if end.failures >= most else ""


def why_stuck(end: TurnEnd, moved: Goal, verdict: Verdict, *, ran_new_code: bool) -> str:
    """`moved` is the goal after this turn. Empty if it has ended, or may still get there."""
    if (verdict.ok or verdict.impossible) and not end.made_up:
        return ""
    if end.stop:
        return "It gave up."
    if why := stuck_in_turn(end) or end.cut_short:
        return why
    if not ran_new_code:
        return "It ran no new code."
    return "" if moved.status == "active" else "It used up its turns."


class Attempts:
    def __init__(self, run: Run, goal_id: str, most: int) -> None:
        self._run, self._goal_id, self._most = run, goal_id, most
        self._number = 1
        self._first = run.state.goals[goal_id]
        self._opening: tuple[Message, ...] = ()  # the first request that had a reply

    @property
    def are_left(self) -> bool:
        return self._number < self._most

    @property
    def has_opening(self) -> bool:
        return bool(self._opening)

    def begin(self) -> None:
        self._first = self._run.state.goals[self._goal_id]
        if self.are_left:
            self._run.emit(AttemptBegan(self._goal_id, 1, self._most))

    def note_reply(self) -> None:
        self._opening = self._opening or self._run.state.conversations["agent"].messages[:-1]

    def start_afresh(self, why: str) -> bool:
        """False if there is none left, or the last attempt cannot be undone."""
        run = self._run
        if not (self.are_left and run.undoer):
            return False
        try:
            left = tuple(run.undoer.take_back_attempt())
        except GoalPlanError as problem:
            run.emit(Notice(f"{problem} So there is no fresh start.", warning=True))
            self._most = self._number
            return False
        self._number += 1
        run.emit(AttemptUndone(left))
        run.emit(AttemptBegan(self._goal_id, self._number, self._most, why))
        if left:
            warning = f"If that attempt changed {', '.join(left)} in place, it is not undone."
            run.emit(Notice(warning, warning=True))
        run.variety, run.repeats = "attempt", Repeats()
        self._branch()
        return True

    def _branch(self) -> None:
        run, opening = self._run, self._opening
        record = replace(self._first, briefed=bool(opening) or self._first.briefed)
        if run.state.conversations["agent"].messages[: len(opening)] != opening:
            run.state.tell(START_AFRESH)  # a summary has taken the place of that request
            self._opening, record = (), replace(record, briefed=False)
        elif opening:
            run.notebook_changes()  # the opening has told of the variables as they are again
            run.emit(Branched(len(opening)))
        allowed = run.state.goals[self._goal_id].checks_allowed
        run.state.save_goal(replace(record, checks_allowed=allowed, states={}))
