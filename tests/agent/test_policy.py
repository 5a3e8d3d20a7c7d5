"""What small models do: code in the wrong form, the same code again, made-up output and data."""

import pytest
from support.replies import code, say, verdict

GOAL = "%%goal --yes --attempts 1\nSet x\nassert x == 1"


def block(source, before=""):
    return say(f"{before}```python\n{source}\n```")


@pytest.fixture(autouse=True)
def _small(kernel):
    kernel.ok("%config GoalPlan.brief = 'short'")


@pytest.mark.parametrize(
    "text",
    [
        "Here:\n```python\nx = 1\n```",
        "def one():\n    return 1\n\nx = one()",
        "!echo hello\n%time n = 1\nx = n",
    ],
)
def test_code_in_the_text_is_proposed_and_needs_consent(kernel, server, text):
    server.script(say(text), say(text))
    kernel.fails(GOAL.replace(" --yes", ""))
    assert kernel.value("'x' in globals()") is False
    assert "checks pass" in kernel.ok("%goal resume --yes").text
    server.assert_append_only()


def test_a_block_after_a_call_that_worked_or_in_an_answer_is_only_text(kernel, server):
    server.script(code("x = 1"), block("x = 2", "Done. You could also write:\n"))
    server.script(code("y = 1"), say("x = 4"), judge=[verdict(True)] * 2)
    kernel.ok("%%goal --yes\nSet x")
    kernel.ok("%%goal --yes\nSet y")
    server.script(block("x = 3", "Like this:\n"), say('{"name": "Ada", "arguments": {}}'))
    assert "was not run" in kernel.ok("%ask --yes how would I set it to 3?").text
    assert '"Ada"' in kernel.ok("%ask --yes give me some JSON").text
    assert kernel.value("x") == 1


def test_code_that_has_just_failed_is_not_run_again(kernel, server):
    failing = "runs.append(1)\n1 / 0"
    server.script(code(failing), code(f"# this time\n{failing}"), code("x = 1"), code(failing))
    server.script(say("Done."))
    kernel.ok("runs = []")
    kernel.ok("%ask --yes set x")
    assert "just failed, with ZeroDivisionError" in server.seen[2].last
    assert kernel.value("runs") == [1, 1]  # after other code, it may well work


def test_a_repeat_is_sampled_anew_unless_the_user_chose_a_temperature(kernel, server):
    kernel.ok("%config GoalPlan.provider = 'vllm'")
    for extra, wanted in (({}, [None, None, 0.8, 0.8]), ({"temperature": 0}, [0] * 4)):
        server.clear()
        server.script(code("1 / 0"), code("1 / 0"), code("x = 1"), say("Done."))
        kernel.ok(f"x = 0\n%config GoalPlan.extra_body = {extra}")
        kernel.ok("%ask --yes set x")
        assert [seen.body.get("temperature") for seen in server.seen] == wanted


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("assert double(2) == 5", "double(2) == 5 is false, where double(2) = 4"),
        ("for n in (0, 3):\n    assert double(n) == n, 'no'", "where n = 3; double(n) = 6 (no)"),
    ],
)
def test_the_agents_own_assert_names_its_values(kernel, server, source, told):
    server.script(code(f"double = lambda n: calls.append(n) or 2 * n\n{source}"), say("Hm."))
    kernel.ok("calls = []")
    kernel.ok("%ask --yes try it")
    assert told in server.seen[-1].last
    assert kernel.value("len(calls) == len(set(calls))")
    assert kernel.value("[name for name in vars(__builtin__) if '@' in name]") == []


@pytest.mark.parametrize("check", ["x == 1", "x == 1, 'long ' * 200"])
def test_the_continuation_says_that_no_code_ran(kernel, server, check):
    server.script(say("Output:\n1\nSo x is set."), code("x = 1"))
    kernel.ok("x = 0")
    assert (
        "No code ran"
        in kernel.ok(f"%%goal --yes --attempts 1\n{'Set x. ' * 200}\nassert {check}").text
    )
    assert "No code ran in this turn" in server.seen[1].last


@pytest.mark.parametrize(
    ("pieces", "is_made_up"),
    [
        (["df = pd.DataFrame({'a': [1, 2]})"], True),
        (["rows = {'a': [1, 2]}", "df = pd.DataFrame(rows)\ndf = df.dropna()"], True),
        (["import numpy as np\ndf = pd.DataFrame({'a': np.random.rand(9)})"], True),
        (["from io import StringIO\ndf = pd.read_csv(StringIO('a\\n1'))"], True),
        (["df = df[df.a > 5]"], False),
        (["means = df.mean()", "df = pd.DataFrame({'a': means})"], False),
        (["df.to_csv('a.csv')", "df = pd.read_csv('a.csv')"], False),
        (["toy = pd.DataFrame({'a': [1]})", "toy = pd.DataFrame({'a': [2]})"], False),
    ],
)
def test_replacing_a_table_with_made_up_rows_is_never_green(kernel, server, pieces, is_made_up):
    kernel.ok("import pandas as pd\ndf = pd.DataFrame({'a': range(100)})")
    server.script(*map(code, pieces), code("m = df.a.mean()"), say("Done."))
    text = kernel.ok("%%goal --yes --attempts 1\nPut the mean of `df` in m\nassert m >= 0").text
    assert ("Warning: this code replaced df" in text) == is_made_up
    assert ("checks pass, with caveats" in text) == is_made_up


def test_with_code_as_text_the_checks_end_the_turn_but_a_look_does_not(kernel, server):
    kernel.ok("%config GoalPlan.tools = 'fenced'")
    server.script(block("print(dir(int)[:2])"), block("x = 2"), block("x = 2"), block("x = 1"))
    assert "checks pass" in kernel.ok(GOAL).text
    after_look, after_try, _ = (seen.last for seen in server.seen[1:])
    assert after_look.startswith("Output:")
    assert "x == 1 is false, where x = 2" in after_try
    assert "Not run: this is the code that just failed" in server.seen[-1].text


def test_a_judged_goal_keeps_its_whole_turn(kernel, server):
    server.script(block("x = 3"), block("y = 4"), say("Done."), judge=[verdict(True)])
    kernel.ok("%%goal --yes\n- y is set too\nassert x == 3")
    assert kernel.value("y") == 4
    assert not server.agent


@pytest.mark.parametrize(
    ("tools", "words", "asks_for_a_cell"),
    [
        ("native", "Count `sales`", True),
        ("native", "Count", False),
        ("fenced", "Count sales", False),
    ],
)
def test_a_model_with_tools_is_asked_for_the_next_cell_on_a_table(
    kernel, server, tools, words, asks_for_a_cell
):
    kernel.ok(f"%config GoalPlan.tools = {tools!r}\nimport pandas\nsales = pandas.DataFrame([7])")
    server.script(block("x = 1"))
    kernel.ok(GOAL.replace("Set x", words))
    assert ("next notebook cell" in server.seen[0].last) == asks_for_a_cell


def test_a_small_model_has_few_tools_and_its_turn_ends_when_the_checks_pass(kernel, server):
    server.script(code("x = 1"))
    assert "checks pass" in kernel.ok(GOAL).text
    [request] = server.seen
    names = [tool["function"]["name"] for tool in request.body["tools"]]
    assert names == ["run_python", "ask_user", "give_up"]


def test_a_judged_goal_on_a_table_says_to_use_it(kernel, server):
    kernel.ok("import pandas as pd\nsales = pd.DataFrame({'n': [1, 1]})")
    server.script(code("n = len(sales)"), say("Done."), judge=[verdict(True)])
    kernel.ok("%%goal --yes\nCount sales\n- each row counts")
    assert server.seen[0].last.endswith("Use the variables that exist.")


@pytest.mark.parametrize(
    ("shown", "is_run"),
    [
        ("shares\neast  25.0 %\nwest  75.0 %", False),
        ("{'east': 25.0, 'west': -75.0}", False),
        ("rows", True),
        ("print('east 25.0 %'", True),
    ],
    ids=["its output", "values", "a variable to show", "code with a typo"],
)
def test_a_result_in_a_python_block_is_not_run(kernel, server, shown, is_run):
    kernel.ok("%config GoalPlan.tools = 'fenced'")
    server.script(block("print('east 25.0 %\\nwest 75.0 %')"), block(shown, "The result:\n"))
    server.script(say("Done."), judge=[verdict(True)])
    cell = kernel.ok("%%goal --yes\nShow the shares\n- both are shown")
    assert len(server.agent_requests) == 2 + is_run
    assert "was not run" not in cell.text
