"""The ledgers that users hold. Each displays as a chart."""

from typing import Any, Self

from ..cache.ledger import LedgerRows
from ..cache.watch import ClientWatcher
from .charts import ledger_chart
from .framing import framed
from .markup import printable


class Ledger(LedgerRows):
    """What each request read from cache, what it cost, and why it missed. Displays as a chart."""

    def __repr__(self) -> str:
        return printable(ledger_chart(self._entries).text)

    def _repr_html_(self) -> str:
        chart = ledger_chart(self._entries)
        return framed(chart.html, chart.text)


class WatchedLedger(Ledger):
    """The ledger of a client that `watch` records, until it is stopped."""

    def __init__(self, client: Any, provider: str) -> None:
        super().__init__()
        self._watcher = ClientWatcher(client, provider, self)

    def stop(self) -> None:
        """Leave the client as it was, and free the stored prompts. The rows stay."""
        self._watcher.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
