"""Which kernel this is."""

import os
import re
import sys
from pathlib import Path

_PROCESS_SCOPE = f"process-{os.urandom(8).hex()}"


def current_scope() -> str:
    """The kernel's id, which a restart keeps. Without a Jupyter server, an id for this process."""
    return lasting_kernel_id() or _PROCESS_SCOPE


def lasting_kernel_id() -> str | None:
    """None for a throwaway kernel: nbclient's has a temporary name, a console's a process id."""
    found = re.fullmatch(r"kernel-(?!\d+\.)([\w.-]+)\.json", connection_file().name)
    return found[1] if found else None


def is_console() -> bool:
    return bool(re.fullmatch(r"kernel-\d+\.json", connection_file().name))


def connection_file() -> Path:
    ipykernel = sys.modules.get("ipykernel")
    try:
        return Path(ipykernel.get_connection_file() if ipykernel else "")
    except (RuntimeError, OSError):
        return Path()
