"""Checks as text: which statements are checks, their set-up, and which no model may see."""

import ast
import io
import re
import textwrap
import tokenize
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from ..analysis.source import NameFlow

HIDDEN_MARK = re.compile(r"#[^\w\n#]*hidden\b", re.IGNORECASE)
# Not "# hidden layer", which ordinary code says of a network.
BARE_MARK = re.compile(rf"{HIDDEN_MARK.pattern}(?![ -]\w)", re.IGNORECASE)
CHECK_FUNCTION = "_check"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def is_hidden(check: str) -> bool:
    """Whether a comment in it says `# hidden`. In text that is not Python, any `#` may be one."""
    if not HIDDEN_MARK.search(check):
        return False
    try:
        parse_code(check)
    except SyntaxError:
        return True
    return any(map(HIDDEN_MARK.search, comments_in(check)))


def comments_in(code: str) -> list[str]:
    """As far as Python can read it."""
    comments = list[str]()
    with suppress(tokenize.TokenError, SyntaxError, ValueError):
        for token in tokenize.generate_tokens(io.StringIO(code, newline=None).readline):
            if token.type == tokenize.COMMENT:
                comments.append(token.string)
    return comments


def hides_below(line: str) -> bool:
    """A `# hidden` on a line of its own hides the code under it, down to a blank line."""
    return line.lstrip().startswith("#") and bool(HIDDEN_MARK.search(line))


def as_hidden(statement: str) -> str:
    return statement if is_hidden(statement) else f"{without_comment(statement)}  # hidden"


def parse_code(source: str) -> ast.Module:
    """Raises only `SyntaxError`."""
    with warnings.catch_warnings(action="ignore"):
        try:
            compile(source, "<check>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            return ast.parse(source)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error) or "it is nested too deeply") from None


def statements_of(source: str) -> list[str]:
    """Whole lines, so that statements joined by `;` stay together, as does a comment after them."""
    lines = source.split("\n")
    return ["\n".join(lines[first - 1 : last]) for first, last in _spans(source)]


def claim_of(check: str) -> str:
    """What a check asserts: its last statement, without the keyword."""
    return statements_of(check)[-1].removeprefix("assert ")


def _spans(source: str) -> list[list[int]]:
    spans = list[list[int]]()
    for node in parse_code(source).body:
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        if spans and spans[-1][1] >= first:
            spans[-1][1] = node.end_lineno or first
        else:
            spans.append([first, node.end_lineno or first])
    return spans


def logical_line(lines: Iterator[str]) -> list[str]:
    """As many lines as Python reads before brackets, quotes and backslashes are closed."""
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
    """Whether running it asserts. `helpers` are functions that do; defining one does not."""
    if isinstance(node, ast.Call):
        name = getattr(node.func, "attr", "") or getattr(node.func, "id", "")
        if name.startswith("assert") or name in helpers:
            return True
    inside = () if isinstance(node, _DEFINITIONS) else ast.iter_child_nodes(node)
    return isinstance(node, ast.Assert) or any(asserts(child, helpers) for child in inside)


def asserting_helpers(tree: ast.Module) -> set[str]:
    definitions = (node for node in tree.body if isinstance(node, _DEFINITIONS))
    return {node.name for node in definitions if any(map(asserts, node.body))}


def refuse_always_true(tree: ast.AST) -> None:
    """`assert (x, "message")` tests a tuple, which is never false."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert) and isinstance(node.test, ast.Tuple) and node.test.elts:
            raise SyntaxError("a tuple is always true, so remove the outer brackets")


def assemble(statements: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """Each check with the set-up that it needs above it, then the statements after the last."""
    checks, helpers = list[str](), set[str]()
    earlier: list[tuple[str, bool]] = []  # each statement, and whether it is a check
    waiting: list[str] = []  # set-up that no check has taken yet
    for statement in statements:
        tree = parse_code(statement)
        helpers |= asserting_helpers(tree)
        if is_check := asserts(tree, helpers):
            checks.append(_with_set_up(statement, earlier, len(waiting)))
        earlier.append((statement, is_check))
        waiting = [] if is_check else [*waiting, statement]
    return tuple(dict.fromkeys(checks)), waiting


def read_block(source: str) -> tuple[str, ...]:
    """A `Done when:` block, all of which runs. Empty if it is not Python, or asserts nothing."""
    try:
        refuse_always_true(parse_code(source := textwrap.dedent(source)))
    except SyntaxError:
        return ()
    lines, statements, end, hiding = source.split("\n"), list[str](), 0, False
    for first, last in _spans(source):
        between = lines[end : first - 1]
        hiding = any(map(hides_below, between)) or (hiding and all(map(str.strip, between)))
        statement, end = "\n".join(lines[first - 1 : last]), last
        statements.append(as_hidden(statement) if hiding else without_comment(statement))
    if statements and any(map(hides_below, lines[end:])):  # it can only mean the one above
        statements[-1] = as_hidden(statements[-1])
    checks, rest = assemble(statements)
    return (*checks[:-1], "\n".join([checks[-1], *rest])) if checks else ()


def without_comment(statement: str) -> str:
    """A remark after a check is no part of it, unless it hides the check."""
    if is_hidden(statement):
        return statement.rstrip()
    *lines, last = statement.rstrip().split("\n")
    end = parse_code(statement).body[-1]
    if end.end_lineno == len(lines) + 1:
        last = last.encode()[: end.end_col_offset].decode()
    return "\n".join([*lines, last])


def without_remarks(check: str) -> str:
    bare = [without_comment(statement) for statement in statements_of(check)]
    if bare and is_hidden(check) and not any(map(is_hidden, bare)):
        bare[-1] = as_hidden(bare[-1])
    return "\n".join(bare)


def as_plain_code(check: str) -> str:
    """For a plain cell, where the names that it binds must not replace the notebook's."""
    needs, binds, _ = _names(check)
    if not binds or "import *" in check or "await " in check:
        return check
    mark, body = "  # hidden" * is_hidden(check), check
    if re.search("\"\"\"|'''|\\\\\n", check):  # an indent would change its strings
        body = ast.unparse(parse_code(check)) + mark
    arguments = ", ".join(f"{name}={name}" for name in sorted(needs & binds))
    opening = f"def {CHECK_FUNCTION}({arguments}):{mark}"
    return f"{opening}\n{textwrap.indent(body, '    ')}\n\n\n{CHECK_FUNCTION}()"


def _with_set_up(check: str, earlier: list[tuple[str, bool]], just_above: int) -> str:
    taken, needed = [check], set(_names(check)[0])
    for distance, (statement, is_check) in enumerate(reversed(earlier)):
        reads, binds, only_binds = _names(statement)
        # A statement that does more than bind, as `random.seed(0)` does, may matter to any check.
        if distance < just_above or binds & needed or not (only_binds or is_check):
            taken.append(statement)
            needed = (needed - binds if only_binds else needed) | reads
    return "\n".join(reversed(taken))


@lru_cache(1024)
def _names(statement: str) -> tuple[frozenset[str], frozenset[str], bool]:
    """What it needs from before, what it binds, and whether binding is all that it does."""
    tree = parse_code(statement)
    flow = NameFlow(tree)
    simple = (ast.Import, ast.ImportFrom, ast.Assign, *_DEFINITIONS)
    only_binds = bool(flow.bound) and all(isinstance(node, simple) for node in tree.body)
    return frozenset(flow.needed), frozenset(flow.bound), only_binds
