"""`watch`: show a tap the HTTP traffic of one SDK client, or of the whole process.

One client is watched through its event hooks. The process is watched by wrapping the method that
sends a request in each HTTP library, for as long as any ledger is watching.
"""

import http.client
import inspect
import json
import threading
import time
import weakref
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial, wraps
from importlib import import_module
from typing import Any

from ..core.errors import GoalPlanError
from ..masking import Masker
from .ledger import LedgerRows
from .matching import CallRecorder
from .recording import MAX_BODY_BYTES, Outgoing, ReplyReader, Tap, errors_only_logged

_NONE_THROUGH_THE_CLIENT = (
    "None went through this client while it was watched. If a library makes a client of its own, "
    "call watch() with no client. For another process, use: goalplan watch -- COMMAND"
)
_NONE_IN_THE_PROCESS = (
    "This process made none while it was watched. If a child process or compiled code makes them, "
    "use: goalplan watch -- COMMAND"
)


def start_watching(client: Any, provider: str, ledger: LedgerRows) -> Callable[[], None]:
    """Record a client's requests in a ledger, or with None every request. Return how to stop."""
    masker = Masker()
    recorder = CallRecorder(ledger, masker)
    tap = Tap(recorder.record, masker, provider)
    ledger._gaps.unrecorded = tap.unrecorded
    ledger._gaps.if_empty = _NONE_IN_THE_PROCESS if client is None else _NONE_THROUGH_THE_CLIENT
    remove = _PROCESS.add(tap) if client is None else _hook_client(_http_client_of(client), tap)

    def stop() -> None:
        remove()
        recorder.stop()

    return stop


class _Readers:
    """The readers of one reply: one for each tap that records it."""

    def __init__(
        self,
        taps: Sequence[Tap],
        request: Outgoing,
        status: int,
        headers: Mapping[str, str],
        encoding: str = "",
    ) -> None:
        found = (tap.reader_for(request, status, headers, encoding) for tap in taps)
        self.readers: list[ReplyReader] = list(filter(None, found))

    def feed(self, data: bytes) -> bytes:
        for reader in self.readers:
            reader.feed(data)
        return data

    def finish(self) -> None:
        for reader in self.readers:
            reader.finish()


# httpx and httpx2, on which the SDKs are built


def _http_client_of(client: Any) -> Any:
    """Return an SDK client's HTTP client. This is the only use of the private `_client`.

    Copies made by `with_options` share it. An HTTP client is returned as it is.
    """
    http = client if hasattr(client, "event_hooks") else getattr(client, "_client", None)
    if not hasattr(http, "event_hooks"):
        raise GoalPlanError(
            "watch() takes an OpenAI or AsyncOpenAI client, an Anthropic or AsyncAnthropic one, "
            f"or the http_client that one was given, and this is a {type(client).__name__}. "
            "With no client, it records every request of this process."
        )
    return http


def _hook_client(http: Any, tap: Tap) -> Callable[[], None]:
    """Add event hooks to an HTTP client, and return the function that removes them."""
    sent_at = weakref.WeakKeyDictionary[Any, float]()

    def on_request(request: Any) -> None:
        sent_at[request] = time.perf_counter()

    def on_response(response: Any) -> None:
        if response.request in sent_at:
            _observe_httpx([tap], response, sent_at.pop(response.request))

    hooks: dict[str, Any] = {"request": on_request, "response": on_response}
    if inspect.iscoroutinefunction(http.send):
        hooks = {name: _awaitable(hook) for name, hook in hooks.items()}
    for name, hook in hooks.items():
        http.event_hooks[name] = [*http.event_hooks[name], hook]

    def remove() -> None:
        for name, hook in hooks.items():
            # A new list, as a request on another thread may be going through the old one.
            http.event_hooks[name] = [one for one in http.event_hooks[name] if one is not hook]

    return remove


def _awaitable(hook: Callable[[Any], None]) -> Callable[[Any], Any]:
    async def call(message: Any) -> None:
        hook(message)

    return call


@errors_only_logged()
def _observe_httpx(taps: Sequence[Tap], response: Any, sent_at: float) -> None:
    """Wrap the methods through which a response's bytes are read, after decompression."""
    sent = response.request
    request = Outgoing(sent.method, str(sent.url), sent.headers, lambda: sent.content, sent_at)
    reply = _Readers(taps, request, response.status_code, response.headers)
    if not reply.readers:
        return
    if response.is_stream_consumed:
        reply.feed(response.content)
        reply.finish()
        return
    iter_bytes, aiter_bytes = response.iter_bytes, response.aiter_bytes
    close, aclose = response.close, response.aclose

    # httpx closes a response itself before it yields the last bytes. A caller's close is final.
    is_fetching = False

    def finish() -> None:
        for name in wrappers:  # they hold the response in a cycle
            vars(response).pop(name, None)
        reply.finish()

    def observed_bytes(*arguments: Any, **options: Any) -> Iterator[bytes]:
        nonlocal is_fetching
        try:
            is_fetching = True
            for data in iter_bytes(*arguments, **options):
                is_fetching = False
                yield reply.feed(data)
                is_fetching = True
        finally:
            finish()

    async def observed_abytes(*arguments: Any, **options: Any) -> AsyncIterator[bytes]:
        nonlocal is_fetching
        try:
            is_fetching = True
            async for data in aiter_bytes(*arguments, **options):
                is_fetching = False
                yield reply.feed(data)
                is_fetching = True
        finally:
            finish()

    def observed_close() -> None:
        close()
        if not is_fetching:
            finish()

    async def observed_aclose() -> None:
        await aclose()
        if not is_fetching:
            finish()

    wrappers = {
        "iter_bytes": observed_bytes,
        "aiter_bytes": observed_abytes,
        "close": observed_close,
        "aclose": observed_aclose,
    }
    vars(response).update(wrappers)


# The whole process

# One library may send through another, as LiteLLM's httpx does through aiohttp.
_is_sending = ContextVar("is_sending", default=False)


class _Process:
    """The taps that watch this process, and the wrappers that are in place for them."""

    def __init__(self) -> None:
        self._taps: tuple[Tap, ...] = ()
        self._wrapped: dict[tuple[type, str], tuple[Any, Any]] = {}  # the original, and ours
        self._lock = threading.RLock()  # the garbage collector may stop a ledger at any moment

    def add(self, tap: Tap) -> Callable[[], None]:
        with self._lock:
            for owner, name, wrap in _methods_to_wrap():
                if (owner, name) not in self._wrapped:
                    original = getattr(owner, name)
                    self._wrapped[owner, name] = original, wraps(original)(wrap(original))
                    setattr(owner, name, self._wrapped[owner, name][1])
            self._taps += (tap,)
        return partial(self._remove, tap)

    def _remove(self, tap: Tap) -> None:
        with self._lock:
            self._taps = tuple(one for one in self._taps if one is not tap)
            for (owner, name), (original, ours) in list(self._wrapped.items()):
                # If another library has wrapped ours since, ours stays under it and does nothing.
                if not self._taps and getattr(owner, name) is ours:
                    setattr(owner, name, original)
                    del self._wrapped[owner, name]

    @property
    def taps(self) -> tuple[Tap, ...]:
        return () if _is_sending.get() else self._taps

    @contextmanager
    def sending(self) -> Iterator[tuple[Tap, ...]]:
        """Give the taps to the outermost library that sends a request, and none to the others."""
        taps, token = self.taps, _is_sending.set(True)
        try:
            yield taps
        finally:
            _is_sending.reset(token)


_PROCESS = _Process()


def _methods_to_wrap() -> Iterator[tuple[type, str, Callable[[Any], Any]]]:
    """List them for each installed library, as the program may import one only later."""
    for name in ("httpx", "httpx2"):
        with suppress(ImportError):
            library = import_module(name)
            yield library.Client, "send", _wrap_httpx
            yield library.AsyncClient, "send", _wrap_async_httpx
    if hasattr(session := import_module("aiohttp").ClientSession, "_request"):
        yield session, "_request", _wrap_aiohttp
    yield http.client.HTTPConnection, "putrequest", _wrap_putrequest
    yield http.client.HTTPConnection, "send", _wrap_send
    yield http.client.HTTPConnection, "getresponse", _wrap_getresponse


def _wrap_httpx(send: Any) -> Any:
    def observed(*arguments: Any, **options: Any) -> Any:
        sent_at = time.perf_counter()
        with _PROCESS.sending() as taps:
            response = send(*arguments, **options)
        _observe_httpx(taps, response, sent_at)
        return response

    return observed


def _wrap_async_httpx(send: Any) -> Any:
    async def observed(*arguments: Any, **options: Any) -> Any:
        sent_at = time.perf_counter()
        with _PROCESS.sending() as taps:
            response = await send(*arguments, **options)
        _observe_httpx(taps, response, sent_at)
        return response

    return observed


# aiohttp


def _wrap_aiohttp(send: Any) -> Any:
    async def observed(*arguments: Any, **options: Any) -> Any:
        sent_at = time.perf_counter()
        with _PROCESS.sending() as taps:
            response = await send(*arguments, **options)
        with errors_only_logged():
            sent, body = response.request_info, partial(_aiohttp_body, options)
            request = Outgoing(sent.method, str(sent.url), sent.headers, body, sent_at)
            reply = _Readers(taps, request, response.status, response.headers)
            if reply.readers:
                response.content = _TeedStream(response.content, reply)
        return response

    return observed


def _aiohttp_body(options: Mapping[str, Any]) -> bytes:
    data = options.get("data") or json.dumps(options.get("json"))
    return data.encode() if isinstance(data, str) else bytes(data)


class _TeedStream:
    """Stands in for an aiohttp response's `content`, and shows the readers all that is read."""

    def __init__(self, stream: Any, reply: _Readers) -> None:
        self._stream = stream
        self._reply = reply
        weakref.finalize(self, reply.finish)  # for a stream that is left half read

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._stream, name)
        if name.startswith("iter_"):
            return lambda *arguments: self._each(method(*arguments))
        return partial(self._read, method) if inspect.iscoroutinefunction(method) else method

    def __aiter__(self) -> AsyncIterator[Any]:
        return self._each(self._stream)

    async def _read(self, method: Any, *arguments: Any, **options: Any) -> Any:
        return self._seen(await method(*arguments, **options))

    async def _each(self, pieces: Any) -> AsyncIterator[Any]:
        async for piece in pieces:
            yield self._seen(piece)
        self._reply.finish()

    def _seen(self, piece: Any) -> Any:
        self._reply.feed(piece[0] if isinstance(piece, tuple) else piece or b"")
        if self._stream.at_eof():
            self._reply.finish()
        return piece


# http.client, under urllib, urllib3 and requests

# For each connection with a POST under way: when that began, and the bytes sent so far.
_posts = weakref.WeakKeyDictionary[Any, tuple[float, bytearray]]()


def _wrap_putrequest(putrequest: Any) -> Any:
    def observed(connection: Any, method: str, *arguments: Any, **options: Any) -> Any:
        _posts.pop(connection, None)
        if method == "POST" and _PROCESS.taps:
            _posts[connection] = time.perf_counter(), bytearray()
        return putrequest(connection, method, *arguments, **options)

    return observed


def _wrap_send(send: Any) -> Any:
    def observed(connection: Any, data: Any) -> None:
        send(connection, data)
        if connection in _posts and isinstance(data, bytes | bytearray):
            _, sent = _posts[connection]
            # What comes before the POST asks a proxy for a tunnel.
            if (sent or data.startswith(b"POST ")) and len(sent) <= 2 * MAX_BODY_BYTES:
                sent.extend(data)

    return observed


def _wrap_getresponse(getresponse: Any) -> Any:
    def observed(connection: Any) -> Any:
        response = getresponse(connection)
        with errors_only_logged():
            if connection in _posts and response.fp:
                request = _parsed_post(connection, *_posts.pop(connection))
                encoding = response.headers.get("content-encoding", "")
                taps, status = _PROCESS.taps, response.status
                reply = _Readers(taps, request, status, response.headers, encoding)
                if reply.readers:
                    unframe = _Unchunker() if response.chunked else bytes
                    response.fp = _TeedFile(response.fp, reply, unframe)
        return response

    return observed


def _parsed_post(connection: Any, sent_at: float, sent: bytearray) -> Outgoing:
    head, _, body = sent.partition(b"\r\n\r\n")
    first, *lines = head.decode("latin-1").split("\r\n")
    headers = {name.lower(): value for name, _, value in (one.partition(": ") for one in lines)}
    target = first.split()[1]
    url = f"http://{headers.get('host', connection.host)}{target}" if target[0] == "/" else target
    unframe = _Unchunker() if "transfer-encoding" in headers else bytes
    return Outgoing("POST", url, headers, partial(unframe, bytes(body)), sent_at)


class _TeedFile:
    """Stands in for the socket file under a response, which urllib3 also reads directly."""

    def __init__(self, file: Any, reply: _Readers, unframe: Callable[[bytes], bytes]) -> None:
        self._file = file
        self._reply = reply
        self._unframe = unframe

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._file, name)
        return partial(self._read, method) if name in ("read", "read1", "readline") else method

    def readinto(self, buffer: Any) -> int:
        count: int = self._file.readinto(buffer)
        self._read(bytes, memoryview(buffer)[:count])
        return count

    def close(self) -> None:
        self._file.close()
        self._reply.finish()

    def _read(self, method: Any, *arguments: Any) -> bytes:
        data: bytes = method(*arguments)
        with errors_only_logged():
            self._reply.feed(self._unframe(data))
        return data


class _Unchunker:
    """Removes the framing of `Transfer-Encoding: chunked` from bytes that come in pieces."""

    def __init__(self) -> None:
        self._unread = b""
        self._left = 0  # bytes of the current chunk

    def __call__(self, data: bytes) -> bytes:
        self._unread += data
        body = b""
        while self._unread and (self._left or b"\n" in self._unread):
            if self._left:
                piece, self._unread = self._unread[: self._left], self._unread[self._left :]
                body, self._left = body + piece, self._left - len(piece)
            else:  # a chunk's size, or the blank line after its bytes
                line, _, self._unread = self._unread.partition(b"\n")
                self._left = int(line.partition(b";")[0].strip() or b"0", 16)
        return body
