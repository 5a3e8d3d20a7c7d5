"""What the model is told of the notebook."""

import pytest
from support.replies import code, say

TRAP = """
touched = []
class Meta(type):
    def __getattribute__(cls, name):
        touched.append(name)
        return super().__getattribute__(name)
    def __eq__(cls, other): touched.append("eq")
    def __hash__(cls): touched.append("hash"); return 1
class Trap(list, metaclass=Meta):
    def __getattribute__(self, name): touched.append(name)
    def __len__(self): touched.append("len"); return 0
    def __repr__(self): touched.append("repr"); return ""
import pandas as pd
class Label:
    def __repr__(self): touched.append("label"); return ""
class Frame(pd.DataFrame):
    shape = property(lambda self: touched.append("shape"))
trap, frame, labelled = Trap(), Frame(), pd.DataFrame({Label(): [1]})
touched.clear()
"""


@pytest.fixture
def context(kernel, server):
    server.otherwise = say("1. Think.")

    def after(source):
        kernel.run(source)
        kernel.ok("%plan think")
        return server.seen[-1].last

    return after


def test_only_differences_are_sent_and_never_values(kernel, server, context):
    kernel.ok('%config GoalPlan.share_cells = "off"\n%goalplan share columns')
    first = context(
        "import pandas as pd, numpy as np\n"
        "df = pd.DataFrame({'city': ['Quito'], 'n': [31337]}); grid = np.zeros((2, 3)); pin = 4711"
    )
    assert "\ndf: DataFrame, 1 rows x 2 columns: 'city' (" in first
    assert "'n' (int64)" in first
    assert "\ngrid: ndarray, shape (2, 3), float64" in first
    assert not any(value in first for value in ("Quito", "31337", "4711"))
    second = context("df['m'] = 0.5; del pin")
    assert "changed df" in second
    assert "removed pin" in second
    assert "grid" not in second
    assert context("pass") == "Plan only, in numbered steps: think"
    server.assert_append_only()


def test_cells_are_shared_once_clipped_and_marked_when_they_fail(context):
    first = context("total = 1  # " + "long " * 1000 + "\nraise ValueError")
    assert "total = 1" in first
    assert "(that cell failed)" in first
    assert len(first) < 2100
    second = context("%%capture\nother = 2")
    assert second.count("other = 2") == 1
    assert "total = 1" not in second
    assert "%plan" not in second


def test_what_the_agents_code_changed_is_in_its_result(kernel, server):
    server.script(say("1. Go."), code("rows = [1, 2]"), say("Done."))
    kernel.ok("%plan go\n%go --yes")
    assert server.seen[-1].results == [
        "The code ran, with no output.\n\nVariables:\nrows: list, length 2"
    ]


def test_describing_runs_none_of_the_users_code(kernel, context):
    assert "\ntrap: Trap" in context(TRAP)
    assert kernel.value("touched") == []


def test_a_huge_namespace_gets_a_short_description(context):
    told = context(
        "import pandas as pd\nwide = pd.DataFrame(columns=range(10_000))\n"
        "globals().update({f'v{n}': n for n in range(5000)})"
    )
    assert "10,000 columns" in told
    assert "[9,970 more]" in told
    assert "and 4,962 more" in told
    assert len(told) < 2000


def test_context_survives_a_request_that_fails(kernel, server):
    server.script(say(""), say(""), say("1. Go."))
    kernel.fails("rows = [1]\n%plan one")
    kernel.ok("%plan two")
    assert server.seen[-1].last.count("\nrows: list") == 1


TABLES = """\
import pandas as pd, polars as pl
sales = pd.DataFrame({'Shop': ['Valparaiso', 'Concepcion'] * 2, 'amount_eur': [1, 2, 3, 4]})
fast = pl.DataFrame({'amount_eur': [1]})
wide = sales.pivot_table(columns='Shop')"""


@pytest.mark.parametrize(
    ("source", "hint"),
    [
        ("sales.groupby('Shop')['amount'].sum()", "'amount'. The closest is 'amount_eur'."),
        ("sales.shop", "'shop'. The closest is 'Shop'."),
        ("fast.select('amount')", "'amount'. The closest is 'amount_eur'."),
        ("sales['weight']", ""),
        ("print('amount', len(sales) / 0)", ""),
    ],
)
def test_the_closest_column_is_named(kernel, server, source, hint):
    kernel.ok(TABLES)
    server.script(code(source), say("It failed."))
    kernel.ok("%ask --yes total it")
    told = server.seen[1].results[0]
    assert "Error" in told
    assert told.partition(" has no column ")[2].partition("\n")[0] == hint


def test_a_label_that_is_withheld_is_never_the_hint(kernel, server):
    kernel.ok(f"%config GoalPlan.share_cells = False\n{TABLES}")
    server.script(code("wide['Valpara']"), say("It failed."))
    kernel.answer("%ask total it", "Allow")
    assert "KeyError" in server.seen[1].results[0]
    assert "Valparaiso" not in server.seen[1].text
