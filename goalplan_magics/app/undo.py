"""Undo: putting the variables back as they were before the last work."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress

from ..analysis.outside import outside_of
from ..analysis.source import statements_in
from ..core.errors import GoalPlanError
from ..core.work import KeptPart
from ..keep.kept_format import text_id
from ..ui.blocks import Block, note
from ..ui.cards.kept import undo_report
from ..ui.consent import ask_yes_or_no
from ..ui.run_view import RunView
from ..ui.screen import Screen
from ..variables.reports import later_changes
from .cells import can_write_cells, write_running_cell
from .notebook import Notebook

_UNDO_LINE = re.compile(r"^%goalplan[ \t]+undo\b.*", re.MULTILINE)
_KEPT_WORK = "The last work is kept code, and this cell may have been written for other work."


def undo(notebook: Notebook, view: RunView, *, yes: bool = False) -> None:
    """Undo the last work, and rewrite the running cell so that Run All undoes no other."""
    if not yes:
        problems = _later_changes(notebook)
        part = _last_kept_work(notebook)
        if part and part.ending != "undone":
            problems.append(_KEPT_WORK)
        _confirm(notebook, view, problems)
    ids = [_code_id(part) for part in _parts_that_stay(notebook)]
    view.show(take_back(notebook))
    _rewrite_line(notebook, view.screen, ids)


def undo_again(notebook: Notebook, view: RunView, ids: Sequence[str], *, yes: bool = False) -> None:
    """Take back the kept code with these ids, and no other work."""
    left = list(ids)
    while (part := _last_kept_work(notebook)) and _code_id(part) in left:
        left.remove(_code_id(part))
        if not yes:
            _confirm(notebook, view, _later_changes(notebook))
        view.show(take_back(notebook))
    if len(left) == len(ids):
        words = "The work that this cell undid is not the last to have run, so nothing is undone."
        view.show(note(f"{words} To undo other work, take --of off the line."))


def free_copies(notebook: Notebook, view: RunView) -> None:
    notebook.parts.undo.forget()
    view.show(note("Undo has let go of its copies. The runs so far can no longer be undone."))


def take_back(notebook: Notebook) -> Block:
    """Undo the last work with no question, and return the report. The button asks by itself."""
    notebook.session.require_idle()
    runs, still_kept = notebook.parts.undo.next_runs(), bool(_parts_that_stay(notebook))
    statements = (statement for run in runs for statement in run.statements)
    outside = outside_of(statements, notebook.shell.user_ns)
    for failure in (failure for run in runs for failure in run.failures):
        outside |= failure.ran.outside  # that of the statement that raised
    return undo_report(notebook.parts.undo.undo(), outside, still_kept=still_kept)


def _parts_that_stay(notebook: Notebook) -> list[KeptPart]:
    """List the kept parts that the next undo goes back over, and cannot take out of a cell."""
    cell_writer, runs = notebook.parts.cell_writer, notebook.parts.undo.next_runs()
    if runs and runs[0].replays:
        return [runs[0].replays] if runs[0].pieces else []
    targets = filter(None, map(cell_writer.target, dict.fromkeys(run.cell for run in runs)))
    stuck = (each for each in targets if not cell_writer.follows_by_itself(each))
    return [each.held for each in stuck if each.held and each.holds_code]


def _last_kept_work(notebook: Notebook) -> KeptPart | None:
    """Return the kept part that undo would take back next, if it is one."""
    with suppress(GoalPlanError):
        for run in notebook.parts.undo.next_runs()[:1]:
            return run.replays
    return None


def _code_id(part: KeptPart) -> str:
    """Name a part by its code, in a way that a formatter does not change."""
    statements = (node for piece in part.pieces for node in statements_in(piece.code))
    return text_id("\n".join(map(ast.unparse, statements)))


def _rewrite_line(notebook: Notebook, screen: Screen, ids: list[str]) -> None:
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
