"""Chart what each request read from cache, and explain each miss: [--all], or --clear."""

from ...app.notebook import Notebook
from ...core.errors import GoalPlanError
from ...settings import current_settings, is_local
from ...ui.blocks import note
from ...ui.run_view import RunView
from ..flags import read_arguments


def run(notebook: Notebook, view: RunView, line: str) -> None:
    from ...ui.charts import ledger_chart

    arguments = read_arguments(line, ["all", "clear"])
    if arguments.prose:
        raise GoalPlanError("%goalplan cache takes nothing after it but --all or --clear.")
    if "clear" in arguments:
        view.show(note(_clear(notebook)))
    else:
        view.show(ledger_chart(notebook.session.recorder.entries, everything="all" in arguments))


def _clear(notebook: Notebook) -> str:
    from ...models.local.model import LocalModel

    session, settings = notebook.session, current_settings()
    session.require_idle()
    session.recorder.clear()
    if not is_local(settings.model):
        return "The ledger is empty. The server keeps its cache."
    model = session.models.model(settings, "agent")
    assert isinstance(model, LocalModel)
    model.empty_cache()
    return "The ledger is empty, and so is the embedded model's cache."
