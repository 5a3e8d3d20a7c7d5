"""`%ask` and `%fix`."""

from ..agent.asking import fix_cell
from ..core.errors import GoalPlanError, require_within_limit
from ..core.events import EditsProposed, Event, RunStarted
from ..core.workspace import CellEdit
from ..keep.cell import read_work_cell
from ..keep.kept_format import Damage
from ..magic_names import is_commented, read_magic_cell
from ..magics.flags import read_arguments
from ..ui.blocks import bar, hint
from ..ui.run_view import RunView
from .keeping import enter, keeping, offer_buttons, read_cell, read_flags
from .kept import run_kept
from .notebook import Notebook
from .runs import WorkRequest, broken_off_question, run_question


def ask_magic(notebook: Notebook, view: RunView, line: str, body: str) -> None:
    arguments = read_flags(view.screen, line, ["yes"])
    cell = read_cell(notebook, view.screen, "%%ask", line, body)
    if not cell.prose.strip():
        raise GoalPlanError("Say what to ask, as in: %ask which columns have missing values?")
    request = WorkRequest(notebook, view, enter(notebook, view.screen, cell), arguments)
    if not request.target.part:
        notebook.parts.cell_writer.claim_button_work(request.target)
    with keeping(notebook, view, request.target):
        if not run_kept(request):
            run_question(request, broken_off_question(notebook))


def fix_magic(notebook: Notebook, view: RunView, line: str) -> None:
    arguments, failed = read_arguments(line, ["yes"]), notebook.parts.cells.last_failure()
    if failed is None:  # which is no failure, so that Run All gets past a %fix that has worked
        view.show(hint("No cell has failed. Run `%fix` after an error, or ask with `%ask`."))
        return
    if repair := notebook.repairs.get(failed.source):
        repair(notebook, view, arguments)
        notebook.parts.cells.failed = None
        return
    if read_magic_cell(failed.source) and not _is_plain_python(failed.source):
        view.show(hint("The cell that failed has been repaired or run since. Run it again."))
        return
    require_within_limit(arguments.prose, "guidance")
    start = RunStarted("fix", question="Look into the cell that failed")
    notebook.being_fixed, edits = failed, list[CellEdit]()

    def note_edits(event: Event) -> None:
        edits.extend(event.edits if isinstance(event, EditsProposed) else ())

    with (
        notebook.run(start, view, allow_all="yes" in arguments) as run,
        run.state.events.read_by(note_edits),
    ):
        fix_cell(run, failed, arguments.prose)
    if not edits:
        view.show(hint("The model proposed no change. `%fix` with more words asks again."))
    done = notebook.history.latest()
    assert done
    if not all(statement.only_reads for statement in done.statements):
        view.show(bar("The code that ran here is not kept, so Run All does without it.", "warn"))
    if view.screen.is_terminal and edits and not any(edit.problem for edit in edits):
        notebook.shell.set_next_input("\n".join(e.text for e in edits if e.kind == "code"))
    if view.screen.is_live:
        offer_buttons(notebook, view.screen, None, done)


def _is_plain_python(source: str) -> bool:
    try:
        read_work_cell(source)
    except Damage:
        return is_commented(source)
    return False
