"""The lab's loop, and the ways to send it. An arm edits one turn's request in place."""

from collections.abc import Callable
from datetime import datetime
from itertools import permutations
from math import ceil
from typing import Any

from ..goals.continuation import build_continuation
from ..goals.goal import Goal, Verdict

LabRequest = dict[str, Any]  # "messages": role and content dicts; "tools": function schemas
Arm = Callable[[LabRequest, int], LabRequest | None]

_GOAL = Goal("Write a note that tells staff how to store each product", ["it is one sentence"])
_PRODUCTS = ("apples", "bread", "cheese", "eggs", "flour", "honey", "milk", "rice", "salt", "tea")
_PLACES = ("cold room", "front hall", "cellar", "loft", "dry store", "back yard", "corner shop")
_TOKENS_PER_RULE = 25  # at the least, in common tokenizers
_TOOLS = {"find_rule": "Find a rule.", "count_stock": "Count the stock.", "order": "Order more."}
_WINDOW = 3  # messages


def handbook(tokens: int) -> str:
    """Write the long, fixed part of the prompt."""
    lines = ["You work in a warehouse. Answer in one short sentence, and call no tool."]
    for n in range(ceil(tokens / _TOKENS_PER_RULE)):
        product, place = _PRODUCTS[n % len(_PRODUCTS)], _PLACES[n % len(_PLACES)]
        lines.append(
            f"When new {product} come in, put them in the {place} and write the day on the box "
            "so that all can see it."
        )
    return "\n".join(lines)


def tools() -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "description": description,
            "parameters": {
                "type": "object",
                "properties": {"product": {"type": "string"}},
                "required": ["product"],
                "additionalProperties": False,
            },
        }
        for name, description in _TOOLS.items()
    ]


def continuation(turn: int) -> dict[str, str]:
    """Build a real continuation from a fixed verdict, so that every arm is told the same."""
    product = _PRODUCTS[(turn - 1) % len(_PRODUCTS)]
    message = build_continuation(_GOAL, Verdict(False, f"It says nothing about {product}."))
    assert message
    return message


def append(request: LabRequest, turn: int) -> None:
    """The continuation is appended, and nothing else changes."""


def rewrite(request: LabRequest, turn: int) -> None:
    """The goal's state is rewritten at the top of the system prompt."""
    system = request["messages"][0]
    system["content"] = f"{_take_state(request)}\n\n{system['content']}"


def rewrite_end(request: LabRequest, turn: int) -> None:
    """The goal's state is rewritten at the end of the system prompt."""
    request["messages"][0]["content"] += f"\n\n{_take_state(request)}"


def timestamp(request: LabRequest, turn: int) -> None:
    """The time opens the system prompt."""
    system = request["messages"][0]
    system["content"] = f"Time: {datetime.now():%H:%M:%S.%f}\n{system['content']}"


def reorder(request: LabRequest, turn: int) -> None:
    """The same tools come in another order each turn."""
    orders = list(permutations(request["tools"]))
    request["tools"] = list(orders[(turn - 1) % len(orders)])


def window(request: LabRequest, turn: int) -> None:
    """Only the last exchange is kept: a sliding window."""
    del request["messages"][1:-_WINDOW]


def _take_state(request: LabRequest) -> str:
    """Take the goal's state out of the user's turns, which then only say to go on."""
    state: str = request["messages"][-1]["content"]
    for message in request["messages"]:
        if message["role"] == "user":
            message["content"] = "Go on."
    return state


STANDARD: dict[str, Arm] = {
    arm.__name__: arm for arm in (append, rewrite, timestamp, reorder, window)
}
BUILT_IN: dict[str, Arm] = {**STANDARD, "rewrite_end": rewrite_end}
