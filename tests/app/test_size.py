"""Large and endless input, and output that repeats itself."""

import re

import pytest
from support.replies import Reply, call, code, say
from support.sheet import Sheet


def test_one_cell_has_the_whole_style_sheet_and_the_others_under_1_kb(new_kernel, server):
    sheet = Sheet(new_kernel())
    sheet.kernel.ok("%load_ext goalplan_magics")
    server.script(*[say("Yes.")] * 2)

    def size(cell):
        return len("".join(re.findall("<style>.*?</style>", cell.last.html)))

    first, second = sheet.ok("%ask one?"), sheet.ok("%ask two?")
    assert size(second) < 1000 < 5000 < size(first) == size(first.ok())


def test_a_reply_that_is_dropped_leaves_only_its_ends(kernel, server):
    server.script(say("word " * 420_000, chunk=100_000))
    cell = kernel.fails("%ask go on")
    assert "limit of 2 MB" in cell.error
    assert len(cell.text + cell.html) < 30_000


def test_a_line_that_never_ends_is_refused(kernel, server):
    server.script(Reply(body="data: " + "x" * 17_000_000))
    assert "limit of 16 MB" in kernel.fails("%ask go on").error


@pytest.mark.parametrize(
    "checks",
    [
        pytest.param(
            "".join(f"k = {n}\nassert x + k > 0\n" for n in range(260)), marks=pytest.mark.slow
        ),
        f"assert {' + '.join(['x'] * 400)} == 400",
    ],
    ids=["set-up is not counted", "400 terms"],
)
def test_long_goals_run(kernel, checks):
    kernel.ok("x = 1")
    assert "Goal satisfied" in kernel.ok(f"%%goal\nCheck it\n{checks}").text


def test_a_plan_with_round_bullets_is_pending(kernel, server):
    server.script(say("• Load it.\n• Sum it."))
    assert "awaiting approval" in kernel.ok("%plan sum it").text


def test_a_question_goes_on_below_its_line_and_code_there_runs(kernel, server):
    server.script(say("Yes."), say("No."))
    kernel.ok("%ask is the mean higher\nin the north than in the south?")
    assert server.seen[0].last.endswith("higher\nin the north than in the south?")
    kernel.ok("%ask is it?\nran = 1")
    assert (server.seen[1].last.endswith("is it?"), kernel.value("ran")) == (True, 1)


@pytest.mark.parametrize(
    "loop",
    [
        "from tqdm import tqdm\nfor a in tqdm(range(30), mininterval=0):\n"
        "    for b in tqdm(range(3), mininterval=0, leave=False): pass",
        "from IPython.display import clear_output\nfor n in range(31):\n"
        "    clear_output(wait=True)\n    print(f'{n}/30')\n    display(f'frame {n}/30')",
    ],
    ids=["tqdm", "clear_output"],
)
def test_only_the_last_frame_stays(kernel, server, loop):
    server.script(code(loop), say("Done."))
    for text in (kernel.ok("%ask --yes loop").text, server.seen[1].results[0]):
        assert ("30/30" in text, "17/30" in text) == (True, False)


def test_each_thing_is_said_once(kernel, server):
    server.script(say("ASK USER: Which year?"), say("1. Go."), code("1"), code("2"))
    server.script(call("ask_user", question="Which tax?"))
    kernel.fails("%plan sum it")
    assert "revision" not in kernel.ok("%plan 2020").text
    kernel.ok("%config GoalPlan.max_steps = 2")
    limit, asked = kernel.fails("%go --yes"), kernel.fails("%%goal\nDo\nassert 0", live=True)
    assert (limit.text + limit.error).count("limit of 2") == 1
    assert (asked.text + asked.error + str(kernel.widgets)).count("Which tax?") == 1


def test_a_reason_under_deny_goes_with_continue_after_a_tick(kernel, server):
    server.script(say("1. One.\n2. Two."), code("1", step=1), code("2", step=1), say("Done."))
    kernel.ok("%plan do", live=True)
    go = kernel.start("%go", live=True)
    kernel.press("Deny")
    kernel.finish(go)
    kernel.set(kernel.text_box(), value="use the median")
    kernel.set(kernel.widget("Step 2"), value=False)
    kernel.press("Continue")
    kernel.press("Allow")
    kernel.until(lambda: len(server.seen) == 4)
    assert "The user says: use the median" in server.seen[2].text
