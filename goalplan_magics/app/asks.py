"""Asking a question, following it up, and having a failed cell fixed."""

from ..agent.asking import fix_cell
from ..core.errors import GoalPlanError, require_within_limit
from ..core.events import EditsProposed, Event, RunStarted
from ..core.history import RunRecord
from ..core.workspace import CellEdit
from ..keep.cell import WorkCell, read_work_cell
from ..keep.kept_format import Damage
from ..magic_names import as_prose, is_commented, read_magic_cell
from ..ui.blocks import bar, hint
from ..ui.run_view import RunView
from .cells import enter, keeping, read_cell, target_for_button
from .kept import repair, run_kept
from .notebook import NO_OPTIONS, Notebook, Options, Shown
from .runs import WorkRequest, run_question


def ask(notebook: Notebook, view: RunView, cell: WorkCell, options: Options = NO_OPTIONS) -> None:
    """Answer the cell's question: from what the cell keeps, or else by asking the model."""
    if not cell.prose.strip():
        raise GoalPlanError("Say what to ask, as in: %ask which columns have missing values?")
    target = enter(notebook, view.screen, cell)
    if not target.part:
        notebook.parts.cell_writer.claim_button_work(target)
    request = WorkRequest(notebook, view, target, options)
    with keeping(notebook, view, target):
        if not run_kept(request):
            run_question(request, _broken_off_question(notebook))


def follow_up(notebook: Notebook, view: RunView, words: str) -> None:
    """Ask a further question from the box under a run: in a new cell, if the page can make one."""
    link, last = notebook.parts.link, notebook.history.latest()
    if link.is_present:
        cells = link.cells_since(last) if last else []
        link.run_below(view.screen, cells, f"%ask {as_prose(words)}")
        notebook.shown.is_latest = False
    else:
        notebook.shown = Shown()  # the earlier run keeps its own Undo
        view.show(bar(words, "info"))
        ask(notebook, view, read_cell(notebook, view.screen, "%%ask", as_prose(words), ""))


def continue_question(notebook: Notebook, view: RunView, words: str) -> None:
    """Go on with the question that stopped short, with these words as guidance."""
    earlier = _broken_off_question(notebook)
    if target := target_for_button(notebook, view, earlier, "%%ask", as_prose(words) or "go on"):
        with keeping(notebook, view, target):
            run_question(WorkRequest(notebook, view, target, words=words), earlier)


def fix(notebook: Notebook, view: RunView, words: str, *, yes: bool = False) -> None:
    """Have the model propose a correction to the last cell that failed, or repair a kept one."""
    failed = notebook.parts.cells.last_failure()
    if failed is None:  # which is no failure, so that Run All gets past a %fix that has worked
        view.show(hint("No cell has failed. Run `%fix` after an error, or ask with `%ask`."))
        return
    if notebook.broken and notebook.broken.source == failed.source:
        repair(notebook, view, notebook.broken, words, yes=yes)
        notebook.parts.cells.failed = None
        return
    if read_magic_cell(failed.source) and not _is_plain_python(failed.source):
        view.show(hint("The cell that failed has been repaired or run since. Run it again."))
        return
    require_within_limit(words, "guidance")
    notebook.being_fixed = failed
    edits: list[CellEdit] = []

    def note_edits(event: Event) -> None:
        if isinstance(event, EditsProposed):
            edits.extend(event.edits)

    start = RunStarted("fix", question="Look into the cell that failed")
    with notebook.run(start, view, allow_all=yes) as run, notebook.state.events.read_by(note_edits):
        fix_cell(run, failed, words)
    if not edits:
        view.show(hint("The model proposed no change. `%fix` with more words asks again."))
    notebook.shown.run = done = notebook.last_run()
    if not all(statement.only_reads for statement in done.statements):
        view.show(bar("The code that ran here is not kept, so Run All does without it.", "warn"))
    if view.screen.is_terminal and edits and not any(edit.problem for edit in edits):
        notebook.shell.set_next_input("\n".join(e.text for e in edits if e.kind == "code"))


def _broken_off_question(notebook: Notebook) -> RunRecord | None:
    """Return the last run, if it stopped short on a question. The next takes in its code."""
    last = notebook.history.latest()
    if not (last and last.question and last.cell) or last.finished or last.undo or last.replays:
        return None
    return last if notebook.history.still_stands(last) else None


def _is_plain_python(source: str) -> bool:
    try:
        read_work_cell(source)
    except Damage:
        return is_commented(source)
    return False
