"""What a piece of code changed and what undo put back, as values and in words."""

import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from ..analysis.effects import Outside
from ..core.text import one_line
from ..introspection.objects import is_exactly
from ..tables import shape_of
from .budgets import LOW_MEMORY, TOO_LARGE

Extent = dict[str, str]  # by unit, as in {"rows": "1,000"}
FREED_FOR_MEMORY = (
    "Memory is short, so undo has let go of its copies. "
    "Earlier changes to large variables can no longer be undone."
)

_MOST_NAMES = 8
_CONTAINERS = (list, tuple, dict, set, frozenset, deque, OrderedDict, defaultdict, Counter)
_OUTSIDE = "Files and other effects outside the variables stay as they are."
_CUT_SHORT = "An earlier run of this work stays in place, as its copies were freed."


def extent(value: Any) -> Extent:
    """Give a value's size. Only known types have one, as `len` may be the user's code."""
    kind = type(value)
    if any(kind is container for container in _CONTAINERS):
        return {"items": f"{len(value):,}"}
    if shape := shape_of(value):
        return {unit: f"{n:,}" for unit, n in zip(("rows", "columns"), shape, strict=False)}
    return {"shape": str(value.shape)} if is_exactly(kind, "numpy.ndarray") else {}


@dataclass
class Changes:
    """What one piece of code did to the variables. Its text is the line shown after the piece."""

    resized: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    imported: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    rebound: set[str] = field(default_factory=set)
    in_place: set[str] = field(default_factory=set)
    unsure: set[str] = field(default_factory=set)

    def add_new(self, name: str, value: object) -> None:
        (self.imported if type(value) is types.ModuleType else self.new).append(name)

    def add_changed(self, name: str, before: Extent, after: Extent) -> None:
        moves = [
            f"{before[unit]} → {now} {unit}".removesuffix(" shape")
            for unit, now in after.items()
            if before.get(unit, now) != now
        ]
        if moves and len(self.resized) < _MOST_NAMES:
            self.resized.append(f"{one_line(name, 60)} {', '.join(moves)}")
        else:
            self.changed.append(name)

    def __str__(self) -> str:
        groups = {
            "changed": self.changed,
            "new": self.new,
            "imported": self.imported,
            "deleted": self.deleted,
        }
        named = [f"{word}: {listed(names)}" for word, names in groups.items() if names]
        return " · ".join([*self.resized, *named])


@dataclass
class Restored:
    """What an undo put back, and what it could not."""

    restored: list[str] = field(default_factory=list)  # and compared with what was saved
    removed: list[str] = field(default_factory=list)
    in_place: list[str] = field(default_factory=list)  # every name for what was put back in place
    still_changed: dict[str, str] = field(default_factory=dict)  # by name, with the reason
    unknown: dict[str, str] = field(default_factory=dict)  # the same, where nothing can be seen
    is_cut_short: bool = False  # an earlier run of the same work could not be undone

    @property
    def is_complete(self) -> bool:
        return not (self.still_changed or self.unknown or self.is_cut_short)


def combined(results: Sequence[Restored]) -> Restored:
    """Sum up undos of several runs, oldest first. What an earlier run made is simply gone."""
    whole = Restored()
    for result in results:
        gone = set(whole.removed)
        whole.removed += [name for name in result.removed if name not in gone.union(whole.restored)]
        whole.restored += [name for name in result.restored if name not in gone]
        whole.still_changed |= {n: why for n, why in result.still_changed.items() if n not in gone}
        whole.unknown |= {name: why for name, why in result.unknown.items() if name not in gone}
    whole.restored = [n for n in dict.fromkeys(whole.restored) if n not in whole.still_changed]
    whole.unknown = {n: why for n, why in whole.unknown.items() if n not in whole.still_changed}
    return whole


# Words


def listed(names: Collection[str], most: int = _MOST_NAMES) -> str:
    """Join names with commas, and count those past the first `most`."""
    shown = ", ".join(one_line(name, 60) for name in islice(names, most))
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def no_room(reasons: dict[str, str], megabytes: int) -> list[str]:
    """Warn of the variables that undo cannot protect from the next piece of code."""
    sentences = {
        TOO_LARGE: "Too large for undo to copy: {names} (GoalPlan.undo_memory is {limit:,} MB). "
        "If this code changes that in place, the change cannot be undone.",
        LOW_MEMORY: "Memory is short, so undo gives way and keeps no copy of {names}. "
        "If this code changes that, the change cannot be undone.",
    }
    return [
        sentences[reason].format(names=listed(sorted(names)), limit=megabytes)
        for reason, names in _by_reason(reasons).items()
    ]


def later_changes(names: list[str]) -> str:
    return f"You have changed {listed(names)} since the run. Undo would discard those changes too."


def undo_note(undone: Restored) -> str:
    """Tell the model that its work was undone."""
    opening = "The user undid the last run, in part."
    if undone.is_complete:
        opening = "The user undid the last run: variables are as they were before its code ran."
    return "\n".join([opening, what_is_back(undone), *what_is_not_back(undone), _OUTSIDE])


def what_is_back(undone: Restored) -> str:
    groups = {"Restored": undone.restored, "Removed": undone.removed}
    return " ".join(f"{word}: {listed(names)}." for word, names in groups.items() if names)


def what_is_not_back(undone: Restored) -> list[str]:
    groups = {
        "Still changed": undone.still_changed,
        "Not restored, if the run changed them in place": undone.unknown,
    }
    lines = [f"{words}: {_with_reasons(reasons)}." for words, reasons in groups.items() if reasons]
    return [*lines, _CUT_SHORT] if undone.is_cut_short else lines


def what_stays(outside: Outside) -> str:
    """Say what undone code did outside the kernel. Empty if it is known to have done nothing."""
    sentences = []
    if outside.is_seen:
        sentences.append(f"Not undone: the run {outside.in_words}.")
    if outside.unproven:
        what = "What else these did" if outside.is_seen else "What these did"
        calls = listed(outside.unproven, 5)
        sentences.append(f"{what} outside the kernel is not checked, and stays: {calls}.")
    return " ".join(sentences)


def _with_reasons(reasons: dict[str, str]) -> str:
    return "; ".join(
        f"{listed(names, 50)} ({one_line(why, 120)})" for why, names in _by_reason(reasons).items()
    )


def _by_reason(reasons: dict[str, str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        found.setdefault(reason, []).append(name)
    return found
