"""Noticing that a model sends what it has sent before."""

import ast
from collections import Counter
from collections.abc import Hashable

from ..core.workspace import Outcome
from ..goals.checks import parse_code

_MOST_ROUNDS = 2  # of the same code
_NETWORK_PACKAGES = ("socket", "http", "urllib", "urllib3", "requests", "httpx", "aiohttp")


class Repeats:
    def __init__(self) -> None:
        self._failed, self._failure = "", ""
        self._rounds = Counter[Hashable]()
        self._as_sent: dict[str, str] = {}

    def begin_turn(self) -> None:
        self._rounds.clear()

    def note(self, code: str, failure: str) -> None:
        """Of the last piece only: after other code, the same may well work."""
        self._failure = failure
        self._failed = _meaning(self._as_sent.get(code, code)) if self._failure else ""

    def note_completed(self, code: str, as_sent: str) -> None:
        """`code` has imports of ours, which the model's next try will lack again."""
        self._as_sent = {code: as_sent}

    def failure_of(self, code: str) -> str:
        """How this code failed, if it is what ran last."""
        return self._failure if self._failure and _meaning(code) == self._failed else ""

    def is_loop(self, sent: Hashable) -> bool:
        """Looking again after new code is no loop, so new code starts each count afresh."""
        if sent not in self._rounds:
            self._rounds = Counter(dict.fromkeys(self._rounds, 1))
        self._rounds[sent] += 1
        return self._rounds[sent] > _MOST_ROUNDS


def may_pass_next_time(outcome: Outcome) -> bool:
    """Undo lets go of its copies when memory runs out, and a network comes back."""
    if outcome.failed_with(MemoryError, ConnectionError, TimeoutError):
        return True
    # An HTTP client's error for a status such as 503 has no cause of those classes.
    homes = {base.__module__.partition(".")[0] for kind in outcome.raised for base in kind.__mro__}
    return not homes.isdisjoint(_NETWORK_PACKAGES)


def _meaning(code: str) -> str:
    """Without comments and layout, which are often all that a second try changes."""
    try:
        return ast.unparse(parse_code(code))
    except (SyntaxError, RecursionError):
        return code.strip()
