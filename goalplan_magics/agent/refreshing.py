"""Asking a model to rewrite kept work: its answer for Refresh, and its code for Tidy.

None of the model's code runs here.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..core.answers import Said, unshown_numbers
from ..core.errors import GoalPlanError, ModelError
from ..core.events import AgentSaid
from ..core.history import RunRecord
from ..core.look import Look, LookError
from ..core.markdown import split_python
from ..core.run import Run
from ..core.text import head_and_tail, paragraphs
from . import prompts
from .actions import Proposal, Reading
from .consent import permit
from .dialogue import ask_with_looks
from .looking import look_result

_IN_WORDS = "Answer in words, from the results above."


def require_looks_allowed(run: Run) -> None:
    """Fail a Refresh in which a model was kept from seeing the new results."""
    if run.consent.denied_looks:
        raise GoalPlanError(
            "Not refreshed: the model was not allowed to look at the new results. "
            "The cell is as it was.\n"
            "Allow the look, add --yes, or share what it needs with %goalplan share."
        )


def new_results(run: Run, replayed: RunRecord, looks: Sequence[Look]) -> list[str]:
    """Make the answer's looks again, if that is allowed. Returns what is to be told of each."""
    needs = {}
    for look in [*(asked.kept.look for asked in replayed.answer.queries), *looks]:
        with suppress(LookError):  # its only result is that error, which tells of no value
            needs[look] = (
                run.services.looker.needs(look, run.sharing) if run.services.looker else frozenset()
            )
    with suppress(LookError):  # one yes covers them all
        permit(run, "agent", needs)
    told = []
    for look in looks:
        require_looks_allowed(run)
        told.append(look_result(run, "agent", look))
    require_looks_allowed(run)
    return told


def ask_for_answer(
    run: Run, replayed: RunRecord, task: str, old: str, looked: Sequence[str]
) -> Said:
    """Ask for the answer that takes the place of `old`. `looked` comes from `new_results`."""
    run.tell_notebook_changes()
    for result in looked:
        run.give_result("agent", "", result)
    request = prompts.refresh_request(task, _in_order(run, replayed), old)
    for text in (request, _IN_WORDS):
        reading = ask_with_looks(run, "agent", "work", text)
        require_looks_allowed(run)
        answer, blocks = split_python(reading.prose)
        if answer and not (blocks or reading.actions):
            # The old answer is in the request, and shows nothing.
            told = [
                replace(message, content=message.content.replace(run.redact(old), ""))
                for message in run.state.conversations["agent"].messages
            ]
            said = Said(answer, unshown_numbers(answer, told))
            run.emit(AgentSaid(*said))
            return said
    raise ModelError("The model wrote code twice, and no answer. The cell is as it was.")


def _in_order(run: Run, replayed: RunRecord) -> str:
    """Write out each query and each piece of code, with what it has just given."""
    limit = run.output_limit("agent")

    def shown(language: str, source: str, output: str) -> str:
        source, output = (head_and_tail(run.redact(text), limit) for text in (source, output))
        return f"```{language}\n{source}\n```\nOutput:\n{output or '(none)'}"

    code = [piece for piece in replayed.pieces if piece.code]
    results = []
    for asked in replayed.answer.queries:
        place = f"On {run.redact(asked.kept.source)}:\n" if asked.kept.source else ""
        results.append((asked.after, place + shown("sql", asked.kept.sql, asked.result.text)))
    results += [(n, shown("python", piece.code, piece.shown)) for n, piece in enumerate(code)]
    return paragraphs(*(text for _, text in sorted(results, key=lambda pair: pair[0])))


def ask_for_code(run: Run, text: str) -> str:
    """Send `text`, and return the first piece of code in the reply, or "" if it has none."""
    reading = ask_with_looks(run, "agent", "work", text)
    prose, blocks = split_python(reading.prose)
    reading = Reading(prose, (*reading.actions, *map(Proposal, blocks)))
    if not reading.actions:
        reading = run.policy("agent").take_code(reading, lambda _: False, is_first=True)
    run.emit(AgentSaid(reading.prose))
    for action in reading.actions:
        if isinstance(action, Proposal):
            if action.call_id:
                run.give_result("agent", action.call_id, "Taken as the tidy version.")
            return action.code
    return ""
