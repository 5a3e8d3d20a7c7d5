"""The ledger: one row for each request, with its counts, cost and miss."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from statistics import fmean
from textwrap import indent
from typing import Any

from ..core.model import Usage
from ..core.text import Mask, counted
from .exchange import Exchange
from .misses import Diagnosis, Miss, diagnose
from .prices import dollars, list_price
from .prompt import Prompt, shared_bytes
from .recording import NOT_FOR_A_MODEL
from .rules import CacheRules

NO_REQUEST = "No request was recorded."

_NO_USAGE = (
    "A Chat stream reports its counts only at its end, "
    'and only if asked with stream_options={"include_usage": True}.'
)


@dataclass(frozen=True)
class Entry:
    """One row. It holds counts and a few bytes of evidence, never a whole prompt."""

    number: int
    source: str
    conversation: int
    compared_with: int | None
    model: str
    host: str
    provider: str
    rules: CacheRules
    started: float
    seconds: float
    first_token_seconds: float | None
    usage: Usage
    prompt_bytes: int
    shared_bytes: int | None
    diagnosis: Diagnosis

    @property
    def miss(self) -> Miss | None:
        return self.diagnosis.miss

    @property
    def reusable_tokens(self) -> int | None:
        return self.diagnosis.reusable

    @property
    def missed_tokens(self) -> int | None:
        """The tokens that could have been read from cache and were not: what a fix would save."""
        cached = self.usage.cached_tokens if self.rules.caches else 0
        if self.reusable_tokens is None or cached is None:
            return None
        return max(self.reusable_tokens - cached, 0)

    @cached_property
    def missed_cost(self) -> float | None:
        """What the missed tokens cost over their cached price, at list prices."""
        if not self.missed_tokens:
            return None if self.missed_tokens is None else 0.0
        usage = self.usage
        cached = (usage.cached_tokens or 0) + self.missed_tokens
        fresh = (usage.prompt_tokens or 0) - cached
        written = max((usage.written_tokens or 0) - self.missed_tokens, 0)
        if self.rules.mark == "cache_control" and self.miss and self.miss.mend:
            # A conversation's mark moves to its end. A one-shot call's stays ahead of its input.
            written = fresh if self.diagnosis.same_conversation else 0
        paid = self._price(usage)
        mended = self._price(replace(usage, cached_tokens=cached, written_tokens=written))
        return None if paid is None or mended is None else max(paid - mended, 0)

    @property
    def counts_hint(self) -> str:
        lacks_usage = self.source == "watched" and self.usage.prompt_tokens is None
        if self.rules.mark == "cache_control" and not lacks_usage:
            return "Claude reports cached tokens, so something in between has left them out."
        return _NO_USAGE if lacks_usage else self.rules.provider.counts_hint

    @property
    def fresh_tokens(self) -> int | None:
        prompt, cached = self.usage.prompt_tokens, self.usage.cached_tokens
        return None if prompt is None or cached is None else max(prompt - cached, 0)

    @property
    def missed(self) -> bool:
        return self.miss is not None and self.miss.is_loss

    @property
    def needs_explaining(self) -> bool:
        return self.miss is not None and self.miss.cause != "first request"

    @cached_property
    def cost(self) -> float | None:
        if self.usage.cost is not None:
            return self.usage.cost
        if self.usage.cached_tokens is None and self.rules.caches:
            return None  # without the count, it is anything up to the cost without the cache
        return self._price(self.usage)

    @cached_property
    def cost_without_cache(self) -> float | None:
        return self._price(Usage(self.usage.prompt_tokens, output_tokens=self.usage.output_tokens))

    def as_row(self) -> dict[str, Any]:
        miss, usage = self.miss, self.usage
        mend = f"{miss.mend}." if miss and miss.mend else None
        return {
            "request": self.number,
            "time": datetime.fromtimestamp(self.started, UTC).isoformat(timespec="milliseconds"),
            "source": self.source,
            "conversation": self.conversation,
            "model": self.model,
            "prompt_tokens": usage.prompt_tokens,
            "cached_tokens": usage.cached_tokens,
            "written_tokens": usage.written_tokens,
            "output_tokens": usage.output_tokens,
            "first_token_seconds": self.first_token_seconds,
            "seconds": self.seconds,
            "compared_with": self.compared_with,
            "prompt_bytes": self.prompt_bytes,
            "shared_bytes": self.shared_bytes,
            "reusable_tokens": self.reusable_tokens,
            "missed_tokens": self.missed_tokens,
            "missed_cost": self.missed_cost,
            "cost": self.cost,
            "cost_basis": None if self.cost is None else _basis(usage.cost is not None),
            "cost_without_cache": self.cost_without_cache,
            "miss_cause": miss.cause if miss else None,
            "miss_basis": _basis(miss.reported) if miss else None,
            "miss_detail": " ".join(filter(None, (miss.detail, mend))) if miss else None,
            "mend": mend,
            "first_difference": str(miss.difference) if miss and miss.difference else None,
        }

    def _price(self, usage: Usage) -> float | None:
        return list_price(usage, self.model, self.provider, self.host, self.started)


def total(values: Iterable[float | None]) -> float | None:
    """Add up values. Return None if one is unknown, as a partial sum would mislead."""
    parts = list(values)
    return None if None in parts else sum(filter(None, parts))


def summary(entries: Sequence[Entry], *, priced: bool = True) -> str:
    """Summarise these requests in one line."""
    known = [entry.usage for entry in entries if entry.fresh_tokens is not None]
    prompt = sum(usage.prompt_tokens or 0 for usage in known)
    cached = sum(usage.cached_tokens or 0 for usage in known)
    parts = [counted(len(entries), "request")]
    if prompt:
        parts.append(f"{cached:,} of {prompt:,} prompt tokens from cache ({cached / prompt:.0%})")
    if unknown := len(entries) - len(known):
        parts.append("cache use not reported" + (f" for {unknown:,}" if known else ""))
    if missed := [entry.miss.cause for entry in entries if entry.miss and entry.missed]:
        causes = ", ".join(dict.fromkeys(missed))
        parts.append(f"{counted(len(missed), 'miss', 'misses')}: {causes}")
    notes = (e.miss.cause for e in entries if e.miss and e.needs_explaining and not e.missed)
    parts += [cause for cause in dict.fromkeys(notes) if cause not in missed]
    if priced and entries:
        parts.append(_costs(entries))
    return " · ".join(filter(None, parts))


def _costs(entries: Sequence[Entry]) -> str:
    cost = total(entry.cost for entry in entries)
    uncached = total(entry.cost_without_cache for entry in entries)
    billed = all(entry.usage.cost is not None for entry in entries)
    return ", ".join(
        words
        for amount, words in (
            (cost, f"{'' if billed else 'about '}{dollars(cost)}"),
            (uncached, f"about {dollars(uncached)} without the cache"),
        )
        if amount is not None
    )


def _basis(reported: bool) -> str:
    return "reported" if reported else "inferred"


@dataclass(frozen=True, eq=False)
class Recorded:
    """A request with its prompt, for the next one to be compared with. The ledger keeps none."""

    exchange: Exchange
    entry: Entry


@dataclass
class Gaps:
    """What a ledger lacks, and why."""

    unrecorded: Counter[str] = field(default_factory=Counter)  # requests, by reason
    cut_after: int = 0  # the last whole line of a log that was cut
    if_empty: str = ""  # the likely cause, where no request was seen at all

    def notes(self, *, is_empty: bool) -> list[str]:
        notes = []
        if self.cut_after:
            notes.append(
                f"The log is cut after line {self.cut_after:,}, and was read up to there. "
                "It is damaged, or its recording has not ended properly."
            )
        if self.unrecorded:
            kinds = (f"{counted(n, 'request')} {why}" for why, n in self.unrecorded.most_common())
            notes.append(f"Not recorded: {'; '.join(kinds)}.")
        if is_empty and self.if_empty and not self.cut_after and not self.model_requests:
            notes.append(self.if_empty)
        return notes

    @property
    def model_requests(self) -> int:
        return self.unrecorded.total() - self.unrecorded[NOT_FOR_A_MODEL]


class NothingChecked(AssertionError):
    """A ledger has no two requests to compare, so it cannot show that nothing missed."""


class LedgerRows:
    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._gaps = Gaps()

    def rows(self) -> list[dict[str, Any]]:
        """Return one dict for each request, oldest first. None means not reported or not known."""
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
            raise AssertionError(self._with_notes(words))

    def assert_no_misses(self) -> None:
        """Raise AssertionError on any miss that the program caused, however few tokens it lost.

        A miss that the server caused, or that came from waiting too long, passes. A ledger in which
        no request could be compared with another fails, as it proves nothing.
        """
        __tracebackhide__ = True
        entries = self._entries
        if caused := [entry for entry in entries if entry.miss and entry.miss.is_programs_doing]:
            headline = f"The program caused {counted(len(caused), 'miss', 'misses')}."
            described = map(_described, losses(caused)[:_MOST_LISTED])
            raise AssertionError(self._with_notes("\n".join([headline, *described])))
        if not any(entry.compared_with for entry in entries):
            words = (
                f"Of {counted(len(entries), 'request')}, none resembles an earlier one, "
                "so nothing was checked. Send at least two that share a prefix."
            )
            raise NothingChecked(self._with_notes(words if entries else NO_REQUEST))

    def _notes(self) -> list[str]:
        return self._gaps.notes(is_empty=not self._entries)

    def _with_notes(self, words: str) -> str:
        return "\n".join([words, *self._notes()])


class LedgerWriter:
    """Writes a ledger, so that the ledger itself has no public way to be changed."""

    def __init__(self, ledger: LedgerRows, mask: Mask) -> None:
        self.entries, self.gaps = ledger._entries, ledger._gaps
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
        """Diagnose a request and add its row.

        `revise` lets a caller correct the diagnosis with what the prompts cannot show.
        """
        earlier = before.exchange if before else None
        found = revise(diagnose(earlier, now, self._mask, others))
        conversation = before.entry.conversation if before and found.same_conversation else 0
        if not conversation:
            self._conversations += 1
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


_MOST_LISTED = 8


@dataclass(frozen=True)
class Loss:
    """The misses that have one cause and one fix."""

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
            at_most = "up to " if self.miss.cause in ("message dropped", "idle too long") else ""
            amount = f"${each:,.2f}" if each >= 0.01 else dollars(each)
            saving += f", {at_most}{amount} for each 1,000"
        return f"{self.miss.mend}: that saves {saving}."


def losses(entries: Sequence[Entry]) -> list[Loss]:
    """Group misses by cause and fix, the largest first. Those that lost nothing come last."""
    groups: dict[tuple[str, str], tuple[list[Entry], Miss]] = {}
    for entry in entries:
        if (miss := entry.miss) and entry.needs_explaining:
            alike, _ = groups.get((miss.cause, miss.mend), ([], miss))
            alike.append(entry)
            groups[miss.cause, miss.mend] = alike, miss
    found = [Loss(*group) for group in groups.values()]
    return sorted(found, key=lambda loss: (not loss.miss.is_loss, -loss.tokens))


def shortfall(entries: Sequence[Entry], share: float) -> str:
    """Return the message for `assert_cached`, or nothing if `share` of the reusable tokens hit."""
    judged = [
        entry
        for entry in entries
        if entry.reusable_tokens and (entry.missed_tokens is not None or entry.missed)
    ]
    reusable = sum(entry.reusable_tokens or 0 for entry in judged)
    hit = sum(entry.usage.cached_tokens or 0 for entry in judged)
    if not entries:
        return NO_REQUEST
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
    """Format a share, rounded down so that a failure never shows the figure that was asked for."""
    return f"{int(share * 1000) / 10:g}%"


def _rounded(tokens: float) -> int:
    """Round an estimate to two or three significant digits."""
    return int(float(f"{tokens:.3g}" if tokens >= 1000 else f"{tokens:.2g}")) or 1
