"""The lines in which two texts differ."""

import difflib

from ...core.text import unix_lines
from ..output.blocks import Block
from ..output.escaping import escape

_MARKED = {"+": '<ins class="gp-good">{}\n</ins>', "-": '<del class="gp-bad">{}\n</del>'}


def difference(before: str, after: str, context: int = 0) -> Block:
    diff = difflib.unified_diff(
        unix_lines(before) if before else [], unix_lines(after), n=context, lineterm=""
    )
    shown = [line for line in list(diff)[2:] if line[0] != "@" and (context or line[1:].strip())]
    changed = [f"{line[0]} {line[1:]}" for line in shown]
    html = "".join(_MARKED.get(line[0], "{}\n").format(escape(line)) for line in changed)
    return Block(f"<pre>{html}</pre>", "\n".join(changed))
