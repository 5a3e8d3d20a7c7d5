"""The sides of Python's own objects: items, attributes, slots, classes and functions."""

import array
import contextlib
import datetime
import enum
import functools
import gc
import random
import sys
import types
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..introspection.objects import derives_from, package_of
from ..tables import ADAPTERS, PACKAGES, storage_of
from ..tables.adapter import Adapter, Storage
from .budgets import KEPT_CODE_BYTES, TOO_LARGE, MemoryBudget, OverBudget, StopCheck
from .saved import (
    ATOMS,
    BATCH_BYTES,
    REFERENCE_BYTES,
    Aspect,
    Saved,
    Saver,
    Table,
    arrays,
    byte_arrays,
    mark_of,
    pickled,
)

UNSET: Any = object()
_WRITTEN_BY_READING = ("__slotnames__", "__annotations__", "__annotations_cache__")


def _collection(base: Any, fill: str, *, ordered: bool = True, exact: bool = False) -> Aspect:
    def write(value: Any, items: list[Any]) -> None:
        base.clear(value)
        getattr(base, fill)(value, items)

    if exact:
        return Aspect((iter,), write, len, ordered=ordered)
    return Aspect((base.__iter__,), write, base.__len__, ordered=ordered)


def _mapping(base: Any, *, exact: bool = False) -> Aspect:
    def write(value: Any, keys: list[Any], items: list[Any]) -> None:
        base.clear(value)
        for key, item in zip(keys, items, strict=True):
            base.__setitem__(value, key, item)

    if exact:
        return Aspect((iter, base.values), write, len)
    return Aspect((base.keys, base.values), write, dict.__len__)


# `len` and `iter` are twice as fast as a base class's methods, but a subclass may replace them.
EXACT: dict[type, Aspect] = {
    dict: _mapping(dict, exact=True),
    list: _collection(list, "extend", exact=True),
}
ITEMS: dict[type, Aspect] = {
    OrderedDict: _mapping(OrderedDict),
    dict: _mapping(dict),
    list: _collection(list, "extend"),
    set: _collection(set, "update", ordered=False),
    deque: _collection(deque, "extend"),
}


class Links(Saved):
    """Objects that cannot change, and hold others that can."""

    def __init__(self, values: Sequence[Any], budget: MemoryBudget) -> None:
        self.values = values
        sized = issubclass(type(values[0]), tuple | frozenset)
        items = sum(map(object.__sizeof__, values)) // 8 if sized else 4 * len(values)
        self.size = BATCH_BYTES + REFERENCE_BYTES * (len(values) + items)
        budget.take(self.size)

    def children(self) -> Iterable[Any]:
        return [gc.get_referents(*self.values)]

    def changed(self, check_stop: StopCheck) -> Iterator[Any]:
        return iter(())

    def restore(self, check_stop: StopCheck) -> None:
        """There is nothing to put back."""

    def mark(self, check_stop: StopCheck) -> int:
        return mark_of(gc.get_referents(*self.values))


def links(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    return [Links(values, budget)]


def _instance_dict(value: object) -> dict[str, Any]:
    found: dict[str, Any] = object.__getattribute__(value, "__dict__")
    return found


def _write_instance(value: object, state: list[Any]) -> None:
    if type(value) is not state[0]:
        object.__setattr__(value, "__class__", state[0])
    if _instance_dict(value) is not state[1]:
        object.__setattr__(value, "__dict__", state[1])


# The dict of attributes is a child, saved as any dict is. Python makes it when first asked for.
INSTANCE = Aspect(
    (lambda value: (type(value), _instance_dict(value)),), _write_instance, lambda _: 2, overhead=80
)


def fields(descriptors: Sequence[Any], *, followed: slice = slice(None)) -> Aspect:
    """State behind descriptors, such as slots."""

    def read(value: object) -> Iterator[Any]:
        for descriptor in descriptors:
            try:
                yield descriptor.__get__(value)
            except (AttributeError, ValueError):  # an empty slot, or an empty cell
                yield UNSET

    def write(value: object, state: list[Any]) -> None:
        for descriptor, item in zip(descriptors, state, strict=True):
            if item is not UNSET:
                descriptor.__set__(value, item)
            else:
                with contextlib.suppress(AttributeError):
                    descriptor.__delete__(value)

    return Aspect(
        (read,), write, lambda _: len(descriptors), lambda value: list(read(value))[followed]
    )


CELL = fields([vars(types.CellType)["cell_contents"]])
FUNCTION = fields(
    [
        vars(types.FunctionType)[name]
        for name in ("__code__", "__defaults__", "__kwdefaults__", "__dict__")
    ],
    followed=slice(1, None),
)


def named_attributes(
    ignored: Sequence[str],
    assign: Callable[[Any, str, Any], None],
    remove: Callable[[Any, str], None],
    follow: Callable[[Any], Sequence[Any]] | None = None,
) -> Aspect:
    """Attributes one by one, where some are caches that mere reading fills."""

    def names(value: object) -> list[str]:
        return sorted(name for name in vars(value) if name not in ignored)

    def write(value: object, saved: list[str], items: list[Any]) -> None:
        for name in set(names(value)).difference(saved):
            remove(value, name)
        for name, item in zip(saved, items, strict=True):
            if vars(value).get(name, UNSET) is not item:
                assign(value, name, item)

    return Aspect((names, lambda v: map(vars(v).get, names(v))), write, follow=follow)


def _held_by_class(kind: type) -> list[Any]:
    """Python's own bookkeeping is left out, and so is a library's."""
    private = ("__", "_abc_") if kind.__module__ == "__main__" else "_"
    held = [
        item
        for name, item in vars(kind).items()
        if not name.startswith(private) or type(item) is types.FunctionType
    ]
    return [*held, *kind.__bases__]


CLASS = named_attributes(_WRITTEN_BY_READING, type.__setattr__, type.__delattr__, _held_by_class)


def savers_for(adapter: Adapter, storage: Storage) -> tuple[Saver, ...]:
    match storage:
        case "contents":
            return partial(_tables, adapter), attributes(adapter)
        case "backed":
            return Aspect((adapter.read_backing,), adapter.write_backing), attributes(adapter)
        case "attributes":
            return (attributes(adapter),)
        case "items":
            return (ITEMS[list],)
    return ()


def attributes(adapter: Adapter) -> Aspect:
    """All attributes but the library's caches, which change when a table is only read."""
    ignored = adapter.internal_attributes

    def held(value: object) -> list[Any]:
        return [item for name, item in _instance_dict(value).items() if name not in ignored]

    def assign(value: object, name: str, item: object) -> None:
        _instance_dict(value)[name] = item
        adapter.clear_caches(value)

    def remove(value: object, name: str) -> None:
        del _instance_dict(value)[name]
        adapter.clear_caches(value)

    return named_attributes(ignored, assign, remove, held)


def _tables(adapter: Adapter, values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    if budget.limit <= KEPT_CODE_BYTES:  # even a small table would slow kept code down
        raise OverBudget(TOO_LARGE)
    found: list[Saved] = list(map(Table, values, adapter.save(values, budget.most_shared)))
    budget.take(sum(table.size for table in found))
    return found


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
    if cls in EXACT:
        return Kind((EXACT[cls],))
    if issubclass(cls, type):
        return Kind((_classes,))
    if cls is types.FunctionType:
        return Kind((_functions,))
    if cls is types.CellType:
        return Kind((CELL,))
    if cls in _LINKS:
        return Kind((links,))
    if cls in (bytearray, array.array):
        return Kind((byte_arrays,))
    return _library_kind(cls) or _kind_by_layout(cls)


def is_notebooks(value: Any) -> bool:
    return bool(value.__module__ == "__main__")


def is_changeable_class(cls: type) -> bool:
    return not (cls.__flags__ & _IMMUTABLE_TYPE or issubclass(cls, enum.Enum))


def _classes(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    return CLASS(list(filter(is_changeable_class, values)), budget)


def _functions(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    closures = [value.__closure__ for value in values if value.__closure__]
    return FUNCTION(values, budget) + (links(closures, budget) if closures else [])


def _library_kind(cls: type) -> Kind | None:
    if stored := storage_of(cls):
        return Kind(savers_for(*stored), hides_size=stored[1] == "plan")
    if derives_from(cls, "numpy.dtype"):
        return _FIXED
    if derives_from(cls, "numpy.random.Generator"):
        return Kind((_GENERATOR,))
    if cls is random.Random or derives_from(cls, *_PICKLED):
        return Kind((pickled,))
    return None


def _kind_by_layout(cls: type) -> Kind:
    """Its state is all in reach if it is no larger than a known base, its slots and its dict."""
    known: dict[type, Saver] = {**ITEMS, tuple: links, frozenset: links}
    if numpy := sys.modules.get("numpy"):
        known[numpy.ndarray] = arrays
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
    savers += [fields(slots)] if slots else []
    if has_dict:
        adapter = next((a for a in ADAPTERS if package_of(cls) in a.packages), None)
        savers.append(attributes(adapter) if adapter else INSTANCE)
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
