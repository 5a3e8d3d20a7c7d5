"""What the agent answered in one run, what it had looked at, and which numbers nothing showed."""

import re
import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from . import events
from .look import QueryResult
from .markdown import split_python
from .model import Message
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
        """Return this query as it stands once a new answer has been written from its result."""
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
    """One run's answer and what it rests on, folded from events."""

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
        """Whether the answer still fits the results. None where there is no telling."""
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
            case events.CodeFinished(outcome=outcome, kept=None):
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


# Finding the numbers in an answer that nothing showed to the model.

# Not those in a name, a version or an ordinal, as in Q3, 1.2.3 and 2nd.
STATED = re.compile(
    r"(?<![\w.,])(?P<digits>\d{1,3}(?:,\d{3})+|\d+)(?:\.(?P<decimals>\d+))?"
    r"(?:(?P<scale>[kKMB]|\s(?:thousand|million|billion))\b|(?![\w]|[.,]\d))"
)
_NOT_CLAIMS = re.compile(
    r"(?im)^[\s#>*-]*\d+[.)](?=\s)|\b(?:steps?|cells?|lines?)\s\d+|`[^`]*[A-Za-z][^`]*`"
)
_SHOWN = re.compile(r"\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
_WITH_COMMAS = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_SCALES = {"k": 1e3, "t": 1e3, "m": 1e6, "b": 1e9}
_MOST = 20


def stated_numbers(answer: str) -> list[re.Match[str]]:
    """Find the numbers that an answer claims, and not those in code or that count steps."""
    return list(STATED.finditer(_NOT_CLAIMS.sub("", split_python(answer)[0])))


def unshown_numbers(answer: str, messages: Iterable[Message]) -> tuple[str, ...]:
    """List the numbers in an answer that no message shows, each as it is written.

    Rounding is allowed for, and a sign is ignored, as "fell by 3" states -3.
    """
    stated = stated_numbers(answer)
    shown = sorted(set(_numbers_in("\n".join(map(_evidence, messages))))) if stated else []
    missing = []
    for found in stated:
        digits, decimals = found["digits"].replace(",", ""), found["decimals"] or ""
        value, margin = float(f"{digits}.{decimals}"), 0.5 / 10 ** min(len(decimals), 300)
        if not decimals:  # "about 1,200"
            zeros = min(len(digits) - len(digits.rstrip("0")), 300)
            margin = max(margin, min(0.5 * 10**zeros, 0.05 * value))
        scale = _SCALES[found["scale"].strip().lower()[0]] if found["scale"] else 1
        is_percent = found.string[found.end() :].lstrip().startswith(("%", "percent", "per cent"))
        factors = {1, scale, 0.01 if is_percent else 1}
        if not any(_holds(shown, value * each, margin * each) for each in factors):
            missing.append(found[0].split()[0])
    return tuple(dict.fromkeys(missing))[:_MOST]


def _evidence(message: Message) -> str:
    """Return what a message told the model, or the code that it wrote. Its claims show nothing."""
    if message.role != "assistant":
        return message.content
    return "\n".join([*split_python(message.content)[1], *(c.arguments for c in message.calls)])


def _numbers_in(text: str) -> Iterator[float]:
    for written in {*_SHOWN.findall(text), *_WITH_COMMAS.findall(text)}:
        with suppress(ValueError):
            yield float(written.replace(",", ""))


def _holds(shown: list[float], value: float, margin: float) -> bool:
    margin *= 1.000001
    nearest = bisect_left(shown, value - margin)
    return nearest < len(shown) and shown[nearest] <= value + margin
