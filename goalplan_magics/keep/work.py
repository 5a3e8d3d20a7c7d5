"""A record of the code that each run executed, from which its cells are made."""

import os
from dataclasses import dataclass, field
from typing import Any

from ..core.events import AgentSaid, CodeFinished, Event, GoalChanged
from ..core.plan import PendingPlan, read_step_reports
from ..core.records import GoalRecord
from ..core.state import ScopeState

_OUTPUT_CHARS = 100_000_000  # in all; past it, the oldest code is kept without its outputs


@dataclass
class Piece:
    code: str
    ok: bool
    changes: str  # what it did to the variables
    step: int | None
    outputs: tuple[dict[str, Any], ...]


@dataclass
class WorkDone:
    """One run. A plan or goal that is paused and resumed makes several."""

    position: int  # how many of the user's cells had started
    in_cell: bool  # it ran within the last of them, and not from a button
    plan: PendingPlan | None
    goal: GoalRecord | None = None
    pieces: list[Piece] = field(default_factory=list)
    undone: bool = False
    id: str = field(default_factory=lambda: os.urandom(6).hex())

    @property
    def subject(self) -> object:
        return self.plan or (self.goal.goal.id if self.goal else self.id)


class WorkLog:
    def __init__(self) -> None:
        self.runs: list[WorkDone] = []
        self._with_outputs: list[tuple[Piece, int]] = []
        self._output_chars = 0

    def parts_of(self, run_id: str) -> list[WorkDone]:
        """That run, after the earlier ones on the same plan or goal."""
        for index, last in enumerate(self.runs):
            if last.id == run_id and not last.undone:
                earlier = (run for run in self.runs[:index] if not run.undone)
                return [*(run for run in earlier if run.subject == last.subject), last]
        return []

    def hold_outputs(self, piece: Piece) -> None:
        parts = (o["data"].values() if "data" in o else [o["text"]] for o in piece.outputs)
        size = sum(len(str(value)) for values in parts for value in values)
        self._with_outputs.append((piece, size))
        self._output_chars += size
        while self._output_chars > _OUTPUT_CHARS:
            oldest, size = self._with_outputs.pop(0)
            oldest.outputs = ()
            self._output_chars -= size


class WorkRecorder:
    """Fills in one run's record."""

    def __init__(self, state: ScopeState, log: WorkLog, work: WorkDone, *, outputs: bool) -> None:
        self._state, self._log, self._work, self._keeps_outputs = state, log, work, outputs
        self._step: int | None = None

    def read(self, event: Event, changes: str) -> None:
        match event:
            case GoalChanged(record):
                self._work.goal, plan = record, self._state.plan
                if plan and plan.goal_id == record.goal.id:
                    self._work.plan = plan.plan
            case AgentSaid(text):
                begun = [step for step, word in read_step_reports(text) if word == "running"]
                self._step = begun[-1] if begun else self._step
            case CodeFinished(code, outcome):
                if named := read_step_reports(code, in_code=True):
                    self._step = named[0][0]
                ok = outcome.status == "ok"
                outputs = outcome.outputs if ok and self._keeps_outputs else ()
                piece = Piece(code, ok, changes, self._step, outputs)
                self._work.pieces.append(piece)
                if outputs:
                    self._log.hold_outputs(piece)
