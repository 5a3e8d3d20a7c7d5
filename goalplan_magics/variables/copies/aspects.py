"""The sides of Python's own objects: items, attributes, slots, classes and functions."""

import contextlib
import gc
import types
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from .budgets import MemoryBudget, StopCheck
from .saved import BATCH_BYTES, REFERENCE_BYTES, Aspect, Saved, mark_of

UNSET: Any = object()
_WRITTEN_BY_READING = ("__slotnames__", "__annotations__", "__annotations_cache__")


def _collection(base: Any, fill: str, *, ordered: bool = True, exact: bool = False) -> Aspect:
    def write(value: Any, items: list[Any]) -> None:
        base.clear(value)
        getattr(base, fill)(value, items)

    if exact:
        return Aspect((iter,), write, len, ordered=ordered)
    return Aspect((base.__iter__,), write, base.__len__, ordered=ordered)


def _mapping(base: Any, *, exact: bool = False) -> Aspect:
    def write(value: Any, keys: list[Any], items: list[Any]) -> None:
        base.clear(value)
        for key, item in zip(keys, items, strict=True):
            base.__setitem__(value, key, item)

    if exact:
        return Aspect((iter, base.values), write, len)
    return Aspect((base.keys, base.values), write, dict.__len__)


# `len` and `iter` are twice as fast as a base class's methods, but a subclass may replace them.
EXACT: dict[type, Aspect] = {
    dict: _mapping(dict, exact=True),
    list: _collection(list, "extend", exact=True),
}
ITEMS: dict[type, Aspect] = {
    OrderedDict: _mapping(OrderedDict),
    dict: _mapping(dict),
    list: _collection(list, "extend"),
    set: _collection(set, "update", ordered=False),
    deque: _collection(deque, "extend"),
}


class Links(Saved):
    """Objects that cannot change, and hold others that can."""

    def __init__(self, values: Sequence[Any], budget: MemoryBudget) -> None:
        self.values = values
        sized = issubclass(type(values[0]), tuple | frozenset)
        items = sum(map(object.__sizeof__, values)) // 8 if sized else 4 * len(values)
        self.size = BATCH_BYTES + REFERENCE_BYTES * (len(values) + items)
        budget.take(self.size)

    def children(self) -> Iterable[Any]:
        return [gc.get_referents(*self.values)]

    def changed(self, check_stop: StopCheck) -> Iterator[Any]:
        return iter(())

    def restore(self, check_stop: StopCheck) -> None:
        """There is nothing to put back."""

    def mark(self, check_stop: StopCheck) -> int:
        return mark_of(gc.get_referents(*self.values))


def links(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    return [Links(values, budget)]


def attributes_of(value: object) -> dict[str, Any]:
    found: dict[str, Any] = object.__getattribute__(value, "__dict__")
    return found


def _write_instance(value: object, state: list[Any]) -> None:
    if type(value) is not state[0]:
        object.__setattr__(value, "__class__", state[0])
    if attributes_of(value) is not state[1]:
        object.__setattr__(value, "__dict__", state[1])


# The dict of attributes is a child, saved as any dict is. Python makes it when first asked for.
INSTANCE = Aspect(
    (lambda value: (type(value), attributes_of(value)),), _write_instance, lambda _: 2, overhead=80
)


def fields(descriptors: Sequence[Any], *, followed: slice = slice(None)) -> Aspect:
    """State behind descriptors, such as slots."""

    def read(value: object) -> Iterator[Any]:
        for descriptor in descriptors:
            try:
                yield descriptor.__get__(value)
            except (AttributeError, ValueError):  # an empty slot, or an empty cell
                yield UNSET

    def write(value: object, state: list[Any]) -> None:
        for descriptor, item in zip(descriptors, state, strict=True):
            if item is not UNSET:
                descriptor.__set__(value, item)
            else:
                with contextlib.suppress(AttributeError):
                    descriptor.__delete__(value)

    return Aspect(
        (read,), write, lambda _: len(descriptors), lambda value: list(read(value))[followed]
    )


CELL = fields([vars(types.CellType)["cell_contents"]])
FUNCTION = fields(
    [
        vars(types.FunctionType)[name]
        for name in ("__code__", "__defaults__", "__kwdefaults__", "__dict__")
    ],
    followed=slice(1, None),
)


def named_attributes(
    ignored: Sequence[str],
    assign: Callable[[Any, str, Any], None],
    remove: Callable[[Any, str], None],
    follow: Callable[[Any], Sequence[Any]] | None = None,
) -> Aspect:
    """Attributes one by one, where some are caches that mere reading fills."""

    def names(value: object) -> list[str]:
        return sorted(name for name in vars(value) if name not in ignored)

    def write(value: object, saved: list[str], items: list[Any]) -> None:
        for name in set(names(value)).difference(saved):
            remove(value, name)
        for name, item in zip(saved, items, strict=True):
            if vars(value).get(name, UNSET) is not item:
                assign(value, name, item)

    return Aspect((names, lambda v: map(vars(v).get, names(v))), write, follow=follow)


def _held_by_class(kind: type) -> list[Any]:
    """Python's own bookkeeping is left out, and so is a library's."""
    private = ("__", "_abc_") if kind.__module__ == "__main__" else "_"
    held = [
        item
        for name, item in vars(kind).items()
        if not name.startswith(private) or type(item) is types.FunctionType
    ]
    return [*held, *kind.__bases__]


CLASS = named_attributes(_WRITTEN_BY_READING, type.__setattr__, type.__delattr__, _held_by_class)
