"""`watch(client)`: record the requests of the user's own SDK client in a ledger."""

import inspect
import json
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, WeakMethod

from ..core.errors import GoalPlanError
from ..core.model import Usage
from ..core.text import MASK
from ..masking import SHORTEST_SECRET, Masker
from ..models.apis.wire import FalseZeroFilter, Json, overlay, read_usage
from ..providers import PROVIDERS, recognise
from .exchange import Exchange, asked_lifetime
from .ledger import LedgerRows, LedgerWriter
from .matching import Conversations, Rediagnoser
from .prompt import Body, read_prompt
from .rules import cache_rules

_APIS = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/messages": "messages",
    ":rawPredict": "messages",
    ":streamRawPredict": "messages",
}


_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "message_stop")


class ResponseReader:
    """Reads counts from the raw bytes of a reply: any of the three APIs, streamed or not."""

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


class ClientWatcher:
    def __init__(self, client: Any, provider: str, ledger: LedgerRows) -> None:
        if provider != "auto" and provider not in PROVIDERS:
            raise GoalPlanError(
                f"provider is {provider!r}, and takes: auto, {', '.join(PROVIDERS)}."
            )
        self._client = client
        self._provider = provider
        self._masker = Masker()
        self._zeros = FalseZeroFilter()
        self._writer = LedgerWriter(ledger, self._mask)
        self._memory: tuple[Conversations, Rediagnoser] | None = (
            Conversations(),
            Rediagnoser(self._writer),
        )
        self._lock = threading.RLock()  # the garbage collector may close a stream at any moment
        self._hooks = HttpHooks(http_client_of(client), self._observer_for)

    def stop(self) -> None:
        self._hooks.remove()
        self._memory = None

    def _mask(self, text: str) -> str:
        for name in ("api_key", "auth_token"):
            key = getattr(self._client, name, "")
            if isinstance(key, str) and len(key) >= SHORTEST_SECRET:
                text = text.replace(key, MASK)
        return self._masker(text)

    def _observer_for(self, response: Any, sent_at: float) -> ResponseReader | None:
        request = response.request
        api = next((api for end, api in _APIS.items() if request.url.path.endswith(end)), None)
        if not (api and response.is_success and request.method == "POST"):
            return None
        body = json.loads(request.content)
        if api == "messages":
            if "messages" not in body:  # one that is added to a stored thread
                return None
            # Vertex AI names the model in the path.
            body.setdefault("model", request.url.path.rpartition("/")[2].partition(":")[0])
        provider = recognise(str(request.url)) if self._provider == "auto" else self._provider
        if provider == "other" and response.headers.get("server") == "llama.cpp":
            provider = "llama.cpp"
        started = time.time() - (time.perf_counter() - sent_at)
        record = partial(self._record, request.url.netloc.decode(), provider, api, body, started)
        return ResponseReader(sent_at, bool(body.get("stream")), record)

    def _record(
        self, host: str, provider: str, api: str, body: Body, started: float, reply: ResponseReader
    ) -> None:
        if provider == "other" and "timings" in reply.fields:
            provider = "llama.cpp"
        rules = cache_rules(provider, api, str(body.get("model", "")))
        prompt = read_prompt(body, rules)
        thread = body.get("conversation") or ""
        thread = thread["id"] if isinstance(thread, dict) else thread
        with self._lock:
            if self._memory is None:
                return
            conversations, rediagnoser = self._memory
            match = conversations.match(prompt, body.get("previous_response_id") or thread)
            now = Exchange(
                match.prompt,
                host,
                provider,
                rules,
                self._zeros.corrected(reply.usage, provider, api),
                started,
                reply.seconds,
                reply.first_token_seconds,
                reply.fields.get("prompt_cache_diagnostics") or reply.fields.get("diagnostics"),
                asked_lifetime(body, prompt),
                is_threaded=match.prompt is not prompt,
            )
            others = [one.exchange.prompt for one in match.alike]
            recorded = self._writer.record("watched", now, match.before, others=others)
            conversations.keep(recorded, match.before, (reply.fields.get("id", ""), thread))
            rediagnoser.learn_from(recorded, match)


_log = logging.getLogger("goalplan_magics")


def http_client_of(client: Any) -> Any:
    """Return an SDK client's HTTP client. This is the only use of the private `_client`.

    Copies made by `with_options` share it. An HTTP client is returned as it is.
    """
    http = client if hasattr(client, "event_hooks") else getattr(client, "_client", None)
    if not hasattr(http, "event_hooks"):
        raise GoalPlanError(
            "watch() takes an OpenAI or AsyncOpenAI client, an Anthropic or AsyncAnthropic one, "
            f"or the http_client that one was given, and this is a {type(client).__name__}."
        )
    return http


class HttpHooks:
    """Hooks that show each response of an HTTP client to an observer.

    `observer_for` gets the response and the moment at which its request went out. It is a bound
    method, held weakly: the hooks are removed once its object is collected.
    """

    def __init__(
        self, http: Any, observer_for: Callable[[Any, float], ResponseReader | None]
    ) -> None:
        self._http = http
        self._observer_for = WeakMethod(observer_for, lambda _: self.remove())
        self._sent_at: WeakKeyDictionary[Any, float] = WeakKeyDictionary()
        self._hooks: dict[str, Any] = {"request": self._on_request, "response": self._on_response}
        if inspect.iscoroutinefunction(http.send):
            self._hooks = {name: _awaitable(hook) for name, hook in self._hooks.items()}
        for name, hook in self._hooks.items():
            http.event_hooks[name] = [*http.event_hooks[name], hook]

    def remove(self) -> None:
        for name, hook in self._hooks.items():
            # A new list, as a request on another thread may be going through the old one.
            self._http.event_hooks[name] = [h for h in self._http.event_hooks[name] if h != hook]

    def _on_request(self, request: Any) -> None:
        self._sent_at[request] = time.perf_counter()

    def _on_response(self, response: Any) -> None:
        with _errors_only_logged():
            sent_at, observer_for = self._sent_at.pop(response.request, None), self._observer_for()
            if (
                sent_at is None
                or observer_for is None
                or (observer := observer_for(response, sent_at)) is None
            ):
                return
            if response.is_stream_consumed:  # by a hook before ours
                observer.feed(response.content)
                observer.finish()
            else:
                _observe(response, observer)


def _observe(response: Any, observer: ResponseReader) -> None:
    """Wrap the methods through which a response's bytes are read, after decompression."""
    iter_bytes, aiter_bytes = response.iter_bytes, response.aiter_bytes
    close, aclose = response.close, response.aclose

    def feed(data: bytes) -> bytes:
        with _errors_only_logged():
            observer.feed(data)
        return data

    def finish() -> None:
        for name in wrappers:  # they hold the response in a cycle
            vars(response).pop(name, None)
        with _errors_only_logged():
            observer.finish()

    def observed_bytes(*arguments: Any, **options: Any) -> Iterator[bytes]:
        try:
            yield from map(feed, iter_bytes(*arguments, **options))
        finally:
            finish()

    async def observed_abytes(*arguments: Any, **options: Any) -> AsyncIterator[bytes]:
        try:
            async for data in aiter_bytes(*arguments, **options):
                yield feed(data)
        finally:
            finish()

    def observed_close() -> None:
        close()
        finish()

    async def observed_aclose() -> None:
        await aclose()
        finish()

    wrappers: dict[str, Any] = {"iter_bytes": observed_bytes, "aiter_bytes": observed_abytes}
    if observer.streamed:  # it may be closed half read
        wrappers |= {"close": observed_close, "aclose": observed_aclose}
    vars(response).update(wrappers)


def _awaitable(hook: Callable[[Any], None]) -> Callable[[Any], Any]:
    async def call(message: Any) -> None:
        hook(message)

    return call


@contextmanager
def _errors_only_logged() -> Iterator[None]:
    """Log an error of ours, as it must never fail the user's request."""
    try:
        yield
    except Exception as error:
        _log.warning("watch() could not read a request or its reply (%s).", type(error).__name__)
