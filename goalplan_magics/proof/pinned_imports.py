"""The imported functions, modules and builtins that a check had when its goal began."""

import ast
import builtins
import types
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ..analysis.reach import attributes_reached, builtins_called, names_reached
from ..analysis.values import ABSENT, is_imported
from ..kernel.run.fresh_modules import FreshModules


class PinnedImports:
    def __init__(self, namespace: dict[str, Any], modules: FreshModules) -> None:
        self._namespace, self._modules = namespace, modules
        self._names: dict[str, Any] = {}  # `ABSENT` for a builtin, which no variable may hide
        self._attributes: dict[tuple[int, str], tuple[Any, Any]] = {}  # each with its owner
        self._code: dict[types.FunctionType, types.CodeType] = {}

    def add(self, check: ast.AST) -> None:
        namespace = self._namespace
        unhidden = builtins_called(check, namespace)
        for name in names_reached(check, namespace):
            if name in namespace and is_imported(namespace[name], namespace):
                self._pin_code(self._names.setdefault(name, namespace[name]))
        for name in unhidden:
            self._names.setdefault(name, ABSENT)
        reached = [*attributes_reached(check, namespace), *((builtins, n) for n in unhidden)]
        for owner, name in reached:
            value = vars(owner).get(name)
            if callable(value) or isinstance(value, types.ModuleType):
                self._attributes.setdefault((id(owner), name), (owner, value))
                self._pin_code(value)

    @contextmanager
    def in_place(self, replaced: set[str]) -> Iterator[None]:
        """In the namespace itself, where the notebook's own functions look. Adds to `replaced`."""
        self._renew()
        with ExitStack() as restore:
            for name, pinned in self._names.items():
                if _is_replaced(pinned, now := self._namespace.get(name, ABSENT)):
                    replaced.add(name)
                    restore.callback(_bind, self._namespace, name, now)
                    _bind(self._namespace, name, pinned)
            for (_, name), (owner, pinned) in self._attributes.items():
                if _is_replaced(pinned, now := vars(owner).get(name, pinned)):
                    replaced.add(f"{owner.__name__}.{name}")
                    restore.callback(setattr, owner, name, now)
                    setattr(owner, name, pinned)
            for function, code in self._code.items():
                # autoreload also swaps code, for some from the same file or from "<string>".
                if function.__code__.co_filename not in (code.co_filename, "<string>"):
                    replaced.add(function.__name__)
                    restore.callback(setattr, function, "__code__", function.__code__)
                    function.__code__ = code
            yield

    def _renew(self) -> None:
        """Pin what a module's file defines now, in place of what it defined before."""
        for name, pinned in self._names.items():
            self._names[name] = self._modules.current(pinned)
            self._pin_code(self._names[name])
        for key, (owner, _) in list(self._attributes.items()):
            if (members := self._modules.members(owner)) is None:
                continue
            if key[1] in members:
                self._attributes[key] = owner, members[key[1]]
                self._pin_code(members[key[1]])
            else:
                del self._attributes[key]

    def _pin_code(self, value: object) -> None:
        if type(value) is types.FunctionType:
            self._code.setdefault(value, value.__code__)


def _is_replaced(pinned: Any, now: Any) -> bool:
    """A reload from its own file is no replacement: mending that file may be the goal."""
    if now is pinned:
        return False
    if type(now) is not type(pinned) or not isinstance(now, type | types.FunctionType):
        return True
    same_name = (now.__module__, now.__qualname__) == (pinned.__module__, pinned.__qualname__)
    return not same_name or getattr(now, "__globals__", 0) is not getattr(pinned, "__globals__", 0)


def _bind(namespace: dict[str, Any], name: str, value: object) -> None:
    if value is ABSENT:
        namespace.pop(name, None)
    else:
        namespace[name] = value
