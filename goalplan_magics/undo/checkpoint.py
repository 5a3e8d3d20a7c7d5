"""The variables as they were before a run, gathered as its code comes to name them."""

from dataclasses import dataclass
from functools import partial
from itertools import compress, repeat
from operator import is_not
from typing import Any

from ..kernel.execute import Shell
from ..kernel.names import names_read, with_function_globals
from .changes import Changes, Extent, extent
from .survey import Part, Survey, survey

ABSENT: Any = object()  # the value of a name that is not bound


@dataclass
class Saved:
    part: Part
    copy: Any
    digest: int | None
    touched: bool = False


def is_users(hidden: dict[str, Any], name: object, value: object) -> bool:
    if type(name) is not str or name.startswith("__") or name in ("_", "_exit_code"):
        return False
    return not (name in hidden and hidden[name] is value)


class Checkpoint:
    """For each piece of code: `prepare` before it is allowed, then `begin` and `finish`."""

    def __init__(self, shell: Shell, budget: int, *, tables: bool = True) -> None:
        self.namespace: dict[str, Any] = shell.user_ns
        self.survey = partial(survey, limit=budget, tables=tables)
        self.has_begun = False
        self.bindings: dict[str, Any] = {}  # the first value of each name that has had another
        self.saved: dict[int, Saved] = {}  # by id, oldest first
        self.copied: dict[str, tuple[Any, list[Saved]]] = {}  # by name: its value and its parts
        self.unprotected: dict[str, str] = {}  # by name, with the reason
        self.hidden = shell.user_ns_hidden
        self._room = budget
        self._too_large: set[str] = set()
        self._seen: dict[str, Any] = {}
        self._named: dict[str, Survey] = {}
        self._to_copy: list[str] = []
        self._extents: dict[str, Extent] = {}
        self._digests: dict[int, int | None] = {}

    def prepare(self, code: str) -> list[str]:
        """Decide what to copy. Returns the variables that the code names and that do not fit."""
        names = with_function_globals(names_read(code), self.namespace)
        self._named = {
            name: self.survey(self.namespace[name])
            for name in sorted(names)
            if is_users(self.hidden, name, self.namespace[name])
        }
        self._to_copy = []
        room, counted, left_out = self._room, set[int](), []
        for name, found in sorted(self._named.items(), key=lambda named: named[1].size):
            if name in self.bindings or name in self.copied:
                continue  # the run made this value itself, or has its copy
            fresh = [key for key in found.parts if key not in self.saved and key not in counted]
            cost = sum(found.parts[key].size for key in fresh)
            if found.too_large or cost > room or name in self._too_large:
                left_out.append(name)
            else:
                room -= cost
                counted.update(fresh)
                self._to_copy.append(name)
        return left_out

    def begin(self) -> None:
        self.note_bindings()  # checks run between pieces of code
        if not self.has_begun:
            self.has_begun, self._seen = True, dict(self.namespace)
        self._extents = {name: extent(self._seen.get(name)) for name in self._named}
        self._digests = self._read_digests()
        for name, found in self._named.items():
            if name in self._to_copy:
                self._copy(name, found)
            elif name not in self.bindings and name not in self.copied:
                self._too_large.add(name)
                self.unprotected[name] = "too large to copy"

    def finish(self) -> Changes:
        moved = {key for key, now in self._read_digests().items() if now != self._digests[key]}
        for key in moved & self.saved.keys():
            self.saved[key].touched = True
        changes, rebound = Changes(), self.note_bindings()
        for name, old in rebound.items():
            now = self.namespace.get(name, ABSENT)
            if old is ABSENT:
                changes.add_new(name, now)
            elif now is ABSENT:
                changes.deleted.append(name)
            else:
                changes.add_changed(name, self._extents.get(name) or extent(old), extent(now))
        for name, found in self._named.items():
            before, after = self._extents[name], extent(self.namespace.get(name))
            if name not in rebound and (before != after or not moved.isdisjoint(found.parts)):
                changes.add_changed(name, before, after)
                changes.in_place.add(name)
            elif name not in rebound and (found.too_large or found.opaque):
                changes.unsure.add(name)
        changes.rebound.update(rebound)
        self._named, self._digests = {}, {}
        return changes

    def note_bindings(self) -> dict[str, Any]:
        """The names bound otherwise than when this was last called, with their values then."""
        if not self.has_begun:
            return {}
        seen, now = self._seen, dict(self.namespace)
        self._seen = now
        # With no loop in Python, as this runs twice a step over every variable.
        names = list(compress(now, map(is_not, now.values(), map(seen.get, now, repeat(ABSENT)))))
        if len(seen) + sum(name not in seen for name in names) != len(now):
            names += [name for name in seen if name not in now]
        rebound = {
            name: seen.get(name, ABSENT)
            for name in names
            if is_users(self.hidden, name, now.get(name, ABSENT))
        }
        for name, old in rebound.items():
            self.bindings.setdefault(name, old)
        return rebound

    def _read_digests(self) -> dict[int, int | None]:
        parts = {key: part for found in self._named.values() for key, part in found.parts.items()}
        return {key: part.digest() for key, part in parts.items()}

    def _copy(self, name: str, found: Survey) -> None:
        if found.opaque:
            self.unprotected[name] = f"{found.opaque} objects are not copied"
        try:
            for key, part in found.parts.items():
                if key not in self.saved:
                    self.saved[key] = Saved(part, part.kind.copy(part.value), self._digests[key])
                    self._room -= part.size
        except Exception as error:  # most likely MemoryError
            self.unprotected[name] = f"copying it raised {type(error).__name__}"
        parts = [self.saved[key] for key in found.parts if key in self.saved]
        self.copied[name] = self._seen.get(name, ABSENT), parts
