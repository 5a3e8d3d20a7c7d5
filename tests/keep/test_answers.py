"""A kept answer knows when it is out of date, and which of its numbers nothing showed."""

import subprocess
import sys

import nbformat
import pytest
from support.kernel import install_kernelspec
from support.replies import call, code, say, verdict

from goalplan_magics.core.answers import unshown_numbers
from goalplan_magics.core.model import Message
from goalplan_magics.keep.cell import read_work_cell

LOAD = "import pandas as pd\nsales = pd.read_csv('sales.csv')"
WAYS = {
    "printed": [code("print(sales.amount.sum())")],
    "set": [code("total = sales.amount.sum()")],
    "queried": [call("query", sql="SELECT sum(amount) FROM SALES")],
    "read": [call("read_file", path="sales.csv")],
}


@pytest.fixture
def answered(new_sheet, server, tmp_path):
    def answer(way="printed", **options):
        (tmp_path / "sales.csv").write_text("amount\n10\n20\n")
        sheet = new_sheet(**options)
        sheet.ok(LOAD)
        server.script(*WAYS[way], say("The total is 30."))
        return sheet.ok("%ask --yes what is the total?")

    return answer


@pytest.mark.parametrize("way", WAYS)
def test_new_data_marks_the_answer_and_old_data_does_not(answered, server, tmp_path, way):
    cell = answered(way)
    requests = len(server.seen)
    for amount, is_stale in ((20, False), (21, True), (20, False)):
        (tmp_path / "sales.csv").write_text(f"amount\n10\n{amount}\n")
        cell.sheet.restart_and_run_all()
        assert ("out of date" in cell.text, "are the same" in cell.text) == (is_stale, not is_stale)
    assert len(server.seen) == requests


@pytest.mark.parametrize("by_button", [True, False])
def test_refresh_writes_it_again_from_the_new_results(answered, server, tmp_path, by_button):
    cell = answered(labextension=by_button)
    (tmp_path / "sales.csv").write_text("amount\n10\n45\n")
    server.script(say("The total is 55."))
    if by_button:
        cell.sheet.restart_and_run_all()
        cell.sheet.press("Refresh")
    else:
        cell.edit("--yes", "--yes --refresh").sheet.restart_and_run_all()
    assert "55" in server.seen[-1].last
    assert ("total is 55" in cell.source, "total is 30" in cell.source) == (True, False)
    requests = len(server.seen)
    cell.sheet.restart_and_run_all()
    assert ("are the same" in cell.text, len(server.seen)) == (True, requests)


def test_under_papermill(answered, tmp_path, monkeypatch):
    sheet = answered().sheet
    sheet.cells[0].source = f"%load_ext goalplan_magics\n{LOAD}"
    sheet.save(tmp_path / "in.ipynb")
    (tmp_path / "sales.csv").write_text("amount\n7\n")
    monkeypatch.setenv("JUPYTER_PATH", str(install_kernelspec(tmp_path).parent))
    command = [sys.executable, "-m", "papermill", "in.ipynb", "out.ipynb"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert "out of date" in str(nbformat.read(tmp_path / "out.ipynb", 4).cells[1].outputs)


def test_a_number_that_nothing_showed_is_marked_and_stays_so(sheet, server):
    server.script(code("print(0.4312)"), say("It is 43%, up from 38%."))
    cell = sheet.ok("%ask --yes what is the share?")
    for _ in range(2):
        assert cell.last.html.count('class="gp-unshown"') == 1
        assert "No output or look showed: 38\n" in cell.text
        sheet.restart_and_run_all()


@pytest.mark.parametrize(
    ("answer", "unshown"),
    [
        ("About 1,200, or 1.2k, or 1234.57.", ()),
        ("It fell by 3.5, which is 12.5% or 13 percent.", ()),
        ("1. In Q3, on the 2nd, step 9 used `head(77)`.", ()),
        ("It is 1,300, or 1234.6, or 14%.", ("1,300", "14")),
        ("It is 2.5 million.", ("2.5",)),
    ],
)
def test_rounding_and_percent_are_allowed_for(answer, unshown):
    messages = [Message("user", "1234.567 -3.5 0.125"), Message("assistant", "14 and 1,300")]
    assert unshown_numbers(answer, messages) == unshown


# The kept answer is the findings, and not the sign-off after them.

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
