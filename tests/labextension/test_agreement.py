"""Choosing between the solutions of an `--agree` goal."""

import pytest
from playwright.sync_api import expect
from support.replies import code, say
from support.server import wait_until


@pytest.mark.slow
def test_a_button_settles_it_after_a_reload_and_the_cell_keeps_that_code(lab, server):
    server.script(code("mean = 1.5"), say("One."), code("mean = 2.5"), say("Two."))
    lab.open("%load_ext goalplan_magics", "%%goal --yes --agree --attempts 2\nIt\nassert mean")
    lab.run(0, 1)
    left, right = (box.bounding_box() for box in lab.output(1).locator(".gp-beside > *").all())
    assert (left["y"], left["x"] < right["x"]) == (right["y"], True)
    choice = lab.button(1, "Use solution 1")
    expect(choice).to_be_visible()
    assert 0 < choice.bounding_box()["y"] - left["y"] < 400
    lab.reload()
    lab.button(1, "Use solution 1").click()
    expect(lab.output(1)).to_contain_text("Goal satisfied")
    wait_until(lambda: "mean = 1.5" in lab.sources()[1])
    assert ("2.5" in lab.sources()[1], lab.printed("mean")) == (False, "1.5")
