"""One description gives both forms of a card, and text in it stays text."""

import pytest

from goalplan_magics.ui import blocks
from goalplan_magics.ui.markup import markdown

MARKUP = '"><img src=x onerror=alert(1)>\x1b[2J'
NODES = {
    "line": blocks.line,
    "note": blocks.note,
    "hint": lambda text: blocks.hint(f"`{text}` {text}"),
    "with_code": lambda text: blocks.with_code(f"`{text}` {text}"),
    "bar": lambda text: blocks.bar(text, "warn"),
    "row": lambda text: blocks.row(blocks.label(text, "good"), text),
    "fold": lambda text: blocks.fold(text, text),
    "head": lambda text: blocks.head(text, text, "info", text),
    "preformatted": blocks.preformatted,
    "python": blocks.python,
    "long python": lambda text: blocks.python(text * 1000),
    "prose": blocks.prose,
    "difference": lambda text: blocks.difference("", text),
}


@pytest.mark.parametrize("name", NODES)
def test_text_is_escaped_in_html_and_whole_in_plain_text(name):
    block = NODES[name](MARKUP)
    assert "<img" not in block.html
    assert "\x1b" not in block.html
    assert MARKUP in block.text


def test_an_attribute_is_escaped():
    button = blocks.element("button", "", data_x='"><b>')
    assert button.html == '<button data-x="&quot;&gt;&lt;b&gt;"></button>'


def test_a_section_of_blank_content_leaves_no_rule():
    empty = blocks.line(blocks.with_code("")), blocks.hint(""), blocks.joined(blocks.note(""))
    assert blocks.section(*empty) == blocks.BLANK


@pytest.mark.parametrize(
    ("text", "formulas"),
    [
        ("$r_{xy}$ and \\(a_1 * b_1\\)", 2),
        ("$$\n\\frac{a}{b}\n$$", 1),
        ("$5 and $10, or US$5-US$10", 0),
        ("`$a$`", 0),
        ("$\\href{javascript:alert(1)}{x}$", 0),
    ],
)
def test_formulas_are_typeset_and_prices_and_links_are_not(text, formulas):
    assert markdown(text).count("mathjax_process") == formulas
