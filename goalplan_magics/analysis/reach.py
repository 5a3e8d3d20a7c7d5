"""What code can get at: variables, the attributes of modules, and files."""

import ast
import builtins
import os
import re
import sys
import types
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from .name_flow import NameFlow
from .source import bound_by, identifiers, names_in_magic, parse_cell, root_name
from .values import Namespace, globals_read, reached

Attribute = tuple[Any, str]  # a module or class, and a name in it

_MOST_FILES = 500
_MOST_LISTED = 100_000
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")
_NOT_OF_THE_PROJECT = re.compile(r"\..*|node_modules|site-packages|__pycache__|v?env")
BY_STRING = frozenset({"globals", "locals", "vars", "eval", "exec", "get_ipython"})


class Reach(NamedTuple):
    """What a cell may touch, before it runs. The functions that it defines count too."""

    named: set[str]  # whose objects it gets hold of, as `x = 1` and `del x` do not
    bound: set[str]  # whose old values it may let go of
    modules_set: set[str]  # as in `config.RATE = 5`


def reach_of(source: str, namespace: Namespace) -> Reach:
    names, bound, stored = set[str](), set[str](), set[str]()
    tree = parse_cell(source)
    for node in ast.walk(tree) if tree else ():
        bound.update(bound_by(node))
        match node:
            case ast.Name(name, ast.Load()) | ast.AugAssign(target=ast.Name(name)):
                names.add(name)
            case ast.Call():
                names |= names_in_magic(node)
            case ast.Attribute() | ast.Subscript() if type(node.ctx) is not ast.Load:
                stored.add(root_name(node))
    if names & BY_STRING:
        names.update(identifiers(source))
    modules = {name for name in stored if type(namespace.get(name)) is types.ModuleType}
    return Reach(reached(names, namespace), bound & namespace.keys(), modules)


def names_reached(tree: ast.AST, namespace: Namespace) -> set[str]:
    """Those that it names, and those that the notebook's functions among them name."""
    needed = NameFlow(tree).needed
    return needed | reached(needed, namespace)


def builtins_called(tree: ast.AST, namespace: Namespace) -> set[str]:
    """A builtin's name that is only read, as in `max == 5`, is meant to become a variable."""
    called = {getattr(n.func, "id", "") for n in ast.walk(tree) if isinstance(n, ast.Call)}
    called.update(globals_read(map(namespace.get, names_reached(tree, namespace)), namespace))
    return {name for name in called if name not in namespace and hasattr(builtins, name)}


def attributes_reached(tree: ast.AST, namespace: Namespace) -> Iterator[Attribute]:
    """As in `np.linalg.norm` and `from metrics import f1`, where the module is loaded."""
    roots = with_imports(tree, namespace)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (module := sys.modules.get(node.module or "")):
            yield from ((module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Attribute) and _has_members(owner := value_of(node.value, roots)):
            yield owner, node.attr


def with_imports(tree: ast.AST, namespace: Namespace) -> Namespace:
    """The namespace with what the code imports, as far as that is loaded already."""
    found: dict[str, Any] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                found[alias.asname or name] = sys.modules.get(name)
        elif isinstance(node, ast.ImportFrom) and (module := sys.modules.get(node.module or "")):
            found |= {a.asname or a.name: vars(module).get(a.name) for a in node.names}
    return {**namespace, **found} if found else namespace


def value_of(node: ast.expr, roots: Namespace) -> Any:
    """Of a variable, or of a member of a module or library class. Else None."""
    if isinstance(node, ast.Attribute) and _has_members(owner := value_of(node.value, roots)):
        return vars(owner).get(node.attr)
    return roots.get(node.id) if isinstance(node, ast.Name) else None


def files_named(text: object) -> Iterator[Path]:
    """Those that exist, for a string that is a path, a command line or a module's name."""
    words = {text, *text.split()} if isinstance(text, str) and len(text) < 500 else ()
    for word in sorted({word.partition("::")[0] for word in words} - {""}):
        for path in (Path(word), Path(f"{word.replace('.', '/')}.py")):
            if os.path.isfile(path):
                yield path.absolute()


def tests_reached(source: str) -> Iterator[Path]:
    """Those that a test runner would find by itself, if the code names one."""
    if re.search(r"\b(?:pytest|unittest)\b", source):
        yield from _test_files(Path.cwd())


def is_test_file(path: Path) -> bool:
    return bool(_TEST_FILE.fullmatch(path.name))


def project_folders(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files' names, as far as a quick walk gets."""
    listed = 0
    for seen, (parent, folders, names) in enumerate(os.walk(top)):
        folders[:] = [name for name in folders if not _NOT_OF_THE_PROJECT.fullmatch(name)]
        yield Path(parent), names
        listed += len(names)
        if seen > _MOST_FILES or listed > _MOST_LISTED:
            return


def _test_files(folder: Path) -> Iterator[Path]:
    yield folder / "conftest.py"  # a new one can make any test pass
    paths = (
        parent / name
        for parent, names in project_folders(folder)
        for name in names
        if _TEST_FILE.fullmatch(name)
    )
    yield from islice(paths, _MOST_FILES)


def _has_members(value: object) -> bool:
    kind = type(value)
    is_library_class = issubclass(kind, type) and value.__module__ != "__main__"
    return issubclass(kind, types.ModuleType) or is_library_class
