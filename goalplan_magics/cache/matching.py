"""Find the earlier request that a watched one continues or resembles, and diagnose it."""

import threading
from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

from ..core.text import Mask, shared_length
from ..models.apis.wire import FalseZeroFilter, read_usage
from .exchange import Exchange, asked_lifetime
from .ledger import LedgerRows, LedgerWriter, Recorded
from .prompt import Part, Prompt, read_prompt, shared_parts
from .recording import Call
from .replies import last_replay
from .reuse import ends_of, is_later_turn, probes
from .rules import cache_rules

_MOST_KEPT = 256
_MOST_BYTES = 32_000_000
_MOST_SEARCHED = 48  # of the latest prompts. Older ones are compared only by their prefix
_MOST_OTHERS = 20
_LEAST_ALIKE = 100  # characters, unless it is a whole system prompt


class CallRecorder:
    """Gives each call its row in a ledger, whether it comes from `watch` or from a log."""

    def __init__(self, ledger: LedgerRows, mask: Mask) -> None:
        self._writer = LedgerWriter(ledger, mask)
        self.gaps = self._writer.gaps
        self._zeros = FalseZeroFilter()
        self._memory: tuple[Conversations, Rediagnoser] | None = (
            Conversations(),
            Rediagnoser(self._writer),
        )
        self._lock = threading.RLock()  # the garbage collector may close a stream at any moment

    def stop(self) -> None:
        """Free the stored prompts, and ignore any call that is still under way."""
        self._memory = None

    def record(self, call: Call) -> None:
        body, reply = call.request, call.reply
        rules = cache_rules(call.provider, call.api, str(body.get("model", "")))
        prompt = read_prompt(body, rules)
        replayed = last_replay(call.api, body, prompt)
        usage = read_usage(reply.get("usage"), reply.get("timings"))
        thread = body.get("conversation") or ""
        thread = thread["id"] if isinstance(thread, dict) else thread
        with self._lock:
            if not (memory := self._memory):
                return
            conversations, rediagnoser = memory
            handle = body.get("previous_response_id") or thread
            match = conversations.match(prompt, replayed, handle)
            now = Exchange(
                match.prompt,
                call.host,
                call.provider,
                rules,
                self._zeros.corrected(usage, call.provider, call.api),
                call.started,
                call.seconds,
                call.first_token_seconds,
                reply.get("prompt_cache_diagnostics") or reply.get("diagnostics"),
                asked_lifetime(body, prompt),
                is_threaded=match.prompt is not prompt,
                said=call.said,
                replayed=replayed,
            )
            others = [one.exchange.prompt for one in match.alike]
            recorded = self._writer.record("watched", now, match.before, others=others)
            conversations.keep(recorded, match.before, (reply.get("id", ""), thread))
            rediagnoser.learn_from(recorded, match)


@dataclass(eq=False)
class _Candidate:
    recorded: Recorded
    handles: tuple[str, ...]  # the ids by which a later request may name it

    @property
    def prompt(self) -> Prompt:
        return self.recorded.exchange.prompt

    @cached_property
    def parts(self) -> frozenset[Part]:
        return frozenset(self.prompt.dialogue)


@dataclass(frozen=True)
class Match:
    prompt: Prompt  # with the history, even where the server holds that
    before: Recorded | None = None
    alike: tuple[Recorded, ...] = ()  # more requests of the same kind, newest first


class Conversations:
    """The latest requests that nothing has yet extended, within a fixed amount of memory."""

    def __init__(self) -> None:
        self._candidates: list[_Candidate] = []  # newest first

    def match(self, prompt: Prompt, replayed: str, handle: str) -> Match:
        """Find the request to compare a prompt with. `handle` names a history on the server."""
        if not handle:
            candidate = self._next_turn_of(prompt, replayed) or self._altered_turn_of(prompt)
            return Match(prompt, candidate.recorded) if candidate else self._most_similar(prompt)
        candidate = next(
            (candidate for candidate in self._candidates if handle in candidate.handles), None
        )
        if candidate is None:
            return Match(prompt)
        whole = prompt.system + candidate.prompt.dialogue + prompt.dialogue
        return Match(replace(prompt, messages=whole, marks=()), candidate.recorded)

    def keep(self, recorded: Recorded, before: Recorded | None, handles: tuple[str, ...]) -> None:
        """Remember a request, and forget `before` if this extends it and so is no fork of it."""
        if before and _added(before.exchange.prompt, recorded.exchange.prompt):
            self._candidates = [
                candidate for candidate in self._candidates if candidate.recorded is not before
            ]
        self._candidates = [_Candidate(recorded, handles), *self._candidates[: _MOST_KEPT - 1]]
        size = sum(candidate.recorded.entry.prompt_bytes for candidate in self._candidates[1:])
        while size > _MOST_BYTES:
            size -= self._candidates.pop().recorded.entry.prompt_bytes

    def _next_turn_of(self, prompt: Prompt, replayed: str) -> _Candidate | None:
        def follows(candidate: _Candidate) -> bool:
            added = _added(candidate.prompt, prompt)
            if added is None or _replies(added) > 1:
                return False
            # One question put to two models is two calls, and no change of model.
            return bool(added) or candidate.prompt.model == prompt.model

        def nearness(candidate: _Candidate) -> tuple[int, bool]:
            # Where one prompt was sent twice, the replay tells which of the two goes on.
            return len(candidate.prompt.messages), candidate.recorded.exchange.said == replayed

        return max(filter(follows, self._candidates), key=nearness, default=None)

    def _altered_turn_of(self, prompt: Prompt) -> _Candidate | None:
        if not _replies(prompt.dialogue):
            return None
        parts, system = frozenset(prompt.dialogue), prompt.system

        def similarity(candidate: _Candidate) -> tuple[int, bool]:
            shared = sum(map(attrgetter("size"), parts & candidate.parts))
            return shared, candidate.prompt.system == system

        nearest = sorted(self._candidates, key=similarity, reverse=True)[:_MOST_OTHERS]
        return next(
            (candidate for candidate in nearest if is_later_turn(candidate.prompt, prompt)), None
        )

    def _most_similar(self, prompt: Prompt) -> Match:
        """Match a call that continues nothing with the one that it shares most with."""
        pieces, ranked = probes(ends_of(prompt.text)), []
        same_model = (
            candidate for candidate in self._candidates if candidate.prompt.model == prompt.model
        )
        for number, candidate in enumerate(same_model):
            other, found = candidate.prompt, 0
            start = shared_length(other.text, prompt.text)
            if number < _MOST_SEARCHED:
                ends = ends_of(other.text)
                found = sum(length for piece, length in pieces if piece in ends)
            if max(start, found) >= _LEAST_ALIKE or _opens_alike(other, prompt):
                rank = (other.settings == prompt.settings, max(start, found) + start // 4)
                ranked.append((rank, candidate.recorded))
        if not ranked:
            return Match(prompt)
        _, before = max(ranked, key=lambda pair: pair[0])
        alike = [recorded for _, recorded in ranked if recorded is not before]
        return Match(prompt, before, tuple(alike[:_MOST_OTHERS]))


def _opens_alike(one: Prompt, other: Prompt) -> bool:
    return bool(one.system) and shared_parts(one.system, other.system) > 0


def _added(before: Prompt, after: Prompt) -> tuple[Part, ...] | None:
    count = len(before.messages)
    # Conversations open alike, so the last message rules one out far sooner than the first.
    if after.messages[count - 1 : count] != before.messages[-1:]:
        return None
    return after.messages[count:] if after.messages[:count] == before.messages else None


def _replies(parts: tuple[Part, ...]) -> int:
    """Count the model's replies, each of which may be several items in a row."""
    by_model = [False, *(part.by_model for part in parts)]
    return sum(by_model[n] and not by_model[n - 1] for n in range(1, len(by_model)))


_ENOUGH = 8  # other calls, after which a diagnosis is final
_MOST_OPEN = 16


@dataclass(eq=False)
class _OpenDiagnosis:
    recorded: Recorded
    before: Exchange
    others: list[Prompt]


class Rediagnoser:
    """Diagnoses a one-shot call again, once later ones have shown which of its text is fixed.

    Two calls alone cannot tell fixed instructions from a passage that was retrieved twice.
    """

    def __init__(self, writer: LedgerWriter) -> None:
        self._writer = writer
        self._open: deque[_OpenDiagnosis] = deque(maxlen=_MOST_OPEN)

    def learn_from(self, recorded: Recorded, match: Match) -> None:
        if match.before is None or recorded.entry.diagnosis.same_conversation:
            return
        related = {match.before, *match.alike}
        for diagnosis in [diagnosis for diagnosis in self._open if diagnosis.recorded in related]:
            diagnosis.others.append(match.prompt)
            self._writer.reconsider(diagnosis.recorded, diagnosis.before, diagnosis.others)
            if len(diagnosis.others) >= _ENOUGH:
                self._open.remove(diagnosis)
        if recorded.entry.diagnosis.provisional and len(match.alike) < _ENOUGH:
            others = [one.exchange.prompt for one in match.alike]
            self._open.append(_OpenDiagnosis(recorded, match.before.exchange, others))
