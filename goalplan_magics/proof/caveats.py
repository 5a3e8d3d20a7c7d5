"""Caveats: sentences on why passing checks may not mean what they seem to."""

import ast
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..analysis.effects import Statement
from ..analysis.made_up import MadeUpData
from ..analysis.reach import names_reached
from ..analysis.values import Namespace, Place
from ..core import events
from ..core.history import RunRecord
from ..core.text import one_line
from ..core.workspace import CheckResult
from ..goals.checks import is_hidden
from ..kernel.run.checks import CheckRun
from . import cheat_detectors
from .baseline import Baseline


class Audit:
    """The judge reads caveats too, so none quotes a hidden check."""

    def __init__(self, namespace: Namespace, made_up: MadeUpData) -> None:
        self._namespace, self._made_up = namespace, made_up
        self._baseline = Baseline(namespace)
        self._checks: dict[str, ast.AST] = {}
        self._runs: list[RunRecord] = []
        self._own_patches: dict[str, object] | None = None  # the user's, from before the work
        self._by_check: dict[str, list[str]] = {}  # caveats from each check's last reading
        self._replaced: list[str] = []  # tables, with made-up rows

    @contextmanager
    def watching(
        self, run: RunRecord, checks: Sequence[str], words: str, stream: events.EventStream
    ) -> Iterator[None]:
        self._checks = {check: ast.parse(check) for check in checks}
        self._runs = list(run.with_earlier())[::-1]
        made = {name for statement in self._statements() for name in statement.binds}
        self._baseline.begin_run(self._checks, words, made)
        if self._own_patches is None:
            self._own_patches = self._patches()
        try:
            with stream.read_by(self._note_changes):
                yield
        finally:
            if run.statements and not (run.goal and run.goal.goal.status == "satisfied"):
                self._baseline.note_changes()  # before the user's next cells add their own

    def note_reading(self, result: CheckResult, reading: CheckRun) -> None:
        found = self._by_check[result.check] = []
        if not self._statements():
            self._baseline.passed_at_first[result.check] = result.passed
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

    def caveats(self, pinned: set[str]) -> list[str]:
        """`pinned` are replacements that the checks did not use, which need no caveat."""
        found, statements = [], self._statements()
        replaced = [name for name in self._replaced if name not in self._made_up.lookups]
        for name in dict.fromkeys(replaced):
            found.append(f"The run replaced `{name}` with data that the model made up.")
        for name in sorted(self._generated(statements).difference(replaced)):
            found.append(f"A check rests on `{name}`, whose rows the model made up.")
        for place in self._baseline.tampered_with([statement.text for statement in statements]):
            found.append(f"The run changed {self._shown(place)}, which a check depends on.")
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

    def _generated(self, statements: list[Statement]) -> set[str]:
        """New tables of generated rows, from which all of a checked value comes."""
        names = {n for tree in self._checks.values() for n in names_reached(tree, self._namespace)}
        names &= {name for statement in statements for name in statement.changes}
        made = list(filter(None, map(self._made_up.invention, names)))
        # With no data at hand or missing, a table of squares is simply what was asked for.
        is_about_data = made and (
            any(each.failed_with(FileNotFoundError) for run in self._runs for each in run.failures)
            or self._made_up.real_tables(" ".join(map(str, self._namespace)))
        )
        return {table for each in made if each.is_random or is_about_data for table in each.tables}

    def _shown(self, place: Place) -> str:
        name, *keys = place
        if isinstance(name, Path):
            return f"the file {min(str(name), os.path.relpath(name), key=len)}"
        return (
            f"`{'.'.join(place)}`" if keys and self._is_in_visible_check(keys[-1]) else f"`{name}`"
        )

    def _is_in_visible_check(self, key: str) -> bool:
        return any(key in check for check in self._checks if not is_hidden(check))

    def _statements(self) -> list[Statement]:
        return [statement for run in self._runs if not run.undo for statement in run.statements]

    def _patches(self) -> dict[str, object]:
        found: dict[str, object] = {}
        for tree in self._checks.values():
            found |= cheat_detectors.patches(tree, self._namespace)
        return found

    def _note_changes(self, event: events.Event) -> None:
        if isinstance(event, events.VariablesChanged):
            self._baseline.touched(event.rebound | event.in_place)
        elif isinstance(event, events.AttemptUndone):
            self._replaced = [name for name in self._replaced if name in event.left]
        elif isinstance(event, events.CodeFinished):
            self._replaced += event.outcome.made_up
            for statement in event.outcome.ran.statements:
                self._baseline.touched(frozenset() if statement.calls_unknown else statement.alters)
