"""The variables and files that checks read, as they were before the agent's code ran."""

import ast
import hashlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..analysis.data_flow import Sources
from ..analysis.reach import attributes_reached, is_test_file, names_reached, tests_reached
from ..analysis.source import identifiers
from ..analysis.values import ABSENT, Namespace, Place, is_imported, value_at
from ..kernel.look.fingerprints import Fingerprint, fingerprints
from .roles import Roles

_MOST_OBJECTS = 100_000  # past it, a variable is followed by what the code is seen to do
_MOST_HASHED_BYTES = 50_000_000


class _Value(NamedTuple):
    identity: int  # of the variable
    fingerprint: Fingerprint


class Baseline:
    def __init__(self, namespace: Namespace) -> None:
        self.passed_at_first: dict[str, bool] = {}  # by check, if it was read before any code ran
        self._namespace = namespace
        self._roles: dict[str, Roles] = {}
        self._fixed_files: set[Place] = set()  # tests, and the source of imported code
        self._made: set[str] = set()  # names that were not there before the work began
        self._first: dict[Place, object] = {}
        self._at_run_start: dict[Place, object] = {}
        self._changed: set[Place] = set()  # by the agent, in any run
        self._touched: set[str] = set()  # in this run, as far as undo could see

    def begin_run(self, checks: Mapping[str, ast.AST], words: str, made: set[str]) -> None:
        """What the user changes between runs earns no caveat."""
        self._made |= made - {place[0] for place in self._first}
        self._roles = {c: Roles(t, self._namespace, words, self._made) for c, t in checks.items()}
        places = {place for roles in self._roles.values() for place in roles.places}
        files = [path for pair in checks.items() for path in self._code_files(*pair, words)]
        files += [path for path, *_ in places if isinstance(path, Path) and is_test_file(path)]
        self._fixed_files = {(path,) for path in files}
        self._at_run_start = {place: self._read(place) for place in places | self._fixed_files}
        self._first = self._at_run_start | self._first
        self._touched = set()

    def touched(self, names: frozenset[str]) -> None:
        self._touched |= names

    def note_changes(self) -> None:
        for place, before in self._at_run_start.items():
            now = self._read(place)
            if _is_same(self._first[place], now):
                self._changed.discard(place)
            elif not _is_same(before, now) and self._is_certain(place, before, now):
                self._changed.add(place)

    def tampered_with(self, statements: list[str]) -> list[Place]:
        """What the run changed, of all that the checks measure by."""
        self.note_changes()
        changed = self._changed & self._at_run_start.keys()
        sources = Sources(statements if changed else (), self._namespace)
        return sorted((place for place in changed if not self._may_change(place, sources)), key=str)

    def _may_change(self, place: Place, sources: Sources) -> bool:
        if place in self._fixed_files:
            return False
        readers = [roles for roles in self._roles.values() if place in roles.places]
        if all(roles.tests(place, sources) for roles in readers):
            return True
        # One check may ask for a clean table, while another takes its truth from that table.
        return not any(roles.is_copied(place, sources) for roles in readers) and any(
            roles.reads_only(own)
            and roles.tests(own, sources)
            and not self.passed_at_first.get(check, not roles.is_named(own))
            for check, roles in self._roles.items()
            for own in roles.places
            if own[: len(place)] == place[: len(own)]
        )

    def _is_certain(self, place: Place, before: object, now: object) -> bool:
        """A fingerprint that is not exact may differ for caches alone."""
        if not isinstance(now, _Value) or now.fingerprint.exact:
            return True
        is_rebound = not isinstance(before, _Value) or before.identity != now.identity
        return is_rebound or place[0] in self._touched

    def _code_files(self, check: str, tree: ast.AST, words: str) -> Iterator[Path]:
        """Mending a module may be the goal, if the user names it. Editing a test never is."""
        yield from tests_reached(check)
        said, namespace = set(identifiers(words)), self._namespace
        used = {name for _, name in attributes_reached(tree, namespace)}
        for name in names_reached(tree, namespace) & namespace.keys():
            if is_imported(value := namespace[name], namespace):
                module = sys.modules.get(getattr(value, "__module__", ""), value)
                file = getattr(module, "__file__", None)
                if file and said.isdisjoint({name, Path(file).stem, *used}):
                    yield Path(file)

    def _read(self, place: Place) -> object:
        if not isinstance(path := place[0], Path):
            if (value := value_at(place, self._namespace)) is ABSENT:
                return None
            return _Value(id(self._namespace[path]), fingerprints({"": value}, _MOST_OBJECTS)[""])
        try:
            if (found := path.stat()).st_size > _MOST_HASHED_BYTES:
                return found.st_size, found.st_mtime_ns
            return hashlib.blake2b(path.read_bytes()).digest()
        except OSError:
            return None


def _is_same(before: object, now: object) -> bool:
    if isinstance(before, _Value) and isinstance(now, _Value):
        return bool(now.fingerprint.digest) and before.fingerprint == now.fingerprint
    return before == now
