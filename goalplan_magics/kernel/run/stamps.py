"""Cheap snapshots of files, connections and written bytes, to compare around a statement."""

import os
import stat
import sys
import time
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from ...analysis.outside import is_open_for_writing
from ...introspection.objects import derives_from, loaded_class

_MOST_ENTRIES = 2_000
_MOST_IN_A_FOLDER = 1_000  # so that one huge folder does not keep us from the others
_MOST_SECONDS = 0.25  # for a slow network drive
_NOT_WATCHED = ("__pycache__", "node_modules", "site-packages")
_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_SAMPLE_BYTES = 256
_WAKE_UP_BYTES = 8
_PAGE_BYTES = 512  # the least that SQLite writes in place
_EMPTY_DUCKDB_BYTES = 12_288  # its three headers, which `connect` writes
_HANDLES = (
    "sqlite3.Connection", "sqlite3.Cursor", "duckdb.DuckDBPyConnection", "sqlalchemy.Engine",
    "sqlalchemy.Connection", "sqlalchemy.orm.Session", "io.TextIOWrapper", "io.BufferedWriter",
    "io.BufferedRandom", "io.FileIO",
)  # fmt: skip
LOGS = ("-wal", ".wal")  # SQLite's and DuckDB's, where a write lands first


class Stamp(NamedTuple):
    size: int
    changed_at: int  # in nanoseconds
    inode: int


Stamps = dict[str, Stamp]


class FolderStamp:
    """The files under a folder, nearest first, as far as a quick walk gets."""

    def __init__(self, top: str, left_out: Collection[str]) -> None:
        self.top = top
        self.files: Stamps = {}
        self.listed: set[str] = set()  # the folders of which every file is known
        self.is_whole = True
        waiting, room = deque([top] if top else []), _MOST_ENTRIES
        deadline = time.monotonic() + _MOST_SECONDS
        while waiting and room > 0 and time.monotonic() < deadline:
            folder = waiting.popleft()
            entries = _entries(folder)
            room -= len(entries) + 1
            if len(entries) > _MOST_IN_A_FOLDER:
                self.is_whole = False
            elif folder == top or not any(entry.name in _ENVIRONMENT for entry in entries):
                watched = (e for e in entries if _is_watched(e.name) and e.path not in left_out)
                waiting += self._add(folder, watched, deadline)
        self.is_whole &= not waiting

    def _add(self, folder: str, entries: Iterable[os.DirEntry[str]], deadline: float) -> list[str]:
        """Stamp a folder's files, and return the folders in it."""
        folders = []
        for entry in entries:
            if time.monotonic() > deadline:
                self.is_whole = False
                return []
            try:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif entry.is_file(follow_symlinks=False):
                    found = entry.stat()
                    self.files[entry.path] = Stamp(found.st_size, found.st_mtime_ns, entry.inode())
            except OSError:  # it has just been deleted
                continue
        self.listed.add(folder)
        return sorted(folders)

    def changed_since(self, before: "FolderStamp") -> set[str]:
        changed = {path for path, _ in self.files.items() ^ before.files.items()}
        if self.is_whole and before.is_whole:
            return changed
        both = self.listed & before.listed
        return {path for path in changed if os.path.dirname(path) in both}


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(islice(entries, _MOST_IN_A_FOLDER + 1))
    except OSError:
        return []


def _is_watched(name: str) -> bool:
    """Jupyter saves notebooks at any time, and a mere read of a database touches its `-shm`."""
    return not (
        name.startswith(".")
        or name in _NOT_WATCHED
        or name.endswith((".ipynb", "-shm", "-journal"))
    )


def stamp_files(paths: Iterable[str]) -> Stamps:
    """Stamp those of the paths that are files."""
    stamps = {}
    for path in paths:
        with suppress(OSError, ValueError):
            if stat.S_ISREG((found := os.stat(path)).st_mode):
                stamps[path] = Stamp(found.st_size, found.st_mtime_ns, found.st_ino)
    return stamps


class Sampler:
    """Reads bytes of files without dropping their locks. Make a new one once code has run."""

    def sample(self, path: str, size: int) -> bytes:
        """Read both ends of a file's first `size` bytes, which an append leaves as they were."""
        count = min(size, _SAMPLE_BYTES)
        return self._read(path, 0, count) + self._read(path, size - count, count)

    def database_of(self, path: str) -> str:
        """Return the SQLite or DuckDB file that this is, or is the log of. Else ""."""
        for each in (path, *(path.removesuffix(end) for end in LOGS if path.endswith(end))):
            if self._read(each, 0, 15) == b"SQLite format 3" or self.is_duckdb(each):
                return each
        return ""

    def holds_nothing(self, path: str, size: int) -> bool:
        """Whether a database's new file or log is as a mere connection leaves it."""
        return size == 0 or (size <= _EMPTY_DUCKDB_BYTES and self.is_duckdb(path))

    def is_duckdb(self, path: str) -> bool:
        return self._read(path, 8, 4) == b"DUCK"

    def is_open(self, path: str) -> bool:
        found = os.stat(path)
        return (found.st_dev, found.st_ino) in self._descriptors

    def read(self, path: str, start: int, count: int) -> bytes:
        """Read through a descriptor that is open already, if there is one.

        To close a file drops every lock that the process has on it, a database's too.
        """
        found = os.stat(path)
        if (descriptor := self._descriptors.get((found.st_dev, found.st_ino))) is not None:
            with suppress(OSError):  # it is open only for writing, and so is no database
                return os.pread(descriptor, count, start)
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(count)

    def _read(self, path: str, start: int, count: int) -> bytes:
        with suppress(OSError):
            return self.read(path, start, count)
        return b""

    @cached_property
    def _descriptors(self) -> dict[tuple[int, int], int]:
        """The open ones, by device and inode. Windows lists none, and has no such locks."""
        descriptors = {}
        for entry in _entries("/dev/fd"):
            with suppress(OSError):
                found = os.fstat(int(entry.name))
                descriptors[found.st_dev, found.st_ino] = int(entry.name)
        return descriptors


def handles_among(values: Iterable[object], *, only_sqlite: bool) -> list[object]:
    """Pick out the connections and open files, quickly, as a namespace may be large."""
    kinds = tuple(filter(None, map(loaded_class, _HANDLES[:1] if only_sqlite else _HANDLES)))
    return [value for value in list(values) if issubclass(type(value), kinds)]


def writes_through(handle: Any) -> int | None:
    """Count what a connection or an open file was given, though it may not be on disk yet."""
    with suppress(Exception):  # it may be closed
        if derives_from(type(handle), "sqlite3.Connection", "sqlite3.Cursor"):
            return int(getattr(handle, "connection", handle).total_changes)
        if derives_from(type(handle), "sqlalchemy.orm.Session"):
            return len(handle.new) + len(handle.dirty) + len(handle.deleted)
        if is_open_for_writing(handle):
            return int(handle.tell())
    return None


class Writes(NamedTuple):
    """What this process and its ended children have written. Only Linux tells."""

    size: int
    calls: int

    @staticmethod
    def so_far() -> "Writes | None":
        with suppress(OSError, IndexError), open("/proc/self/io", "rb") as counters:
            words = counters.read().split()
            return Writes(int(words[3]), int(words[7])) if int(words[3]) else None  # a sandbox's 0
        return None

    def since(self, before: "Writes") -> "Writes":
        return Writes(self.size - before.size, self.calls - before.calls)

    @property
    def are_wake_ups(self) -> bool:
        """Whether all were the 8-byte writes with which output wakes the kernel's threads."""
        return self.size == _WAKE_UP_BYTES * self.calls

    def could_give(self, growth: int, *, is_database: bool) -> bool:
        """Whether these writes are enough to have changed a file, and grown it by so much."""
        if self.are_wake_ups:
            return not is_database and 0 < growth <= self.size and growth % _WAKE_UP_BYTES == 0
        if growth > 0:
            return self.size >= min(growth, _PAGE_BYTES)  # a database may leave holes
        return self.size >= (_PAGE_BYTES if is_database else 1)


def is_uncommitted(handle: Any) -> bool:
    """Whether a SQLite or SQLAlchemy connection is in the middle of a transaction."""
    with suppress(Exception):
        if derives_from(type(handle), "sqlite3.Connection", "sqlite3.Cursor"):
            return bool(getattr(handle, "connection", handle).in_transaction)
        if derives_from(type(handle), "sqlalchemy.Connection", "sqlalchemy.orm.Session"):
            return bool(handle.in_transaction())
    return False


def log_inodes() -> Iterator[int]:
    """Yield the inodes of the files that the kernel's own output and `logging` go to."""
    streams: list[Any] = [sys.stdout, sys.stderr]
    if logging := sys.modules.get("logging"):
        for logger in (logging.root, *list(logging.root.manager.loggerDict.values())):
            streams += (getattr(each, "stream", None) for each in getattr(logger, "handlers", ()))
    for stream in streams:
        with suppress(AttributeError, OSError, ValueError):
            yield os.fstat(stream.fileno()).st_ino
