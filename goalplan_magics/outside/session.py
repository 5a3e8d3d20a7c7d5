"""One conversation with an agent over the Agent Client Protocol, in a process of its own."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from typing import TypeVar

from ..core.model import Listener, Message, Tool
from ..models.endpoint import with_loopback_unproxied
from .agents import Agent, Launch, Lockdown
from .process import AgentProcess, Json, Lost, Refusal
from .prompt import NOT_AT_WORK, POLL_SECONDS, Part, Prompt
from .tool_server import SERVER_NAME, Call, ToolServer, content_blocks

T = TypeVar("T")

NOT_SIGNED_IN = -32000
_PROTOCOL = 1
_START_SECONDS = 120.0


class AgentSession:
    """The agent's process, the server of its tools, and the prompt in flight."""

    def __init__(self, agent: Agent, brief: str, tools: Sequence[Tool], folder: Path) -> None:
        self.id = ""
        self.brief, self.tools = brief, tuple(tools)
        self.sees_images = False
        self.cost: float | None = None  # US dollars, over the whole session
        self._agent, self._folder = agent, folder
        self._prompt: Prompt | None = None
        command = agent.located()
        self._server = server = ToolServer(tools, self._on_call)
        try:
            launch = Launch(brief, server.url, server.authorization)
            self._lockdown = agent.lockdown(launch) if agent.lockdown else Lockdown({}, {})
            folder.mkdir(parents=True, exist_ok=True)
            self.process = AgentProcess(command, self._environment(), folder, self._handle)
        except BaseException:
            server.close()
            raise

    def open(self, earlier: str, listener: Listener, silence: float) -> None:
        """Go on with the session `earlier` if the agent can. Else begin one, with another id."""

        def ask(method: str, params: Json) -> Json:
            answer = self.process.request(method, params)
            return self._await(answer, listener, min(silence, _START_SECONDS))

        offer = ask("initialize", {"protocolVersion": _PROTOCOL, "clientCapabilities": {}})
        if offer.get("protocolVersion") != _PROTOCOL:
            raise Lost(f"does not speak version {_PROTOCOL} of the Agent Client Protocol")
        if not _capability(offer, "mcpCapabilities", "http"):
            raise Lost("cannot reach an MCP server over HTTP, so it cannot use the notebook")
        self.sees_images = bool(_capability(offer, "promptCapabilities", "image"))
        self._await(self._server.ready, listener, _START_SECONDS)

        header = {"name": "Authorization", "value": self._server.authorization}
        ours = {"type": "http", "name": SERVER_NAME, "url": self._server.url, "headers": [header]}
        params = {"cwd": str(self._folder), "mcpServers": [ours], **self._lockdown.session}
        can_resume = _capability(offer, "sessionCapabilities", "resume") is not None
        if earlier and (can_resume or _capability(offer, "loadSession")):
            method = "session/resume" if can_resume else "session/load"
            try:
                ask(method, params | {"sessionId": earlier})
                self.id = earlier
                return
            except Refusal as refusal:
                if refusal.code == NOT_SIGNED_IN:
                    raise
        if not (new := str(ask("session/new", params).get("sessionId") or "")):
            raise Lost("gave its session no id")
        if _capability(offer, "sessionCapabilities", "title") is not None:
            # Or it pays a model for one, and Codex does so in a thread with its own tools on.
            ask("session/set_title", {"sessionId": new, "title": "A notebook (goalplan)"})
        self.id, self.cost = new, 0.0

    def answer(self, result: Message) -> bool:
        """Give the call that ended the last part its result, if the agent still waits for it."""
        return self._prompt is not None and self._prompt.answer(result)

    def settle(self, listener: Listener) -> None:
        """Cancel the prompt in flight, and wait until it has ended or the agent has been killed."""
        self.cancel()
        while self._prompt and wait([self._prompt.ended], POLL_SECONDS).not_done:
            listener.waiting()

    def send(self, messages: Sequence[Message]) -> None:
        blocks = [block for message in messages for block in content_blocks(message)]
        if not self.sees_images:
            left_out = {"type": "text", "text": "[A figure is left out.]"}
            blocks = [left_out if block["type"] == "image" else block for block in blocks]
        if blocks[0]["text"].lstrip().startswith("/"):  # it would be one of the agent's commands
            blocks[0]["text"] = f"Message: {blocks[0]['text']}"
        names, is_locked = [tool.name for tool in self.tools], self._agent.lockdown is not None
        self._prompt = Prompt(self.process, self.id, names, is_locked=is_locked)
        self._prompt.send(blocks)

    def next_part(self, listener: Listener, silence: float) -> Part:
        assert self._prompt
        return self._prompt.next_part(listener, silence, self._agent.patience)

    def cancel(self) -> None:
        if self._prompt:
            self._prompt.cancel()

    def close(self) -> None:
        self.process.end("was closed")
        self.cancel()
        self._server.close()

    def _environment(self) -> dict[str, str]:
        """Return the kernel's environment, by which it may sign in, with no proxy for our tools."""
        environment = {**os.environ, **self._lockdown.environment, "PWD": str(self._folder)}
        return with_loopback_unproxied(environment)

    def _await(self, future: Future[T], listener: Listener, seconds: float) -> T:
        deadline = time.monotonic() + seconds
        while wait([future], POLL_SECONDS).not_done:
            listener.waiting(f"Starting {self._agent.title}")
            if time.monotonic() > deadline:
                raise Lost(f"did not start within {seconds:g} s")
        return future.result()

    def _on_call(self, call: Call) -> None:
        if self._prompt:
            self._prompt.on_call(call)
        else:
            call.result.set_result(NOT_AT_WORK)

    def _handle(self, method: str, params: Json) -> Json | None:
        """Take a message of the agent's. We offer it no files and no terminal."""
        prompt = self._prompt  # there is none while a loaded session is replayed
        if method == "session/request_permission":
            return prompt.on_permission(params) if prompt else {"outcome": {"outcome": "cancelled"}}
        if method == "session/update" and prompt and params["sessionId"] == self.id:
            match params["update"]:
                case {"cost": {"amount": int(amount) | float(amount), "currency": "USD"}}:
                    self.cost = amount
                case update:
                    prompt.on_update(update)
        return None


def _capability(offer: Json, *path: str) -> object:
    found = offer.get("agentCapabilities")
    for name in path:
        found = found.get(name) if isinstance(found, dict) else None
    return found
