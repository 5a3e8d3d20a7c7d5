"""The ledgers that users hold. Each displays as a chart."""

from typing import Any, Self

from ..cache.ledger import LedgerRows


class Ledger(LedgerRows):
    """What each request read from cache, what it cost, and why it missed. Displays as a chart."""

    # The charts are imported late, so that plain Python need not load them.
    def __repr__(self) -> str:
        from .charts import ledger_chart
        from .markup import printable

        return printable(ledger_chart(self._entries).text)

    def _repr_html_(self) -> str:
        from .charts import ledger_chart
        from .framing import framed

        chart = ledger_chart(self._entries)
        return framed(chart.html, chart.text)


class WatchedLedger(Ledger):
    def __init__(self, client: Any, provider: str) -> None:
        from ..cache.watch import ClientWatcher

        super().__init__()
        self._watcher = ClientWatcher(client, provider, self)

    def stop(self) -> None:
        """Leave the client as it was, and free the stored prompts. The rows stay."""
        self._watcher.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
