"""`goalplan export`: a saved notebook's kept parts as plain cells."""

from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

import nbformat

from ..analysis.source import parse_cell
from ..core.errors import GoalPlanError
from ..core.text import counted, one_line
from ..core.work import KeptWarning
from ..magic_names import is_commented
from ..plans.plan import is_revision
from .cell import WorkCell, read_work_cell
from .plain_cells import Cell, CellMaker
from .saving import save
from .sections import Damage
from .user_code import Unlinker, starts_work

_NOT_KEPT = "This asked the model, and kept no work. Later cells may need what it did:"


def convert_file(source: Path, target: Path, *, overwrite: bool) -> str:
    """Returns the report. Nothing runs, and no kernel is needed."""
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


def _work_in(source: str) -> WorkCell | None:
    """A kept cell that is damaged is plain Python already, unless it is in format 1."""
    try:
        return read_work_cell(source)
    except Damage:
        if is_commented(source):
            return None
        raise


def _revised_plans(cells: list[Cell]) -> set[str]:
    """The ids of the plans that a later cell revised before any of them ran."""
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


class _Converter:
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
        if starts_work(source):
            self.not_kept.append(number)
            flags = [self._maker.warning(KeptWarning("not kept", _NOT_KEPT, source))]
        left = self._unlink(source)
        if left == source.strip("\n") or not (left or flags or parse_cell(source)):
            return [cell]  # nothing of ours is in it
        return flags + ([cell | {"source": left}] if left else [])
