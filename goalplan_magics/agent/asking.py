"""The requests that have no plan and no judge: `%ask`, `%fix`, Refresh and Tidy."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..analysis.dependents import feeding
from ..core.answers import Said, unshown_numbers
from ..core.errors import GoalPlanError, ModelError, StoppedShort
from ..core.events import AgentSaid
from ..core.history import RunRecord
from ..core.look import Look, LookError
from ..core.markdown import split_python
from ..core.run import Run
from ..core.text import head_and_tail, paragraphs
from ..core.workspace import FailedCell, PageCell
from ..goals.hidden_checks import PLACEHOLDER
from . import prompts
from .actions import Proposal, Reading, answer_question
from .cell_edits import cell_language
from .consent import permit
from .dialogue import ask_with_looks
from .looking import attach_mentions, look_result
from .turn import AgentTurn, Kind

_CELL_CHARS = 12_000
_MOST_SUSPECTS, _SUSPECT_CHARS = 5, 1500


def ask_agent(run: Run, words: str, *, goes_on: bool = False) -> None:
    """Put a question to the agent. With `goes_on`, its turn was broken off and goes on."""
    run.note_sent(words)
    attach_mentions(run, words)
    # A question that a plan or goal has asked is answered only through that work.
    if not run.state.work_in_question and answer_question(run.state, words):
        text = ""
    elif goes_on:
        text = prompts.user_words(words) or prompts.GO_ON
    else:
        text = prompts.ask_request(words)
    _take_turn(run, "answer", text)


def fix_cell(run: Run, failed: FailedCell, words: str) -> None:
    """Ask the agent for an edit that mends a failed cell, or a cell that it depends on."""
    run.note_sent(words)
    attach_mentions(run, words)
    _take_turn(run, "fix", _fix_request(run, failed, words))


def _take_turn(run: Run, kind: Kind, text: str) -> None:
    end = AgentTurn(run, kind).take(text)
    if end.cut_short:
        raise StoppedShort(end.cut_short, "cut short")
    if end.stop and end.stop.words not in end.said:
        # A question back is this turn's answer, and the next %ask replies to it.
        run.emit(AgentSaid(str(end.stop)))
    end.require_repaired(run)


def suspect(run: Run, failed: FailedCell, *, is_kept: bool = False) -> PageCell:
    """Let this run's code blocks correct the failed cell, or a cell that it depends on.

    Returns the failed cell as it reads now. A kept cell is mended by running code, so with
    `is_kept` only the cells above it can be corrected.
    """
    page = run.services.looker.cells() if run.services.looker else []
    by_text = (n for n, cell in enumerate(page) if cell.source.strip() == failed.source.strip())
    by_id = (n for n, cell in enumerate(page) if cell.id == failed.cell_id)
    position = next(by_id, max(by_text, default=len(page)))
    page = page if position < len(page) else [*page, PageCell("failed", "code", failed.source)]
    above = shared_cells_feeding(run, page, position)[:_MOST_SUSPECTS]
    edits = run.turn.edits
    edits.page, edits.failed = page, page[position]
    edits.suspects = above if is_kept else [page[position], *above]
    edits.note_read(edits.suspects)
    return page[position]


def shared_cells_feeding(run: Run, page: list[PageCell], position: int) -> list[PageCell]:
    """List the cells that the one at `position` depends on and a model may see, nearest first."""
    sources = [cell.source if cell.kind == "code" else "" for cell in page]
    above = (page[n] for n in feeding(sources, position))
    shares_all = "history" in run.sharing.words
    return [cell for cell in above if shares_all or (run.sharing.cells and cell.ran_since_load)]


def _fix_request(run: Run, failed: FailedCell, words: str) -> str:
    cell, limit = suspect(run, failed), run.output_limit("agent")
    run.turn.edits.expects_one = True
    shown = head_and_tail(run.redact(cell.source), min(_CELL_CHARS, 2 * limit))
    run.note_sent(shown)
    error = run.without_labels(failed.error, shown)
    has_changed = cell.source.strip() != failed.source.strip()
    keep_hidden = f"In the cell below, keep each `{PLACEHOLDER}` line where it is."
    return paragraphs(
        keep_hidden if PLACEHOLDER in shown else "",
        prompts.failed_cell(shown, cell_language(cell), has_changed=has_changed),
        f"The error:\n{head_and_tail(run.redact(error), limit // 2)}",
        cells_above(run),
        prompts.fix_order(cell.id if run.policy("agent").may_look else ""),
        prompts.user_words(words),
    )


def cells_above(run: Run) -> str:
    """Quote the cells that the failed one depends on, with ids, for a model that can edit them."""
    above = [cell for cell in run.turn.edits.suspects if cell is not run.turn.edits.failed]
    if not (above and run.policy("agent").may_look):
        return ""
    listed = (
        f"Cell {cell.id}:\n```python\n{head_and_tail(run.redact(cell.source), _SUSPECT_CHARS)}\n```"
        for cell in reversed(above)
    )
    return "\n".join([prompts.CELLS_ABOVE, *listed])


# Refresh and Tidy ask for kept work to be written again. None of the model's code runs for them.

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
