"""Telling the agent's threads and tasks from those that the user has running meanwhile."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from weakref import WeakSet

from ..patching import patched

# An asyncio task inherits this from the code that made it. A thread does not.
_IN_OWN_CODE = ContextVar("goalplan_own_code", default=False)
_own_threads = WeakSet[threading.Thread]()  # a pool outlives the piece that started it


def is_own_code() -> bool:
    """Whether the caller is a piece or a check, or a thread or task that one of those started."""
    return _IN_OWN_CODE.get() or threading.current_thread() in _own_threads


@contextmanager
def as_own_code() -> Iterator[None]:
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
