"""The digests that tell when a kept answer or verdict is out of date. See docs/keeping.md."""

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
from ..analysis.values import Namespace, functions_in, is_imported, is_notebooks, reached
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


class Results:
    """What some code, which has just run, read, set and showed."""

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
        self._steps = steps_of(pieces, namespace)
        self._needed = inputs_of(self._steps, pieces, namespace)
        self._inputs = set(filter(self._is_data, self._needed))
        # What a query read stands for the rows of its result that were not fetched.
        queries = (asked for record in records for asked in record.queries)
        self._inputs.update(source for asked in queries for source in asked.result.cut_from)
        changed = {name for step in self._steps for name in step.changes} - timers_of(self._steps)
        self._names = self._inputs.union(
            name for name in changed if self._is_data(name) and not callable(namespace[name])
        )

    def basis(self, checks: Sequence[str]) -> Basis:
        """Digest them. A file that these runs may have written is a product, and no source."""
        records, files = self._records, {file for step in self._steps for file in step.files}
        named = {file for file in files if _written_at(file) < records[0].began - _CLOCK_TICK}
        for step in steps_of(list(map(Piece, checks)), self._namespace):
            named.update(filter(self._is_data, step.reads - self._names), step.files - files)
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
        """Compare them with those that `basis` was taken from."""
        if not basis.values:
            return NO_BASIS
        names = sorted({*self._names, *basis.named, *basis.sources}.difference(basis.skipped))
        if lost := tuple(name for name in names if self._digest(name) is None):
            return Recheck("not checked", lost)
        if self._values(names) != basis.values:
            return Recheck("changed")
        if self._code() != basis.code:  # it may now show other things of the same values
            return NO_BASIS
        shown = {
            _text_digest(piece.shown) for piece in self._pieces if piece.code and basis.printed
        }
        if any(each not in shown and not each.endswith(_IF_AT_ALL) for each in basis.printed):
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
        """IPython rebinds `_` by itself."""
        namespace = self._namespace
        is_variable = name in namespace and bool(name.strip("_"))
        return is_variable and not is_imported(namespace[name], namespace)

    def _showing(self, digested: Sequence[str]) -> list[Piece]:
        """List the pieces whose printed text counts."""
        found = pieces_beyond_values(self._steps, self._needed, set(digested))
        for position, piece in enumerate(self._pieces):
            if piece.warning and piece.warning.kind == "unseeded":  # of the code above
                found.add(position - 1)
        return [piece for n, piece in enumerate(self._pieces) if n in found and piece.code]

    def _digest(self, name: str) -> str | None:
        if name not in self._digests:
            self._digests[name] = self._read(name)
        return self._digests[name]

    def _read(self, name: str) -> str | None:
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
    """A set prints its items in another order in each kernel."""
    text = _IN_BRACES.sub(lambda items: str(sorted(items[0].split(", "))), _VARIES.sub("", shown))
    return _short(text.strip())


def _words_in(statement: ast.stmt) -> Iterator[str]:
    """Yield what it says, in a form that no formatter and no version of Python changes."""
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
    is_path = issubclass(type(value), PurePath) or (type(value) is str and len(value) < 500)
    return file_source(str(value)) if is_path and os.path.isabs(str(value)) else value


def _written_at(file: str) -> float:
    with suppress(OSError):
        return os.path.getmtime(os.path.expanduser(file))
    return 0


# The calls by which a library that otherwise only computes gets data, and IPython a program's.
_READS = re.compile(
    r"read|scan_|load(?!s)|fetch|open$|.*from(?:txt|file)$|r?glob$|iterdir$|system$|getoutput$"
)
_CLOCKS = {"time", "timeit"}  # as modules and as magics
_TAKES_CODE = BY_STRING - {"get_ipython"} | {"query", "sql"}
_LONGEST_PATH, _LONGEST_CODE, _MOST_PATHS = 500, 10_000, 1_000


@dataclass(frozen=True)
class Step:
    """One top-level statement."""

    piece: int  # the position of its piece
    reads: frozenset[str]  # with what the notebook's functions among them read
    changes: frozenset[str]
    files: frozenset[str]  # that it names, and that exist
    reads_files: bool
    reaches_further: bool  # to something else outside the kernel, or to a variable by a string
    may_show: bool  # it does more than assign
    reads_clock: bool


def steps_of(pieces: Sequence[Piece], namespace: Namespace) -> list[Step]:
    """Read code that has run, by what its names hold now."""
    return [
        _step(position, node, namespace)
        for position, piece in enumerate(pieces)
        for node in statements_in(piece.code)
        if not isinstance(node, ast.Import | ast.ImportFrom)
    ]


def inputs_of(steps: Sequence[Step], pieces: Sequence[Piece], namespace: Namespace) -> set[str]:
    """Name the variables that the code got from the cells above."""
    flow = NameFlow(*(node for piece in pieces for node in statements_in(piece.code)))
    read = {name for step in steps for name in step.reads if name in namespace}
    return (read - flow.bound) | (flow.bound & flow.needed)


def timers_of(steps: Sequence[Step]) -> set[str]:
    """Name the variables that hold nothing but readings of the clock, as `t0` and `elapsed` do."""
    timers = set[str]()
    for step in steps:
        if (step.reads_clock or step.reads) and step.reads <= timers and not step.reaches_further:
            timers |= step.changes
        else:
            timers -= step.changes
    return timers


def pieces_beyond_values(
    steps: Sequence[Step], inputs: Collection[str], digested: Collection[str]
) -> set[int]:
    """Find the pieces that may show something which no digest covers.

    That is what comes from a variable with no digest, from outside the kernel other than from a
    digested file, or from a value that the code has since overwritten.
    """
    last_change = {name: step for step in steps for name in step.changes}
    unknown = {name for name in inputs if name not in digested or name in last_change}
    found = set()
    for step in steps:
        has_unknown_file = step.reads_files and not step.files.issubset(digested)
        if step.reads & unknown or step.reaches_further or has_unknown_file:
            unknown |= step.changes
            if step.may_show:
                found.add(step.piece)
        unknown -= {name for name in step.changes if last_change[name] is step and name in digested}
    return found


def _step(piece: int, node: ast.stmt, namespace: Namespace) -> Step:
    nodes, flow = list(run_with(node)), NameFlow(node)
    needed = set() if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) else flow.needed
    reads = reached(needed, namespace)
    values = [namespace[name] for name in reads]
    functions = (each for value in values for each in functions_in(value))
    codes = [function.__code__ for function in functions if is_notebooks(function, namespace)]
    called, texts = _calls_and_constants(nodes, codes)
    texts += values
    files, readings = frozenset(_files_among(texts)), sum(map(bool, map(_READS.match, called)))
    in_strings = _names_in_strings(texts, takes_code=not _TAKES_CODE.isdisjoint([*called, *needed]))
    deleted = needed - namespace.keys() - vars(builtins).keys()
    found = effects("", nodes, namespace)
    return Step(
        piece,
        reads=frozenset(deleted | _variables(reads, namespace)),
        # A call that we know nothing of is said to change all that it is given.
        changes=frozenset(flow.bound if found.calls_unknown else flow.bound | found.alters),
        files=files,
        reads_files=bool(readings),
        reaches_further=readings > len(files)
        or bool(_variables(in_strings - reads, namespace))
        or any(magic[0] not in _CLOCKS for magic in map(magic_of, nodes) if magic)
        or any(_is_foreign(value, namespace) for value in values),
        may_show=bool(codes) or not isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign),
        reads_clock=not files and any(home_of(value)[0] in _CLOCKS for value in values),
    )


def _variables(names: set[str], namespace: Namespace) -> set[str]:
    return {
        name for name in names & namespace.keys() if not is_imported(namespace[name], namespace)
    }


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
            is_path = issubclass(type(path), PurePath) or (
                type(path) is str and len(path) < _LONGEST_PATH
            )
            if not (is_path and os.path.isfile(os.path.expanduser(path))):
                break  # so a list of words costs one look at the disk
            yield file_source(path)
