"""A history that only grows at its end, and the messages that wait to join it."""

from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal

from .text import paragraphs

ACKNOWLEDGEMENT = "OK"
NO_RESULT = "No result: the run ended first. This code may have run in part or not at all."


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # always a JSON object, as servers refuse a history that holds anything else
    malformed: str | None = None  # what the model wrote, when that was not one


@dataclass(frozen=True)
class Image:
    data: str = field(repr=False)  # base64
    media_type: str
    width: int
    height: int


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    # A reply in its provider's own form, reasoning included. Only `origin` gets it back.
    native: Any = None
    origin: str = ""
    images: tuple[Image, ...] = ()  # of a tool result or a user message


@dataclass
class Conversation:
    system: str = ""
    origin: str = ""  # the model that this prefix was built for
    messages: tuple[Message, ...] = ()
    results: dict[str, Message] = field(default_factory=dict)
    pending_notes: list[str] = field(default_factory=list)
    pending_images: tuple[Image, ...] = ()  # which go with the notes

    def queue(self, message: Message) -> None:
        """Hold a tool result, or a note for the model, until the next request."""
        if message.role == "tool":
            self.results[message.call_id] = message
        else:
            self.pending_notes.append(message.content)
            self.pending_images += message.images

    def holds(self, note: str) -> bool:
        sent = (message.content for message in self.messages if message.role == "user")
        return any(note in text for text in (*self.pending_notes, *sent))

    def latest(self, opening: str) -> str:
        """The newest paragraph that was sent or is queued with this opening, and what follows."""
        sent = (message.content for message in reversed(self.messages) if message.role == "user")
        for text in chain(reversed(self.pending_notes), sent):
            _, found, rest = f"\n\n{text}".rpartition(f"\n\n{opening}")
            if found:
                return opening + rest
        return ""

    def next_messages(self, text: str = "", *, alone: bool = False) -> tuple[Message, ...]:
        """What the next request adds. With `alone`, `text` is a message with nothing added.

        However the last run ended, every call gets one result and user turns never touch.
        """
        calls = self.messages[-1].calls if self.messages else ()
        new = [
            self.results.get(call.id) or Message("tool", NO_RESULT, call_id=call.id)
            for call in calls
        ]
        contents = (
            [paragraphs(*self.pending_notes), text]
            if alone
            else [paragraphs(*self.pending_notes, text)]
        )
        images = self.pending_images
        for content in filter(None, contents):
            last = [*self.messages[-1:], *new][-1:]  # a branch ends on the user's words
            if last and last[0].role != "assistant":
                new.append(Message("assistant", ACKNOWLEDGEMENT))
            new.append(Message("user", content, images=images))
            images = ()
        return tuple(new)

    def append(self, exchange: tuple[Message, ...]) -> None:
        """The one way the history grows: `next_messages` and their whole reply, together."""
        self.messages += exchange
        self.results, self.pending_notes, self.pending_images = {}, [], ()
