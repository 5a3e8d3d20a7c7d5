"""Undo puts a polars table back into the same object."""

import pytest

SETUP = """\
import polars as pl
pt = pl.DataFrame({"a": [2, 1], "b": ["x", None], "": [[1.5], [float("nan")]], "n": [None, None]})
odd = pl.DataFrame({"o": pl.Series([[1], {2}], dtype=pl.Object), "s": [{"k": 1}, {"k": 2}]})
odd = odd.with_columns(c=pl.Series(["u", "v"], dtype=pl.Categorical))
class Own(pl.DataFrame): pass
s, own, held = pt["a"], Own({"a": [1]}), {"t": [pt.clone(), pt.lazy(), pl.col("a"), pt.schema]}
aliases = pt, odd, s, own, held["t"][0]
"""
SHOWN = "[repr(each.to_dict(as_series=False) if each is not s else each) for each in aliases]"


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("pt", "pt[0, 'a'] = 9"),
        ("pt", "pt.insert_column(0, s.alias('z')); pt.drop_in_place('b')"),
        ("pt", "pt.extend(pt.clone())"),
        ("pt", "pt.columns = list('pqrs')"),
        ("pt", "pt.replace_column(0, s.cast(pl.Float64))"),
        ("s", "s[0] = 9"),
        ("s", "s.sort(in_place=True)"),
        ("odd", "odd['o'][0].append(5)"),
        ("odd", "odd.drop_in_place('o')"),
        ("own", "own[0, 'a'] = 9"),
        ("held", "held['t'][0][1, 'b'] = 'y'"),
    ],
)
def test_a_change_in_place_is_seen_and_undone(kernel, agent, name, change):
    kernel.ok(SETUP)
    before = kernel.value(SHOWN)
    looked, _, changed = agent(f"len({name})", change).text.partition(f">>> {change}")
    assert "changed:" not in looked
    assert f"changed: {name}" in changed or "→" in changed
    assert kernel.value(SHOWN) != before
    report = kernel.ok("%goalplan undo").text
    assert f"Restored: {name}." in report
    assert "Not restored" not in report
    assert kernel.value(SHOWN) == before


def test_undo_keeps_a_later_copy_and_asks_about_a_later_change(kernel, agent):
    kernel.ok(SETUP)
    agent("pt[0, 'a'] = 9")
    kernel.ok("copy = pt.clone(); aliases[0][1, 'a'] = 7")
    assert "You have changed pt" in kernel.fails("%goalplan undo").error
    kernel.ok("%goalplan undo --yes")
    assert kernel.value("pt['a'].to_list(), copy['a'].to_list()") == ([2, 1], [9, 1])
