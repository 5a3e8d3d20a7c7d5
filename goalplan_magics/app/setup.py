"""Showing and changing the set-up: the model, what is shared with it, and the MCP servers."""

from dataclasses import replace

from ..agent.formats import format_for
from ..core.errors import GoalPlanError, NoModel
from ..core.events import RunStarted
from ..core.sharing import SHARE_WORDS, Allowed, read_share
from ..core.text import counted, one_line
from ..mcp_client.config import McpError
from ..mcp_client.servers import servers
from ..models.checkup import check_model
from ..models.endpoint import resolve_endpoint
from ..models.local.catalogue import require_choice
from ..outside.pool import describe_agent, with_agents_on_path
from ..providers import PROVIDERS
from ..settings import GoalPlan, configure, current_settings, is_local
from ..ui.blocks import bar, hint, note, preformatted
from ..ui.run_view import RunView
from .notebook import Notebook


def choose_model(notebook: Notebook, view: RunView, name: str) -> None:
    """Show the agent's model and the judge's. With a `name`, make that the model first."""
    if name:
        if is_local(name):
            require_choice(name)
        configure(notebook.shell, "model", name)
        configure(notebook.shell, "agent", "")  # which would outrank it
    rows = (f"{role:<6} {text}" for role, text in describe_models().items())
    view.show(preformatted("\n".join(rows)))


def try_model(notebook: Notebook, view: RunView) -> None:
    """Send the model a few requests, and show what works. Raise if the set-up cannot be used."""
    failed = []
    with notebook.run(RunStarted("check"), view) as run:
        for finding in check_model(run):
            view.show(bar(str(finding), "good" if finding.works else "warn"))
            if finding.fatal:
                failed.append(finding.subject)
    if failed:
        raise GoalPlanError(f"This set-up is not ready: see {' and '.join(failed)} above.")


def describe_models() -> dict[str, str]:
    settings = current_settings()
    judge = _describe(settings, settings.judge_model) if settings.judge_model else "the same"
    if settings.agent:
        return {"Agent": describe_agent(settings.agent), "Judge": judge}
    return {"Model": _describe(settings, settings.model), "Judge": judge}


def _describe(settings: GoalPlan, model: str) -> str:
    try:
        if is_local(model):
            require_choice(model)
            return f"{model}, on the embedded llama.cpp server"
        endpoint = resolve_endpoint(settings, model)
    except NoModel as error:
        return with_agents_on_path(error)
    except GoalPlanError as error:
        return str(error)
    info = endpoint.info
    return (
        f"{info.name} on {info.host} ({PROVIDERS[info.provider].title}; {info.api} API; "
        f"{format_for(info).name}; "
        f"{f'key from {endpoint.key_env}' if endpoint.key else 'no key'})"
    )


def share(notebook: Notebook, words: frozenset[str]) -> None:
    """Set what the model is sent unasked. It counts at once, for a run at work too."""
    configure(notebook.shell, "share", ",".join(sorted(words)))
    notebook.session.sharing = replace(notebook.session.sharing, words=words)


def set_sharing(notebook: Notebook, view: RunView, words: frozenset[str]) -> None:
    """Share these and no more, which takes back whatever the user has allowed when asked."""
    share(notebook, words)
    notebook.session.allowed.clear()
    show_sharing(notebook, view)


def show_sharing(notebook: Notebook, view: RunView) -> None:
    shared = read_share(current_settings().share)
    rows = (
        f"{word:<9} {'shared' if word in shared else 'not shared':<11} {sends}"
        for word, sends in SHARE_WORDS.items()
    )
    view.show(preformatted("\n".join(rows)))
    if allowed := _in_words(notebook.session.allowed):
        view.show(note(f"You have allowed {allowed}. Setting the list ends that."))
    if shared & {"outputs", "figures"}:
        view.show(hint("Your cells' outputs and plots are sent from the next cell that you run."))
    if "notes" in shared and view.screen.is_terminal:
        view.show(bar("There is no notebook here, so there are no notes to send.", "warn"))
    view.show(hint("`%goalplan share values,figures` sets the list. What was sent stays sent."))


def _in_words(allowed: Allowed) -> str:
    labelled = {host for host, is_allowed in allowed.labels.items() if is_allowed}
    granted = {
        "all looks for": allowed.hosts,
        "column labels for": labelled - allowed.hosts,
        "queries on": allowed.databases,
    }
    return "; ".join(f"{what} {', '.join(sorted(to))}" for what, to in granted.items() if to)


def list_mcp_servers(notebook: Notebook, view: RunView) -> None:
    """Show each MCP server with its tools. A server from a file that we found starts on a yes."""
    if not (found := servers.read()):
        view.show(hint("There are no MCP servers. List them in `.mcp.json`, or set `mcp_config`."))
    for name, server in found.items():
        notebook.session.mask.keep_secret(server.secrets)
        view.show(
            preformatted(notebook.session.mask(f"mcp.{name}: {server}\n{_server_state(name)}"))
        )


def _server_state(name: str) -> str:
    try:
        tools = servers.tools(name)
    except McpError as problem:
        return f"  not running. {problem}"
    listed = (f"  {tool}: {one_line(function.__doc__, 80)}" for tool, function in tools.items())
    return "\n".join([f"  running, with {counted(len(tools), 'tool')}", *listed])
