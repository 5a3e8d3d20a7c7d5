"""`%ask` and `%fix`: one turn of the conversation, with no plan and no judge."""

from ..core.errors import StoppedShort
from ..core.events import AgentSaid
from ..core.run import Run
from ..core.state import ScopeState
from . import prompts
from .edits.fixing import FailedCell, fix_request
from .mentions import attach_mentions
from .stopping import answer_question
from .turn import AgentTurn, Kind


def ask_agent(run: Run, words: str, *, goes_on: bool = False) -> None:
    """Put a question to the agent. With `goes_on`, its turn was broken off and goes on."""
    run.note_sent(words)
    attach_mentions(run, words)
    if not _other_work_has_asked(run.state) and answer_question(run.state, words):
        text = ""
    elif goes_on:
        text = prompts.user_words(words) or prompts.GO_ON
    else:
        text = prompts.ask_request(words)
    _turn(run, "answer", text)


def fix_cell(run: Run, failed: FailedCell, words: str) -> None:
    run.note_sent(words)
    attach_mentions(run, words)
    _turn(run, "fix", fix_request(run, failed, words))


def _other_work_has_asked(state: ScopeState) -> bool:
    """A question is answered only through the work that asked it."""
    return bool(state.work_in_question)


def _turn(run: Run, kind: Kind, text: str) -> None:
    end = AgentTurn(run, kind).take(text)
    if end.cut_short:
        raise StoppedShort(end.cut_short, "cut short")
    if end.stop and end.stop.words not in end.said:
        # A question back is this turn's answer, and the next %ask replies to it.
        run.emit(AgentSaid(str(end.stop)))
    end.require_repaired(run)
