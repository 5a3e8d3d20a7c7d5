"""Where the results of some code come from, and whether their values tell all of that."""

import ast
import builtins
import os
import re
import types
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from ..analysis.effects import effects, run_with
from ..analysis.name_flow import NameFlow
from ..analysis.outside import COMPUTING
from ..analysis.reach import BY_STRING
from ..analysis.source import called_name, identifiers, magic_of, statements_in
from ..analysis.values import (
    Namespace,
    functions_in,
    home_of,
    is_imported,
    is_notebooks,
    reached,
)
from ..core.work import Piece

# The calls by which a library that otherwise only computes gets data, and IPython a program's.
_READS = re.compile(
    r"read|scan_|load(?!s)|fetch|open$|.*from(?:txt|file)$|r?glob$|iterdir$|system$|getoutput$"
)
_CLOCKS = {"time", "timeit"}  # as modules and as magics
_TAKES_CODE = BY_STRING - {"get_ipython"} | {"query", "sql"}  # as a formula's `~` also does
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


def file_source(path: str | PurePath) -> str:
    """Write a path so that it is told from a name, and holds when the project's folder moves."""
    found = Path(path)
    with suppress(ValueError, OSError):
        found = found.relative_to(Path.cwd())
    is_anchored = found.is_absolute() or found.parts[:1] == ("~",)
    return found.as_posix() if is_anchored else f"./{found.as_posix()}"


def is_file_source(source: str) -> bool:
    return "/" in source


def _step(piece: int, node: ast.stmt, namespace: Namespace) -> Step:
    nodes = list(run_with(node))
    is_definition = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    needed = set() if is_definition else NameFlow(node).needed
    reads = reached(needed, namespace)
    deleted = needed - namespace.keys() - vars(builtins).keys()
    found = effects("", nodes, namespace)
    calls = [each for each in nodes if isinstance(each, ast.Call)]
    called = list(map(called_name, calls))
    values = [namespace[name] for name in reads]
    texts = [*values, *(each.value for each in _constants(nodes))]
    codes = [
        f.__code__ for value in values for f in functions_in(value) if is_notebooks(f, namespace)
    ]
    for code in _with_inner(codes):
        called += code.co_names
        texts += code.co_consts
    magics = [magic_of(call) for call in calls]
    for magic in filter(None, magics):  # its code is only text
        called += re.findall(r"(\w+)\(", " ".join(magic[1:]))
        texts += re.findall(r"""[^\s'"]+""", " ".join(magic[1:]))
    files, readings = frozenset(_files_among(texts)), sum(map(bool, map(_READS.match, called)))
    takes_code = not _TAKES_CODE.isdisjoint([*called, *needed])
    in_strings = {
        name
        for text in texts
        if type(text) is str and len(text) < _LONGEST_CODE and (takes_code or "~" in text)
        for name in identifiers(text)
    }
    return Step(
        piece,
        frozenset(deleted).union(
            name for name in reads if not is_imported(namespace[name], namespace)
        ),
        # A call that we know nothing of is said to change all that it is given.
        frozenset(NameFlow(node).bound) | (frozenset() if found.calls_unknown else found.alters),
        files,
        bool(readings),
        readings > len(files)
        or any(
            name in namespace and not is_imported(namespace[name], namespace)
            for name in in_strings - reads
        )
        or any(magic and magic[0] not in _CLOCKS for magic in magics)
        or any(_is_foreign(value, namespace) for value in values),
        bool(codes) or not isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign),
        any(home_of(value)[0] in _CLOCKS for value in values) and not files,
    )


def _constants(nodes: Sequence[ast.AST]) -> Iterator[ast.Constant]:
    children = (child for node in nodes for child in ast.iter_child_nodes(node))
    return (child for child in children if isinstance(child, ast.Constant))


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
