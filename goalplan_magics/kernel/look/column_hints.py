"""The column that failed code probably meant. A table library's error does not name it."""

import ast
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches

from ...analysis.source import statements_in


def column_hint(
    code: str, error: str, columns: Mapping[str, Collection[str]], described: Callable[[str], str]
) -> str:
    """`columns` are by table. Only one that its table's description shows is ever named."""
    nodes = (node for statement in statements_in(code) for node in ast.walk(statement))
    written = (getattr(node, "attr", None) or getattr(node, "value", None) for node in nodes)
    for name in written:
        if type(name) is not str or any(name in each for each in columns.values()):
            continue
        for table in columns if _is_named(name, error) else ():
            told = described(table)
            shown = {each.casefold(): each for each in sorted(columns[table]) if repr(each) in told}
            if close := get_close_matches(name.casefold(), shown, n=1):
                return f"{table} has no column {name!r}. The closest is {shown[close[0]]!r}."
    return ""


def _is_named(name: str, error: str) -> bool:
    """By the error's own words, and not by the lines of code that it quotes."""
    message = "\n".join(line for line in error.split("\n") if not line.startswith("line "))
    return any(form in message for form in (repr(name), f'"{name}"', f": {name}"))
