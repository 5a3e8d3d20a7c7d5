"""Noticing that a model sends code that has run before."""

import ast
from collections import Counter
from collections.abc import Hashable, Iterable

from ..analysis.effects import Statement
from ..core.workspace import Outcome
from ..goals.checks import parse_code
from .actions import opens_with_comment

_MOST_ROUNDS = 2  # of the same code
_NETWORK_PACKAGES = ("socket", "http", "urllib", "urllib3", "requests", "httpx", "aiohttp")

# Each statement of some code, without its comments and layout.
_Meaning = tuple[str, ...]


class Repeats:
    def __init__(self, in_place: Iterable[Statement] = ()) -> None:
        """`in_place` is what earlier runs of the same work have run."""
        self._last: _Meaning = ()
        self._failure = ""  # of the last piece
        self._has_worked = False  # likewise
        self._changes: dict[str, bool] = {}  # whether each statement that ran changed anything
        self._rounds = Counter[Hashable]()
        self._note_statements(in_place)

    def begin_turn(self) -> None:
        self._rounds.clear()

    def note(self, code: str, outcome: Outcome, failure: str) -> None:
        """Take note of a piece that has run. `code` is as the model sent it."""
        self._last, self._has_worked = _meaning(code), outcome.status == "ok"
        self._failure = "" if _may_pass_next_time(outcome) else failure
        self._note_statements(outcome.ran.statements)

    def note_miss(self, failure: str) -> None:
        """The last piece ran, and did not do what it was for."""
        self._failure, self._has_worked = failure, False

    def failure_of(self, code: str) -> str:
        """How this code failed, if it is what ran last. After other code, it may well work."""
        return self._failure if _meaning(code) == self._last else ""

    def quotes_last(self, code: str) -> bool:
        """Whether it is the piece that has just worked, or a part of that."""
        return self._has_worked and self._is_among(code, self._last)

    def has_run(self, code: str) -> bool:
        return self._is_among(code, self._changes)

    def would_redo(self, code: str) -> bool:
        """Whether all of it has run, and running it again would do more than read."""
        return self.has_run(code) and any(self._changes[each] for each in _meaning(code))

    def is_loop(self, sent: Hashable) -> bool:
        """Looking again after new code is no loop, so new code starts each count afresh."""
        if sent not in self._rounds:
            self._rounds = Counter(dict.fromkeys(self._rounds, 1))
        self._rounds[sent] += 1
        return self._rounds[sent] > _MOST_ROUNDS

    def _note_statements(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            self._changes |= dict.fromkeys(_meaning(statement.text), not statement.only_reads)

    @staticmethod
    def _is_among(code: str, statements: Iterable[str]) -> bool:
        own = set(_meaning(code))
        return bool(own) and own.issubset(statements) and not opens_with_comment(code, "again")


def _may_pass_next_time(outcome: Outcome) -> bool:
    """Undo lets go of its copies when memory runs out, and a network comes back."""
    if outcome.failed_with(MemoryError, ConnectionError, TimeoutError):
        return True
    # An HTTP client's error for a status such as 503 has no cause of those classes.
    homes = {base.__module__.partition(".")[0] for kind in outcome.raised for base in kind.__mro__}
    return not homes.isdisjoint(_NETWORK_PACKAGES)


def _meaning(code: str) -> _Meaning:
    try:
        return tuple(map(ast.unparse, parse_code(code).body))
    except (SyntaxError, RecursionError):  # as with a magic, so go by its lines
        lines = map(str.strip, code.split("\n"))
        return tuple(line for line in lines if line and not line.startswith("#"))
