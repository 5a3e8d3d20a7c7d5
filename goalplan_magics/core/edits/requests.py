"""A model's request to change a cell: as a tool call, or as a block under an `EDIT CELL` line."""

import json
from dataclasses import dataclass

from ...agent.tools import EDIT_CELL, INSERT_CELL
from ..fences import find_fences
from ..messages import ToolCall
from ..text import lazy_pattern, unix_lines

_HEADING = lazy_pattern(
    r"(?i)[\s*_#>]*(?:EDIT CELL|(INSERT) AFTER)[\s:*_`\"]+([^\s:*`\"]+)[\s:*_`\"]*"
)
_KINDS = ("code", "markdown")


@dataclass(frozen=True)
class EditRequest:
    cell: str  # the id of the one to change, or of the one above a new one
    source: str
    new_kind: str = ""  # for a new cell
    call_id: str = ""
    problem: str = ""


def edit_in_call(call: ToolCall) -> EditRequest | None:
    if call.name not in (EDIT_CELL.name, INSERT_CELL.name):
        return None
    given, is_new = json.loads(call.arguments), call.name == INSERT_CELL.name
    source, kind = given.get("source"), str(given.get("kind") or "code") * is_new
    cell = str(given.get("after" if is_new else "id") or "")
    if not isinstance(source, str):
        return EditRequest(cell, "", kind, call.id, f'{call.name} needs a string in "source"')
    problem = '"kind" is code or markdown' if is_new and kind not in _KINDS else ""
    return EditRequest(cell, source, kind, call.id, problem)


def split_edits(text: str) -> tuple[str, list[EditRequest]]:
    lines, requests = unix_lines(text), list[EditRequest]()
    for fence in reversed(find_fences(text)):
        above = next((n for n in reversed(range(fence.lines.start)) if lines[n].strip()), None)
        if above is not None and fence.closed and (found := _HEADING.fullmatch(lines[above])):
            kind = "markdown" if fence.language in ("markdown", "md") else "code"
            requests.insert(0, EditRequest(found[2], fence.code, kind * bool(found[1])))
            del lines[above : fence.lines.stop]
    return ("\n".join(lines).strip() if requests else text), requests
