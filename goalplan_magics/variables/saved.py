"""The parts of a snapshot: saved state that can be compared with objects and put back into them.

Of Python's own objects only references are saved, and are put back into the same objects, which
keeps every alias. They are read in batches by `map` and `chain`, as a loop is ten times slower.

State in raw memory, as of an array, is a `Buffer`. A checksum tells whether it changed. Its copy is
made afterwards, and only if there is room.
"""

import gc
import mmap
import pickle
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice
from operator import is_, not_, sub
from typing import Any

from xxhash import xxh3_64, xxh3_64_intdigest

from ..introspection.objects import ATOMS
from ..tables.adapter import Contents
from ..tables.arrays import checksum_of, memory_order, owner_of, stretches
from .budgets import MemoryBudget, StopCheck

REFERENCE_BYTES = 9  # a list grows by an eighth
BATCH_BYTES = 600

_STRETCH = 200_000  # references between two looks at Stop
_CHUNK_BYTES = 16_000_000  # between two looks at Stop


class Saved:
    """Some of the state of a batch of objects of one type."""

    values: Sequence[Any]
    size = BATCH_BYTES

    def children(self) -> Iterable[Any]:
        """Return sequences of the objects that they hold, which are saved in turn."""
        return ()

    def changed(self, check_stop: StopCheck) -> Iterator[Any]:
        """Yield the objects that are no longer as they were saved."""
        raise NotImplementedError

    def restore(self, check_stop: StopCheck) -> None:
        raise NotImplementedError

    def mark(self, check_stop: StopCheck) -> int:
        """Return a number that changes with the state, and keeps no object alive."""
        raise NotImplementedError


Saver = Callable[[Sequence[Any], MemoryBudget], Iterable[Saved]]


@dataclass(frozen=True)
class Aspect:
    """How to read and write one kind of references in an object, such as its items or slots.

    It is a `Saver`. Its functions are those of a base class, so none of the user's code runs.
    """

    readers: tuple[Callable[[Any], Iterable[Any]], ...]  # such as keys and values
    write: Callable[..., object]  # takes the object, and a list for each reader
    length: Callable[[Any], int] | None = None  # when reading is too costly a way to find out
    follow: Callable[[Any], Sequence[Any]] | None = None  # the children, if not all that is read
    ordered: bool = True
    overhead: int = 0  # bytes that reading adds to each object

    def __call__(self, values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
        return [References(self, values, budget)]

    def lengths(self, values: Sequence[Any]) -> list[int]:
        if self.length:
            return list(map(self.length, values))
        return [len(list(self.readers[0](value))) for value in values]


class References(Saved):
    """The references that one `Aspect` reads from a batch, in one flat list for each reader."""

    def __init__(self, aspect: Aspect, values: Sequence[Any], budget: MemoryBudget) -> None:
        self.values, self._aspect, self._lengths = values, aspect, aspect.lengths(values)
        references = 2 * len(values) + len(aspect.readers) * sum(self._lengths)
        self.size = BATCH_BYTES + REFERENCE_BYTES * references + aspect.overhead * len(values)
        budget.take(self.size)
        self._columns = [list(_all_of(read, values)) for read in aspect.readers]

    def children(self) -> Iterable[Any]:
        if follow := self._aspect.follow:
            return [list(_all_of(follow, self.values))]
        return self._columns

    def changed(self, check_stop: StopCheck) -> Iterator[Any]:
        return (value for value, _ in self._differences(check_stop))

    def restore(self, check_stop: StopCheck) -> None:
        for value, span in self._differences(check_stop):
            self._aspect.write(value, *(column[span] for column in self._columns))

    def mark(self, check_stop: StopCheck) -> int:
        return hash((*self._lengths, *map(mark_of, self._columns)))

    def _differences(self, check_stop: StopCheck) -> Iterator[tuple[Any, slice]]:
        """Yield each changed object, with the span of the saved lists that belongs to it."""
        aspect, values = self._aspect, self.values
        pairs, lengths = list(zip(self._columns, aspect.readers, strict=True)), self._lengths
        lengths_now = aspect.lengths(values)
        columns_same = (_same_order(old, _all_of(read, values), check_stop) for old, read in pairs)
        if lengths_now == lengths and all(columns_same):
            return
        if aspect.ordered and len(values) == 1:
            yield values[0], slice(None)
            return
        same, end = _same_order if aspect.ordered else _same_members, 0
        for value, length, now in zip(values, lengths, lengths_now, strict=True):
            span, end = slice(end, end + length), end + length
            columns_same = (same(old[span], read(value), check_stop) for old, read in pairs)
            if length != now or not all(columns_same):
                yield value, span


def _all_of(read: Callable[[Any], Iterable[Any]], values: Sequence[Any]) -> Iterable[Any]:
    if len(values) == 1:
        return read(values[0])
    return chain.from_iterable(values if read is iter else map(read, values))


def _same_order(saved: list[Any], now: Iterable[Any], check_stop: StopCheck) -> bool:
    same = map(is_, saved, now)
    for _ in range(0, len(saved), _STRETCH):
        check_stop()
        if not all(islice(same, _STRETCH)):
            return False
    return True


def _same_members(saved: list[Any], now: Iterable[Any], check_stop: StopCheck) -> bool:
    differences, total = map(sub, map(_scrambled_id, saved), map(_scrambled_id, now)), 0
    for _ in range(0, len(saved), _STRETCH):
        check_stop()
        total += sum(islice(differences, _STRETCH))
    return not total


def _scrambled_id(value: object) -> int:
    """Hash an id. Sums of these compare two sets without the memory that sets of ids would take."""
    return hash(id(value).to_bytes(8))


def mark_of(items: Sequence[Any]) -> int:
    """Hash objects by id, but numbers and text by value: a new one often gets the old address."""
    plain = list(map(ATOMS.__contains__, map(type, items)))
    atoms = tuple(compress(items, plain))
    others = map(id, compress(items, map(not_, plain)))
    return hash((atoms, atoms.count(-1), *others))  # -1 and -2 hash alike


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
        pass

    def mark(self, check_stop: StopCheck) -> int:
        return mark_of(gc.get_referents(*self.values))


def save_links(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    return [Links(values, budget)]


class Table(Saved):
    """A table's contents, which its library's adapter saves."""

    def __init__(self, table: Any, contents: Contents) -> None:
        self.values, self.contents, self.size = [table], contents, contents.size

    def children(self) -> Iterable[Any]:
        return [self.contents.children()]

    def changed(self, check_stop: StopCheck) -> Iterator[Any]:
        if self.contents.differs(check_stop):
            yield self.values[0]

    def restore(self, check_stop: StopCheck) -> None:
        self.contents.restore()

    def mark(self, check_stop: StopCheck) -> int:
        return self.contents.mark(check_stop)


# Raw memory


class Uncopyable(Exception):
    """A value cannot be saved. The message is the name of its type."""


class Buffer(Saved):
    """One object's raw memory: `digest` is its checksum, and `copy` is what `write` puts back."""

    holds_objects = False  # their addresses can be reused, unless a copy keeps them alive

    def __init__(self, value: Any, nbytes: int) -> None:
        self.value, self.values, self.nbytes = value, [value], nbytes
        self.digest: object = None
        self.copy: Any = None

    def read(self, check_stop: StopCheck) -> object:
        raise NotImplementedError

    def make_copy(self, check_stop: StopCheck) -> None:
        raise NotImplementedError

    def write(self) -> None:
        raise NotImplementedError

    def changed(self, check_stop: StopCheck) -> Iterator[Any]:
        if self.digest is not None and self.read(check_stop) != self.digest:
            yield self.value

    def restore(self, check_stop: StopCheck) -> None:
        if self.copy is not None and self.read(check_stop) != self.digest:
            self.write()

    def mark(self, check_stop: StopCheck) -> int:
        return hash(self.digest)


class Bytes(Buffer):
    def read(self, check_stop: StopCheck) -> object:
        checksum = xxh3_64()
        with memoryview(self.value) as view, view.cast("B") as data:
            for start in range(0, len(data), _CHUNK_BYTES):
                check_stop()
                checksum.update(data[start : start + _CHUNK_BYTES])
        return checksum.intdigest()

    def make_copy(self, check_stop: StopCheck) -> None:
        self.copy = self.value[:]

    def write(self) -> None:
        self.value[:] = self.copy


class Pickled(Buffer):
    """A compiled object of a library that is known to pickle all its state, cheaply."""

    def read(self, check_stop: StopCheck) -> object:
        return xxh3_64_intdigest(_pickled(self.value))

    def make_copy(self, check_stop: StopCheck) -> None:
        self.copy = _pickled(self.value)

    def write(self) -> None:
        self.value.__setstate__(pickle.loads(self.copy))


def _pickled(value: Any) -> bytes:
    return pickle.dumps(value.__getstate__(), protocol=5)


class Array(Buffer):
    """A NumPy array. It is written back into the same memory, so that every view of it follows."""

    def __init__(self, value: Any) -> None:
        plain = _plain(value)
        super().__init__(value, plain.nbytes)
        self.holds_objects = plain.dtype.kind == "O"
        self._writeable = plain.flags.writeable
        if isinstance(owner_of(value).base, mmap.mmap):
            raise Uncopyable("memmap")  # putting it back would write to a file
        if plain.dtype.kind == "V" and plain.dtype.hasobject:
            raise Uncopyable("record")

    def children(self) -> Iterable[Any]:
        if not self.holds_objects:
            return ()
        array = _plain(self.value)
        return [array.ravel("K") if array.flags.forc else array.flat]

    def read(self, check_stop: StopCheck) -> object:
        array = _plain(self.value)
        return array.shape, array.dtype, array.dtype.names, checksum_of(array, check_stop)

    def make_copy(self, check_stop: StopCheck) -> None:
        array = _plain(self.value)
        copy, axes = sys.modules["numpy"].empty_like(array), memory_order(array)
        sides = (stretches(side.transpose(axes), _CHUNK_BYTES) for side in (copy, array))
        for target, source in zip(*sides, strict=True):
            check_stop()
            target[...] = source
        self.copy = copy

    def write(self) -> None:
        base, value, copy = sys.modules["numpy"].ndarray, self.value, self.copy
        with warnings.catch_warnings(action="ignore"):  # NumPy deprecates setting these
            if _plain(value).dtype != copy.dtype:
                base.dtype.__set__(value, copy.dtype)
            if _plain(value).shape != copy.shape:
                base.shape.__set__(value, copy.shape)
        base.setflags(value, write=True)
        _plain(value)[...] = copy
        base.setflags(value, write=self._writeable)

    def changed_under(self, view: Any) -> bool:
        """Tell whether its change shows in another array on the same memory. True if in doubt."""
        numpy, array, copy = sys.modules["numpy"], _plain(self.value), self.copy
        try:
            if not numpy.shares_memory(array, view, max_work=1000):
                return False
            if copy is None or self.holds_objects or copy.strides != array.strides:
                return True
            start = view.ctypes.data - array.ctypes.data
            before = numpy.ndarray(view.shape, view.dtype, copy.ravel("K"), start, view.strides)
            return Array(before).read(StopCheck()) != Array(view).read(StopCheck())
        except (RuntimeError, TypeError, ValueError):  # too hard to tell, or it reaches further
            return True


def _plain(array: Any) -> Any:
    """View an array as a plain `ndarray`, so that no method of a subclass runs."""
    base = sys.modules["numpy"].ndarray
    return array if type(array) is base else base.view(array, base)


def save_arrays(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    budget.take(BATCH_BYTES * len(values))
    found = list(map(Array, values))
    # Without a copy there is no telling whether objects were replaced, so do not go through them.
    budget.require(sum(array.nbytes for array in found if array.holds_objects))
    return list(found)


def save_bytes(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    budget.take(BATCH_BYTES * len(values))
    return [Bytes(value, memoryview(value).nbytes) for value in values]


def save_pickled(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    budget.take(BATCH_BYTES * len(values))
    return [Pickled(value, len(_pickled(value))) for value in values]
