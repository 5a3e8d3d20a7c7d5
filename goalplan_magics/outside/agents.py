"""The agents that we know by name, and how each is locked down. One more is a row of `AGENTS`.

Each runs some of its own tools without asking its client, so only its settings can turn them off.
tests/outside/test_real_agents.py holds every row to that.
"""

import json
import os
import shlex
import shutil
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import json5

from ..core.errors import GoalPlanError, ModelUnavailable
from ..mcp_client.servers import NEEDS_EXTRA
from .tool_server import SERVER_NAME

_CALL_SECONDS = 3600  # what each is told to wait for a tool. We end a wait well before


@dataclass(frozen=True)
class Launch:
    """What one start of an agent has to be told."""

    brief: str
    url: str  # of our tools
    authorization: str


@dataclass(frozen=True)
class Lockdown:
    """The settings that leave an agent with our brief and our tools alone."""

    environment: Mapping[str, str]
    session: Mapping[str, Any]  # more parameters of session/new


@dataclass(frozen=True)
class Agent:
    title: str
    command: tuple[str, ...]
    lockdown: Callable[[Launch], Lockdown] | None = None  # a command line has none
    package: str = ""  # on npm
    sign_in: str = ""
    own_program: str = ""  # that its users have, where `command` is an adapter
    patience: float = 45  # seconds for which it surely waits for a tool. MCP's SDKs wait 60

    def located(self) -> list[str]:
        """Return the command with its program's full path, or raise with what to install."""
        if not find_spec("mcp"):
            raise ModelUnavailable(NEEDS_EXTRA)
        if program := shutil.which(os.path.expanduser(self.command[0])):
            return [os.path.abspath(program), *self.command[1:]]
        fix = f"GoalPlan.agent is {', '.join(AGENTS)}, or a command line."
        if self.package:
            fix = f"Install it in a terminal, with Node 22 or later:\n{self.install}"
        raise ModelUnavailable(f"{self.command[0]} is not on this kernel's PATH. {fix}")

    @property
    def install(self) -> str:
        return f"npm install -g {self.package}"


def _claude(launch: Launch) -> Lockdown:
    options = {
        "tools": [],
        "allowedTools": [f"mcp__{SERVER_NAME}"],
        "allowDangerouslySkipPermissions": False,
        "strictMcpConfig": True,
        "settingSources": ["user"],  # which may hold the way it signs in
        "settings": {"disableAllHooks": True},
        "extraArgs": {"disable-slash-commands": None},
    }
    environment = {
        "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or "@path" in any text sends that file
        "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
        "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
        "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
        "ENABLE_TOOL_SEARCH": "false",
        "MCP_TOOL_TIMEOUT": str(_CALL_SECONDS * 1000),
        "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": str(_CALL_SECONDS * 1000),
        "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",
    }
    meta = {"systemPrompt": launch.brief, "claudeCode": {"options": options}}
    return Lockdown(environment, {"_meta": meta})


_CODEX_FEATURES = (
    "shell_tool", "unified_exec", "shell_snapshot", "view_image", "apps", "plugins", "hooks",
    "multi_agent", "multi_agent_v2", "browser_use", "computer_use", "image_generation", "goals",
    "memories", "tool_suggest", "sleep_tool", "skill_mcp_dependency_install",
    "workspace_dependencies",
)  # fmt: skip


def _codex(launch: Launch) -> Lockdown:
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    files = [home / "config.toml", *Path("/etc/codex").glob("*config.toml")]
    ours = {
        "url": launch.url,
        "http_headers": {"Authorization": launch.authorization},
        "required": True,
        "tool_timeout_sec": _CALL_SECONDS,
        "default_tools_approval_mode": "approve",
    }
    config = {
        "developer_instructions": launch.brief,
        "features": dict.fromkeys(_CODEX_FEATURES, False)
        | {"code_mode": {"direct_only_tool_namespaces": [f"mcp__{SERVER_NAME}"]}},
        "agents": {"enabled": False},
        "skills": {"include_instructions": False},
        "web_search": "disabled",
        "project_doc_max_bytes": 0,
        "notify": [],
        "mcp_servers": _turned_off(files, tomllib.loads, "mcp_servers") | {SERVER_NAME: ours},
    }
    environment = {
        "CODEX_CONFIG": json.dumps(config),
        "CODEX_EXEC_SERVER_URL": "none",  # with no machine to work on, it has no apply_patch
        "INITIAL_AGENT_MODE": "read-only",
    }
    return Lockdown(environment, {"mcpServers": []})


def _opencode(launch: Launch) -> Lockdown:
    config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    folders = [config_home / "opencode", Path.home() / ".opencode"]
    folders += map(Path, filter(None, [os.environ.get("OPENCODE_CONFIG_DIR")]))
    names = ("config.json", "opencode.json", "opencode.jsonc")
    files = [folder / name for folder in folders for name in names]
    files += map(Path, filter(None, [os.environ.get("OPENCODE_CONFIG")]))
    # An agent's own rules are read last, so none of the user's can allow more.
    permission = {"*": "deny", f"{SERVER_NAME}_*": "allow"}
    config = {
        "default_agent": SERVER_NAME,
        "agent": {
            SERVER_NAME: {"mode": "primary", "prompt": launch.brief, "permission": permission},
            "title": {"disable": True},
        },
        "mcp": _turned_off(files, json5.loads, "mcp"),
        "experimental": {"mcp_timeout": _CALL_SECONDS * 1000},
        "share": "disabled",
        "snapshot": False,
    }
    environment = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
        "OPENCODE_DISABLE_CLAUDE_CODE": "1",
        "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
        # It also serves its whole API on loopback, to anyone unless this is set.
        "OPENCODE_SERVER_PASSWORD": launch.authorization.split()[-1],
    }
    return Lockdown(environment, {})


def _turned_off(files: list[Path], parse: Callable[[str], Any], key: str) -> dict[str, Any]:
    """Turn off each MCP server that these files name. Neither agent has one switch for all."""
    servers: dict[str, Any] = {}
    for file in filter(Path.is_file, files):
        try:
            text = file.read_text(encoding="utf-8-sig")
            names = parse(text).get(key, ()) if text.strip() else ()
        except (OSError, ValueError, AttributeError):  # whose words may quote a secret
            raise ModelUnavailable(
                f"{file} cannot be read, so the MCP servers in it cannot be turned off. Mend it."
            ) from None
        servers |= {name: {"enabled": False} for name in names}
    return servers


_NINE_MINUTES = 540
AGENTS = {
    "claude": Agent(
        "Claude Code",
        ("claude-agent-acp",),
        _claude,
        package="@agentclientprotocol/claude-agent-acp",
        sign_in="claude-agent-acp --cli auth login",
        own_program="claude",
        patience=_NINE_MINUTES,
    ),
    "codex": Agent(
        "Codex",
        ("codex-acp",),
        _codex,
        package="@agentclientprotocol/codex-acp",
        sign_in="codex-acp cli login",
        own_program="codex",
        patience=_NINE_MINUTES,
    ),
    "opencode": Agent(
        "opencode",
        ("opencode", "acp"),
        _opencode,
        package="opencode-ai",
        sign_in="opencode auth login",
        patience=_NINE_MINUTES,
    ),
}


def agent_for(setting: str) -> Agent:
    """Read the setting `agent`: a name, or else a command line."""
    if named := AGENTS.get(setting.lower()):
        return named
    try:
        words = shlex.split(setting.replace("\\", "\\\\") if os.name == "nt" else setting)
    except ValueError as error:
        raise GoalPlanError(f"GoalPlan.agent is not a command line: {error}.") from None
    return Agent(Path(words[0]).name, tuple(words))
