"""`watch`: show a tap the HTTP traffic of one SDK client, or of the whole process.

One client is watched through its event hooks. The process is watched by wrapping the method that
sends a request in each HTTP library, for as long as any ledger is watching.
"""

import http.client
import inspect
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial, wraps
from importlib import import_module
from typing import Any

from ..core.errors import GoalPlanError
from ..masking import Masker
from .ledger import LedgerRows
from .matching import CallRecorder
from .recording import MAX_BODY_BYTES, Tap
from .tees import tee_aiohttp, tee_http_client, tee_httpx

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
    recorder.gaps.unrecorded = tap.unrecorded
    recorder.gaps.if_empty = _NONE_IN_THE_PROCESS if client is None else _NONE_THROUGH_THE_CLIENT
    remove = _PROCESS.add(tap) if client is None else _hook_client(_http_client_of(client), tap)

    def stop() -> None:
        remove()
        recorder.stop()

    return stop


# One client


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
            tee_httpx([tap], response, sent_at.pop(response.request))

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
            yield library.AsyncClient, "send", partial(_wrap_async, tee_httpx)
    if hasattr(session := import_module("aiohttp").ClientSession, "_request"):
        yield session, "_request", partial(_wrap_async, tee_aiohttp)
    yield http.client.HTTPConnection, "putrequest", _wrap_putrequest
    yield http.client.HTTPConnection, "send", _wrap_send
    yield http.client.HTTPConnection, "getresponse", _wrap_getresponse


def _wrap_httpx(send: Any) -> Any:
    def observed(*arguments: Any, **options: Any) -> Any:
        sent_at = time.perf_counter()
        with _PROCESS.sending() as taps:
            response = send(*arguments, **options)
        tee_httpx(taps, response, sent_at)
        return response

    return observed


def _wrap_async(tee: Callable[..., None], send: Any) -> Any:
    async def observed(*arguments: Any, **options: Any) -> Any:
        sent_at = time.perf_counter()
        with _PROCESS.sending() as taps:
            response = await send(*arguments, **options)
        tee(taps, response, sent_at, options)
        return response

    return observed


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
        if post := _posts.pop(connection, None):
            tee_http_client(_PROCESS.taps, response, connection.host, *post)
        return response

    return observed
