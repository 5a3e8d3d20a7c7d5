"""Messages, the conversation that they make, and what the core needs of a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Literal, Protocol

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
    """A history that only grows at its end, and the messages that wait to join it."""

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
        """Say whether this note has been sent or is queued."""
        sent = (message.content for message in self.messages if message.role == "user")
        return any(note in text for text in (*self.pending_notes, *sent))

    def latest(self, opening: str) -> str:
        """Find the newest paragraph with this opening, sent or queued, and what follows it."""
        sent = (message.content for message in reversed(self.messages) if message.role == "user")
        for text in chain(reversed(self.pending_notes), sent):
            _, found, rest = f"\n\n{text}".rpartition(f"\n\n{opening}")
            if found:
                return opening + rest
        return ""

    def next_messages(self, text: str = "", *, alone: bool = False) -> tuple[Message, ...]:
        """Make the messages that the next request adds.

        With `alone`, `text` is a message with nothing added. However the last run ended, every call
        gets one result and user turns never touch.
        """
        calls = self.messages[-1].calls if self.messages else ()
        new = [
            self.results.get(call.id) or Message("tool", NO_RESULT, call_id=call.id)
            for call in calls
        ]
        notes = paragraphs(*self.pending_notes)
        contents = [notes, text] if alone else [paragraphs(notes, text)]
        images = self.pending_images
        for content in filter(None, contents):
            last = [*self.messages[-1:], *new][-1:]  # a branch ends on the user's words
            if last and last[0].role != "assistant":
                new.append(Message("assistant", ACKNOWLEDGEMENT))
            new.append(Message("user", content, images=images))
            images = ()
        return tuple(new)

    def append(self, exchange: tuple[Message, ...]) -> None:
        """Add `next_messages` and their whole reply, together. The history grows no other way."""
        self.messages += exchange
        self.results, self.pending_notes, self.pending_images = {}, [], ()


Channel = Literal["agent", "judge"]
ApiName = Literal["responses", "chat", "messages", "acp"]
Purpose = Literal["plan", "work", "verdict", "summary", "other"]
# Why a reply should not be the likeliest one: the model has repeated itself, or starts afresh.
Variety = Literal["", "repeat", "attempt"]


@dataclass(frozen=True)
class ModelInfo:
    name: str
    host: str
    api: ApiName
    provider: str  # a key of the provider table
    fenced: bool = False
    context_window: int | None = None  # tokens
    sees_images: bool = True  # until a server has refused one
    parameters: int | None = None  # from the embedded catalogue, or as its server reports
    has_own_tools: bool = False  # an outside agent whose shell and file tools may be on

    @property
    def is_outside(self) -> bool:
        """Whether an outside agent makes the requests. It counts a turn's tokens as one sum."""
        return self.api == "acp"

    @cached_property
    def origin(self) -> str:
        """A name that two models share only if they share a prompt format and a cache."""
        return f"{self.name} at {self.host} ({self.api}{', fenced' if self.fenced else ''})"


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class StepDue:
    """The step of a plan that the next reply is for. An embedded model's grammar holds it to it."""

    number: int  # 0 when no step is left
    has_raised: bool  # its last code


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    channel: str = "agent"  # requests of one channel extend each other
    purpose: Purpose = "other"
    max_tokens: int | None = None
    variety: Variety = ""
    step: StepDue | None = None  # while a plan is carried out
    may_look: bool = False


@dataclass(frozen=True)
class Usage:
    """The server's own counts. None means not reported, which is not the same as 0."""

    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    written_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    # The parts of `written_tokens` that are kept longer than usual, and cost more.
    written_1h_tokens: int | None = None
    written_12h_tokens: int | None = None


@dataclass(frozen=True)
class Reply:
    message: Message
    text: str  # the message without its thinking
    usage: Usage = field(default_factory=Usage)
    cut: bool = False  # it ran into a length limit
    sent: Mapping[str, Any] = field(default_factory=dict)  # the request's JSON body
    diagnostics: Mapping[str, Any] | None = None  # the provider's own account of a cache miss
    first_token_seconds: float | None = None
    seconds: float = 0.0
    answers: tuple[Message, ...] = ()  # the new messages of its request, as they were sent


class Listener(Protocol):
    """Follows a model at work, on the caller's thread. An exception from it ends the request."""

    def text(self, chunk: str) -> None: ...

    def notice(self, text: str) -> None: ...

    def waiting(self, status: str = "") -> None:
        """Note that time passes. It is called many times a second, even if nothing arrives."""


class Model(Protocol):
    def prepare(self, listener: Listener) -> ModelInfo:
        """Get ready for requests, which for an embedded model may mean a download."""

    def complete(self, request: Request, listener: Listener) -> Reply:
        """Stream one reply. Raises `ModelError` unless the server finished it."""
