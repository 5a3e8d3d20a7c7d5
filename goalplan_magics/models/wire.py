"""What the two APIs share: the parts of a streamed reply, and how they become a message."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

from ..core.conversation import Image, Message, ToolCall
from ..core.errors import ModelError
from ..core.limits import MAX_REPLY_BYTES
from ..core.model import ModelInfo, Request, Usage
from ..core.text import byte_size

Json = dict[str, Any]


class StreamError(Exception):
    """The stream reported a failure, or ended before its last event."""


@dataclass(frozen=True)
class Assembled:
    message: Message
    usage: Usage
    cut: bool
    response_id: str = ""
    diagnostics: Json | None = None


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
    """`chat` and `responses` are each a module of this shape."""

    PATH: str

    def build_body(self, request: Request, info: ModelInfo) -> Json: ...

    def new_assembler(self, info: ModelInfo, position: int) -> Assembler: ...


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


def read_usage(usage: Json | None, timings: Json | None = None) -> Usage:
    """Read the counts of either API, under any of the names that servers give them."""
    usage = usage or {}
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    cost = usage.get("cost")
    return Usage(
        prompt_tokens=_count(usage.get("prompt_tokens"), usage.get("input_tokens")),
        cached_tokens=_count(
            details.get("cached_tokens"),
            usage.get("prompt_cache_hit_tokens"),
            (timings or {}).get("cache_n"),
        ),
        written_tokens=_count(details.get("cache_write_tokens")),
        output_tokens=_count(usage.get("completion_tokens"), usage.get("output_tokens")),
        cost=float(cost) if isinstance(cost, int | float) else None,
    )


def _count(*candidates: object) -> int | None:
    # The largest, as a proxy may fill in 0 under one name beside the real count under another.
    return max((count for count in candidates if isinstance(count, int)), default=None)
