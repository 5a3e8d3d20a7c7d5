"""`goalplan watch`: run a program behind a recording proxy on loopback.

Each upstream gets a port of its own, and the program gets the upstream's address with only the
scheme and host replaced. So nothing in a request can choose where the request goes.
"""

import asyncio
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from ..core.errors import GoalPlanError
from ..models.endpoint import with_loopback_unproxied
from .log import LogWriter
from .recording import MAX_BODY_BYTES, OVER_A_WEBSOCKET, Outgoing, Tap
from .upstreams import key_marks, upstream_addresses

_LOOPBACK = "127.0.0.1"
# These describe one connection and not the message, so each side of the proxy has its own.
_HOP_HEADERS = ("host", "transfer-encoding", "keep-alive", "te", "trailer", "upgrade", "expect")
_ADDED_TO_REQUESTS = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")
_ADDED_TO_REPLIES = ("Content-Type", "Date", "Server")
_KEY_HEADERS = ("authorization", "x-api-key")
_LONGEST_HEADER = 2**17  # bytes

_WebSocket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


def watch_program(
    command: Sequence[str], log: Path, upstream: str = "", port: int = 0, provider: str = "auto"
) -> int:
    """Run a command, write its model requests to `log`, and return its exit status."""
    if port and not upstream:
        raise GoalPlanError("--port needs --upstream, to say where that port leads.")
    addresses = upstream_addresses(upstream, os.environ)
    marks = {} if upstream else key_marks(os.environ)
    writer = LogWriter(log)
    # Recording has a thread of its own, so that no reply waits for it.
    with ThreadPoolExecutor(1) as worker:
        tap = Tap(writer.record, writer.masker, provider, worker.submit)
        try:
            return asyncio.run(_run(command, addresses, marks, port, tap))
        finally:
            worker.submit(writer.close, tap.unrecorded)


async def _run(
    command: Sequence[str],
    addresses: Mapping[str, str],
    marks: Mapping[URL, str],
    port: int,
    tap: Tap,
) -> int:
    environment, ports = with_loopback_unproxied(os.environ), dict[URL, int]()
    async with AsyncExitStack() as stack:
        for name, address in addresses.items():
            origin, url = URL(address).origin(), urlsplit(address)
            if origin not in ports:
                relay = Relay(origin, tap, marks.get(origin, ""))
                ports[origin] = await relay.listen(port, stack)
                print(f"Recording http://{_LOOPBACK}:{ports[origin]} -> {origin}", file=sys.stderr)
            user, at, _ = url.netloc.rpartition("@")
            ours = f"{user}{at}{_LOOPBACK}:{ports[origin]}"
            environment[name] = url._replace(scheme="http", netloc=ours).geturl()
        try:
            program = await asyncio.create_subprocess_exec(
                *command, env=environment, close_fds=False
            )
        except OSError as error:
            raise NotStarted(command[0], error) from None
        with _signals_passed_to(program):
            status = await program.wait()
    return 128 - status if status < 0 else status


class NotStarted(GoalPlanError):
    """The command could not be run. `status` is what a shell would exit with."""

    def __init__(self, name: str, error: OSError) -> None:
        super().__init__(f"{name} could not be run: {error.strerror}.")
        self.status = 127 if isinstance(error, FileNotFoundError) else 126


@contextmanager
def _signals_passed_to(program: asyncio.subprocess.Process) -> Iterator[None]:
    """Let the program decide when to end, so that the diagnosis still follows a Ctrl-C."""

    def pass_on(number: int, frame: object) -> None:
        # A terminal has sent it to the program already, and many programs quit on a second one.
        if number != signal.SIGINT or not any(map(os.isatty, range(3))):
            with suppress(ProcessLookupError):
                os.kill(program.pid, number)

    numbers = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    earlier = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


class Relay:
    """Forwards every request to one origin, and shows both directions to a tap.

    It has no timeout and no retry. When the upstream fails it drops the program's connection, and
    when the program hangs up it drops the upstream's. With a `key_mark`, it refuses each request
    whose key lacks that mark.
    """

    def __init__(self, origin: URL, tap: Tap, key_mark: str = "") -> None:
        self._origin = origin
        self._key_mark = key_mark
        self._tap = tap
        proxies = {} if proxy_bypass(origin.authority) else getproxies()
        proxy = proxies.get(origin.scheme) or proxies.get("all")
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=_ADDED_TO_REQUESTS,
            max_field_size=_LONGEST_HEADER,
            proxy=proxy if not proxy or "://" in proxy else f"http://{proxy}",
            middlewares=[self._stay_at_origin],
        )

    async def _stay_at_origin(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Refuse a redirect to another server, which aiohttp would follow for a WebSocket."""
        if request.url.origin() != self._origin:
            raise aiohttp.InvalidUrlRedirectClientError(request.url)
        return await send(request)

    async def listen(self, port: int, stack: AsyncExitStack) -> int:
        """Serve until `stack` is closed, and return the port."""
        await stack.enter_async_context(self._session)
        app = web.Application()
        app.router.add_route("*", r"/{path:[\s\S]*}", self._forward)
        app.on_response_prepare.append(_remove_added_headers)
        runner = web.AppRunner(
            app,
            access_log=None,
            auto_decompress=False,
            handler_cancellation=True,
            shutdown_timeout=0.5,
            max_line_size=_LONGEST_HEADER,
            max_field_size=_LONGEST_HEADER,
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, _LOOPBACK, port).start()
        except OSError:
            raise GoalPlanError(f"Port {port} is taken or not allowed. Choose another.") from None
        return int(runner.addresses[0][1])

    async def _forward(self, request: web.Request) -> web.StreamResponse:
        sent, url = bytearray(), f"{self._origin}{request.rel_url.raw_path_qs}"
        if not any(self._key_mark in request.headers.get(name, "") for name in _KEY_HEADERS):
            return self._refuse()
        if request.headers.get("upgrade", "").lower() == "websocket":
            self._tap.unrecorded[OVER_A_WEBSOCKET] += 1
            return await self._forward_websocket(request, URL(url, encoded=True))
        outgoing = Outgoing(
            request.method, url, request.headers, lambda: bytes(sent), time.perf_counter()
        )

        async def body() -> AsyncIterator[bytes]:
            async for piece in request.content.iter_any():
                if len(sent) <= MAX_BODY_BYTES:
                    sent.extend(piece)
                yield piece

        reply = _Reply()
        try:
            async with self._session.request(
                request.method,
                URL(url, encoded=True),
                headers=_end_to_end(request.headers),
                data=body() if request.body_exists else None,
                allow_redirects=False,
                middlewares=[] if "content-length" in request.headers else [_without_a_length],
            ) as answer:
                reply.copy_head(answer)
                await self._stream_back(request, outgoing, answer, reply)
        except (aiohttp.ClientError, OSError) as error:
            if not reply.prepared:
                reason = f"to which {self._origin} gave no answer ({type(error).__name__})"
                self._tap.unrecorded[reason] += 1
            _hang_up(request)
        except asyncio.CancelledError:
            if not reply.prepared:
                self._tap.unrecorded[f"given up before {self._origin} answered"] += 1
            raise
        return reply

    def _refuse(self) -> web.Response:
        why = (
            f"with no key for {self._origin.host}, and so not sent. Name the server with --upstream"
        )
        self._tap.unrecorded[why] += 1
        message = f"goalplan watch got a request {why}."
        return web.json_response({"error": {"message": message}}, status=400)

    async def _stream_back(
        self,
        request: web.Request,
        outgoing: Outgoing,
        answer: aiohttp.ClientResponse,
        reply: web.StreamResponse,
    ) -> None:
        await reply.prepare(request)
        encoding = answer.headers.get("content-encoding", "")
        reader = self._tap.reader_for(outgoing, answer.status, answer.headers, encoding)
        try:
            async for piece in all_that_arrives(answer.content):
                try:
                    await reply.write(piece)
                finally:  # the program may hang up as soon as it has the last piece
                    if reader:
                        reader.feed(piece)
        finally:
            if reader:
                reader.finish()

    async def _forward_websocket(self, request: web.Request, url: URL) -> web.StreamResponse:
        headers = _end_to_end(request.headers)
        headers.popall("sec-websocket-extensions", None)  # each side agrees on its own compression
        offered = headers.pop("sec-websocket-protocol", "").replace(",", " ").split()
        try:
            theirs = await self._session.ws_connect(
                url, headers=headers, protocols=offered, max_msg_size=0
            )
        except aiohttp.WSServerHandshakeError as refusal:
            return web.Response(status=refusal.status)
        except (aiohttp.ClientError, OSError):
            _hang_up(request)
            return web.Response()
        async with theirs:
            chosen = [theirs.protocol] if theirs.protocol else []
            ours = web.WebSocketResponse(protocols=chosen, max_msg_size=0)
            await ours.prepare(request)
            await asyncio.gather(_pass_messages(ours, theirs), _pass_messages(theirs, ours))
        return ours


async def all_that_arrives(stream: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """Yield a body's pieces, also those that were waiting to be read when it broke off."""
    try:
        async for piece in stream.iter_any():
            yield piece
    except (aiohttp.ClientError, OSError):
        # Each public way to read them raises the error first.
        if hasattr(stream, "_read_nowait"):
            yield stream._read_nowait(-1)
        raise


async def _without_a_length(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Remove the `Content-Length: 0` that aiohttp gives a request with no body."""
    request.headers.pop("content-length", None)
    return await send(request)


def _hang_up(request: web.Request) -> None:
    if request.transport:
        request.transport.close()


async def _pass_messages(source: _WebSocket, target: _WebSocket) -> None:
    with suppress(ConnectionError):
        async for message in source:
            if message.type is aiohttp.WSMsgType.TEXT:
                await target.send_str(message.data)
            elif message.type is aiohttp.WSMsgType.BINARY:
                await target.send_bytes(message.data)
    await target.close(code=source.close_code or aiohttp.WSCloseCode.OK)


class _Reply(web.StreamResponse):
    """A response with the upstream's status and headers, and none of aiohttp's."""

    absent: Sequence[str] = ()

    def copy_head(self, answer: aiohttp.ClientResponse) -> None:
        self.set_status(answer.status, answer.reason)
        self.headers.extend(_end_to_end(answer.headers))
        self.absent = [name for name in _ADDED_TO_REPLIES if name not in answer.headers]
        if answer.headers.get("connection", "").lower() == "close":
            self.force_close()


async def _remove_added_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name in response.absent if isinstance(response, _Reply) else ():
        response.headers.popall(name, None)


def _end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    return CIMultiDict([pair for pair in headers.items() if pair[0].lower() not in _HOP_HEADERS])
