"""Tab completion after our magics. The flags come from each one's help, so the two agree."""

import re
from functools import partial
from typing import Any

from IPython import get_ipython
from IPython.core.error import TryNext

from ..kernel.scope import current_scope
from ..magic_names import CELL_MAGICS, GOAL_COMMANDS, LINE_MAGICS, read_magic_cell

_FOR_A_NEW_GOAL = ("--sub", "--protect", "--agree", "--checks-only")
_KEYS = [*(f"%{name}" for name in LINE_MAGICS), *(f"%%{name}" for name in CELL_MAGICS)]


def add_completion(shell: Any, magics: Any) -> None:
    for key in _KEYS:
        shell.set_hook("complete_command", partial(_complete, magics), str_key=key)
    shell.Completer.custom_matchers.append(_in_cell_body)


def remove_completion(shell: Any) -> None:
    for key in _KEYS:
        shell.strdispatchers["complete_command"].strs.pop(key, None)
    shell.Completer.custom_matchers.remove(_in_cell_body)


def _complete(magics: Any, _: object, event: Any) -> list[str]:
    typed = event.text_until_cursor
    if mentions := _mentions(typed, event.symbol):
        return mentions
    magic, *words = typed[: len(typed) - len(event.symbol)].split() or [""]
    choices = _choices(magics, magic, words, is_flag=event.symbol.startswith("-")) if magic else []
    if not (found := [choice for choice in choices if choice.startswith(event.symbol)]):
        raise TryNext  # in prose, variables' names are what is wanted
    return found


def _in_cell_body(context: Any) -> Any:
    """Complete a mention under a cell magic. IPython's hook sees only a line that starts one."""
    if isinstance(context, str):  # before IPython 8.6 a matcher is not told of the cell
        return []
    from IPython.core.completer import SimpleCompletion  # new in that version too

    is_ours = read_magic_cell(context.full_text) is not None
    found = _mentions(context.text_until_cursor, context.token) if is_ours else []
    return {"completions": list(map(SimpleCompletion, found)), "suppress": bool(found)}


_in_cell_body.matcher_api_version = 2  # type: ignore[attr-defined]


def _mentions(typed: str, symbol: str) -> list[str]:
    """Complete a variable or a path after `@`. `symbol` is the text that IPython replaces."""
    if "@" not in typed:
        return []
    from ..agent.looking import AT_SIGN
    from ..analysis.values import user_variables
    from ..kernel.look.files import paths_starting

    if not (found := re.search(AT_SIGN + r"""(["']?)([^@]*)$""", typed)):
        return []
    quote, start = found.groups()
    paths = (path if path.endswith("/") else path + quote for path in paths_starting(start))
    names, kept = [*user_variables(get_ipython()), *paths], len(start) - len(symbol)
    return [name[kept:] for name in names if name.startswith(start)] if kept >= 0 else []


def _choices(magics: Any, magic: str, words: list[str], *, is_flag: bool) -> list[str]:
    if magic == "%goalplan":
        return _after_goalplan(words)
    if magic != "%goal":
        method = magics.new_goal if magic == "%%goal" else getattr(magics, magic.lstrip("%"))
        return _flags(method.__doc__) if is_flag or not words else []
    from ..app.session import session_for

    ids = list(reversed(session_for(current_scope()).state.goals))
    if not words:
        return [*GOAL_COMMANDS, *ids]
    if is_flag and words[0] in ("resume", "retry"):
        return [flag for flag in _flags(magics.new_goal.__doc__) if flag not in _FOR_A_NEW_GOAL]
    return ids if words[0] != "list" and not set(words) & set(ids) else []


def _after_goalplan(words: list[str]) -> list[str]:
    from ..core.sharing import SHARE_WORDS
    from .commands import COMMANDS

    if not words:
        return list(COMMANDS)
    if words[0] == "share":
        return [*SHARE_WORDS, "all", "off"]
    return _flags(COMMANDS[words[0]].__doc__) if words[0] in COMMANDS else []


def _flags(help_text: str | None) -> list[str]:
    return list(dict.fromkeys(re.findall(r"--[a-z][a-z-]*", help_text or "")))
