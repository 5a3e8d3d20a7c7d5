"""Putting the variables back as they were before a run."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from .checkpoint import ABSENT, Checkpoint, Saved, is_users
from .mutables import digest_of_items


@dataclass(frozen=True)
class Restored:
    restored: list[str]
    removed: list[str]
    not_restored: dict[str, str]  # by name, with the reason
    in_place: list[str]  # every name for an object whose contents were put back


class Undo:
    """What is left of a checkpoint once its run has ended: only what the run changed."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        checkpoint.note_bindings()
        self._namespace, self._survey = checkpoint.namespace, checkpoint.survey
        self.unprotected = checkpoint.unprotected
        self._is_users = partial(is_users, checkpoint.hidden)
        self._bindings = {
            name: old
            for name, old in checkpoint.bindings.items()
            if old is not self._namespace.get(name, ABSENT)
        }
        digests = {key: saved.part.digest() for key, saved in checkpoint.saved.items()}
        for key, saved in checkpoint.saved.items():
            saved.touched |= digests[key] is None or digests[key] != saved.digest
        self._parts: dict[str, list[Saved]] = {}
        for name, (value, parts) in checkpoint.copied.items():
            if any(saved.touched for saved in parts):
                self._bindings[name], self._parts[name] = value, parts
        needed = {id(saved) for parts in self._parts.values() for saved in parts}
        self._saved = [saved for saved in checkpoint.saved.values() if id(saved) in needed]
        self._unseen: set[str] = set()  # variables whose mark does not cover all of their contents
        self._marks = {name: self._mark(name, digests) for name in self._bindings}

    @property
    def has_changes(self) -> bool:
        return bool(self._bindings)

    def changed_since(self, written_since: set[str]) -> list[str]:
        """The variables that undo would put back and that have changed again since the run."""
        suspects = written_since & self._unseen
        digests = {id(saved.part.value): saved.part.digest() for saved in self._saved}
        return [
            name
            for name, mark in self._marks.items()
            if name in suspects or self._mark(name, digests) != mark
        ]

    def apply(self) -> Restored:
        not_restored = dict(self.unprotected)
        # Newest first: of two views on one array, the older copy is from before any change.
        for saved in reversed(self._saved):
            try:
                saved.part.kind.restore(saved.part.value, saved.copy)
            except Exception as error:
                for name, parts in self._parts.items():
                    if self._bindings[name] is saved.part.value:
                        self._bindings[name] = saved.copy
                    elif saved.touched and any(part is saved for part in parts):
                        not_restored[name] = f"an object in it cannot be put back: {error}"
        for name, old in self._bindings.items():
            if old is ABSENT:
                self._namespace.pop(name, None)
            else:
                self._namespace[name] = old
        restored = [name for name, old in self._bindings.items() if old is not ABSENT]
        removed = [name for name, old in self._bindings.items() if old is ABSENT]
        changed = {id(saved.part.value) for saved in self._saved if saved.touched}
        in_place = [
            name
            for name, value in self._namespace.items()
            if id(value) in changed and self._is_users(name, value)
        ]
        return Restored(restored, removed, not_restored, [*{*in_place, *self._parts}])

    def _mark(self, name: str, digests: dict[int, int | None]) -> int:
        """A number that changes with the variable, and keeps none of the run's objects alive."""
        value: Any = self._namespace.get(name, ABSENT)
        found = self._survey(value)
        if found.too_large or found.opaque:
            self._unseen.add(name)
        now = [digests[key] if key in digests else p.digest() for key, p in found.parts.items()]
        old = [digests[id(saved.part.value)] for saved in self._parts.get(name, ())]
        items = tuple.__iter__(value) if issubclass(type(value), tuple) else ()
        return hash((digest_of_items([value, *items]), *now, *old))
