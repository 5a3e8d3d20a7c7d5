"""Accepting the agent's checks, and adding to a goal that is out of turns."""

import pytest
from playwright.sync_api import expect
from support.replies import call, code, say, verdict
from support.server import wait_until


def test_proposed_checks_wait_for_a_click_under_yes_and_go_into_the_cell(lab, server):
    proposes = call("propose_checks", checks=["assert n == 3"], reason="There are <b>3</b> rows.")
    server.script(code("n = 3"), proposes, say("It is 3."))
    lab.open("%load_ext goalplan_magics", "%%goal --yes\nCount them\nassert n == 4")
    lab.run(0)
    lab.start(1)
    expect(lab.output(1)).to_contain_text("There are <b>3</b> rows.")
    expect(lab.output(1).locator("del")).to_contain_text("assert n == 4")
    lab.button(1, "Accept checks").click()
    expect(lab.output(1)).to_contain_text("Goal satisfied")
    wait_until(lambda: "assert n == 3" in lab.sources()[1])
    assert "n == 4" not in lab.sources()[1]


@pytest.mark.slow
def test_what_is_typed_under_a_goal_that_is_out_of_turns_goes_into_its_retry(lab, server):
    server.script(code("n = 3"), say("3."), code("n += 1"), say("4."), judge=[verdict(True)])
    lab.open("%load_ext goalplan_magics", "%%goal --yes --turns 1\nCount them\nassert n == 4")
    lab.run(0, 1)
    lab.output(1).get_by_placeholder("Add a criterion, or an assert").fill("none is missed")
    lab.button(1, "Retry").click()
    lab.button(1, "Allow").click()
    expect(lab.output(1)).to_contain_text("Goal satisfied")
    assert "1. none is missed" in server.judge_requests[0].last
    wait_until(lambda: "n += 1" in lab.sources()[1])
    assert "n = 3\n" in lab.sources()[1]
