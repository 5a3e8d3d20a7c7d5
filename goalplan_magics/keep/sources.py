"""Where the results of some code come from, and whether their values tell all of that."""

import ast
import builtins
import os
import re
import types
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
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
from ..kernel.folder import file_source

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
