"""What is said of kept work, and of taking it back."""

import html
import re
import unicodedata

from ...analysis.effects import Outside
from ...core.history import RunRecord
from ...core.records import GoalRecord
from ...goals.goal import Goal
from ...goals.steering import body_of
from ...variables.reports import Restored, what_is_back, what_is_not_back, what_stays
from ..blocks import BLANK, Block, bar, details, hint, joined, lines, muted, note
from ..markup import escape, python
from .goal import goal_card, standing
from .work import difference, kept_answer, query_line

_RAN = {
    "finished": "The kept code ran. No model was asked.",
    "continued": "The kept code ran. This work goes on in a later cell.",
    "undone": "The last run from this cell was undone, and is left out. `--fresh` asks the model.",
}
_STILL_KEPT = "Its cell still keeps that code. Delete that cell, or its kept part."


def keep_button(text: str = "") -> Block:
    """Hidden until the labextension shows it. `text` is for a cell that holds no kept part."""
    carried = f' gp-keep-below" value="{html.escape(text)}' if text else ""
    return Block(
        f'<button class="gp-keep{carried}" style="display: none" '
        'title="Turn this work into plain cells, without running it">Keep as cells</button>',
        "",
    )


def kept_card(replayed: RunRecord) -> Block:
    """With no advice to resume: Repair is the way on from kept work."""
    return goal_card(replayed.goal, (), advise=False) if replayed.goal else BLANK


def kept_ending(replayed: RunRecord) -> Block:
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
    """What takes the place of `kept_ending` once a Refresh has worked."""
    queries = map(query_line, replayed.answer.queries)
    return joined(
        *queries, note("Refreshed on the results of this run."), skill_button(replayed.goal)
    )


def ran_once(code: str) -> Block:
    heading = "This ran once, and is not repeated"
    return Block(details(muted(heading), python(code)), lines(f"{heading}:", code))


def restored_code(code: str) -> Block:
    heading = "The kernel has restarted, so the code that this work ran before is run again"
    return Block(details(muted(heading), python(code)), lines(f"{heading}:", code))


def replaced_code(code: str) -> Block:
    heading = "This kept code did not run, and the new work has taken its place"
    return Block(details(muted(heading), python(code)), lines(f"{heading}:", code))


def undo_report(undone: Restored, outside: Outside, *, still_kept: bool) -> Block:
    done = what_is_back(undone)
    if not undone.is_complete:
        opening = f"Only partly put back. {done}" if done else "Nothing could be put back."
        blocks = [bar(text, "warn") for text in (opening, *what_is_not_back(undone))]
    elif done:
        blocks = [bar(f"Undone. {done}", "good")]
    else:
        blocks = [note("No variable had to be put back.")]
    if done and still_kept:
        again = _STILL_KEPT
        blocks.append(bar(again, "warn"))
    if stays := what_stays(outside):
        blocks.append(bar(stays, "warn") if outside.is_seen else note(stays))
    return joined(*blocks)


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
