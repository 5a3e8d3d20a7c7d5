"""The kernel's tables, as embedded DuckDB is given them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ...analysis.tables import adapter_of
from ...analysis.tables.adapter import SqlTable
from ...core.look import LookError
from ...core.text import one_line


def tables_named(sql: str, variables: Mapping[str, Any]) -> dict[str, SqlTable]:
    """SQL ignores case, so of `df` and `DF` the one that is spelt as in the query is taken."""
    words, found = set(re.findall(r"\w+", sql)), dict[str, str]()
    folded = {word.lower() for word in words}
    for name in sorted(variables, key=words.__contains__):
        if name.lower() in folded and adapter_of(variables[name]):
            if found.get(name.lower()) in words:
                raise LookError(f"SQL cannot tell {name} from {found[name.lower()]}. Use one.")
            found[name.lower()] = name
    return {n: a.for_sql(variables[n]) for n in found.values() if (a := adapter_of(variables[n]))}


def register_tables(connection: Any, tables: Mapping[str, SqlTable]) -> Iterator[str]:
    """Yields what the model has to know to read the result."""
    import duckdb

    zones, zone = {zone for table in tables.values() for zone in table.zones}, "UTC"
    for wanted in ["UTC", *zones] if len(zones) == 1 else ["UTC"]:
        with suppress(duckdb.Error):  # a zone that DuckDB does not know
            connection.execute("SET TimeZone = '{}'".format(wanted.replace("'", "")))
            zone = wanted
    if zones - {zone}:
        yield f"(Times with a zone are in {zone} here.)"
    for name, table in tables.items():
        connection.register(name, table.source)
        if table.as_text:
            yield f"(Read as text in {name}: {one_line(', '.join(table.as_text), 300)}.)"
