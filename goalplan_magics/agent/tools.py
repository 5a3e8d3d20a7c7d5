"""The tools that a model may use: how each is described, read from a reply and carried out.

To add one, write its section here (a `Tool`, a frozen dataclass for its arguments and `call_id`,
a reader and a handler) and give it a row in `_TABLE`, at the end. A model with no tool calls can
use it too if the row has an `in_text` and `HOW_TO_PROPOSE` says how to write it.

One model is sent the same bytes in every kernel and mode, as the prompt cache depends on that.
"""

import ast
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from ..core.look import Look
from ..core.markdown import find_fences, split_labelled
from ..core.model import Tool, ToolCall
from ..core.run import Run
from ..core.text import head_and_tail, one_line, unix_lines
from ..goals.checks import logical_line
from .actions import (
    ASK_USER,
    GIVE_UP,
    Action,
    CheckProposal,
    EditRequest,
    LineProposal,
    Mistake,
    Proposal,
    Result,
    Stop,
    stop_in_call,
)
from .looking import make_look
from .memory import offer_line
from .pieces import run_piece

A = TypeVar("A", bound=Action)

# For the brief of a model with no tool calls.
HOW_TO_LOOK = """\
To look, write one of these lines, and nothing after it. The result comes in the next message.
LOOK: inspect("NAME") gives a table's profile, a function's source or an object's fields
LOOK: query("SELECT ...") runs DuckDB SQL over the tables, by their variables' names, \
and over files, as in from 'data/*.parquet'
LOOK: query("SELECT ...", "SOURCE") runs it on a connection's variable, or an Excel or SQLite file
LOOK: read_file("PATH", 1) reads a text file from that line, or lists a folder
LOOK: read_notebook(1, 20) reads those cells, with their ids
LOOK: read_output("ID", 3000) reads a clipped result from that character"""
HOW_TO_PROPOSE = """\
To propose new text for a cell, write "EDIT CELL id:" above a block with the whole cell. For a \
new cell, write "INSERT AFTER id:". To propose other checks, write "PROPOSE CHECKS: reason" above \
a block with the whole new list. Start code that a rerun must not repeat, such as an INSERT or an \
email, with the line "# once". To propose a line for AGENTS.md, write "REMEMBER: the line"."""


def read_call(call: ToolCall, tools: Sequence[Tool]) -> Action:
    """Read a call of one of `tools`. One that is malformed or unknown is a `Mistake`."""
    names = [tool.name for tool in tools]
    if call.name not in names:
        unknown = one_line(call.name, 80)
        return Mistake(f"there is no tool {unknown!r}; there are {', '.join(names)}", call.id)
    row = next(row for row in _TABLE if row.tool.name == call.name)
    try:
        action: Action = row.read(call)
    except _BadCall as problem:
        return Mistake(str(problem), call.id)
    return action


def split_marked_actions(text: str, tools: Sequence[Tool]) -> tuple[str, list[Action]]:
    """Split a reply's text into its words and its marked lines that use one of `tools`."""
    actions: list[Action] = []
    for split in dict.fromkeys(row.in_text for row in _TABLE if row.in_text and row.tool in tools):
        text, found = split(text)
        actions += found
    return text, actions


def carry_out(run: Run, action: Action) -> Result:
    """Do what the agent asked for, if the user allows it. The caller passes the result on."""
    if isinstance(action, Mistake):
        run.notice(f"The model made a call that cannot run: {one_line(action.problem, 200)}")
        return Result(f"Not run: {action.problem}", "failed")
    row = next(row for row in _TABLE if isinstance(action, row.action))
    return row.handle(run, action)


@dataclass(frozen=True)
class _Row(Generic[A]):
    tool: Tool
    action: type[A]
    read: Callable[[ToolCall], A]  # raises `_BadCall`
    handle: Callable[[Run, A], Result]
    in_text: Callable[[str], tuple[str, Sequence[A]]] | None = None  # takes its uses out of a text


class _BadCall(Exception):
    """A call's arguments cannot be used. The message tells the model why."""


_STRING = {"type": "string"}


def _tool(name: str, description: str, /, **properties: object) -> Tool:
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return Tool(name, description, schema | {"additionalProperties": False})


def _integer(description: str) -> dict[str, str]:
    return {"type": "integer", "description": description}


def _arguments(call: ToolCall) -> Any:
    if call.malformed is not None:
        raise _BadCall(f"the arguments are not a JSON object: {head_and_tail(call.malformed, 600)}")
    return json.loads(call.arguments)


def _whole_number(given: object) -> int | None:
    """Read a number, or 0 if it was left out. A server that enforces no schema passes on "2.0"."""
    digits = str(given or 0).strip().removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 10 else None


# Running code

_run_python = partial(
    _tool,
    "run_python",
    "Run Python in the user's notebook kernel. Returns what it prints or raises.",
    code=_STRING,
    step=_integer("The one step of the approved plan that this code is for, or 0."),
)
RUN_PYTHON = _run_python(
    once={
        "type": "boolean",
        "description": "True if a rerun of the notebook must not repeat it: an INSERT, an email.",
    },
)


def _read_code(call: ToolCall) -> Proposal:
    given = _arguments(call)
    code, step = given.get("code"), _whole_number(given.get("step"))
    if not isinstance(code, str) or not code.strip():
        raise _BadCall('run_python needs a string of Python in "code"')
    if step is None:
        raise _BadCall('run_python needs one whole number in "step"')
    return Proposal(code, call.id, step, once=str(given.get("once")).lower() == "true")


# Asking the user, and giving up

_ASK_USER = _tool(
    ASK_USER,
    "Ask the user what only they can know or decide. Work pauses until they answer.",
    question=_STRING,
    choices={"type": "array", "items": _STRING},
)
_GIVE_UP = _tool(GIVE_UP, "Say that the task cannot be done honestly, and why.", reason=_STRING)


def _read_stop(call: ToolCall) -> Stop:
    if stop := stop_in_call(call):
        return stop
    _arguments(call)  # to say so if they are malformed
    raise _BadCall('ask_user needs a "question"')


def _stop(run: Run, stop: Stop) -> Result:
    return Result(stop.result)


# Looks

LOOK_TOOLS = (
    _tool(
        "query",
        "Run one read-only SELECT, and get up to 50 rows, with 200 characters of each value. With "
        "an empty source it is DuckDB SQL over the kernel's tables and lazy frames, by their "
        "variables' names (a pandas index is a column), and over CSV, Parquet and JSON files, as "
        "in from 'data/*.parquet'.",
        sql=_STRING,
        source={
            "type": "string",
            "description": "Empty, or a connection's variable (use that database's SQL), or the "
            "path of a SQLite file, or of an Excel file (DuckDB SQL; each sheet is a table). "
            "Sheets can be joined with tables and files, and a database only with itself.",
        },
    ),
    _tool(
        "inspect",
        "Look at a variable, with attributes and literal subscripts but no calls, as in df, "
        "df['price'] or model.coef_. Gives a table's profile (missing values, repeated keys, "
        "mixed types, spellings, ranges), a connection's tables, columns and keys, a function's "
        "signature and source, or an object's fields.",
        name=_STRING,
    ),
    _tool(
        "read_notebook",
        "Read the notebook's cells in page order, with their ids and outputs.",
        first=_integer("The number of the first cell, from 1."),
        last=_integer("The number of the last cell, or 0 for the end."),
    ),
    _tool(
        "read_file",
        "Read a text file, or list a folder, under the kernel's folder or its repository. For a "
        "data file it gives the sheets or columns, and a profile.",
        path=_STRING,
        first_line=_integer("From 1."),
    ),
    _tool(
        "read_output",
        "Read on in a result that was clipped. The mark in that result gives both arguments.",
        id=_STRING,
        offset=_integer("The first character, from 0."),
    ),
)
_LOOK_PARAMETERS = {tool.name: list(tool.parameters["properties"]) for tool in LOOK_TOOLS}
_LOOK_LINE = re.compile(r"[\s*_>`-]*LOOK[*_]*:[\s*_`]*(?=\w+\()", re.IGNORECASE)
_LOOK_WITH_NO_TOOL = re.compile(r"\s*LOOK:\s*(\S.*?)\s*")
_EMPTY_FENCE = re.compile(r"(?m)^```\w+\n\s*```$")


def _read_look(call: ToolCall) -> Look:
    """Read a look. A bad one is no `Mistake`, as it need not hold up the reply's other calls."""
    if call.malformed is not None:
        problem = f"the arguments are not a JSON object: {one_line(call.malformed, 200)}"
        return Look(call.name, call_id=call.id, problem=problem)
    return _look_from(call.name, json.loads(call.arguments), call.id)


def _look_from(tool: str, given: Mapping[str, object], call_id: str) -> Look:
    names, target = list(_LOOK_PARAMETERS[tool]), ""
    if tool != "read_notebook":
        name = names.pop(0)
        if isinstance(text := given.get(name), str):
            target = text.strip() or ("." if name == "path" else "")
        if not target:
            return Look(tool, call_id=call_id, problem=f'{tool} needs a string in "{name}"')
    if tool == "query":
        source = given.get("source") or ""
        if not isinstance(source, str):
            return Look(tool, target, call_id=call_id, problem='query needs a string in "source"')
        return Look(tool, target, call_id=call_id, source=source.strip())
    numbers = []
    for name in names:
        if (number := _whole_number(given.get(name))) is None:
            problem = f'{tool} needs a whole number from 0 up in "{name}"'
            return Look(tool, target, call_id=call_id, problem=problem)
        numbers.append(number)
    first, last = [*numbers, 0, 0][:2]
    return Look(tool, target, first, last, call_id)


def split_looks(text: str) -> tuple[str, list[Look]]:
    """Take each `LOOK: tool(arguments)` line out of the text."""
    lines, prose, looks = unix_lines(text), list[str](), list[Look]()
    while lines:
        opening = _LOOK_LINE.match(lines[0])
        call = lines[0][opening.end() :] if opening else ""
        if (tool := call.partition("(")[0]) in _LOOK_PARAMETERS:
            taken = logical_line(iter([call.rstrip("`*. "), *lines[1:]]))
            given = _written_arguments(tool, "\n".join(taken))
            if given is None:  # as in `read_file(data/notes.md)`, with no quotes
                inside = taken[0].partition("(")[2].rpartition(")")[0]
                taken, given = taken[:1], {_LOOK_PARAMETERS[tool][0]: inside}
            looks.append(_look_from(tool, given, ""))
            del lines[: len(taken)]
        elif bare := _LOOK_WITH_NO_TOOL.fullmatch(lines[0]):
            looks.append(Look("inspect", bare[1]))  # Python would take it for an annotation
            del lines[0]
        else:
            prose.append(lines.pop(0))
    if not looks:
        return text, []
    return _EMPTY_FENCE.sub("", "\n".join(prose)).strip(), list(dict.fromkeys(looks))


def _written_arguments(tool: str, source: str) -> dict[str, object] | None:
    """Read the arguments of a look that is written as a Python call. None if it is not one."""
    try:
        call = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    if not isinstance(call, ast.Call):
        return None
    nodes = dict(zip(_LOOK_PARAMETERS[tool], call.args, strict=False))
    nodes |= {keyword.arg or "": keyword.value for keyword in call.keywords}
    return {
        name: node.value if isinstance(node, ast.Constant) else ast.get_source_segment(source, node)
        for name, node in nodes.items()
    }


def _look(run: Run, look: Look) -> Result:
    return make_look(run, "agent", look)


# Changes to cells

_EDIT_CELL = _tool(
    "edit_cell",
    "Propose new text for a whole cell. The user accepts or rejects it after this turn.",
    id=_STRING,
    source=_STRING,
)
_INSERT_CELL = _tool(
    "insert_cell",
    "Propose a new cell. The user accepts or rejects it after this turn.",
    after={"type": "string", "description": "The id of the cell above it, or empty for the top."},
    kind={"type": "string", "enum": ["code", "markdown"]},
    source=_STRING,
)
_EDIT_LABEL = re.compile(
    r"(?i)[\s*_#>]*(?:EDIT CELL|(INSERT) AFTER)[\s:*_`\"]+([^\s:*`\"]+)[\s:*_`\"]*"
)


def _read_edit(call: ToolCall) -> EditRequest:
    given, is_new = _arguments(call), call.name == _INSERT_CELL.name
    cell, source = str(given.get("after" if is_new else "id") or ""), given.get("source")
    kind = str(given.get("kind") or "code") if is_new else ""
    if not isinstance(source, str):
        return EditRequest(cell, "", kind, call.id, f'{call.name} needs a string in "source"')
    problem = "" if kind in ("", "code", "markdown") else '"kind" is code or markdown'
    return EditRequest(cell, source, kind, call.id, problem)


def _split_edits(text: str) -> tuple[str, list[EditRequest]]:
    prose, labelled = split_labelled(text, _EDIT_LABEL)
    requests = []
    for label, block in labelled:
        kind = "markdown" if block.language in ("markdown", "md") else "code"
        requests.append(EditRequest(label[2], block.code, kind if label[1] else ""))
    return prose, requests


def _edit(run: Run, request: EditRequest) -> Result:
    page = run.services.looker.cells() if run.services.looker else []
    return Result(run.turn.edits.propose(request, page, run.redactor))


# Changes to checks

_PROPOSE_CHECKS = _tool(
    "propose_checks",
    "Offer a new list of checks for the goal or plan, where one is wrong or contradicts the "
    "user's latest words. The user sees the difference and decides at once. Hidden checks stay.",
    checks={
        "type": "array",
        "items": _STRING,
        "description": "The whole new list of assert statements, with those that do not change.",
    },
    reason=_STRING,
)
_CHECKS_LABEL = re.compile(r"(?i)[\s*_#>]*PROPOSE[ _]CHECKS[*_]*:[\s*_]*(\S.*)")


def _read_checks(call: ToolCall) -> CheckProposal:
    given = _arguments(call)
    checks, reason = given.get("checks"), str(given.get("reason") or "").strip()
    if isinstance(checks, str):
        checks = [checks]
    if not (isinstance(checks, list) and all(isinstance(check, str) for check in checks)):
        raise _BadCall('propose_checks needs a list of assert statements in "checks"')
    if not reason:
        raise _BadCall('propose_checks needs a "reason", for the user to decide by')
    return CheckProposal("\n".join(checks), reason, call.id)


def _split_checks(text: str) -> tuple[str, list[CheckProposal]]:
    prose, labelled = split_labelled(text, _CHECKS_LABEL)
    return prose, [CheckProposal(block.code, label[1].strip()) for label, block in labelled]


def _offer_checks(run: Run, proposal: CheckProposal) -> Result:
    if run.turn.on_checks is None:
        return Result("Not proposed: no goal or plan with checks is at work.")
    return Result(run.turn.on_checks(proposal))


# A line for AGENTS.md

REMEMBER = _tool(
    "remember",
    "Propose one line for the project's AGENTS.md, which every later conversation is sent. The "
    "user sees it and decides at once. It works while you plan, too.",
    text={"type": "string", "description": "A sentence that is clear without this conversation."},
)
# In capitals only, as "Remember: " also opens ordinary sentences.
_REMEMBER_LINE = re.compile(r"[\s*_>-]*REMEMBER[*_]*:[*_]*\s*(\S.*)")


def _read_line(call: ToolCall) -> LineProposal:
    if not isinstance(text := _arguments(call).get("text"), str):
        raise _BadCall('remember needs a string in "text"')
    return LineProposal(text, call.id)


def split_remembered(text: str) -> tuple[str, list[LineProposal]]:
    """Take each `REMEMBER:` line out of the text. One in a code block is a quotation."""
    quoted = {number for fence in find_fences(text) for number in fence.lines}
    prose, proposals = list[str](), list[LineProposal]()
    for number, line in enumerate(unix_lines(text)):
        if number not in quoted and (found := _REMEMBER_LINE.fullmatch(line)):
            proposals.append(LineProposal(found[1]))
        else:
            prose.append(line)
    return ("\n".join(prose).strip() if proposals else text), proposals


def _remember(run: Run, proposal: LineProposal) -> Result:
    return Result(offer_line(run, proposal))


# In the order in which they are offered. Code and stops in a reply's text are found in formats.py.
_TABLE: tuple[_Row[Any], ...] = (
    _Row(RUN_PYTHON, Proposal, _read_code, run_piece),
    _Row(_ASK_USER, Stop, _read_stop, _stop),
    _Row(_GIVE_UP, Stop, _read_stop, _stop),
    *(_Row(tool, Look, _read_look, _look, split_looks) for tool in LOOK_TOOLS),
    _Row(_EDIT_CELL, EditRequest, _read_edit, _edit, _split_edits),
    _Row(_INSERT_CELL, EditRequest, _read_edit, _edit, _split_edits),
    _Row(_PROPOSE_CHECKS, CheckProposal, _read_checks, _offer_checks, _split_checks),
    _Row(REMEMBER, LineProposal, _read_line, _remember, split_remembered),
)
TOOLS = tuple(row.tool for row in _TABLE)
SHORT_TOOLS = (_run_python(), _ASK_USER, _GIVE_UP)  # for a small model
