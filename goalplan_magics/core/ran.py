"""How far a piece of code got, and what of it must not run again."""

from dataclasses import dataclass, field
from typing import Literal

from ..analysis.effects import Outside, Statement
from .work import KeptWarning

# What of a piece is never repeated: nothing, what is seen to add up, or all that may act.
Once = Literal["repeat", "observed", "declared"]


@dataclass(frozen=True)
class Ran:
    """How far a piece of code or a cell got."""

    code: str = ""  # the statements that finished, as they were written
    statements: tuple[Statement, ...] = ()  # the same, one by one
    cut_short: str = ""  # the statement that raised, if it may have changed something first
    left: str = ""  # the statement that raised, and all after it
    once: frozenset[int] = frozenset()  # the positions of the statements that must not be repeated
    outside: Outside = field(default_factory=Outside)  # with that of the statement that raised
    warnings: tuple[KeptWarning, ...] = ()  # of what leaving those out does to a rerun
