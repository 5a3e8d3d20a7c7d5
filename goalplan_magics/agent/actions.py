"""What a reply can ask for, and reading each of those from a tool call."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..core.look import Look, look_in_call
from ..core.messages import ToolCall
from ..core.model import Tool
from ..core.text import head_and_tail, one_line
from .edits.requests import EditRequest, edit_in_call
from .stopping import Stop, stop_in_call
from .tools import ASK_USER, PROPOSE_CHECKS, REMEMBER, RUN_PYTHON, whole_number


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
