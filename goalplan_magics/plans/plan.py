"""A plan, and what can be read from its text: its steps and its `Done when:` checks."""

import re
import textwrap
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from ..core.errors import GoalPlanError
from ..core.markdown import Fence, block_tokens, find_fences, shown_lines
from ..core.text import one_line, paragraphs, unix_lines
from ..goals.body import parse_goal_body, read_block
from .steps import Outline, Step, read_outline

DEFAULT_PLAN_SCOPE = "default"

StepState = Literal[
    "waiting",
    "running",
    "done earlier",  # in a kernel that has ended. Only a card has it, and no journal
    "done",  # its code ran without an error
    "raised",
    "denied",
    "reported",  # as done, by the model, with no code
    "failed",  # as the model reported
    "skipped",  # likewise
    "ran",  # in a journal of format 4 or older: its code ran, and the model did not report on it
]

_WISH = "\nRevised: "
_DONE_WHEN = re.compile(r"[\W\d]*done\swhen\s*(?:[:：](.*)|\W*)", re.IGNORECASE)
_UP_TO_COLON = re.compile(r"^.*?when.*?[:：][*_\s]*", re.IGNORECASE)


@dataclass(frozen=True)
class PendingPlan:
    """A plan that waits for approval. `created_at` is in seconds since the epoch."""

    task: str
    plan: str
    created_at: float = field(default_factory=time.time)


def compose_execution_prompt(plan: PendingPlan) -> str:
    """Write the message that hands an approved plan to the agent."""
    found = outline(plan.plan)
    return paragraphs(
        "The user approved this plan. Carry it out now, step by step, without planning again.",
        f"Task: {plan.task}",
        f"Approved plan:\n{plan.plan}",
        list_steps("Its steps go by these numbers:", found.steps if found.is_ambiguous else ()),
    )


def list_steps(heading: str, steps: Iterable[Step]) -> str:
    """List steps under a heading. With no steps, the heading is left out too."""
    lines = [f"{step.number}. {one_line(step.title, 300)}" for step in steps]
    return "\n".join([heading, *lines]) if lines else ""


def list_numbered(heading: str, text: str, numbers: Iterable[int]) -> str:
    """List those steps of the plan `text` that have these numbers."""
    wanted = set(numbers)
    return list_steps(heading, (step for step in find_steps(text) if step.number in wanted))


def join_wishes(wishes: Iterable[str]) -> str:
    """Write a revised plan's task: the first task, then each revision that was asked for."""
    return _WISH.join(wishes)


def split_wishes(task: str) -> list[str]:
    return task.split(_WISH)


def is_revision(task: str, earlier: str) -> bool:
    """Whether `task` is the `earlier` task with more revisions after it."""
    wishes, before = ([wish.split() for wish in split_wishes(each)] for each in (task, earlier))
    return len(wishes) > len(before) and wishes[: len(before)] == before


@lru_cache(maxsize=16)
def outline(text: str) -> Outline:
    lines = unix_lines(text)
    return read_outline(lines, _done_when(lines)[0])


def find_steps(text: str) -> tuple[Step, ...]:
    return outline(text).steps


@lru_cache(maxsize=16)
def find_checks(text: str) -> tuple[str, ...] | None:
    """Return the checks under `Done when:`, or None if the plan has no such heading."""
    part, written, fences = _checks_part(text)
    if not part:
        return None
    if fences:
        blocks = [fence for fence in fences if fence.is_python] or fences[:1]
        return read_block("\n".join(textwrap.dedent(block.code) for block in blocks))
    try:
        return parse_goal_body(written).checks
    except GoalPlanError:
        return ()


@lru_cache(maxsize=16)
def unfenced_checks(text: str) -> tuple[range, str]:
    """Return the lines and text of a `Done when:` part that has checks and no code block."""
    part, written, fences = _checks_part(text)
    return (part, written.strip("\n")) if find_checks(text) and not fences else (range(0), "")


def _checks_part(text: str) -> tuple[range, str, list[Fence]]:
    """Return the `Done when:` part's lines, its text after the heading, and its code blocks."""
    lines = unix_lines(text)
    heading, beside_it = _done_when(lines)
    later = (step.lines.start for step in find_steps(text) if step.lines.start > heading)
    part = range(heading, min(later, default=len(lines)))
    fences = [fence for fence in find_fences(text) if fence.lines.start in part]
    return part, "\n".join([beside_it, *lines[heading + 1 : part.stop]]), fences


def _done_when(lines: list[str]) -> tuple[int, str]:
    """Find the last `Done when:` heading, and return its line and the words after its colon.

    With no such heading, the line is the one after the plan's last.
    """
    found = len(lines), ""
    for token in block_tokens("\n".join(lines)):
        if token.type != "inline" or "when" not in token.content.lower():
            continue
        pairs = zip(shown_lines(token), token.content.split("\n"), strict=False)
        for number, (shown, source) in enumerate(pairs, token.map[0]):
            if not (heading := _DONE_WHEN.fullmatch(shown)):
                continue
            words = (heading[1] or "").strip()
            if not words:
                found = number, ""
            elif "assert" in words:  # "Done when: it loads" is only a remark on one step
                # From the source, as Markdown would take a backslash out of a check.
                found = number, _UP_TO_COLON.sub("", source).rstrip("* ")
    return found
