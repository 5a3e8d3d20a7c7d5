"""A shell whose variables are a given dict, for the length of a call."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from IPython.core.builtin_trap import BuiltinTrap
from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from ..patching import patched


class _GuestShell(InteractiveShell):
    """For a plain script. An ordinary shell would take over `__main__`, prompts and builtins."""

    def init_sys_modules(self) -> None: ...

    def init_prompts(self) -> None: ...

    def init_virtualenv(self) -> None: ...

    def init_builtins(self) -> None:
        self.builtin_trap = BuiltinTrap(shell=self)

    def enable_gui(self, gui: str | None = None) -> None: ...


class _Module:
    """Unlike a real one, it takes any dict for its `__dict__`."""


@cache
def _guest_shell() -> Any:
    config = Config({"HistoryManager": {"enabled": False}})
    return _GuestShell(config=config)  # type: ignore[no-untyped-call, unused-ignore]


@contextmanager
def shell_on(namespace: dict[str, Any] | None, caller: dict[str, Any]) -> Iterator[Any]:
    """With no `namespace`: IPython's own variables, or outside IPython those of `caller`."""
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
