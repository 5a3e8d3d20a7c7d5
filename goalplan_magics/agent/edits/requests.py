"""A model's request to change a cell: as a tool call, or as a block under an `EDIT CELL` line."""

import json
import re
from dataclasses import dataclass, field

from ...core.fences import split_labelled
from ...core.messages import ToolCall
from ..tools import EDIT_CELL, INSERT_CELL

_HEADING = re.compile(
    r"(?i)[\s*_#>]*(?:EDIT CELL|(INSERT) AFTER)[\s:*_`\"]+([^\s:*`\"]+)[\s:*_`\"]*"
)
_KINDS = ("code", "markdown")


@dataclass(frozen=True)
class EditRequest:
    cell: str  # the id of the one to change, or of the one above a new one
    source: str
    new_kind: str = ""  # for a new cell
    call_id: str = field(default="", compare=False)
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
    """Split a reply's text into its words and the blocks that it labels as cells."""
    prose, labelled = split_labelled(text, _HEADING)
    requests = []
    for heading, block in labelled:
        kind = "markdown" if block.language in ("markdown", "md") else "code"
        requests.append(EditRequest(heading[2], block.code, kind if heading[1] else ""))
    return prose, requests
