"""All that it takes to go back over one run, gathered as its code comes to name the variables.

Each piece of code gets snapshots of its own. Those that it changed are kept, and undo applies them
newest first. A variable that is only rebound needs no snapshot: its old value is held.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..analysis.effects import Statement, effects_of
from ..analysis.reach import reach_of
from ..analysis.source import identifiers
from ..analysis.values import globals_read, reached
from ..introspection.objects import ABSENT, ATOMS
from ..kernel.folder import FOLDER, current_folder
from ..kernel.run.execute import Shell
from ..tables import ADAPTERS
from ..tables.arrays import owner_of
from .budgets import (
    KEPT_CODE_BYTES,
    LOW_MEMORY,
    MEGABYTE,
    MemoryBudget,
    OverBudget,
    StopCheck,
    affordable,
    free_memory,
    resident,
)
from .reports import Changes, Extent, Restored, extent
from .saved import Array, Buffer, Saved, Table
from .snapshots import Snapshot, changed_objects, size_of, take_snapshot, weight_of

LET_GO: Any = object()  # in place of a value that there was no memory to hold

_MODULE = "a module's contents are not copied"
_SCRATCH_BYTES = 4 * MEGABYTE  # for the stretch that is being read
_CHECKSUMMED_PER_COPIED = 4  # reading is that much cheaper than holding


@dataclass(eq=False)
class Held:
    """A snapshot of one variable, from before one piece of code."""

    name: str
    snapshot: Snapshot
    piece: int
    is_original: bool  # else the run itself bound the name to this value
    names: dict[str, Any] = field(default_factory=dict)  # the variables that changed with it


class Checkpoint:
    """The state before one run.

    For each piece of code, call `prepare` before it is allowed, and `begin` and `finish` around it.
    """

    def __init__(
        self, shell: Shell, budget: int, check_stop: StopCheck, earlier: Sequence["Checkpoint"] = ()
    ) -> None:
        """`earlier` are those of the runs that this one builds on, which are undone with it."""
        self.bindings, self.budget, self.earlier = Bindings(shell), budget, list(earlier)
        self.has_begun = False
        self.held: list[Held] = []  # the snapshots of what has changed in place
        self.unknown: dict[str, str] = {}  # by name: why a change to it could have gone unseen
        self.lost: dict[str, str] = {}  # by name: why its change cannot be taken back
        self._namespace, self._check_stop = self.bindings.namespace, check_stop
        self._piece = 0
        self._named: dict[str, Held] = {}  # the snapshots for the piece in hand
        self._spare: dict[str, Held] = {}  # unchanged so far, but another name may lead to them
        self._extents: dict[str, Extent] = {}
        self._modules_set: set[str] = set()
        self._to_let_go: set[str] = set()  # rebound by the piece, and too large to hold
        self._weights: dict[tuple[str, int], int | None] = {}

    @property
    def names(self) -> list[str]:
        """List the variables that the run is known to have changed."""
        in_place = (name for held in self.held for name in sorted(held.names))
        return list(dict.fromkeys([*self.bindings.old, *in_place, *self.lost]))

    @property
    def uncopied(self) -> set[str]:
        """Name the variables that changed in place, and whose raw memory was not copied."""
        return {name for held in self.held if held.snapshot.uncopied for name in held.names}

    @property
    def known_lost(self) -> list[str]:
        """Name all the changed variables that have no copy to be restored from."""
        let_go = (name for name, value in self.bindings.old.items() if value is LET_GO)
        return sorted({*self.lost, *let_go, *self.uncopied})

    @property
    def size(self) -> int:
        return size_of([held.snapshot for held in self.held])

    def weight(self, limit: int, check_stop: StopCheck) -> int | None:
        """Measure all that it keeps alive, old values included. None if there is no telling."""
        tables = (table for held in self.held for table in held.snapshot.tables)
        total = self.size + sum(table.contents.pinned_bytes() for table in tables)
        for name, old in self.bindings.old.items():
            if old is not ABSENT and old is not LET_GO:
                weight = self._weights.get((name, limit)) or weight_of(old, limit, check_stop)
                if weight is None:
                    return None
                self._weights[name, limit], total = weight, total + weight
        return total

    def prepare(
        self, code: str, others: int = 0, clear: Callable[[int], None] = lambda needed: None
    ) -> dict[str, str]:
        """Take snapshots of what the code reaches. Return those with no room, and the reasons.

        `others` are the bytes that other runs go on holding. `clear` is told how many this work is
        about to hold.
        """
        reach = reach_of(code, self._namespace)
        self._piece += 1
        self._modules_set, self._named = reach.modules_set, {}
        self._to_let_go = set(filter(self._is_a_burden, reach.bound))
        last_copies = self._take_spare_copies(reach.named | self._to_let_go)
        kept = sum(checkpoint.size for checkpoint in [*self.earlier, self])
        spare = size_of([held.snapshot for held in self._spare.values()])

        def make_room(used: int) -> None:
            if others + kept + spare + used > self.budget:
                self._spare.clear()
            clear(kept + used + (spare if self._spare else 0))

        scratch = min(self.budget // 25, _SCRATCH_BYTES)
        budget = MemoryBudget(self.budget - scratch - others - kept, make_room)
        planned = effects_of(code, self._namespace) if self.budget > KEPT_CODE_BYTES else None
        budget.most_shared = self._most_shared(planned) if planned else 0
        self._take(reach.named - self._to_let_go, budget)
        self._copy(budget, last_copies)
        # Copy-on-write is trusted alone only where the text shows no write and no array either.
        if planned and (planned.alters or _takes_an_array(planned)):
            for held in self._named.values():
                held.snapshot.watch_shared(self._check_stop)
        originals = [held for held in self._named.values() if held.is_original]
        left_out = {held.name: why for held in originals if (why := held.snapshot.lacks_room)}
        return left_out | dict.fromkeys(self._to_let_go - self.bindings.old.keys(), LOW_MEMORY)

    def begin(self) -> None:
        self.has_begun = True
        self.bindings.start()
        named = [*self._named, *self._to_let_go]
        self._extents = {name: extent(self._namespace.get(name)) for name in named}
        for name in self._to_let_go:
            self.bindings.let_go(name)

    def finish(self) -> Changes:
        """Say what the piece changed, and keep the snapshots that undo will need."""
        changes, rebound = Changes(), self.bindings.note()
        in_place, unsure = self._compare()
        for name, old in rebound.items():
            now = self._namespace.get(name, ABSENT)
            if old is ABSENT:
                changes.add_new(name, now)
            elif now is ABSENT:
                changes.deleted.append(name)
            else:
                changes.add_changed(name, self._extents.get(name) or extent(old), extent(now))
        for name in sorted(in_place - rebound.keys()):
            now = self._namespace.get(name)
            changes.add_changed(name, self._extents.get(name, {}), extent(now))
        changes.rebound, changes.in_place = set(rebound), in_place - rebound.keys()
        changes.unsure = unsure - in_place - rebound.keys()
        self._named = {}
        return changes

    def close(self) -> None:
        self._named, self._spare = {}, {}
        self.bindings.close()

    def restore(self) -> Restored:
        """Put the variables back as they were before the run, and check that they are."""
        old, failed = self.bindings.old, dict(self.lost)
        failed |= {name: LOW_MEMORY for name, value in old.items() if value is LET_GO}
        # Newest first: of two snapshots of one object, the older is from before any change.
        for held in sorted(self.held, key=lambda held: -held.piece):
            if problem := held.snapshot.restore():
                failed |= dict.fromkeys(sorted(held.names), problem)
        in_place = {name: value for held in self.held for name, value in held.names.items()}
        failed |= self.bindings.put_back({n: v for n, v in in_place.items() if n not in failed})
        names = [name for name in self.names if name not in failed]
        return Restored(
            restored=[name for name in names if old.get(name) is not ABSENT],
            removed=[name for name in names if old.get(name) is ABSENT],
            in_place=[name for name in names if name in in_place],
            still_changed=failed,
            unknown={name: why for name, why in self.unknown.items() if name not in failed},
        )

    def give_way(self) -> None:
        """Let go of all that takes memory, and remember what can no longer be put back."""
        for held in self.held:
            self.lost |= dict.fromkeys(held.names, LOW_MEMORY)
        for name, old in self.bindings.old.items():
            if old is not ABSENT and not _is_small(old):
                self.bindings.old[name] = LET_GO
        self.held, self._spare, self._weights = [], {}, {}

    def end_sharing(self, *, only_if_viewed: bool) -> None:
        for held in self.held:
            for table in held.snapshot.tables:
                with suppress(MemoryError):  # the checksums still tell what a view does
                    table.contents.end_sharing(only_if_viewed=only_if_viewed)

    def _most_shared(self, planned: Statement) -> int:
        """Give the size of the largest table that can be left to copy-on-write for this code."""
        if planned.calls_unknown or may_write_to_a_view(planned):
            return 0
        if planned.alters:  # the library may then copy all of it
            return min(self.budget, affordable())
        return _CHECKSUMMED_PER_COPIED * self.budget

    def _is_a_burden(self, name: str) -> bool:
        """Tell whether holding a variable's old value would take more memory than is left."""
        value = self._namespace[name]
        if not self.bindings.is_users(name) or _is_small(value):
            return False
        free = free_memory()
        return free < resident() and (weight_of(value, free // 4, self._check_stop) or 0) > free

    def _take(self, names: set[str], budget: MemoryBudget) -> None:
        shared: dict[int, Buffer] = {}
        by_value: dict[int, Snapshot] = {}
        done: set[str] = set()
        while names := names - done:
            done |= names
            # The user's own first: what the run made is only removed again.
            for name in sorted(names, key=lambda name: (name in self.bindings.old, name)):
                value = self._namespace[name]
                if type(value) in ATOMS or not self.bindings.is_users(name):
                    continue
                if id(value) not in by_value:
                    by_value[id(value)] = take_snapshot(value, budget, self._check_stop, shared)
                is_original = self.bindings.old.get(name, value) is value
                self._named[name] = Held(name, by_value[id(value)], self._piece, is_original)
            functions = [f for snapshot in by_value.values() for f in snapshot.functions]
            # Code calls methods and callbacks without naming them.
            names = reached(globals_read(functions, self._namespace), self._namespace)
            names -= self._to_let_go

    def _take_spare_copies(self, names: set[str]) -> dict[int, Buffer]:
        """Drop these variables' snapshots from an earlier piece, but for copies that may serve."""
        dropped = [self._spare.pop(name) for name in names & self._spare.keys()]
        return {
            id(buffer.value): buffer
            for held in dropped
            if held.name not in self._to_let_go
            if self._namespace.get(held.name) is held.snapshot.value
            for buffer in held.snapshot.buffers
        }

    def _copy(self, budget: MemoryBudget, last_copies: dict[int, Buffer]) -> None:
        """Copy raw memory while there is room: the user's own variables first, smallest first."""

        def priority(held: Held) -> tuple[bool, int]:
            return not held.is_original, sum(buffer.nbytes for buffer in held.snapshot.buffers)

        copied = {key for key, part in self._in_hand().items() if isinstance(part, Buffer)}
        for held in sorted(self._named.values(), key=priority):
            held.snapshot.copy(budget, self._check_stop, copied, last_copies)
        for held in self._named.values():
            held.snapshot.checksum(_CHECKSUMMED_PER_COPIED * self.budget, self._check_stop)

    def _held_by_work(self) -> list[Held]:
        return [held for checkpoint in [*self.earlier, self] for held in checkpoint.held]

    def _in_hand(self) -> dict[int, Saved]:
        """Find, by id, the arrays and tables whose earlier state this work holds already."""
        return {
            id(part.values[0]): part
            for held in self._held_by_work()
            for part in held.snapshot.parts
            if isinstance(part, Table) or (isinstance(part, Buffer) and part.copy is not None)
            if not held.snapshot.uncopied
        }

    def _compare(self) -> tuple[set[str], set[str]]:
        """Name the variables that changed in place, and those of which there is no telling."""
        unsure, found = set(self._modules_set), {}
        self.unknown |= dict.fromkeys(self._modules_set, _MODULE)
        for held in self._named.values():
            parts, unknown = self._changed_parts(held), held.snapshot.unknown
            if parts is None or unknown:
                unsure.add(held.name)
            if unknown and held.is_original:
                self.unknown[held.name] = unknown
            if parts != []:
                found[held] = parts
        resized = {n for n in unsure if self._has_other_size(n)}
        for name in resized & self.unknown.keys():
            if not self._named[name].snapshot.parts:
                self.lost[name] = self.unknown[name]
        if found or unsure:  # the change may have reached a variable that the code did not name
            for held in list(self._spare.values()):
                if (parts := self._changed_parts(held)) != []:
                    found[self._spare.pop(held.name)] = parts
        in_hand, in_place = self._in_hand(), resized
        for held, parts in sorted(found.items(), key=lambda item: not item[0].is_original):
            if parts:
                aliases = self.bindings.names_for(parts, self._check_stop)
                in_place |= {held.name, *aliases}
                held.names = {n: self._namespace[n] for n in aliases if n not in self.bindings.old}
            if held.is_original:
                held.names[held.name] = held.snapshot.value
            self._keep(held, parts, in_hand if held.piece == self._piece else {})
        self._spare |= {
            name: held
            for name, held in self._named.items()
            if held not in found and held.is_original and _is_whole(held.snapshot)
        }
        return in_place, unsure

    def _has_other_size(self, name: str) -> bool:
        held, now = self._named.get(name), self._namespace.get(name, ABSENT)
        return bool(held and held.snapshot.value is now and self._extents[name] != extent(now))

    def _changed_parts(self, held: Held) -> list[Saved] | None:
        """List the parts that changed. None after Stop, when all are kept as if they had."""
        try:
            return list(held.snapshot.changed_parts(self._check_stop))
        except OverBudget:
            return None

    def _keep(self, held: Held, changed: list[Saved] | None, in_hand: dict[int, Saved]) -> None:
        """Keep a variable's first snapshot whole, and of a later one only what that lacks."""
        snapshot = held.snapshot
        is_first = held.is_original and not any(
            other.snapshot.value is snapshot.value for other in self._held_by_work()
        )
        wanted = snapshot.parts if is_first or changed is None else changed
        if not any(other.snapshot is snapshot for other in self.held):
            tables = snapshot.tables
            snapshot.parts = [
                part
                for part in wanted
                if not (isinstance(part, Buffer | Table) and id(part.values[0]) in in_hand)
            ]
            if snapshot.buffers:  # the tables know which lazy copies must not be written to
                snapshot.parts[:0] = [table for table in tables if table not in snapshot.parts]
            if is_first:
                for table in snapshot.tables:
                    table.contents.pin()
        if not held.is_original:
            snapshot.value = None
        self.held.append(held)


def may_write_to_a_view(code: Statement) -> bool:
    """Tell whether code changes something in place, and also asks a table for its array."""
    return bool(code.alters) and _takes_an_array(code)


def _takes_an_array(code: Statement) -> bool:
    words = set(identifiers(code.text))
    return any(words & adapter.array_words for adapter in ADAPTERS)


def _is_whole(snapshot: Snapshot) -> bool:
    return bool(snapshot.parts) and all(buffer.copy is not None for buffer in snapshot.buffers)


def _is_small(value: object) -> bool:
    return (weight_of(value, MEGABYTE, StopCheck()) or 0) <= MEGABYTE


class Bindings:
    """Which object each name stood for before a run, and which folder was the working one."""

    def __init__(self, shell: Shell) -> None:
        self.namespace: dict[str, Any] = shell.user_ns
        self.old: dict[str, Any] = {}  # the first value of each rebound name, and of FOLDER
        self._hidden = shell.user_ns_hidden
        self._seen: dict[str, Any] | None = None
        self._folder = ""

    def is_users(self, name: object) -> bool:
        if type(name) is not str or name.startswith("__") or name in ("_", "_exit_code"):
            return False
        return not (name in self._hidden and self._hidden[name] is self.namespace.get(name, ABSENT))

    def start(self) -> None:
        self.note()  # checks run between pieces of code
        self._seen = self._seen or dict(self.namespace)
        self._folder = self._folder or current_folder()

    def let_go(self, name: str) -> None:
        """Drop our reference, so that deleting or rebinding the name frees its value."""
        if self._seen:
            self._seen[name] = LET_GO

    def note(self) -> dict[str, Any]:
        """Return the names bound, rebound or deleted since the last call, with their old values."""
        if self._seen is None:
            return {}
        seen, now = self._seen, dict(self.namespace)
        self._seen = now
        if self._folder and current_folder() != self._folder:
            self.old[FOLDER] = self._folder
        else:
            self.old.pop(FOLDER, None)
        names = [name for name, value in now.items() if value is not seen.get(name, ABSENT)]
        names += [name for name in seen if name not in now]
        rebound = {name: seen.get(name, ABSENT) for name in names if self.is_users(name)}
        for name, old in rebound.items():
            self.old.setdefault(name, old)
        return rebound

    def close(self) -> None:
        self.note()
        self._seen, now = None, self.namespace
        self.old = {n: old for n, old in self.old.items() if old is not now.get(n, ABSENT)}

    def put_back(self, in_place: dict[str, Any]) -> dict[str, str]:
        """Bind each name to its old value. Return what could not be put back, with the reason.

        `in_place` are the variables whose contents are back, and that may have been rebound.
        """
        failed = {}
        for name, old in (in_place | self.old).items():
            if name == FOLDER:
                try:
                    os.chdir(old)
                except OSError as error:
                    failed[FOLDER] = f"{error.strerror}: {old}"
            elif old is ABSENT:
                self.namespace.pop(name, None)
            elif old is not LET_GO:
                self.namespace[name] = old
        return failed

    def names_for(self, changed: list[Saved], check_stop: StopCheck) -> set[str]:
        """Name the variables that are one of the changed objects, or an array on its memory."""
        namespace, ids = dict(self.namespace), set(map(id, changed_objects(changed, check_stop)))
        names = {name for name, value in namespace.items() if id(value) in ids}
        others = ((name, value) for name, value in namespace.items() if name not in names)
        return set(filter(self.is_users, names.union(_views(others, changed))))


def _views(variables: Iterable[tuple[str, Any]], changed: list[Saved]) -> Iterator[str]:
    by_owner: dict[int, list[Array]] = {}
    for part in changed:
        if isinstance(part, Array):
            by_owner.setdefault(id(owner_of(part.value)), []).append(part)
    for name, value in variables:
        if by_owner and type(value) is sys.modules["numpy"].ndarray:
            parts = by_owner.get(id(owner_of(value)), ())
            if any(part.changed_under(value) for part in parts):
                yield name
