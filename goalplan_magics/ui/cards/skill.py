"""What is shown of saving a goal as a skill."""

import re
import unicodedata

from ...core.records import GoalRecord
from ...goals.goal import Goal
from ...goals.steering import body_of
from ..output.blocks import BLANK, Block, bar, details, joined, muted
from ..output.escaping import escape
from .difference import difference

SAVE_TOOLTIP = "Write this goal's words, code and checks to the project, for later notebooks"


def suggested_name(goal: Goal) -> str:
    """Make a skill's name of the goal's first words. Empty if they hold no Latin letter."""
    plain = unicodedata.normalize("NFKD", body_of(goal).intent).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]{1,15}", plain.lower())[:4])


def skill_button(record: GoalRecord | None) -> Block:
    """Hidden until the labextension shows it. It is no widget, so Run All pays nothing for it."""
    if record is None or (goal := record.goal).status != "satisfied":
        return BLANK
    return Block(
        f'<button class="gp-action gp-skill" style="display: none" value="{escape(goal.id)}" '
        f'name="{suggested_name(goal)}" title="{escape(SAVE_TOOLTIP)}">Save as skill</button>',
        "",
    )


def skill_difference(path: str, old: str, new: str) -> Block:
    said = f"{path} holds other text, and is left as it is. Choose another name, or replace it."
    changes = difference(old, new, context=2)
    inside = f'<div class="gp-difference">{changes.html}</div>'
    folded = Block(details(muted("What replacing it would change"), inside), changes.text)
    return joined(bar(said, "warn"), folded)
