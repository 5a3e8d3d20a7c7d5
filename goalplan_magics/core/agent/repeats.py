"""Noticing that a model sends what it has sent before."""

import ast
import re
from collections import Counter
from collections.abc import Hashable

from ..goals.checks import parse_code

_MOST_ROUNDS = 2  # of the same code
# The same code may work next time: undo lets go of its copies, or the network is back.
_MAY_PASS = re.compile(r"[\w.]*(?:Memory|Connect|HTTP|URL|ReadTimeout)\w*(?::|$)")


class Repeats:
    def __init__(self) -> None:
        self._failed, self._failure = "", ""
        self._rounds = Counter[Hashable]()

    def begin_turn(self) -> None:
        self._rounds.clear()

    def note(self, code: str, failure: str) -> None:
        """Of the last piece only: after other code, the same may well work."""
        self._failure = "" if _MAY_PASS.match(failure) else failure
        self._failed = _meaning(code) if self._failure else ""

    def failure_of(self, code: str) -> str:
        """How this code failed, if it is what ran last."""
        return self._failure if self._failure and _meaning(code) == self._failed else ""

    def is_loop(self, sent: Hashable) -> bool:
        """Looking again after new code is no loop, so new code starts each count afresh."""
        if sent not in self._rounds:
            self._rounds = Counter(dict.fromkeys(self._rounds, 1))
        self._rounds[sent] += 1
        return self._rounds[sent] > _MOST_ROUNDS


def _meaning(code: str) -> str:
    """Without comments and layout, which are often all that a second try changes."""
    try:
        return ast.unparse(parse_code(code))
    except (SyntaxError, RecursionError):
        return code.strip()
