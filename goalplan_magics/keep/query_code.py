"""A kept query as Python that runs without this package."""

import ast
import os
from typing import NamedTuple
from urllib.parse import quote

from ..core.look import LookError
from ..core.work import KeptQuery
from .cell_code import rows_in_strings

# It names tables and columns as kernel/look/query.py does, and a test holds the two together.
RUN_QUERY = '''\
def _query(sql, db=None):
    """Show the result of DuckDB SQL over this notebook's tables. A pandas index is a column."""
    import re

    import duckdb

    words, zones = set(re.findall(r"\\w+", sql)), set()
    with db or duckdb.connect(config={"threads": 1}) as db:
        for name in sorted(globals(), key=words.__contains__):  # SQL ignores case
            table = globals()[name]
            library = type(table).__module__.partition(".")[0]
            is_table = library in ("pandas", "polars", "pyarrow") and hasattr(table, "shape")
            if not (is_table and name.lower() in map(str.lower, words)):
                continue
            if hasattr(table, "to_frame"):
                table = table.to_frame("value" if table.name in (None, "") else table.name)
            if library == "pandas":
                is_numbered = table.index.names == [None] and hasattr(table.index, "step")
                if not (is_numbered and (table.index.start, table.index.step) == (0, 1)):
                    levels, table = table.index.nlevels, table.reset_index(allow_duplicates=True)
                    table = table.iloc[:, [*range(levels, table.shape[1]), *range(levels)]]
                parts = (label if isinstance(label, tuple) else [label] for label in table.columns)
                table = table.set_axis(["_".join(filter(None, map(str, p))) for p in parts], axis=1)
                for label, kind in table.dtypes.items():
                    if kind.name == "category":
                        table[label] = table[label].cat.rename_categories(str)
                    elif kind.name.startswith(("period", "interval", "str")):
                        table[label] = table[label].astype("string")
            for kind in table.schema.types if library == "pyarrow" else table.dtypes:
                zones.add(getattr(kind, "tz", None) or getattr(kind, "time_zone", None))
            db.register(name, table)
        zones = {str(zone) for zone in zones if zone}
        db.execute("SET TimeZone = ?", [zones.pop() if len(zones) == 1 else "UTC"])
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
    from ..kernel.look.file_code import file_code
    from ..kernel.look.workbooks import is_workbook

    if query.source and not is_workbook(query.source):
        return QueryCode((RUN_QUERY_ON,), _on_database(query))
    files = file_code(query.sql, query.source)
    if not files.setup:
        return QueryCode((RUN_QUERY,), f"_query({sql_string(query.sql)})")
    opening = 'import duckdb\ndb = duckdb.connect(config={"threads": 1})'
    code = _in_a_function(opening, files.setup, f"_query({sql_string(files.sql)}, db)")
    return QueryCode((RUN_QUERY, *files.helpers), code)


def _on_database(query: KeptQuery) -> str:
    from ..kernel.look.places import read_place
    from ..kernel.run.stamps import Sampler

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
    """Wrap them, so that they set none of the notebook's names."""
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
