"""The SDK, on a thread of its own.

Cancelling a task there ends a request in any phase: connecting, silent, streaming or waiting to
retry. The caller's thread only reads a queue, so it is always free to notice a Stop.
"""

import asyncio
import contextvars
import os
import queue
import threading
import time
from collections.abc import Generator
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ..core.errors import ModelError
from ..core.model import Listener
from .endpoint import Endpoint
from .faults import is_about_images
from .providers import PROVIDERS
from .wire import Json

if TYPE_CHECKING:
    import openai

_POLL_SECONDS = 0.05
_CONNECT_SECONDS = 10.0
_END = object()

_inbox: contextvars.ContextVar["queue.SimpleQueue[object]"] = contextvars.ContextVar("inbox")


class _RetryWait(str):
    """Words for the user, as told apart from a server's event."""


async def _forbid_futile_retry(response: Any) -> None:
    """The SDK repeats any request that met a 5xx, unless this header says not to."""
    if response.status_code >= 500:
        await response.aread()
        if is_about_images(response.status_code, response.text):
            response.headers["x-should-retry"] = "false"


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        self.sent_at = 0.0  # of the latest request, so that loading the SDK is not timed with it
        self._endpoint = endpoint
        self._client: openai.AsyncOpenAI | None = None
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._serve, name="goalplan-model", daemon=True).start()

    def stream(self, path: str, body: Json, listener: Listener) -> Generator[list[Any], None, None]:
        """Yield the server's events, in batches of those that have arrived."""
        inbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        request = asyncio.run_coroutine_threadsafe(self._post(path, body, inbox), self._loop)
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

    async def _post(self, path: str, body: Json, inbox: "queue.SimpleQueue[object]") -> None:
        _inbox.set(inbox)
        try:
            import openai

            self._client = self._client or self._connect()
            await asyncio.sleep(0)  # a Stop during the import takes effect before anything is sent
            self.sent_at = time.perf_counter()
            # Plain JSON both ways: the typed methods walk the whole history on every request.
            stream = await self._client.post(
                path, cast_to=object, body=body, stream=True, stream_cls=openai.AsyncStream[object]
            )
            async with stream:
                self._require_event_stream(stream.response.headers.get("content-type", ""))
                async for event in stream:
                    inbox.put(event)
        except Exception as error:
            inbox.put(error)
        else:
            inbox.put(_END)

    def _require_event_stream(self, content_type: str) -> None:
        if content_type.startswith(("text/html", "application/json")):
            what = "an HTML page" if "html" in content_type else "plain JSON"
            raise ModelError(
                f"{self._endpoint.info.host} answered with {what}, not a stream.\n"
                f"Check {self._endpoint.url_setting}, and any proxy or sign-in page in between."
            )

    def _connect(self) -> "openai.AsyncOpenAI":
        import openai

        endpoint = self._endpoint
        key = endpoint.key or "none"  # the SDK refuses an empty key, and local servers ignore it
        on_this_machine = urlsplit(endpoint.base_url).hostname in ("127.0.0.1", "localhost", "::1")
        headers: dict[str, Any] = {}
        if not endpoint.uses_sdk_environment:
            custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
            names = [line.partition(":")[0].strip() for line in custom if ":" in line]
            headers = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *names], openai.omit)
            headers = {n: omit for n, omit in headers.items() if n.lower() != "authorization"}
            headers["Authorization"] = f"Bearer {key}"
        if PROVIDERS[endpoint.info.provider].hangs_up:
            headers["Connection"] = "close"
        return openai.AsyncOpenAI(
            base_url=endpoint.base_url,
            api_key=key,
            default_headers=headers,
            timeout=openai.Timeout(endpoint.timeout, connect=_CONNECT_SECONDS),
            on_retry=self._announce_retry,
            # A proxy from the environment cannot reach this machine's own servers.
            http_client=openai.DefaultAsyncHttpxClient(
                trust_env=not on_this_machine, event_hooks={"response": [_forbid_futile_retry]}
            ),
        )

    def _announce_retry(self, retry: Any) -> None:
        cause = {"http": f"answered {retry.status_code}", "timeout": "timed out"}
        _inbox.get().put(
            _RetryWait(
                f"{self._endpoint.info.host} {cause.get(retry.reason, 'could not be reached')}. "
                f"Try {retry.next_attempt} of {retry.max_attempts} in {retry.planned_delay:.1f} s."
            )
        )
