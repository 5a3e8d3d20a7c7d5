"""A table's profile says only what it counted."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from goalplan_magics.kernel.look.inspecting import inspect_name
from goalplan_magics.kernel.look.profile import profile_rows

MESSY = {
    "id": [*range(39), 7],
    "region": ["North"] * 20 + ["north ", "NORTH", "Nroth"] + ["South"] * 17,
    "price": [f"{n}.5" for n in range(37)] + ["$1,200", "n/a", ""],
    "day": ["2026-03-01"] * 39 + ["03/02/2026"],
    "age": [float(n) + 0.5 for n in range(38)] + [None, -999.0],
}


def profiled(table):
    return inspect_name("t", {"t": table}, str)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("times", [1, 6000])
def test_a_profile_shows_what_trips_an_analysis(make, times):
    table = {name: values * times for name, values in MESSY.items()}
    table["id"] = [*range(40 * times - 1), 7]
    lines = inspect_name("t", {"t": make(table)}, str).split("\n")
    found = dict(line.split(": ", 1) for line in lines if ": " in line)
    assert "nearly all distinct, but 1 duplicate" in found["'id'"]
    assert all(f"'{each}'" in found["'region'"] for each in ("north ", "NORTH"))
    assert "Nroth" not in found["'region'"].partition("spellings")[2]
    is_sampled = times > 1 and make is pd.DataFrame and pd.Series(["a"]).dtype == object
    count = "125 (in a sample)" if is_sampled else f"{times:,}"  # text in pandas 2 is objects
    assert f"numbers stored as text, except 'n/a' x{count}" in found["'price'"]
    assert "blank string" in found["'price'"]
    assert "several ways: '2026-03-01', '03/02/2026'" in found["'day'"]
    assert f"from -999 to 37.5; {times:,} missing" in found["'age'"]


def test_a_clean_table_gets_no_flaw_and_repeated_rows_are_counted():
    table = pd.DataFrame({"k": ["A+", "A-", "B", "Q1", "Q2"], "x": [1.5, None, 2, 3, 4]})
    clean = inspect_name("t", {"t": table}, str)
    assert not any(word in clean for word in ("spelling", "as text", "mixed", "duplicate"))
    assert "5 rows are duplicates" in inspect_name("t", {"t": pd.concat([table, table])}, str)


@pytest.mark.parametrize(
    ("common", "rare", "is_one"),
    [
        ("Hotel", "Motel", False),
        ("Hotel", "Hostel", False),
        ("favorably", "unfavorably", False),
        ("re-sign", "resign", False),
        ("v1.1", "v11", False),
        ("m2", "m²", False),
        ("a = b", "a ≠ b", False),
        ("はし", "ばし", False),
        ("São Paulo", "sao  paulo", True),
        ("New York", "NewYork\xa0", True),
    ],
)
def test_one_spelling_differs_only_in_case_spacing_or_accents(common, rare, is_one):
    assert ("spellings" in profiled(pd.Series([common] * 50 + [rare]))) == is_one


def test_rows_that_the_index_tells_apart_are_no_duplicates():
    answers = pd.DataFrame({"q1": ["yes"] * 3, "q2": ["no"] * 3})
    assert "2 rows are duplicates" in profiled(answers)
    for index in (["Ana", "Bo", "Cy"], pd.RangeIndex(3, name="respondent"), [7, 9, 20]):
        assert "duplicate" not in profiled(answers.set_axis(index))
    assert "2 rows differ from another only in the index" in profiled(answers.set_axis([7, 9, 20]))
    assert "1 row is a duplicate, index included" in profiled(answers.set_axis(["a", "a", "b"]))


def test_rows_are_not_compared_on_some_of_their_columns():
    wide = pd.DataFrame(np.zeros((2, 31)), index=["a", "a"])
    wide[22] = [1, 2]  # which is not profiled
    assert profiled(wide).count("Rows were not compared") == 1


class Point:
    __hash__ = None


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"n": [1] * 3, "at": [Point(), Point(), Point()]}),
        pd.DataFrame({"n": [1] * 3, "at": [[1], [2], [3]]}),
        pl.DataFrame({"n": [1] * 3, "at": [[1], [2], [3]]}),
        pa.table({"n": [1] * 3, "at": pa.array([bytes([n] * 16) for n in range(3)], pa.uuid())}),
    ],
)
def test_objects_are_never_counted_as_one(table):
    line, last = profiled(table).split("\n")[-2:]
    assert "distinct" not in line
    assert last == "(Rows were not compared with each other.)"


def test_times_that_differ_by_nanoseconds_are_distinct():
    times = pl.Series([1, 2, 3]).cast(pl.Datetime("ns"))
    found = profiled(pl.DataFrame({"n": [1] * 3, "at": times}))
    assert "3 distinct" in found
    assert "duplicate" not in found


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (pd.Series([1.5, np.nan, None]), "2 missing"),
        (pl.Series([1.5, np.nan, np.nan, None]), "1 missing; 2 NaN; 2 distinct"),
        (pd.Series([n + 0.5 for n in range(22)]), "median between 10.5 and 11.5"),
        (pd.Series([12345678.91, 0.5]), "from 0.5 to 12345678.91"),
        (pd.Series(["a"] * 999 + ["b"]), "'a' >99%, 'b' <1%"),
        (pd.Series([1, 1.0, True]), "mixed types: 1 int, 1 float, 1 bool"),
        (pd.Series([Decimal("0.49"), Decimal(10)]), "from 0.49 to 10"),
        (pd.Series([[1], None] * 150_000), " missing in a sample of 5,000"),
        (
            pd.Series(["2026-10-01", "2026-03-01 09:00", "n/a"]),
            "from '2026-03-01 09:00' to '2026-10",
        ),
        (pd.Series(["01/02/2026", "31/01/2026"]), "as dates, from '31/01/2026' to '01/02/2026'"),
    ],
)
def test_each_figure_is_the_counted_one(values, words):
    assert words in profiled(values)


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        (["01/02/2026", "02/01/2026"], "as dates"),
        (["1/20/99", "1/20/01"], "as dates"),
        (["10.0.0.1", "192.168.1.20"], "numbers"),
    ],
)
def test_what_would_be_a_guess_is_not_said(texts, words):
    assert words not in profiled(pd.Series(texts))


def test_plain_rows_need_no_table_library():
    rows = [(date(2026, 1, 2), None), (date(2026, 1, 1), "x"), (date(2026, 1, 1), "x")]
    found = profile_rows(["day", "note"], rows, str, 3).split("\n")
    assert "from 2026-01-01 to 2026-01-02; 0 missing" in found[0]
    assert found[2] == "1 row is a duplicate"
    assert "the first 3 rows" in profile_rows(["day", "note"], rows, str, None)
