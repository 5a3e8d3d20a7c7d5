"""Reading `%goalplan COMMAND`. Each command is a function here, whose docstring is its help."""

from ..app import conversation, setup
from ..app.export import export_notebook
from ..app.lab import run_lab
from ..app.notebook import Notebook
from ..app.undo import free_copies, undo, undo_again
from ..core.errors import GoalPlanError
from ..core.model import Channel
from ..core.sharing import read_share
from ..core.text import nearest
from ..ui.blocks import preformatted
from ..ui.playground import show_playground
from ..ui.run_view import RunView
from .lines import first_word, read_arguments

_MAGICS = """\
%ask QUESTION  one turn of the conversation; you are asked before any code runs
%fix           have the last cell that failed explained and corrected
%plan TASK     make a plan; nothing runs
%go            run the pending plan, asking before each piece of code
%%goal         work until its checks pass and a judge is satisfied
%goal          show it, or: resume, retry, add, edit, abandon, list
%ask?  %plan?  %go?  %%goal?  %goal?  give the flags, and %config GoalPlan the settings."""


def goalplan(notebook: Notebook, view: RunView, line: str) -> None:
    name, rest = first_word(line)
    if name in ("", "help", "--help", "-h"):
        name = "status"
    if name not in COMMANDS:
        raise GoalPlanError(
            f"%goalplan has no command {name!r}. "
            f"Did you mean %goalplan {nearest(name.lstrip('-'), COMMANDS)}?"
        )
    COMMANDS[name](notebook, view, rest)


def _cache(notebook: Notebook, view: RunView, line: str) -> None:
    """Chart what each request read from cache, and explain each miss: [--all], or --clear."""
    arguments = read_arguments(line, ["all", "clear"])
    if arguments.prose:
        raise GoalPlanError("%goalplan cache takes nothing after it but --all or --clear.")
    if "clear" in arguments:
        conversation.clear_ledger(notebook, view)
    else:
        conversation.show_ledger(notebook, view, everything="all" in arguments)


def _compact(notebook: Notebook, view: RunView, line: str) -> None:
    """Replace the conversation with a summary, at the price of one cache miss."""
    _require_nothing_after("compact", line)
    conversation.compact_conversation(notebook, view)


def _context(notebook: Notebook, view: RunView, line: str) -> None:
    """Show exactly what the model was last sent: [--judge] [--json | --tokens] [a lab ARM]."""
    arguments = read_arguments(line, ["judge", "json", "tokens"], anywhere=True)
    if "json" in arguments and "tokens" in arguments:
        raise GoalPlanError("Choose one of --json and --tokens.")
    channel: Channel = "judge" if "judge" in arguments else "agent"
    form: conversation.ContextForm = (
        "json" if "json" in arguments else "tokens" if "tokens" in arguments else "card"
    )
    conversation.show_context(notebook, view, channel, form, arguments.prose)


def _export(notebook: Notebook, view: RunView, line: str) -> None:
    """Write the work as a notebook that needs no model: PATH.ipynb [--verify] [--force]."""
    arguments = read_arguments(line, ["verify", "force"], anywhere=True)
    name, verify = arguments.prose.strip("\"'“”‘’"), "verify" in arguments
    export_notebook(notebook, view, name, verify=verify, overwrite="force" in arguments)


def _lab(notebook: Notebook, view: RunView, line: str) -> None:
    """Send one loop in five ways and compare: [--turns N] [--prefix N] [--yes] [ARMS], --playground."""  # noqa: E501
    arguments = read_arguments(line, ["yes", "playground"], ["turns", "prefix"], anywhere=True)
    if "playground" in arguments:
        show_playground(view.screen)
        return
    arms = arguments.prose.replace(",", " ").split()
    turns, prefix = arguments.number("turns"), arguments.number("prefix")
    run_lab(notebook, view, arms, turns=turns, prefix=prefix, yes="yes" in arguments)


def _mcp(notebook: Notebook, view: RunView, line: str) -> None:
    """List the MCP servers and their tools. It asks before it starts one from a file it found."""
    _require_nothing_after("mcp", line)
    setup.list_mcp_servers(notebook, view)


def _model(notebook: Notebook, view: RunView, line: str) -> None:
    """Show the model, change it with NAME, or test it with --check."""
    arguments = read_arguments(line, ["check"], anywhere=True)
    setup.choose_model(notebook, view, arguments.prose.strip("\"'"))
    if "check" in arguments:
        setup.try_model(notebook, view)


def _reset(notebook: Notebook, view: RunView, line: str) -> None:
    """Start afresh: no conversation, plan or goals. Variables stay."""
    _require_nothing_after("reset", line)
    conversation.reset(notebook, view)


def _share(notebook: Notebook, view: RunView, line: str) -> None:
    """Show what the model is sent, or set it to a list of those words, to all or to off."""
    if line:
        setup.set_sharing(notebook, view, read_share(line))
    else:
        setup.show_sharing(notebook, view)


def _status(notebook: Notebook, view: RunView, line: str) -> None:
    """Show the model, the conversation, the plan, the goal and the journal."""
    facts = conversation.describe_status(notebook)
    status = "\n".join(f"{name:<14} {value}" for name, value in facts.items())
    commands = "\n".join(f"%goalplan {name:<8} {run.__doc__}" for name, run in COMMANDS.items())
    view.show(preformatted(f"{status}\n\n{_MAGICS}\n\n{commands}"))


def _undo(notebook: Notebook, view: RunView, line: str) -> None:
    """Put the variables back as before the last work: [--yes], or --clear to free its copies."""
    arguments = read_arguments(line, ["yes", "clear"], ["of"])
    if arguments.prose:
        raise GoalPlanError(
            "%goalplan undo takes no words: it undoes the last plan or goal, whole."
        )
    if "clear" in arguments:
        free_copies(notebook, view)
    elif "of" in arguments:
        undo_again(notebook, view, arguments.flags["of"].split(","), yes="yes" in arguments)
    else:
        undo(notebook, view, yes="yes" in arguments)


def _require_nothing_after(command: str, line: str) -> None:
    if line.strip():
        raise GoalPlanError(f"%goalplan {command} takes nothing after it.")


COMMANDS = {
    "cache": _cache,
    "compact": _compact,
    "context": _context,
    "export": _export,
    "lab": _lab,
    "mcp": _mcp,
    "model": _model,
    "reset": _reset,
    "share": _share,
    "status": _status,
    "undo": _undo,
}
