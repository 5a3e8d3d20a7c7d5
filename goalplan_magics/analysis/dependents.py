"""Which cells depend on which, by the variables and files that they name. It takes linear time."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .effects import effects, run_with
from .source import NameFlow, bound_by, called_name, statements_in
from .values import Namespace, is_fixed

_PATH = re.compile(r"[\w./\\ -]*\w\.[A-Za-z]\w{1,7}")
_READS_A_FILE = re.compile("read|scan|load|Path$|exists$")
_DEFINING = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


class _Cell(NamedTuple):
    needs: set[str]
    changes: frozenset[str]
    imports: dict[str, str]  # apart, as importing the same again changes nothing


def to_run_again(
    sources: Sequence[str], edited: Mapping[int, str], namespace: Namespace
) -> list[int]:
    """Find the edited cells and the later ones that depend on them. `edited` has the old texts."""
    found, dirty = list[int](), set[str]()
    for position, cell in enumerate(_read_all(sources, namespace)):
        if position in edited:
            (old,) = _read_all([edited[position]], namespace)
            dirty |= old.changes | {name for name, _ in old.imports.items() ^ cell.imports.items()}
        # One that sets a variable again must do so again, or the earlier value would stay.
        elif dirty.isdisjoint(cell.needs) and dirty.isdisjoint(cell.changes):
            continue
        found.append(position)
        dirty |= cell.changes
    return found


def feeding(sources: Sequence[str], position: int) -> list[int]:
    """Find the earlier cells that the one at `position` depends on, nearest first."""
    cells = list(_read_all(sources[: position + 1], {}))
    found, needed = list[int](), set(cells[-1].needs)
    for earlier in reversed(range(position)):
        if not needed.isdisjoint(cells[earlier].changes):
            found.append(earlier)
            needed |= cells[earlier].needs
    return found


def _read_all(sources: Sequence[str], namespace: Namespace) -> Iterator[_Cell]:
    """Say what each cell needs and changes. A function needs its globals where it is called."""
    read_by: dict[str, set[str]] = {}
    for source in sources:
        statements = statements_in(source)
        nodes = [node for statement in statements for node in run_with(statement)]
        imports = {
            name: f"{getattr(node, 'module', '')} {alias.name}"
            for node in nodes
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
            for name in bound_by(alias)
        }
        for statement in statements:
            if any(isinstance(node, _DEFINING) for node in ast.walk(statement)):
                flow = NameFlow(statement)
                read_by |= dict.fromkeys(flow.bound, flow.needed)
        needs, waiting = set[str](), [*NameFlow(*statements).needed]
        while waiting:
            if (name := waiting.pop()) not in needs:
                needs.add(name)
                waiting += read_by.get(name, ())
        done = effects(source, nodes, namespace)
        altered = {name for name in done.alters if not is_fixed(namespace.get(name, []))}
        read, written = _files(nodes)
        yield _Cell(needs | read, (done.binds - imports.keys()) | altered | written, imports)


def _files(nodes: list[ast.AST]) -> tuple[set[str], set[str]]:
    """Find the paths that calls name, and those of them that they may write."""
    named, written = set[str](), set[str]()
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        name, texts = called_name(call), [getattr(each, "value", None) for each in call.args]
        paths = {text for text in texts if type(text) is str and _PATH.fullmatch(text[-200:])}
        named |= paths
        if not (_READS_A_FILE.match(name) or (name == "open" and len(texts) == 1)):
            written |= paths
    return named, written
