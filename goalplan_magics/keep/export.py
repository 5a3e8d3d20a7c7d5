"""Exporting work as a notebook that needs no model and none of our magics.

`%goalplan export` makes one from what ran in this kernel, and `goalplan export` from the kept cells
of a saved notebook.
"""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

import nbformat

from ..analysis.effects import effects_of
from ..analysis.source import NameFlow, first_line, magic_of, name_flow, parse_cell, parse_python
from ..analysis.values import Namespace, reached
from ..core.errors import GoalPlanError
from ..core.events import Undone, UserCodeRan
from ..core.history import Entry, RunRecord
from ..core.text import MASK, Mask, counted, one_line, unix_lines
from ..core.work import KeptPart, KeptWarning, cut_short_warning
from ..magic_names import ANY_MAGIC, is_commented, read_magic_cell
from ..plans.plan import is_revision
from .answers import with_queries
from .cell import WorkCell, read_work_cell
from .kept_format import Damage
from .plain_cells import Cell, CellMaker
from .saving import save
from .undone import restoring_code, saving_code, without_undone

_KERNEL = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}
_AROUND_RUN = KeptWarning(
    "interleaved", "The run above began in the middle of the next statement, so values may differ."
)
_REDONE = KeptWarning(
    "undone",
    "The run below was undone, but not all of its effects were. "
    "So it stays, between a cell that saves the variables and one that puts them back.",
)
_NOT_KEPT = "This asked the model, and kept no work. Later cells may need what it did:"


# From this kernel's history.


class Export:
    """This kernel's history as cells, with counts of what went in and what was left out."""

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
        if source:
            self.cells.append(self._maker.code(source))
            self.counts["user cell"] += 1
        if cut_short and cut_short == entry.ran.cut_short:  # else one of our magics failed
            self._flag(cut_short_warning(cut_short))
        if not entry.ok and Unlinker()(entry.ran.left or entry.ran.cut_short):
            self.counts["failed part-way" if source else "failed cell"] += 1

    def _add_run(self, run: RunRecord, redone: Undone | None) -> None:
        if run.undo and not redone:
            self.counts["undone run"] += 1
            return
        self.counts.update("failed part-way" if f.ran.code else "failed try" for f in run.failures)
        if not (run.pieces or run.answer.text or (run.goal and run.goal.states)):
            return
        maker, goal = self._maker, run.goal.goal if run.goal else None
        if redone:
            self.cells += [maker.warning(_REDONE), maker.code(saving_code(redone))]
        *_, first = run.with_earlier()
        if first not in self._introduced:
            self._introduced.add(first)
            plan = run.plan.text if run.plan else ""
            self.cells += maker.heading(run.task, plan, goal.criteria if goal else ())
        pieces = with_queries(KeptPart("", pieces=tuple(run.pieces)), [run]).pieces
        self.cells += maker.pieces(pieces)
        if run.finished:
            self.cells += maker.answer(run.answer.text)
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
    """Put checks last, or right after their run if later code changes what they test."""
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


# From a saved notebook.


def convert_file(source: Path, target: Path, *, overwrite: bool) -> str:
    """Write a saved notebook with plain cells for its kept ones, and return a report.

    Nothing runs, and no kernel is needed.
    """
    notebook = read_notebook(source)
    if target.exists() and target.samefile(source):
        raise GoalPlanError(f"{target} is the notebook to be read. Choose another name.")
    converter, cells = _Converter(_revised_plans(notebook.cells)), []
    for number, cell in enumerate(notebook.cells, 1):
        try:
            with chdir(source.resolve().parent):  # a kept query's files are named from there
                made = converter.plain(cell, number)
        except GoalPlanError as error:
            raise GoalPlanError(f"Cell {number} of {source}: {error}") from None
        for index, plain in enumerate(made, 1):
            needs_id = "id" in cell and "id" not in plain
            cells.append(plain | {"id": f"{cell.id[:56]}-{index}"} if needs_id else plain)
    notebook.cells = nbformat.from_dict(cells)
    save(notebook, target, overwrite=overwrite, made_from=source)
    report = f"Wrote {target}: {counted(converter.kept, 'kept part')} as plain cells."
    if converter.not_kept:
        numbers = ", ".join(map(str, converter.not_kept))
        report += f"\nWarning: no work is kept in cell {numbers}. The notebook flags the place."
    return report


def read_notebook(path: Path) -> Any:
    try:
        return nbformat.reads(path.read_text(encoding="utf-8-sig"), 4)
    except OSError as error:
        raise GoalPlanError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise GoalPlanError(f"{path} is not a notebook: {one_line(str(error), 120)}") from None


class _Converter:
    """Turns the cells of a saved notebook into plain ones, from the top down."""

    def __init__(self, revised_plans: set[str]) -> None:
        self._revised_plans = revised_plans
        self.kept = 0
        self.not_kept: list[int] = []
        self._maker, self._unlink = CellMaker(), Unlinker()
        self._task_above = ""

    def plain(self, cell: Cell, number: int) -> list[Cell]:
        if cell["cell_type"] != "code":
            return [cell]
        source = cell["source"]
        if (work := _work_in(source)) and work.part:
            self.kept += 1
            if work.part.plan and work.part.plan_ids[0] in self._revised_plans:
                return []
            cells = self._maker.of_kept(work, self._task_above)
            is_plan = work.magic == "%%plan"
            self._task_above = (work.part.task or work.prose.strip()) if is_plan else ""
            return cells
        if is_commented(source):
            return [cell]
        flags = []
        if _starts_work(source):
            self.not_kept.append(number)
            flags = [self._maker.warning(KeptWarning("not kept", _NOT_KEPT, source))]
        left = self._unlink(source)
        if left == source.strip("\n") or not (left or flags or parse_cell(source)):
            return [cell]  # nothing of ours is in it
        return flags + ([cell | {"source": left}] if left else [])


def _work_in(source: str) -> WorkCell | None:
    """Read a cell of ours. A damaged one is plain Python already, unless it is in format 1."""
    try:
        return read_work_cell(source)
    except Damage:
        if is_commented(source):
            return None
        raise


def _revised_plans(cells: list[Cell]) -> set[str]:
    """Return the ids of the plans that a later cell revised before they ran."""
    parts = []
    for cell in cells:
        with suppress(GoalPlanError):  # it is reported with its number, in its turn
            if cell["cell_type"] == "code" and (work := _work_in(cell["source"])) and work.part:
                parts.append((work.part.task or work.prose.strip(), work.part))
    ran = {each for _, part in parts if not part.plan for each in part.plan_ids}
    return {
        part.plan_ids[0]
        for position, (task, part) in enumerate(parts)
        if part.plan and any(p.plan and is_revision(t, task) for t, p in parts[position + 1 :])
    } - ran


# The user's own cells, without this package.


_PACKAGE = "goalplan_magics"
_OUR_LINE = re.compile(
    rf"([ \t]*)(?:[\w, ]+= *)?(?:\?{{0,2}}%%?{ANY_MAGIC}\b"
    rf"|%?(?:re|un)?load_ext +{_PACKAGE}|%?config +GoalPlan|[%!]pip +install\b.*goalplan[-_]magics)"
)
_MAGIC_LINE = re.compile(r"^([ \t]*)(?:[\w, ]+= *)?[%!](?!=).*", re.MULTILINE)
_STARTS_WORK = re.compile(
    r"^[ \t]*%(?:%(?:plan|goal|ask)\b|ask +\S|%?go\b(?!\?)"
    r"|goal +(?:resume|retry)\b|plan +(?!--clear)\S)",
    re.MULTILINE,
)
_OUR_CALL = re.compile(
    rf"""run_(?:line|cell)_magic\('{ANY_MAGIC}'|'{_PACKAGE}'|'config', ['"]GoalPlan"""
)


def _starts_work(source: str) -> bool:
    return not parse_python(source) and bool(_STARTS_WORK.search(source))


class Unlinker:
    """Takes every use of this package out of cells. Give it them in order: it follows names."""

    def __init__(self) -> None:
        self.ours: set[str] = set()
        self.left_out = 0  # statements that use such names, imports apart

    def __call__(self, source: str) -> str:
        """Return what is left of a cell. Empty if nothing of that can run."""
        if read_magic_cell(source):
            return ""
        # What parses as Python holds no magic, whatever its strings look like.
        left = source if parse_python(source) else _without_magics(source)
        left = self._without_statements(left)
        tree = parse_cell(left)
        return left.strip("\n") if tree and (tree.body or left == source) and left.strip() else ""

    def _without_statements(self, source: str) -> str:
        lines = unix_lines(source)
        # Other magics give way to `pass`, line for line, so that the rest can be parsed.
        tree = parse_python(source) or parse_python(_MAGIC_LINE.sub(r"\1pass", source))
        if tree is None:
            return source
        gone = [statement for statement in tree.body if self._is_ours(statement)]
        for statement in reversed(gone):
            first = first_line(statement)
            rest = ast.unparse(statement) if _drop_our_import(statement) else ""
            mates = [s for s in tree.body if s not in gone and s.lineno == statement.end_lineno]
            mates += [s for s in tree.body if s not in gone and s.end_lineno == statement.lineno]
            kept = [ast.unparse(mate) for mate in dict.fromkeys(mates)] + ([rest] if rest else [])
            last = statement.end_lineno or first
            lines[first - 1 : last] = ["; ".join(kept) or "\0"] + ["\0"] * (last - first)
        return "\n".join(line for line in lines if line != "\0") if gone else source

    def _is_ours(self, statement: ast.stmt) -> bool:
        nodes = list(ast.walk(statement))
        imported = {name for node in nodes for name in _our_imports(node)}
        flow = NameFlow(statement)
        uses, bound = bool(flow.needed & self.ours), flow.bound
        calls = (ast.unparse(node) for node in nodes if magic_of(node))
        if imported or uses or any(map(_OUR_CALL.search, calls)):
            self.ours |= imported if isinstance(statement, ast.Import) else imported | bound
            if uses:
                self.left_out += 1
            return True
        self.ours -= bound
        return False


def _without_magics(source: str) -> str:
    lines = []
    for line in unix_lines(source):
        if not (ours := _OUR_LINE.match(line)):
            lines.append(line)
        elif ours[1]:
            lines.append(f"{ours[1]}pass")  # it may be all that a block holds
    return "\n".join(lines)


def _our_imports(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom) and _is_package(node.module or ""):
        # Its calls are the work itself, so they stay, though they need this package.
        return [alias.asname or alias.name for alias in node.names if alias.name != "mcp"]
    if isinstance(node, ast.Import):
        return [alias.asname or _PACKAGE for alias in node.names if _is_package(alias.name)]
    return []


def _drop_our_import(statement: ast.stmt) -> bool:
    """Reduce `import os, goalplan_magics` to the rest. True if there is a rest."""
    if not isinstance(statement, ast.Import):
        return False
    statement.names = [alias for alias in statement.names if not _is_package(alias.name)]
    return bool(statement.names)


def _is_package(module: str) -> bool:
    return module.partition(".")[0] == _PACKAGE
