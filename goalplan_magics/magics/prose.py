"""Keeping IPython from reading prose as code, and code as our magics."""

import re
import tokenize
from typing import Any

from IPython.core.prefilter import PrefilterChecker
from traitlets import Int

from ..magic_names import PROSE_MAGIC, PROSE_MAGICS, read_magic_cell

_LINE = re.compile(rf"([ \t]*)%({PROSE_MAGIC})[ \t]+(?!\?+\s*$)(\S.*)", re.DOTALL)


class NoAutomagic(PrefilterChecker):
    """A cell that holds only `go` is a mistake, and must not run a plan."""

    priority = Int(650)  # just ahead of IPython's own automagic

    def check(self, line_info: Any) -> Any:
        if line_info.ifun in PROSE_MAGICS and not line_info.esc:
            manager: Any = self.prefilter_manager
            return manager.get_handler_by_name("normal")
        return None


def keep_prose_as_typed(lines: list[str]) -> list[str]:
    """Rewrite our magics as calls, before IPython takes `?` for help or `\\` for a line break."""
    source = "".join(lines)
    if (cell := read_magic_cell(source)) and cell.percents == "%%":
        # IPython refuses an empty body, and the whole goal may be on the first line.
        body = cell.body or "\n"
        return [f"get_ipython().run_cell_magic({cell.name!r}, {cell.line!r}, {body!r})\n"]
    if cell and cell.body.strip():  # a line magic with a kept part, which travels on its line
        line = f"{cell.line}\n{cell.body}"
        return [f"get_ipython().run_line_magic({cell.name!r}, {line!r})\n"]
    if source.lstrip().startswith("%%"):
        return lines
    rewritten: list[str] = []
    for line in lines:
        if (magic := _LINE.fullmatch(line)) and not _inside_statement(rewritten):
            call = f"get_ipython().run_line_magic({magic[2]!r}, {magic[3].strip()!r})"
            rewritten.append(f"{magic[1]}{call}\n")
        else:
            rewritten.append(line)
    return rewritten


# IPython's mark for "skip me when judging whether input is complete". Without it a terminal
# would run `%%goal` at the first Enter.
keep_prose_as_typed.has_side_effects = True  # type: ignore[attr-defined]


def _inside_statement(lines: list[str]) -> bool:
    """Whether the next line would be inside a string or brackets, as in `(x\\n%go + 1)`."""
    python = (line for line in lines if not line.lstrip().startswith(("%", "!")))
    try:
        for _ in tokenize.generate_tokens(python.__next__):
            pass
    except (tokenize.TokenError, SyntaxError):
        return True
    return False
