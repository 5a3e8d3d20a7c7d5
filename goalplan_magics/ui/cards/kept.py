"""What is shown when kept work runs again, is taken back, or is saved as a skill."""

import re
import unicodedata

from ...analysis.effects import Outside
from ...core.history import RunRecord
from ...core.records import GoalRecord
from ...goals.goal import Goal
from ...goals.steering import body_of
from ...variables.reports import Restored, what_is_back, what_is_not_back, what_stays
from ..blocks import (
    BLANK,
    Block,
    bar,
    box,
    difference,
    fold,
    hidden_button,
    hint,
    joined,
    note,
    python,
)
from .goal import goal_card, standing
from .work import kept_answer, query_line

_RAN = {
    "finished": "The kept code ran. No model was asked.",
    "continued": "The kept code ran. If this work went on, the rest is in a later cell.",
    "undone": "The last run from this cell was undone, and is left out. `--fresh` asks the model.",
}
_STILL_KEPT = "Its cell still keeps that code. Delete that cell, or its kept part."
SAVE_TOOLTIP = "Write this goal's words, code and checks to the project, for later notebooks"


def kept_card(replayed: RunRecord) -> Block:
    """Show a kept goal's card. It does not advise to resume: Repair is the way on."""
    return goal_card(replayed.goal, (), advise=False) if replayed.goal else BLANK


def kept_ending(replayed: RunRecord) -> Block:
    """Show how a rerun of kept work ended: its goal, its answer, and that no model was asked."""
    part = replayed.replays
    assert part
    blocks = [kept_card(replayed)]
    if part.answer and not (replayed.builds_on and replayed.builds_on.asked_model):
        record = replayed.answer
        blocks.append(kept_answer(part.answer, part.unshown, record.recheck, record.queries))
    if part.unticked:
        numbers = ", ".join(map(str, part.unticked))
        blocks.append(note(f"Unticked when it was kept, and so left out: step {numbers}."))
    if replayed.builds_on:
        words = "This work was in place already, so no code ran again. It is kept now."
    elif replayed.goal:
        words = f"Goal {standing(replayed.goal.goal)[0]}. No model was asked."
    elif replayed.answer.queries and not replayed.pieces:
        words = "The kept queries ran. No model was asked."
    elif part.ending == "continued" and not part.pieces:
        words = "This work goes on in a later cell. No model was asked."
    else:
        words = _RAN[part.ending]
    return joined(*blocks, hint(words), skill_button(replayed.goal))


def refreshed_ending(replayed: RunRecord) -> Block:
    """Show what takes the place of `kept_ending` once a Refresh has worked."""
    queries = map(query_line, replayed.answer.queries)
    return joined(
        *queries, note("Refreshed on the results of this run."), skill_button(replayed.goal)
    )


def ran_once(source: str) -> Block:
    return fold("This ran once, and is not repeated", python(source))


def restored_code(source: str) -> Block:
    heading = "The kernel has restarted, so the code that this work ran before is run again"
    return fold(heading, python(source))


def replaced_code(source: str) -> Block:
    return fold("The new work has taken the place of this kept code", python(source))


def undo_report(undone: Restored, outside: Outside, *, still_kept: bool) -> Block:
    """Say what an undo put back, and what it could not."""
    done = what_is_back(undone)
    if not undone.is_complete:
        opening = f"Only partly put back. {done}" if done else "Nothing could be put back."
        blocks = [bar(text, "warn") for text in (opening, *what_is_not_back(undone))]
    elif done:
        blocks = [bar(f"Undone. {done}", "good")]
    else:
        blocks = [note("No variable had to be put back.")]
    if done and still_kept:
        blocks.append(bar(_STILL_KEPT, "warn"))
    if stays := what_stays(outside):
        blocks.append(bar(stays, "warn") if outside.is_seen else note(stays))
    return joined(*blocks)


def keep_button(text: str = "") -> Block:
    """Offer Keep as cells. The button carries `text` for a cell that holds no kept part."""
    title = "Turn this work into plain cells, without running it"
    if text:
        return hidden_button("Keep as cells", "gp-keep gp-keep-below", value=text, title=title)
    return hidden_button("Keep as cells", "gp-keep", title=title)


def skill_button(record: GoalRecord | None) -> Block:
    """Offer Save as skill, for a goal that is satisfied."""
    if record is None or record.goal.status != "satisfied":
        return BLANK
    goal_id, name = record.goal.id, suggested_name(record.goal)
    return hidden_button(
        "Save as skill", "gp-action gp-skill", value=goal_id, name=name, title=SAVE_TOOLTIP
    )


def suggested_name(goal: Goal) -> str:
    """Make a skill's name of the goal's first words. Empty if they hold no Latin letter."""
    plain = unicodedata.normalize("NFKD", body_of(goal).intent).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]{1,15}", plain.lower())[:4])


def skill_difference(path: str, old: str, new: str) -> Block:
    """Show what saving a skill over another of its name would change."""
    said = f"{path} holds other text, and is left as it is. Choose another name, or replace it."
    changes = box("gp-difference", difference(old, new, context=2))
    return joined(bar(said, "warn"), fold("What replacing it would change", changes))
