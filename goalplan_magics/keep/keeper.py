"""Deciding what each cell should hold, and knowing which cells do hold it.

A cell is written by the payload of its own successful run, or at any time by the labextension.
So it may lag behind the history, and is brought up to date when it next runs.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from ..core import events
from ..core.goal import Goal
from ..core.goal_body import GoalBody
from ..core.history import RunHistory, RunRecord
from ..core.plan import find_steps, split_wishes
from ..core.records import PlanRecord
from ..core.steering import body_of
from ..core.step_marks import short_title
from ..core.text import Mask, encodable
from ..core.work import Ending, KeptPart, Piece
from ..masking import MASK
from .cell import WorkCell
from .gather import pieces_of, still_needed
from .kept_format import split_kept, text_id, write_kept

_MASKED = f"A secret in the code below is replaced by {MASK}. Read it from the environment there."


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
        self._carried: dict[RunRecord, list[Piece]] = {}  # from replaced work, by the first new run
        self._plan: tuple[Home, float] | None = None  # the pending plan's cell, and its birth
        self._plan_ids_in_cells: dict[float, str] = {}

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

    def move_missed_plan_run(self, home: Home) -> None:
        """Approve ran a plan in the plan's own cell, and a `%go` cell now comes to keep it."""
        run = self._history.latest(lambda run: run.plan)
        before = run and self._homes.get(run.cell)
        if run and before and before.missed and before.cell.magic == "%%go" and before.from_button:
            home.wanted = replace(before.missed, words_id=home.cell.words_id)
            home.runs, before.wanted = before.runs, None
            for moved in home.runs:
                moved.cell = home.cell.key

    def keep_plan(self, home: Home, record: PlanRecord) -> None:
        self._plan = home, record.plan.created_at
        text = encodable(self._mask(record.text)).strip()
        # With their titles, unticks can be found again after the text is edited in the cell.
        steps = find_steps(record.text) if record.skipped else ()
        titles = [
            (step.number, short_title(step)) for step in steps if step.number in record.skipped
        ]
        titles += [(0, lost.title) for lost in record.lost if lost.mark == "unticked"]
        is_revision = len(split_wishes(record.task)) > 1
        task = encodable(self._mask(record.task)) if is_revision else ""
        part = KeptPart(home.cell.words_id, (text_id(text),), record.skipped, text, task)
        if record.lost or part != (home.wanted or home.held):  # titles alone are no cause to write
            masked = tuple((number, self._mask(title)) for number, title in titles)
            self._want(home, replace(part, unticked_titles=masked))

    def keep_answer(self, home: Home, answer: str) -> None:
        self._want(home, KeptPart(home.cell.words_id, answer=self._mask(answer).strip()))
        if self._plan and self._plan[0].cell.key == home.cell.key:
            self._plan = None  # the pending plan's ticks must not write over the answer

    def plan_id(self, record: PlanRecord) -> str:
        return text_id(self._mask(record.text))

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
            self._plan_ids_in_cells[self._plan[1]] = home.held.plan_ids[0]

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
        cell, last, pieces = home.cell, runs[-1], pieces_of(runs, self._history)
        goal = last.goal.goal if last.goal else None
        # Checks that a model wrote run unasked from here on, so only allowed ones are kept.
        checks = tuple(goal.checks) if goal and last.goal and last.goal.checks_allowed else ()
        if ending != "undone" and not runs[0].replays:
            self._carried[runs[0]] = self._leaned_on(runs[0], pieces, checks)
            pieces[:0] = self._carried[runs[0]]
        typed = cell.goal_body(KeptPart("")) if cell.magic == "%%goal" else GoalBody("", (), ())
        if goal and cell.magic == "%%goal" and _was_reworded(typed, goal):
            typed = body_of(goal)
            cell = home.cell = cell.reworded(typed.text)
        if any(self._mask(check) != check for check in checks if check not in typed.checks):
            pieces.append(Piece(warning=_MASKED.replace("the code below", "a kept check")))
        ids = next((run.replays.plan_ids for run in runs if run.replays), ())
        plan = next((run.plan for run in last.with_earlier() if run.plan), None)
        if plan and not ids:
            in_cell = self._plan_ids_in_cells.get(plan.plan.created_at)
            now = self.plan_id(plan)
            ids = tuple(dict.fromkeys([now, in_cell or now]))
        return KeptPart(
            cell.words_id,
            ids,
            plan.skipped if plan else (),
            task="" if cell.magic == "%%goal" else self._mask(last.task).strip(),
            criteria=self._added(goal.criteria if goal else (), typed.criteria),
            checks=self._added(checks, typed.checks),
            pieces=tuple(masked for piece in pieces for masked in self._masked(piece)),
            protected=last.goal.protected if last.goal else (),
            caveats=tuple(goal.caveats) if goal and ending != "undone" else (),
            answer=self._mask(next((r.answer for r in runs[::-1] if _has_last_word(r)), "")).strip()
            * (ending == "finished"),
            ending=ending,
        )

    def _leaned_on(
        self, first: RunRecord, pieces: list[Piece], checks: tuple[str, ...]
    ) -> list[Piece]:
        before = self._history.latest(lambda r: r.cell == first.cell and r.number < first.number)
        if before is None or self._history.latest(lambda run: run.builds_on is before):
            return []  # that work was not replaced, but went on
        if not (pieces or first.finished):
            return []
        replaced = self._runs_for(before)[0]
        old = [*self._carried.get(replaced[0], ()), *pieces_of(replaced, self._history)]
        statements = [s for run in replaced if not run.undo for s in run.statements]
        in_place = statements if self._history.still_stands(before) else []
        return still_needed(old, in_place, pieces, checks)

    def _added(self, items: Sequence[str], typed: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(self._mask(item) for item in items if item not in typed)

    def _masked(self, piece: Piece) -> list[Piece]:
        masked = Piece(self._mask(piece.code), self._mask(piece.step), self._mask(piece.warning))
        return [Piece(warning=_MASKED), masked] if masked.code != piece.code else [masked]

    def _want(self, home: Home, part: KeptPart) -> None:
        part = split_kept(write_kept(part))[1] or part  # as the cell will give it back
        if part != (home.wanted or home.held):
            home.wanted = part
            self._send(home)

    def _send(self, home: Home) -> None:
        if home.writable and self.editor:
            self.editor.write(home.cell.key, home.text, list(home.may_read))
            home.may_read.append(home.text)


def _was_reworded(typed: GoalBody, goal: Goal) -> bool:
    """By `%goal edit`. What was only added to a goal goes into the kept part."""
    items = {*typed.criteria, *typed.checks}
    return body_of(goal).intent != typed.intent or not items.issubset(goal.items)


def _has_last_word(run: RunRecord) -> bool:
    """A run that only read the checks again leaves the earlier answer standing."""
    return bool(run.answer or run.pieces) and not run.undo


def _extends(part: KeptPart, earlier: KeptPart) -> bool:
    code = iter(piece.code for piece in part.pieces)
    return all(piece.code in code for piece in earlier.pieces if piece.code)
