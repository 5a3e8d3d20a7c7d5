"""What a rerun cannot do again: writes that would add up, and random numbers with no seed.

A write is repeated only if that leaves things as they are: it replaces a whole file from other
data, or adds to something that earlier code makes anew on every run.
"""

import ast
import os
import re
import sys
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from ..introspection.connections import IN_MEMORY
from ..tables import adapter_of
from .effects import Outside, Statement, effects, nodes_run, run_with
from .outside import Reading
from .reach import names_reached
from .source import called_name, names_in, nodes_in, root_name, statements_in
from .sql import is_query, tables_remade
from .values import Namespace, is_data, is_imported

_GENERATORS = ("default_rng", "RandomState", "Random")  # given nothing, they seed themselves
_NEVER_SEEDED = ("uuid4", "SystemRandom", "token_hex", "token_bytes", "urandom")
_UNUSED_POSITIONS = (623, 624)  # of NumPy's generator, when it has only just been seeded


class Seen(NamedTuple):
    """What one statement did, and what its text says."""

    outside: Outside
    reading: Reading
    tables: frozenset[str] = frozenset()  # that it wrote to, as far as is known
    existed: frozenset[str] = frozenset()  # the files that it names, and that were there before


class _Earlier(NamedTuple):
    """A statement that a rerun runs before the one in hand."""

    statement: Statement
    reading: Reading


class EarlierCode:
    """What the kernel's earlier code does outside it. Each cell is read once, when first needed."""

    def __init__(self, history: Callable[[], Iterable[str]], namespace: Namespace) -> None:
        self.made: dict[str, list[str]] = {}  # by file, the statement that was seen to make it
        self._history, self._namespace = history, namespace
        self._read: dict[tuple[int, str], list[_Earlier]] = {}  # by a cell's position and code

    def statements(self) -> list[_Earlier]:
        """List the statements in order. A path or SQL that was set again since tells nothing."""
        cells, set_since = list(enumerate(self._history())), dict[str, None]()
        read: dict[tuple[int, str], list[_Earlier]] = {}
        for cell in reversed(cells):
            read[cell] = self._read.get(cell) or self._read_cell(cell[1], set_since)
        self._read = read
        return [statement for cell in cells for statement in read[cell]]

    def _read_cell(self, code: str, set_since: dict[str, None]) -> list[_Earlier]:
        found = []
        namespace = ChainMap(set_since, self._namespace)  # type: ignore[arg-type]
        for node in reversed(statements_in(code)):
            statement = effects(_meaning(node), run_with(node), self._namespace)
            found.append(_Earlier(statement, Reading([node], namespace)))
            set_since |= {n: None for n in statement.binds if _is_text(self._namespace.get(n))}
        return found[::-1]


class Rerun:
    """Decides which statements of a piece run only once, by what each was seen to do."""

    def __init__(self, before: EarlierCode, namespace: Namespace) -> None:
        self.once: set[int] = set()  # positions
        self.stale_read = ""  # a statement that read what a later one has changed for good
        self.not_set: set[str] = set()  # variables whose values come from statements that run once
        self._before, self._made, self._namespace = before, before.made, namespace
        self._in_piece: list[_Earlier] = []

    def follow(
        self, statements: Sequence[Statement], seen: Sequence[Seen], *, is_declared: bool
    ) -> None:
        """Go through a piece's statements in order, and add those that run once to `once`.

        If the piece `is_declared` to run once, so does all that is not known to be harmless.
        """
        is_located = any(each.outside.accumulates or each.reading.installs for each in seen)
        has_effects = any(each.outside for each in seen)
        lost = set[str]()  # the variables that a rerun will not set
        for position, (statement, done) in enumerate(zip(statements, seen, strict=False)):
            if statement.binds:
                may_act = bool(done.outside) and not is_located
            else:
                may_act = bool(done.outside) or not has_effects
            tree = ast.Module(statements_in(statement.text), [])
            if (
                self._must_not_repeat(statement, done)
                or (is_declared and may_act)
                or (lost and lost & names_reached(tree, self._namespace))
            ):
                self.once.add(position)
                lost |= statement.binds
                self.not_set |= self._results_of(tree)
            else:
                lost -= statement.binds
                self.not_set -= statement.binds - statement.reads
                self._in_piece.append(_Earlier(statement, done.reading))
                if done.reading.saves and not done.reading.appends:
                    self._made |= dict.fromkeys(done.outside.written, meanings(statement.text))

    def _results_of(self, tree: ast.Module) -> set[str]:
        """Name the data that a statement is known to set or change, less its loops' variables."""
        namespace, names = self._namespace, set[str]()
        nodes = list(run_with(tree))
        for node in nodes:
            if not (found := effects("", [node], namespace)).calls_unknown:
                names |= found.changes
        names -= {name for n in nodes if isinstance(n, ast.For) for name in names_in(n.target)}
        data = (name for name in names - {"_"} if name in namespace and is_data(namespace[name]))
        return {name for name in data if not is_imported(namespace[name], namespace)}

    def _must_not_repeat(self, statement: Statement, seen: Seen) -> bool:
        outside, reading = seen.outside, seen.reading
        if reading.installs or _may_have_added_unseen(statement, seen):
            return True
        is_once = not all(map(self._is_remade, (*outside.appended, *outside.deleted)))
        for path in seen.existed.intersection(outside.written):
            source = self._source_in(path, statement, reading)
            if source and not self._is_remade(path):
                is_once = True
                if source != statement.text:
                    self.stale_read = self.stale_read or source
        if reading.is_repeatable and seen.tables <= reading.tables:  # a session's commit may write
            return is_once
        for database in set(outside.databases) - {IN_MEMORY}:
            if not self._is_refilled(database, seen.tables):
                is_once = True
                self.stale_read = self.stale_read or self._query_of(database, seen.tables)
        return is_once

    def _is_remade(self, path: str) -> bool:
        """Tell whether the first thing that a rerun does to a file is to replace or delete it."""
        name = os.path.basename(path)
        for statement, reading in self._earlier:
            for use in (use for use in reading.files if name in use.names):
                if use.verb == "delete" or (use.verb == "replace" and use.is_certain):
                    return True
                if use.verb != "replace":
                    return False
            is_maker = path in self._made and self._made[path] == meanings(statement.text)
            if is_maker and all(use.is_certain for use in reading.files):
                return True
        return False

    def _source_in(self, path: str, statement: Statement, reading: Reading) -> str:
        """Find the statement that read the file, if what this one writes to it comes from there."""
        name, sources = os.path.basename(path), dict[str, str]()  # by variable
        source = ""
        for each, read in (*self._earlier, _Earlier(statement, reading)):
            source = next((sources[n] for n in sorted(each.reads) if n in sources), "")
            if any(use.verb == "read" and name in use.names for use in read.files):
                source = each.text
            for variable in each.binds:
                sources.pop(variable, None)
            if source:
                sources |= dict.fromkeys(each.changes, source)
        return source

    def _is_refilled(self, database: str, tables: frozenset[str]) -> bool:
        """Tell whether a rerun starts by deleting a database, or by emptying all these tables."""
        remade = {
            table
            for _, reading in self._earlier
            if _is_on(database, reading)
            for sql in reading.certain_sql
            for table in tables_remade(sql)
        }
        known = tables - {""}
        return bool(known and known <= remade) or self._is_remade(database)

    def _query_of(self, database: str, tables: frozenset[str]) -> str:
        """Find the last statement that set a variable from one of these tables."""
        names = "|".join(map(re.escape, tables - {""}))
        for statement, reading in reversed(self._earlier):
            queries = (sql for sql in reading.sql if is_query(sql))
            reads = any(re.search(rf"(?i)\b(?:{names})\b", sql) for sql in queries)
            if reads and statement.binds and _is_on(database, reading):
                return statement.text
        return ""

    @property
    def _earlier(self) -> list[_Earlier]:
        return [*self._before_piece, *self._in_piece]

    @cached_property
    def _before_piece(self) -> list[_Earlier]:
        """Read the earlier code, which is not needed until something is written."""
        return self._before.statements()


def meanings(code: str) -> list[str]:
    """Give each statement as a text that comments and layout do not change."""
    return [_meaning(node) for node in statements_in(code)]


def _meaning(node: ast.stmt) -> str:
    with suppress(RecursionError):  # as in a sum of 400 terms
        return ast.unparse(node)
    return f"({', '.join(names_in(node))})"


def _may_have_added_unseen(statement: Statement, seen: Seen) -> bool:
    """Tell whether its text shows a write that adds up, to a place that we may not have watched."""
    outside, reading = seen.outside, seen.reading
    match statements_in(statement.text):
        case [ast.Assign(value=ast.Call() as call)] if called_name(call) == "open":
            return False  # what is written to the file is seen by its position
    if outside.accumulates:
        return False
    if not outside.is_checked:
        return reading.may_accumulate
    appends = any(use.verb == "append" and use.is_certain for use in reading.files)
    return appends and not outside.written


def _is_text(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_on(database: str, reading: Reading) -> bool:
    names = {os.path.basename(text) for text in reading.paths}
    return database in reading.databases or os.path.basename(database) in names


# Random numbers


def generator_states() -> dict[str, object]:
    """Hash the two generators that libraries draw from when they are given no seed."""
    states: dict[str, object] = {}
    if random := sys.modules.get("random"):
        states["random"] = hash(random.getstate())
    if numpy := sys.modules.get("numpy.random"):
        state = numpy.get_state(legacy=False)["state"]
        is_unused = state.get("pos") in _UNUSED_POSITIONS
        parts = (part.tobytes() if hasattr(part, "tobytes") else part for part in state.values())
        states["numpy"] = None if is_unused else hash(tuple(parts))
    return states


def drew_unseeded(
    code: str, before: dict[str, object], earlier: Iterable[str], namespace: Namespace
) -> bool:
    """Tell whether code drew random numbers that the next run will not draw again.

    `before` are the generators' states before it ran, and `earlier` is all that ran before.
    """
    calls = [node for node in nodes_run(code) if isinstance(node, ast.Call)]
    if any(_seeds_itself(call, namespace) for call in calls):
        return True
    used = {name for name, state in generator_states().items() if state != before.get(name)}
    return bool(calls and used and used.difference(*map(_seeded_by, chain([code], earlier))))


def _seeds_itself(call: ast.Call, namespace: Namespace) -> bool:
    name, keywords = called_name(call), {keyword.arg for keyword in call.keywords}
    if name in _GENERATORS:
        return not (call.args or keywords)
    adapter = adapter_of(namespace.get(root_name(call.func)))
    is_sample = adapter and name in adapter.self_seeding_methods and "seed" not in keywords
    return name in _NEVER_SEEDED or bool(is_sample)


def _seeded_by(code: str) -> Iterator[str]:
    """Name the generators that code seeds. A helper such as `set_seed(0)` is taken to seed both."""
    if "seed" not in code:
        return
    for call in (node for node in nodes_in(code) if isinstance(node, ast.Call)):
        if "seed" in called_name(call) and (call.args or call.keywords):
            callee = ast.unparse(call.func)
            if not callee.endswith(".random.seed"):
                yield "random"
            if callee != "random.seed":
                yield "numpy"
