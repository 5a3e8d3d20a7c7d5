"""Keeping the text of hidden checks from every model."""

import re
from collections.abc import Iterable

from .checks import is_hidden, statements_of

HIDDEN_CHECK = "a hidden check"


def visible_checks(checks: Iterable[str]) -> list[str]:
    """For a model, which learns only that there are hidden ones."""
    return list(dict.fromkeys(HIDDEN_CHECK if is_hidden(check) else check for check in checks))


def without_hidden(text: str, checks: Iterable[str]) -> str:
    """For a text that may quote checks, as a plan does. Set-up that others share stays."""
    checks = list(checks)
    shown = {line.strip() for check in checks if not is_hidden(check) for line in check.split("\n")}
    for check in filter(is_hidden, checks):
        for statement in sorted(statements_of(check), key=len, reverse=True):
            lines = [line.strip() for line in statement.split("\n")]
            if not shown.issuperset(lines) and not lines[0].startswith(("import ", "from ")):
                # Also within a string's repr, where a line ends in a backslash and an n.
                pattern = r"(?:\s|\\n)+".join(map(re.escape, filter(None, lines)))
                text = re.sub(rf"(?:(?<!\w)|(?<=\\n)){pattern}(?!\w)", f"# {HIDDEN_CHECK}", text)
    return text
