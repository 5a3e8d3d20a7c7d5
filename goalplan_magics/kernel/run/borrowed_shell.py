"""An IPython shell whose variables are a given dict, so that `ask` and `run_goal` work anywhere."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from IPython.core.builtin_trap import BuiltinTrap
from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from ..patching import patched


@contextmanager
def shell_on(namespace: dict[str, Any] | None, caller: dict[str, Any]) -> Iterator[Any]:
    """Yield a shell that works in `namespace`: by default IPython's, or else the caller's."""
    with ExitStack() as stack:
        if (shell := get_ipython()) is None:
            shell, namespace = _guest_shell(), caller if namespace is None else namespace
            stack.enter_context(patched(InteractiveShell, "_instance", shell))
        stack.enter_context(shell.builtin_trap)
        if namespace is not None and namespace is not shell.user_ns:
            stack.enter_context(_variables(shell, namespace))
        yield shell


@contextmanager
def _variables(shell: Any, namespace: dict[str, Any]) -> Iterator[None]:
    module, before = _Module(), (shell.user_module, shell.user_ns)
    module.__dict__ = namespace
    added = {"__name__", "__builtins__"} - namespace.keys()
    namespace.setdefault("__name__", "__main__")
    shell.user_module, shell.user_ns = module, namespace
    try:
        yield
    finally:
        shell.user_module, shell.user_ns = before
        for name in added:
            namespace.pop(name, None)


class _GuestShell(InteractiveShell):
    """A shell for a plain script. An ordinary one takes over `__main__`, prompts and builtins."""

    def init_sys_modules(self) -> None: ...

    def init_prompts(self) -> None: ...

    def init_virtualenv(self) -> None: ...

    def init_builtins(self) -> None:
        self.builtin_trap = BuiltinTrap(shell=self)

    def enable_gui(self, gui: str | None = None) -> None: ...


class _Module:
    """Stands in for a module. Unlike a real one, it takes any dict as its `__dict__`."""


@cache
def _guest_shell() -> Any:
    config = Config({"HistoryManager": {"enabled": False}})
    return _GuestShell(config=config)  # type: ignore[no-untyped-call, unused-ignore]
