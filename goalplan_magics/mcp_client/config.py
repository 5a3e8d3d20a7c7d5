"""Reading the servers from an `mcpServers` file, in the shapes that other tools write."""

import hashlib
import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..core.errors import GoalPlanError
from ..core.text import MASK
from ..kernel.folder import nearest_file
from ..masking import is_secret
from ..settings import GoalPlan

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+|/)(?::-([^}]*))?\}")
_EDITORS_VARIABLE = re.compile(r"\$\{(?:input|command|config|workspaceFolder):[^-}][^}]*\}")


class McpError(RuntimeError):
    """An MCP tool failed, or its server could not be used."""


@dataclass(frozen=True)
class Server:
    """One server's entry as it is written in the file, with no `${VAR}` filled in."""

    name: str
    file: Path
    command: tuple[str, ...] = ()
    url: str = ""
    env: tuple[tuple[str, str], ...] = ()
    headers: tuple[tuple[str, str], ...] = ()
    cwd: str = ""
    env_file: str = field(default="", repr=False)

    @property
    def fingerprint(self) -> str:
        """A hash of the entry, under which the user's agreement is stored."""
        return hashlib.sha256((ascii(self) + self.env_file).encode()).hexdigest()

    @property
    def secrets(self) -> list[str]:
        """The secret values among its variables and headers. A time zone or a folder is none."""
        named = []
        for name, written in (*self.env, *self.headers):
            named.append((name, self.filled(written, must_be_set=False)))
            for variable in (found[1] for found in _VARIABLE.finditer(written)):
                value = os.environ.get(variable, "")
                named += [(name, value), (variable, value)]
        with suppress(McpError):  # which is raised again when the server is started
            named += self._from_env_file().items()
        return [value for name, value in named if is_secret(name, value)]

    def __str__(self) -> str:
        """Show all that it would start or send, but for the secrets that the file holds."""
        parts = []
        for name, value in (*self.env, *self.headers):
            is_hidden = is_secret(name, value) and "${" not in value
            parts.append(f"{name}={MASK if is_hidden else value}")
        parts.append(self.url or shlex.join(self.command))
        if self.cwd:
            parts.append(f"(in {self.cwd})")
        if self.env_file:
            parts.append(f"(with the variables in {self.env_file})")
        return " ".join(parts)

    def environment(self) -> dict[str, str]:
        return self._from_env_file() | {name: self.filled(value) for name, value in self.env}

    def filled(self, text: str, *, must_be_set: bool = True) -> str:
        """Return `text` with its `${VAR}` references filled in."""
        if must_be_set and (unknown := _EDITORS_VARIABLE.search(text)):
            raise McpError(
                f"MCP server {self.name} uses {unknown[0]}, which only VS Code fills in. "
                f"In {self.file}, write ${{env:NAME}} in its place, and set that variable."
            )
        known = {
            "workspaceFolder": str(self.folder),
            "workspaceFolderBasename": self.folder.name,
            "userHome": os.path.expanduser("~"),
            "pathSeparator": os.sep,
            "/": os.sep,
            **os.environ,
        }

        def value(found: re.Match[str]) -> str:
            name, default = found.groups()
            if must_be_set and name not in known and default is None:
                raise McpError(f"MCP server {self.name} needs the variable {name}. Set it.")
            return known.get(name) or default or ""

        return _VARIABLE.sub(value, text)

    def _from_env_file(self) -> dict[str, str]:
        if not self.env_file:
            return {}
        from dotenv import dotenv_values

        path = self.folder / os.path.expanduser(self.filled(self.env_file))
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as stream:
                values = dotenv_values(stream=stream, interpolate=False)
        except OSError as error:
            raise McpError(
                f"MCP server {self.name} cannot read its envFile, {path}: {error.strerror}."
            ) from None
        return {name: value for name, value in values.items() if value is not None}

    @property
    def folder(self) -> Path:
        """The project's folder, also for a file in `.vscode` or `.cursor`."""
        parent = self.file.parent
        return parent.parent if parent.name in (".vscode", ".cursor", ".jupyter") else parent


def config_file(settings: GoalPlan) -> Path | None:
    if not (named := settings.mcp_config):
        return nearest_file(".mcp.json")
    return None if named.lower() == "off" else Path(named).expanduser().absolute()


@lru_cache(maxsize=1)
def _parsed(text: str) -> Any:
    """Parse JSON with comments and trailing commas. The result is cached, as json5 is slow."""
    import json5

    return json5.loads(text)


def read_servers(file: Path) -> list[Server]:
    try:
        content = _parsed(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise GoalPlanError(f"Cannot read the MCP servers in {file}: {error.strerror}.") from None
    except ValueError as error:
        raise GoalPlanError(
            f"{file} is not valid JSON: {str(error).replace('<string>:', 'line ')}."
        ) from None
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
    cwd, env_file = (str(entry.get(key) or "") for key in ("cwd", "envFile"))
    return Server(name, file, command, env=_pairs(entry.get("env")), cwd=cwd, env_file=env_file)


def _pairs(given: Any) -> tuple[tuple[str, str], ...]:
    if isinstance(given, list):
        given = {each["name"]: each["value"] for each in given}
    return tuple((name, str(value)) for name, value in (given or {}).items())
