"""What the core needs of a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

from .messages import Message

Channel = Literal["agent", "judge"]
ApiName = Literal["responses", "chat", "messages"]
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

    @cached_property
    def origin(self) -> str:
        """Two models with the same origin share a prompt format and a cache."""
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
        """Called many times a second, whether or not anything arrives."""


class Model(Protocol):
    def prepare(self, listener: Listener) -> ModelInfo:
        """Get ready for requests, which for an embedded model may mean a download."""

    def complete(self, request: Request, listener: Listener) -> Reply:
        """Stream one reply. Raises `ModelError` unless the server finished it."""
