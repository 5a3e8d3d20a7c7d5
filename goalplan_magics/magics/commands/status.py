"""Show the model, the conversation, the plan, the goal and the journal."""

from ...app.notebook import Notebook
from ...core.text import counted, one_line
from ...ui.blocks import preformatted
from ...ui.run_view import RunView
from . import command, command_names
from .model import describe_models

_MAGICS = """\
%ask QUESTION  one turn of the conversation; you are asked before any code runs
%fix           have the last cell that failed explained and corrected
%plan TASK     make a plan; nothing runs
%go            run the pending plan, asking before each piece of code
%%goal         work until its checks pass and a judge is satisfied
%goal          show it, or: resume, retry, add, edit, abandon, list
%ask?  %plan?  %go?  %%goal?  %goal?  give the flags, and %config GoalPlan the settings."""


def run(notebook: Notebook, view: RunView, line: str) -> None:
    session, state = notebook.session, notebook.state
    size = counted(len(state.conversations["agent"].messages), "message")
    size += f", {session.gauge.prompt_tokens:,} tokens" if session.gauge.prompt_tokens else ""
    goal, journal = state.latest_goal(), session.journal
    facts = {
        **describe_models(),
        "Scope": session.scope,
        "Conversation": size,
        "Plan": f"pending: {one_line(state.plan.task, 80)}" if state.plan else "none",
        "Goal": f"{goal.id}, {goal.status}: {one_line(goal.intent, 80)}" if goal else "none",
        "Journal": f"{journal.path} {journal.trouble}".strip() if journal.path else "none",
    }
    commands = (
        f"%goalplan {name:<8} {(command(name).__doc__ or '').splitlines()[0]}"
        for name in command_names()
    )
    status = "\n".join(f"{name:<14} {value}" for name, value in facts.items())
    view.show(preformatted("\n\n".join([status, _MAGICS, "\n".join(commands)])))
