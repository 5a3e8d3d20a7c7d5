"""A model behind an OpenAI-compatible address."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from ..core.errors import GoalPlanError, ModelError
from ..core.model import Listener, ModelInfo, Reply, Request
from . import chat, responses
from .adaptations import NO_IMAGES, Adaptation, remedies
from .endpoint import Endpoint
from .faults import explain, refusal_in
from .providers import PROVIDERS
from .thinking import ThinkingFilter, without_thinking
from .transport import Transport
from .wire import Api, Json


class _Refused(Exception):
    """The server will not take something in the request."""

    def __init__(self, words: str, explained: ModelError) -> None:
        self.words, self.explained = words, explained


class RemoteModel:
    def __init__(
        self,
        endpoint: Endpoint,
        cache_key: str,
        extra_fields: Callable[[Request], Json] | None = None,
    ) -> None:
        self.endpoint = endpoint
        self._cache_key = cache_key
        self._extra_fields = extra_fields
        self._api: Api = responses if endpoint.info.api == "responses" else chat
        self._transport = Transport(endpoint)
        self._adapted: list[Adaptation] = [] if endpoint.info.sees_images else [NO_IMAGES]
        self._last_taken: dict[str, Request] = {}  # by channel
        self._last_response_ids: dict[str, str] = {}

    def prepare(self, listener: Listener) -> ModelInfo:
        return replace(self.endpoint.info, sees_images=NO_IMAGES not in self._adapted)

    def complete(self, request: Request, listener: Listener) -> Reply:
        return self._adapting(request, listener, ())

    def _adapting(self, request: Request, listener: Listener, trial: Sequence[Adaptation]) -> Reply:
        """It ends, as each step down takes something more out of the request."""
        try:
            return self._stream(request, listener, trial)
        except _Refused as error:
            refusal = error

        def changes(sent: Request, one: Adaptation) -> bool:
            return self._body(sent, (*trial, one)) != self._body(sent, trial)

        for remedy in remedies(
            refusal.words,
            lambda one: changes(request, one),
            lambda one: any(changes(taken, one) for taken in self._last_taken.values()),
        ):
            return self._adapting(request, listener, (*trial, *remedy))
        raise refusal.explained

    def close(self) -> None:
        self._transport.close()

    def _body(self, request: Request, trial: Sequence[Adaptation]) -> Json:
        info, adaptations = self.endpoint.info, (*self._adapted, *trial)
        provider = PROVIDERS[info.provider]
        for adaptation in adaptations:
            request = replace(request, messages=tuple(map(adaptation.message, request.messages)))
        body = self._api.build_body(request, info)
        if provider.takes_cache_key:
            body["prompt_cache_key"] = f"{self._cache_key}-{request.channel}"[-64:]
        if provider.can_forbid_tools and request.tools and request.purpose in ("plan", "summary"):
            body["tool_choice"] = "none"
        if provider.explains_misses and (last := self._last_response_ids.get(request.channel)):
            body["prompt_cache_options"] = {"comparison_response_id": last}
        if self._extra_fields:
            body |= self._extra_fields(request)
        for adaptation in adaptations:
            body = adaptation.body(body)
        return body

    def _stream(self, request: Request, listener: Listener, trial: Sequence[Adaptation]) -> Reply:
        body = self._body(request, trial)
        assembler = self._api.new_assembler(self.endpoint.info, len(request.messages))
        visible = ThinkingFilter()
        first_token = None
        with closing(self._transport.stream(self._api.PATH, body, listener)) as batches:
            while True:
                with self._explained():
                    if (batch := next(batches, None)) is None:
                        whole = assembler.finish()
                        break
                    chunks = [assembler.feed(event) for event in batch]
                if first_token is None and assembler.size.total:
                    first_token = self._elapsed()
                for chunk in filter(None, map(visible.feed, chunks)):
                    listener.text(chunk)
        # Only now is it known that they were the cure.
        self._adapted += trial
        for one in trial:
            listener.notice(f"{self.endpoint.info.host} refuses {one.subject}, so {one.outcome}.")
        self._last_taken[request.channel] = request
        self._last_response_ids[request.channel] = whole.response_id
        return Reply(
            whole.message,
            without_thinking(whole.message.content),
            whole.usage,
            whole.cut,
            body,
            whole.diagnostics,
            first_token,
            self._elapsed(),
        )

    def _elapsed(self) -> float:
        return time.perf_counter() - self._transport.sent_at

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Only around the server's doing: an error in the caller's `on_chunk` stays its own."""
        try:
            yield
        except GoalPlanError:
            raise
        except Exception as error:
            explained = explain(error, self.endpoint)
            if words := refusal_in(error):
                raise _Refused(words, explained) from None
            raise explained from None
