"""A check sends the numbers and short texts that it compared. Rows need the same yes as a look."""

import re

import pytest
from support.replies import code, say, verdict
from support.sheet import Sheet

START = """\
import numpy as np, pandas as pd, polars as pl
ids = [f"P{n * 7919:07}" for n in range(1, 1001)]
sales = pd.DataFrame({"who": ids, "amount": [5] * 654 + [-77123] * 346})
frame, amounts = pl.DataFrame(sales.to_dict("list")), sales.amount.to_numpy()
records, few = sales.to_dict("records"), list(sales.itertuples(index=False, name=None))[:2]
def validate(table): raise ValueError(f"bad rows:\\n{table}")
"""
FIRST, FIRST_FAILING = "P0007919", f"P{655 * 7919:07}"
ALL = "assert (sales.amount > 0).all()"


@pytest.fixture(autouse=True)
def _data(kernel, server):
    kernel.ok(START)
    server.otherwise = say("No idea.")


def sent(server):
    return "".join(seen.text for seen in server.seen)


@pytest.mark.parametrize(
    "check",
    [
        "assert sales.empty",
        "assert len(frame) == 3",
        "assert len(ids) == 3",
        "assert len(few) == 3",
        "assert sales.who.head(2).tolist() == []",
        "bad = sales.who.head(3).tolist()\nassert not bad",
        "assert records[0] == {}",
        "assert sales.to_csv() == ''",
        "assert np.array(ids).size == len(np.array(ids)) + 1",
        "assert False, sales",
        "assert False, f'bad:\\n{sales}'",
        "assert False, f'bad: {ids[:2]}'",
        "for row in records:\n    assert row['amount'] < 0",
        "for who, amount in few:\n    assert amount < 0",
        "assert all(r['amount'] < 0 for r in records)",
        "pd.testing.assert_series_equal(sales.who[:3], sales.who[:3].str.lower())",
        "np.testing.assert_array_equal(ids, ids[::-1])",
        "assert validate(sales)",
        "assert sales.loc[ids[:2]]",
        "assert sales.who.astype('category').dtype == 'int64'",
        "kind = pd.SparseDtype(object, ids[0])\nassert kind == 'int64'",
        "assert np.dtype([(ids[0], int)]) == 'int64'",
    ],
)
def test_with_nobody_to_ask_the_user_sees_rows_and_no_model_does(kernel, server, check):
    cell = kernel.fails(f"%%goal --turns 2\n{check}")
    assert "A check fails" in server.seen[-1].last
    assert [bool(re.search(r"P\d{7}", text)) for text in (cell.text, sent(server))] == [True, False]


def test_numbers_short_texts_and_shapes_are_sent(kernel, server):
    checks = "assert len(sales) == 3\nassert sales.shape == (1, 1)\nassert sales['vat']"
    kernel.fails(f"%%goal --turns 2\n{checks}")
    told = server.seen[-1].last
    assert "len(sales) = 1000; sales = <DataFrame, 1,000 × 2>" in told
    assert ("sales.shape = (1000, 2)" in told, "KeyError: 'vat'" in told) == (True, True)


def test_a_passing_check_never_asks_and_sends_only_shapes(kernel, server):
    server.script(say("Done."), judge=[verdict(True)])
    checks = "assert not sales.empty\nassert len(records) > 1\nassert few\nassert len(ids[:3])"
    kernel.ok(f"%%goal --yes\nLook\n- it is fine\n{checks}")
    told = server.judge_requests[0].last
    assert ("sales = <DataFrame, 1,000 × 2>" in told, FIRST in sent(server)) == (True, False)


@pytest.mark.parametrize(
    ("check", "count", "row"),
    [
        (ALL, "346 of 1,000 are False", FIRST_FAILING),
        ("assert not (sales['amount'] < 0).any()", "346 of 1,000 are True", FIRST_FAILING),
        ("assert len(sales) and all(sales.amount > 0)", "346 of 1,000 are False", FIRST_FAILING),
        ("assert np.all(amounts > 0)", "346 of 1,000 are False", "row 654: amounts = -77123"),
        ("assert (frame['amount'] > 0).all()", "346 of 1,000 are False", FIRST_FAILING),
        ("assert sales.ne(-77123).all().all()", "346 of 2,000 are False", FIRST_FAILING),
        ("assert all(r['amount'] > 0 for r in records)", "346 of 1,000 are False", FIRST_FAILING),
        ("assert not any([r['amount'] < 0 for r in records])", "346 of 1,000 are True", "-77123"),
        ("assert (sales.amount.astype('Int64').shift() > 0).all()", "345 of 1,000 are F", "-77123"),
        ("assert (frame['amount'].sort() > 0).all()", "346 of 1,000 are False", "-77123"),
    ],
)
@pytest.mark.parametrize("flag", ["", "--yes"])
def test_a_failed_all_gives_the_count_and_with_a_yes_the_rows(
    kernel, server, check, count, row, flag
):
    cell = kernel.fails(f"%%goal --turns 2 {flag}\n{check}")
    told = server.seen[-1].last
    assert (count in told, row in told, FIRST in told) == (True, bool(flag), False), told
    assert row in cell.text


def test_a_count_stops_where_python_would_not_have_gone_on(kernel, server):
    kernel.fails("%%goal --turns 2\nassert all(1 / n > 1 for n in [1, 2, 0])")
    assert "2 of the first 2 are False" in server.seen[-1].last


def test_the_share_word_needs_no_question(kernel, server):
    kernel.ok("%goalplan share values")
    kernel.fails(f"%%goal --turns 2\n{ALL}")
    assert FIRST_FAILING in server.seen[-1].last


@pytest.mark.parametrize(("typed", "is_sent"), [("n", False), ("a", True), ("yyy", True)])
def test_the_user_is_asked_once_there_is_something_to_send(kernel, server, typed, is_sent):
    kernel.draws_widgets, kernel.typed = False, list(typed)
    kernel.fails(f"%%goal --turns 3 --attempts 1\n{ALL}", live=True)
    assert len(kernel.prompts) == len(typed)
    assert "is sent some rows of your data" in kernel.prompts[0]
    assert (FIRST_FAILING in sent(server)) == is_sent


def test_a_kept_cell_asks_nothing_and_its_repair_sends_no_rows(kernel, server):
    server.script(code("tidy = sales[:n]"), say("Done."))
    kernel.ok("n = 1")
    cell = Sheet(kernel).ok("%%goal --yes\nassert (tidy.amount > 0).all()")
    kernel.ok("n = 1000")
    failed = kernel.fails(cell.source, live=True)
    assert (FIRST_FAILING in failed.error, kernel.prompts, len(server.seen)) == (True, [], 2)
    kernel.run("%fix")
    assert ("346 of 1,000" in sent(server), FIRST_FAILING in sent(server)) == (True, False)
