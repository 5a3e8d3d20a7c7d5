"""What the APIs share: the parts of a streamed reply, and how they become a message."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import Any, Protocol

from ...core.errors import MAX_REPLY_BYTES, ModelError
from ...core.model import ACKNOWLEDGEMENT, Image, Message, ModelInfo, Request, ToolCall, Usage
from ...core.text import byte_size

Json = dict[str, Any]

DONE: Json = {"type": "[DONE]"}  # the event that stands for that last line of a stream

# Prefixes of finish reasons. A gateway may pass on one API's reasons through another API.
_FAILED_ENDINGS = (
    "error",
    "abort",
    "content_filter",
    "insufficient_system_resource",
    "safety",
    "recitation",
    "blocklist",
    "spii",
    "prohibited_content",
    "malformed_function_call",
    "network_error",
    "schema_enforcement_failed",
    "pause_turn",
)
CUT_ENDINGS = ("length", "model_length", "max_tokens", "max_output_tokens", "model_context_window")


class StreamError(Exception):
    """The stream reported a failure."""

    def __init__(self, words: str, body: object = None) -> None:
        """`body` is the server's own error, as the SDK's errors have it."""
        super().__init__(words)
        self.body = body


class BrokenStream(StreamError):
    """The stream ended, or its connection failed, before its last event."""

    def __init__(self, words: str = "the stream ended before the reply did") -> None:
        super().__init__(words)


def require_whole(finish_reason: str) -> None:
    if is_failure(finish_reason):
        words = f"the reply ended with {finish_reason!r}"
        raise StreamError(words, {"message": words, "code": finish_reason.rpartition(" ")[2]})


def is_failure(finish_reason: str) -> bool:
    """Gemini writes `function_call_filter: MALFORMED_FUNCTION_CALL`."""
    return any(part.startswith(_FAILED_ENDINGS) for part in finish_reason.split())


@dataclass(frozen=True)
class Assembled:
    message: Message
    usage: Usage
    cut: bool
    response_id: str = ""
    diagnostics: Json | None = None
    thinking: str = ""


@dataclass
class ReplySize:
    total: int = 0

    def add(self, text: str) -> None:
        self.total += byte_size(text)
        if self.total > MAX_REPLY_BYTES:
            raise ModelError(
                f"The reply passed the limit of {MAX_REPLY_BYTES // 10**6} MB and was dropped. "
                "Ask for less at once."
            )


class Assembler(Protocol):
    size: ReplySize

    def feed(self, event: Json) -> str:
        """Take one event, and return the reply text that it adds."""

    def finish(self) -> Assembled: ...


class Api(Protocol):
    """`chat`, `responses` and `messages` are each a module of this shape."""

    PATH: str

    def build_body(self, request: Request, info: ModelInfo) -> Json: ...

    def new_assembler(self, info: ModelInfo, position: int) -> Assembler: ...


def images_after_results(messages: tuple[Message, ...]) -> Iterator[Message]:
    """Where a result holds only text, its images follow the last result, as the user's."""
    if not any(map(attrgetter("images"), messages)):  # fast, as this runs for every request
        yield from messages
        return
    for role, group in groupby(messages, lambda message: message.role):
        turn = tuple(group)
        images = tuple(image for message in turn for image in message.images)
        if role != "tool" or not images:
            yield from turn
            continue
        yield from (replace(result, images=()) for result in turn)
        yield Message("assistant", ACKNOWLEDGEMENT)  # some templates demand alternation
        yield Message("user", "These images belong to the output above.", images=images)


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def tool_call(call_id: str, name: str, arguments: str) -> ToolCall:
    try:
        is_object = isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        is_object = False
    name = name or "unnamed"
    return (
        ToolCall(call_id, name, arguments)
        if is_object
        else ToolCall(call_id, name, "{}", arguments)
    )
