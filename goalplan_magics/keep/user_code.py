"""The user's cells with every use of this package taken out."""

import ast
import re

from ..analysis.name_flow import NameFlow
from ..analysis.source import magic_of, parse_cell, parse_python
from ..core.text import unix_lines
from ..magic_names import ANY_MAGIC, read_magic_cell

_PACKAGE = "goalplan_magics"
_OUR_LINE = re.compile(
    rf"([ \t]*)(?:[\w, ]+= *)?(?:\?{{0,2}}%%?{ANY_MAGIC}\b"
    rf"|%?(?:re|un)?load_ext +{_PACKAGE}|%?config +GoalPlan|[%!]pip +install\b.*goalplan[-_]magics)"
)
_MAGIC_LINE = re.compile(r"^([ \t]*)(?:[\w, ]+= *)?[%!](?!=).*", re.MULTILINE)
_STARTS_WORK = re.compile(
    r"^[ \t]*%(?:%(?:plan|goal|ask)\b|ask +\S|%?go\b(?!\?)"
    r"|goal +(?:resume|retry)\b|plan +(?!--clear)\S)",
    re.MULTILINE,
)
_OUR_CALL = re.compile(
    rf"""run_(?:line|cell)_magic\('{ANY_MAGIC}'|'{_PACKAGE}'|'config', ['"]GoalPlan"""
)


def starts_work(source: str) -> bool:
    return not parse_python(source) and bool(_STARTS_WORK.search(source))


class Unlinker:
    """Give it cells in order: it follows the names that came from this package."""

    def __init__(self) -> None:
        self.ours: set[str] = set()
        self.left_out = 0  # statements that use such names, imports apart

    def __call__(self, source: str) -> str:
        """Empty when nothing that can run is left."""
        if read_magic_cell(source):
            return ""
        # What parses as Python holds no magic, whatever its strings look like.
        left = source if parse_python(source) else _without_magics(source)
        left = self._without_statements(left)
        tree = parse_cell(left)
        return left.strip("\n") if tree and (tree.body or left == source) and left.strip() else ""

    def _without_statements(self, source: str) -> str:
        lines = unix_lines(source)
        # Other magics give way to `pass`, line for line, so that the rest can be parsed.
        tree = parse_python(source) or parse_python(_MAGIC_LINE.sub(r"\1pass", source))
        if tree is None:
            return source
        gone = [statement for statement in tree.body if self._is_ours(statement)]
        for statement in reversed(gone):
            first = min(n.lineno for n in [statement, *getattr(statement, "decorator_list", ())])
            rest = ast.unparse(statement) if _drop_our_import(statement) else ""
            mates = [s for s in tree.body if s not in gone and s.lineno == statement.end_lineno]
            mates += [s for s in tree.body if s not in gone and s.end_lineno == statement.lineno]
            kept = [ast.unparse(mate) for mate in dict.fromkeys(mates)] + ([rest] if rest else [])
            last = statement.end_lineno or first
            lines[first - 1 : last] = ["; ".join(kept) or "\0"] + ["\0"] * (last - first)
        return "\n".join(line for line in lines if line != "\0") if gone else source

    def _is_ours(self, statement: ast.stmt) -> bool:
        nodes = list(ast.walk(statement))
        imported = {name for node in nodes for name in _our_imports(node)}
        flow = NameFlow(statement)
        uses, bound = bool(flow.needed & self.ours), flow.bound
        calls = (ast.unparse(node) for node in nodes if magic_of(node))
        if imported or uses or any(map(_OUR_CALL.search, calls)):
            self.ours |= imported if isinstance(statement, ast.Import) else imported | bound
            self.left_out += uses
            return True
        self.ours -= bound
        return False


def _without_magics(source: str) -> str:
    lines = []
    for line in unix_lines(source):
        if not (ours := _OUR_LINE.match(line)):
            lines.append(line)
        elif ours[1]:
            lines.append(f"{ours[1]}pass")  # it may be all that a block holds
    return "\n".join(lines)


def _our_imports(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom) and _is_package(node.module or ""):
        # Its calls are the work itself, so they stay, though they need this package.
        return [alias.asname or alias.name for alias in node.names if alias.name != "mcp"]
    if isinstance(node, ast.Import):
        return [alias.asname or _PACKAGE for alias in node.names if _is_package(alias.name)]
    return []


def _drop_our_import(statement: ast.stmt) -> bool:
    """Reduce `import os, goalplan_magics` to the rest. True if there is a rest."""
    if not isinstance(statement, ast.Import):
        return False
    statement.names = [alias for alias in statement.names if not _is_package(alias.name)]
    return bool(statement.names)


def _is_package(module: str) -> bool:
    return module.partition(".")[0] == _PACKAGE
