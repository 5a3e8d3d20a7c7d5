"""The user's own modules: which of them code uses, and which others those import."""

import ast
import sys
import types
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import decode_source, resolve_name
from pathlib import Path

from .own_files import is_own
from .reach import names_reached
from .source import parse_python
from .values import Namespace, bases_of, functions_held, home_of


def own_source(name: str) -> Path | None:
    """The file of a loaded module, if it is the user's own Python."""
    module = sys.modules.get(name)
    if name == "__main__" or type(module) is not types.ModuleType:
        return None
    file = vars(module).get("__file__")
    return Path(file) if type(file) is str and file.endswith(".py") and is_own(file) else None


def own_modules_used(tree: ast.AST, namespace: Namespace) -> set[str]:
    """Those that the code imports, or that define something in the variables that it reaches."""
    found = set(_imports(tree, ""))
    for name in names_reached(tree, namespace) & namespace.keys():
        value = namespace[name]
        for part in (value, *bases_of(type(value)), *functions_held(value)):
            found.add(".".join(home_of(part)))
        if type(value) is types.ModuleType:  # a package holds its loaded modules
            held = (each for each in vars(value).values() if type(each) is types.ModuleType)
            inner = (".".join(home_of(each)) for each in held)
            found.update(each for each in inner if each.startswith(f"{value.__name__}."))
    return set(filter(own_source, found))


def imported_by(name: str) -> set[str]:
    """The user's loaded modules that this one's file imports."""
    if not (path := own_source(name)):
        return set()
    try:
        tree = parse_python(decode_source(path.read_bytes()))
    except (OSError, SyntaxError, ValueError):
        return set()
    package = vars(sys.modules[name]).get("__package__") or ""
    return set(filter(own_source, _imports(tree, package) if tree else ())) - {name}


def with_imported(names: Iterable[str]) -> list[str]:
    """These modules and all that they import, each after those that it imports."""
    seen, ordered = set[str](), list[str]()

    def visit(name: str) -> None:
        if name not in seen:
            seen.add(name)
            for other in sorted(imported_by(name)):
                visit(other)
            ordered.append(name)

    for name in sorted(names):
        visit(name)
    return ordered


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    """With each name after `from ... import`, which may be a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
