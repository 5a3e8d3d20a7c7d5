"""Kept cells that releases wrote, with a scripted model. They are never regenerated.

Release cd47280 wrote those of format 1, and 2ca22c4 those of format 2. Format 3 has new cells,
and then those of format 2 as it writes them.
"""

import re
from dataclasses import fields
from pathlib import Path

import nbformat
import pytest

from goalplan_magics.core.work import Basis, KeptPart
from goalplan_magics.keep.cell import read_work_cell
from goalplan_magics.keep.export import convert_file

FIXTURE = Path(__file__).parents[1] / "fixtures" / "kept-format-1-every-section.ipynb"
NAMES = "count, total, doubled, text, truth, order, half, 'undone' in globals()"
VALUES = (3, 6, 12, "\n# goalplan: answer\n", [0, 0], ["a", "b", "c"], 1, False)
SHOWN = {
    "%%ask": ["There are **3**"],
    "%%plan why": ["Because it is a total."],
    "%%plan and double": ["[unticked] 2. Plot them."],
    "%%go ": ["The total is 6.", "left out: step 2", "checks pass"],
    "%%goal --yes --protect": ["put back", "stopped part-way", "A secret", "judged when kept"],
    "%%goal --yes\nImprove": ["The run changed", "with caveats"],
    "%goal resume": ["keep the order", "Spelt.", "Goal satisfied"],
    "%%goal --yes\nSet undone": ["was undone"],
    "%%plan what comes next": ["[unticked] 2. Leap."],
}

FORMAT_2 = FIXTURE.with_name("kept-format-2.ipynb")
SOURCES = [cell.source for cell in nbformat.read(FORMAT_2, 4).cells]
KEPT = [source for source in SOURCES if source.startswith("# goalplan: ")]
FORMAT_3 = [c.source for c in nbformat.read(FIXTURE.with_name("kept-format-3.ipynb"), 4).cells]
VARIABLES = {
    "late": 2,
    "count": 3,
    "total": 6,
    "doubled": 12,
    "text": "\n# goalplan: answer\n",
    "waited": 7,
    "captured.stdout": "hi\n",
    "magic": [],
    "prices": [1, 2, 3],
    "mean": 2,
    "key": "[secret]",
    "sent": [],
    "has_receipt": False,
    "truth": [0, 0],
    "second": 2,
    "order": ["a", "b", "c"],
    "tries": 2,
    "runs": 2,
    "log": ["new"],
    "part": 2,
    "half": 1,
    "edited": 2,
    "'undone' in globals()": False,
}
SESSION = "gp.app.session.session_for(gp.current_scope())"


def source_with(words):
    return next(source for source in KEPT if words in source)


def part_with(words):
    return read_work_cell(source_with(words)).part


def test_every_section_runs_with_no_request_and_again_as_plain_python(sheet, server):
    sources = [cell.source for cell in nbformat.read(FIXTURE, 4).cells]
    cells = dict(zip(sources, map(sheet.add, sources), strict=True))
    for _ in range(2):
        sheet.restart_and_run_all()
        assert sheet.kernel.value(NAMES) == VALUES
        assert sheet.kernel.value("prices, mean") == ([1, 2, 3], 2)
        for start, facts in SHOWN.items():
            (cell,) = (cell for source, cell in cells.items() if source.startswith(start))
            assert [fact for fact in facts if fact not in cell.text] == []
    kept = [cell.source for source, cell in cells.items() if "goalplan: kept" in source]
    assert all(source.startswith("# goalplan: ") for source in kept)
    assert server.seen == []


def test_every_section_reaches_the_plain_cells(tmp_path):
    convert_file(FIXTURE, tmp_path / "plain.ipynb", overwrite=False)
    cells = nbformat.read(tmp_path / "plain.ipynb", 4).cells
    words = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    for fact in (
        *("There are **3**", "Because it is a total.", "### Step 3. Double the total."),
        *("- say how it was done", "- keep the order", "stopped part-way", "Caveat: The run"),
        "had not passed when the run ended:**\n\n```python\nassert half == 2",
    ):
        assert fact in words
    for line in ("assert n % 6 == 0", "math.isclose(mean, 2)", "order.append('a')", "half = 1"):
        assert line in code


def test_the_cells_of_format_3_have_every_section_that_the_docs_name():
    docs = (Path(__file__).parents[2] / "docs" / "kept-format.md").read_text("utf-8")
    names = "".join(re.findall(r"(?m)^\|[^|]*", docs.partition("## The basis")[0]))
    sections = set(re.findall(r"`([a-z]+)[^`]*`", names))
    magics = {"plan", "go", "goal", "ask", "resume", "retry"}
    kept = [source for source in FORMAT_3 if source.startswith("# goalplan: ")]
    found = set(re.findall(r"(?m)^# goalplan: ([a-z]+)", "\n".join(kept)))
    assert found == {"kept", *magics, *sections}

    parts = [read_work_cell(source).part for source in kept]
    for kind, values in ((KeptPart, parts), (Basis, [part.basis for part in parts if part.basis])):
        for field in fields(kind):
            assert any(getattr(value, field.name) != field.default for value in values), field.name
    assert all(piece.warning.kind for part in parts for piece in part.pieces if piece.warning)


def test_format_3_runs_with_no_request_and_keeps_its_text(sheet, server):
    for source in FORMAT_3:
        assert sheet.ok(source).source == source
    assert {name: sheet.kernel.value(name) for name in VARIABLES} == VARIABLES
    asked, answered, rejected, goal = sheet.cells[2:6]
    assert (asked.text.count("[same result]"), "are the same" in answered.text) == (2, True)
    assert ("rejected" in rejected.text, server.seen) == (True, [])
    if sheet.kernel.value("pd.__version__").startswith("3."):  # which wrote the tables' digests
        assert ("are the same" in asked.text, "satisfied when kept" in goal.text) == (True, True)


def test_the_sections_of_format_2_read_as_they_were_written():
    assert all((cell := read_work_cell(s)).part.words_id == cell.words_id for s in KEPT)
    asked = part_with("how many prices")
    assert asked.answer == (
        "There are **3** at the café, and 4711 or 12.5 elsewhere.\n\n"
        "%%time\nfmt: off\ngoalplan: check\nA bell \\x07 and a separator \\u2028 too."
    )
    assert (asked.basis.sources, asked.unshown) == (("prices", "./my notes.txt"), ("4711", "12.5"))
    went = part_with("--skip 2,4")
    assert (went.unticked, went.task) == ((2, 4), "add them up\nRevised: and double the total")
    assert [p.step for p in went.pieces if p.step] == [
        "1. Total the prices.",
        "3. Double the total.",
    ]
    assert went.checks == ("for n in (total, doubled):\n    assert n % 6 == 0",)
    guarded = part_with("Find the mean")
    assert guarded.protected == ("prices", "truth")
    assert guarded.checks[1] == "assert mean != 6007  # hidden"
    assert [piece.once for piece in guarded.pieces if piece.once] == [
        "sent.append('mail')",
        "receipt = os.system('true')",
    ]
    assert [p.warning.code for p in part_with("In two runs").pieces if p.warning] == ["between = 1"]
    assert part_with("Improve pred").caveats == (
        "The run changed `truth`, which a check depends on.",
    )
    assert part_with("keep the order").criteria == ("keep the order",)
    assert part_with("Set undone").checks == ("assert undone",)
    endings = [part_with(words).ending for words in ("Try twice", "Set undone", "Half done")]
    assert endings == ["continued", "undone", "unfinished"]


def test_format_2_runs_with_no_request_and_keeps_its_text(sheet, server, tmp_path):
    (tmp_path / "my notes.txt").write_bytes(b"Three.\n")
    after = {  # by a cell's words: what to ask the kernel once it has run, and the answer
        "how many prices": (f"{SESSION}.history.latest().answer.is_current", None),
        "Find the mean": ("gp.current_goal().cause_kind", "judged when kept"),
        "Half done": ("gp.current_goal().status", "paused"),
        "plan shorter": (
            f"(plan := {SESSION}.state.plan).skipped, [lost.title for lost in plan.lost]",
            ((2,), ["Archive everything."]),
        ),
    }
    questions = {source_with(words): pair for words, pair in after.items()}
    for source in SOURCES:
        assert sheet.ok(source).source == source
        if source in questions:
            expression, answer = questions[source]
            assert sheet.kernel.value(expression) == answer
    assert {name: sheet.kernel.value(name) for name in VARIABLES} == VARIABLES
    assert server.seen == []


@pytest.mark.parametrize("field", [" retired=1", ". Any words."])
def test_a_marker_field_that_is_not_known_is_passed_over(field):
    for source in KEPT:
        changed = re.sub(r"(?m)^# goalplan: kept \w+$", rf"\g<0>{field}", source)
        assert changed != source
        assert read_work_cell(changed).part == read_work_cell(source).part
