"""Putting back into a corrected cell what the model was not shown of it."""

from ...core.text import Mask, Span, unix_lines
from ...goals.hidden_checks import PLACEHOLDER


def restored(corrected: str, cell: str, hidden: list[Span], mask: Mask) -> str:
    """`hidden` are the stretches of `cell` that the model saw as `PLACEHOLDER`."""
    # A line that the model only copied gets its secret back.
    originals = {mask(line): line for line in unix_lines(cell)}
    lines = [originals.get(line, line) for line in corrected.strip("\n").split("\n")]
    first, *rest = "\n".join(lines).split(PLACEHOLDER)
    if len(rest) == len(hidden) and all(not after.partition("\n")[0].strip() for after in rest):
        parts = (cell[start:end] + after for (start, end), after in zip(hidden, rest, strict=True))
        return first + "".join(parts)
    return _inserted(lines, cell, hidden) if hidden else "\n".join(lines)


def _inserted(lines: list[str], cell: str, hidden: list[Span]) -> str:
    """The model dropped a placeholder. Each check goes above the line that followed it, or last."""
    lines = [line for line in lines if not line.lstrip().startswith(PLACEHOLDER)]
    at = 0
    for start, end in hidden:
        later = (line for line in unix_lines(cell[end:])[1:] if line.strip())
        at = next((lines.index(line, at) for line in later if line in lines[at:]), len(lines))
        lines.insert(at, cell[cell.rfind("\n", 0, start) + 1 : end])
        at += 1
    return "\n".join(lines)
