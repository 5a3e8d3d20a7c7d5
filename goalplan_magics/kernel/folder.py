"""The working folder, which code can change as it does a variable."""

import os

# Its name in lists of variables. It is no identifier, so no variable has it.
FOLDER = "the working folder"


def current_folder() -> str:
    """Empty if it has been deleted."""
    try:
        return os.getcwd()
    except OSError:
        return ""
