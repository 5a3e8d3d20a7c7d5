"""A look, as one line that opens to what the model was sent."""

from ...core.events import Looked
from ...core.text import one_line
from ..output.blocks import Block, chip, details, muted
from ..output.escaping import escape

_LINE_CHARS = 90


def look_line(event: Looked) -> Block:
    who = "judge " * (event.channel == "judge")
    word, whole = who + ("looked" if event.ok else "no look"), str(event.look)
    line, why = one_line(whole, _LINE_CHARS), "" if event.ok else one_line(event.told, 160)
    inside = f"{whole}\n\n{event.told}" if line != whole else event.told
    summary = f"{chip(word, 'quiet')} <code>{escape(line)}</code> {muted(why)}"
    html = details(summary, f'<pre class="gp-unwrapped">{escape(inside)}</pre>')
    return Block(f'<div class="gp-look">{html}</div>', f"[{word}] {line} {why}".rstrip())
