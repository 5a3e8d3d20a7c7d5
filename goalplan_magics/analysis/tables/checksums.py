"""A checksum of a NumPy array's contents."""

import zlib
from typing import Any


def checksum_of(array: Any, start: int = 0) -> int:
    if array.dtype.kind == "T":  # numpy's own strings lie outside the array's bytes
        return zlib.crc32(ascii(array.tolist()).encode(), start)
    if array.dtype.names:  # a copy need not keep the padding between fields
        for name in array.dtype.names:
            start = checksum_of(array[name], start)
        return start
    if array.dtype.kind in "biufc" and array.flags.c_contiguous:
        return zlib.crc32(array, start)
    return zlib.crc32(array.tobytes(), start)
