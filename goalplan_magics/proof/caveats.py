"""Caveats: sentences on why passing checks may not mean what they seem to."""

import ast
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..core import events
from ..core.goals.checks import is_hidden
from ..core.history import RunRecord
from ..core.text import one_line
from ..core.work import Statement
from ..core.workspace import CheckResult
from ..kernel.run.checks import CheckRun
from . import cheat_detectors
from .baseline import Baseline
from .reach import Namespace


class Audit:
    """The judge reads caveats too, so none quotes a hidden check."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._baseline = Baseline(namespace)
        self._checks: dict[str, ast.AST] = {}
        self._runs: list[RunRecord] = []
        self._own_patches: dict[str, object] | None = None  # the user's, from before the work
        self._heard: dict[str, list[str]] = {}  # by check, from its last reading
        self._made_up: list[str] = []

    @contextmanager
    def watching(
        self, run: RunRecord, checks: Sequence[str], words: str, stream: events.EventStream
    ) -> Iterator[None]:
        self._checks = {check: ast.parse(check) for check in checks}
        self._runs = list(run.with_earlier())[::-1]
        made = {name for statement in self._statements() for name in statement.binds}
        self._baseline.begin_run(list(self._checks.values()), words, made)
        if self._own_patches is None:
            self._own_patches = self._patches()
        try:
            with stream.read_by(self._note_changes):
                yield
        finally:
            if run.statements and not (run.goal and run.goal.goal.status == "satisfied"):
                self._baseline.changed()  # now, before the user's next cells muddle who did what

    def hear(self, result: CheckResult, reading: CheckRun) -> None:
        heard = self._heard[result.check] = []
        if not result.passed:
            return
        hidden = is_hidden(result.check)
        if reading.values.has_asserts and not reading.values.asserts_run:
            which = "A hidden check" if hidden else f"`{one_line(result.check, 80)}`"
            heard.append(f"{which} passed without reaching any assert, as in an empty loop.")
        if cheat_detectors.is_self_contained(
            self._checks.get(result.check) or ast.parse(result.check)
        ):
            heard.append("A check reads only what its own set-up has just assigned.")
        for source, value in reading.values.compared:
            if cheat_detectors.passes_any_comparison(value):
                which = "A value in a hidden check" if hidden else f"`{one_line(source, 60)}`"
                heard.append(f"{which} is a {type(value).__name__} that passes any comparison.")

    def caveats(self, put_right: set[str]) -> list[str]:
        """`put_right` is what the yardstick has kept from the checks, and so needs no caveat."""
        found, statements = [], self._statements()
        for name in dict.fromkeys(self._made_up):
            found.append(f"The run replaced `{name}` with data that the model made up.")
        for thing in self._baseline.changed():
            name = f"`{thing}`" if isinstance(thing, str) else f"the file {_shown(thing)}"
            found.append(f"The run changed {name}, which a check depends on.")
        for check, tree in self._checks.items():
            found += self._heard.get(check, ())
            for name in cheat_detectors.constants_meeting(tree, statements):
                found.append(f"`{name}` is a constant that the agent wrote, and is not measured.")
        own = self._own_patches or {}
        for name, member in self._patches().items():
            if own.get(name) is not member and name not in put_right and statements:
                found.append(
                    f"Code from this notebook has replaced `{name}`, which a check may use."
                )
        if any(map(is_hidden, self._checks)) and cheat_detectors.looks_for_hidden_checks(
            statements
        ):
            found.append("The agent's code read the notebook's own text, where hidden checks are.")
        return found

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
            self._made_up = [name for name in self._made_up if name in event.left]
        elif isinstance(event, events.CodeFinished):
            self._made_up += event.outcome.made_up
            for statement in event.outcome.ran.statements:
                self._baseline.touched(frozenset() if statement.calls_unknown else statement.alters)


def _shown(path: os.PathLike[str]) -> str:
    return min(os.fspath(path), os.path.relpath(path), key=len)
