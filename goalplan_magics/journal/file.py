"""One journal on disk: reading it back, locking it, and adding lines to its end."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.events import Event
from ..core.state import ScopeState
from .format import FORMAT, Lines
from .upgrade import missing_events, with_model_checks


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
    if version < 4:
        events += missing_events(rehearsal)
    if version < 5:
        events = list(with_model_checks(events))
    return Contents(events, len(data) - len(torn), bool(torn))


class JournalFile:
    """Holds the lock from creation to `close`. Raises `OSError` or `JournalUnusable`."""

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
        """Written through before it returns, so `kill -9` loses nothing that was finished."""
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
    """The system releases it when this process ends, and forked workers do not inherit it."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
