"""`%ask` and `%fix`."""

from ..core.agent.asking import fix_cell
from ..core.errors import GoalPlanError
from ..core.events import RunStarted
from ..core.limits import require_within_limit
from ..magic_names import read_magic_cell
from ..views.cards.fix import fix_card
from ..views.output.blocks import bar, hint
from ..views.run_view import RunView
from .flags import read_arguments
from .keeping import enter, keeping, offer_buttons, read_cell
from .kept import run_kept
from .notebook import Notebook
from .plans import plan_magic
from .runs import WorkRequest, broken_off_question, run_question


def ask_magic(notebook: Notebook, view: RunView, line: str, body: str) -> None:
    arguments = read_arguments(line, ["yes", "fresh", "repair"])
    cell = read_cell(notebook, view.screen, "%%ask", line, body)
    if not (question := cell.prose.strip()):
        raise GoalPlanError("Say what to ask, as in: %ask which columns have missing values?")
    if not cell.part and notebook.state.task_in_question:
        plan_magic(notebook, view, "", question)  # the answer gets a plan, and nothing runs
        return
    request = WorkRequest(notebook, view, enter(notebook, view.screen, cell), arguments)
    if not cell.part:
        notebook.parts.cell_writer.move_missed_run(request.target)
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
    if read_magic_cell(failed.source):
        view.show(hint("The cell that failed has been repaired or run since. Run it again."))
        return
    require_within_limit(arguments.prose, "guidance")
    start = RunStarted("fix", question="Look into the cell that failed")
    with notebook.run(start, view, allow_all="yes" in arguments) as run:
        correction = fix_cell(run, failed.source, failed.error, arguments.prose)
    view.show(fix_card(failed, correction))
    done = notebook.history.latest()
    assert done
    if not all(statement.only_reads for statement in done.statements):
        view.show(bar("The code that ran here is not kept, so Run All does without it.", "warn"))
    if view.screen.is_terminal and correction.cell and not correction.problem:
        notebook.shell.set_next_input(correction.cell)
    if view.screen.is_live:
        offer_buttons(notebook, view.screen, None, done)
