"""Noticing that a model sends code that has run before."""

import ast
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache

from ..analysis.effects import Statement, effects_of
from ..analysis.source import name_flow
from ..core.workspace import Outcome
from ..goals.checks import parse_code
from ..plans.step_tracker import find_sections
from .actions import opens_with_comment

_MOST_ROUNDS = 2  # of the same code
_NETWORK_PACKAGES = ("socket", "http", "urllib", "urllib3", "requests", "httpx", "aiohttp")


class Repeats:
    """Remembers what the agent has sent, to catch a loop, a retry or a quotation of old code."""

    def __init__(
        self, in_place: Callable[[], Iterable[Statement]] = tuple, *, after_kept_code: bool = False
    ) -> None:
        self._in_place = in_place  # the agent's statements whose effects the kernel still holds
        # The model has not seen that code run, and may take its effects for lost.
        self.after_kept_code = after_kept_code
        self._rounds = Counter[Hashable]()
        self.forget_last()

    def forget_last(self) -> None:
        self._last = ""  # the last piece, as the model sent it
        self._failure, self._has_worked = "", False

    def begin_turn(self) -> None:
        self._rounds.clear()

    def note(self, code: str, outcome: Outcome, failure: str) -> None:
        self._last, self._has_worked = code, outcome.status == "ok"
        self._failure = "" if _may_pass_next_time(outcome) else failure

    def note_miss(self, failure: str) -> None:
        """Note that the last piece ran, and did not do what it was for."""
        self._failure, self._has_worked = failure, False

    def failure_of(self, code: str) -> str:
        """Return how this code failed, if it is what ran last. After other code, it may work."""
        return self._failure if self._failure and _meaning(code) == _meaning(self._last) else ""

    def quotes_last(self, code: str) -> bool:
        """Say whether this is all or part of the piece that just worked, and for no other step."""
        if not self._has_worked or opens_with_comment(code, "again"):
            return False
        is_a_part = set(_meaning(code)).issubset(_meaning(self._last))
        return is_a_part and _steps_of(code) <= _steps_of(self._last)

    def has_run(self, code: str) -> bool:
        return set(_meaning(code)).issubset(self._by_meaning())

    def redone_by(self, code: str) -> str:
        """Find a statement in this code that has run, and would now do its work a second time."""
        if opens_with_comment(code, "again"):
            return ""
        known, needed = self._by_meaning(), name_flow([code]).needed
        again = {text: known[text] for text in _meaning(code) if text in known}
        for text, statement in again.items():
            if (statement.alters | (statement.binds & statement.reads)) & needed:
                return text
        # A call may act outside the kernel. Beside new work it is more likely a test of that work.
        if all(text in again or effects_of(text, {}).only_reads for text in _meaning(code)):
            return next((text for text, each in again.items() if each.calls_unknown), "")
        return ""

    def is_loop(self, sent: Hashable) -> bool:
        """Count a reply's actions, and say whether they have come too often.

        Looking again after new code is no loop, so anything new starts each count afresh.
        """
        if sent not in self._rounds:
            self._rounds = Counter(dict.fromkeys(self._rounds, 1))
        self._rounds[sent] += 1
        return self._rounds[sent] > _MOST_ROUNDS

    def _by_meaning(self) -> dict[str, Statement]:
        return {text: each for each in self._in_place() for text in _with_inner(each.text)}


def _may_pass_next_time(outcome: Outcome) -> bool:
    """Say whether a failure may be passing: undo frees memory, and a network comes back."""
    if outcome.failed_with(MemoryError, ConnectionError, TimeoutError):
        return True
    # An HTTP client's error for a status such as 503 has no cause of those classes.
    homes = {base.__module__.partition(".")[0] for kind in outcome.raised for base in kind.__mro__}
    return not homes.isdisjoint(_NETWORK_PACKAGES)


def _steps_of(code: str) -> set[int]:
    return {section.step for section in find_sections(code) if section.step}


@lru_cache(64)
def _meaning(code: str) -> tuple[str, ...]:
    """Write out each statement without its comments and layout."""
    try:
        return tuple(map(ast.unparse, parse_code(code).body))
    except (SyntaxError, RecursionError):  # as with a magic, so go by its lines
        lines = map(str.strip, code.split("\n"))
        return tuple(line for line in lines if line and not line.startswith("#"))


@lru_cache(4096)
def _with_inner(statement: str) -> tuple[str, ...]:
    """Return the meaning of a statement, and of those in its `if`, `with` and `try` blocks."""

    def inner(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.If | ast.With | ast.Try):
            for child in node.body:
                yield ast.unparse(child)
                yield from inner(child)

    try:
        nested = [text for node in parse_code(statement).body for text in inner(node)]
    except (SyntaxError, RecursionError):
        nested = []
    return (*_meaning(statement), *nested)
