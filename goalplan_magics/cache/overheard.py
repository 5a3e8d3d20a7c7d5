"""Reading counts from the raw bytes of a reply: any of the three APIs, streamed or not."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ..core.model import Usage
from ..models.wire import Json, read_usage

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "message_stop")
_PASSING = ("content_block", "ping", "error")


class OverheardReply:
    def __init__(
        self, sent_at: float, streamed: bool, on_finish: Callable[["OverheardReply"], None]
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
        timings = self.fields.get("timings") or {}
        if self.fields.get("type", "").startswith("message"):
            return _messages_usage(self.fields.get("usage") or {})
        usage = read_usage(self.fields.get("usage"), timings)
        if usage.prompt_tokens is None and {"prompt_n", "cache_n"} <= timings.keys():
            # llama.cpp sends these even to a stream that did not ask for its usage.
            prompt = timings["prompt_n"] + timings["cache_n"]
            return replace(usage, prompt_tokens=prompt, output_tokens=timings.get("predicted_n"))
        return usage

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
        if event.get("type") == "message_delta":
            # Its counts are running totals, and those that have not changed may be missing.
            counts = {name: n for name, n in (event.get("usage") or {}).items() if n is not None}
            self.fields["usage"] = self.fields.get("usage", {}) | counts
        elif isinstance(whole, dict) and not str(whole.get("type")).startswith(_PASSING):
            self.fields |= {name: value for name, value in whole.items() if value}
        return event


def _messages_usage(usage: Json) -> Usage:
    """Here `input_tokens` leaves out what the cache read and wrote."""
    read, written = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
    fresh = usage.get("input_tokens")
    prompt = None if fresh is None else fresh + (read or 0) + (written or 0)
    return Usage(prompt, read, written, usage.get("output_tokens"))


def _has_token(event: Json) -> bool:
    deltas = (choice.get("delta") or {} for choice in event.get("choices") or ())
    said = (value for delta in deltas for name, value in delta.items() if name != "role")
    return (bool(event.get("delta")) and event.get("type") != "message_delta") or any(said)
