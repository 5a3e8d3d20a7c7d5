"""The stored format of a kept cell."""

import ast
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from IPython.core.inputtransformer2 import TransformerManager
from support.formatters import FORMATTERS, as_script
from support.replies import code, say

from goalplan_magics.core.errors import GoalPlanError
from goalplan_magics.core.work import KeptPart, KeptWarning, Piece
from goalplan_magics.keep.cell import read_work_cell
from goalplan_magics.keep.kept_format import read_cell_text, write_cell
from goalplan_magics.magic_names import VALUE_FLAGS
from goalplan_magics.magics.extension import GoalPlanMagics

FIXTURE = Path(__file__).parents[1] / "fixtures" / "kept-format-1.ipynb"
OUTLINES = json.loads(
    (Path(__file__).parents[2] / "labextension/test/kept-cells.json").read_bytes()
)
VALUES = "order, total, doubled, text, gp.get_pending_plan(gp.current_scope())"
EXPECTED = (["go", "paused", "user", "resumed"], 6, 12, "\n# goalplan: answer\n")
TRICKS = ["# goalplan: code", "goalplan: answer", "#", " ", "\n", "x = 1", "'''", "\t", "é", "%%go"]
text = st.lists(st.sampled_from(TRICKS), max_size=8).map(lambda parts: f"a\n{''.join(parts)}z")
wild = st.lists(st.sampled_from([*TRICKS, "\r", "\x0c", "\u2028", "\0"]), max_size=8).map("".join)


@given(st.lists(text, max_size=3), text, text)
def test_code_and_words_come_back_as_they_were(strings, words, plan):
    codes = [f'x = """{each}"""' for each in strings]
    checks = tuple(f'assert """{each}"""' for each in strings)
    words, plan = (re.sub(r"[ \t]+\n", "\n", each) for each in (words, plan))
    part = KeptPart("3fa2c1", pieces=tuple(map(Piece, codes)), checks=checks)
    assert read_cell_text(write_cell("goal", words, part)) == (words, part)
    part = KeptPart("3fa2c1", ("9b1c22",), (2, 3), plan)
    assert read_cell_text(write_cell("plan", "", part)) == ("", part)


@given(wild, wild, wild, wild)
def test_no_words_become_code(line, task, step, answer):
    pieces = (Piece("pass", f"1. {step}"), Piece(warning=KeptWarning("secret", "Mind:", answer)))
    part = KeptPart("3fa2c1", task=task, pieces=(*pieces, Piece(once=f"a{task}")), answer=answer)
    written = write_cell(f"ask {line}", task, part)
    assert [line for line in written.splitlines() if not line.startswith("#")] == ["pass"]
    assert ast.unparse(ast.parse(written)) == "pass"
    assert [piece.code for piece in read_cell_text(written)[1].pieces] == ["pass", "", ""]


def outline_of(source):
    try:
        cell = read_work_cell(source)
    except GoalPlanError:
        return None
    if not (cell and (part := cell.part)):
        return None
    return {
        "magic": cell.magic.lstrip("%"),
        "codeLines": sum(len(piece.code.splitlines()) for piece in part.pieces),
        "warnings": sum(bool(piece.warning) for piece in part.pieces) + len(part.caveats),
        "ending": part.ending,
        "planIds": list(part.plan_ids),
    }


@pytest.mark.parametrize("case", OUTLINES.values(), ids=OUTLINES)
def test_python_finds_the_outline_that_the_labextension_must_find(case):
    source = case["words"] + case["kept"]
    assert outline_of(source) == case["outline"]
    if case["outline"]:
        without_kept, cell = read_work_cell(case["words"]), read_work_cell(source)
        assert cell.words.rstrip() == without_kept.words.rstrip()


def test_a_notebook_of_format_1_runs_with_no_model_and_comes_out_in_format_2(sheet, server):
    """The fixture is what a release wrote. It is never regenerated."""
    cells = [sheet.add(cell.source) for cell in nbformat.read(FIXTURE, 4).cells]
    for _ in range(2):
        sheet.restart_and_run_all()
        assert sheet.kernel.value(VALUES) == (*EXPECTED, None)
    kept = [cell.source for cell in cells if "goalplan: kept" in cell.source]
    assert all(source.startswith("# goalplan: ") and ast.parse(source) for source in kept)
    assert (len(kept) > 3, server.seen) == (True, [])


def test_every_flag_with_a_value_is_known_to_the_reader_of_a_cell():
    """Else its value is read as the first word of the task."""
    help_text = inspect.getsource(GoalPlanMagics)
    assert set(re.findall(r"--([a-z-]+) (?:N|A,B|\d)\b", help_text)) <= set(VALUE_FLAGS)


# A kept cell is Python that anyone can run, lint and format.

GOAL = "%%goal --yes\nFind the  'mean' of `rows`   \nassert mean==statistics.mean( rows )"
PIECE = (
    "import os,json\nmean=statistics.mean( rows );text='''\n# goalplan: answer\n'''\n"
    "print(json.dumps(mean),os.sep)"
)
PLAIN_VALUES = "mean, text, double"
PLAIN_EXPECTED = (2, "\n# goalplan: answer\n", 4)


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
        command = [sys.executable, "-S", "-c", f"{text}\nprint(ascii(({PLAIN_VALUES})))"]
        return subprocess.run(command, capture_output=True, text=True)

    assert run(script).stdout.splitlines()[-1] == ascii(PLAIN_EXPECTED)
    assert "AssertionError" in run(script.replace("[1, 2, 3]", "[5]")).stderr


@pytest.mark.parametrize("formatter", FORMATTERS)
def test_a_formatter_has_not_edited_the_words(finished, server, formatter):
    requests, sources = len(server.seen), formatter([cell.source for cell in finished.cells])
    assert "import statistics" in sources[0]  # which only kept code uses
    for cell, source in zip(finished.cells, sources, strict=True):
        cell.source = source
    finished.restart_and_run_all()
    assert (finished.kernel.value(PLAIN_VALUES), len(server.seen)) == (PLAIN_EXPECTED, requests)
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
    assert (finished.kernel.value(PLAIN_VALUES), cell.source) == (PLAIN_EXPECTED, merged)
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
