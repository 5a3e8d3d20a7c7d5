"""Reading a tool call, or the same request in a reply's text, as an action."""

import json

import pytest

from goalplan_magics.agent.actions import (
    CheckProposal,
    EditRequest,
    LineProposal,
    Mistake,
    Proposal,
    Stop,
)
from goalplan_magics.agent.tools import LOOK_TOOLS, TOOLS, read_call, split_marked_actions
from goalplan_magics.core.look import Look
from goalplan_magics.core.model import ToolCall

BLOCK = "\n```python\nassert x\n```"
# By tool: a call's arguments, the marked line that says the same, and the action.
USES = {
    "run_python": ({"code": "x", "step": "2.0"}, "", Proposal("x", step=2)),
    "ask_user": ({"question": "Why?", "choices": "a"}, "", Stop("question", "Why?", ("a",))),
    "give_up": ({"reason": "No data."}, "", Stop("gave up", "No data.")),
    "query": (
        {"sql": "s", "source": "db"},
        'LOOK: query("s", "db")',
        Look("query", "s", source="db"),
    ),
    "inspect": ({"name": "df"}, "LOOK: df", Look("inspect", "df")),
    "read_notebook": ({"last": 3}, "LOOK: read_notebook(last=3)", Look("read_notebook", last=3)),
    "read_file": ({"path": ""}, 'LOOK: read_file("")', Look("read_file", ".")),
    "read_output": (
        {"id": "o", "offset": 9},
        'LOOK: read_output("o", 9)',
        Look("read_output", "o", 9),
    ),
    "edit_cell": (
        {"id": "a", "source": "assert x"},
        f"EDIT CELL a:{BLOCK}",
        EditRequest("a", "assert x"),
    ),
    "insert_cell": (
        {"after": "a", "source": "assert x"},
        f"INSERT AFTER a:{BLOCK}",
        EditRequest("a", "assert x", "code"),
    ),
    "propose_checks": (
        {"checks": ["assert x"], "reason": "why"},
        f"PROPOSE CHECKS: why{BLOCK}",
        CheckProposal("assert x", "why"),
    ),
    "remember": ({"text": "In cents."}, "REMEMBER: In cents.", LineProposal("In cents.")),
}


@pytest.mark.parametrize("name", USES)
def test_a_call_and_its_marked_line_are_the_same_action(name):
    arguments, written, action = USES[name]
    read = read_call(ToolCall("c1", name, json.dumps(arguments)), TOOLS)
    assert (read, read.call_id) == (action, "c1")
    if written:
        assert split_marked_actions(f"Words.\n{written}", TOOLS) == ("Words.", [action])


@pytest.mark.parametrize("name", [tool.name for tool in TOOLS if tool.name != "give_up"])
def test_malformed_arguments_are_a_problem_to_tell_the_model(name):
    assert read_call(ToolCall("c1", name, "{}", malformed="{oops"), TOOLS).problem.endswith("{oops")


def test_a_tool_that_is_not_offered_cannot_be_used():
    assert isinstance(read_call(ToolCall("c1", "remember", '{"text": "a"}'), LOOK_TOOLS), Mistake)
    assert split_marked_actions("REMEMBER: a", LOOK_TOOLS) == ("REMEMBER: a", [])
