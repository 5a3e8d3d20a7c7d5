"""The charts and the playground in real JupyterLab."""

import re

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright
from support.lab import JupyterServer, LabPage, launch_chromium
from support.replies import say

from goalplan_magics.cache.tokens import TokenView
from goalplan_magics.ui.charts import token_view
from goalplan_magics.ui.framing import framed

pytestmark = pytest.mark.slow


@pytest.fixture
def lab(tmp_path, model_env, server):
    with sync_playwright() as playwright, JupyterServer(tmp_path, model_env) as jupyter:
        yield LabPage(launch_chromium(playwright), jupyter)


def test_charts_are_drawn_and_still_read_when_the_notebook_is_not_trusted(lab, server):
    server.otherwise = say("1. Set x.\n2. Print it.")
    lab.open(
        "%load_ext goalplan_magics\n%plan a\n%plan b",
        "%goalplan cache",
        "%goalplan lab --yes --turns 3",
        "%goalplan lab --playground",
    )
    lab.run(0, 1, 2, 3)
    for index in (1, 2):
        assert lab.output(index).locator(".gpc-plot rect").first.bounding_box()["width"] > 20
        assert "█" not in lab.output(index).inner_text()
    lab.output(3).get_by_label("Goal").fill(
        "Do it" + "".join(f"\n- {n} {'é' * 50}" for n in range(30))
    )
    expect(lab.output(3)).to_contain_text("items left out")

    saved = lab.save()
    saved.metadata["changed"] = "so that its signature no longer holds"
    tokens = token_view("Sent", TokenView(("One", " two", " three"), 2, 3, None))
    shown = {"text/html": framed(tokens.html, tokens.text)}
    saved.cells[3].outputs = [nbformat.v4.new_output("display_data", shown)]
    nbformat.write(saved, lab.server.root / "untrusted.ipynb")
    lab.close_notebooks()
    lab.open_file("untrusted.ipynb")
    for index in (1, 2):
        expect(lab.output(index)).to_contain_text("░░")
        expect(lab.output(index).locator("svg rect")).to_have_count(0)
        expect(lab.output(index).locator("td.gpc-plot").first).to_have_css("text-align", "left")
    shaded = lab.output(3).locator(".gpc-cached")
    expect(shaded).to_have_text("One two")
    expect(shaded).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")
    assert "thin line" not in lab.output(3).inner_text()
    lab.use_theme("Dark")
    expect(shaded).to_have_css("color", re.compile("srgb 1 1 1|255, 255, 255"))
