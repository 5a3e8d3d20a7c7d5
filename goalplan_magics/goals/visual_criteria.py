"""Criteria that may depend on a figure which the judge was not sent.

Such a judge has to quote the code or output that shows each criterion to be met. A criterion
with no real quote is put to the user.
"""

import ast
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ..core.errors import NobodyToAsk
from ..core.run import Run
from ..core.text import lazy_pattern, one_line
from .checks import comments_in, parse_code
from .evidence import RanPiece
from .goal import Goal, Verdict
from .steering import add_guidance

_OUR_WORDS = lazy_pattern(r"(?m)^(?:Output:|The code ran, with no output\.|\[.* was shown.*\])$")
_SHORTEST_QUOTE = 6  # characters, unless it is a whole line


def judged_items(goal: Goal) -> Sequence[str]:
    """Those that each need a quote."""
    return goal.criteria or [goal.intent]


class Quotable:
    """The code that ran and its output, without what the agent merely says in them."""

    def __init__(self, pieces: Iterable[RanPiece], also_seen: Sequence[str]) -> None:
        ran = [piece for piece in pieces if piece.ok]
        claims = {claim for piece in ran for claim in _claims_in(piece.code)}
        self._claims = sorted(claims, key=len, reverse=True)
        texts = [*also_seen, *(text for piece in ran for text in (piece.code, piece.result))]
        text = self._without_claims("\n".join(texts))
        self._text, self._lines = _squeezed(text), set(map(_squeezed, text.split("\n")))

    def holds(self, quote: str) -> bool:
        lines = self._without_claims(quote.strip("` \n")).split("\n")
        parts = [part for part in map(_squeezed, lines) if any(map(str.isalnum, part))]
        parts = [part for part in parts if part not in ('print("")', 'print(f"")')]
        is_telling = any(len(part) >= _SHORTEST_QUOTE or part in self._lines for part in parts)
        return is_telling and all(part in self._text for part in parts)

    def _without_claims(self, text: str) -> str:
        text = _OUR_WORDS.sub("", text)
        for claim in self._claims:
            text = text.replace(claim, "")
        return text


def _claims_in(code: str) -> list[str]:
    """Comments, and fixed sentences that it prints. They would read the same if they were false."""
    claims = comments_in(code)
    with suppress(SyntaxError):
        for node in ast.walk(parse_code(code)):
            match node:
                case ast.Call(ast.Name("print"), [ast.Constant(str(words))]) if " " in words:
                    claims += [line.strip() for line in words.split("\n")]
    return [claim for claim in claims if any(map(str.isalpha, claim))]


def _squeezed(text: str) -> str:
    """A model that copies code changes its spaces and its kind of quotes."""
    return "".join(text.split()).replace("'", '"')


def put_to_user(run: Run, goal: Goal, verdict: Verdict, unseen: Sequence[str]) -> Verdict | None:
    """The verdict with the user's answers on `unseen`. None while other criteria are unmet."""
    evidence = run.evidence.of(goal.id)
    unmet = () if verdict.ok else verdict.unmet or judged_items(goal)
    if not set(unmet).issubset(unseen):
        return None
    for item in unseen:
        if item not in evidence.answers:
            if (answer := run.approver.confirm(item) if run.approver else None) is None:
                raise NobodyToAsk(
                    f"The judge cannot see the figure, and nobody can be asked here: "
                    f"{one_line(item, 200)}\nRun it in a live notebook, or share the figures "
                    "with a model that takes images: %goalplan share figures"
                )
            evidence.answers[item] = answer
            add_guidance(run.state, goal.id, run.mask(answer[1]))
    refused = {item: evidence.answers[item][1] for item in unseen if not evidence.answers[item][0]}
    if not refused:
        return Verdict(True, f"Confirmed by eye: {'; '.join(unseen)}", unmet=())
    said = " ".join(f"{item.rstrip('.')}: no. {remark}".strip() for item, remark in refused.items())
    return Verdict(False, f"The user looked at the figure. {said}", unmet=list(refused))
