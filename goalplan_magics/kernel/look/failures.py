"""The last cell that failed, for `%fix`."""

import linecache
import sys
from typing import Any

from ...core.workspace import FailedCell
from ..run.execute import describe_error


def failure_before_loading(shell: Any) -> FailedCell | None:
    """Python keeps the last exception, and its first frame in the notebook is the cell's."""
    error = getattr(sys, "last_value", None)
    step = error.__traceback__ if error else None
    while step and step.tb_frame.f_globals is not shell.user_global_ns:
        step = step.tb_next
    name = step.tb_frame.f_code.co_filename if step else getattr(error, "filename", None)
    python = "".join(linecache.getlines(name)).strip() if name else ""
    history = shell.history_manager
    for typed, ran in zip(
        history.input_hist_raw[::-1], history.input_hist_parsed[::-1], strict=False
    ):
        if error and python and python == ran.strip():
            return FailedCell(typed, "", describe_error(shell, error))
    return None
