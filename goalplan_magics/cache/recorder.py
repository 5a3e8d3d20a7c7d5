"""Record a session's own requests in its ledger, from the event stream."""

from dataclasses import dataclass, replace
from functools import partial

from ..core import events
from ..core.model import ModelInfo, Reply, Request, Usage
from ..core.text import Mask
from ..providers import PROVIDERS
from .exchange import own_exchange
from .ledger import LedgerRows, LedgerWriter, Recorded, summary
from .misses import Diagnosis, Miss, changed_messages
from .prompt import Body

_COMPACT = Miss("compact", "On purpose: a shorter history replaced the old one.")
_RESET = Miss("reset", "On purpose: %goalplan reset began a new conversation.")
_BRANCH = Miss(
    "branch",
    "On purpose: a fresh start went back to the goal's brief, and left out what came after it.",
    is_loss=False,
)
_UNUSED = "The last reply was cut, empty or cancelled, so its request did not join the history."
_ADAPTED = (
    "The server refused the request as it was, so the conversation is now sent in another form. "
    "That costs one miss."
)


@dataclass(frozen=True)
class Sent:
    """A request of our own, kept whole so that it can be shown."""

    model: ModelInfo
    request: Request
    body: Body
    usage: Usage
    earlier: "Sent | None"  # the request before it, whose own `earlier` is None

    @staticmethod
    def after(last: "Sent | None", model: ModelInfo, request: Request, reply: Reply) -> "Sent":
        return Sent(model, request, reply.sent, reply.usage, last and replace(last, earlier=None))

    @property
    def only_grew(self) -> bool:
        """Whether the conversation was only appended to, whatever the request's body shows."""
        if self.earlier is None or self.earlier.model.origin != self.model.origin:
            return False
        old, new = self.earlier.request, self.request
        return old.tools == new.tools and new.messages[: len(old.messages)] == old.messages


class Recorder:
    def __init__(self, stream: events.EventStream, ledger: LedgerRows, mask: Mask) -> None:
        self._stream = stream
        self._writer = LedgerWriter(ledger, mask)
        self.entries = self._writer.entries
        self.last_in_lab: dict[str, Sent] = {}  # by arm
        self.last_sent: dict[str, Sent] = {}  # by channel, like those below
        self._last: dict[str, Recorded] = {}
        self._breaks: dict[str, Miss] = {}
        self._unused: set[str] = set()
        self._run_began_at = 0

    def clear(self) -> None:
        """Empty the ledger. The next request of each channel is then a first request."""
        self._writer.clear()
        self._last.clear()
        self._breaks.clear()

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.RequestFinished(model, request, reply):
                self._record(model, request, reply)
            case events.Appended(channel):
                self._unused.discard(channel)
            case events.PrefixStarted(channel, "compact") if channel in self._last:
                self._breaks[channel] = _COMPACT
            case events.Branched():
                self._breaks["agent"] = _BRANCH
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
        before, last = self._last.get(channel), self.last_sent.get(channel)
        earlier = (last.body, before.exchange.prompt) if before and last else None
        now = own_exchange(model, reply, earlier)
        if channel not in ("agent", "judge"):
            # `model --check` sends unrelated requests, and only one extends the one before.
            if before and changed_messages(before.exchange.prompt, now.prompt, str):
                before = None
            self._last[channel] = self._writer.record(channel, now, before)
            return
        sent = Sent.after(last, model, request, reply)
        self._last[channel] = self._writer.record(channel, now, before, partial(self._revise, sent))
        self.last_sent[channel] = sent
        self._unused.add(channel)

    def _revise(self, sent: Sent, found: Diagnosis) -> Diagnosis:
        """Correct a diagnosis with what we know of our own conversation, such as a compaction."""
        request, miss = sent.request, found.miss
        if sent.model.is_outside:  # we do not see its requests, so we can name no miss
            self._breaks.pop(request.channel, None)
            return Diagnosis(None, same_conversation=sent.only_grew)
        deliberate = self._breaks.pop(request.channel, None)
        in_messages = miss is not None and miss.changed in ("messages", "input")
        if in_messages and request.purpose == "summary" and not sent.only_grew:
            deliberate = deliberate or _COMPACT  # summarising an extract, as the whole did not fit
        if deliberate:
            return replace(found, miss=deliberate, reusable=None)
        if miss is None or not miss.is_loss:
            return found
        if miss.difference and miss.changed != "settings" and sent.only_grew:
            # The conversation only grew but the body changed, so an adaptation rewrote it.
            adapted = replace(miss, cause="history adapted", detail=_ADAPTED, mend="")
            return replace(found, miss=adapted)
        if in_messages and request.channel in self._unused:
            return replace(found, miss=Miss("reply not used", _UNUSED, miss.difference))
        return found
