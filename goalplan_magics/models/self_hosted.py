"""Models on the user's own servers, which can be asked about the model that they run."""

import re
from dataclasses import replace

from ..agent.budget import estimated_tokens
from ..core.errors import ContextOverflow
from ..core.model import Listener, Message, ModelInfo, Reply, Request
from ..providers import provider_of_owner
from .apis.adaptations import NO_IMAGES
from .apis.wire import FalseZeroFilter, Json
from .endpoint import Endpoint
from .local.catalogue import Converted, converted_fields
from .remote import RemoteModel, listed_model, listed_models, positive_count

# Templates such as Qwen3's think by default, and then drop that from the history: a cache miss.
_NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


class OwnServerModel(RemoteModel):
    """A model on llama.cpp, or on a port that llama.cpp, vLLM and gateways all use.

    The server's list of models says which program it is, and how large the model is. With `slots`,
    the server is ours alone, and each channel keeps to one of its slots.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        cache_key: str,
        converted: Converted | None,
        *,
        slots: bool = False,
    ) -> None:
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


_SAMPLING = {"temperature": 0.8, "top_p": 0.9}  # Ollama's own, where a model sets none


class OllamaModel(RemoteModel):
    """A model on Ollama, whose native API we ask because its compatible APIs fail silently.

    They accept an image that the model cannot see, drop old messages that do not fit the window,
    and sample at temperature 1 whatever the model's own is.
    """

    def __init__(self, endpoint: Endpoint, cache_key: str) -> None:
        super().__init__(endpoint, cache_key)
        self._root = endpoint.base_url.rstrip("/").removesuffix("/v1")
        self._details: Json = {}
        self._window = endpoint.info.context_window
        self._counted: dict[str, tuple[tuple[Message, ...], int]] = {}  # by channel
        self._zeros = FalseZeroFilter()

    def prepare(self, listener: Listener) -> ModelInfo:
        return replace(super().prepare(listener), context_window=self._window)

    def complete(self, request: Request, listener: Listener) -> Reply:
        name = self.prepare(listener).name
        is_text_only = "vision" not in (self._details.get("capabilities") or ["vision"])
        if (
            is_text_only
            and NO_IMAGES not in self._adapted
            and any(m.images for m in request.messages)
        ):
            self._adapted.append(NO_IMAGES)
            listener.notice(f"{name} cannot see images, so it gets the text alone.")
        self._require_fit(request)
        reply = super().complete(request, listener)
        if self._details and not self._window:  # which is known only while the model is loaded
            loaded = self._ask("ps", None, listener).get("models") or ()
            ours = (one for one in loaded if one.get("name") in (name, f"{name}:latest"))
            self._window = next(ours, Json()).get("context_length")
        if reply.usage.prompt_tokens:
            self._counted[request.channel] = request.messages, reply.usage.prompt_tokens
        usage = self._zeros.corrected(reply.usage, "ollama", self.endpoint.info.api)
        return replace(reply, usage=usage)

    def _learn(self, listener: Listener) -> bool:
        self._details = self._ask("show", {"model": self.endpoint.info.name}, listener)
        size = positive_count(self._details.get("model_info"), "general.parameter_count")
        self.endpoint = replace(self.endpoint, info=replace(self.endpoint.info, parameters=size))
        return bool(self._details)

    def _ask(self, what: str, body: Json | None, listener: Listener) -> Json:
        return self._transport.ask(f"{self._root}/api/{what}", body, listener)

    def _own_fields(self, request: Request) -> Json:
        if not self._details or self.endpoint.info.api == "messages":
            return {}  # on Messages, the model's own values apply
        own = dict(re.findall(r"^(\w+) +(\d+\.?\d*)$", self._details.get("parameters", ""), re.M))
        return {name: float(own.get(name, usual)) for name, usual in _SAMPLING.items()}

    def _require_fit(self, request: Request) -> None:
        earlier, tokens = self._counted.get(request.channel, ((), 0))
        if request.messages[: len(earlier)] != earlier:
            earlier, tokens = (), 0
        new = estimated_tokens(request.messages[len(earlier) :])
        tokens += new if earlier else new * 3 // 4  # the estimate runs high for prose
        if self._window and tokens >= self._window:
            raise ContextOverflow(
                f"The request (about {tokens:,} tokens) is too long for Ollama's window of "
                f"{self._window:,}. OLLAMA_CONTEXT_LENGTH sets that, where the server starts."
            )
