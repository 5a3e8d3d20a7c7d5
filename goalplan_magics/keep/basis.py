"""The basis of a kept answer or verdict: digests that tell when it is out of date.

Values decide: those of the variables that the code read or set, and of the files that it named.
Printed text counts only where it may show something else. See docs/keeping.md.
"""

import ast
import builtins
import os
import re
import types
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from ..analysis.effects import effects, run_with
from ..analysis.outside import COMPUTING
from ..analysis.reach import BY_STRING
from ..analysis.source import NameFlow, called_name, identifiers, magic_of, statements_in
from ..analysis.values import (
    Namespace,
    functions_in,
    is_imported,
    is_notebooks,
    is_variable,
    reached,
)
from ..core.answers import NO_BASIS, AnswerRecord, Recheck
from ..core.look import QueryResult
from ..core.work import Basis, Piece
from ..introspection.objects import home_of
from ..kernel.folder import file_source, is_file_source
from ..variables.budgets import IsStopped
from ..variables.digests import digest, file_digest
from .kept_format import in_mid_cell

# What differs between runs on the same data: an address, %time, and the head of a fit's summary.
_VARIES = re.compile(
    r"(?m) at 0x[0-9a-fA-F]+|^(?:CPU times|Wall time): .*"
    r"|\b(?:Date|Time): +(?:\w{3}, \d\d \w{3} \d{4}|[\d-]{10} \d\d:\d\d|\d\d:\d\d:\d\d)"
)
_IN_BRACES = re.compile(r"(?<=\{)[^{}]*(?=\})")
_ORDER_BY = re.compile(r"(?i)\border\s+by\b")
_DIGITS = 8
_IF_AT_ALL = "+"  # marks a text that a rerun need not show again
_CLOCK_TICK = 0.01  # a file's time may lag this far behind the clock
_LONGEST_PATH = 500
_LONGEST_CODE = 10_000
_MOST_PATHS = 1_000


class Results:
    """What some code that has just run read, set and showed."""

    def __init__(
        self,
        pieces: Sequence[Piece],
        namespace: Namespace,
        records: Sequence[AnswerRecord],
        is_stopped: IsStopped = bool,
    ) -> None:
        """`records` are those of its runs, oldest first. The last one gets each new digest."""
        pieces = [replace(piece, code=in_mid_cell(piece.code)) for piece in pieces]  # as it is kept
        self._pieces, self._namespace = pieces, namespace
        self._records, self._digests, self._is_stopped = records, records[-1].digests, is_stopped
        self._statements = _statements_of(pieces, namespace)
        self._needed = _inputs_of(self._statements, pieces, namespace)
        self._inputs = set(filter(self._is_data, self._needed))
        # What a query read stands for the rows of its result that were not fetched.
        queries = (asked for record in records for asked in record.queries)
        self._inputs.update(source for asked in queries for source in asked.result.cut_from)
        changed = {
            name for statement in self._statements for name in statement.changes
        } - _timers_of(self._statements)
        self._names = self._inputs.union(
            name for name in changed if self._is_data(name) and not callable(namespace[name])
        )

    def basis(self, checks: Sequence[str]) -> Basis:
        """Digest the results. A file that these runs may have written is left out."""
        records, files = (
            self._records,
            {file for statement in self._statements for file in statement.files},
        )
        named = {file for file in files if _written_at(file) < records[0].began - _CLOCK_TICK}
        for statement in _statements_of(list(map(Piece, checks)), self._namespace):
            named.update(
                filter(self._is_data, statement.reads - self._names), statement.files - files
            )
        sources = tuple(dict.fromkeys(source for record in records for source in record.sources))
        names = sorted({*self._names, *named, *sources})
        skipped = tuple(name for name in names if self._digest(name) is None)
        digested = [name for name in names if name not in skipped]
        showing = self._showing(digested)
        # The text of a piece is not known apart from that of its statements that ran only once.
        mixed = [text for record in records for text in record.beside_once] if showing else []
        printed = [_text_digest(piece.shown) for piece in showing if piece.shown or not mixed]
        printed += [_text_digest(text) + _IF_AT_ALL for text in mixed]
        return Basis(
            self._values(digested),
            self._code(),
            tuple(printed),
            skipped,
            tuple(sorted(named)),
            sources,
        )

    def compare(self, basis: Basis) -> Recheck:
        """Compare the results with those that `basis` was taken from."""
        if not basis.values:
            return NO_BASIS
        names = sorted({*self._names, *basis.named, *basis.sources}.difference(basis.skipped))
        if lost := tuple(name for name in names if self._digest(name) is None):
            return Recheck("not checked", lost)
        if self._values(names) != basis.values:
            return Recheck("changed")
        if self._code() != basis.code:  # it may now show other things of the same values
            return NO_BASIS
        due = {each for each in basis.printed if not each.endswith(_IF_AT_ALL)}
        if due and due - {_text_digest(piece.shown) for piece in self._pieces if piece.code}:
            return Recheck("changed")
        showing, looked_at = self._showing(names), {*basis.sources, *basis.named}
        unchecked = tuple(n for n in basis.skipped if n in self._inputs or n in looked_at)
        if any(piece.has_figure for piece in showing):
            return Recheck("not checked", unchecked or ("what its figures show",))
        texts = {_text_digest(piece.shown) for piece in showing if piece.shown}
        if texts - {each.removesuffix(_IF_AT_ALL) for each in basis.printed}:
            return Recheck("not checked", unchecked or ("what it printed",))
        is_told = texts and looked_at.isdisjoint(unchecked)
        return Recheck("same" if is_told or not unchecked else "not checked", unchecked)

    def _is_data(self, name: str) -> bool:
        """Whether a name holds data: it is no import, nor the `_` that IPython rebinds."""
        return bool(name.strip("_")) and is_variable(name, self._namespace)

    def _showing(self, digested: Sequence[str]) -> list[Piece]:
        """List the pieces whose printed text counts."""
        found = _pieces_beyond_values(self._statements, self._needed, set(digested))
        for position, piece in enumerate(self._pieces):
            if piece.warning and piece.warning.kind == "unseeded":  # of the code above
                found.add(position - 1)
        return [piece for n, piece in enumerate(self._pieces) if n in found and piece.code]

    def _digest(self, name: str) -> str | None:
        if name not in self._digests:
            self._digests[name] = self._read(name)
        return self._digests[name]

    def _read(self, name: str) -> str | None:
        """Digest a variable, a file or a folder's listing. None if that cannot be done."""
        if not is_file_source(name):
            if name not in self._namespace:
                return "absent"
            return digest(_wherever_the_project_is(self._namespace[name]), self._is_stopped)
        path = Path(os.path.expanduser(name))
        if os.path.isdir(path):
            with suppress(OSError):
                return digest({each.name for each in path.iterdir() if each.name[0] != "."})
        return file_digest(path, self._is_stopped) if os.path.exists(path) else "absent"

    def _values(self, names: Sequence[str]) -> str:
        return _short([(name, self._digest(name)) for name in names])

    def _code(self) -> str:
        nodes = (node for piece in self._pieces for node in statements_in(piece.code))
        return _short([word for node in nodes for word in _words_in(node)])


def result_digest(sql: str, result: QueryResult) -> str:
    """Digest a query's result. The order of its rows counts only if the query asks for one."""
    names, rows = result.values[:1], list(map(repr, result.values[1:]))
    return _short([names, rows if _ORDER_BY.search(sql) else sorted(rows), bool(result.cut_from)])


def _short(value: object) -> str:
    return (digest(value) or "")[:_DIGITS]


def _text_digest(shown: str) -> str:
    """Digest printed text, less what differs between runs, such as the order of a set."""
    text = _IN_BRACES.sub(lambda items: str(sorted(items[0].split(", "))), _VARIES.sub("", shown))
    return _short(text.strip())


def _words_in(statement: ast.stmt) -> Iterator[str]:
    """Yield what a statement says, in a form that no formatter or version of Python changes."""
    for node in ast.walk(statement):
        match node:
            case ast.Constant(value):
                yield from str(value).split()
            case ast.Name(word) | ast.Attribute(_, word) | ast.keyword(str(word)):
                yield word
            case ast.operator() | ast.cmpop() | ast.boolop() | ast.unaryop():
                yield type(node).__name__


def _wherever_the_project_is(value: object) -> object:
    """Take an absolute path by its place in the project, as another checkout has another root."""
    return file_source(str(value)) if _may_be_path(value) and os.path.isabs(str(value)) else value


def _may_be_path(value: object) -> bool:
    return issubclass(type(value), PurePath) or (type(value) is str and len(value) < _LONGEST_PATH)


def _written_at(file: str) -> float:
    with suppress(OSError):
        return os.path.getmtime(os.path.expanduser(file))
    return 0


# Where the results of each statement come from, and whether their values tell all of that.


# The calls by which a library that otherwise only computes gets data, and IPython a program's.
_READS = re.compile(
    r"read|scan_|load(?!s)|fetch|open$|.*from(?:txt|file)$|r?glob$|iterdir$|system$|getoutput$"
)
_CLOCKS = {"time", "timeit"}  # as modules and as magics
_TAKES_CODE = BY_STRING - {"get_ipython"} | {"query", "sql"}


@dataclass(frozen=True)
class _Statement:
    """A top-level statement of the code, and where its results come from."""

    piece: int  # the position of its piece
    reads: frozenset[str]  # with what the notebook's functions among them read
    changes: frozenset[str]
    files: frozenset[str]  # that it names, and that exist
    reads_files: bool
    reaches_further: bool  # to something else outside the kernel, or to a variable by a string
    may_show: bool  # it does more than assign
    reads_clock: bool


def _statements_of(pieces: Sequence[Piece], namespace: Namespace) -> list[_Statement]:
    """Read code that has run, by what its names hold now."""
    return [
        _read_statement(position, node, namespace)
        for position, piece in enumerate(pieces)
        for node in statements_in(piece.code)
        if not isinstance(node, ast.Import | ast.ImportFrom)
    ]


def _inputs_of(
    statements: Sequence[_Statement], pieces: Sequence[Piece], namespace: Namespace
) -> set[str]:
    """Name the variables that the code got from the cells above."""
    flow = NameFlow(*(node for piece in pieces for node in statements_in(piece.code)))
    read = {name for statement in statements for name in statement.reads if name in namespace}
    return (read - flow.bound) | (flow.bound & flow.needed)


def _timers_of(statements: Sequence[_Statement]) -> set[str]:
    """Name the variables that hold nothing but readings of the clock, as `t0` and `elapsed` do."""
    timers = set[str]()
    for statement in statements:
        if (
            (statement.reads_clock or statement.reads)
            and statement.reads <= timers
            and not statement.reaches_further
        ):
            timers |= statement.changes
        else:
            timers -= statement.changes
    return timers


def _pieces_beyond_values(
    statements: Sequence[_Statement], inputs: Collection[str], digested: Collection[str]
) -> set[int]:
    """Find the pieces that may show something which no digest covers.

    That is what comes from a variable with no digest, from outside the kernel other than from a
    digested file, or from a value that the code has since overwritten.
    """
    last_change = {name: statement for statement in statements for name in statement.changes}
    unknown = {name for name in inputs if name not in digested or name in last_change}
    found = set()
    for statement in statements:
        has_unknown_file = statement.reads_files and not statement.files.issubset(digested)
        if statement.reads & unknown or statement.reaches_further or has_unknown_file:
            unknown |= statement.changes
            if statement.may_show:
                found.add(statement.piece)
        unknown -= {
            name
            for name in statement.changes
            if last_change[name] is statement and name in digested
        }
    return found


def _read_statement(piece: int, node: ast.stmt, namespace: Namespace) -> _Statement:
    nodes, flow = list(run_with(node)), NameFlow(node)
    needed = set() if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) else flow.needed
    reads = reached(needed, namespace)
    values = [namespace[name] for name in reads]
    functions = (each for value in values for each in functions_in(value))
    codes = [function.__code__ for function in functions if is_notebooks(function, namespace)]
    called, texts = _calls_and_constants(nodes, codes)
    texts += values
    files = frozenset(_files_among(texts))
    readings = [name for name in called if _READS.match(name)]
    in_strings = _names_in_strings(texts, takes_code=not _TAKES_CODE.isdisjoint([*called, *needed]))
    deleted = needed - namespace.keys() - vars(builtins).keys()
    found = effects("", nodes, namespace)
    return _Statement(
        piece,
        reads=frozenset(deleted | _variables(reads, namespace)),
        # A call that we know nothing of is said to change all that it is given.
        changes=frozenset(flow.bound if found.calls_unknown else flow.bound | found.alters),
        files=files,
        reads_files=bool(readings),
        reaches_further=len(readings) > len(files)
        or bool(_variables(in_strings - reads, namespace))
        or any(magic[0] not in _CLOCKS for magic in map(magic_of, nodes) if magic)
        or any(_is_foreign(value, namespace) for value in values),
        may_show=bool(codes) or not isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign),
        reads_clock=not files and any(home_of(value)[0] in _CLOCKS for value in values),
    )


def _variables(names: set[str], namespace: Namespace) -> set[str]:
    return {name for name in names if is_variable(name, namespace)}


def _calls_and_constants(
    nodes: Sequence[ast.AST], codes: Sequence[types.CodeType]
) -> tuple[list[str], list[object]]:
    """List what may be called, and the constants, here and in the notebook's functions."""
    called = [called_name(node) for node in nodes if isinstance(node, ast.Call)]
    children = (child for node in nodes for child in ast.iter_child_nodes(node))
    constants: list[object] = [each.value for each in children if isinstance(each, ast.Constant)]
    for code in _with_inner(codes):
        called += code.co_names
        constants += code.co_consts
    for text in (" ".join(magic[1:]) for magic in map(magic_of, nodes) if magic):
        called += re.findall(r"(\w+)\(", text)
        constants += re.findall(r"""[^\s'"]+""", text)
    return called, constants


def _names_in_strings(values: Sequence[object], *, takes_code: bool) -> set[str]:
    """Find the names in each string that is run as code, or that is a formula."""
    texts = (value for value in values if type(value) is str and len(value) < _LONGEST_CODE)
    return {name for text in texts if takes_code or "~" in text for name in identifiers(text)}


def _with_inner(codes: Sequence[object]) -> Iterator[types.CodeType]:
    for code in codes:
        if isinstance(code, types.CodeType):
            yield code
            yield from _with_inner(code.co_consts)


def _is_foreign(value: object, namespace: Namespace) -> bool:
    """Whether it is from a library that may do more than compute, or from the user's own module."""
    package = home_of(value)[0].lstrip("_")
    is_known = package in COMPUTING or package in _CLOCKS or package in ("IPython", "ipykernel")
    return not is_known and is_imported(value, namespace)


def _files_among(values: Sequence[Any]) -> Iterator[str]:
    for value in values:
        paths = value[:_MOST_PATHS] if type(value) is list or type(value) is tuple else [value]
        for path in paths:
            if not (_may_be_path(path) and os.path.isfile(os.path.expanduser(path))):
                break  # so a list of words costs one look at the disk
            yield file_source(path)
