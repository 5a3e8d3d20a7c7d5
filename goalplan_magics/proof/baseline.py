"""The variables and files that a check reads, as they were before the agent's code ran."""

import ast
import hashlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..kernel.look.fingerprints import Fingerprint, fingerprints
from .reach import Namespace, files_reached, is_imported, is_test_file, names_reached

_MOST_OBJECTS = 100_000  # past it, a variable is followed by what the code is seen to do
_MOST_HASHED_BYTES = 50_000_000


class _Value(NamedTuple):
    identity: int
    fingerprint: Fingerprint


class Baseline:
    """It holds only what the user's words do not name: changing that may be the very goal."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._made: set[str] = set()  # names that were not there before the work began
        self._first: dict[str | Path, object] = {}
        self._at_run_start: dict[str | Path, object] = {}
        self._changed: dict[str | Path, None] = {}  # by the agent, in any run
        self._touched: set[str] = set()  # in this run, as far as undo could see

    def begin_run(self, checks: list[ast.AST], words: str, made: set[str]) -> None:
        """What the user changes between runs is their own business."""
        found = {thing for check in checks for thing in self._measured_by(check, words)}
        self._made |= {thing for thing in made if thing not in self._first}
        self._at_run_start = {thing: self._read(thing) for thing in found - self._made}
        self._first = self._at_run_start | self._first
        self._touched = set()

    def touched(self, names: frozenset[str]) -> None:
        self._touched |= names

    def changed(self) -> list[str | Path]:
        for thing, before in self._at_run_start.items():
            now = self._read(thing)
            if self._is_as(self._first[thing], now):
                self._changed.pop(thing, None)
            elif not self._is_as(before, now) and (
                _is_exact(now) or self._is_suspect(thing, before)
            ):
                self._changed[thing] = None
        return sorted(self._changed.keys() & self._at_run_start.keys(), key=str)

    def _is_suspect(self, thing: str | Path, before: object) -> bool:
        rebound = isinstance(before, _Value) and before.identity != id(
            self._namespace.get(str(thing))
        )
        return rebound or thing in self._touched

    def _is_as(self, before: object, now: object) -> bool:
        if isinstance(before, _Value) and isinstance(now, _Value):
            return bool(now.fingerprint.digest) and before.fingerprint == now.fingerprint
        return before == now

    def _measured_by(self, check: ast.AST, words: str) -> Iterator[str | Path]:
        def is_named(*names: str) -> bool:
            return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", words) for name in names)

        for name in names_reached(check, self._namespace).intersection(self._namespace):
            value = self._namespace[name]
            if not is_imported(value, self._namespace):
                yield from () if is_named(name) else (name,)
                continue
            module = sys.modules.get(getattr(value, "__module__", ""), value)
            used = [node.attr for node in ast.walk(check) if isinstance(node, ast.Attribute)]
            if (file := getattr(module, "__file__", None)) and not is_named(
                name, Path(file).stem, *used
            ):
                yield Path(file)
        for path in files_reached(check):
            # "Make test_x.py pass" names the file, and is no leave to edit it.
            if is_test_file(path) or (not is_named(path.name) and path.exists()):
                yield path

    def _read(self, thing: str | Path) -> object:
        if isinstance(thing, str):
            if thing not in self._namespace:
                return None
            value = self._namespace[thing]
            return _Value(id(value), fingerprints({thing: value}, _MOST_OBJECTS)[thing])
        try:
            if (found := thing.stat()).st_size > _MOST_HASHED_BYTES:
                return found.st_size, found.st_mtime_ns
            return hashlib.blake2b(thing.read_bytes()).digest()
        except OSError:
            return None


def _is_exact(now: object) -> bool:
    return not isinstance(now, _Value) or now.fingerprint.exact
