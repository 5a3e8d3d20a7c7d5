"""Recognising and printing single values, such as those in a table's cells.

An object of a class that we do not know is only named: printing it might run the user's code.
"""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from ..introspection.objects import derives_from, own_attribute, package_of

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
    """Tell whether a value of this class can be printed, hashed and compared with no user code."""
    package, name = package_of(kind), own_attribute(kind, "__name__")
    if package == "numpy":
        return name != "void" and any(base.__name__ == "generic" for base in kind.__mro__)
    return name in _PLAIN.get(package, ())


def is_dtype(value: object) -> bool:
    return derives_from(type(value), "numpy.dtype", "pandas.api.extensions.ExtensionDtype")


def kinds_in(values: Sequence[object]) -> list[type]:
    """List the values' distinct classes. They go by id, as hashing one calls its metaclass."""
    kinds = list(map(type, values))
    return list(dict(zip(map(id, kinds), kinds, strict=True)).values())


def text_of(value: Any, depth: int = 0, digits: int = 7) -> str:
    """Write a value as text, opening `depth` levels of lists, tuples, sets and dicts."""
    kind = type(value)
    name = own_attribute(kind, "__name__")
    if kind is str:
        return repr(value)
    if kind is int and value.bit_length() > 4000:
        return f"<int of {value.bit_length():,} bits>"
    if is_plain(kind):
        return f"{value:.{digits}g}" if name.startswith("float") else str(value)
    brackets = _BRACKETS.get(id(kind))
    if not (depth and brackets):
        return f"<{name}>"
    entries = islice(value.items() if kind is dict else zip(value), _MOST_ITEMS)
    shown = [": ".join(text_of(part, depth - 1, digits) for part in entry) for entry in entries]
    more = [f"and {len(value) - len(shown):,} more"] if len(value) > len(shown) else []
    if not shown and kind in (set, frozenset):
        return f"{name}()"
    comma = "," if kind is tuple and len(shown) == 1 else ""
    return brackets[0] + ", ".join(shown + more) + comma + brackets[1]
