"""One row of the ledger. It holds counts and a few bytes of evidence, never a whole prompt."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from ...core.model import Usage
from ...core.text import counted
from ..misses.causes import Diagnosis
from ..misses.miss import Miss
from ..rules import CacheRules
from .prices import dollars, list_price

_NO_USAGE = (
    "A Chat stream reports its counts only at its end, "
    'and only if asked with stream_options={"include_usage": True}.'
)


@dataclass(frozen=True)
class Entry:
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
        """Those that could have been read from cache and were not: what a fix would save."""
        cached = self.usage.cached_tokens if self.rules.caches else 0
        if self.reusable_tokens is None or cached is None:
            return None
        return max(self.reusable_tokens - cached, 0)

    @cached_property
    def missed_cost(self) -> float | None:
        """At list prices: this request, less the same one with its missed tokens cached."""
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
            "miss_cause": miss and miss.cause,
            "miss_basis": miss and _basis(miss.reported),
            "miss_detail": miss and " ".join(filter(None, (miss.detail, mend))),
            "mend": mend,
            "first_difference": str(miss.difference) if miss and miss.difference else None,
        }

    def _price(self, usage: Usage) -> float | None:
        return list_price(usage, self.model, self.provider, self.host, self.started)


def total(values: Iterable[float | None]) -> float | None:
    """None if any part is unknown, as a partial sum would be mistaken for the total."""
    parts = list(values)
    return None if None in parts else sum(filter(None, parts))


def summary(entries: Sequence[Entry], *, priced: bool = True) -> str:
    """A summary of these requests in one line."""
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
