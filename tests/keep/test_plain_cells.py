"""The words of a user or a model, as Markdown in which nothing is active."""

import re

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from goalplan_magics.keep.plain_cells import escape_markdown

PERMISSIVE = MarkdownIt("commonmark").enable("table")
TRICKS = ["<img src=x>", "![a](b)", "[a](b)", "`", "``", "```", "~~~", "\\", "\n", "    ", "|"]
TRICKS += ["- ", "> ", "$", "a", "\n|-|-|\n", "\n```\n"]


@given(st.lists(st.sampled_from(TRICKS), max_size=14).map("".join))
def test_no_text_becomes_an_image_a_link_or_maths(text):
    html = PERMISSIVE.render(escape_markdown(text))
    assert not re.search("<img|<a ", html)
    prose = re.sub(r"<code.*?</code>", "", html, flags=re.DOTALL)
    assert "$" not in prose.replace("<span>$</span>", "")


def test_ordinary_markdown_keeps_its_form():
    text = "1. Sum `df['a'] < 3` by **month**.\n2. Plot it."
    assert escape_markdown(text) == text
