"""A model's request to change a cell: as a tool call, or as a block under an `EDIT CELL` line."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..core.look import Look, look_in_call
from ..core.markdown import split_labelled, split_python
from ..core.model import Tool, ToolCall
from ..core.text import head_and_tail, one_line
from .stopping import Stop, asks_first, stop_in_call
from .tools import (
    ASK_USER,
    EDIT_CELL,
    INSERT_CELL,
    PROPOSE_CHECKS,
    REMEMBER,
    RUN_PYTHON,
    whole_number,
)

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


@dataclass(frozen=True)
class Proposal:
    """Code that the model asks to run."""

    code: str
    call_id: str = field(default="", compare=False)  # empty for code in the reply's text
    step: int = 0  # the argument of `run_python`
    once: bool = False

    @property
    def is_once(self) -> bool:
        return self.once or opens_with_comment(self.code, "once")


@dataclass(frozen=True)
class CheckProposal:
    """A list of checks that the model offers in place of the goal's."""

    source: str
    reason: str
    call_id: str = field(default="", compare=False)


@dataclass(frozen=True)
class LineProposal:
    """A line that the model offers for the project's conventions."""

    text: str
    call_id: str = field(default="", compare=False)


@dataclass(frozen=True)
class Mistake:
    """A call that cannot be carried out, and what is wrong with it."""

    problem: str
    call_id: str = field(default="", compare=False)


Action = Proposal | CheckProposal | LineProposal | Look | EditRequest | Stop | Mistake


@dataclass(frozen=True)
class Reading:
    """A reply, split into its words and what it asks for, in order."""

    prose: str
    actions: tuple[Action, ...] = ()


def opens_with_comment(code: str, word: str) -> bool:
    """Whether one of the first two lines is a comment of just this word, as in `# once`."""
    first_lines = code.strip().split("\n")[:2]
    return any(re.fullmatch(rf"(?i)#\s*{word}\W*", line) for line in first_lines)


def action_in(call: ToolCall, tools: Sequence[Tool]) -> Action:
    """Read a tool call. One that is malformed or unknown is a `Mistake`."""
    names = [tool.name for tool in tools]
    if call.name not in names:
        unknown = one_line(call.name, 80)
        return Mistake(f"there is no tool {unknown!r}; there are {', '.join(names)}", call.id)
    if action := stop_in_call(call) or look_in_call(call):
        return action
    if call.malformed is not None:
        written = head_and_tail(call.malformed, 600)
        return Mistake(f"the arguments are not a JSON object: {written}", call.id)
    given = json.loads(call.arguments)
    if call.name == RUN_PYTHON.name:
        return _proposal(given, call.id)
    if call.name == PROPOSE_CHECKS.name:
        return _check_proposal(given, call.id)
    if call.name == REMEMBER.name:
        if isinstance(text := given.get("text"), str):
            return LineProposal(text, call.id)
        return Mistake('remember needs a string in "text"', call.id)
    return edit_in_call(call) or Mistake(f'{ASK_USER.name} needs a "question"', call.id)


def _proposal(given: dict[str, object], call_id: str) -> Proposal | Mistake:
    code, step = given.get("code"), whole_number(given.get("step"))
    if not isinstance(code, str) or not code.strip():
        return Mistake('run_python needs a string of Python in "code"', call_id)
    if step is None:
        return Mistake('run_python needs one whole number in "step"', call_id)
    return Proposal(code, call_id, step, str(given.get("once")).lower() == "true")


def _check_proposal(given: dict[str, object], call_id: str) -> CheckProposal | Mistake:
    checks, reason = given.get("checks"), str(given.get("reason") or "").strip()
    if isinstance(checks, str):
        checks = [checks]
    if not (isinstance(checks, list) and all(isinstance(check, str) for check in checks)):
        return Mistake('propose_checks needs a list of assert statements in "checks"', call_id)
    if not reason:
        return Mistake('propose_checks needs a "reason", for the user to decide by', call_id)
    return CheckProposal("\n".join(checks), reason, call_id)


# Whether code in a reply's text is only shown, and is no request to run it.
IsQuotation = Callable[[str], bool]


def split_pieces(text: str, is_quotation: IsQuotation) -> tuple[str, list[Proposal]]:
    """Split text into its words and the Python blocks to run. A reply that asks first has none."""
    if asks_first(text):
        return text, []
    prose, blocks = split_python(text, is_quotation)
    return prose, [Proposal(block) for block in blocks]
