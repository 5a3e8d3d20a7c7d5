"""What changed, and undo, in a real kernel."""

import re

import pytest
from support.replies import code, fail, say, verdict
from support.sheet import Sheet

SETUP = """\
import collections, numpy as np, pandas as pd
df = pd.DataFrame({"a": [None] * 50 + [1.5] * 950, "b": ["x", "y"] * 500})
arr, rows, x = np.arange(6), [{"n": 1}, {"n": 2}], 7
"""


def test_each_piece_of_code_is_followed_by_what_it_changed(kernel, agent):
    kernel.ok(SETUP)
    text = agent(
        "df.dropna(inplace=True); model = object()",
        "print(df.shape, arr.sum())",
        "import json; arr[0] = 9; del x; rows = rows * 2",
        "df['c'] = 1; arr = arr.reshape(2, 3); 1 / 0",
    ).text
    assert [line for line in text.splitlines() if "→" in line or "changed:" in line] == [
        "df 1,000 → 950 rows · new: model",
        "rows 2 → 4 items · changed: arr · imported: json · deleted: x",
        "arr (6,) → (2, 3) · df 2 → 3 columns",
    ]
    assert text.index("ZeroDivisionError") < text.index("arr (6,)")


def test_undo_restores_bindings_and_contents_and_tells_the_model(kernel, server, agent):
    kernel.ok(SETUP + "before, alias, first = df.copy(), df, rows[0]")
    agent("df.dropna(inplace=True)", "arr[:] = 0", "del x", "rows[0]['n'] = 5; rows.clear(); y = 1")
    assert kernel.value("(len(df), int(arr.sum()), rows)") == (950, 0, [])

    report = kernel.ok("%goalplan undo").text
    assert "Restored: x, alias, df, arr, first, rows. Removed: y." in report
    assert kernel.value("df.equals(before) and alias is df and rows[0] is first")
    assert kernel.value("(arr.tolist(), rows, x)") == ([*range(6)], [{"n": 1}, {"n": 2}], 7)
    assert kernel.value("'y' in globals()") is False
    assert "nothing to undo" in kernel.fails("%goalplan undo").error

    server.script(say("1. Again."))
    kernel.ok("%plan again")
    assert "The user undid the last run" in server.seen[-1].last
    server.assert_append_only()


@pytest.mark.parametrize(
    ("value", "change"),
    [
        ("pd.Series([1, 2], name='s')", "v.iloc[0] = 9; v.name = 't'"),
        ("df.copy()", "v.loc[0, 'b'] = 'z'"),
        ("df.copy()", "v.columns = ['p', 'q']"),
        ("df.copy()", "v.sort_values('b', inplace=True)"),
        ("df.astype({'b': 'string[python]'})", "v.loc[0, 'b'] = 'z'"),
        ("df.astype({'b': 'category', 'a': 'Float64'})", "v.loc[0, 'b'] = 'y'"),
        ("df.set_index(['b', df.index])", "v.index.names = ['p', 'q']"),
        ("pd.Series(pd.date_range('2020', periods=3, tz='UTC'))", "v[0] = v[1]"),
        ("pd.DataFrame({'tags': [[1], [2]]})", "v.tags[0].append(3)"),
        ("pd.DataFrame(np.ones((2, 200)))", "v.iloc[0, 0] = 5"),
        ("np.arange(6).reshape(2, 3).T", "w = v[0]; w += 1"),
        ("np.array(['2020'], dtype='M8[D]')", "v[0] += 1"),
        ("np.array(5)", "v[...] = 1"),
        ("np.arange(6)", "v.resize((2, 3))"),
        ("{'k': ([1], {2})}", "v['k'][0].append(2); v['k'][1].clear()"),
        ("{1, 2}", "v |= {3}"),
        ("[-1]", "v[0] = -2"),
        ("collections.OrderedDict(a=1, b=2)", "v.move_to_end('a')"),
        ("collections.Counter('aab')", "v.update('b')"),
        ("collections.deque([1, 2], 2)", "v.append(3)"),
        ("bytearray(b'ab')", "v[0] = 0"),
        ("[1]; v.append(v)", "v.pop()"),
        ("[1]", "%time v.clear()"),
        ("[1]\ndef wipe(): v.clear()", "wipe()"),
        ("[1]\nclass Tool:\n def wipe(self): v.clear()\ntool = Tool()", "tool.wipe()"),
        ("[1]", "globals()['v'].clear()"),
        ("df.astype({'b': 'category'})", "v['b'] = v.b.cat.reorder_categories(['y', 'x'])"),
    ],
)
def test_changes_in_place_are_seen_and_undone(kernel, agent, value, change):
    kernel.ok(f"{SETUP}v = {value}")
    shown = "repr(v), type(v) is pd.DataFrame and repr(v.dtypes.to_dict())"
    before = kernel.value(shown)
    looked, _, changed = agent("repr(v)", change).text.partition(f">>> {change}")
    assert "changed: v" not in looked
    assert re.search(r"changed: v|^v .* → ", changed, re.MULTILINE)
    assert kernel.value(shown) != before
    assert "Restored: v" in kernel.ok("%goalplan undo").text
    assert kernel.value(shown) == before


def test_a_view_and_its_base_changed_in_turn(kernel, agent):
    kernel.ok(SETUP + "view = arr[:3]")
    agent("view[:] = -1", "arr[:3] = [0, 1, 2]; arr[5] = 0")
    kernel.ok("%goalplan undo")
    assert kernel.value("arr.tolist()") == [*range(6)]


def test_what_is_too_large_is_said_before_allow_and_listed_by_undo(kernel, server):
    kernel.ok("%config GoalPlan.undo_memory = 1")
    kernel.ok(SETUP + "big, unnamed = np.ones(10**6), np.ones(10**6)\nit = iter([1, 2])")
    server.script(say("1. Go."), code("big[:] = 0; arr[:] = 0; next(it)  # unnamed"), say("Done."))
    kernel.ok("%plan go")
    cell = kernel.start("%go", live=True)
    kernel.until(lambda: "Waiting for Allow" in cell.text)
    code_at, warning_at, question_at = map(
        cell.text.index, (">>> big", "Too large for undo to copy: big (", "Waiting for Allow")
    )
    assert code_at < warning_at < question_at
    kernel.press("Allow")
    kernel.finish(cell)

    report = kernel.ok("%goalplan undo").text
    assert report.startswith("Only partly put back. Restored: arr.")
    assert "big (too large to copy); it (list_iterator objects are not copied)" in report
    assert kernel.value("(int(big.sum()), int(arr.sum()))") == (0, 15)


def test_the_budget_is_for_the_whole_run_and_rebinding_needs_none(kernel, agent):
    kernel.ok("%config GoalPlan.undo_memory = 1")
    kernel.ok(SETUP + "a, b, big = np.ones(10**5), np.ones(10**5), np.ones(10**6)")
    text = agent("a[:] = 0", "b[:] = 0", "big = None").text
    assert text.count("Too large") == 1
    assert "Too large for undo to copy: b (" in text
    kernel.ok("%goalplan undo")
    assert kernel.value("[int(v.sum()) for v in (a, b, big)]") == [10**5, 0, 10**6]


@pytest.mark.parametrize(
    ("later", "name"),
    [("df.loc[60, 'a'] = 0", "df"), ("df = 1", "df"), ("made.append(1)", "made"), ("x = 3", "x")],
)
def test_undo_asks_before_it_discards_later_changes(kernel, agent, later, name):
    kernel.ok(SETUP)
    agent("df.dropna(inplace=True); made = []; del x")
    kernel.ok(later)
    assert f"You have changed {name} since" in kernel.fails("%goalplan undo").error
    kernel.typed = ["n", "y"]
    kernel.fails("%goalplan undo", live=True)
    assert kernel.value("'made' in globals()")
    kernel.ok("%goalplan undo", live=True)
    assert kernel.value("(len(df), x, 'made' in globals())") == (1000, 7, False)


def test_looking_and_unrelated_work_need_no_question_and_stay(kernel, agent):
    kernel.ok(SETUP)
    agent("df.dropna(inplace=True); print(arr)")
    kernel.ok("df.describe(); df.head(); arr[0] = 9; mine = 1")
    kernel.ok("%goalplan undo")
    assert kernel.value("(len(df), int(arr[0]), mine)") == (1000, 9, 1)


def test_the_button_undoes_once_asks_first_and_leaves_no_widget(kernel, agent):
    kernel.ok("x = 1")
    first = agent("x = 2", live=True)
    stale = kernel.widget("Undo")
    second = agent("x = 3", live=True)
    assert first.widget_ids == []
    kernel.click(stale)
    kernel.ok("x += 10")
    kernel.press("Undo")
    kernel.widget("Undo anyway")
    assert kernel.value("x") == 13
    kernel.press("Undo anyway")
    kernel.until(lambda: "Undone. Restored: x." in second.text)
    assert (kernel.value("x"), len(second.widget_ids)) == (2, 1)  # the follow-up box


def test_no_button_where_nobody_can_click_or_nothing_changed(kernel, agent):
    headless = agent("x = 1")
    assert (headless.widget_ids, "<button" in headless.html) == ([], False)
    agent("print(1)", live=True)
    assert "Undo" not in [state.get("description") for state in kernel.widgets.values()]


def test_only_what_undo_needs_is_kept_alive(kernel, server):
    kernel.ok(SETUP + "import weakref; refs = [weakref.ref(df), weakref.ref(arr)]")
    server.script(code("print(len(df)); del arr; made = np.ones(3)"), say("Hm."))
    kernel.fails("%%goal --yes --turns 1\nFail\nassert x == 0")
    kernel.ok("refs.append(weakref.ref(made)); del df, made; import gc; gc.collect()")
    assert kernel.value("[ref() is None for ref in refs]") == [True, False, True]
    kernel.ok("%goalplan undo --clear")
    assert kernel.value("refs[1]() is None")


def test_the_judge_hears_that_its_evidence_was_undone(kernel, server):
    server.script(code("y = 1"), code("z = 1"), say("Done."), judge=[verdict(True)])
    kernel.typed, kernel.draws_widgets = [], True
    cell = kernel.start("%%goal\nSet y\n- y is set", live=True)
    kernel.press("Allow")
    kernel.until(lambda: ">>> z = 1" in cell.text and "Waiting for Allow" in cell.text)
    kernel.press("Deny")
    kernel.finish(cell)
    kernel.ok("%goalplan undo")
    kernel.ok("%goal resume --yes")
    assert "The user undid the last run" in server.judge_requests[0].text


def test_a_large_array_is_listed_only_if_it_changed(kernel, agent):
    kernel.ok("%config GoalPlan.undo_memory = 1")
    kernel.ok(SETUP + "big = np.ones(300_000)")
    agent("x = big.sum()")
    assert kernel.ok("%goalplan undo").text.startswith("Undone. Restored: x.")
    agent("x = 1; part = big[:5]", "part[:] = 0; big[9] = 0")
    report = kernel.ok("%goalplan undo").text
    assert "Still changed: big (too large to copy)" in report
    assert "Undone" not in report


def test_what_is_partly_out_of_reach_is_listed_and_not_half_restored(kernel, agent):
    kernel.ok(
        "import io, json, queue\nclass Log(io.StringIO): pass\nlog, jobs = Log(), queue.Queue()"
    )
    agent("log.write('a'); log.n = 1; jobs.put(1); json.mine = 1; x = 1")
    report = kernel.ok("%goalplan undo").text
    assert all(f"{name} (" in report for name in ("log", "jobs", "json"))
    assert "Undone" not in report
    assert kernel.value("log.getvalue(), log.n, jobs.qsize(), vars(json).pop('mine')") == (
        "a",
        1,
        1,
        1,
    )


def test_a_restore_that_does_not_hold_is_reported(kernel, agent):
    kernel.ok(SETUP)
    agent("arr.resize(9, refcheck=False); x = 1")
    report = kernel.ok("%goalplan undo").text
    assert report.startswith("Only partly put back. Restored: x.\nStill changed: arr (")


def test_a_change_by_way_of_another_name_is_laid_to_the_variable(kernel, agent):
    kernel.ok(SETUP + "view, other = arr[:2], arr[4:]")
    kernel.ok(
        "from goalplan_magics.app.session import session_for, current_scope\nheard = []\n"
        "stream = session_for(current_scope()).events\n"
        "stream.subscribe(heard.append)\nit = iter('a')"
    )
    agent("row = rows[0]; part = arr[:3]", "row['n'] = 5; part[0] = 9; del x; next(it)")
    kernel.ok("stream.unsubscribe(heard.append)")
    assert kernel.value(
        "[[sorted(names) for names in vars(e).values()] for e in heard if hasattr(e, 'unsure')]"
    ) == [[["part", "row"], [], []], [["x"], ["arr", "part", "row", "rows", "view"], ["it"]]]
    kernel.ok("%goalplan undo")
    assert kernel.value("rows[0], int(view[0])") == ({"n": 1}, 0)


def test_undo_goes_back_run_by_run_past_those_that_changed_nothing(kernel, agent):
    kernel.ok(SETUP)
    for piece in ("rows.append(1); y = 1", "print(rows)", "rows.append(2); y = 2", "print(y)"):
        agent(piece)
    kernel.ok("%goalplan undo")
    assert kernel.value("rows[2:], y") == ([1], 1)
    kernel.ok("%goalplan undo")
    assert kernel.value("rows[2:], 'y' in globals()") == ([], False)
    assert "nothing to undo" in kernel.fails("%goalplan undo").error


def test_older_runs_make_way_for_a_change_but_not_for_a_look(kernel, agent):
    kernel.ok("%config GoalPlan.undo_memory = 3")
    kernel.ok(SETUP + "a, b = np.ones(250_000), np.ones(250_000)")
    agent("a[:] = 0")
    agent("print(b.sum())")
    assert kernel.ok("%goalplan undo").text.startswith("Undone. Restored: a.")
    agent("a[:] = 0")
    agent("b[:] = 0")
    assert kernel.ok("%goalplan undo").text.startswith("Undone. Restored: b.")
    assert "earlier runs were freed" in kernel.fails("%goalplan undo").error


def test_one_copy_serves_every_step_of_a_run(kernel, agent):
    kernel.ok("%config GoalPlan.undo_memory = 3")
    kernel.ok(SETUP + "a = np.ones(250_000); t = pd.DataFrame({'n': np.ones(40_000)})")
    steps = ["a += 1; t['n'] = t['n'] + 1"] * 6
    assert "Too large" not in agent(*(f"{step}  # {n}" for n, step in enumerate(steps))).text
    assert kernel.ok("%goalplan undo").text.startswith("Undone.")
    assert kernel.value("int(a.sum()), int(t.n.sum())") == (250_000, 40_000)


@pytest.fixture
def paused_goal(kernel, server):
    kernel.ok("rows, x = [], 0")
    server.script(code("rows.append(1); made = 1"), fail(400))
    kernel.fails("%%goal --yes\nCount\nassert x == 2")
    server.script(code("rows.append(2); made = x = 2"), say("Done."))


def test_undo_spans_a_goal_through_its_pauses(kernel, paused_goal):
    kernel.ok("mine = 1")
    kernel.ok("%goal resume --yes")
    assert "Undone. Restored: rows, x. Removed: made." in kernel.ok("%goalplan undo").text
    assert kernel.value("rows, x, mine, 'made' in globals()") == ([], 0, 1, False)


def test_undo_asks_about_a_change_made_in_a_pause(kernel, paused_goal):
    kernel.ok("rows.append('mine')")
    kernel.ok("%goal resume --yes")
    assert "You have changed rows" in kernel.fails("%goalplan undo").error


def test_undo_says_when_the_start_of_the_work_is_out_of_reach(kernel, paused_goal):
    kernel.ok("%goalplan undo --clear")
    kernel.ok("%goal resume --yes")
    report = kernel.ok("%goalplan undo").text
    assert ("An earlier run of this work stays" in report, "Undone" in report) == (True, False)
    assert kernel.value("rows") == [1]


# A look between some work and its undo leaves no warning, and a use of its values does.

START = """\
import pandas as pd
df, seen = pd.DataFrame({"p": [1.0, None]}), []
def show(table): print(table.head())
def clean(table): table.dropna(inplace=True)
"""


def warns(kernel, server, between):
    sheet = Sheet(kernel, labextension=True)
    sheet.ok(START)
    server.script(code("df.dropna(inplace=True); made = df * 2"), say("Done."))
    goal = sheet.ok("%%goal --yes --checks-only\nClean it\nassert len(df) == 1")
    sheet.ok(between)
    sheet.ok("%goalplan undo --yes")
    assert "dropna" not in "".join(goal.code)
    return "values may differ" in goal.source


@pytest.mark.parametrize(
    "look", ["print(df)", "display(made.describe())\ndf.sample(1)", "show(df)\n%time show(made)"]
)
def test_a_look_leaves_no_warning(kernel, server, look):
    assert not warns(kernel, server, look)


@pytest.mark.parametrize(
    "use", ["n = len(df)", "seen.append(len(df))", "clean(df)", "df.to_csv('out.csv')"]
)
def test_a_use_is_flagged(kernel, server, use):
    assert warns(kernel, server, use)


def test_an_answer_that_only_printed_leaves_no_warning(kernel, server):
    server.script(code("x = 2"), say("Done."), code("print(x)"), say("It is 2."))
    sheet = Sheet(kernel, labextension=True)
    sheet.ok("x = 1")
    goal = sheet.ok("%%goal --yes --checks-only\nSet it\nassert x == 2")
    sheet.ok("%ask --yes what is x?")
    sheet.ok("%goalplan undo")
    assert (kernel.value("x"), "values may differ" in goal.source) == (1, False)
