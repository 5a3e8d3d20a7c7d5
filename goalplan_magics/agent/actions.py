"""What a reply can ask for, and the result that the model gets for each such action."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, Protocol

from ..core.errors import GoalPlanError
from ..core.events import Queued
from ..core.markdown import block_tokens, shown_lines, split_python
from ..core.model import Image, Message, ToolCall
from ..core.state import ScopeState
from ..core.text import head_and_tail, one_line, unix_lines
from ..core.workspace import Outcome
from ..plans.steps import read_label
from .prompts import QUESTION_DROPPED, user_words

# Says whether code in a reply's text is only shown, and is no request to run it.
IsQuotation = Callable[[str], bool]


class Action(Protocol):
    """One thing that a reply asks for: a class below, or a `Look`.

    Each is a frozen dataclass that is compared without its `call_id`, so that a repeat is noticed.
    """

    @property
    def call_id(self) -> str:
        """The id of its tool call. Empty for an action that is written in the reply's text."""

    def __hash__(self) -> int: ...


@dataclass(frozen=True)
class Proposal:
    """Code that the model asks to run."""

    code: str
    call_id: str = field(default="", compare=False)
    step: int = 0  # of the plan
    once: bool = False

    @property
    def is_once(self) -> bool:
        return self.once or opens_with_comment(self.code, "once")


@dataclass(frozen=True)
class EditRequest:
    """New text that the model offers for a cell, or a new cell."""

    cell: str  # the id of the one to change, or of the one above a new one
    source: str
    new_kind: str = ""  # for a new cell
    call_id: str = field(default="", compare=False)
    problem: str = ""


@dataclass(frozen=True)
class CheckProposal:
    """A list of checks that the model offers in place of the goal's."""

    source: str
    reason: str
    call_id: str = field(default="", compare=False)


@dataclass(frozen=True)
class LineProposal:
    """A line that the model offers for the project's conventions."""

    text: str
    call_id: str = field(default="", compare=False)


@dataclass(frozen=True)
class Mistake:
    """A call that cannot be carried out, and what is wrong with it."""

    problem: str
    call_id: str = field(default="", compare=False)


@dataclass(frozen=True)
class Stop:
    """A question for the user, or the reason why the agent gives up."""

    kind: Literal["question", "gave up"]
    words: str
    choices: tuple[str, ...] = ()
    call_id: str = field(default="", compare=False)  # empty for one in the reply's text

    @property
    def result(self) -> str:
        """What its call is told, until an answer takes that place. One in the text needs none."""
        if not self.call_id:
            return ""
        if self.kind == "question":
            return "The user has not answered."
        return "The user is told your reason."

    def acknowledge(self, state: ScopeState) -> None:
        if self.call_id:
            state.events.emit(Queued("agent", Message("tool", self.result, call_id=self.call_id)))

    def __str__(self) -> str:
        words = head_and_tail(self.words, _MOST_CHARS)
        if self.kind == "gave up":
            return f"The agent gave up: {words}"
        choices = " | ".join(one_line(choice, 120) for choice in self.choices[:12])
        return f"The agent asks: {words} ({choices})" if choices else f"The agent asks: {words}"


@dataclass(frozen=True)
class Reading:
    """A reply, split into its words and what it asks for, in order."""

    prose: str
    actions: tuple[Action, ...] = ()


@dataclass(frozen=True)
class Result:
    """What the model is told of one action, and how that action went."""

    text: str
    # After any but "done", the later actions of the same reply are not carried out.
    # "repeated" is code that has just failed, and "refused" is code that we did not let run.
    status: Literal["done", "failed", "repeated", "refused"] = "done"
    images: tuple[Image, ...] = ()
    outcome: Outcome | None = None  # if code ran
    error: GoalPlanError | None = None  # ends the turn, once the model has been given `text`


def split_pieces(text: str, is_quotation: IsQuotation) -> tuple[str, list[Proposal]]:
    """Split text into its words and the Python blocks to run. A reply that asks first has none."""
    if asks_first(text):
        return text, []
    prose, blocks = split_python(text, is_quotation)
    return prose, [Proposal(block) for block in blocks]


def opens_with_comment(code: str, word: str) -> bool:
    """Say whether one of the first two lines is a comment of just this word, as in `# once`."""
    first_lines = code.strip().split("\n")[:2]
    return any(re.fullmatch(rf"(?i)#\s*{word}\W*", line) for line in first_lines)


# The agent's two ways to stop: a question for the user, and giving up.

ASK_USER, GIVE_UP = "ask_user", "give_up"  # the names of the tools

_IN_WORDS = re.compile(
    r"^[ \t*_>#]*(ask[ _]user|give[ _]up)[*_ ]*:[*_ ]*(\S.*)", re.IGNORECASE | re.MULTILINE
)
_QUESTION = re.compile(r"[?？؟](?![\w`])")  # not the one in an address, or in `df?`
_MOST_CHARS = 1500


def stop_in_call(call: ToolCall) -> Stop | None:
    """Read the stop that a call makes, if it makes one."""
    given = json.loads(call.arguments)
    if call.name == GIVE_UP:
        return Stop("gave up", str(given.get("reason") or "It gave no reason."), (), call.id)
    if call.name != ASK_USER or not str(given.get("question") or "").strip():
        return None
    choices = given.get("choices") or []
    listed = choices if isinstance(choices, list) else [choices]
    return Stop("question", str(given["question"]), tuple(map(str, listed)), call.id)


def stop_in_words(text: str) -> Stop | None:
    """Find an "ASK USER:" or "GIVE UP:" line. Models that have tools write them too."""
    if not (found := _IN_WORDS.search(text)):
        return None
    if found[1].lower().startswith("give"):
        return Stop("gave up", text[found.start(2) :].strip())
    return Stop("question", found[2].strip(), tuple(_options(text[found.end() :])))


def _options(text: str) -> Iterator[str]:
    """Yield the items of the list under a question."""
    for token in block_tokens("\n".join(unix_lines(text))):
        if token.type == "inline" and token.level > 1:
            yield token.content
        elif token.type == "inline":
            labels = map(read_label, token.content.split("\n"))
            yield from (label.rest for label in labels if label)


def closing_question(text: str) -> Stop | None:
    """Find a question in the last paragraph of a reply, or in the list of options under it."""
    tokens = block_tokens("\n".join(unix_lines(text)))
    for token in reversed(tokens):
        if token.type == "fence":
            break
        if token.type == "inline":
            lines = (line for line in reversed(shown_lines(token)) if _QUESTION.search(line))
            if question := next(lines, ""):
                return Stop("question", question.strip())
            if token.level == 1:  # not in a list
                break
    return None


def open_question(state: ScopeState) -> Stop | None:
    """Return the unanswered question that the agent's conversation ends on, if there is one."""
    conversation = state.conversations["agent"]
    if not conversation.messages or QUESTION_DROPPED in conversation.pending_notes:
        return None
    last = conversation.messages[-1]
    stops = [*map(stop_in_call, last.calls)] or [stop_in_words(last.content)]
    return next((stop for stop in stops if stop and stop.kind == "question"), None)


def asks_first(text: str) -> bool:
    """Say whether a reply asks the user about its code, after it or in the paragraph just above.

    A paragraph that ends on a colon leads into the code, whatever it has wondered about.
    """
    above, is_past_code = "", False
    for token in block_tokens("\n".join(unix_lines(text))):
        if token.type == "inline":
            above = " ".join(shown_lines(token)).strip()
            if is_past_code and _QUESTION.search(above):
                return True
        elif token.type == "fence":
            if _leaves_a_question(above):
                return True
            is_past_code = True
    return _leaves_a_question(above) or stop_in_words(text) is not None


def _leaves_a_question(paragraph: str) -> bool:
    return bool(_QUESTION.search(paragraph)) and not paragraph.endswith((":", "："))


def drop_question(state: ScopeState) -> None:
    """Close the open question, as the user has dropped the work that asked it."""
    if open_question(state):
        state.tell(QUESTION_DROPPED)


def answer_question(state: ScopeState, words: str) -> bool:
    """Make `words` the result of the open question. False if there is none, or there are none."""
    if not words or not open_question(state):
        return False
    calls = state.conversations["agent"].messages[-1].calls
    for call in calls:
        if call.name == ASK_USER:
            state.events.emit(Queued("agent", Message("tool", user_words(words), call_id=call.id)))
    if not calls:
        state.tell(user_words(words))
    return True
