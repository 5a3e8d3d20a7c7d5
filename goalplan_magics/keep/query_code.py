"""A kept query as Python that runs without this package."""

import ast
import os
from typing import NamedTuple
from urllib.parse import quote

from ..core.look import LookError
from ..core.work import KeptQuery
from ..kernel.look.data_files.opening import file_code
from ..kernel.look.data_files.sql import is_workbook
from ..kernel.look.inspecting import read_place
from ..kernel.run.stamps import Sampler
from .kept_format import rows_in_strings

# It reads tables as kernel/look/query_tables.py does, and a test holds the two together.
RUN_QUERY = '''\
def _query(sql, db=None):
    """Show the result of DuckDB SQL over this notebook's tables. A pandas index is a column."""
    import re
    from decimal import Decimal

    import duckdb

    def from_pandas(column):
        """A column that DuckDB takes, and the SQL that reads it exactly."""
        kind, read = column.dtype.name, "{}"
        if kind.startswith(("period", "interval", "category")):
            column = column.astype("category")
            order = column.cat.categories
            if order.dtype.kind == "O" or not order.is_monotonic_increasing:
                column = column.cat.rename_categories(order.map(str).astype(object))
        elif kind == "object" and set(map(type, column.dropna())) <= {int, Decimal}:
            scale = max([0, *(-Decimal(n).as_tuple().exponent for n in column.dropna())])
            column = column.map(lambda n: f"{Decimal(n):f}", na_action="ignore").astype(object)
            read = f"{{}}::DECIMAL(38, {scale})" if scale else "{}::HUGEINT"
        elif kind.startswith("timedelta"):
            ticks = column.dt.as_unit("us").astype("int64").astype("Int64")
            column, read = ticks.mask(column.isna()), "to_microseconds({})"
        elif kind.startswith("Sparse"):
            column = column.sparse.to_dense()
        elif kind in ("float16", "float128"):
            column = column.astype(float)
        elif column.dtype.kind in "Oc" and kind != "object" and not kind.endswith("[pyarrow]"):
            column = column.map(str, na_action="ignore").astype(object).where(column.notna(), None)
        return column, read

    def from_polars(n, kind):
        import polars as pl

        if kind == pl.Enum:
            order = (each.replace("'", "'" * 2) for each in kind.categories)
            return pl.nth(n).cast(str), "{}::ENUM('" + "', '".join(order) + "')"
        if str(kind).endswith("Int128"):
            return pl.nth(n).cast(str), "{}::HUGEINT"
        return pl.nth(n), "{}"

    def parts_of(table, library):
        """The table for DuckDB, with each column's label, type and SQL."""
        if hasattr(table, "to_frame"):
            table = table.to_frame("value" if table.name in (None, "") else table.name)
        if library == "polars":
            labels, kinds = zip(*table.collect_schema().items(), strict=True)
            columns, reads = zip(*map(from_polars, range(len(kinds)), kinds), strict=True)
            return table.select(columns), labels, kinds, reads
        if library != "pandas":
            return table, table.schema.names, table.schema.types, ["{}"] * len(table.schema)
        labels, index = [*table.columns], table.index
        columns = [table.iloc[:, n] for n in range(len(labels))]
        if repr(index) != f"RangeIndex(start=0, stop={len(index)}, step=1)":
            for n, name in enumerate(index.names):
                name = name or (f"level_{n}" if index.nlevels > 1 else "index")
                is_taken = str(name).lower() in (str(label).lower() for label in table.columns)
                labels.append(f"{name}_index" if is_taken else name)
                columns.append(index.get_level_values(n).to_series())
        ready, reads = zip(*(from_pandas(c.reset_index(drop=True)) for c in columns), strict=True)
        table = type(ready[0].to_frame())(dict(enumerate(ready)))
        return table, labels, [column.dtype for column in columns], reads

    def view(name, table, labels, reads):
        parts = (label if isinstance(label, tuple) else [label] for label in labels)
        labels = ["_".join(filter(None, map(str, each))) for each in parts]
        folded, columns = [label.lower() for label in labels], []
        for n, (label, read) in enumerate(zip(labels, reads, strict=True)):
            if folded.count(folded[n]) > 1:
                label += f"_{folded[: n + 1].count(folded[n])}"
            label = (label or f"column_{n}").replace('"', '""')
            columns.append(read.replace("{}", f"#{n + 1}", 1) + f' AS "{label}"')
        db.register(f"_{name}", table)
        db.execute(f'CREATE TEMP VIEW "{name}" AS SELECT {", ".join(columns)} FROM "_{name}"')

    words, zones = set(re.findall(r"\\w+", sql)), []
    with db or duckdb.connect(config={"threads": 1}) as db:
        db.execute("SET pandas_analyze_sample = 1000000000")  # types come from all values
        sheets = {name.lower() for (name,) in db.sql("SHOW TABLES").fetchall()}
        wanted = {word.lower() for word in words} - sheets
        for name in sorted(globals(), key=lambda name: name not in words):  # SQL ignores case
            table = globals()[name]
            kinds = r"(pandas|polars|pyarrow|duckdb).*(Frame|Series|Table|Batch|Dataset|Relation)'"
            if name.lower() in wanted and (found := re.search(kinds, str(type(table)))):
                wanted.remove(name.lower())
                table = table.to_arrow_table() if found[1] == "duckdb" else table
                table, labels, kinds, reads = parts_of(table, found[1])
                view(name, table, labels, reads)
                for label, kind in zip(labels, kinds, strict=True):
                    if zone := getattr(kind, "tz", None) or getattr(kind, "time_zone", None):
                        zones.append((str(label).lower() not in sql.lower(), len(zones), str(zone)))
        db.execute("SET TimeZone = ?", [min(zones)[2] if zones else "UTC"])
        db.sql(sql).show(max_rows=50, max_width=200)'''


RUN_QUERY_ON = '''\
def _query_on(source, sql):
    """Show the first rows that SQL gives on a database. A transaction that it begins is ended."""
    if hasattr(source, "raw_connection"):  # a SQLAlchemy engine
        with source.connect() as connection:
            return _query_on(connection, sql)
    if callable(getattr(source, "in_transaction", None)):  # its connection or session
        was_idle = not source.in_transaction()
        connection = source.connection() if hasattr(source, "get_bind") else source
        result = connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
        names = list(result.keys())
    else:
        was_idle = hasattr(source, "info") and source.info.transaction_status == 0  # psycopg
        result = source if hasattr(source, "sql") else source.cursor()  # DuckDB's is a copy
        result.execute(sql)
        names = [column[0] for column in result.description]
    for row in [names, *result.fetchmany(50)]:
        print(*(row.values() if isinstance(row, dict) else row), sep=" | ")
    if result is not source:
        result.close()
    if was_idle:
        source.rollback()'''


class QueryCode(NamedTuple):
    functions: tuple[str, ...]  # the source of each one that `code` calls
    code: str


def query_code(query: KeptQuery) -> QueryCode:
    """Write a query as code. Its files are read, to write down how. Raises `LookError`."""

    if query.source and not is_workbook(query.source):
        return QueryCode((RUN_QUERY_ON,), _on_database(query))
    files = file_code(query.sql, query.source)
    if not files.setup:
        return QueryCode((RUN_QUERY,), f"_query({sql_string(query.sql)})")
    opening = 'import duckdb\ndb = duckdb.connect(config={"threads": 1})'
    code = _in_a_function(opening, files.setup, f"_query({sql_string(files.sql)}, db)")
    return QueryCode((RUN_QUERY, *files.helpers), code)


def _on_database(query: KeptQuery) -> str:

    sql, source = sql_string(query.sql), query.source
    if not os.path.isfile(source):
        try:
            read_place(source)  # so that it is a name, and no other code
            return f"_query_on({ast.unparse(ast.parse(source))}, {sql})"
        except (LookError, SyntaxError):
            raise LookError(f"there is no file {source}.") from None
    if Sampler().is_duckdb(source):
        opening = f"import duckdb\ndb = duckdb.connect({source!r}, read_only=True)"
    else:
        address = f"file:{quote(source)}?mode=ro"
        opening = f"import sqlite3\ndb = sqlite3.connect({address!r}, uri=True)"
    return _in_a_function(opening, f"_query_on(db, {sql})", "db.close()")


def _in_a_function(*statements: str) -> str:
    """Wrap statements in a function, so that they set none of the notebook's names."""
    code = "\n".join(statements)
    in_strings = rows_in_strings(code)
    lines = (n if row in in_strings else f"    {n}" for row, n in enumerate(code.split("\n")))
    return "\n".join(["def _query_files():", *lines, "", "", "_query_files()"])


def sql_string(sql: str) -> str:
    """Write a Python string, with the SQL as it stands wherever a string can hold it so."""
    is_plain = all(line.isprintable() for line in sql.split("\n"))
    if not is_plain or '"""' in sql or "\\" in sql:
        return repr(sql)
    return f'"""\n{sql}\n"""'
