"""The two reply formats, tool calls and fenced text, behind one interface.

Each has its part of the brief, its reading of a reply, and its wording. Nothing else asks which
one is in use.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from ..core.fences import find_fences, split_labelled, split_python
from ..core.look import split_looks
from ..core.model import ModelInfo, Reply, Tool
from ..core.text import unix_lines
from .actions import Action, CheckProposal, LineProposal, Proposal, Reading, action_in
from .edits.requests import split_edits
from .stopping import asks_first, stop_in_words
from .tools import REMEMBER, TOOLS
from .written_calls import split_written_calls

# Whether code in a reply's text is only shown, and is no request to run it.
IsQuotation = Callable[[str], bool]

_CHECKS_LABEL = re.compile(r"(?i)[\s*_#>]*PROPOSE[ _]CHECKS[*_]*:[\s*_]*(\S.*)")
# In capitals only, as "Remember: " also opens ordinary sentences.
_REMEMBER_LINE = re.compile(r"[\s*_>-]*REMEMBER[*_]*:[*_]*\s*(\S.*)")


class ReplyFormat(ABC):
    name: str
    # The parts of the brief. Where there are tools, their descriptions say the rest.
    how_to_run: str
    how_to_ask: str  # in a sentence of the rules for planning
    how_to_look = ""
    how_to_propose = ""
    step_rules = ""  # how to name a step, appended when a plan is carried out
    nothing_ran: str  # for a turn that quoted code and ran none

    def __init__(self, *, may_remember: bool = False) -> None:
        self._tools = (*TOOLS, REMEMBER) if may_remember else TOOLS  # those that a reply may use

    @abstractmethod
    def offered(self, tools: tuple[Tool, ...]) -> tuple[Tool, ...]:
        """Those of the brief's tools that go in the request."""

    @abstractmethod
    def read(self, reply: Reply, is_quotation: IsQuotation) -> Reading:
        """Split a reply into its words and its actions."""

    @abstractmethod
    def next_step(self, number: int, title: str) -> str:
        """What the model is told after each piece of a plan. `number` is 0 after the last step."""

    @abstractmethod
    def tables_to_point_out(self, unseen: Sequence[str]) -> Sequence[str]:
        """Of the tables that a task names and the model has not seen, those to look at for it."""

    def _read_calls(self, reply: Reply) -> Reading:
        actions = (action_in(call, self._tools) for call in reply.message.calls)
        return Reading(reply.text, tuple(actions))


class ToolCalls(ReplyFormat):
    """Only a call runs. A code block in the text is a quotation."""

    name = "native tools"
    how_to_run = "To run code, call run_python. If the task cannot be done, call give_up. "
    how_to_ask = "call ask_user"
    nothing_ran = "A code block in your text is only a quotation. To run code, call run_python."

    def offered(self, tools: tuple[Tool, ...]) -> tuple[Tool, ...]:
        return tools

    def read(self, reply: Reply, is_quotation: IsQuotation) -> Reading:
        if reply.message.calls:
            return self._read_calls(reply)
        prose, calls = split_written_calls(reply.text, self._tools)
        actions = [
            action
            for action in (action_in(call, self._tools) for call in calls)
            if not (
                isinstance(action, Proposal) and (is_quotation(action.code) or asks_first(prose))
            )
        ]
        if actions:
            return Reading(prose, tuple(actions))
        return Reading(reply.text, _stop_in(reply.text))

    def next_step(self, number: int, title: str) -> str:
        return ""

    def tables_to_point_out(self, unseen: Sequence[str]) -> Sequence[str]:
        return ()


class FencedText(ReplyFormat):
    """For a model with no tools. A Python block runs, and other actions are marked lines."""

    name = "fenced code"
    how_to_run = (
        "To run code, write one ```python block and wait for its output. To ask the user, write "
        '"ASK USER: question". If the task cannot be done, write "GIVE UP: reason". '
    )
    how_to_ask = '"ASK USER: question"'
    how_to_look = """\
To look, write one of these lines, and nothing after it. The result comes in the next message.
LOOK: inspect("NAME") gives a table's profile, a function's source or an object's fields
LOOK: query("SELECT ...") runs DuckDB SQL over the tables, by their variables' names, \
and over files, as in from 'data/*.parquet'
LOOK: query("SELECT ...", "SOURCE") runs it on a connection's variable, or an Excel or SQLite file
LOOK: read_file("PATH", 1) reads a text file from that line, or lists a folder
LOOK: read_notebook(1, 20) reads those cells, with their ids
LOOK: read_output("ID", 3000) reads a clipped result from that character"""
    how_to_propose = """\
To propose new text for a cell, write "EDIT CELL id:" above a block with the whole cell. For a \
new cell, write "INSERT AFTER id:". To propose other checks, write "PROPOSE CHECKS: reason" above \
a block with the whole new list. Start code that a rerun must not repeat, such as an INSERT or an \
email, with the line "# once". To propose a line for AGENTS.md, write "REMEMBER: the line"."""
    # By example, as a model that reads "Step N" may print a variable n.
    step_rules = 'Write the code for one step at a time, with a first line such as "# step 1".'
    nothing_ran = "To run code, end your reply with one closed ```python block."

    def offered(self, tools: tuple[Tool, ...]) -> tuple[Tool, ...]:
        return ()

    def read(self, reply: Reply, is_quotation: IsQuotation) -> Reading:
        if reply.message.calls:  # a server may make them unasked, and each needs its result
            return self._read_calls(reply)
        prose, looks = split_looks(reply.text)
        prose, edits = split_edits(prose)
        prose, labelled = split_labelled(prose, _CHECKS_LABEL)
        checks = [CheckProposal(block.code, label[1].strip()) for label, block in labelled]
        prose, lines = split_remembered(prose) if REMEMBER in self._tools else (prose, [])
        prose, pieces = split_pieces(prose, is_quotation)
        return Reading(prose, (*looks, *edits, *checks, *lines, *pieces, *_stop_in(prose)))

    def next_step(self, number: int, title: str) -> str:
        """With no call to name its step in, a model keeps to the plan only one step at a time."""
        if number:
            return f"Write the code for step {number} only: {title}"
        return "Every step has run. Say what you found."

    def tables_to_point_out(self, unseen: Sequence[str]) -> Sequence[str]:
        """A model that writes its looks as text seldom makes one unasked."""
        return unseen


def format_for(model: ModelInfo, *, may_remember: bool = False) -> ReplyFormat:
    return (FencedText if model.fenced else ToolCalls)(may_remember=may_remember)


def split_pieces(text: str, is_quotation: IsQuotation) -> tuple[str, list[Proposal]]:
    """Split text into its words and the Python blocks to run. A reply that asks first has none."""
    if asks_first(text):
        return text, []
    prose, blocks = split_python(text, is_quotation)
    return prose, [Proposal(block) for block in blocks]


def split_remembered(text: str) -> tuple[str, list[LineProposal]]:
    """Take each `REMEMBER:` line out of the text. One in a code block is a quotation."""
    if "REMEMBER" not in text:
        return text, []
    quoted = {number for fence in find_fences(text) for number in fence.lines}
    prose, proposals = list[str](), list[LineProposal]()
    for number, line in enumerate(unix_lines(text)):
        if number not in quoted and (found := _REMEMBER_LINE.fullmatch(line)):
            proposals.append(LineProposal(found[1]))
        else:
            prose.append(line)
    return ("\n".join(prose).strip() if proposals else text), proposals


def _stop_in(text: str) -> tuple[Action, ...]:
    stop = stop_in_words(text)
    return (stop,) if stop else ()
