"""Turn the HTTP traffic of someone else's program into calls, each a request and its reply.

`watch` and the proxy both hand their bytes to a `Tap`, and a log holds what the tap made of them.
"""

import json
import logging
import re
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from ..core.errors import GoalPlanError
from ..core.model import ApiName
from ..masking import Masker, is_named_as_secret
from ..models.apis.wire import DONE, Json, overlay
from ..providers import PROVIDERS, recognise
from .replies import ReplyText

MAX_BODY_BYTES = 32_000_000

# Why a request has no row. Each ends a sentence such as "Not recorded: 3 requests ...".
NOT_FOR_A_MODEL = "for something other than Chat Completions, Responses or Messages"
TOO_LARGE = f"with a body over {MAX_BODY_BYTES // 10**6} MB"
OVER_A_WEBSOCKET = "that opened a WebSocket"
UNREADABLE = "with a body that could not be read"

_APIS: dict[str, ApiName] = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/messages": "messages",
    ":rawPredict": "messages",
    ":streamRawPredict": "messages",
}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "message_stop")
_KEPT_FIELDS = ("id", "usage", "timings", "prompt_cache_diagnostics", "diagnostics")
_PROMPT_FIELDS = {"messages", "input", "system"}
_CREDENTIAL = re.compile(r"auth|(?<!idempotency-)key|token|secret|cookie|passw|^sig", re.IGNORECASE)


@dataclass(frozen=True)
class Call:
    """One answered request. It has no header and no address but the host, as those hold keys."""

    host: str
    provider: str
    api: ApiName
    started: float
    seconds: float
    first_token_seconds: float | None
    request: Json
    reply: Json  # its id, counts and diagnostics
    said: str  # what the model wrote, or nothing if the reply broke off


@dataclass(frozen=True)
class Outgoing:
    """An HTTP request, in the same form whichever library made it."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: Callable[[], bytes]  # asked for only if this is a model request
    sent_at: float  # by `time.perf_counter`


class Tap:
    """Picks out the model requests in HTTP traffic, and gives each to `sink` once it is answered.

    `run` is given the work of parsing and recording a call, and may do it on another thread.
    """

    def __init__(
        self,
        sink: Callable[[Call], None],
        masker: Masker,
        provider: str = "auto",
        run: Callable[[Callable[[], None]], object] = lambda work: work(),
    ) -> None:
        if provider != "auto" and provider not in PROVIDERS:
            raise GoalPlanError(
                f"provider is {provider!r}, and takes: auto, {', '.join(PROVIDERS)}."
            )
        self.unrecorded = Counter[str]()  # by reason
        self._sink = sink
        self._masker = masker
        self._provider = provider
        self._run = run

    def reader_for(
        self, request: Outgoing, status: int, headers: Mapping[str, str], encoding: str = ""
    ) -> "ReplyReader | None":
        """Return a reader for the reply's body, or None if the request is not to be recorded.

        `encoding` names the compression that the bytes will still have when they are fed to it.
        """
        path = urlsplit(request.url).path.rstrip("/")
        api = next((api for end, api in _APIS.items() if path.endswith(end)), None)
        self._run(partial(self._learn_keys, request))
        if not api or request.method != "POST":
            self.unrecorded[NOT_FOR_A_MODEL] += 1
            return None
        if not 200 <= status < 300:
            self.unrecorded[f"that the server answered with status {status}"] += 1
            return None
        record = partial(self._record, request, api, headers.get("server", ""))
        return ReplyReader(
            api, encoding, request.sent_at, lambda reply: self._run(partial(record, reply))
        )

    def _learn_keys(self, request: Outgoing) -> None:
        """Have the request's credentials masked from now on, as a prompt may quote them."""
        url = urlsplit(request.url)
        named = [*request.headers.items(), *parse_qsl(url.query), ("password", url.password or "")]
        for name, value in named:
            if _CREDENTIAL.search(name):
                self._masker.keep_secret(value.split())

    def _record(self, request: Outgoing, api: ApiName, server: str, reply: "ReplyReader") -> None:
        with errors_only_logged(self.unrecorded):
            sent = request.body()
            if len(sent) <= MAX_BODY_BYTES:
                sent = _decompressor(request.headers.get("content-encoding", ""))(sent)
            if max(len(sent), reply.size) > MAX_BODY_BYTES:
                self.unrecorded[TOO_LARGE] += 1
                return
            body, url = json.loads(sent), urlsplit(request.url)
            if api != "responses" and "messages" not in body:  # such as one for a stored thread
                self.unrecorded[NOT_FOR_A_MODEL] += 1
                return
            self._masker.keep_secret(_credentials_in(body))
            if url.path.endswith("Predict"):  # Vertex AI names the model in the path
                body.setdefault("model", url.path.rpartition("/")[2].partition(":")[0])
            provider = recognise(request.url) if self._provider == "auto" else self._provider
            if provider == "other" and (server == "llama.cpp" or "timings" in reply.fields):
                provider = "llama.cpp"
            call = Call(
                url.netloc.rpartition("@")[2],
                provider,
                api,
                reply.started,
                reply.seconds,
                reply.first_token_seconds,
                body,
                reply.fields,
                reply.text.whole(),
            )
            self._sink(call)


def _credentials_in(value: Any, name: str = "") -> Iterator[str]:
    """Find the keys in a body's settings, such as one for the provider to give an MCP server."""
    if isinstance(value, str) and is_named_as_secret(name):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _credentials_in(item, name)
    elif isinstance(value, dict):
        for field in value.keys() - _PROMPT_FIELDS:
            yield from _credentials_in(value[field], field)


class ReplyReader:
    """Reads the raw bytes of a reply: any of the three APIs, streamed or not. It never raises."""

    def __init__(
        self,
        api: ApiName,
        encoding: str,
        sent_at: float,
        on_finish: Callable[["ReplyReader"], object],
    ) -> None:
        self.started = time.time() - (time.perf_counter() - sent_at)
        self.first_token_seconds: float | None = None
        self.seconds = 0.0
        self.size = 0
        self.fields: Json = {}  # the latest value of each
        self.text = ReplyText(api)
        self._decompress = _decompressor(encoding)
        self._sent_at = sent_at
        self._on_finish = on_finish
        self._unread = bytearray()
        self._finished = False

    def feed(self, data: bytes) -> None:
        if self._finished or self.size > MAX_BODY_BYTES:
            return
        with errors_only_logged():
            data = self._decompress(data)
            self.size += len(data)
            self._unread += data
            if b"\n" in data and not self._is_one_object():
                *lines, self._unread = self._unread.split(b"\n")
                for line in lines:
                    self._read_line(line)

    def finish(self) -> None:
        if self._finished:
            return
        self._finished = True
        with errors_only_logged():
            if not self._is_one_object():
                self._read_line(self._unread)
            elif whole := _json_object(self._unread):
                self._keep_fields(whole)
                self.text.feed_whole(whole)
        self.seconds = time.perf_counter() - self._sent_at
        self._on_finish(self)

    def _is_one_object(self) -> bool:
        """Tell JSON from a stream by its first byte, as servers mislabel both."""
        return bool(re.match(rb"\s*\{", self._unread))

    def _read_line(self, line: bytearray) -> None:
        if not line.startswith(b"data:"):
            return
        data = line.removeprefix(b"data:").strip()
        event = DONE if data == b"[DONE]" else _json_object(data)
        if self.first_token_seconds is None and _has_token(event):
            self.first_token_seconds = time.perf_counter() - self._sent_at
        self._keep_fields(event.get("response") or event.get("message") or event)
        self.text.feed(event)
        # A caller often stops reading at the last event, and looks at the ledger at once.
        if event is DONE or event.get("type") in _LAST_EVENTS:
            self.finish()

    def _keep_fields(self, fields: Any) -> None:
        if isinstance(fields, dict):
            usage = self.fields.get("usage")
            self.fields |= {name: fields[name] for name in _KEPT_FIELDS if fields.get(name)}
            if usage:  # the Messages API gives some counts at the start, and the rest at the end
                self.fields["usage"] = overlay(usage, fields.get("usage"))


def _json_object(data: bytearray) -> Json:
    with suppress(ValueError):  # the program's own client reports it, where it matters
        if isinstance(value := json.loads(data), dict):
            return value
    return {}


def _has_token(event: Json) -> bool:
    deltas = (choice.get("delta") or {} for choice in event.get("choices") or ())
    said = (value for delta in deltas for name, value in delta.items() if name != "role")
    return (bool(event.get("delta")) and event.get("type") != "message_delta") or any(said)


def _decompressor(encoding: str) -> Callable[[bytes], bytes]:
    """Return a function that undoes a Content-Encoding, piece by piece."""
    match encoding.lower():
        case "gzip" | "deflate":
            return zlib.decompressobj(32 + zlib.MAX_WBITS).decompress  # 32 admits either header
        case "br":
            import brotli

            process: Callable[[bytes], bytes] = brotli.Decompressor().process
            return process
        case "zstd":
            import zstandard

            return zstandard.ZstdDecompressor().decompressobj(read_across_frames=True).decompress
    return bytes


@contextmanager
def errors_only_logged(unrecorded: Counter[str] | None = None) -> Iterator[None]:
    """Log an error of ours, as it must never fail the user's request.

    `unrecorded` is given where the error costs the request its row.
    """
    try:
        yield
    except Exception as error:
        if unrecorded is not None:
            unrecorded[UNREADABLE] += 1
        logging.getLogger("goalplan_magics").warning(
            "watch could not read a request or its reply (%s).", type(error).__name__
        )
