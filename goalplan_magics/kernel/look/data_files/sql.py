"""Finding the files that a statement names, and writing names and values into DuckDB's SQL.

DuckDB is opened to the files that are found here alone, so one that is missed is refused.
"""

import ast
import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ....core.look import LookError
from ....tables.sql import quoted
from ..files import allowed_path

MOST_FILES = 10_000

_KINDS = {
    "csv": "csv", "tsv": "csv", "tab": "csv", "psv": "csv", "parquet": "parquet", "pq": "parquet",
    "json": "json", "jsonl": "json", "ndjson": "json",
}  # fmt: skip
_READERS = {
    "read_csv": "csv", "read_csv_auto": "csv", "read_parquet": "parquet", "parquet_scan": "parquet",
    "read_json": "json", "read_json_auto": "json", "read_ndjson": "json",
    "read_ndjson_auto": "json", "read_xlsx": "sheet",
}  # fmt: skip
_BEFORE_A_TABLE = {"FROM", "JOIN", "DESCRIBE", "DESC", "SUMMARIZE", "PIVOT", "UNPIVOT"}
_AFTER_TABLES = {"SELECT", "WHERE", "GROUP", "HAVING", "ORDER", "QUALIFY", "VALUES", "WINDOW"}
_WITH_OWN_FROM = {"EXTRACT", "SUBSTRING", "TRIM", "OVERLAY"}
_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


@dataclass(frozen=True)
class Reference:
    """The files that stand in one table's place in a statement."""

    patterns: tuple[str, ...]  # paths, folders or globs
    kind: str = ""  # csv, parquet, json or sheet. Empty where the files' suffix decides
    options: Mapping[str, Any] = field(default_factory=dict)
    span: tuple[int, int] = (0, 0)  # in the statement

    @property
    def key(self) -> str:
        """A key that is equal for two references to one table."""
        return repr((self.patterns, self.kind, self.options))


def is_workbook(path: str) -> bool:
    return path.lower().endswith(_SUFFIXES)


def kind_of(path: str) -> str:
    """Tell by its suffix how a file is read. Empty for what is no data file."""
    if is_workbook(path):
        return "sheet"
    return _KINDS.get(os.path.splitext(path.lower().removesuffix(".gz"))[1][1:], "")


def references_in(sql: str) -> list[Reference]:
    """Find each `'a.csv'` in a table's place, and each call of a reader. No file is opened."""
    tokens, found = _tokens(sql), list[Reference]()
    for at in _table_places(tokens):
        token = tokens[at]
        if _word(token).lower() in _READERS and [*map(_word, tokens[at + 1 : at + 2])] == ["("]:
            found.append(_reader_call(tokens[at:]))
        elif _names_files(token):
            found.append(Reference((token.text,), span=(token.start, token.end + 1)))
    for reference in found:
        for pattern in reference.patterns:
            if "://" in pattern:
                raise LookError("query reads no URL, only files under the kernel's folder.")
            allowed_path(pattern)
    return found


def table_names_in(sql: str) -> set[str]:
    """List in lower case what stands in a table's place."""
    tokens = _tokens(sql)
    return {tokens[at].text.lower() for at in _table_places(tokens)}


def replaced(sql: str, references: Sequence[Reference], names: Sequence[str]) -> str:
    """Put a name in the place of each reference."""
    for reference, name in reversed(list(zip(references, names, strict=True))):
        sql = f"{sql[: reference.span[0]]} {name} {sql[reference.span[1] :]}"
    return sql


def as_glob(pattern: str) -> str:
    """Write a pattern for Python's `glob`. A folder stands for its Parquet files."""
    path = os.path.relpath(os.path.expanduser(pattern))
    if os.path.isdir(path):
        return os.path.join(glob.escape(path), "**", "*.parquet")
    return glob.escape(path) if os.path.exists(path) else path


def paths_of(reference: Reference) -> list[str]:
    """List a reference's files, each allowed, relative to the kernel's folder."""
    paths = list[str]()
    for pattern in reference.patterns:
        found = sorted(glob.glob(as_glob(pattern), recursive=True))
        if len(paths) + len(found) > MOST_FILES:
            raise LookError(f"a table has at most {MOST_FILES:,} files. Name fewer.")
        # Excel keeps a `~$` file beside each workbook that is open.
        found = [p for p in found if allowed_path(p).is_file() and "~$" not in os.path.basename(p)]
        if not found:
            raise LookError(f"there is no file {pattern}. read_file lists a folder.")
        paths += found
    return paths


def _tokens(sql: str) -> list[Any]:
    """Split SQL into tokens. sqlglot's parser is not used, as it lacks some of DuckDB's syntax."""
    import sqlglot

    try:
        return sqlglot.tokenize(sql, read="duckdb")
    except sqlglot.errors.TokenError:  # DuckDB will say what is wrong
        return []


def _is_quoted(token: Any) -> bool:
    return str(token.token_type.name).endswith(("IDENTIFIER", "STRING"))


def _word(token: Any) -> str:
    return "" if _is_quoted(token) else token.text.upper().partition(" ")[0]


def _names_files(token: Any) -> bool:
    """Whether a token is a path. In double quotes it may be a sheet's name, with no slash."""
    has_suffix = token.token_type.name == "STRING" and re.search(r"\.[a-z]{2,4}$", token.text)
    is_like_path = has_suffix or kind_of(token.text) or set(token.text) & set("/*")
    return _is_quoted(token) and bool(is_like_path)


def _table_places(tokens: Sequence[Any]) -> Iterator[int]:
    """Yield the position of each token that starts a table."""
    clauses, before, is_next = [""], "", False  # a clause for each open bracket
    for at, word in enumerate(map(_word, tokens)):
        if is_next:
            yield at
        if word in ("(", "[", "{"):
            call = before if before in _WITH_OWN_FROM else ""
            clauses.append("FROM" if is_next else call)
        elif word in (")", "]", "}") and len(clauses) > 1:
            clauses.pop()
        elif word in _AFTER_TABLES:
            clauses[-1] = word
        is_other_from = before == "DISTINCT" or clauses[-1] in {"ORDER", *_WITH_OWN_FROM}
        starts = word in _BEFORE_A_TABLE and not is_other_from
        if starts:
            clauses[-1] = "FROM"
        is_next = starts or (word == "(" and is_next) or (word == "," and clauses[-1] == "FROM")
        before = word


def _reader_call(tokens: Sequence[Any]) -> Reference:
    """Read `read_csv('a.csv', header=true)` as the Python that it nearly is."""
    name, parts = tokens[0].text.lower(), list[str]()
    for token in tokens:
        word = _word(token)
        spelt = {"TRUE": "True", "FALSE": "False", ":=": "=", "=>": "="}.get(word, token.text)
        parts.append(repr(token.text) if _is_quoted(token) else spelt)
        if word == ")":
            break
    try:
        call: Any = ast.parse(" ".join(parts), mode="eval").body
        (paths,) = map(ast.literal_eval, call.args)
        options = {each.arg.lower(): _option(each.value) for each in call.keywords}
    except (SyntaxError, ValueError, AttributeError):
        paths = None
    patterns = tuple(paths) if isinstance(paths, list) else (paths,)
    if not patterns or not all(isinstance(pattern, str) for pattern in patterns):
        raise LookError(f"{name}() takes a path or a list of paths, and options, all as literals.")
    return Reference(patterns, _READERS[name], options, (tokens[0].start, token.end + 1))


def _option(node: Any) -> object:
    if isinstance(node, ast.Dict):
        return dict(zip(map(_option, node.keys), map(_option, node.values), strict=True))
    return node.id if isinstance(node, ast.Name) else ast.literal_eval(node)


# Writing SQL


def identifier(name: str) -> str:
    return quoted(name, '"')


def literal(value: object) -> str:
    """Write a value as SQL. A bound parameter would make DuckDB import pandas."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, bool | int):
        return str(value).lower()
    return quoted(str(value), "'")


def reader_call(function: str, variable: str, arguments: Mapping[str, object]) -> str:
    """Call one of DuckDB's readers on the paths that a DuckDB variable holds."""
    named = (f"{name}={literal(value)}" for name, value in arguments.items())
    return f"{function}({', '.join([f'getvariable({literal(variable)})', *named])})"
