"""List the MCP servers and their tools. It asks before it starts one from a file that it found."""

from ...app.notebook import Notebook
from ...core.errors import GoalPlanError
from ...core.text import counted, one_line
from ...mcp_client.config import McpError
from ...mcp_client.servers import servers
from ...ui.blocks import hint, preformatted
from ...ui.run_view import RunView


def run(notebook: Notebook, view: RunView, line: str) -> None:
    if line:
        raise GoalPlanError("%goalplan mcp takes nothing after it.")
    if not (found := servers.read()):
        view.show(hint("There are no MCP servers. List them in `.mcp.json`, or set `mcp_config`."))
    for name, server in found.items():
        notebook.session.mask.keep_secret(server.secrets)
        view.show(preformatted(notebook.session.mask(f"mcp.{name}: {server}\n{_state(name)}")))


def _state(name: str) -> str:
    try:
        tools = servers.tools(name)
    except McpError as problem:
        return f"  not running. {problem}"
    listed = (f"  {tool}: {one_line(function.__doc__, 80)}" for tool, function in tools.items())
    return "\n".join([f"  running, with {counted(len(tools), 'tool')}", *listed])
