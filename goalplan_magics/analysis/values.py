"""The values behind the names in code: their kind, their parts and the functions they hold."""

import ast
import dis
import gc
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial
from pathlib import PurePath
from typing import Any

from ..introspection.objects import (
    ABSENT,
    ATOMS,
    attributes_of,
    bases_of,
    derives_from,
    has_member,
    home_of,
    members_of,
)
from ..tables import PACKAGES, column_names, is_table

Namespace = Mapping[str, Any]
Place = tuple[Any, ...]  # a variable's name, then keys, columns or attributes: ("df", "price")
# Their functions work on what they are given, and return the result.
DATA_PACKAGES = PACKAGES | {
    "builtins", "collections", "datetime", "decimal", "fractions", "json", "math", "matplotlib",
    "numpy", "re", "seaborn", "statistics",
}  # fmt: skip

_ATOM_IDS = frozenset(map(id, ATOMS))  # by id, as hashing a class calls its metaclass
_CODE = (types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.MethodType)
_FIXED_IDS = _ATOM_IDS.union(map(id, (tuple, frozenset, *_CODE)))
_COLLECTIONS = (dict, list, tuple, set, frozenset, deque)
_MOST_PARTS = 1_000
_MOST_ITEMS = 20_000


def user_variables(shell: Any) -> dict[str, Any]:
    """Return the shell's variables, without private ones and those that IPython put there."""
    hidden = shell.user_ns_hidden
    return {
        name: value
        for name, value in list(shell.user_ns.items())
        if type(name) is str
        and not name.startswith("_")
        and not (name in hidden and hidden[name] is value)
    }


def is_data(value: object) -> bool:
    """Tell whether it is plain data, or a library's function on data. An iterator is neither."""
    home, kind = home_of(value), type(value)
    if home[0] not in DATA_PACKAGES or "random" in home:
        return False
    return kind is not types.MethodType and not is_iterator(value)


def is_iterator(value: object) -> bool:
    """Tell whether reading a value may use it up."""
    return has_member(type(value), "__next__")


def is_fixed(value: object) -> bool:
    """Tell whether a value cannot be changed in place."""
    return id(type(value)) in _FIXED_IDS


def is_notebooks(value: object, namespace: Namespace) -> bool:
    """Tell whether a value is a function that the notebook defines."""
    return type(value) is types.FunctionType and value.__globals__ is namespace


def is_variable(name: str, namespace: Namespace) -> bool:
    """Tell whether a name is bound, and not to an import."""
    return name in namespace and not is_imported(namespace[name], namespace)


def is_imported(value: Any, namespace: Namespace) -> bool:
    """Tell whether a value is a module, or a function or class from one."""
    if issubclass(type(value), types.ModuleType):
        return True
    if not callable(value) or home_of(value) == ["__main__"] or is_notebooks(value, namespace):
        return False
    is_ours = getattr(value, "__module__", None) == "__main__"  # as under `functools.cache`
    return not is_ours and isinstance(getattr(value, "__name__", None), str)


def value_at(place: Place, namespace: Namespace) -> Any:
    """Look up a variable, or a part of one. `ABSENT` if there is none."""
    value = namespace.get(place[0], ABSENT)
    for key in place[1:]:
        if is_table(value):
            value = value[key] if key in column_names(value) else ABSENT
        else:
            value = (value if type(value) is dict else attributes_of(value)).get(key, ABSENT)
    return value


def has_named_parts(value: object) -> bool:
    """Tell whether `value_at` can look inside a value."""
    return type(value) is dict or is_table(value) or _is_record(value)


def texts_in(node: ast.AST, namespace: Namespace) -> list[str]:
    """List the strings and paths in an expression and in its variables, from left to right."""
    found, waiting = [], [node]
    while waiting:
        part = waiting.pop()
        waiting += reversed(list(ast.iter_child_nodes(part)))
        value = getattr(part, "value", None)
        if isinstance(part, ast.Name):
            value = namespace.get(part.id)
        if type(value) is str or issubclass(type(value), PurePath):
            found.append(str(value))
    return found


def reached(names: Iterable[str], namespace: Namespace) -> set[str]:
    """Find the variables among `names`, and those that the notebook's code behind them names."""
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in found and name in namespace:
            found.add(name)
            waiting += globals_read(functions_in(namespace[name]), namespace)
    return found


def globals_read(functions: Iterable[Any], namespace: Namespace) -> list[str]:
    """List the global names that the notebook's functions among these read."""
    codes = (function.__code__ for function in functions if is_notebooks(function, namespace))
    return [name for code in dict.fromkeys(codes) for name in _globals_in(code)]


def functions_in(value: object) -> Iterator[Any]:
    """Yield what may run when a value is used: itself, what it wraps, and its class's methods."""
    seen, waiting = set[int](), [value]
    while waiting:
        if id(part := waiting.pop()) not in seen:
            seen.add(id(part))
            yield part
            waiting += (held for held in _held_by(part) if callable(held) or part is value)


def functions_held(value: object) -> list[types.FunctionType]:
    """Find the functions in a value's containers and attributes, for about a millisecond."""
    found: list[Any] = []
    seen, waiting, items_left = set[int](), deque([value]), _MOST_ITEMS
    while waiting and len(seen) < _MOST_PARTS:
        part = waiting.popleft()
        kind = type(part)
        if id(part) in seen or id(kind) in _ATOM_IDS:
            continue
        seen.add(id(part))
        if kind is types.FunctionType:
            found.append(part)
        base: Any = next((each for each in _COLLECTIONS if issubclass(kind, each)), None)
        if base is None:
            waiting += _held_by(part)
        elif base.__len__(part) <= items_left:
            items_left -= base.__len__(part)
            items = list(base.__iter__(part))
            if issubclass(kind, dict):
                items += base.values(part)
            if not _ATOM_IDS.issuperset(map(id, map(type, items))):
                waiting += items
    return found


def _held_by(value: Any) -> list[object]:
    kind = type(value)
    if kind is types.FunctionType:
        held = [*gc.get_referents(*value.__closure__ or ()), *(value.__defaults__ or ())]
        return held if value.__module__ == "__main__" else [*vars(value).values()]
    if kind is types.MethodType:
        return [value.__self__, value.__func__]
    if kind is types.BuiltinFunctionType:
        return [value.__self__]
    if kind is partial:
        return [value.func, *value.args, *value.keywords.values()]
    if issubclass(kind, type):
        ours = (base for base in bases_of(value) if home_of(base) == ["__main__"])
        members = (each for base in ours for each in members_of(base).items())
        return [_function_of(member) for name, member in members if name != "__slotnames__"]
    if _is_record(value):
        return [kind, *attributes_of(value).values()]
    return [value.__wrapped__] if derives_from(kind, "functools._lru_cache_wrapper") else []


def _function_of(member: Any) -> object:
    if type(member) is staticmethod or type(member) is classmethod:
        return member.__func__
    return member.fget if type(member) is property else member


def _is_record(value: object) -> bool:
    """Tell whether it is an object of one of the notebook's classes, or a `SimpleNamespace`."""
    return type(value) is types.SimpleNamespace or home_of(type(value)) == ["__main__"]


@lru_cache(1024)
def _globals_in(code: types.CodeType) -> tuple[str, ...]:
    names = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return (*names, *(name for each in inner for name in _globals_in(each)))
