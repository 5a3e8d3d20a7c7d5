"""How much memory and time undo may take."""

import contextlib
import sys
import time
from collections.abc import Callable
from pathlib import Path

MEGABYTE = 1_000_000
KEPT_CODE_BYTES = 100_000  # kept code has to run as fast as a plain cell
_SHARE_OF_FREE = 4  # code often needs a few temporaries as large as what it reads
_SECONDS_AFTER_STOP = 0.15  # enough to say what a stopped piece did to small variables
_GROUPS = (
    ("", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    (
        "memory",
        "/sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
    ),
)


class OverBudget(Exception):
    """Its text is the reason that the user reads."""


TOO_LARGE = "too large to copy"
LOW_MEMORY = "too little memory was free for a copy"
STOPPED = "Stop came before it was read"


class StopCheck:
    """Called between short stretches of work, so that Stop never waits for undo."""

    def __init__(self, is_stopped: Callable[[], bool] = bool) -> None:
        self._is_stopped, self._deadline = is_stopped, 0.0

    def __call__(self) -> None:
        if self._is_stopped():
            self._deadline = self._deadline or time.monotonic() + _SECONDS_AFTER_STOP
            if time.monotonic() > self._deadline:
                raise OverBudget(STOPPED)


class MemoryBudget:
    """Bytes are taken before they are allocated. `clear` frees older copies to make space."""

    def __init__(self, limit: int, clear: Callable[[int], None] = lambda used: None) -> None:
        self.used = 0
        self.most_shared = 0  # the bytes of the largest table that is left to copy-on-write
        self.limit, self._clear = limit, clear
        self._affordable: int | None = None

    def take(self, size: int) -> None:
        self.require(size)
        self._clear(self.used + size)
        self.used += size

    def require(self, size: int) -> None:
        used = self.used + size
        if used > self.limit:
            raise OverBudget(TOO_LARGE)
        if used > MEGABYTE:  # asking the system costs more than a small copy
            if self._affordable is None:
                self._affordable = affordable()
            if used > self._affordable:
                raise OverBudget(LOW_MEMORY)


def affordable() -> int:
    """The most that one piece's copies may take of the free memory."""
    return free_memory() // _SHARE_OF_FREE


def free_memory() -> int:
    """The least that the machine, the container and the process's own limits have left."""
    found = [sys.maxsize]
    for read in (_free_on_machine, _free_in_container, _free_in_process):
        with contextlib.suppress(OSError, ValueError, KeyError, ImportError):
            found += read()
    return max(min(found), 0)


def resident() -> int:
    """No variable is larger than this."""
    try:
        return _fields("/proc/self/status")["VmRSS:"] * 1024
    except (OSError, KeyError):
        return sys.maxsize


def _free_on_machine() -> list[int]:
    if sys.platform == "linux":
        return [_fields("/proc/meminfo")["MemAvailable:"] * 1024]
    return [__import__("psutil").virtual_memory().available]  # ipykernel brings it


def _free_in_container() -> list[int]:
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    own, found = {kind: path for _, kind, path in lines}, []
    for kind, root, limit, usage, reclaimable in _GROUPS:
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
    rows = map(str.split, Path(path).read_text().splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}
