"""Finding which columns and rows a query reads of each table, and what it does with them.

sqlglot is slow to import, so this module is imported at the first query.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, get_args

import sqlglot
from sqlglot import exp

from ...tables.sql import Condition, Part, Use

# The kinds of expression whose value is one of their column's values.
_PASSING_ON = (exp.Paren, exp.Max, exp.Min, exp.Filter, exp.Window, exp.Distinct, exp.Coalesce)
_COMPARISONS = {"EQ": "eq", "GT": "gt", "GTE": "ge", "LT": "lt", "LTE": "le"}


class SqlUsage:
    """What one statement uses. SQL that sqlglot cannot read is taken to use all, in every way."""

    def __init__(self, sql: str) -> None:
        self._sql, self._tree = sql, _parsed(sql)
        self._tables = list(self._tree.find_all(exp.Table)) if self._tree else []
        self._uses = defaultdict[str, set[Use]](set)  # under "*", those of every column
        self._named, self._excluded = set[str](), set[str]()
        if self._tree:
            self._read_uses()
        else:
            self._uses["*"] = set(get_args(Use))

    def table_names(self) -> set[str]:
        """Return the names that stand for tables, as they are spelt."""
        if not self._tree:
            return set(re.findall(r"\w+", self._sql))
        return {each.name for each in self._tables if each.db.lower() in ("", "main", "temp")}

    def is_named(self, column: str) -> bool:
        return column.lower() in self._named

    def named_uses(self, column: str) -> set[Use]:
        return self._uses.get(column.lower(), set())

    def uses(self, column: str) -> set[Use]:
        """Return the uses of a column, whether by its name or through a `*`."""
        is_excluded = column.lower() in self._excluded
        return self.named_uses(column) | (set() if is_excluded else self._uses["*"])

    def part_of(self, name: str, most_rows: int) -> Part:
        """Tell how much of a table is needed, if `most_rows` of the result are fetched."""
        sql = None if self._reads_every_column() else self._sql.lower()
        tables = [table for table in self._tables if table.name.lower() == name.lower()]
        if len(tables) != 1 or not _has_only(table := tables[0], "this", "alias"):
            return Part(sql)
        if isinstance(table.parent, exp.Describe):
            return Part(sql, rows=0)
        select = table.parent.parent if isinstance(table.parent, exp.From) else None
        if not isinstance(select, exp.Select) or table.alias_column_names:
            return Part(sql)
        if any(select.args.get(key) for key in ("joins", "laterals", "sample")):
            return Part(sql)
        if where := select.args.get("where"):
            return Part(sql, list(_conditions(where.this, table.alias_or_name.lower())))
        return Part(sql, rows=_first_rows(select, most_rows if select is self._tree else None))

    def _reads_every_column(self) -> bool:
        if not self._tree or re.search(r"(?i)#\d|\bnatural\b|\bcolumns\s*\(", self._sql):
            return True
        if self._tree.find(exp.Pivot, exp.Summarize, exp.Describe):
            return True
        rows = {table.alias_or_name.lower() for table in self._tables}  # as in `SELECT t FROM t`
        return (
            any(not isinstance(star.parent, exp.Count) for star in self._tree.find_all(exp.Star))
            or any(table.alias_column_names for table in self._tables)
            or any(column.name.lower() in rows for column in self._tree.find_all(exp.Column))
        )

    def _read_uses(self) -> None:
        if self._tree.find(exp.Summarize):
            self._uses["*"].add("max")
        if self._reads_every_column():
            self._uses["*"].add("uncast")
        for join in self._tree.find_all(exp.Join):
            for key in join.args.get("using") or ():
                self._uses[key.name.lower()].add("uncast")
        calls = self._tree.find_all(exp.Func)  # an older sqlglot has no class for COLUMNS()
        stars = [call for call in calls if "columns" in (call.key, call.name.lower())]
        for node in [*self._tree.find_all(exp.Column, exp.Star), *stars]:
            if isinstance(node.parent, exp.Star):
                self._excluded.add(node.name.lower())
            elif isinstance(node, exp.Column) and not node.is_star:
                self._named.add(node.name.lower())
                self._uses[node.name.lower()].update(_uses_of(node))
            elif not node.find_ancestor(exp.Subquery, exp.CTE):
                self._uses["*"].update(_uses_of(node))
        for alias in self._tree.find_all(exp.Alias):  # the outermost first
            if isinstance(inner := _innermost(alias.this), exp.Column):
                self._uses[inner.name.lower()] |= self._uses[alias.alias.lower()]


@contextmanager
def sqlglot_silenced() -> Iterator[None]:
    """Keep sqlglot's warnings, about syntax that it skips, out of the user's cell."""
    logger = logging.getLogger("sqlglot")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def _parsed(sql: str) -> Any:
    try:
        with sqlglot_silenced():
            tree = sqlglot.parse_one(sql, "duckdb")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    return tree if isinstance(tree, exp.Query | exp.Pivot | exp.Summarize | exp.Describe) else None


def _innermost(node: Any) -> Any:
    return _innermost(node.this) if isinstance(node, _PASSING_ON) else node


def _uses_of(node: Any) -> Iterator[Use]:
    """Yield the ways in which the expression around a column uses it."""
    user = node.parent
    if not isinstance(user, exp.Cast):
        yield "uncast"
    if isinstance(user, exp.Max | exp.ArgMax):
        yield "max"
    if isinstance(user, (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Greatest, exp.Least)):
        yield "compare"
    if isinstance(user, exp.Ordered) and user.args.get("desc"):
        yield "descending"
    is_between_columns = isinstance(user, exp.Predicate | exp.Sub) and all(
        isinstance(side, exp.Column) for side in user.iter_expressions()
    )
    needs_no_zone = exp.TimeToUnix | exp.AtTimeZone | exp.Count | exp.Is | exp.Ordered
    if isinstance(user, _PASSING_ON):
        yield from _uses_of(user)
    elif not (is_between_columns or isinstance(user, needs_no_zone)):
        yield "clock"


def _has_only(node: Any, *keys: str) -> bool:
    return all(key.rstrip("_") in keys for key, value in node.args.items() if value)


def _conditions(node: Any, table: str) -> Iterator[Condition]:
    """Yield the comparisons of a column with a literal that every row must pass."""
    node = node.unnest()
    if isinstance(node, exp.And):
        for side in node.flatten():
            yield from _conditions(side, table)
    elif isinstance(column := node.this, exp.Column) and column.table.lower() in ("", table):
        sides = {_COMPARISONS.get(type(node).__name__): node.expression}
        if isinstance(node, exp.Between) and _has_only(node, "this", "low", "high"):
            sides = {"ge": node.args["low"], "le": node.args["high"]}
        for compare, side in sides.items():
            if isinstance(side, exp.Cast) and side.is_type("date", "timestamp", "timestampntz"):
                side = side.this
            if compare and (side.is_string or side.is_number):
                literal = side.name if side.is_string else side.sql()
                yield Condition(column.name.lower(), compare, literal, side.is_string)


def _first_rows(select: Any, most: int | None) -> int | None:
    """Count the rows that a SELECT reads, if it only lists columns of the first ones."""
    if not _has_only(select, "expressions", "from", "limit", "offset"):
        return None
    for item in select.expressions:
        if not isinstance(item.unalias(), exp.Column | exp.Star) or item.find(exp.Func):
            return None
    counts = {}
    for key in ("limit", "offset"):
        if clause := select.args.get(key):
            number = re.fullmatch(r"(?:LIMIT|OFFSET) (\d+)", clause.sql("duckdb").strip())
            if not number:
                return None
            counts[key] = int(number[1])
    limits = [each for each in (counts.get("limit"), most) if each is not None]
    return min(limits) + counts.get("offset", 0) if limits else None
