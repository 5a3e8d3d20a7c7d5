"""Which kernel this is."""

import json
import os
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from .folder import current_folder

_PROCESS_SCOPE = f"process-{os.urandom(8).hex()}"
_BY_NOTEBOOK = "vscode-"


@cache
def current_scope() -> str:
    """The kernel's id, which a restart keeps. Without a Jupyter server, an id for this process."""
    return lasting_kernel_id() or _PROCESS_SCOPE


def lasting_kernel_id() -> str | None:
    """None for a throwaway kernel: nbclient's has a temporary name, a console's a process id."""
    found = re.fullmatch(r"kernel-(?!\d+\.)([\w.-]+)\.json", connection_file().name)
    if not (found and re.match(r"v\d", found[1])):
        return found[1] if found else None
    # VS Code names the file anew at each restart, so there the notebook stands for its kernel.
    if notebook := vscode_notebook():
        from hashlib import sha256

        return _BY_NOTEBOOK + sha256(os.fsencode(os.path.realpath(notebook))).hexdigest()[:32]
    return None


def is_named_after_notebook(kernel_id: str) -> bool:
    """Such an id passes to the next notebook that has the same path."""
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


_notebook = ""  # remembered, as %reset removes the variable


def vscode_notebook() -> str:
    """The notebook's path. Empty elsewhere, and for one that is untitled or on another machine."""
    global _notebook
    ipython = sys.modules.get("IPython")
    if not _notebook and ipython and (shell := ipython.get_ipython()):
        path = shell.user_ns.get("__vsc_ipynb_file__")
        # An interactive window names its script.
        if isinstance(path, str) and path.lower().endswith(".ipynb") and os.path.isabs(path):
            _notebook = path if os.path.isfile(path) else ""
    return _notebook


def is_vscode_cell(cell_id: str) -> bool:
    """Its id for a cell is an address made of the path and a counter, which no file holds."""
    return cell_id.startswith("vscode-")


FileId = tuple[int, ...]  # device and inode, which a rename and Jupyter's saving both keep

_SERVER_SECONDS = 1.0


class NotebookFile:
    def __init__(self) -> None:
        # As the kernel was started. VS Code may have inherited another notebook's variable.
        self._from_vscode = vscode_notebook()
        self.path = self._from_vscode or os.environ.get("JPY_SESSION_NAME", "")
        self._id = file_id(self.path)
        self._is_confirmed = False
        self.folder_at_load = current_folder()
        self.live_notes: list[str] | None = None  # as the labextension last sent them

    def notes(self) -> list[str] | None:
        """The markdown cells: as on screen if we know that, else as last saved."""
        if self.live_notes is not None:
            return self.live_notes
        try:
            cells = json.loads(Path(self.locate()).read_bytes())["cells"]
            return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown"]
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def locate(self) -> str:
        """Its path now. The server is asked once, and again whenever the file has moved."""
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
    """The file in the same folder that has this id, if one has."""
    with suppress(OSError):
        siblings = Path(path).parent.glob("*.ipynb") if known else ()
        return next((str(other) for other in siblings if file_id(other) == known), "")
    return ""


def saved_cell_ids(path: str | Path) -> list[str] | None:
    """None where they do not tell notebooks apart: nbstripout numbers every one's cells from 0."""
    try:
        saved = Path(path).read_bytes()  # none in a file that VS Code has made and not yet saved
        ids = [cell["id"] for cell in json.loads(saved)["cells"]] if saved else []
        return None if any(map(str.isdecimal, ids)) else ids
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _ask_server() -> str:
    """The Jupyter server that started this kernel leaves its address beside our connection file."""
    about = connection_file().parent / f"jpserver-{os.environ.get('JPY_PARENT_PID')}.json"
    if not about.exists():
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
