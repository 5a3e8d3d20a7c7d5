"""The stored format, and `python -m goalplan_magics export`."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalplan_magics.core.errors import GoalPlanError
from goalplan_magics.core.work import KeptPart, KeptWarning, Piece
from goalplan_magics.keep.cell import read_work_cell
from goalplan_magics.keep.kept_format import read_cell_text, write_cell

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


def export(*arguments):
    command = [sys.executable, "-m", "goalplan_magics", "export", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_file_is_exported_as_plain_cells(sheet, tmp_path):
    notebook = nbformat.read(FIXTURE, 4)
    notebook.cells[1].metadata.tags = ["parameters"]
    notebook.cells += map(nbformat.v4.new_code_cell, ["%%goal\nNever ran", "# x = ("])
    nbformat.write(notebook, tmp_path / "in.ipynb")
    done = export(tmp_path / "in.ipynb", tmp_path / "out.ipynb")
    assert f"no work is kept in cell {len(notebook.cells) - 1}" in done.stdout

    plain = nbformat.read(tmp_path / "out.ipynb", 4)
    nbformat.validate(plain)
    assert plain.cells[0].metadata.tags == ["parameters"]
    words = "\n".join(cell.source for cell in plain.cells if cell.cell_type == "markdown")
    for said in ("## add them up", "### Step 1. Total", "The total is 6.", "Never ran"):
        assert words.count(said) == 1
    for cell in plain.cells:
        if cell.cell_type == "code":
            assert not cell.source.startswith("%")
            sheet.ok(cell.source)
    assert sheet.kernel.value(VALUES)[:-1] == EXPECTED


@pytest.mark.parametrize(
    ("content", "target", "words"),
    [
        (None, "out.ipynb", "Cannot read"),
        ("[1]", "out.ipynb", "is not a notebook"),
        ("{}", "out.ipynb", "is not a notebook"),
        (FIXTURE.read_text("utf-8").replace("plan: answer", "plan: a"), "out.ipynb", "Cell 4 of"),
        (FIXTURE.read_text("utf-8"), "in.ipynb", "Choose another name"),
        (FIXTURE.read_text("utf-8"), "taken.ipynb", "Add --force"),
    ],
    ids=["missing", "a list", "empty", "damaged", "itself", "taken"],
)
def test_what_cannot_be_exported_is_refused_in_a_line_or_two(tmp_path, content, target, words):
    (tmp_path / "taken.ipynb").write_text("mine")
    if content:
        (tmp_path / "in.ipynb").write_text(content, encoding="utf-8")
    done = export(tmp_path / "in.ipynb", tmp_path / target)
    assert (done.returncode, words in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert not (tmp_path / "out.ipynb").exists()
