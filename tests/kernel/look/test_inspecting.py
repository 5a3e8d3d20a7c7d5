"""`inspect`: what it shows, and that none of the user's code runs."""

import importlib
import linecache
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import polars as pl
import pytest
import requests
import sqlalchemy as sa
from sqlalchemy import orm

from goalplan_magics.core.look import LookError
from goalplan_magics.kernel.look.inspecting import Step, follow, inspect_name, needs_of

NOTEBOOK = '''
import collections, dataclasses, enum, functools, os, numpy as np, pandas as pd
ran, cutoff = [], 0.37
def logged(f):
    @functools.wraps(f)
    def inner(*a, **k): return f(*a, **k)
    return inner
@logged
def clean(table, *, limit=cutoff):
    """Drops the outliers."""
    return table
class Meta(type):
    def __getattribute__(cls, name):
        ran.append(name)
        return super().__getattribute__(name)
class Model(metaclass=Meta):
    def __init__(self): self.depth, self.parts = 3, {"a": [1, 2]}
    @property
    def score(self): ran.append("score")
    def fit(self, rows): ran.append("fit")
    def __getattr__(self, name):
        ran.append(name)
        raise AttributeError(name)
    def __getitem__(self, key): ran.append(key)
    def __repr__(self): ran.append("repr")
    def __hash__(self): ran.append("hash")
class Slotted:
    __slots__ = ("size", "unset")
model, slotted, point = Model(), Slotted(), collections.namedtuple("P", "x y")(1, 2)
slotted.size, grid = 5, np.array([[1.0, np.nan], [3.0, 4.0]])
counts, mixed = collections.defaultdict(int, a=1), pd.DataFrame({"v": [1, "x", model]})
people = pd.Series(["ana", "bo"]).str.upper()
Who, Row = enum.Enum("Who", list(people)), dataclasses.make_dataclass("Row", people)
exec(f"def made({people[0]}): pass")
hooks, wrapped = {"first": clean}, collections.UserList([model, clean])
ran.clear()
'''


@pytest.fixture
def notebook():
    linecache.cache["<cell>"] = len(NOTEBOOK), None, NOTEBOOK.splitlines(True), "<cell>"
    exec(compile(NOTEBOOK, "<cell>", "exec"), variables := {"__name__": "__main__"})
    yield variables
    assert (variables["ran"], [*variables["counts"]]) == ([], ["a"])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cutoff", "0.37"),
        (
            "clean",
            'clean(table, *, limit=…)\n\n@logged\ndef clean(table, *, limit=cutoff):\n    """D',
        ),
        ("model", ".depth = 3\n.parts = {'a': [1, 2]}\nMethods: fit\nProperties, not run: score"),
        ("model.parts['a'][-1]", ": int\n2"),
        ("model.score", "is a property, which inspect does not run"),
        ("model.fit", "def fit(self, rows)"),
        ("Model", "Members: score, fit"),
        ("slotted", ".size = 5"),
        ("point.y", "2"),
        ("grid", "from 1 to 4; 1 NaN"),
        ("grid[1, :]", "[3, 4]"),
        ("grid.shape", "0: 2"),
        ("mixed", "mixed types: 1 int, 1 str, 1 Model"),
        ("mixed.v", "starts 1, 'x', <Model>"),
        ("mixed.columns", "['v']"),
        ("pd.merge", "pd.merge(left, right, how='inner'"),
        ("pandas.DataFrame.dropna", "Remove missing values"),
        ("np.sum", "np.sum(a, axis=None"),
        ("np", "module numpy"),
        ("people.iloc[1]", "'BO'"),
        ("people.is_unique", "True"),
        ("Who.ANA.value", "1"),
        ("wrapped[1]", "the user's own function"),
    ],
)
def test_what_a_name_holds(notebook, name, words):
    assert words in inspect_name(name, notebook, str)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("model.fit(1)", "makes no calls"),
        ("mixed[mixed.v > 1]", "use query"),
        ("counts[ran.pop()]", "use query"),
        ("x = 1", "takes a name"),
        ("modle", "Did you mean model?"),
        ("model.absent", "would run the user's own code, Model.__getattr__"),
        ("os.environb", "private"),
        ("point.z", "has no attribute z"),
        ("mixed.v.str.nope", "has no attribute nope"),
        ("os.environ['HOME']", "private"),
        ("model[0]", "own code, Model.__getitem__"),
        ("counts['b']", "no key 'b'"),
        ("slotted.unset", "raises AttributeError"),
        ("clean.__globals__", "private"),
        ("goalplan_magics.app.session", "private"),
    ],
)
def test_what_cannot_be_inspected(notebook, name, words):
    with pytest.raises(LookError) as caught:
        inspect_name(name, notebook, str)
    assert words in str(caught.value)


def test_a_slot_and_a_named_tuples_field_are_stored(notebook):
    assert follow(notebook["slotted"], [Step("size", is_attribute=True)]) == 5
    assert follow(notebook["point"], [Step("y", is_attribute=True)]) == 2


def test_only_code_needs_no_yes(notebook):
    def needs(name, shares_cells=True):
        return set(needs_of(name, notebook, shares_cells=shares_cells))

    assert not any(map(needs, ("clean", "Model", "model.fit", "pd.merge", "np")))
    for name in ("cutoff", "model", "model.absent", "counts['b']", "np.pi", "hooks['first']"):
        assert needs(name) == {"values"}, name
    assert (needs("clean", False), needs("pd.merge", False)) == ({"history"}, set())
    for name in ("Who", "Row", "made"):  # whose words are in no cell
        assert needs(name) == {"values"}, name
    with pytest.raises(LookError, match="no attribute nope"):
        needs("pd.nope")


def test_the_users_own_module_needs_files(tmp_path, monkeypatch):
    (tmp_path / "logins.py").write_text(
        "import os\n"
        "def connect(password='hunter2', home=os.environ['HOME']): pass\n"
        "class Base:\n"
        "    def login(self): pass\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    logins = importlib.import_module("logins")
    monkeypatch.setitem(sys.modules, "logins", logins)
    variables = {"connect": logins.connect, "base": logins.Base()}
    for name in ("logins", "connect", "logins.Base", "base.login"):
        assert needs_of(name, variables, shares_cells=True) == {"files"}, name
    assert inspect_name("connect", variables, str).startswith("connect(password=…, home=…)")


def test_a_librarys_attributes_give_their_values():
    import xarray
    from statsmodels.regression.linear_model import OLS

    rows = pd.DataFrame({"a": [1.0, 0, 0, 0, 0], "b": [0, 1, 0, 0, 0], "c": [0, 0, 1, 0, 0]})
    variables = {
        "fit": OLS(pd.Series([2.0, 4, 8, 16, 1]), rows.assign(d=[0, 0, 0, 1, 0])).fit(),
        "ds": xarray.Dataset({"sst": ("t", [17.25, 18.5])}),
    }
    assert "'d' | 16.0" in inspect_name("fit.params", variables, str)
    assert inspect_name("fit.ssr", variables, str).endswith("\n1.0")
    assert "params" in inspect_name("fit", variables, str)
    for name in ("ds.sst", "ds['sst'].values"):
        assert "17.25" in inspect_name(name, variables, str)


def refusal(name, **variables):
    with pytest.raises(LookError) as caught:
        inspect_name(name, variables, str)
    return str(caught.value)


def test_an_attribute_is_not_loaded_from_a_database():
    class Base(orm.DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id = sa.Column(sa.Integer, primary_key=True)
        total = sa.Column(sa.Integer)

    Base.metadata.create_all(engine := sa.create_engine("sqlite://"))
    with orm.Session(engine) as session:
        session.add(order := Order(total=5))
        session.commit()  # which expires it
        session.add(pending := Order(total=6))
        assert "would use a file or connection" in refusal("order.total", order=order)
        assert list(session.new) == [pending]
        assert order.total == 5
        assert inspect_name("order.total", {"order": order}, str).endswith("\n5")


def test_a_body_that_has_not_been_read_is_left_to_be_read():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nhello")

    with HTTPServer(("127.0.0.1", 0), Handler) as server, requests.Session() as client:
        threading.Thread(target=server.handle_request).start()
        client.trust_env = False
        response = client.get(f"http://127.0.0.1:{server.server_port}", stream=True)
    assert "would use a file or connection" in refusal("r.content", r=response)
    assert response.content == b"hello"
    assert "hello" in inspect_name("r.text", {"r": response}, str)


LIBRARY = """
import os
class Thing:
    def __init__(self, path, callback): self.path, self.callback = path, callback
    saved = property(lambda self: open(self.path, "w"))
    made = property(lambda self: os.mkdir(self.path))
    @property
    def stubborn(self):
        for _ in range(2):
            try: self.callback()
            except: pass
        return "done"
class Pages:
    def __init__(self): self.rows = (n for n in range(3))
    first = property(lambda self: next(self.rows))
"""


def test_a_librarys_property_is_stopped_before_it_has_an_effect(tmp_path):
    exec(LIBRARY, library := {"__name__": "library"})
    calls, pages = [], library["Pages"]()
    thing = library["Thing"](tmp_path / "new", lambda: calls.append(1))
    assert "with open()" in refusal("t.saved", t=thing)
    assert "with mkdir()" in refusal("t.made", t=thing)
    assert "the user's own code" in refusal("t.stubborn", t=thing)
    assert "use it up" in refusal("p.first", p=pages)
    assert "lazy table" in refusal("p.columns", p=pl.LazyFrame({"a": [1]}))
    assert (calls, list(tmp_path.iterdir()), pages.first) == ([], [], 0)
    assert (sys.getprofile(), sys.gettrace()) == (None, None)
