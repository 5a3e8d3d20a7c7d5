"""The kinds of object whose contents undo can copy, compare and put back in place.

Each handles one object and not those inside it, so that putting contents back keeps every alias.
Base-class methods are used throughout: a subclass's own would be the user's code.
"""

import sys
import zlib
from collections import OrderedDict, deque
from collections.abc import Collection, Iterable, Iterator
from typing import Any, Protocol

_ATOMS = frozenset({int, float, complex, str, bytes})
_WIDE_COLUMNS = 100


class Mutable(Protocol):
    def size(self, value: Any) -> int:
        """The bytes that a copy takes."""

    def contents(self, value: Any) -> Iterable[Collection[Any]]:
        """The Python objects that it holds."""

    def digest(self, value: Any) -> int: ...

    def copy(self, value: Any) -> Any: ...

    def restore(self, value: Any, copy: Any) -> None: ...


def digest_of_items(items: Collection[Any]) -> int:
    # Values as well as ids, as a new number is often given the address of the last one.
    return hash((*map(id, items), *[item for item in items if type(item) in _ATOMS]))


class _Collection:
    def __init__(self, base: Any, fill: str) -> None:
        self._base, self._fill = base, getattr(base, fill)

    def size(self, value: Any) -> int:
        return 8 * int(self._base.__len__(value))

    def contents(self, value: Any) -> Iterable[Collection[Any]]:
        return [self.copy(value)]

    def digest(self, value: Any) -> int:
        return digest_of_items(self.copy(value))

    def copy(self, value: Any) -> Any:
        return list(self._base.__iter__(value))

    def restore(self, value: Any, copy: Any) -> None:
        self._base.clear(value)
        self._fill(value, copy)


class _Mapping(_Collection):
    def size(self, value: Any) -> int:
        return 2 * super().size(value)

    def copy(self, value: Any) -> Any:
        return [*self._base.keys(value), *self._base.values(value)]

    def restore(self, value: Any, copy: Any) -> None:
        self._base.clear(value)
        for key, item in zip(copy, copy[len(copy) // 2 :], strict=False):
            self._fill(value, key, item)


class _Bytes(_Collection):
    def size(self, value: Any) -> int:
        return bytearray.__len__(value)

    def contents(self, value: Any) -> Iterable[Collection[Any]]:
        return ()

    def digest(self, value: Any) -> int:
        return zlib.crc32(value)

    def copy(self, value: Any) -> Any:
        return bytearray(value)


class _Array:
    def size(self, value: Any) -> int:
        return int(value.nbytes)

    def contents(self, value: Any) -> Iterable[Collection[Any]]:
        return [value.ravel()] if value.dtype.kind == "O" else ()

    def digest(self, value: Any) -> int:
        return hash((value.shape, value.dtype, _checksum(value)))

    def copy(self, value: Any) -> Any:
        return value.copy(order="K")

    def restore(self, value: Any, copy: Any) -> None:
        if (value.shape, value.dtype) != (copy.shape, copy.dtype):
            raise ValueError("its shape or type was changed in place")
        value[...] = copy


class Table:
    """A pandas DataFrame or Series."""

    def size(self, value: Any) -> int:
        if _is_matrix(value):
            return int(value.size * value.dtypes.iloc[0].itemsize)
        usage = value.memory_usage(index=False)  # the index is immutable, and is shared
        return int(usage.sum() if value.ndim == 2 else usage)

    def contents(self, value: Any) -> Iterable[Collection[Any]]:
        if _is_matrix(value):
            return ()
        return [column.to_numpy() for column in _columns(value) if column.dtype == object]

    def digest(self, value: Any) -> int:
        axes = [(tuple(axis.names), _digest_of_column(axis)) for axis in value.axes]
        name = value.name if value.ndim == 1 else None
        if _is_matrix(value):
            numbers = sys.modules["numpy"].asfortranarray(value.to_numpy())
            columns = [hash(numbers.dtype), _checksum(numbers)]
        else:
            columns = list(map(_digest_of_column, _columns(value)))
        return hash((name, digest_of_items([*value.attrs, *value.attrs.values()]), *axes, *columns))

    def copy(self, value: Any) -> Any:
        return value.copy(deep=True)

    def restore(self, value: Any, copy: Any) -> None:
        pandas = sys.modules["pandas"]
        (pandas.DataFrame if value.ndim == 2 else pandas.Series).__init__(value, copy)
        value.attrs = copy.attrs


def _is_matrix(table: Any) -> bool:
    """A wide table of one kind of number is read whole, as column by column is slow."""
    if table.ndim == 1 or table.shape[1] < _WIDE_COLUMNS:
        return False
    first, *others = set(table.dtypes)
    return not others and isinstance(first, sys.modules["numpy"].dtype) and first.kind in "biufc"


def _columns(table: Any) -> Iterator[Any]:
    return iter([table]) if table.ndim == 1 else (column for _, column in table.items())


def _digest_of_column(column: Any) -> int:
    """Of a Series or an Index. Text is not hashed string by string, which is slow."""
    pandas, numpy = sys.modules["pandas"], sys.modules["numpy"]
    if isinstance(column, pandas.RangeIndex):
        return hash(range(column.start, column.stop, column.step))
    if isinstance(column, pandas.MultiIndex):
        return hash((*map(_checksum, column.codes), *map(_digest_of_column, column.levels)))
    if isinstance(column.dtype, numpy.dtype) or getattr(column.dtype, "storage", "") == "python":
        checksums = [_checksum(numpy.asarray(column.array))]
    elif isinstance(column.array, pandas.arrays.ArrowExtensionArray):
        chunks = column.array.__arrow_array__().chunks
        checksums = [zlib.crc32(part) for chunk in chunks for part in chunk.buffers() if part]
    else:
        checksums = [_checksum(pandas.util.hash_pandas_object(column, index=False).to_numpy())]
    return hash((column.dtype, *checksums))


def _checksum(array: Any) -> int:
    if array.dtype.kind == "T":  # numpy's own strings lie outside the array's bytes
        return hash(tuple(array.ravel().tolist()))
    if array.dtype.hasobject or not array.itemsize:
        return zlib.crc32(array.tobytes())
    return zlib.crc32(array.ravel(order="K").view("uint8"))


_BUILT_IN: list[tuple[type, Mutable]] = [
    (list, _Collection(list, "extend")),
    (OrderedDict, _Mapping(OrderedDict, "__setitem__")),
    (dict, _Mapping(dict, "__setitem__")),
    (set, _Collection(set, "update")),
    (deque, _Collection(deque, "extend")),
    (bytearray, _Bytes(bytearray, "extend")),
]


def mutable_kind(kind: type) -> Mutable | None:
    for base, handler in _BUILT_IN:
        if issubclass(kind, base):
            return handler
    # No subclass: a memmap is a file, and a masked array is more than its numbers.
    if kind is getattr(sys.modules.get("numpy"), "ndarray", None):
        return _Array()
    pandas = sys.modules.get("pandas")
    return Table() if pandas and issubclass(kind, pandas.DataFrame | pandas.Series) else None
