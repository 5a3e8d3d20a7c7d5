"""Reading a goal as people write it: bullets are criteria, asserts are checks, the rest intent."""

import ast
import re
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice

from .errors import GoalPlanError
from .limits import MAX_GOAL_ITEMS, require_within_limit
from .text import one_line, unix_lines

_BULLET = re.compile(r"(?:(?:[-*+–—]|\d{1,3}[.)])(?:\s+|$)|[•◦▪‣·●]\s*)(?:\[[ xX]?\](?:\s+|$))?")
_ASSERT = re.compile(r"assert(?![\w'’-])")
_ASSERT_IN_PROSE = re.compile(r"assert\s+(?:that|the|whether|every|each|no)\s+\w")
_LAYOUT = re.compile(r"(?:```|~~~)\w*|[-*_]{3,}")
_INVISIBLE = "\ufeff\u200b"


@dataclass(frozen=True)
class GoalBody:
    intent: str
    criteria: tuple[str, ...]
    checks: tuple[str, ...]


@lru_cache(1)  # a kept cell reads its goal more than once
def parse_goal_body(text: str) -> GoalBody:
    """Raises `GoalPlanError`, naming the line, when a check is not valid Python."""
    require_within_limit(text, "goal")
    lines = unix_lines(text)
    intent: list[str] = []
    criteria: list[str] = []
    checks: list[str] = []
    bullet_indent: int | None = None  # set while a wrapped line may still join the last criterion
    index = 0
    while index < len(lines):
        raw = lines[index].lstrip(_INVISIBLE)
        line, indent = raw.strip(), len(raw) - len(raw.lstrip())
        bullet = _BULLET.match(line)
        content = line[bullet.end() :] if bullet else line
        wraps = not bullet and bullet_indent is not None and indent > bullet_indent
        used = 1
        if code := _check_start(content, may_be_prose=bool(bullet) or wraps):
            check, used = _read_check(code, lines, index)
            checks.append(check)
            bullet_indent = None
        elif not content or _LAYOUT.fullmatch(line):
            bullet_indent = None
        elif bullet:
            criteria.append(content)
            bullet_indent = indent
        elif wraps:
            criteria[-1] += " " + content
        else:
            intent.append(content)
            bullet_indent = None
        index += used
        require_few_enough(len(criteria) + len(checks))
    return GoalBody("\n".join(intent), tuple(dict.fromkeys(criteria)), tuple(dict.fromkeys(checks)))


def require_few_enough(items: int) -> None:
    if items > MAX_GOAL_ITEMS:
        raise GoalPlanError(
            f"A goal holds at most {MAX_GOAL_ITEMS} criteria and checks. "
            "Split it, or put the checks in one function and assert that."
        )


def always_true(statement: ast.Assert) -> bool:
    """`assert (x, "message")` tests a tuple, which is never false."""
    return isinstance(statement.test, ast.Tuple) and bool(statement.test.elts)


def _check_start(content: str, *, may_be_prose: bool) -> str:
    """The first line of the check that starts here, or "" for prose."""
    quoted = re.fullmatch(r"`+([^`]+)`+", content)
    code = quoted[1] if quoted else content
    if not _ASSERT.match(code):
        return ""
    if may_be_prose and _ASSERT_IN_PROSE.match(code) and not _parses(code):
        return ""
    return code


def _parses(code: str) -> bool:
    try:
        _parse(code)
    except SyntaxError:
        return False
    return True


def _read_check(first: str, lines: list[str], start: int) -> tuple[str, int]:
    """Returns the statement that starts at this line, and how many lines it takes."""
    taken = _logical_line(chain([first], islice(lines, start + 1, None)))
    source = "\n".join(taken)
    try:
        statement, *others = _parse(source).body
        if others or not isinstance(statement, ast.Assert):
            raise SyntaxError("a check is one assert statement")
        if always_true(statement):
            raise SyntaxError("a tuple is always true, so remove the outer brackets")
    except SyntaxError as error:
        raise GoalPlanError(
            f"Line {start + 1} of the goal is not a valid check ({error.msg}): "
            f"{one_line(first, 120)}\nFix it, or write it as a bullet in words for the judge."
        ) from None
    return ast.get_source_segment(source, statement) or source, len(taken)


def _logical_line(lines: Iterator[str]) -> list[str]:
    """As many lines as Python reads before brackets, quotes and backslashes are closed."""
    taken: list[str] = []

    def read_line() -> str:
        taken.append(next(lines))
        return taken[-1] + "\n"

    # Parsing what was taken then names the fault better than the tokenizer would.
    with suppress(tokenize.TokenError, SyntaxError, ValueError):
        for token in tokenize.generate_tokens(read_line):
            if token.type == tokenize.NEWLINE:
                break
    return taken


def _parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        try:
            compile(source, "<check>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            return ast.parse(source)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error) or "it is nested too deeply") from None
