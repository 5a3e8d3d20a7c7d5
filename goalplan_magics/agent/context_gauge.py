"""Warnings about the size of a conversation, from the server's own counts."""

from ..core.events import (
    Branched,
    Event,
    EventStream,
    Notice,
    PrefixStarted,
    RequestFinished,
    Reset,
)
from ..core.model import Request

_WARN_AT = (0.95, 0.8)


class ContextGauge:
    """A reader that speaks as the window fills, and when a server drops history unasked."""

    def __init__(self, events: EventStream) -> None:
        self._events = events
        self.prompt_tokens = 0
        self._warned_at = 0.0

    def __call__(self, event: Event) -> None:
        match event:
            case PrefixStarted(channel="agent") | Branched() | Reset():
                self.prompt_tokens, self._warned_at = 0, 0.0
            case RequestFinished(model, Request(channel="agent", purpose="plan" | "work"), reply):
                if (tokens := reply.usage.prompt_tokens) and not reply.cut:
                    self._read(tokens, model.context_window)

    def _read(self, tokens: int, window: int | None) -> None:
        # Templates that drop old thinking shrink a prompt a little; truncation shrinks it a lot.
        if tokens < 0.8 * self.prompt_tokens:
            self._warn(
                f"The conversation grew but the server read fewer tokens ({self.prompt_tokens:,}, "
                f"then {tokens:,}), so it may be dropping old messages. Raise its context size "
                "(OLLAMA_CONTEXT_LENGTH on Ollama), or run %goalplan compact."
            )
        self.prompt_tokens = tokens
        level = next((share for share in _WARN_AT if window and tokens >= share * window), 0.0)
        if window and level > self._warned_at:
            self._warned_at = level
            self._warn(
                f"The context is {tokens / window:.0%} full ({tokens:,} of {window:,} tokens). "
                "It is summarised when it overflows, or now with %goalplan compact."
            )

    def _warn(self, text: str) -> None:
        self._events.emit(Notice(text, warning=True))
