"""Showing a function, class or module for `inspect`: its signature, docstring and source."""

import inspect
import linecache
import re
import sys
import textwrap
import tokenize
import types
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from ...core.text import one_line, paragraphs
from ...introspection.objects import (
    attributes_of,
    bases_of,
    home_of,
    is_exactly,
    members_of,
    own_attribute,
)
from ...introspection.watching import is_users
from ...tables.scalars import is_plain, text_of

_COMPILED = (types.BuiltinFunctionType, types.MethodDescriptorType, types.WrapperDescriptorType)
_DEEPEST = 10
_HEAP_TYPE = 1 << 9  # the flag of a class that was made while Python ran


def is_definition(value: object) -> bool:
    """Whether it is code: a function, a class or a module."""
    kind = type(_unwrapped(value))
    kinds = (types.FunctionType, *_COMPILED)
    is_ufunc = is_exactly(kind, "numpy.ufunc")
    return is_ufunc or any(kind is k for k in kinds) or issubclass(kind, type | types.ModuleType)


def definition(name: str, value: Any) -> str:
    """Write out a value that `is_definition`."""
    kind, inner = type(value), _unwrapped(value)
    if kind is property or kind is cached_property:
        if is_users_function(inner):
            return paragraphs(f"{name} is a property, which inspect does not run.", _source(inner))
        return paragraphs(f"{name} is a property.", _docstring(inner.__doc__))
    if issubclass(kind, types.ModuleType):
        return _module(name, attributes_of(value))
    if issubclass(type(inner), type):
        return _class(name, inner)
    wrapped = (
        "It wraps this function, and may fix some of its arguments." if kind is partial else ""
    )
    # The user's function is short, and its source has its docstring.
    doc = "" if is_own_definition(inner) and _source(inner) else _docstring(inner.__doc__)
    return paragraphs(f"{name}{_signature(inner)}", wrapped, doc, _source(inner, without=doc))


def _unwrapped(value: Any) -> Any:
    """Return the function inside a method, a property, a partial or a decorator."""
    for _ in range(_DEEPEST):
        kind = type(value)
        if kind is types.MethodType or kind is staticmethod or kind is classmethod:
            value = value.__func__
        elif kind is property:
            value = value.fget
        elif kind is partial or kind is cached_property:
            value = value.func
        elif "__wrapped__" in attributes_of(value) and not issubclass(kind, type):
            value = attributes_of(value)["__wrapped__"]
        else:
            break
    return value


def _signature(function: Any) -> str:
    """Write a signature with no annotations. The user's own defaults may be data, so are hidden."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return "(...)"
    shows_defaults = not is_own_definition(function)
    parts: list[str] = []
    for each in parameters:
        if each.kind == each.KEYWORD_ONLY and not any(part.startswith("*") for part in parts):
            parts.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")  # type: ignore[call-overload]
        default = text_of(each.default) if shows_defaults and is_plain(type(each.default)) else "…"
        parts.append(stars + each.name + ("" if each.default is each.empty else f"={default}"))
    return f"({', '.join(parts)})"


def _docstring(text: object) -> str:
    return inspect.cleandoc(text) if type(text) is str else ""


def _source(function: Any, without: str = "") -> str:
    if type(function) is not types.FunctionType or "__signature__" in vars(function):
        return ""  # one that states its signature is made by other code, which would mislead
    code = function.__code__
    lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
    with suppress(tokenize.TokenError, SyntaxError, IndexError):
        source = "".join(inspect.getblock(lines))
        if without and type(function.__doc__) is str:
            source = source.replace(function.__doc__, "(as above)")
        return textwrap.dedent(source).rstrip()
    return ""


def _class(name: str, kind: type) -> str:
    members: dict[str, Any] = {}
    for base in reversed(bases_of(kind)[:-1]):
        members |= members_of(base)
    bases = ", ".join(own_attribute(base, "__name__") for base in bases_of(kind)[1:-1])
    maker = members.get("__init__")
    signature = _signature(_unwrapped(maker)) if type(maker) is types.FunctionType else ""
    public = ", ".join(each for each in members if not each.startswith("_"))
    return paragraphs(
        f"class {name}{signature}" + (f", derived from {bases}" if bases else ""),
        f"Members: {one_line(public, 1500)}" if public else "",
        _docstring(members_of(kind).get("__doc__")),
        *map(_source, map(_unwrapped, filter(is_users_function, members_of(kind).values()))),
    )


def _module(name: str, members: dict[str, Any]) -> str:
    version = members.get("__version__")
    public = ", ".join(sorted(each for each in members if not each.startswith("_")))
    return paragraphs(
        f"{name}: module {members.get('__name__')}"
        + (f" {version}" if type(version) is str else ""),
        f"Members: {one_line(public, 3000)}",
        one_line(_docstring(members.get("__doc__")), 600),
    )


# Whose code it is, and so what may be shown


def is_users_function(value: object) -> bool:
    inner = _unwrapped(value)
    return type(inner) is types.FunctionType and is_users(inner.__globals__)


def is_own_definition(value: object) -> bool:
    """Whether it is the user's, or was made while the kernel ran. Else it is a library's."""
    inner = _unwrapped(value)
    if type(inner) is types.FunctionType:
        is_made = "<locals>" in inner.__code__.co_qualname
        is_ours = home_of(inner)[0] == __name__.partition(".")[0]  # as an MCP server's tool is
        return is_users_function(inner) or (is_made and not is_ours)
    if not issubclass(type(inner), type | types.ModuleType):
        return False
    module = sys.modules.get(_home(inner))
    found: object = module
    if issubclass(type(inner), type):
        for name in own_attribute(inner, "__qualname__").split("."):
            members = members_of(found) if isinstance(found, type) else attributes_of(found)
            found = members.get(name)
    return is_users(attributes_of(module)) or (found is not inner and not _is_compiled(inner))


def needs_to_show(value: object) -> set[str]:
    """Name the share words that `definition` needs. An installed library's code needs none.

    The user's code needs the word for where it is written: a cell or a file. If one of its words is
    written in neither, that came from data, so it also needs `values`.
    """
    if not is_own_definition(value):
        return set()
    inner, needs, written = _unwrapped(value), set[str](), set[str]()
    for part in _parts(inner):
        if type(part) is types.FunctionType:
            namespace, file = part.__globals__, part.__code__.co_filename
        else:
            namespace = _globals_of(part)
            file = namespace.get("__file__", "")
        if is_users(namespace):
            needs.add("history" if namespace.get("__name__") == "__main__" else "files")
        written.update(_words("".join(linecache.getlines(file)) if type(file) is str else ""))
    return needs if _words(" ".join(_filled_in(inner))) <= written else needs | {"values"}


def _parts(inner: Any) -> list[Any]:
    """List a definition and, for a class, the user's own bases and their functions."""
    if not issubclass(type(inner), type):
        return [inner]
    bases = list(filter(is_own_definition, bases_of(inner)))
    members = (_unwrapped(each) for base in bases for each in members_of(base).values())
    return bases + list(filter(is_users_function, members))


def _filled_in(inner: Any) -> Iterator[str]:
    """Yield the texts that `definition` takes from the objects, and not from their source."""
    for part in _parts(inner):
        if type(part) is types.FunctionType:
            yield _signature(part)
            yield "" if _source(part) else _docstring(part.__doc__)
        else:
            members = members_of(part) if issubclass(type(part), type) else attributes_of(part)
            yield from (name for name in members if not name.startswith("_"))
            yield from (_docstring(members.get(name)) for name in ("__doc__", "__version__"))
            yield own_attribute(part, "__name__") if issubclass(type(part), type) else ""


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _home(inner: Any) -> str:
    is_module = issubclass(type(inner), types.ModuleType)
    return str(attributes_of(inner).get("__name__")) if is_module else ".".join(home_of(inner))


def _globals_of(inner: Any) -> dict[str, Any]:
    is_module = issubclass(type(inner), types.ModuleType)
    return attributes_of(inner if is_module else sys.modules.get(_home(inner)))


def _is_compiled(inner: Any) -> bool:
    return issubclass(type(inner), type) and not vars(type)["__flags__"].__get__(inner) & _HEAP_TYPE
