"""The kernel's tables as views in DuckDB, with each column exact or refused by name."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from ...core.look import LookError
from ...core.text import one_line
from ...tables import adapter_of, is_stream, lazy_adapter_of
from ...tables.sql import Inexact, Part, SqlColumn, SqlTable, quoted
from . import relations
from .query_results import MOST_ROWS
from .query_statement import Statement

_UNREAD = "this way of reading it was not foreseen. Name it in the query"


@dataclass
class _Column:
    table: str
    name: str
    found: SqlColumn | None = None
    problem: str = _UNREAD  # if none was found

    def refuse(self, problem: str) -> None:
        self.found, self.problem = None, problem

    def refusal(self) -> str:
        return (
            f"query cannot read the column {quoted(self.name)} of {self.table}: {self.problem}. "
            "The other columns work: name them, or use * EXCLUDE."
        )


def is_queryable(value: object) -> bool:
    """Whether a query takes its name for a table's, if only to say why it cannot be read."""
    return bool(adapter_of(value)) or is_lazy(value)


def is_lazy(value: object) -> bool:
    return bool(lazy_adapter_of(value)) or relations.is_relation(value) or is_stream(value)


def for_sql(value: object, part: Part) -> SqlTable:
    """Ready a value that `is_queryable` for DuckDB, or raise `Inexact`."""
    if adapter := adapter_of(value) or lazy_adapter_of(value):
        return adapter.for_sql(value, part)
    if relations.is_relation(value):
        return relations.for_sql(value, part)
    raise Inexact("it is a stream, which a look could use up")


def tables_named(sql: str, variables: Mapping[str, Any]) -> dict[str, Any]:
    """The tables and lazy frames that the SQL reads. No value is looked at.

    SQL ignores case, so of `df` and `DF` the one that is spelt as in the query is taken.
    """
    words, found = Statement(sql).table_names(), dict[str, str]()
    folded = {word.lower() for word in words}
    for name in sorted(variables, key=words.__contains__):
        if name.lower() in folded and is_queryable(variables[name]):
            if found.get(name.lower()) in words:
                raise LookError(f"SQL cannot tell {name} from {found[name.lower()]}. Use one.")
            found[name.lower()] = name
    return {name: variables[name] for name in found.values()}


@contextmanager
def registered(connection: Any, sql: str, tables: Mapping[str, Any]) -> Iterator[list[str]]:
    """Make a view of each table, and yield what the model has to know to read the result.

    A refused column is in the view too, and raises if DuckDB comes to read it.
    """
    import duckdb

    statement, notes = Statement(sql), list[str]()
    views = {}
    for name, value in tables.items():
        part = statement.part_of(name, MOST_ROWS + 1)
        try:
            table = for_sql(value, part)
        except Inexact as error:
            raise LookError(f"query cannot read {name}: {error}.") from None
        names = _sql_names(table.labels)
        notes += _renamings(name, table.labels, names)
        views[name] = table, list(_columns(name, table, names, part, statement))
    columns = [column for _, each in views.values() for column in each]
    notes += _set_zone(connection, columns, statement)
    connection.execute("SET pandas_analyze_sample = 0")  # objects are text, with no guess
    for name, (table, each) in views.items():
        _create_view(connection, name, table, each)
    try:
        yield notes
    except duckdb.Error as error:
        is_unbound = isinstance(error, duckdb.BinderException)
        for column in (each for each in columns if not each.found):
            is_named = statement.is_named(column.name) and column.problem != _UNREAD
            if column.refusal() in str(error) or (is_unbound and is_named):
                raise LookError(column.refusal()) from None
        raise


def _sql_names(labels: Sequence[str]) -> list[str]:
    """Labels that SQL cannot tell apart are all numbered, so that none is read for another."""
    labels = [label.replace("\0", "") or f"column_{n}" for n, label in enumerate(labels)]
    counts, names = Counter(label.lower() for label in labels), []
    taken = set(counts)
    for label in labels:
        name, number = label, 0
        while counts[label.lower()] > 1 and name.lower() in taken:
            name = f"{label}_{(number := number + 1)}"
        taken.add(name.lower())
        names.append(name)
    return names


def _renamings(table: str, labels: Sequence[str], names: Sequence[str]) -> list[str]:
    pairs = zip(labels, names, strict=True)
    listed = ", ".join(f"{label} is {name}" for label, name in pairs if label and label != name)
    if not listed:
        return []
    return [f"(SQL cannot tell some labels of {table} apart, so {one_line(listed, 300)}.)"]


def _columns(
    variable: str, table: SqlTable, names: Sequence[str], part: Part, statement: Statement
) -> Iterator[_Column]:
    for position, (label, name) in enumerate(zip(table.labels, names, strict=True)):
        column = _Column(variable, name)
        try:
            if part.has(label):
                column.found = table.column(position)
                for use in sorted(statement.uses(name) & column.found.unlike.keys()):
                    raise Inexact(column.found.unlike[use])
        except Exception as error:  # whatever its library raises is about this column alone
            column.refuse(one_line(str(error), 200))
        yield column


def _set_zone(connection: Any, columns: Sequence[_Column], statement: Statement) -> list[str]:
    """DuckDB has one zone for all times: that of the first column whose clock the query reads."""
    import duckdb

    zoned = [(each, each.found.zone) for each in columns if each.found and each.found.zone]
    zoned.sort(key=lambda pair: "clock" not in statement.uses(pair[0].name))
    zoned.sort(key=lambda pair: "clock" not in statement.named_uses(pair[0].name))
    for chosen in [*(zone for _, zone in zoned), "UTC"]:
        with suppress(duckdb.Error):  # a zone that DuckDB does not know
            connection.execute(f"SET TimeZone = {quoted(chosen, chr(39))}")
            break
    others = [(column, zone) for column, zone in zoned if zone != chosen]
    for column, zone in others:
        if "clock" in statement.uses(column.name):
            column.refuse(
                f"its times are in {zone}, and this query's in {chosen}. "
                "Put it in epoch(), or give it AT TIME ZONE"
            )
    return [f"(Times with a zone are in {chosen} here.)"] if others else []


def _create_view(connection: Any, name: str, table: SqlTable, columns: Sequence[_Column]) -> None:
    if not columns:
        raise LookError(f"{name} has no columns.")
    arrays, selected = {}, []
    for position, column in enumerate(columns):
        if column.found:
            arrays[f"c{position}"] = column.found.values
            read = f"c{position}".join(column.found.read)
        else:
            read = f"error({quoted(column.refusal(), chr(39))})::VARCHAR"
        selected.append(f"{read} AS {quoted(column.name)}")
    connection.register(source := f"arrays of {name}", table.source(arrays))
    view = f"SELECT {', '.join(selected)} FROM {quoted(source)}"
    connection.execute(f"CREATE TEMP VIEW {quoted(name)} AS {view}")
