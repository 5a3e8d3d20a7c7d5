"""What is said of kept work, and of taking it back."""

import html

from ..undo.restore import Restored
from ..undo.wording import OUTSIDE, what_is_back, what_is_not_back
from .blocks import Block, bar, details, joined, lines, muted, note
from .safe import markdown, python


def keep_button(text: str = "") -> Block:
    """Hidden until the labextension shows it. `text` is for a cell that holds no kept part."""
    carried = f' gp-keep-below" value="{html.escape(text)}' if text else ""
    return Block(
        f'<button class="gp-keep{carried}" style="display: none" '
        'title="Turn this work into plain cells, without running it">Keep as cells</button>',
        "",
    )


def earlier_answer(text: str) -> Block:
    heading = "The model's answer, written for the earlier run:"
    return Block(
        f'<div class="gp-bar gp-quiet">{note(heading).html}{markdown(text)}</div>',
        lines(heading, text),
    )


def replaced_code(code: str) -> Block:
    heading = "This kept code did not run, and the new work has taken its place"
    return Block(details(muted(heading), python(code)), lines(f"{heading}:", code))


def undo_report(undone: Restored, *, still_kept: bool) -> Block:
    done = what_is_back(undone)
    blocks = [bar(f"Undone. {done}", "good") if done else note("No variable had to be put back.")]
    if undone.not_restored:
        blocks.append(bar(what_is_not_back(undone), "warn"))
    if done and still_kept:
        again = (
            "Its cell still keeps that code, and would run it again. Delete the kept part there."
        )
        blocks.append(bar(again, "warn"))
    return joined(*blocks, note(OUTSIDE))
