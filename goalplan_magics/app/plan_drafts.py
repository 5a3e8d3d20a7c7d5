"""Saving what the user has typed into a plan's editor, before the plan is used."""

from ..core.errors import GoalPlanError
from ..plans import planning
from ..ui.blocks import note
from ..ui.plan_view import PlanView
from ..ui.run_view import RunView
from .notebook import Notebook


def save_open_edit(notebook: Notebook, view: RunView) -> bool:
    """What was typed in the editor is the plan that the user sees. True if there was any."""
    shown = [each for each in notebook.open_views if isinstance(each, PlanView)]
    drafts = {draft for each in shown if (draft := each.draft) is not None}
    if len(drafts) > 1 or not all(map(str.strip, drafts)):
        raise GoalPlanError("The plan is open in its editor, so nothing ran. Save or Cancel there.")
    if saved := bool(drafts) and planning.edit_plan(notebook.state, drafts.pop()):
        view.show(note("The plan was open in its editor. Your changes are saved."))
    return saved
