"""The exact way to compare values: digests of all that they hold, on which two kernels agree.

A pickle would not do. Its bytes follow the order of a set, which strings are one object, and how
a table is laid out. Here each object is read as pickle would store it and replaced by a number,
innermost first. Objects are read in batches by `map`, as a loop in Python is ten times slower.
"""

import copyreg
import datetime
import enum
import marshal
import math
import mmap
import os
import sys
import types
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, compress, islice, repeat
from operator import is_, ne
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_64, xxh3_64_intdigest

from ..analysis.reach import own_source
from ..introspection.objects import ATOMS, derives_from, is_exactly, package_of
from ..kernel.run.stamps import LOGS, Sampler
from ..tables import PACKAGES, storage_of
from ..tables.arrays import bytes_of, owner_of, stretches
from .budgets import IsStopped, never_stopped

_STRETCH = 4_096  # items that are read at once
_LONG_TEXT = 1_000
_FILE_BYTES = 1 << 20
_MOST_BYTES_NOT_HELD = 1_000_000_000  # of an array on a file, or one that repeats its items
_MOST_TANGLED = 50_000  # objects, of a value that has to be read one object at a time
_STEPS_AFTER_STOP = 100
_MARSHAL_VERSION = 2  # the last that does not tell equal strings apart
_CONTAINERS = (list, tuple, dict, set, frozenset)
_DEFINITIONS = (
    type, types.FunctionType, types.ModuleType, types.CodeType,
    staticmethod, classmethod, property, cached_property,
)  # fmt: skip
_PICKLING = frozenset({"__getstate__", "__reduce__", "__reduce_ex__"})
_CLASS_BOOKKEEPING = (types.GetSetDescriptorType, types.MemberDescriptorType)
# The state of their instances is what the user put there.
_HOLDERS = frozenset({
    "__main__", "_collections", "_random", "abc", "builtins", "collections", "dataclasses",
    "functools", "numpy", "operator", "random", "types", "typing",
})  # fmt: skip


class Fingerprint(NamedTuple):
    """A digest, with whether a different one proves that two values differ."""

    digest: str  # empty if the value cannot be read, as a connection cannot
    # False if it holds a library's object, such as a fitted model. The state of such an object
    # includes caches and addresses, so a digest that differs proves nothing.
    exact: bool

    def is_same(self, other: "Fingerprint") -> bool | None:
        """Say whether the two values are equal. None means "not checked"."""
        if self.digest and self.digest == other.digest:
            return True
        return False if self.digest and other.digest and (self.exact or other.exact) else None


def digest(value: object, is_stopped: IsStopped = never_stopped) -> str | None:
    """Digest all of a value. None means "not checked", as for a connection or a figure.

    During a run, Stop raises nothing and only sets a flag. Give `is_stopped` there.
    """
    return _read(value, is_stopped, exact_only=True).digest or None


def fingerprint(value: object, is_stopped: IsStopped = never_stopped) -> Fingerprint:
    """Digest a value, and also the libraries' objects in it, which `digest` refuses."""
    return _read(value, is_stopped, exact_only=False)


def file_digest(path: Path, is_stopped: IsStopped = never_stopped) -> str | None:
    """Digest a file's bytes, and a database's log with it. None for a pipe, or if it fails."""
    found, sampler = xxh3_64(), Sampler()
    try:
        if not path.is_file():
            return None
        for each in [str(path), *filter(os.path.isfile, (f"{path}{end}" for end in LOGS))]:
            for start in range(0, os.path.getsize(each), _FILE_BYTES):
                if start and is_stopped():
                    return None
                found.update(sampler.read(each, start, _FILE_BYTES))
    except (OSError, ValueError):
        return None
    return found.hexdigest()


class _Unreadable(Exception):
    """The value cannot be digested, or not in reasonable time."""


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
        # A value that leads to many more objects than the process holds would take too long.
        self._objects_left = _MOST_TANGLED
        if in_batches:
            self._objects_left = 20 * max(sys.getallocatedblocks(), _MOST_TANGLED)

    def tokens(self, items: Sequence[Any]) -> Sequence[Any]:
        """Give each item's token. If each is its own, the result is `items` itself."""
        self._step()
        kinds = set(map(type, items))
        found: dict[int, int] = {}
        for kind in kinds - ATOMS:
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
        """Hash objects of one class, and return the hashes by id."""
        distinct = dict(zip(map(id, items), items, strict=True))
        if kind in ATOMS:
            return {key: _hashed(text) for key, text in distinct.items()}
        self._objects_left -= len(distinct)
        if self._objects_left < 0:
            raise _Unreadable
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
        """Hash a single object, once however often it is met."""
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

    def _mark_inexact(self) -> None:
        self.exact = False
        if self._exact_only:
            raise _Unreadable

    def _note_order(self) -> None:
        """Doubt a cycle in a set: it is read from where it is entered, which varies by kernel."""
        if self._has_cycle and self._has_set_of_objects:
            self._mark_inexact()

    def _whole(self, kind: type, value: Any) -> int:
        if kind in _CONTAINERS:
            is_large = len(value) > _STRETCH
            return self._large(kind, value) if is_large else self._batch(kind, [value])[0]
        if _is_array(kind):
            return self._array(value)
        if stored := storage_of(kind):
            adapter, storage = stored
            if storage == "plan":  # its rows lie elsewhere
                raise _Unreadable
            if (parts := adapter.digest_parts(value)) is not None:
                return self._streamed(parts)
        if _is_sparse(kind):
            return self._streamed(_sparse_parts(value))
        if issubclass(kind, _DEFINITIONS):
            return _hashed(self.tokens([kind.__name__, *self._definition(value)]))
        return self._instances(kind, [value])[0]

    def _batch(self, kind: type, values: list[Any]) -> list[int]:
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
                groups = map(islice, repeat(self._members(items, held)), lengths)
                hashes += map(sum, groups, repeat(_hashed(kind.__name__)))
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
        if array.nbytes > _MOST_BYTES_NOT_HELD and not _is_in_memory(array):
            raise _Unreadable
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
        """List what identifies a module, class or function: its name, or the notebook's code."""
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
                self._mark_inexact()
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

    def _instances(self, kind: type, values: list[Any]) -> list[int]:
        """Hash what pickle would store of each."""
        if not _is_value(kind):
            self._mark_inexact()
        members = chain.from_iterable(vars(base).items() for base in kind.__mro__)
        caches = {name for name, member in members if type(member) is cached_property}
        read = _pickled_state
        if any(_is_users(base) and _PICKLING & vars(base).keys() for base in kind.__mro__):
            if not all(map(_is_users, kind.__mro__[:-1])):
                raise _Unreadable
            read = _plain_state  # the user's own way may do anything, and take any time
        states = [_without_caches(read(value), caches) for value in values]
        return list(_each_hashed(zip(repeat(kind.__qualname__), self.tokens(states))))


def _plain_state(value: Any) -> tuple[Any, ...]:
    return type(value), (), object.__getstate__(value)


def _pickled_state(value: Any) -> tuple[Any, ...]:
    """Ask an object how to make it, with what, and for its attributes and items."""
    kind: Any = type(value)
    registered = copyreg.dispatch_table.get(kind)
    state: Any = registered(value) if registered else kind.__reduce_ex__(value, 4)
    if type(state) is str:  # a global's name
        return state, getattr(value, "__wrapped__", None)
    if state[3:5] in ((), (None,), (None, None)):
        return tuple(state[:3])
    # The items are read past any `__iter__` of a subclass, which might never end.
    base: Any
    for base in (OrderedDict, dict, list, deque):
        if isinstance(value, base):
            items = base.items(value) if issubclass(base, dict) else base.__iter__(value)
            return *state[:3], dict(items) if base is dict else list(items)
    raise _Unreadable


def _without_caches(state: tuple[Any, ...], caches: set[str]) -> tuple[Any, ...]:
    """Leave out the attributes that a mere read fills."""
    if not (caches and len(state) > 2 and type(state[2]) is dict):
        return state
    attributes = {name: held for name, held in state[2].items() if name not in caches}
    return *state[:2], attributes or None, *state[3:]


def _is_users(kind: type) -> bool:
    """Tell whether a class is defined in the notebook, or by a module in the working folder."""
    if kind.__module__ == "__main__":
        return True
    file = own_source(kind.__module__)
    return bool(file and file.is_relative_to(Path.cwd()))


def _is_value(kind: type) -> bool:
    """Tell whether equal instances have equal state, whatever was done with them."""
    if issubclass(kind, enum.Enum | datetime.tzinfo) or "__dataclass_fields__" in vars(kind):
        return True
    if kind.__name__ == "cython_function_or_method":  # which pickle stores by its name
        return True
    if all(package_of(base) in _HOLDERS or _is_users(base) for base in kind.__mro__):
        return True
    own = [vars(base) for base in kind.__mro__[:-1]]
    if not any("__eq__" in members for members in own):
        return False
    is_frozen = kind.__hash__ is not None and not any("__setitem__" in each for each in own)
    return is_frozen or package_of(kind) in PACKAGES | sys.stdlib_module_names


def _is_array(kind: type) -> bool:
    return is_exactly(kind, "numpy.ndarray", "numpy.memmap")


def _is_sparse(kind: type) -> bool:
    return derives_from(kind, "scipy.sparse.sparray", "scipy.sparse.spmatrix")


def _sparse_parts(matrix: Any) -> list[object]:
    """Split a sorted copy of a sparse matrix, as a mere read may sort its entries."""
    rows = matrix.tocsr(copy=True)
    rows.sum_duplicates()
    return [type(matrix).__name__, rows.shape, rows.indptr, rows.indices, rows.data]


def _is_in_memory(array: Any) -> bool:
    """Tell whether all of an array is held: it neither repeats its items nor maps a file."""
    steps = zip(array.shape, array.strides, strict=True)
    span = array.itemsize + sum((length - 1) * abs(stride) for length, stride in steps)
    return span >= array.nbytes and not isinstance(owner_of(array).base, mmap.mmap)


def _is_read_in_batches(kind: type) -> bool:
    if kind in _CONTAINERS:
        return True
    is_data = _is_array(kind) or _is_sparse(kind) or storage_of(kind)
    return not (is_data or issubclass(kind, _DEFINITIONS))


def _of_kind(kind: type, items: Sequence[Any]) -> list[Any]:
    return list(compress(items, map(is_, map(type, items), repeat(kind))))


def _hashed(tokens: Any) -> int:
    return xxh3_64_intdigest(marshal.dumps(tokens, _MARSHAL_VERSION))


def _each_hashed(groups: Iterable[Any]) -> Iterator[int]:
    return map(xxh3_64_intdigest, map(marshal.dumps, groups, repeat(_MARSHAL_VERSION)))


def _with_one_nan(stretch: Any) -> Any:
    """Give every NaN the same bits, as its sign depends on the sum that gave it."""
    numpy = sys.modules["numpy"]
    if stretch.dtype.kind != "f" or not (missing := numpy.isnan(stretch)).any():
        return stretch
    stretch = stretch.copy()
    numpy.copyto(stretch, numpy.nan, where=missing)
    return stretch
