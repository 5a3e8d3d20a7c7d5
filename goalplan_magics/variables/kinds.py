"""Choosing how to save the objects of each class, by its layout in memory and not by its name."""

import array
import contextlib
import datetime
import enum
import functools
import random
import sys
import types
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..introspection.objects import ATOMS, derives_from, has_member, instance_dict, package_of
from ..tables import ADAPTERS, PACKAGES, storage_of
from ..tables.adapter import Adapter, Storage
from .budgets import KEPT_CODE_BYTES, TOO_LARGE, MemoryBudget, OverBudget
from .saved import Aspect, Saved, Saver, Table, save_arrays, save_bytes, save_links, save_pickled

_UNSET: Any = object()
_WRITTEN_BY_READING = ("__slotnames__", "__annotations__", "__annotations_cache__")
_FUNCTION_FIELDS = ("__code__", "__defaults__", "__kwdefaults__", "__dict__")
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
    """How the objects of one class are saved."""

    savers: tuple[Saver, ...] = ()  # none for a value that cannot change
    opaque: bool = False  # it has state that we cannot reach
    foreign: bool = False  # an instance of a library's class, which may stand for something outside
    hides_size: bool = False  # it may keep any amount of memory alive


_FIXED, _OPAQUE = Kind(), Kind(opaque=True)


def kind_of(cls: type) -> Kind:
    """Work out where the objects of a class keep their state."""
    if cls in ATOMS or issubclass(cls, _NOT_DATA):
        return _FIXED
    if cls in _EXACT:
        return Kind((_EXACT[cls],))
    if issubclass(cls, type):
        return Kind((_save_classes,))
    if cls is types.FunctionType:
        return Kind((_save_functions,))
    if cls is types.CellType:
        return Kind((_CELL,))
    if cls in _LINKS:
        return Kind((save_links,))
    if cls in (bytearray, array.array):
        return Kind((save_bytes,))
    return _library_kind(cls) or _kind_by_layout(cls)


def _library_kind(cls: type) -> Kind | None:
    if stored := storage_of(cls):
        adapter, storage = stored
        return Kind(_table_savers(adapter, storage), hides_size=storage == "plan")
    if derives_from(cls, "numpy.dtype"):
        return _FIXED
    if derives_from(cls, "numpy.random.Generator"):
        return Kind((_GENERATOR,))
    if cls is random.Random or derives_from(cls, *_PICKLED):
        return Kind((save_pickled,))
    return None


def _kind_by_layout(cls: type) -> Kind:
    """Judge a class by its size: if a known base, slots and a dict fill it, all is in reach."""
    known: dict[type, Saver] = {**_ITEMS, tuple: save_links, frozenset: save_links}
    if numpy := sys.modules.get("numpy"):
        known[numpy.ndarray] = save_arrays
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
    pointers = len(slots)
    if not solid.__dictoffset__ and cls.__dictoffset__ not in (0, -1):
        pointers += 1
    if not solid.__weakrefoffset__ and cls.__weakrefoffset__ > 0:
        pointers += 1
    if cls.__basicsize__ > solid.__basicsize__ + _POINTER_BYTES * pointers:
        is_routine = has_member(cls, "__get__")
        return _FIXED if is_routine or derives_from(cls, "numpy.ufunc") else _OPAQUE
    savers: list[Saver] = [known[base]] if base in known else []
    if slots:
        savers.append(_fields(slots))
    if cls.__dictoffset__:
        adapter = next((a for a in ADAPTERS if package_of(cls) in a.packages), None)
        savers.append(_table_attributes(adapter) if adapter else _INSTANCE)
    is_plain = base in known or all(each.__module__ in _PLAIN_MODULES for each in cls.__mro__)
    return Kind(tuple(savers), foreign=bool(savers) and not is_plain)


def _is_value(cls: type) -> bool:
    """Tell whether a class is immutable, as that of a number, a date or a path is.

    Such a class defines a hash. So may a mutable one, so only known packages are trusted.
    """
    own = [vars(each) for each in cls.__mro__[:-1]]
    own_hash = next((space["__hash__"] for space in own if "__hash__" in space), None)
    if own_hash is None or any("__setitem__" in space for space in own):
        return False
    return package_of(cls) in _TRUSTED or bool(cls.__flags__ & _IMMUTABLE_TYPE)


# Python's own objects


def _collection(base: Any, fill: str, *, ordered: bool = True) -> Aspect:
    def write(value: Any, items: list[Any]) -> None:
        base.clear(value)
        getattr(base, fill)(value, items)

    return Aspect((base.__iter__,), write, base.__len__, ordered=ordered)


def _mapping(base: Any) -> Aspect:
    def write(value: Any, keys: list[Any], items: list[Any]) -> None:
        base.clear(value)
        for key, item in zip(keys, items, strict=True):
            base.__setitem__(value, key, item)

    return Aspect((base.keys, base.values), write, dict.__len__)


_ITEMS: dict[type, Aspect] = {
    OrderedDict: _mapping(OrderedDict),
    dict: _mapping(dict),
    list: _collection(list, "extend"),
    set: _collection(set, "update", ordered=False),
    deque: _collection(deque, "extend"),
}
# `len` and `iter` are twice as fast as a base class's methods, but a subclass may replace them.
_EXACT: dict[type, Aspect] = {
    dict: Aspect((iter, dict.values), _ITEMS[dict].write, len),
    list: Aspect((iter,), _ITEMS[list].write, len),
}


def _write_instance(value: object, state: list[Any]) -> None:
    if type(value) is not state[0]:
        object.__setattr__(value, "__class__", state[0])
    if instance_dict(value) is not state[1]:
        object.__setattr__(value, "__dict__", state[1])


# The dict of attributes is a child, saved as any dict is. Python makes it when first asked for.
_INSTANCE = Aspect(
    (lambda value: (type(value), instance_dict(value)),), _write_instance, lambda _: 2, overhead=80
)


def _fields(descriptors: Sequence[Any], followed: slice = slice(None)) -> Aspect:
    """Save the state behind descriptors, such as slots. Only the `followed` are walked into."""

    def read(value: object) -> Iterator[Any]:
        for descriptor in descriptors:
            try:
                yield descriptor.__get__(value)
            except (AttributeError, ValueError):  # an empty slot, or an empty cell
                yield _UNSET

    def write(value: object, state: list[Any]) -> None:
        for descriptor, item in zip(descriptors, state, strict=True):
            if item is not _UNSET:
                descriptor.__set__(value, item)
            else:
                with contextlib.suppress(AttributeError):
                    descriptor.__delete__(value)

    return Aspect(
        (read,), write, lambda _: len(descriptors), lambda value: list(read(value))[followed]
    )


_CELL = _fields([vars(types.CellType)["cell_contents"]])
_FUNCTION = _fields([vars(types.FunctionType)[name] for name in _FUNCTION_FIELDS], slice(1, None))


def _save_functions(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    closures = [value.__closure__ for value in values if value.__closure__]
    return _FUNCTION(values, budget) + (save_links(closures, budget) if closures else [])


def _named_attributes(
    ignored: Sequence[str],
    assign: Callable[[Any, str, Any], None],
    remove: Callable[[Any, str], None],
    follow: Callable[[Any], Sequence[Any]] | None = None,
) -> Aspect:
    """Save attributes one by one, apart from the `ignored` caches that mere reading fills."""

    def names(value: object) -> list[str]:
        return sorted(name for name in vars(value) if name not in ignored)

    def write(value: object, saved: list[str], items: list[Any]) -> None:
        for name in set(names(value)).difference(saved):
            remove(value, name)
        for name, item in zip(saved, items, strict=True):
            if vars(value).get(name, _UNSET) is not item:
                assign(value, name, item)

    return Aspect((names, lambda v: map(vars(v).get, names(v))), write, follow=follow)


def _held_by_class(kind: type) -> list[Any]:
    """List what a class holds, without Python's own bookkeeping or a library's."""
    private = ("__", "_abc_") if kind.__module__ == "__main__" else "_"
    held = [
        item
        for name, item in vars(kind).items()
        if not name.startswith(private) or type(item) is types.FunctionType
    ]
    return [*held, *kind.__bases__]


_CLASS = _named_attributes(_WRITTEN_BY_READING, type.__setattr__, type.__delattr__, _held_by_class)


def _save_classes(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    mutable = [cls for cls in values if not cls.__flags__ & _IMMUTABLE_TYPE]
    return _CLASS([cls for cls in mutable if not issubclass(cls, enum.Enum)], budget)


# The objects of libraries


_GENERATOR = Aspect((lambda value: (value.bit_generator,),), lambda *_: None)


def _table_savers(adapter: Adapter, storage: Storage) -> tuple[Saver, ...]:
    match storage:
        case "contents":
            return functools.partial(_save_tables, adapter), _table_attributes(adapter)
        case "backed":
            return Aspect((adapter.read_backing,), adapter.write_backing), _table_attributes(
                adapter
            )
        case "attributes":
            return (_table_attributes(adapter),)
        case "items":
            return (_ITEMS[list],)
    return ()


def _table_attributes(adapter: Adapter) -> Aspect:
    """Save all attributes but the library's caches, which change when a table is only read."""
    ignored = adapter.internal_attributes

    def held(value: object) -> list[Any]:
        return [item for name, item in instance_dict(value).items() if name not in ignored]

    def assign(value: object, name: str, item: object) -> None:
        instance_dict(value)[name] = item
        adapter.clear_caches(value)

    def remove(value: object, name: str) -> None:
        del instance_dict(value)[name]
        adapter.clear_caches(value)

    return _named_attributes(ignored, assign, remove, held)


def _save_tables(adapter: Adapter, values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    if budget.limit <= KEPT_CODE_BYTES:  # even a small table would slow kept code down
        raise OverBudget(TOO_LARGE)
    found: list[Saved] = list(map(Table, values, adapter.save(values, budget.most_shared)))
    budget.take(sum(table.size for table in found))
    return found
