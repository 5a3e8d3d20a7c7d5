"""`ask` and `run_goal`: the magics' work, from Python. Each call has a conversation of its own."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ..agent.asking import ask_agent
from ..core.errors import Cancelled, GoalPlanError, require_within_limit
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
from .notebook import Notebook
from .session import session_for


@dataclass(frozen=True)
class Answer:
    """What `ask` returns. `code` is all that ran for it, as a cell would keep it."""

    text: str
    code: str

    def __str__(self) -> str:
        return self.text


def ask(text: str, *, yes: bool = False) -> Answer:
    """Ask about your variables, as `%ask` does. Without `yes`, you are asked before code runs.

    Raises `GoalPlanError` if there is no answer, as after Deny or where nobody can be asked.
    """
    if not text.strip():
        raise GoalPlanError('Say what to ask, as in: ask("which columns have missing values?")')
    require_within_limit(text, "question")
    start, caller = RunStarted("ask", question=text), sys._getframe(1).f_globals
    done = _work(start, lambda run, _: ask_agent(run, text), None, caller, yes=yes)
    return Answer(done.answer.text, done.code)


def run_goal(
    text: str,
    *,
    turns: int | None = None,
    attempts: int | None = None,
    checks_only: bool = False,
    yes: bool = False,
    namespace: dict[str, Any] | None = None,
) -> Goal:
    """Work until the goal in `text` is met, as `%%goal` does, and return it however it ended.

    The work happens in `namespace`: by default the notebook's variables, or in a script the
    caller's globals. Test the result's `status`. Its `code` is all that ran.
    With `checks_only`, no judge reads the goal's words.
    """
    for name, number in (("turns", turns), ("attempts", attempts)):
        if number is not None and not (isinstance(number, int) and number > 0):
            raise ValueError(f"{name} must be a whole number from 1 up, not {number!r}")
    if not isinstance(namespace, dict | None):
        raise TypeError(f"namespace must be a dict, not {type(namespace).__name__}")
    body = parse_goal_body(inspect.cleandoc(text))

    def work(run: Run, view: RunView) -> None:
        goal = create_goal(
            run.state, body, turns or current_settings().turns, checks_only=checks_only
        )
        goal = work_on_goal(run, goal.id, attempts=attempts or 0)
        view.show(bar(ending(goal, advise=False), standing(goal)[1]))

    done = _work(RunStarted("goal"), work, namespace, sys._getframe(1).f_globals, yes=yes)
    assert done.goal
    return replace(done.goal.goal, code=done.code)


def _work(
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
