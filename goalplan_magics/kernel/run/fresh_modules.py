"""Reloading the user's modules whose files the agent changed, so that a check runs the new code."""

import ast
import gc
import glob
import importlib
import linecache
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from ...analysis.effects import run_with
from ...analysis.reach import (
    imported_by,
    names_reached,
    own_modules_used,
    own_source,
    project_folders,
    with_imported,
)
from ...analysis.source import bound_by, statements_in
from ...analysis.values import is_imported
from ...introspection.objects import ABSENT, is_own

Stamp = tuple[int, ...]

_SET_BY_IMPORT = (
    "__name__", "__file__", "__cached__", "__loader__", "__package__", "__path__", "__spec__",
)  # fmt: skip


class FreshModules:
    """Lasts as long as the kernel, so that a goal that is run again does not pass on old code."""

    def __init__(self, namespace: dict[str, Any], code_so_far: Callable[[], Iterable[str]]) -> None:
        self._namespace, self._code_so_far = namespace, code_so_far
        self._seen: set[str] = set()  # of `sys.modules`
        self._own: set[str] = set()
        self._stale: set[str] = set()
        self._loaded: dict[str, dict[str, Any]] = {}  # each module's names, as we last loaded it
        self._gone: dict[str, tuple[str, str, object]] = {}  # by variable: module, name, value

    @contextmanager
    def noting_changes(self) -> Iterator[None]:
        """Note each module whose file the block changes, also one that the block imports."""
        self._own |= set(filter(own_source, sys.modules.keys() - self._seen))
        self._seen = set(sys.modules)
        paths = {name: path for name in self._own if (path := own_source(name))}
        watcher = _ImportWatcher({name: _stamp(path) for name, path in paths.items()})
        sys.meta_path.insert(0, watcher)
        try:
            yield
        finally:
            with suppress(ValueError):
                sys.meta_path.remove(watcher)
            for name, before in watcher.stamps.items():
                if path := own_source(name):
                    self._own.add(name)
                    if _stamp(path) != before:
                        self._stale.add(name)

    def load_for(self, check: ast.AST) -> None:
        """Load the changed modules again, with those that import them.

        Raises `ImportError` if the check uses one that no longer loads, or a name that is gone.
        """
        importlib.invalidate_caches()  # a folder's listing may be older than a new file
        if not (self._stale or self._gone):
            return
        broken = self._load_stale() if self._stale else {}
        reached = names_reached(check, self._namespace)
        if broken:
            used = own_modules_used(check, self._namespace)
            used |= {found[0] for name, found in self._from_imports().items() if name in reached}
            for name in with_imported(used):
                if error := broken.get(name):
                    raise ImportError(f"{name} no longer loads: {type(error).__name__}: {error}")
        for variable, (module, name, value) in list(self._gone.items()):
            if self._namespace.get(variable, ABSENT) is not value:
                del self._gone[variable]
            elif variable in reached:
                raise ImportError(f"{module} no longer defines {name}")

    def members(self, module: object) -> dict[str, Any] | None:
        """Return a module's names as we last loaded it, or None if we never did."""
        return self._loaded.get(getattr(module, "__name__", "")) if _is_module(module) else None

    def current(self, value: Any) -> Any:
        """Return the new version of a function, class or module, or `ABSENT` if it is gone."""
        if not (self._loaded and is_imported(value, self._namespace)):
            return value
        if _is_module(value):
            return sys.modules.get(value.__name__, value) if self.members(value) else value
        members = self._loaded.get(getattr(value, "__module__", None) or "")
        name = getattr(value, "__qualname__", "")
        is_method = type(value) is types.MethodType
        if members and name.isidentifier() and not is_method:
            return members.get(name, ABSENT)
        return value

    def _load_stale(self) -> dict[str, BaseException]:
        """Load the changed modules. Return those that fail, which stay as they were."""
        self._stale = set(filter(own_source, self._stale))
        broken, loaded = dict[str, BaseException](), set[str]()
        old: list[object] = [type(value) for value in self._namespace.values()]
        order = with_imported(self._own | self._stale)
        try:
            for name in order:
                if name in self._stale or imported_by(name) & loaded:
                    self._stale.add(name)
                    before = list(vars(sys.modules[name]).values())
                    try:
                        self._loaded[name] = _load(name)
                    except (Exception, SystemExit) as error:
                        broken[name] = error
                    else:
                        old += before
                        loaded.add(name)
        finally:
            if loaded:
                self._renew_objects([*old, *self._namespace.values()])
                self._renew_variables(loaded)
        self._stale -= loaded
        return broken

    def _renew_objects(self, old: list[object]) -> None:
        """Make old functions, and the objects of old classes, run the new code too."""
        classes: dict[int, tuple[type, type]] = {}
        for value in old:
            if (new := self.current(value)) is value:
                continue
            if isinstance(value, type) and isinstance(new, type):
                classes[id(value)] = value, new
            elif type(value) is types.FunctionType and type(new) is types.FunctionType:
                with suppress(ValueError):  # it closes over other variables now
                    value.__code__ = new.__code__
                    value.__defaults__, value.__kwdefaults__ = new.__defaults__, new.__kwdefaults__
        if not classes:
            return
        for held in gc.get_referrers(*(kind for kind, _ in classes.values())):
            if id(type(held)) in classes:
                with suppress(TypeError):  # its slots have changed
                    object.__setattr__(held, "__class__", classes[id(type(held))][1])

    def _renew_variables(self, loaded: set[str]) -> None:
        """Point the variables that were imported from these modules at the new values."""
        imports = self._from_imports()
        for variable, value in list(self._namespace.items()):
            module, name = imports.get(variable, ("", ""))
            if module in loaded:
                new = self._loaded[module].get(name, ABSENT)
            elif (new := self.current(value)) is ABSENT:
                module, name = value.__module__, value.__qualname__
            if new is ABSENT:
                self._gone[variable] = module, name, value
            elif new is not value:
                self._namespace[variable] = new

    def _from_imports(self) -> dict[str, tuple[str, str]]:
        """Map each variable that `from ... import` bound last to its module and name."""
        found: dict[str, tuple[str, str]] = {}
        # Parsing is the slow part, and few of a long session's cells can change what is found.
        cells = (c for c in self._code_so_far() if any(word in c for word in ("import", *found)))
        for statement in (each for code in cells for each in statements_in(code)):
            if isinstance(statement, ast.ImportFrom) and own_source(home := statement.module or ""):
                for alias in statement.names:
                    names = _public_names(home) if alias.name == "*" else [alias.name]
                    found |= {alias.asname or name: (home, name) for name in names}
            else:
                for name in (name for node in run_with(statement) for name in bound_by(node)):
                    found.pop(name, None)
        return found


def drop_old_bytecode_under(folder: Path) -> None:
    """Delete old bytecode in a project, for a check that starts another Python."""
    for parent, names in project_folders(folder):
        if (parent / "__pycache__").is_dir():
            for name in names:
                if name.endswith(".py"):
                    _drop_old_bytecode(parent / name)


def _drop_old_bytecode(source: Path) -> None:
    """Delete bytecode that is older than its source.

    Python goes by the source's size and whole second, so it misses a quick edit of the same length.
    """
    with suppress(OSError):
        found = source.stat()
        written = max(found.st_mtime_ns, found.st_ctime_ns)
        for cached in source.parent.glob(f"__pycache__/{glob.escape(source.stem)}.*.pyc"):
            if cached.stat().st_mtime_ns <= written:
                cached.unlink()


class _ImportWatcher:
    """Stamps a file of the user's as it is imported, and leaves the import to the other finders."""

    def __init__(self, stamps: dict[str, Stamp]) -> None:
        self.stamps = stamps

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        if folders := [each for each in path or sys.path if type(each) is str and is_own(each)]:
            with suppress(Exception):  # the real import reports it
                spec = PathFinder.find_spec(name, folders)
                if spec and spec.origin and spec.origin.endswith(".py"):
                    _drop_old_bytecode(source := Path(spec.origin))
                    self.stamps.setdefault(name, _stamp(source))


def _load(name: str) -> dict[str, Any]:
    """Run the module's source in its own namespace, emptied first so that no old name survives."""
    members, path = vars(sys.modules[name]), own_source(name)
    assert path
    linecache.checkcache(str(path))
    code = compile(path.read_bytes(), str(path), "exec", dont_inherit=True)
    before = dict(members)
    for key in before:
        is_submodule = sys.modules.get(f"{name}.{key}", ABSENT) is before[key]
        if key not in _SET_BY_IMPORT and not is_submodule:
            del members[key]
    try:
        exec(code, members)
    except BaseException:
        members.clear()
        members.update(before)
        raise
    return dict(members)


def _public_names(module: str) -> list[str]:
    members = vars(sys.modules[module])
    return list(members.get("__all__", [name for name in members if not name.startswith("_")]))


def _is_module(value: object) -> bool:
    return type(value) is types.ModuleType


def _stamp(path: Path) -> Stamp:
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino
