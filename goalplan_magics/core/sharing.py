"""The words of `share`: what the model is sent besides the default. docs/privacy.md has more."""

from difflib import get_close_matches

from .errors import GoalPlanError

SHARE_WORDS = {
    "history": "cells from before %load_ext",
    "notes": "markdown cells",
    "outputs": "your cells' outputs and errors",
    "columns": "the column labels of tables",
    "values": "a few rows and a summary of each table",
    "figures": "plots as images",
    "files": "files under this folder or its repository, when the model reads them",
    "databases": "the results of queries on your connections, when the model makes them",
}
_NOTHING = ("off", "none")


def read_share(text: str) -> frozenset[str]:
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
    return frozenset(SHARE_WORDS if "all" in words else words.difference(_NOTHING))


def in_order(share: frozenset[str]) -> list[str]:
    return [word for word in SHARE_WORDS if word in share]
