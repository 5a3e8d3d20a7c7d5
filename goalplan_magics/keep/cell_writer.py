"""Keeping each cell's text in step with the record of what ran.

A statement belongs to the cell that ran it. A cell is written by the payload of its own successful
run, or at any time by the labextension, so it may lag behind. The journal therefore holds what it
should read, and it is brought up to date when it next runs, in this kernel or a later one.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Protocol

from ..analysis.values import Namespace
from ..core import events
from ..core.history import RunHistory, RunRecord
from ..core.records import PLANNING, CellRecord, PlanRecord
from ..core.state import ScopeState
from ..core.text import Mask
from ..core.work import Ending, KeptPart
from .cell import TargetCell, WorkCell, target_from
from .kept_format import Damage, read_cell_text
from .parts import PartMaker, reworded_for


class Editor(Protocol):
    """The labextension, which answers each write by way of `CellWriter.confirm`."""

    @property
    def is_present(self) -> bool: ...

    def write(self, cell: str, text: str, was: list[str]) -> None: ...


class CellWriter:
    """Decides what each cell should keep, and gets that text to the journal and the page."""

    def __init__(
        self, state: ScopeState, history: RunHistory, mask: Mask, namespace: Namespace
    ) -> None:
        self.editor: Editor | None = None
        self._state, self._history = state, history
        self._targets: dict[str, TargetCell] = {}
        self._parts = PartMaker(history, mask, namespace)
        # The run at work, and how many of its pieces the journal has.
        self._stored: tuple[RunRecord | None, int] = None, 0

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.PlanChanged(record, change) if record or change == "rejected":
                self._follow_plan(is_rejected=record is None)
            case events.RequestStarted() | events.CodeFinished(kept=None) | events.PutBack():
                self._store_progress()
            case events.AttemptUndone():
                self._stored = None, 0
                self._store_progress()
            case events.Undone(number) if not self._history.run(number).replays:
                self._take_back(self._history.run(number))
            case events.Reset():
                self._targets = {}

    # Finding cells.

    def key_for(self, cell: WorkCell) -> str:
        """Make a key for a cell that has no id from the front end, by its part or its words."""
        for key, target in self._targets.items():
            if cell.part and cell.part in (target.held, target.wanted):
                return key
        for record in self._state.cells.values():
            if cell.part and cell.source in record.texts_before:
                return record.key
        if cell.magic in ("%%goal", "%%plan"):
            return f"{cell.magic.lstrip('%')}-{cell.words_id}"
        return os.urandom(6).hex()

    def target(self, key: str) -> TargetCell | None:
        """Return the cell with this key, if this kernel or an earlier one started work from it."""
        record = None if key in self._targets else self._state.cells.get(key)
        if record and (target := target_from(record)):
            self._targets[key] = target
        return self._targets.get(key)

    def has_run_here(self, key: str) -> bool:
        return key in self._targets and bool(self._targets[key].cell.source)

    def cells_of_work(self, last: str) -> list[TargetCell]:
        """List the cells of the unfinished work that stopped in the cell `last`, oldest first."""
        found: list[TargetCell] = []
        while (record := self._state.cells.get(last)) and (target := self.target(last)):
            if target in found or (target.part and target.part.ending in ("finished", "undone")):
                break
            found.insert(0, target)
            last = record.follows
        return found

    def enter(self, cell: WorkCell, *, writable: bool, has_id: bool) -> TargetCell:
        """Note that a cell is running, and what it reads. A write that it missed stays due."""
        target = TargetCell(cell, writable, [cell.source], held=cell.part)
        before = self.target(cell.key)
        if before and before.is_still(cell, has_id=has_id):
            target.wanted, target.runs = before.wanted, before.runs
            if cell.source in before.may_read and not before.cell.source:
                target.cell = replace(before.cell, source=cell.source, part=cell.part)
        self._targets[cell.key] = target
        part, record = target.part, self._state.cells.get(cell.key)
        if record and record.plan and not (part and part.plan and part.words_id == cell.words_id):
            self._store(target, plan=0.0)  # or a tick would write that plan over its new text
        return target

    def claim_button_work(self, target: TargetCell) -> None:
        """Give this cell the finished work that a button ran when there was no cell to keep it."""
        cell, plan = target.cell, self._state.plan
        records = (record for record in self._state.cells.values() if record.from_button)
        for other in reversed([self.target(record.key) for record in records]):
            if not (other and other.missed and other.missed.ending == "finished"):
                continue
            if cell.magic == "%%ask":
                is_same_task = other.cell.words_id == cell.words_id
            else:
                is_same_task = plan is None or self.plan_id(plan) in other.missed.plan_ids
            if other.cell.magic == cell.magic and is_same_task:
                target.wanted = replace(other.missed, words_id=cell.words_id)
                target.runs, other.wanted = other.runs, None
                for run in target.runs:
                    run.cell = cell.key
                self._store(other)
                return

    # Plans.

    def plan_id(self, record: PlanRecord) -> str:
        return self._parts.plan_id(record)

    def keep_plan(self, target: TargetCell, record: PlanRecord) -> None:
        """Have a cell keep a plan, with its ticks."""
        part = self._parts.of_plan(target.cell, record)
        # The titles of unticked steps alone are no cause to write.
        if record.lost or replace(part, unticked_titles=()) != target.part:
            self._want(target, part)
        self._store(target, plan=record.plan.created_at, work=())

    def keep_answer(
        self,
        target: TargetCell,
        answer: str,
        ending: Ending = "finished",
        with_evidence: Callable[[KeptPart], KeptPart] = lambda part: part,
    ) -> None:
        """Keep the planner's reply that is no plan. It is "continued" for an answered question."""
        part = with_evidence(self._parts.of_answer(target.cell, answer))
        self.revise(target, replace(part, ending=ending))
        self._store(target, plan=0.0, work=())

    def await_answer(self, target: TargetCell) -> None:
        """Note that the planner's open question was asked in this cell."""
        empty = self._parts.of_answer(target.cell, "")
        self._store(target, empty, work=(PLANNING,), is_behind=False)

    def _follow_plan(self, *, is_rejected: bool) -> None:
        """Bring the cell that keeps the latest plan up to date with a change to it."""
        if (record := self._state.last_plan) is None:
            return
        cells = self._state.cells.values()
        key = next((cell.key for cell in cells if cell.plan == record.plan.created_at), "")
        if (target := self.target(key)) is None:
            return
        if is_rejected:
            self._want(target, replace(self._parts.of_plan(target.cell, record), ending="rejected"))
        else:
            self.keep_plan(target, record)

    # Runs.

    def keep_run(self, run: RunRecord, *, cell_passes: bool) -> list[TargetCell]:
        """Update the cells of a run that has ended. Returns the earlier cells of its work."""
        target = self._targets[run.cell]
        if run.replays:
            self._store_run(target, run)
            return []
        earlier = self.earlier_cells(run)
        if run.finished or (cell_passes and target.writable):
            self._take_over(target, run)
        if run.finished or run.pieces:
            for other in earlier:
                self._mark_continued(other, is_finished=run.finished)
        runs = _in_its_cell(run)
        part = self._part(target, runs, "finished" if run.finished else "unfinished")
        if run.finished:
            is_due = bool(part.pieces or target.held or any(each.asked_model for each in runs))
        elif _may_hold_half(target, runs, part):
            is_due = bool(run.pieces or (cell_passes and run.asked_model))
        else:
            self._store(target, work=())
            return earlier
        if is_due:
            target.runs = runs
            self._want(target, part)
        elif run.finished:
            target.wanted = None
        self._store_run(target, run, None if run.finished else target.part or part)
        return earlier

    def revise(self, target: TargetCell, part: KeptPart) -> None:
        """Change what a cell keeps with no new work, as Tidy and Refresh do."""
        self._want(target, self._parts.masked(part))

    def earlier_cells(self, run: RunRecord) -> list[TargetCell]:
        """List the other cells that its work ran from, newest first."""
        keys = dict.fromkeys(each.cell for each in run.with_earlier() if each.cell != run.cell)
        targets = [target for key in keys if (target := self.target(key))]
        return [target for target in targets if not self._has_other_work(target, run)]

    def _has_other_work(self, target: TargetCell, run: RunRecord) -> bool:
        """Whether the cell has been used for something else since it ran a part of this work."""
        last = self._history.latest(lambda each: each.cell == target.cell.key and not each.replays)
        return bool(last and last not in run.with_earlier())

    def _take_over(self, target: TargetCell, run: RunRecord) -> None:
        """Move here the runs just before, if their own cell has no way to keep them.

        Code that ran in between would then be out of order, so there a cell has to run again.
        """
        while True:
            first = _in_its_cell(run)[0]
            if (earlier := first.builds_on) is None:
                return
            other = next((t for t in self.earlier_cells(run) if t.cell.key == earlier.cell), None)
            if other and other.writable and not other.is_deleted:
                is_stuck = not (other.holds_code or self.follows_by_itself(other))
                if not is_stuck or self._history.changes_between(earlier, first):
                    return
            moved = _in_its_cell(earlier)
            if other:
                other.runs = []
                self._want(other, replace(self._continued(other, moved), pieces=()))
            for each in moved:
                each.cell = target.cell.key

    def _mark_continued(self, target: TargetCell, *, is_finished: bool) -> None:
        """Mark a cell's unfinished work as going on in a later cell."""
        last = self._history.latest(lambda run: run.cell == target.cell.key)
        if last is None or last.finished or (last.replays and last.replays.ending == "continued"):
            return
        runs = _in_its_cell(last)
        part = self._continued(target, runs)
        if is_finished or _may_hold_half(target, runs, part):
            target.runs = runs
            self._want(target, part)

    def _continued(self, target: TargetCell, runs: list[RunRecord]) -> KeptPart:
        if len(runs) == 1 and runs[0].replays and not runs[0].failures:
            return replace(runs[0].replays, ending="continued")
        return self._part(target, runs, "continued")

    def _take_back(self, run: RunRecord) -> None:
        """Take an undone run out of its cell."""
        if (target := self.target(run.cell)) is None:
            return
        # A cell's runs are undone newest first, and what it keeps covers them all.
        if run in target.runs and target.runs[-1].undo:
            run = target.runs[-1]
        elif target.runs and target.runs[-1].number > run.number and not target.runs[-1].undo:
            return  # later work has replaced it there
        # What the cell held when it last ran was replaced by that run, and not by an earlier one.
        is_last = not self._history.latest(lambda r: r.cell == run.cell and r.number > run.number)
        before = target.cell.part if is_last else None
        target.runs = _in_its_cell(run)
        part = self._part(target, target.runs, "undone")
        if before and before.ending == "finished" and not _adds_to(part, before):
            part = before  # the undone run had replaced it
        self._want(target, part)

    def _part(self, target: TargetCell, runs: list[RunRecord], ending: Ending) -> KeptPart:
        target.cell = reworded_for(target.cell, runs[-1])
        replaced = [] if ending == "undone" or runs[0].replays else self._replaced_by(runs[0])
        return self._parts.of_work(target.cell, runs, replaced, ending)

    def _replaced_by(self, first: RunRecord) -> list[RunRecord]:
        """List the runs that the cell kept before `first` began its work anew."""
        before = self._history.latest(lambda r: r.cell == first.cell and r.number < first.number)
        if before is None or self._history.latest(lambda run: run.builds_on is before):
            return []  # that work was not replaced, but went on
        return _in_its_cell(before)

    # The journal.

    def _store_progress(self) -> None:
        """Put a run's code in the journal piece by piece, as the kernel may die at any moment."""
        run = self._history.running
        target = self._targets.get(run.cell) if run else None
        if not (run and target) or (target.held and not run.pieces):
            return
        if run.goal and run.goal.agree:  # an attempt that is cut off is dropped
            return
        stored, count = self._stored
        self._stored = run, len(run.pieces)
        if stored is not run:
            runs = _in_its_cell(run)
            part = self._part(target, runs, "unfinished")
            if _may_hold_half(target, runs, part):
                self._store_run(target, run, part)
            else:
                self._store(target, work=())
        elif (record := self._state.cells.get(run.cell)) and record.work:
            for piece in run.pieces[count:]:
                self._state.events.emit(events.PieceRan(run.cell, replace(piece, shown="")))

    def _store_run(self, target: TargetCell, run: RunRecord, part: KeptPart | None = None) -> None:
        """Put a run's cell in the journal, with the names of any work that stopped in it."""
        part = part or target.part
        if part is None or part.ending != "unfinished":
            self._store(target, work=())
        elif run.replays:  # it is the same work, though its goal may have a new id here
            known = self._state.cells.get(run.cell, CellRecord(run.cell))
            names = (*run.names_of_work, *known.work)
            self._store(target, part, work=tuple(dict.fromkeys(names)))
        else:
            before = _in_its_cell(run)[0].builds_on
            self._store(target, part, work=run.names_of_work, follows=before.cell if before else "")

    def _store(self, target: TargetCell, part: KeptPart | None = None, **fields: object) -> None:
        """Put in the journal what the cell should read. A cell with nothing open needs no line."""
        key, part = target.cell.key, part or target.part
        known = self._state.cells.get(key)
        texts = dict.fromkeys([*target.may_read, target.cell.source] if target.writable else ())
        record = replace(
            known or CellRecord(key),
            text=target.cell.text_with(part) if part else "",
            texts_before=tuple(filter(None, texts)),
            is_behind=part != target.held and (target.writable or target.from_button),
            from_button=target.from_button,
            later_pieces=(),
        )
        if part is None or part.ending != "unfinished":
            record = replace(record, work=())
        record = replace(record, **fields)  # type: ignore[arg-type]
        if record != known and (known or record.is_open):
            self._state.events.emit(events.CellKept(record))

    # Getting the text to the page.

    def follows_by_itself(self, target: TargetCell) -> bool:
        """Whether the labextension will write to the cell without its being run."""
        return bool(
            target.writable and not target.refused and self.editor and self.editor.is_present
        )

    def delivered(self, target: TargetCell) -> None:
        """Note that a cell now reads as it should."""
        target.held, target.refused = target.part, False
        target.may_read.insert(0, target.text)
        self._store(target)
        record = self._state.cells.get(target.cell.key)
        if record and record.plan and target.held:
            self._parts.plan_ids_in_cells[record.plan] = target.held.plan_ids[0]

    def confirm(self, key: str, text: str, *, written: bool) -> None:
        """Take the labextension's answer to a write."""
        if (target := self._targets.get(key)) is None or text != target.text:
            return  # a later write is on its way
        if written:
            target.may_read = []
            self.delivered(target)
        else:
            target.held, target.refused = target.cell.part, True

    def catch_up(self) -> None:
        """Send again the writes that a closed or reloading page missed."""
        for target in self._targets.values():
            if target.is_behind and target.was_sent and not target.refused:
                self._send(target)

    def _want(self, target: TargetCell, part: KeptPart) -> None:
        """Set what a cell should keep, and send that to the page and the journal."""
        with suppress(Damage):  # as the cell will give it back
            part = read_cell_text(target.cell.text_with(part))[1] or part
        if part != target.part:
            target.wanted = part
            self._send(target)
            self._store(target)

    def _send(self, target: TargetCell) -> None:
        if target.writable and self.editor:
            text = target.text
            self.editor.write(target.cell.key, text, list(target.may_read))
            target.may_read.append(text)
            target.was_sent = True


def _in_its_cell(last: RunRecord) -> list[RunRecord]:
    """List a run and those before it that it builds on in the same cell, oldest first."""
    runs = takewhile(lambda run: run.cell == last.cell or not run.pieces, last.with_earlier())
    return [run for run in runs if run.cell == last.cell][::-1]


def _may_hold_half(target: TargetCell, runs: list[RunRecord], part: KeptPart) -> bool:
    """Whether a cell may take half-done work, which may add to its code but never replace it."""
    if not (target.held and target.holds_code):
        return True
    is_asked_anew = target.held.ending == "finished" and not runs[0].replays
    return not is_asked_anew and _adds_to(part, target.held)


def _adds_to(part: KeptPart, earlier: KeptPart | None) -> bool:
    """Whether it holds all the code of `earlier`, in order."""
    code = iter(piece.code for piece in part.pieces)
    return all(piece.code in code for piece in (earlier.pieces if earlier else ()) if piece.code)
