"""Running a library's code, and stopping it before it reaches the user's code or the outside."""

import gc
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from .objects import has_member, is_own

_T = TypeVar("_T")

_OUTSIDE_MARKS = ("fileno", "commit")  # of a file or socket, and of a connection or session
_SYSTEM_MODULES = ("_socket", "_posixsubprocess", "_winapi", "_sqlite3", "posix", "nt")
_OPENERS = ("open", "start_new_thread", "start_joinable_thread")
_ONLY_ASKING = ("fspath", "stat", "lstat", "getpid", "getcwd", "cpu_count", "get_terminal_size")


class Stopped(BaseException):
    """Says what watched code was about to do. No `except Exception` swallows it."""


def watched(function: Callable[[], _T], *, may_reach_outside: bool = False) -> _T:
    """Call a function, and raise `Stopped` if it goes to run the user's code or to reach outside.

    It is stopped before its first call on a file or connection, so those are left as they were.
    Only this thread is watched, and compiled code cannot be seen into.
    """
    stops: list[Stopped] = []

    def watch(frame: types.FrameType, event: str, called: Any) -> None:
        why = ""
        if event == "call" and is_users(frame.f_globals):
            why = f"run the user's own code, {frame.f_code.co_qualname}"
        elif event in ("call", "c_call") and not may_reach_outside:
            why = _python_call_outside(frame) if event == "call" else _compiled_call_outside(called)
        if why and not _is_importing(frame):
            stops.append(Stopped(why))
            raise stops[-1]

    def watch_again(frame: types.FrameType, *_: object) -> Any:
        """Set the watch again: Python drops one that raises, and a bare `except` would go on."""
        frame.f_trace_lines = False
        if sys.getprofile() is None:
            sys.setprofile(watch)
        return watch_again

    profiler, tracer, collects = sys.getprofile(), sys.gettrace(), gc.isenabled()
    with warnings.catch_warnings(action="ignore"):
        try:
            gc.disable()  # it would call the `__del__` of anything
            sys.settrace(watch_again)
            sys.setprofile(watch)
            found = function()
        except Exception:
            if not stops:
                raise
        finally:
            sys.settrace(tracer)
            sys.setprofile(profiler)
            if collects:
                gc.enable()
    if stops:
        raise stops[0]
    return found


def leads_outside(kind: type) -> bool:
    """Tell whether a class is a file, a socket or a connection, by the methods that those have."""
    has_mark = any(has_member(kind, mark) for mark in _OUTSIDE_MARKS)
    return has_mark and not has_member(kind, "getvalue")  # as StringIO has


def is_users(namespace: dict[str, Any]) -> bool:
    """Tell whether these are the globals of the notebook, or of a module of the user's."""
    file = namespace.get("__file__")
    return namespace.get("__name__") == "__main__" or (type(file) is str and is_own(file))


def _python_call_outside(frame: types.FrameType) -> str:
    code = frame.f_code
    if code.co_varnames[:1] == ("self",) and leads_outside(type(frame.f_locals.get("self"))):
        return f"use a file or connection, in {code.co_qualname}"
    return ""


def _compiled_call_outside(compiled: Any) -> str:
    owner, name = compiled.__self__, compiled.__name__
    if type(owner) is types.ModuleType:
        is_system = owner.__name__ in _SYSTEM_MODULES and not name.startswith(("_", *_ONLY_ASKING))
        is_outside = is_system or name in _OPENERS
    else:
        is_outside = leads_outside(type(owner))
    return f"reach outside the kernel, with {name}()" if is_outside else ""


def _is_importing(frame: types.FrameType | None) -> bool:
    """Tell whether a library is importing one of its own parts, as many do at first use."""
    if frame and is_users(frame.f_globals):
        return False
    while frame and frame.f_code is not watched.__code__:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False
