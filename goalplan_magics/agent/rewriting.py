"""Asking for the tidy version of kept code, or for an answer on new results. No code runs here."""

from collections.abc import Sequence
from dataclasses import replace

from ..core.errors import ModelError
from ..core.events import AgentSaid
from ..core.fences import split_python
from ..core.look import Look
from ..core.run import Run
from ..core.text import head_and_tail, paragraphs
from ..core.work import KeptPart, Piece
from . import prompts
from .actions import Proposal, Reading
from .dialogue import give_result
from .looking import ask_with_looks, make_look
from .unshown_numbers import unshown_numbers

_IN_WORDS = "Answer in words, from the results above."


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


def ask_for_answer(
    run: Run, task: str, part: KeptPart, ran: Sequence[Piece], looks: Sequence[Look]
) -> tuple[str, tuple[str, ...]]:
    """The new answer, and its numbers that nothing showed. `ran` is the code as it has just run."""
    limit = run.output_limit("agent")
    results = (
        f"```python\n{head_and_tail(run.redact(piece.code), limit)}\n```\nOutput:\n"
        + (head_and_tail(run.redact(piece.shown), limit) or "(none)")
        for piece in ran
        if piece.code
    )
    run.tell_notebook_changes()
    for look in looks:
        make_look(run, "agent", look)
    request = prompts.refresh_request(task, paragraphs(*results), part.answer)
    for text in (request, _IN_WORDS):
        reading = ask_with_looks(run, "agent", "work", text)
        answer, blocks = split_python(reading.prose)
        if answer and not (blocks or reading.actions):
            # The old answer is in the request, and shows nothing.
            told = [
                replace(message, content=message.content.replace(run.redact(part.answer), ""))
                for message in run.state.conversations["agent"].messages
            ]
            unshown = unshown_numbers(answer, told)
            run.emit(AgentSaid(answer, unshown))
            return answer, unshown
    raise ModelError("The model wrote code twice, and no answer. The cell is as it was.")
