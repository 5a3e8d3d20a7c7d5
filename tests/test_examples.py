"""The saved examples: what their text promises, and running them with no model."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from goalplan_magics.keep.cell import read_work_cell
from goalplan_magics.models.local.catalogue import SMALL

EXAMPLES = Path(__file__).parents[1] / "examples"
EXPLORE, TOUR = EXAMPLES / "explore.ipynb", EXAMPLES / "tour.ipynb"
NOTEBOOKS = [*sorted(EXAMPLES.glob("*.ipynb")), EXAMPLES / "monthly" / "report.ipynb"]
RUNNER = runpy.run_path(str(EXAMPLES / "run.py"))


def saved_code(notebook, magic):
    """The pieces that the agent ran under a cell."""
    pieces = [text for text in RUNNER["shown_by"](notebook, magic) if text.startswith(">>> ")]
    return [re.sub(r"(?m)^(>>>|\.\.\.) ?", "", piece) for piece in pieces]


def run_example(path, *flags, **env):
    command = [sys.executable, EXAMPLES / "run.py", path, *flags]
    options = {"cwd": path.parent, "env": os.environ | env, "encoding": "utf-8"}
    return subprocess.run(command, capture_output=True, **options)


def test_the_tour_ships_live_cells_that_ask_before_code_runs():
    cells = nbformat.read(TOUR, 4).cells
    work = [each for cell in cells if (each := read_work_cell(cell.source))]
    assert [each.magic for each in work] == ["%%ask", "%%plan", "%%go", "%%goal", "%%plan"]
    assert not any(each.part or each.has_flag("yes") for each in work)
    counts = [cell.execution_count for cell in cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))


def test_the_tour_says_what_the_product_is_and_names_its_model():
    tour = nbformat.read(TOUR, 4)
    assert tour.cells[0].source.splitlines()[2].startswith("goalplan-magics is an AI agent")
    assert SMALL.name in tour.cells[0].source
    assert f'GoalPlan.model = "{SMALL.setting}"' in tour.cells[1].source
    assert RUNNER["has"](RUNNER["shown_by"](tour, "%ask"), f"^Using {SMALL.name} on this machine")


@pytest.mark.parametrize("name", RUNNER["PROMISES"])
def test_the_saved_outputs_show_what_the_text_promises(name):
    assert RUNNER["broken_promises"](name, nbformat.read(EXAMPLES / f"{name}.ipynb", 4)) == []


@pytest.mark.parametrize(
    ("right", "wrong", "promise"),
    [
        ("152 Adelies, 124 Gentoos", "124 Adelies, 152 Gentoos", "the right counts in the answer"),
        ("5076.0", "5067.0", "the right means"),
        ("[done] 2.", "[waiting] 2.", "every step done"),
        ("[passes]", "[fails]", "no failure label"),
        ("Turn 1, not yet", "Turn 1, met", "a goal that is missed once"),
        ("Turn 2, passed", "Turn 2, not yet", "checks that pass in the second turn"),
        ("Continuation: ", "Attempt 2: ", "a continuation's meter"),
        ("awaiting approval", "replaced", "a plan left to approve"),
        ("Cache: 1 request", "1 request", "a warm cache under each run"),
    ],
)
def test_a_spoiled_tour_breaks_its_promise(right, wrong, promise):
    spoiled = nbformat.reads(TOUR.read_text(encoding="utf-8").replace(right, wrong), 4)
    assert RUNNER["broken_promises"]("tour", spoiled) == [promise]


@pytest.mark.parametrize(
    ("right", "wrong", "promise"),
    [
        ("layer 2  same  same", "layer 2  same  0.10", "tokens 3 to 8 moved in layer 2"),
        (r"(?<=\"window  ) +[\d,]+", " 500", "a window that saves nothing"),
        (r"50\.0 ", "30.0 ", "a loss on requests far apart"),
    ],
)
def test_a_spoiled_lesson_breaks_its_promise(right, wrong, promise):
    saved = (EXAMPLES / "prompt-cache.ipynb").read_text(encoding="utf-8")
    spoiled = nbformat.reads(re.sub(right, wrong, saved), 4)
    assert RUNNER["broken_promises"]("prompt-cache", spoiled) == [promise]


def test_the_tours_saved_code_misses_once_and_then_makes_the_right_table(kernel):
    tour = nbformat.read(TOUR, 4)
    kernel.ok(next(cell.source for cell in tour.cells if "load_penguins()" in cell.source))
    pieces = [code for magic in ("%ask", "%go", "%%goal") for code in saved_code(tour, magic)]
    assert len(set(pieces)) == len(pieces)
    *earlier, mend = pieces
    for code in earlier:
        kernel.ok(code)
    assert kernel.value("len(weighed), int(weighed['mass_kg'].isna().sum())") == (344, 2)
    assert "weighed is wrong" in kernel.run(RUNNER["COMPARE_TABLES"]).error
    kernel.ok(mend)
    kernel.ok(RUNNER["COMPARE_TABLES"])


def test_the_kept_cell_that_the_tour_quotes_is_its_own():
    tour = nbformat.read(TOUR, 4)
    text = "\n".join(cell.source for cell in tour.cells)
    quoted = re.search(r"```python\n(# goalplan: .*?)\n```", text, re.DOTALL)[1]
    work = read_work_cell(quoted)
    assert work.as_typed in [cell.source for cell in tour.cells]
    assert work.part.words_id == work.words_id
    assert quoted.endswith(saved_code(tour, "%ask")[0])


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_no_example_holds_an_error_or_a_path_of_the_machine_that_ran_it(path):
    notebook = nbformat.read(path, 4)
    assert not re.findall(r"/(?:tmp|home|root|work|Users)/\S*|site-packages", json.dumps(notebook))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert "error" not in [output.output_type for output in outputs]


def test_the_runner_fails_a_run_with_no_meter_and_leaves_the_example_alone(tmp_path, model_env):
    cells = ["%load_ext goalplan_magics", "%%goal\nassert 1 + 1 == 2"]
    lesson = tmp_path / "prompt-cache.ipynb"
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))), lesson
    )
    before = lesson.read_bytes()
    done = run_example(lesson, "--update", **model_env)
    assert done.returncode == 1
    assert "lacks what the notebook promises: a continuation's meter" in done.stderr
    assert lesson.read_bytes() == before


def test_the_examples_pass_ruff():
    made_by_the_agent = "--config=builtins=['weighed']"
    command = [sys.executable, "-m", "ruff", "check", "--isolated", made_by_the_agent, EXAMPLES]
    assert subprocess.run(command).returncode == 0


def test_explore_runs_without_this_package(new_kernel):
    kernel = new_kernel()
    kernel.ok("import sys\nsys.modules['goalplan_magics'] = None  # so that importing it fails")
    for cell in nbformat.read(EXPLORE, 4).cells:
        if cell.cell_type == "code" and not cell.source.startswith("%load_ext"):
            kernel.ok(cell.source)
    assert kernel.ok("print(round(species_means['Gentoo'], 2))").text == "5.08\n"


def test_explore_runs_from_its_kept_parts_with_no_request(new_kernel, server):
    cells = [cell for cell in nbformat.read(EXPLORE, 4).cells if cell.cell_type == "code"]
    assert "Using SmolLM2-1.7B-Instruct" in str([cell.outputs for cell in cells])

    kernel = new_kernel(GOALPLAN_EXAMPLES_USE_PROVIDER="1")  # a request would reach our server
    ran = [kernel.ok(cell.source) for cell in cells]
    assert server.seen == []
    assert "Correlation for Gentoo: 0.643" in "".join(cell.text for cell in ran)
    assert kernel.value("len(measured), round(float(species_means['Gentoo']), 2)") == (342, 5.08)
    assert any("image/png" in output.get("data", ()) for cell in ran for output in cell.outputs)
