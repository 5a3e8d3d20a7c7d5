"""What a piece of code did to the variables, in one line."""

import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from ...analysis.tables import shape_of
from ...analysis.tables.classes import is_exactly
from ...core.text import one_line

Extent = dict[str, str]  # by unit, as in {"rows": "1,000"}

_MOST_NAMES = 8
_CONTAINERS = (list, tuple, dict, set, frozenset, deque, OrderedDict, defaultdict, Counter)


def extent(value: Any) -> Extent:
    """Only for types that we know, as `len` and `.shape` may be the user's code."""
    kind = type(value)
    if any(kind is container for container in _CONTAINERS):
        return {"items": f"{len(value):,}"}
    if shape := shape_of(value):
        return {unit: f"{n:,}" for unit, n in zip(("rows", "columns"), shape, strict=False)}
    return {"shape": str(value.shape)} if is_exactly(kind, "numpy.ndarray") else {}


def listed(names: Collection[str], most: int = _MOST_NAMES) -> str:
    shown = ", ".join(one_line(name, 60) for name in islice(names, most))
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


@dataclass
class Changes:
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
