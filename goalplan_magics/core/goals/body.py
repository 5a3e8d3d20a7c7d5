"""A goal's text, sorted into its intent, criteria and checks."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from ..errors import GoalPlanError
from ..limits import MAX_GOAL_ITEMS, require_within_limit
from ..text import one_line, unix_lines
from .checks import BARE_MARK, assemble, asserting_helpers, parse_code, without_comment
from .line_reader import LineReader
from .near_checks import ASSERTING, parses

_FRONT_MATTER = re.compile(r"(---|\+\+\+)\s*")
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


@lru_cache(1)  # a kept cell reads its goal more than once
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
        require_few_enough(items := items + (unit.kind not in ("words", "call")))
        units.append(unit)
    last_check = max((n for n, unit in enumerate(units) if unit.kind == "check"), default=-1)
    intent, criteria, code = list[str](), list[str](), list[str]()
    after_code = False
    for position, (kind, words, index) in enumerate(units):
        # A bare call may be the intent, as in `clean(df)`, unless it stands among code.
        after_code = kind in ("check", "set-up") or (kind == "call" and after_code)
        if after_code and position <= last_check:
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
