"""A plan, and what can be read from its text: its steps and its `Done when:` checks."""

import re
import time
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from .checks import read_block
from .fences import find_fences
from .text import unix_lines

DEFAULT_PLAN_SCOPE = "default"

StepState = Literal["waiting", "running", "done", "failed"]

_STEP = re.compile(r"( {0,3})(#{1,6} +)?(\*\*)?((?i:step) +)?(\d{1,3})[.):](?:\*\*)?(?: +|$)")
_DONE_WHEN = re.compile(r"[\s#*_]*(?:\d+[.)][\s*_]*)?done when[*_]*:?[*_\s]*", re.IGNORECASE)
_REPORT = re.compile(
    r"(?:^|(?<=[.!] ))[ \t#*_>-]*step +(\d{1,3})[ \t*_:–—-]*(?:(?:is|has|was) +)?"
    r"(?:(done|completed?|finished|failed)(?=[*_ \t]*(?:$|[.!,;:(✓✔✅–—-]))|(started|running)\b)?",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class PendingPlan:
    """A plan that waits for approval. `created_at` is in seconds since the epoch."""

    task: str
    plan: str
    created_at: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Step:
    number: int
    title: str
    lines: range


def compose_execution_prompt(plan: PendingPlan) -> str:
    """The one message that hands an approved plan to the agent."""
    return (
        "The user approved this plan. Carry it out now, without planning again.\n\n"
        f"Task: {plan.task}\n\nApproved plan:\n{plan.plan}"
    )


def find_steps(text: str) -> list[Step]:
    """The outermost numbered items. Numbers in code and in nested lists are not steps."""
    lines = unix_lines(text)
    in_code = {number for fence in find_fences(text) for number in fence.lines}
    end = _done_when_line(lines, in_code)
    found = [(n, m) for n in range(end) if n not in in_code and (m := _STEP.match(lines[n]))]
    if not found:
        return []
    # The first step sets the style: under "## Step 1", a plain "1." is a detail of that step.
    found = [(n, match) for n, match in found if _style(match) == _style(found[0][1])]
    numbers = [int(match[5]) for _, match in found]
    if any(a >= b for a, b in pairwise(numbers)):
        numbers = list(range(1, len(found) + 1))
    last, last_match = found[-1]
    if not last_match[2]:
        closing_words = (
            n for n in range(last + 2, end) if n not in in_code and lines[n][:1].strip()
        )
        end = next((n for n in closing_words if not lines[n - 1].strip()), end)
    ends = [n for n, _ in found[1:]] + [end]
    return [
        Step(number, lines[start][match.end() :].replace("**", "").strip(), range(start, stop))
        for number, (start, match), stop in zip(numbers, found, ends, strict=True)
    ]


def find_checks(text: str) -> tuple[str, ...] | None:
    """The checks under `Done when:`. None without such a block, and empty if it holds none."""
    lines, fences = unix_lines(text), find_fences(text)
    heading = _done_when_line(lines, {number for fence in fences for number in fence.lines})
    block = next((fence for fence in fences if fence.lines.start > heading), None)
    if block is None:
        return None
    return read_block(block.code)


def read_step_reports(text: str, *, in_code: bool = False) -> list[tuple[int, StepState]]:
    """What the agent says of its steps. Code has yet to run, so it can only start a step."""
    if in_code:
        comments = re.findall(r"^\s*# *step +(\d{1,3})\b", text, re.IGNORECASE | re.MULTILINE)
        return [(int(number), "running") for number in comments]
    reports: list[tuple[int, StepState]] = []
    for number, ended, started in _REPORT.findall(text):
        if ended:
            reports.append((int(number), "failed" if ended.lower() == "failed" else "done"))
        elif started:
            reports.append((int(number), "running"))
    return reports


def _style(step: re.Match[str]) -> tuple[bool, bool, bool]:
    return len(step[1]) >= 2, bool(step[2]), bool(step[4])


def _done_when_line(lines: list[str], in_code: set[int]) -> int:
    headings = (
        n for n, line in enumerate(lines) if n not in in_code and _DONE_WHEN.fullmatch(line)
    )
    return max(headings, default=len(lines))
