"""Keeping a scope's state on disk. No fault here stops the work, which goes on in memory."""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.events import Event, Notice, Reset
from ..core.restart import recover
from ..core.state import ScopeState
from ..core.text import Mask
from .format import FORMAT, Lines, is_stored, to_line
from .upgrade import upgraded


class Journal:
    """Reads a scope's events and writes those that change its state, or restores from them."""

    def __init__(self, state: ScopeState, notebook: str, mask: Callable[[], Mask]) -> None:
        self.path: Path | None = None
        self.trouble = ""  # why nothing is being written, if so
        self._state = state
        self.notebook = notebook
        self._mask = mask
        self._file: JournalFile | None = None
        self._events: list[Event] = []  # since the last reset, for a journal that starts late
        self._unwritten: list[Event] | None = None  # while the disk refuses them

    @property
    def is_open(self) -> bool:
        return self._file is not None and not self.trouble

    def keep_at(self, path: Path | None) -> None:
        """Keep the journal at this path, or nowhere. Restores from it, unless work has begun."""
        if path == self.path:
            self._try_again()
            return
        self._close()
        self.path, self.trouble, self._unwritten = path, "", None
        if path and (self._events or os.path.exists(path)):
            self._open(path)

    def start_afresh(self) -> None:
        """Try again after a reset, and set aside a file that cannot be read."""
        if self.path and self.trouble and self._unwritten is None:
            self.trouble = ""
            self._open(self.path, afresh=True)

    def __call__(self, event: Event) -> None:
        if not is_stored(event):
            return
        if isinstance(event, Reset):
            self._events = []
        else:
            self._events.append(event)
        if self._unwritten is not None:
            self._unwritten.append(event)
            self._try_again()
        elif self._file:
            self._write(self._file, [event])
        elif self.path and not self.trouble and self._events:
            self._open(self.path)

    def _try_again(self) -> None:
        if self._unwritten is None or not self.path:
            return
        events, self._unwritten = self._unwritten, None
        if self._file:
            self._write(self._file, events)
        else:
            self._open(self.path)
        if self._file and self._unwritten is None:
            self.trouble = ""
            self._state.events.emit(Notice("The journal is written again, and has missed nothing."))

    def _open(self, path: Path, *, afresh: bool = False) -> None:
        try:
            self._file = JournalFile(path)
            stored = self._read(path, afresh)
        except JournalUnusable as problem:
            self._give_up(f"{problem}. It is left as it is; %goalplan reset starts a new one")
        except OSError as error:
            self._close()
            self._put_off([], f"cannot be opened ({error.strerror}). Check GoalPlan.home")
        else:
            if stored and not self._events and not afresh:
                self._restore(stored)
            else:
                self._write(self._file, [Reset(), *self._events] if stored else self._events)

    def _read(self, path: Path, afresh: bool) -> list[Event]:
        try:
            contents = read_journal(path)
        except FileNotFoundError:
            return []
        except JournalUnusable:
            if not afresh:
                raise
            aside = path.rename(path.with_suffix(f".{time.time_ns()}.unread"))
            self._state.events.emit(Notice(f"The journal that could not be read is now {aside}."))
            return []
        if contents.torn:
            os.truncate(path, contents.whole_bytes)
            torn = "The journal's last line was cut short, and is dropped. The rest is whole."
            self._state.events.emit(Notice(torn, warning=True))
        return contents.events

    def _restore(self, stored: list[Event]) -> None:
        for event in stored:
            self._state.apply(event)
        resets = [index for index, event in enumerate(stored) if isinstance(event, Reset)]
        self._events = stored[max(resets, default=-1) + 1 :]
        recover(self._state)

    def _write(self, file: "JournalFile", events: list[Event]) -> None:
        try:
            if not file.path.exists() or not file.path.stat().st_size:
                # New, or removed by the user meanwhile: either way it starts from the beginning.
                events, file.lines = self._events, Lines()
                file.append(to_line({"format": FORMAT, "notebook": self.notebook}))
            mask = self._mask()
            file.append(b"".join(file.lines.encode(event, mask) for event in events))
        except OSError as error:
            file.lines = Lines()  # the next line must not build on one that is not there
            trouble = f"cannot be written ({error.strerror}). Free space or set GoalPlan.home"
            self._put_off(events, trouble)

    def _put_off(self, events: list[Event], trouble: str) -> None:
        """Hold events that the disk refused until the next try, and warn of a new trouble."""
        self._unwritten = list(events)
        if trouble != self.trouble:
            self._warn(trouble)

    def _give_up(self, trouble: str) -> None:
        self._close()
        self._warn(trouble)

    def _warn(self, trouble: str) -> None:
        self.trouble = trouble
        warning = f"The journal {self.path} {trouble}. Work goes on in memory, until a restart."
        self._state.events.emit(Notice(warning, warning=True))

    def _close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None


class JournalUnusable(Exception):
    """The file is not ours to write to. The message completes "The journal ..."."""


@dataclass(frozen=True)
class Contents:
    events: list[Event]
    whole_bytes: int  # up to the end of the last whole line
    torn: bool


def read_header(line: bytes) -> dict[str, Any]:
    try:
        header = json.loads(line)
    except ValueError:
        header = None
    if not isinstance(header, dict) or not isinstance(header.get("format"), int):
        raise JournalUnusable("is damaged at line 1")
    if header["format"] > FORMAT:
        raise JournalUnusable(
            f"has format {header['format']}, and this version reads up to {FORMAT}: "
            "upgrade goalplan-magics to open it"
        )
    return header


def read_journal(path: Path) -> Contents:
    """Read a journal's whole lines as events. Raises `JournalUnusable` if one is damaged."""
    data = path.read_bytes()
    *lines, torn = data.split(b"\n")
    version = read_header(lines[0])["format"] if lines else FORMAT
    events, rehearsal, decode = [], ScopeState(), Lines().decode
    for number, line in enumerate(lines[1:], 2):
        try:
            events.append(decode(line))
            rehearsal.apply(events[-1])
        except (ValueError, LookupError, RecursionError):
            raise JournalUnusable(f"is damaged at line {number}") from None
    return Contents(upgraded(events, version, rehearsal), len(data) - len(torn), bool(torn))


class JournalFile:
    """A journal that is locked from creation to `close`. Raises `OSError` or `JournalUnusable`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines = Lines()
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A file of its own, as POSIX drops a lock when any descriptor of that file closes.
        self._lock = _open_private(path.with_suffix(".lock"))
        try:
            _take_lock(self._lock)
        except OSError:
            os.close(self._lock)
            raise JournalUnusable("is in use by another process") from None

    def append(self, lines: bytes) -> None:
        """Add lines, and write them through, so that `kill -9` loses nothing that was finished."""
        size = self.path.stat().st_size if self.path.exists() else 0
        try:
            with open(_open_private(self.path), "ab") as file:
                file.write(lines)
        except OSError:
            os.truncate(self.path, size)  # all or none, so that it can go on when there is space
            raise

    def close(self) -> None:
        os.close(self._lock)


def write_private(path: Path, data: bytes) -> None:
    with open(_open_private(path), "ab") as file:
        file.truncate(0)
        file.write(data)


def _open_private(path: Path) -> int:
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
    return os.open(path, flags, 0o600)


def _take_lock(descriptor: int) -> None:
    """Lock the file until this process ends. Forked workers do not inherit the lock."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
