"""A model's answer: its numbers that nothing showed, and whether a kept one is still true."""

import re

from ...agent.unshown_numbers import STATED
from ..output.blocks import Block, chip, details, hint, joined, lines, muted, note
from ..output.escaping import markdown

_TAG_OR_TEXT = re.compile(r"<pre\b(?s:.*?)</pre>|<[^>]*>|&#?\w+;|(?P<text>[^<&]+)")
_HEADINGS = {
    True: "The model's answer. The results are the same as when it was written:",
    None: "The model's answer, written for the earlier run:",
}
_OUT_OF_DATE = "The results have changed since the model wrote its answer."


def answer_block(text: str, unshown: tuple[str, ...] = ()) -> Block:
    if not unshown:
        return Block(markdown(text), text)

    def mark(number: re.Match[str]) -> str:
        is_unshown = number[0].split()[0] in unshown
        return f'<span class="gp-unshown">{number[0]}</span>' if is_unshown else number[0]

    html = _TAG_OR_TEXT.sub(lambda m: STATED.sub(mark, m[0]) if m["text"] else m[0], markdown(text))
    return joined(Block(html, text), note(f"No output or look showed: {'; '.join(unshown)}"))


def kept_answer(text: str, unshown: tuple[str, ...] = (), is_current: bool | None = None) -> Block:
    answer = answer_block(text, unshown)
    if is_current is False:
        advice = hint("Refresh, or `--refresh`, has it written again.")
        folded = details(f"{chip('out of date', 'warn')} {muted(_OUT_OF_DATE)}", answer.html)
        plain = lines(f"[out of date] {_OUT_OF_DATE} It said:", answer.text, advice.text)
        return Block(f'<div class="gp-bar gp-warn">{folded}{advice.html}</div>', plain)
    shown = joined(note(_HEADINGS[is_current]), answer)
    return Block(f'<div class="gp-bar gp-quiet">{shown.html}</div>', shown.text)
