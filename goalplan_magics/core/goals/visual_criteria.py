"""Criteria about how a figure looks. Where the judge cannot see it, the user decides them."""

import re
from collections.abc import Sequence

from ..errors import StoppedShort
from ..run import Run
from ..text import lazy_pattern, one_line
from .goal import Goal, Verdict

# A judge that cannot see is asked to say so, and often guesses all the same. Code shows that a
# plot has a title, but not that anything covers it, so these words are taken to need a look.
_LOOKS = lazy_pattern(
    r"\b(?:cover(?:s|ed|ing)?|overlap\w*|hid(?:e|es|den|ing)|obscur\w+|occlu\w+|collid\w+"
    r"|(?:un)?readable|(?:il)?legible|easy to (?:read|see|tell)|(?:un)?clutter\w*|crowded"
    r"|cut off|clipped|truncated|visibl[ey]|visually|looks?|distinguish\w*|stands? out"
    r"|on top of|out of the way)\b",
    re.IGNORECASE,
)
_FIGURE = lazy_pattern(
    r"\b(?:\w*plot\w*|figures?|charts?|graphs?|histograms?|heat ?maps?|legends?|ax[ie]s)\b",
    re.IGNORECASE,
)
_MARKS = lazy_pattern(
    r"\b(?:labels?|titles?|ticks?|points?|bars?|lines?|colou?rs?|text|markers?|curves?|it)\b",
    re.IGNORECASE,
)


def judged_items(goal: Goal) -> Sequence[str]:
    return goal.criteria or [goal.intent] * goal.needs_judge


def needing_a_look(goal: Goal, *, has_figures: bool) -> list[str]:
    is_drawing = has_figures or _FIGURE.search(goal.intent)
    return [
        item
        for item in judged_items(goal)
        if _LOOKS.search(item) and (_FIGURE.search(item) or (is_drawing and _MARKS.search(item)))
    ]


def put_to_user(run: Run, goal: Goal, verdict: Verdict, unseen: Sequence[str]) -> Verdict | None:
    """The verdict with the user's word on `unseen`. None while other work is left to do first."""
    evidence = run.evidence.of(goal.id)
    unmet = () if verdict.ok else verdict.unmet or judged_items(goal)
    if not set(unmet).issubset(unseen) or not (verdict.ok or evidence.figures):
        return None
    for item in unseen:
        if item not in evidence.answers:
            if (answer := run.approver.confirm(item) if run.approver else None) is None:
                raise StoppedShort(
                    f"The judge cannot see the figure, and nobody can be asked here: "
                    f"{one_line(item, 200)}\nRun it in a live notebook, or share the figures "
                    "with a model that takes images: %goalplan share figures"
                )
            evidence.answers[item] = answer
    refused = {item: evidence.answers[item][1] for item in unseen if not evidence.answers[item][0]}
    if not refused:
        return Verdict(True, f"Confirmed by eye: {'; '.join(unseen)}", unmet=())
    said = " ".join(f"{item.rstrip('.')}: no. {remark}".strip() for item, remark in refused.items())
    return Verdict(False, f"The user looked at the figure. {said}", unmet=list(refused))
