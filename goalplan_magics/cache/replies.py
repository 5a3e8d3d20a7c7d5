"""Read a reply, and its replay in a later request, into texts that can be compared.

Both go through the assemblers that read our own replies, so that they differ only where the
model's words do, and never in ids or in the shape of their JSON.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..core.errors import ModelError
from ..core.model import ApiName, ModelInfo
from ..models.apis import chat, messages, responses
from ..models.apis.wire import DONE, Assembler, Json, StreamError
from .prompt import Body, Prompt, messages_of

# A failed reply, or JSON of a shape that no server should send.
_UNUSABLE = (StreamError, ModelError, LookupError, TypeError, AttributeError, ValueError)


class ReplyText:
    """Collects what a model wrote: its thinking, its text and its tool calls."""

    def __init__(self, api: ApiName) -> None:
        self._api = api
        wire = {"chat": chat, "responses": responses, "messages": messages}[api]
        self._assembler: Assembler | None = wire.new_assembler(ModelInfo("", "", api, "other"), 0)

    def feed(self, event: Json) -> None:
        try:
            if self._assembler:
                self._assembler.feed(event)
        except _UNUSABLE:
            self._assembler = None

    def feed_whole(self, reply: Json) -> None:
        """Take the body of a reply that was not streamed."""
        with suppress(*_UNUSABLE):
            if self._api == "chat":
                reply = reply["choices"][0]["message"]
            self.feed_items(reply["output"] if self._api == "responses" else [reply])

    def feed_items(self, items: Sequence[Body]) -> None:
        with suppress(*_UNUSABLE):
            for event in _as_events(self._api, items):
                self.feed(event)

    def whole(self) -> str:
        """Return the reply in the order in which it was written, or nothing if it failed.

        Thinking counts only before a tool call. After an answer, chat templates drop it anyway.
        """
        with suppress(*_UNUSABLE):
            if self._assembler:
                reply = self._assembler.finish()
                message, thinking = reply.message, reply.thinking
                if self._api == "chat" and message.native:
                    fields = message.native["fields"]
                    thinking = fields.get("reasoning_content") or fields.get("reasoning", "")
                calls = [f"{call.name}({call.arguments})" for call in message.calls]
                return "\n".join(filter(None, [thinking if calls else "", message.content, *calls]))
        return ""


def last_replay(api: ApiName, body: Body, prompt: Prompt) -> str:
    """Return the newest reply in a request's history."""
    by_model = [part.by_model for part in prompt.messages]
    start = end = max((n + 1 for n, is_reply in enumerate(by_model) if is_reply), default=0)
    while start and by_model[start - 1]:
        start -= 1
    text = ReplyText(api)
    text.feed_items(messages_of(body)[start:end])
    return text.whole()


def _as_events(api: ApiName, items: Sequence[Body]) -> Iterator[Json]:
    """Yield a stream that would have delivered these messages."""
    for item in items:
        content = item.get("content") or []
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if api == "chat":
            yield {"choices": [{"delta": item}]}
        elif api == "responses":
            whole = {"type": "message", **item, "content": blocks}
            yield {"type": "response.output_item.done", "item": whole}
        else:
            yield from ({"type": "content_block_start", "content_block": one} for one in blocks)
    yield {"type": "response.completed", "response": {}} if api == "responses" else DONE
