"""`%goalplan COMMAND`. Each module here is one: its docstring is its help, and `run` does it."""

import pkgutil
from importlib import import_module
from types import ModuleType

from ...app.notebook import Notebook
from ...core.errors import GoalPlanError
from ...ui.run_view import RunView
from ..flags import first_word, nearest


def goalplan_magic(notebook: Notebook, view: RunView, line: str) -> None:
    name, rest = first_word(line)
    name = "status" if name in ("", "help", "--help", "-h") else name
    if name not in command_names():
        raise GoalPlanError(
            f"%goalplan has no command {name!r}. "
            f"Did you mean %goalplan {nearest(name.lstrip('-'), command_names())}?"
        )
    command(name).run(notebook, view, rest)


def command_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def command(name: str) -> ModuleType:
    return import_module(f".{name}", __name__)
