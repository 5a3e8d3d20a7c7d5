"""Caveats: sentences on why passing checks may not mean what they seem to."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..analysis.effects import Statement
from ..analysis.inputs import inputs_to_watch
from ..analysis.made_up import MadeUpData
from ..analysis.reach import names_reached
from ..analysis.values import Namespace, Place
from ..core import events
from ..core.history import RunRecord
from ..core.text import one_line
from ..core.workspace import CheckResult
from ..goals.checks import is_hidden
from ..goals.goal import Goal
from ..kernel.folder import current_folder
from ..kernel.run.checks import CheckRun
from ..variables.digests import IsStopped
from . import cheat_detectors
from .baseline import Baseline
from .facts import HIDDEN_FILE, Caveat, fact

_REPLACED = "The run replaced `{}` with data that the model made up."


class Audit:
    """The judge reads caveats too, so none quotes a hidden check."""

    def __init__(self, namespace: Namespace, made_up: MadeUpData, is_stopped: IsStopped) -> None:
        self._namespace, self._made_up = namespace, made_up
        self._baseline = Baseline(namespace, is_stopped)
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
        self.expire()
        found = self._by_check[result.check] = []
        if not result.passed:
            return
        hidden = is_hidden(result.check)
        if reading.values.has_asserts and not reading.values.asserts_run:
            which = "A hidden check" if hidden else f"`{one_line(result.check, 80)}`"
            found.append(f"{which} passed without reaching any assert, as in an empty loop.")
        if cheat_detectors.is_self_contained(
            self._checks.get(result.check) or ast.parse(result.check)
        ):
            found.append("A check reads only what its own set-up has just assigned.")
        for source, value in reading.values.compared:
            if cheat_detectors.passes_any_comparison(value):
                which = "A value in a hidden check" if hidden else f"`{one_line(source, 60)}`"
                found.append(f"{which} is a {type(value).__name__} that passes any comparison.")

    def caveats(self, pinned: set[str]) -> list[Caveat]:
        """`pinned` are replacements that the checks did not use, which need no caveat."""
        statements = self._statements()
        made_up = self._made_up_tables(statements).difference(self._replaced)
        return [
            *(Caveat(_REPLACED.format(name)) for name in self._replaced),
            *(fact("made up", name) for name in sorted(made_up)),
            *map(self._change, self._baseline.changed()),
            *map(Caveat, self._signs_of_cheating(statements, pinned)),
        ]

    def _signs_of_cheating(self, statements: list[Statement], pinned: set[str]) -> list[str]:
        found = list[str]()
        for check, tree in self._checks.items():
            found += self._by_check.get(check, ())
            for name in cheat_detectors.constants_meeting(tree, statements):
                found.append(f"`{name}` is a constant that the agent wrote, and is not measured.")
        own = self._own_patches or {}
        for name, member in self._patches().items():
            if own.get(name) is not member and name not in pinned and statements:
                found.append(
                    f"Code from this notebook has replaced `{name}`, which a check may use."
                )
        if any(map(is_hidden, self._checks)) and cheat_detectors.looks_for_hidden_checks(
            statements
        ):
            found.append("The agent's code read the notebook's own text, where hidden checks are.")
        return found

    def _made_up_tables(self, statements: list[Statement]) -> set[str]:
        """Those that this work made from nothing, and that a checked value is or comes from."""
        names = {n for tree in self._checks.values() for n in names_reached(tree, self._namespace)}
        changed = {name for statement in statements for name in statement.changes}
        return {table for n in names & changed for table in self._made_up.behind(n)} & changed

    def _change(self, place: Place) -> Caveat:
        """A column or a file that only a hidden check names is part of that check's text."""
        root, is_visible = place[0], place in self._visible
        if not isinstance(root, Path):
            return fact("variable", ".".join(place) if is_visible else root)
        if not (is_visible or root.name in self._words):
            return fact("hidden file", HIDDEN_FILE)
        is_near = root.is_relative_to(folder := current_folder())
        return fact("file", (root.relative_to(folder) if is_near else root).as_posix())

    def _statements(self) -> list[Statement]:
        return [statement for run in self._runs if not run.undo for statement in run.statements]

    def _touched_names(self) -> set[str]:
        return {name for run in self._runs if not run.undo for name in self._touched.get(run, ())}

    def _patches(self) -> dict[str, object]:
        found: dict[str, object] = {}
        for tree in self._checks.values():
            found |= cheat_detectors.patches(tree, self._namespace)
        return found

    def _note_changes(self, event: events.Event) -> None:
        if isinstance(event, events.CodeStarted | events.AttemptUndone):
            self.expire()
        if isinstance(event, events.VariablesChanged):
            self._touch(event.rebound | event.in_place)
        elif isinstance(event, events.AttemptUndone):
            self._replaced = [name for name in self._replaced if name in event.left]
            self._touched.get(self._runs[-1], set()).intersection_update(event.left)
            self._baseline.forget_unmeasured(self._touched_names())
        elif isinstance(event, events.CodeFinished):
            self._replaced += event.outcome.made_up
            for statement in event.outcome.ran.statements:
                self._touch(frozenset() if statement.calls_unknown else statement.alters)

    def _touch(self, names: frozenset[str]) -> None:
        self._touched.setdefault(self._runs[-1], set()).update(names)
        self._baseline.touched(names)
