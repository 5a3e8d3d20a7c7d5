"""`%ask`, `%fix`, and answering in place."""

import json

import pytest
from support.replies import Reply, code, say, verdict

pytestmark = pytest.mark.forked

KEY = "sk-proj-" + "Ab3" * 16
PLOT = "import matplotlib.pyplot as plt\nplt.figure(figsize=(2, 2)); plt.plot([1, 2]); plt.show()"
LEGEND = "%%goal --yes\nPlot it\n- The legend covers no points"


def question(words, *choices):
    return Reply(calls=(("ask_user", json.dumps({"question": words, "choices": choices})),))


def type_in(kernel, box, text):
    kernel.set(kernel.shown_widget(box), value=text)


def test_an_ask_needs_consent_can_be_undone_and_leaves_the_plan_pending(kernel, server):
    server.script(say("1. Later."), code("x = 6 * 7"), say("It is **42**."))
    kernel.ok("%plan later")
    cell = kernel.start("%ask what is {x}, in $HOME?", live=True)
    kernel.press("Allow")
    assert ">42</span></strong>" in kernel.finish(cell).html
    assert server.seen[1].last.endswith("what is {x}, in $HOME?")
    assert kernel.value("x, gp.get_pending_plan(gp.current_scope()).plan") == (42, "1. Later.")
    assert "Removed: x" in kernel.ok("%goalplan undo").text
    server.script(code("x = 1"))
    assert "Add --yes" in kernel.fails("%ask again").error
    assert kernel.value("'x' in globals()") is False


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("%ask", "Say what to ask"),
        ("%%ask --yes\n \n", "Say what to ask"),
        ("%fix", "No cell has failed"),
        ("%goalplan share figurs", "Did you mean figures?"),
        ("%config GoalPlan.share = 'plots'\n%ask why", "share has no word 'plots'"),
    ],
)
def test_a_slip_gets_one_line_and_no_request(new_kernel, kernel, server, source, said):
    if source == "%fix":  # the shared kernel has seen errors
        kernel = new_kernel()
        kernel.ok("%load_ext goalplan_magics")
    cell = kernel.run(source)
    (line,) = (cell.text + cell.error).strip().splitlines()
    assert said in line
    assert server.seen == []


def test_variables_named_ask_and_fix_keep_working(kernel, server):
    assert "NameError" in kernel.fails("ask").error
    kernel.ok("ask = 3")
    kernel.ok("fix = lambda n: n + 1")
    assert kernel.ok("fix (ask)").text == "4\n"
    server.script(say("Hello."))
    assert "Hello." in kernel.ok("%ask hello").text


def test_fix_sends_the_cell_masked_runs_no_block_and_gives_the_secret_back(kernel, server):
    source = f"key = {KEY!r}\nran = 1 / 0"
    kernel.fails(source)
    kernel.ok("unrelated = 1")
    kernel.ok("%config GoalPlan.tools = 'fenced'")
    server.script(say("Zero.\n```python\nkey = '[secret]'\nran = 1 / 2\n```"))
    cell = kernel.ok("%fix --yes keep the key")
    sent = server.seen[0].last
    assert "ZeroDivisionError" in sent
    assert "The user says: keep the key" in sent
    assert KEY not in server.seen[0].text
    assert "- ran = 1 / 0\n+ ran = 1 / 2" in cell.text
    assert "'[secret]'" not in cell.text
    assert kernel.value("'ran' in globals()") is False


@pytest.mark.parametrize(
    ("source", "reply", "said"),
    [
        ("1 / 0", "Do not divide by zero.", "proposed no change"),
        ("1 / 0", "```python\n1 / 0\n```", "proposed no change"),
        ("x = 1\n" * 3000 + "1 / 0", "```python\nx = 1\n```", "proposed no change"),
        (f"{KEY!r} / 0", "```python\n'[secret]' * 0\n```", "where your cell has a secret"),
    ],
    ids=["no block", "unchanged", "long", "secret"],
)
def test_a_correction_that_would_lose_something_is_not_offered(kernel, server, source, reply, said):
    kernel.fails(source)
    server.script(say(reply))
    cell = kernel.ok("%fix")
    assert said in cell.text


@pytest.mark.parametrize(
    ("source", "name"),
    [("import math\nmath.sqr(2)", "AttributeError"), ("print('unclosed'", "SyntaxError")],
)
def test_fix_finds_an_error_from_before_the_extension_was_loaded(new_kernel, server, source, name):
    kernel = new_kernel()
    kernel.fails(source)
    kernel.ok("%load_ext goalplan_magics")
    server.script(say("Here.\n```python\npass\n```"))
    kernel.ok("%fix")
    assert f"failed:\n```python\n{source}\n```" in server.seen[0].last
    assert name in server.seen[0].last


def test_deny_with_a_reason_then_a_choice_and_nothing_earlier_is_erased(kernel, server):
    server.script(say("1. Go."), code("print('first', 1)"), code("rows = 'all'"))
    kernel.ok("%plan go")
    cell = kernel.start("%go", live=True)
    kernel.press("Allow")
    kernel.until(lambda: "rows = 'all'" in cell.text)
    kernel.press("Deny")
    kernel.finish(cell)
    server.script(question("Which rows?", "old", "new"))
    type_in(kernel, "Say why, or what to do instead", "not all of them")
    kernel.press("Send")
    kernel.widget("new")
    assert "not all of them" in server.seen[3].text
    server.script(code("rows = 'new'"), say("Done."))
    kernel.press("new")
    kernel.press("Allow")
    kernel.until(lambda: "Done." in cell.text)
    assert server.seen[4].results[-1].startswith("The user says: new")
    assert "first 1" in cell.text
    assert kernel.value("rows") == "new"
    server.assert_append_only()


def test_the_follow_up_box_answers_in_place_without_the_labextension(kernel, server):
    server.script(say("Yes."), say("Also yes."))
    cell = kernel.ok("%ask is it so?", live=True)
    type_in(kernel, "Ask a follow-up question", "--yes and within groups?")
    kernel.press("Ask")
    kernel.until(lambda: "Also yes." in cell.text)
    assert server.seen[1].last.endswith(": --yes and within groups?")


def test_a_criterion_that_the_judge_cannot_see_is_the_users_to_decide(kernel, server):
    server.script(code(PLOT), say("Done."), code(PLOT), say("Moved."), judge=[verdict(True)] * 2)
    cell = kernel.start(LEGEND, live=True)
    type_in(kernel, "If not, what is wrong?", "top left is covered")
    kernel.press("No")
    kernel.until(lambda: "Moved." in cell.text)
    assert "top left is covered" in server.seen[3].last
    kernel.press("Yes, it is met")
    assert "Confirmed by eye" in kernel.finish(cell).text
    assert kernel.value("gp.current_goal().status") == "satisfied"


@pytest.mark.parametrize("refused", [False, True], ids=["not shared", "refused"])
def test_with_nobody_to_ask_a_guess_at_a_figure_pauses_the_goal(kernel, server, refused):
    if refused:
        kernel.ok("%goalplan share figures\n%config GoalPlan.model = 'takes-no-images'")
        server.refuse_images()
    server.script(code(PLOT), say("Done."), judge=[verdict(True)])
    assert "The judge cannot see the figure" in kernel.fails(LEGEND).error
    assert kernel.value("gp.current_goal().status") == "paused"


def test_a_judge_that_sees_the_figure_decides_alone(kernel, server):
    kernel.ok("%goalplan share figures")
    server.script(code(PLOT), say("Done."), judge=[verdict(True)])
    kernel.ok(LEGEND)
    assert len(server.judge_requests[0].images) == 1


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("%goalplan sh", "share"),
        ("%goalplan share values,fi", "figures"),
        ("%goalplan model --ch", "--check"),
        ("%go --ke", "--keep-going"),
        ("%%goal --tu", "--turns"),
        ("%ask --y", "--yes"),
        ("%goal res", "resume"),
        ("%goal resume ", "{id}"),
        ("%ask what is in sal", "sales_2024"),
    ],
)
def test_tab_completes(kernel, server, typed, offered):
    kernel.ok("sales_2024 = 1")
    kernel.ok("%%goal\nassert sales_2024")
    reply = kernel.client.complete(typed, reply=True)["content"]
    texts = [typed[: reply["cursor_start"]] + match for match in reply["matches"]]
    wanted = offered.format(id=kernel.value("gp.current_goal().id"))
    assert any(text.startswith(typed) and text.endswith(wanted) for text in texts), texts
