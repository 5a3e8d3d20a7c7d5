"""Reading the cell that an action runs from, and writing the work back into it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..analysis.source import line_that_is_not_python
from ..core.errors import GoalPlanError
from ..core.history import RunRecord
from ..core.replay import code_not_run
from ..keep.cell import TargetCell, WorkCell, work_cell
from ..keep.kept_format import Damage
from ..kernel.scope import is_console
from ..magic_names import is_commented, read_magic_cell
from ..settings import current_settings
from ..ui.blocks import bar, hint, note
from ..ui.cards.kept import replaced_code
from ..ui.run_view import RunView
from ..ui.screen import Screen
from .notebook import Notebook
from .tidy import tidy

_EDITED = (
    "You edited this cell while it ran, so it is left as it is. Run it again to keep its work."
)
_EARLIER_CELL_KEEPS = (
    "The cell where this work stopped cannot be written from here. Run that cell once more to keep "
    "its part there: no code repeats, and no model is asked."
)
_EARLIER_CELL_IS_EMPTY = (
    "This cell also keeps the work of the earlier cell that stopped. Delete that one, or run it "
    "once more: it asks no model."
)


class IsPlainPython(Exception):
    """A kept cell has been changed past what we can read, so it runs as the Python that it is."""

    def __init__(self, source: str, why: str) -> None:
        self.source, self.why = source, why


def read_cell(notebook: Notebook, screen: Screen, magic: str, line: str, body: str) -> WorkCell:
    """Return the cell that holds this magic, with the key that later runs know it by.

    A damaged kept part raises `Damage` in format 1, and `IsPlainPython` in a later one.
    """
    try:
        cell = work_cell(magic, line, body)
    except Damage as damage:
        if not is_commented(body):
            raise
        if number := line_that_is_not_python(body):
            raise GoalPlanError(
                f"This kept cell is not valid Python at line {number}, so nothing ran.\n"
                "Correct that line. Words and a plan's steps each need `# ` in front."
            ) from None
        raise IsPlainPython(body, f"At line {damage.line}, {damage.problem}.") from None
    if is_commented(body) and not (cell.part or cell.has_flag("fresh")):
        raise IsPlainPython(body, "It has lost its kept part. To ask the model, add `--fresh`.")
    typed = None if screen.from_button else read_magic_cell(screen.source)
    is_alone = typed and (typed.name, typed.line) == (magic.strip("%"), line.strip())
    if not is_alone:
        return replace(cell, source="", key=os.urandom(6).hex())
    cell = replace(cell, source=screen.source)
    return replace(cell, key=screen.cell_id or notebook.parts.cell_writer.key_for(cell))


def enter(notebook: Notebook, screen: Screen, cell: WorkCell) -> TargetCell:
    """Note that this cell is running, and return it as the place where its work is kept."""
    writable = bool(cell.source) and can_write_cells(screen)
    target = notebook.parts.cell_writer.enter(cell, writable=writable, has_id=bool(screen.cell_id))
    target.from_button = screen.from_button
    return target


def target_for_button(
    notebook: Notebook, view: RunView, earlier: RunRecord | None, magic: str, line: str
) -> TargetCell | None:
    """Return the cell in which a click goes on with the `earlier` run.

    If other cells have run since, the page is asked to run `magic` and `line` in a new cell below
    them, and None is returned. The notebook then reads in the order in which things happened.
    """
    link, history = notebook.parts.link, notebook.history
    target = notebook.parts.cell_writer.target(earlier.cell) if earlier else None
    cells = link.cells_since(earlier) if earlier and history.still_stands(earlier) else []
    if link.is_present and current_settings().keep and (len(cells) > 1 or not target):
        link.run_below(view.screen, cells, f"%{magic.lstrip('%')} {line}".strip())
        view.show(note("This goes on in a new cell below."))
        notebook.shown.is_latest = False  # that cell may start late, and one click makes one cell
        return None
    return target or enter(notebook, view.screen, read_cell(notebook, view.screen, magic, line, ""))


@contextmanager
def keeping(notebook: Notebook, view: RunView, target: TargetCell) -> Iterator[None]:
    """Keep in the cell whatever the block runs, however it ends, if the cell can be written."""
    before, passes = notebook.history.latest(), False
    notebook.shown.target = target
    try:
        yield
        passes = True
    finally:
        latest = notebook.history.latest()
        run = None if latest is before else latest
        if run:
            _keep_run(notebook, view, target, run, passes=passes)
        if passes and run and run.finished and target.cell.has_flag("tidy"):
            tidy(notebook, view, target, run)
        if passes:
            _write_back(notebook, view, target)
        if run and "report" in view.screen.flags:
            notebook.shell.payload_manager.write_payload(_report_on(run))
        if run:
            notebook.shown.run = run


def tidy_cell(notebook: Notebook, view: RunView, target: TargetCell, run: RunRecord) -> None:
    """Tidy the finished work that a cell keeps, and write the result there."""
    tidy(notebook, view, target, run)
    _write_back(notebook, view, target)


def can_write_cells(screen: Screen) -> bool:
    """Say whether work is kept here. A console would put the text at its next prompt."""
    return current_settings().keep and not screen.is_terminal and not is_console()


def write_running_cell(notebook: Notebook, text: str) -> None:
    """Replace the running cell's text. After `set_next_input`, the classic Notebook clears it."""
    payload = {"source": "set_next_input", "text": text, "replace": True, "clear_output": False}
    notebook.shell.payload_manager.write_payload(payload)


def hint_to_run_again(notebook: Notebook, view: RunView, earlier: list[TargetCell]) -> None:
    """Say what to do about the earlier cells of this work that nothing can write to."""
    follows = notebook.parts.cell_writer.follows_by_itself
    parts = [each.missed for each in earlier if each.missed and each.writable and not follows(each)]
    if any(part.pieces for part in parts):
        view.show(bar(_EARLIER_CELL_KEEPS, "warn"))
    elif parts:
        view.show(hint(_EARLIER_CELL_IS_EMPTY))


def _keep_run(
    notebook: Notebook, view: RunView, target: TargetCell, run: RunRecord, *, passes: bool
) -> None:
    """Give the run to the cell writer, and tell the user of anything amiss in what is kept."""
    earlier = notebook.parts.cell_writer.keep_run(run, cell_passes=passes)
    if run.replays or not run.finished:
        return
    hint_to_run_again(notebook, view, earlier)
    if not (target.missed and target.writable):
        return
    for piece in target.missed.pieces:
        if piece.warning:
            view.show(bar(f"The kept part is flagged. {piece.warning}", "warn"))
    if lost := code_not_run(target.runs[0]):
        view.show(replaced_code(lost))


def _write_back(notebook: Notebook, view: RunView, target: TargetCell) -> None:
    """Write the cell if it is the running one, and otherwise say how to keep its work."""
    screen, cell_writer = view.screen, notebook.parts.cell_writer
    is_due = target.is_behind or (target.held and target.cell.must_be_rewritten)
    if not (is_due and can_write_cells(screen)):
        return
    is_finished = target.missed and target.missed.ending == "finished"
    is_running = target.writable and not screen.from_button and target.cell.source == screen.source
    if is_running and screen.was_edited and not notebook.parts.link.is_present:
        view.show(bar(_EDITED, "warn"))
    elif is_running:
        write_running_cell(notebook, target.text)
        if not cell_writer.follows_by_itself(target):  # else the labextension says how it went
            cell_writer.delivered(target)
    elif is_finished and not cell_writer.follows_by_itself(target):
        screen.advise(hint(_how_to_keep(target)))


def _how_to_keep(target: TargetCell) -> str:
    if target.writable:
        return "This cannot write to that cell. Run the cell again to keep this; no code repeats."
    if target.from_button and target.cell.magic in ("%%go", "%%ask"):
        magic = f"{target.cell.magic[1:]} {target.cell.line}".strip()
        return (
            f"A button cannot write to a cell. Run `{magic}` in a new cell to keep this work there."
        )
    return "This is not kept for Run All: only a cell that holds nothing but the magic keeps work."


def _report_on(run: RunRecord) -> dict[str, object]:
    """Make the payload that the `goalplan` command reads. A check never reached counts as unmet."""
    unmet: list[str] = []
    if run.goal and (run.replays or run.goal.goal.ended):
        items = run.goal.goal.checks if run.replays else run.goal.goal.items
        unmet = [item for item in items if run.goal.states.get(item) != "met"]
    return {
        "source": "goalplan",
        "unmet": unmet,
        "ranThrough": bool(run.replays and not run.failures),
        "isOutOfDate": run.answer.is_current is False,
    }
