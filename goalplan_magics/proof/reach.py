"""What a check reaches: variables, the attributes of modules, and files."""

import ast
import builtins
import os
import re
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..analysis.name_flow import NameFlow
from ..kernel.run.names import with_function_globals

Namespace = dict[str, Any]
Attribute = tuple[Any, str]  # a module or class, and a name in it

_MOST_FILES = 500
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")
_NOT_OF_THE_PROJECT = re.compile(r"\..*|node_modules|site-packages|__pycache__|v?env")


def names_reached(tree: ast.AST, namespace: Namespace) -> set[str]:
    """Those that it names, and those that the notebook's functions among them name."""
    needed = NameFlow(tree).needed
    return needed | with_function_globals(needed, namespace)


def builtins_called(tree: ast.AST, namespace: Namespace) -> set[str]:
    """A builtin's name that is only read, as in `max == 5`, is meant to become a variable."""
    called = {getattr(n.func, "id", "") for n in ast.walk(tree) if isinstance(n, ast.Call)}
    for name in names_reached(tree, namespace):
        if is_notebooks(value := namespace.get(name), namespace):
            called.update(value.__code__.co_names)  # type: ignore[union-attr]
    return {name for name in called if name not in namespace and hasattr(builtins, name)}


def is_notebooks(value: object, namespace: Namespace) -> bool:
    return type(value) is types.FunctionType and value.__globals__ is namespace


def is_imported(value: Any, namespace: Namespace) -> bool:
    if isinstance(value, types.ModuleType):
        return True
    home = getattr(value, "__module__", None) if callable(value) else "__main__"
    name = getattr(value, "__name__", None) if home != "__main__" else None
    return isinstance(name, str) and not is_notebooks(value, namespace)


def attributes_reached(tree: ast.AST, namespace: Namespace) -> Iterator[Attribute]:
    """As in `np.linalg.norm` and `from metrics import f1`, where the module is loaded."""
    roots = dict(namespace)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                roots[alias.asname or name] = sys.modules.get(name)
        elif isinstance(node, ast.ImportFrom) and (module := sys.modules.get(node.module or "")):
            yield from ((module, alias.name) for alias in node.names)
            roots |= {a.asname or a.name: vars(module).get(a.name) for a in node.names}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and _has_members(owner := _value_of(node.value, roots)):
            yield owner, node.attr


def files_reached(tree: ast.AST) -> Iterator[Path]:
    """Those that its strings name, and the test files that a runner would find by itself."""
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    texts = [text for text in constants if isinstance(text, str) and len(text) < 500]
    words = {word.partition("::")[0] for text in texts for word in (text, *text.split())}
    for word in sorted(words):
        for path in (Path(word), Path(f"{word.replace('.', '/')}.py")):
            try:
                if word and path.is_file():
                    yield path.absolute()
            except (OSError, ValueError):
                continue
    if re.search(r"\b(?:pytest|unittest)\b", ast.unparse(tree)):
        yield from _test_files(Path.cwd())


def is_test_file(path: Path) -> bool:
    return bool(_TEST_FILE.fullmatch(path.name))


def _test_files(folder: Path) -> Iterator[Path]:
    yield folder / "conftest.py"  # a new one can make any test pass
    found = 0
    for seen, (parent, folders, names) in enumerate(os.walk(folder)):
        folders[:] = [name for name in folders if not _NOT_OF_THE_PROJECT.fullmatch(name)]
        for name in filter(_TEST_FILE.fullmatch, names):
            found += 1
            yield Path(parent, name)
        if max(seen, found) > _MOST_FILES:
            return


def _value_of(node: ast.expr, roots: Namespace) -> Any:
    if isinstance(node, ast.Attribute) and _has_members(owner := _value_of(node.value, roots)):
        return vars(owner).get(node.attr)
    return roots.get(node.id) if isinstance(node, ast.Name) else None


def _has_members(value: object) -> bool:
    kind = type(value)
    is_library_class = issubclass(kind, type) and value.__module__ != "__main__"
    return issubclass(kind, types.ModuleType) or is_library_class
