"""`%ask` and `%fix`: one turn of the conversation, with no plan and no judge."""

from dataclasses import dataclass

from ..conversation import prompts
from ..errors import StoppedShort
from ..events import AgentSaid
from ..fences import find_fences
from ..goals.hidden_checks import PLACEHOLDER
from ..looks.mentions import attach_mentions
from ..run import Run
from ..text import MASK, head_and_tail, paragraphs
from .restoring import restored
from .stopping import answer_question
from .turn import Blocks, work_turn

_CELL_CHARS = 12_000
_KEEP_PLACEHOLDERS = f"In the cell below, keep each `{PLACEHOLDER}` line where it is."


@dataclass(frozen=True)
class Correction:
    cell: str = ""  # empty if the model gave none
    problem: str = ""  # why it must not replace the user's cell as it stands


def ask_agent(run: Run, words: str, *, goes_on: bool = False) -> None:
    """With `goes_on`, the turn was broken off, and `words` may be empty."""
    attach_mentions(run, words)
    if answer_question(run.state, words):
        text = ""
    elif goes_on:
        text = prompts.user_words(words) or prompts.GO_ON
    else:
        text = prompts.ask_request(words)
    _turn(run, text)


def fix_cell(run: Run, cell: str, error: str, words: str) -> Correction:
    redacted, hidden = run.redact(cell), run.redactor.hidden_spans(cell)
    shown = head_and_tail(redacted, min(_CELL_CHARS, 2 * run.output_limit("agent")))
    traceback = head_and_tail(run.redact(error), run.output_limit("agent") // 2)
    attach_mentions(run, words)
    request = prompts.fix_request(shown, traceback, words)
    said = _turn(run, paragraphs(_KEEP_PLACEHOLDERS if hidden else "", request), blocks="text")
    blocks = [f for f in find_fences(said) if f.closed and f.code.strip()]
    blocks = [f for f in blocks if f.is_python] or [f for f in blocks if not f.language]
    corrected = restored(blocks[-1].code, cell, hidden, run.redactor.mask) if blocks else ""
    if shown != redacted:
        return Correction(corrected, "Your cell is long, and the model saw only its two ends.")
    if MASK in corrected and MASK not in cell:
        return Correction(corrected, f"It has {MASK} where your cell has a secret.")
    return Correction(corrected)


def _turn(run: Run, text: str, *, blocks: Blocks = "answer") -> str:
    end = work_turn(run, text, blocks=blocks)
    if end.cut_short:
        raise StoppedShort(end.cut_short, "cut short")
    if end.stop and end.stop.words not in end.said:
        # A question back is this turn's answer, and the next %ask replies to it.
        run.emit(AgentSaid(str(end.stop)))
    return end.said
