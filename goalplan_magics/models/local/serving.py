"""The embedded server on its own, for a class to share."""

import os
import secrets
import socket
import sys
import time
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from ...core.errors import GoalPlanError
from ...masking import SHORTEST_SECRET
from ...settings import current_settings, home_folder
from .files import ModelFile, obtain
from .model import require_local_extra
from .server import RunningServer, start_server

KEY_VARIABLE = "GOALPLAN_CLASS_KEY"
_SECONDS_BETWEEN_PROGRESS = 5


def serve(model: str, host: str, port: int, slots: int, window: int) -> None:
    """Serve a model and print how to connect to it, until interrupted."""
    require_local_extra()
    chosen = os.environ.get(KEY_VARIABLE, "").strip()
    # A shorter key would not be masked in outputs and journals.
    if chosen and (
        len(chosen) < SHORTEST_SECRET or not (chosen.isascii() and chosen.isprintable())
    ):
        raise GoalPlanError(f"{KEY_VARIABLE} must be {SHORTEST_SECRET} or more ASCII characters.")
    key = chosen or secrets.token_urlsafe(18)
    address = _free_address(host, port)
    file = obtain(model, home_folder(current_settings()), _ProgressPrinter())
    try:
        server = start_server(
            file, key, slots=slots, window=window, host=address, port=port, shared=True
        )
    except RuntimeError as error:
        raise GoalPlanError(
            f"The server failed to start: {error}\n"
            "Check that the model is a whole GGUF file, and try fewer --slots."
        ) from None
    print(_instructions(file, server, address, slots, "" if chosen else key), flush=True)
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(3600)
    os._exit(0)  # the server would first finish every reply that it has begun


def _free_address(host: str, port: int) -> str:
    """Check that the port is free, before any download, and return the address to listen on.

    llama.cpp itself would share a port with another llama.cpp.
    """
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server((str(address[0]), port), family=family).close()
    except OSError as error:
        raise GoalPlanError(
            f"Cannot listen on {host}, port {port}: {error.strerror}.\n"
            "Choose another --port, or a --host that is this machine's."
        ) from None
    return str(address[0])


class _ProgressPrinter:
    """Prints every notice, and a line of progress every few seconds."""

    def __init__(self) -> None:
        self._quiet_until = 0.0

    def __call__(self, kind: str, words: str) -> None:
        if kind == "status":
            if time.monotonic() < self._quiet_until:
                return
            self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_PROGRESS
        print(words, file=sys.stderr, flush=True)


def _instructions(
    file: ModelFile, server: RunningServer, address: str, slots: int, new_key: str
) -> str:
    listening, url = ip_address(address), server.url
    if listening.is_unspecified:
        url = f"http://{socket.gethostname()}:{urlsplit(url).port}/v1"
    settings = {
        "base_url": url,
        "model": file.name,
        "judge_model": "",  # each of these may hold an earlier choice
        "api": "auto",
        "provider": "llama.cpp",
        "tools": "fenced" if file.is_converted else "native",
        "context_window": server.window,
        "api_key_env": KEY_VARIABLE,
    }
    reach = (
        "Only this machine can connect."
        if listening.is_loopback
        else "Other machines can connect, and the traffic is not encrypted."
    )
    return "\n".join(
        [
            f"Serving {file.name} at {url}, {slots} at a time. {reach}",
            f"The key is {new_key or f'the one in {KEY_VARIABLE}'}",
            "",
            "Each student runs this cell, and types the key:",
            "",
            "%load_ext goalplan_magics",
            *(f"%config GoalPlan.{name} = {value!r}" for name, value in settings.items()),
            # An import statement would leave two names among the student's variables.
            f"__import__('os').environ[{KEY_VARIABLE!r}] = __import__('getpass').getpass()",
            "",
            "Ctrl-C stops the server.",
        ]
    )
