"""Show what the model is sent, or set it to a list of those words, to all or to off."""

from ...app.notebook import Notebook
from ...core.sharing import SHARE_WORDS, Allowed, read_share
from ...settings import current_settings
from ...ui.blocks import bar, hint, note, preformatted
from ...ui.run_view import RunView


def run(notebook: Notebook, view: RunView, line: str) -> None:
    shared = read_share(line or current_settings().share)
    if line:
        notebook.share(shared)
        notebook.session.allowed.clear()
    rows = (
        f"{word:<9} {'shared' if word in shared else 'not shared':<11} {sends}"
        for word, sends in SHARE_WORDS.items()
    )
    view.show(preformatted("\n".join(rows)))
    if allowed := _in_words(notebook.session.allowed):
        view.show(note(f"You have allowed {allowed}. Setting the list ends that."))
    if shared & {"outputs", "figures"}:
        view.show(hint("Your cells' outputs and plots are sent from the next cell that you run."))
    if "notes" in shared and view.screen.is_terminal:
        view.show(bar("There is no notebook here, so there are no notes to send.", "warn"))
    view.show(hint("`%goalplan share values,figures` sets the list. What was sent stays sent."))


def _in_words(allowed: Allowed) -> str:
    labelled = {host for host, is_allowed in allowed.labels.items() if is_allowed}
    granted = {
        "all looks for": allowed.hosts,
        "column labels for": labelled - allowed.hosts,
        "queries on": allowed.databases,
    }
    return "; ".join(f"{what} {', '.join(sorted(to))}" for what, to in granted.items() if to)
