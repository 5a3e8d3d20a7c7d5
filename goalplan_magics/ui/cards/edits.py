"""Proposed changes to cells, to checks and to the conventions, as differences."""

import html
import json
import os
from dataclasses import asdict

from ...core.events import ChecksProposed, EditsProposed
from ...core.text import head_and_tail
from ...core.workspace import Addition, CellEdit
from ..output.blocks import BLANK, Block, bar, card, details, lines, muted, part
from ..output.escaping import escape, python, with_code
from .difference import difference

_CONTEXT_LINES = 3
_REASON_CHARS = 1500


def edits_card(event: EditsProposed) -> Block:
    """labextension/src/edits.ts adds the buttons."""
    blocks = [_edit(edit) for edit in event.edits]
    data = {
        "id": os.urandom(6).hex(),
        "failed": event.failed_cell,
        "edits": [asdict(edit) for edit in event.edits],
    }
    body = "".join(block.html for block in blocks)
    element = f'<gp-edits data-proposal="{html.escape(json.dumps(data))}">{body}</gp-edits>'
    return Block(
        card("Proposed changes", "not run", "info", "", element),
        lines("Proposed changes (not run):", *(block.text for block in blocks)),
    )


def _edit(edit: CellEdit) -> Block:
    title = f"Cell {edit.number}"
    if edit.after is not None:
        place = f"below cell {edit.number}" if edit.number else "at the top"
        title = f"A new {edit.kind} cell, {place}"
    changes = difference(edit.was.rstrip(), edit.text.rstrip(), _CONTEXT_LINES)
    warning = bar(f"{edit.problem} Make the change by hand.", "warn") if edit.problem else BLANK
    text = python(edit.text) if edit.kind == "code" else f"<pre>{escape(edit.text)}</pre>"
    whole = details(muted("The whole cell, to copy"), text)
    inside = f'<strong>{title}</strong><div class="gp-difference">{changes.html}</div>'
    return Block(
        part(f'<div class="gp-edit">{inside}{warning.html}{whole}</div>'),
        lines(f"{title}:", changes.text, warning.text),
    )


def checks_card(event: ChecksProposed) -> Block:
    """The whole list, so that a yes covers no check that the user has not seen."""
    before, after = "\n".join(event.before), "\n".join(event.after)
    changes = difference(before, after, context=len(before) + len(after))
    reason = head_and_tail(event.reason, _REASON_CHARS)
    body = f'<div class="gp-text">{with_code(reason)}</div>'
    body += f'<div class="gp-difference">{changes.html}</div>'
    return Block(
        card("Other checks", "proposed", "info", "", body),
        lines(f"The agent proposes other checks: {reason}", changes.text),
    )


def line_card(addition: Addition) -> Block:
    after = lines(addition.before, addition.line)
    changes = difference(addition.before, after, _CONTEXT_LINES)
    where = addition.path if addition.before else f"{addition.path} (its first line)"
    body = f'<div class="gp-text"><code>{escape(where)}</code></div>'
    body += f'<div class="gp-difference">{changes.html}</div>'
    return Block(
        card("A line to remember", "proposed", "info", "", body),
        lines(f"The agent proposes a line for {where}:", changes.text),
    )
