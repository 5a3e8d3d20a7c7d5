"""The kept answer is the findings, and not the sign-off after them."""

import pytest
from support.replies import call, code, say, verdict

from goalplan_magics.keep.cell import read_work_cell

FOUND = "The prices come to 60, and the dearest is half of that."
TOTAL, SAVE = "total = sum(prices)\nprint(total)", "saved = [total]"


def answer_of(cell):
    return read_work_cell(cell.source).part.answer


@pytest.fixture
def data(sheet):
    return sheet.ok("prices = [10, 20, 30]")


@pytest.mark.parametrize(
    ("replies", "answer"),
    [
        ([code(SAVE, text=FOUND), say("All steps are done.")], FOUND),
        ([code(SAVE, text=FOUND), say("Step 2: done")], FOUND),
        ([code(SAVE, text=FOUND), say(""), say("")], FOUND),
        ([call("inspect", FOUND, name="total"), code(SAVE), say("Done.")], FOUND),
        ([code(SAVE, text=FOUND), say("They are in euros.")], f"{FOUND}\n\nThey are in euros."),
        ([code(SAVE, text="I will save the total now."), say("It is 60.")], "It is 60."),
        ([code("1 / 0"), code(SAVE, text="That was my mistake, sorry."), say("Done.")], "Done."),
    ],
)
def test_in_a_plan(sheet, server, data, replies, answer):
    server.script(say("1. Total them and save it."))
    server.script(code(TOTAL, text="First I will add up all of the prices.", step=1), *replies)
    sheet.ok("%plan total them")
    assert answer_of(sheet.ok("%go --yes")) == answer


@pytest.mark.parametrize("more_code", [False, True])
def test_findings_stand_until_a_verdict_has_the_work_changed(sheet, server, data, more_code):
    server.script(code(TOTAL), say(FOUND), *[code("total += 1")] * more_code, say("It is done."))
    server.script(judge=[verdict(False), verdict(True)])
    cell = sheet.ok("%%goal --yes\nTotal the prices\n- it is right")
    assert answer_of(cell) == ("It is done." if more_code else FOUND)


def test_a_number_in_them_that_nothing_showed_is_marked(sheet, server, data):
    server.script(code(TOTAL), code(SAVE, text="The prices come to 4711 in all."), say("Done."))
    cell = sheet.ok("%ask --yes what is the total?")
    assert read_work_cell(cell.source).part.unshown == ("4711",)
