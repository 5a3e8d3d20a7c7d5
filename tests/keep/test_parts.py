"""What is kept and exported is what ran, statement by statement."""

import IPython
import nbformat
import pytest
from support.replies import code, fail, say

FRAME = "import pandas as pd\ndf = pd.DataFrame({'p': [100.0, 200.0]})"


@pytest.fixture
def exported(tmp_path):
    """Exports the sheet's kernel, runs the result from nothing, and returns its cells' text."""

    def run(sheet):
        sheet.kernel.ok("%goalplan export out.ipynb --force")
        cells = nbformat.read(tmp_path / "out.ipynb", 4).cells
        sheet.restart()
        for cell in cells:
            if cell.cell_type == "code":
                sheet.kernel.ok(cell.source)
        return "\n".join(cell.source for cell in cells)

    return run


def test_the_finished_statements_of_a_failed_try_are_kept(sheet, server, exported):
    server.script(code("df['p'] *= 1.2\ndf['P'].sum()"), code("total = df['p'].sum()"), say("360."))
    sheet.ok(FRAME)
    cell = sheet.ok("%%goal --yes\nRaise the prices\nassert total > 0")
    assert cell.code == ["df['p'] *= 1.2", "total = df['p'].sum()"]
    text = exported(sheet)
    assert (sheet.kernel.value("float(total)"), "360." in text) == (360, True)
    assert "part-way" not in text + cell.source
    sheet.restart_and_run_all()
    assert sheet.kernel.value("float(total)") == 360


@pytest.mark.parametrize(
    ("source", "left"),
    [
        ("rows.remove(-999)\nprnt(rows)", "rows.remove(-999)"),
        ("é = 'é'; rows.remove(-999); prnt(rows); rows.clear()", "é = 'é'; rows.remove(-999)"),
        ("\n\n%time rows.remove(-999)\n# then\nrows.nope", "%time rows.remove(-999)"),
        ("  rows.remove(-999)\n  1 / 0", "  rows.remove(-999)"),
        (">>> rows.remove(-999)\n>>> 1 / 0", ">>> rows.remove(-999)"),
        ("!echo a \\\n b\nrows.remove(-999)\n1 / 0", "rows.remove(-999)"),
        ("rows.remove(-999)\nreturn 1", "rows.remove(-999)"),
        ("import asyncio\nawait asyncio.sleep(0, rows.pop())\n1 / 0", "rows.pop())"),
        ("@staticmethod\ndef f(): pass\nrows.remove(-999)\n@nope\ndef g(): pass", "(-999)"),
    ],
)
def test_the_finished_statements_of_the_users_cell_are_kept(sheet, exported, source, left):
    sheet.ok("rows = [1, -999]")
    sheet.fails(source)
    assert exported(sheet).endswith(left)
    assert sheet.kernel.value("rows") == [1]


@pytest.mark.parametrize(
    ("statement", "flagged"),
    [
        ("x = (", False),
        ("rows.nope()", False),
        ("raise ValueError('no')", False),
        ("a, b = sorted(rows)", False),
        ("print(df.groupby('nope').sum())", False),
        ("df['q'] = [1]", False),
        ("x = int('a')", False),
        ("import nope", False),
        ("for row in nope: rows.clear()", False),
        ("x = nope + rows.pop()", False),
        ("x = rows.pop() + nope", True),
        ("x = next(numbers) / 0", True),
        ("x = sum(numbers) / 0", True),
        ("for row in rows: 1 / (row - 2)", True),
        ("[rows.append(1 / n) for n in (1, 0)]", True),
        ("model.fit()", True),
        ("models[0].fit()", True),
        ("model.broken", True),
        ("df.fillna(0, inplace=True).nope", True),
        ("import json, nope", True),
        pytest.param(
            "%%time\nrows.clear()\n1 / 0",
            True,
            marks=pytest.mark.skipif(IPython.version_info < (8,), reason="its %%time never fails"),
        ),
    ],
)
def test_a_statement_that_raised_is_flagged_if_it_may_have_changed_something(
    sheet, server, exported, statement, flagged
):
    sheet.ok(
        f"{FRAME}\nclass Model:\n    def fit(self): self.w = 1; 1 / 0\n    broken = property(fit)\n"
        "rows, numbers, model = [1, 2, 3], iter([1, 2]), Model()\nmodels = [model]"
    )
    server.script(code(statement), code("done = True"), say("Done."))
    assert ("stopped part-way" in sheet.ok("%%goal --yes\nassert done").source) is flagged
    sheet.cells[0].ok()
    sheet.fails(statement)
    assert exported(sheet).count("stopped part-way") == 2 * flagged


def test_a_refit_before_an_error_and_code_before_a_timeout_are_kept(sheet, server):
    sheet.ok("class Model:\n    def fit(self): self.w = 2\nmodel = Model()")
    sheet.ok("%config GoalPlan.code_timeout = 0.5")
    server.script(code("model.fit()\nmodel.score()"), code("a = 1\n!sleep 60\nb = 1"), say("Ok."))
    cell = sheet.ok("%%goal --yes\nassert model.w == 2")
    assert (cell.code, "# \\!sleep 60" in cell.source) == (["model.fit()", "a = 1"], True)
    assert sheet.kernel.value("'b' in globals()") is False


@pytest.mark.parametrize("labextension", [False, True])
@pytest.mark.parametrize("way", ["Retry", "edit", "%goal retry --yes"])
def test_a_goal_out_of_turns_is_kept_with_the_run_that_finishes_it(
    new_sheet, server, labextension, way
):
    sheet = new_sheet(labextension=labextension)
    server.script(code("runs.append(1)"), say("Hm."), code("runs.append(2)"), say("Done."))
    sheet.ok("runs = []")
    cell = sheet.fails("%%goal --yes --turns 1\nCount\nassert len(runs) == 2")
    if way == "Retry":
        sheet.press("Retry", "Allow")
        assert labextension or cell.ok()
    elif way == "edit":
        cell.edit("Count", "Count to two").ok()
    elif "Delete that one" in sheet.ok(way).text:
        assert not labextension
        sheet.cells.remove(cell)
    assert sheet.kernel.value("runs") == [1, 2]
    sheet.restart_and_run_all()
    assert (sheet.kernel.value("runs"), len(server.agent_requests)) == ([1, 2], 4)


def test_a_sub_goal_and_a_cell_of_the_users_keep_their_places(lab_sheet, server, exported):
    sheet, order = lab_sheet, ["parent", "child", "user", "rest"]
    server.script(code("runs.append('parent')"), fail(400), code("runs.append('child')"))
    server.script(say("Done."), code("runs.append('rest')"), say("Done."))
    sheet.ok("runs = []")
    sheet.fails("%%goal --yes\nAll\nassert 'rest' in runs")
    sheet.ok("%%goal --yes --sub\nPart\nassert 'child' in runs")
    sheet.ok("runs.append('user')")
    parent = sheet.kernel.value("gp.current_goal().parent")
    sheet.kernel.ok(f"%goal add {parent} assert len(runs) == 4")
    assert sheet.ok("%goal resume --yes").code[-1] == "assert len(runs) == 4"
    exported(sheet)
    assert sheet.kernel.value("runs") == order
    sheet.restart_and_run_all()
    assert sheet.kernel.value("runs, gp.current_goal().status") == (order, "satisfied")


def test_a_cell_that_ran_between_two_runs_of_one_cell_is_flagged(sheet, server):
    server.script(say("1. Go."), code("x = 1"), fail(400), code("x *= 2"), say("Done."))
    sheet.ok("%plan go")
    go = sheet.fails("%go --yes")
    sheet.ok("print(x)")
    sheet.ok("x += 5")
    assert "values may differ:\n# x += 5\n" in go.ok().source
    assert "The kept part is flagged" in go.text


def test_a_name_that_once_held_something_of_ours_is_the_users_again(sheet, exported):
    sheet.ok(f"{FRAME}\nfrom goalplan_magics import current_goal\ng = h = current_goal()")
    sheet.ok("sums = [h for h in (1, 2)]\ndef twice(g): return g * 2")
    sheet.ok("for key, g in df.groupby('p'):\n    sums.append(twice(len(g)))")
    sheet.ok("print(h)")
    assert "print(h)" not in exported(sheet)
    assert sheet.kernel.value("sums") == [1, 2, 2, 2]


@pytest.mark.parametrize(
    ("later", "stays"),
    [
        ("rows.append(9); mine = 5", False),
        ("alias.append(9)\nprint(made)\nmine = 5", False),
        ("x += 1\nmine = 5", False),
        ("mine = made + len(rows)", True),
        ("x, mine = 7, 8", True),
        ("def grow(): rows.append(9); return len(rows)\nmine = grow()", True),
    ],
)
def test_after_an_undo_the_export_gives_the_kernels_values(sheet, server, exported, later, stays):
    values = "rows, alias is rows, x, mine, 'made' in globals()"
    server.script(code("rows.append(2); x = 3; made = 4"), say("Done."))
    sheet.ok("rows = alias = [1]; x = 0")
    sheet.ok("%%goal --yes\nassert made")
    sheet.ok(later)
    sheet.ok("%goalplan undo --yes")
    live = sheet.kernel.value(values)
    assert ("made = 4" in exported(sheet)) is stays
    assert sheet.kernel.value(values) == live


def test_what_undo_could_not_take_back_is_in_the_export(sheet, server, exported):
    server.script(code("box.write('a'); x = 2"), say("Done."))
    sheet.ok("import io\nbox, x = io.StringIO(), 1")
    sheet.ok("%%goal --yes\nassert x == 2")
    sheet.ok("%goalplan undo")
    live = sheet.kernel.value("box.getvalue(), x")
    exported(sheet)
    assert sheet.kernel.value("box.getvalue(), x") == live


@pytest.mark.parametrize("between", ["pass", "rows.append(9)", "mine = len(rows)"])
def test_after_undoing_a_paused_goal_and_the_one_before(lab_sheet, server, exported, between):
    sheet, values = lab_sheet, "rows, x, globals().get('mine'), 'made' in globals()"
    server.script(code("x = 1; rows.append(x)"), say("Done."), code("made = rows.append(2)"))
    server.script(fail(400), code("x = 2; print(made)"), say("Done."))
    sheet.ok("rows, x = [], 0")
    first = sheet.ok("%%goal --yes\nOne\nassert x == 1")
    paused = sheet.fails("%%goal --yes\nTwo\nassert x == 2")
    sheet.ok(between)
    resumed = sheet.ok("%goal resume --yes")
    sheet.ok("%goalplan undo --yes")
    assert (bool(first.code), paused.code, resumed.code) == (True, [], ["assert x == 2"])
    sheet.ok("%goalplan undo --yes")
    live = sheet.kernel.value(values)
    assert (first.code, live[:2]) == ([], ([], 0))
    exported(sheet)
    assert sheet.kernel.value(values) == live
    sheet.restart_and_run_all()
    assert sheet.kernel.value(values) == live or "values may differ" in paused.source


def test_a_run_that_only_printed_what_was_undone_can_still_be_exported(lab_sheet, server, exported):
    server.script(code("made = 1"), say("Done."), say("1. Look."), code("print(made)"), say("1."))
    cell = lab_sheet.ok("%%goal --yes\nassert made")
    lab_sheet.ok("%plan look")
    lab_sheet.ok("%go --yes")
    lab_sheet.ok("%goalplan undo")
    assert "# print(made)" in cell.source
    assert "print(made)" in exported(lab_sheet)
    assert lab_sheet.kernel.value("'made' in globals()") is False


def test_statements_around_two_magics_in_one_cell_keep_their_order(sheet, server, exported):
    server.script(*[r for n in "bd" for r in (say("1. Go."), code(f"s += '{n}'"), say("Done."))])
    sheet.ok("s = 'a'\n%plan x\n%go --yes\nif s:\n    s += 'c'\n    %plan y\n%go --yes\ns += 'e'")
    exported(sheet)
    assert sheet.kernel.value("s") == "abcde"


def test_a_replayed_notebook_exports_as_the_first_run_did(sheet, server, exported):
    server.script(say("1. Set x."), code("# step 1\nx = 1"), say("It is one."))
    sheet.ok("%plan set x")
    sheet.ok("%go --yes")
    first = exported(sheet)
    sheet.restart_and_run_all()
    assert exported(sheet) == first


def test_an_exported_check_leaves_the_notebooks_variables_alone(sheet, server, exported):
    server.script(code("rows.remove(0)"), say("Done."))
    sheet.ok("rows, row = [2, 0, 1], 'mine'")
    sheet.ok("%%goal --yes\nClean rows\nrows = sorted(rows)\nfor row in rows:\n    assert row")
    assert "assert row" in exported(sheet)
    assert sheet.kernel.value("rows, row") == ([2, 1], "mine")
