"""The text of kept and exported cells."""

import inspect
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from goalplan_magics.keep.export import Unlinker
from goalplan_magics.keep.plain_cells import escape_markdown
from goalplan_magics.magic_names import VALUE_FLAGS
from goalplan_magics.magics.extension import GoalPlanMagics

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


@pytest.mark.parametrize(
    ("cell", "left"),
    [
        ("%%goal\nDo it", ""),
        ("%plan what's this?", ""),
        ("%plan?", ""),
        ("# ask\n%go --yes", ""),
        ("%pip install goalplan-magics", ""),
        ("x = 1\n%goalplan\n%time y = 2", "x = 1\n%time y = 2"),
        ("text = '''\n%go\n'''", "text = '''\n%go\n'''"),
        ("import os, goalplan_magics", "import os"),
        ("import goalplan_magics as gp; x = 1", "x = 1"),
        ("from goalplan_magics import ledger\nr = ledger()\n%time 1\nprint(r)", "%time 1"),
        ("from goalplan_magics import Goal\nGoal = 1\nprint(Goal)", "Goal = 1\nprint(Goal)"),
        ("get_ipython().run_line_magic('go', '')\nx = 1", "x = 1"),
        ("%%time\nx = 1", "%%time\nx = 1"),
        ("%gold", "%gold"),
        ("x = (", ""),
    ],
)
def test_our_magics_and_imports_are_taken_out(cell, left):
    assert Unlinker()(cell) == left


def test_every_flag_with_a_value_is_known_to_the_reader_of_a_cell():
    """Else its value is read as the first word of the task."""
    help_text = inspect.getsource(GoalPlanMagics)
    assert set(re.findall(r"--([a-z-]+) (?:N|A,B|\d)\b", help_text)) <= set(VALUE_FLAGS)
