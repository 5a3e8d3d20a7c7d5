"""Send requests through the OpenAI SDK, on a thread of its own.

Cancelling a task there ends a request in any phase: connecting, silent, streaming or waiting to
retry. The caller's thread only reads a queue, so it is always free to notice a Stop.
"""

import asyncio
import contextvars
import inspect
import os
import queue
import ssl
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Generator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..core.errors import MAX_EVENT_BYTES, ModelError, ModelUnavailable
from ..core.model import Listener
from .apis.messages import VERSION
from .apis.wire import DONE, BrokenStream, Json
from .endpoint import Endpoint
from .faults import asked_wait, cause_of, proxy_fix, proxy_variable

if TYPE_CHECKING:
    import openai

_POLL_SECONDS = 0.05
_CONNECT_SECONDS = 10.0
_END = object()

_inbox: contextvars.ContextVar["queue.SimpleQueue[object]"] = contextvars.ContextVar("inbox")


class _RetryWait(str):
    """A message for the user. Its type sets it apart from the server's events in the queue."""


def _proxy_settings() -> list[str | None]:
    """Read the proxy variables. A client reads them once, so a change needs a new client."""
    names = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE")
    return [os.environ.get(spelling) for name in names for spelling in (name, name.lower())]


async def _advise_on_retry(response: Any) -> None:
    """Put what an error's body says into the headers by which the SDK decides on a retry."""
    if response.status_code < 500 and response.status_code != 429:
        return
    await response.aread()
    if cause_of(response.status_code, response.text) not in ("server", "rate"):
        response.headers["x-should-retry"] = "false"
    if (seconds := asked_wait(response.text)) is not None:
        response.headers.setdefault("retry-after", f"{seconds:g}")


class _RawBytes:
    """Watches a response's bytes, to see the closing `[DONE]` and to limit an event's size.

    The SDK ends a stream in the same way at `[DONE]` as where its bytes run out, and it holds an
    event of any length in memory.
    """

    def __init__(self, response: Any) -> None:
        self._tail = b""
        self.event_bytes = 0
        self._read = response.aiter_bytes
        response.aiter_bytes = self._observed_bytes

    @property
    def is_done(self) -> bool:
        return self._tail.rstrip().endswith((b"\ndata: [DONE]", b"\ndata:[DONE]"))

    async def _observed_bytes(self, *arguments: Any) -> AsyncIterator[bytes]:
        async for chunk in self._chunks(*arguments):
            self._tail = (self._tail + chunk)[-32:]
            self.event_bytes += len(chunk)
            if self.event_bytes > MAX_EVENT_BYTES:
                limit = MAX_EVENT_BYTES // 10**6
                raise ModelError(f"One event of the stream passed the limit of {limit} MB.")
            yield chunk

    async def _chunks(self, *arguments: Any) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._read(*arguments):
                yield chunk
        except Exception as error:  # whose class depends on the SDK's HTTP library
            if "Timeout" in type(error).__name__:
                raise BrokenStream("it was silent for GoalPlan.request_timeout") from None
            raise BrokenStream(f"the connection was lost ({type(error).__name__})") from None


class Transport:
    """The connection to one endpoint."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.sent_at = 0.0  # of the latest request, so that loading the SDK is not timed with it
        self._endpoint = endpoint
        self._client: openai.AsyncOpenAI | None = None
        self._proxy_settings = _proxy_settings()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._serve, name="goalplan-model", daemon=True).start()

    def stream(
        self, path: str, body: Json, headers: Json, listener: Listener
    ) -> Generator[list[Any], None, None]:
        """Yield the server's events, in batches of those that have arrived."""
        inbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        request = asyncio.run_coroutine_threadsafe(
            self._post(path, body, headers, inbox), self._loop
        )
        try:
            while True:
                listener.waiting()
                try:
                    items = [inbox.get(timeout=_POLL_SECONDS)]
                except queue.Empty:
                    continue
                items += [inbox.get() for _ in range(inbox.qsize())]
                for item in items:
                    if isinstance(item, _RetryWait):
                        listener.notice(item)
                yield [
                    i for i in items if i is not _END and not isinstance(i, _RetryWait | Exception)
                ]
                if isinstance(items[-1], Exception):
                    raise items[-1]
                if items[-1] is _END:
                    return
        finally:
            request.cancel()

    def ask(self, url: str, body: Json | None, listener: Listener) -> Json:
        """Make an optional request, with no retry. Return {} if no JSON object comes back."""
        question = asyncio.run_coroutine_threadsafe(self._ask(url, body), self._loop)
        try:
            while True:
                listener.waiting()
                with suppress(TimeoutError):
                    return question.result(_POLL_SECONDS)
        finally:
            question.cancel()

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop)

    def _serve(self) -> None:
        self._loop.run_forever()
        self._loop.close()

    async def _shut_down(self) -> None:
        if self._client:
            await self._client.close()
        await self._loop.shutdown_asyncgens()
        self._loop.call_soon(self._loop.stop)

    async def _ask(self, url: str, body: Json | None) -> Json:
        with suppress(Exception):  # the next real request will hit the same error and report it
            client = (await self._connected()).with_options(max_retries=0, timeout=_CONNECT_SECONDS)
            if body is None:
                answer = await client.get(url, cast_to=object, options=self._options({}))
            else:
                answer = await client.post(
                    url, cast_to=object, body=body, options=self._options({})
                )
            if isinstance(answer, dict):
                return answer
        return {}

    async def _connected(self) -> "openai.AsyncOpenAI":
        if self._client and self._proxy_settings != _proxy_settings():
            await self._client.close()
            self._client = None
        self._client, self._proxy_settings = self._client or self._connect(), _proxy_settings()
        await asyncio.sleep(0)  # a Stop during the import takes effect before anything is sent
        return self._client

    async def _post(
        self, path: str, body: Json, headers: Json, inbox: "queue.SimpleQueue[object]"
    ) -> None:
        _inbox.set(inbox)
        try:
            import openai

            client = await self._connected()
            self.sent_at = time.perf_counter()
            # Plain JSON both ways: the typed methods walk the whole history on every request.
            stream = await client.post(
                path,
                cast_to=object,
                body=body,
                options=self._options(headers),
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async with stream:
                self._require_event_stream(stream.response.headers.get("content-type", ""))
                raw = _RawBytes(stream.response)
                async for event in stream:
                    raw.event_bytes = 0
                    inbox.put(event)
                if raw.is_done:
                    inbox.put(DONE)
        except Exception as error:
            inbox.put(error)
        else:
            inbox.put(_END)

    def _options(self, headers: Json) -> "openai.RequestOptions":
        """Return one request's headers, less those that the user's own replace."""
        import openai

        users = {name.lower() for name, _ in self._endpoint.headers}
        if self._endpoint.info.api == "messages" and "x-api-key" in users:
            headers = headers | {"Authorization": openai.omit}  # two names for one thing
        return {"headers": {n: value for n, value in headers.items() if n.lower() not in users}}

    def _require_event_stream(self, content_type: str) -> None:
        if content_type.startswith(("text/html", "application/json")):
            what = "an HTML page" if "html" in content_type else "plain JSON"
            raise ModelUnavailable(
                f"{self._endpoint.info.host} answered with {what}, not a stream.\n"
                f"Check {self._endpoint.url_setting}, and any proxy or sign-in page in between."
            )

    def _connect(self) -> "openai.AsyncOpenAI":
        import openai

        endpoint = self._endpoint
        key = endpoint.key or "none"  # the SDK refuses an empty key, and local servers ignore it
        headers: dict[str, Any] = {}
        if not endpoint.uses_sdk_environment:
            custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
            names = [line.partition(":")[0].strip() for line in custom if ":" in line]
            headers = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *names], openai.omit)
            headers = {n: omit for n, omit in headers.items() if n.lower() != "authorization"}
            headers["Authorization"] = f"Bearer {key}"
        if endpoint.info.api == "messages":
            headers["anthropic-version"] = VERSION
        for name, value in endpoint.headers:
            # The SDK merges by exact spelling, and would send both.
            headers[
                next((n for n in (*headers, "Authorization") if n.lower() == name.lower()), name)
            ] = value
        return announcing_client(
            self._announce_retry,
            base_url=endpoint.base_url,
            api_key=key,
            default_headers=headers,
            timeout=openai.Timeout(endpoint.timeout, connect=_CONNECT_SECONDS),
            http_client=self._http_client(),
        )

    def _http_client(self) -> Any:
        import openai

        endpoint = self._endpoint
        # Loading the system's certificates is slow. This context has none, and so trusts nobody.
        needs_none = endpoint.is_on_this_machine and endpoint.base_url.startswith("http:")
        try:
            return openai.DefaultAsyncHttpxClient(
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if needs_none else True,
                trust_env=not endpoint.is_on_this_machine,  # where no proxy can reach
                event_hooks={"response": [_advise_on_retry]},
            )
        except Exception as error:  # its message may quote a proxy's password
            fix = "Check HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
            if proxy_variable(endpoint) and not isinstance(error, OSError):
                fix = proxy_fix(endpoint)
            if isinstance(error, ImportError):
                fix = f"A SOCKS proxy needs the socksio package. {fix}"
            raise ModelUnavailable(
                f"No connection can be set up ({type(error).__name__}). {fix}"
            ) from None

    def _announce_retry(self, words: str) -> None:
        _inbox.get().put(_RetryWait(f"{self._endpoint.info.host} {words}"))


def announcing_client(announce: Callable[[str], None], **options: Any) -> "openai.AsyncOpenAI":
    """Make an SDK client that calls `announce` with a message before each retry.

    This is the only use of the SDK's private `_sleep_for_retry`, for versions with no `on_retry`,
    such as Colab's. Without it they still try again, and say nothing.
    """
    import openai

    def tell(status: int | None, timed_out: bool, attempt: int, most: int, delay: float) -> None:
        silence = "timed out" if timed_out else "could not be reached"
        cause = f"answered {status}" if status else silence
        announce(f"{cause}. Try {attempt} of {most} in {delay:.1f} s.")

    def on_retry(retry: Any) -> None:
        status = retry.status_code if retry.reason == "http" else None
        timed_out = retry.reason == "timeout"
        tell(status, timed_out, retry.next_attempt, retry.max_attempts, retry.planned_delay)

    if "on_retry" in inspect.signature(openai.AsyncOpenAI).parameters:
        return openai.AsyncOpenAI(on_retry=on_retry, **options)

    class Client(openai.AsyncOpenAI):
        async def _sleep_for_retry(self, **retry: Any) -> None:
            taken, most, response = retry["retries_taken"], retry["max_retries"], retry["response"]
            status, headers = (response.status_code, response.headers) if response else (None, None)
            delay = self._calculate_retry_timeout(most - taken, retry["options"], headers)
            tell(status, "Timeout" in type(sys.exception()).__name__, taken + 2, most + 1, delay)
            await asyncio.sleep(delay)

    return Client(**options)
