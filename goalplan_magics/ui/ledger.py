"""The ledgers that users hold. Each displays as a chart."""

import os
import weakref
from pathlib import Path
from typing import Any, Self

from ..cache.ledger import LedgerRows
from ..cache.log import open_private, read_log
from .blocks import Block, joined, note
from .charts import ledger_chart
from .framing import framed
from .markup import printable

# The policy lets the page load and run nothing, whatever a prompt holds.
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Prompt cache report</title>
<style>
:root {{ color-scheme: light dark; }}
body {{ font: 14px/1.5 system-ui, sans-serif; margin: 2em auto; max-width: 66em; padding: 0 1em; }}
</style></head>
<body>{body}</body></html>
"""


class Ledger(LedgerRows):
    """What each request read from cache, what it cost, and why it missed. Displays as a chart."""

    @staticmethod
    def load(log: str | os.PathLike[str]) -> "Ledger":
        """Diagnose a log that `goalplan watch -o LOG` wrote. A cut log is read up to the cut."""
        ledger = Ledger()
        read_log(Path(log).expanduser(), ledger)
        return ledger

    def __repr__(self) -> str:
        return printable(self._chart().text)

    def _repr_html_(self) -> str:
        chart = self._chart()
        return framed(chart.html, chart.text)

    def _chart(self, *, everything: bool = False) -> Block:
        return joined(ledger_chart(self._entries, everything=everything), *map(note, self._notes()))


def write_report(ledger: Ledger, path: Path) -> None:
    """Write a ledger's chart as one HTML file. It quotes prompts, so only its owner can read it."""
    page = _PAGE.format(body=ledger._chart(everything=True).html)
    with open_private(path) as file:
        file.write(page.encode("utf-8", "replace"))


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
