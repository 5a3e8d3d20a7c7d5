"""What the user has let a model be sent besides the default. docs/privacy.md has the rules."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import IntEnum

from .errors import GoalPlanError

SHARE_WORDS = {
    "history": "cells from before %load_ext",
    "notes": "markdown cells",
    "outputs": "your cells' outputs and errors",
    "columns": "the column labels of tables and connections",
    "values": "a few rows and a summary of each table",
    "figures": "plots as images",
    "files": "files under this folder or its repository, when the model reads them",
    "databases": "the results of queries on your connections, when the model makes them",
}
_NOTHING = ("off", "none")


class Labels(IntEnum):
    """Which labels a model may be told. Each level takes in those before it."""

    WRITTEN = 0  # in the user's words, in shared cells, or in allowed code and its output
    LOOKED_AT = 1  # in the result of a look that the agent was allowed
    OF_TABLES = 2  # all but a connection's, which take a query to read
    ALL = 3


@dataclass
class Allowed:
    """The answers that last until the kernel ends, or `share` is set anew."""

    hosts: set[str] = field(default_factory=set)  # by Allow looks
    databases: set[str] = field(default_factory=set)  # by Allow looks at one of them
    labels: dict[str, bool] = field(default_factory=dict)  # by the host of a model with no looks
    agents: set[str] = field(default_factory=set)  # the hosts of those with tools of their own

    def clear(self) -> None:
        self.agents.clear()
        self.hosts.clear()
        self.databases.clear()
        self.labels.clear()


def read_share(text: str) -> frozenset[str]:
    """Read the setting `share` as a set of `SHARE_WORDS`. Raises for an unknown word."""
    words = set(text.lower().translate(str.maketrans(",\"'[]", "     ")).split())
    known = [*SHARE_WORDS, "all", *_NOTHING]
    if unknown := sorted(words.difference(known)):
        near = "".join(f" Did you mean {word}?" for word in get_close_matches(unknown[0], known, 1))
        raise GoalPlanError(
            f"share has no word {unknown[0]!r}.{near} "
            f"It takes {', '.join(SHARE_WORDS)}, all or off."
        )
    if words.intersection(_NOTHING) and words.difference(_NOTHING):
        raise GoalPlanError("share takes off by itself, or the words for all that is to be shared.")
    if "values" in words:  # rows come under their labels
        words.add("columns")
    return frozenset(SHARE_WORDS if "all" in words else words.difference(_NOTHING))


def in_order(share: frozenset[str]) -> list[str]:
    return [word for word in SHARE_WORDS if word in share]
