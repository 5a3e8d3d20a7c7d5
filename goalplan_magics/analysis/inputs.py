"""The variables, columns and files that a check reads."""

import ast
import builtins
import sys
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

from .modules import own_modules_used, own_source, with_imported
from .name_flow import NameFlow
from .reach import files_named, is_test_file, names_reached, tests_reached
from .source import called_name, identifiers
from .tables import adapter_of, is_table
from .values import Namespace, Place, has_named_parts, is_imported, reached, value_at


def inputs_to_watch(check: str, namespace: Namespace) -> set[Place]:
    """All that it reads, if it reads one thing beside another, and its test files in any case.

    A place is as narrow as the check reads it: `df.a` and `df.b` are two. A file's is its `Path`.
    """
    tree = ast.parse(check)
    modules = own_modules_used(tree, namespace)
    texts = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    files = {path for text in texts for path in files_named(text)}
    places = _variables(tree, namespace) | {(path,) for path in files}
    # Code behind a thing is not a second thing: `calc` and what it imports are one.
    named = {(own_source(name),) for name in _modules_named(tree, namespace)}
    behind = {*map(own_source, with_imported(modules)), *_library_files(tree, namespace)}
    tests = {(path,) for path in (*tests_reached(check), *filter(is_test_file, files))}
    if any(_are_apart(*pair) for pair in combinations(places | named, 2)):
        return places | tests | {(path,) for path in behind if path}
    return tests


def _are_apart(one: Place, other: Place) -> bool:
    """A table and a column of it are one thing."""
    return one[: len(other)] != other[: len(one)]


def _variables(tree: ast.AST, namespace: Namespace) -> set[Place]:
    """With those that the notebook's functions read, and those that do not exist yet."""
    needed = {
        name
        for name in NameFlow(tree).needed
        if _is_variable(name, namespace) or not (name in namespace or hasattr(builtins, name))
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
        places |= {(each,) for each in behind if _is_variable(each, namespace)}
        places |= {(name, column) for column in _columns_named(tree, namespace.get(name))}
    return places


def _is_variable(name: str, namespace: Namespace) -> bool:
    return name in namespace and not is_imported(namespace[name], namespace)


def _place_of(node: ast.AST, names: set[str], namespace: Namespace) -> Place:
    """Empty unless the node is one of these variables, or a named part of one."""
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
    """Those that it picks one by one, as in `row.a`, `pl.col("a")` or `df.query("a > b")`."""
    if not (is_table(table) and (adapter := adapter_of(table))):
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
    return {name for name in adapter.column_names(table) if type(name) is str and name in words}


def _modules_named(tree: ast.AST, namespace: Namespace) -> set[str]:
    """Less those that are only behind a variable, or inside a package that is used."""
    names = names_reached(tree, namespace) & namespace.keys()
    imported = {name: namespace[name] for name in names if not _is_variable(name, namespace)}
    named = own_modules_used(tree, imported)
    return {name for name in named if name.rpartition(".")[0] not in named}


def _library_files(tree: ast.AST, namespace: Namespace) -> Iterator[Path]:
    for name in names_reached(tree, namespace) & namespace.keys():
        if is_imported(value := namespace[name], namespace):
            module = sys.modules.get(getattr(value, "__module__", ""), value)
            if file := getattr(module, "__file__", None):
                yield Path(file)
