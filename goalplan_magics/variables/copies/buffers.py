"""State that lies in raw memory: arrays, byte arrays and random generators.

A checksum tells whether it changed. The copy is made afterwards, and only if there is room.
"""

import mmap
import pickle
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from xxhash import xxh3_64, xxh3_64_intdigest

from ...analysis.tables.arrays import checksum_of, memory_order, owner_of, stretches
from .budgets import MemoryBudget, StopCheck
from .saved import BATCH_BYTES, Saved

_CHUNK_BYTES = 16_000_000  # between two looks at Stop


class Uncopyable(Exception):
    """Its text is the name of the type."""


class Buffer(Saved):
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
    """Written back into the same memory, so that every view of it follows."""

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
        """Whether its change shows in another array on the same memory. True if in doubt."""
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


def arrays(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    budget.take(BATCH_BYTES * len(values))
    found = list(map(Array, values))
    # Without a copy there is no telling whether objects were replaced, so do not go through them.
    budget.require(sum(array.nbytes for array in found if array.holds_objects))
    return list(found)


def byte_arrays(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    budget.take(BATCH_BYTES * len(values))
    return [Bytes(value, memoryview(value).nbytes) for value in values]


def pickled(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    budget.take(BATCH_BYTES * len(values))
    return [Pickled(value, len(_pickled(value))) for value in values]


def _plain(array: Any) -> Any:
    base = sys.modules["numpy"].ndarray
    return array if type(array) is base else base.view(array, base)
