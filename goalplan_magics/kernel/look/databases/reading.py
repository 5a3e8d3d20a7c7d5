"""What each kind of database offers a look, and how its work is waited for and cancelled."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, TypeVar

from ..query_results import fetch_aside
from .catalogue import Table
from .statements import Statement

Lend = Callable[[], AbstractContextManager[Any]]  # gives the driver's own connection for a while

BUSY = "the connection is busy with another statement. Wait until that has ended."
CLOSED = "the connection is closed. Open it again with run_python."
UNCOMMITTED = "Commit it or roll it back first."

_PATIENCE = 2.0  # seconds, for a database to stop once it is told to

_T = TypeVar("_T")


class Rows(NamedTuple):
    names: Sequence[str]
    values: Sequence[tuple[str | None, ...]]


class Database(ABC):
    """Each is made for one look."""

    dialect = ""  # as sqlglot names it
    notes: Sequence[str] = ()  # on what the look could not see

    @abstractmethod
    def tables(self) -> list[Table]:
        """Read the catalogue, and no table."""

    @abstractmethod
    def rows(self, statement: Statement, seconds: float) -> Rows:
        """Run a query read-only, and fetch one row more than is shown, as text."""


class Canceller:
    """Cancels only the work that is marked, so never the user's, nor our own rollback."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cancel: Callable[[], object] | None = None
        self._is_late = False

    def run(self, read: Callable[[], _T]) -> _T:
        return fetch_aside(read, self._cancel_now, _PATIENCE)

    @contextmanager
    def by(self, cancel: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            if self._is_late:
                raise TimeoutError
            self._cancel = cancel
        try:
            yield
        finally:
            with self._lock:
                self._cancel = None

    def _cancel_now(self) -> None:
        with self._lock:
            self._is_late = True
            if self._cancel:
                self._cancel()
