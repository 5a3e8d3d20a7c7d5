"""Each word of `share`, plots, and AGENTS.md."""

import base64
import io
import re

import PIL.Image
import pytest
from support.replies import code, say, verdict

KEY = "sk-proj-" + "Ab3" * 16
PLOT = "import matplotlib.pyplot as plt\nplt.figure(figsize={}); plt.plot([1, {}]); plt.show()"
TABLES = {
    "pandas": "pandas.DataFrame",
    "polars": "polars.DataFrame",
    "pyarrow": "pyarrow.table",
}


@pytest.fixture
def told(kernel, server):
    """What the next request adds, after these cells."""
    server.otherwise = say("I see.")

    def after(*sources):
        for source in sources:
            kernel.run(source)
        kernel.ok("%ask well?")
        return server.seen[-1].last

    return after


def test_outputs_are_masked_clipped_sent_once_and_leave_no_patch(kernel, told):
    assert "1369" not in told("print(37 * 37)")
    first = told(
        "%goalplan share outputs",
        "print('sk-proj-' + 'Ab3' * 16); print('long' * 9999); 41 * 41",
        "int('a' + 'bc')",
    )
    assert "[secret]" in first
    assert KEY not in first
    assert "1681" in first
    assert "'abc'" in first
    assert len(first) < 2500
    assert "1681" not in told()
    assert "1849" not in told("%goalplan share off", "print(43 * 43)")
    patched = kernel.value("[*vars(get_ipython().display_pub), *vars(get_ipython().displayhook)]")
    assert not {"publish", "write_format_data"} & set(patched)


@pytest.mark.parametrize("library", TABLES)
def test_values_are_a_summary_that_goes_again_only_when_it_changes(kernel, told, library):
    kernel.ok("%config GoalPlan.share_cells = False\n%goalplan share values")
    columns = f"{{'city': ['Lima', 'Lima', None, {KEY!r}], 'n': [3, 9, 4, TOP]}}"
    make = f"import {library}\ndf = {TABLES[library]}({columns})"
    first = told(make.replace("TOP", "70"))
    assert "'n': starts 3, 9, 4; from 3 to 70; 0 missing" in first
    assert "1 missing; 2 distinct, most often 'Lima' 50%, '[secret]' 25%" in first
    assert "Values" not in told("other = 1")
    assert "from 3 to 71" in told(make.replace("TOP", "71"))


def test_values_run_none_of_the_users_code(kernel, told):
    source = """
import pandas as pd
touched = []
class Trap:
    def __repr__(self): touched.append("repr"); return ""
    def __eq__(self, other): touched.append("eq")
    def __lt__(self, other): touched.append("lt")
    def __hash__(self): touched.append("hash"); return 1
class Frame(pd.DataFrame):
    shape = property(lambda self: touched.append("shape"))
df, own = pd.DataFrame({"a": [Trap(), Trap()]}), Frame({"a": [1]})
touched.clear()"""
    assert "starts <Trap>, <Trap>" in told("%goalplan share values", source)
    assert kernel.value("touched") == []


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("pd.DataFrame(columns=[*range(30), 'target'])", "'target' (object)"),
        ("pd.Series([1], pd.date_range('2024', periods=1, name='day'))", "index: 'day' (datetime"),
        ("pl.LazyFrame({'a': [1]}).with_columns(b=pl.col('a') / 2)", "'a' (Int64), 'b' (Float64)"),
        ("pl.LazyFrame({'a': [1]}).select(pl.all().map_batches(calls.append))", "it: LazyFrame"),
        ("sqlite3.connect(':memory:'); it.execute('create table t(a int)')", "'t' with 1 col"),
        ("duckdb.connect(); it.execute('create table t(a int)')", "'a' (INTEGER)"),
        ("sqlite3.connect(':memory:'); it.close()", "it: Connection\n"),
    ],
)
def test_schemas_that_cost_nothing_are_described(kernel, told, source, said):
    kernel.ok("%config GoalPlan.share_cells = False\n%goalplan share columns")
    imports = "import duckdb, sqlite3, pandas as pd, polars as pl; calls = []"
    assert said in told(f"{imports}\nit = {source}")
    assert kernel.value("calls") == []


def test_styled_tables_and_html_reach_the_model_as_their_text(kernel, server):
    styled = "import pandas as pd\npd.DataFrame({'city': ['Li' + 'ma']}).style"
    html = "from IPython.display import HTML\ndisplay(HTML('<style>b{}</style><b>a &amp; b</b>'))"
    server.script(code(styled, html), say("Done."))
    kernel.ok("%ask --yes show them")
    table, words = server.seen[1].results
    assert "| 0 | Lima" in table
    assert words.startswith("Output:\na & b\n")


def test_a_compaction_between_two_plans_is_not_taken_for_an_edit(kernel, server):
    server.script(say("1. A."), say("We planned A."), say("1. B."))
    kernel.ok("%plan a")
    kernel.ok("%goalplan compact")
    kernel.ok("%plan b")
    assert "changed the plan" not in server.seen[-1].text
    assert "1. A." in server.seen[-1].text


def test_a_large_plot_is_scaled_few_go_at_once_and_context_shows_them(kernel, server):
    plots = "\n".join(PLOT.format((2, 2), top) for top in range(2, 7))
    server.script(code(PLOT.format((30, 10), 9)), code(plots), say("Done."))
    kernel.ok("%goalplan share figures")
    assert "1 plot is not sent" in kernel.ok("%ask --yes draw").text
    images = server.seen[-1].images
    assert len(images) == 5
    assert PIL.Image.open(io.BytesIO(base64.b64decode(images[0][1]))).width == 1024
    assert kernel.ok("%goalplan context").html.count("<img") == 5
    server.assert_append_only()


def test_the_first_notice_offers_each_word_in_one_click(kernel, server, told):
    kernel.ok("import pandas as pd\ndf = pd.DataFrame({'n': [11 * 11]})")
    kernel.ok("%ask hello", live=True)
    kernel.set(kernel.widget("values"), value=True)
    assert "starts 121" in told()
    listed = kernel.ok("%goalplan share").text
    assert re.findall(r"(?m)^(\w+) +shared", listed) == ["columns", "values"]


def test_unticking_columns_unticks_the_values_that_include_them(kernel, server, told):
    kernel.ok("%goalplan share values,files\n%ask hello", live=True)
    kernel.set(kernel.widget("columns"), value=False)
    assert re.findall(r"(?m)^(\w+) +shared", kernel.ok("%goalplan share").text) == ["files"]


@pytest.fixture
def project(kernel, tmp_path):
    folder = tmp_path / "repository" / "notebooks"
    folder.mkdir(parents=True)
    (folder.parent / ".git").mkdir()
    (tmp_path / "AGENTS.md").write_text("Someone else's.")
    kernel.ok(f"%cd -q {folder}")
    yield folder.parent
    kernel.ok("%cd -q -")


def test_agents_md_goes_once_to_agent_and_judge_and_again_when_changed(kernel, server, project):
    conventions = project / "AGENTS.md"
    conventions.write_bytes(f"\ufeffUse polars.\r\nKey: {KEY}\r\n".encode())
    server.script(code("1"), say("Done."), say("Yes."), say("Yes."), judge=[verdict(True)])
    assert str(conventions) in kernel.ok("%%goal --yes\nWork\n- well").text
    kernel.ok("%ask so?")
    for seen in (server.agent_requests[-1], server.judge_requests[-1]):
        assert seen.text.count(r"AGENTS.md:\nUse polars.\nKey: [secret]") == 1
    conventions.write_text("Use pandas.")
    kernel.ok("%ask and now?")
    assert "Use pandas." in server.seen[-1].last
    server.assert_append_only()


def test_conventions_from_outside_the_repository_go_only_if_named(kernel, project, told):
    assert "Someone" not in told()
    assert "Someone" in told("%config GoalPlan.instructions = '../../AGENTS.md'")
    (project / "AGENTS.md").write_text("Ours.")
    assert "Ours." not in told("%config GoalPlan.instructions = 'off'")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"\0\1\2\xff", "not text"), (b"a" * 40_000, "over 32,000 bytes")],
    ids=["binary", "long"],
)
def test_conventions_that_cannot_be_sent_are_named(kernel, server, project, content, cause):
    (project / "AGENTS.md").write_bytes(content)
    server.otherwise = say("Yes.")
    cell = kernel.run("%ask so?")
    assert cause in cell.text + cell.error
