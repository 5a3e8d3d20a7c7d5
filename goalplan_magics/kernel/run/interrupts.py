"""Stopping code: the user's Stop, timeouts, and cancelling work that ignores signals.

An interrupt raises `KeyboardInterrupt` only inside `StopSignal.call`. Anywhere else it sets a flag
that every wait polls, so it can never land half-way through our own bookkeeping.
"""

import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, TypeVar

from ...core.errors import GoalPlanError

T = TypeVar("T")

_REPEAT_SECONDS = 0.4


class StopSignal:
    """Tells whether the user has pressed Stop, and runs code that Stop or a timeout may end."""

    def __init__(self) -> None:
        self.timed_out = False
        self._stopped = False
        self._caller: FrameType | None = None  # set while an interrupt may raise
        self._own_signal = False  # the next signal is the watchdog's, and not the user's
        self._interrupts = 0  # raised in the current call

    def is_set(self) -> bool:
        return self._stopped

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Handle SIGINT for the length of a run."""
        if threading.current_thread() is not threading.main_thread():
            raise GoalPlanError("Run this in the notebook itself: a subshell cannot be stopped.")
        self._stopped = False
        previous = signal.signal(signal.SIGINT, self._on_signal)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous or signal.default_int_handler)

    def call(self, function: Callable[[], T], timeout: float = math.inf) -> T:
        """Call a function interruptibly. It may swallow the interrupt, so read the flags after."""
        self.timed_out, self._interrupts = False, 0
        done, tracer = threading.Event(), sys.gettrace()
        watchdog = threading.Thread(target=self._watch, args=(done, timeout), daemon=True)
        if is_watched := timeout < math.inf:  # else it is like a cell, with one interrupt a press
            watchdog.start()
        try:
            self._caller = sys._getframe()
            return function()
        finally:
            self._caller = None
            done.set()
            if is_watched:
                watchdog.join()
            signal.signal(signal.SIGINT, self._on_signal)  # the code may have set its own
            if self._interrupts > 1:
                sys.settrace(tracer)

    def _watch(self, done: threading.Event, timeout: float) -> None:
        """Wait for Stop or the timeout, and then interrupt the code until it ends."""
        deadline = time.monotonic() + timeout
        while not self._stopped and time.monotonic() < deadline:
            if done.wait(0.05):
                return
        self.timed_out = not self._stopped
        while not done.wait(_REPEAT_SECONDS if self._interrupts else 0.05):
            self._own_signal = True
            interrupt_main_thread()

    def _on_signal(self, _: int, frame: FrameType | None) -> None:
        own, self._own_signal = self._own_signal, False
        self._stopped |= not own
        if self._caller is None:
            return
        self._interrupts += 1
        if self._interrupts > 1:
            self._trap_handlers(frame)
        raise KeyboardInterrupt

    def _trap_handlers(self, frame: FrameType | None) -> None:
        """Raise again from within the handler, to end `while True: try: ... except: pass`."""
        sys.settrace(lambda *_: None)
        while frame and frame is not self._caller:
            if frame.f_globals.get("__name__") == "__main__":
                frame.f_trace = _raise_on_next_line
            frame = frame.f_back


def _raise_on_next_line(frame: FrameType, event: str, argument: object) -> Any:
    if event == "line":
        raise KeyboardInterrupt
    return _raise_on_next_line


def interrupt_main_thread() -> None:
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:  # Windows, where a raised SIGINT also wakes `time.sleep`
        signal.raise_signal(signal.SIGINT)


class NoAnswer(Exception):
    """Work on another thread went on after it was cancelled."""


def fetch_aside(
    fetch: Callable[[], T], cancel: Callable[[], object], patience: float = math.inf
) -> T:
    """Call `fetch` on a thread, so that the main one is free to take an interrupt and `cancel`.

    If it has not ended `patience` seconds after that, it is left to itself and `NoAnswer` is
    raised.
    """
    result: list[Any] = []
    finished = threading.Event()

    def work() -> None:
        try:
            result.append(fetch())
        except Exception as error:
            result.append(error)
        finally:
            finished.set()

    def keep_cancelling(deadline: float) -> None:
        pause = 0.05  # it may come too early, before the statement has begun
        while not finished.is_set() and time.monotonic() < deadline:
            with suppress(Exception):
                cancel()
            finished.wait(pause := pause * 2)

    thread = threading.Thread(target=work, daemon=True)
    try:
        thread.start()
        while not finished.wait(0.05):
            pass
    except KeyboardInterrupt:
        deadline = time.monotonic() + patience
        threading.Thread(target=keep_cancelling, args=[deadline], daemon=True).start()
        while thread.is_alive() and time.monotonic() < deadline:
            with suppress(KeyboardInterrupt):
                time.sleep(0.02)
        if thread.is_alive():
            raise NoAnswer from None
        raise
    thread.join()  # DuckDB aborts if Python exits while the thread frees its relation
    found: T = result.pop()
    if isinstance(found, Exception):
        raise found
    return found
