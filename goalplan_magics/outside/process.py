"""An agent's process, and the JSON-RPC that it speaks: one message on each line of stdio."""

import json
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

import psutil

from ..core.errors import MAX_EVENT_BYTES
from ..mcp_client.supervisor import supervised

Json = dict[str, Any]

_NO_SUCH_METHOD = {"code": -32601, "message": "Method not found"}
_KEPT_BYTES = 8000  # of what it prints. Far less is shown, and only once that is masked


class Refusal(Exception):
    """The agent answered a request with an error."""

    def __init__(self, error: Json) -> None:
        data = error.get("data")
        details = data.get("details") or data.get("message") if isinstance(data, dict) else data
        super().__init__(": ".join(str(part) for part in (error.get("message"), details) if part))
        self.code = error.get("code")


class Lost(Exception):
    """The agent can no longer be talked to. The message goes on from its name."""


class AgentProcess:
    """A running agent. Threads of its own read and write, so no caller ever blocks on a pipe."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        folder: Path,
        handle: Callable[[str, Json], Json | None],
    ) -> None:
        """Start it. `handle` gets its requests and notifications, and returns a result or None."""
        self.heard_at = time.monotonic()
        self.lost = ""  # why
        self._handle = handle
        self._numbers = count(1)
        self._open: dict[int, Future[Json]] = {}
        self._lock = threading.Lock()
        self._outbox: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        self._printed = b""
        self._process = subprocess.Popen(
            supervised(command),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=folder,
            env=environment,
            start_new_session=True,  # Jupyter's interrupt goes to the kernel's whole group
        )
        self._stderr_reader = _start(self._keep_stderr, self._process.stderr)
        self._reader = _start(self._read, self._process.stdout)
        _start(self._write, self._process.stdin)
        _start(self._await_exit)

    @property
    def printed(self) -> str:
        """The end of its standard error."""
        return self._printed.decode(errors="replace").strip()

    def request(self, method: str, params: Json) -> Future[Json]:
        """Send a request. Its future fails with `Refusal` or `Lost`."""
        answer: Future[Json] = Future()
        self.heard_at = time.monotonic()
        with self._lock:
            if self.lost:
                answer.set_exception(Lost(self.lost))
            else:
                self._open[number := next(self._numbers)] = answer
                self._outbox.put({"id": number, "method": method, "params": params})
        return answer

    def notify(self, method: str, params: Json) -> None:
        self._outbox.put({"method": method, "params": params})

    def end(self, why: str) -> None:
        """Kill it with all that it started, and fail the open requests."""
        with self._lock:
            if self.lost:
                return
            self.lost, unanswered, self._open = why, self._open, {}
        self._kill()
        self._outbox.put(None)
        for answer in unanswered.values():
            answer.set_exception(Lost(why))

    def _kill(self) -> None:
        if self._process.returncode is None:
            with suppress(psutil.Error):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
        if os.name == "posix":  # this also finds those whose parent has died
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()

    def _await_exit(self) -> None:
        status = self._process.wait()
        for reader in (self._reader, self._stderr_reader):
            reader.join(0.2)  # for its last words. A child of its own may hold the pipe open
        self.end(f"exited with status {status}")

    def _read(self, stdout: IO[bytes]) -> None:
        with stdout:
            while line := stdout.readline(MAX_EVENT_BYTES + 1):
                self.heard_at = time.monotonic()
                if len(line) > MAX_EVENT_BYTES:
                    self.end(f"sent a line of more than {MAX_EVENT_BYTES // 10**6} MB")
                    return
                try:
                    if line.strip():
                        self._take(json.loads(line))
                except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
                    text = line[:_KEPT_BYTES].decode(errors="replace").strip()
                    self.end(f"printed what is no Agent Client Protocol message: {text}")
                    return

    def _take(self, message: Json) -> None:
        if "method" in message:
            result = self._handle(message["method"], message.get("params") or {})
            if "id" in message:
                answer = {"error": _NO_SUCH_METHOD} if result is None else {"result": result}
                self._outbox.put({"id": message["id"], **answer})
            return
        refusal = Refusal(message["error"]) if message.get("error") else None
        result = {**(message.get("result") or {})}
        with self._lock:
            asked = self._open.pop(message["id"], None)
        if asked and refusal:
            asked.set_exception(refusal)
        elif asked:
            asked.set_result(result)

    def _write(self, stdin: IO[bytes]) -> None:
        with suppress(OSError), stdin:  # `_await_exit` reports why the pipe has closed
            while (message := self._outbox.get()) is not None:
                stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
                stdin.flush()

    def _keep_stderr(self, stderr: IO[bytes]) -> None:
        with stderr:
            while chunk := os.read(stderr.fileno(), 65536):
                self._printed = (self._printed + chunk)[-_KEPT_BYTES:]


def _start(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="goalplan-agent", daemon=True)
    thread.start()
    return thread
