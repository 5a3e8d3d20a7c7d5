"""Reading the servers from an `mcpServers` file, in the shapes that other tools write."""

import hashlib
import json
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import GoalPlanError
from ..core.text import MASK
from ..kernel.folder import nearest_file
from ..settings import GoalPlan

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class McpError(RuntimeError):
    """An MCP tool failed, or its server could not be used."""


@dataclass(frozen=True)
class Server:
    """As it is written in the file, with no `${VAR}` filled in."""

    name: str
    file: Path
    command: tuple[str, ...] = ()
    url: str = ""
    env: tuple[tuple[str, str], ...] = ()
    headers: tuple[tuple[str, str], ...] = ()
    cwd: str = ""

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(ascii(self).encode()).hexdigest()

    @property
    def secrets(self) -> list[str]:
        values = [value for _, value in (*self.env, *self.headers)]
        names = (found[1] for value in values for found in _VARIABLE.finditer(value))
        filled = [self.filled(value, must_be_set=False) for value in values]
        return [*filled, *(os.environ.get(name, "") for name in names)]

    def __str__(self) -> str:
        """All that it would start or send, but for the secrets that are written into the file."""
        pairs = (
            f"{name}={value if _VARIABLE.search(value) else MASK}"
            for name, value in (*self.env, *self.headers)
        )
        folder = [f"(in {self.cwd})"] * bool(self.cwd)
        return " ".join([*pairs, self.url or shlex.join(self.command), *folder])

    def filled(self, text: str, *, must_be_set: bool = True) -> str:
        def value(found: re.Match[str]) -> str:
            known = {"workspaceFolder": str(self.folder), **os.environ}.get(found[1]) or found[2]
            if known is None and must_be_set and found[1] not in os.environ:
                raise McpError(f"MCP server {self.name} needs the variable {found[1]}. Set it.")
            return known or ""

        return _VARIABLE.sub(value, text)

    @property
    def folder(self) -> Path:
        """The project's, also for a file in `.vscode` or `.cursor`."""
        parent = self.file.parent
        return parent.parent if parent.name in (".vscode", ".cursor", ".jupyter") else parent


def config_file(settings: GoalPlan) -> Path | None:
    if not (named := settings.mcp_config):
        return nearest_file(".mcp.json")
    return None if named.lower() == "off" else Path(named).expanduser().absolute()


def read_servers(file: Path) -> list[Server]:
    try:
        content = json.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise GoalPlanError(f"Cannot read the MCP servers in {file}: {error.strerror}.") from None
    except ValueError as error:
        raise GoalPlanError(f"{file} is not valid JSON: {error}.") from None
    match content:
        case {"mcpServers": dict(entries)} | {"servers": dict(entries)}:
            named = list(entries.items())
        case {"mcp_servers": list(listed)} if all(isinstance(each, dict) for each in listed):
            named = [(entry.get("name"), entry) for entry in listed]
        case _:
            raise GoalPlanError(f'{file} lists no servers: it needs an object, "mcpServers".')
    servers = []
    for name, entry in named:
        try:
            servers += [] if entry.get("disabled") else [_server(name, entry, file)]
        except (AttributeError, KeyError, TypeError):
            raise GoalPlanError(
                f'In {file}, server {name} needs a "command" with a list of "args", or a "url".'
            ) from None
    return servers


def _server(name: Any, entry: dict[str, Any], file: Path) -> Server:
    if not isinstance(name, str) or not isinstance(entry.get("args", []), list):
        raise TypeError
    if "url" in entry:
        return Server(name, file, url=str(entry["url"]), headers=_pairs(entry.get("headers")))
    command = tuple(map(str, [entry["command"], *entry.get("args", ())]))
    return Server(name, file, command, env=_pairs(entry.get("env")), cwd=entry.get("cwd") or "")


def _pairs(given: Any) -> tuple[tuple[str, str], ...]:
    if isinstance(given, list):
        given = {each["name"]: each["value"] for each in given}
    return tuple((name, str(value)) for name, value in (given or {}).items())
