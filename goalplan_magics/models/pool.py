"""The models that the settings name, kept so that connections and servers are reused."""

import hashlib
from typing import TYPE_CHECKING

from ..core.model import Channel, Listener
from ..settings import home_folder, is_local
from .endpoint import Endpoint, resolve_endpoint, takes_extras
from .local.catalogue import converted_named, require_choice

if TYPE_CHECKING:
    from ..settings import GoalPlan
    from .local.model import LocalModel
    from .remote import RemoteModel


class ModelPool:
    """One scope's models, each made on first use."""

    def __init__(self, scope: str, kernel_id: str = "") -> None:
        """Make an empty pool. With `kernel_id`, an embedded server's cache outlives a restart."""
        self._kernel_id = kernel_id
        # A hash, so that the provider learns nothing of the scope's name.
        self._cache_key = "goalplan-" + hashlib.sha256(scope.encode()).hexdigest()[:16]
        self._models: dict[object, RemoteModel | LocalModel] = {}

    def model(self, settings: "GoalPlan", channel: Channel) -> "RemoteModel | LocalModel":
        name = (settings.judge_model if channel == "judge" else "") or settings.model
        model = self._named(settings, name)
        model.extra_body = settings.extra_body if takes_extras(settings, name) else {}
        return model

    def endpoint(self, settings: "GoalPlan", channel: Channel, listener: Listener) -> Endpoint:
        """Return a channel's endpoint. An embedded server is started, as only then it has one."""
        from .local.model import LocalModel

        model = self.model(settings, channel)
        return (model.client(listener) if isinstance(model, LocalModel) else model).endpoint

    def _named(self, settings: "GoalPlan", name: str) -> "RemoteModel | LocalModel":
        if is_local(name):
            from .local.model import LocalModel

            kernel_id = self._kernel_id if settings.journal else ""
            setup = (settings.tools, str(home_folder(settings)), settings.context_window, kernel_id)
            local = (name, *setup)
            self._stop_servers_but({(settings.model, *setup), (settings.judge_model, *setup)})
            if local not in self._models:
                require_choice(name)
                self._models[local] = LocalModel(*local)
            return self._models[local]
        endpoint = resolve_endpoint(settings, name)
        if endpoint not in self._models:
            self._models[endpoint] = self._remote(endpoint)
        return self._models[endpoint]

    def _remote(self, endpoint: Endpoint) -> "RemoteModel":
        from .remote import RemoteModel
        from .self_hosted import OllamaModel, OwnServerModel

        if endpoint.info.provider == "ollama":
            return OllamaModel(endpoint, self._cache_key)
        if endpoint.info.provider == "llama.cpp" or endpoint.is_unidentified:
            return OwnServerModel(endpoint, self._cache_key, converted_named(endpoint.info.name))
        return RemoteModel(endpoint, self._cache_key)

    def _stop_servers_but(self, wanted: set[object]) -> None:
        """Stop the embedded servers that are no longer wanted, as each may hold gigabytes."""
        for key in [key for key in self._models if isinstance(key, tuple) and key not in wanted]:
            self._models.pop(key).close()

    def close(self) -> None:
        while self._models:
            self._models.popitem()[1].close()
