"""Serving our tools to one agent, over MCP on loopback. It carries out none: it hands calls on."""

import asyncio
import logging
import secrets
import socket
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ..core.errors import ModelUnavailable
from ..core.model import Message, Tool
from ..mcp_client.servers import NEEDS_EXTRA

SERVER_NAME = "goalplan"
_LOGGERS = ("uvicorn", "mcp.server", "mcp.shared", "sse_starlette")


@dataclass(frozen=True)
class Call:
    """A call that waits for its result. The future is cancelled if the agent gives up."""

    name: str
    arguments: Mapping[str, Any]
    result: Future[Message] = field(default_factory=Future, compare=False)


class ToolServer:
    """An MCP server on a thread of its own, which also takes the second that its imports need."""

    def __init__(self, tools: Sequence[Tool], on_call: Callable[[Call], None]) -> None:
        self._tools, self._on_call = tools, on_call
        # Connections wait in its queue until the server is up.
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/mcp"
        self.authorization = f"Bearer {secrets.token_urlsafe(32)}"
        self.ready: Future[None] = Future()
        self._closed: Future[None] = Future()
        threading.Thread(target=self._run, name="goalplan-tools", daemon=True).start()

    def close(self) -> None:
        self._closed.cancel()

    def _run(self) -> None:
        with self._socket:
            try:
                server = self._web_server()
            except Exception as error:  # as with a version of the SDK before 2
                self.ready.set_exception(ModelUnavailable(f"{error}\n{NEEDS_EXTRA}"))
                return
            self._closed.add_done_callback(lambda _: setattr(server, "should_exit", True))
            self.ready.set_result(None)
            with _unlogged():
                asyncio.run(server.serve([self._socket]))

    def _web_server(self) -> Any:
        import uvicorn
        from mcp.server import Server
        from starlette.datastructures import Headers
        from starlette.responses import Response

        tools = Server(SERVER_NAME, on_list_tools=self._list, on_call_tool=self._call)
        # Its replies are streams with pings, as HTTP clients give up on five silent minutes.
        app = tools.streamable_http_app(session_idle_timeout=None)

        async def guarded(scope: Any, receive: Any, send: Any) -> None:
            status = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
            await (Response(status_code=status) if status else app)(scope, receive, send)

        config = uvicorn.Config(
            guarded, log_config=None, ws="none", timeout_keep_alive=600, timeout_graceful_shutdown=1
        )
        return uvicorn.Server(config)

    def _refusal(self, headers: Mapping[str, str]) -> int | None:
        """Return the status for a request that is not the agent's. Only a page sends an origin."""
        if "origin" in headers:
            return 403
        given = headers.get("authorization", "").encode()
        return None if secrets.compare_digest(given, self.authorization.encode()) else 401

    async def _list(self, context: object, params: object) -> Any:
        from mcp import types

        listed = [
            types.Tool(name=t.name, description=t.description, input_schema=dict(t.parameters))
            for t in self._tools
        ]
        return types.ListToolsResult(tools=listed)

    async def _call(self, context: object, params: Any) -> Any:
        from mcp import types

        self._on_call(call := Call(params.name, params.arguments or {}))
        result = await asyncio.wrap_future(call.result)
        return types.CallToolResult.model_validate({"content": content_blocks(result)})


def content_blocks(message: Message) -> list[dict[str, str]]:
    """Lay out a message's text and images, in the form that both protocols share."""
    images = [{"type": "image", "data": i.data, "mimeType": i.media_type} for i in message.images]
    return [{"type": "text", "text": message.content}, *images]


@contextmanager
def _unlogged() -> Iterator[None]:
    """Keep this thread's log records out of the notebook, and leave the user's own servers be."""
    thread = threading.get_ident()

    def is_from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread

    known = ["uvicorn.access", *logging.root.manager.loggerDict]
    loggers = [logging.getLogger(name) for name in known if name.startswith(_LOGGERS)]
    for logger in loggers:
        logger.addFilter(is_from_elsewhere)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_from_elsewhere)
