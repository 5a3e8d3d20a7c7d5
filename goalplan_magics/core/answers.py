"""What the agent answered in one run, and what it had looked at, folded from events."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ..agent.unshown_numbers import stated_numbers
from . import events
from .look import QueryResult
from .text import paragraphs
from .work import Basis, KeptQuery

_SIGN_OFF = re.compile(r"(?i)(?=.*\b(?:done|completed?|finished)\b).{,80}")


class Said(NamedTuple):
    text: str
    unshown: tuple[str, ...] = ()  # its numbers that no output or look showed


@dataclass(frozen=True)
class AskedQuery:
    """A query that ran, for a model or from a kept cell."""

    kept: KeptQuery  # with the digest of the result that the answer was written from
    after: int  # how many pieces of code its run had run before it
    result: QueryResult
    digest: str  # of `result`. Empty if the query gives another one each time

    @property
    def has_changed(self) -> bool:
        return self.digest not in ("", self.kept.digest)

    def as_read(self) -> "AskedQuery":
        """The same, once a new answer has been written from this result."""
        return replace(self, kept=replace(self.kept, digest=self.digest or self.kept.digest))


@dataclass(frozen=True)
class Recheck:
    """How the results of a rerun compare with those that the cell was kept with."""

    # With "no basis" the cell has nothing to compare by, which a Refresh would give it.
    verdict: Literal["same", "changed", "not checked", "no basis"]
    unchecked: tuple[str, ...] = ()  # the sources that could not be digested


NO_BASIS = Recheck("no basis")


@dataclass
class AnswerRecord:
    began: float = field(default_factory=time.time)
    remarks: list[Said] = field(default_factory=list)  # said earlier, of results that still stand
    closing: Said = field(default=Said(""))
    queries: list[AskedQuery] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # variables and files that it looked at
    beside_once: list[str] = field(default_factory=list)  # what code with a once part showed
    # Both are taken once, when the run has just ended, as the variables go on changing.
    digests: dict[str, str | None] = field(default_factory=dict)
    basis: Basis | None = None
    recheck: Recheck = NO_BASIS  # of a kept cell
    _has_result: bool = False  # the last call gave one, so the next words may be about it
    _is_remark: bool = False  # `closing` was said of a result
    _is_refuted: bool = False  # a verdict of "not yet" has come since the last code

    @property
    def text(self) -> str:
        return findings(self.remarks, self.closing).text

    @property
    def is_current(self) -> bool | None:
        """None where there is no telling."""
        return {"same": True, "changed": False}.get(self.recheck.verdict)

    def follow(self, event: events.Event) -> None:
        """Take in each event of the run, from its `RunStarted` on."""
        match event:
            case events.RunStarted(replays=part, builds_on=None) if part:
                self.closing = Said(part.answer, part.unshown)
            case events.AgentSaid(text, unshown):
                self._go_on()
                self.closing, self._is_remark = Said(text, unshown), self._has_result
            case events.CodeProposed(is_checks=False):
                self._go_on()
            case events.Looked("agent", ok=ok):
                self._has_result = ok
            case events.LineProposed():  # a model often answers beside it, and then says "Saved."
                self._is_remark = True
            case events.CodeFinished(outcome=outcome):
                self._has_result = outcome.status == "ok"
                if outcome.ran.once:
                    self.beside_once.append(outcome.text)
                if self._is_refuted:  # this code is to change what was found
                    self.remarks, self._is_refuted = [], False
            case events.Judged(verdict=verdict):
                self._is_refuted = not verdict.ok
            case events.AttemptUndone():
                self.remarks, self.closing, self.queries = [], Said(""), []
                self._has_result = False

    def _go_on(self) -> None:
        if self._is_remark and self.closing.text.strip():
            self.remarks.append(self.closing)
        self.closing = Said("")


def findings(remarks: Sequence[Said], closing: Said) -> Said:
    """Put together an answer: the last words, after any earlier ones that say more than they do.

    A model may give its findings beside its last call, and then only sign off.
    """
    last = closing.text.strip()
    numbers = len(stated_numbers(last)) if remarks else 0
    chosen = [
        remark
        for remark in dict.fromkeys(remarks)
        if len(remark.text) > len(last) and len(stated_numbers(remark.text)) >= numbers
    ]
    if numbers or not (chosen and _SIGN_OFF.fullmatch(last)):
        chosen.append(closing)
    unshown = dict.fromkeys(number for said in chosen for number in said.unshown)
    return Said(paragraphs(*(said.text.strip() for said in chosen)), tuple(unshown))
