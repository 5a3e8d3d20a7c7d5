"""The embedded server as a `Model`. It starts on first use, and again if it has died."""

from functools import partial
from pathlib import Path

from ...core.model import Listener, ModelInfo, Reply, Request
from ..apis.wire import Json
from ..endpoint import Endpoint
from ..own_server import OwnServerModel
from ..remote import RemoteModel
from .catalogue import converted_named
from .process import ServerProcess
from .saved_slots import discard

EMBEDDED_HOST = "this machine"


class LocalModel:
    def __init__(self, model: str, tools: str, home: str, window: int, kernel_id: str = "") -> None:
        """With `kernel_id`, the cache is saved for that kernel's next start."""
        self._start = partial(ServerProcess, model, home, window, kernel_id)
        self._discard_saved = partial(discard, Path(home), kernel_id)
        self._tools = tools
        self.extra_body: Json = {}
        self._running: tuple[ServerProcess, RemoteModel] | None = None

    def prepare(self, listener: Listener) -> ModelInfo:
        return self.client(listener).prepare(listener)

    def complete(self, request: Request, listener: Listener) -> Reply:
        return self.client(listener).complete(request, listener)

    def close(self, *, saves: bool = True) -> None:
        if self._running:
            (process, client), self._running = self._running, None
            client.close()
            process.stop(saves=saves)

    def empty_cache(self) -> None:
        """The server starts again with the next request."""
        self.close(saves=False)
        self._discard_saved()

    def client(self, listener: Listener) -> RemoteModel:
        if self._running and not self._running[0].alive:
            listener.notice("The embedded server had stopped. It starts again, with a cold cache.")
            self.close()
        if self._running is None:
            process = self._start()
            ready = process.wait_until_ready(listener)
            fenced = ready.is_converted if self._tools == "auto" else self._tools == "fenced"
            info = ModelInfo(
                ready.name,
                EMBEDDED_HOST,
                "chat",
                "llama.cpp",
                fenced,
                ready.window,
                sees_images=False,
            )
            endpoint = Endpoint(info, ready.url, "GoalPlan.model", ready.key)
            converted = converted_named(ready.name) if ready.is_converted else None
            self._running = process, OwnServerModel(endpoint, "", converted, slots=True)
        self._running[1].extra_body = self.extra_body
        return self._running[1]
