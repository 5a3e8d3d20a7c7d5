"""The evidence for the judge: the code that ran for each goal, collected from events."""

import mimetypes
import re
from dataclasses import dataclass, field

from ..agent.prompts import changed_in_place, were_put_back
from ..analysis.effects import effects_of
from ..core import events
from ..core.history import RunHistory
from ..core.model import Image, Message
from ..core.records import GoalRecord
from ..core.text import paragraphs
from ..core.workspace import Outcome, Result

_MOST_FIGURES = 4


@dataclass
class RanPiece:
    """One piece of code that ran for a goal, and what came of it."""

    code: str
    result: str  # its output and error, as sent to the agent
    ok: bool
    figures: tuple[Image | None, ...] = ()
    finished: str = ""  # its statements that ran to their end, marked if they are to run once
    changes: frozenset[str] = frozenset()  # the variables that it set or changed


@dataclass
class GoalEvidence:
    """What this kernel knows of the work on one open goal. None of it is in the journal."""

    pieces: list[RanPiece] = field(default_factory=list)  # since the judge's last verdict
    said: str = ""
    ran_new_code: bool = False  # since the last verdict of any kind
    code_seen: set[str] = field(default_factory=set)
    all_pieces: list[RanPiece] = field(default_factory=list)  # of this attempt, to check quotes
    seen: list[str] = field(default_factory=list)  # the judge's looks, and the cells it was sent
    figures: tuple[Image | None, ...] = ()  # the latest. None for one that cannot be sent
    names_a_picture: bool = False  # its code may have saved a figure without showing it
    # The user's yes or no, and remark, on each criterion. New code clears them.
    answers: dict[str, tuple[bool, str]] = field(default_factory=dict)
    # By its number, the values of each solution of an `--agree` goal.
    results: dict[int, dict[str, Result]] = field(default_factory=dict)
    # The request that a fresh start goes back to, and the goal as it then stood.
    opening: tuple[tuple[Message, ...], GoalRecord] | None = None

    def add(self, piece: RanPiece) -> None:
        self.figures = (*self.figures, *piece.figures)[-_MOST_FIGURES:]
        self.names_a_picture |= piece.ok and _names_a_picture(piece.code)
        self.answers = {}
        self.all_pieces.append(piece)
        self.pieces.append(piece)
        self.ran_new_code |= piece.code.strip() not in self.code_seen
        self.code_seen.add(piece.code.strip())


def _piece(code: str, told: str, outcome: Outcome) -> RanPiece:
    ran = outcome.ran
    changes = frozenset(name for statement in ran.statements for name in statement.changes)
    finished = f"# once\n{ran.code}" if ran.once else ran.code
    return RanPiece(code, told, outcome.status == "ok", outcome.figures, finished, changes)


def _names_a_picture(code: str) -> bool:
    kinds = (mimetypes.types_map.get(end.lower(), "") for end in re.findall(r"(\.\w+)['\"]", code))
    return any(kind.startswith("image/") or kind == "application/pdf" for kind in kinds)


class Evidence:
    """Collects the evidence of each open goal. It must read each event after the history has."""

    def __init__(self, history: RunHistory) -> None:
        self._history = history
        self._goals: dict[str, GoalEvidence] = {}
        self._at_work: GoalEvidence | None = None

    def of(self, goal_id: str) -> GoalEvidence:
        return self._goals.setdefault(goal_id, GoalEvidence())

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.GoalChanged(record) if record.goal.ended:
                self._goals.pop(record.goal.id, None)
            case events.GoalChanged(record) if record.goal.status == "active":
                if record.goal.id not in self._goals:
                    self._take_over_earlier_work(self.of(record.goal.id))
                self._at_work = self.of(record.goal.id)
            case events.RunEnded():
                self._at_work = None
            case events.AgentSaid(text) if self._at_work:
                self._at_work.said = text
            case events.CodeFinished(code, outcome, told, kept=kept) if code or not kept:
                self._add(_piece(code, told, outcome))
            case events.VariablesChanged(rebound, in_place):
                self._add_to_last(changed_in_place(in_place), rebound | in_place)
            case events.Looked("judge", told=told, ok=True) if self._at_work:
                self._at_work.seen.append(told)
            case events.PutBack(names):
                self._add_to_last(were_put_back(names))
            case events.Undone(told=told) if told:
                # Or the judge would take the undone code as evidence that the goal is met.
                for worked_on in (each for each in self._goals.values() if each.code_seen):
                    worked_on.pieces.append(RanPiece("%goalplan undo", told, ok=True))
                    worked_on.all_pieces.clear()
            case events.AttemptUndone() if self._at_work:
                at_work = self._at_work
                told = "All the code so far was undone, and the agent starts afresh."
                at_work.pieces, at_work.figures = [RanPiece("# a fresh start", told, ok=True)], ()
                at_work.all_pieces, at_work.seen, at_work.names_a_picture = [], [], False
                at_work.code_seen.clear()
            case events.Judged(goal_id, by=by) if goal_id in self._goals:
                found = self._goals[goal_id]
                found.ran_new_code = False
                if by != "checks":
                    found.pieces, found.said = [], ""
            case events.Reset():
                self._goals.clear()

    def _take_over_earlier_work(self, evidence: GoalEvidence) -> None:
        """Start a new goal's evidence with the code that a retry, rerun or revision builds on."""
        if not (run := self._history.latest()):
            return
        for earlier in self._history.runs_on_work_of(run):
            told = "This ran in an earlier run."
            for piece in earlier.pieces:
                if code := piece.code or piece.once:
                    changes = effects_of(code, {}).changes
                    evidence.pieces.append(RanPiece(code, told, ok=True, changes=changes))
                    evidence.seen.append(code)

    def _add_to_last(self, words: str, changes: frozenset[str] = frozenset()) -> None:
        if self._at_work and (pieces := self._at_work.pieces):
            last = pieces[-1]
            last.result, last.changes = paragraphs(last.result, words), last.changes | changes

    def _add(self, piece: RanPiece) -> None:
        if self._at_work:
            self._at_work.add(piece)
