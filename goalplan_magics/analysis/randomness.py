"""Whether code drew random numbers that the next run will not draw again."""

import ast
import sys
from collections.abc import Iterable, Iterator
from itertools import chain

from .effects import run_with
from .source import called_name, parse_cell, root_name, statements_in
from .tables import adapter_of
from .values import Namespace

_GENERATORS = ("default_rng", "RandomState", "Random")  # given nothing, they seed themselves
_NEVER_SEEDED = ("uuid4", "SystemRandom", "token_hex", "token_bytes", "urandom")
_UNUSED_POSITIONS = (623, 624)  # of NumPy's generator, when it has only just been seeded


def generator_states() -> dict[str, object]:
    """Of the two generators that libraries draw from when they are given no seed."""
    states: dict[str, object] = {}
    if random := sys.modules.get("random"):
        states["random"] = hash(random.getstate())
    if numpy := sys.modules.get("numpy.random"):
        state = numpy.get_state(legacy=False)["state"]
        is_unused = state.get("pos") in _UNUSED_POSITIONS
        parts = (part.tobytes() if hasattr(part, "tobytes") else part for part in state.values())
        states["numpy"] = None if is_unused else hash(tuple(parts))
    return states


def drew_unseeded(
    code: str, before: dict[str, object], earlier: Iterable[str], namespace: Namespace
) -> bool:
    """`before` are the generators' states before it ran, and `earlier` is all that ran before."""
    nodes = (node for statement in statements_in(code) for node in run_with(statement))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    if any(_seeds_itself(call, namespace) for call in calls):
        return True
    used = {name for name, state in generator_states().items() if state != before.get(name)}
    return bool(calls and used and used.difference(*map(_seeded_by, chain([code], earlier))))


def _seeds_itself(call: ast.Call, namespace: Namespace) -> bool:
    name, keywords = called_name(call), {keyword.arg for keyword in call.keywords}
    if name in _GENERATORS:
        return not (call.args or keywords)
    adapter = adapter_of(namespace.get(root_name(call.func)))
    is_sample = adapter and name in adapter.self_seeding_methods and "seed" not in keywords
    return name in _NEVER_SEEDED or bool(is_sample)


def _seeded_by(code: str) -> Iterator[str]:
    """A helper such as `set_seed(0)` is taken to seed both."""
    tree = parse_cell(code) if "seed" in code else None
    for node in ast.walk(tree) if tree else ():
        if (
            isinstance(node, ast.Call)
            and "seed" in called_name(node)
            and (node.args or node.keywords)
        ):
            callee = ast.unparse(node.func)
            yield from ["random"] * (not callee.endswith(".random.seed"))
            yield from ["numpy"] * (callee != "random.seed")
