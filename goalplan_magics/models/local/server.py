"""The embedded server's process: it runs llama.cpp, and saves its cache as it ends."""

import hashlib
import json
import os
import secrets
import sys
import threading
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ...core.errors import GoalPlanError
from .catalogue import CONVERTED_WINDOW, DEFAULT_WINDOW
from .files import ModelFile, obtain

_LONGEST_SHARED_REPLY = 2048  # tokens, so that one rambling reply does not hold up a class


@dataclass(frozen=True)
class RunningServer:
    address: str
    key: str = field(repr=False)
    handle: Any  # the server lives as long as this does

    @property
    def url(self) -> str:
        return f"{self.address}/v1"

    @property
    def window(self) -> int:
        """The tokens in a slot. llama.cpp cuts them to what the model was trained for."""
        return int(self.ask("/props")["default_generation_settings"]["n_ctx"])

    def ask(self, path: str, body: dict[str, Any] | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.address + path, data, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)


def start_server(
    file: ModelFile,
    key: str,
    *,
    slots: int,
    window: int = 0,
    host: str = "127.0.0.1",
    port: int = 0,
    shared: bool = False,
    slots_folder: Path | None = None,
    tuned: bool = True,
) -> RunningServer:
    """Start llama.cpp's HTTP server in this process. `shared` sets it up for a class."""
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(file.path)
    params.hostnames, params.port, params.api_keys = [host], port, [key]
    params.n_parallel = slots
    params.n_ctx = slots * (window or (CONVERTED_WINDOW if file.is_converted else DEFAULT_WINDOW))
    params.ui = False
    if slots_folder:
        params.slot_save_path = f"{slots_folder}{os.sep}"
    if tuned and all(device["name"] in ("CPU", "BLAS") for device in xllamacpp.get_device_info()):
        # Flash attention is made for GPUs. See docs/performance.md for what it costs without one.
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    if shared:
        params.model_alias = {file.name}  # or clients are told the file's path
        params.endpoint_slots = False  # it shows what others are asking
        params.n_predict = _LONGEST_SHARED_REPLY
        # All users' prompts share a prefix, and a slot that is chosen by similarity may be
        # overwritten without being saved. At 0, each conversation is saved in memory and restored
        # whole. Several slots need similarity, or a follow-up goes to the wrong one.
        params.slot_prompt_similarity = 0.0 if slots == 1 else 0.5
    params.verbosity = 1  # errors only
    if threads := os.environ.get("LLAMA_ARG_THREADS"):  # llama-server's own variable
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = int(threads)
    server = xllamacpp.Server(params)
    return RunningServer(server.listening_address, key, server)


MOST_BYTES = 2_000_000_000  # for all kernels together
_FOLDER = "slots"
_MOST_SECONDS = 7 * 24 * 3600
_WRITING_SECONDS = 15  # an unfinished file that is untouched for longer has lost its writer


class SavedSlots:
    """The server's cache on disk, from the end of a kernel to its next start.

    A slot holds its conversation's tokens, so its file is as private as the journal. It takes up to
    200 kB a token, so it is written only as the server ends. Errors are ignored: they cost only a
    cold cache, which the ledger shows.
    """

    def __init__(self, home: Path, kernel_id: str, model: ModelFile, count: int) -> None:
        self.folder = home / _FOLDER
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # llama.cpp would take the cache of any model of the same shape, and then talk nonsense.
        found = model.path.stat()
        version = f"{model.path.resolve()} {found.st_size} {found.st_mtime_ns}"
        stem = f"{_digest(kernel_id)}-{_digest(version)}"
        self._files = [self.folder / f"{stem}-{slot}.bin" for slot in range(count)]

    def restore(self, server: RunningServer) -> None:
        for slot, file in enumerate(self._files):
            _wait_for_writer(file.with_suffix(".part"))
            with suppress(OSError):
                if file.exists():
                    server.ask(f"/slots/{slot}?action=restore", {"filename": file.name})
        trim(self.folder)

    def save(self, server: RunningServer) -> None:
        parts = [file.with_suffix(".part") for file in self._files]
        with suppress(OSError):
            for part in parts:  # first, as the next server waits while one is there
                part.touch(0o600)
            for slot, (part, file) in enumerate(zip(parts, self._files, strict=True)):
                if server.ask(f"/slots/{slot}?action=save", {"filename": part.name})["n_saved"]:
                    part.replace(file)
        for part in parts:
            with suppress(OSError):
                part.unlink()
        trim(self.folder)


def discard(home: Path, kernel_id: str) -> None:
    """Delete the cache that was saved for a kernel."""
    for file in (home / _FOLDER).glob(f"{_digest(kernel_id)}-*"):
        file.unlink(missing_ok=True)


def trim(folder: Path, most_bytes: int = MOST_BYTES) -> None:
    """Keep the newest files that fit. Most kernels never restart, so theirs are never read."""
    with suppress(OSError):  # another kernel may be doing the same
        found = [(file.stat(), file) for file in folder.iterdir()]
        for stat, file in sorted(found, key=lambda pair: -pair[0].st_mtime):
            if stat.st_size > most_bytes or time.time() - stat.st_mtime > _MOST_SECONDS:
                file.unlink()
            else:
                most_bytes -= stat.st_size


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _wait_for_writer(part: Path) -> None:
    with suppress(OSError):
        while 0 <= time.time() - part.stat().st_mtime < _WRITING_SECONDS:
            time.sleep(0.05)


_SLOTS = 2  # the agent's and the judge's, so that neither evicts the other's prefix
_SECONDS_TO_SAVE = 60


def _report(kind: str, value: object) -> None:
    print(json.dumps({"goalplan": {kind: value}}), flush=True)


def _exit_with_parent(last_tasks: list[Callable[[], None]]) -> None:
    # The pipe closes however the kernel ends, `kill -9` included.
    while os.read(0, 1):
        pass
    threading.Timer(_SECONDS_TO_SAVE, os._exit, [0]).start()
    try:
        for task in last_tasks:
            task()
    finally:
        os._exit(0)


def main() -> None:
    """Serve until standard input closes, and report progress in lines of JSON."""
    order, last_tasks = json.loads(sys.argv[1]), list[Callable[[], None]]()
    watcher = threading.Thread(target=_exit_with_parent, args=[last_tasks], daemon=True)
    watcher.start()
    key, home, saved = secrets.token_urlsafe(24), Path(order["home"]), None
    try:
        file = obtain(order["model"], home, _report)
        _report("status", f"Starting {file.name}")
        with suppress(OSError):
            saved = SavedSlots(home, order["kernel"], file, _SLOTS) if order["kernel"] else None
        folder = saved.folder if saved else None
        server = start_server(file, key, slots=_SLOTS, window=order["window"], slots_folder=folder)
    except (GoalPlanError, OSError) as error:
        _report("error", str(error))
        return
    if saved:
        saved.restore(server)
        last_tasks.append(partial(saved.save, server))
    ready = {"url": server.url, "key": key, "name": file.name, "window": server.window}
    _report("ready", ready | {"is_converted": file.is_converted})
    watcher.join()
