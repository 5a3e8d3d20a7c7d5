"""Telling which statements between some work and its undo only looked at the variables."""

import ast
import inspect
from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from textwrap import dedent

from ...analysis.effects import Statement, effects
from ...analysis.outside import read_code
from ...analysis.source import statements_in
from ...analysis.values import Namespace, functions_in, is_notebooks
from ...core import events
from ...core.history import RunHistory, RunRecord
from ..copies.budgets import StopCheck
from .bindings import ABSENT
from .run_tracker import changed_since
from .stack import Level


def looks_since(work: list[Level], history: RunHistory, namespace: Namespace) -> frozenset[str]:
    """Find the statements that handed a variable to a call which left it as it was.

    One that shows a change does not count even so: with the work left out, it may make one.
    """
    unsure = [s for s in _statements_since(work, history) if s.calls_unknown and not s.binds]
    if not unsure:
        return frozenset()
    intact = {name for level in work for name in level.checkpoint.names}
    intact.difference_update(changed_since(work[-1], history, StopCheck()))
    # What undo removes cannot differ afterwards, whatever caches a call has filled in it.
    first = ChainMap(*(level.checkpoint.bindings.old for level in work))
    intact.update(name for name, old in first.items() if old is ABSENT)
    return frozenset(
        each.text
        for each in unsure
        if each.alters <= intact
        and not (_shows_a_change(each, namespace) or read_code(each.text, namespace).unproven)
    )


def _statements_since(work: list[Level], history: RunHistory) -> Iterator[Statement]:
    own = {level.run for level in work}
    for entry in history.entries[work[0].run.number + 1 :] if work else ():
        if isinstance(entry, events.UserCodeRan):
            yield from entry.ran.statements
        elif isinstance(entry, RunRecord) and entry not in own:
            yield from entry.statements


def _shows_a_change(statement: Statement, namespace: Namespace) -> bool:
    """In its own text, or in that of the notebook's functions which it may call."""
    sources = [statement.text]
    for name in statement.reads & namespace.keys():
        for function in functions_in(namespace[name]):
            if is_notebooks(function, namespace):
                with suppress(OSError):
                    sources.append(dedent(inspect.getsource(function)))
    nodes = [node for text in sources for top in statements_in(text) for node in ast.walk(top)]
    found = (effects("", [node], namespace) for node in nodes)
    return any(isinstance(node, ast.Global) for node in nodes) or any(
        each.alters and not each.calls_unknown for each in found
    )
