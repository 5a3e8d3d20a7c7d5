"""Taking a snapshot of all that one variable holds, comparing it, and putting it back."""

import sys
import types
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress, repeat
from operator import is_
from typing import Any

from ..tables.arrays import types_in
from .budgets import LOW_MEMORY, STOPPED, TOO_LARGE, MemoryBudget, OverBudget, StopCheck
from .kinds import Kind, kind_of
from .saved import Buffer, Saved, Table, Uncopyable, mark_of

_STRETCH = 5_000  # objects between two checks for Stop
_BULK = 100  # containers, above which a batch may be saved without remembering their ids
_SEEN_BYTES = 128  # for an id in a set that is growing
_LIBRARY_FIXED = (types.FunctionType, type)


class Snapshot:
    """The saved state of one value.

    It holds the references from the start. Raw memory is copied later by `copy`, if there is room,
    and read by `checksum`.
    """

    def __init__(self, value: Any) -> None:
        self.value = value
        self.parts: list[Saved] = []  # an object comes before those that it holds
        self.functions: list[types.FunctionType] = []  # the notebook's, which may name variables
        self.unknown = ""  # why a change could go unseen
        self.uncopied = ""  # why a change that is seen could not be put back
        self.has_foreign = False  # it holds an instance of a library's class
        self.fixed_bytes = 0  # of the numbers and text in it, if they were weighed

    @property
    def buffers(self) -> list[Buffer]:
        return [part for part in self.parts if isinstance(part, Buffer)]

    @property
    def tables(self) -> list[Table]:
        return [part for part in self.parts if isinstance(part, Table)]

    @property
    def data_bytes(self) -> int:
        """Measure the raw memory that it reaches."""
        in_tables = sum(table.contents.data_bytes for table in self.tables)
        return in_tables + sum(buffer.nbytes for buffer in self.buffers)

    @property
    def lacks_room(self) -> str:
        """Give the reason why it is incomplete, if that is a lack of memory."""
        reasons = (self.uncopied, self.unknown)
        return next((reason for reason in reasons if reason in (TOO_LARGE, LOW_MEMORY)), "")

    def copy(
        self,
        budget: MemoryBudget,
        check_stop: StopCheck,
        held: Collection[int] = (),
        last_copies: Mapping[int, Buffer] | None = None,
    ) -> None:
        """Copy all of its raw memory, or none.

        Both collections are by the id of a buffer's value. `held` need no copy, as undo has an
        earlier one. One of `last_copies` is used again if the value is still the same.
        """
        wanted = [
            buffer
            for buffer in self.buffers
            if buffer.copy is None and (buffer.holds_objects or id(buffer.value) not in held)
        ]
        used = budget.used
        try:
            budget.take(sum(buffer.nbytes for buffer in wanted))
            for buffer in wanted:
                last = (last_copies or {}).get(id(buffer.value))
                if last and last.digest == buffer.read(check_stop):
                    buffer.copy, buffer.digest = last.copy, last.digest
                else:
                    buffer.make_copy(check_stop)
        except Exception as error:
            budget.used, self.uncopied = used, _reason_for(error, self.value)
            for buffer in wanted:
                buffer.copy = None

    def unshare(self, budget: MemoryBudget) -> None:
        """Copy the data that is shared with tables, which code may write to by another name."""
        try:
            for table in self.tables:
                budget.take(table.contents.data_bytes)
                table.contents.unshare()
        except Exception as error:
            self.uncopied = _reason_for(error, self.value)

    def checksum(self, most_uncopied: int, check_stop: StopCheck) -> None:
        """Take the checksums, which show a change even of memory that has no copy."""
        buffers = self.buffers
        bare = [buffer for buffer in buffers if buffer.copy is None] if self.uncopied else []
        try:
            if sum(buffer.nbytes for buffer in bare) > most_uncopied:
                raise OverBudget(self.uncopied)
            if any(buffer.holds_objects for buffer in bare):
                self.unknown = self.uncopied
            for buffer in buffers:
                if buffer.digest is None:
                    buffer.digest = buffer.read(check_stop)
        except Exception as error:
            self.parts, self.unknown = [], _reason_for(error, self.value)

    def watch_shared(self, check_stop: StopCheck) -> None:
        with suppress(OverBudget):  # after Stop, the code will not run
            for table in self.tables:
                table.contents.watch_shared(check_stop)

    def changed_parts(self, check_stop: StopCheck) -> Iterator[Saved]:
        for part in self.parts:
            check_stop()
            if _differs(part, check_stop):
                yield part

    def differs(self, check_stop: StopCheck) -> bool:
        return next(self.changed_parts(check_stop), None) is not None

    def restore(self) -> str:
        """Put the value back, and compare. Return why it is not as it was, or nothing."""
        check_stop, problem = StopCheck(), ""
        rewritten = [buffer for buffer in self.buffers if _differs(buffer, check_stop)]
        if any(buffer.copy is None for buffer in rewritten):
            return self.uncopied  # and the rest stays too, so that it is not half restored
        ids = {id(buffer.value) for buffer in rewritten}
        steps = [partial(table.contents.detach_copies, ids) for table in self.tables if ids]
        # Innermost first, as a set or a dict hashes its members when it is filled.
        steps += [partial(part.restore, check_stop) for part in reversed(self.parts)]
        for step in steps:
            try:
                step()
            except Exception as error:
                problem = f"putting it back raised {type(error).__name__}"
        return (problem or "it differs from its copy") if self.differs(check_stop) else ""

    def mark(self, check_stop: StopCheck) -> int:
        mark = mark_of([self.value])
        for part in self.parts:
            check_stop()
            mark = hash((mark, part.mark(check_stop)))
        return mark


def take_snapshot(
    value: object,
    budget: MemoryBudget,
    check_stop: StopCheck,
    shared: dict[int, Buffer] | None = None,
    *,
    weigh: bool = False,
) -> Snapshot:
    """Follow all that a value holds. This never raises: `unknown` says what went wrong.

    Snapshots that are given the same `shared` have one copy of each array.
    """
    used = budget.used
    found, is_finished = _walked(value, budget, check_stop, weigh=weigh)
    if not is_finished:
        budget.used, reason = used, found.unknown
        found = Snapshot(value)
        found.unknown = reason
    if shared is not None:
        found.parts = [
            shared.setdefault(id(part.value), part) if isinstance(part, Buffer) else part
            for part in found.parts
        ]
    return found


def partial_snapshot(value: object, budget: MemoryBudget, check_stop: StopCheck) -> Snapshot:
    """Follow a value as far as the budget allows, for a result that is never put back."""
    return _walked(value, budget, check_stop, weigh=False)[0]


def weight_of(value: object, limit: int, check_stop: StopCheck) -> int | None:
    """Estimate the memory that holding a value takes up. None if there is no telling.

    Finding out takes at most `limit` bytes. A value that needs more gets `sys.maxsize`.
    """
    budget = MemoryBudget(limit)
    found = take_snapshot(value, budget, check_stop, weigh=True)
    if found.lacks_room:
        return sys.maxsize
    if found.unknown:
        return 0 if found.unknown == STOPPED else None
    # A container takes some three times the references that it holds.
    return 3 * budget.used + found.fixed_bytes + found.data_bytes


def size_of(snapshots: Collection[Snapshot]) -> int:
    """Measure the memory that snapshots take, counting a shared part once."""
    parts = {id(part): part for snapshot in snapshots for part in snapshot.parts}.values()
    copied = (part for part in parts if isinstance(part, Buffer) and part.copy is not None)
    return sum(part.size for part in parts) + sum(buffer.nbytes for buffer in copied)


def changed_objects(parts: list[Saved], check_stop: StopCheck) -> list[Any]:
    """List the objects that changed: a few thousand at most, as they only serve to find aliases."""
    found: list[Any] = []
    for part in parts:
        if isinstance(part, Buffer | Table):  # known already, and slow to read again
            found += part.values
        elif len(found) < _STRETCH:
            with suppress(Exception):
                found += part.changed(check_stop)
    return found


def _differs(part: Saved, check_stop: StopCheck) -> bool:
    try:
        return any(True for _ in part.changed(check_stop))
    except OverBudget:
        raise
    except Exception:  # it was readable when it was saved
        return True


def _reason_for(error: Exception, value: object) -> str:
    if isinstance(error, OverBudget):
        return str(error)
    if isinstance(error, MemoryError):
        return LOW_MEMORY
    name = str(error) if isinstance(error, Uncopyable) else type(value).__name__
    return f"{name} objects are not copied"


class _PartlyOutOfReach(Exception):
    """A value holds both a library's object and state that cannot be saved."""


def _walked(
    value: object, budget: MemoryBudget, check_stop: StopCheck, *, weigh: bool
) -> tuple[Snapshot, bool]:
    """Return what a walk through a value found, and whether it came to its end."""
    used, walk = budget.used, _Walk(value, budget, check_stop, enter_foreign=True, weigh=weigh)
    try:
        with suppress(_PartlyOutOfReach):
            return walk.run(), True
        # A figure or a client is partly compiled, or lives partly outside. Half of it put back
        # would be a state that it never had, so it is left alone.
        budget.used, walk = used, _Walk(value, budget, check_stop, enter_foreign=False, weigh=weigh)
        return walk.run(), True
    except Exception as error:
        walk.found.unknown = _reason_for(error, value)
        return walk.found, False


class _Walk:
    """Goes through a value breadth first, and saves one batch of one class at a time."""

    def __init__(
        self,
        value: object,
        budget: MemoryBudget,
        check_stop: StopCheck,
        *,
        enter_foreign: bool,
        weigh: bool,
    ) -> None:
        self.found, self._budget, self._check_stop = Snapshot(value), budget, check_stop
        self._enter_foreign, self._weigh = enter_foreign, weigh
        self._kinds: dict[type, Kind] = {}
        self._seen: set[int] = set()
        self._waiting: deque[tuple[Any, set[type], bool]] = deque()

    def run(self) -> Snapshot:
        self._add([self.found.value])
        while self._waiting:
            items, classes, is_mixed = self._waiting.popleft()
            batches: dict[type, list[Any]] = {cls: [] for cls in sorted(classes, key=id)}
            for start in range(0, len(items), _STRETCH):
                self._check_stop()
                stretch = items[start : start + _STRETCH]
                for cls, batch in batches.items():
                    is_of_class = map(is_, map(type, stretch), repeat(cls))
                    batch.extend(compress(stretch, is_of_class) if is_mixed else stretch)
                    if len(batch) >= _STRETCH or (batch and start + _STRETCH >= len(items)):
                        self._save(cls, batch[:])
                        batch.clear()
        return self.found

    def _add(self, items: Any) -> None:
        """Queue those of the items that have state to save."""
        classes: set[type] = set()
        for start in range(0, len(items), 10 * _STRETCH):
            self._check_stop()
            stretch = items[start : start + 10 * _STRETCH]
            classes |= types_in(stretch)
            if self._weigh:
                step = len(stretch) // 500 + 1
                fixed = [item for item in stretch[::step] if self._kind(type(item)) == Kind()]
                self.found.fixed_bytes += step * sum(map(sys.getsizeof, fixed))
        if followed := {cls for cls in classes if self._follows(cls)}:
            self._waiting.append((items, followed, len(classes) > 1))

    def _kind(self, cls: type) -> Kind:
        if cls not in self._kinds:
            self._kinds[cls] = kind_of(cls)
        return self._kinds[cls]

    def _follows(self, cls: type) -> bool:
        kind, found = self._kind(cls), self.found
        found.has_foreign |= kind.foreign and self._enter_foreign
        is_closed = kind.opaque or (kind.foreign and not self._enter_foreign)
        is_closed |= kind.hides_size and self._weigh
        if is_closed:
            found.unknown = found.unknown or f"{cls.__name__} objects are not copied"
        if found.unknown and found.has_foreign:
            raise _PartlyOutOfReach
        return bool(kind.savers) and not is_closed

    def _save(self, cls: type, batch: list[Any]) -> None:
        if issubclass(cls, _LIBRARY_FIXED):  # a library's own are followed only when named
            root = self.found.value if issubclass(cls, type) else None
            batch = [value for value in batch if value is root or value.__module__ == "__main__"]
        elif cls is dict:  # the namespace itself, as `vars()` gives it
            self._refuse_namespaces(batch)
        if len(batch) > _BULK and cls in (dict, list, tuple, set) and self._save_bulk(cls, batch):
            return
        if batch := self._unseen(batch):
            self.found.parts += self._parts(cls, batch)
            if cls is types.FunctionType:
                self.found.functions += batch

    def _save_bulk(self, cls: type, batch: list[Any]) -> bool:
        """Save many small containers. False if duplicates have to be removed first.

        Remembering an id costs more than saving a small dict twice, so containers of plain values
        are not remembered.
        """
        used, waiting = self._budget.used, len(self._waiting)
        if sum(map(len, batch[::_BULK])) > len(batch):
            return False  # they are large
        parts = self._parts(cls, batch)
        if len(self._waiting) > waiting:
            self._budget.take(_SEEN_BYTES * len(batch))
            ids = set(map(id, batch))
            if len(ids) < len(batch) or not self._seen.isdisjoint(ids):
                self._budget.used = used
                while len(self._waiting) > waiting:
                    self._waiting.pop()
                return False
            self._seen |= ids
        self.found.parts += parts
        return True

    def _refuse_namespaces(self, batch: list[Any]) -> None:
        if len(batch) <= _BULK and any("__builtins__" in value for value in batch):
            raise Uncopyable("namespace")

    def _unseen(self, batch: Sequence[Any]) -> list[Any]:
        self._budget.take(_SEEN_BYTES * len(batch))
        by_id = dict(zip(map(id, batch), batch, strict=True))
        for key in self._seen.intersection(by_id):
            del by_id[key]
        self._seen.update(by_id)
        return list(by_id.values())

    def _parts(self, cls: type, batch: list[Any]) -> list[Saved]:
        parts = [part for save in self._kinds[cls].savers for part in save(batch, self._budget)]
        for part in parts:
            for items in part.children():
                self._add(items)
        return parts
