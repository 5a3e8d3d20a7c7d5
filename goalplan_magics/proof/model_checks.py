"""A check that a model wrote may only read: what it changes is put back, and it fails."""

import ast
from collections.abc import Mapping

from ..analysis.effects import Outside, effects, run_with
from ..analysis.name_flow import NameFlow
from ..analysis.source import bound_by
from ..analysis.values import ABSENT, Namespace
from ..core.text import one_line
from ..goals.checks import claim_of
from ..variables.digests import fingerprint
from ..variables.undo.changes import listed
from ..variables.undo.guard import TakenBack

_ADVICE = "A check may only read. Make the change in your own code, and propose a check without it."


def why_refused(
    check: str,
    taken: TakenBack,
    outside: Outside,
    rebound: Mapping[str, object],
    namespace: Namespace,
) -> str:
    """Empty if it changed nothing. `rebound` are the variables that its own names hid."""
    tree = ast.parse(check)
    lost = taken.still_changed | _surely_altered(tree, taken.unknown, namespace)
    changed = (taken.changed | _replaced(tree, rebound, namespace)) - lost.keys()
    said = [f"changes {listed(sorted(changed))}, which was put back"] if changed else []
    said += [f"changes {name}, which could not be put back ({lost[name]})" for name in sorted(lost)]
    if outside.is_seen:
        said.append(f"{outside.kinds}, which could not be put back")
    if not said:
        return ""
    claim = one_line(claim_of(check), 60)
    return f"the check of {claim} {', and '.join(said)}. {_ADVICE}"


def _replaced(tree: ast.AST, rebound: Mapping[str, object], namespace: Namespace) -> set[str]:
    """Those that it deleted or gave another value. An import or a loop only borrows a name."""
    borrowed = _borrowed(tree) - NameFlow(tree).needed
    return {
        name
        for name, value in rebound.items()
        if name not in borrowed and not name.startswith("__") and name != "_"
        if value is ABSENT or not fingerprint(value).is_same(fingerprint(namespace.get(name)))
    }


def _borrowed(tree: ast.AST) -> set[str]:
    binders: list[ast.AST] = []
    for node in ast.walk(tree):
        match node:
            case ast.For(target) | ast.withitem(_, ast.expr() as target):
                binders += ast.walk(target)
            case ast.alias() | ast.ExceptHandler():
                binders.append(node)
    return {name for node in binders for name in bound_by(node)}


def _surely_altered(
    tree: ast.Module, unknown: dict[str, str], namespace: Namespace
) -> dict[str, str]:
    """Of the variables that have no copy, those that its text shows it to change."""
    nodes = [node for statement in tree.body for node in run_with(statement)] if unknown else []
    # A cursor or a file is an iterator too, and is not used up by reading an attribute.
    owners = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    found = (effects("", [node], namespace) for node in nodes if node not in owners)
    altered = {name for each in found if not each.calls_unknown for name in each.alters}
    return {name: why for name, why in unknown.items() if name in altered}
