"""What all kinds of database share: the interface, cancelling, the SQL check and the catalogue.

To add a kind, subclass `Database` and choose it in `_database`, in looks.py.
"""

import re
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from difflib import get_close_matches
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from ....core.look import LookError
from ....core.text import counted, one_line
from ....tables.sql import quoted
from ...run.interrupts import NoAnswer, fetch_aside

Link = tuple[Sequence[str], str, Sequence[str]]  # some columns, and the table and columns they mean
Lend = Callable[[], AbstractContextManager[Any]]  # gives the driver's own connection for a while

_TYPE_CHARS = 200  # an ENUM's type lists its values
_ONLY_READS = "Send a SELECT, use inspect for tables and columns, or change data with run_python."

BUSY = "the connection is busy with another statement. Wait until that has ended."
CLOSED = "the connection is closed. Open it again with run_python."
UNCOMMITTED = "Commit it or roll it back first."

_NO_ANSWER = (
    "the database gave no answer in time, even when told to stop. Its server may be out of reach, "
    "or every connection of its pool in use."
)
_PATIENCE = 2.0  # seconds, for a database to stop once it is told to

_T = TypeVar("_T")


class Rows(NamedTuple):
    names: Sequence[str]
    values: Sequence[tuple[str | None, ...]]


class ParsedQuery(NamedTuple):
    text: str  # as it was sent, less what follows its last word
    tree: Any
    called: frozenset[str]  # every function, in lower case, and keywords that come before a bracket
    after_dots: frozenset[str]  # each word after a dot


class Table(NamedTuple):
    name: str  # as a query writes it
    kind: str  # such as "view". Empty for an ordinary table
    columns: list[tuple[str, str]]  # each one's name and type
    keys: list[str]

    def __str__(self) -> str:
        columns = (f"{name} {one_line(kind, _TYPE_CHARS)}".strip() for name, kind in self.columns)
        return f"{self.title}: {'; '.join([', '.join(columns), *self.keys])}"

    @property
    def title(self) -> str:
        return f"{self.name} ({self.kind})" if self.kind else self.name


class Database(ABC):
    """Read-only access to one database, made for one look."""

    dialect = ""  # as sqlglot names it
    notes: Sequence[str] = ()  # on what the look could not see

    @abstractmethod
    def tables(self) -> list[Table]:
        """Read the catalogue, and no table."""

    @abstractmethod
    def rows(self, statement: ParsedQuery, seconds: float) -> Rows:
        """Run a query read-only, and fetch one row more than is shown, as text."""


class Canceller:
    """Runs a look on a thread. It cancels only marked work: never the user's, nor a rollback."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cancel: Callable[[], object] | None = None
        self._is_late = False

    def run(self, read: Callable[[], _T]) -> _T:
        try:
            return fetch_aside(read, self._cancel_now, _PATIENCE)
        except NoAnswer:
            raise LookError(_NO_ANSWER) from None

    @contextmanager
    def by(self, cancel: Callable[[], object]) -> Iterator[None]:
        """Mark the block as work that `cancel` ends."""
        with self._lock:
            if self._is_late:
                raise TimeoutError
            self._cancel = cancel
        try:
            yield
        finally:
            with self._lock:
                self._cancel = None

    def _cancel_now(self) -> None:
        with self._lock:
            self._is_late = True
            if self._cancel:
                self._cancel()


# Checking a statement


def read_statement(sql: str, dialect: str) -> ParsedQuery:
    """Parse a model's SQL with sqlglot, and raise unless it is one query that only reads."""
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
    return ParsedQuery(
        sql[words[0].start : words[-1].end + 1],
        tree,
        frozenset(called),
        frozenset(b.text.lower() for a, b in pairs if a.token_type == TokenType.DOT),
    )


def _parsed(sql: str, dialect: str) -> tuple[list[Any], list[Any]]:
    from sqlglot import Dialect, ParseError, TokenError, exp

    from ..query_statement import sqlglot_silenced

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


# The catalogue, written for a model


def tables_from(columns: Iterable[Sequence[str]], keys: Iterable[Sequence[str]]) -> list[Table]:
    """Make tables from rows of (table, kind, column, type) and of (table, key)."""
    tables: dict[str, Table] = {}
    for table, kind, column, column_type in columns:
        tables.setdefault(table, Table(table, kind, [], [])).columns.append((column, column_type))
    for table, key in keys:
        if table in tables:
            tables[table].keys.append(key)
    return list(tables.values())


def sql_name(name: str) -> str:
    """Quote a name only if it has more than letters, digits and underscores."""
    return name if name.isidentifier() else quoted(name)


def key_clauses(primary: Sequence[str], links: Iterable[Link]) -> list[str]:
    """Write keys as SQL does, for a catalogue that gives only their parts."""

    def listed(columns: Sequence[str]) -> str:
        return f"({', '.join(map(sql_name, columns))})" if columns else ""

    keys = [f"PRIMARY KEY {listed(primary)}"] if primary else []
    for own, table, other in links:
        keys.append(f"FOREIGN KEY {listed(own)} REFERENCES {sql_name(table)}{listed(other)}")
    return keys


def overview(tables: Sequence[Table], limit: int, how_to_see_more: str) -> str:
    """Give every table whole if they fit in `limit`, and else the name of every one."""
    count = counted(len(tables), "table or view", "tables and views")
    whole = "\n".join([count, *map(str, tables)])
    if len(whole) <= limit or len(tables) == 1:
        return whole
    return f"{count}. {how_to_see_more}\n{', '.join(table.title for table in tables)}"


def tables_page(tables: Sequence[Table], first_line: int, limit: int) -> str:
    """Give as many whole tables as fit. Line 1 is the overview, so line 2 is the first table."""
    lines = list[str]()
    for line in map(str, tables[first_line - 2 :]):
        limit -= len(line) + 1
        if limit < 0 and lines:
            return "\n".join([*lines, f"(More follow: first_line {first_line + len(lines)}.)"])
        lines.append(line)
    return "\n".join([*lines, "(No more tables follow.)"])


def matching(tables: Sequence[Table], wanted: str) -> list[Table]:
    """Pick the table with this name, or else all that have it in theirs."""
    wanted = wanted.replace('"', "").casefold()
    names = [table.name.replace('"', "").casefold() for table in tables]
    same = [table for table, name in zip(tables, names, strict=True) if name == wanted]
    alike = [table for table, name in zip(tables, names, strict=True) if wanted in name]
    if not alike:
        near = "".join(f" Did you mean {each}?" for each in get_close_matches(wanted, names, 1))
        raise LookError(
            f"it has no table {wanted}.{near} "
            "A connection's own attributes are not shown, as they may hold its password."
        )
    return same or alike
