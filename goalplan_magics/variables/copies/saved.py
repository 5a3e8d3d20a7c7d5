"""Saved state: which objects a batch of objects held, so that it can be compared and put back.

Only references are saved, and are put back into the same objects, which keeps every alias.
A batch is read by `map` and `chain` alone, as a loop in Python is ten times slower.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice
from operator import is_, not_, sub
from typing import Any

from .budgets import MemoryBudget, StopCheck

ATOMS = frozenset({int, float, complex, str, bytes, bool, type(None)})
REFERENCE_BYTES = 9  # a list grows by an eighth
BATCH_BYTES = 600
_STRETCH = 200_000  # references between two looks at Stop


class Saved:
    """One side of the state of some objects of one type."""

    values: Sequence[Any]
    size = BATCH_BYTES

    def children(self) -> Iterable[Any]:
        """Sequences of the objects that they hold."""
        return ()

    def changed(self, check_stop: StopCheck) -> Iterator[Any]:
        """The objects that are no longer as they were saved."""
        raise NotImplementedError

    def restore(self, check_stop: StopCheck) -> None:
        raise NotImplementedError

    def mark(self, check_stop: StopCheck) -> int:
        """A number that changes with the state, and keeps no object alive."""
        raise NotImplementedError


Saver = Callable[[Sequence[Any], MemoryBudget], Iterable[Saved]]


@dataclass(frozen=True)
class Aspect:
    """How to read and write one side of an object. Base classes' methods run no user's code."""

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
        aspect, values = self._aspect, self.values
        pairs, lengths = list(zip(self._columns, aspect.readers, strict=True)), self._lengths
        lengths_now = aspect.lengths(values)
        if lengths_now == lengths and all(
            _same_order(column, _all_of(read, values), check_stop) for column, read in pairs
        ):
            return
        if aspect.ordered and len(values) == 1:
            yield values[0], slice(None)
            return
        same, end = _same_order if aspect.ordered else _same_members, 0
        for value, length, now in zip(values, lengths, lengths_now, strict=True):
            span, end = slice(end, end + length), end + length
            if length != now or not all(
                same(c[span], read(value), check_stop) for c, read in pairs
            ):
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
    """Summed, these compare two sets without the memory that two sets of ids would take."""
    return hash(id(value).to_bytes(8))


def mark_of(items: Sequence[Any]) -> int:
    """Numbers and text count by value, as a new one is often given the address of the last."""
    plain = list(map(ATOMS.__contains__, map(type, items)))
    atoms = tuple(compress(items, plain))
    others = map(id, compress(items, map(not_, plain)))
    return hash((atoms, atoms.count(-1), *others))  # -1 and -2 hash alike
