"""What a reply can ask for, and the result that the model gets for each such action."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from ..core.errors import GoalPlanError
from ..core.markdown import split_python
from ..core.model import Image
from ..core.workspace import Outcome
from .stopping import asks_first

# Says whether code in a reply's text is only shown, and is no request to run it.
IsQuotation = Callable[[str], bool]


class Action(Protocol):
    """One thing that a reply asks for: a class below, a `Look` or a `Stop`.

    Each is a frozen dataclass that is compared without its `call_id`, so that a repeat is noticed.
    """

    @property
    def call_id(self) -> str:
        """The id of its tool call. Empty for an action that is written in the reply's text."""

    def __hash__(self) -> int: ...


@dataclass(frozen=True)
class Proposal:
    """Code that the model asks to run."""

    code: str
    call_id: str = field(default="", compare=False)
    step: int = 0  # of the plan
    once: bool = False

    @property
    def is_once(self) -> bool:
        return self.once or opens_with_comment(self.code, "once")


@dataclass(frozen=True)
class EditRequest:
    """New text that the model offers for a cell, or a new cell."""

    cell: str  # the id of the one to change, or of the one above a new one
    source: str
    new_kind: str = ""  # for a new cell
    call_id: str = field(default="", compare=False)
    problem: str = ""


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


@dataclass(frozen=True)
class Reading:
    """A reply, split into its words and what it asks for, in order."""

    prose: str
    actions: tuple[Action, ...] = ()


@dataclass(frozen=True)
class Result:
    """What the model is told of one action, and how that action went."""

    text: str
    # After any but "done", the later actions of the same reply are not carried out.
    # "repeated" is code that has just failed, and "refused" is code that we did not let run.
    status: Literal["done", "failed", "repeated", "refused"] = "done"
    images: tuple[Image, ...] = ()
    outcome: Outcome | None = None  # if code ran
    error: GoalPlanError | None = None  # ends the turn, once the model has been given `text`


def split_pieces(text: str, is_quotation: IsQuotation) -> tuple[str, list[Proposal]]:
    """Split text into its words and the Python blocks to run. A reply that asks first has none."""
    if asks_first(text):
        return text, []
    prose, blocks = split_python(text, is_quotation)
    return prose, [Proposal(block) for block in blocks]


def opens_with_comment(code: str, word: str) -> bool:
    """Say whether one of the first two lines is a comment of just this word, as in `# once`."""
    first_lines = code.strip().split("\n")[:2]
    return any(re.fullmatch(rf"(?i)#\s*{word}\W*", line) for line in first_lines)
