"""A plan: its text, how far each step has come, and what changed from the revision before."""

from collections import Counter
from dataclasses import dataclass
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
    Block,
    Tone,
    bar,
    card,
    chip,
    details,
    head,
    hint,
    joined,
    lines,
    note,
    part,
    row,
)
from ..framing import SIDE_BY_SIDE
from ..markup import escape, markdown, with_code
from .work import difference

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


_rendered = lru_cache(maxsize=1024)(markdown)  # each report and each tick redraws every step


@dataclass(frozen=True)
class CardParts:
    """A plan's card in pieces, so that a tick can be put beside each step."""

    tone: Tone
    head: str
    body: list[tuple[int | None, str]]  # steps by number, and the text around them
    foot: str
    text: str


def card_parts(record: PlanRecord, phase: Phase) -> CardParts:
    status, tone = _STATUS[phase]
    if phase == "pending" and record.is_part_run:
        status, tone = _STOPPED
    if phase == "pending" and record.lost:
        status, tone = "check the ticks", "warn"
    first, *later = (one_line(wish, 200) for wish in split_wishes(record.task))
    wishes = joined(*(note(f"Revised: {wish}") for wish in later))
    changes, footer = _changes(record, opened=phase == "pending"), plan_footer(record, phase)
    title = f"Plan, revision {record.revision}" if record.revision > 1 else "Plan"
    progress = steps_block(record, phase).text if _shows_progress(record, phase) else ""
    return CardParts(
        tone,
        head(title, status, tone, first) + wishes.html,
        _body(record, phase),
        changes.html + part(footer.html),
        lines(
            f"{title} ({status}): {first}",
            wishes.text,
            record.text,
            progress,
            changes.text,
            footer.text,
        ),
    )


def plan_card(record: PlanRecord, phase: Phase) -> Block:
    parts = card_parts(record, phase)
    body = "".join(html for _, html in parts.body)
    if phase == "editing":
        body = details("Text before this edit", body)
    html = f'<div class="gp-card gp-{parts.tone}">{parts.head}{body}{parts.foot}</div>'
    return Block(html, parts.text)


def answer_card(words: str, text: str, *, has_plan: bool) -> Block:
    footer, aside = answer_footer(has_plan=has_plan), one_line(words, 200)
    html = card("Answer", "no steps", "quiet", aside, markdown(text) + part(footer.html))
    return Block(html, lines(f"Answer (no steps): {aside}", text, footer.text))


def answer_footer(*, has_plan: bool) -> Block:
    if has_plan:
        return hint("The pending plan stays as it is. `%go` runs it.")
    return hint("No plan was made. `%plan` with more words asks again.")


def streaming_card(task: str, body_html: str) -> str:
    return card("Plan", "writing", "info", one_line(task, 200), body_html)


def progress_card(record: PlanRecord, phase: Phase) -> Block:
    """For the cell that runs the plan, which may be far below the one that shows it."""
    steps, aside = steps_block(record, phase), one_line(record.task, 200)
    status, tone = _STOPPED if phase == "pending" else _STATUS[phase]
    html = card("Approved plan", status, tone, aside, steps.html)
    return Block(html, lines(f"Approved plan ({status}): {aside}", steps.text))


def steps_block(record: PlanRecord, phase: Phase) -> Block:
    steps = [(step, _step_word(record, step, phase)) for step in find_steps(record.text)]
    summary = BLANK
    if phase == "running" and is_long(record):
        reported = (n for n, (step, _) in enumerate(steps) if step.number in record.progress)
        first = min(max(max(reported, default=0) - 2, 0), len(steps) - _STEPS_IN_VIEW)
        counts = Counter(word for _, word in steps)
        summary = note(", ".join(f"{count:,} {word}" for word, count in counts.items()))
        steps = steps[first : first + _STEPS_IN_VIEW]
    titles = [(f"{step.number}. {one_line(step.title, 120)}", word) for step, word in steps]
    listed = Block(
        "".join(row(_step_chip(word), with_code(title)) for title, word in titles),
        "\n".join(f"  [{word}] {title}" for title, word in titles),
    )
    return joined(listed, summary)


def is_long(record: PlanRecord) -> bool:
    """Such a plan is not sent whole for each step's report, but only the steps around it."""
    return len(find_steps(record.text)) > 2 * _STEPS_IN_VIEW


def plan_footer(record: PlanRecord, phase: Phase) -> Block:
    if phase == "replaced":
        return hint("Replaced by a later plan. This one can no longer run.")
    if phase != "pending":
        return BLANK
    return joined(_numbering(record), _lost_marks(record) if record.lost else _next_move(record))


def _numbering(record: PlanRecord) -> Block:
    found = outline(record.text)
    if not found.is_ambiguous:
        return BLANK
    # Plain text shows the plan as it was written, so there the numbers need a list.
    listed = list_steps("Its steps go by these numbers, for you and for the model:", found.steps)
    return Block(
        note("The steps go by the numbers shown here. The model is sent them.").html, listed
    )


def _lost_marks(record: PlanRecord) -> Block:
    said = {"unticked": "You had unticked", "done": "Done already"}
    warning = lines(
        "The plan changed, and these steps were not found again for certain:",
        *(f"{said[lost.mark]}: {lost.title}" for lost in record.lost),
    )
    advice = "Untick what should not run, then Confirm ticks. Or type `%go --as-shown`."
    return joined(bar(warning, "warn"), hint(advice))


def _next_move(record: PlanRecord) -> Block:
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


def _shows_progress(record: PlanRecord, phase: Phase) -> bool:
    return _has_chips(record, phase) or (phase != "running" and bool(record.skipped))


def _has_chips(record: PlanRecord, phase: Phase) -> bool:
    if phase == "running":
        return not is_long(record)  # whose card is not redrawn until it stops
    return bool(record.started or record.progress)


def _body(record: PlanRecord, phase: Phase) -> list[tuple[int | None, str]]:
    found, position = outline(record.text), 0
    parts: list[tuple[range, int | None, str]] = [
        (step.lines, step.number, _step(record, step, phase)) for step in found.steps
    ]
    span, checks = unfenced_checks(record.text)
    if span:  # as Markdown, a comment would be a heading and the indents would go
        parts.append((span, None, f"<p>Done when:</p><pre><code>{escape(checks)}</code></pre>"))
    body: list[tuple[int | None, str]] = []
    for span, number, html in sorted(parts, key=lambda each: each[0].start):
        body += (None, _rendered("\n".join(found.lines[position : span.start]))), (number, html)
        position = max(position, span.stop)
    body.append((None, _rendered("\n".join(found.lines[position:]))))
    return [(number, html) for number, html in body if html]


def _step(record: PlanRecord, step: Step, phase: Phase) -> str:
    word = _step_word(record, step, phase)
    struck = " gp-skipped" * (word == "unticked")
    html = f'<ol class="gp-step{struck}" start="{step.number}"><li>{_rendered(step.text)}</li></ol>'
    # Before it runs, an untick changes its own step alone, and moves no other from under the mouse.
    if _has_chips(record, phase):
        return row(_step_chip(word), html)
    beside = f'<div class="gp-left-out {SIDE_BY_SIDE}">{html}&ensp;{_step_chip(word)}</div>'
    return beside if struck else html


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


def _step_chip(word: str) -> str:
    return chip(word, _STEP_TONES.get(word, "quiet"))


def _changes(record: PlanRecord, *, opened: bool) -> Block:
    before, after = unix_lines(record.previous), unix_lines(record.text)
    if not record.previous or max(len(before), len(after)) > _MOST_DIFF_LINES:
        return BLANK
    if not (changed := difference(record.previous, record.text)).text:
        return hint("The same as the version before.")
    heading = "Changes from the version before"
    # With no line in common it is a new plan, and the difference would only repeat it.
    related = bool({line for line in before if line.strip()} & set(after))
    html = details(
        f'<span class="gp-note">{heading}</span>', changed.html, opened=opened and related
    )
    return Block(html, lines(f"{heading}:", changed.text))


def plan_changes(record: PlanRecord) -> str:
    return _changes(record, opened=False).text
