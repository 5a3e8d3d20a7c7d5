"""Adding the imports that code takes for granted, as a small model's often does."""

import ast
import builtins
import re
import sys
from collections.abc import Container
from importlib.util import find_spec

from ..tables import ADAPTERS
from .source import NameFlow, parse_cell

# The names that these libraries' own manuals use.
_USUAL_NAMES = {
    **{adapter.usual_name: adapter.packages[0] for adapter in ADAPTERS},
    "np": "numpy",
    "plt": "matplotlib.pyplot",
    "sns": "seaborn",
    "stats": "scipy.stats",
}
# A step's label and "# once" have to stay first, and so has a future import.
_HEAD = re.compile(r"(?:[ \t]*(?:#.*|from __future__ .*)?\r?\n)*(?=([ \t]*))")


def missing_imports(code: str, variables: Container[str]) -> list[str]:
    """List an import for each undefined name that is used as a module, as in `math.pi`."""
    if (tree := parse_cell(code)) is None:
        return []
    flow = NameFlow(tree)
    unknown = {name for name in flow.needed - flow.bound if name not in variables}
    found = {
        _import_for(node.value.id, node.attr)
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and isinstance(node.value, ast.Name)
        and node.value.id in unknown
    }
    return sorted(filter(None, found))


def with_imports(code: str, imports: list[str]) -> str:
    """Put import lines at the top of code, below its opening comments."""
    head = _HEAD.match(code)
    assert head
    return head[0] + "".join(f"{head[1]}{line}\n" for line in imports) + code[head.end() :]


def _import_for(name: str, attribute: str) -> str:
    """Write the import that `name.attribute` needs, if there is one.

    Nothing is imported to find out, as the user has yet to allow this code.
    """
    if module := _USUAL_NAMES.get(name):
        package = module.partition(".")[0]
        return f"import {module} as {name}" if package in sys.modules or find_spec(package) else ""
    if name not in sys.stdlib_module_names or hasattr(builtins, name):
        return ""
    # `numbers.sort()` is about a list that is not there, and `datetime.now()` about the class.
    loaded = sys.modules.get(name)
    fits = attribute in vars(loaded) if loaded else find_spec(name)
    return f"import {name}" if fits else ""
