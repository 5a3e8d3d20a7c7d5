"""A model behind an address, on any of the three APIs."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from ..core.errors import GoalPlanError, ModelError, ModelUnavailable
from ..core.model import Listener, ModelInfo, Reply, Request, Usage
from ..core.text import paragraphs
from ..providers import PROVIDERS, is_self_hosted
from .apis import chat, messages, responses
from .apis.adaptations import NO_IMAGES, Adaptation, AdaptationSearch
from .apis.wire import Api, Json, ThinkingFilter, starts_with_thinking, without_thinking
from .endpoint import Endpoint
from .faults import explain, refusal_in
from .transport import Transport

_APIS: dict[str, Api] = {"chat": chat, "responses": responses, "messages": messages}
_VARIED_TEMPERATURE = 0.8


class _Refused(Exception):
    """The server will not take something in the request."""

    def __init__(self, words: str, explained: ModelError) -> None:
        self.words, self.explained = words, explained


class RemoteModel:
    """Sends requests to one endpoint, and rewrites them in ways that its server demands."""

    def __init__(self, endpoint: Endpoint, cache_key: str) -> None:
        self.endpoint = endpoint
        self.extra_body: Json = {}  # the user's, which may change between requests
        self._cache_key = cache_key
        self._api = _APIS[endpoint.info.api]
        self._transport = Transport(endpoint)
        self._adapted: list[Adaptation] = [] if endpoint.info.sees_images else [NO_IMAGES]
        self._last_accepted: dict[str, Request] = {}  # by channel
        self._last_response_ids: dict[str, str] = {}
        self._starts_with_thinking = False
        self._has_asked = self._was_answered = False

    def prepare(self, listener: Listener) -> ModelInfo:
        if not self._has_asked:
            self._was_answered, self._has_asked = self._learn(listener), True
        return replace(self.endpoint.info, sees_images=NO_IMAGES not in self._adapted)

    def complete(self, request: Request, listener: Listener) -> Reply:
        self.prepare(listener)
        try:
            return self._adapted_reply(request, listener)
        except ModelUnavailable:
            # A server that was not yet running has still to be asked.
            self._has_asked = self._was_answered or bool(self._last_accepted)
            raise

    def _adapted_reply(self, request: Request, listener: Listener) -> Reply:
        """Send the request, trying adaptations for as long as the server refuses its form."""
        search = AdaptationSearch(request, list(self._last_accepted.values()), self._body)
        while True:
            try:
                reply = self._stream(request, self._body(request, search.trial), listener)
                break
            except _Refused as refusal:
                if not search.try_next(refusal.words):
                    raise refusal.explained from None
        # The trial worked, so later requests use it too.
        self._adapted += [one for one in search.trial if one.lasts]
        self._last_accepted[request.channel] = request
        for one in search.trial:
            listener.notice(f"{self.endpoint.info.host} refuses {one.subject}, so {one.outcome}.")
        return reply

    def close(self) -> None:
        self._transport.close()

    def _learn(self, listener: Listener) -> bool:
        """Ask a self-hosted server about its model, and return whether it answered."""
        return True

    def _own_fields(self, request: Request) -> Json:
        """Return the fields of the body that only this kind of server takes."""
        return {}

    def _body(self, request: Request, trial: list[Adaptation]) -> Json:
        adaptations = self._adapted + trial
        for adaptation in adaptations:
            request = replace(request, messages=tuple(map(adaptation.message, request.messages)))
        body = self._api.build_body(request, self.endpoint.info) | self._cache_fields(request)
        body |= self._own_fields(request)
        for adaptation in adaptations:
            body = adaptation.body(body)
        # `extra_body` overrides our fields, but a fresh attempt overrides its temperature of 0.
        if request.variety == "attempt":
            body = self._varied(_merged(body, self.extra_body))
        else:
            body = _merged(self._varied(body) if request.variety else body, self.extra_body)
        for adaptation in adaptations:
            body = adaptation.merged_body(body)
        return body

    def _headers(self, body: Json) -> dict[str, str]:
        headers = messages.beta_header(body) if self._api is messages else {}
        if PROVIDERS[self.endpoint.info.provider].hangs_up:
            headers["Connection"] = "close"
        return headers

    def _varied(self, body: Json) -> Json:
        """Raise a temperature of 0. Hosted models sample by default, and some refuse the field."""
        default = 0 if is_self_hosted(self.endpoint.info.provider) else None
        is_greedy = body.get("temperature", default) == 0
        return body | {"temperature": _VARIED_TEMPERATURE} if is_greedy else body

    def _cache_fields(self, request: Request) -> Json:
        provider, fields = PROVIDERS[self.endpoint.info.provider], Json()
        last = self._last_response_ids.get(request.channel) or None
        explains = provider.explains_misses and provider.api == self.endpoint.info.api
        if self._api is messages:
            return {"diagnostics": {"previous_message_id": last}} if explains else {}
        if provider.takes_cache_key:
            fields["prompt_cache_key"] = f"{self._cache_key}-{request.channel}"[-64:]
        uses_no_tool = request.purpose in ("plan", "summary") and not request.may_look
        if provider.can_forbid_tools and request.tools and uses_no_tool:
            fields["tool_choice"] = "none"
        if explains and last:
            fields["prompt_cache_options"] = {"comparison_response_id": last}
        return fields

    def _stream(self, request: Request, body: Json, listener: Listener) -> Reply:
        assembler = self._api.new_assembler(self.endpoint.info, len(request.messages))
        visible, shown = ThinkingFilter(opened=self._starts_with_thinking), False
        first_token = None
        batches = self._transport.stream(self._api.PATH, body, self._headers(body), listener)
        with closing(batches):
            while True:
                with self._explained(listener):
                    if (batch := next(batches, None)) is None:
                        whole = assembler.finish()
                        break
                    chunks = [assembler.feed(event) for event in batch]
                if first_token is None and assembler.size.total:
                    first_token = self._elapsed()
                for chunk in filter(None, map(visible.feed, chunks)):
                    shown = True
                    listener.text(chunk)
        text = without_thinking(whole.message.content)
        if whole.message.calls and (body.get("thinking") or {}).get("display") == "updates":
            text = paragraphs(whole.thinking, text)  # which then holds its notes, and no reasoning
        if text and not shown:  # it was held back as thinking, and turned out not to be
            listener.text(text)
        if whole.message.content and not whole.cut:
            self._starts_with_thinking = starts_with_thinking(whole.message.content)
        self._last_response_ids[request.channel] = whole.response_id
        return Reply(
            whole.message,
            text,
            whole.usage,
            whole.cut or _reached_a_limit(whole.usage, body, self.prepare(listener)),
            body,
            whole.diagnostics,
            first_token,
            self._elapsed(),
        )

    def _elapsed(self) -> float:
        return time.perf_counter() - self._transport.sent_at

    @contextmanager
    def _explained(self, listener: Listener) -> Iterator[None]:
        """Turn an error into its cause and fix.

        It wraps only the server's part, so that an error in the listener is not blamed on it.
        """
        try:
            yield
        except GoalPlanError:
            raise
        except Exception as error:
            explained = explain(
                error,
                self.endpoint,
                self.extra_body,
                lambda: model_names(self._transport.ask("/models", None, listener)),
            )
            if words := refusal_in(error):
                raise _Refused(words, explained) from None
            raise explained from None


def _reached_a_limit(usage: Usage, body: Json, info: ModelInfo) -> bool:
    """Tell from the counts whether a reply was cut off.

    On the Responses API, llama.cpp and Ollama call a reply complete however it ended.
    """
    if info.api != "responses" or not usage.output_tokens:
        return False
    room = (info.context_window or 0) - (usage.prompt_tokens or 0)
    return usage.output_tokens in (body.get("max_output_tokens"), room, room - 1)


def _merged(body: Json, extra: Json) -> Json:
    """Lay `extra` over `body`. Objects merge, and None takes a field out."""
    merged = dict(body)
    for name, value in extra.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, dict) and isinstance(merged.get(name), dict):
            merged[name] = _merged(merged[name], value)
        else:
            merged[name] = value
    return merged


def listed_models(listing: Json) -> list[Json]:
    """Return the entries of an answer to `GET /models`. An answer of another shape has none."""
    entries = listing.get("data")
    if not isinstance(entries, list):
        return []
    return [one for one in entries if isinstance(one, dict) and isinstance(one.get("id"), str)]


def model_names(listing: Json) -> list[str]:
    """Return the listed names that are plain enough to go into a line that the user will run."""
    names = (entry["id"] for entry in listed_models(listing))
    return [name for name in names if re.fullmatch(r"[\w.:/@+~-]{1,120}", name)]


def listed_model(listing: Json, name: str) -> Json:
    """Find a model's entry. llama.cpp with one model loaded serves it under any name."""
    entries = listed_models(listing)
    if len(entries) == 1:
        return entries[0]
    return next((one for one in entries if one["id"] == name), {})


def positive_count(report: object, field: str) -> int | None:
    count = report.get(field) if isinstance(report, dict) else None
    return count if type(count) is int and count > 0 else None
