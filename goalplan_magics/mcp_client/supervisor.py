"""Run as a script, with a server's command. It ends that server when the kernel is killed.

The SDK gives a server a process group of its own, which no signal for the kernel reaches.
"""

import os
import signal
import subprocess
import sys
import threading
import time


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_watch, args=(int(sys.argv[1]),), daemon=True).start()
    sys.exit(subprocess.call(sys.argv[2:]))
