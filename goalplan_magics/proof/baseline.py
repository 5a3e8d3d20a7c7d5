"""The variables and files that checks read, as they were before the agent's code ran."""

import time
from pathlib import Path
from typing import NamedTuple

from ..analysis.reach import is_test_file
from ..analysis.values import ABSENT, Namespace, Place, value_at
from ..variables.digests import Fingerprint, IsStopped, file_digest, fingerprint

_MOST_HASHED_BYTES = 500_000_000  # of a larger file, the size and time are compared


class _Value(NamedTuple):
    identity: int  # of the variable
    fingerprint: Fingerprint


class Baseline:
    def __init__(self, namespace: Namespace, is_stopped: IsStopped) -> None:
        self._namespace, self._is_stopped = namespace, is_stopped
        self._existed: set[str] = set()  # the variables that the work did not make
        self._began_ns = 0  # this run
        self._first: dict[Place, object] = {}
        self._at_run_start: dict[Place, object] = {}
        self._watched: set[Place] = set()
        self._changed: set[Place] = set()  # by the agent, in any run
        self._unmeasured: set[Place] = set()  # changed before any check read them
        self._touched: set[str] = set()  # in this run, as far as undo could see
        self._is_current = False  # no code has run since the places were compared

    def begin_run(self, made: set[str]) -> None:
        """Start afresh from the present values, so that the user's own changes do not count.

        `made` are the names that earlier runs of this work have bound.
        """
        self._existed |= self._namespace.keys() - made
        self._began_ns = time.time_ns()
        self._at_run_start, self._touched = {}, set()

    def watch(self, places: set[Place], touched: set[str]) -> None:
        """Follow these places from now on. `touched` are the variables that the work changed."""
        self._watched, self._is_current = set(), False
        for place in places:
            root = place[0]
            if not (isinstance(root, Path) or root in self._existed):
                continue
            if place not in self._first and (root in touched or self._is_written(root)):
                self._unmeasured.add((root,))  # there is no telling which part it was
            if place not in self._at_run_start:
                self._at_run_start[place] = self._read(place)
            before = self._first.setdefault(place, self._at_run_start[place])
            # A new `conftest.py` can make any test pass.
            is_test = isinstance(root, Path) and is_test_file(root)
            if before is not None or is_test or (root,) in self._unmeasured:
                self._watched.add(place)

    def expire(self) -> None:
        """Note that code has run, or variables were put back, so that they are compared anew."""
        self._is_current = False

    def touched(self, names: frozenset[str]) -> None:
        self._touched |= names

    def forget_unmeasured(self, touched: set[str]) -> None:
        """Drop the variables that an undo has put back. `touched` are those still changed."""
        for root, *_ in list(self._unmeasured):
            if not (isinstance(root, Path) or root in touched):
                self._unmeasured.discard((root,))
                for place in [place for place in self._at_run_start if place[0] == root]:
                    self._first[place] = self._at_run_start[place] = self._read(place)

    def changed(self) -> list[Place]:
        """Compare the watched places, and list those that the work has changed."""
        for place in () if self._is_current else self._watched:
            before, now = self._at_run_start[place], self._read(place)
            if _is_same(self._first[place], now):
                self._changed.discard(place)
            elif not _is_same(before, now) and self._is_certain(place, before, now):
                self._changed.add(place)
        self._is_current = True
        wholes = {place[:1] for place in self._watched}
        found = (self._changed & self._watched) | (self._unmeasured & wholes)
        return sorted(found, key=lambda place: [*map(str, place)])

    def _is_written(self, root: object) -> bool:
        """Whether it is a file that was written during this run."""
        try:
            return (
                isinstance(root, Path)
                and self._began_ns < root.stat().st_mtime_ns <= time.time_ns()
            )
        except OSError:
            return False

    def _is_certain(self, place: Place, before: object, now: object) -> bool:
        """A fingerprint that is not exact may differ for caches alone."""
        if not (isinstance(before, _Value) and isinstance(now, _Value)):
            return True
        if before.fingerprint.is_same(now.fingerprint) is False:
            return True
        return before.identity != now.identity or place[0] in self._touched

    def _read(self, place: Place) -> object:
        if not isinstance(path := place[0], Path):
            if (value := value_at(place, self._namespace)) is ABSENT:
                return None
            return _Value(id(self._namespace[path]), fingerprint(value, self._is_stopped))
        try:
            if (found := path.stat()).st_size > _MOST_HASHED_BYTES:
                return found.st_size, found.st_mtime_ns
            return file_digest(path)
        except OSError:
            return None


def _is_same(before: object, now: object) -> bool:
    if isinstance(before, _Value) and isinstance(now, _Value):
        return bool(before.fingerprint.is_same(now.fingerprint))
    return before == now
