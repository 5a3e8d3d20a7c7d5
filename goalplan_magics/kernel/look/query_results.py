"""Fetching a query's rows so that it can be stopped, and writing them out, for every source."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from ...core.look import QueryResult
from ...core.text import Mask

MOST_ROWS = 50
READ_CHARS, _SHOWN_CHARS = 4000, 200  # of one value. It is masked between the two

_T = TypeVar("_T")


def fetch_aside(fetch: Callable[[], _T], cancel: Callable[[], object]) -> _T:
    """Call `fetch` on a thread, so that the main one is free to take an interrupt and `cancel`."""
    result: list[Any] = []
    finished = threading.Event()

    def work() -> None:
        try:
            result.append(fetch())
        except Exception as error:
            result.append(error)
        finally:
            finished.set()

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        while not finished.wait(0.05):
            pass
    finally:
        while not finished.is_set():
            with suppress(KeyboardInterrupt):
                cancel()
                finished.wait(0.05)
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
        return QueryResult("\n".join([*lines, f"({len(rows)} rows)"]), values)
    lines.append(f"(More than {MOST_ROWS} rows. Aggregate, or add OFFSET.)")
    return QueryResult("\n".join(lines), values, tuple(sources))


def _cell(value: str | None, mask: Mask) -> str:
    if value is None:
        return "NULL"
    text = mask(value)
    text = text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…"
    is_clear = text == text.strip() and text.isprintable() and "|" not in text
    return text if is_clear and text not in ("", "NULL") else repr(text)
