"""A llama.cpp server, embedded or the user's own. It is asked how large its model is."""

from collections.abc import Callable
from dataclasses import replace

from ..core.model import Listener, ModelInfo, Request
from .apis.wire import Json
from .endpoint import Endpoint
from .remote import RemoteModel
from .self_reports import listed_model, positive_count


class LlamaCppModel(RemoteModel):
    def __init__(
        self, endpoint: Endpoint, cache_key: str, extra_fields: Callable[[Request], Json] | None
    ) -> None:
        super().__init__(endpoint, cache_key, extra_fields)
        self._parameters = endpoint.info.parameters
        self._knows_size = self._parameters is not None

    def prepare(self, listener: Listener) -> ModelInfo:
        if not self._knows_size:
            listing = self._transport.ask("/models", None, listener)
            meta = listed_model(listing, self.endpoint.info.name).get("meta")
            self._parameters, self._knows_size = positive_count(meta, "n_params"), True
        return replace(super().prepare(listener), parameters=self._parameters)
