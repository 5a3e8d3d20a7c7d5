"""The limits on the memory and time that copying variables may take."""

import contextlib
import sys
import time
from collections.abc import Callable
from pathlib import Path

IsStopped = Callable[[], bool]
MEGABYTE = 1_000_000
KEPT_CODE_BYTES = 100_000  # kept code has to run as fast as a plain cell
TOO_LARGE = "too large to copy"
LOW_MEMORY = "too little memory was free for a copy"
STOPPED = "Stop came before it was read"

_SHARE_OF_FREE = 4  # code often needs a few temporaries as large as what it reads
_SECONDS_AFTER_STOP = 0.15  # enough to say what a stopped piece did to small variables
_CGROUPS = (  # versions 2 and 1: the controller, its root, two files and a field of memory.stat
    ("", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    ("memory", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_inactive_file"),
)  # fmt: skip


class OverBudget(Exception):
    """A copy was given up. The message is the reason that the user reads."""


def never_stopped() -> bool:
    return False


class StopCheck:
    """Raises soon after Stop. Call it between short stretches of work, so that Stop never waits."""

    def __init__(self, is_stopped: IsStopped = never_stopped) -> None:
        self._is_stopped, self._deadline = is_stopped, 0.0

    def __call__(self) -> None:
        if self._is_stopped():
            self._deadline = self._deadline or time.monotonic() + _SECONDS_AFTER_STOP
            if time.monotonic() > self._deadline:
                raise OverBudget(STOPPED)


class MemoryBudget:
    """Counts bytes before they are allocated. `make_room` may free older copies to fit them."""

    def __init__(self, limit: int, make_room: Callable[[int], None] = lambda used: None) -> None:
        self.used = 0
        self.most_shared = 0  # the bytes of the largest table that is left to copy-on-write
        self.limit, self._make_room = limit, make_room
        self._affordable: int | None = None

    def take(self, size: int) -> None:
        self.require(size)
        self._make_room(self.used + size)
        self.used += size

    def require(self, size: int) -> None:
        """Raise `OverBudget` unless this many more bytes could be taken."""
        used = self.used + size
        if used > self.limit:
            raise OverBudget(TOO_LARGE)
        if used > MEGABYTE:  # asking the system costs more than a small copy
            if self._affordable is None:
                self._affordable = affordable()
            if used > self._affordable:
                raise OverBudget(LOW_MEMORY)


def affordable() -> int:
    """Return the most that one piece's copies may take of the free memory."""
    return free_memory() // _SHARE_OF_FREE


def free_memory() -> int:
    """Measure the least that the machine, the container and the process's own limits have left."""
    import psutil

    found = [sys.maxsize]
    with contextlib.suppress(OSError):
        found.append(psutil.virtual_memory().available)
    for read in (_free_in_container, _free_in_process):
        with contextlib.suppress(OSError, ValueError, KeyError, ImportError):
            found += read()
    return max(min(found), 0)


def resident() -> int:
    """Measure the memory that this process holds, which no variable can exceed."""
    try:
        return _fields("/proc/self/status")["VmRSS:"] * 1024
    except (OSError, KeyError):
        return sys.maxsize


def _free_in_container() -> list[int]:
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    own, found = {kind: path for _, kind, path in lines}, []
    for kind, root, limit, usage, reclaimable in _CGROUPS:
        group = Path(own.get(kind, "/").lstrip("/"))
        for folder in (Path(root, each) for each in (group, *group.parents)):
            with contextlib.suppress(OSError, ValueError):  # no such group, or "max"
                free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                found.append(free + _fields(folder / "memory.stat").get(reclaimable, 0))
    return found


def _free_in_process() -> list[int]:
    import resource  # not on Windows

    kinds = {"VmSize:": resource.RLIMIT_AS, "VmData:": resource.RLIMIT_DATA}
    limits = {field: resource.getrlimit(kind)[0] for field, kind in kinds.items()}
    return [
        limit - _fields("/proc/self/status")[field] * 1024
        for field, limit in limits.items()
        if limit != resource.RLIM_INFINITY
    ]


def _fields(path: str | Path) -> dict[str, int]:
    """Read the numbers in a file of lines such as `VmRSS: 1234 kB`."""
    rows = map(str.split, Path(path).read_text().splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}
