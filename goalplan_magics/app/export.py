"""Export: writing all that ran in this kernel as a notebook that needs no model."""

import os
import re
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ..analysis.values import user_variables
from ..core.errors import Cancelled, GoalPlanError
from ..core.text import MASK, counted
from ..keep.plain_cells import Cell, CellMaker
from ..kernel.folder import current_folder
from ..kernel.scope import saved_cell_ids
from ..ui.blocks import bar, note
from ..ui.run_view import RunView
from ..variables.reports import listed
from .notebook import Notebook

_CHANGES_FOLDER = re.compile(r"\bchdir\b|^\s*%?(?:cd|pushd)\b", re.MULTILINE)
_OTHER_FORMATS = (".py", ".html", ".md", ".pdf")
_LEFT_OUT = {
    "failed try": ("failed try", "failed tries"),
    "failed cell": ("failed cell of yours", "failed cells of yours"),
    "failed part-way": ("statement that raised", "statements that raised"),
    "undone run": ("undone run", "undone runs"),
    "undone statement": ("statement of yours undone with it", "statements of yours undone with it"),
    "statement using us": ("statement that uses this package", "statements that use this package"),
}


def export_notebook(
    notebook: Notebook, view: RunView, name: str, *, verify: bool = False, overwrite: bool = False
) -> None:
    """Write the notebook. With `verify`, run it in a fresh kernel and compare the variables."""
    from ..keep import export
    from ..keep.saving import save

    path = _target(name)
    _refuse_open_notebook(notebook, view, path)
    gathered = export.Export(
        notebook.history.entries, notebook.session.mask, notebook.shell.user_ns
    )
    if not gathered.cells:
        raise GoalPlanError("There is nothing to export: no code has run in this kernel.")
    cells = [*_return_to_start(notebook, path), *gathered.cells]
    save(export.new_notebook(cells), path, overwrite=overwrite)
    view.show(note(_summary(path, gathered.counts)))
    for warning in _warnings(gathered.counts):
        view.show(bar(warning, "warn"))
    if verify:
        _verify(notebook, view, path, gathered.names_left_out)


def _return_to_start(notebook: Notebook, path: Path) -> list[Cell]:
    """Return a cell that goes to the folder where the work began, if it has left that since."""
    start = notebook.parts.file.folder_at_load
    # Cells from before the extension was loaded are known only by their text.
    if any(_CHANGES_FOLDER.search(source) for source, _ in notebook.parts.cells.before_load):
        start = notebook.shell.starting_dir
    start, own = os.path.realpath(start), os.path.realpath(path.parent)
    if start in (own, current_folder()):
        return []
    with suppress(ValueError):  # on Windows, another drive has no relative path
        start = Path(os.path.relpath(start, own)).as_posix()
    return [CellMaker().code(f'__import__("os").chdir({start!r})  # where this work began')]


def _verify(notebook: Notebook, view: RunView, path: Path, left_out: set[str]) -> None:
    from ..keep.verify import verify

    view.show(note("Running it in a fresh kernel …"))
    started, live = time.monotonic(), user_variables(notebook.shell)
    try:
        found = verify(path, live, left_out)
    except Cancelled:
        raise
    except GoalPlanError as error:
        raise GoalPlanError(f"{path} is written, but does not pass: {error}") from None
    unknown = sorted([*found.unknown, *left_out.intersection(live)])
    aside = f" {len(unknown):,} could not be compared: {listed(unknown)}." if unknown else ""
    if found.different:
        raise GoalPlanError(
            f"{path} is written and runs, but gives other values than this kernel has: "
            f"{listed(found.different, 50)}.{aside}"
        )
    ran = f"every cell ran in a fresh kernel, in {time.monotonic() - started:.0f} s"
    if unknown and not found.equal:
        view.show(bar(f"No value is confirmed, though {ran}.{aside}", "warn"))
    else:
        equal = counted(len(found.equal), "variable is", "variables are")
        view.show(bar(f"Verified: {ran}, and {equal} equal to this kernel's.{aside}", "good"))


def _target(name: str) -> Path:
    """Return the file to write, or raise if that name cannot be a notebook's."""
    name = os.path.expanduser(name)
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
    return path


def _refuse_open_notebook(notebook: Notebook, view: RunView, path: Path) -> None:
    """Refuse to write over this notebook. If its name is unknown, the running cell's id tells."""
    own, cell_id = notebook.parts.file.locate(), view.screen.cell_id
    is_own = bool(own) and os.path.realpath(path) == os.path.realpath(own)
    if is_own or cell_id in (saved_cell_ids(path) or ()):
        raise GoalPlanError(f"{path} is this notebook. Choose another name.")


def _summary(path: Path, counts: Counter[str]) -> str:
    left_out = [counted(counts[kind], *nouns) for kind, nouns in _LEFT_OUT.items() if counts[kind]]
    return (
        f"Wrote {path}: {counted(counts['user cell'], 'cell')} of yours, "
        f"{counts['piece']:,} of the agent's and {counted(counts['check'], 'check')}."
    ) + (f" Left out: {', '.join(left_out)}." if left_out else "")


def _warnings(counts: Counter[str]) -> list[str]:
    warnings = {
        "flag": f"The notebook flags {counted(counts['flag'], 'place')} where what happened "
        "cannot be run again, so later values may differ.",
        "masked": f"A secret is replaced by {MASK} in {counted(counts['masked'], 'cell')}. "
        "Read it from the environment there.",
    }
    return [text for kind, text in warnings.items() if counts[kind]]
