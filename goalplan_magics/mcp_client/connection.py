"""Talk to one MCP server through the SDK, whose event loop runs on a thread of its own."""

import asyncio
import json
import os
import queue
import shutil
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import httpx2
import mcp
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import ElicitResult, ToolListChangedNotification
from pydantic_core import PydanticSerializationError, to_jsonable_python

from ..core.text import one_line
from ..kernel.frontend.user_input import keyboard
from ..masking import Masker
from .config import McpError, Server
from .supervisor import supervised

_START_SECONDS = 60.0
_CLOSE_SECONDS = 10.0
_NEEDS_TOKEN = 'Give it a valid token in the entry\'s "headers". OAuth is not supported.'
_FIXES = {
    401: _NEEDS_TOKEN,
    403: _NEEDS_TOKEN,
    404: 'Check its "url", which often ends in /mcp.',
    405: 'Give the "url" of its streamable HTTP. The older SSE transport is not supported.',
}


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="goalplan-mcp", daemon=True).start()
    return loop


class Connection:
    """An open server. `on_tools` gets its tools, at the start and whenever they may change."""

    def __init__(
        self, server: Server, seconds: float, on_tools: Callable[[list[Any]], None]
    ) -> None:
        self._on_tools = on_tools
        self._tools_changed = asyncio.Event()
        self._status = 200  # of the latest HTTP request, which the SDK's errors leave out
        self.server = server
        self.is_open = True
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._news: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._closing = asyncio.Event()
        self._client: Any = None
        ready: Future[None] = Future()
        self._held = asyncio.run_coroutine_threadsafe(self._hold(ready), _loop())
        try:
            self._wait(ready, min(seconds, _START_SECONDS), "start")
        except BaseException:
            self.close()
            raise

    def call(self, tool: str, arguments: dict[str, Any], seconds: float) -> Any:
        arguments = as_json(tool, arguments)
        return self._request(self._client.call_tool(tool, arguments), seconds, f"answer {tool}")

    def refresh_tools(self, seconds: float) -> None:
        """List the tools again, as word of a change may still be on its way."""
        if self._tools_may_change:
            self._request(self._list_tools(), seconds, "list its tools")

    def close(self) -> None:
        self.is_open = False
        _loop().call_soon_threadsafe(self._closing.set)
        with suppress(Exception):
            self._held.result(_CLOSE_SECONDS)
        self._errors.close()

    def masked(self, text: str) -> str:
        (mask := Masker()).keep_secret(self.server.secrets)
        return mask(text)

    def _request(self, work: Coroutine[Any, Any, Any], seconds: float, doing: str) -> Any:
        with self._lock:  # so that a question reaches the thread that made the call
            result = asyncio.run_coroutine_threadsafe(work, _loop())
            try:
                return self._wait(result, seconds, doing)
            finally:
                result.cancel()

    def _wait(self, result: Future[Any], seconds: float, doing: str) -> Any:
        """Wait for the result. The clock stops while the user answers the server's question."""
        result.add_done_callback(self._news.put)
        try:
            while (news := self._news.get(timeout=seconds)) is not result:
                if isinstance(news, tuple):
                    question, reply = news
                    reply.set_result(answer_from_user(self.server.name, question))
            return result.result()
        except queue.Empty:
            problem, is_lost = f"it was silent for {seconds:g} s (GoalPlan.request_timeout)", True
        except McpError:
            raise
        except Exception as error:
            problem, is_lost = self._diagnosis(error)
        name = self.server.name
        words = f"MCP server {name} did not {doing}: {one_line(self.masked(problem), 600)}"
        if is_lost or doing == "start":
            self._errors.seek(0)
            if printed := self.masked(self._errors.read()).strip()[-600:]:
                words += f"\nIt printed: {printed}"
            self.close()  # the next call starts it again
        raise McpError(words)

    def _diagnosis(self, error: BaseException) -> tuple[str, bool]:
        """Return what went wrong, and whether the connection is lost."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        problem = str(error) or type(error).__name__
        is_lost = isinstance(error, ConnectionClosedError | SessionNotFoundError)
        if isinstance(error, mcp.MCPError) and not is_lost:
            problem += f" ({error.code})"
        if self._status >= 400:
            problem = f"HTTP {self._status}: {problem}. {_FIXES.get(self._status, '')}"
        # A new connection reads the token's variable again.
        return problem, is_lost or self._status in (401, 403) or not self.is_open

    async def _hold(self, ready: Future[None]) -> None:
        """Keep the connection open until `close`, in one task, as anyio requires."""
        serving = asyncio.create_task(self._serve(ready))
        closing = asyncio.create_task(self._closing.wait())
        await asyncio.wait([serving, closing], return_when=asyncio.FIRST_COMPLETED)
        if not ready.done():
            serving.cancel()
        self.is_open = False
        await asyncio.gather(serving, return_exceptions=True)
        closing.cancel()

    async def _serve(self, ready: Future[None]) -> None:
        try:
            async with AsyncExitStack() as stack:
                transport = await stack.enter_async_context(self._transport())
                client = mcp.Client(
                    transport, elicitation_callback=self._put_question, message_handler=self._note
                )
                self._client = await stack.enter_async_context(client)
                await self._list_tools()
                if self._tools_may_change:
                    for work in (self._subscribe(), self._follow_changes()):
                        stack.callback(asyncio.create_task(work).cancel)
                ready.set_result(None)
                await self._closing.wait()
        except Exception as error:
            if not ready.done():
                ready.set_exception(error)

    @property
    def _tools_may_change(self) -> bool:
        tools = self._client.server_capabilities.tools
        return bool(tools and tools.list_changed)

    async def _list_tools(self) -> None:
        tools, cursor = [], None
        while True:
            page = await self._client.list_tools(cursor=cursor, cache_mode="refresh")
            tools += page.tools
            if not (cursor := page.next_cursor):
                break
        self._on_tools(tools)

    async def _note(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._tools_changed.set()

    async def _subscribe(self) -> None:
        """Ask to be told of changed tools, as protocol 2026-07-28 needs. Older servers refuse."""
        with suppress(Exception):
            async with self._client.listen(tools_list_changed=True) as changes:
                async for _ in changes:
                    self._tools_changed.set()

    async def _follow_changes(self) -> None:
        while await self._tools_changed.wait():
            self._tools_changed.clear()
            with suppress(Exception):  # the next call meets the same fault, and reports it
                await self._list_tools()

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._status = response.status_code

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        server, filled = self.server, self.server.filled
        if server.url:
            headers = {name: filled(value) for name, value in server.headers}
            async with httpx2.AsyncClient(
                headers=headers, timeout=None, event_hooks={"response": [self._note_status]}
            ) as http:
                url = filled(server.url)
                yield streamable_http_client(url, http_client=http, max_sse_event_size=None)
            return
        folder = server.folder / filled(server.cwd)
        env = server.environment()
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
        command = supervised([str(found), *arguments])  # on Windows the SDK uses a job object
        parameters = mcp.StdioServerParameters(
            command=command[0], args=command[1:], env=env, cwd=folder
        )
        yield stdio_client(parameters, errlog=self._errors)

    async def _put_question(self, context: Any, params: Any) -> Any:
        reply: Future[Any] = Future()
        self._news.put((params, reply))
        return await asyncio.wrap_future(reply)


def as_json(tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Convert a call's arguments to JSON values, or raise `TypeError` for one that has none."""
    converted = {}
    for name, value in arguments.items():
        try:
            converted[name] = to_jsonable_python(_plain(value))
        except (PydanticSerializationError, TypeError, ValueError, RecursionError):
            raise TypeError(
                f"{tool}: JSON cannot hold the {type(value).__name__} in {name}. "
                "Pass numbers, text, lists and dicts."
            ) from None
    return converted


def _plain(value: Any) -> Any:
    """Replace the types of NumPy, pandas, polars and Arrow with Python's own."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(_plain, value))
    kind = type(value)
    if kind.__name__ in ("NAType", "NaTType") or (isinstance(value, float) and value != value):
        return None
    if kind.__module__ == "numpy" and str(getattr(value, "dtype", "")).endswith("[ns]"):
        # `tolist` turns a time in nanoseconds into a bare number.
        value = value.astype(str(value.dtype).replace("[ns]", "[us]"))
    for method in ("tolist", "to_list", "as_py"):
        if hasattr(kind, method):
            plain = getattr(value, method)()
            return float(plain) if type(plain) is kind else _plain(plain)  # a long double stays one
    return value


_YES_OR_NO = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}


def answer_from_user(server: str, question: Any) -> ElicitResult:
    """Put a server's question to the user. With nobody to answer, it is cancelled."""
    words = f"{question.message} {getattr(question, 'url', '')}"
    opening = f"MCP server {server} asks: {one_line(words, 1000)}\n"
    schema = getattr(question, "requested_schema", {})
    if not (fields := schema.get("properties")):
        typed = keyboard.ask(f"{opening}[y]es, [n]o: ")
        is_yes = _YES_OR_NO.get((typed or "").lower())
        return ElicitResult(action="cancel" if typed is None else "accept" if is_yes else "decline")
    content = {}
    for name, field in fields.items():
        is_required = name in schema.get("required", ())
        kind = "/".join(map(str, field.get("enum", ()))) or field.get("type", "string")
        prompt = f"{opening}{one_line(f'{name} ({kind})', 200)}, or nothing to "
        value = None
        while value is None:
            if not (typed := keyboard.ask(prompt + ("decline: " if is_required else "skip: "))):
                break
            value = _read(typed, field)
        if value is not None:
            content[name] = value
        elif typed is None or is_required:
            return ElicitResult(action="cancel" if typed is None else "decline")
    return ElicitResult(action="accept", content=content)


def _read(typed: str, field: dict[str, Any]) -> Any:
    """Convert a typed answer to its field's type, or return None if it does not fit."""
    kind = field.get("type")
    if kind == "boolean":
        return _YES_OR_NO.get(typed.lower())
    if kind == "array":
        return [item.strip() for item in typed.split(",")]
    if kind in ("integer", "number"):
        with suppress(ValueError):
            number = json.loads(typed)
            return (
                number if type(number) is int or (type(number), kind) == (float, "number") else None
            )
        return None
    return typed if typed in field.get("enum", [typed]) else None
