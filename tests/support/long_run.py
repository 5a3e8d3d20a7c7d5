"""A run of many pieces, for the browser tests with and without the labextension."""

from playwright.sync_api import expect

from support.replies import code, say

PLOT = "plt.figure(figsize=(3, 1.5)); plt.plot([1, 2]); plt.show()"
SET_UP = "%load_ext goalplan_magics\nimport os, time, pandas as pd, matplotlib.pyplot as plt"


def piece(number):
    usual = f"row = {number}\nprint('piece', row)\npd.DataFrame({{'n': [row]}})"
    odd = {3: PLOT, 60: PLOT, 90: "1 / 0", 150: PLOT}
    return code(odd.get(number, usual), text=f"Now piece {number}.")


def shown(output, words):
    """Not the hidden plain copy, which is there for exports."""
    return output.get_by_text(words).filter(visible=True)


def follow_200_pieces(lab, server, gate):
    tall = "print('asleep', flush=True)\n" + "pass\n" * 90
    tall += f"while not os.path.exists({str(gate)!r}): time.sleep(0.02)"
    server.script(*map(piece, range(200)), code(tall), say("All **done**."))
    lab.open(f"{SET_UP}\n%config GoalPlan.max_steps = 999", "%ask work")
    output = lab.output(1)
    lab.run(0)
    lab.start(1)
    for number in range(200):
        expect(shown(output, f"Now piece {number}.")).to_be_visible()
        if number % 50 == 9:
            expect(output.get_by_text(f"piece {number - 1}", exact=True)).to_be_visible()
        lab.button(1, "Allow").click()
    expect(output).to_contain_text("asleep")
    lab.button(1, "Allow").click()
    expect(output.get_by_text("asleep", exact=True)).to_be_visible()
    shown(output, "Now piece 199.").evaluate("line => line.scrollIntoView()")
    expect(lab.button(1, "Stop")).to_be_in_viewport()
    gate.touch()

    expect(output.locator("strong", has_text="done")).to_be_visible()
    expect(lab.button(1, "Undo")).to_be_visible()
    expect(output.locator("img:visible")).to_have_count(3)
    expect(output.get_by_text("1 failed")).to_be_visible()
    expect(shown(output, "Now piece 100.")).to_have_count(0)
    expect(output).not_to_contain_text("Show more outputs")
    said = output.locator("p, .gp-p").all_text_contents()
    assert [n for n in range(200) if said.count(f"Now piece {n}.") != 1] == []
