"""After random changes to random nested values, undo restores each value or names it."""

import random
import re
import sys
from importlib.metadata import version

import pytest
from support.kernel import Kernel
from support.random_objects import SETUP, random_value
from support.replies import code, say

VARIABLES = 25


@pytest.fixture(scope="module", params=[2, 3], ids="pandas {}".format)
def pandas_kernel(request, other_version, model_env, tmp_path_factory):
    if request.param == 2 and sys.version_info >= (3, 15):
        pytest.skip("pandas 2 has no build for this Python, and crashes when compiled for it")
    env = model_env | {"GOALPLAN_JOURNAL": "off"}
    if not version("pandas").startswith(f"{request.param}."):
        env["PYTHONPATH"] = other_version("pandas", request.param, "pytz")
    with Kernel(tmp_path_factory.mktemp("pandas"), env) as kernel:
        kernel.ok(f"%load_ext goalplan_magics\n{SETUP}")
        assert kernel.value("pd.__version__").startswith(f"{request.param}.")
        yield kernel


@pytest.fixture
def run_and_undo(pandas_kernel, server):
    def run(*pieces, then="pass"):
        server.script(say("1. Do it."), *map(code, pieces), say("Done."))
        pandas_kernel.ok("%plan do it")
        pandas_kernel.ok("%go --yes")
        pandas_kernel.ok(then)
        return pandas_kernel.ok("%goalplan undo --yes").text

    pandas_kernel.ok("%goalplan reset")
    return run


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 60))]
)
def test_each_value_is_restored_or_named(pandas_kernel, run_and_undo, seed):
    kernel, chance = pandas_kernel, random.Random(seed)
    values = {f"v{n}": random_value(chance, f"v{n}") for n in range(VARIABLES)}
    kernel.ok("\n".join(f"{name} = {source}" for name, (source, _, _) in values.items()))
    dumps = f"{{name: repr(dump(globals()[name])) for name in {list(values)}}}"
    before = kernel.value(dumps)
    pieces = [["made = 1"], ["made = 2"], ["made = 3"]]
    for _, changes, _ in values.values():
        places = sorted(chance.choices(range(len(pieces)), k=len(changes)))
        for place, change in zip(places, changes, strict=True):
            pieces[place].append(f"try: {change}\nexcept Exception: pass")

    report = run_and_undo(*map("\n".join, pieces))
    lines = (line for line in report.splitlines() if line.startswith(("Still", "Not restored")))
    named = set(re.findall(r"\bv\d+", " ".join(lines)))
    after = kernel.value(dumps)
    for name, (source, changes, is_in_reach) in values.items():
        assert after[name] == before[name] or name in named, (source, changes)
        assert not (is_in_reach and name in named), (source, changes, report)
    assert report.startswith("Undone.") is not bool(named)


@pytest.mark.parametrize(
    "change",
    [
        "df.loc[0, 'y'] = 9",
        "df.iloc[:3].fillna(0, inplace=True)",
        "df.loc[0, 'y'] = 9; df['z'] = 1; df.dropna(inplace=True)",
    ],
)
def test_views_of_a_table_go_back_with_it_and_stay_views(pandas_kernel, run_and_undo, change):
    pandas_kernel.ok("df = pd.DataFrame({'y': [1, None, 3, 4]}); y = df['y'].to_numpy()")
    before = pandas_kernel.value("dump(df), dump(y)")
    assert run_and_undo(f"{change}; made = 1").startswith("Undone.")
    assert pandas_kernel.value("dump(df), dump(y)") == before
    assert pandas_kernel.value("np.shares_memory(y, df['y'].to_numpy())")


def test_copies_of_a_table_keep_their_own_values(pandas_kernel, run_and_undo):
    pandas_kernel.ok("df = pd.DataFrame({'y': [1, 2], 'z': [1.5, 2.5]})")
    run_and_undo("df.loc[0, 'y'] = 9", then="mine = df.rename(columns=str.upper)")
    assert pandas_kernel.value("df.y.tolist(), mine.Y.tolist()") == ([1, 2], [9, 2])
    pandas_kernel.ok("mine = df.rename(columns=str.upper)")
    run_and_undo("df['y'] = df['z']", then="mine.loc[0, 'Y'] = 7")
    assert pandas_kernel.value("df.y.tolist(), mine.Y.tolist()") == ([1, 2], [7, 2])


def test_reading_a_table_is_no_change(pandas_kernel, run_and_undo):
    pandas_kernel.ok("df = frame(); df['k'] = 1; df['j'] = 2.5; groups = df.groupby('s')")
    looks = "repr(df); df.values; df.describe(); df.s.str.len(); df.loc[1]; df.T; df.c.cat.codes"
    assert "No variable had to be put back" in run_and_undo(looks, "groups.size()")
