"""What code can get at: variables, the members of modules, the user's own modules, and files."""

import ast
import builtins
import os
import re
import sys
import types
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import decode_source, resolve_name
from itertools import combinations, islice
from pathlib import Path
from typing import Any, NamedTuple

from ..introspection.objects import bases_of, home_of, is_own
from ..tables import column_names, is_table
from .source import (
    NameFlow,
    bound_by,
    called_name,
    identifiers,
    names_in_magic,
    nodes_in,
    parse_python,
    root_name,
)
from .values import (
    Namespace,
    Place,
    functions_held,
    globals_read,
    has_named_parts,
    is_imported,
    is_variable,
    reached,
    value_at,
)

Attribute = tuple[Any, str]  # a module or class, and a name in it
BY_STRING = frozenset({"globals", "locals", "vars", "eval", "exec", "get_ipython"})

_MOST_FILES = 500
_MOST_LISTED = 100_000
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")
_NOT_OF_THE_PROJECT = re.compile(r"\..*|node_modules|site-packages|__pycache__|v?env")


class Reach(NamedTuple):
    """What a cell may touch, before it runs. The functions that it defines count too."""

    named: set[str]  # whose objects it gets hold of, as `x = 1` and `del x` do not
    bound: set[str]  # whose old values it may let go of
    modules_set: set[str]  # as in `config.RATE = 5`


def reach_of(source: str, namespace: Namespace) -> Reach:
    """Find what a cell may touch. Code that looks variables up by string reaches all its words."""
    names, bound, stored = set[str](), set[str](), set[str]()
    for node in nodes_in(source):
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
    """Find the names that code needs, and those that the notebook's functions among them need."""
    needed = NameFlow(tree).needed
    return needed | reached(needed, namespace)


def builtins_called(tree: ast.AST, namespace: Namespace) -> set[str]:
    """Find the builtins that code calls. One that is only read, as in `max == 5`, is a variable."""
    called = {getattr(n.func, "id", "") for n in ast.walk(tree) if isinstance(n, ast.Call)}
    called.update(globals_read(map(namespace.get, names_reached(tree, namespace)), namespace))
    return {name for name in called if name not in namespace and hasattr(builtins, name)}


def attributes_reached(tree: ast.AST, namespace: Namespace) -> Iterator[Attribute]:
    """Yield the members of loaded modules that code uses, as in `np.linalg.norm` or an import."""
    roots = namespace_after_imports(tree, namespace)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (module := sys.modules.get(node.module or "")):
            yield from ((module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Attribute) and _has_members(owner := value_of(node.value, roots)):
            yield owner, node.attr


def namespace_after_imports(tree: ast.AST, namespace: Namespace) -> Namespace:
    """Add to a namespace what the code imports, as far as that is loaded already."""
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
    """Evaluate a variable, or a member of a module or library class. Anything else gives None."""
    if isinstance(node, ast.Attribute) and _has_members(owner := value_of(node.value, roots)):
        return vars(owner).get(node.attr)
    return roots.get(node.id) if isinstance(node, ast.Name) else None


def _has_members(value: object) -> bool:
    kind = type(value)
    is_library_class = issubclass(kind, type) and value.__module__ != "__main__"
    return issubclass(kind, types.ModuleType) or is_library_class


# The user's own modules


def own_source(name: str) -> Path | None:
    """Return the file of a loaded module, if it is the user's own Python."""
    module = sys.modules.get(name)
    if name == "__main__" or type(module) is not types.ModuleType:
        return None
    file = vars(module).get("__file__")
    return Path(file) if type(file) is str and file.endswith(".py") and is_own(file) else None


def own_modules_used(tree: ast.AST, namespace: Namespace) -> set[str]:
    """Name the user's modules that code imports, or that define something that it reaches."""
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
    """Name the user's loaded modules that this one's file imports."""
    if not (path := own_source(name)):
        return set()
    try:
        tree = parse_python(decode_source(path.read_bytes()))
    except (OSError, SyntaxError, ValueError):
        return set()
    package = vars(sys.modules[name]).get("__package__") or ""
    return set(filter(own_source, _imports(tree, package) if tree else ())) - {name}


def with_imported(names: Iterable[str]) -> list[str]:
    """List these modules and all that they import, each after those that it imports."""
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
    """Yield the modules that code imports, and each name after `from`, as it may be one too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


# What a check reads


def inputs_to_watch(check: str, namespace: Namespace) -> set[Place]:
    """Find the variables, columns and files that a check compares with one another.

    Of a check that reads only one thing, just its test files count. A place is as narrow as the
    check reads it: `df.a` and `df.b` are two. A file's place is its `Path`.
    """
    tree = ast.parse(check)
    modules = own_modules_used(tree, namespace)
    texts = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    files = {path for text in texts for path in _files_named(text)}
    places = _variables(tree, namespace) | {(path,) for path in files}
    # Code behind a thing is not a second thing: `calc` and what it imports are one.
    named = {(own_source(name),) for name in _modules_named(tree, namespace)}
    behind = {*map(own_source, with_imported(modules)), *_library_files(tree, namespace)}
    tests = {(path,) for path in (*_tests_reached(check), *filter(is_test_file, files))}
    if any(_are_apart(*pair) for pair in combinations(places | named, 2)):
        return places | tests | {(path,) for path in behind if path}
    return tests


def is_test_file(path: Path) -> bool:
    return bool(_TEST_FILE.fullmatch(path.name))


def project_folders(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield each folder with its files' names, as far as a quick walk gets."""
    listed = 0
    for seen, (parent, folders, names) in enumerate(os.walk(top)):
        folders[:] = [name for name in folders if not _NOT_OF_THE_PROJECT.fullmatch(name)]
        yield Path(parent), names
        listed += len(names)
        if seen > _MOST_FILES or listed > _MOST_LISTED:
            return


def _are_apart(one: Place, other: Place) -> bool:
    """Tell whether two places are different things. A table and a column of it are one."""
    return one[: len(other)] != other[: len(one)]


def _variables(tree: ast.AST, namespace: Namespace) -> set[Place]:
    """Find the places that code reads, even through functions, and those that do not exist yet."""
    needed = {
        name
        for name in NameFlow(tree).needed
        if is_variable(name, namespace) or not (name in namespace or hasattr(builtins, name))
    }
    places = set[Place]()
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if place := _place_of(node, needed, namespace):
            places.add(place)
        else:
            waiting += ast.iter_child_nodes(node)
    for name in [place[0] for place in places if len(place) == 1]:
        behind = reached([name], namespace)
        places |= {(each,) for each in behind if is_variable(each, namespace)}
        places |= {(name, column) for column in _columns_named(tree, namespace.get(name))}
    return places


def _place_of(node: ast.AST, names: set[str], namespace: Namespace) -> Place:
    """Return the node's place, if it is one of these variables or a named part of one."""
    match node:
        case ast.Name(name) if name in names:
            return (name,)
        case ast.Attribute(owner, key) | ast.Subscript(owner, ast.Constant(str(key))):
            place = _place_of(owner, names, namespace)
            if place and has_named_parts(value := value_at(place, namespace)):
                is_method = isinstance(node, ast.Attribute) and hasattr(type(value), key)
                return () if is_method else (*place, key)
    return ()


def _columns_named(tree: ast.AST, table: object) -> set[str]:
    """Find the columns that code picks, as in `row.a`, `pl.col("a")` or `df.query("a > b")`."""
    if not is_table(table):
        return set()
    words = set[object]()
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(_, key) if not hasattr(type(table), key):
                words.add(key)
            case ast.Subscript(_, ast.Constant(label) | ast.Tuple([_, ast.Constant(label)])):
                words.add(label)
            case ast.Call(_, [ast.Constant(str(text))]):
                is_formula = called_name(node) in ("query", "eval")
                words.update(identifiers(text) if is_formula else [text])
    return {name for name in column_names(table) if type(name) is str and name in words}


def _modules_named(tree: ast.AST, namespace: Namespace) -> set[str]:
    """Name the user's modules that code itself names, without those inside a named package."""
    names = names_reached(tree, namespace) & namespace.keys()
    imported = {name: namespace[name] for name in names if not is_variable(name, namespace)}
    named = own_modules_used(tree, imported)
    return {name for name in named if name.rpartition(".")[0] not in named}


def _library_files(tree: ast.AST, namespace: Namespace) -> Iterator[Path]:
    for name in names_reached(tree, namespace) & namespace.keys():
        if is_imported(value := namespace[name], namespace):
            module = sys.modules.get(getattr(value, "__module__", ""), value)
            if file := getattr(module, "__file__", None):
                yield Path(file)


def _files_named(text: object) -> Iterator[Path]:
    """Yield the existing files that a string names, as a path, a command line or a module."""
    words = {text, *text.split()} if isinstance(text, str) and len(text) < 500 else ()
    for word in sorted({word.partition("::")[0] for word in words} - {""}):
        for path in (Path(word), Path(f"{word.replace('.', '/')}.py")):
            if os.path.isfile(path):
                yield path.absolute()


def _tests_reached(source: str) -> Iterator[Path]:
    """Yield the files that a test runner would find by itself, if the code names one."""
    if re.search(r"\b(?:pytest|unittest)\b", source):
        yield Path.cwd() / "conftest.py"  # a new one can make any test pass
        files = ((parent, name) for parent, names in project_folders(Path.cwd()) for name in names)
        tests = (parent / name for parent, name in files if _TEST_FILE.fullmatch(name))
        yield from islice(tests, _MOST_FILES)
