"""How far a piece of code got, and what of it must not run again."""

from dataclasses import dataclass
from typing import Literal

from ..analysis.effects import Statement

# What of a piece is never repeated: nothing, its installs and database writes, or all its effects.
Once = Literal["", "detected", "declared"]


@dataclass(frozen=True)
class Ran:
    """How far a piece of code or a cell got."""

    code: str = ""  # the statements that finished, as they were written
    statements: tuple[Statement, ...] = ()  # the same, one by one
    cut_short: str = ""  # the statement that raised, if it may have changed something first
    left: str = ""  # the statement that raised, and all after it
    once: frozenset[int] = frozenset()  # the positions of the statements that must not be repeated
