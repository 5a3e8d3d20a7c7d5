"""Putting back the variables of unfinished work from an earlier kernel, before it goes on.

The model would otherwise do that code again, and Run All would then run it twice.
"""

import builtins
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from ..analysis.source import name_flow
from ..core.errors import GoalPlanError
from ..core.events import CellKept, RunStarted
from ..core.history import RunRecord
from ..core.records import CellRecord
from ..core.replay import replay
from ..core.work import KeptPart, Piece
from ..keep.cell import TargetCell, read_work_cell
from ..keep.kept_format import Damage
from ..kernel.run.execute import describe_error
from ..ui.cards.kept import restored_code
from ..ui.run_view import RunView
from ..variables.reports import listed
from .notebook import Notebook


def stopped_in(notebook: Notebook, target: TargetCell, work: str) -> bool:
    """Say whether the work with this name was left unfinished in that cell."""
    record = notebook.state.cells.get(target.cell.key)
    return record is not None and work in record.work


def restore_work(
    notebook: Notebook, view: RunView, names: Collection[str], running: TargetCell | None = None
) -> RunRecord | None:
    """Run the code of the work with one of these names, if an earlier kernel left it unfinished.

    Return the run to go on from. If the `running` cell has lost a part of that work, the code of
    the cells below it is left for them to run.
    """
    if running and running.missed and any(stopped_in(notebook, running, name) for name in names):
        return restore_cells(notebook, view, running.cell.key)
    record = notebook.state.cell_of(*names)
    if record is None:
        return None
    key = record.key if record.text else _cell_with(notebook, record.later_pieces) or record.key
    return restore_cells(notebook, view, key)


def _cell_with(notebook: Notebook, pieces: Sequence[Piece]) -> str:
    """Find the cell that holds these pieces, as journals up to format 4 do not name it."""
    code = [piece.code.strip() for piece in pieces if piece.code]
    for shown in notebook.parts.page.read()[0]:
        with suppress(Damage):
            cell = read_work_cell(shown.source)
            if not (cell and cell.part and cell.part.ending == "unfinished"):
                continue
            if code and code == [piece.code for piece in cell.part.pieces if piece.code]:
                record = CellRecord(shown.id, shown.source, texts_before=(shown.source,))
                notebook.state.events.emit(CellKept(record))
                return shown.id
    return ""


def restore_cells(notebook: Notebook, view: RunView, last: str) -> RunRecord | None:
    """Run each cell of the work that stopped in `last`, unless this kernel has run it."""
    targets = notebook.parts.cell_writer.cells_of_work(last)
    ran = {target: _run_here(notebook, target) for target in targets}
    _require_inputs(notebook, [each.part for each in targets if each.part and not ran[each]])
    earlier = None
    for target in targets:
        earlier = ran[target] or _run_again(notebook, view, target, earlier)
    return earlier


def _require_inputs(notebook: Notebook, parts: Sequence[KeptPart]) -> None:
    """Refuse before any of their code runs, if it needs a variable that the restart took."""
    code = (piece.code for part in parts for piece in part.pieces)
    missing = name_flow(code).needed - notebook.shell.user_ns.keys() - vars(builtins).keys()
    if missing:
        raise GoalPlanError(
            f"The kernel has restarted since this work stopped, and its code needs "
            f"{listed(sorted(missing))}. Nothing ran.\nRun the cells above it, and then go on."
        )


def _run_here(notebook: Notebook, target: TargetCell) -> RunRecord | None:
    """Find this kernel's run of the cell. Some front ends give it a new id in each kernel."""
    pieces = target.part.pieces if target.part else ()

    def is_of_it(run: RunRecord) -> bool:
        is_same_code = bool(pieces and run.replays and run.replays.pieces == pieces)
        return (run.cell == target.cell.key or is_same_code) and not run.undo

    return notebook.history.latest(is_of_it)


def _run_again(
    notebook: Notebook, view: RunView, target: TargetCell, earlier: RunRecord | None
) -> RunRecord:
    """Run a cell's kept code, without its checks, and return that run."""
    cell = target.cell
    part = target.part or KeptPart(cell.words_id, ending="unfinished")
    if code := "\n".join(piece.code for piece in part.pieces if piece.code):
        view.show(restored_code(code))
    start = RunStarted("kept", cell.key, earlier.number if earlier else None, part)
    only_code = replace(part, ending="continued")
    with notebook.run(start, view) as run:
        shortfall = replay(run, only_code, notebook.evidence, None, to_be_judged=False)
    if shortfall and shortfall.error:
        raise GoalPlanError(
            f"{shortfall.words}\n{describe_error(notebook.shell, shortfall.error)}\n"
            "Go on again to have the model mend that."
        )
    return notebook.last_run()
