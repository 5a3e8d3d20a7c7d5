"""The ledger: one row for each request."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..core.text import Mask
from .causes import explain, missed_tokens
from .changes import Miss
from .entry import Entry
from .exchange import Exchange
from .prompt import shared_bytes


@dataclass(frozen=True, eq=False)
class Recorded:
    """A request with its prompt, for the next one to be compared with. The ledger keeps none."""

    exchange: Exchange
    entry: Entry


class LedgerRows:
    def __init__(self) -> None:
        self._entries: list[Entry] = []

    def rows(self) -> list[dict[str, Any]]:
        """One dict for each request, oldest first. None means not reported or not known."""
        return [entry.as_row() for entry in self._entries]


class LedgerWriter:
    """Writes a ledger, so that the ledger itself has nothing public but its rows."""

    def __init__(self, ledger: LedgerRows, mask: Mask) -> None:
        self.entries = ledger._entries
        self._mask = mask
        self._conversations = 0

    def record(
        self,
        source: str,
        now: Exchange,
        before: Recorded | None,
        revise: Callable[[Miss | None], Miss | None] = lambda miss: miss,
    ) -> Recorded:
        """`revise` is for a caller who knows more than the bytes show."""
        earlier = before.exchange if before else None
        self._conversations += before is None
        entry = Entry(
            number=len(self.entries) + 1,
            source=source,
            conversation=before.entry.conversation if before else self._conversations,
            compared_with=before.entry.number if before else None,
            model=self._mask(now.prompt.model),
            host=now.host,
            provider=now.provider_key,
            started=now.started,
            seconds=now.seconds,
            first_token_seconds=now.first_token_seconds,
            usage=now.usage,
            prompt_bytes=now.prompt.size,
            shared_bytes=shared_bytes(earlier.prompt, now.prompt) if earlier else None,
            missed_tokens=missed_tokens(earlier, now),
            miss=revise(explain(earlier, now, self._mask)),
        )
        self.entries.append(entry)
        return Recorded(now, entry)
