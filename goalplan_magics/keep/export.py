"""This kernel's work as a notebook that needs no model and none of our magics."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import nbformat

from ..core.errors import GoalPlanError
from ..core.text import Mask
from ..kernel.cells import Typed
from ..kernel.names import names_read, names_written
from .plain_cells import Cell, CellMaker
from .user_code import Unlinker, around_run
from .work import WorkDone

_KERNEL = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}


@dataclass
class Export:
    cells: list[Cell] = field(default_factory=list)
    user_cells: int = 0
    failed_user_cells: int = 0


def gather(typed: Sequence[Typed], runs: Sequence[WorkDone], mask: Mask) -> Export:
    export, maker, unlink = Export(), CellMaker(mask, outputs=False), Unlinker()
    last_runs = {run.subject: run for run in runs if not run.undone}
    checks: list[tuple[int, list[Cell]]] = []
    for entry in _in_order(typed, runs):
        if isinstance(entry, WorkDone):
            export.cells += [] if entry.undone else maker.work(entry)
            if last_runs.get(entry.subject) is entry:
                checks.append((len(export.cells), maker.checks(entry)))
        elif source := unlink(entry.source):
            export.cells += [maker.code(source)] if entry.ok else []
            export.user_cells += entry.ok
            export.failed_user_cells += not entry.ok
    export.cells = _with_checks(export.cells, checks)
    return export


def _in_order(typed: Sequence[Typed], runs: Sequence[WorkDone]) -> Iterator[Typed | WorkDone]:
    at: dict[int, list[WorkDone]] = {}
    for run in runs:
        at.setdefault(run.position, []).append(run)
    yield from at.get(0, ())
    for position, cell in enumerate(typed, 1):
        if within := [run for run in at.get(position, ()) if run.in_cell]:
            before, after = around_run(cell.source)
            yield Typed(before)
            yield from within
            yield Typed(after, cell.ok)
        else:
            yield cell
        yield from (run for run in at.get(position, ()) if not run.in_cell)


def _with_checks(cells: list[Cell], checks: list[tuple[int, list[Cell]]]) -> list[Cell]:
    """Checks come last, unless later code changes what they test: then they follow their run."""
    last_write = {
        name: index for index, cell in enumerate(cells) for name in names_written(_code(cell))
    }
    placed, final = list(cells), list[Cell]()
    for index, group in reversed(checks):
        tested = {name for cell in group for name in names_read(_code(cell))}
        if any(last_write.get(name, -1) >= index for name in tested):
            placed[index:index] = group
        else:
            final[:0] = group
    return placed + final


def _code(cell: Cell) -> str:
    return str(cell["source"]) if cell["cell_type"] == "code" else ""


def write(cells: list[Cell], path: Path, *, overwrite: bool) -> None:
    numbered = [nbformat.from_dict(cell | {"id": f"cell-{n}"}) for n, cell in enumerate(cells, 1)]
    metadata = {"kernelspec": _KERNEL, "language_info": {"name": "python"}}
    text = nbformat.writes(nbformat.v4.new_notebook(cells=numbered, metadata=metadata))
    # An overwrite goes by way of a second file, so that a full disk loses nothing.
    target = path.with_name(f".{path.name}.{os.urandom(4).hex()}") if overwrite else path
    try:
        with target.open("x", encoding="utf-8") as file:
            try:
                file.write(text + "\n")
                file.close()
                target.replace(path)
            except OSError:
                target.unlink()
                raise
    except FileExistsError:
        raise GoalPlanError(f"{path} exists. Add --force to overwrite it.") from None
    except OSError as error:
        raise GoalPlanError(f"Cannot write {path}: {error.strerror}.") from None
