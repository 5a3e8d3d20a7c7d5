"""Failing a cell with a line or two and no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..core.errors import Cancelled, GoalPlanError


@contextmanager
def failing_briefly() -> Iterator[None]:
    try:
        yield
    except GoalPlanError as error:
        from ..ui.markup import printable

        message = printable(str(error))
        # A Stop is an interrupt to all that runs notebooks, and no `except Exception` hides it.
        kind = KeyboardInterrupt if isinstance(error, Cancelled) else GoalPlanError
        raise briefly(kind(message), message) from None


def briefly(error: BaseException, message: str) -> BaseException:
    from ..ui.markup import printable

    vars(error)["_render_traceback_"] = printable(message).splitlines  # IPython's hook for this
    return error
