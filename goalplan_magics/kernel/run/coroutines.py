"""Top-level `await` inside a magic, on the kernel's own event loop, which is mid-callback.

The only use of asyncio's private API. Without it, as on uvloop, the coroutine runs on a worker
thread with a loop of its own, where it cannot await the tasks of earlier code.
"""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any

_Coroutine = Coroutine[Any, Any, Any]


def run_coroutine(coroutine: _Coroutine, run_when_idle: Callable[[_Coroutine], Any]) -> Any:
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:  # a terminal, whose loop runs only for a cell that awaits
        return run_when_idle(coroutine)
    needed = [(loop, "_run_once"), (loop, "_ready")]
    needed += [(asyncio, "_leave_task"), (asyncio, "_enter_task")]  # type: ignore[list-item]
    if all(hasattr(owner, name) for owner, name in needed):
        return _on_running_loop(loop, coroutine)
    return _on_worker_thread(coroutine)


def _on_running_loop(loop: Any, coroutine: _Coroutine) -> Any:
    held_back: list[Any] = []
    with ExitStack() as restore:
        if current := asyncio.current_task(loop):
            asyncio._leave_task(loop, current)
            restore.callback(asyncio._enter_task, loop, current)
        # The round of the loop that we interrupt has counted its callbacks, and pops that many.
        for _ in range(len(loop._ready)):
            restore.callback(loop.call_soon, lambda: None)
        restore.callback(loop._ready.extend, held_back)
        task = loop.create_task(coroutine)
        try:
            _run_until_done(loop, task, held_back)
        finally:
            if task.cancel():  # an interrupt came while it waited
                _run_until_done(loop, task, held_back)
        return task.result()


def _run_until_done(loop: Any, task: "asyncio.Task[Any]", held_back: list[Any]) -> None:
    while not task.done():
        # ipykernel 7 handles every request in one context, which the running cell is still in.
        for handle in list(loop._ready):
            if _is_entered(handle._context):
                loop._ready.remove(handle)
                held_back.append(handle)
        loop._run_once()


def _is_entered(context: Any) -> bool:
    try:
        context.run(int)
    except RuntimeError:
        return True
    return False


def _on_worker_thread(coroutine: _Coroutine) -> Any:
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as pool:
        task = loop.create_task(coroutine)
        try:
            return pool.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
