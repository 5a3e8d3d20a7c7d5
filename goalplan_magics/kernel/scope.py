"""Which kernel this is."""

import os
import re
import sys
from functools import cache
from pathlib import Path

from .frontend.vscode import vscode_notebook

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
