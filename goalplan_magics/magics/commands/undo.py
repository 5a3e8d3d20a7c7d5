"""Put the variables back as before the last work: [--yes], or --clear to free its copies."""

from ...core.errors import GoalPlanError
from ...variables.undo.wording import later_changes
from ...views.controls.consent import ask_yes_or_no
from ...views.output.blocks import note
from ...views.run_view import RunView
from ..flags import read_arguments
from ..notebook import Notebook


def run(notebook: Notebook, view: RunView, line: str) -> None:
    arguments, undo = read_arguments(line, ["yes", "clear"]), notebook.parts.undo
    if arguments.prose:
        raise GoalPlanError(
            "%goalplan undo takes no words: it undoes the last plan or goal, whole."
        )
    if "clear" in arguments:
        undo.forget()
        view.show(note("Undo has let go of its copies. The runs so far can no longer be undone."))
        return
    if "yes" not in arguments and (names := undo.changed_since_run()):
        _confirm(notebook, view, later_changes(names))
    view.show(notebook.undo())


def _confirm(notebook: Notebook, view: RunView, problem: str) -> None:
    with notebook.stop.listening():
        agreed = ask_yes_or_no(view.screen, notebook.stop, f"{problem} Go ahead?")
    if not agreed:
        raise GoalPlanError(f"{problem}\nNothing is undone. Add --yes to go ahead.")
