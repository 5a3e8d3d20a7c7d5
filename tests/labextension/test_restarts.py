import pytest
from playwright.sync_api import expect
from support.replies import code, say
from support.restarts import end_kernel, pause_resume_and_run_all


@pytest.mark.slow
@pytest.mark.parametrize("how", ["restart", "shutdown"])
def test_a_goal_that_changed_a_table_goes_on_in_the_next_kernel(lab, server, how):
    pause_resume_and_run_all(lab, server, how)


def test_a_goal_that_a_restart_cut_off_offers_resume(lab, server):
    server.script(code("n += 1"), code("no"), code("n += 10"), say("Done."))
    lab.open("%load_ext goalplan_magics\nn = 0", "%%goal\nRaise n\nassert n == 11")
    lab.run(0)
    lab.start(1)
    lab.button(1, "Allow").click()
    expect(lab.output(1).locator("pre", has_text="no")).to_be_visible()
    expect(lab.button(1, "Allow")).to_be_visible()
    end_kernel(lab, "restart")
    expect(lab.button(1, "Resume")).to_be_visible()
    expect(lab.output(1)).not_to_contain_text("Waiting for", use_inner_text=True)
    lab.run(0)
    lab.button(1, "Resume").click()
    lab.button(1, "Allow").click()
    expect(lab.output(1)).to_contain_text("Goal satisfied")
    assert lab.printed("n") == "11"
