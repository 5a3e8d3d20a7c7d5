"""A goal's text, sorted into its intent, criteria and checks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress

from ..core.errors import GoalPlanError
from ..core.limits import MAX_GOAL_ITEMS, require_within_limit
from ..core.text import one_line, unix_lines
from .checks import BARE_MARK, assemble, asserting_helpers, hides_below, parse_code, without_comment
from .line_reader import LineReader, Unit
from .near_checks import ASSERTING, parses

_FRONT_MATTER = re.compile(r"(---|\+\+\+)\s*")
_EMPTY_FENCE = re.compile(r"(?m)^[ \t]*(?:```|~~~)[\w+-]*\n\s*(?:```|~~~)[ \t]*$\n?")
_CONFLICT = re.compile(r"\s*(?:<{7}|>{7}|\|{7})(?:\s|$)")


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


@lru_cache(8)  # a kept cell reads its goal more than once
def parse_goal_body(text: str, *, is_kept: bool = False) -> GoalBody:
    """Raises `GoalPlanError`, naming the line, for one that cannot safely be read.

    With `is_kept`, such a line is intent: the release that kept the cell accepted it as that.
    """
    require_within_limit(text, "goal")
    lines = _lines_of(text)
    if not is_kept:
        _refuse_conflict(lines)
    start = _after_front_matter(lines)
    units, items = [], 0
    for unit in LineReader(lines, is_strict=not is_kept).units(start):
        require_few_enough(items := items + (unit.kind not in ("words", "call", "set-up")))
        units.append(unit)
    intent, criteria, code = list[str](), list[str](), list[str]()
    for (kind, words, index, _), is_code in zip(units, _are_code(units), strict=True):
        if is_code:
            code.append(without_comment(words))
        elif kind == "set-up" and (uncalled := asserting_helpers(parse_code(words))):
            raise GoalPlanError(
                f"Nothing calls {min(uncalled)}, so it checks nothing. Call it below."
            )
        elif BARE_MARK.search(words) and not is_kept:
            raise GoalPlanError(
                f"Line {index + 1} of the goal is marked hidden, but only a check can be hidden. "
                "Put `# hidden` after an assert, or on the line above it."
            )
        else:
            (criteria if kind == "criterion" else intent).append(words)
    skipped = "\n".join(lines[:start]).strip()
    return GoalBody("\n".join(intent), tuple(dict.fromkeys(criteria)), assemble(code)[0], skipped)


def _are_code(units: list[Unit]) -> Iterator[bool]:
    last_check = max((n for n, unit in enumerate(units) if unit.kind == "check"), default=-1)
    after_code = False
    for position, unit in enumerate(units):
        # A bare call may be the intent, as in `clean(df)`, unless it stands among code.
        after_code = unit.kind in ("check", "set-up") or (unit.kind == "call" and after_code)
        yield after_code and position <= last_check


def without_checks(text: str) -> tuple[str, tuple[str, ...]]:
    """A goal's lines as typed, less its code; and its checks, each with the comments on it.

    The code stays among the lines if they would be read otherwise without it.
    """
    whole, lines = parse_goal_body(text, is_kept=True), _lines_of(text)
    if not whole.checks:
        return "\n".join(lines), ()
    units = list(LineReader(lines, is_strict=False).units(_after_front_matter(lines)))
    code, taken, remarks = list[str](), set[int](), set[str]()
    for unit in compress(units, _are_code(units)):
        start = unit.line
        while start and start - 1 not in taken and lines[start - 1].lstrip().startswith("# "):
            start -= 1
        above = [line.strip() for line in lines[start : unit.line] if not hides_below(line)]
        code.append("\n".join([*above, unit.text]))
        taken.update(range(start, unit.line + unit.lines))
        remarks.update(above)
    rest = (line * (n not in taken) for n, line in enumerate(lines) if not (n and n in taken))
    left = _EMPTY_FENCE.sub("", "\n".join(rest))
    read, intent = parse_goal_body(left, is_kept=True), whole.intent.split("\n")
    is_same = read == GoalBody("\n".join(x for x in intent if x not in remarks), whole.criteria, ())
    return (left if is_same else "\n".join(lines)), assemble(code)[0]


def require_few_enough(items: int) -> None:
    if items > MAX_GOAL_ITEMS:
        raise GoalPlanError(
            f"A goal holds at most {MAX_GOAL_ITEMS} criteria and checks. "
            "Split it, or put the checks in one function and assert that."
        )


def _lines_of(text: str) -> list[str]:
    """Word's soft line break ends a line too, unless it is inside a string of Python's."""
    lines = []
    for line in unix_lines(text):
        parts = line.splitlines()
        lines += parts if len(parts) > 1 and not parses(line.strip()) else [line]
    # Byte-order marks, zero-width spaces and direction marks come with pasted text.
    return [re.sub(r"^(\s*)[\ufeff\u200b-\u200f\u202a-\u202e\u2060]+", r"\1", x) for x in lines]


def _refuse_conflict(lines: list[str]) -> None:
    for number, line in enumerate(lines, 1):
        if _CONFLICT.match(line):
            raise GoalPlanError(
                f"Line {number} of the goal is left from a merge conflict: {one_line(line, 80)}\n"
                "Keep one side, and delete the markers."
            )


def _after_front_matter(lines: list[str]) -> int:
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    opening = _FRONT_MATTER.fullmatch(lines[first])
    if not opening or not re.match(r"[\w-]+ *[:=]", "".join(lines[first + 1 : first + 2])):
        return 0
    for number in range(first + 1, len(lines)):
        if ASSERTING.search(lines[number].lower()):
            break  # the dashes are horizontal rules around the goal itself
        if lines[number].strip() == opening[1]:
            return number + 1
    return 0
