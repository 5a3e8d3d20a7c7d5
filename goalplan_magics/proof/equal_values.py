"""The proof that tidy code may take the place of the work: the same inputs, and equal values."""

import ast
import builtins
from collections.abc import Iterable, Sequence
from functools import partial

from ..analysis.name_flow import NameFlow, name_flow
from ..analysis.source import statements_in
from ..analysis.tables.classes import is_exactly
from ..analysis.values import Namespace, home_of, is_imported
from ..variables.digests import IsStopped, fingerprint

# A figure, a file or a connection is a means, and has no value to compare.
_MEANS = ("matplotlib", "seaborn", "_io", "sqlite3", "duckdb", "_duckdb", "sqlalchemy")


def reads_other_inputs(old: str, new: str, namespace: Namespace) -> str:
    """Why the new code could give equal values today, and others on new data. Else empty."""
    before, after = name_flow([old]), name_flow([new])

    def data(names: set[str]) -> set[str]:
        return {
            name
            for name in names
            if name in before.bound
            or not (is_imported(namespace.get(name), namespace) or hasattr(builtins, name))
        }

    if extra := sorted(data(after.needed - before.needed)):
        return f"it needs {', '.join(extra)}, which the kept code does not read"
    inputs = {name for name in data(before.needed) if name in namespace}
    if inputs and inputs.isdisjoint(after.needed):
        return f"it no longer reads {', '.join(sorted(inputs))}, so it would not follow new data"
    return ""


def made_anew(code: str, changed: Iterable[str], namespace: Namespace) -> set[str]:
    """The variables that the code set without reading them. `changed` is what it was seen to do."""
    flow = name_flow([code])
    assigned = NameFlow(*(node for node in statements_in(code) if isinstance(node, ast.Assign)))
    names = (flow.bound - flow.needed) & {*changed, *assigned.bound}
    return {name for name in names if not is_imported(namespace.get(name), namespace)}


class ValuesAfterWork:
    def __init__(
        self, names: Iterable[str], namespace: Namespace, is_stopped: IsStopped = bool
    ) -> None:
        """`names` are those that the work changed, and all that the new code may change."""
        self._namespace, self._read = namespace, partial(fingerprint, is_stopped=is_stopped)
        self._names = sorted(filter(str.isidentifier, set(names)))
        values = {name: namespace[name] for name in self._names if name in namespace}
        self._before = {name: self._read(value) for name, value in values.items()}
        self._kinds = {name: type(value).__qualname__ for name, value in values.items()}
        self._imports = {name for name, value in values.items() if is_imported(value, namespace)}

    def dropped(self) -> list[str]:
        return [name for name in self._before if name not in self._namespace]

    def compared(self, changed: Sequence[str]) -> list[str]:
        """Those of the work's `changed` variables that survive, and hold a value."""
        kept = (name for name in changed if name in self._before and name in self._namespace)
        return [name for name in kept if name not in self._imports and not self._is_means(name)]

    def different(self, also_changed: Sequence[str]) -> list[str]:
        """`also_changed` are the variables that were there before the new code changed them."""
        unequal = [
            name
            for name, before in self._before.items()
            if name in self._namespace and not self._is_means(name)
            if not before.is_same(self._read(self._namespace[name]))
        ]
        return unequal + [name for name in also_changed if name not in self._before]

    def _is_means(self, name: str) -> bool:
        value = inner = self._namespace[name]
        if is_exactly(type(value), "numpy.ndarray") and value.size:
            inner = value.flat[0]  # as in an array of axes
        return type(value).__qualname__ == self._kinds[name] and home_of(type(inner))[0] in _MEANS
