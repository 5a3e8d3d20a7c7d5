"""The ledger: one row for each request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...core.text import Mask
from ..misses.causes import Diagnosis, diagnose
from ..prompt import Prompt, shared_bytes
from .entry import Entry
from .exchange import Exchange
from .losses import shortfall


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

    def assert_cached(self, share: float = 0.9) -> None:
        """Raise AssertionError unless `share` of the reusable tokens were read from cache.

        The error gives each cause, with its fix. A ledger that proves nothing fails too: one
        with no counts from the server, or in which no request had anything to reuse.
        """
        __tracebackhide__ = True  # pytest then points at the caller's line
        if isinstance(share, bool) or not isinstance(share, int | float) or not 0 <= share <= 1:
            raise ValueError(f"share is a number from 0 to 1, such as 0.9, and not {share!r}.")
        if words := shortfall(self._entries, share):
            raise AssertionError(words)


class LedgerWriter:
    """Writes a ledger, so that the ledger itself has no public way to be changed."""

    def __init__(self, ledger: LedgerRows, mask: Mask) -> None:
        self.entries = ledger._entries
        self._mask = mask
        self._conversations = 0

    def record(
        self,
        source: str,
        now: Exchange,
        before: Recorded | None,
        revise: Callable[[Diagnosis], Diagnosis] = lambda found: found,
        others: Sequence[Prompt] | None = None,
    ) -> Recorded:
        """`revise` lets a caller correct the diagnosis with what the prompts cannot show."""
        earlier = before.exchange if before else None
        found = revise(diagnose(earlier, now, self._mask, others))
        conversation = before.entry.conversation if before and found.same_conversation else 0
        self._conversations += not conversation
        entry = Entry(
            number=len(self.entries) + 1,
            source=source,
            conversation=conversation or self._conversations,
            compared_with=before.entry.number if before else None,
            model=self._mask(now.prompt.model),
            host=now.host,
            provider=now.provider_key,
            rules=now.rules,
            started=now.started,
            seconds=now.seconds,
            first_token_seconds=now.first_token_seconds,
            usage=now.usage,
            prompt_bytes=now.prompt.size,
            shared_bytes=shared_bytes(earlier.prompt, now.prompt) if earlier else None,
            diagnosis=found,
        )
        self.entries.append(entry)
        return Recorded(now, entry)

    def reconsider(self, recorded: Recorded, before: Exchange, others: Sequence[Prompt]) -> None:
        found = diagnose(before, recorded.exchange, self._mask, others)
        self.entries[recorded.entry.number - 1] = replace(recorded.entry, diagnosis=found)

    def clear(self) -> None:
        self.entries.clear()
        self._conversations = 0
