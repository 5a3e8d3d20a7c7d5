"""Which object each name stood for before a run, and which folder was the working one."""

import os
import sys
from collections.abc import Iterable, Iterator
from itertools import compress, repeat
from operator import is_not
from typing import Any

from ...analysis.tables.arrays import owner_of
from ...kernel.folder import FOLDER, current_folder
from ...kernel.run.execute import Shell
from ..copies.budgets import StopCheck
from ..copies.buffers import Array
from ..copies.saved import Saved
from ..copies.snapshot import changed_objects

ABSENT: Any = object()  # the value of a name that is not bound
LET_GO: Any = object()  # in place of a value that there was no memory to hold


class Bindings:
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
        """The names bound, rebound or deleted since the last call, with their values then."""
        if self._seen is None:
            return {}
        seen, now = self._seen, dict(self.namespace)
        self._seen = now
        if self._folder and current_folder() != self._folder:
            self.old[FOLDER] = self._folder
        else:
            self.old.pop(FOLDER, None)
        # With no loop in Python, as this runs twice a step over every variable.
        names = list(compress(now, map(is_not, now.values(), map(seen.get, now, repeat(ABSENT)))))
        if len(seen) + sum(name not in seen for name in names) != len(now):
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
        """Returns what could not be put back, with the reason.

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
        """The variables that are one of the changed objects, or an array on the same memory."""
        namespace, ids = dict(self.namespace), set(map(id, changed_objects(changed, check_stop)))
        names = set(compress(namespace, map(ids.__contains__, map(id, namespace.values()))))
        others = ((name, value) for name, value in namespace.items() if name not in names)
        return set(filter(self.is_users, names.union(_views(others, changed))))


def _views(variables: Iterable[tuple[str, Any]], changed: list[Saved]) -> Iterator[str]:
    by_owner: dict[int, list[Array]] = {}
    for part in changed:
        if isinstance(part, Array):
            by_owner.setdefault(id(owner_of(part.value)), []).append(part)
    for name, value in variables if by_owner else ():
        if type(value) is sys.modules["numpy"].ndarray and any(
            part.changed_under(value) for part in by_owner.get(id(owner_of(value)), ())
        ):
            yield name
