"""Write the work as a notebook that needs no model: PATH.ipynb [--verify] [--force]."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import GoalPlanError
from ...core.text import counted, one_line
from ...keep.work import WorkDone
from ...kernel.scope import notebook_path
from ...masking import MASK
from ...views.blocks import bar, note
from ...views.run_view import RunView
from ..flags import read_arguments
from ..notebook import Notebook

if TYPE_CHECKING:
    from ...keep.export import Export

_OTHER_FORMATS = (".py", ".html", ".md", ".pdf")


def run(notebook: Notebook, view: RunView, line: str) -> None:
    from ...keep import export, verify

    arguments = read_arguments(line, ["verify", "force"], anywhere=True)
    path, runs, mask = _target(arguments.prose), notebook.keeping.log.runs, notebook.session.mask
    if "verify" in arguments:
        verify.require_runner()
    typed = notebook.cells.typed
    gathered = export.gather(typed, runs, mask)
    if not gathered.cells:
        raise GoalPlanError("There is nothing to export: no code has run in this kernel.")
    export.write(gathered.cells, path, overwrite="force" in arguments)
    view.show(note(_summary(path, gathered, runs)))
    for warning in _warnings(gathered, runs):
        view.show(bar(warning, "warn"))
    if "verify" in arguments:
        view.show(note("Running it in a fresh kernel …"))
        started = time.monotonic()
        if failure := verify.first_failure(path):
            raise GoalPlanError(
                f"{path} is written, but does not pass: {one_line(mask(failure), 500)}"
            )
        seconds = time.monotonic() - started
        view.show(bar(f"Verified: every cell ran in a fresh kernel, in {seconds:.0f} s.", "good"))


def _target(typed: str) -> Path:
    name = os.path.expanduser(typed.strip("\"'“”‘’"))
    if not name.strip() or "\0" in name:
        raise GoalPlanError("Say where to write it, as in: %goalplan export analysis.ipynb")
    if os.path.isdir(name) or name.endswith(("/", os.sep)):
        raise GoalPlanError(f"{name} is a folder. Add a file name, such as analysis.ipynb.")
    path = Path(name)
    if path.suffix.lower() in _OTHER_FORMATS:
        raise GoalPlanError(f"Export writes notebooks only. Use {path.with_suffix('.ipynb')}.")
    path = path if path.suffix.lower() == ".ipynb" else Path(f"{name}.ipynb")
    if not os.path.isdir(path.parent):
        raise GoalPlanError(f"There is no folder {path.parent}. Make it, or choose another.")
    if os.path.realpath(path) == os.path.realpath(notebook_path()):
        raise GoalPlanError(f"{path} is this notebook. Choose another name.")
    return path


def _summary(path: Path, export: "Export", runs: list[WorkDone]) -> str:
    pieces = [piece for run in runs if not run.undone for piece in run.pieces]
    worked = sum(piece.ok for piece in pieces)
    checks = sum(cell["cell_type"] == "code" for cell in export.cells) - worked - export.user_cells
    left_out = [
        counted(count, *nouns)
        for count, *nouns in (
            (len(pieces) - worked, "failed try", "failed tries"),
            (export.failed_user_cells, "failed cell of yours", "failed cells of yours"),
            (sum(run.undone for run in runs), "undone run", "undone runs"),
        )
        if count
    ]
    return (
        f"Wrote {path}: {counted(export.user_cells, 'cell')} of yours, {worked:,} of the agent's "
        f"and {counted(checks, 'check')}."
    ) + (f" Left out: {', '.join(left_out)}." if left_out else "")


def _warnings(export: "Export", runs: list[WorkDone]) -> list[str]:
    pieces = (piece for run in runs if not run.undone for piece in run.pieces)
    flagged = sum(bool(piece.changes) for piece in pieces if not piece.ok)
    masked = sum(MASK in cell["source"] for cell in export.cells if cell["cell_type"] == "code")
    warnings = {
        f"{counted(flagged, 'failed try', 'failed tries')} changed variables before failing. "
        "The notebook flags the place, as later cells may rely on it.": flagged,
        f"A secret is replaced by {MASK} in {counted(masked, 'cell')}. "
        "Read it from the environment there.": masked,
    }
    return [text for text, count in warnings.items() if count]
