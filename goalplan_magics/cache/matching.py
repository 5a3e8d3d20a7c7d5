"""Telling which earlier request a watched one follows, when conversations are interleaved."""

from dataclasses import dataclass, replace
from functools import cached_property

from ..core.text import shared_length
from .ledger import Recorded
from .prompt import Part, Prompt

_MOST_KEPT = 256
_MOST_BYTES = 32_000_000
_ALIKE_SYSTEM = 0.6
# A question about the same long document is alike; another question in the same words is not.
_ALIKE_OPENING, _LONG_OPENING = 0.8, 1000
_MODEL_ROLES = ("assistant", "reasoning", "function_call")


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


class Conversations:
    """The latest requests that nothing has yet extended, within a fixed amount of memory."""

    def __init__(self) -> None:
        self._tips: list[_Tip] = []  # newest first

    def place(self, prompt: Prompt, handle: str = "") -> tuple[Recorded | None, Prompt]:
        """What it follows, and the whole prompt. `handle` names history that the server holds."""
        if not handle:
            tip = self._next_turn_of(prompt) or self._most_related(prompt)
            return tip.recorded if tip else None, prompt
        tip = next((tip for tip in self._tips if handle in tip.handles), None)
        if tip is None:
            return None, prompt
        whole = prompt.system + tip.prompt.dialogue + prompt.dialogue
        return tip.recorded, replace(prompt, messages=whole)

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
            return added is not None and _replies(added) <= 1

        followed = filter(follows, self._tips)
        return max(followed, key=lambda tip: len(tip.prompt.messages), default=None)

    def _most_related(self, prompt: Prompt) -> _Tip | None:
        if not _replies(prompt.dialogue):
            return self._alike_opening(prompt)
        said = frozenset(prompt.dialogue)
        system = prompt.system

        def kinship(tip: _Tip) -> tuple[int, bool]:
            # After a very narrow window, the system prompt is all that is left in common.
            same_system = bool(system) and tip.prompt.system == system
            return sum(part.size for part in said & tip.said), same_system

        best = max(self._tips, key=kinship, default=None)
        return best if best and any(kinship(best)) else None

    def _alike_opening(self, prompt: Prompt) -> _Tip | None:
        """A request with no history is new, unless it nearly repeats how another began."""
        system, opening = _text(prompt.system), _text(prompt.dialogue)
        same_system = [tip for tip in self._tips if tip.prompt.system == prompt.system]
        for tip in same_system:
            earlier = _text(tip.prompt.dialogue[: len(prompt.dialogue)])
            if len(opening) >= _LONG_OPENING and _likeness(earlier, opening) >= _ALIKE_OPENING:
                return tip
        if same_system:
            # Only the tools can have cost it the start that it shares with them.
            has_tools = any(tip.prompt.tools == prompt.tools for tip in same_system)
            return None if has_tools or not system else same_system[0]
        alike = (t for t in self._tips if _likeness(_text(t.prompt.system), system) > _ALIKE_SYSTEM)
        return next(alike, None)


def _added(before: Prompt, after: Prompt) -> tuple[Part, ...] | None:
    count = len(before.messages)
    return after.messages[count:] if after.messages[:count] == before.messages else None


def _replies(parts: tuple[Part, ...]) -> int:
    """One reply may be several items in a row."""
    by_model = [False, *(part.role in _MODEL_ROLES for part in parts)]
    return sum(by_model[n] and not by_model[n - 1] for n in range(1, len(by_model)))


def _text(parts: tuple[Part, ...]) -> str:
    return "\n".join(part.text for part in parts)


def _likeness(one: str, other: str) -> float:
    """The share in common, by lines or by the two ends. Both are quick on long texts."""
    longest = max(len(one), len(other))
    if not one or not other:
        return 0.0
    lines = sum(map(len, set(one.split("\n")) & set(other.split("\n"))))
    if lines > _ALIKE_OPENING * longest:
        return lines / longest
    ends = shared_length(one, other) + shared_length(one[::-1], other[::-1])
    return max(lines, min(ends, len(one), len(other))) / longest
