"""Plan it, approve it, prove it, and pay for each token once: `%load_ext goalplan_magics`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import (
        clear_pending_plan,
        current_goal,
        generate_plan,
        get_pending_plan,
        ledger,
        set_pending_plan,
        watch,
    )
    from .app.functions import Answer, ask, run_goal
    from .core.errors import Cancelled, GoalPlanError
    from .goals.continuation import CONTINUATION_MAX_BYTES, build_continuation
    from .goals.goal import Goal, Verdict
    from .kernel.scope import current_scope
    from .mcp_client.config import McpError
    from .mcp_client.servers import mcp
    from .plans.plan import DEFAULT_PLAN_SCOPE, PendingPlan, compose_execution_prompt
    from .settings import GoalPlan
    from .ui.ledger import Ledger

__version__ = "1.0.0"

__all__ = [
    "CONTINUATION_MAX_BYTES",
    "DEFAULT_PLAN_SCOPE",
    "Answer",
    "Cancelled",
    "Goal",
    "GoalPlan",
    "GoalPlanError",
    "Ledger",
    "McpError",
    "PendingPlan",
    "Verdict",
    "ask",
    "build_continuation",
    "clear_pending_plan",
    "compose_execution_prompt",
    "current_goal",
    "current_scope",
    "generate_plan",
    "get_pending_plan",
    "ledger",
    "mcp",
    "run_goal",
    "set_pending_plan",
    "watch",
]

# Searched in order on first use of a name, so that loading the extension imports none of them.
_DEFINING_MODULES = (
    "core.errors",
    "goals.goal",
    "goals.continuation",
    "plans.plan",
    "kernel.scope",
    "settings",
    "api",
)
# These import IPython, or start no work of ours, so they are not reached by way of the others.
_OWN_MODULES = {
    **dict.fromkeys(("Answer", "ask", "run_goal"), "app.functions"),
    **dict.fromkeys(("McpError", "mcp"), "mcp_client.servers"),
}


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in [_OWN_MODULES[name]] if name in _OWN_MODULES else _DEFINING_MODULES:
            if hasattr(module := import_module(f".{home}", __name__), name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load_ipython_extension(shell: Any) -> None:
    from .magics.extension import load

    load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from .magics.extension import unload

    unload(shell)
