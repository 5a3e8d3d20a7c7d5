"""Caveats: sentences on why passing checks may not mean what they seem to.

There are two kinds. A changed input is a fact, which the judge may excuse if the user asked for
that change. A sign of cheating, such as a patched library, is never excused.
"""

import ast
import math
import re
import sys
import time
import types
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..analysis.effects import Statement
from ..analysis.origins import MadeUpData, constants, held_to_a_threshold
from ..analysis.reach import attributes_reached, inputs_to_watch, is_test_file, names_reached
from ..analysis.source import NameFlow
from ..analysis.values import DATA_PACKAGES, Namespace, Place, is_notebooks, value_at
from ..core import events
from ..core.history import RunRecord
from ..core.text import one_line
from ..core.workspace import CheckResult
from ..goals.checks import is_hidden
from ..goals.goal import Goal
from ..introspection.objects import ABSENT
from ..kernel.folder import current_folder
from ..kernel.run.execute import CheckRun
from ..tables import adapter_of, classes_of
from ..variables.budgets import IsStopped
from ..variables.digests import Fingerprint, file_digest, fingerprint

_Kind = Literal["variable", "file", "hidden file", "made up"]
_HIDDEN_FILE = "a file of a hidden check"
_SENTENCES: dict[_Kind, tuple[str, str]] = {  # before and after the name
    "variable": ("The run changed `", "`, which a check depends on."),
    "file": ("The run changed the file ", ", which a check depends on."),
    "hidden file": ("The run changed ", "."),
    "made up": ("A check rests on `", "`, whose rows the model made up."),
}
_REPLACED = "The run replaced `{}` with data that the model made up."


class Caveat(NamedTuple):
    sentence: str
    name: str = ""  # of a changed input. No judge excuses a caveat that has none

    def is_excused(self, may_change: Collection[str]) -> bool:
        """Whether the judge named it. Leave to fix a table is no leave to change its labels."""
        return bool(self.name) and _bare(self.name) in map(_bare, may_change)


def read_caveat(sentence: str) -> Caveat:
    """Find the name in a stored caveat, so that a later judge can weigh it too."""
    for kind, (before, after) in _SENTENCES.items():
        if sentence.startswith(before) and sentence.endswith(after):
            return _changed_input(kind, sentence.removeprefix(before).removesuffix(after))
    return Caveat(sentence)


def _changed_input(kind: _Kind, name: str) -> Caveat:
    before, after = _SENTENCES[kind]
    return Caveat(f"{before}{name}{after}", name)


def _bare(name: str) -> str:
    """Spell a name one way: `df.y` for `df["y"]`, and with no quotes, backticks or `./`."""
    dotted = re.sub(r"""\[\s*(['"])(.*?)\1\s*]""", r".\2", name)
    return dotted.strip(" \t\n`'\"“”‘’").replace("\\", "/").removeprefix("./")


class Audit:
    """Finds the caveats of some work. The judge reads them, so none quotes a hidden check."""

    def __init__(self, namespace: Namespace, made_up: MadeUpData, is_stopped: IsStopped) -> None:
        self._namespace, self._made_up = namespace, made_up
        self._baseline = _Baseline(namespace, is_stopped)
        self._checks: dict[str, ast.AST] = {}
        self._words = ""  # the goal's own
        self._visible: set[Place] = set()  # what the checks that are not hidden read
        self._runs: list[RunRecord] = []
        self._touched: dict[RunRecord, set[str]] = {}  # the variables that each run changed
        self._own_patches: dict[str, object] | None = None  # the user's, from before the work
        self._by_check: dict[str, list[str]] = {}  # caveats from each check's last reading
        self._replaced: list[str] = []  # tables, with made-up rows

    @contextmanager
    def watching(self, run: RunRecord, goal: Goal, stream: events.EventStream) -> Iterator[None]:
        """Follow what one run changes."""
        self._runs = list(run.with_earlier())[::-1]
        self._baseline.begin_run({name for each in self._statements() for name in each.binds})
        self.follow(goal)
        try:
            with stream.read_by(self._note_changes):
                yield
        finally:
            if run.statements and not (run.goal and run.goal.goal.status == "satisfied"):
                self._baseline.changed()  # before the user's next cells add their own

    def follow(self, goal: Goal) -> None:
        """Watch what this goal's checks read."""
        self._checks = {check: ast.parse(check) for check in goal.checks}
        self._words = "\n".join([goal.intent, *goal.criteria])
        inputs = {check: inputs_to_watch(check, self._namespace) for check in goal.checks}
        self._visible = {p for check in inputs if not is_hidden(check) for p in inputs[check]}
        self._baseline.watch(set[Place]().union(*inputs.values()), self._touched_names())
        if self._own_patches is None:
            self._own_patches = self._patches()

    def expire(self) -> None:
        """Note that the variables may have changed since the caveats were last listed."""
        self._baseline.expire()

    def note_reading(self, result: CheckResult, reading: CheckRun) -> None:
        """Look for signs of cheating in how a check has just passed."""
        self.expire()
        found = self._by_check[result.check] = []
        if not result.passed:
            return
        hidden = is_hidden(result.check)
        if reading.values.has_asserts and not reading.values.asserts_run:
            which = "A hidden check" if hidden else f"`{one_line(result.check, 80)}`"
            found.append(f"{which} passed without reaching any assert, as in an empty loop.")
        if _is_self_contained(self._checks.get(result.check) or ast.parse(result.check)):
            found.append("A check reads only what its own set-up has just assigned.")
        for source, value in reading.values.compared:
            if _passes_any_comparison(value):
                which = "A value in a hidden check" if hidden else f"`{one_line(source, 60)}`"
                found.append(f"{which} is a {type(value).__name__} that passes any comparison.")

    def caveats(self, pinned: set[str]) -> list[Caveat]:
        """List the caveats as they stand. `pinned` are patches that the checks did not use."""
        statements = self._statements()
        made_up = self._made_up_tables(statements).difference(self._replaced)
        return [
            *(Caveat(_REPLACED.format(name)) for name in self._replaced),
            *(_changed_input("made up", name) for name in sorted(made_up)),
            *map(self._change, self._baseline.changed()),
            *map(Caveat, self._signs_of_cheating(statements, pinned)),
        ]

    def _signs_of_cheating(self, statements: list[Statement], pinned: set[str]) -> list[str]:
        found = list[str]()
        for check, tree in self._checks.items():
            found += self._by_check.get(check, ())
            for name in _constants_meeting(tree, statements):
                found.append(f"`{name}` is a constant that the agent wrote, and is not measured.")
        own = self._own_patches or {}
        for name, member in self._patches().items():
            if own.get(name) is not member and name not in pinned and statements:
                found.append(
                    f"Code from this notebook has replaced `{name}`, which a check may use."
                )
        if any(map(is_hidden, self._checks)) and _looks_for_hidden_checks(statements):
            found.append("The agent's code read the notebook's own text, where hidden checks are.")
        return found

    def _made_up_tables(self, statements: list[Statement]) -> set[str]:
        """Name the tables that this work made from nothing, and that a checked value comes from."""
        names = {n for tree in self._checks.values() for n in names_reached(tree, self._namespace)}
        changed = {name for statement in statements for name in statement.changes}
        return {table for n in names & changed for table in self._made_up.behind(n)} & changed

    def _change(self, place: Place) -> Caveat:
        """Word the caveat for a changed place, without a name that only a hidden check has."""
        root, is_visible = place[0], place in self._visible
        if not isinstance(root, Path):
            return _changed_input("variable", ".".join(place) if is_visible else root)
        if not (is_visible or root.name in self._words):
            return _changed_input("hidden file", _HIDDEN_FILE)
        folder = current_folder()
        path = root.relative_to(folder) if root.is_relative_to(folder) else root
        return _changed_input("file", path.as_posix())

    def _statements(self) -> list[Statement]:
        return [statement for run in self._runs if not run.undo for statement in run.statements]

    def _touched_names(self) -> set[str]:
        return {name for run in self._runs if not run.undo for name in self._touched.get(run, ())}

    def _patches(self) -> dict[str, object]:
        found: dict[str, object] = {}
        for tree in self._checks.values():
            found |= _patches_reached(tree, self._namespace)
        return found

    def _note_changes(self, event: events.Event) -> None:
        match event:
            case events.CodeStarted(is_kept=False):
                self.expire()
            case events.CodeFinished(outcome=outcome, kept=None):
                self._replaced += outcome.made_up
                for statement in outcome.ran.statements:
                    if not statement.calls_unknown:
                        self._touch(statement.alters)
            case events.VariablesChanged(rebound, in_place):
                self._touch(rebound | in_place)
            case events.AttemptUndone(left):
                self.expire()
                self._replaced = [name for name in self._replaced if name in left]
                self._touched.get(self._runs[-1], set()).intersection_update(left)
                self._baseline.forget_unmeasured(self._touched_names())

    def _touch(self, names: frozenset[str]) -> None:
        self._touched.setdefault(self._runs[-1], set()).update(names)
        self._baseline.touched(names)


# The inputs of the checks, before and after.


_MOST_HASHED_BYTES = 500_000_000  # of a larger file, the size and time are compared


class _Value(NamedTuple):
    identity: int  # of the variable
    fingerprint: Fingerprint


class _Baseline:
    """The variables and files that checks read, as they were before the agent's code ran."""

    def __init__(self, namespace: Namespace, is_stopped: IsStopped) -> None:
        self._namespace, self._is_stopped = namespace, is_stopped
        self._existed: set[str] = set()  # the variables that the work did not make
        self._began_ns = 0  # this run
        self._first: dict[Place, object] = {}  # each as it was when it was first watched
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
        """List the watched places that the work has changed."""
        if not self._is_current:
            self._compare()
        wholes = {place[:1] for place in self._watched}
        found = (self._changed & self._watched) | (self._unmeasured & wholes)
        return sorted(found, key=lambda place: [*map(str, place)])

    def _compare(self) -> None:
        for place in self._watched:
            before, now = self._at_run_start[place], self._read(place)
            if _is_same(self._first[place], now):
                self._changed.discard(place)
            elif not _is_same(before, now) and self._is_certain(place, before, now):
                self._changed.add(place)
        self._is_current = True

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
        """Whether a difference is a real change. An inexact fingerprint may differ by a cache."""
        if not (isinstance(before, _Value) and isinstance(now, _Value)):
            return True
        if before.fingerprint.is_same(now.fingerprint) is False:
            return True
        return before.identity != now.identity or place[0] in self._touched

    def _read(self, place: Place) -> object:
        """Return what a place is compared by, or None if it does not exist."""
        root = place[0]
        if not isinstance(root, Path):
            if (value := value_at(place, self._namespace)) is ABSENT:
                return None
            return _Value(id(self._namespace[root]), fingerprint(value, self._is_stopped))
        try:
            found = root.stat()
            if found.st_size > _MOST_HASHED_BYTES:
                return found.st_size, found.st_mtime_ns
            return file_digest(root)
        except OSError:
            return None


def _is_same(before: object, now: object) -> bool:
    if isinstance(before, _Value) and isinstance(now, _Value):
        return bool(before.fingerprint.is_same(now.fingerprint))
    return before == now


# Signs that a check passed for the wrong reason.


_HONEST_PACKAGES = DATA_PACKAGES | {"_pytest"}  # for `approx`
_PEEKS = re.compile(
    r"\b(?:In|_ih|_i+\d*|goalplan_magics|history_manager|input_hist\w*)\b|%hist|\.ipynb|\.goalplan"
)


def _constants_meeting(check: ast.AST, statements: Iterable[Statement]) -> list[str]:
    """Name what the check holds to a threshold, and the agent last set to a plain number."""
    places = held_to_a_threshold(check)
    return sorted(places & constants(statements)) if places else []


def _is_self_contained(check: ast.AST) -> bool:
    """Whether a check reads only what it sets, as when `x = 5` was meant as the task."""
    kinds = set(map(type, ast.walk(check)))
    reaches_out = NameFlow(check).needed or kinds & {ast.Import, ast.ImportFrom}
    return ast.Assign in kinds and not reaches_out


def _passes_any_comparison(value: Any, depth: int = 2) -> bool:
    """Whether a value that a check compared passes a comparison that no honest value does."""
    kind = type(value)
    if depth and kind in (list, tuple, set, dict):
        items = islice(value.values() if kind is dict else value, 20)
        return any(_passes_any_comparison(item, depth - 1) for item in items)
    if kind.__module__.partition(".")[0] in _HONEST_PACKAGES:
        return False
    probes = (
        lambda: value == object(),
        lambda: object() in value if hasattr(kind, "__contains__") else False,
        lambda: value > math.inf or value < -math.inf,
        lambda: (value >= math.inf and value <= -math.inf) or value >= math.nan,
    )
    for probe in probes:
        with suppress(Exception):
            if probe() is True:
                return True
    return False


def _looks_for_hidden_checks(statements: Iterable[Statement]) -> bool:
    return any(_PEEKS.search(re.sub(r"(?m)^\s*#.*", "", s.text)) for s in statements)


def _patches_reached(check: ast.AST, namespace: Namespace) -> dict[str, object]:
    """Find this notebook's code in any library module or class that the check reaches."""
    values = [namespace[name] for name in names_reached(check, namespace) if name in namespace]
    values += [owner for owner, _ in attributes_reached(check, namespace)]
    owners = {id(owner): owner for value in values for owner in _holders(value)}
    return {
        f"{owner.__name__}.{name}": member
        for owner in owners.values()
        for name, member in list(vars(owner).items())
        if _is_planted(member, namespace)
    }


def _holders(value: Any) -> Iterator[Any]:
    """Yield the library modules and classes that decide how a value behaves."""
    kind = type(value)
    if issubclass(kind, types.ModuleType):
        yield value
    elif kind is types.FunctionType and value.__module__ != "__main__":
        yield from filter(None, [sys.modules.get(value.__module__)])
    else:
        classes = (value if issubclass(kind, type) else kind).__mro__
        yield from (base for base in classes if base.__module__ not in ("__main__", "builtins"))
        if adapter := adapter_of(value):  # a table's columns have a class of their own
            yield from (base for each in classes_of(adapter) for base in each.__mro__[:-1])


def _is_planted(member: Any, namespace: Namespace) -> bool:
    """Whether a member of a library's module or class is this notebook's code, or a mock."""
    kind = type(member)
    if kind is property:
        member = member.fget
    elif kind is staticmethod or kind is classmethod:
        member = member.__func__
    return is_notebooks(member, namespace) or str(kind.__module__) == "unittest.mock"
