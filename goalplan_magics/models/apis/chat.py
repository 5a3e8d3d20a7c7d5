"""Build Chat Completions requests, and assemble their streamed replies."""

import json
from dataclasses import dataclass, field

from ...core.model import Message, ModelInfo, Request, ToolCall
from ...core.text import encodable
from ...providers import PROVIDERS
from .wire import (
    CUT_ENDINGS,
    DONE,
    Assembled,
    BrokenStream,
    Json,
    ReplySize,
    data_url,
    images_after_results,
    is_failure,
    overlay,
    read_usage,
    require_whole,
    tool_call,
)

PATH = "/chat/completions"

_REASONING_TEXT = ("reasoning_content", "reasoning")
_DETAIL_TEXT = {"reasoning.text": "text", "reasoning.summary": "summary"}


def build_body(request: Request, info: ModelInfo) -> Json:
    provider = PROVIDERS[info.provider]
    body: Json = {
        "model": info.name,
        "messages": [_to_wire(message, info) for message in images_after_results(request.messages)],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if provider.names_results:
        _name_results(body["messages"])
    if request.tools:
        body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
    if request.max_tokens:
        body[provider.max_tokens_field] = request.max_tokens
    if provider.caches_only_when_asked(info.name):
        body["cache_control"] = {"type": "ephemeral"}
    return body


def _name_results(turns: list[Json]) -> None:
    names: dict[str, str] = {}
    for turn in turns:
        names |= {call["id"]: call["function"]["name"] for call in turn.get("tool_calls", ())}
        if turn["role"] == "tool":
            turn["name"] = names[turn["tool_call_id"]]


def _to_wire(message: Message, info: ModelInfo) -> Json:
    wire: Json = {"role": message.role, "content": message.content}
    if message.role == "tool":
        wire["tool_call_id"] = message.call_id
    elif message.images:
        text = [{"type": "text", "text": message.content}] if message.content else []
        images = [{"type": "image_url", "image_url": {"url": data_url(i)}} for i in message.images]
        wire["content"] = images + text  # a small model forgets a question before its image
    if message.role != "assistant":
        return wire
    provider = PROVIDERS[info.provider]
    native = (message.native or {}) if message.origin == info.origin else {}
    wire |= provider.assistant_defaults
    wire |= native.get("fields", {})
    if message.calls:
        extras = native.get("calls", {})
        if message.origin != info.origin and (signature := provider.foreign_call_signature):
            extras = {
                call.id: {"google": {"thought_signature": signature}} for call in message.calls
            }
        wire["tool_calls"] = [_call_to_wire(call, extras.get(call.id)) for call in message.calls]
    return wire


def _call_to_wire(call: ToolCall, extra_content: Json | None) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    wire: Json = {"id": call.id, "type": "function", "function": function}
    return wire | {"extra_content": extra_content} if extra_content else wire


def _text_of(content: str | Json | list[str | Json] | None) -> str:
    """Return the text of a delta. Mistral and some gateways send parts, some of them thinking."""
    if isinstance(content, list):
        return "".join(map(_text_of, content))
    if isinstance(content, dict):
        is_text = content.get("type", "text") in ("text", "output_text")
        return _text_of(content.get("text")) if is_text else ""
    return content or ""


@dataclass
class _PartialCall:
    index: int | None
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra_content: Json | None = None


class ChatAssembler:
    def __init__(self, info: ModelInfo, position: int) -> None:
        self._origin = info.origin
        self._position = position
        self.size = ReplySize()
        self._text: list[str] = []
        self._reasoning: dict[str, list[str]] = {}
        self._reasoning_details: list[Json] = []
        self._calls: list[_PartialCall] = []
        self._finish_reason = ""
        self._usage: Json = {}
        self._timings: Json = {}

    def feed(self, event: Json) -> str:
        choice = (event.get("choices") or [{}])[0]
        for holder in (event.get("x_groq") or {}, choice, event):
            self._usage = overlay(self._usage, holder.get("usage"))
        self._timings = event.get("timings") or self._timings
        self._note_ending(event, choice)
        delta = choice.get("delta") or {}
        for name in _REASONING_TEXT:
            if isinstance(piece := delta.get(name), str):
                self.size.add(piece)
                self._reasoning.setdefault(name, []).append(piece)
        for detail in delta.get("reasoning_details") or ():
            self._feed_detail(detail)
        for part in delta.get("tool_calls") or ():
            self._feed_call(part)
        text = _text_of(delta.get("content")) or _text_of(delta.get("refusal"))
        self.size.add(text)
        self._text.append(text)
        return text

    def _note_ending(self, event: Json, choice: Json) -> None:
        places = (choice, choice.get("delta") or {}, event)
        reason = next(filter(None, (place.get("finish_reason") for place in places)), "")
        # A gateway may close with "stop" after the model's own "length".
        if reason and not (
            self._finish_reason.startswith(CUT_ENDINGS) or is_failure(self._finish_reason)
        ):
            native = choice.get("native_finish_reason") if reason == "error" else None
            self._finish_reason = f"{reason} {native or ''}".strip().lower()
        if event is DONE:  # some servers give no reason at all
            self._finish_reason = self._finish_reason or "stop"

    def _feed_detail(self, piece: Json) -> None:
        """Join the pieces of a block: its signature, which comes last, is of the whole text."""
        self.size.add(str(piece.get("data") or piece.get("text") or " "))
        last = self._reasoning_details[-1] if self._reasoning_details else {}
        name = _DETAIL_TEXT.get(piece.get("type", ""))
        if name and all(last.get(key) == piece.get(key) for key in ("type", "index")):
            text = (last.get(name) or "") + (piece.get(name) or "")
            last |= {key: value for key, value in piece.items() if value} | {name: text}
        else:
            self._reasoning_details.append(dict(piece))

    def _feed_call(self, part: Json) -> None:
        call, function = self._call_for(part), part.get("function") or {}
        call.id = call.id or part.get("id") or ""
        call.name = call.name or function.get("name") or ""
        call.extra_content = part.get("extra_content") or call.extra_content
        arguments = function.get("arguments") or ""
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        self.size.add(call.arguments[-1] or " ")

    def _call_for(self, part: Json) -> _PartialCall:
        """Find a delta's call by index, else by id, else take the latest.

        Some servers give every call index 0.
        """
        index, call_id = part.get("index"), part.get("id")
        for call in reversed(self._calls):
            if index in (None, call.index) and (not call_id or call.id in ("", call_id)):
                return call
        self._calls.append(_PartialCall(index))
        return self._calls[-1]

    def finish(self) -> Assembled:
        if not self._finish_reason:
            raise BrokenStream()
        require_whole(self._finish_reason)
        calls: dict[str, ToolCall] = {}
        extras = {}
        for number, part in enumerate(self._calls):
            unique = part.id and part.id not in calls
            call_id = part.id if unique else f"call_{self._position}_{number}"
            calls[call_id] = tool_call(call_id, part.name, encodable("".join(part.arguments)))
            if part.extra_content:
                extras[call_id] = part.extra_content
        fields: Json = {name: encodable("".join(p)) for name, p in self._reasoning.items()}
        if self._reasoning_details:
            fields["reasoning_details"] = self._reasoning_details
        message = Message(
            "assistant",
            encodable("".join(self._text)),
            tuple(calls.values()),
            native={"fields": fields, "calls": extras} if fields or extras else None,
            origin=self._origin,
        )
        cut = self._finish_reason.startswith(CUT_ENDINGS)
        return Assembled(message, read_usage(self._usage, self._timings), cut)


def new_assembler(info: ModelInfo, position: int) -> ChatAssembler:
    return ChatAssembler(info, position)
