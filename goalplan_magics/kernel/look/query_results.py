"""Fetching a query's rows so that it can be stopped, and writing them out, for every source."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from ...core.look import LookError, QueryResult
from ...core.text import Mask, counted

MOST_ROWS = 50
READ_CHARS, _SHOWN_CHARS = 4000, 200  # of one value. It is masked between the two

_NO_ANSWER = (
    "the database gave no answer in time, even when told to stop. Its server may be out of reach, "
    "or every connection of its pool in use."
)

_T = TypeVar("_T")


def fetch_aside(
    fetch: Callable[[], _T], cancel: Callable[[], object], patience: float = math.inf
) -> _T:
    """Call `fetch` on a thread, so that the main one is free to take an interrupt and `cancel`.

    If it has not ended `patience` seconds after that, it is left to end by itself.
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
            raise LookError(_NO_ANSWER) from None
        raise
    thread.join()  # DuckDB aborts if Python exits while the thread frees its relation
    found: _T = result.pop()
    if isinstance(found, Exception):
        raise found
    return found


def query_result(
    names: Sequence[str],
    rows: Sequence[tuple[str | None, ...]],
    mask: Mask,
    notes: Sequence[str] = (),
    sources: Sequence[str] = (),
) -> QueryResult:
    """Write out up to `MOST_ROWS` rows. One more tells that the result was cut.

    `sources` are the variables and files that the query read.
    """
    values = (tuple(names), *rows[:MOST_ROWS])
    lines = [*notes, *(" | ".join(_cell(value, mask) for value in row) for row in values)]
    if len(rows) <= MOST_ROWS:
        return QueryResult("\n".join([*lines, f"({counted(len(rows), 'row')})"]), values)
    lines.append(f"(More than {MOST_ROWS} rows. Aggregate, or add OFFSET.)")
    return QueryResult("\n".join(lines), values, tuple(sources))


def _cell(value: str | None, mask: Mask) -> str:
    if value is None:
        return "NULL"
    text = mask(value)
    text = text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…"
    is_clear = text == text.strip() and text.isprintable() and "|" not in text
    return text if is_clear and text not in ("", "NULL") else repr(text)
