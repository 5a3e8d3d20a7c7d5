"""Reading counts from the raw bytes of a reply: any of the three APIs, streamed or not."""

import json
import time
from collections.abc import Callable
from contextlib import suppress

from ...core.model import Usage
from ...models.apis.usage import overlay, read_usage
from ...models.apis.wire import Json

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "message_stop")


class ResponseReader:
    def __init__(
        self, sent_at: float, streamed: bool, on_finish: Callable[["ResponseReader"], None]
    ) -> None:
        self.streamed = streamed
        self.first_token_seconds: float | None = None
        self.seconds = 0.0
        self.fields: Json = {}  # the latest value of each
        self._sent_at = sent_at
        self._on_finish = on_finish
        self._unread: list[bytes] = []
        self._finished = False

    @property
    def usage(self) -> Usage:
        return read_usage(self.fields.get("usage"), self.fields.get("timings"))

    def feed(self, data: bytes) -> None:
        self._unread.append(data)
        if self.streamed and b"\n" in data:
            *lines, rest = b"".join(self._unread).split(b"\n")
            self._unread = [rest]
            for line in lines:
                self._read_line(line)

    def finish(self) -> None:
        if self._finished:
            return
        self._finished = True
        self._read(b"".join(self._unread).removeprefix(b"data:"))
        self.seconds = time.perf_counter() - self._sent_at
        self._on_finish(self)

    def _read_line(self, line: bytes) -> None:
        if not line.startswith(b"data:"):
            return
        data = line.removeprefix(b"data:").strip()
        # A caller often stops reading at the last event, and looks at the ledger at once.
        if data == b"[DONE]" or self._read(data).get("type") in _LAST_EVENTS:
            self.finish()

    def _read(self, data: bytes) -> Json:
        event = None
        with suppress(ValueError):  # the SDK reports it, where it matters
            event = json.loads(data)
        if not isinstance(event, dict):
            return {}
        if self.first_token_seconds is None and self.streamed and _has_token(event):
            self.first_token_seconds = time.perf_counter() - self._sent_at
        whole = event.get("response") or event.get("message") or event
        if isinstance(whole, dict):
            usage = self.fields.get("usage") or {}
            self.fields |= {name: value for name, value in whole.items() if value}
            if usage:  # the Messages API gives some counts at the start, and the rest at the end
                self.fields["usage"] = overlay(usage, whole.get("usage"))
        return event


def _has_token(event: Json) -> bool:
    deltas = (choice.get("delta") or {} for choice in event.get("choices") or ())
    said = (value for delta in deltas for name, value in delta.items() if name != "role")
    return (bool(event.get("delta")) and event.get("type") != "message_delta") or any(said)
