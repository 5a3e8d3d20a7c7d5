"""Saving a pandas table as the arrays that it is made of. All use of pandas' private API is here.

pandas has no public way to put a table back onto its own memory, which its views share, so this
reads its block manager. If that ever fails, the variable is listed as one that cannot be copied.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .adapter import Contents
from .checksums import checksum_of

INTERNAL_ATTRIBUTES = (
    "_mgr", "_cache", "_item_cache", "_cacher", "_is_copy", "_flags", "_id", "_references",
    "_no_setting_name", "_readonly", "_indexer",
    "cat", "dt", "list", "plot", "sparse", "str", "struct",
)  # fmt: skip
_BLOCK_BYTES = 500


def _attributes(value: object) -> dict[str, Any]:
    found: dict[str, Any] = object.__getattribute__(value, "__dict__")
    return found


def clear_caches(value: object) -> None:
    attributes = _attributes(value)
    for name in ("_cache", "_item_cache"):
        attributes.get(name, {}).clear()
    for name in ("cat", "dt", "sparse", "str"):  # pandas 2 keeps an accessor once it is used
        attributes.pop(name, None)


def read_backing(value: Any) -> tuple[object, ...]:
    return value._ndarray, value._dtype


def write_backing(value: Any, backing: list[Any]) -> None:
    sys.modules["pandas._libs.arrays"].NDArrayBacked.__init__(value, *backing)
    clear_caches(value)


def column_arrays(table: Any) -> list[Any]:
    """Read each column's array. The public way makes a Series of each, at 30 times the cost."""
    try:
        if table.ndim == 1:
            return [table._mgr.blocks[0].values]
        found: dict[int, Any] = {}
        for block in table._mgr.blocks:
            rows = block.values if block.values.ndim == 2 else [block.values]
            found.update(zip(block.mgr_locs.as_array.tolist(), rows, strict=True))
        return [found[place] for place in range(table.shape[1])]
    except AttributeError:
        return [table.array] if table.ndim == 1 else [each.array for _, each in table.items()]


class _Block(NamedTuple):
    """Not pandas' own block: holding that would make the code's next write copy the data."""

    kind: Any
    array: Any
    placement: Any
    refs: Any


def _blocks(table: Any) -> list[_Block]:
    return [_Block(type(b), b.values, b.mgr_locs, b.refs) for b in table._mgr.blocks]


class Blocks(Contents):
    def __init__(self, table: Any, sharers: dict[int, list[Any]]) -> None:
        """`sharers` is one dict for a whole batch, as a table's slices all have the same ones."""
        self._table, self._blocks, self._axes = table, _blocks(table), list(table._mgr.axes)
        self._pinned: list[Any] = []
        self._sharers = sharers  # weak references to the blocks that are on the same data now
        for block in self._blocks:
            if id(block.refs) not in sharers:
                sharers[id(block.refs)] = list(block.refs.referenced_blocks)
        self.size = _BLOCK_BYTES * (len(self._blocks) + 2)

    def children(self) -> list[Any]:
        return [*(block.array for block in self._blocks), *self._axes]

    def differs(self, check_stop: Callable[[], None]) -> bool:
        now, saved = _blocks(self._table), self._blocks
        if self._has_other_axes():
            return True
        if _layout(now) == _layout(saved):
            return False
        # Some ways of reading a table merge its blocks.
        return len(now) >= len(saved) or _columns(now, check_stop) != _columns(saved, check_stop)

    def restore(self) -> None:
        table = self._table
        if self._has_other_axes() or _layout(_blocks(table)) != _layout(self._blocks):
            blocks, manager = tuple(map(self._rebuilt, self._blocks)), type(table._mgr)
            parts = (blocks, [*self._axes]) if table.ndim == 2 else (*blocks, *self._axes)
            _attributes(table)["_mgr"] = manager(*parts)
        clear_caches(table)

    def mark(self, check_stop: Callable[[], None]) -> int:
        return hash((*map(id, self._axes), *_layout(self._blocks)))

    def pin(self) -> None:
        """Count as a user of the arrays that the table has dropped.

        Otherwise a lazy copy would be their only user, and would write into them.
        """
        in_use = {id(block.values) for block in self._table._mgr.blocks}
        self._pinned = [self._rebuilt(b) for b in self._blocks if id(b.array) not in in_use]
        self.pinned_bytes = sum(int(block.values.nbytes) for block in self._pinned)

    def detach_copies(self, rewritten: set[int]) -> None:
        """Lazy copies made since the save share its arrays, and must keep their own values."""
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
                if not isinstance(sharer, pandas.Index):
                    sharer.values = sharer.values.copy()
                elif "_data" in _attributes(sharer):
                    _attributes(sharer)["_data"] = sharer._data.copy()
                    clear_caches(sharer)

    def _has_other_axes(self) -> bool:
        return list(map(id, self._table._mgr.axes)) != list(map(id, self._axes))

    def _rebuilt(self, block: _Block) -> Any:
        return block.kind(block.array, block.placement, len(self._axes), block.refs)


def _layout(blocks: list[_Block]) -> list[tuple[int, object]]:
    return [(id(block.array), _places(block.placement)) for block in blocks]


def _places(placement: Any) -> object:
    """A Series has a place for each row, so a slice is never spelled out."""
    if not placement.is_slice_like:
        return placement.as_array.tobytes()
    span = placement.as_slice
    return span.start, span.stop, span.step


def _columns(blocks: list[_Block], check_stop: Callable[[], None]) -> dict[int, object]:
    found: dict[int, object] = {}
    for block in blocks:
        is_plain = type(block.array) is sys.modules["numpy"].ndarray
        for row, place in enumerate(block.placement):
            check_stop()
            array = block.array
            found[place] = (array.dtype, checksum_of(array[row])) if is_plain else id(array)
    return found
