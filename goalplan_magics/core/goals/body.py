"""Reading a goal as people write it: bullets are criteria, code is checks, the rest is intent."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from typing import Literal, NamedTuple

from ..errors import GoalPlanError
from ..limits import MAX_GOAL_ITEMS, require_within_limit
from ..text import one_line, unix_lines
from .checks import (
    as_hidden,
    assemble,
    asserting_helpers,
    asserts,
    hides_below,
    logical_line,
    parse_code,
    refuse_always_true,
    without_comment,
)

_BULLET = re.compile(
    r"(?:(?:[-*+–—]|\(?(?:\d{1,3}|[A-Za-z]|[ivx]{2,4})\)|(?:\d{1,3}|[a-z])\.)(?:\s+|$)"
    r"|(?:[-+–—]|\*(?!.*\*)|\(?(?:\d{1,3}|[a-z])\)|\d{1,3}\.)(?=[^\W\d]|[`\[])"
    r"|(?:[•◦▪‣·●・☐①-⑳]|（?\d{1,3}[、．）])\s*)(?:\[[ xX]?\](?:\s+|$))?"
)
_ASSERTING = re.compile(r"assert(?![\w'’-])|(?:\w+\.)*assert\w*\(")
_ASSERT_IN_PROSE = re.compile(r"assert\s+(?:that|the|whether|every|each|no)\s+\w")
_LOOP = re.compile(r"for \w+(?:, *\w+)* in \S+$|with (?:\S+\)|.+ as \w+):$")
_MAY_BE_CODE = re.compile(
    r"(?:assert|import|from|for|with|if|while|try|def|class|async|await|match)\b|@|[\w.]+[(\[]|[^=]+=."
)
_CLAUSE = re.compile(r"(?:else|elif|except|finally)\b.*:")
_LAYOUT = re.compile(r"(?:```|~~~)\w*|[-*_]{3,}")
_FRONT_MATTER = re.compile(r"(---|\+\+\+)\s*")
_MOST_LINES_READ_AGAIN = 20_000  # each "f(" in prose is read on to the end of the goal
_INVISIBLE = "\ufeff\u200b"
_PROSE_THAT_PARSES = (ast.AnnAssign, ast.Pass, ast.Delete, ast.Raise, ast.Global)


@dataclass(frozen=True)
class GoalBody:
    intent: str
    criteria: tuple[str, ...]
    checks: tuple[str, ...]
    front_matter: str = field(default="", compare=False)  # which is skipped

    @property
    def text(self) -> str:
        """As a user would type it."""
        bullets = (f"- {criterion}" for criterion in self.criteria)
        return "\n".join(filter(None, [self.intent, *bullets, *self.checks]))


class _Unit(NamedTuple):
    kind: Literal["words", "criterion", "check", "set-up", "call"]
    text: str


@lru_cache(1)  # a kept cell reads its goal more than once
def parse_goal_body(text: str) -> GoalBody:
    """Raises `GoalPlanError`, naming the line, when a check is not valid Python."""
    require_within_limit(text, "goal")
    lines = [line.lstrip(_INVISIBLE) for line in unix_lines(text)]
    start = _after_front_matter(lines)
    units = list(_Reader(lines).units(start))
    last_check = max((n for n, unit in enumerate(units) if unit.kind == "check"), default=-1)
    intent, criteria, code = list[str](), list[str](), list[str]()
    after_code = False
    for number, (kind, words) in enumerate(units):
        # A bare call may be the intent, as in `clean(df)`, unless it stands among code.
        after_code = kind in ("check", "set-up") or (kind == "call" and after_code)
        if after_code and number <= last_check:
            code.append(without_comment(words))
        elif kind == "set-up" and (uncalled := asserting_helpers(parse_code(words))):
            raise GoalPlanError(
                f"Nothing calls {min(uncalled)}, so it checks nothing. Call it below."
            )
        else:
            (criteria if kind == "criterion" else intent).append(words)
    skipped = "\n".join(lines[:start]).strip()
    return GoalBody("\n".join(intent), tuple(dict.fromkeys(criteria)), assemble(code)[0], skipped)


def require_few_enough(items: int) -> None:
    if items > MAX_GOAL_ITEMS:
        raise GoalPlanError(
            f"A goal holds at most {MAX_GOAL_ITEMS} criteria and checks. "
            "Split it, or put the checks in one function and assert that."
        )


def _after_front_matter(lines: list[str]) -> int:
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    opening = _FRONT_MATTER.fullmatch(lines[first])
    if not opening or not re.match(r"[\w-]+ *[:=]", "".join(lines[first + 1 : first + 2])):
        return 0
    for number in range(first + 1, len(lines)):
        if _ASSERTING.match(lines[number].strip()):
            break  # these are rules around the goal itself
        if lines[number].strip() == opening[1]:
            return number + 1
    return 0


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._helpers: set[str] = set()
        self._lines_read = 0

    def units(self, index: int) -> Iterator[_Unit]:
        items, hiding = 0, False
        while index < len(self._lines):
            unit, used = self._unit_at(index)
            if unit and hiding and unit.kind in ("check", "set-up", "call"):
                unit = _Unit(unit.kind, as_hidden(unit.text))
            elif (line := self._lines[index].strip()).startswith("#"):
                hiding |= hides_below(line)
            elif line or not self._lines[index - 1].lstrip().startswith("#"):
                hiding = False
            index += used
            if unit:
                require_few_enough(items := items + (unit.kind not in ("words", "call")))
                yield unit

    def _unit_at(self, index: int) -> tuple[_Unit | None, int]:
        line = self._lines[index].strip()
        bullet = None if _LAYOUT.fullmatch(line) else _BULLET.match(line)
        content = line[bullet.end() :] if bullet else line
        if not content or _LAYOUT.fullmatch(line):
            return None, 1
        code = self._code_at(index, content, may_be_prose=bool(bullet))
        if code and (code[0].kind == "check" or not bullet):
            return code
        if not bullet:
            return _Unit("words", content), 1
        wrapped = [content]
        for number in range(index + 1, len(self._lines)):
            following = self._lines[number].strip()
            if self._indent(number) <= self._indent(index) or _BULLET.match(following):
                break
            code = self._code_at(number, following, may_be_prose=True)
            if not following or (code and code[0].kind in ("check", "set-up")):
                break
            wrapped.append(following)
        return _Unit("criterion", " ".join(wrapped)), len(wrapped)

    def _code_at(self, index: int, first: str, *, may_be_prose: bool) -> tuple[_Unit, int] | None:
        quoted = re.fullmatch(r"`+([^`]+)`+", first)
        first = quoted[1] if quoted else first
        if not _MAY_BE_CODE.match(first):
            return None
        taken = self._statement_at(index, first)
        self._lines_read += len(taken)
        if self._lines_read > len(self._lines) + _MOST_LINES_READ_AGAIN:
            raise GoalPlanError(
                f"Too many lines of the goal leave a bracket open, as {index + 1} does."
            )
        try:
            tree = parse_code(source := "\n".join(taken))
        except SyntaxError as error:
            if self._is_meant_as_check(index, first, len(taken), may_be_prose=may_be_prose):
                raise _not_a_check(index, first, error) from None
            return None
        try:
            refuse_always_true(tree)
        except SyntaxError as error:
            raise _not_a_check(index, first, error) from None
        self._helpers |= asserting_helpers(tree)
        if asserts(tree, self._helpers):
            return _Unit("check", source), len(taken)
        match tree.body:
            case [ast.Expr(ast.Call() | ast.Await())]:
                return _Unit("call", source), len(taken)
            case [node, *_] if not isinstance(node, (ast.Expr, *_PROSE_THAT_PARSES)):
                return _Unit("set-up", source), len(taken)
        return None

    def _is_meant_as_check(self, index: int, first: str, used: int, *, may_be_prose: bool) -> bool:
        if _ASSERTING.match(first):
            return not (may_be_prose and _ASSERT_IN_PROSE.match(first))
        # Read as words, a broken loop would leave its asserts to run once, on leftover names.
        if _LOOP.match(first):
            used = max(used, 2)
        elif not _parses(f"{first} pass"):
            return "; assert " in first
        return any(_ASSERTING.match(line.strip()) for line in self._lines[index + 1 : index + used])

    def _statement_at(self, index: int, first: str) -> list[str]:
        """With its block, if it opens one, and without the indent of its first line."""
        indent = self._indent(index)
        below = islice(self._lines, index + 1, None)
        lines = chain(
            [first], (line[indent:] if line[:indent].isspace() else line for line in below)
        )
        taken = logical_line(lines)
        header = "\n".join(taken)
        if not (first.startswith("@") or _parses(f"{header}\n pass")):
            return taken
        while (number := index + len(taken)) < len(self._lines):
            line = self._lines[number].strip()
            is_inside = self._indent(number) > indent or not line or _CLAUSE.match(line)
            if not (is_inside or taken[-1].startswith("@")):
                break
            taken += logical_line(lines)
        while not taken[-1].strip():
            taken.pop()
        return taken

    def _indent(self, index: int) -> int:
        return len(self._lines[index]) - len(self._lines[index].lstrip())


def _not_a_check(index: int, first: str, error: SyntaxError) -> GoalPlanError:
    return GoalPlanError(
        f"Line {index + 1} of the goal is not a valid check ({error.msg}): "
        f"{one_line(first, 120)}\nFix it, or write it as a bullet in words for the judge."
    )


def _parses(code: str) -> bool:
    try:
        parse_code(code)
    except SyntaxError:
        return code.startswith("try:")  # whose header parses only with an `except`
    return True
