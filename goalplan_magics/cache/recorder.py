"""The reader of a session's events that keeps its ledger."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ..core import events
from ..core.model import ModelInfo, Reply, Request
from ..core.text import Mask
from ..models.providers import PROVIDERS
from .changes import Miss, changed_messages
from .entry import summary
from .exchange import own_exchange
from .ledger import LedgerRows, LedgerWriter, Recorded
from .prompt import read_prompt

_COMPACT = Miss("compact", "On purpose: a shorter history replaced the old one.")
_RESET = Miss("reset", "On purpose: %goalplan reset began a new conversation.")
_UNUSED = "The last reply was cut, empty or cancelled, so its request did not join the history."


class Recorder:
    def __init__(self, stream: events.EventStream, ledger: LedgerRows, mask: Mask) -> None:
        self._stream = stream
        self._writer = LedgerWriter(ledger, mask)
        self.entries = self._writer.entries
        self.last_sent: dict[str, Mapping[str, Any]] = {}  # by channel, like those below
        self._last: dict[str, Recorded] = {}
        self._breaks: dict[str, Miss] = {}
        self._unused: set[str] = set()
        self._run_began_at = 0

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.RequestFinished(model, request, reply):
                self._record(model, request, reply)
            case events.Appended(channel):
                self._unused.discard(channel)
            case events.PrefixStarted(channel, "compact") if channel in self._last:
                self._breaks[channel] = _COMPACT
            case events.Reset():
                self._breaks = dict.fromkeys(self._last, _RESET)
                self.last_sent.clear()
            case events.RunStarted():
                self._run_began_at = len(self.entries)
            case events.RunEnded() if entries := self.entries[self._run_began_at :]:
                # The price list is slow to load, and is worth it only where a price is certain.
                priced = all(PROVIDERS[entry.provider].hosts for entry in entries)
                self._stream.emit(events.Notice(f"Cache: {summary(entries, priced=priced)}"))

    def _record(self, model: ModelInfo, request: Request, reply: Reply) -> None:
        channel = request.channel
        before, sent = self._last.get(channel), self.last_sent.get(channel)
        earlier = (sent, before.exchange.prompt) if before and sent else None
        now = own_exchange(model, reply, read_prompt(reply.sent, earlier))
        if channel not in ("agent", "judge"):
            # A check-up asks unrelated questions, and follows up only one of them.
            if before and changed_messages(before.exchange.prompt, now.prompt, str):
                before = None
            self._last[channel] = self._writer.record(channel, now, before)
            return
        self._last[channel] = self._writer.record(
            channel, now, before, partial(self._revise, request)
        )
        self.last_sent[channel] = reply.sent
        self._unused.add(channel)

    def _revise(self, request: Request, miss: Miss | None) -> Miss | None:
        if deliberate := self._breaks.pop(request.channel, None):
            return deliberate
        if miss and miss.cause.startswith("message"):
            if request.purpose == "summary":  # of an extract, as the whole would not fit
                return _COMPACT
            if request.channel in self._unused:
                return Miss("reply not used", _UNUSED, miss.difference)
        return miss
