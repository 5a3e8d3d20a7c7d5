"""What VS Code tells a kernel. This loads with the extension, so it stays light."""

import os
import sys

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
