"""Asking about a class or an object without running the user's code or importing a library.

An ordinary `getattr` may call a property or a metaclass, so attributes are read past both.
A library's class is given as a path, such as "numpy.ndarray".
"""

import os
import sys
import sysconfig
import types
from functools import cache
from pathlib import Path
from typing import Any

ABSENT: Any = object()  # the value of a name that is not bound
ATOMS = frozenset({int, float, complex, str, bytes, bool, types.NoneType})  # they hold no object


def loaded_class(path: str) -> type | None:
    """Return the class at `module.Name`, if that module has been imported."""
    module, _, name = path.rpartition(".")
    found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    return found if isinstance(found, type) else None


def is_exactly(kind: type, *paths: str) -> bool:
    """Tell whether it is one of these classes. A subclass is not: it may run the user's code."""
    return any(kind is loaded_class(path) for path in paths)


def derives_from(kind: type, *paths: str) -> bool:
    return any(issubclass(kind, base) for base in map(loaded_class, paths) if base)


def own_attribute(kind: type, attribute: str) -> str:
    """Return a class's `__name__` or `__module__`."""
    found = vars(type)[attribute].__get__(kind)
    return found if type(found) is str else ""


def package_of(kind: type) -> str:
    return own_attribute(kind, "__module__").partition(".")[0]


def bases_of(kind: type) -> tuple[type, ...]:
    """Return a class and all that it inherits from, nearest first."""
    return tuple(vars(type)["__mro__"].__get__(kind))


def members_of(kind: type) -> dict[str, Any]:
    """Return what a class itself defines, without what it inherits."""
    return dict(vars(type)["__dict__"].__get__(kind))


def has_member(kind: type, name: str) -> bool:
    return any(name in vars(type)["__dict__"].__get__(base) for base in bases_of(kind))


def attributes_of(value: object) -> dict[str, Any]:
    """Return an object's `__dict__`. It is empty if the class has put its own code there."""
    for base in bases_of(type(value)):
        slot: Any = members_of(base).get("__dict__")
        if type(slot) in (types.GetSetDescriptorType, types.MemberDescriptorType):
            found = slot.__get__(value)
            return found if type(found) is dict else {}
    return {}


def instance_dict(value: object) -> dict[str, Any]:
    """Return the `__dict__` of an object that is known to have one, to read or to write."""
    return object.__getattribute__(value, "__dict__")  # type: ignore[no-any-return]


def home_of(value: Any) -> list[str]:
    """Name the module that defines a value or its class, split at the dots."""
    kind = type(value)
    if kind is types.ModuleType:
        home = vars(value).get("__name__")
    elif kind is types.FunctionType or kind is types.BuiltinFunctionType:
        home = value.__module__
    else:
        home = own_attribute(value if issubclass(kind, type) else kind, "__module__")
    return home.split(".") if type(home) is str else [""]


def is_own(path: str) -> bool:
    """Tell whether a file is the user's: outside Python, the installed packages and this one."""
    is_installed = "site-packages" in path or "dist-packages" in path
    return not (is_installed or (path + os.sep).startswith(_foreign_folders()))


@cache
def _foreign_folders() -> tuple[str, ...]:
    folders = sysconfig.get_path("stdlib"), os.path.dirname(os.__file__), Path(__file__).parents[1]
    return tuple(f"{folder}{os.sep}" for folder in folders)
