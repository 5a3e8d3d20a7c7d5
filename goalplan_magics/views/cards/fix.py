"""A corrected cell, as a difference from the one that failed."""

import html
import json

from ...core.agent.asking import Correction
from ...kernel.look.failures import FailedCell
from ..output.blocks import BLANK, Block, bar, card, details, hint, lines, muted
from ..output.escaping import python
from .difference import difference

_CONTEXT_LINES = 3


def fix_card(failed: FailedCell, correction: Correction) -> Block:
    if not correction.cell:
        return hint("The model gave no corrected cell. `%fix` with more words asks again.")
    if correction.cell.strip() == failed.source.strip():
        return hint("The model left your cell as it was. `%fix` with more words asks again.")
    changes = difference(failed.source.rstrip(), correction.cell, _CONTEXT_LINES)
    warning = BLANK
    if correction.problem:
        warning = bar(f"{correction.problem} Make the change by hand.", "warn")
    whole = details(muted("The whole cell, to copy"), python(correction.cell))
    button = "" if correction.problem else _replace_button(failed, correction.cell)
    body = changes.html + warning.html + whole + button
    return Block(
        card("Corrected cell", "not run", "info", "", body),
        lines("Corrected cell (not run):", changes.text, warning.text),
    )


def _replace_button(failed: FailedCell, text: str) -> str:
    """Hidden until the labextension shows it, as nothing else can write to another cell."""
    value = json.dumps({"cell": failed.cell_id, "was": failed.source, "text": text})
    return (
        f'<button class="gp-replace" style="display: none" value="{html.escape(value)}" '
        'title="Put this in place of the failed cell, without running it">Replace my cell</button>'
    )
