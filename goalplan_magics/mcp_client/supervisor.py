"""Run as a script, with a command. It ends that MCP server or agent when the kernel is killed.

Each has a process group of its own, which no signal for the kernel reaches.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence


def supervised(command: Sequence[str]) -> list[str]:
    """Return a command that runs this one under the script. Windows has no process groups."""
    script = [sys.executable, "-I", "-S", __file__, str(os.getpid())]
    return [*script, *command] if os.name == "posix" else list(command)


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_watch, args=(int(sys.argv[1]),), daemon=True).start()
    sys.exit(subprocess.call(sys.argv[2:]))
