"""Reading NumPy arrays in stretches that fit the CPU's cache, so that none is copied whole."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

from xxhash import xxh3_64

from ..introspection.objects import is_exactly

_MANY_ITEMS = 1_000
_STRETCH_BYTES = 250_000
_UNCOPIED_BYTES = 16_000_000  # between two looks at Stop, where nothing is copied


def stretches(array: Any, size: int = _STRETCH_BYTES) -> Iterator[Any]:
    """Split an array into views, in the order of its indices. Its shape and dtype decide where."""
    if array.nbytes <= size or array.size == 1:
        yield array
    elif len(array) == 1:
        yield from stretches(array[0], size)
    else:
        step = max(len(array) * size // array.nbytes, 1)
        for start in range(0, len(array), step):
            yield from stretches(array[start : start + step], size)


def checksum_of(array: Any, check_stop: Callable[[], None]) -> int:
    """Hash an array's memory. For an array of objects, that is their addresses."""
    found, dtype = xxh3_64(), array.dtype
    if dtype.names:  # a copy need not keep the padding between fields
        return hash(tuple(checksum_of(array[name], check_stop) for name in dtype.names))
    array = array.transpose(memory_order(array))
    is_one_run = array.flags.c_contiguous and not dtype.hasobject
    for stretch in stretches(array, _UNCOPIED_BYTES if is_one_run else _STRETCH_BYTES):
        check_stop()
        # NumPy's own strings lie outside the array's bytes.
        found.update(ascii(stretch.tolist()).encode() if dtype.kind == "T" else bytes_of(stretch))
    return found.intdigest()


def owner_of(array: Any) -> Any:
    """Return the array that this one is a view of, or else itself."""
    while isinstance(array.base, sys.modules["numpy"].ndarray):
        array = array.base
    return array


def memory_order(array: Any) -> list[int]:
    """List an array's axes, from the one with the longest stride."""
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


def types_in(items: Any) -> set[type]:
    """Collect the types of the items. pandas sees ten times as fast that an array is all text."""
    if is_exactly(type(items), "numpy.ndarray") and len(items) > _MANY_ITEMS:
        kinds = sys.modules.get("pandas.api.types")
        if kinds and kinds.infer_dtype(items, skipna=True) == "string":
            return {str}
    return set(map(type, items))


def bytes_of(stretch: Any) -> Any:
    """Return an array's items as one run of bytes, with no copy if they already are."""
    numpy = sys.modules["numpy"]
    flat = numpy.ascontiguousarray(stretch).reshape(-1)
    return flat.tobytes() if flat.dtype.hasobject or not flat.nbytes else flat.view(numpy.uint8)
