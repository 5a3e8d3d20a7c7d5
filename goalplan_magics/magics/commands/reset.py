"""Start afresh: no conversation, plan or goals. Variables stay."""

from ...app.notebook import Notebook
from ...core.errors import GoalPlanError
from ...ui.blocks import note
from ...ui.run_view import RunView


def run(notebook: Notebook, view: RunView, line: str) -> None:
    if line.strip():
        raise GoalPlanError("%goalplan reset takes nothing after it.")
    notebook.session.reset()
    view.show(
        note("The conversation, plan and goals are cleared. The next request starts a new prefix.")
    )
