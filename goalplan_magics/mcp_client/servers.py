"""`mcp.SERVER.TOOL`: the configured servers as modules, each started when it is first used."""

import atexit
import inspect
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ..core.errors import GoalPlanError
from ..core.text import head_and_tail
from ..kernel.frontend.user_input import keyboard
from ..masking import Masker
from ..settings import current_settings, home_folder
from .config import McpError, Server, config_file, read_servers
from .tools import as_function, python_names, text_of, value_of

if TYPE_CHECKING:
    from .connection import Connection

NEEDS_EXTRA = 'MCP needs one more package:\n%pip install "goalplan-magics[mcp]"'


class Servers:
    def __init__(self) -> None:
        # Modules, as undo and the checks pass over those, and `inspect` reads them unasked.
        self.module = ModuleType("mcp", "The MCP servers. Call mcp.SERVER.TOOL(**arguments).")
        vars(self.module).update(__getattr__=self._attribute, __dir__=lambda: list(self.read()))
        self._servers: dict[str, Server] = {}
        self._open: dict[str, Connection] = {}
        self.failures: dict[Server, str] = {}  # why each last failed to start
        atexit.register(self.close)

    def read(self) -> dict[str, Server]:
        """Return the configured servers by their Python names, and stop any whose entry changed."""
        file = config_file(current_settings())
        listed = {server.name: server for server in read_servers(file)} if file else {}
        now = {ours: listed[theirs] for ours, theirs in python_names(listed).items()}
        for name in [name for name, server in self._servers.items() if now.get(name) != server]:
            vars(self.module).pop(name, None)
            if connection := self._open.pop(name, None):
                connection.close()
        self._servers = now
        return now

    def is_allowed(self, server: Server) -> bool:
        """Tell whether the user agreed to this server, or named its file in the settings."""
        return bool(current_settings().mcp_config) or _agreement(server).exists()

    def tools(self, name: str) -> dict[str, Any]:
        """Return a server's tools as functions, and start it if need be."""
        self._connection(name)
        return _functions(vars(self.module)[name])

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _attribute(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self.read():
            file = config_file(current_settings())
            known = f"{file} has: {', '.join(self._servers)}" if file else "there is no .mcp.json"
            raise AttributeError(f"There is no MCP server {name}; {known}.")
        self._connection(name)
        return vars(self.module)[name]

    def _connection(self, name: str) -> "Connection":
        if (connection := self._open.get(name)) and connection.is_open:
            return connection
        if not find_spec("mcp"):
            raise GoalPlanError(NEEDS_EXTRA)
        if (server := self.read().get(name)) is None:
            raise McpError(f"MCP server {name} is no longer in the configuration.")
        self._require_agreement(server)
        from .connection import Connection

        module = vars(self.module).get(name) or self._new_module(name)
        try:
            connection = self._open[name] = Connection(
                server, current_settings().request_timeout, partial(self._set_tools, name, module)
            )
        except McpError as error:
            self.failures[server] = str(error)
            raise
        self.failures.pop(server, None)
        vars(self.module)[name] = module
        return connection

    def _new_module(self, name: str) -> ModuleType:
        module = ModuleType(f"mcp.{name}")
        vars(module)["__getattr__"] = partial(self._missing_tool, name, module)
        return module

    def _set_tools(self, name: str, module: ModuleType, listed: list[Any]) -> None:
        tools, functions = {tool.name: tool for tool in listed}, {}
        for ours, theirs in python_names(tools).items():
            functions[ours] = as_function(ours, tools[theirs], partial(self._call, name))
            functions[ours].__module__ = module.__name__
        for gone in _functions(module).keys() - functions.keys():
            delattr(module, gone)
        vars(module).update(functions)

    def _missing_tool(self, name: str, module: ModuleType, tool: str) -> Any:
        connection = self._open.get(name)
        if connection and connection.is_open and not tool.startswith("_"):
            connection.refresh_tools(current_settings().request_timeout)
        if tool not in (functions := _functions(module)):
            raise AttributeError(f"mcp.{name} has no tool {tool}. It has: {', '.join(functions)}.")
        return functions[tool]

    def _require_agreement(self, server: Server) -> None:
        if self.is_allowed(server):
            return
        found = f"{server.file} has the MCP server {server.name}:\n  {server}\n"
        typed = keyboard.ask(f"{found}Use it, now and until that entry changes? [y]es, [n]o: ")
        if (typed or "").lower() not in ("y", "yes"):
            raise McpError(
                f"{found}Nobody has agreed to that. Run %goalplan mcp in a live notebook, "
                "or name that file in the setting mcp_config (GOALPLAN_MCP_CONFIG)."
            )
        _agreement(server).parent.mkdir(parents=True, exist_ok=True)
        _agreement(server).touch()

    def _call(self, name: str, tool: str, arguments: dict[str, Any]) -> Any:
        connection = self._connection(name)
        result = connection.call(tool, arguments, current_settings().request_timeout)
        if result.is_error:
            raise McpError(
                f"{tool} failed: {head_and_tail(connection.masked(text_of(result)), 2000)}"
            )
        return value_of(result)


def _functions(module: ModuleType) -> dict[str, Any]:
    members = vars(module).copy()  # a connection's thread may change them
    return {name: member for name, member in members.items() if not name.startswith("_")}


def _agreement(server: Server) -> Path:
    return home_folder(current_settings()) / "mcp-allowed" / server.fingerprint


servers = Servers()
mcp = servers.module


_MOST_SIGNATURES = 16  # of one server. Beyond that, names alone


def notes_for_model(mask: Masker, warn: Callable[[str], None]) -> list[str]:
    """Write a note for each server that lists its tools. The model can inspect each for more.

    A new server then adds only its own note. One that failed to start is not tried again.
    """
    notes = []
    try:
        for name, server in servers.read().items():
            mask.keep_secret(server.secrets)
            if not servers.is_allowed(server):
                warn(f"{server.file} has the MCP server {name}. To use it, see %goalplan mcp.")
            elif server not in servers.failures:
                notes += _note(name, warn)
    except GoalPlanError as problem:
        warn(str(problem))
    return notes


def _note(name: str, warn: Callable[[str], None]) -> list[str]:
    try:
        tools = servers.tools(name)
    except McpError as problem:
        warn(str(problem))
        return []
    listed = ", ".join(tools)
    if len(tools) <= _MOST_SIGNATURES:
        arguments = {tool: ", ".join(inspect.signature(f).parameters) for tool, f in tools.items()}
        listed = ", ".join(f"mcp.{name}.{tool}({names})" for tool, names in arguments.items())
    opening = f"After `from goalplan_magics import mcp`, the module mcp.{name} has these functions"
    return [f"{opening}, which return Python values: {listed}"] if tools else []
