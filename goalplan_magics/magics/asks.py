"""`%ask` and `%fix`."""

from ..core.agent.asking import fix_cell
from ..core.errors import GoalPlanError
from ..core.events import RunStarted
from ..core.history import RunRecord
from ..core.limits import require_within_limit
from ..core.plans import planning
from ..magic_names import as_prose, read_magic_cell
from ..views.cards.fix import fix_card
from ..views.output.blocks import bar, hint
from ..views.run_view import RunView
from .flags import Arguments, read_arguments
from .keeping import enter, keeping, offer_buttons, read_cell, target_for_button
from .kept import run_kept
from .notebook import Notebook
from .plans import plan_magic
from .runs import WorkRequest, run_question


def ask_magic(notebook: Notebook, view: RunView, line: str, body: str) -> None:
    arguments = read_arguments(line, ["yes", "fresh", "repair"])
    cell = read_cell(notebook, view.screen, "%%ask", line, body)
    if not (question := cell.prose.strip()):
        raise GoalPlanError("Say what to ask, as in: %ask which columns have missing values?")
    if not cell.part and planning.task_in_question(notebook.state):
        plan_magic(notebook, view, "", question)  # the answer gets a plan, and nothing runs
        return
    request = WorkRequest(notebook, view, enter(notebook, view.screen, cell), arguments)
    if not cell.part:
        notebook.parts.cell_writer.move_missed_run(request.target)
    with keeping(notebook, view, request.target):
        if not run_kept(request):
            run_question(request, _broken_off(notebook))


def follow_up(notebook: Notebook, view: RunView, words: str) -> None:
    link, last = notebook.parts.link, notebook.history.latest()
    if link.is_present:
        cells = link.cells_since(last) if last else []
        link.run_below(view.screen, cells, f"%ask {as_prose(words)}")
    else:
        view.show(bar(words, "info"))
        ask_magic(notebook, view, as_prose(words), "")


def go_on_from_box(notebook: Notebook, view: RunView, words: str) -> None:
    earlier = _broken_off(notebook)
    cell = read_cell(notebook, view.screen, "%%ask", as_prose(words) or "go on", "")
    if target := target_for_button(notebook, view, earlier, cell):
        with keeping(notebook, view, target):
            run_question(WorkRequest(notebook, view, target, Arguments({}, ""), words), earlier)


def _broken_off(notebook: Notebook) -> RunRecord | None:
    """The last run, if it was on a question and stopped short. The next one takes in its code."""
    history = notebook.history
    last = history.latest()
    is_open = last and last.question and not (last.finished or last.undo or last.replays)
    return last if last and is_open and last.cell and history.still_stands(last) else None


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
