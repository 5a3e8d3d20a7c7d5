"""Talking with it in JupyterLab."""

from playwright.sync_api import expect
from support.replies import code, say, verdict

LOAD = "%load_ext goalplan_magics"
PLOT = "import matplotlib.pyplot as plt\nplt.plot(prices, label='price'); plt.legend(); plt.show()"


def test_edit_before_allow_a_follow_up_a_fix_and_a_criterion_put_to_the_user(lab, server):
    server.script(code("sum(prices) / 2"), say("The mean is $\\bar{x}$, between $5 and $10."))
    goal = "%%goal --yes\nPlot them\n- The legend covers no points"
    lab.open(f"{LOAD}\nprices = [5, 6, 10]", "%ask what is the mean, if any?", "max(price)", goal)
    lab.run(0)
    lab.start(1)
    lab.button(1, "Edit").click()
    words = lab.cell(1).locator(".cm-line").first
    colours = "line => [line, ...line.children].map(each => getComputedStyle(each).color)"
    assert len(words.evaluate(colours)) > len(set(words.evaluate(colours))) == 1
    lab.output(1).get_by_label("The code to run").fill("sum(prices) / 3")
    lab.button(1, "Allow").click()
    expect(lab.output(1).locator("mjx-container")).to_have_count(1)
    expect(lab.output(1)).to_contain_text("between $5 and $10.")
    lab.wait_for(1)
    assert "in its place:\n```python\nsum(prices) / 3\n```" in server.seen[1].results[0]
    assert "\nsum(prices) / 3\n" in lab.sources()[1]

    server.script(say("It is **6**."))
    lab.output(1).get_by_label("Ask a follow-up question").fill("--and the median?")
    lab.page.keyboard.press("Enter")
    expect(lab.output(2).locator("strong")).to_have_text("6")
    assert server.seen[2].last.endswith(": --and the median?")
    lab.wait_for(2)
    assert lab.sources()[2].startswith("# goalplan: ask -- --and the median?\n# goalplan: kept")

    server.script(say("A typo.\n```python\nmax(prices)\n```"))
    lab.run(3)
    lab.cell(3).get_by_role("button", name="Fix", exact=True).click()
    lab.button(4, "Accept").click()
    expect(lab.cell(3).locator(".cm-content")).to_have_text("max(prices)")
    expect(lab.output(3)).to_contain_text("NameError")  # it has not run
    lab.run(3)
    expect(lab.cell(3).get_by_role("button", name="Fix", exact=True)).to_have_count(0)

    server.script(code(PLOT), say("Done."), code(PLOT), say("Moved."), judge=[verdict(True)] * 2)
    lab.start(5)
    lab.output(5).get_by_label("If not, what is wrong?").fill("it hides the first")
    lab.button(5, "No").click()
    expect(lab.output(5)).to_contain_text("Moved.")
    assert "it hides the first" in server.agent_requests[-2].last
    lab.button(5, "Yes, it is met").click()
    expect(lab.output(5)).to_contain_text("Goal satisfied. Confirmed by eye")
    server.assert_append_only()
