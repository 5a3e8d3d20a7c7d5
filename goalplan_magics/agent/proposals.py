"""Reading a working reply: the code that it proposes, in any form, and whether it stops."""

import ast
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, cast, get_args

from ..core.edits.requests import EditRequest, edit_in_call, split_edits
from ..core.fences import split_python
from ..core.look import Look, look_in_call, split_looks
from ..core.messages import ToolCall
from ..core.model import Reply
from ..core.state import ScopeState
from ..core.text import head_and_tail, lazy_pattern, one_line
from ..goals.checks import parse_code
from ..plans.step_reports import Report, Status, find_sections, read_reports, without_reports
from .stopping import Stop, acknowledge, stop_in_call, stop_in_words
from .tools import REPORT_STEP, RUN_PYTHON, TOOLS, whole_number

_NAMES = [tool.name for tool in TOOLS]
# Where JSON may open: in tags, in a fence or at the start of a line.
_OPENING = lazy_pattern(
    r"(?m)(?:<(?:tool_call|function_call|tools)>|^```\w*|^)[ \t]*\n?[ \t]*(?=[\[{])"
)
_CLOSING = lazy_pattern(r"\s*(?:</\w+>|```)|")
_ONCE = lazy_pattern(r"(?i)#\s*once\W*")
_MAGIC_LINE = lazy_pattern(r"(?m)^([ \t]*)(?:\w+ = )?(?:%%?|!)[a-z./].*")
# As Qwen's models write a call.
_XML_CALL = lazy_pattern(
    r"(?s)(?:<tool_call>\s*)?<function=(\w+)>(.*?)</function>(?:\s*</tool_call>)?"
)
_XML_ARGUMENT = lazy_pattern(r"(?s)<parameter=(\w+)>\n?(.*?)\n?</parameter>")
_MOST_OPENINGS = 50


@dataclass(frozen=True)
class Proposal:
    code: str
    call_id: str = ""  # empty for code that was written in the reply's text
    problem: str = ""
    step: int = 0  # the argument of `run_python`
    once: bool = False

    @property
    def is_once(self) -> bool:
        return self.once or any(map(_ONCE.fullmatch, self.code.strip().split("\n")[:2]))


Action = Proposal | Report | Look | EditRequest


def read_reply(
    state: ScopeState,
    reply: Reply,
    output: str = "",
    *,
    blocks: bool,
    bare_code: bool,
    written_calls: bool,
) -> tuple[str, list[Action], Stop | None]:
    """Its prose too. `output` is that of the code that has just worked, if any.

    The flags say which forms in the text count as a request to run code.
    """
    prose, actions, stop = _read(state, reply, output, blocks, bare_code, written_calls)
    # A report on code in this same reply is judged once that code has run.
    pieces = [action for action in actions if isinstance(action, Proposal)]
    if not (reports := read_reports(prose)):
        return prose, actions, stop
    due = {step for p in pieces for step in (p.step, *(s.step for s in find_sections(p.code)))}
    early = [report for report in reports if report.step not in due]
    return prose, [*early, *actions, *(report for report in reports if report.step in due)], stop


def _read(
    state: ScopeState, reply: Reply, output: str, blocks: bool, bare_code: bool, written_calls: bool
) -> tuple[str, list[Action], Stop | None]:
    prose, calls = reply.text, reply.message.calls
    prose, looks = (prose, []) if calls else split_looks(prose)
    prose, edits = (prose, []) if calls else split_edits(prose)
    is_result = partial(shows_a_result, output=output)
    prose, codes = split_python(prose, is_result) if blocks and not calls else (prose, [])
    if bare_code and not (calls or edits or codes) and _is_code(code := without_reports(prose)):
        reports = filter(read_reports, prose.split("\n")) if code != prose else ()
        return "\n".join(reports), [Proposal(code.strip()), *looks], None
    if looks or edits or codes:
        return prose, [*looks, *edits, *map(Proposal, codes)], stop_in_words(prose)
    if not calls and written_calls:
        prose, calls = _split_calls(prose)
    if not calls:
        return prose, [], stop_in_words(prose)
    actions, first_stop = list[Action](), None
    for call in calls:
        if stop := stop_in_call(call):
            if call.id:
                acknowledge(state, call, stop)
            first_stop = first_stop or stop
        else:
            actions.append(look_in_call(call) or edit_in_call(call) or _read_call(call))
    return prose, actions, first_stop


def shows_a_result(block: str, output: str) -> bool:
    """Summing up, a model puts values or its code's `output` in a Python block."""
    if not output:
        return False
    try:
        statements = parse_code(block).body
    except SyntaxError:
        lines, shown = (
            {"".join(line.split()) for line in text.splitlines()} - {""} for text in (block, output)
        )
        return len(lines & shown) > len(lines) / 2
    return bool(statements) and all(
        isinstance(each, ast.Expr) and not any(isinstance(n, ast.Name) for n in ast.walk(each))
        for each in statements
    )


def _is_code(text: str) -> bool:
    """Words can parse too, as `Done` and `Answer: 42` do."""
    try:
        statements = parse_code(_MAGIC_LINE.sub(r"\1pass", text.strip())).body
    except SyntaxError:
        return False
    return any(not isinstance(each, ast.Expr | ast.AnnAssign) for each in statements)


def _read_call(call: ToolCall) -> Action:
    given = json.loads(call.arguments)
    code, status, step = (
        given.get("code"),
        str(given.get("status")).lower(),
        whole_number(given.get("step")),
    )
    if call.name not in _NAMES:
        problem = f"there is no tool {one_line(call.name, 80)!r}; there are {', '.join(_NAMES)}"
    elif call.malformed is not None:
        problem = f"the arguments are not a JSON object: {head_and_tail(call.malformed, 600)}"
    elif call.name == REPORT_STEP.name:
        if step and status in get_args(Status):
            return Report(step, cast("Status", status), call.id)
        problem = 'report_step needs a number in "step", and "done" or "failed" in "status"'
    elif call.name != RUN_PYTHON.name:
        problem = f'{call.name} needs a "question"'
    elif not isinstance(code, str) or not code.strip():
        problem = 'run_python needs a string of Python in "code"'
    elif step is None:
        problem = 'run_python needs one whole number in "step"'
    else:
        return Proposal(code, call.id, step=step, once=str(given.get("once")).lower() == "true")
    return Proposal("", call.id, problem)


def _split_calls(text: str) -> tuple[str, tuple[ToolCall, ...]]:
    """Calls of our tools that the server did not recognise, and the text around them."""
    if tagged := [call for call in _XML_CALL.findall(text) if call[0] in _NAMES]:
        given = ((name, dict(_XML_ARGUMENT.findall(inside))) for name, inside in tagged)
        return _XML_CALL.sub("", text).strip(), tuple(
            ToolCall("", n, json.dumps(a)) for n, a in given
        )
    prose, calls, taken = "", list[ToolCall](), 0
    decoder = json.JSONDecoder(strict=False)  # small models leave line breaks in strings
    for _, opening in zip(range(_MOST_OPENINGS), _OPENING.finditer(text), strict=False):
        try:
            value, end = decoder.raw_decode(text, opening.end())
        except (ValueError, RecursionError):
            continue
        if opening.start() >= taken and (found := list(_as_calls(value))):
            prose, calls = prose + text[taken : opening.start()], calls + found
            closing = _CLOSING.match(text, end)
            taken = closing.end() if closing else end
    return (prose + text[taken:]).strip(), tuple(calls)


def _as_calls(value: Any) -> Iterator[ToolCall]:
    for item in value if isinstance(value, list) else [value]:
        match item:
            case {"function": dict() as inner}:
                yield from _as_calls(inner)
            case {"name": str(name), "arguments": dict() as given} | {
                "name": str(name),
                "parameters": dict() as given,
            } if name in _NAMES:
                yield ToolCall("", name, json.dumps(given))
            case {"code": str()} if item.keys() <= {"code", "step", "once"}:
                yield ToolCall("", RUN_PYTHON.name, json.dumps(item))
