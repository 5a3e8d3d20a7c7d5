"""All the state that one variable reaches."""

import contextlib
import types
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

from .budgets import LOW_MEMORY, TOO_LARGE, MemoryBudget, OverBudget, StopCheck
from .buffers import Buffer, Uncopyable
from .saved import Saved, mark_of
from .tables import Table

STRETCH = 5_000  # objects between two checks for Stop


class Snapshot:
    """Holds references at once. Raw memory is read by `checksum`, and copied by `copy`."""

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
        """Of the raw memory that it reaches."""
        in_tables = sum(table.contents.data_bytes for table in self.tables)
        return in_tables + sum(buffer.nbytes for buffer in self.buffers)

    @property
    def lacks_room(self) -> str:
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
            budget.used, self.uncopied = used, reason_for(error, self.value)
            for buffer in wanted:
                buffer.copy = None

    def unshare(self, budget: MemoryBudget) -> None:
        """Copy the data that is shared with tables, which code may write to by another name."""
        try:
            for table in self.tables:
                budget.take(table.contents.data_bytes)
                table.contents.unshare()
        except Exception as error:
            self.uncopied = reason_for(error, self.value)

    def checksum(self, most_uncopied: int, check_stop: StopCheck) -> None:
        """Even without a copy, a checksum tells whether the code changed anything."""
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
            self.parts, self.unknown = [], reason_for(error, self.value)

    def watch_shared(self, check_stop: StopCheck) -> None:
        with contextlib.suppress(OverBudget):  # after Stop, the code will not run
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
        """Put it back, and compare. Returns why it is not as it was, or nothing."""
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


def changed_objects(parts: list[Saved], check_stop: StopCheck) -> list[Any]:
    """A few thousand at most, as they are only used to find aliases."""
    found: list[Any] = []
    for part in parts:
        if isinstance(part, Buffer | Table):  # known already, and slow to read again
            found += part.values
        elif len(found) < STRETCH:
            with contextlib.suppress(Exception):
                found += part.changed(check_stop)
    return found


def _differs(part: Saved, check_stop: StopCheck) -> bool:
    try:
        return any(True for _ in part.changed(check_stop))
    except OverBudget:
        raise
    except Exception:  # it was readable when it was saved
        return True


def reason_for(error: Exception, value: object) -> str:
    if isinstance(error, OverBudget):
        return str(error)
    if isinstance(error, MemoryError):
        return LOW_MEMORY
    name = str(error) if isinstance(error, Uncopyable) else type(value).__name__
    return f"{name} objects are not copied"


def size_of(snapshots: Collection[Snapshot]) -> int:
    parts = {id(part): part for snapshot in snapshots for part in snapshot.parts}.values()
    copied = (part for part in parts if isinstance(part, Buffer) and part.copy is not None)
    return sum(part.size for part in parts) + sum(buffer.nbytes for buffer in copied)
