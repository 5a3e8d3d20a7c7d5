"""The work of `ask` and `run_goal`. Each call has a conversation of its own, and keeps no cell."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..agent.asking import ask_agent
from ..core.errors import Cancelled, require_within_limit
from ..core.events import RunStarted
from ..core.history import RunRecord
from ..core.run import Run
from ..goals.body import parse_goal_body
from ..goals.goal import Goal
from ..goals.steering import create_goal
from ..goals.work import work_on_goal
from ..kernel.cells import CellWatcher
from ..kernel.run.borrowed_shell import shell_on
from ..kernel.scope import NotebookFile, current_scope
from ..settings import current_settings
from ..ui.blocks import bar
from ..ui.cards.goal import ending, standing
from ..ui.run_view import RunView
from . import cell_bar
from .notebook import Notebook, Options
from .session import session_for


def answer_question(text: str, caller: dict[str, Any], *, yes: bool) -> RunRecord:
    """Have the model answer. Outside IPython, its code runs in the `caller`'s globals."""
    require_within_limit(text, "question")
    start = RunStarted("ask", question=text)
    return _work_apart(start, lambda run, _: ask_agent(run, text), None, caller, yes=yes)


def reach_goal(
    text: str, options: Options, namespace: dict[str, Any] | None, caller: dict[str, Any]
) -> Goal:
    """Work on the goal in `text`, and return it however it ended, with the code that ran."""
    body, turns = parse_goal_body(text), options.turns or current_settings().turns

    def work(run: Run, view: RunView) -> None:
        goal = create_goal(run.state, body, turns, checks_only=options.checks_only)
        goal = work_on_goal(run, goal.id, attempts=options.attempts)
        view.show(bar(ending(goal, advise=False), standing(goal)[1]))

    done = _work_apart(RunStarted("goal"), work, namespace, caller, yes=options.yes)
    assert done.goal
    return replace(done.goal.goal, code=done.code)


def _work_apart(
    start: RunStarted,
    work: Callable[[Run, RunView], None],
    namespace: dict[str, Any] | None,
    caller: dict[str, Any],
    *,
    yes: bool,
) -> RunRecord:
    def perform(notebook: Notebook, view: RunView) -> None:
        with notebook.run(start, view, allow_all=yes) as run:
            work(run, view)

    with session_for(current_scope()).apart() as session, shell_on(namespace, caller) as shell:
        cells = CellWatcher(shell)
        cells.start()  # only to read the history, which may hold hidden checks
        cells.stop()
        try:
            Notebook(shell, session, cells, NotebookFile(), cell_bar).perform(perform)
        except Cancelled:
            raise KeyboardInterrupt from None  # so that it ends the caller's loop too
    done = session.history.latest()
    assert done
    return done
