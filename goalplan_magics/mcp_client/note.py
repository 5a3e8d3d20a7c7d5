"""Telling the model which tools there are. Their descriptions are left for it to inspect."""

import inspect
from collections.abc import Callable

from ..core.errors import GoalPlanError
from ..masking import Masker
from .config import McpError
from .servers import servers

_MOST_SIGNATURES = 16  # of one server. Beyond that, names alone


def notes_for_model(mask: Masker, warn: Callable[[str], None]) -> list[str]:
    """One for each server, so that a new server adds only its own. A failure is not tried again."""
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
