"""What the three APIs share: assembling a streamed reply, reading its counts, hiding thinking."""

import json
import math
import re
from collections.abc import Iterator, Mapping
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
    """The stream reported a failure. `body` is the server's own error, as in the SDK's errors."""

    def __init__(self, words: str, body: object = None) -> None:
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
    """Tell whether a finish reason reports a failure, in any of its words.

    Gemini writes `function_call_filter: MALFORMED_FUNCTION_CALL`.
    """
    return any(part.startswith(_FAILED_ENDINGS) for part in finish_reason.split())


@dataclass(frozen=True)
class Assembled:
    """A whole reply, put together from its stream."""

    message: Message
    usage: Usage
    cut: bool
    response_id: str = ""
    diagnostics: Json | None = None
    thinking: str = ""


@dataclass
class ReplySize:
    """Counts a reply's bytes as they arrive, and raises once they pass the limit."""

    total: int = 0

    def add(self, text: str) -> None:
        self.total += byte_size(text)
        if self.total > MAX_REPLY_BYTES:
            raise ModelError(
                f"The reply passed the limit of {MAX_REPLY_BYTES // 10**6} MB and was dropped. "
                "Ask for less at once."
            )


class Assembler(Protocol):
    """Builds a reply from the events of its stream."""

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
    """Move tool results' images to a user message, for an API whose results hold only text."""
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
    """Make a call. Arguments that are no JSON object are kept apart, as malformed."""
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


def overlay(known: Mapping[str, Any], later: object) -> dict[str, Any]:
    """Merge later counts into known ones. They are running totals, so a 0 overwrites none."""
    merged = dict(known)
    for name, value in later.items() if isinstance(later, Mapping) else ():
        if isinstance(value, Mapping):
            merged[name] = overlay(_part(merged, name), value)
        elif value or (value is not None and not merged.get(name)):
            merged[name] = value
    return merged


def read_usage(usage: Mapping[str, Any] | None, timings: Mapping[str, Any] | None = None) -> Usage:
    """Read token counts and cost, under any name that a server gives them.

    `timings` holds llama.cpp's own counts.
    """
    usage, timings = usage or {}, timings or {}
    details = _part(usage, "prompt_tokens_details") or _part(usage, "input_tokens_details")
    prompt = _prompt_tokens(usage, timings)
    output = _count(usage.get("completion_tokens"), usage.get("output_tokens"))
    total = _count(usage.get("total_tokens"))
    if prompt and total and total > prompt:
        output = max(output or 0, total - prompt)  # Gemini counts its thinking only in the total
    return Usage(
        prompt_tokens=prompt,
        cached_tokens=_count(
            details.get("cached_tokens"),
            usage.get("cached_tokens"),
            usage.get("prompt_cache_hit_tokens"),
            usage.get("cache_read_input_tokens"),
            timings.get("cache_n"),
        ),
        written_tokens=_count(
            details.get("cache_write_tokens"),
            details.get("cache_creation_tokens"),
            usage.get("cache_creation_input_tokens"),
        ),
        output_tokens=_count(timings.get("predicted_n")) if output is None else output,
        cost=_cost(usage),
        written_1h_tokens=_count(_part(usage, "cache_creation").get("ephemeral_1h_input_tokens")),
        written_12h_tokens=_count(
            _part(details, "cache_write_tokens_details").get("ttl_12h_tokens")
        ),
    )


class FalseZeroFilter:
    """Turns the 0 cached tokens that an older Ollama reports on Responses into "not known"."""

    def __init__(self) -> None:
        self._counts = False

    def corrected(self, usage: Usage, provider: str, api: str) -> Usage:
        self._counts |= bool(usage.cached_tokens)
        is_doubtful = (provider, api) == ("ollama", "responses") and not self._counts
        return replace(usage, cached_tokens=None) if is_doubtful else usage


def _prompt_tokens(usage: Mapping[str, Any], timings: Mapping[str, Any]) -> int | None:
    if usage.get("prompt_tokens") is not None or _part(usage, "input_tokens_details"):
        return _count(usage.get("prompt_tokens"), usage.get("input_tokens"))
    if (fresh := _count(usage.get("input_tokens"))) is not None:
        # The Messages API leaves out of this count what the cache read and wrote.
        names = ("cache_read_input_tokens", "cache_creation_input_tokens")
        return fresh + sum(_count(usage.get(name)) or 0 for name in names)
    fresh, cached = _count(timings.get("prompt_n")), _count(timings.get("cache_n"))
    return None if fresh is None or cached is None else fresh + cached


def _cost(usage: Mapping[str, Any]) -> float | None:
    cost = _number(usage.get("cost"))
    if cost is None or not usage.get("is_byok"):
        return cost
    # With a key of the user's own, OpenRouter's cost is only its fee.
    upstream = _number(_part(usage, "cost_details").get("upstream_inference_cost"))
    return None if upstream is None else cost + upstream


def _part(fields: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    part = fields.get(name)
    return part if isinstance(part, Mapping) else {}


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and number >= 0 else None


def _count(*candidates: object) -> int | None:
    # The largest, as a proxy may fill in 0 under one name beside the real count under another.
    return max((int(n) for n in map(_number, candidates) if n is not None), default=None)


_OPEN, _CLOSE = "<think>", "</think>"
_QUOTED = re.compile(rf"""(?<!``)(["'`]){_CLOSE}\1""")


class ThinkingFilter:
    """Hides the `<think>` block at the start of a streamed reply. The history keeps it.

    `feed` returns the visible part of each chunk, wherever chunks split a tag. `opened` is for chat
    templates that write the opening tag themselves.
    """

    def __init__(self, *, opened: bool = False) -> None:
        self._held = ""
        self._thinking = opened
        self._passing = False

    def feed(self, chunk: str) -> str:
        if self._passing:
            return chunk
        self._held = (self._held + chunk).lstrip()
        if not self._thinking and self._held.startswith(_OPEN):
            self._thinking = True
        if self._thinking:
            _, closed, after = self._held.partition(_CLOSE)
            self._thinking, self._held = not closed, "" if closed else self._held[-len(_CLOSE) :]
            return self.feed(after) if closed else ""
        if _OPEN.startswith(self._held):
            return ""
        self._passing = True
        return self._held


def without_thinking(text: str) -> str:
    return ThinkingFilter().feed(text[_end_of_untagged_thinking(text) :]).rstrip()


def starts_with_thinking(text: str) -> bool:
    return _end_of_untagged_thinking(text) > 0


def _end_of_untagged_thinking(text: str) -> int:
    """Return where thinking that has only a closing tag ends, or 0 if there is none.

    A tag in quotes or in code does not count.
    """
    if _CLOSE not in text or text.lstrip().startswith(_OPEN):
        return 0
    position, in_code = 0, False
    for line in text.splitlines(keepends=True):
        before, tag, _ = _QUOTED.sub(lambda quote: " " * len(quote[0]), line).partition(_CLOSE)
        in_code ^= before.count("```") % 2 == 1
        if _OPEN in before and tag:
            pass  # a pair in mid-reply is an example
        elif line.strip() == _CLOSE or (tag and not in_code):
            return position + len(before) + len(tag)
        position += len(line)
    return 0
