"""The embedded server as a `Model`. It starts on first use, and again if it has died."""

import json
import queue
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...core.errors import ModelError
from ...core.model import Listener, ModelInfo, Reply, Request
from ...core.text import one_line
from ..apis.wire import Json
from ..endpoint import Endpoint
from ..remote import RemoteModel
from ..self_hosted import OwnServerModel
from .catalogue import converted_named
from .server import discard

EMBEDDED_HOST = "this machine"


class LocalModel:
    """A model on the embedded server. With `kernel_id`, its cache is saved for a restart."""

    def __init__(self, model: str, tools: str, home: str, window: int, kernel_id: str = "") -> None:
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
        """Stop the server and drop its saved cache. It starts again with the next request."""
        self.close(saves=False)
        self._discard_saved()

    def client(self, listener: Listener) -> RemoteModel:
        """Return the client of the running server, and start one if there is none."""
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


_REQUIRED = ("xllamacpp", "huggingface_hub", "gguf", "safetensors", "ml_dtypes")
_STOP_SECONDS = 2
# The child must import this very package, even where only the kernel's `sys.path` finds it.
_ENTRY = (
    f"import sys; sys.path.append({str(Path(__file__).parents[3])!r}); "
    f"from {__package__}.server import main; main()"
)


@dataclass(frozen=True)
class Ready:
    url: str
    key: str = field(repr=False)
    name: str
    window: int
    is_converted: bool


def require_local_extra() -> None:
    if missing := [name for name in _REQUIRED if find_spec(name) is None]:
        raise ModelError(
            f"The embedded model needs the [local] extra ({missing[0]} is missing).\n"
            "In a clone of goalplan-magics, with this kernel's Python, run:\n"
            'pip install ".[local]"'
        )


class ServerProcess:
    """The kernel's handle on the server's process."""

    def __init__(self, model: str, home: str, window: int, kernel_id: str) -> None:
        require_local_extra()
        order = json.dumps({"model": model, "home": home, "window": window, "kernel": kernel_id})
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _ENTRY, order],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            # Its own process group, or interrupting the kernel would end it and its cache.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._reports: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._log: deque[str] = deque(maxlen=20)
        self._ready: Ready | None = None
        threading.Thread(target=self._read, name="goalplan-local", daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self, listener: Listener) -> Ready:
        status = "Starting the embedded model"
        try:
            while self._ready is None:
                listener.waiting(status)
                try:
                    report = self._reports.get(timeout=0.05)
                except queue.Empty:
                    continue
                status = report.get("status", status)
                if "notice" in report:
                    listener.notice(report["notice"])
                if "error" in report:
                    raise ModelError(report["error"])
                if "ready" in report:
                    self._ready = Ready(**report["ready"])
        except BaseException:
            self.stop()
            raise
        return self._ready

    def stop(self, *, saves: bool = True) -> None:
        """End the server. One that has been used exits by itself, once it has saved its cache."""
        assert self._process.stdin
        if self._ready is None or not saves:
            self._process.kill()
        self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_SECONDS)

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if (start := line.find('{"goalplan": ')) >= 0:
                    self._reports.put(json.loads(line[start:])["goalplan"])
                elif line.strip():
                    self._log.append(line)
        causes = [line for line in self._log if "error" in line.lower()] or list(self._log)[-1:]
        cause = one_line(causes[0], 200) if causes else f"exit code {self._process.wait()}"
        self._reports.put(
            {
                "error": f"The embedded server failed to start: {cause}\n"
                "Check that the model is a whole GGUF file, and that there is memory for it."
            }
        )
