"""What the agent proposes for the notebook's cells, and which cells depend on an edit."""

import html
import json
import re

import pytest
from support.replies import call, say

from goalplan_magics.analysis.dependents import to_run_again

CELL = "import math\nrows = [1, 2, 3]\nw = math.fsum(row)\nhalf = w / 2"
FIXED = CELL.replace("(row)", "(rows)")


def proposed(cell):
    found = re.search(r'data-proposal="(.*?)"', cell.last.html)
    return json.loads(html.unescape(found[1]))["edits"] if found else []


def texts(cell):
    return {edit["cell"]: edit["text"] for edit in proposed(cell)}


def block(text, language="python"):
    return f"```{language}\n{text}\n```"


@pytest.mark.parametrize(
    "reply",
    [
        f"A typo.\n{block(FIXED)}",
        f"{block(FIXED)}\nThen:\n{block('print(w)')}",
        f"Use this line:\n{block('w = math.fsum(rows)')}",
        f"This:\n{block('w = math.fsum(row)')}\nshould be:\n{block('w = math.fsum(rows)')}",
        block("# ... as before\nw = math.fsum(rows)\n# ... the rest is unchanged"),
    ],
    ids=["whole", "a second block", "one line", "quoted first", "with gaps"],
)
def test_any_shape_of_reply_is_a_difference_that_keeps_the_rest(sheet, server, reply):
    failed = sheet.fails(CELL)
    server.script(say(reply))
    assert texts(sheet.ok("%fix")) == {failed.id: FIXED}


@pytest.mark.parametrize("way", ["call", "heading", "block"])
def test_a_fault_upstream_is_proposed_for_its_own_cell(sheet, server, way):
    upstream = sheet.ok("unit = 'kg'\nweights = ['1', '2']")
    sheet.ok("count = len(weights)")
    sheet.fails("mean = sum(weights) / count")
    right = "unit = 'kg'\nweights = [1, 2]"
    replies = {
        "call": [call("edit_cell", id=upstream.id, source=right), say("They were text.")],
        "heading": [say(f"EDIT CELL {upstream.id}:\n{block(right)}"), say("They were text.")],
        "block": [say(f"They are text.\n{block(right)}")],
    }
    if way == "heading":
        sheet.kernel.ok("%config GoalPlan.tools = 'fenced'")
    server.script(*replies[way])
    assert texts(sheet.ok("%fix")) == {upstream.id: right}
    assert sheet.kernel.value("weights") == ["1", "2"]


def test_a_line_that_builds_on_a_cell_above_does_not_replace_it(sheet, server):
    sheet.ok("rows = [1, None]")
    failed = sheet.fails("total = sum(rows)")
    right = "rows = [row for row in rows if row]\ntotal = sum(rows)"
    server.script(say(block(right)))
    assert texts(sheet.ok("%fix")) == {failed.id: right}


def test_a_follow_up_to_fix_is_a_proposal_too(sheet, server):
    failed, second = sheet.fails(CELL), FIXED.replace("math.fsum", "sum")
    server.script(say(block(FIXED)), say(block(second)))
    sheet.ok("%fix")
    assert texts(sheet.ok("%ask use the built-in")) == {failed.id: second}


def test_fix_works_on_the_cell_as_it_reads_now(lab_sheet, server):
    failed = lab_sheet.fails(CELL).edit("w / 2", "w / 2.0")
    server.script(say(block("w = math.fsum(rows)")))
    (edit,) = proposed(lab_sheet.ok("%fix"))
    assert (edit["was"], edit["text"]) == (failed.source, FIXED + ".0")


@pytest.mark.parametrize("magic", ["%%capture", "%%time"])
def test_the_real_error_is_found_under_a_cell_magic(sheet, server, magic):
    failed = sheet.add(f"{magic}\n{CELL}").run()
    server.script(say(block(FIXED)))
    assert texts(sheet.ok("%fix")) == {failed.id: f"{magic}\n{FIXED}"}
    assert "name 'row' is not defined" in server.seen[-1].last


def test_sql_stays_sql(sheet, server):
    sheet.ok(
        "import sqlite3\nget_ipython().register_magic_function("
        "lambda line, cell: sqlite3.connect(':memory:').execute(cell), 'cell', 'sql')"
    )
    failed = sheet.fails("%%sql\nSELEC 1")
    server.script(say(f"{block('SELECT 1', 'sql')}\nOr:\n{block('print(1)')}"))
    assert texts(sheet.ok("%fix")) == {failed.id: "%%sql\nSELECT 1"}


def test_edits_and_new_cells_are_shown_together_and_change_nothing(lab_sheet, server):
    first = lab_sheet.ok("x = 1")
    server.script(
        call("insert_cell", after=first.id, kind="markdown", source="<script>x</script>"),
        call("edit_cell", id="nowhere", source="y = 2"),
        call("edit_cell", id=first.id, source="x = 2"),
        say("Proposed."),
    )
    cell = lab_sheet.ok("%ask document it")
    assert [(e["after"], e["kind"]) for e in proposed(cell)] == [
        (None, "code"),
        (first.id, "markdown"),
    ]
    assert "no cell with the id 'nowhere'" in server.seen[-1].results[1]
    assert "<script>x" not in cell.last.html
    assert "- x = 1\n+ x = 2" in cell.text
    assert (first.source, lab_sheet.kernel.value("x")) == ("x = 1", 1)


def test_repair_can_mend_a_cell_above(lab_sheet, server):
    upstream = lab_sheet.ok("rate = 2")
    server.script(call("run_python", code="price = rate * 5"), say("Done."))
    cell = lab_sheet.ok("%%goal --yes --turns 1\nPrice it\nassert price == 10")
    upstream.edit("2", "'2'")
    lab_sheet.restart()
    upstream.ok()
    cell.fails()
    server.script(call("edit_cell", id=upstream.id, source="rate = 2"), say("It was text."))
    assert texts(lab_sheet.add("%fix").run()) == {upstream.id: "rate = 2"}


@pytest.mark.parametrize(
    ("cells", "edited", "expected"),
    [
        (["a = 1", "b = 2", "c = a", "d = c + b", "e = b"], {0: "a = 0"}, [0, 2, 3]),
        (["a = 1", "a = 2", "b = a"], {0: "a = 0"}, [0, 1, 2]),
        (["b = 1", "print(a)"], {0: "a = 1"}, [0, 1]),
        (["def f():\n    return k", "k = 1", "f()"], {1: "k = 0"}, [1, 2]),
        (["t.to_csv('a.csv')", "u = read_csv('a.csv')", "v = 1"], {0: ""}, [0, 1]),
    ],
    ids=["a chain", "a later value is restored", "a dropped name", "a global", "a file"],
)
def test_the_cells_that_depend_on_an_edit(cells, edited, expected):
    assert to_run_again(cells, edited, {}) == expected
