"""Replace the conversation with a summary, at the price of one cache miss."""

from ...agent.dialogue import compact, open_prefix
from ...app.notebook import Notebook
from ...core.errors import GoalPlanError
from ...core.events import RunStarted
from ...ui.run_view import RunView


def run(notebook: Notebook, view: RunView, line: str) -> None:
    if line.strip():
        raise GoalPlanError("%goalplan compact takes nothing after it.")
    if not notebook.state.conversations["agent"].messages:
        raise GoalPlanError("There is nothing to compact: the conversation is empty.")
    with notebook.run(RunStarted("compact"), view) as active:
        open_prefix(active, "agent")
        compact(active)
