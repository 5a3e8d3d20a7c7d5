"""The exact way to compare values: digests of all that they hold, on which two kernels agree.

A pickle would not do. Its bytes follow the order of a set, which strings are one object, and how
a table is laid out. Here each object is read as pickle would store it and replaced by a number,
innermost first. Objects are read in batches by `map`, as a loop in Python is ten times slower.
"""

import datetime
import enum
import marshal
import math
import sys
import types
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, compress, islice, repeat
from operator import is_, ne
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_64, xxh3_64_intdigest

from ..analysis.modules import own_source
from ..analysis.tables import PACKAGES, storage_of
from ..analysis.tables.arrays import bytes_of, stretches
from ..analysis.tables.classes import package_of

_STRETCH = 4_096  # items that are read at once
_LONG_TEXT = 1_000
_FILE_BYTES = 1 << 20
_MOST_TANGLED = 50_000  # objects, of a value that has to be read one object at a time
_STEPS_AFTER_STOP = 100
_MARSHAL_VERSION = 2  # the last that does not tell equal strings apart
_ATOMS = frozenset({int, float, complex, str, bytes, bool, types.NoneType})
_CONTAINERS = (list, tuple, dict, set, frozenset)
_DEFINITIONS = (
    type, types.FunctionType, types.ModuleType, types.CodeType,
    staticmethod, classmethod, property, cached_property,
)  # fmt: skip
_CLASS_BOOKKEEPING = (types.GetSetDescriptorType, types.MemberDescriptorType)
# The state of their instances is what the user put there.
_HOLDERS = frozenset({
    "__main__", "_collections", "_random", "abc", "builtins", "collections", "dataclasses",
    "functools", "numpy", "operator", "random", "types", "typing",
})  # fmt: skip

IsStopped = Callable[[], bool]


class Fingerprint(NamedTuple):
    digest: str  # empty if the value cannot be read, as a connection cannot
    # False if it holds a library's object, such as a fitted model. The state of such an object
    # includes caches and addresses, so a digest that differs proves nothing.
    exact: bool

    def is_same(self, other: "Fingerprint") -> bool | None:
        """Say whether the two values are equal. None means "not checked"."""
        if self.digest and self.digest == other.digest:
            return True
        return False if self.digest and other.digest and (self.exact or other.exact) else None


def digest(value: object, is_stopped: IsStopped = bool) -> str | None:
    """Digest all of a value. None means "not checked", as for a connection or a figure.

    During a run, Stop raises nothing and only sets a flag. Give `is_stopped` there.
    """
    return _read(value, is_stopped, exact_only=True).digest or None


def fingerprint(value: object, is_stopped: IsStopped = bool) -> Fingerprint:
    """Digest a value, and also the libraries' objects in it, which `digest` refuses."""
    return _read(value, is_stopped, exact_only=False)


def file_digest(path: Path, is_stopped: IsStopped = bool) -> str | None:
    """Digest a file's bytes. None if it cannot be read, or is a pipe or a device."""
    found = xxh3_64()
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            while data := file.read(_FILE_BYTES):
                if len(data) == _FILE_BYTES and is_stopped():
                    return None
                found.update(data)
    except (OSError, ValueError):
        return None
    return found.hexdigest()


class _Unreadable(Exception):
    pass


class _Tangled(Exception):
    """An object leads back to itself, or to another of its batch."""


def _read(value: object, is_stopped: IsStopped, *, exact_only: bool) -> Fingerprint:
    for in_batches in (True, False):
        reader = _Reader(is_stopped, in_batches=in_batches, exact_only=exact_only)
        try:
            return Fingerprint(f"{_hashed(reader.tokens([value])):016x}", reader.exact)
        except _Tangled:
            continue
        except KeyboardInterrupt:
            raise
        except BaseException:  # a panic in polars is no `Exception`
            break
    return Fingerprint("", exact=False)


class _Reader:
    """Turns objects into tokens. A number or a short text is its own, and any other is hashed.

    A token depends on its object alone, and never on the batch that the object was read in.
    """

    def __init__(self, is_stopped: IsStopped, *, in_batches: bool, exact_only: bool) -> None:
        self.exact = True
        self._is_stopped, self._in_batches, self._exact_only = is_stopped, in_batches, exact_only
        self._depths: dict[int, int] = {}  # by id, of the single objects that we are inside
        self._open: set[int] = set()  # the ids in the batches that we are inside
        self._done: dict[int, tuple[object, int]] = {}  # held, so that its id is not used again
        self._has_cycle = self._has_set_of_objects = False
        self._steps = 0
        self._objects, self._most_objects = 0, _MOST_TANGLED

    def tokens(self, items: Sequence[Any]) -> Sequence[Any]:
        """Returns `items` itself if each is its own token."""
        self._step()
        kinds = set(map(type, items))
        found: dict[int, int] = {}
        for kind in kinds - _ATOMS:
            found |= self._by_id(kind, _of_kind(kind, items) if len(kinds) > 1 else items)
        if found:
            items = list(map(found.get, map(id, items), items))
        if float in kinds and any(map(ne, items, items)):  # one NaN, whatever its sign
            items = [math.nan if item != item else item for item in items]
        for kind in kinds & {str, bytes}:
            texts = _of_kind(kind, items) if len(kinds) > 1 else items
            if max(map(len, texts)) > _LONG_TEXT:  # read once, however often it is there
                found = self._by_id(kind, [text for text in texts if len(text) > _LONG_TEXT])
                items = list(map(found.get, map(id, items), items))
        return items

    def _by_id(self, kind: type, items: Sequence[Any]) -> dict[int, int]:
        distinct = dict(zip(map(id, items), items, strict=True))
        if kind in _ATOMS:
            return {key: _hashed(text) for key, text in distinct.items()}
        self._spend(len(distinct))
        if len(distinct) == 1 or not (self._in_batches and _is_read_in_batches(kind)):
            return {key: self._one(kind, value) for key, value in distinct.items()}
        found = {}
        if kind in _CONTAINERS and max(map(len, items)) > _STRETCH:
            for key in [key for key, value in distinct.items() if len(value) > _STRETCH]:
                found[key] = self._one(kind, distinct.pop(key))
        if not (self._open.isdisjoint(distinct) and self._depths.keys().isdisjoint(distinct)):
            raise _Tangled
        self._open.update(distinct)
        found.update(zip(distinct, self._batch(kind, list(distinct.values())), strict=True))
        self._open.difference_update(distinct)
        return found

    def _one(self, kind: type, value: Any) -> int:
        key = id(value)
        if key in self._done:
            return self._done[key][1]
        if key in self._open or key in self._depths:
            return self._cycle(value)
        self._depths[key] = len(self._depths)
        token = self._whole(kind, value)
        del self._depths[key]
        if not (self._in_batches and kind in _CONTAINERS and len(value) <= _STRETCH):
            self._done[key] = value, token
        return token

    def _cycle(self, value: Any) -> int:
        if isinstance(value, type | types.FunctionType):  # as a method holds its own class
            return _hashed(("cycle", value.__qualname__))
        if self._in_batches:
            raise _Tangled
        self._has_cycle = True
        self._note_order()
        return _hashed(("cycle", len(self._depths) - self._depths[id(value)]))

    def _step(self) -> None:
        """Give up after Stop, unless the value is small."""
        self._steps += 1
        if self._steps > _STEPS_AFTER_STOP and self._is_stopped():
            raise _Unreadable

    def _spend(self, objects: int) -> None:
        """Give up on a value that leads to many more objects than the process holds."""
        self._objects += objects
        if self._objects > self._most_objects == _MOST_TANGLED and self._in_batches:
            self._most_objects = 20 * max(sys.getallocatedblocks(), _MOST_TANGLED)
        if self._objects > self._most_objects:
            raise _Unreadable

    def _doubt(self) -> None:
        self.exact = False
        if self._exact_only:
            raise _Unreadable

    def _note_order(self) -> None:
        """A cycle is read from where it is entered, which in a set differs between kernels."""
        if self._has_cycle and self._has_set_of_objects:
            self._doubt()

    def _whole(self, kind: type, value: Any) -> int:
        if kind in _CONTAINERS and len(value) > _STRETCH:
            return self._large(kind, value)
        if _is_array(kind):
            return self._array(value)
        if stored := storage_of(kind):
            if stored[1] == "plan":  # its rows lie elsewhere
                raise _Unreadable
            if (parts := stored[0].digest_parts(value)) is not None:
                return self._streamed(parts)
        if issubclass(kind, _DEFINITIONS):
            return _hashed(self.tokens([kind.__name__, *self._definition(value)]))
        return next(iter(self._batch(kind, [value])))

    def _batch(self, kind: type, values: list[Any]) -> Iterable[int]:
        """Hash small containers, or instances, of one type."""
        if kind not in _CONTAINERS:
            return self._instances(kind, values)
        hashes: list[int] = []
        step = max(_STRETCH * len(values) // (sum(map(len, values)) or 1), 1)
        for start in range(0, len(values), step):
            some = values[start : start + step]
            items, lengths = list(chain.from_iterable(some)), map(len, some)
            if kind is list or kind is tuple:
                if (tokens := self.tokens(items)) is not items:
                    some = list(map(kind, map(islice, repeat(iter(tokens)), lengths)))
                hashes += _each_hashed(some)
            else:
                held = list(chain.from_iterable(map(dict.values, some))) if kind is dict else None
                members = self._members(items, held)
                hashes += map(
                    sum, map(islice, repeat(members), lengths), repeat(_hashed(kind.__name__))
                )
        return hashes

    def _members(self, keys: list[Any], held: list[Any] | None) -> Iterator[int]:
        """Hash each member of a set or a dict. Their sum does not depend on their order."""
        tokens = self.tokens(keys)
        if held is not None:
            return _each_hashed(zip(tokens, self.tokens(held), strict=True))
        self._has_set_of_objects |= tokens is not keys
        self._note_order()
        return _each_hashed(tokens)

    def _large(self, kind: type, value: Any) -> int:
        if kind is list or kind is tuple:
            starts = range(0, len(value), _STRETCH)
            hashes = [_hashed(self.tokens(list(value[n : n + _STRETCH]))) for n in starts]
            return _hashed((kind.__name__, hashes))
        keys, held = iter(value), iter(value.values() if kind is dict else ())
        total = _hashed(kind.__name__)
        while some := list(islice(keys, _STRETCH)):
            total += sum(self._members(some, list(islice(held, _STRETCH)) or None))
        return total

    def _array(self, array: Any) -> int:
        dtype, found = array.dtype, xxh3_64()
        if dtype.names:  # the padding between fields holds anything
            return self._streamed([dtype.names, *(array[name] for name in dtype.names)])
        for stretch in stretches(array):
            self._step()
            if dtype.kind in "OT":  # they lie outside the array's bytes
                found.update(b"%x" % self._large(list, stretch.ravel().tolist()))
            elif dtype.char in "gG":  # a long double has padding too
                found.update(repr(stretch.tolist()).encode())
            else:
                found.update(bytes_of(_with_one_nan(stretch)))
        return _hashed((array.shape, dtype.str, found.intdigest()))

    def _streamed(self, parts: Iterable[object]) -> int:
        """Hash the parts of a table, holding none of them for longer than it takes to read it."""
        found, done = xxh3_64(), self._done
        for part in parts:
            if _is_array(type(part)):
                found.update(b"%x " % self._array(part))
            else:
                self._done = {}
                found.update(b"%x " % _hashed(self.tokens([part])))
        self._done = done
        return found.intdigest()

    def _definition(self, value: Any) -> list[object]:
        match value:
            case types.ModuleType():
                return [value.__name__]
            case types.CodeType():
                return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
            case staticmethod() | classmethod():
                return [value.__func__]
            case cached_property():
                return [value.func]
            case property():
                return [value.fget, value.fset]
        if value.__module__ != "__main__":
            if "<" in value.__qualname__:  # a closure or a lambda, which its name does not identify
                self._doubt()
            return [value.__module__, value.__qualname__]
        if isinstance(value, type):
            members = {
                name: member.value if isinstance(member, enum.Enum) else member
                for name, member in vars(value).items()
                if not isinstance(member, _CLASS_BOOKKEEPING)
                and (isinstance(member, types.FunctionType) or not name.startswith("_"))
                and name != "__annotate_func__"  # it holds all of the above, from Python 3.14
            }
            return [value.__qualname__, value.__bases__, members]
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, held]

    def _instances(self, kind: type, values: list[Any]) -> Iterable[int]:
        """Hash what pickle would store of each."""
        if not _is_value(kind):
            self._doubt()
        members = chain.from_iterable(vars(base).items() for base in kind.__mro__)
        caches = {name for name, member in members if type(member) is cached_property}
        states = list(map(_state_of, values, repeat(caches)))
        return _each_hashed(zip(repeat(kind.__qualname__), self.tokens(states)))


def _state_of(value: Any, caches: set[str]) -> object:
    """Ask an object for its state, spell out its items, and leave out what a read has cached."""
    state: Any = value.__reduce_ex__(4)
    if type(state) is str:  # a global's name
        return state, getattr(value, "__wrapped__", None)
    if len(state) == 2:
        return state
    make, arguments, attributes, items, pairs = (*state, None, None)[:5]
    if caches and type(attributes) is dict:
        attributes = {name: held for name, held in attributes.items() if name not in caches} or None
    if items is None and pairs is None:
        return make, arguments, attributes
    collect = list if isinstance(value, OrderedDict) else dict
    return make, arguments, attributes, list(items or ()), collect(pairs or ())


def _is_value(kind: type) -> bool:
    """Whether equal instances have equal state, whatever was done with them."""
    if issubclass(kind, enum.Enum | datetime.tzinfo) or "__dataclass_fields__" in vars(kind):
        return True
    if kind.__name__ == "cython_function_or_method":  # which pickle stores by its name
        return True
    if all(package_of(base) in _HOLDERS or own_source(base.__module__) for base in kind.__mro__):
        return True
    own = [vars(base) for base in kind.__mro__[:-1]]
    if not any("__eq__" in members for members in own):
        return False
    is_frozen = kind.__hash__ is not None and not any("__setitem__" in each for each in own)
    return is_frozen or package_of(kind) in PACKAGES | sys.stdlib_module_names


def _is_array(kind: type) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and (kind is numpy.ndarray or kind is numpy.memmap)


def _is_read_in_batches(kind: type) -> bool:
    if kind in _CONTAINERS:
        return True
    return not (_is_array(kind) or issubclass(kind, _DEFINITIONS) or storage_of(kind))


def _of_kind(kind: type, items: Sequence[Any]) -> list[Any]:
    return list(compress(items, map(is_, map(type, items), repeat(kind))))


def _hashed(tokens: Any) -> int:
    return xxh3_64_intdigest(marshal.dumps(tokens, _MARSHAL_VERSION))


def _each_hashed(groups: Iterable[Any]) -> Iterator[int]:
    return map(xxh3_64_intdigest, map(marshal.dumps, groups, repeat(_MARSHAL_VERSION)))


def _with_one_nan(stretch: Any) -> Any:
    """A NaN's sign depends on the sum that gave it."""
    numpy = sys.modules["numpy"]
    if stretch.dtype.kind != "f" or not (missing := numpy.isnan(stretch)).any():
        return stretch
    stretch = stretch.copy()
    numpy.copyto(stretch, numpy.nan, where=missing)
    return stretch
