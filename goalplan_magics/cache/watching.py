"""The ledger, for the user's own client."""

import json
import threading
import time
from functools import partial
from typing import Any

from ..core.errors import GoalPlanError
from ..masking import MASK, SHORTEST_SECRET, Masker
from ..models.providers import PROVIDERS, recognise
from .exchange import Exchange, asked_lifetime
from .ledger import LedgerRows, LedgerWriter
from .matching import Conversations
from .overheard import OverheardReply
from .prompt import read_prompt
from .tap import Tap, http_client_of

_PATHS = ("/chat/completions", "/responses")


class ClientWatcher:
    def __init__(self, client: Any, provider: str, ledger: LedgerRows) -> None:
        if provider != "auto" and provider not in PROVIDERS:
            raise GoalPlanError(
                f"provider is {provider!r}, and takes: auto, {', '.join(PROVIDERS)}."
            )
        self._client = client
        self._provider = provider
        self._masker = Masker()
        self._writer = LedgerWriter(ledger, self._mask)
        self._conversations: Conversations | None = Conversations()
        self._lock = threading.RLock()  # the collector may close a stream at any moment
        self._tap = Tap(http_client_of(client), self._listen)

    def stop(self) -> None:
        self._tap.remove()
        self._conversations = None

    def _mask(self, text: str) -> str:
        key = getattr(self._client, "api_key", "")
        is_secret = isinstance(key, str) and len(key) >= SHORTEST_SECRET
        return self._masker(text.replace(key, MASK) if is_secret else text)

    def _listen(self, response: Any, sent_at: float) -> OverheardReply | None:
        request = response.request
        if not (response.is_success and request.url.path.endswith(_PATHS)):
            return None
        if request.method != "POST":  # a list of stored completions
            return None
        body = json.loads(request.content)
        started = time.time() - (time.perf_counter() - sent_at)
        record = partial(self._record, request, body, started)
        return OverheardReply(sent_at, bool(body.get("stream")), record)

    def _record(
        self, request: Any, body: dict[str, Any], started: float, reply: OverheardReply
    ) -> None:
        provider = recognise(str(request.url)) if self._provider == "auto" else self._provider
        if provider == "other" and "timings" in reply.fields:
            provider = "llama.cpp"
        prompt = read_prompt(body)
        must_ask = PROVIDERS[provider].caches_only_when_asked(prompt.model)
        thread = body.get("conversation") or ""
        thread = thread["id"] if isinstance(thread, dict) else thread
        with self._lock:
            if (conversations := self._conversations) is None:
                return
            before, prompt = conversations.place(prompt, body.get("previous_response_id") or thread)
            now = Exchange(
                prompt,
                request.url.netloc.decode(),
                provider,
                reply.usage,
                started,
                reply.seconds,
                reply.first_token_seconds,
                reply.fields.get("prompt_cache_diagnostics"),
                asked_lifetime(body),
                asks_for_cache=not must_ask or b'"cache_control"' in request.content,
            )
            recorded = self._writer.record("watched", now, before)
            conversations.keep(recorded, before, (reply.fields.get("id", ""), thread))
