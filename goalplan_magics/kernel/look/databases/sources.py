"""Finding the connection that a name leads to. No database is touched."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ....analysis.databases import is_connection
from ....core.look import LookError
from ..places import Step, follow, read_place


class Named(NamedTuple):
    connection: Any
    steps: list[Step]  # those that come after it, as in `con.orders`


def connection_in(name: str, variables: Mapping[str, object]) -> Named | None:
    """Follow a name as far as its first connection."""
    with suppress(LookError, KeyError):
        root, steps = read_place(name)
        value = variables[root]
        while steps and not is_connection(value):
            value = follow(value, [steps.pop(0)])
        if is_connection(value):
            return Named(value, steps)
    return None
