"""After an error about a column, the model is told the closest one that it may know."""

import pytest
from support.replies import code, say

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
