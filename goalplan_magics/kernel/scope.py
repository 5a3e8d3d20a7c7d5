"""Which kernel this is, and which notebook file it serves.

This module loads with the extension, so it imports nothing heavy.
"""

import json
import os
import re
import sys
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from .folder import current_folder

_PROCESS_SCOPE = f"process-{os.urandom(8).hex()}"
_BY_NOTEBOOK = "vscode-"
_vscode_path = ""  # remembered, as %reset removes the variable
FileId = tuple[int, ...]  # device and inode, which a rename and Jupyter's saving both keep

_SERVER_SECONDS = 1.0


@cache
def current_scope() -> str:
    """Return the kernel's id, which survives a restart, or else an id for this process."""
    return lasting_kernel_id() or _PROCESS_SCOPE


def lasting_kernel_id() -> str | None:
    """Return the id that a Jupyter server or VS Code keeps across restarts, if there is one."""
    # nbclient's connection file has a temporary name, and a console's has a process id.
    found = re.fullmatch(r"kernel-(?!\d+\.)([\w.-]+)\.json", connection_file().name)
    if not found:
        return None
    if not re.match(r"v\d", found[1]):
        return found[1]
    # VS Code names the file anew at each restart, so there the notebook stands for its kernel.
    if notebook := vscode_notebook():
        return _BY_NOTEBOOK + sha256(os.fsencode(os.path.realpath(notebook))).hexdigest()[:32]
    return None


def is_named_after_notebook(kernel_id: str) -> bool:
    """Whether the id comes from a path, and so passes to the next notebook with that path."""
    return kernel_id.startswith(_BY_NOTEBOOK)


def is_console() -> bool:
    return bool(re.fullmatch(r"kernel-\d+\.json", connection_file().name))


def connection_file() -> Path:
    if "ipykernel.kernelapp" not in sys.modules:  # asking would import it, and patch builtins
        return Path()
    try:
        return Path(sys.modules["ipykernel"].get_connection_file())
    except (RuntimeError, OSError):
        return Path()


class NotebookFile:
    """The file of this kernel's notebook, followed through renames."""

    def __init__(self) -> None:
        # As the kernel was started. VS Code may have inherited another notebook's variable.
        self._from_vscode = vscode_notebook()
        self.path = self._from_vscode or os.environ.get("JPY_SESSION_NAME", "")
        self._id = file_id(self.path)
        self._is_confirmed = False
        self.folder_at_load = current_folder()
        self.live_notes: list[str] | None = None  # as the labextension last sent them

    def notes(self) -> list[str] | None:
        """Return the markdown cells: as on screen if we know that, else as last saved."""
        if self.live_notes is not None:
            return self.live_notes
        try:
            cells = json.loads(Path(self.locate()).read_bytes())["cells"]
            return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown"]
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def locate(self) -> str:
        """Return the current path. The server is asked once, and again if the file moves."""
        if not self._from_vscode and (named := vscode_notebook()):  # a profile loads us earlier
            self.path, self._from_vscode, self._id = named, named, file_id(named)
        if self.path and not (self._is_confirmed and file_id(self.path) == self._id):
            # The name that VS Code gives a server for its session is that of no file.
            asked = "" if self._from_vscode else _ask_server()
            self.path = asked or renamed(self.path, self._id) or self.path
            self._id, self._is_confirmed = file_id(self.path), True
        return self.path


def file_id(path: str | Path) -> FileId | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return found.st_dev, found.st_ino


def renamed(path: str, known: FileId | None) -> str:
    """Find the notebook in the same folder that has this file id. Return "" if none has."""
    with suppress(OSError):
        siblings = Path(path).parent.glob("*.ipynb") if known else ()
        return next((str(other) for other in siblings if file_id(other) == known), "")
    return ""


def saved_cell_ids(path: str | Path) -> list[str] | None:
    """Return the ids of a saved notebook's cells, or None if they do not identify it.

    nbstripout, for one, numbers the cells of every notebook from 0.
    """
    try:
        saved = Path(path).read_bytes()  # none in a file that VS Code has made and not yet saved
        ids = [cell["id"] for cell in json.loads(saved)["cells"]] if saved else []
        return None if any(map(str.isdecimal, ids)) else ids
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _ask_server() -> str:
    """Ask the Jupyter server that started this kernel for the notebook's path."""
    about = connection_file().parent / f"jpserver-{os.environ.get('JPY_PARENT_PID')}.json"
    if not about.exists():  # a server leaves its address beside the connection file
        return ""
    from http.client import HTTPException
    from urllib.request import ProxyHandler, Request, build_opener

    with suppress(OSError, HTTPException, ValueError, LookupError, TypeError):
        server = json.loads(about.read_bytes())
        headers = {"Authorization": f"token {server['token']}"}
        request = Request(f"{server['url']}api/sessions", headers=headers)
        with build_opener(ProxyHandler({})).open(request, timeout=_SERVER_SECONDS) as reply:
            sessions: list[Any] = json.load(reply)
        for session in sessions:
            if session["kernel"]["id"] == lasting_kernel_id() and session["type"] == "notebook":
                return str(Path(server["root_dir"], session["path"]))
    return ""


def vscode_notebook() -> str:
    """Return the path that VS Code gives its notebook, or "" if that is no file here."""
    global _vscode_path
    ipython = sys.modules.get("IPython")
    if not _vscode_path and ipython and (shell := ipython.get_ipython()):
        path = shell.user_ns.get("__vsc_ipynb_file__")
        # An interactive window names its script.
        if isinstance(path, str) and path.lower().endswith(".ipynb") and os.path.isabs(path):
            _vscode_path = path if os.path.isfile(path) else ""
    return _vscode_path


def is_vscode_cell(cell_id: str) -> bool:
    """Whether a cell id is VS Code's: a path and a counter, which are saved in no file."""
    return cell_id.startswith("vscode-")
