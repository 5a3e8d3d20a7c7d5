"""Records the requests of the user's own SDK client in a ledger."""

import json
import threading
import time
from functools import partial
from typing import Any

from ...core.errors import GoalPlanError
from ...masking import MASK, SHORTEST_SECRET, Masker
from ...models.apis.usage import FalseZeroFilter
from ...models.providers import PROVIDERS, recognise
from ..bodies import Body, read_prompt
from ..ledger.exchange import Exchange, asked_lifetime
from ..ledger.rows import LedgerRows, LedgerWriter
from ..rules import cache_rules
from .http_hooks import HttpHooks, http_client_of
from .matching import Conversations
from .rediagnosis import Rediagnoser
from .response_reader import ResponseReader

_APIS = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/messages": "messages",
    ":rawPredict": "messages",
    ":streamRawPredict": "messages",
}


class ClientWatcher:
    def __init__(self, client: Any, provider: str, ledger: LedgerRows) -> None:
        if provider != "auto" and provider not in PROVIDERS:
            raise GoalPlanError(
                f"provider is {provider!r}, and takes: auto, {', '.join(PROVIDERS)}."
            )
        self._client = client
        self._provider = provider
        self._masker = Masker()
        self._zeros = FalseZeroFilter()
        self._writer = LedgerWriter(ledger, self._mask)
        self._memory: tuple[Conversations, Rediagnoser] | None = (
            Conversations(),
            Rediagnoser(self._writer),
        )
        self._lock = threading.RLock()  # the garbage collector may close a stream at any moment
        self._hooks = HttpHooks(http_client_of(client), self._observer_for)

    def stop(self) -> None:
        self._hooks.remove()
        self._memory = None

    def _mask(self, text: str) -> str:
        for name in ("api_key", "auth_token"):
            key = getattr(self._client, name, "")
            if isinstance(key, str) and len(key) >= SHORTEST_SECRET:
                text = text.replace(key, MASK)
        return self._masker(text)

    def _observer_for(self, response: Any, sent_at: float) -> ResponseReader | None:
        request = response.request
        api = next((api for end, api in _APIS.items() if request.url.path.endswith(end)), None)
        if not (api and response.is_success and request.method == "POST"):
            return None
        body = json.loads(request.content)
        if api == "messages":
            if "messages" not in body:  # one that is added to a stored thread
                return None
            # Vertex AI names the model in the path.
            body.setdefault("model", request.url.path.rpartition("/")[2].partition(":")[0])
        provider = recognise(str(request.url)) if self._provider == "auto" else self._provider
        if provider == "other" and response.headers.get("server") == "llama.cpp":
            provider = "llama.cpp"
        started = time.time() - (time.perf_counter() - sent_at)
        record = partial(self._record, request.url.netloc.decode(), provider, api, body, started)
        return ResponseReader(sent_at, bool(body.get("stream")), record)

    def _record(
        self, host: str, provider: str, api: str, body: Body, started: float, reply: ResponseReader
    ) -> None:
        if provider == "other" and "timings" in reply.fields:
            provider = "llama.cpp"
        rules = cache_rules(provider, api, str(body.get("model", "")))
        prompt = read_prompt(body, rules)
        thread = body.get("conversation") or ""
        thread = thread["id"] if isinstance(thread, dict) else thread
        with self._lock:
            if self._memory is None:
                return
            conversations, rediagnoser = self._memory
            match = conversations.match(prompt, body.get("previous_response_id") or thread)
            now = Exchange(
                match.prompt,
                host,
                provider,
                rules,
                self._zeros.corrected(reply.usage, provider, api),
                started,
                reply.seconds,
                reply.first_token_seconds,
                reply.fields.get("prompt_cache_diagnostics") or reply.fields.get("diagnostics"),
                asked_lifetime(body, prompt),
                is_threaded=match.prompt is not prompt,
            )
            others = [one.exchange.prompt for one in match.alike]
            recorded = self._writer.record("watched", now, match.before, others=others)
            conversations.keep(recorded, match.before, (reply.fields.get("id", ""), thread))
            rediagnoser.learn_from(recorded, match)
