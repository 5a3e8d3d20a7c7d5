"""Hooks on an SDK client's HTTP traffic. This is the only use of the SDK's private `_client`."""

import inspect
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol
from weakref import WeakKeyDictionary, WeakMethod

from ...core.errors import GoalPlanError

_log = logging.getLogger("goalplan_magics")


class ResponseObserver(Protocol):
    """Receives one reply's bytes, as the client reads them."""

    streamed: bool

    def feed(self, data: bytes) -> None: ...

    def finish(self) -> None:
        """May be called more than once."""


def http_client_of(client: Any) -> Any:
    """Copies made by `with_options` share it. An HTTP client passed directly is used as it is."""
    http = client if hasattr(client, "event_hooks") else getattr(client, "_client", None)
    if not hasattr(http, "event_hooks"):
        raise GoalPlanError(
            "watch() takes an OpenAI or AsyncOpenAI client, an Anthropic or AsyncAnthropic one, "
            f"or the http_client that one was given, and this is a {type(client).__name__}."
        )
    return http


class HttpHooks:
    def __init__(
        self, http: Any, observer_for: Callable[[Any, float], ResponseObserver | None]
    ) -> None:
        """`observer_for` gets each response and the moment at which its request went out.

        It is a bound method, held weakly: the hooks are removed once its object is collected.
        """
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


def _observe(response: Any, observer: ResponseObserver) -> None:
    """Every way of reading a response goes through these methods, after decompression."""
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
    """An error of ours must never fail the user's request."""
    try:
        yield
    except Exception as error:
        _log.warning("watch() could not read a request or its reply (%s).", type(error).__name__)
