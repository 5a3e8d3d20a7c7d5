"""The server's process. It reports in lines of JSON, and ends when its input closes."""

import json
import os
import secrets
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...core.errors import GoalPlanError
from .files import obtain
from .llama import start_server
from .saved_slots import SavedSlots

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
