"""The core's `Looker`: each of the four looks, within a time limit."""

import math
import os
from collections.abc import Callable, Iterable
from typing import TypeVar

from ...analysis.databases import databases_of
from ...analysis.values import user_variables
from ...core.errors import Cancelled
from ...core.look import Look, LookError, QueryResult
from ...core.redactor import Redactor
from ...core.workspace import PageCell, Sharing
from ...masking import Masker
from ..run.execute import Shell
from ..run.interrupts import StopSignal
from .databases.sources import Named, connection_in
from .files import allowed_path, read_file
from .inspecting import inspect_name, needs_of
from .page import Page, listed
from .places import follow, read_place
from .query import run_query

SECONDS = 10

_T = TypeVar("_T")

_NEEDS = {"query": "values", "read_notebook": "history", "read_file": "files"}


class KernelLooker:
    def __init__(
        self, shell: Shell, page: Page, stop: StopSignal, mask: Masker, redactor: Redactor
    ) -> None:
        self._shell, self._page, self._stop = shell, page, stop
        self._mask, self._redactor = mask, redactor

    def needs(self, look: Look, sharing: Sharing) -> frozenset[str]:
        if self._connection_of(look):
            return frozenset(["databases"])
        if look.source:
            allowed_path(look.source)
            return frozenset(["files"])
        if look.tool == "inspect":
            return needs_of(look.target, user_variables(self._shell), shares_cells=sharing.cells)
        if look.tool == "read_file":
            allowed_path(look.target)  # so that nobody is asked about what is refused anyway
        return frozenset([_NEEDS[look.tool]])

    def database_of(self, look: Look) -> str:
        if not (named := self._connection_of(look)):
            return ""
        return f"{look.source or look.target} ({', '.join(databases_of(named.connection))})"

    def _connection_of(self, look: Look) -> Named | None:
        name = look.target if look.tool == "inspect" else look.source
        return connection_in(name, user_variables(self._shell))

    def look(self, look: Look, shared: frozenset[str], limit: int) -> str:
        return self._within(SECONDS, lambda: self._look(look, shared, limit))

    def query(self, sql: str, source: str, *, is_kept: bool = False) -> QueryResult:
        """Run a query. A kept one has no time limit, as kept code has none."""
        seconds = math.inf if is_kept else SECONDS
        variables = user_variables(self._shell)
        return self._within(seconds, lambda: run_query(sql, variables, self._mask.for_now()))

    def _within(self, seconds: float, read: Callable[[], _T]) -> _T:
        try:
            return self._stop.call(read, seconds)
        except LookError:
            raise
        except (KeyboardInterrupt, Exception) as error:
            if self._stop.is_set():
                raise Cancelled from None
            if self._stop.timed_out:
                late = f"it took over {SECONDS} s. Check its joins, or ask for less."
                raise LookError(late) from None
            raise LookError(f"{type(error).__name__}: {error}") from None

    def _look(self, look: Look, shared: frozenset[str], limit: int) -> str:
        if look.tool == "read_file":
            return read_file(look.target, look.first, limit, self._redactor.line_for_line)
        if look.tool == "read_notebook":
            cells, origin = self._page.read(with_outputs="outputs" in shared)
            shown = listed(cells, look.first, look.last, shared, limit, self._redactor.for_model)
            return f"({origin})\n{shown}" if origin else shown
        return inspect_name(look.target, user_variables(self._shell), self._mask.for_now())

    def cells(self) -> list[PageCell]:
        return self._page.read()[0]

    def mentioned(self, readings: Iterable[str]) -> Look | None:
        variables = user_variables(self._shell)
        for text in readings:
            if self._is_variable(text, variables):
                return Look("inspect", text)
            if text.strip("./") and os.path.lexists(os.path.expanduser(text)):
                allowed_path(text)
                return Look("read_file", text)
        return None

    @staticmethod
    def _is_variable(text: str, variables: dict[str, object]) -> bool:
        try:
            root, steps = read_place(text)
            follow(variables[root], steps)
        except (LookError, KeyError):
            return False
        return True
