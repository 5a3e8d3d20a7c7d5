"""A function, class or module in words: its signature, docstring and source."""

import inspect
import linecache
import textwrap
import tokenize
import types
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from ...analysis.tables.classes import is_exactly, own_attribute
from ...analysis.tables.plain_values import is_plain, text_of
from ...analysis.values import attributes_of, bases_of, home_of, members_of
from ...core.text import one_line, paragraphs

_COMPILED = (types.BuiltinFunctionType, types.MethodDescriptorType, types.WrapperDescriptorType)
_DEEPEST = 10


def is_definition(value: object) -> bool:
    """Whether it is code, and holds no value of the user's."""
    kind = type(value := _unwrapped(value))
    kinds = (types.FunctionType, *_COMPILED)
    is_ufunc = is_exactly(kind, "numpy.ufunc")
    return is_ufunc or any(kind is k for k in kinds) or issubclass(kind, type | types.ModuleType)


def is_from_notebook(value: object) -> bool:
    return home_of(_unwrapped(value)) == ["__main__"]


def definition(name: str, value: Any) -> str:
    kind, inner = type(value), _unwrapped(value)
    if kind is property or kind is cached_property:
        return paragraphs(f"{name} is a property, which inspect does not run.", _source(inner))
    if issubclass(kind, types.ModuleType):
        return _module(name, attributes_of(value))
    if issubclass(type(inner), type):
        return _class(name, inner)
    wrapped = "It wraps this function, and may fix some of its arguments." * (kind is partial)
    # A notebook's function is short, and its source has its docstring.
    doc = "" if is_from_notebook(inner) and _source(inner) else _docstring(inner.__doc__)
    return paragraphs(f"{name}{_signature(inner)}", wrapped, doc, _source(inner, without=doc))


def _unwrapped(value: Any) -> Any:
    for _ in range(_DEEPEST):
        kind = type(value)
        if kind is types.MethodType:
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
    """Without annotations. A default of the notebook's own function may be the user's data."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return "(...)"
    shows_defaults = not is_from_notebook(function)
    parts: list[str] = []
    for each in parameters:
        if each.kind == each.KEYWORD_ONLY and not any(part.startswith("*") for part in parts):
            parts.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")  # type: ignore[call-overload]
        default = text_of(each.default) if shows_defaults and is_plain(type(each.default)) else "…"
        parts.append(f"{stars}{each.name}" + f"={default}" * (each.default is not each.empty))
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
        f"class {name}{signature}" + f", derived from {bases}" * bool(bases),
        public and f"Members: {one_line(public, 1500)}",
        _docstring(members_of(kind).get("__doc__")),
        *(map(_source, members_of(kind).values()) if is_from_notebook(kind) else ()),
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
