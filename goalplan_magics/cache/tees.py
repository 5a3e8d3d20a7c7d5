"""Copy a response's bytes to the taps as the program reads them, in each HTTP library."""

import inspect
import json
import weakref
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from .recording import Outgoing, ReplyReader, Tap, errors_only_logged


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


@errors_only_logged()
def tee_httpx(taps: Sequence[Tap], response: Any, sent_at: float, options: object = None) -> None:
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


# aiohttp


@errors_only_logged()
def tee_aiohttp(
    taps: Sequence[Tap], response: Any, sent_at: float, options: Mapping[str, Any]
) -> None:
    """Replace a response's `content`. `options` are the request's, and hold its body."""
    sent, body = response.request_info, partial(_aiohttp_body, options)
    request = Outgoing(sent.method, str(sent.url), sent.headers, body, sent_at)
    reply = _Readers(taps, request, response.status, response.headers)
    if reply.readers:
        response.content = _TeedStream(response.content, reply)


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


@errors_only_logged()
def tee_http_client(
    taps: Sequence[Tap], response: Any, host: str, sent_at: float, sent: bytearray
) -> None:
    """Replace the file under a response. `sent` is the whole request, as it went out."""
    if not response.fp:
        return
    request = _parsed_post(host, sent_at, sent)
    encoding = response.headers.get("content-encoding", "")
    reply = _Readers(taps, request, response.status, response.headers, encoding)
    if reply.readers:
        response.fp = _TeedFile(response.fp, reply, _Unchunker() if response.chunked else bytes)


def _parsed_post(host: str, sent_at: float, sent: bytearray) -> Outgoing:
    head, _, body = sent.partition(b"\r\n\r\n")
    first, *lines = head.decode("latin-1").split("\r\n")
    headers = {name.lower(): value for name, _, value in (one.partition(": ") for one in lines)}
    target = first.split()[1]
    url = f"http://{headers.get('host', host)}{target}" if target[0] == "/" else target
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
