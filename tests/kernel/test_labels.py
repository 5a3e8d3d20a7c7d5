"""Labels that came from data are values, and ordinary headers are not."""

import pytest
from support.replies import code, say

DATA = """\
import duckdb, numpy as np, pandas as pd, polars as pl, pyarrow as pa, sqlite3
def load(library=pd):
    return library.DataFrame(
        {"person": ["Zelda", "Yorick"] * 2, "month": [1, 1, 2, 2], "pay": [3.5, 4.5, 5.5, 6.5]}
    )
"""
PIVOT = "pivot(index='month', columns='person', values='pay')"


@pytest.fixture
def told(kernel, server):
    """What is said of the variable `it`, after these cells."""
    server.otherwise = say("I see.")
    kernel.ok("%config GoalPlan.share_cells = False")
    kernel.ok(DATA)

    def after(*sources):
        for source in sources:
            kernel.ok(source)
        kernel.ok("%ask well?")
        return next(line for line in server.seen[-1].last.splitlines() if "it: " in line)

    return after


def has_names(server):
    return any(name in server.seen[-1].text.lower() for name in ("zelda", "yorick"))


@pytest.mark.parametrize(
    "source",
    [
        f"it = load().{PIVOT}",
        f"globals()['it'] = getattr(load(), 'piv' + 'ot'){PIVOT[5:]}",
        f"it = load().{PIVOT}.rename_axis(None, axis=1); it = it.rename(columns=str.upper)",
        "it = load().pivot_table(index='month', columns='person'); it.columns = map(str, it)",
        "it = load().set_index(['month', 'person']).unstack()",
        "it = pd.crosstab(load().month.values, load().person.tolist()).add_prefix('n_')",
        "it = pd.get_dummies(load()); it = it - 0.5",
        "it = load().person.str.get_dummies().iloc[:, :1]",
        "it = load().set_index('person').rename_axis(None).T",
        "it = load().set_index('person').iloc[0]",
        f"it = load().{PIVOT}.set_index('Zelda').Yorick",
        f"it = load().{PIVOT}.to_records()",
        f"it = pa.Table.from_pandas(load().{PIVOT})",
        f"it = sqlite3.connect(':memory:'); load().{PIVOT}.to_sql('t', it)",
        "df = load().convert_dtypes(); "  # DuckDB 1.3 cannot read pandas 3's own text type
        "it = duckdb.sql('PIVOT df ON person USING sum(pay)').df(); del df",
        "it = load(pl).pivot('person', index='month').lazy()",
        "it = load(pl).to_dummies('person')",
        "it = load(pl).head(2).transpose(column_names='person')",
        "def wide(): return load(pl).pivot('person', index='month')\nit = wide()",
        "%%time\nit = load(pl).pivot('person', index='month')",
        "d = {}\nfor n in [1]: d['k'] = load(pl).pivot('person', index='month')\nit = d['k']",
        "df = load(); it = pd.DataFrame({n: g.pay.values for n, g in df.groupby('person')})",
        "df = load(); it = pd.DataFrame(0, [0], ['cat__person_' + n for n in df.person[:2]])",
        "it = load()\nfor n in it.person: it[n] = 1",
        "df = load(); it = pd.DataFrame({'Zelda': [1], 'Yorick': [2]})",
        "it = dict(zip(load().person, load().pay))",
        "it = load().astype({'person': 'category'}).set_index('person')",
        "it = pl.Series(['Zelda'], dtype=pl.Enum(['Zelda']))",
        "it = pa.table({'pay': [[{'Zelda': 1}]]}); also = it.to_pandas(types_mapper=pd.ArrowDtype)",
        "it = pd.Series(['Zelda'], dtype=pd.SparseDtype(object, 'Zelda'))",
    ],
)
def test_names_from_the_data_are_not_sent(told, server, source):
    assert ", " in told(source)  # it is still described
    assert not has_names(server)


@pytest.mark.parametrize(
    ("source", "headers"),
    [
        ("it = load(); long = it.melt()", "person month pay"),
        ("it = load(); notes = pd.DataFrame({'field': ['person', 'month']})", "person month pay"),
        ("df = load(); it = df.groupby('person').agg({'pay': ['sum']})", "pay sum person"),
        ("df = load(); it = df[['pay', 'month']].corr()", "pay month"),
        ("it = pd.get_dummies(load())", "month pay"),
        (f"df = load(); it = df.{PIVOT}.reset_index()", "month"),
        (f"it = load().{PIVOT}\nit = load()", "person month pay"),
        ("x = np.eye(4); w = x.T @ np.ones(4); it = load().assign(w=w)", "person pay w"),
        (f"it = load(); it['top'] = it.{PIVOT}.max(axis=1)", "person pay top"),
        ("it = pd.DataFrame([['a', 'b'], [1, 2]]); it.columns = it.iloc[0]; it = it[1:]", "a b"),
    ],
)
def test_ordinary_headers_are_sent(told, source, headers):
    line = told(source)
    assert [header for header in headers.split() if repr(header) not in line] == []


def test_they_stay_withheld_until_values_are_shared(told, server):
    line = told("df = load(); it = pd.DataFrame(dict(zip(df.person, df.pay)), [0])")
    assert line.endswith("2 columns: 2 x <label from data> (float64); index: (int64)")
    assert "<label from data>" in told("del df; it = it.astype('float32')")
    assert not has_names(server)
    assert "'Zelda' (float32)" in told("%goalplan share values")


def test_the_agents_own_pivot_shows_only_the_labels_that_it_wrote(told, kernel, server):
    pivot = "it = load(pl).pivot('person', index='month').with_columns(total=1)"
    server.script(code(pivot), code("it = it.clone()"), say("Done."))
    kernel.ok("%ask --yes pivot it")
    assert "'month' (Int64), 2 x <label from data> (Float64), 'total'" in server.seen[1].results[0]
    assert not has_names(server)
