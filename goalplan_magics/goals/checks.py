"""Checks as text: their statements, their comments and the `# hidden` mark.

A check is a string of Python: one statement that asserts, under the set-up that it needs.
"""

import ast
import io
import re
import textwrap
import tokenize
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ..analysis.source import NameFlow, first_line

HIDDEN_MARK = re.compile(r"#[^\w\n#]*hidden\b", re.IGNORECASE)
# Not "# hidden layer", which ordinary code says of a network.
BARE_MARK = re.compile(rf"{HIDDEN_MARK.pattern}(?![ -]\w)", re.IGNORECASE)
CHECK_FUNCTION = "_check"
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def parse_code(source: str) -> ast.Module:
    """Parse and compile Python without warnings. Every failure is a `SyntaxError`."""
    with warnings.catch_warnings(action="ignore"):
        try:
            compile(source, "<check>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            return ast.parse(source)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error) or "it is nested too deeply") from None


def statements_of(source: str) -> list[str]:
    """Split code into statements, by whole lines, so that `a; b  # note` stays together."""
    lines = source.split("\n")
    return ["\n".join(lines[first - 1 : last]) for first, last in statement_spans(source)]


def statement_spans(source: str) -> list[list[int]]:
    """List the first and last line of each of `statements_of`, counted from 1."""
    spans = list[list[int]]()
    for node in parse_code(source).body:
        first = first_line(node)
        if spans and spans[-1][1] >= first:
            spans[-1][1] = node.end_lineno or first
        else:
            spans.append([first, node.end_lineno or first])
    return spans


def logical_line(lines: Iterator[str]) -> list[str]:
    """Take as many lines as Python reads before brackets, quotes and backslashes are closed."""
    taken: list[str] = []

    def read_line() -> str:
        taken.append(next(lines))
        # Python 3.12 and later stop at a curly quote or a non-breaking space.
        line = taken[-1].encode("ascii", "replace").decode().replace("?", "_")
        return (line.lstrip() if len(taken) == 1 else line) + "\n"

    # The caller parses what was taken, which names a fault better than the tokenizer does.
    with suppress(tokenize.TokenError, SyntaxError, ValueError):
        for position, token in enumerate(tokenize.generate_tokens(read_line)):
            is_blank = token.type in (tokenize.NL, tokenize.COMMENT) and not position
            if token.type == tokenize.NEWLINE or is_blank:
                break
    return taken


def asserts(node: ast.AST, helpers: Iterable[str] = ()) -> bool:
    """Whether running a node asserts. Calling one of the `helpers` does; defining it does not."""
    if isinstance(node, ast.Call):
        name = getattr(node.func, "attr", "") or getattr(node.func, "id", "")
        if name.startswith("assert") or name in helpers:
            return True
    inside = () if isinstance(node, DEFINITIONS) else ast.iter_child_nodes(node)
    return isinstance(node, ast.Assert) or any(asserts(child, helpers) for child in inside)


def claim_of(check: str) -> str:
    """Return what a check asserts: its last statement, without the keyword."""
    return statements_of(check)[-1].removeprefix("assert ")


class NameUse(NamedTuple):
    needs: frozenset[str]  # from the code before it
    binds: frozenset[str]
    only_binds: bool  # binding them is all that it does


@lru_cache(1024)
def name_use(statement: str) -> NameUse:
    tree = parse_code(statement)
    flow = NameFlow(tree)
    simple = (ast.Import, ast.ImportFrom, ast.Assign, *DEFINITIONS)
    only_binds = bool(flow.bound) and all(isinstance(node, simple) for node in tree.body)
    return NameUse(frozenset(flow.needed), frozenset(flow.bound), only_binds)


def as_plain_code(check: str) -> str:
    """Write a check for a plain cell: in a function, if it would set the notebook's names."""
    needs, binds, _ = name_use(check)
    if not binds or "import *" in check or "await " in check:
        return check
    mark = "  # hidden" if is_hidden(check) else ""
    body = check
    if re.search("\"\"\"|'''|\\\\\n", check):  # an indent would change its strings
        body = ast.unparse(parse_code(check)) + mark
    arguments = ", ".join(f"{name}={name}" for name in sorted(needs & binds))
    opening = f"def {CHECK_FUNCTION}({arguments}):{mark}"
    return f"{opening}\n{textwrap.indent(body, '    ')}\n\n\n{CHECK_FUNCTION}()"


# Comments, and the mark that hides a check.


def comments_in(code: str) -> list[str]:
    """List the comments in some code, as far as Python can read it."""
    comments = list[str]()
    with suppress(tokenize.TokenError, SyntaxError, ValueError):
        for token in tokenize.generate_tokens(io.StringIO(code, newline=None).readline):
            if token.type == tokenize.COMMENT:
                comments.append(token.string)
    return comments


def is_hidden(check: str) -> bool:
    """Whether a comment in it says `# hidden`. In text that is not Python, any `#` may open one."""
    if not HIDDEN_MARK.search(check):
        return False
    try:
        parse_code(check)
    except SyntaxError:
        return True
    return any(map(HIDDEN_MARK.search, comments_in(check)))


def hides_below(line: str) -> bool:
    """Whether a line is a `# hidden` comment, which hides the code down to a blank line."""
    return line.lstrip().startswith("#") and bool(HIDDEN_MARK.search(line))


def as_hidden(statement: str) -> str:
    return statement if is_hidden(statement) else f"{without_comment(statement)}  # hidden"


def without_comment(statement: str) -> str:
    """Remove the comment after a statement, unless it hides the statement."""
    if is_hidden(statement):
        return statement.rstrip()
    *lines, last = statement.rstrip().split("\n")
    end = parse_code(statement).body[-1]
    if end.end_lineno == len(lines) + 1:
        last = last.encode()[: end.end_col_offset].decode()
    return "\n".join([*lines, last])


def without_remarks(check: str) -> str:
    """Remove the comments from a check. A hidden one keeps its mark."""
    bare = [without_comment(statement) for statement in statements_of(check)]
    if bare and is_hidden(check) and not any(map(is_hidden, bare)):
        bare[-1] = as_hidden(bare[-1])
    return "\n".join(bare)
