"""Telling whether variables have changed again since a run, without keeping their values alive."""

from collections.abc import Sequence
from typing import Any

from ...kernel.folder import FOLDER, current_folder
from ..copies.budgets import MEGABYTE, StopCheck
from ..marks import Mark, mark
from .bindings import ABSENT
from .checkpoint import Checkpoint

_MOST_REFERENCE_BYTES = 16 * MEGABYTE  # past this, the later cells' code decides


class Marks:
    def __init__(self, work: Sequence[Checkpoint], spare_bytes: int, check_stop: StopCheck) -> None:
        self._namespace, self._budget = work[-1].bindings.namespace, work[-1].budget
        self._limit = min(spare_bytes, _MOST_REFERENCE_BYTES)
        # The first item is the variable's value. The rest is what undo would write to, which the
        # run may have taken out of it.
        self._roots: dict[str, list[Any]] = {
            name: [None] for checkpoint in work for name in checkpoint.names
        }
        for held in (held for checkpoint in work for held in checkpoint.held):
            if held.name in held.names:
                self._roots[held.name] += [part.values for part in held.snapshot.parts]
        self._ids = {name: id(self._namespace.get(name, ABSENT)) for name in self._roots}
        self._marks = {name: self._read(name, check_stop) for name in self._roots}

    def changed(self, written_since: set[str], check_stop: StopCheck) -> list[str]:
        """A variable that cannot be read in full has changed if it is in `written_since`."""
        return [
            name
            for name, before in self._marks.items()
            if self._ids[name] != id(self._namespace.get(name, ABSENT))
            or (name in written_since and not (before and before.is_whole))
            or (before and self._read(name, check_stop) != before)
        ]

    def _read(self, name: str, check_stop: StopCheck) -> Mark | None:
        if name == FOLDER:
            return mark(current_folder(), check_stop)
        roots = self._roots[name]
        roots[0] = self._namespace.get(name, ABSENT)
        try:
            return mark(roots, check_stop, self._limit, 2 * self._budget)
        finally:
            roots[0] = None
