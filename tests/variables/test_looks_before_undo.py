"""A look between some work and its undo leaves no warning, and a use of its values does."""

import pytest
from support.replies import code, say
from support.sheet import Sheet

START = """\
import pandas as pd
df, seen = pd.DataFrame({"p": [1.0, None]}), []
def show(table): print(table.head())
def clean(table): table.dropna(inplace=True)
"""


def warns(kernel, server, between):
    sheet = Sheet(kernel, labextension=True)
    sheet.ok(START)
    server.script(code("df.dropna(inplace=True); made = df * 2"), say("Done."))
    goal = sheet.ok("%%goal --yes --checks-only\nClean it\nassert len(df) == 1")
    sheet.ok(between)
    sheet.ok("%goalplan undo --yes")
    assert "dropna" not in "".join(goal.code)
    return "values may differ" in goal.source


@pytest.mark.parametrize(
    "look", ["print(df)", "display(made.describe())\ndf.sample(1)", "show(df)\n%time show(made)"]
)
def test_a_look_leaves_no_warning(kernel, server, look):
    assert not warns(kernel, server, look)


@pytest.mark.parametrize(
    "use", ["n = len(df)", "seen.append(len(df))", "clean(df)", "df.to_csv('out.csv')"]
)
def test_a_use_is_flagged(kernel, server, use):
    assert warns(kernel, server, use)


def test_an_answer_that_only_printed_leaves_no_warning(kernel, server):
    server.script(code("x = 2"), say("Done."), code("print(x)"), say("It is 2."))
    sheet = Sheet(kernel, labextension=True)
    sheet.ok("x = 1")
    goal = sheet.ok("%%goal --yes --checks-only\nSet it\nassert x == 2")
    sheet.ok("%ask --yes what is x?")
    sheet.ok("%goalplan undo")
    assert (kernel.value("x"), "values may differ" in goal.source) == (1, False)
