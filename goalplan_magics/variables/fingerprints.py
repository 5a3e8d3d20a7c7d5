"""A digest of a variable's value that two processes can compare."""

import hashlib
import json
import math
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..analysis.tables import ADAPTERS
from ..analysis.values import user_variables

_ATOMS = (types.NoneType, bool, int, float, complex, str, bytes, bytearray, range)
_QUICK_ATOMS = {types.NoneType, bool, int, float, str}
_CLASS_BOOKKEEPING = (types.GetSetDescriptorType, types.MemberDescriptorType)


class Fingerprint(NamedTuple):
    digest: str  # empty if the value cannot be read, as a connection cannot
    # False if it holds a library's object with no notion of equality. The state of such an object
    # includes caches and addresses, so a digest that differs proves nothing.
    exact: bool


def fingerprints(
    variables: Mapping[str, object], most_objects: float = math.inf
) -> dict[str, Fingerprint]:
    found = {}
    for name, value in variables.items():
        reader = _Reader(most_objects)
        try:
            found[name] = Fingerprint(reader.digest(value).hex(), reader.exact)
        except Exception:
            found[name] = Fingerprint("", exact=False)
    return found


def save_fingerprints(shell: Any, path: str) -> None:
    """Called in the fresh kernel, after the notebook's last cell."""
    Path(path).write_text(json.dumps(fingerprints(user_variables(shell))), encoding="utf-8")


class _Reader:
    def __init__(self, most_objects: float) -> None:
        self.exact = True
        self._objects_left = most_objects
        self._open: dict[int, int] = {}  # the depth of each object that we are inside
        self._done: dict[int, tuple[object, bytes]] = {}  # held, so that its id is not used again
        self._inside_value = 0

    def digest(self, value: Any) -> bytes:
        kind = type(value)
        self._spend(1)
        if kind in _ATOMS:
            text = hex(value) if kind is int else repr(value)
            return _hashed(kind.__name__.encode(), text.encode(errors="surrogatepass"))
        if id(value) in self._open:
            return _hashed(b"cycle", bytes(len(self._open) - self._open[id(value)]))
        if id(value) not in self._done:
            self._open[id(value)] = len(self._open)
            try:
                found = _hashed(kind.__qualname__.encode(), *self._parts(value, kind))
            finally:
                del self._open[id(value)]
            self._done[id(value)] = value, found
        return self._done[id(value)][1]

    def _spend(self, objects: float) -> None:
        """An item of a flat list, or a kilobyte of an array, costs less than one object."""
        self._objects_left -= objects
        if self._objects_left < 0:
            raise OverflowError

    def _each(self, *values: Any) -> list[bytes]:
        return [self.digest(value) for value in values]

    def _parts(self, value: Any, kind: type) -> list[bytes]:
        numpy = sys.modules.get("numpy")
        if kind is list or kind is tuple:
            self._spend(len(value) / 20)
            if set(map(type, value)) <= _QUICK_ATOMS:  # as a column of text is
                return [repr(value).encode(errors="surrogatepass")]
            return self._each(*value)
        if isinstance(value, set | frozenset):
            return sorted(self._each(*value))
        if kind is dict:
            return sorted(_hashed(*self._each(*pair)) for pair in value.items())
        if isinstance(value, types.ModuleType):
            return self._each(value.__name__)
        if isinstance(value, types.CodeType):
            return self._each(value.co_code, value.co_consts, value.co_names, value.co_varnames)
        if isinstance(value, type | types.FunctionType):
            return self._definition(value)
        if isinstance(value, staticmethod | classmethod):
            return self._each(value.__func__)
        if kind is property:
            return self._each(value.fget, value.fset)
        if numpy and kind is numpy.ndarray:
            self._spend(value.nbytes / 1000)
            whole = value.dtype.hasobject or value.dtype.kind in "TV" or value.dtype.char in "gG"
            if not whole and value.dtype.kind == "f" and numpy.isnan(value).any():
                value = numpy.where(numpy.isnan(value), numpy.nan, value).astype(value.dtype)
            data = self.digest(value.tolist()) if whole else value.tobytes()
            return [*self._each(value.shape, str(value.dtype)), data]
        for adapter in ADAPTERS:
            if (parts := adapter.fingerprint_parts(value)) is not None:
                return list(map(self._table_part, parts))
        return self._state(value, kind)

    def _table_part(self, part: object) -> bytes:
        self._spend(len(part) / 1000 if type(part) is str else 0)
        found = self.digest(part)
        self._done.pop(id(part), None)  # or a copy of the whole table would stay in memory
        return found

    def _definition(self, value: Any) -> list[bytes]:
        if value.__module__ != "__main__":
            return self._each(value.__module__, value.__qualname__)
        if isinstance(value, type):
            members = {
                name: member
                for name, member in vars(value).items()
                if not isinstance(member, _CLASS_BOOKKEEPING)
                and (isinstance(member, types.FunctionType) or not name.startswith("_"))
                and name != "__annotate_func__"  # it holds all of the above, from Python 3.14
            }
            return self._each(value.__qualname__, value.__bases__, members)
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        return self._each(value.__code__, value.__defaults__, value.__kwdefaults__, held)

    def _state(self, value: Any, kind: type) -> list[bytes]:
        """What pickle would store, read part by part: pickle's bytes differ for equal values."""
        state = value.__reduce_ex__(4)
        if isinstance(state, str):  # a global's name
            return self._each(state)
        is_holder = kind.__module__ in ("__main__", "builtins", "collections", "types")
        has_equality = any("__eq__" in vars(base) for base in kind.__mro__[:-1])
        is_value = not is_holder and (has_equality or hasattr(kind, "get_params"))  # or estimator
        self.exact &= is_holder or is_value or bool(self._inside_value)
        self._inside_value += is_value
        try:
            return self._each(*state[:3], *(list(items or ()) for items in state[3:5]))
        finally:
            self._inside_value -= is_value


def _hashed(*parts: bytes) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8))
        digest.update(part)
    return digest.digest()
