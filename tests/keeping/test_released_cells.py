"""Kept cells that release cd47280 wrote, with a scripted model. They are never regenerated."""

from pathlib import Path

import nbformat

from goalplan_magics.keep.convert import convert_file

FIXTURE = Path(__file__).parents[1] / "fixtures" / "kept-format-1-every-section.ipynb"
NAMES = "count, total, doubled, text, truth, order, half, 'undone' in globals()"
VALUES = (3, 6, 12, "\n# goalplan: answer\n", [0, 0], ["a", "b", "c"], 1, False)
SHOWN = {
    "%%ask": ["There are **3**"],
    "%%plan why": ["Because it is a total."],
    "%%plan and double": ["[unticked] 2. Plot them."],
    "%%go ": ["The total is 6.", "left out: step 2", "Goal satisfied"],
    "%%goal --yes --protect": ["put back", "stopped part-way", "A secret", "judged when kept"],
    "%%goal --yes\nImprove": ["The run changed", "with caveats"],
    "%goal resume": ["keep the order", "Spelt.", "Goal satisfied"],
    "%%goal --yes\nSet undone": ["was undone"],
    "%%plan what comes next": ["[unticked] 2. Leap."],
}


def test_every_section_runs_with_no_request_and_again_in_format_2(sheet, server):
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
