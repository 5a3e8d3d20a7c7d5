"""Saving tables and their parts, through each library's adapter."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from ...analysis.tables.adapter import Adapter, Contents, Storage
from .aspects import ITEMS, attributes_of, named_attributes
from .budgets import KEPT_CODE_BYTES, TOO_LARGE, MemoryBudget, OverBudget, StopCheck
from .saved import Aspect, Saved, Saver


class Table(Saved):
    def __init__(self, table: Any, contents: Contents) -> None:
        self.values, self.contents, self.size = [table], contents, contents.size

    def children(self) -> Iterable[Any]:
        return [self.contents.children()]

    def changed(self, check_stop: StopCheck) -> Iterator[Any]:
        if self.contents.differs(check_stop):
            yield self.values[0]

    def restore(self, check_stop: StopCheck) -> None:
        self.contents.restore()

    def mark(self, check_stop: StopCheck) -> int:
        return self.contents.mark(check_stop)

    def pin(self) -> None:
        self.contents.pin()

    @property
    def pinned_bytes(self) -> int:
        return self.contents.pinned_bytes()


def savers_for(adapter: Adapter, storage: Storage) -> tuple[Saver, ...]:
    match storage:
        case "contents":
            return partial(_tables, adapter), attributes(adapter)
        case "backed":
            return Aspect((adapter.read_backing,), adapter.write_backing), attributes(adapter)
        case "attributes":
            return (attributes(adapter),)
        case "items":
            return (ITEMS[list],)
    return ()


def attributes(adapter: Adapter) -> Aspect:
    """All attributes but the library's caches, which change when a table is only read."""
    ignored = adapter.internal_attributes

    def held(value: object) -> list[Any]:
        return [item for name, item in attributes_of(value).items() if name not in ignored]

    def assign(value: object, name: str, item: object) -> None:
        attributes_of(value)[name] = item
        adapter.clear_caches(value)

    def remove(value: object, name: str) -> None:
        del attributes_of(value)[name]
        adapter.clear_caches(value)

    return named_attributes(ignored, assign, remove, held)


def _tables(adapter: Adapter, values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    if budget.limit <= KEPT_CODE_BYTES:  # even a small table would slow kept code down
        raise OverBudget(TOO_LARGE)
    found: list[Saved] = list(map(Table, values, adapter.save(values, budget.most_shared)))
    budget.take(sum(table.size for table in found))
    return found
