"""Asking for the tidy version of kept code. No code runs here."""

from ..core.events import AgentSaid
from ..core.fences import split_python
from ..core.run import Run
from .actions import Proposal, Reading
from .dialogue import give_result
from .looking import ask_with_looks


def ask_for_code(run: Run, text: str) -> str:
    """The first piece of code in the reply to `text`. Empty if it has none."""
    reading = ask_with_looks(run, "agent", "work", text)
    prose, blocks = split_python(reading.prose)
    reading = Reading(prose, (*reading.actions, *map(Proposal, blocks)))
    if not reading.actions:
        reading = run.policy("agent").take_code(reading, lambda _: False, is_first=True)
    run.emit(AgentSaid(reading.prose))
    for action in reading.actions:
        if isinstance(action, Proposal):
            if action.call_id:
                give_result(run, "agent", action.call_id, "Taken as the tidy version.")
            return action.code
    return ""
