"""A kept cell is Python that anyone can run, lint and format."""

import subprocess
import sys

import pytest
from IPython.core.inputtransformer2 import TransformerManager
from support.formatters import FORMATTERS, as_script
from support.replies import code, say

GOAL = "%%goal --yes\nFind the  'mean' of `rows`   \nassert mean==statistics.mean( rows )"
PIECE = (
    "import os,json\nmean=statistics.mean( rows );text='''\n# goalplan: answer\n'''\n"
    "print(json.dumps(mean),os.sep)"
)
VALUES = "mean, text, double"
EXPECTED = (2, "\n# goalplan: answer\n", 4)


@pytest.fixture
def finished(sheet, server):
    sheet.ok("import statistics\nrows = [1, 2, 3]")
    server.script(code(PIECE), say("It is 2.\r# fmt: off\u2028raise SystemExit\n%%\n!ls"))
    sheet.ok(GOAL)
    server.script(say("1. Double it.\n\nDone when:\n```python\nassert double==4\n```"))
    sheet.ok("%plan double the mean")
    server.script(code("double=mean*2", step=1), say("Doubled."))
    sheet.ok("%go --yes")
    return sheet


def test_python_alone_runs_it_with_its_checks(finished, tmp_path):
    script = as_script([cell.source for cell in finished.cells])

    def run(text):
        command = [sys.executable, "-S", "-c", f"{text}\nprint(ascii(({VALUES})))"]
        return subprocess.run(command, capture_output=True, text=True)

    assert run(script).stdout.splitlines()[-1] == ascii(EXPECTED)
    assert "AssertionError" in run(script.replace("[1, 2, 3]", "[5]")).stderr


@pytest.mark.parametrize("formatter", FORMATTERS)
def test_a_formatter_has_not_edited_the_words(finished, server, formatter):
    requests, sources = len(server.seen), formatter([cell.source for cell in finished.cells])
    assert "import statistics" in sources[0]  # which only kept code uses
    for cell, source in zip(finished.cells, sources, strict=True):
        cell.source = source
    finished.restart_and_run_all()
    assert (finished.kernel.value(VALUES), len(server.seen)) == (EXPECTED, requests)
    assert "The results are the same" in finished.cells[1].text
    assert [cell.source for cell in finished.cells] == sources


def test_a_cell_that_is_split_anywhere_runs_as_its_python_or_names_a_line(sheet, server):
    server.script(code("x = 1", "y = x + 1"), say("Set."))
    lines = sheet.ok("%%goal --yes\nSet y\nassert y == 2").source.split("\n")
    requests = len(server.seen)
    for at in range(1, len(lines)):
        sheet.restart()
        top, bottom = (sheet.add("\n".join(half)).run() for half in (lines[:at], lines[at:]))
        assert bottom.last.status == "ok", bottom.text
        assert top.last.status == "ok" or "line" in top.text or "--fresh" in top.text, top.text
        assert sheet.kernel.value("x, y") == (1, 2)
        assert [top.source, bottom.source] == ["\n".join(lines[:at]), "\n".join(lines[at:])]
    assert len(server.seen) == requests


def test_merged_cells_run_as_the_python_that_they_are(finished, server):
    requests, merged = len(server.seen), "\n\n".join(cell.source for cell in finished.cells[1:])
    finished.restart()
    finished.cells[0].ok()
    cell = finished.ok(merged)
    assert "runs as plain Python" in cell.text
    assert (finished.kernel.value(VALUES), cell.source) == (EXPECTED, merged)
    assert len(server.seen) == requests


def test_a_merge_conflict_names_its_line(sheet, server):
    server.script(code("x = 1"), say("Set."))
    cell = sheet.ok("%%goal --yes\nSet x\nassert x")
    conflict = cell.edit("x = 1", "<<<<<<< HEAD\nx = 1\n=======\nx = 2\n>>>>>>> theirs").source
    assert "line 4" in cell.fails().text
    assert (cell.source, len(server.agent_requests)) == (conflict, 2)


@pytest.mark.parametrize(
    "piece",
    [
        "%time x = 5",
        "found = !echo 5\nx = int(found[0])",
        "import asyncio\nx = await asyncio.sleep(0, 5)",
        "%%time\nx = 5",
        "%%capture\nx = 5",
    ],
)
def test_code_that_needs_ipython_runs_there_without_the_extension(sheet, server, piece):
    if "= !" in TransformerManager().transform_cell(piece):
        pytest.skip("IPython 7 cannot read this line on Python 3.12 or later")
    server.script(code(piece), say("Set."))
    cell = sheet.ok("%%goal --yes\nSet x\nassert x == 5")
    sheet.restart()
    sheet.kernel.ok("%unload_ext goalplan_magics")
    assert "Kept" not in sheet.kernel.ok(cell.source).text
    assert sheet.kernel.value("x") == 5
