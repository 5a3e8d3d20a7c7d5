"""Random nested values and random changes to them, as code, and an account of any value."""

import random

# `dump` shares nothing with undo: it goes by public interfaces alone.
SETUP = """\
import array, collections, dataclasses, io, itertools, random, types, warnings
import numpy as np, pandas as pd
warnings.simplefilter("ignore")

class Box:
    def __init__(self, item): self.item = item
class Hashed(Box):
    def __hash__(self): return 1
class Slotted:
    __slots__ = ("item", "extra")
    def __init__(self, item): self.item = item
class Easy(dict):
    def __init__(self, item): self.item = item
    def __setattr__(self, name, value):
        super().__setattr__(name, value)
        self[name] = value
@dataclasses.dataclass(frozen=True)
class Frozen:
    item: object
class Tagged(pd.DataFrame):
    _metadata = ["tag"]
class Stream(io.StringIO):
    pass
Pair = collections.namedtuple("Pair", "item n")

def frame():
    return pd.DataFrame({
        "n": [3, 1, 2, 4], "x": [1.5, None, 2.5, None], "s": list("abca"),
        "c": pd.Categorical(list("uvuv")), "m": pd.array([1, None, 3, 4], "Int64"),
        "t": pd.date_range("2020", periods=4, tz="UTC"), "o": [[1], [2], [3], [4]],
    })

def dump(v):
    if isinstance(v, pd.DataFrame):
        columns = [dump(v.iloc[:, i]) for i in range(v.shape[1])]
        return type(v).__name__, dump(v.columns), columns, repr(v.attrs), getattr(v, "tag", 0)
    if isinstance(v, pd.Series):
        return v.name, dump(v.index), dump(v.array)
    if isinstance(v, pd.Index):
        return list(v.names), repr(v.tolist())
    if isinstance(v, pd.api.extensions.ExtensionArray):
        return repr(v.dtype), repr(list(v)), repr(list(getattr(v, "categories", ())))
    if isinstance(v, np.ndarray):
        return str(v.dtype), v.shape, repr(v.tolist())
    if isinstance(v, np.random.Generator): return repr(v.bit_generator.state)
    if isinstance(v, np.random.RandomState): return repr(v.get_state())
    if isinstance(v, random.Random): return hash(v.getstate()[1])
    if isinstance(v, io.StringIO): return v.getvalue()
    if isinstance(v, set): return sorted(v)
    if isinstance(v, type): return [(k, dump(x)) for k, x in sorted(vars(v).items()) if k[0] != "_"]
    if isinstance(v, Slotted): return dump(v.item), getattr(v, "extra", "unset")
    own = [(k, dump(x)) for k, x in getattr(v, "__dict__", {}).items()]
    if isinstance(v, dict): return own, [(k, dump(x)) for k, x in v.items()]
    if isinstance(v, (list, tuple, collections.deque)): return [dump(x) for x in v]
    return own or repr(v)
"""

_TABLE = [
    "@.loc[0, 'n'] = 9",
    "@.iloc[1, 1] = 7.0",
    "@.loc[0, 's'] = 'z'",
    "@.loc[0, 'c'] = 'v'",
    "@.loc[1, 'm'] = 5",
    "@.loc[0, 't'] = @.loc[1, 't']",
    "@['o'][0].append(1)",
    "@['new'] = 1",
    "@['n'] *= 2",
    "del @['s']",
    "@['c'] = @['c'].cat.reorder_categories(['v', 'u'])",
    "@.dropna(inplace=True)",
    "@.fillna({'x': 0}, inplace=True)",
    "@.iloc[:3, 1:2].fillna(0, inplace=True)",
    "@['x'].fillna(0, inplace=True)",
    "@.sort_values('n', inplace=True)",
    "@.set_index('s', inplace=True)",
    "@.rename(columns={'n': 'k'}, inplace=True)",
    "@.index.name = 'row'",
    "@.columns.name = 'column'",
    "@.attrs['unit'] = 'kg'",
    "@.values; @.describe()",
]
_ARRAY = ["@[0] = 9", "@[...] *= 2", "@[::2] = 0", "@.sort()", "@.shape = (-1, 1)", "@.sum()"]
_ATTRIBUTES = ["@.extra = 5", "@.item = 0", "del @.item"]

# Each value, with ways to change it. `@` stands for the value, and `#` for one nested in it.
LEAVES = {
    "frame()": _TABLE,
    "frame().set_index(['c', 'n'], drop=False)": ["@.index.names = ['p', 'q']", *_TABLE[7:13]],
    "Tagged(frame())": ["@.tag = 1", *_TABLE],
    "frame()[['x', 'n']].astype(float)": ["@.iloc[:3].fillna(0, inplace=True)", *_TABLE[:2]],
    "frame()['x']": ["@[0] = 0", "@.name = 'y'", "@[9] = 1", "@.dropna(inplace=True)"],
    "frame()['c']": ["@[0] = 'v'", "@.index = list('abcd')", "@.cat.codes"],
    "pd.Categorical(list('uv'))": ["@[0] = 'v'", "@.codes"],
    "pd.Series([0, 1], dtype='Sparse[int]')": ["@.name = 'y'", "@.sparse.density"],
    "np.arange(6)[::-1]": _ARRAY,
    "np.arange(6.0).reshape(2, 3).T": _ARRAY,
    "np.array(['a', 1, None], object)": ["@[0] = 9"],
    "np.ma.array([1, 2], mask=[0, 1])": ["@[1] = 5", "@[0] = np.ma.masked"],
    "np.zeros(2, 'i1, f8')": ["@['f1'] = 2"],
    "np.random.default_rng(0)": ["@.random()"],
    "np.random.RandomState(0)": ["@.randn()"],
    "random.Random(0)": ["@.gauss()"],
    "{1, 2, 3}": ["@.add(9)", "@.pop(); @.add(8)"],
    "bytearray(b'ab')": ["@[0] = 0", "@.append(1)"],
    "array.array('i', [1])": ["@[0] = 0", "@.append(1)"],
    "collections.Counter('aab')": ["@.update('bc')"],
    "[{'n': n} for n in range(150)]": ["@[120]['n'] = -1", "@[7]['k'] = @[7].pop('n')"],
}
OUT_OF_REACH = {"Stream()": ["@.write('a')"], "itertools.count()": ["next(@)"]}
HOLDERS = {
    "[#, 1]": ("@[0]", ["@.append(2)", "@.reverse()", "@.clear()"]),
    "(#, 1)": ("@[0]", ["len(@)"]),
    "{'k': #, 'n': 1}": ("@['k']", ["@['n'] = 2", "@['k'] = @.pop('k')", "@.clear()"]),
    "collections.OrderedDict(k=#, n=1)": ("@['k']", ["@.move_to_end('k')"]),
    "collections.defaultdict(list, k=#)": ("@['k']", ["@['missing']"]),
    "collections.deque([#, 1], 2)": ("@[0]", ["@.append(3)", "@.rotate()"]),
    "Box(#)": ("@.item", _ATTRIBUTES),
    "Hashed(#)": ("@.item", _ATTRIBUTES),
    "Slotted(#)": ("@.item", _ATTRIBUTES[:2]),
    "Easy(#)": ("@.item", _ATTRIBUTES),
    "Frozen(#)": ("@.item", ["@.item"]),
    "Pair(#, 1)": ("@.item", ["@.n"]),
    "types.SimpleNamespace(item=#)": ("@.item", _ATTRIBUTES),
    "type('CFG', (), {'item': #, '__module__': '__main__'})": ("@.item", _ATTRIBUTES),
}


def random_value(chance: random.Random, name: str) -> tuple[str, list[str], bool]:
    """Its code, some changes to it, and whether undo has to be able to put all of it back."""
    is_in_reach = chance.random() < 0.9
    source, ways = chance.choice(list((LEAVES if is_in_reach else OUT_OF_REACH).items()))
    changes = chance.choices(ways, k=chance.randrange(4))
    for _ in range(chance.randrange(4)):
        holder, (path, ways) = chance.choice(list(HOLDERS.items()))
        source = holder.replace("#", source)
        changes = [change.replace("@", path) for change in changes]
        changes += chance.choices(ways, k=chance.randrange(2))
    changes += chance.choices(["@ = None", "del @", "", "", "", ""])
    return source, [change.replace("@", name) for change in changes if change], is_in_reach
