"""A text box under a run: for a reason, an answer, or the next question."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...agent.prompts import user_words
from ...agent.stopping import Stop
from ...core.events import Event, EventStream, PlanChanged, Queued, Reset, RunStarted
from ...core.model import Message
from ...core.text import one_line
from ..screen import Screen
from .buttons import ButtonPanel, Dispatch, TemporaryControls, button_row, text_box

_MOST_CHOICES = 12


def reply_rows(
    panel: ButtonPanel, question: Stop | None, prompt: str, label: str, send: Callable[[str], None]
) -> list[Any]:
    """A button for each choice of the open question, then the box and its button."""
    box = text_box("Your answer" if question else prompt)

    def send_box() -> None:
        send(" ".join(box.value.split()))

    panel.on_enter(box, send_box)
    style = "" if label == "Ask" else "primary"
    row = button_row([box, panel.action(label, prompt, send_box, style)])
    if question is None:
        return [row]
    choices = [
        panel.action(one_line(choice, 60), choice, partial(send, " ".join(choice.split())))
        for choice in question.choices[:_MOST_CHOICES]
    ]
    return [*([button_row(choices)] if choices else []), row]


class ReplyBox(TemporaryControls):
    """Under a plan or a question that stopped before it was finished."""

    ended_by: tuple[type[Event], ...] = (RunStarted, Reset, PlanChanged)
    prompt, label = "Say why, or what to do instead", "Send"

    def __init__(
        self,
        stream: EventStream,
        screen: Screen,
        dispatch: Dispatch,
        question: Stop | None,
        send: Callable[[str], None],
    ) -> None:
        super().__init__(stream, screen, dispatch)
        self._send = send
        rows = reply_rows(self._panel, question, self.prompt, self.label, self.send)
        self._box = rows[-1].children[0]
        self._panel.offer(*rows)

    def __call__(self, event: Event) -> None:
        if isinstance(event, PlanChanged) and event.change in ("updated", "edited"):
            return  # a tick or an edit leaves the reason standing
        is_continue = isinstance(event, RunStarted) and event.kind == "go" and self.label == "Send"
        if is_continue and (words := user_words(self._box.value.strip())):
            self._stream.emit(Queued("agent", Message("user", words)))
        super().__call__(event)

    def send(self, words: str) -> None:
        self._box.value = ""
        self._send(words)


class FollowUpBox(ReplyBox):
    """Under a finished run."""

    ended_by = (RunStarted, Reset)
    prompt, label = "Ask a follow-up question", "Ask"

    def send(self, words: str) -> None:
        if words:
            self.close()  # the new cell may start late, and a second click must not make another
            self._send(words)
