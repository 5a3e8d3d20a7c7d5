"""The ledgers that users hold. Each displays as a chart."""

import weakref
from typing import Any, Self

from ..cache.ledger import LedgerRows
from .blocks import Block, joined, note
from .charts import ledger_chart
from .framing import framed
from .markup import printable


class Ledger(LedgerRows):
    """What each request read from cache, what it cost, and why it missed. Displays as a chart."""

    def __repr__(self) -> str:
        return printable(self._chart().text)

    def _repr_html_(self) -> str:
        chart = self._chart()
        return framed(chart.html, chart.text)

    def _chart(self, *, everything: bool = False) -> Block:
        return joined(ledger_chart(self._entries, everything=everything), *map(note, self._notes()))


class WatchedLedger(Ledger):
    """The ledger that `watch` fills, until it is stopped or nothing holds it any more."""

    def __init__(self, client: Any, provider: str) -> None:
        from ..cache.watch import start_watching

        super().__init__()
        self._stop = weakref.finalize(self, start_watching(client, provider, self))

    def stop(self) -> None:
        """Leave the client or the process as it was, and free the stored prompts. The rows stay."""
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
