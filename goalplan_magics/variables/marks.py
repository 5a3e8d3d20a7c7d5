"""The cheap way to tell that a value has changed, within one kernel.

A mark is a hash of which objects a value holds, and of the checksums of its arrays. It keeps
nothing alive, and taking one runs none of the user's code.
"""

from typing import NamedTuple

from ..tables.arrays import owner_of
from .budgets import MEGABYTE, MemoryBudget, StopCheck
from .saved import Array, Buffer, Table
from .snapshots import partial_snapshot

_REFERENCE_BYTES = MEGABYTE  # about 10 ms of reading
_DATA_BYTES = 1_000 * MEGABYTE  # about 50 ms
_SMALL_BYTES = 2 * MEGABYTE


class Mark(NamedTuple):
    state: int
    is_whole: bool  # else an equal state proves nothing
    is_plain: bool  # small, and with no library's object, whose caches a read may fill


def mark(
    value: object,
    check_stop: StopCheck,
    reference_bytes: int = _REFERENCE_BYTES,
    data_bytes: int = _DATA_BYTES,
) -> Mark | None:
    """Mark as much of a value as the limits allow. None if Stop came first."""
    try:
        found = partial_snapshot(value, MemoryBudget(reference_bytes), check_stop)
        is_read = found.data_bytes <= data_bytes
        if not is_read:
            found.parts = [part for part in found.parts if not isinstance(part, Buffer | Table)]
        for buffer in found.buffers:
            buffer.digest = buffer.read(check_stop)
        is_whole = is_read and not found.unknown
        is_small = is_whole and found.data_bytes <= _SMALL_BYTES
        is_plain = is_small and not (found.tables or found.has_foreign)
        return Mark(found.mark(check_stop), is_whole, is_plain)
    except Exception:  # or it changed while it was read
        return None


def objects_in(value: object) -> frozenset[int]:
    """Collect the ids of what can be changed in a value. Two values that share one are linked."""
    found = partial_snapshot(value, MemoryBudget(_REFERENCE_BYTES), StopCheck())
    held = (each for part in found.parts for each in part.values)
    owners = (owner_of(part.value) for part in found.parts if isinstance(part, Array))
    own = [value] if found.unknown else []
    return frozenset(map(id, (*own, *held, *owners)))
