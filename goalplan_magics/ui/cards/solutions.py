"""The solutions of an `--agree` goal that did not agree, side by side."""

from collections.abc import Sequence

from ...core.records import Solution
from ..output.blocks import BLANK, Block, lines, part
from ..output.escaping import escape, python


def solutions_block(solutions: Sequence[Solution]) -> Block:
    if not solutions:
        return BLANK
    blocks = [_solution(number, each) for number, each in enumerate(solutions, 1)]
    html = f'<div class="gp-beside">{"".join(block.html for block in blocks)}</div>'
    return Block(part(html), lines(*(block.text for block in blocks)))


def _solution(number: int, solution: Solution) -> Block:
    title, code = f"Solution {number}", "\n".join(solution.code)
    html = f"<div><strong>{title}</strong><pre>{escape(solution.values)}</pre>{python(code)}</div>"
    return Block(html, lines(f"{title}: {solution.values}", code))
