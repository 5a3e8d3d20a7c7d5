"""Asking about a class without importing its library or running any of the user's code."""

import os
import sys
import sysconfig
import types
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any


def own_attribute(kind: type, attribute: str) -> str:
    """A class's `__name__` or `__module__`, read past any metaclass."""
    found = vars(type)[attribute].__get__(kind)
    return found if type(found) is str else ""


def package_of(kind: type) -> str:
    return own_attribute(kind, "__module__").partition(".")[0]


def loaded_class(path: str) -> type | None:
    """The class at `module.Name`, if that module has been imported."""
    module, _, name = path.rpartition(".")
    found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    return found if isinstance(found, type) else None


def is_exactly(kind: type, *paths: str) -> bool:
    """A subclass does not count, as it may override any method with the user's code."""
    return any(kind is loaded_class(path) for path in paths)


def derives_from(kind: type, *paths: str) -> bool:
    return any(issubclass(kind, base) for base in map(loaded_class, paths) if base)


ABSENT: Any = object()


def home_of(value: Any) -> list[str]:
    """The module that defines it or its class, split at the dots."""
    kind = type(value)
    if kind is types.ModuleType:
        home = vars(value).get("__name__")
    elif kind is types.FunctionType or kind is types.BuiltinFunctionType:
        home = value.__module__
    else:
        home = own_attribute(value if issubclass(kind, type) else kind, "__module__")
    return home.split(".") if type(home) is str else [""]


def attributes_of(value: object) -> dict[str, Any]:
    """Its `__dict__`, unless its class has put code of its own in that place."""
    for base in bases_of(type(value)):
        slot: Any = members_of(base).get("__dict__")
        if type(slot) in (types.GetSetDescriptorType, types.MemberDescriptorType):
            found = slot.__get__(value)
            return found if type(found) is dict else {}
    return {}


def members_of(kind: type) -> dict[str, Any]:
    """Read past any metaclass."""
    return dict(vars(type)["__dict__"].__get__(kind))


def bases_of(kind: type) -> tuple[type, ...]:
    """Read past any metaclass."""
    return tuple(vars(type)["__mro__"].__get__(kind))


def is_own(path: str) -> bool:
    """Whether it lies outside Python itself, the installed packages and this one."""
    is_installed = "site-packages" in path or "dist-packages" in path
    return not (is_installed or (path + os.sep).startswith(_foreign_folders()))


@cache
def _foreign_folders() -> tuple[str, ...]:
    folders = (
        sysconfig.get_path("stdlib"),
        os.path.dirname(os.__file__),
        Path(__file__).parents[1],
    )
    return tuple(f"{folder}{os.sep}" for folder in folders)


MISSING = ("None", "nan", "<NA>", "NaT")

_PLAIN = {
    "builtins": ("str", "int", "float", "complex", "bool", "bytes", "NoneType", "range"),
    "datetime": ("date", "datetime", "time", "timedelta"),
    "decimal": ("Decimal",),
    "fractions": ("Fraction",),
    "pathlib": ("PosixPath", "WindowsPath"),
    "uuid": ("UUID",),
    "pandas": ("Timestamp", "Timedelta", "Period", "Interval", "NAType", "NaTType"),
}
_MOST_ITEMS = 20
_BRACKETS = {id(list): "[]", id(tuple): "()", id(set): "{}", id(frozenset): "{}", id(dict): "{}"}


def is_plain(kind: type) -> bool:
    """Whether printing, hashing or comparing one runs none of the user's code."""
    package, name = package_of(kind), own_attribute(kind, "__name__")
    if package == "numpy":
        return name != "void" and any(base.__name__ == "generic" for base in kind.__mro__)
    return name in _PLAIN.get(package, ())


def is_dtype(value: object) -> bool:
    return derives_from(type(value), "numpy.dtype", "pandas.api.extensions.ExtensionDtype")


def kinds_in(values: Sequence[object]) -> list[type]:
    """By id, as hashing a class calls its metaclass."""
    kinds = list(map(type, values))
    return list(dict(zip(map(id, kinds), kinds, strict=True)).values())


def text_of(value: Any, depth: int = 0, digits: int = 7) -> str:
    """`depth` is how many levels of lists, tuples, sets and dicts are opened."""
    kind = type(value)
    name = own_attribute(kind, "__name__")
    if kind is str:
        return repr(value)
    if kind is int and value.bit_length() > 4000:
        return f"<int of {value.bit_length():,} bits>"
    if is_plain(kind):
        return f"{value:.{digits}g}" if name.startswith("float") else str(value)
    if not (depth and (brackets := _BRACKETS.get(id(kind)))):
        return f"<{name}>"
    shown = [
        ": ".join(text_of(part, depth - 1, digits) for part in parts)
        for _, parts in zip(range(_MOST_ITEMS), _entries(value), strict=False)
    ]
    more = [f"and {len(value) - len(shown):,} more"] if len(value) > len(shown) else []
    if not shown and kind in (set, frozenset):
        return f"{name}()"
    comma = "," if kind is tuple and len(shown) == 1 else ""
    return brackets[0] + ", ".join(shown + more) + comma + brackets[1]


def _entries(container: Any) -> Iterable[tuple[object, ...]]:
    return container.items() if type(container) is dict else zip(container)
