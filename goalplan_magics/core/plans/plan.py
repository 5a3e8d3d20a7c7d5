"""A plan, and what can be read from its text: its steps and its `Done when:` checks."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from ..conversation.prompts import STEP_RULES
from ..fences import find_fences
from ..goals.checks import read_block
from ..text import one_line, paragraphs, unix_lines
from .steps import Outline, Step, read_outline

DEFAULT_PLAN_SCOPE = "default"

StepState = Literal["waiting", "running", "done", "failed"]

_WISH = "\nRevised: "
_DONE_WHEN = re.compile(r"[\s#*_]*(?:\d+[.)][\s*_]*)?done when[*_]*:?[*_\s]*", re.IGNORECASE)


@dataclass(frozen=True)
class PendingPlan:
    """A plan that waits for approval. `created_at` is in seconds since the epoch."""

    task: str
    plan: str
    created_at: float = field(default_factory=time.time)


def compose_execution_prompt(plan: PendingPlan) -> str:
    """The one message that hands an approved plan to the agent."""
    found = outline(plan.plan)
    return paragraphs(
        "The user approved this plan. Carry it out now, without planning again.",
        f"Task: {plan.task}",
        f"Approved plan:\n{plan.plan}",
        list_steps(
            "Report on its steps by these numbers:", found.steps if found.is_ambiguous else ()
        ),
        STEP_RULES,
    )


def list_steps(heading: str, steps: Iterable[Step]) -> str:
    listed = "\n".join(f"{step.number}. {one_line(step.title, 300)}" for step in steps)
    return listed and f"{heading}\n{listed}"


def join_wishes(wishes: Iterable[str]) -> str:
    """A revised plan's task: the first one, and then each thing that was asked of it."""
    return _WISH.join(wishes)


def split_wishes(task: str) -> list[str]:
    return task.split(_WISH)


@lru_cache(maxsize=16)
def outline(text: str) -> Outline:
    lines = unix_lines(text)
    in_code = {number for fence in find_fences(text) for number in fence.lines}
    return read_outline(lines, _done_when_line(lines, in_code))


def find_steps(text: str) -> tuple[Step, ...]:
    return outline(text).steps


def find_checks(text: str) -> tuple[str, ...] | None:
    """The checks under `Done when:`. None without such a block, and empty if it holds none."""
    lines, fences = unix_lines(text), find_fences(text)
    heading = _done_when_line(lines, {number for fence in fences for number in fence.lines})
    block = next((fence for fence in fences if fence.lines.start > heading), None)
    if block is None:
        return None
    return read_block(block.code)


def _done_when_line(lines: list[str], in_code: set[int]) -> int:
    headings = (
        n for n, line in enumerate(lines) if n not in in_code and _DONE_WHEN.fullmatch(line)
    )
    return max(headings, default=len(lines))
