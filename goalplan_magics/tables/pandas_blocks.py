"""Saving a pandas table as the arrays that it is made of. All use of pandas' private API is here.

pandas has no public way to put a table back onto its own memory, which its views share, so this
reads its block manager. If that ever fails, the variable is listed as one that cannot be copied.

An array is saved in one of two ways. As a rule the caller copies it. But where copy-on-write is on,
a large one that only pandas can reach is shared: we count as one of its users, so pandas makes the
copy itself, and only of what it writes to. A checksum still tells if something wrote past pandas.
"""

import sys
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..introspection.objects import derives_from, instance_dict, is_exactly
from .adapter import Contents
from .arrays import checksum_of

INTERNAL_ATTRIBUTES = (
    "_mgr", "_cache", "_item_cache", "_cacher", "_is_copy", "_flags", "_id", "_references",
    "_no_setting_name", "_readonly", "_indexer",
    "cat", "dt", "list", "plot", "sparse", "str", "struct",
)  # fmt: skip

_BLOCK_BYTES = 500
# For each block that we made, a weak reference to the block of pandas' that it stands for.
_ORIGINS: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
_LEAST_SHARED_BYTES = 4_000_000  # a smaller table is copied in a millisecond


def save(tables: Sequence[Any], most_shared: int) -> list[Contents]:
    """Save tables together, so that blocks on the same data, as of slices, are read only once."""
    blocks = [block for table in tables for block in table._mgr.blocks]
    groups = {id(block.refs): block.refs for block in blocks}
    sharers = {key: list(refs.referenced_blocks) for key, refs in groups.items()}
    large = []
    if most_shared and _copies_on_write():
        large = [table for table in tables if _LEAST_SHARED_BYTES <= _size(table) <= most_shared]
    keys = {id(block.refs) for table in large for block in table._mgr.blocks}
    shared = {key for key in keys if _is_pandas_alone(ref() for ref in sharers[key])}
    large_ids = set(map(id, large))
    return [Blocks(each, sharers, shared if id(each) in large_ids else set()) for each in tables]


def clear_caches(value: object) -> None:
    attributes = instance_dict(value)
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
        return [array for _, array in sorted(_columns(table._mgr.blocks).items())]
    except AttributeError:
        return [table.array] if table.ndim == 1 else [each.array for _, each in table.items()]


class _Block(NamedTuple):
    """A block's parts. Holding pandas' own block would make the next write copy the data."""

    kind: Any
    values: Any
    mgr_locs: Any
    refs: Any
    ndim: int
    origin: Any


class Blocks(Contents):
    """A pandas table's blocks and axes at one moment."""

    def __init__(self, table: Any, sharers: dict[int, list[Any]], shared: set[int]) -> None:
        """`sharers` (weak references to users) and `shared` go by the id of a block's `refs`."""
        self._table, self._axes, self._sharers = table, list(table._mgr.axes), sharers
        self._blocks: list[Any] = []
        self._shared: list[Any] = []
        for block in table._mgr.blocks:
            parts = block.values, block.mgr_locs, block.refs, block.ndim
            saved = _Block(type(block), *parts, _origin_of(block))
            if id(block.refs) in shared:
                saved = self._rebuilt(saved)
                self._shared.append(saved)
            self._blocks.append(saved)
        # pandas never writes to an index of numbers, so that needs no copy either.
        index: Any = table.index
        is_plain = is_exactly(type(index), "pandas.Index") and _arrays_in(index._data)
        self._index: Any = index if self._shared and is_plain else None
        self._index_name = index.name
        self._pinned: list[Any] = []
        self._checksums: list[int] = []
        self.size = _BLOCK_BYTES * (len(self._blocks) + 2)

    def children(self) -> list[Any]:
        arrays = [block.values for block in self._blocks if type(block) is _Block]
        return arrays + [axis for axis in self._axes if axis is not self._index]

    def differs(self, check_stop: Callable[[], None]) -> bool:
        now, saved = self._table._mgr.blocks, self._blocks
        if self._has_other_axes() or self._is_renamed() or self._was_written_past(check_stop):
            return True
        if _layout(now) == _layout(saved):
            return False
        # Some ways of reading a table merge its blocks, and a write of nothing copies a shared one.
        copied = (block for block in saved if type(block) is _Block)
        if len(now) >= len(saved) and (not self._shared or self._dropped(copied)):
            return True
        before, after = _columns(saved), _columns(now)
        return not all(_is_same(before[place], after[place], check_stop) for place in before)

    def restore(self) -> None:
        table = self._table
        if self._is_renamed():
            self._index.name = self._index_name
        if self._has_other_axes() or _layout(table._mgr.blocks) != _layout(self._blocks):
            blocks, manager = tuple(map(self._rebuilt, self._blocks)), type(table._mgr)
            parts = (blocks, [*self._axes]) if table.ndim == 2 else (*blocks, *self._axes)
            instance_dict(table)["_mgr"] = manager(*parts)
        clear_caches(table)

    def mark(self, check_stop: Callable[[], None]) -> int:
        return hash((*map(id, self._axes), *_layout(self._blocks)))

    def pinned_bytes(self) -> int:
        return sum(int(block.values.nbytes) for block in self._dropped(self._pinned + self._shared))

    def watch_shared(self, check_stop: Callable[[], None]) -> None:
        self._checksums = self._checksums or self._read_shared(check_stop)

    def pin(self) -> None:
        """Count as a user of the dropped arrays, or a lazy copy would be free to write to them."""
        dropped = self._dropped(block for block in self._blocks if type(block) is _Block)
        self._pinned = list(map(self._rebuilt, dropped))
        self.watch_shared(lambda: None)

    def end_sharing(self, *, only_if_viewed: bool) -> None:
        groups = {id(block.refs): block.refs.referenced_blocks for block in self._shared}
        if only_if_viewed and all(_is_pandas_alone(ref() for ref in g) for g in groups.values()):
            return
        if self._was_written_past(lambda: None):
            return  # a later snapshot may yet put that right
        in_use = groups.keys() & {id(block.refs) for block in self._table._mgr.blocks}
        self._blocks = [b.copy(deep=True) if id(b.refs) in in_use else b for b in self._blocks]
        self._pinned += (block for block in self._blocks if type(block) is not _Block)
        self._shared, self._checksums = [], []

    def detach_copies(self, rewritten: set[int]) -> None:
        """Let lazy copies that were made since the save keep their own values."""
        for block in self._blocks if _copies_on_write() else ():
            array = block.values
            inside = [getattr(array, "_ndarray", None), *getattr(array, "__dict__", {}).values()]
            if rewritten.isdisjoint(map(id, [array, *inside])):
                continue
            earlier = self._sharers[id(block.refs)]
            known = {*map(id, earlier), *(id(_origin_of(each)) for each in self._table._mgr.blocks)}
            for ref in list(block.refs.referenced_blocks):
                sharer = ref()
                if sharer is None or not known.isdisjoint((id(ref), id(_origin_of(sharer)))):
                    continue
                if not isinstance(sharer, sys.modules["pandas"].Index):
                    sharer.values = sharer.values.copy()
                elif "_data" in instance_dict(sharer):
                    instance_dict(sharer)["_data"] = sharer._data.copy()
                    clear_caches(sharer)

    def _was_written_past(self, check_stop: Callable[[], None]) -> bool:
        return bool(self._checksums) and self._read_shared(check_stop) != self._checksums

    def _read_shared(self, check_stop: Callable[[], None]) -> list[int]:
        stores = [block.values for block in self._shared]
        stores += [self._index._data] if stores and self._index is not None else []
        arrays = (array for store in stores for array in _arrays_in(store))
        return [checksum_of(array, check_stop) for array in arrays]

    def _dropped(self, blocks: Iterable[Any]) -> list[Any]:
        in_use = {id(block.values) for block in self._table._mgr.blocks}
        return [block for block in blocks if id(block.values) not in in_use]

    def _is_renamed(self) -> bool:
        return self._index is not None and self._index.name is not self._index_name

    def _has_other_axes(self) -> bool:
        return list(map(id, self._table._mgr.axes)) != list(map(id, self._axes))

    def _rebuilt(self, block: Any) -> Any:
        is_saved = type(block) is _Block
        kind = block.kind if is_saved else type(block)
        rebuilt = kind(block.values, block.mgr_locs, block.ndim, block.refs)
        _ORIGINS[rebuilt] = block.origin if is_saved else _origin_of(block)
        return rebuilt


def _copies_on_write() -> bool:
    pandas = sys.modules["pandas"]
    return not pandas.__version__.startswith("2.") or pandas.options.mode.copy_on_write is True


def _arrays_in(values: Any) -> list[Any]:
    """List the NumPy arrays of numbers in a block's values. Objects and other stores give none."""
    arrays = [values]
    if derives_from(type(values), "pandas._libs.arrays.NDArrayBacked"):
        arrays = [values._ndarray]
    elif derives_from(type(values), "pandas.core.arrays.masked.BaseMaskedArray"):
        arrays = [values._data, values._mask]
    is_plain = all(is_exactly(type(a), "numpy.ndarray") and not a.dtype.hasobject for a in arrays)
    return arrays if is_plain else []


def _size(table: Any) -> int:
    return sum(array.nbytes for block in table._mgr.blocks for array in _arrays_in(block.values))


def _is_pandas_alone(sharers: Iterable[Any]) -> bool:
    """Tell whether nothing but these blocks leads to their memory.

    A NumPy view could write to it past copy-on-write, and would miss the writes that it sees in a
    plain cell. Every view refers to the array that owns the memory, so references are counted.
    """
    blocks = [each for each in sharers if each is not None]
    if not all(hasattr(each, "mgr_locs") and _arrays_in(each.values) for each in blocks):
        return False  # an index, or objects
    found, holders = _memory_behind(blocks)
    found[0] = object()  # which nothing else holds, to learn what our own references add
    extra = {key: sys.getrefcount(found[key]) - holders[key] for key in found}
    owners = (each for each in found.values() if is_exactly(type(each), "numpy.ndarray"))
    # Arrow hands its memory over in a capsule. Any other base may be a file, or another's buffer.
    bases = {type(each.base).__name__ for each in owners}
    return set(extra.values()) == {extra[0]} and bases <= {"NoneType", "ndarray", "PyCapsule"}


def _memory_behind(blocks: list[Any]) -> tuple[dict[int, Any], Counter[int]]:
    """Find by id all that lies between the blocks and their memory, and count its holders."""
    found: dict[int, Any] = {}
    holders, waiting = Counter[int](), [block.values for block in blocks]
    while waiting:
        holders[id(part := waiting.pop())] += 1
        if id(part) not in found:
            found[id(part)] = part
            waiting += _arrays_in(part.base if is_exactly(type(part), "numpy.ndarray") else part)
    return found, holders


def _origin_of(sharer: Any) -> Any:
    is_block = hasattr(sharer, "mgr_locs")  # an index cannot be hashed
    return (_ORIGINS.get(sharer) if is_block else None) or weakref.ref(sharer)


def _layout(blocks: Iterable[Any]) -> list[tuple[int, object]]:
    return [(id(block.values), _places(block.mgr_locs)) for block in blocks]


def _places(placement: Any) -> object:
    """Say where a block lies. A slice is never spelled out, as a Series has a place per row."""
    if not placement.is_slice_like:
        return placement.as_array.tobytes()
    span = placement.as_slice
    return span.start, span.stop, span.step


def _columns(blocks: Iterable[Any]) -> dict[int, Any]:
    """Map each column's position to its array. A Series is one column."""
    found: dict[int, Any] = {}
    for block in blocks:
        if block.values.ndim == 2:
            found.update(zip(block.mgr_locs, block.values, strict=True))
        else:
            found[0 if block.ndim == 1 else int(block.mgr_locs.as_array[0])] = block.values
    return found


def _is_same(one: Any, other: Any, check_stop: Callable[[], None]) -> bool:
    if one is other:
        return True
    is_plain = is_exactly(type(one), "numpy.ndarray")  # it may hold objects
    sides = [[each] if is_plain else _arrays_in(each) for each in (one, other)]
    return (
        type(one) is type(other)
        and one.dtype == other.dtype
        and all(sides)
        and all(
            mine.__array_interface__ == theirs.__array_interface__
            or checksum_of(mine, check_stop) == checksum_of(theirs, check_stop)
            for mine, theirs in zip(*sides, strict=True)
        )
    )
