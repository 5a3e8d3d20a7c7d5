"""Observing what code does outside the kernel, by comparing stamps around each statement."""

import ast
import os
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from ...analysis.effects import Outside
from ...analysis.outside import Reading, is_open_for_writing, outside_of
from ...analysis.reruns import Seen, meanings
from ...analysis.sql import tables_written
from ...core.work import Ran
from ...introspection.connections import IN_MEMORY, database_at, databases_of
from ...introspection.objects import derives_from
from ...settings import home_folder, settings_of
from ..folder import current_folder
from . import stamps
from .stamps import FolderStamp, Sampler, Stamp, Stamps, Writes

_MOST_PATHS = 200
_TICK = 10_000_000  # nanoseconds, within which two writes may get the same time


@dataclass
class _Before:
    """The state of files and connections just before a statement."""

    reading: Reading
    folder: FolderStamp
    named: set[str]  # the paths that the statement names, or has a connection to
    paths: set[str]  # those, and the ones behind any connection or open file
    files: Stamps
    samples: dict[str, bytes]
    counts: list[tuple[Any, int]]  # by connection or open file
    writes: Writes | None
    sql: dict[str, set[str]] = field(default_factory=dict)  # the tables that SQLAlchemy wrote to


class Watch:
    """Follows one piece of code. Close it when the code has ended, even by an error."""

    def __init__(self, shell: Any, busy: set[str], idle_since: int) -> None:
        """A file that changed since `idle_since` is another program's, and is added to `busy`."""
        self.seen: list[Seen] = []  # for each statement that began
        self.uncommitted: list[Any] = []  # connections with a write that a restart would lose
        self._shell, self._busy, self._idle_since = shell, busy, idle_since
        self._stack = ExitStack()
        self._folder: FolderStamp | None = None
        self._is_folder_fresh = False
        self._before: _Before | None = None
        self._sampler = Sampler()
        self._was_seen = False  # the last statement's effect was observed, and not only read
        self._listens = False

    @property
    def outside(self) -> Outside:
        return Outside.of(seen.outside for seen in self.seen)

    def added_to(self, ran: Ran) -> Ran:
        """Give each statement its effects. One that acted and then raised is cut short."""
        pairs = zip(ran.statements, self.seen, strict=False)
        statements = [replace(statement, outside=seen.outside) for statement, seen in pairs]
        statements += ran.statements[len(statements) :]
        outside, cut_short = self.outside, ran.cut_short
        if len(self.seen) > len(statements):
            if self._was_seen:
                cut_short = cut_short or "".join(meanings(ran.left)[:1])
            elif not cut_short:  # it raised before any of its calls could act
                outside = outside_of(statements, {})
        return replace(ran, statements=tuple(statements), cut_short=cut_short, outside=outside)

    def close(self) -> None:
        with self._stack:
            self._end_statement()

    def next(self, *nodes: ast.stmt) -> None:
        """End the statement before, and stamp what this one may change."""
        self._end_statement()
        namespace = self._shell.user_ns
        reading = Reading(nodes, namespace)
        if not self._folder or self._folder.top != current_folder():
            self._stamp_folder()
            self._note_busy()
        elif reading.unproven and not self._is_folder_fresh:
            self._stamp_folder()
        self._listen_to_sqlalchemy()
        # Code may reach a handle that it does not name, as a csv writer does its file.
        others = stamps.handles_among(namespace.values(), only_sqlite=not reading.opaque)
        handles = [*reading.handles, *others]
        counts = [(each, n) for each in handles if (n := stamps.writes_through(each)) is not None]
        named = {*_paths_named(reading), *_files_behind(reading.databases)}
        paths = named | _files_behind(name for each in others for name in databases_of(each))
        paths |= {_path_of(handle) for handle, _ in counts if is_open_for_writing(handle)}
        files = stamps.stamp_files(paths)  # after the counts, as to count is to flush
        self._sampler = Sampler()
        samples = {p: self._sampler.sample(p, s.size) for p, s in files.items()}
        if reading.unproven:
            self._wait_for_the_next_tick(files)
        assert self._folder
        self._before = _Before(
            reading, self._folder, named, paths, files, samples, counts, Writes.so_far()
        )

    def _end_statement(self) -> None:
        """Compare the stamps, and add what the last statement did to `seen`."""
        if not (before := self._before):
            return
        assert self._folder
        reading, old, now = before.reading, before.folder, Writes.so_far()
        writes = now.since(before.writes) if now and before.writes else None
        was, files = before.files, stamps.stamp_files(before.paths)
        changed = {path for path, _ in was.items() ^ files.items()}
        self._is_folder_fresh, self._sampler = False, Sampler()
        if reading.unproven or not (writes and writes.are_wake_ups):
            new = self._stamp_folder(old.top)
            changed |= new.changed_since(old).difference(before.paths)
            was = {p: s for p, s in old.files.items() if p not in before.paths} | was
            files = new.files | files
        logs = set(stamps.log_inodes()) if changed or before.counts else set()
        found = [
            self._change(before, writes, path, was.get(path), files.get(path))
            for path in sorted(changed)
            if not (path in files and files[path].inode in logs)
        ]
        outside = Outside.of([*found, _through_handles(before, logs)])
        self._was_seen = outside.is_seen
        if not outside.databases and _writes_unseen(reading):
            outside |= Outside(databases=_written_of(reading.databases))
        # A save that was seen has done all that it does.
        unproven = tuple(dict.fromkeys(reading.opaque)) if outside.is_seen else reading.unproven
        is_checked = not unproven or (old.is_whole and self._folder.is_whole)
        outside = replace(outside, unproven=unproven, is_checked=is_checked)
        if {*outside.databases} - {IN_MEMORY}:
            self.uncommitted += (h for h in reading.handles if IN_MEMORY not in databases_of(h))
        self.uncommitted = list(filter(stamps.is_uncommitted, self.uncommitted))
        tables = set[str]().union(*before.sql.values()) or reading.tables
        reading.handles.clear()  # or they would stay open after a `del`
        self._before = None
        self.seen.append(Seen(outside, reading, frozenset(tables), frozenset(before.files)))

    def _change(
        self,
        before: _Before,
        writes: Writes | None,
        path: str,
        old: Stamp | None,
        new: Stamp | None,
    ) -> Outside:
        """Tell what the statement did to a changed file: nothing, if another program did."""
        reading = before.reading
        is_named = path in before.named or _has_part_of(reading, path)
        is_only_read = reading.verbs_on(path) == {"read"} and not reading.opaque
        if is_only_read or (path in self._busy and not is_named):
            return Outside()
        if new is None:  # a log goes when its database is closed
            is_meant = reading.opaque and (is_named or reading.has("delete"))
            is_deleted = is_meant and not self._sampler.database_of(path)
            return Outside(deleted=(path,) if is_deleted else ())
        database, growth = self._sampler.database_of(path), new.size - old.size if old else new.size
        if writes:
            is_ours = writes.could_give(growth, is_database=bool(database))
        else:
            is_ours = bool(reading.unproven) or is_named
        if database:  # a connection that only reads may still move its log into the file
            is_new_and_empty = old is None and self._sampler.holds_nothing(path, new.size)
            if is_ours and reading.opaque and not is_new_and_empty:
                return Outside(databases=(database,))
        elif is_ours and growth > 0 and self._is_append(before, path, old, new):
            return Outside(appended=(path,))
        elif is_ours or (reading.unproven and is_named and not (old and growth > 0)):
            return Outside(written=(path,))  # a rename or a memory map writes no bytes
        return Outside()

    def _is_append(self, before: _Before, path: str, old: Stamp | None, new: Stamp) -> bool:
        """Whether a grown file was appended to. By its stamp, a longer version looks the same."""
        reading = before.reading
        verbs = reading.verbs_on(path)
        if "replace" in verbs and "append" not in verbs:
            return False
        if not old:
            return reading.appends
        if old.inode != new.inode or (reading.saves and not (reading.appends or reading.opaque)):
            return False
        if path in before.samples:
            return before.samples[path] == self._sampler.sample(path, old.size)
        return reading.appends or not reading.has("replace")

    def _stamp_folder(self, top: str = "") -> FolderStamp:
        shell = self._shell
        ours = home_folder(settings_of(shell)) / "journals", shell.profile_dir.location
        self._folder = FolderStamp(top or current_folder(), {os.path.realpath(p) for p in ours})
        self._is_folder_fresh = True
        return self._folder

    def _note_busy(self) -> None:
        if self._folder and not self.seen:
            since, now = self._idle_since, time.time_ns()
            files = self._folder.files.items()
            self._busy.update(p for p, stamp in files if since < stamp.changed_at <= now)

    def _wait_for_the_next_tick(self, named: Stamps) -> None:
        """Wait until a write would get a new time, as file times are coarse."""
        assert self._folder
        files = (self._folder.files | named).items()
        times = (stamp.changed_at for path, stamp in files if path not in self._busy)
        if 0 <= (age := time.time_ns() - max(times, default=0)) < _TICK:
            time.sleep((_TICK - age) / 1e9)

    def _listen_to_sqlalchemy(self) -> None:
        """Note the SQL that SQLAlchemy builds, as it may go to a server that we cannot stamp."""
        if self._listens or not hasattr(sqlalchemy := sys.modules.get("sqlalchemy"), "Engine"):
            return

        def note(connection: Any, _: object, sql: str, *__: object) -> None:
            if self._before and (tables := tables_written(sql) - {""}):
                database = database_at(connection.engine.url)
                self._before.sql.setdefault(database, set()).update(tables)

        assert sqlalchemy
        self._listens = True
        sqlalchemy.event.listen(sqlalchemy.Engine, "after_cursor_execute", note)
        self._stack.callback(
            sqlalchemy.event.remove, sqlalchemy.Engine, "after_cursor_execute", note
        )


def _paths_named(reading: Reading) -> list[str]:
    """List the files that a statement may mean, wherever they are: `folder / "name"` too."""
    if not (here := current_folder()):
        return []
    texts = [os.path.expanduser(text) for text in reading.paths[:_MOST_PATHS]]
    folders = [text for text in texts if text.strip("./") and os.path.isdir(text)]
    joined = (os.path.join(folder, text.lstrip("/")) for folder in folders for text in texts)
    named = dict.fromkeys([*texts, *islice(joined, _MOST_PATHS)])
    return [os.path.realpath(os.path.join(here, text)) for text in named]


def _files_behind(databases: Iterable[str]) -> set[str]:
    files = map(os.path.realpath, filter(os.path.isabs, databases))
    return {file + end for file in files for end in ("", *stamps.LOGS)}


def _path_of(file: Any) -> str:
    with suppress(OSError):  # the working folder may be gone
        return os.path.realpath(str(file.name))
    return str(file.name)


def _has_part_of(reading: Reading, path: str) -> bool:
    """Whether the statement holds an end of the file's name, as `f"{day}.csv"` does."""
    name = os.path.basename(path)
    parts = tuple(part for part in map(os.path.basename, reading.paths) if len(part) > 2)
    return name.startswith(parts) or name.endswith(parts)


def _through_handles(before: _Before, logs: set[int]) -> Outside:
    """Tell what went through connections and open files, and may not have reached a file."""
    found = Outside(databases=tuple(before.sql))
    for handle, count in before.counts:
        if (stamps.writes_through(handle) or 0) <= count:
            continue
        if not is_open_for_writing(handle):
            found |= Outside(databases=_written_of(databases_of(handle)))
        elif os.fstat(handle.fileno()).st_ino not in logs:
            found |= Outside(appended=(_path_of(handle),))
    return found


def _writes_unseen(reading: Reading) -> bool:
    """Whether the statement's SQL writes, where only its text can tell."""
    if any(map(tables_written, reading.certain_sql)):
        return True
    kinds = ("sqlite3.Connection", "sqlite3.Cursor", "sqlalchemy.Engine", "sqlalchemy.Connection")
    is_counted = any(derives_from(type(handle), *kinds) for handle in reading.handles)
    return bool(reading.tables) and not is_counted


def _written_of(databases: list[str]) -> tuple[str, ...]:
    """Choose the database that was written to. A file that is attached shows by its own stamp."""
    return (IN_MEMORY,) if IN_MEMORY in databases else (*databases, "a database")[:1]
