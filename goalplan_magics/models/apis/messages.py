"""Build requests for Anthropic's Messages API, and assemble their streamed replies."""

import json
import re
from dataclasses import dataclass, field
from itertools import groupby

from ...core.errors import ContextOverflow, ModelError
from ...core.model import ACKNOWLEDGEMENT, Image, Message, ModelInfo, Request, ToolCall
from ...core.text import encodable, one_line
from ...providers import traits_of
from .wire import (
    CUT_ENDINGS,
    DONE,
    Assembled,
    BrokenStream,
    Json,
    ReplySize,
    StreamError,
    overlay,
    read_usage,
    require_whole,
    tool_call,
)

PATH = "/messages"
VERSION = "2026-10-21"
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}

# The API demands a limit, and thinking counts toward it.
_CLAUDE_REPLY_TOKENS, _OTHER_REPLY_TOKENS = 32_000, 8192
_LOOK_BACK_BLOCKS = 20  # how far before a mark the server looks for an earlier request's end
_THINKING = ("thinking", "redacted_thinking")
_DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")


def build_body(request: Request, info: ModelInfo) -> Json:
    """Build a request with two cache marks.

    The system prompt has one, so that a new conversation reads it from cache. The one on the body
    stands for its last block, and so moves along with the conversation.
    """
    system = [b for m in request.messages if m.role == "system" for b in _text(m.content)]
    body: Json = {
        "model": info.name,
        "max_tokens": request.max_tokens or _reply_tokens(info),
        "messages": _turns([m for m in request.messages if m.role != "system"], info),
        "stream": True,
        **CACHE_MARK,
    }
    if thinking := _thinking(info):
        body["thinking"] = thinking
    if system:
        body["system"] = marked(system)
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
    return body


def beta_header(body: Json) -> dict[str, str]:
    """Name the betas that this body needs, so that a dropped field takes its beta along."""
    thinking, betas = body.get("thinking") or {}, []
    if thinking.get("display") == "updates":
        betas.append("thinking-display-updates-2026-08-18")
    if "block_binding" in thinking:
        betas.append("thinking-binding-controls-2026-08-01")
    return {"anthropic-beta": ",".join(betas)} if betas else {}


def _thinking(info: ModelInfo) -> Json:
    """Return the `thinking` field, for Anthropic itself: a gateway may drop its beta header."""
    traits, fields = traits_of(info.name), Json()
    if traits.notes_in_thinking:
        fields["display"] = "updates"
    if traits.binds_thinking:
        fields["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
    return {"type": "adaptive", **fields} if fields and info.provider == "anthropic" else {}


def marked(blocks: list[Json]) -> list[Json]:
    """Return the blocks with a cache mark on the last."""
    return [*blocks[:-1], blocks[-1] | CACHE_MARK]


def _reply_tokens(info: ModelInfo) -> int:
    usual = _CLAUDE_REPLY_TOKENS if "claude" in info.name else _OTHER_REPLY_TOKENS
    return max(min(usual, (info.context_window or 4 * usual) // 4), 1)


def _turns(messages: list[Message], info: ModelInfo) -> list[Json]:
    """Group messages into alternating turns. All results of one reply share a user turn."""
    ids, turns, last_reply = _CallIds(), list[Json](), 0
    for role, group in groupby(messages, lambda m: m.role if m.role == "assistant" else "user"):
        blocks = []
        for message in group:
            blocks += _blocks(message, info, ids)
            last_reply = len(turns) if message.origin else last_reply
        blocks.sort(key=lambda block: block["type"] != "tool_result")  # which must come first
        turns.append({"role": role, "content": blocks or _text(ACKNOWLEDGEMENT)})
    if last_reply and sum(len(t["content"]) for t in turns[last_reply:]) >= _LOOK_BACK_BLOCKS:
        turns[last_reply - 1]["content"] = marked(turns[last_reply - 1]["content"])
    return turns


class _CallIds:
    """Renames call ids from other servers, which may repeat or hold refused characters."""

    def __init__(self) -> None:
        self.latest: dict[str, str] = {}
        self._used: set[str] = set()

    def new(self, call_id: str) -> str:
        sent = re.sub(r"[^A-Za-z0-9_-]", "_", call_id)
        while not sent or sent in self._used:
            sent += f"_{len(self._used)}"
        self._used.add(sent)
        self.latest[call_id] = sent
        return sent


def _blocks(message: Message, info: ModelInfo, ids: _CallIds) -> list[Json]:
    text, images = _text(message.content), list(map(_image, message.images))
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": ids.latest.get(message.call_id, "")}
        # llama.cpp drops an image inside a tool result silently, so there it follows the results.
        is_claude = info.provider == "anthropic" or "claude" in info.name
        inside, after = (text + images, []) if is_claude else (text, images)
        return [result | {"content": inside} if inside else result, *after]
    blocks = text + images
    blocks += map(_tool_use, message.calls)
    if message.native and message.origin == info.origin:
        blocks = message.native
    return [b | {"id": ids.new(b["id"])} if b["type"] == "tool_use" else b for b in blocks]


def _text(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text.strip() else []  # a blank block is refused


def _image(image: Image) -> Json:
    source = {"type": "base64", "media_type": image.media_type, "data": image.data}
    return {"type": "image", "source": source}


def _tool_use(call: ToolCall) -> Json:
    # Python's JSON reader accepts NaN and lone surrogates, which cannot be sent back.
    read = json.dumps(json.loads(call.arguments), ensure_ascii=False)
    arguments = json.loads(encodable(read), parse_constant=str)
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


@dataclass
class _PartialBlock:
    opening: Json
    pieces: dict[str, list[str]] = field(default_factory=dict)

    def whole(self) -> Json:
        joined = {
            name: encodable((self.opening.get(name) or "") + "".join(pieces))
            for name, pieces in self.pieces.items()
        }
        return {name: value for name, value in self.opening.items() if value is not None} | joined


class MessagesAssembler:
    def __init__(self, info: ModelInfo, position: int) -> None:
        self._info = info
        self._position = position
        self.size = ReplySize()
        self._blocks: list[_PartialBlock] = []
        self._open: dict[object, _PartialBlock] = {}
        self._message: Json = {}
        self._usage: Json = {}
        self._stopped = False
        self._has_text = False

    def feed(self, event: Json) -> str:
        kind = event.get("type")
        if kind in ("message_start", "message_delta", "message_stop"):
            fields = event.get("message") or event.get("delta") or {}
            self._message = overlay(self._message, fields)
            self._usage = overlay(self._usage, event.get("usage") or fields.get("usage"))
        self._stopped |= kind == "message_stop" or event is DONE
        if kind == "content_block_start":
            return self._start(event.get("index"), event["content_block"])
        if kind == "content_block_delta":
            return self._extend(event.get("index"), event["delta"])
        if kind == "error":
            raise StreamError("it failed", event.get("error") or event)
        return ""

    def _start(self, index: object, opening: Json) -> str:
        self.size.add(str(opening.get("data") or " "))
        block = self._open[index] = _PartialBlock(opening)
        self._blocks.append(block)
        if opening["type"] != "text":
            return ""
        block.opening = {"type": "text"}
        return self._extend(index, opening)

    def _extend(self, index: object, delta: Json) -> str:
        # A proxy may send text into a block that it opened as another kind, or never opened.
        kind = next((name for name in ("text", "thinking") if delta.get(name)), None)
        if kind and (index not in self._open or self._open[index].opening["type"] != kind):
            self._start(index, {"type": kind})
        gap = ""
        for name in _DELTA_FIELDS:
            if piece := delta.get(name):
                self.size.add(piece)
                pieces = self._open[index].pieces.setdefault(name, [])
                gap = "\n\n" if name == "text" and self._has_text and not pieces else ""
                pieces.append(piece)
        self._has_text |= kind == "text"
        return gap + delta["text"] if kind == "text" else ""

    def finish(self) -> Assembled:
        reason = str(self._message.get("stop_reason") or "").lower()
        if not (reason or self._stopped):
            raise BrokenStream()
        self._require_usable(reason)
        native, texts, calls = list[Json](), [], dict[str, ToolCall]()
        for number, block in enumerate(partial.whole() for partial in self._blocks):
            if block["type"] == "text" and block.get("text"):
                texts.append(block["text"])
                native += _text(block["text"])
            elif block["type"] == "tool_use":
                unique = block.get("id") and block["id"] not in calls
                call_id = block["id"] if unique else f"call_{self._position}_{number}"
                arguments = block.get("partial_json") or json.dumps(block.get("input") or {})
                calls[call_id] = tool_call(call_id, block.get("name", ""), arguments)
                native.append(_tool_use(calls[call_id]))
            elif block["type"] in _THINKING:
                native.append(block)
        message = Message(
            "assistant",
            "\n\n".join(texts),
            tuple(calls.values()),
            native=native or None,
            origin=self._info.origin,
        )
        return Assembled(
            message,
            read_usage(self._usage),
            reason.startswith(CUT_ENDINGS),
            self._message.get("id") or "",
            self._message.get("diagnostics"),
            "\n\n".join(filter(None, (block.get("thinking") for block in native))),
        )

    def _require_usable(self, reason: str) -> None:
        name = self._info.name
        if reason == "model_context_window_exceeded":
            raise ContextOverflow(f"The context window of {name} filled during its reply.")
        if reason == "refusal":
            why = (self._message.get("stop_details") or {}).get("explanation") or "no reason given"
            raise ModelError(
                f"{name} declined to go on ({one_line(why, 200)}). Reword the request, or if the "
                "cause is earlier in the conversation, start a new one:\n%goalplan reset"
            )
        require_whole(reason)


def new_assembler(info: ModelInfo, position: int) -> MessagesAssembler:
    return MessagesAssembler(info, position)
