"""A ledger's losses, grouped by cause and fix."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from textwrap import indent

from ...core.text import counted
from ..misses.miss import Miss
from .entry import Entry, total
from .prices import dollars

_MOST_LISTED = 8


@dataclass(frozen=True)
class Loss:
    entries: Sequence[Entry]  # with the same cause and fix
    miss: Miss  # the latest one's

    @property
    def tokens(self) -> int:
        return sum(entry.missed_tokens or 0 for entry in self.entries)

    @property
    def advice(self) -> str:
        """The fix, and what it saves on each request that missed."""
        if not (self.miss.mend and self.miss.is_loss):
            return ""
        counts = [entry.missed_tokens for entry in self.entries if entry.missed_tokens]
        if not counts:
            return f"{self.miss.mend}."
        saving = f"about {counted(_rounded(fmean(counts)), 'token')} a request"
        if money := total(entry.missed_cost for entry in self.entries):
            each = 1000 * money / len(self.entries)
            # A longer history, or a longer-lived entry, has a price of its own.
            at_most = "up to " * (self.miss.cause in ("message dropped", "idle too long"))
            amount = f"${each:,.2f}" if each >= 0.01 else dollars(each)
            saving += f", {at_most}{amount} for each 1,000"
        return f"{self.miss.mend}: that saves {saving}."


def losses(entries: Sequence[Entry]) -> list[Loss]:
    """The largest first. Those that lost nothing, such as a prompt below the minimum, come last."""
    groups: dict[tuple[str, str], tuple[list[Entry], Miss]] = {}
    for entry in entries:
        if (miss := entry.miss) and entry.needs_explaining:
            alike, _ = groups.get((miss.cause, miss.mend), ([], miss))
            alike.append(entry)
            groups[miss.cause, miss.mend] = alike, miss
    found = [Loss(*group) for group in groups.values()]
    return sorted(found, key=lambda loss: (not loss.miss.is_loss, -loss.tokens))


def shortfall(entries: Sequence[Entry], share: float) -> str:
    """The message for `assert_cached`. Empty if `share` of the reusable tokens hit."""
    judged = [
        entry
        for entry in entries
        if entry.reusable_tokens and (entry.missed_tokens is not None or entry.missed)
    ]
    reusable = sum(entry.reusable_tokens or 0 for entry in judged)
    hit = sum(entry.usage.cached_tokens or 0 for entry in judged)
    if not entries:
        return "No request was recorded. Call watch(client) before the requests are made."
    if all(entry.usage.cached_tokens is None for entry in entries):
        headline = f"No reply said how many tokens were cached. {entries[-1].counts_hint}"
    elif not reusable:
        headline = (
            f"Of {counted(len(entries), 'request')}, none had tokens that could be reused, "
            "so nothing was checked. Send at least two that share a prefix long enough to cache."
        )
    elif hit >= share * reusable:
        return ""
    else:
        headline = (
            f"{hit:,} of {reusable:,} reusable tokens were read from cache: "
            f"{_percent(hit / reusable)}, and {share * 100:g}% is required."
        )
    return "\n".join([headline, *map(_described, losses(entries)[:_MOST_LISTED])])


def _described(loss: Loss) -> str:
    miss, latest = loss.miss, loss.entries[-1]
    evidence = f"Request {latest.number}, {miss.difference}" if miss.difference else ""
    body = "\n".join(filter(None, (miss.detail, evidence, loss.advice)))
    return f"- {miss.cause}, in {counted(len(loss.entries), 'request')}\n{indent(body, '  ')}"


def _percent(share: float) -> str:
    """Rounded down, so that a failure never shows the figure that was asked for."""
    return f"{int(share * 1000) / 10:g}%"


def _rounded(tokens: float) -> int:
    """To two or three significant digits, as it is an estimate."""
    return int(float(f"{tokens:.3g}" if tokens >= 1000 else f"{tokens:.2g}")) or 1
