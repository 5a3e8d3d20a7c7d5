"""Code and checks as they must be written to stand below comments, in a cell with other code."""

import ast
import io
import re
import textwrap
import tokenize
from contextlib import suppress
from typing import Any

from ..analysis.name_flow import NameFlow
from ..analysis.source import magic_of, parse_cell, parse_python
from ..core.text import unix_lines
from ..goals.checks import CHECK_FUNCTION, asserts


def in_mid_cell(code: str) -> str:
    """A cell magic, an indent or a prompt works only on a cell's first line."""
    if parse_python(code):
        return code
    from IPython.core.inputtransformer2 import TransformerManager

    lines = [f"{line}\n" for line in unix_lines(code.removesuffix("\n"))]
    clean_ups: Any = TransformerManager().cleanup_transforms
    for clean_up in clean_ups:
        lines = clean_up(lines)
    code = "".join(lines)
    if not (code.startswith("%%") and (tree := parse_cell(code)) and tree.body):
        return code.rstrip()
    name, line, body = magic_of(getattr(tree.body[0], "value", tree))
    if (name, line) == ("time", ""):  # so that a linter sees the code
        return in_mid_cell(body.rstrip())
    rows = "\n".join(f"    {row!r}" for row in body.splitlines(keepends=True)) or "    ''"
    return f"get_ipython().run_cell_magic(\n    {name!r},\n    {line!r},\n{rows},\n)"


def rows_in_strings(source: str) -> set[int]:
    """The lines, from 0, that begin inside a string, and so are no comment whatever they say."""
    if not re.search("\"\"\"|'''|\\\\\n", source):
        return set()
    if not parse_python(source):  # a shell command or a magic may hold a lone quote
        source = re.sub(r"""(?m)^(\s*)[!%](?!.*(?:\"\"\"|''')).*""", r"\1_", source)
    rows = set[int]()
    with suppress(tokenize.TokenError, SyntaxError, ValueError):
        for token in tokenize.generate_tokens(io.StringIO(source).readline):
            rows.update(range(token.start[0], token.end[0]))
    return rows


def check_in(text: str) -> str | None:
    """The inverse of `as_plain_code`. None if running `text` as a check would lose an effect."""
    if not (tree := parse_python(text)) or not tree.body:
        return None if tree is None else ""
    match tree.body:
        case [ast.FunctionDef(name, body=[first, *_]) as wrapper, ast.Expr(ast.Call())] if (
            name == CHECK_FUNCTION
        ):
            lines = text.split("\n")
            start = min(n.lineno for n in [first, *getattr(first, "decorator_list", ())]) - 1
            while lines[start - 1].lstrip().startswith("#"):
                start -= 1
            check = textwrap.dedent("\n".join(lines[start : wrapper.end_lineno]))
            return check if parse_python(check) else None
    cannot_be_wrapped = "await " in text or "import *" in text
    binds = any(NameFlow(node).bound and not asserts(node) for node in tree.body)
    return text if asserts(tree.body[-1]) and (cannot_be_wrapped or not binds) else None
