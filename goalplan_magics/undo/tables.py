"""pandas objects, as the arrays that they are made of.

pandas has no public way to put a table back onto its own memory, which its views share, so this
reads its block manager. If that ever fails, the variable is listed as one that cannot be copied.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from .aspects import attributes_of, named_attributes
from .budgets import KEPT_CODE_BYTES, TOO_LARGE, MemoryBudget, OverBudget, StopCheck
from .buffers import checksum_of
from .saved import Aspect, Saved, mark_of

_BLOCK_BYTES = 500
_CACHES = (
    "_mgr", "_cache", "_item_cache", "_cacher", "_is_copy", "_flags", "_id", "_references",
    "_no_setting_name", "_readonly", "_indexer",
    "cat", "dt", "list", "plot", "sparse", "str", "struct",
)  # fmt: skip


def _held(value: object) -> list[Any]:
    return [item for name, item in attributes_of(value).items() if name not in _CACHES]


def _assign(value: object, name: str, item: object) -> None:
    attributes_of(value)[name] = item
    _clear_caches(value)


def _remove(value: object, name: str) -> None:
    del attributes_of(value)[name]
    _clear_caches(value)


def _clear_caches(value: object) -> None:
    attributes = attributes_of(value)
    for name in ("_cache", "_item_cache"):
        attributes.get(name, {}).clear()
    for name in ("cat", "dt", "sparse", "str"):  # pandas 2 keeps an accessor once it is used
        attributes.pop(name, None)


def _write_backed(value: Any, state: list[Any]) -> None:
    sys.modules["pandas._libs.arrays"].NDArrayBacked.__init__(value, *state)
    _clear_caches(value)


ATTRIBUTES = named_attributes(_CACHES, _assign, _remove, _held)
BACKED = Aspect((lambda value: (value._ndarray, value._dtype),), _write_backed)


class _Block(NamedTuple):
    """Not pandas' own block: holding that would make the code's next write copy the data."""

    kind: Any
    array: Any
    placement: Any
    refs: Any


def _blocks(table: Any) -> list[_Block]:
    return [_Block(type(b), b.values, b.mgr_locs, b.refs) for b in table._mgr.blocks]


class Table(Saved):
    def __init__(self, table: Any, sharers: dict[int, list[Any]]) -> None:
        """`sharers` is for a whole batch, as a table's slices all have the same ones."""
        self.values, self._table = [table], table
        self._blocks, self._axes = _blocks(table), list(table._mgr.axes)
        self._pinned: list[Any] = []
        self._sharers = sharers  # weak references to the blocks that are on the same data now
        for block in self._blocks:
            if id(block.refs) not in sharers:
                sharers[id(block.refs)] = list(block.refs.referenced_blocks)
        self.size = _BLOCK_BYTES * (len(self._blocks) + 2)

    def children(self) -> Iterable[Any]:
        return [[*(block.array for block in self._blocks), *self._axes]]

    def changed(self, check_stop: StopCheck) -> Iterator[Any]:
        now = _blocks(self._table)
        if self._has_other_axes() or not (
            _layout(now) == _layout(self._blocks)
            # Some ways of reading a table merge its blocks.
            or (
                len(now) < len(self._blocks)
                and _columns(now, check_stop) == _columns(self._blocks, check_stop)
            )
        ):
            yield self._table

    def restore(self, check_stop: StopCheck) -> None:
        table = self._table
        if self._has_other_axes() or _layout(_blocks(table)) != _layout(self._blocks):
            blocks, manager = tuple(map(self._rebuilt, self._blocks)), type(table._mgr)
            parts = (blocks, [*self._axes]) if table.ndim == 2 else (*blocks, *self._axes)
            _assign(table, "_mgr", manager(*parts))
        _clear_caches(table)

    def mark(self) -> int:
        return hash((mark_of(self._axes), *_layout(self._blocks)))

    def pin(self) -> None:
        """Or a lazy copy, now alone with an array that the table let go of, would write into it."""
        in_use = {id(block.values) for block in self._table._mgr.blocks}
        self._pinned = [self._rebuilt(b) for b in self._blocks if id(b.array) not in in_use]

    @property
    def pinned_bytes(self) -> int:
        return sum(int(block.values.nbytes) for block in self._pinned)

    def part_from_lazy_copies(self, rewritten: set[int]) -> None:
        """Tables made from this one since then are copies to the user, and keep their values."""
        pandas = sys.modules["pandas"]
        if pandas.__version__.startswith("2.") and pandas.options.mode.copy_on_write is not True:
            return
        for block in self._blocks:
            array = block.array
            parts = [
                array,
                getattr(array, "_ndarray", None),
                *getattr(array, "__dict__", {}).values(),
            ]
            if rewritten.isdisjoint(map(id, parts)):
                continue
            earlier = (ref() for ref in self._sharers[id(block.refs)])
            known = {*map(id, self._table._mgr.blocks), *map(id, earlier)}
            for sharer in [ref() for ref in block.refs.referenced_blocks]:
                if sharer is None or id(sharer) in known:
                    continue
                if isinstance(sharer, pandas.Index):
                    if "_data" in attributes_of(sharer):
                        _assign(sharer, "_data", sharer._data.copy())
                else:
                    sharer.values = sharer.values.copy()

    def _has_other_axes(self) -> bool:
        return list(map(id, self._table._mgr.axes)) != list(map(id, self._axes))

    def _rebuilt(self, block: _Block) -> Any:
        return block.kind(block.array, block.placement, len(self._axes), block.refs)


def tables(values: Sequence[Any], budget: MemoryBudget) -> list[Saved]:
    if budget.limit <= KEPT_CODE_BYTES:  # even a small table takes too long to read for that
        raise OverBudget(TOO_LARGE)
    sharers: dict[int, list[Any]] = {}
    found: list[Saved] = [Table(value, sharers) for value in values]
    budget.take(sum(table.size for table in found))
    return found


def _layout(blocks: list[_Block]) -> list[tuple[int, object]]:
    return [(id(block.array), _places(block.placement)) for block in blocks]


def _places(placement: Any) -> object:
    """A Series has a place for each row, so a slice is never spelled out."""
    if not placement.is_slice_like:
        return placement.as_array.tobytes()
    span = placement.as_slice
    return span.start, span.stop, span.step


def _columns(blocks: list[_Block], check_stop: StopCheck) -> dict[int, object]:
    found: dict[int, object] = {}
    for block in blocks:
        is_plain = type(block.array) is sys.modules["numpy"].ndarray
        for row, place in enumerate(block.placement):
            check_stop()
            array = block.array
            found[place] = (array.dtype, checksum_of(array[row])) if is_plain else id(array)
    return found
