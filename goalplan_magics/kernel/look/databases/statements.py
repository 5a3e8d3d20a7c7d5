"""Reading a model's SQL with sqlglot, and refusing all but one query."""

import re
from collections import Counter
from itertools import pairwise
from typing import Any, NamedTuple

from ....core.look import LookError
from ....core.text import one_line
from ..query_statement import sqlglot_silenced

_ONLY_READS = "Send a SELECT, use inspect for tables and columns, or change data with run_python."


class Statement(NamedTuple):
    text: str  # as it was sent, less what follows its last word
    tree: Any
    called: frozenset[str]  # every function, in lower case, and keywords that come before a bracket
    after_dots: frozenset[str]  # each word after a dot


def read_statement(sql: str, dialect: str) -> Statement:
    from sqlglot import TokenType, exp

    tokens, trees = _parsed(sql, dialect)
    if len(trees) != 1:
        raise LookError("query takes one statement.")
    tree = trees[0]
    query = tree.this if isinstance(tree, exp.Describe | exp.Summarize) else tree
    if not isinstance(query, exp.Query | exp.Values | exp.Pivot | exp.Table):
        raise LookError(f"query only reads, and takes no {tokens[0].text.upper()}. {_ONLY_READS}")
    writes = exp.DML, exp.DDL, exp.Update, exp.Merge, exp.Command, exp.Into, exp.Lock
    if node := tree.find(*writes):
        raise LookError(f"query only reads, and takes no {node.key.upper()}. {_ONLY_READS}")
    words = [token for token in tokens if token.token_type != TokenType.SEMICOLON]
    pairs = list(pairwise(words))
    if any(sql.startswith(('U&"', 'u&"'), word.start) for word in words):
        raise LookError('write names plainly, without the escapes of U&"...".')
    # The tree would not do, as sqlglot renames the functions that it knows.
    called = Counter(a.text.lower() for a, b in pairs if b.token_type == TokenType.L_PAREN)
    called -= Counter(each.name.lower() for each in tree.find_all(exp.TableAlias) if each.columns)
    return Statement(
        sql[words[0].start : words[-1].end + 1],
        tree,
        frozenset(called),
        frozenset(b.text.lower() for a, b in pairs if a.token_type == TokenType.DOT),
    )


def _parsed(sql: str, dialect: str) -> tuple[list[Any], list[Any]]:
    from sqlglot import Dialect, ParseError, TokenError, exp

    reader = Dialect.get_or_raise(dialect)
    try:
        with sqlglot_silenced():
            tokens = reader.tokenize(sql)
            trees = reader.parser().parse(tokens, sql)
    except (ParseError, TokenError) as error:
        cause = str(error)
        for found in getattr(error, "errors", [])[:1]:
            words = re.split(" (?:for|but got) <", found["description"])[0]  # less a Python object
            cause = f"{words}, near {found['highlight']!r}"
        raise LookError(
            f"it is not run, as it cannot be read as one query: {one_line(cause, 300)}. "
            f"{_ONLY_READS}"
        ) from None
    return tokens, [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
