"""The Python API: questions, plans and goals from your own code, with or without IPython."""

import inspect
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from .app.session import Session, session_for
from .core.errors import GoalPlanError
from .core.events import Event, RunStarted, TextArrived
from .goals.goal import Goal
from .kernel.scope import current_scope
from .plans import planning
from .plans.plan import DEFAULT_PLAN_SCOPE, PendingPlan
from .ui.ledger import Ledger, WatchedLedger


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
    from .app.functions import answer_question  # which imports IPython

    done = answer_question(text, sys._getframe(1).f_globals, yes=yes)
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
    from .app.functions import reach_goal  # which imports IPython
    from .app.notebook import Options

    options = Options(yes=yes, turns=turns or 0, attempts=attempts or 0, checks_only=checks_only)
    return reach_goal(inspect.cleandoc(text), options, namespace, sys._getframe(1).f_globals)


def generate_plan(
    task: str,
    on_chunk: Callable[[str], object] | None = None,
    scope: str = DEFAULT_PLAN_SCOPE,
    cancel: threading.Event | None = None,
) -> str:
    """Ask the model for a plan, make it the scope's pending plan, and return its text.

    Nothing runs. `on_chunk` gets the text as it streams, on the calling thread. Raises
    `GoalPlanError` when the plan fails, is empty or is cut off, and `Cancelled` once `cancel` is
    set. The earlier plan then stays pending.
    """

    def pass_on(event: Event) -> None:
        if on_chunk and isinstance(event, TextArrived):
            on_chunk(event.chunk)

    session = _session(scope)
    with (
        session.run(RunStarted("plan"), cancel or threading.Event()) as run,
        session.events.read_by(pass_on),
    ):
        return planning.make_plan(run, task).plan


def get_pending_plan(scope: str = DEFAULT_PLAN_SCOPE) -> PendingPlan | None:
    """Return the plan that waits for approval in `scope`, if any."""
    record = _session(scope).state.plan
    return record.plan if record else None


def set_pending_plan(plan_or_none: PendingPlan | None, scope: str = DEFAULT_PLAN_SCOPE) -> None:
    """Replace the scope's pending plan, or drop it with None."""
    state = _session(scope).state
    if plan_or_none is None:
        planning.clear_plan(state)
    elif isinstance(plan_or_none, PendingPlan):
        planning.store_plan(state, plan_or_none)
    else:
        raise TypeError(f"expected a PendingPlan or None, not {type(plan_or_none).__name__}")


def clear_pending_plan(scope: str = DEFAULT_PLAN_SCOPE) -> None:
    """Drop the scope's pending plan, if it has one."""
    set_pending_plan(None, scope)


def current_goal() -> Goal | None:
    """Return this kernel's latest goal, ended or not."""
    session = _session(current_scope())
    goal = session.state.latest_goal()
    run = goal and session.history.latest(lambda run: run.goal and run.goal.goal.id == goal.id)
    return replace(goal, code=run.code) if goal and run else goal


def ledger() -> Ledger:
    """Return the requests that this kernel's plans and goals have made since it started."""
    return _session(current_scope()).ledger


def watch(client: Any = None, *, provider: str = "auto") -> WatchedLedger:
    """Record each request of an OpenAI or Anthropic client, and say what would mend each miss.

    The client may be async. With none, every model request of this process is recorded. No request
    and no reply is changed. Recording ends with `.stop()`, or at the end of a `with` block.
    `provider` names whose cache rules apply where the address does not tell, as behind a gateway;
    it takes the values of `GoalPlan.provider`.
    """
    return WatchedLedger(client, provider)


def _session(scope: str) -> Session:
    """Return the scope's session, with the settings as they are now."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython and scope == current_scope() else None
    if shell and (magics := shell.magics_manager.registry.get("GoalPlanMagics")):
        magics.notebook()  # gives the kernel's scope its view of the variables
    session = session_for(scope)
    session.follow_settings()
    return session
