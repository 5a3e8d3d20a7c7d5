"""Reading code for what it may do outside the kernel. `kernel/run` sees what it really does."""

import ast
import builtins
import io
import linecache
import os
import re
import types
from collections import ChainMap, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from itertools import islice
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple

from ..introspection.connections import IN_MEMORY, databases_of, is_database_library
from ..introspection.objects import (
    attributes_of,
    bases_of,
    derives_from,
    home_of,
    is_exactly,
    is_own,
    members_of,
    own_attribute,
)
from .effects import Outside, Statement, is_method_of_data, run_with
from .reach import namespace_after_imports, value_of
from .source import (
    bound_by,
    called_name,
    first_line,
    magic_of,
    names_in,
    names_in_magic,
    nodes_in,
    parse_cell,
    root_name,
    statements_in,
)
from .sql import is_query, only_prepares, tables_written
from .values import DATA_PACKAGES, Namespace, texts_in

Verb = Literal["read", "replace", "append", "delete"]

# They compute, and touch a file only where they are given one.
COMPUTING = DATA_PACKAGES | {
    "abc", "bisect", "calendar", "cmath", "copy", "dataclasses", "enum", "functools",
    "genericpath", "glob", "hashlib", "heapq", "io", "itertools", "ntpath", "operator",
    "posixpath", "pprint", "random", "scipy", "sklearn", "statsmodels", "string", "textwrap",
    "time", "types", "typing", "unicodedata", "warnings",
}  # fmt: skip
_SAVES = re.compile(
    r"write_|sink_|save|imsave|dump$|tofile|to_(?:csv|excel|json|parquet|pickle|sql|feather|hdf"
    r"|html|file|xml|latex|stata|orc|string|markdown)"
)
_TARGET = re.compile("path|buf|file|writer")  # with none, `to_csv` only gives text
_READS = re.compile(r"read|scan_|load|genfromtxt|imread")
_DELETES = ("remove", "unlink", "rmtree")
_CHANGES_A_PATH = {
    name
    for name in {*dir(Path)} - {*dir(PurePath)}
    if not re.match(r"read|is_|open|exists|r?glob|iterdir|stat|resolve|absolute|expand|cwd", name)
}
_ALSO_OF_TABLES = ("rename", "replace", "copy", "group", "info")
_RUNS_SQL = re.compile(r"execute|exec_driver_sql|sql$|read_sql|read_database")
_RUNS_NO_SQL = re.compile(r"connect$|create_engine|cursor|close|dispose|text$|fetch|df$")
_APPEND_MODE = re.compile(r"a[bt+]*|r[bt]?\+[bt]?")  # r+ builds on what is there too
_INSTALLS = re.compile(r"\b(?:pip3?|uv|conda|(?:micro)?mamba|apt(?:-get)?)\b.*\binstall\b")
_MOST_VALUES = 2_000
_MOST_FUNCTIONS = 100
_MOST_ITEMS = 100  # of one collection
_MOST_PATH_CHARS = 300


class FileUse(NamedTuple):
    """What one call does to a file."""

    verb: Verb
    names: frozenset[str]  # the last part of each path that the call is given
    is_certain: bool  # it stands under no `if`


class Reading:
    """What some code may do to files, databases and the world, as far as reading it can tell.

    The code is followed into the values that it names, and into the user's functions among those. A
    name with no value only raises, unless the code `is_for_later`, when it may be anything.
    """

    def __init__(
        self, nodes: Iterable[ast.AST], namespace: Namespace, *, is_for_later: bool = False
    ) -> None:
        self.saves: list[str] = []  # calls that write a whole file, unless a mode says otherwise
        self.opaque: list[str] = []  # calls and objects that may do anything
        self.texts: dict[str, None] = {}  # the strings and paths that it gets at
        self.files: list[FileUse] = []
        self.sql: list[str] = []  # that it may run
        self.certain_sql: list[str] = []  # of that, what stands under no `if`
        self.handles: list[object] = []  # connections and open files
        self.installs = self.appends = False
        self._is_for_later = is_for_later
        self._indirect_sql: list[str] = []  # calls whose SQL is passed in or computed
        self._repeatable = 0  # how many of `opaque`
        self._has_unread_mode = False
        self._attributes: set[str] = set()
        self._paths: list[str] = []  # the variables that hold a Path
        self._seen: dict[int, object] = {}
        self._waiting: deque[tuple[str, object]] = deque()  # what code names, then what that holds
        self._functions = 0
        tree = ast.Module([node for node in nodes if isinstance(node, ast.stmt)], [])
        self._read_code(tree, namespace, via="")
        while self._waiting:
            self._read_value(*self._waiting.popleft())
        self._seen.clear()  # or the values would outlive a `del`
        if self._attributes & _CHANGES_A_PATH:
            self.opaque += self._paths
        self.appends |= self._has_unread_mode and any(map(_is_append_mode, self.texts))
        if self._indirect_sql:
            found = [text for text in self.texts if tables_written(text) or is_query(text)]
            self.sql += found
            if not (found and all(map(is_query, found))):
                self.opaque += self._indirect_sql

    @property
    def unproven(self) -> tuple[str, ...]:
        """Name the calls and objects that are not shown to be harmless."""
        return tuple(dict.fromkeys([*self.saves, *self.opaque]))

    @property
    def is_repeatable(self) -> bool:
        """Tell whether all that it may do to a database is to commit, or create what is missing."""
        return self._repeatable == len(self.opaque) > 0

    @property
    def paths(self) -> list[str]:
        """List those of its texts that could be a path, or a part of one."""
        return [t for t in self.texts if len(t) < _MOST_PATH_CHARS and t.isprintable() and t]

    @property
    def tables(self) -> set[str]:
        """Name the tables that its SQL may write to."""
        return set[str]().union(*map(tables_written, self.sql))

    @cached_property
    def databases(self) -> list[str]:
        """Name the databases that it has a connection to."""
        found = [name for handle in self.handles for name in databases_of(handle)]
        return found or ([IN_MEMORY] if ":memory:" in self.texts else [])

    def has(self, verb: Verb) -> bool:
        return any(use.verb == verb for use in self.files)

    def verbs_on(self, path: str) -> set[Verb]:
        name = os.path.basename(path)
        return {use.verb for use in self.files if name in use.names}

    @property
    def may_accumulate(self) -> bool:
        """Tell whether it shows an install, an append or a write to a lasting database."""
        writes_rows = self.tables and {*self.databases} != {IN_MEMORY}
        return bool(self.installs or self.appends or writes_rows)

    @property
    def adds_up(self) -> bool:
        """Tell the same for a rerun in this kernel, where memory databases and deletes count."""
        deletes = self.opaque and self.has("delete")
        return bool(self.may_accumulate or self.tables or deletes)

    def _read_code(self, tree: ast.AST, namespace: Namespace, via: str) -> None:
        """Read a cell or a function. `via` is the variable that led to it, and names its calls."""
        nodes = list(ast.walk(tree) if via else run_with(tree))
        defined = {n.name: n for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
        for node in nodes:  # which grows by the functions that it both defines and uses
            if isinstance(node, ast.Name) and not via and node.id in defined:
                nodes += ast.walk(defined.pop(node.id))
        imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
        scope = (
            namespace_after_imports(ast.Module([*imports], []), namespace) if imports else namespace
        )
        sources = {
            bound_by(alias)[0]: getattr(node, "module", None) or alias.name
            for node in imports
            for alias in node.names
        }
        bound = {name for node in nodes for name in bound_by(node)}
        under_if = {n for node in nodes if isinstance(node, ast.If) for n in ast.walk(node)}
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        settled: set[ast.AST] = set()  # what a call or an attribute above it has spoken for
        for node in nodes:
            parts = (getattr(part, "value", None) for part in ast.iter_child_nodes(node))
            self.texts |= dict.fromkeys(part for part in parts if type(part) is str)
            if node in settled:
                continue
            if isinstance(node, ast.Call):
                settled.update(self._read_call(node, scope, via, node not in under_if))
                if self._is_for_later and not via and _is_unknown(node, scope, bound):
                    self.opaque.append(_callee(node))
            elif isinstance(node, ast.Attribute):
                settled.update(self._read_attribute(node, scope, via))
                if node not in called and node.attr.startswith("to_") and _SAVES.match(node.attr):
                    (self.opaque if node.attr == "to_sql" else self.saves).append(via or node.attr)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                if node.id in sources and scope.get(node.id) is None:  # it is not loaded yet
                    if sources[node.id].partition(".")[0] not in COMPUTING:
                        self.opaque.append(via or node.id)
                elif node.id in ("exec", "eval", "__import__", "open"):
                    self.opaque.append(via or node.id)
                elif node.id in scope:
                    self._waiting.appendleft((via or node.id, scope[node.id]))

    def _read_attribute(self, node: ast.Attribute, scope: Namespace, via: str) -> list[ast.AST]:
        """Note what an attribute leads to. Return the nodes that need no reading of their own."""
        if node.attr not in _ALSO_OF_TABLES or home_of(scope.get(root_name(node)))[0] == "pathlib":
            self._attributes.add(node.attr)
        if (member := value_of(node, scope)) is None:
            return []
        self._waiting.appendleft((via or ast.unparse(node), member))
        return list(ast.walk(node))

    def _read_call(
        self, call: ast.Call, scope: Namespace, via: str, is_certain: bool
    ) -> list[ast.AST]:
        """Note what a call does. Return the nodes that need no reading of their own."""
        name, label = called_name(call), via or _callee(call)
        if magic_of(call) or name in ("system", "getoutput"):
            self._read_command(call, scope, via)
            return list(ast.walk(call.func))
        if root_name(call.func) == "subprocess":
            self.installs |= bool(_INSTALLS.search(" ".join(texts_in(call, scope))))
        if name in ("to_sql", "write_database") or _RUNS_SQL.match(name):
            self._read_sql(call, scope, label, is_certain)
        elif verb := _verb_of(call, scope):
            given = [*call.args[:2], *(each.value for each in call.keywords), call.func]
            names = {os.path.basename(t) for part in given for t in texts_in(part, scope)}
            self.files.append(FileUse(verb, frozenset(names), is_certain))
            self.appends |= verb == "append"
            if verb in ("replace", "append"):
                self.saves.append(label)
            return [call.func] if isinstance(call.func, ast.Name) and name == "open" else []
        elif name == "open":
            self._has_unread_mode = True
        elif name in ("commit", "rollback") or (
            is_database_library(home_of(scope.get(root_name(call.func)))[0])
            and not _RUNS_NO_SQL.match(name)
        ):
            self.opaque.append(label)
            self._repeatable += name == "commit"
        return []

    def _read_command(self, call: ast.Call, scope: Namespace, via: str) -> None:
        """Note what a magic or a shell command does."""
        magic, line = magic_of(call), " ".join(texts_in(call, scope))
        self.texts |= dict.fromkeys(islice(re.findall(r"[^\s'\"<>|;&(),=]+", line), _MOST_ITEMS))
        if magic[:1] == ["writefile"]:
            self.saves.append(via or "%writefile")
            self.appends |= bool({"-a", "--append"} & {*magic[1].split()})
        elif magic[:1] == ["sql"]:
            self._note_sql(" ".join(magic[1:]), via or "%sql")
            self.certain_sql.append(" ".join(magic[1:]))
        elif magic[:1] in (["time"], ["capture"]) and (tree := parse_cell(magic[-1])):
            self._read_code(tree, scope, via)
        elif magic[:1] != ["matplotlib"]:
            self.opaque.append(via or (f"%{magic[0]}" if magic else "!"))
            self.installs |= bool(_INSTALLS.search(line))
            self.appends |= ">>" in line
            self._waiting += ((name, scope[name]) for name in names_in_magic(call) if name in scope)

    def _read_sql(self, call: ast.Call, scope: Namespace, label: str, is_certain: bool) -> None:
        first = [*call.args, *(keyword.value for keyword in call.keywords)][:1]
        text = " ".join(text for node in first for text in texts_in(node, scope))
        if home_of(scope.get(root_name(call.func))) == ["duckdb"]:
            self.texts[":memory:"] = None  # where its own connection leads
        if not _RUNS_SQL.match(called_name(call)):  # it is given a table's name
            is_replaced = "replace" in texts_in(call, scope)
            text = f"{'drop table' if is_replaced else 'insert into'} {text}"
        if tables_written(text) or is_query(text):
            self._note_sql(text, label)
        else:
            self._indirect_sql.append(label)
        if is_certain:
            self.certain_sql.append(text)

    def _note_sql(self, text: str, label: str) -> None:
        self.sql.append(text)
        if not is_query(text):
            self.opaque.append(label)
            self._repeatable += only_prepares(text)

    def _read_value(self, via: str, value: Any) -> None:
        """Note what using a value may do, and queue what it holds."""
        kind, package = type(value), _module_of(value).partition(".")[0]
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if len(self._seen) > 2 * _MOST_VALUES:  # objects within objects, and no end in sight
            self.opaque.append(via)
            self._waiting.clear()
        elif kind is str:
            self.texts[value] = None
        elif issubclass(kind, PurePath):
            self.texts[str(value)] = None
            self._paths.append(via)
        elif kind is types.FunctionType and _is_users(value):
            self._read_function(via, value)
        elif kind in (types.FunctionType, types.MethodType, types.BuiltinFunctionType, partial):
            self._read_callable(via, value)
        elif derives_from(kind, "io.IOBase"):
            self.handles.append(value)
            if is_open_for_writing(value):
                self.opaque.append(via)
        elif is_database_library(package):  # its calls are judged one by one
            self.handles.append(value)
        elif _is_users_class(value if issubclass(kind, type) else kind):
            self._waiting += ((via, part) for part in _members(value))
        elif package == "pathlib":
            self._paths.append(via)
        elif not _only_computes(value):
            self.opaque.append(via)
            if kind is not types.ModuleType:  # as a client holds its connection or its path
                held = islice(attributes_of(value).values(), _MOST_ITEMS)
                self._waiting += ((via, part) for part in held if not callable(part))
        if len(self._seen) + len(self._waiting) < _MOST_VALUES:
            self._waiting += ((via, item) for item in _items(value))

    def _read_callable(self, via: str, value: Any) -> None:
        """Note what a library's function, a bound method or a partial may do."""
        if type(value) is partial:
            held = [value.func, *value.args, *value.keywords.values()]
            modes = [*value.args[1:2], value.keywords.get("mode")]
            self.appends |= any(map(_is_append_mode, modes))
        else:
            name, owner = value.__name__, getattr(value, "__self__", None)
            held = [getattr(value, "__func__", None), getattr(value, "__wrapped__", None)]
            self._attributes.add(name)
            if _RUNS_SQL.match(name) or name == "to_sql":
                self._indirect_sql.append(via)
            elif _SAVES.match(name):
                self.saves.append(via)
            if owner is not None and type(owner) is not types.ModuleType:
                held.append(owner)
            elif home_of(value)[0] == "pathlib":
                self._paths.append(via)
            elif not (_only_computes(value) or is_database_library(home_of(value)[0])):
                self.opaque.append(via)
        self._waiting += ((via, part) for part in held)

    def _read_function(self, via: str, function: types.FunctionType) -> None:
        """Read the source of one of the user's functions, with its closure and defaults."""
        self._functions += 1
        if self._functions > _MOST_FUNCTIONS:
            self.opaque.append(via)
            return
        code, own = function.__code__, dict[str, Any]()
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it is not set yet
                own[name] = cell.cell_contents
        own |= dict.fromkeys((*code.co_varnames, *code.co_cellvars))
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self._waiting += ((via, default) for default in defaults)
        source = "".join(linecache.getlines(code.co_filename))
        definitions = _definitions(source).get(code.co_firstlineno, [])
        for node in definitions:
            self._read_code(node, ChainMap(own, function.__globals__), via)
        if not definitions:
            self.opaque.append(via)
            self._waiting += ((via, function.__globals__.get(name)) for name in code.co_names)
            self._waiting.append((via, code.co_consts))
            self.appends |= "open" in code.co_names and "a" in code.co_consts


def read_code(code: str, namespace: Namespace) -> Reading:
    return Reading(statements_in(code), namespace)


def read_in_order(
    sources: Sequence[str], positions: Iterable[int], namespace: Namespace
) -> list[Reading]:
    """Read some of the cells that are yet to run, each with what those above it define."""
    readings, wanted, definitions = [], set(positions), dict[str, ast.stmt]()
    for position, source in enumerate(sources):
        nodes = statements_in(source)
        if position in wanted:
            used = list(nodes)
            for node in used:  # which grows
                found = (definitions.get(name) for name in dict.fromkeys(names_in(node)))
                used += [each for each in found if each and each not in used]
            readings.append(Reading(used, namespace, is_for_later=True))
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                definitions |= {bound_by(alias)[0]: node for alias in node.names}
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                definitions[node.name] = node
    return readings


def outside_of(statements: Iterable[Statement], namespace: Namespace) -> Outside:
    """Sum up what statements did outside the kernel. Those that were not watched are read."""
    parts = []
    for statement in statements:
        if statement.outside is not None:
            parts.append(statement.outside)
        elif unproven := read_code(statement.text, namespace).unproven:
            parts.append(Outside(unproven=unproven, is_checked=False))
    return Outside.of(parts)


def must_not_repeat(code: str, namespace: Namespace) -> bool:
    return read_code(code, namespace).may_accumulate


def is_open_for_writing(value: Any) -> bool:
    """Tell whether a value is a writable file on disk, and not a buffer in memory."""
    kinds = ("io.TextIOWrapper", "io.BufferedWriter", "io.BufferedRandom", "io.FileIO")
    with suppress(ValueError, OSError):  # it is closed, or has no descriptor
        return is_exactly(type(value), *kinds) and value.writable() and value.fileno() > 2
    return False


def _verb_of(call: ast.Call, scope: Namespace) -> Verb | None:
    """Say what a call does to the file that it is given, as far as its name and mode tell."""
    name = called_name(call)
    given = [keyword.value for keyword in call.keywords if keyword.arg == "mode"]
    if name == "open":  # the mode is the first argument of a path's method, and else the second
        given += call.args[1:3] if isinstance(call.func, ast.Name) else call.args[:2]
    texts = (text for node in given for text in texts_in(node, scope))
    modes = [text for text in texts if re.fullmatch(r"[rwaxbt+]{1,3}", text)]
    if any(map(_is_append_mode, modes)):
        return "append"
    if name == "open" and modes:
        return "replace" if re.search("[wx]", "".join(modes)) else "read"
    if name == "open":  # with no mode, or with one that is passed in
        return None if given else "read"
    has_target = call.args or any(_TARGET.search(each.arg or "path") for each in call.keywords)
    if _SAVES.match(name) and (has_target or not name.startswith("to_")):
        return "replace"
    if _READS.match(name):
        return "read"
    return "delete" if name in _DELETES else None


def _is_append_mode(mode: object) -> bool:
    return type(mode) is str and bool(_APPEND_MODE.fullmatch(mode))


def _callee(call: ast.Call) -> str:
    root, name = root_name(call.func), called_name(call)
    return ".".join(dict.fromkeys(filter(None, (root, name)))) or "a call"


def _is_unknown(call: ast.Call, scope: Namespace, bound: set[str]) -> bool:
    """Tell whether it calls what has no value yet, other than by a method of plain data."""
    root = root_name(call.func)
    if not root or root in scope or root in bound or hasattr(builtins, root):
        return False
    return isinstance(call.func, ast.Name) or not is_method_of_data(called_name(call))


@lru_cache(64)
def _definitions(source: str) -> dict[int, list[ast.AST]]:
    """Find a file's or a cell's functions, by the line on which Python says that each starts."""
    found: dict[int, list[ast.AST]] = {}
    for node in nodes_in(source):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            found.setdefault(first_line(node), []).append(node)
    return found


def _module_of(value: Any) -> str:
    """Name a value's module. Compiled functions, as `np.random.seed` is, share one class."""
    if own_attribute(type(value), "__name__") in ("cython_function_or_method", "nb_func"):
        return str(value.__module__)
    return ".".join(home_of(value))


def _only_computes(value: Any) -> bool:
    """Tell whether a value cannot reach outside. A generator may run any code, so it can."""
    home = _module_of(value)
    if type(value) is types.GeneratorType or value is open or value is io.FileIO:
        return False
    package = home.partition(".")[0].lstrip("_")
    return package in COMPUTING or home.startswith("IPython.core.display")


def _is_users(function: types.FunctionType) -> bool:
    """Tell whether the user wrote a function. Methods that Python generates do not count."""
    file, package = function.__code__.co_filename, home_of(function)[0]
    if package in COMPUTING or is_database_library(package):  # wherever it is installed
        return False
    if file.startswith("<"):
        return not file.startswith("<frozen") and not function.__name__.startswith("__")
    return is_own(file)


def _is_users_class(kind: type) -> bool:
    members = members_of(kind).values()
    functions = (each for each in members if type(each) is types.FunctionType)
    return home_of(kind) == ["__main__"] or any(map(_is_users, functions))


def _members(value: object) -> Iterator[object]:
    """Yield what an object of the user's holds, and what its class or a class itself does."""
    if not issubclass(type(value), type):
        yield from (type(value), *islice(attributes_of(value).values(), _MOST_ITEMS))
        return
    kind: Any = value
    yield from bases_of(kind)[1:]
    for name, member in members_of(kind).items():
        if type(member) is property:
            yield from (member.fget, member.fset)
            continue
        member = member.__func__ if type(member) in (staticmethod, classmethod) else member
        if not name.startswith("__") or (type(member) is types.FunctionType and _is_users(member)):
            yield member


def _items(value: Any) -> Iterable[object]:
    """Take the first items of a collection, past any method that a subclass has replaced."""
    kind = type(value)
    if issubclass(kind, dict):
        return list(islice(dict.values(value), _MOST_ITEMS))
    for base in (list, tuple, set, frozenset, deque):
        if issubclass(kind, base):
            return list(islice(base.__iter__(value), _MOST_ITEMS))
    if kind is types.SimpleNamespace or is_exactly(kind, "functools._lru_cache_wrapper"):
        return _items(vars(value))
    return ()
