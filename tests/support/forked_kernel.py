"""Real kernels that start in a moment, forked from a process that has done their imports.

Run as a program, this is that process: it reads a launch from each line, and prints its pid.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from jupyter_client import BlockingKernelClient, write_connection_file

from support.kernel import NO_HISTORY_FILE, Kernel, socket_path
from support.server import wait_until

# What a kernel or the SDK imports only as it starts, and what we import at first use.
_IMPORTED_LATE = (
    "ipykernel.debugger",
    "IPython.extensions.storemagic",
    "openai.resources.chat",
    "httpcore2",
    "anyio._backends._asyncio",
    "ipywidgets",
    "markdown_it",
    "pygments.formatters.html",
    "pygments.lexers.python",
)


class Template:
    def __enter__(self):
        command = [sys.executable, "-m", "support.forked_kernel"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = subprocess.Popen(command, cwd=Path(__file__).parents[1], **pipes)
        return self

    def __exit__(self, *exception):
        self._process.communicate()

    def fork(self, **launch):
        print(json.dumps(launch), file=self._process.stdin, flush=True)
        return int(self._process.stdout.readline())


class ForkedKernel(Kernel):
    def __init__(self, template, folder, env, kernel_id=None):
        self._template = template
        super().__init__(folder, env, kernel_id)

    def _launch(self, folder, environment, python):
        file, self._path = str(Path(folder, f"kernel-{self.id}.json")), Path(socket_path())
        write_connection_file(file, ip=str(self._path), transport="ipc", key=b"key")
        self.client = BlockingKernelClient(connection_file=file)
        self.client.load_connection_file()  # now, as an old kernel writes the file anew
        self.pid = self._template.fork(folder=str(folder), environment=environment, file=file)
        wait_until(lambda: len(self._socket_files()) == 5)
        self.client.start_channels(hb=False)
        self.client.wait_for_ready(120)

    def _socket_files(self):
        return list(self._path.parent.glob(f"{self._path.name}-*"))

    def kill(self):
        if not self._sockets:
            return
        self._sockets = []
        self.client.stop_channels()
        os.kill(self.pid, signal.SIGKILL)
        wait_until(self._is_gone)  # and so has let go of its journal
        for file in self._socket_files():
            file.unlink()

    def _is_gone(self):
        with suppress(ProcessLookupError):
            os.kill(self.pid, 0)
            return False
        return True

    def interrupt(self):
        os.kill(self.pid, signal.SIGINT)


def _serve():
    import gc
    import pkgutil
    from importlib import import_module

    from ipykernel.kernelapp import IPKernelApp

    import goalplan_magics

    for module in pkgutil.walk_packages(goalplan_magics.__path__, "goalplan_magics."):
        if not any(word in module.name for word in ("__main__", "local", "mcp", "tables")):
            import_module(module.name)
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # or the debugger prints a warning
    for name in _IMPORTED_LATE:
        with suppress(ImportError):  # old versions lack some
            import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        launch = json.loads(line)
        if pid := os.fork():
            print(pid, flush=True)
            continue
        os.dup2(os.open(os.devnull, os.O_RDWR), 0)
        os.dup2(0, 1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.chdir(launch["folder"])
        os.environ.clear()
        os.environ.update(launch["environment"])
        options = ["-f", launch["file"], "--log-level=ERROR", NO_HISTORY_FILE]
        IPKernelApp.launch_instance(options, parent_handle=os.getppid())
        os._exit(0)


if __name__ == "__main__":
    _serve()
