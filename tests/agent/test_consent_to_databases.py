"""The first look at each database asks, as a query may cost money."""

import pytest
from support.replies import Reply, call, say

SQL = f"SELECT who\nFROM pay -- {'a long remark ' * 60}\nWHERE who > ''"
QUERY, OTHER = (call("query", sql=SQL, source=name) for name in ("db", "other"))
TABLE = call("query", sql="SELECT max(n) FROM sales")
FILE = call("read_file", path="units.md", first_line=1)
ONCE, LOOKS = "Allow once", "Allow looks"
SET_UP = """\
import pandas as pd, sqlite3
sales, statements = pd.DataFrame({'n': [17 * 2401]}), []
db, other = sqlite3.connect(':memory:'), sqlite3.connect(':memory:')
for each in (db, other):
    each.executescript("create table pay as select 'Zel' || 'da' as who")
    each.set_trace_callback(statements.append)
del each
"""


@pytest.fixture
def asked(kernel, server, tmp_path):
    """Runs a magic whose model sends these replies, and returns the questions that it led to."""
    (tmp_path / "units.md").write_text("Prices are in cents.")
    kernel.ok(f"%cd -q {tmp_path}\n{SET_UP}")

    def after(replies, buttons, source="%ask well?"):
        server.script(*replies, say("1. Fine."))
        cell, questions = kernel.answer(source, *buttons)
        assert cell.status == "ok", cell.error
        return questions

    yield after
    kernel.ok("%cd -q -")


def test_allow_looks_elsewhere_does_not_cover_it_and_deny_leaves_it_untouched(
    kernel, server, asked
):
    kernel.ok("%goalplan share files")
    _, question = asked([TABLE, QUERY, QUERY], [LOOKS, "Deny"])
    assert "the database db (" in question
    assert SQL in question
    assert f"scripted on 127.0.0.1:{server.server_port} is sent" in question
    assert set(kernel.value("statements")) <= {"PRAGMA database_list"}  # for the question
    assert "Zelda" not in server.seen[-1].text


def test_allow_once_covers_one_look_and_allow_looks_one_database(kernel, server, asked):
    questions = asked(
        [QUERY, QUERY, call("inspect", name="db"), TABLE, FILE, OTHER], [ONCE, LOOKS, "Deny"]
    )
    assert ["database db (" in question for question in questions] == [True, True, False]
    assert "Zelda" in server.seen[1].last
    assert asked([QUERY], []) == []
    assert "queries on db (" in kernel.ok("%goalplan share").text
    kernel.ok("%goalplan share values")
    assert len(asked([QUERY], ["Deny"])) == 1


@pytest.mark.parametrize("magic", ["%plan join them", "%ask join them"])
def test_one_click_covers_a_reply_that_looks_at_a_database_last(server, asked, magic):
    assert len(asked([Reply(calls=TABLE.calls + FILE.calls + QUERY.calls)], [LOOKS], magic)) == 1
    results = server.seen[1].results
    assert [text in results[n] for n, text in enumerate(["40817", "cents", "Zelda"])] == [True] * 3


@pytest.mark.parametrize(
    "source",
    [
        "%goalplan share databases\n%ask well?",
        "%goalplan share all\n%ask well?",
        "%ask --yes well?",
    ],
)
def test_what_needs_no_question(server, asked, source):
    assert asked([QUERY], [], source) == []
    assert "Zelda" in server.seen[1].last


def test_a_plan_on_three_sources_takes_two_clicks_in_the_worst_order(kernel, server, asked):
    kernel.ok("sales.to_excel('a.xlsx', sheet_name='s')\nsales.to_parquet('a.parquet')")
    book = call("query", sql="SELECT n FROM s", source="a.xlsx")
    joined = call("query", sql="SELECT n FROM '*.parquet' JOIN sales USING (n)")
    kernel.ok("%goalplan share values")
    first, _ = asked([joined, book, QUERY], [LOOKS, LOOKS], "%plan join them")
    assert "is sent labels and values of your data, and what your files hold" in first
    results = server.seen[-1].results
    assert [text in results[n] for n, text in enumerate(["40817", "40817", "Zelda"])] == [True] * 3


def test_a_look_at_what_holds_a_connection_does_not_read_it(kernel, server, asked):
    kernel.ok("held = {'shop': db}")
    asked([call("inspect", name="held")], [LOOKS])
    assert ("Connection" in server.seen[1].last, "'who'" in server.seen[1].text) == (True, False)
    assert kernel.value("statements") == []


def test_a_local_model_asks_too(kernel, server, asked):
    session = "__import__('sys').modules['goalplan_magics.app.session']"
    kernel.ok(f"_is_local, {session}.is_local = {session}.is_local, bool")
    questions = asked([TABLE, QUERY], [LOOKS])
    kernel.ok(f"{session}.is_local = _is_local")
    assert ["database db (" in question for question in questions] == [True]
