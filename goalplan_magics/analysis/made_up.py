"""Following data that code typed out, counted up or drew at random, to see where it ends up."""

import ast
import re
from collections.abc import Iterable
from types import BuiltinMethodType, MethodType
from typing import NamedTuple

from .data_flow import Assignment, assignments
from .source import called_name, identifiers
from .tables import adapter_of, is_table, shape_of
from .values import DATA_PACKAGES, Namespace, home_of, is_atom, is_imported

# These bring no data with them, except through the calls in `_LOADS`. Any other package may.
_PACKAGES_WITHOUT_DATA = DATA_PACKAGES | {"copy", "io", "itertools", "random", "string", "uuid"}
_LOADS = re.compile("read|scan|load|open|input|(gen)?from_?(txt|file)")


class Invention(NamedTuple):
    """How a value that holds nothing of the user's was made. With neither flag, it was typed."""

    is_counted: bool = False  # out of a `range`
    is_random: bool = False
    tables: frozenset[str] = frozenset()  # the counted or random tables that it comes from


class RealTable(NamedTuple):
    rows: int
    columns: frozenset[str]


class MadeUpData:
    """Follows the agent's pieces. It holds ids, so that it keeps no table alive."""

    def __init__(self, namespace: Namespace) -> None:
        self.lookups: set[str] = set()  # typed tables that were then joined to real ones
        self._namespace = namespace
        self._invented: dict[str, tuple[int, Invention]] = {}

    def invention(self, name: str) -> Invention | None:
        identity, found = self._invented.get(name, (0, None))
        return found if name in self._namespace and identity == id(self._namespace[name]) else None

    def real_tables(self, text: str) -> dict[str, RealTable]:
        """Those that the text names."""
        found = {}
        for name in dict.fromkeys(identifiers(text)):
            value = self._namespace.get(name)
            if is_table(value) and (adapter := adapter_of(value)) and not self.invention(name):
                columns = (each for each in adapter.column_names(value) if type(each) is str)
                found[name] = RealTable(shape_of(value)[0], frozenset(columns))
        return found

    def replaced(self, before: dict[str, RealTable], statements: Iterable[str]) -> tuple[str, ...]:
        """The tables that now hold made-up rows. `before` is from before the statements ran."""
        namespace, padded = self._namespace, set()
        known: dict[str, Invention | None] = {name: self.invention(name) for name in self._invented}
        for each in (a for text in statements for a in assignments(text, namespace)):
            name, made = each.target, self._made_by(each, each.inputs, known)
            if name in before and not known.get(name) and self._pads(each, before[name], known):
                padded.add(name)
            if made is None and (first := self._first_table(each)) and not known.get(first):
                self.lookups |= {n for n in each.inputs if known.get(n) == Invention()}
            if not each.replaces:
                made = made and (earlier := known.get(name)) and _joined(made, earlier)
            if made and (made.is_counted or made.is_random) and is_table(namespace.get(name)):
                made = made._replace(tables=made.tables or frozenset([name]))
            if each.replaces:
                self.lookups.discard(name)
            known[name] = made
        self._invented = {
            n: (id(namespace[n]), m) for n, m in known.items() if m and n in namespace
        }
        swapped = {name for name, old in before.items() if old.rows and known.get(name)}
        lost = padded | swapped - self.lookups
        return tuple(name for name in before if name in lost and is_table(namespace.get(name)))

    def _made_by(
        self, each: Assignment, inputs: frozenset[str], known: dict[str, Invention | None]
    ) -> Invention | None:
        """None if any of it comes from the user's variables, or from outside the kernel."""
        nodes = [node for top in each.nodes for node in ast.walk(top)]
        calls = {called_name(node) for node in nodes if isinstance(node, ast.Call)}
        if "StringIO" not in calls and any(map(_LOADS.match, calls - known.keys())):
            return None
        draws = any(getattr(node, "attr", "") == "random" for node in nodes)
        made = Invention("range" in calls, draws)
        for name in inputs:
            if (part := known[name] if name in known else self._tool(name)) is None:
                return None
            made = _joined(made, part)
        return made

    def _tool(self, name: str) -> Invention | None:
        """For a variable that holds no data: a builtin, a library, a generator or a number."""
        value = self._namespace.get(name, 0)
        home = home_of(value.__self__ if type(value) in (MethodType, BuiltinMethodType) else value)
        if "random" in home:
            return Invention(is_random=True)
        is_library = home[0].lstrip("_") in _PACKAGES_WITHOUT_DATA and is_imported(
            value, self._namespace
        )
        return Invention() if is_library or (is_atom(value) and type(value) is not str) else None

    def _pads(self, each: Assignment, old: RealTable, known: dict[str, Invention | None]) -> bool:
        """Whether it adds generated rows to a real table, or draws one of its columns anew."""
        made = self._made_by(each, each.inputs - {each.target}, known)
        if not (made and (made.is_counted or made.is_random)):
            return False
        if shape_of(self._namespace.get(each.target))[:1] > (old.rows,):
            builds_rows = any(isinstance(n, ast.Dict | ast.List) for n in ast.walk(each.nodes[0]))
            return builds_rows or not each.replaces
        return made.is_random and each.target not in each.inputs and bool(each.keys & old.columns)

    def _first_table(self, each: Assignment) -> str:
        """The one that others are joined to: `df`, in `df.merge(x)` and in `pd.merge(df, x)`."""
        names = [node for node in ast.walk(each.nodes[0]) if isinstance(node, ast.Name)]
        names.sort(key=lambda node: (node.lineno, node.col_offset))
        return next((node.id for node in names if is_table(self._namespace.get(node.id))), "")


def _joined(one: Invention, other: Invention) -> Invention:
    return Invention(
        one.is_counted or other.is_counted,
        one.is_random or other.is_random,
        one.tables | other.tables,
    )
