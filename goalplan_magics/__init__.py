"""Plan it, approve it, prove it, and pay for each token once: `%load_ext goalplan_magics`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # so that editors and type checkers know the names too
    from .api import Answer as Answer
    from .api import ask as ask
    from .api import clear_pending_plan as clear_pending_plan
    from .api import current_goal as current_goal
    from .api import generate_plan as generate_plan
    from .api import get_pending_plan as get_pending_plan
    from .api import ledger as ledger
    from .api import run_goal as run_goal
    from .api import set_pending_plan as set_pending_plan
    from .api import watch as watch
    from .core.errors import Cancelled as Cancelled
    from .core.errors import GoalPlanError as GoalPlanError
    from .goals.continuation import CONTINUATION_MAX_BYTES as CONTINUATION_MAX_BYTES
    from .goals.continuation import build_continuation as build_continuation
    from .goals.goal import Goal as Goal
    from .goals.goal import Verdict as Verdict
    from .kernel.scope import current_scope as current_scope
    from .mcp_client.config import McpError as McpError
    from .mcp_client.servers import mcp as mcp
    from .plans.plan import DEFAULT_PLAN_SCOPE as DEFAULT_PLAN_SCOPE
    from .plans.plan import PendingPlan as PendingPlan
    from .plans.plan import compose_execution_prompt as compose_execution_prompt
    from .settings import GoalPlan as GoalPlan
    from .ui.ledger import Ledger as Ledger

__version__ = "1.0.0"

# Each public name is imported on first use, so that loading the extension stays light.
_MODULE_OF = {
    "Answer": "api",
    "CONTINUATION_MAX_BYTES": "goals.continuation",
    "Cancelled": "core.errors",
    "DEFAULT_PLAN_SCOPE": "plans.plan",
    "Goal": "goals.goal",
    "GoalPlan": "settings",
    "GoalPlanError": "core.errors",
    "Ledger": "ui.ledger",
    "McpError": "mcp_client.config",
    "PendingPlan": "plans.plan",
    "Verdict": "goals.goal",
    "ask": "api",
    "build_continuation": "goals.continuation",
    "clear_pending_plan": "api",
    "compose_execution_prompt": "plans.plan",
    "current_goal": "api",
    "current_scope": "kernel.scope",
    "generate_plan": "api",
    "get_pending_plan": "api",
    "ledger": "api",
    "mcp": "mcp_client.servers",
    "run_goal": "api",
    "set_pending_plan": "api",
    "watch": "api",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load_ipython_extension(shell: Any) -> None:
    from .magics.extension import load

    load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from .magics.extension import unload

    unload(shell)
