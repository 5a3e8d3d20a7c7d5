"""The saved conversation, as someone with no model runs it."""

import subprocess
import sys
from pathlib import Path

import nbformat

EXPLORE = Path(__file__).parents[1] / "examples" / "explore.ipynb"


def test_the_examples_pass_ruff():
    command = [sys.executable, "-m", "ruff", "check", "--isolated", EXPLORE.parent]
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
