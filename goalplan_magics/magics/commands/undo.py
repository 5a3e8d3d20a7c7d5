"""Put the variables back as before the last work: [--yes], or --clear to free its copies."""

import ast
import re
from contextlib import suppress

from ...analysis.source import statements_in
from ...app.keeping import can_write_cells, write_running_cell
from ...app.notebook import Notebook
from ...core.errors import GoalPlanError
from ...core.work import KeptPart
from ...keep.kept_format import text_id
from ...ui.blocks import note
from ...ui.consent import ask_yes_or_no
from ...ui.run_view import RunView
from ...ui.screen import Screen
from ...variables.reports import later_changes
from ..flags import read_arguments

_UNDO_LINE = re.compile(r"^%goalplan[ \t]+undo\b.*", re.MULTILINE)
_KEPT_WORK = "The last work is kept code, and this cell may have been written for other work."


def run(notebook: Notebook, view: RunView, line: str) -> None:
    arguments, undo = read_arguments(line, ["yes", "clear"], ["of"]), notebook.parts.undo
    if arguments.prose:
        raise GoalPlanError(
            "%goalplan undo takes no words: it undoes the last plan or goal, whole."
        )
    if "clear" in arguments:
        undo.forget()
        view.show(note("Undo has let go of its copies. The runs so far can no longer be undone."))
        return
    if "of" in arguments:
        _undo_again(notebook, view, arguments.flags["of"].split(","), asks="yes" not in arguments)
        return
    if "yes" not in arguments:
        problems = _later_changes(notebook)
        if (part := _last_kept_work(notebook)) and part.ending != "undone":
            problems.append(_KEPT_WORK)
        _confirm(notebook, view, problems)
    ids = [_code_id(part) for part in notebook.parts_beyond_undo()]
    view.show(notebook.undo())
    _pin(notebook, view.screen, ids)


def _undo_again(notebook: Notebook, view: RunView, ids: list[str], *, asks: bool) -> None:
    """Take back the kept code with these ids, and no other work."""
    is_undone = False
    while (part := _last_kept_work(notebook)) and _code_id(part) in ids:
        ids.remove(_code_id(part))
        _confirm(notebook, view, _later_changes(notebook) if asks else [])
        view.show(notebook.undo())
        is_undone = True
    if not is_undone:
        words = "The work that this cell undid is not the last to have run, so nothing is undone."
        view.show(note(f"{words} To undo other work, take --of off the line."))


def _last_kept_work(notebook: Notebook) -> KeptPart | None:
    """Give the kept part that undo would take back next, if it is one."""
    with suppress(GoalPlanError):
        for run in notebook.parts.undo.next_runs()[:1]:
            return run.replays
    return None


def _code_id(part: KeptPart) -> str:
    """Name a part by its code, in a way that a formatter does not change."""
    statements = (node for piece in part.pieces for node in statements_in(piece.code))
    return text_id("\n".join(map(ast.unparse, statements)))


def _pin(notebook: Notebook, screen: Screen, ids: list[str]) -> None:
    """Rewrite the line, so that Run All repeats only what is left of this undo."""
    if not can_write_cells(screen) or len(_UNDO_LINE.findall(screen.source)) != 1:
        return
    rewritten = rf"\g<0> --of {','.join(ids)}" if ids else r"# \g<0>  (done, and not repeated)"
    write_running_cell(notebook, _UNDO_LINE.sub(rewritten, screen.source))


def _later_changes(notebook: Notebook) -> list[str]:
    names = notebook.parts.undo.changed_since_run()
    return [later_changes(names)] if names else []


def _confirm(notebook: Notebook, view: RunView, problems: list[str]) -> None:
    if not (problem := " ".join(problems)):
        return
    with notebook.stop.listening():
        agreed = ask_yes_or_no(view.screen, notebook.stop, f"{problem} Go ahead?")
    if not agreed:
        raise GoalPlanError(f"{problem}\nNothing is undone. Add --yes to go ahead.")
