"""A llama.cpp server, or one on a port that llama.cpp, vLLM and gateways all use.

Its list of models says which program it is, and how large the model is.
"""

from dataclasses import replace

from ..core.model import Listener, Request
from .apis.wire import Json
from .endpoint import Endpoint
from .local.catalogue import Converted
from .local.grammars import converted_fields
from .providers import provider_of_owner
from .remote import RemoteModel
from .self_reports import listed_model, listed_models, positive_count

# Templates such as Qwen3's think by default, and then drop that from the history: a cache miss.
_NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


class OwnServerModel(RemoteModel):
    def __init__(
        self,
        endpoint: Endpoint,
        cache_key: str,
        converted: Converted | None,
        *,
        slots: bool = False,
    ) -> None:
        """With `slots`, the server is ours alone, and each channel keeps to one of its slots."""
        super().__init__(endpoint, cache_key)
        self._converted, self._slots = converted, slots

    def _learn(self, listener: Listener) -> bool:
        info, listing = self.endpoint.info, Json()
        if info.provider != "llama.cpp" or not self._converted:
            listing = self._transport.ask("/models", None, listener)
        if info.provider == "other":
            owners = [entry.get("owned_by") for entry in listed_models(listing)]
            info = replace(info, provider=provider_of_owner(owners))
        if info.provider == "llama.cpp":
            reported = positive_count(listed_model(listing, info.name).get("meta"), "n_params")
            size = self._converted.parameters if self._converted else reported
            info = replace(info, parameters=size)
        self.endpoint = replace(self.endpoint, info=info)
        return bool(listing)

    def _own_fields(self, request: Request) -> Json:
        if self.endpoint.info.provider != "llama.cpp":
            return {}
        fields = converted_fields(self._converted, request) if self._converted else _NO_THINKING
        if self._slots:
            return {"id_slot": 0 if request.channel == "agent" else 1} | fields
        return fields
