"""Capturing what child processes print, so that the model gets what the user sees."""

import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from ..patching import patched

_MARK = "\r\r\r\r"  # only white space, as ipykernel also copies it to the server's own output
_MOST_WAIT_SECONDS = 0.5
_MOST_FORKED_CHARS = 1_000_000  # from each child, which may live on for days


class DescriptorRelay:
    """ipykernel passes what a program prints to `stream.write`, from a thread and a little late."""

    def __init__(self, stream: Any, descriptor: int) -> None:
        self._thread = getattr(stream, "watch_fd_thread", None)
        self._descriptor = descriptor
        self._caught_up = threading.Event()
        self._children_before = _ended_children() if self._thread else None

    @property
    def is_caller(self) -> bool:
        return threading.current_thread() is self._thread

    def catch_up(self) -> None:
        """Wait for pending output: write a mark to the same pipe, and wait until it arrives."""
        if self._thread and self._thread.is_alive() and self._may_be_behind():
            self._caught_up.clear()
            with suppress(OSError):  # the code may have closed it
                os.write(self._descriptor, _MARK.encode())
                self._caught_up.wait(_MOST_WAIT_SECONDS)

    def _may_be_behind(self) -> bool:
        import fcntl
        import termios

        with suppress(OSError):
            if any(fcntl.ioctl(self._descriptor, termios.FIONREAD, bytes(4))):
                return True
        return _ended_children() != self._children_before

    def pass_on(self, text: str, write: Callable[[str], Any]) -> Any:
        if not self.is_caller or _MARK not in text:
            return write(text)
        if rest := text.replace(_MARK, ""):
            write(rest)
        self._caught_up.set()
        return len(text)


def _ended_children() -> object:
    """A value that changes whenever a child process ends. ipykernel relays only on POSIX."""
    import resource

    return resource.getrusage(resource.RUSAGE_CHILDREN)


class ForkedOutput:
    """A forked child inherits our `write`, but not our memory. It leaves its text in a file."""

    def __init__(self) -> None:
        self._parent = os.getpid()
        self._written = self._read = 0
        self._file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115

    @property
    def in_child(self) -> bool:
        return os.getpid() != self._parent

    def leave(self, text: str) -> None:
        if self._written < _MOST_FORKED_CHARS:
            self._written += len(text)
            with suppress(OSError, ValueError):
                self._file.write(text.encode(errors="replace"))

    def collect(self) -> str:
        size = os.fstat(self._file.fileno()).st_size
        if size == self._read:
            return ""
        data, self._read = os.pread(self._file.fileno(), size - self._read, self._read), size
        return data.decode(errors="replace")


@contextmanager
def terminal_descriptors(record: Callable[[str], None]) -> Iterator[None]:
    """In a terminal a program prints straight to the screen, so put a pipe between the two."""
    with ExitStack() as stack:
        for descriptor, name in ((1, "stdout"), (2, "stderr")):
            getattr(sys, name).flush()
            screen = os.dup(descriptor)
            reading, writing = os.pipe()
            os.dup2(writing, descriptor)
            os.close(writing)
            relay = threading.Thread(
                target=_copy, args=(reading, os.dup(screen), record), daemon=True
            )
            relay.start()
            stack.callback(relay.join, _MOST_WAIT_SECONDS)  # a child may outlive the code
            stack.callback(os.close, screen)
            stack.callback(os.dup2, screen, descriptor)
            # Python's own output is captured already, so it bypasses the pipe.
            direct = stack.enter_context(open(os.dup(screen), "w", 1, errors="replace"))
            stack.enter_context(patched(getattr(sys, name), "write", direct.write))
            stack.enter_context(patched(getattr(sys, name), "flush", direct.flush))
        yield


def _copy(reading: int, screen: int, record: Callable[[str], None]) -> None:
    with open(reading, "rb", 0) as source, open(screen, "wb", 0) as target:
        while data := source.read(65536):
            target.write(data)
            record(data.decode(errors="replace"))
