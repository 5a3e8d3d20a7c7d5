"""One server, through the SDK, whose event loop runs on a thread of its own."""

import asyncio
import os
import queue
import shutil
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Coroutine
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import httpx2
import mcp
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from ..core.text import one_line
from ..masking import Masker
from .config import McpError, Server
from .questions import answer_from_user

_START_SECONDS = 60.0
_CLOSE_SECONDS = 10.0


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="goalplan-mcp", daemon=True).start()
    return loop


class Connection:
    def __init__(self, server: Server, seconds: float) -> None:
        self.server = server
        self.is_open = True
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._news: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._closing = asyncio.Event()
        self._client: Any = None
        ready: Future[list[Any]] = Future()
        self._held = asyncio.run_coroutine_threadsafe(self._hold(ready), _loop())
        try:
            self.tools: list[Any] = self._wait(ready, min(seconds, _START_SECONDS), "start")
        except BaseException:
            self.close()
            raise

    def call(self, tool: str, arguments: dict[str, Any], seconds: float) -> Any:
        with self._lock:  # so that a question reaches the thread that made the call
            result: Future[Any] = self._start(self._client.call_tool(tool, arguments))
            try:
                return self._wait(result, seconds, f"answer {tool}")
            finally:
                result.cancel()

    def close(self) -> None:
        self.is_open = False
        _loop().call_soon_threadsafe(self._closing.set)
        with suppress(Exception):
            self._held.result(_CLOSE_SECONDS)
        self._errors.close()

    def masked(self, text: str) -> str:
        (mask := Masker()).keep_secret(self.server.secrets)
        return mask(text)

    @staticmethod
    def _start(work: Coroutine[Any, Any, Any]) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(work, _loop())

    def _wait(self, result: Future[Any], seconds: float, doing: str) -> Any:
        """The clock stops while the user answers the server's question."""
        result.add_done_callback(self._news.put)
        try:
            while (news := self._news.get(timeout=seconds)) is not result:
                if isinstance(news, tuple):
                    question, reply = news
                    reply.set_result(answer_from_user(self.server.name, question))
            return result.result()
        except queue.Empty:
            problem = f"it was silent for {seconds:g} s (GoalPlan.request_timeout)"
        except McpError:
            raise
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            problem = str(cause) or type(cause).__name__
        self._errors.seek(0)
        printed = self.masked(self._errors.read()).strip()[-600:]
        self.close()  # the next call starts it again
        words = (
            f"MCP server {self.server.name} did not {doing}: {one_line(self.masked(problem), 300)}"
        )
        raise McpError(words + f"\nIt printed: {printed}" * bool(printed))

    async def _hold(self, ready: Future[list[Any]]) -> None:
        """One task enters and leaves the SDK's contexts, as anyio requires."""
        serving = asyncio.create_task(self._serve(ready))
        closing = asyncio.create_task(self._closing.wait())
        await asyncio.wait([serving, closing], return_when=asyncio.FIRST_COMPLETED)
        if not ready.done():
            serving.cancel()
        self.is_open = False
        await asyncio.gather(serving, return_exceptions=True)
        closing.cancel()

    async def _serve(self, ready: Future[list[Any]]) -> None:
        try:
            async with AsyncExitStack() as stack:
                transport = await stack.enter_async_context(self._transport())
                client = mcp.Client(transport, elicitation_callback=self._put_question)
                self._client = await stack.enter_async_context(client)
                tools = list((page := await client.list_tools()).tools)
                while page.next_cursor:
                    tools += (page := await client.list_tools(cursor=page.next_cursor)).tools
                ready.set_result(tools)
                await self._closing.wait()
        except Exception as error:
            if not ready.done():
                ready.set_exception(error)

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        server, filled = self.server, self.server.filled
        if server.url:
            headers = {name: filled(value) for name, value in server.headers}
            async with httpx2.AsyncClient(headers=headers, timeout=None) as http:
                url = filled(server.url)
                yield streamable_http_client(url, http_client=http, max_sse_event_size=None)
            return
        folder = server.folder / filled(server.cwd)
        env = {name: filled(value) for name, value in server.env}
        program, *arguments = map(filled, server.command)
        # A server that pip installed is beside this Python, which may not be on PATH.
        path = os.pathsep.join(
            [env.get("PATH", os.getenv("PATH", "")), str(Path(sys.executable).parent)]
        )
        found = shutil.which(folder / program if os.sep in program else program, path=path)
        if found is None:
            raise McpError(
                f"MCP server {server.name} did not start: there is no program {program}."
            )
        command = [str(found), *arguments]
        if os.name == "posix":  # on Windows the SDK uses a job object
            supervisor = str(Path(__file__).with_name("supervisor.py"))
            command[:0] = [sys.executable, "-I", "-S", supervisor, str(os.getpid())]
        parameters = mcp.StdioServerParameters(
            command=command[0], args=command[1:], env=env, cwd=folder
        )
        yield stdio_client(parameters, errlog=self._errors)

    async def _put_question(self, context: Any, params: Any) -> Any:
        reply: Future[Any] = Future()
        self._news.put((params, reply))
        return await asyncio.wrap_future(reply)
