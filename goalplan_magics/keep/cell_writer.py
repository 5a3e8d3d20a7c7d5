"""Which cell keeps which runs, and getting its text there.

A cell is written by the payload of its own successful run, or at any time by the labextension.
So it may lag behind the history, and is brought up to date when it next runs.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Protocol

from ..analysis.values import Namespace
from ..core import events
from ..core.history import RunHistory, RunRecord
from ..core.records import PlanRecord
from ..core.text import Mask
from ..core.work import Ending, KeptPart
from .cell import WorkCell
from .kept_format import read_cell_text
from .parts import PartMaker, reworded_for
from .sections import Damage


class Editor(Protocol):
    """The labextension, which answers each write by way of `CellWriter.confirm`."""

    @property
    def is_present(self) -> bool: ...

    def write(self, cell: str, text: str, was: list[str]) -> None: ...


@dataclass(eq=False)
class TargetCell:
    """A cell that a plan or a run was started from."""

    cell: WorkCell  # as it was when it last ran
    writable: bool
    may_read: list[str] = field(default_factory=list)  # the texts that are ours to replace
    sent: list[str] = field(default_factory=list)  # every text sent to the editor, in order
    wanted: KeptPart | None = None
    runs: list[RunRecord] = field(default_factory=list)  # those in `wanted`
    held: KeptPart | None = None  # what it is known to hold
    from_button: bool = False  # a button started it, and it has no cell yet
    refused: bool = False  # the user has edited it, so the labextension left it alone

    @property
    def text(self) -> str:
        return self.cell.text_with(part) if (part := self.part) else ""

    @property
    def part(self) -> KeptPart | None:
        return self.wanted or self.held

    @property
    def is_behind(self) -> bool:
        return self.wanted is not None and self.wanted != self.held

    @property
    def missed(self) -> KeptPart | None:
        """Finished work that never reached the cell, as when a button ran it."""
        return (
            self.wanted
            if self.wanted and self.is_behind and self.wanted.ending == "finished"
            else None
        )


class CellWriter:
    def __init__(self, history: RunHistory, mask: Mask, namespace: Namespace) -> None:
        self.editor: Editor | None = None
        self._history = history
        self._targets: dict[str, TargetCell] = {}
        self._held: set[RunRecord] = set()
        self._parts = PartMaker(history, mask, namespace)
        # The pending plan.
        self._plan: tuple[TargetCell, float] | None = None  # its cell, and when it was made

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.PlanChanged(record) if record and self._plan:
                if record.plan.created_at == self._plan[1]:
                    self.keep_plan(self._plan[0], record)
            case events.Undone(number) if not (run := self._history.run(number)).replays:
                self._take_back(run)
            case events.Reset():
                self._targets, self._plan = {}, None

    def key_for(self, cell: WorkCell) -> str:
        """Where the front end names no cells, a cell is known by its kept part or its goal."""
        for key, target in self._targets.items():
            if cell.part and cell.part in (target.held, target.wanted):
                return key
        return f"goal-{cell.words_id}" if cell.magic == "%%goal" else os.urandom(6).hex()

    def target(self, key: str) -> TargetCell | None:
        return self._targets.get(key)

    def enter(self, cell: WorkCell, *, writable: bool) -> TargetCell:
        """The cell is running, so its text is known. Work that it never got is not forgotten."""
        target = TargetCell(cell, writable, [cell.source], held=cell.part)
        before = self._targets.get(cell.key)
        if (
            before
            and before.missed
            and before.held == cell.part
            and before.cell.magic == cell.magic
        ):
            target.wanted, target.runs = before.wanted, before.runs
        self._targets[cell.key] = target
        return target

    def move_missed_run(self, target: TargetCell) -> None:
        """Give this cell the work that a button ran when there was no cell to keep it."""
        question = target.cell.prose.strip() if target.cell.magic == "%%ask" else ""
        run = self._history.latest(lambda run: run.question == question if question else run.plan)
        before = run and self._targets.get(run.cell)
        is_same_kind = before and before.cell.magic == target.cell.magic
        if run and before and before.missed and is_same_kind and before.from_button:
            target.wanted = replace(before.missed, words_id=target.cell.words_id)
            target.runs, before.wanted = before.runs, None
            for moved in target.runs:
                moved.cell = target.cell.key

    def keep_plan(self, target: TargetCell, record: PlanRecord) -> None:
        self._plan = target, record.plan.created_at
        part, known = self._parts.of_plan(target.cell, record), target.wanted or target.held
        # The titles of unticked steps alone are no cause to write.
        if record.lost or replace(part, unticked_titles=()) != known:
            self._want(target, part)

    def keep_answer(self, target: TargetCell, answer: str) -> None:
        self._want(target, self._parts.of_answer(target.cell, answer))
        if self._plan and self._plan[0].cell.key == target.cell.key:
            self._plan = None  # the pending plan's ticks must not write over the answer

    def revise(self, target: TargetCell, part: KeptPart) -> None:
        """After Tidy or Refresh, which change what a cell keeps with no new work."""
        self._want(target, self._parts.masked(part))

    def plan_id(self, record: PlanRecord) -> str:
        return self._parts.plan_id(record)

    def keep_run(self, run: RunRecord, *, cell_passes: bool) -> list[TargetCell]:
        """Returns the other cells whose work is kept here, because they could not be written."""
        target = self._targets[run.cell]
        runs, holder = self._runs_for(run)
        while holder and (run.finished or run.pieces):
            holder = self._mark_continued(holder)
        part = self._part(target, runs, "finished" if run.finished else "unfinished")
        if run.finished:
            is_worth_it = bool(part.pieces or target.held or any(r.asked_model for r in runs))
        elif target.held and target.held.ending == "finished" and target.held.pieces:
            # Work half done may add to finished work, and never replaces it.
            is_worth_it = bool(run.pieces and runs[0].replays and _extends(part, target.held))
        else:
            is_worth_it = bool(run.pieces or (cell_passes and run.asked_model))
        if not is_worth_it:
            return []
        target.runs = runs
        self._want(target, part)
        others = dict.fromkeys(self._targets.get(earlier.cell) for earlier in runs)
        return [other for other in others if other and other is not target]

    def hold(self, run: RunRecord) -> None:
        """Note that the run's cell holds its work already, as it ran from there."""
        self._held.add(run)

    def is_held(self, run: RunRecord) -> bool:
        return run in self._held

    def delivered(self, target: TargetCell) -> None:
        target.held, target.refused = target.part, False
        self._held.update(target.runs)
        if self._plan and self._plan[0] is target and target.held:
            self._parts.plan_ids_in_cells[self._plan[1]] = target.held.plan_ids[0]

    def confirm(self, key: str, text: str, *, written: bool) -> None:
        if (target := self._targets.get(key)) is None or text != target.text:
            return  # a later write is on its way
        if written:
            target.may_read = [text]
            self.delivered(target)
        else:
            target.held, target.refused = target.cell.part, True
            self._held.difference_update(target.runs)

    def catch_up(self) -> None:
        """Send again the writes that a closed or reloading page missed."""
        for target in self._targets.values():
            if target.is_behind and not target.refused:
                self._send(target)

    def follows_by_itself(self, target: TargetCell) -> bool:
        return bool(
            target.writable and not target.refused and self.editor and self.editor.is_present
        )

    def _runs_for(self, last: RunRecord) -> tuple[list[RunRecord], RunRecord | None]:
        """The runs that its cell keeps, oldest first, and the run before if another cell has it."""
        runs: list[RunRecord] = []
        for run in last.with_earlier():
            target = self._targets.get(run.cell)
            is_elsewhere = run in self._held or (target and self.follows_by_itself(target))
            if run.cell != last.cell and is_elsewhere:
                return runs[::-1], run
            runs.append(run)
        return runs[::-1], None

    def _mark_continued(self, run: RunRecord) -> RunRecord | None:
        """Returns the run before those of its cell, if yet another cell keeps one."""
        target, (runs, holder) = self._targets.get(run.cell), self._runs_for(run)
        is_last = self._history.latest(lambda other: other.cell == run.cell) is run
        if target and is_last and not (run.replays and run.replays.ending == "continued"):
            target.runs = runs
            self._want(target, self._part(target, runs, "continued"))
        return holder

    def _take_back(self, run: RunRecord) -> None:
        if (target := self._targets.get(run.cell)) is None:
            return
        # A cell's runs are undone newest first, and what it keeps covers them all.
        if run in target.runs and target.runs[-1].undo:
            run = target.runs[-1]
        elif target.runs and target.runs[-1].number > run.number and not target.runs[-1].undo:
            return  # later work has replaced it there
        # What the cell held when it last ran was replaced by that run, and not by an earlier one.
        is_last = not self._history.latest(lambda r: r.cell == run.cell and r.number > run.number)
        target.runs, before = self._runs_for(run)[0], target.cell.part if is_last else None
        part = self._part(target, target.runs, "undone")
        if before and before.ending == "finished" and not _extends(part, before):
            part = before  # the undone run had replaced it
        self._want(target, part)

    def _part(self, target: TargetCell, runs: list[RunRecord], ending: Ending) -> KeptPart:
        target.cell = reworded_for(target.cell, runs[-1])
        replaced = [] if ending == "undone" or runs[0].replays else self._replaced_by(runs[0])
        return self._parts.of_work(target.cell, runs, replaced, ending)

    def _replaced_by(self, first: RunRecord) -> list[RunRecord]:
        before = self._history.latest(lambda r: r.cell == first.cell and r.number < first.number)
        if before is None or self._history.latest(lambda run: run.builds_on is before):
            return []  # that work was not replaced, but went on
        return self._runs_for(before)[0]

    def _want(self, target: TargetCell, part: KeptPart) -> None:
        with suppress(Damage):  # as the cell will give it back
            part = read_cell_text(target.cell.text_with(part))[1] or part
        if part != (target.wanted or target.held):
            target.wanted = part
            self._send(target)

    def _send(self, target: TargetCell) -> None:
        if target.writable and self.editor:
            self.editor.write(target.cell.key, text := target.text, list(target.may_read))
            target.may_read.append(text)
            target.sent.append(text)


def _extends(part: KeptPart, earlier: KeptPart) -> bool:
    code = iter(piece.code for piece in part.pieces)
    return all(piece.code in code for piece in earlier.pieces if piece.code)
