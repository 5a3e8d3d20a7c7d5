"""Undo leaves a large pandas table to copy-on-write, and a NumPy view never gets past that."""

import sys
from importlib.metadata import version

import pytest
from support.kernel import Kernel
from support.replies import code, say

START = """\
import numpy as np, pandas as pd, tracemalloc
def make():
    n = np.arange(200_000)
    return pd.DataFrame({
        "x": n * 1.0, "y": n * 2.0, "m": pd.array(n, "Int64"), "t": n.astype("M8[s]"),
        "c": pd.Categorical.from_codes(n % 2, ["u", "v"]),
    })
def scribble(table):
    (view := table["x"].to_numpy()).setflags(write=True)
    view[0] = -1
"""
STATE = """(
    pd.util.hash_pandas_object(df).sum().item(), list(df), df.index.name,
    float(globals().get("v", [0])[0]),
)"""


@pytest.fixture(scope="module", params=[2, 3], ids="pandas {}".format)
def pandas_kernel(request, other_version, model_env, tmp_path_factory):
    env = model_env | {"GOALPLAN_JOURNAL": "off"}
    if not version("pandas").startswith(f"{request.param}."):
        if request.param == 2 and sys.version_info >= (3, 15):
            pytest.skip("pandas 2 has no build for this Python")
        env["PYTHONPATH"] = other_version("pandas", request.param, "pytz")
    with Kernel(tmp_path_factory.mktemp("pandas"), env) as kernel:
        kernel.ok(f"%load_ext goalplan_magics\n{START}")
        if request.param == 2:
            kernel.ok("pd.options.mode.copy_on_write = True")
        yield kernel


@pytest.fixture
def kernel(pandas_kernel):
    pandas_kernel.ok("%goalplan reset\nglobals().pop('v', None); df = make()")
    return pandas_kernel


@pytest.fixture
def agent(kernel, server):
    def run(*pieces):
        server.script(say("1. Do it."), *map(code, pieces), say("Done."))
        kernel.ok("%plan do it")
        return kernel.ok("%go --yes").text

    return run


@pytest.mark.parametrize(
    ("set_up", "pieces", "later"),
    [
        ("", ["df.loc[0, 'x'] = 9", "df.loc[0, ['m', 'c']] = 7, 'v'; df.iat[0, 3] = df.t[1]"], ""),
        ("", ["df['z'] = 1; del df['y']", "df.dropna(inplace=True)"], "df.loc[0, 'x'] = 9"),
        ("", ["df['x'].array[0] = 9"], ""),
        ("", ["scribble(df)"], ""),
        ("df.index = df.index.to_numpy() ** 2", ["df.index.name = 'n'"], ""),
        ("", ["df['z'] = 1", "scribble(df)"], ""),
        ("", ["v = df['x'].array", "v[0] = 9"], ""),
        ("", ["df['z'] = 1", "v = df['x'].values; df.loc[0, 'x'] = 9"], ""),
        ("", ["df['z'] = 1", "v = df['x'].values", "df.loc[0, 'x'] = 9"], ""),
        ("", ["df['z'] = 1; v = np.atleast_1d(df.x)"], "df.loc[0, 'x'] = 9"),
        ("v = df['x'].to_numpy()", ["df.loc[0, 'x'] = 9"], ""),
        ("v = np.ones(10**6); df = pd.DataFrame(v, copy=False)", ["df.iat[0, 0] = 9"], ""),
        ("v = np.ones(10**6); df = pd.DataFrame(v, copy=False)", ["df[1] = 2; v[0] = 9"], ""),
    ],
)
def test_code_does_what_it_does_in_a_cell_and_is_undone(kernel, agent, set_up, pieces, later):
    kernel.ok("\n".join([set_up, *pieces, later, "pass"]))
    plain = kernel.value(STATE)
    kernel.ok(f"globals().pop('v', None); df = make()\n{set_up}")
    before = kernel.value(STATE)
    agent(*pieces)
    kernel.ok(later or "pass")
    assert kernel.value(STATE) == plain != before
    assert kernel.ok("%goalplan undo --yes").text.startswith("Undone.")
    assert kernel.value(STATE) == before


def test_a_lazy_copy_that_a_view_wrote_to_goes_back_too(kernel, agent):
    kernel.ok("twin = df[['x', 'y']]")
    agent("df['x'].array[0] = 9", "twin['z'] = 1; del twin['y']")
    assert kernel.ok("%goalplan undo").text.startswith("Undone.")
    assert kernel.value("float(df.x[0]), float(twin.x[0]), list(twin)") == (0, 0, ["x", "y"])
    kernel.ok("del twin")


def test_a_table_is_not_copied_to_be_read_or_given_a_column(kernel, agent):
    agent("pass")
    kernel.ok("df = pd.DataFrame(np.ones((100_000, 50))); tracemalloc.start()")
    text = agent("print(df[0].sum())", "df['z'] = 1")
    peak, _ = kernel.value("tracemalloc.get_traced_memory()[1], tracemalloc.stop()")
    assert "df 50 → 51 columns" in text
    assert peak < 20e6


def test_a_write_of_the_same_values_is_no_change(agent):
    assert "changed" not in agent("df.loc[0, 'x'] = 0; df.loc[0, 'm'] = 0")


def test_a_write_past_pandas_that_nothing_foretold_is_reported(kernel, agent):
    assert "changed: df" in agent("np.add(df['x'].array, 1, np.asarray(df['x'].array._ndarray))")
    assert "Still changed: df" in kernel.ok("%goalplan undo").text
