"""Kernels that work on one real model: one for each slot of its server."""

import secrets
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import SimpleQueue

from goalplan_magics.models.local.server import RunningServer, start_server

from ._arms import CODE_SECONDS, LIBRARIES, Bench, Kernel
from ._counter import counted
from ._peer import python_with
from ._real_model import model_file, real_model

_REPLY_TOKENS = 400


@contextmanager
def benches(model: str, address: str | None, goal_flags: str = "") -> Iterator[list[Bench]]:
    """With no `address`, the server is the embedded one."""
    python = python_with("tasks", "ipykernel", *LIBRARIES, "-e", str(Path(__file__).parents[1]))
    with real_model(model), ExitStack() as stack:
        file = model_file(model)
        key = secrets.token_urlsafe(18)
        server = RunningServer(address, key, None) if address else start_server(file, key, slots=1)
        made = []
        for slot in range(server.ask("/props")["total_slots"]):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            counter = stack.enter_context(counted(server, _REPLY_TOKENS, slot))
            env = {
                "GOALPLAN_MODEL": file.name,
                "GOALPLAN_BASE_URL": counter.url,
                "GOALPLAN_PROVIDER": "llama.cpp",
                "GOALPLAN_CONTEXT_WINDOW": str(server.window),
                "GOALPLAN_CODE_TIMEOUT": str(CODE_SECONDS),
                "GOALPLAN_REQUEST_TIMEOUT": "3600",  # the relay is silent until a reply is whole
                "IPYTHONDIR": str(folder),
            }
            kernel = stack.enter_context(Kernel(folder, env, python=python))
            kernel.ok("%load_ext goalplan_magics")
            made.append(Bench(kernel, counter, file.name, folder, goal_flags))
        yield made


def share_out(jobs: Sequence[Callable[[Bench], dict]], workers: list[Bench]) -> Iterator[dict]:
    """Each job's result, as it comes."""
    idle = SimpleQueue[Bench]()
    for bench in workers:
        idle.put(bench)

    def do(job: Callable[[Bench], dict]) -> dict:
        bench = idle.get()
        try:
            return job(bench)
        finally:
            idle.put(bench)

    pool = ThreadPoolExecutor(len(workers))
    try:
        yield from (done.result() for done in as_completed([pool.submit(do, job) for job in jobs]))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
