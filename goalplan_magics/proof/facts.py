"""The wording of a changed input, and whether the judge's `may_change` excuses it."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

Kind = Literal["variable", "file", "hidden file", "made up"]

HIDDEN_FILE = "a file of a hidden check"
_SENTENCES: dict[Kind, tuple[str, str]] = {  # before and after the name
    "variable": ("The run changed `", "`, which a check depends on."),
    "file": ("The run changed the file ", ", which a check depends on."),
    "hidden file": ("The run changed ", "."),
    "made up": ("A check rests on `", "`, whose rows the model made up."),
}


class Caveat(NamedTuple):
    sentence: str
    name: str = ""  # of a changed input. No judge excuses a caveat that has none

    def is_excused(self, may_change: Collection[str]) -> bool:
        """Only by its own name: leave to fix a table is none to change its column of labels."""
        return bool(self.name) and _bare(self.name) in map(_bare, may_change)


def fact(kind: Kind, name: str) -> Caveat:
    before, after = _SENTENCES[kind]
    return Caveat(f"{before}{name}{after}", name)


def read_caveat(sentence: str) -> Caveat:
    """Find the name in a stored caveat, so that a later judge can weigh it too."""
    for kind, (before, after) in _SENTENCES.items():
        if sentence.startswith(before) and sentence.endswith(after):
            return fact(kind, sentence.removeprefix(before).removesuffix(after))
    return Caveat(sentence)


def _bare(name: str) -> str:
    """`df.y` for `df["y"]`, and with no quotes, backticks or `./`."""
    dotted = re.sub(r"""\[\s*(['"])(.*?)\1\s*]""", r".\2", name)
    return dotted.strip(" \t\n`'\"“”‘’").replace("\\", "/").removeprefix("./")
