"""The kernel's tables as views in DuckDB, in which each column is exact or is refused by name."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from ...core.look import LookError
from ...core.text import one_line
from ...introspection.objects import is_exactly
from ...introspection.watching import Stopped, watched
from ...tables import adapter_of, is_stream, lazy_adapter_of
from ...tables.arrow import Arrow
from ...tables.sql import MOST_BYTES, TOO_LARGE, Inexact, Part, SqlColumn, SqlTable, cast_to, quoted
from ..run.interrupts import fetch_aside
from .data_files.sql import literal

if TYPE_CHECKING:
    from .query_statement import SqlUsage

_UNREAD = "this way of reading it was not foreseen. Name it in the query"
_PYTHON_KINDS = {
    "integer": int, "bigint": int, "double": float, "date": date, "timestamp": datetime,
    "varchar": str,
}  # fmt: skip
# Arrow carries these as they are. Any other type goes as text, and is cast back.
_CARRIED = re.compile(r"u?(tiny|small|big)int|u?integer|boolean|float|double|decimal|date")
_CARRIED_TIMES = ("timestamp", "timestamp with time zone")
_VALUE_BYTES = 16


def is_queryable(value: object) -> bool:
    """Whether a query takes its name for a table's, if only to say why it cannot be read."""
    return bool(adapter_of(value)) or is_lazy(value)


def is_lazy(value: object) -> bool:
    return bool(lazy_adapter_of(value)) or _is_relation(value) or is_stream(value)


def for_sql(value: object, part: Part) -> SqlTable:
    """Prepare a value that `is_queryable` for DuckDB, or raise `Inexact`."""
    if adapter := adapter_of(value) or lazy_adapter_of(value):
        return adapter.for_sql(value, part)
    if _is_relation(value):
        return _relation_for_sql(value, part)
    raise Inexact("it is a stream, which a look could use up")


def tables_named(sql: str, variables: Mapping[str, Any]) -> dict[str, Any]:
    """Pick out the tables and lazy frames that the SQL reads, without looking at a value.

    SQL ignores case, so of `df` and `DF` the one that is spelt as in the query is taken.
    """
    from .query_statement import SqlUsage

    words, found = SqlUsage(sql).table_names(), dict[str, str]()
    folded = {word.lower() for word in words}
    for name in sorted(variables, key=words.__contains__):
        if name.lower() in folded and is_queryable(variables[name]):
            if found.get(name.lower()) in words:
                raise LookError(f"SQL cannot tell {name} from {found[name.lower()]}. Use one.")
            found[name.lower()] = name
    return {name: variables[name] for name in found.values()}


@contextmanager
def registered(
    connection: Any, sql: str, tables: Mapping[str, Any], most_rows: int
) -> Iterator[list[str]]:
    """Make a view of each table, and yield what the model has to know to read the result.

    A refused column is in the view too, and raises if DuckDB comes to read it.
    """
    import duckdb

    from .query_statement import SqlUsage

    usage, notes = SqlUsage(sql), list[str]()
    views = {}
    for name, value in tables.items():
        part = usage.part_of(name, most_rows)
        try:
            table = for_sql(value, part)
        except Inexact as error:
            raise LookError(f"query cannot read {name}: {error}.") from None
        names = _sql_names(table.labels)
        notes += _renamings(name, table.labels, names)
        views[name] = table, list(_columns(name, table, names, part, usage))
    columns = [column for _, each in views.values() for column in each]
    notes += _set_zone(connection, columns, usage)
    connection.execute("SET pandas_analyze_sample = 0")  # objects are text, with no guess
    for name, (table, each) in views.items():
        _create_view(connection, name, table, each)
    try:
        yield notes
    except duckdb.Error as error:
        is_unbound = isinstance(error, duckdb.BinderException)
        for column in (each for each in columns if not each.found):
            is_named = usage.is_named(column.name) and column.problem != _UNREAD
            if column.refusal() in str(error) or (is_unbound and is_named):
                raise LookError(column.refusal()) from None
        raise


@dataclass
class _Column:
    """A column of a view: how it is read, or why it cannot be."""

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


def _sql_names(labels: Sequence[str]) -> list[str]:
    """Name the columns. Labels that SQL cannot tell apart are all numbered, so none is misread."""
    labels = [label.replace("\0", "") or f"column_{n}" for n, label in enumerate(labels)]
    counts, names = Counter(label.lower() for label in labels), []
    taken = set(counts)
    for label in labels:
        name, number = label, 0
        while counts[label.lower()] > 1 and name.lower() in taken:
            number += 1
            name = f"{label}_{number}"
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
    variable: str, table: SqlTable, names: Sequence[str], part: Part, usage: "SqlUsage"
) -> Iterator[_Column]:
    for position, (label, name) in enumerate(zip(table.labels, names, strict=True)):
        column = _Column(variable, name)
        try:
            if part.has(label):
                column.found = table.column(position)
                if unlike := usage.uses(name) & column.found.unlike.keys():
                    raise Inexact(column.found.unlike[min(unlike)])
        except Exception as error:  # whatever its library raises is about this column alone
            column.refuse(one_line(str(error), 200))
        yield column


def _set_zone(connection: Any, columns: Sequence[_Column], usage: "SqlUsage") -> list[str]:
    """Set DuckDB's one time zone to that of the first column whose clock the query reads."""
    import duckdb

    zoned = [(each, each.found.zone) for each in columns if each.found and each.found.zone]
    zoned.sort(key=lambda pair: "clock" not in usage.uses(pair[0].name))
    zoned.sort(key=lambda pair: "clock" not in usage.named_uses(pair[0].name))
    for chosen in [*(zone for _, zone in zoned), "UTC"]:
        with suppress(duckdb.Error):  # a zone that DuckDB does not know
            connection.execute(f"SET TimeZone = {literal(chosen)}")
            break
    others = [(column, zone) for column, zone in zoned if zone != chosen]
    for column, zone in others:
        if "clock" in usage.uses(column.name):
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
            read = f"error({literal(column.refusal())})::VARCHAR"
        selected.append(f"{read} AS {quoted(column.name)}")
    connection.register(source := f"arrays of {name}", table.source(arrays))
    view = f"SELECT {', '.join(selected)} FROM {quoted(source)}"
    connection.execute(f"CREATE TEMP VIEW {quoted(name)} AS {view}")


# DuckDB relations


def _is_relation(value: object) -> bool:
    return is_exactly(type(value), "duckdb.DuckDBPyRelation")


def _relation_for_sql(relation: Any, part: Part) -> SqlTable:
    """Compute what `part` needs of a DuckDB relation, on the user's own connection."""
    # A signal does not always stop DuckDB, and only a private attribute leads to the connection.
    if (connection := getattr(relation, "_con", None)) is None:
        raise Inexact("this DuckDB cannot stop a relation. Give its connection as the source")
    try:  # planning it calls a function whose arguments are constants
        watched(partial(_require_harmless, relation), may_reach_outside=True)
    except Stopped:
        raise Inexact("it calls a Python function, which a look does not run") from None
    return fetch_aside(lambda: _computed_relation(relation, part), connection.interrupt)


def _computed_relation(relation: Any, part: Part) -> SqlTable:
    import duckdb

    labels, types = relation.columns, relation.types
    kinds = [(label, _PYTHON_KINDS.get(t.id)) for label, t in zip(labels, types, strict=True)]
    for wanted in part.filters(kinds, lambda n: duckdb.SQLExpression(f"#{n + 1}")):
        relation = relation.filter(wanted)
    read = {n: kind for n, kind in enumerate(types) if part.has(labels[n])}
    as_text = {n for n, kind in read.items() if not _is_carried(kind)}
    values = {n: f"#{n + 1}::VARCHAR" if n in as_text else f"#{n + 1}" for n in read}
    row_bytes = _VALUE_BYTES * len(read) or 1
    most_rows = MOST_BYTES // row_bytes + 1
    relation = relation.limit(most_rows if part.rows is None else min(part.rows, most_rows))
    sizes = [f"{row_bytes} * count(*)"]
    sizes += [f"coalesce(sum(strlen({values[n]})), 0)" for n in as_text]
    if relation.aggregate(" + ".join(sizes)).fetchall()[0][0] > MOST_BYTES:
        raise Inexact(TOO_LARGE)
    columns = [f"{value} AS c{n}" for n, value in values.items()] or ["true AS row"]
    table = Arrow().for_sql(relation.project(", ".join(columns)).to_arrow_table(), Part())

    def column(position: int) -> SqlColumn:
        found = replace(table.column(list(read).index(position)), unlike={})  # as it is DuckDB's
        return replace(found, read=cast_to(str(types[position]))) if position in as_text else found

    return SqlTable(labels, column, table.source)


def _is_carried(kind: Any) -> bool:
    return bool(_CARRIED.fullmatch(kind.id)) or kind.id in _CARRIED_TIMES


def _require_harmless(relation: Any) -> None:
    """Raise if computing it might call Python, change something or use something up."""
    import duckdb

    one_row = relation.limit(0).aggregate("count(*)")  # to ask its connection, and scan nothing

    def ask(expression: str) -> Any:
        return one_row.project(expression).fetchall()[0][0]

    if ask("txid_current()") == ask("txid_current()"):
        raise Inexact("its connection has an open transaction, which a failed look would end")
    if ask("(SELECT count(*) FROM duckdb_databases() WHERE type <> 'duckdb')"):
        raise Inexact("its connection reaches another database. Give that connection as the source")
    if "ARROW_SCAN" in relation.explain():
        raise Inexact("it reads Arrow data, which may be a stream that can be read only once")
    pure = "SELECT function_name FROM duckdb_functions() WHERE has_side_effects IS NOT TRUE"
    with closing(duckdb.connect()) as fresh:
        harmless = {name for (name,) in fresh.execute(pure).fetchall()}
    scalars = "SELECT list(function_name) FROM duckdb_functions() WHERE function_type = 'scalar'"
    others = {name.lower() for name in ask(f"({scalars})")} - harmless
    stored = ask(
        "(SELECT list([name, text]) FROM (SELECT view_name, sql FROM duckdb_views()"
        " WHERE NOT internal UNION ALL SELECT function_name, macro_definition"
        " FROM duckdb_functions() WHERE NOT internal) AS stored(name, text))"
    )
    sql, waiting = relation.sql_query().lower(), list(stored or ())
    while used := [each for each in waiting if each[0].lower() in sql]:  # views and macros
        waiting = [each for each in waiting if each not in used]
        sql += "".join(f" {text}".lower() for _, text in used)
    if called := sorted(others.intersection(re.findall(r'(\w+)"?\s*\(', sql))):
        raise Inexact(f"it calls {called[0]}(), which may run Python or change something")
