"""This kernel's work as a notebook that needs no model and none of our magics."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import nbformat

from ..analysis.effects import effects_of
from ..analysis.name_flow import name_flow
from ..analysis.values import Namespace, reached
from ..core.events import Undone, UserCodeRan
from ..core.history import Entry, RunRecord
from ..core.text import Mask
from ..core.work import KeptPart, KeptWarning, cut_short_warning
from ..masking import MASK
from .answers import with_queries
from .plain_cells import Cell, CellMaker
from .undone import restoring_code, saving_code, without_undone
from .user_code import Unlinker

_KERNEL = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}
_AROUND_RUN = KeptWarning(
    "interleaved", "The run above began in the middle of the next statement, so values may differ."
)
_REDONE = KeptWarning(
    "undone",
    "The run below was undone, but not all of its effects were. "
    "So it stays, between a cell that saves the variables and one that puts them back.",
)


class Export:
    """The cells, and for the report how many of each kind of thing went in or were left out."""

    def __init__(self, entries: Sequence[Entry], mask: Mask, namespace: Namespace) -> None:
        self.cells: list[Cell] = []
        self.counts = Counter[str]()
        self._maker, self._unlink = CellMaker(mask), Unlinker()
        self._checks: dict[RunRecord, tuple[int, list[Cell]]] = {}  # by each work's first run
        self._introduced: set[RunRecord] = set()
        self._runs = [entry for entry in entries if isinstance(entry, RunRecord)]
        rewritten = without_undone(entries)
        for entry in rewritten.entries:
            if isinstance(entry, UserCodeRan):
                self._add_cell(entry)
            elif isinstance(entry, RunRecord):
                self._add_run(entry, entry.undo if entry.number in rewritten.redone else None)
            elif entry.run in rewritten.redone:
                self.cells.append(self._maker.code(restoring_code(entry)))
        placed = sorted(self._checks.values(), key=lambda checks: checks[0])
        self.cells = _with_checks(self.cells, placed, namespace)
        self.names_left_out = self._unlink.ours
        self.counts["check"] = sum(bool(_code(cell)) for _, cells in placed for cell in cells)
        self.counts["undone statement"] = rewritten.statements_dropped
        self.counts["statement using us"] = self._unlink.left_out
        self.counts["masked"] = sum(MASK in _code(cell) for cell in self.cells)

    def _add_cell(self, entry: UserCodeRan) -> None:
        source, cut_short = self._unlink(entry.ran.code), Unlinker()(entry.ran.cut_short)
        if source and entry.around_run:
            self._flag(_AROUND_RUN)
        self.cells += [self._maker.code(source)] if source else []
        if cut_short and cut_short == entry.ran.cut_short:  # else one of our magics failed
            self._flag(cut_short_warning(cut_short))
        self.counts["user cell"] += bool(source)
        if not entry.ok and Unlinker()(entry.ran.left or entry.ran.cut_short):
            self.counts["failed part-way" if source else "failed cell"] += 1

    def _add_run(self, run: RunRecord, redone: Undone | None) -> None:
        if run.undo and not redone:
            self.counts["undone run"] += 1
            return
        self.counts.update("failed part-way" if f.ran.code else "failed try" for f in run.failures)
        if not (run.pieces or run.answer.text or (run.goal and run.goal.states)):
            return
        maker, goal = self._maker, run.goal and run.goal.goal
        if redone:
            self.cells += [maker.warning(_REDONE), maker.code(saving_code(redone))]
        *_, first = run.with_earlier()
        if first not in self._introduced:
            self._introduced.add(first)
            plan = run.plan.text if run.plan else ""
            self.cells += maker.heading(run.task, plan, goal.criteria if goal else ())
        pieces = with_queries(KeptPart("", pieces=tuple(run.pieces)), [run]).pieces
        self.cells += maker.pieces(pieces) + maker.answer(run.answer.text * run.finished)
        if goal and run.goal and not redone:
            passed = [check for check in goal.checks if run.goal.states.get(check) == "met"]
            others = [check for check in goal.checks if check not in passed]
            self._checks[first] = len(self.cells), maker.checks(goal.intent, passed, others)
        self.counts["piece"] += sum(bool(piece.code) for piece in run.pieces)
        self.counts["flag"] += sum(bool(piece.warning) for piece in run.pieces)

    def _flag(self, warning: KeptWarning) -> None:
        self.cells.append(self._maker.warning(warning))
        self.counts["flag"] += 1


def _with_checks(
    cells: list[Cell], checks: list[tuple[int, list[Cell]]], namespace: Namespace
) -> list[Cell]:
    """Checks come last, unless later code changes what they test: then they follow their run."""
    last_write = {
        name: index
        for index, cell in enumerate(cells)
        for name in effects_of(_code(cell), namespace).changes
    }
    placed, final = list(cells), list[Cell]()
    for index, group in reversed(checks):
        tested = name_flow(map(_code, group)).needed
        tested |= reached(tested, namespace)
        if any(last_write.get(name, -1) >= index for name in tested):
            placed[index:index] = group
        else:
            final[:0] = group
    return placed + final


def _code(cell: Cell) -> str:
    return str(cell["source"]) if cell["cell_type"] == "code" else ""


def new_notebook(cells: list[Cell]) -> Any:
    numbered = [nbformat.from_dict(cell | {"id": f"cell-{n}"}) for n, cell in enumerate(cells, 1)]
    metadata = {"kernelspec": _KERNEL, "language_info": {"name": "python"}}
    return nbformat.v4.new_notebook(cells=numbered, metadata=metadata)
