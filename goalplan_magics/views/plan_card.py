"""A plan: its text, how far each step has come, and what changed from the revision before."""

import difflib
from typing import Literal

from ..core.plan import Step, find_checks, find_steps
from ..core.records import PlanRecord
from ..core.text import counted, one_line, unix_lines
from .blocks import BLANK, Block, Tone, card, chip, details, hint, lines, part, row
from .safe import escape, markdown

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
_STEP_TONES: dict[str, Tone] = {"running": "info", "done": "good", "failed": "bad"}
_MOST_DIFF_LINES = 400


def plan_card(record: PlanRecord, phase: Phase) -> Block:
    status, tone = _STATUS[phase]
    if phase == "pending" and record.started:
        status, tone = _STOPPED
    text, aside = record.text, one_line(record.task, 200)
    body = _body(record, phase)
    if phase == "editing":
        body = details("Text before this edit", body)
    changes, footer = _changes(record, opened=phase == "pending"), plan_footer(record, phase)
    is_revision = record.revision > 1 and record.previous
    title = f"Plan, revision {record.revision}" if is_revision else "Plan"
    html = card(title, status, tone, aside, body + changes.html + part(footer.html))
    progress = steps_block(record, phase).text if _shows_progress(record, phase) else ""
    return Block(
        html, lines(f"{title} ({status}): {aside}", text, progress, changes.text, footer.text)
    )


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
    titles = [(f"{step.number}. {one_line(step.title, 120)}", word) for step, word in steps]
    return Block(
        "".join(row(_step_chip(word), escape(title)) for title, word in titles),
        "\n".join(f"  [{word}] {title}" for title, word in titles),
    )


def plan_footer(record: PlanRecord, phase: Phase) -> Block:
    if phase == "replaced":
        return hint("Replaced by a later plan. This one can no longer run.")
    if phase != "pending":
        return BLANK
    if record.started:
        return hint(
            "`%go` goes on from where it stopped. Words after it tell the model what to do."
        )
    checks = find_checks(record.text)
    proof = f" It is then held to its {counted(len(checks), 'check')}." if checks else ""
    if checks == ():
        proof = " Its Done when block holds no valid assert lines, so nothing will be checked."
    return hint(
        f"Nothing has run. `%go` runs this plan, and `%plan` with new words revises it.{proof}"
    )


def _shows_progress(record: PlanRecord, phase: Phase) -> bool:
    return phase == "running" or record.started or bool(record.skipped)


def _body(record: PlanRecord, phase: Phase) -> str:
    text, steps = record.text, find_steps(record.text)
    if not steps or not _shows_progress(record, phase):
        return markdown(text)
    source = unix_lines(text)
    html = markdown("\n".join(source[: steps[0].lines.start]))
    for step in steps:
        word = _step_word(record, step, phase)
        rendered = markdown("\n".join(source[step.lines.start : step.lines.stop]))
        struck = ' class="gp-skipped"' * (word == "unticked")
        html += row(_step_chip(word), f"<div{struck}>{rendered}</div>")
    return html + markdown("\n".join(source[steps[-1].lines.stop :]))


def _step_word(record: PlanRecord, step: Step, phase: Phase) -> str:
    if step.number in record.skipped:
        return "unticked"
    state = record.progress.get(step.number, "waiting")
    if state == "running" and phase != "running":
        return "begun"  # and never reported as done
    return "no report" if state == "waiting" and phase == "finished" else state


def _step_chip(word: str) -> str:
    return chip(word, _STEP_TONES.get(word, "quiet"))


def _changes(record: PlanRecord, *, opened: bool) -> Block:
    before, after = unix_lines(record.previous), unix_lines(record.text)
    if not record.previous or max(len(before), len(after)) > _MOST_DIFF_LINES:
        return BLANK
    diff = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
    changed = [f"{line[0]} {line[1:]}" for line in diff if line[0] != "@" and line[1:].strip()]
    if not changed:
        return hint("The same as the version before.")
    marked = "".join(
        f'<ins class="gp-good">{escape(line)}</ins>'
        if line[0] == "+"
        else f'<del class="gp-bad">{escape(line)}</del>'
        for line in changed
    )
    heading = "Changes from the version before"
    # With no line in common it is a new plan, and the difference would only repeat it.
    related = bool({line for line in before if line.strip()} & set(after))
    html = details(
        f'<span class="gp-note">{heading}</span>', f"<pre>{marked}</pre>", opened=opened and related
    )
    return Block(html, lines(f"{heading}:", *changed))


def plan_changes(record: PlanRecord) -> str:
    return _changes(record, opened=False).text
