"""Reading a NumPy array a stretch at a time, so that a copy of one stays in the CPU's cache."""

import sys
from collections.abc import Iterator
from typing import Any

_STRETCH_BYTES = 250_000


def stretches(array: Any) -> Iterator[Any]:
    """Split an array into views, in the order of its indices. Its shape and dtype decide where."""
    if array.nbytes <= _STRETCH_BYTES or array.size == 1:
        yield array
    elif len(array) == 1:
        yield from stretches(array[0])
    else:
        step = max(len(array) * _STRETCH_BYTES // array.nbytes, 1)
        for start in range(0, len(array), step):
            yield from stretches(array[start : start + step])


def bytes_of(stretch: Any) -> Any:
    """Its items as one run of bytes, with no copy if they already are."""
    numpy = sys.modules["numpy"]
    flat = numpy.ascontiguousarray(stretch).reshape(-1)
    return flat.tobytes() if flat.dtype.hasobject or not flat.nbytes else flat.view(numpy.uint8)
