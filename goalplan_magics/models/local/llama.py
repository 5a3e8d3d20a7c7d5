"""Starting llama.cpp's own HTTP server in this process."""

import json
import os
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .catalogue import CONVERTED_WINDOW, DEFAULT_WINDOW
from .files import ModelFile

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
        """Tokens in a slot. llama.cpp cuts them to what the model was trained for."""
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
