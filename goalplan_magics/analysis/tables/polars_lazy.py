"""Computing part of a LazyFrame in a child process, as polars can be neither stopped nor limited.

The child reads the plan from its standard input, and writes Arrow to its standard output.
"""

import json
import os
import pickle
import re
import sys
import threading
import time
from dataclasses import asdict
from datetime import date, datetime
from io import IOBase
from subprocess import Popen
from tempfile import TemporaryFile
from typing import IO, Any, NoReturn

from ..watching import Stopped, watched
from .lazy import MOST_BYTES, TOO_LARGE
from .sql import Inexact
from .statement import Part

_CALLS_PYTHON = "its plan calls a Python function, which a look does not run"
_STAYS_HERE = "its plan reads an open file or buffer, which a look could use up"
_PYTHON_KINDS = {"Int32": int, "Int64": int, "Float64": float, "String": str, "Date": date}


def computed(lazy: Any, part: Part) -> Any:
    """The rows that the query may use, with nulls in the place of the columns that it does not."""
    command = [sys.executable, "-P", "-c", f"import {__name__} as child; child.main()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with TemporaryFile(buffering=0) as plan, TemporaryFile() as result, TemporaryFile() as errors:
        plan.write(json.dumps(asdict(part)).encode() + b"\n")
        _serialize(lazy, plan)
        plan.seek(0)
        with Popen(command, stdin=plan, stdout=result, stderr=errors, env=environment) as child:
            try:
                while child.poll() is None:  # polars keeps a signal from ending a longer wait
                    time.sleep(0.01)
            finally:
                child.kill()
                child.wait()
        if child.returncode:
            errors.seek(0)
            words = errors.read().decode(errors="replace").strip()
            raise Inexact(words.rpartition("\n")[2] or "polars ended without a word")
        result.seek(0)
        return sys.modules["polars"].read_ipc(result)


def _serialize(lazy: Any, file: IO[bytes]) -> None:
    try:
        watched(lambda: lazy.serialize(file))
    except (Stopped, Exception) as error:
        is_python = isinstance(error, Stopped) or "python" in str(error).lower()
        raise Inexact(_CALLS_PYTHON if is_python else _STAYS_HERE) from None


def main() -> None:
    """The child's work."""
    threading.Thread(target=_hold_to_limits, daemon=True).start()
    with open(0, "rb", buffering=0, closefd=False) as plan:
        try:
            _compute(Part(**json.loads(plan.readline())), plan, sys.stdout.buffer)
        except Exception as error:
            _fail(str(error).partition("\n")[0])


def _fail(why: str) -> NoReturn:
    os.write(2, f"\n{why}".encode(errors="replace"))
    os._exit(1)


def _hold_to_limits() -> None:
    import psutil

    process, kernel = psutil.Process(), os.getppid()
    most_memory = (
        MOST_BYTES + 2 * os.fstat(0).st_size
    )  # a plan holds the frames that it starts from
    while psutil.pid_exists(kernel):
        usage = process.memory_info()
        if usage.rss - getattr(usage, "shared", 0) > most_memory:
            _fail(f"computing it takes over {MOST_BYTES // 10**9} GB of memory")
        if os.fstat(1).st_size > MOST_BYTES:
            _fail(TOO_LARGE)
        time.sleep(0.02)
    _fail("the kernel has ended")


def _compute(part: Part, plan: IOBase, result: IO[bytes]) -> None:
    import polars

    pickle.loads = lambda *_, **__: _fail(_CALLS_PYTHON)  # how a function comes with a plan
    lazy = polars.LazyFrame.deserialize(plan)
    if re.search(r"(?m)^\s*SINK\b", lazy.explain(optimized=False)):
        raise Inexact("its plan writes a file")
    schema = lazy.collect_schema()
    naive = (polars.Datetime("us"), polars.Datetime("ms"))
    kinds = [
        (name, datetime if kind in naive else _PYTHON_KINDS.get(str(kind)))
        for name, kind in schema.items()
    ]
    for wanted in part.filters(kinds, polars.nth):
        lazy = lazy.filter(wanted)
    lazy = lazy.with_columns(polars.lit(None).alias(name) for name in schema if not part.has(name))
    lazy = lazy if part.rows is None else lazy.head(part.rows)
    lazy.sink_ipc(result, compression="uncompressed")
