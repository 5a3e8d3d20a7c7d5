"""Naming a connection's database, and keeping its password out of what a look sends."""

import os
import re
from contextlib import suppress
from typing import Any

from ....core.text import MASK, Mask
from ....introspection.connections import IN_MEMORY, databases_of, engine_of, is_alchemy, is_psycopg
from ....introspection.objects import derives_from
from ...folder import file_source
from .sqlite import require_idle

_PRODUCTS = {"postgresql": "PostgreSQL", "sqlite": "SQLite", "duckdb": "DuckDB"}
_LOGINS = ("psycopg.ConnectionInfo", "psycopg2.extensions.ConnectionInfo")
_SECRET_OPTION = re.compile(r"pass|pwd|token|secret|odbc_connect", re.IGNORECASE)


def title_of(connection: Any) -> str:
    """Name its kind and its databases, as in "PostgreSQL shop on 10.0.0.5"."""
    product, places = "a database", []
    with suppress(Exception):  # it may be busy, or a session that is bound to nothing
        product = _product(connection)
        if derives_from(type(connection), "sqlite3.Connection"):
            require_idle(connection)
        places = [_place(database) for database in databases_of(connection)]
    return f"{_PRODUCTS.get(product, product)} {', '.join(dict.fromkeys(places))}".strip()


def _product(connection: Any) -> str:
    if is_alchemy(connection):
        return str(engine_of(connection).name)
    if is_psycopg(connection):
        return "postgresql"
    return "sqlite" if derives_from(type(connection), "sqlite3.Connection") else "duckdb"


def _place(database: str) -> str:
    if database == IN_MEMORY:
        return "in memory"
    if os.path.isabs(database):
        return file_source(database)
    if "://" not in database:  # what DuckDB has attached may be named by its login
        return "attached"
    host, _, name = (
        database.partition("://")[2].rpartition("@")[2].partition("?")[0].rpartition("/")
    )
    return f"{name} on {host or 'this machine'}".strip()


def is_address(value: object) -> bool:
    return derives_from(type(value), "sqlalchemy.URL", *_LOGINS)


def hiding_passwords(value: Any, shortest: int = 1) -> Mask:
    """Make a mask for the passwords of a connection, or of a library's object for an address."""
    passwords = sorted((each for each in _passwords(value) if len(each) >= shortest), key=len)
    if not passwords:
        return str
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, reversed(passwords)))})(?!\w)")
    return lambda text: pattern.sub(MASK, text)


def _passwords(value: Any) -> list[str]:
    with suppress(Exception):
        if is_psycopg(value):
            value = value.info
        elif is_alchemy(value):
            value = engine_of(value).url
        if is_address(value):
            query = getattr(value, "query", {})
            options = [str(text) for key, text in query.items() if _SECRET_OPTION.search(key)]
            # With an @ in a password, its end is taken for the start of the host's name.
            return [str(value.password or ""), (value.host or "").rpartition("@")[0], *options]
    return []
