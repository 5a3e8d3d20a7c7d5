"""`%ask` and `%fix`: one turn of the conversation, with no plan and no judge."""

from ..core.edits.fixing import FailedCell, fix_request
from ..core.errors import StoppedShort
from ..core.events import AgentSaid
from ..core.run import Run
from . import prompts
from .mentions import attach_mentions
from .stopping import answer_question
from .turn import Blocks, work_turn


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


def fix_cell(run: Run, failed: FailedCell, words: str) -> None:
    attach_mentions(run, words)
    _turn(run, fix_request(run, failed, words), blocks="text")


def _turn(run: Run, text: str, *, blocks: Blocks = "answer") -> None:
    end = work_turn(run, text, blocks=blocks)
    if end.cut_short:
        raise StoppedShort(end.cut_short, "cut short")
    if end.stop and end.stop.words not in end.said:
        # A question back is this turn's answer, and the next %ask replies to it.
        run.emit(AgentSaid(str(end.stop)))
