"""Recording what the agent's code prints and displays, so that the model gets what the user sees.

That includes its threads, tasks and child processes, and not those that the user has running.
"""

import os
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Protocol
from weakref import WeakSet

from ...core.text import as_last_shown
from ..patching import patched
from .execute import Shell
from .outputs import Picture, in_words, is_figure, picture_of

_MARK = "\r\r\r\r"  # only white space, as ipykernel also copies it to the server's own output
_MOST_WAIT_SECONDS = 0.5
_MOST_FORKED_CHARS = 1_000_000  # from each child, which may live on for days
_SHOWN_CHARS = 10_000_000  # past this a browser tab stops responding
_END_CHARS = 100_000  # of each end of the text
_MOST_FIGURES = 20
# An asyncio task inherits this from the code that made it. A thread does not.
_IN_OWN_CODE = ContextVar("goalplan_own_code", default=False)
_own_threads = WeakSet[threading.Thread]()  # a pool outlives the piece that started it


class OutputSink(Protocol):
    """Receives what the code outputs. A method returns True if the sink will show it itself."""

    def take_text(self, stream: str, text: str) -> bool: ...

    def take_display(self, data: dict[str, Any], metadata: Any, *, is_live: bool) -> bool:
        """Take a display. One that `is_live` has an id by which it may be redrawn."""

    def take_clear(self) -> None:
        """Let the next output replace all that came since the last such call."""

    def end_frames(self) -> None: ...


class Capture:
    """The output of one piece or check. Only the two ends of a long text are kept."""

    def __init__(self, shell: Shell, forked: "ForkedOutput", sink: OutputSink | None) -> None:
        self._shell, self._forked, self._sink = shell, forked, sink
        self._head = ""
        self._tail: list[str] = []
        self._tail_chars = 0
        self._dropped = False
        self._printed = 0
        self._publishing = self._has_written = False
        self.figures = deque[Picture | None](maxlen=_MOST_FIGURES)
        self.swallowed_error: BaseException | None = None

    @property
    def text(self) -> str:
        gap = "\n[…]\n" if self._dropped else ""
        return as_last_shown(self._head + gap + "".join(self._tail))

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Record for the length of the block. The user still sees all of it."""
        publisher = self._shell.display_pub
        with ExitStack() as stack:
            if not hasattr(self._shell, "kernel"):
                stack.enter_context(_terminal_descriptors(self._add_text))
            stack.enter_context(as_own_code())
            if self._sink:
                stack.callback(self._sink.end_frames)
            self._forked.collect()  # what a child printed earlier is not this code's
            stack.callback(self._collect_forked)
            # On the existing objects, so that logging handlers made earlier are captured too.
            for descriptor, name in enumerate(("stdout", "stderr"), 1):
                relay = _DescriptorRelay(stream := getattr(sys, name), descriptor)
                write = self._writer(name, stream.write, relay)
                stack.callback(self._flush_if_used, stream)
                stack.enter_context(patched(stream, "write", write))
                stack.callback(relay.catch_up)
            stack.enter_context(patched(publisher, "publish", self._publisher(publisher.publish)))
            # Clearing the cell would take the record of what was allowed with it.
            stack.enter_context(patched(publisher, "clear_output", self._clear))
            # Magics such as %%capture run a nested cell, which shows its error and raises nothing.
            for name in ("showtraceback", "showsyntaxerror"):
                note = self._error_noter(getattr(self._shell, name))
                stack.enter_context(patched(self._shell, name, note))
            yield

    def _writer(
        self, name: str, write: Callable[[str], Any], relay: "_DescriptorRelay"
    ) -> Callable[[str], Any]:
        """Wrap a stream's `write`, to record the agent's text and cap what the user is shown."""

        def show(text: str) -> None:
            if not (self._sink and self._sink.take_text(name, text)):
                self._has_written = True
                write(text)

        def record(text: str) -> Any:
            if self._publishing or not (is_own_code() or relay.is_caller):
                return write(text)
            if self._forked.in_child:
                self._forked.leave(text)
                return write(text)
            self._collect_forked()
            self._add_text(text)
            room, self._printed = _SHOWN_CHARS - self._printed, self._printed + len(text)
            if len(text) <= room:
                show(text)
            elif room >= 0:
                show(f"{text[:room]}\n[Output past {_SHOWN_CHARS:,} characters is not shown.]\n")
            return len(text)

        return lambda text: relay.pass_on(text, record) if isinstance(text, str) else write(text)

    def _clear(self, *_: object, **__: object) -> None:
        if is_own_code():
            self._head, self._tail, self._tail_chars, self._dropped = "", [], 0, False
            self.figures.clear()
            if self._sink:
                self._sink.take_clear()

    def _collect_forked(self) -> None:
        if text := self._forked.collect():
            self._add_text(text)

    def _publisher(self, publish: Callable[..., None]) -> Callable[..., None]:
        def record(data: dict[str, Any], metadata: Any = None, *args: Any, **options: Any) -> None:
            if not is_own_code():
                return publish(data, metadata, *args, **options)
            if not options.get("update"):
                self._add_text(in_words(data) + "\n")
                if is_figure(data):
                    self.figures.append(picture_of(data))
                is_live = bool(options.get("transient"))
                if self._sink and self._sink.take_display(data, metadata, is_live=is_live):
                    return None
            self._publishing = True  # a terminal displays by printing
            try:
                return publish(data, metadata, *args, **options)
            finally:
                self._publishing = False

        return record

    def _flush_if_used(self, stream: Any) -> None:
        if self._has_written:  # a kernel's flush waits for another thread
            stream.flush()

    def _error_noter(self, show: Callable[..., None]) -> Callable[..., None]:
        def note(*args: object, **options: object) -> None:
            if is_own_code():
                self.swallowed_error = self.swallowed_error or sys.exception()
            else:
                show(*args, **options)

        return note

    def _add_text(self, text: str) -> None:
        room = _END_CHARS - len(self._head)
        self._head += text[:room]
        if len(text) <= room:
            return
        self._tail.append(text[max(room, len(text) - 3 * _END_CHARS) :])
        self._tail_chars += len(self._tail[-1])
        if self._tail_chars > 2 * _END_CHARS:
            self._tail, self._tail_chars = ["".join(self._tail)[-_END_CHARS:]], _END_CHARS
            self._dropped = True


# The agent's threads and tasks


def is_own_code() -> bool:
    """Whether the caller is a piece or a check, or a thread or task that one of those started."""
    return _IN_OWN_CODE.get() or threading.current_thread() in _own_threads


@contextmanager
def as_own_code() -> Iterator[None]:
    """Mark the block, and the threads and tasks that it starts, as the agent's code."""
    start = threading.Thread.start

    def start_and_note(thread: threading.Thread) -> None:
        if is_own_code():
            _own_threads.add(thread)
        start(thread)

    token = _IN_OWN_CODE.set(True)
    try:
        with patched(threading.Thread, "start", start_and_note):
            yield
    finally:
        _IN_OWN_CODE.reset(token)


# Child processes


class _DescriptorRelay:
    """Waits for what a child program prints, which ipykernel relays late, from a thread."""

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
    """Return a value that changes when a child process ends. ipykernel relays only on POSIX."""
    import resource

    return resource.getrusage(resource.RUSAGE_CHILDREN)


class ForkedOutput:
    """A file for the text of forked children, which inherit our `write` but not our memory."""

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
def _terminal_descriptors(record: Callable[[str], None]) -> Iterator[None]:
    """Put a pipe before a terminal's screen, to record what child programs print there."""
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
