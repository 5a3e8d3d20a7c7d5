"""An answer keeps the queries that it rests on, and they run again with no model."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from support.kernel import install_kernelspec
from support.replies import Reply, call, code, say

from goalplan_magics.keep.cell import read_work_cell
from goalplan_magics.keep.export import convert_file
from goalplan_magics.keep.plain_cells import for_labextension

SALES = (
    "import pandas as pd\nsales = pd.DataFrame({'shop': list('aabc'), 'amount': [1, 1, 20, 300]})"
)
TOTAL, ROWS = "SELECT sum(amount) FROM sales", "SELECT count(*) FROM sales"
JOB = Path(__file__).parents[1] / "fixtures" / "model-written-jobs" / "why-question.json"


def query(sql):
    return call("query", sql=sql)


def kept(cell):
    pieces = read_work_cell(cell.source).part.pieces
    return [piece.query.sql if piece.query else piece.code for piece in pieces]


@pytest.fixture
def asked(sheet, server):
    def ask(*replies, first=SALES, line="%ask --yes how is it?"):
        sheet.ok(first)
        server.script(*replies, say("So it is."))
        cell = sheet.ok(line)
        server.clear()
        return cell

    return ask


def test_they_are_comments_and_run_again_with_no_question(asked, server):
    sql = "SELECT shop, '''\n%s # goalplan: code' AS odd\n  FROM sales\nWHERE amount > 100"
    cell = asked(query(TOTAL), query("SELECT nope FROM sales"), query(sql), query(TOTAL))
    assert (kept(cell), ast.parse(cell.source).body) == ([TOTAL, sql], [])
    assert "322" not in cell.source
    cell.edit(" --yes", "").sheet.restart_and_run_all()
    assert f"are the same as when it was written:\nSo it is.\n[same result] {TOTAL}" in cell.text
    cell.sheet.cells[0].edit("20", "21")
    cell.sheet.restart_and_run_all()
    assert f"[new result] {TOTAL}\nsum(amount)\n323\n" in cell.text
    assert ("out of date" in cell.text, "[same result] SELECT shop" in cell.text) == (True, True)
    assert server.seen == []


def test_a_change_that_no_query_sees_outdates_nothing(asked):
    cell = asked(query(ROWS))
    cell.sheet.cells[0].edit("20", "21")
    cell.sheet.restart_and_run_all()
    assert "are the same" in cell.text


def test_each_runs_where_it_ran_among_the_code(asked):
    drop, cut = "sales = sales.drop_duplicates()", "sales = sales.head(2)"
    cell = asked(query(ROWS), code(drop), query(ROWS), code(f"{cut}\n1 / 0"), query(ROWS))
    assert kept(cell) == [ROWS, drop, ROWS, cut, ROWS]
    cell.sheet.restart_and_run_all()
    assert "are the same" in cell.text
    assert [line for line in cell.text.split("\n") if line.isdigit()] == ["4", "3", "2"]


@pytest.mark.parametrize(
    ("sql", "is_changed"),
    [("SELECT shop FROM sales", False), ("SELECT shop FROM sales ORDER BY amount", True)],
)
def test_the_order_of_rows_counts_only_where_it_was_asked_for(asked, sql, is_changed):
    cell = asked(query(sql))
    cell.sheet.cells[0].edit("aabc", "aacb")
    cell.sheet.restart_and_run_all()
    assert ("out of date" in cell.text) == is_changed


def test_sums_and_ties_of_a_large_table_come_out_the_same(asked):
    first = """\
import numpy as np, pandas as pd
t = pd.DataFrame({'k': np.arange(600_000) % 999, 'v': np.random.default_rng(0).random(600_000)})"""
    tied = "SELECT k, sum(v) FROM t GROUP BY k ORDER BY count(*) DESC LIMIT 40"
    cell = asked(query(tied), query("FROM t USING SAMPLE 3"), first=first)
    for _ in range(3):
        assert "are the same" in cell.ok().text


def test_a_result_that_varies_by_itself_is_not_checked(asked):
    cell = asked(query("SELECT now(), count(*) FROM sales")).ok()
    assert ("[not checked]" in cell.text, "out of date" in cell.text) == (True, False)


def test_a_query_that_now_fails_outdates_the_answer_and_the_cell_passes(asked):
    cell = asked(query(TOTAL))
    cell.sheet.cells[0].edit("amount", "price")
    cell.sheet.restart_and_run_all()
    assert ("out of date" in cell.text, "[query fails]" in cell.text) == (True, True)


def test_a_kept_query_can_only_read(asked, tmp_path):
    cell = asked(query(TOTAL)).edit(TOTAL, "COPY sales TO 'out.csv'").ok()
    assert ("[query fails]" in cell.text, (tmp_path / "out.csv").exists()) == (True, False)


@pytest.mark.parametrize("between", ["print(len(sales))", "sales = sales.head(2)"])
def test_a_go_keeps_the_planners_queries_unless_the_data_may_have_moved_on(sheet, server, between):
    sheet.ok(SALES)
    server.script(query(ROWS), say("1. Total it."), code("n = sales.amount.sum()"), say("Fine."))
    sheet.ok("%plan --yes total it")
    sheet.ok(between)
    cell = sheet.ok("%go --yes")
    assert (ROWS in kept(cell)) == between.startswith("print")
    sheet.restart_and_run_all()
    assert "are the same" in cell.text


def test_tidy_keeps_those_that_still_have_a_place(sheet, server):
    sheet.ok(SALES)
    halve, cut = "sales = sales.head(2)", "sales = sales.head(1)"
    server.script(query(TOTAL), code(halve), query(ROWS), code(f"{cut}\nprint(sales)"), query(ROWS))
    server.script(say("So it is."), say(f"```python\n{cut}\n```"))
    cell = sheet.ok("%ask --yes --tidy how is it?")
    assert kept(cell) == [TOTAL, cut, ROWS]
    sheet.restart_and_run_all()
    assert "are the same" in cell.text


def code_in(path):
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@pytest.mark.parametrize("way", ["the session", "the file", "Keep as cells"])
def test_as_plain_cells_they_run_without_this_package(asked, tmp_path, way):
    cell = asked(query(TOTAL), code("sales = sales.head(3)"), query(TOTAL))
    if way == "the session":
        cell.sheet.ok("%goalplan export plain.ipynb")
        sources = code_in(tmp_path / "plain.ipynb")
    elif way == "the file":
        cell.sheet.save(tmp_path / "kept.ipynb")
        convert_file(tmp_path / "kept.ipynb", tmp_path / "plain.ipynb", overwrite=False)
        sources = code_in(tmp_path / "plain.ipynb")
    else:
        made = for_labextension(cell.source).data
        sources = [SALES, *(c["source"] for c in made["cells"] if c["cell_type"] == "code")]
        assert sources[made["pieces"]] == "sales = sales.head(3)"
    script = "\n".join(["import sys\nsys.modules['goalplan_magics'] = None", *sources])
    done = subprocess.run([sys.executable, "-X", "utf8", "-c", script], capture_output=True)
    assert [word for word in done.stdout.split() if word.isdigit()] == [b"322", b"22"], done


@pytest.mark.slow
def test_a_reviewer_can_check_a_why_question(configured, server, tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_PATH", str(install_kernelspec(tmp_path).parent))
    monkeypatch.chdir(tmp_path)
    job = json.loads(JOB.read_bytes())
    subprocess.run([sys.executable, "-c", job["files"]], check=True)
    for reply in job["replies"][:4]:
        calls = ((each["name"], json.dumps(each["arguments"])) for each in reply["calls"])
        server.script(Reply(reply["text"] or "", tuple(calls)))
    fit = "import statsmodels.formula.api as smf\nfit = smf.ols('units ~ price', orders).fit()"
    server.script(code(f"{fit}\nprint(fit.summary())"), say("Price does not explain units."))
    sources = ["%load_ext goalplan_magics", *job["cells"][:2], "%ask does price explain units?"]
    cells = list(map(nbformat.v4.new_code_cell, sources))
    nbformat.write(nbformat.v4.new_notebook(cells=cells), "a.ipynb")

    def goalplan(line):
        command = [sys.executable, "-m", "goalplan_magics", *line.split()]
        return subprocess.run(command, capture_output=True).returncode

    def why():
        return nbformat.read("a.ipynb", 4).cells[2]

    assert goalplan("run a.ipynb --yes") == 0
    source, requests = why().source, len(server.seen)
    assert source.count("# goalplan: query") == 5
    assert goalplan("check a.ipynb") == 0

    orders = pd.read_csv("orders.csv")
    orders.assign(units=orders.units * 2).to_csv("orders.csv", index=False)
    assert (goalplan("check a.ipynb"), goalplan("run a.ipynb")) == (1, 0)
    assert "78944.0" in str(why().outputs)  # March's revenue, doubled

    assert goalplan("run a.ipynb --refresh") == 2  # nobody can allow the results to be sent
    assert (why().source, len(server.seen), goalplan("check a.ipynb")) == (source, requests, 1)
    server.script(say("West web had a gap."), say("It still does not."))
    assert (goalplan("run a.ipynb --refresh --yes"), goalplan("check a.ipynb")) == (0, 0)
    assert "78944.0" in server.seen[requests].last
