"""Which cell keeps which runs, and getting its text there.

A cell is written by the payload of its own successful run, or at any time by the labextension.
So it may lag behind the history, and is brought up to date when it next runs.
"""

import os
from dataclasses import dataclass, field, replace
from typing import Protocol

from ..core import events
from ..core.history import RunHistory, RunRecord
from ..core.records import PlanRecord
from ..core.text import Mask
from ..core.work import Ending, KeptPart
from .cell import WorkCell
from .kept_format import split_kept, write_kept
from .parts import PartMaker, reworded_for


class Editor(Protocol):
    """The labextension, which answers each write by way of `CellKeeper.confirm`."""

    @property
    def is_present(self) -> bool: ...

    def write(self, cell: str, text: str, was: list[str]) -> None: ...


@dataclass(eq=False)
class Home:
    """A cell that a plan or a run was started from."""

    cell: WorkCell  # as it was when it last ran
    writable: bool
    may_read: list[str] = field(default_factory=list)  # the texts that are ours to replace
    sent: list[str] = field(default_factory=list)  # every text that it was to read, in order
    wanted: KeptPart | None = None
    runs: list[RunRecord] = field(default_factory=list)  # those in `wanted`
    held: KeptPart | None = None  # what it is known to hold
    from_button: bool = False  # no cell stands for it yet
    refused: bool = False  # the user has edited it, so the labextension left it alone

    @property
    def text(self) -> str:
        return self.cell.text_with(self.wanted) if self.wanted else ""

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


class CellKeeper:
    def __init__(self, history: RunHistory, mask: Mask) -> None:
        self.editor: Editor | None = None
        self._history, self._mask = history, mask
        self._homes: dict[str, Home] = {}
        self._held: set[RunRecord] = set()
        self._parts = PartMaker(history, mask)
        self._plan: tuple[Home, float] | None = None  # the pending plan's cell, and its birth

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.PlanChanged(record) if record and self._plan:
                if record.plan.created_at == self._plan[1]:
                    self.keep_plan(self._plan[0], record)
            case events.Undone(number) if not (run := self._history.run(number)).replays:
                self._take_back(run)
            case events.Reset():
                self._homes, self._plan = {}, None

    def key_for(self, cell: WorkCell) -> str:
        """Where the front end names no cells, a cell is known by its kept part or its goal."""
        for key, home in self._homes.items():
            if cell.part and cell.part in (home.held, home.wanted):
                return key
        return f"goal-{cell.words_id}" if cell.magic == "%%goal" else os.urandom(6).hex()

    def home(self, key: str) -> Home | None:
        return self._homes.get(key)

    def enter(self, cell: WorkCell, *, writable: bool) -> Home:
        """The cell is running, so its text is known. Work that it never got is not forgotten."""
        home = Home(cell, writable, [cell.source], held=cell.part)
        before = self._homes.get(cell.key)
        if (
            before
            and before.missed
            and before.held == cell.part
            and before.cell.magic == cell.magic
        ):
            home.wanted, home.runs = before.wanted, before.runs
        self._homes[cell.key] = home
        return home

    def move_missed_run(self, home: Home) -> None:
        """A button ran a plan or a question where nothing could keep it. This cell comes to."""
        question = home.cell.prose.strip() if home.cell.magic == "%%ask" else ""
        run = self._history.latest(lambda run: run.question == question if question else run.plan)
        before = run and self._homes.get(run.cell)
        is_same_kind = before and before.cell.magic == home.cell.magic
        if run and before and before.missed and is_same_kind and before.from_button:
            home.wanted = replace(before.missed, words_id=home.cell.words_id)
            home.runs, before.wanted = before.runs, None
            for moved in home.runs:
                moved.cell = home.cell.key

    def keep_plan(self, home: Home, record: PlanRecord) -> None:
        self._plan = home, record.plan.created_at
        part, known = self._parts.of_plan(home.cell, record), home.wanted or home.held
        # The titles of unticked steps alone are no cause to write.
        if record.lost or replace(part, unticked_titles=()) != known:
            self._want(home, part)

    def keep_answer(self, home: Home, answer: str) -> None:
        self._want(home, KeptPart(home.cell.words_id, answer=self._mask(answer).strip()))
        if self._plan and self._plan[0].cell.key == home.cell.key:
            self._plan = None  # the pending plan's ticks must not write over the answer

    def plan_id(self, record: PlanRecord) -> str:
        return self._parts.plan_id(record)

    def keep_run(self, run: RunRecord, *, cell_passes: bool) -> list[Home]:
        """Returns the other cells whose work this one has taken in, as they could not keep it."""
        home = self._homes[run.cell]
        runs, holder = self._runs_for(run)
        while holder and (run.finished or run.pieces):
            holder = self._mark_continued(holder)
        part = self._part(home, runs, "finished" if run.finished else "unfinished")
        if run.finished:
            is_worth_it = bool(part.pieces or home.held or any(r.asked_model for r in runs))
        elif home.held and home.held.ending == "finished" and home.held.pieces:
            # Work half done may add to finished work, and never replaces it.
            is_worth_it = bool(run.pieces and runs[0].replays and _extends(part, home.held))
        else:
            is_worth_it = bool(run.pieces or (cell_passes and run.asked_model))
        if not is_worth_it:
            return []
        home.runs = runs
        self._want(home, part)
        others = dict.fromkeys(self._homes.get(earlier.cell) for earlier in runs)
        return [other for other in others if other and other is not home]

    def hold(self, run: RunRecord) -> None:
        """Its cell's text is what it ran from."""
        self._held.add(run)

    def is_held(self, run: RunRecord) -> bool:
        return run in self._held

    def delivered(self, home: Home) -> None:
        home.held, home.refused = home.wanted, False
        self._held.update(home.runs)
        if self._plan and self._plan[0] is home and home.held:
            self._parts.plan_ids_in_cells[self._plan[1]] = home.held.plan_ids[0]

    def confirm(self, key: str, text: str, *, written: bool) -> None:
        if (home := self._homes.get(key)) is None or text != home.text:
            return  # a later write is on its way
        if written:
            home.may_read = [text]
            self.delivered(home)
        else:
            home.held, home.refused = home.cell.part, True
            self._held.difference_update(home.runs)

    def catch_up(self) -> None:
        """For a page that was closed or reloading when it was told."""
        for home in self._homes.values():
            if home.is_behind and not home.refused:
                self._send(home)

    def follows_by_itself(self, home: Home) -> bool:
        return bool(home.writable and not home.refused and self.editor and self.editor.is_present)

    def _runs_for(self, last: RunRecord) -> tuple[list[RunRecord], RunRecord | None]:
        """The runs that its cell keeps, oldest first, and the one before that another cell does."""
        runs: list[RunRecord] = []
        for run in last.with_earlier():
            home = self._homes.get(run.cell)
            is_elsewhere = run in self._held or (home and self.follows_by_itself(home))
            if run.cell != last.cell and is_elsewhere:
                return runs[::-1], run
            runs.append(run)
        return runs[::-1], None

    def _mark_continued(self, run: RunRecord) -> RunRecord | None:
        """Returns the run before those of its cell, if yet another cell keeps one."""
        home, (runs, holder) = self._homes.get(run.cell), self._runs_for(run)
        is_last = self._history.latest(lambda other: other.cell == run.cell) is run
        if home and is_last and not (run.replays and run.replays.ending == "continued"):
            home.runs = runs
            self._want(home, self._part(home, runs, "continued"))
        return holder

    def _take_back(self, run: RunRecord) -> None:
        if (home := self._homes.get(run.cell)) is None:
            return
        # A cell's runs are undone newest first, and what it keeps covers them all.
        if run in home.runs and home.runs[-1].undo:
            run = home.runs[-1]
        elif home.runs and home.runs[-1].number > run.number and not home.runs[-1].undo:
            return  # later work has replaced it there
        # What the cell held when it last ran was replaced by that run, and not by an earlier one.
        is_last = not self._history.latest(lambda r: r.cell == run.cell and r.number > run.number)
        home.runs, before = self._runs_for(run)[0], home.cell.part if is_last else None
        part = self._part(home, home.runs, "undone")
        if before and before.ending == "finished" and not _extends(part, before):
            part = before  # the undone run had replaced it
        self._want(home, part)

    def _part(self, home: Home, runs: list[RunRecord], ending: Ending) -> KeptPart:
        home.cell = reworded_for(home.cell, runs[-1])
        replaced = [] if ending == "undone" or runs[0].replays else self._replaced_by(runs[0])
        return self._parts.of_work(home.cell, runs, replaced, ending)

    def _replaced_by(self, first: RunRecord) -> list[RunRecord]:
        before = self._history.latest(lambda r: r.cell == first.cell and r.number < first.number)
        if before is None or self._history.latest(lambda run: run.builds_on is before):
            return []  # that work was not replaced, but went on
        return self._runs_for(before)[0]

    def _want(self, home: Home, part: KeptPart) -> None:
        part = split_kept(write_kept(part))[1] or part  # as the cell will give it back
        if part != (home.wanted or home.held):
            home.wanted = part
            self._send(home)

    def _send(self, home: Home) -> None:
        if home.writable and self.editor:
            self.editor.write(home.cell.key, text := home.text, list(home.may_read))
            home.may_read.append(text)
            home.sent.append(text)


def _extends(part: KeptPart, earlier: KeptPart) -> bool:
    code = iter(piece.code for piece in part.pieces)
    return all(piece.code in code for piece in earlier.pieces if piece.code)
