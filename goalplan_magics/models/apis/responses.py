"""Build Responses API requests, and assemble their streamed replies.

Nothing is stored at the provider, so each request carries all earlier items.
"""

import json
from dataclasses import replace

from ...core.model import Message, ModelInfo, Request
from ...core.text import encodable
from ...providers import is_self_hosted
from .wire import (
    Assembled,
    BrokenStream,
    Json,
    ReplySize,
    StreamError,
    data_url,
    images_after_results,
    read_usage,
    tool_call,
)

PATH = "/responses"


def build_body(request: Request, info: ModelInfo) -> Json:
    # Self-hosted servers refuse or drop an image in a tool result, even for a vision model.
    is_own = is_self_hosted(info.provider)
    messages = images_after_results(request.messages) if is_own else request.messages
    body: Json = {
        "model": info.name,
        "input": [item for message in messages for item in _to_items(message, info)],
        "stream": True,
        "store": False,
    }
    if request.tools:
        body["tools"] = [
            {"type": "function", **vars(tool), "strict": True} for tool in request.tools
        ]
    if request.max_tokens:
        body["max_output_tokens"] = request.max_tokens
    return body


def _to_items(message: Message, info: ModelInfo) -> list[Json]:
    if message.native and message.origin == info.origin:
        return list(message.native)
    content = _content(message)
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.call_id, "output": content}]
    # The type is optional, but llama.cpp refuses a reply that does not state it.
    kind = {"type": "message"} if message.role == "assistant" else {}
    text = [{**kind, "role": message.role, "content": content}] if content else []
    return text + [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        }
        for call in message.calls
    ]


def _content(message: Message) -> str | list[Json]:
    if not message.images:
        return message.content
    text = [{"type": "input_text", "text": message.content}] if message.content else []
    return text + [
        {"type": "input_image", "image_url": data_url(image), "detail": "auto"}
        for image in message.images
    ]


class ResponsesAssembler:
    def __init__(self, info: ModelInfo) -> None:
        self._origin = info.origin
        self.size = ReplySize()
        self._items: list[Json] = []
        self._response: Json | None = None
        self._cut = False
        self._failure: StreamError = BrokenStream()
        self._in_commentary = False

    def feed(self, event: Json) -> str:
        kind = event.get("type")
        if isinstance(delta := event.get("delta"), str):
            self.size.add(delta)
            is_text = kind in ("response.output_text.delta", "response.refusal.delta")
            return delta if is_text and not self._in_commentary else ""
        if kind == "response.output_item.added":
            self._in_commentary = _is_commentary(event.get("item") or {})
        elif kind == "response.output_item.done":  # the `.added` copy can be partial
            self._items.append(event["item"])
        elif kind == "response.completed":
            self._response = event["response"]
        elif kind == "response.incomplete":
            reason = (event["response"].get("incomplete_details") or {}).get("reason")
            if reason != "max_output_tokens":
                raise StreamError(f"the reply was left incomplete ({reason})")
            self._response, self._cut = event["response"], True
        elif kind == "error":
            raise StreamError("it failed", event.get("error") or event)
        elif kind == "response.failed":  # Azure's has no error, which comes in the next event
            self._failure = StreamError("it failed", event["response"].get("error"))
        return ""

    def finish(self) -> Assembled:
        if self._response is None:
            raise self._failure
        output = json.dumps(self._items or self._response.get("output") or [], ensure_ascii=False)
        items = _replayable(json.loads(encodable(output)))
        calls = []
        for item in items:
            if item["type"] == "function_call":
                calls.append(tool_call(item["call_id"], item["name"], item["arguments"]))
                item["arguments"] = calls[-1].arguments
        message = Message("assistant", _answer_in(items), tuple(calls), origin=self._origin)
        return Assembled(
            replace(message, native=items),
            read_usage(self._response.get("usage")),
            self._cut,
            self._response.get("id") or "",
            self._response.get("prompt_cache_diagnostics"),
        )


def _is_commentary(item: Json) -> bool:
    return item.get("phase") == "commentary"


def _answer_in(items: list[Json]) -> str:
    """Return the reply's text. Commentary counts only where no answer follows it."""
    messages = [item for item in items if item["type"] == "message"]
    answers = [message for message in messages if not _is_commentary(message)]
    return _text_of(answers) or _text_of(messages)


def _text_of(messages: list[Json]) -> str:
    texts = (
        "".join(part.get("text") or part.get("refusal") or "" for part in message["content"])
        for message in messages
    )
    return "\n\n".join(filter(None, texts))


def _replayable(items: list[Json]) -> list[Json]:
    """Keep the items that can be sent back.

    A reasoning item must be encrypted, have a summary, and be followed by another item.
    """
    kept: list[Json] = []
    for item in items:
        if item["type"] != "reasoning":
            kept.append(item)
        elif item.get("encrypted_content"):
            kept.append(item | {"summary": item.get("summary") or []})
    while kept and kept[-1]["type"] == "reasoning":
        kept.pop()
    if len(kept) < len(items):
        # An id would send the server looking for the reasoning that is missing.
        return [
            item if item["type"] == "reasoning" else {k: v for k, v in item.items() if k != "id"}
            for item in kept
        ]
    return kept


def new_assembler(info: ModelInfo, position: int) -> ResponsesAssembler:
    return ResponsesAssembler(info)
