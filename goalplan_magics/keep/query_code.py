"""A kept query as Python that runs without this package."""

# It names tables and columns as kernel/look/query.py does, and a test holds the two together.
RUN_QUERY = '''\
def _query(sql):
    """Show the result of DuckDB SQL over this notebook's tables. A pandas index is a column."""
    import re

    import duckdb

    words, zones = set(re.findall(r"\\w+", sql)), set()
    with duckdb.connect(config={"threads": 1}) as db:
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


def query_call(sql: str) -> str:
    """Write the call, with the SQL as it stands wherever a string can hold it so."""
    is_plain = all(line.isprintable() for line in sql.split("\n"))
    if not is_plain or '"""' in sql or "\\" in sql:
        return f"_query({sql!r})"
    return f'_query("""\n{sql}\n""")'
