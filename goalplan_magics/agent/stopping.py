"""The agent's two ways to stop: a question for the user, and giving up."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from ..core.events import Queued
from ..core.markdown import block_tokens, shown_lines
from ..core.model import Message, ToolCall
from ..core.state import ScopeState
from ..core.text import head_and_tail, one_line, unix_lines
from ..plans.steps import read_label
from .prompts import QUESTION_DROPPED, user_words

ASK_USER, GIVE_UP = "ask_user", "give_up"  # the names of the tools

_IN_WORDS = re.compile(
    r"^[ \t*_>#]*(ask[ _]user|give[ _]up)[*_ ]*:[*_ ]*(\S.*)", re.IGNORECASE | re.MULTILINE
)
_QUESTION = re.compile(r"[?？؟](?![\w`])")  # not the one in an address, or in `df?`
_MOST_CHARS = 1500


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
