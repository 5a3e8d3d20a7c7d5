"""Where the state of a type lies, read from its layout in memory and not from its name."""

import array
import datetime
import enum
import functools
import random
import sys
import types
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...analysis.tables import ADAPTERS, PACKAGES, storage_of
from ...analysis.tables.classes import derives_from, package_of
from . import aspects, buffers, tables
from .budgets import MemoryBudget
from .saved import ATOMS, Aspect, Saved, Saver

_POINTER_BYTES = 8
_IMMUTABLE_TYPE = 1 << 8
_LINKS: tuple[type, ...] = (
    tuple, frozenset, slice, property, staticmethod, classmethod, functools.partial,
    types.MethodType, types.BuiltinMethodType, types.MappingProxyType,
    type({}.keys()), type({}.values()), type({}.items()),
)  # fmt: skip
_NOT_DATA = (types.ModuleType, types.CodeType, datetime.tzinfo, enum.Enum)
_TRUSTED = frozenset({*sys.stdlib_module_names, *PACKAGES, "numpy", "dateutil"})
_PLAIN_MODULES = ("__main__", "builtins", "types", "typing", "abc", "collections.abc")
_PICKLED = ("numpy.random.RandomState", "numpy.random.BitGenerator", "sklearn.tree._tree.Tree")


class Kind(NamedTuple):
    savers: tuple[Saver, ...] = ()  # none for a value that cannot change
    opaque: bool = False  # it has state that we cannot reach
    foreign: bool = False  # an instance of a library's class, which may stand for something outside
    hides_size: bool = False  # it may keep any amount of memory alive


_FIXED, _OPAQUE = Kind(), Kind(opaque=True)
_GENERATOR = Aspect((lambda value: (value.bit_generator,),), lambda *_: None)


def kind_of(cls: type) -> Kind:
    if cls in ATOMS or issubclass(cls, _NOT_DATA):
        return _FIXED
    if cls in aspects.EXACT:
        return Kind((aspects.EXACT[cls],))
    if issubclass(cls, type):
        return Kind((_classes,))
    if cls is types.FunctionType:
        return Kind((_functions,))
    if cls is types.CellType:
        return Kind((aspects.CELL,))
    if cls in _LINKS:
        return Kind((aspects.links,))
    if cls in (bytearray, array.array):
        return Kind((buffers.byte_arrays,))
    return _library_kind(cls) or _kind_by_layout(cls)


def is_notebooks(value: Any) -> bool:
    return bool(value.__module__ == "__main__")


def is_changeable_class(cls: type) -> bool:
    return not (cls.__flags__ & _IMMUTABLE_TYPE or issubclass(cls, enum.Enum))


def _classes(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    return aspects.CLASS(list(filter(is_changeable_class, values)), budget)


def _functions(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    closures = [value.__closure__ for value in values if value.__closure__]
    return aspects.FUNCTION(values, budget) + (aspects.links(closures, budget) if closures else [])


def _library_kind(cls: type) -> Kind | None:
    if stored := storage_of(cls):
        return Kind(tables.savers_for(*stored), hides_size=stored[1] == "plan")
    if derives_from(cls, "numpy.dtype"):
        return _FIXED
    if derives_from(cls, "numpy.random.Generator"):
        return Kind((_GENERATOR,))
    if cls is random.Random or derives_from(cls, *_PICKLED):
        return Kind((buffers.pickled,))
    return None


def _kind_by_layout(cls: type) -> Kind:
    """Its state is all in reach if it is no larger than a known base, its slots and its dict."""
    known: dict[type, Saver] = {**aspects.ITEMS, tuple: aspects.links, frozenset: aspects.links}
    if numpy := sys.modules.get("numpy"):
        known[numpy.ndarray] = buffers.arrays
    base = next((each for each in cls.__mro__ if each in known or each in ATOMS), object)
    if base not in known and _is_value(cls):
        return _FIXED
    slots = [
        item
        for each in cls.__mro__
        if "__slots__" in vars(each)
        for item in vars(each).values()
        if type(item) is types.MemberDescriptorType
    ]
    solid = defaultdict if issubclass(cls, defaultdict) else base
    has_dict = bool(cls.__dictoffset__)
    pointers = len(slots)
    pointers += not solid.__dictoffset__ and cls.__dictoffset__ not in (0, -1)
    pointers += not solid.__weakrefoffset__ and cls.__weakrefoffset__ > 0
    if cls.__basicsize__ > solid.__basicsize__ + _POINTER_BYTES * pointers:
        is_routine = any("__get__" in vars(each) for each in cls.__mro__)
        return _FIXED if is_routine or derives_from(cls, "numpy.ufunc") else _OPAQUE
    savers: list[Saver] = [known[base]] if base in known else []
    savers += [aspects.fields(slots)] if slots else []
    if has_dict:
        adapter = next((a for a in ADAPTERS if package_of(cls) in a.packages), None)
        savers.append(tables.attributes(adapter) if adapter else aspects.INSTANCE)
    is_plain = base in known or all(each.__module__ in _PLAIN_MODULES for each in cls.__mro__)
    return Kind(tuple(savers), foreign=bool(savers) and not is_plain)


def _is_value(cls: type) -> bool:
    """Whether it is immutable, as a number, a date or a path is.

    Such a class defines a hash. So may a mutable one, so only known packages are trusted.
    """
    own = [vars(each) for each in cls.__mro__[:-1]]
    own_hash = next((space["__hash__"] for space in own if "__hash__" in space), None)
    if own_hash is None or any("__setitem__" in space for space in own):
        return False
    return package_of(cls) in _TRUSTED or bool(cls.__flags__ & _IMMUTABLE_TYPE)
