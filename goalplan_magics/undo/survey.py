"""Finding the objects that can change inside a variable, and what a copy of them would take."""

import types
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .mutables import Mutable, Table, mutable_kind

_BOOKKEEPING_BYTES = 400  # for each object copied, which is most of the cost of a small one
_NOT_DATA = (
    type, types.NoneType, types.ModuleType, types.FunctionType, types.BuiltinFunctionType,
)  # fmt: skip


class Part(NamedTuple):
    value: Any
    kind: Mutable
    size: int

    def digest(self) -> int | None:
        try:
            return self.kind.digest(self.value)
        except Exception:  # an exotic column type must not end the run
            return None


@dataclass
class Survey:
    parts: dict[int, Part] = field(default_factory=dict)  # by id; empty when too large
    size: int = 0
    too_large: bool = False
    opaque: str = ""  # the type of an object in it that may change, and that we cannot copy


def survey(value: object, limit: int, *, tables: bool = True) -> Survey:
    """Follows containers to any depth, and gives up as soon as the size passes `limit`.

    Without `tables`, each counts as too large: even a small one takes milliseconds to read.
    """
    found = Survey()
    try:
        _walk(value, limit, found, tables)
    except Exception:
        return Survey(opaque=type(value).__name__)
    return Survey(size=found.size, too_large=True) if found.size > limit else found


def _walk(root: object, limit: int, found: Survey, tables: bool) -> None:
    waiting: list[Collection[Any]] = [[root]]
    handlers: dict[type, Mutable | None] = {}  # for containers; tuples have none
    known: set[type] = set()
    tuples: set[int] = set()
    while waiting:
        items = waiting.pop()
        kinds = set(map(type, items))
        for kind in kinds - known:
            known.add(kind)
            if (handler := mutable_kind(kind)) or issubclass(kind, tuple):
                handlers[kind] = handler
            elif _may_change(kind):
                found.opaque = kind.__name__
        if kinds.isdisjoint(handlers):
            continue
        for item in items:
            if type(item) not in handlers or id(item) in found.parts or id(item) in tuples:
                continue
            if (handler := handlers[type(item)]) is None:
                tuples.add(id(item))
                waiting.append(list(tuple.__iter__(item)))
                continue
            size = limit if isinstance(handler, Table) and not tables else handler.size(item)
            part = found.parts[id(item)] = Part(item, handler, size + _BOOKKEEPING_BYTES)
            found.size += part.size
            if found.size > limit:
                return
            waiting += handler.contents(item)


def _may_change(kind: type) -> bool:
    """A type with a hash of its own, such as a number, a date or a path, is a fixed value."""
    if issubclass(kind, _NOT_DATA):
        return False
    own = [vars(base) for base in kind.__mro__[:-1]]
    own_hash = next((space["__hash__"] for space in own if "__hash__" in space), None)
    return own_hash is None or any("__setitem__" in space for space in own)
