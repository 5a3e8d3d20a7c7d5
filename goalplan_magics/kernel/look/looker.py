"""The core's `Looker`: passes each of the four looks to the module that does it."""

import math
import os
from collections.abc import Callable, Iterable
from typing import TypeVar

from ...analysis.values import user_variables
from ...core.errors import Cancelled
from ...core.look import Look, LookError, QueryResult
from ...core.redactor import Redactor
from ...core.workspace import PageCell, Sharing
from ...masking import Masker
from ..run.execute import Shell
from ..run.interrupts import StopSignal
from .data_files.sql import is_workbook
from .databases.looks import (
    connection_named,
    describe_file,
    hiding_passwords,
    inspect_connection,
    is_address,
    is_database_file,
    query_database,
    reached_by,
    source_needs,
    title_of,
)
from .files import allowed_path
from .inspecting import evaluate, inspect_name, needs_of, read_place
from .page import Page, cells_as_text
from .query import query_needs, run_query
from .reading import read_file

SECONDS = 10

_T = TypeVar("_T")

_NEEDS = {"read_notebook": "history", "read_file": "files"}


class KernelLooker:
    """Runs each look within a time limit. The core's `Looker` documents the methods."""

    def __init__(
        self, shell: Shell, page: Page, stop: StopSignal, mask: Masker, redactor: Redactor
    ) -> None:
        self._shell, self._page, self._stop = shell, page, stop
        self._mask, self._redactor = mask, redactor

    def needs(self, look: Look, sharing: Sharing) -> frozenset[str]:
        variables = user_variables(self._shell)
        if _is_a_database(look.source):
            return frozenset([source_needs(look.source, variables)])
        if look.tool == "query":
            return query_needs(look.target, variables, look.source)
        if look.tool == "inspect":
            if reached_by(look.target, variables):
                return frozenset(["databases"])
            return needs_of(look.target, variables, shares_cells=sharing.cells)
        if look.tool == "read_file":
            allowed_path(look.target)  # so that nobody is asked about what is refused anyway
        return frozenset([_NEEDS[look.tool]])

    def database_of(self, look: Look) -> str:
        variables = user_variables(self._shell)
        if look.tool == "inspect":
            named = reached_by(look.target, variables)
        else:
            named = connection_named(look.source, variables)
        return f"{named.name} ({title_of(named.value)})" if named else ""

    def look(self, look: Look, shared: frozenset[str], limit: int) -> str:
        return self._within(SECONDS, lambda: self._look(look, shared, limit))

    def query(self, sql: str, source: str, *, is_kept: bool = False) -> QueryResult:
        """Run a query. A kept one has no time limit, as kept code has none."""
        seconds = math.inf if is_kept else SECONDS
        variables, mask = user_variables(self._shell), self._mask.for_now()
        if _is_a_database(source):
            return self._within(
                seconds, lambda: query_database(sql, source, variables, mask, seconds)
            )
        return self._within(seconds, lambda: run_query(sql, variables, mask, source))

    def _within(self, seconds: float, read: Callable[[], _T]) -> _T:
        """Call `read` so that Stop or the limit ends it. Any failure becomes a `LookError`."""
        try:
            return self._stop.call(read, seconds)
        except (KeyboardInterrupt, Exception) as error:
            if self._stop.is_set():
                raise Cancelled from None
            if isinstance(error, LookError):
                raise
            if self._stop.timed_out:
                late = f"it took over {SECONDS} s. Check its joins, or ask for less."
                raise LookError(late) from None
            raise LookError(f"{type(error).__name__}: {error}") from None

    def _look(self, look: Look, shared: frozenset[str], limit: int) -> str:
        variables, mask = user_variables(self._shell), self._mask.for_now()
        if look.tool == "read_file":
            if is_database_file(path := allowed_path(look.target)):
                return describe_file(path, look.first, limit, mask)
            return read_file(look.target, look.first, limit, self._redactor.line_for_line, mask)
        if look.tool == "read_notebook":
            cells, origin = self._page.read(with_outputs="outputs" in shared)
            shown = cells_as_text(
                cells, look.first, look.last, shared, limit, self._redactor.for_model
            )
            return f"({origin})\n{shown}" if origin else shown
        if named := reached_by(look.target, variables):
            return inspect_connection(named, limit, mask)
        shown = inspect_name(look.target, variables, mask)
        address = reached_by(look.target, variables, is_address)
        return hiding_passwords(address.value)(shown) if address else shown

    def cells(self) -> list[PageCell]:
        return self._page.read()[0]

    def mentioned(self, readings: Iterable[str]) -> Look | None:
        variables = user_variables(self._shell)
        for text in readings:
            if _is_variable(text, variables):
                return Look("inspect", text)
            if text.strip("./") and os.path.lexists(os.path.expanduser(text)):
                allowed_path(text)
                return Look("read_file", text)
            if reached_by(text, variables):  # a table of a connection
                return Look("inspect", text)
        return None


def _is_a_database(source: str) -> bool:
    return bool(source) and not is_workbook(source)


def _is_variable(text: str, variables: dict[str, object]) -> bool:
    try:
        root, steps = read_place(text)
        evaluate(variables[root], steps)
    except (LookError, KeyError):
        return False
    return True
