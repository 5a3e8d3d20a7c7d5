"""Telling which earlier request a watched one follows or resembles, among many."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

from ...core.text import shared_length
from ..ledger.rows import Recorded
from ..misses.overlap import ends_of, probes
from ..misses.reuse import carries_on
from ..prompt import Part, Prompt, shared_parts

_MOST_KEPT = 256
_MOST_BYTES = 32_000_000
_MOST_SEARCHED = 48  # of the latest prompts. Older ones are compared only by how they open
_MOST_OTHERS = 20
_LEAST_ALIKE = 100  # characters, unless it is a whole system prompt


@dataclass(eq=False)
class _Tip:
    recorded: Recorded
    handles: tuple[str, ...]  # the ids by which a later request may name it

    @property
    def prompt(self) -> Prompt:
        return self.recorded.exchange.prompt

    @cached_property
    def said(self) -> frozenset[Part]:
        return frozenset(self.prompt.dialogue)


@dataclass(frozen=True)
class Placed:
    prompt: Prompt  # whole, also where the server holds the history
    before: Recorded | None = None
    alike: tuple[Recorded, ...] = ()  # more requests of the same kind, newest first


class Conversations:
    """The latest requests that nothing has yet extended, within a fixed amount of memory."""

    def __init__(self) -> None:
        self._tips: list[_Tip] = []  # newest first

    def place(self, prompt: Prompt, handle: str = "") -> Placed:
        """`handle` names history that the server holds."""
        if not handle:
            tip = self._next_turn_of(prompt) or self._altered_turn_of(prompt)
            return Placed(prompt, tip.recorded) if tip else self._among_its_kind(prompt)
        tip = next((tip for tip in self._tips if handle in tip.handles), None)
        if tip is None:
            return Placed(prompt)
        whole = prompt.system + tip.prompt.dialogue + prompt.dialogue
        return Placed(replace(prompt, messages=whole, marks=()), tip.recorded)

    def keep(self, recorded: Recorded, before: Recorded | None, handles: tuple[str, ...]) -> None:
        """A request that was only changed stays: this may be a fork, and its owner may go on."""
        if before and _added(before.exchange.prompt, recorded.exchange.prompt):
            self._tips = [tip for tip in self._tips if tip.recorded is not before]
        self._tips = [_Tip(recorded, handles), *self._tips[: _MOST_KEPT - 1]]
        size = sum(tip.recorded.entry.prompt_bytes for tip in self._tips[1:])
        while size > _MOST_BYTES:
            size -= self._tips.pop().recorded.entry.prompt_bytes

    def _next_turn_of(self, prompt: Prompt) -> _Tip | None:
        def follows(tip: _Tip) -> bool:
            added = _added(tip.prompt, prompt)
            if added is None or _replies(added) > 1:
                return False
            # One question put to two models is two calls, and no change of model.
            return bool(added) or tip.prompt.model == prompt.model

        followed = filter(follows, self._tips)
        return max(followed, key=lambda tip: len(tip.prompt.messages), default=None)

    def _altered_turn_of(self, prompt: Prompt) -> _Tip | None:
        if not _replies(prompt.dialogue):
            return None
        said, system = frozenset(prompt.dialogue), prompt.system

        def kinship(tip: _Tip) -> tuple[int, bool]:
            return sum(map(attrgetter("size"), said & tip.said)), tip.prompt.system == system

        nearest = sorted(self._tips, key=kinship, reverse=True)[:_MOST_OTHERS]
        return next((tip for tip in nearest if carries_on(tip.prompt, prompt)), None)

    def _among_its_kind(self, prompt: Prompt) -> Placed:
        """A call that continues nothing is compared with the one that it shares most with."""
        pieces, ranked = probes(ends_of(prompt.text)), []
        same_model = (tip for tip in self._tips if tip.prompt.model == prompt.model)
        for number, tip in enumerate(same_model):
            other, found = tip.prompt, 0
            start = shared_length(other.text, prompt.text)
            if number < _MOST_SEARCHED:
                ends = ends_of(other.text)
                found = sum(length for piece, length in pieces if piece in ends)
            if max(start, found) >= _LEAST_ALIKE or _opens_alike(other, prompt):
                rank = (other.settings == prompt.settings, max(start, found) + start // 4)
                ranked.append((rank, tip.recorded))
        if not ranked:
            return Placed(prompt)
        _, before = max(ranked, key=lambda pair: pair[0])
        alike = [recorded for _, recorded in ranked if recorded is not before]
        return Placed(prompt, before, tuple(alike[:_MOST_OTHERS]))


def _opens_alike(one: Prompt, other: Prompt) -> bool:
    return bool(one.system) and shared_parts(one.system, other.system) > 0


def _added(before: Prompt, after: Prompt) -> tuple[Part, ...] | None:
    count = len(before.messages)
    return after.messages[count:] if after.messages[:count] == before.messages else None


def _replies(parts: tuple[Part, ...]) -> int:
    """One reply may be several items in a row."""
    by_model = [False, *(part.by_model for part in parts)]
    return sum(by_model[n] and not by_model[n - 1] for n in range(1, len(by_model)))
