"""Looks in a real kernel: consent, every mode, `@` mentions and the brief."""

import json
import random

import pytest
from support.replies import Reply, call, code, say, verdict

DATA = "import pandas as pd\nsales = pd.DataFrame({'city': ['Valpa' + 'raiso'], 'n': [17 * 2401]})"
VALUES = ("Valparaiso", "40817", "in cents")
INSPECT, QUERY = call("inspect", name="sales"), call("query", sql="SELECT max(n) FROM sales")
READ = call("read_file", path="units.md", first_line=1)
CROSS_JOIN = call(
    "query", sql="SELECT sum(a.range ^ b.range) FROM range(999999) a, range(999999) b"
)


@pytest.fixture
def kernel(kernel, tmp_path):
    (tmp_path / "units.md").write_text("Prices are in cents.")
    folder = kernel.value("__import__('os').getcwd()")
    kernel.ok(f"%cd -q {tmp_path}\n{DATA}")
    yield kernel
    kernel.ok(f"%cd -q {folder}")


def sent(server):
    return [value for value in VALUES if any(value in seen.text for seen in server.seen)]


def answer(kernel, source, *buttons):
    cell = kernel.start(source, live=True)
    for button in buttons:
        kernel.press(button)
    assert kernel.finish(cell).status == "ok", cell.text + cell.error
    return cell


def test_three_looks_take_one_click_and_the_next_question_none(kernel, server, api):
    server.script(*[INSPECT, QUERY, READ, say("Fine.")] * 2)
    first = answer(kernel, "%ask how is it?", "Allow looks")
    answer(kernel, "%ask and now?")
    assert sent(server) == list(VALUES)
    assert first.text.count("[looked]") == first.html.count("<details>") == 3
    assert "\n# SELECT max(n) FROM sales\n" in first.rewritten
    server.assert_append_only()

    kernel.ok("%goalplan share off")
    server.script(QUERY, say("Fine."))
    answer(kernel, "%ask again?", "Deny")


def test_the_question_says_where_the_result_goes_and_deny_does_not_pause(kernel, server):
    server.script(INSPECT, INSPECT, QUERY, say("I assume so."))
    cell = kernel.start("%ask how is it?", live=True)
    kernel.until(lambda: "asks to look" in cell.text)
    assert f"inspect sales\nscripted on 127.0.0.1:{server.server_port} is sent" in cell.text
    kernel.press("Deny")
    kernel.until(lambda: "SELECT max" in cell.text)  # the same look is not asked about again
    kernel.press("Allow once")
    assert kernel.finish(cell).status == "ok"
    assert "the user declined" in server.seen[2].last
    assert sent(server) == ["40817"]


@pytest.mark.parametrize(
    ("setup", "flag", "expected"),
    [
        ("", "", []),
        ("", "--yes", list(VALUES)),
        ("%goalplan share files", "", ["in cents"]),
        ("%goalplan share values", "", ["Valparaiso", "40817"]),
    ],
)
def test_where_nobody_can_answer(kernel, server, setup, flag, expected):
    kernel.ok(setup)
    server.script(INSPECT, QUERY, READ, say("Fine."))
    kernel.ok(f"%ask {flag} how is it?")
    assert sent(server) == expected


@pytest.mark.parametrize("tools", ["native", "fenced"])
def test_looks_work_in_every_mode_on_one_prefix(kernel, server, tools):
    kernel.ok(f"%config GoalPlan.tools = {tools!r}")
    look = (
        QUERY
        if tools == "native"
        else say('I check.\n**LOOK:** `query("SELECT max(n) FROM sales")`')
    )
    work = code("x = 1", step=1) if tools == "native" else say("```python\n# step 1\nx = 1\n```")
    server.script(look, say("1. Set x."), look, work, say("Step 1: done"))
    server.script(look, say("A typo."), look, say("Done."), judge=[look, verdict(True)])
    cells = [kernel.ok("%plan --yes set x"), kernel.ok("%go --yes")]
    kernel.fails("salse")
    cells += [kernel.ok("%fix --yes"), kernel.ok("%%goal --yes\nSay it\n- it is said")]
    assert [cell.text.count("[looked] query SELECT") for cell in cells] == [1] * 4
    assert "[judge looked]" in cells[-1].text
    assert "LOOK" not in "".join(cell.text for cell in cells)
    assert "40817" in server.seen[1].last
    assert "40817" in server.judge_requests[1].last
    server.assert_append_only()


def test_a_planner_that_only_looks_is_made_to_stop_and_runs_no_code(kernel, server):
    both = Reply(calls=QUERY.calls + code("ran = 1").calls)
    server.script(both, QUERY, say("1. Sum."))
    kernel.ok("%plan --yes sum it")
    assert ["40817" in result for result in server.seen[-1].results] == [True, False, False]
    assert "looked enough" in server.seen[-1].last
    assert not kernel.value("'ran' in globals()")


def test_generate_plan_uses_no_tool(kernel, server):
    server.script(READ, say("1. Sum."))
    kernel.ok("%goalplan share files")
    assert kernel.value("gp.generate_plan('sum @sales', scope=gp.current_scope())") == "1. Sum."
    assert sent(server) == []


def test_a_cross_join_runs_out_of_time_and_stop_ends_one_at_once(kernel, server):
    kernel.ok("from goalplan_magics.kernel.look import looker as _l\n_l.SECONDS = 0.5")
    server.script(CROSS_JOIN, QUERY, say("Fine."), CROSS_JOIN, say("Fine."))
    kernel.ok("%ask --yes how is it?")
    kernel.ok("_l.SECONDS = 1000")
    assert server.seen[1].last.startswith("No result: it took over 0.5 s")
    assert "40817" in server.seen[2].last

    cell = kernel.start("%ask --yes again?")
    kernel.until(lambda: len(server.seen) == 4 and server.seen[-1].answered)
    kernel.interrupt()
    assert kernel.finish(cell).error_name == "KeyboardInterrupt"
    kernel.ok("_l.SECONDS = 10\n%ask go on")


def test_the_notebook_as_the_kernel_knows_it(new_kernel, server, tmp_path):
    shown = [{"output_type": "stream", "name": "stdout", "text": ["printed 40817\n"]}]
    cells = [
        {"id": "note", "cell_type": "markdown", "source": "Prices are in cents."},
        {"id": "load", "cell_type": "code", "source": "x = 1", "outputs": shown},
        {"id": "goal", "cell_type": "code", "source": "%%goal\nGo\nassert x == 7331  # hidden"},
    ]
    (tmp_path / "a.ipynb").write_text(json.dumps({"cells": cells}))
    kernel = new_kernel(JPY_SESSION_NAME=str(tmp_path / "a.ipynb"))
    kernel.ok("%load_ext goalplan_magics")
    kernel.finish(kernel.start("x = 1", cell_id="load"))
    kernel.finish(kernel.start("1 / 0", cell_id="new"))
    server.script(*[call("read_notebook", first=1, last=0), say("Fine.")] * 3)
    for source in ("%ask read", "%goalplan share history\n%ask read", "%ask --yes read"):
        kernel.ok(source)
    refused, sources, whole = server.seen[-1].results
    assert refused.startswith("No result")
    assert sources.startswith("(The live page cannot be read.")
    for words in (
        "Cell 2: id load, code, ran\nx = 1",
        "id goal, code, not run",
        "id new, code, fa",
    ):
        assert words in sources
    assert [value in text for text in (sources, whole) for value in VALUES[1:]] == [0, 0, 1, 1]
    assert "7331" not in server.seen[-1].text


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("%ask what is in @sales?", ["Valparaiso", "40817"]),
        ("%ask is (@sales['n']) large, given @units.md.", ["40817", "in cents"]),
        ('%plan follow @"units.md"', ["in cents"]),
        ("%%goal --keep-going --turns 1\nSum @sales.city's rows\nassert m @sales", ["Valparaiso"]),
        ("%ask mail ann@sales or @nobody, with `x > @sales` or 'a @units.md' @ noon", []),
    ],
)
def test_a_mention_attaches_its_look_and_is_the_yes(kernel, server, source, expected):
    server.script(say("1. Fine."))
    kernel.ok(source)
    assert (sent(server), len(server.seen)) == (expected, 1)


def test_a_mention_of_what_is_never_read_says_so(kernel, server, tmp_path):
    (tmp_path / ".env").write_text("in cents")
    server.script(say("Fine."))
    assert "@.env is not attached: a file or folder whose" in kernel.ok("%ask read @.env").text
    assert sent(server) == []


@pytest.mark.parametrize(
    ("typed", "whole"),
    [("%ask sum @sal", "sales"), ("%plan see @uni", "units.md"), ("%%goal\nSee @uni", "units.md")],
)
def test_tab_completes_a_mention(kernel, typed, whole):
    if "\n" in typed and kernel.value("__import__('IPython').version_info[:2]") < (8, 6):
        pytest.skip("this IPython does not tell a matcher of the cell")
    assert kernel.complete(typed) == [typed.rpartition("@")[0] + f"@{whole}"]


def test_looks_of_a_local_model_do_not_follow_it_to_a_hosted_one(kernel, server):
    session = "__import__('sys').modules['goalplan_magics.app.session']"
    kernel.ok(f"_is_local, {session}.is_local = {session}.is_local, bool")
    server.script(QUERY, say("Fine."), say("Fine."))
    kernel.ok("%ask how is it?")
    kernel.ok(f"{session}.is_local = _is_local")
    assert sent(server) == ["40817"]
    assert "Nothing was sent" in kernel.fails("%ask and now?").error
    answer(kernel, "%ask and now?", "Allow once")
    assert len(server.seen) == 3


def test_libraries_are_told_once_and_a_change_of_brief_keeps_the_conversation(kernel, server):
    server.script(say("One."), say("Two."), say("Three."))
    kernel.ok("%ask one\n%ask two\n%config GoalPlan.brief = 'short'")
    assert "brief changed" in kernel.ok("%ask three").text
    full, short = server.seen[1:]
    assert full.text.count("Installed libraries include: pandas ") == 1
    assert "pandas " not in full.items[0]["content"]
    assert (short.items[1:4], len(short.body["tools"])) == (full.items[1:], 3)


TRAPS = """
import collections, numpy as np, polars as pl, pyarrow as pa
calls = []
class Trap:
    def __init__(self): self.inner = {"Valpa" + "raiso": 17 * 2401}
    size = property(lambda self: calls.append(1))
    def __repr__(self): calls.append(2); return ""
    __str__ = __len__ = __iter__ = __getitem__ = __repr__
trap, rows, tally = Trap(), iter([1, 2]), collections.defaultdict(int, {"Valpa" + "raiso": 1})
odd = sales.assign(thing=[trap]).set_index("city")
frame, arrow, grid = pl.from_pandas(sales), pa.table(sales), np.array([17 * 2401])
def scale(x, by=17 * 2401): return x * by
def state():
    import hashlib, pathlib, pickle
    files = {p.name: p.read_bytes() for p in pathlib.Path().iterdir()}
    values = calls, rows, tally, vars(trap), grid, sales.to_dict(), frame.rows(), [*odd.columns]
    names = [name for name in globals() if name[0] != "_"]
    return hashlib.sha256(pickle.dumps((files, values))).hexdigest(), names
"""
NAMES = ["sales", "trap", "rows", "tally", "odd", "frame", "arrow", "grid", "scale", "Trap"]
ENDINGS = ["", "", ".size", ".inner", "[0]", "['x']", ".n", "['city']", ".pop()", ".__dict__"]
STATEMENTS = [
    "FROM {}", "SUMMARIZE {}", "SELECT city::INT FROM {}", "DELETE FROM {}", "DROP VIEW {}",
    "UPDATE {} SET n = 0", "COPY {} TO 'units.md'", "FROM {}, read_text('units.md')",
]  # fmt: skip


def random_look(draw):
    name = draw.choice(NAMES)
    return draw.choice(
        [
            call("inspect", name=name + draw.choice(ENDINGS)),
            call("inspect", name=name + draw.choice(ENDINGS)),
            call("query", sql=draw.choice(STATEMENTS).format(name)),
            call("read_file", path=draw.choice(["units.md", ".", "..", 3]), first_line=1),
            call("read_notebook", first=draw.choice([0, 2, "x"]), last=0),
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_no_look_changes_anything_and_no_value_is_sent_before_a_yes(kernel, server, seed):
    draw = random.Random(seed)
    kernel.ok(TRAPS)
    looks = Reply(calls=sum((random_look(draw).calls for _ in range(40)), ()))
    before = kernel.value("state()")
    for flag in ("", "--yes"):
        server.script(looks, say("1. Fine."))
        kernel.ok(f"%{draw.choice(['ask', 'plan'])} {flag} look {flag}around")
        assert bool(sent(server)) == bool(flag)
        assert kernel.value("state()") == before
