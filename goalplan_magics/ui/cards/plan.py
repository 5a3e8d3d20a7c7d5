"""A plan's card: its text, how far each step has come, and what changed since the last revision."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from ...core.records import PlanRecord
from ...core.text import counted, one_line, unix_lines
from ...plans.plan import (
    find_checks,
    find_steps,
    list_steps,
    outline,
    split_wishes,
    unfenced_checks,
)
from ...plans.steps import Step
from ..blocks import (
    BLANK,
    Alt,
    Block,
    Tone,
    bar,
    box,
    card,
    code,
    difference,
    element,
    fold,
    head,
    hint,
    indented,
    inline,
    joined,
    label,
    note,
    prose,
    row,
    section,
    text_only,
    with_code,
)
from ..framing import SIDE_BY_SIDE

Phase = Literal["pending", "editing", "running", "finished", "replaced", "rejected", "cleared"]

_STATUS: dict[Phase, tuple[str, Tone]] = {
    "pending": ("awaiting approval", "info"),
    "editing": ("editing", "info"),
    "running": ("running", "info"),
    "finished": ("ran", "quiet"),
    "replaced": ("replaced", "quiet"),
    "rejected": ("rejected", "quiet"),
    "cleared": ("cleared", "quiet"),
}
_STOPPED: tuple[str, Tone] = ("stopped part-way", "warn")
_REWORDED = "done, then changed"
_STEP_TONES: dict[str, Tone] = {
    "running": "info",
    "done": "good",
    "failed": "bad",
    "denied": "warn",
    "skipped": "warn",
    _REWORDED: "warn",
}
_MOST_DIFF_LINES = 400
_STEPS_IN_VIEW = 6


_prose = lru_cache(maxsize=1024)(prose)  # each report and each tick redraws every step


@dataclass(frozen=True)
class CardParts:
    """A plan's card in pieces, so that a tick box can be put beside each step."""

    tone: Tone
    head: Block
    body: list[tuple[int | None, Block]]  # steps by number, and the text around them
    foot: Block


def plan_card(record: PlanRecord, phase: Phase) -> Block:
    """Describe a plan. Plain text has it as it was written, and then lists the steps' states."""
    parts = card_parts(record, phase)
    body = joined(*(block for _, block in parts.body))
    if phase == "editing":
        body = fold(inline("Text before this edit"), body)
    lists_steps = _has_labels(record, phase) or (phase != "running" and record.skipped)
    states = text_only(steps_block(record, phase).text) if lists_steps else BLANK
    return card(parts.head, parts.tone, Alt(body, record.text), states, parts.foot)


def card_parts(record: PlanRecord, phase: Phase) -> CardParts:
    status, tone = _STATUS[phase]
    if phase == "pending" and record.lost:
        status, tone = "check the ticks", "warn"
    elif phase == "pending" and record.is_part_run:
        status, tone = _STOPPED
    title = f"Plan, revision {record.revision}" if record.revision > 1 else "Plan"
    first, *later = (one_line(wish, 200) for wish in split_wishes(record.task))
    return CardParts(
        tone,
        joined(head(title, status, tone, first), *(note(f"Revised: {wish}") for wish in later)),
        _body(record, phase),
        plan_foot(record, phase),
    )


def streaming_card(task: str, so_far: Block) -> Block:
    return card(head("Plan", "writing", "info", one_line(task, 200)), "info", so_far)


def draft_plan(text: str) -> Block:
    """Fold steps that the planner wrote before a look or a question, as they are not the plan."""
    return fold("An earlier draft of the plan", prose(text))


def answer_card(words: str, text: str, *, has_plan: bool) -> Block:
    """Show a planner's reply that has no steps."""
    heading = head("Answer", "no steps", "quiet", one_line(words, 200))
    return card(heading, "quiet", prose(text), section(answer_footer(has_plan=has_plan)))


def answer_footer(*, has_plan: bool) -> Block:
    if has_plan:
        return hint("The pending plan stays as it is. `%go` runs it.")
    return hint("No plan was made. `%plan` with more words asks again.")


def progress_card(record: PlanRecord, phase: Phase) -> Block:
    """Show a plan's progress in the cell that runs it, which may be far below the plan's card."""
    status, tone = _STOPPED if phase == "pending" else _STATUS[phase]
    heading = head("Approved plan", status, tone, one_line(record.task, 200))
    return card(heading, tone, steps_block(record, phase))


# Steps


def as_restored(record: PlanRecord) -> PlanRecord:
    """Show a plan that only an earlier kernel has worked on. What its steps made is gone."""
    progress = dict(record.progress)
    for number, state in record.progress.items():
        if state == "done" and number not in record.reworded:
            progress[number] = "done earlier"
    return replace(record, progress=progress)


def steps_block(record: PlanRecord, phase: Phase) -> Block:
    """List each step's title and state. A long plan at work lists the latest, and counts all."""
    steps = [(step, _step_word(record, step, phase)) for step in find_steps(record.text)]
    summary = BLANK
    if phase == "running" and is_long(record):
        reported = (n for n, (step, _) in enumerate(steps) if step.number in record.progress)
        first = min(max(max(reported, default=0) - 2, 0), len(steps) - _STEPS_IN_VIEW)
        counts = Counter(word for _, word in steps)
        summary = note(", ".join(f"{count:,} {word}" for word, count in counts.items()))
        steps = steps[first : first + _STEPS_IN_VIEW]
    rows = (
        row(_step_label(word), with_code(f"{step.number}. {one_line(step.title, 120)}"))
        for step, word in steps
    )
    return joined(indented("  ", joined(*rows)), summary)


def is_long(record: PlanRecord) -> bool:
    """Whether a plan is too long to be redrawn whole at each step."""
    return len(find_steps(record.text)) > 2 * _STEPS_IN_VIEW


def _has_labels(record: PlanRecord, phase: Phase) -> bool:
    """Whether every step is shown with its state."""
    if phase == "running":
        return not is_long(record)  # whose card is not redrawn until it stops
    return bool(record.started or record.progress)


def _body(record: PlanRecord, phase: Phase) -> list[tuple[int | None, Block]]:
    """Cut the plan into its steps, its checks and the text between them."""
    found = outline(record.text)
    parts: list[tuple[range, int | None, Block]] = [
        (step.lines, step.number, _step(record, step, phase)) for step in found.steps
    ]
    span, checks = unfenced_checks(record.text)
    if span:  # as Markdown, a comment would be a heading and the indents would go
        shown = joined(element("p", "", "Done when:"), element("pre", "", code(checks)))
        parts.append((span, None, shown))
    body: list[tuple[int | None, Block]] = []
    position = 0
    for span, number, block in sorted(parts, key=lambda part: part[0].start):
        body += (None, _prose("\n".join(found.lines[position : span.start]))), (number, block)
        position = max(position, span.stop)
    body.append((None, _prose("\n".join(found.lines[position:]))))
    return [(number, block) for number, block in body if block.html]


def _step(record: PlanRecord, step: Step, phase: Phase) -> Block:
    word = _step_word(record, step, phase)
    classes = "gp-step gp-skipped" if word == "unticked" else "gp-step"
    item = element("ol", classes, element("li", "", _prose(step.text)), start=str(step.number))
    if _has_labels(record, phase):
        return row(_step_label(word), item)
    if word == "unticked":  # the label goes after it, so that no step moves from under the mouse
        return box(f"gp-left-out {SIDE_BY_SIDE}", inline(item, "\N{EN SPACE}", _step_label(word)))
    return item


def _step_word(record: PlanRecord, step: Step, phase: Phase) -> str:
    if step.number in record.skipped:
        return "unticked"
    state = record.progress.get(step.number, "waiting")
    if state == "raised":
        return "failed"
    if state == "reported":
        return "reported done"
    if state == "done" and step.number in record.reworded:
        return _REWORDED
    if state == "running" and phase != "running":
        return "begun"  # its code was stopped
    return "no code" if state == "waiting" and phase == "finished" else state


def _step_label(word: str) -> Block:
    return label(word, _STEP_TONES.get(word, "quiet"))


# Below the steps


def plan_foot(record: PlanRecord, phase: Phase) -> Block:
    """Show what changed since the last revision, and what the user can do next."""
    advice = BLANK
    if phase == "replaced":
        advice = hint("Replaced by a later plan. This one can no longer run.")
    elif phase == "pending":
        advice = joined(_numbering(record), _lost_marks(record) if record.lost else _advice(record))
    return joined(_changes(record, phase), section(advice))


def _changes(record: PlanRecord, phase: Phase) -> Block:
    before, after = unix_lines(record.previous), unix_lines(record.text)
    if not record.previous or max(len(before), len(after)) > _MOST_DIFF_LINES:
        return BLANK
    changed = difference(record.previous, record.text)
    if not changed.text:
        return hint("The same as the version before.")
    # With no line in common it is a new plan, and the difference would only repeat it.
    is_related = any(each.strip() for each in set(before) & set(after))
    is_open = is_related and phase == "pending"
    return fold("Changes from the version before", changed, opened=is_open)


def _numbering(record: PlanRecord) -> Block:
    """Say which numbers count, where the plan's own could be read in two ways."""
    found = outline(record.text)
    if not found.is_ambiguous:
        return BLANK
    # Plain text shows the plan as it was written, so there the numbers need a list.
    listed = list_steps("Its steps go by these numbers, for you and for the model:", found.steps)
    return Alt(note("The steps go by the numbers shown here. The model is sent them."), listed)


def _lost_marks(record: PlanRecord) -> Block:
    said = {"unticked": "You had unticked", "done": "Done already"}
    warning = ["The plan changed, and these steps were not found again for certain:"]
    warning += [f"{said[lost.mark]}: {lost.title}" for lost in record.lost]
    advice = "Untick what should not run, then Confirm ticks. Or type `%go --as-shown`."
    return joined(bar("\n".join(warning), "warn"), hint(advice))


def _advice(record: PlanRecord) -> Block:
    if record.started:
        return hint(
            "`%go` goes on from where it stopped. Words after it tell the model what to do."
        )
    checks = find_checks(record.text)
    proof = f" It is then held to its {counted(len(checks), 'check')}." if checks else ""
    if checks == ():
        proof = " Its Done when part holds no valid assert lines, so nothing will be checked."
    so_far = "Some of its work has run." if record.has_run else "Nothing has run."
    return hint(f"{so_far} `%go` runs this plan, and `%plan` with new words revises it.{proof}")
