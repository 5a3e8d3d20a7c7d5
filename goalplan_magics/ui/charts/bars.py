"""Bars and tables. Kinds of bar differ in fill and outline, so colour only repeats them.

The SVG holds shapes alone, and every label is HTML. Jupyter strips SVG from a notebook that is
not trusted and keeps the text inside it, so each bar's `desc` holds the same bar in characters.
"""

from collections.abc import Sequence
from typing import Literal

from ..output.blocks import stylesheet
from ..output.escaping import escape

Kind = Literal["cached", "fresh", "unknown", "plain"]
Stack = Sequence[tuple[Kind, float]]

_BLUE, _ORANGE = "var(--gpc-cached,#1976d2)", "var(--gpc-fresh,#f57c00)"  # see charts.css
_GREY = "var(--gpc-plain,#757575)"
_PAINT: dict[Kind, str] = {
    "cached": f"fill:{_BLUE};fill-opacity:.15;stroke:{_BLUE}",
    "fresh": f"fill:{_ORANGE};stroke:{_ORANGE}",
    "unknown": f"fill:none;stroke:{_GREY};stroke-dasharray:3 2",
    "plain": f"fill:{_GREY};stroke:{_GREY}",
}
_GLYPHS: dict[Kind, str] = {"cached": "░", "fresh": "█", "unknown": "·", "plain": "█"}
_MEANINGS: dict[Kind, str] = {
    "cached": "read from cache",
    "fresh": "processed afresh",
    "unknown": "cache use not reported",
}
_TEXT_WIDTH = 20
_COLUMN_HEIGHT = 80


def figure(html: str) -> str:
    return stylesheet("charts.css") + f'<div class="gpc">{html}</div>'


def remark(text: str) -> str:
    return text and f'<div class="gpc-note">{escape(text)}</div>'


def text_bar(stack: Stack, most: float, width: int = _TEXT_WIDTH) -> str:
    return "".join(
        _GLYPHS[kind] * max(round(width * size / most), 1) for kind, size in stack if size
    )


def svg_bar(stack: Stack, most: float, label: str, characters: int = _TEXT_WIDTH) -> str:
    shapes, x = "", 0.0
    for kind, size in stack:
        if size:
            width = 100 * size / most
            shapes += _rect(kind, f'x="{x:.2f}%" y="1" width="{width:.2f}%" height="12"')
            x += width
    return _svg('width="100%" height="14"', label, text_bar(stack, most, characters), shapes)


def svg_columns(stacks: Sequence[Stack], most: float, label: str) -> str:
    shapes, step = "", 100 / len(stacks)
    for index, stack in enumerate(stacks):
        across, y = f'x="{index * step:.2f}%" width="{0.6 * step:.2f}%"', float(_COLUMN_HEIGHT)
        for kind, size in stack:
            if size:
                y -= (height := _COLUMN_HEIGHT * size / most)
                shapes += _rect(kind, f'{across} y="{y:.1f}" height="{height:.1f}"')
    return _svg(f'width="100%" height="{_COLUMN_HEIGHT}"', label, "", shapes)


def legend(kinds: Sequence[Kind]) -> tuple[str, str]:
    """As HTML and as text."""
    size = 'width="18" height="11"'
    keys = (f"{_svg(size, '', _GLYPHS[k], _rect(k, size))} {_MEANINGS[k]}" for k in kinds)
    text = "   ".join(f"{_GLYPHS[kind]} {_MEANINGS[kind]}" for kind in kinds)
    return f'<div class="gpc-note">{" &emsp; ".join(keys)}</div>', text


def cell(html: str, classes: str = "", *, tag: str = "td", span: int = 1) -> str:
    attributes = (classes and f' class="{classes}"') + f' colspan="{span}"' * (span > 1)
    return f"<{tag}{attributes}>{html}</{tag}>"


def table(head: Sequence[Sequence[str]], body: Sequence[Sequence[str]]) -> str:
    top, rest = ("".join(f"<tr>{''.join(row)}</tr>" for row in rows) for rows in (head, body))
    return f"<table><thead>{top}</thead><tbody>{rest}</tbody></table>"


def text_table(rows: Sequence[Sequence[str]], left: Sequence[int]) -> str:
    """Columns are aligned right, but for those in `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            (text.ljust if n in left else text.rjust)(widths[n]) for n, text in enumerate(row)
        ).rstrip()
        for row in rows
    )


def number(value: float | None, form: str = ",.0f") -> str:
    return "–" if value is None else format(value, form)


def _rect(kind: Kind, place: str) -> str:
    return f'<rect {place} style="{_PAINT[kind]}"/>'


def _svg(size: str, label: str, in_characters: str, shapes: str) -> str:
    role = f'role="img" aria-label="{escape(label)}"' if label else 'aria-hidden="true"'
    return f"<svg {size} {role}><desc>{in_characters}</desc>{shapes}</svg>"
