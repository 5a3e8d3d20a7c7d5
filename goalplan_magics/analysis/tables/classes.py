"""Asking about a class without importing its library or running any of the user's code."""

import sys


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
