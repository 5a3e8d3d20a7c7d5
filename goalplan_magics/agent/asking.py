"""`%ask` and `%fix`: one turn of the conversation, with no plan and no judge."""

from ..analysis.dependents import feeding
from ..core.errors import StoppedShort
from ..core.events import AgentSaid
from ..core.run import Run
from ..core.text import head_and_tail, paragraphs
from ..core.workspace import FailedCell, PageCell
from ..goals.hidden_checks import PLACEHOLDER
from . import prompts
from .cell_edits import cell_language
from .looking import attach_mentions
from .stopping import answer_question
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
