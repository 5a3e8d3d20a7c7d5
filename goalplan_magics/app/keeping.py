"""Reading the running cell, and writing the work back into it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from ..agent.stopping import open_question
from ..analysis.source import line_that_is_not_python
from ..core.errors import GoalPlanError
from ..core.history import RunRecord
from ..core.replay import code_not_run
from ..keep.cell import TargetCell, WorkCell, work_cell
from ..keep.kept_format import Damage
from ..kernel.scope import is_console
from ..magic_names import as_prose, is_commented, read_magic_cell
from ..magics.flags import Arguments, read_arguments
from ..settings import current_settings
from ..ui.blocks import BLANK, Block, bar, hint, joined, note
from ..ui.cards.kept import keep_button, replaced_code, skill_button
from ..ui.run_view import RunView
from ..ui.screen import Screen
from .notebook import IsPlainPython, Notebook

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
KEPT_FLAGS = ("fresh", "repair", "tidy", "refresh")


def read_flags(
    screen: Screen, line: str, switches: Sequence[str], options: Sequence[str] = ()
) -> Arguments:
    """For a magic that does work."""
    arguments = read_arguments(line, [*switches, *KEPT_FLAGS], options)
    return with_front_end_flags(screen, arguments)


def with_front_end_flags(screen: Screen, arguments: Arguments) -> Arguments:
    added = dict.fromkeys(() if screen.from_button else screen.flags, "")
    return replace(arguments, flags=arguments.flags | added)


def read_cell(notebook: Notebook, screen: Screen, magic: str, line: str, body: str) -> WorkCell:
    """Raises `Damage` for format 1, and `IsPlainPython` for a later one."""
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
    cell = replace(cell, source=screen.source if is_alone else "")
    if is_alone and screen.cell_id:
        return replace(cell, key=screen.cell_id)
    return replace(
        cell, key=notebook.parts.cell_writer.key_for(cell) if is_alone else os.urandom(6).hex()
    )


def enter(notebook: Notebook, screen: Screen, cell: WorkCell) -> TargetCell:
    writable = bool(cell.source) and can_write_cells(screen)
    target = notebook.parts.cell_writer.enter(cell, writable=writable, has_id=bool(screen.cell_id))
    target.from_button = screen.from_button
    return target


@contextmanager
def keeping(notebook: Notebook, view: RunView, target: TargetCell) -> Iterator[None]:
    """However the block ends, its cell gets what ran, as far as anything can write to it."""
    before, passes = notebook.history.latest(), False
    try:
        yield
        passes = True
    finally:
        run = notebook.history.latest()
        run = None if run is before else run
        if run:
            _keep(notebook, view, target, run, passes=passes)
        if passes and run and run.finished and target.cell.has_flag("tidy"):
            _tidy(notebook, view, target, run)
        if passes:
            _write_back(notebook, view, target)
        if run and "report" in view.screen.flags:
            notebook.shell.payload_manager.write_payload(_report_on(run))
        if run and not run.replays and view.screen.is_live:
            offer_buttons(notebook, view.screen, target, run)


def _report_on(run: RunRecord) -> dict[str, object]:
    """For the `goalplan` command. Checks that kept code never reached are unmet too."""
    record = run.goal if run.goal and (run.replays or run.goal.goal.ended) else None
    items = (record.goal.checks if run.replays else record.goal.items) if record else ()
    return {
        "source": "goalplan",
        "unmet": [item for item in items if record and record.states.get(item) != "met"],
        "ranThrough": bool(run.replays and not run.failures),
        "isOutOfDate": run.answer.is_current is False,
    }


def _tidy(notebook: Notebook, view: RunView, target: TargetCell, run: RunRecord) -> None:
    from .tidy import tidy

    tidy(notebook, view, target, run)


def _tidy_by_button(target: TargetCell, run: RunRecord, notebook: Notebook, view: RunView) -> None:
    _tidy(notebook, view, target, run)
    _write_back(notebook, view, target)


def can_write_cells(screen: Screen) -> bool:
    """A console has no cell, and would put the text at its next prompt."""
    return current_settings().keep and not screen.is_terminal and not is_console()


def _keep(
    notebook: Notebook, view: RunView, target: TargetCell, run: RunRecord, *, passes: bool
) -> None:
    earlier = notebook.parts.cell_writer.keep_run(run, cell_passes=passes)
    if run.replays:
        return
    if run.finished:
        hint_to_run_again(notebook, view, earlier)
    if not (run.finished and target.is_behind and target.wanted and target.writable):
        return
    for piece in target.wanted.pieces:
        if piece.warning:
            view.show(bar(f"The kept part is flagged. {piece.warning}", "warn"))
    if lost := code_not_run(target.runs[0]):
        view.show(replaced_code(lost))


def hint_to_run_again(notebook: Notebook, view: RunView, earlier: list[TargetCell]) -> None:
    """Say what to do about the earlier cells of this work that nothing can write to."""
    follows = notebook.parts.cell_writer.follows_by_itself
    parts = [each.missed for each in earlier if each.missed and each.writable and not follows(each)]
    if any(part.pieces for part in parts):
        view.show(bar(_EARLIER_CELL_KEEPS, "warn"))
    elif parts:
        view.show(hint(_EARLIER_CELL_IS_EMPTY))


def _write_back(notebook: Notebook, view: RunView, target: TargetCell) -> None:
    screen, cell_writer = view.screen, notebook.parts.cell_writer
    if not (
        target.is_behind or (target.held and target.cell.must_be_rewritten)
    ) or not can_write_cells(screen):
        return
    is_finished = target.missed and target.missed.ending == "finished"
    is_its_run = target.writable and not screen.from_button and target.cell.source == screen.source
    if is_its_run and screen.was_edited and not notebook.parts.link.is_present:
        view.show(bar(_EDITED, "warn"))
    elif is_its_run:
        write_running_cell(notebook, target.text)
        if not cell_writer.follows_by_itself(target):  # else the labextension says how it went
            cell_writer.delivered(target)
    elif is_finished and not cell_writer.follows_by_itself(target):
        screen.advice.append(view.show(hint(_how_to_keep(target))))


def write_running_cell(notebook: Notebook, text: str) -> None:
    """As `set_next_input`, after which the classic Notebook would also clear the cell's cards."""
    payload = {"source": "set_next_input", "text": text, "replace": True, "clear_output": False}
    notebook.shell.payload_manager.write_payload(payload)


def _how_to_keep(target: TargetCell) -> str:
    if target.writable:
        return "This cannot write to that cell. Run the cell again to keep this; no code repeats."
    if target.from_button and target.cell.magic in ("%%go", "%%ask"):
        magic = f"{target.cell.magic[1:]} {target.cell.line}".strip()
        return (
            f"A button cannot write to a cell. Run `{magic}` in a new cell to keep this work there."
        )
    return "This is not kept for Run All: only a cell that holds nothing but the magic keeps work."


def offer_buttons(
    notebook: Notebook, screen: Screen, target: TargetCell | None, run: RunRecord
) -> None:
    """Under a run that has ended."""
    part, undo = target and target.part, notebook.parts.undo
    keep: Block = BLANK
    if target and part and part.pieces:
        keep = keep_button("" if target.writable or target.cell.part else target.text)
    can_tidy, keep = bool(keep.html), joined(skill_button(run.goal), keep)
    if undo.can_undo(run):
        from ..ui.controls.ended_run import RunControls

        events, dispatch = notebook.state.events, notebook.dispatch
        tidy = None
        if target and run.finished and can_tidy:
            tidy = partial(notebook.perform, partial(_tidy_by_button, target, run), screen=screen)
        RunControls(events, screen, dispatch, keep, undo.changed_since_run, notebook.undo, tidy)
    elif keep.html:
        screen.show(keep)
    if run.finished:
        from ..ui.controls.reply_box import FollowUpBox

        send = partial(notebook.perform, _follow_up, screen=screen)
        question, events = open_question(notebook.state), notebook.state.events
        notebook.open_views.add(FollowUpBox(events, screen, notebook.dispatch, question, send))


def target_for_button(
    notebook: Notebook, view: RunView, earlier: RunRecord | None, cell: WorkCell
) -> TargetCell | None:
    """The cell in which a click goes on with that run. None if a new `cell` will do it."""
    link, history = notebook.parts.link, notebook.history
    target = earlier and notebook.parts.cell_writer.target(earlier.cell)
    cells = link.cells_since(earlier) if earlier and history.still_stands(earlier) else []
    if link.is_present and current_settings().keep and (len(cells) > 1 or not target):
        # So that the notebook reads, and runs again, in the order in which things happened.
        link.run_below(view.screen, cells, f"%{cell.magic.lstrip('%')} {cell.line}".strip())
        view.show(note("This goes on in a new cell below."))
        return None
    return target or enter(notebook, view.screen, cell)


def _follow_up(notebook: Notebook, view: RunView, words: str) -> None:
    link, last = notebook.parts.link, notebook.history.latest()
    if link.is_present:
        cells = link.cells_since(last) if last else []
        link.run_below(view.screen, cells, f"%ask {as_prose(words)}")
    else:
        view.show(bar(words, "info"))
        notebook.magic("ask")(notebook, view, as_prose(words), "")
