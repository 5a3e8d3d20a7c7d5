"""Keeping a scope's state on disk. No fault here stops the work, which goes on in memory."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from ..core.events import Event, Notice, Reset
from ..core.restart import recover
from ..core.state import ScopeState
from ..core.text import Mask
from .file import JournalFile, JournalUnusable, read_journal
from .format import FORMAT, Lines, is_stored, to_line


class Journal:
    """A reader of the scope's events."""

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
        """Follow the settings. An existing file is restored from, unless work has begun."""
        if path == self.path:
            self._try_again()
            return
        self._close()
        self.path, self.trouble, self._unwritten = path, "", None
        if path and (self._events or os.path.exists(path)):
            self._open(path)

    def start_afresh(self) -> None:
        """After a reset: try again, and set aside a file that cannot be read."""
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

    def _write(self, file: JournalFile, events: list[Event]) -> None:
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
