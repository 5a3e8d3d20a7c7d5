"""The sections of a kept part, and what each means. A later format only adds sections."""

import re
import shlex
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, get_args

from ..core.errors import GoalPlanError
from ..core.text import one_line
from ..core.work import Basis, Ending, KeptPart, KeptQuery, KeptWarning, Piece, WarningKind

ID = re.compile(r"[0-9a-f]{6}\b")
CODE_SECTIONS = ("kept", "code", "step", "check")
TEXT_SECTIONS = ("task", "criterion", "warning", "answer", "caveat", "once", "unchecked", "query")
BY_THE_MODEL = "by the model"  # after `check`

_QUERY = re.compile(r"(?P<digest>[0-9a-f]*)(?: +on +(?P<source>.+))?")
_LISTS = {"criterion": "criteria", "caveat": "caveats", "check": "checks", "unchecked": "checks"}


class Damage(GoalPlanError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(
            f"This cell's kept part is damaged at line {line}: {problem}. Nothing ran.\n"
            "Correct that line, or delete the whole kept part to ask the model again."
        )
        self.line, self.problem = line, problem


@dataclass
class Section:
    number: int  # of its first line in the cell
    kind: str
    argument: str = ""
    lines: list[str] = field(default_factory=list)  # with no escapes, and text with no `# `

    @property
    def text(self) -> str:
        return re.sub(r"\A\s*\n", "", "\n".join(self.lines)).rstrip()


def read_part(sections: list[Section]) -> KeptPart:
    """The first is the marker. Raises `Damage`."""
    marker = sections[0]
    if marker.kind != "kept" or not (words_id := ID.match(marker.argument)):
        problem = "it should open with a marker, as in `# goalplan: kept 3fa2c1`"
        raise Damage(marker.number, problem)
    found: dict[str, Any] = dict.fromkeys(
        ["pieces", "unticked", "unticked_titles", "model_checks", *_LISTS.values()], ()
    )
    for section in [Section(marker.number, "code", "", marker.lines), *sections[1:]]:
        if piece := _piece(section):
            found["pieces"] += (piece,) * bool(section.text)
        elif section.kind in _LISTS:
            found[_LISTS[section.kind]] += (section.text,) * bool(section.text)
            if section.argument == BY_THE_MODEL:
                found["model_checks"] += (section.text,)
        else:
            found |= _fields(section, found)
    return KeptPart(words_id[0], **found)


def _piece(section: Section) -> Piece | None:
    if section.kind in ("code", "step"):
        return Piece(section.text, section.argument * (section.kind == "step"))
    if section.kind == "once":
        return Piece(once=section.text)
    if section.kind == "query" and (found := _QUERY.fullmatch(section.argument)):
        return Piece(query=KeptQuery(section.text, found["digest"], found["source"] or ""))
    if section.kind == "warning":
        about: Any = section.argument if section.argument in get_args(WarningKind) else ""
        return Piece(warning=KeptWarning(about, *section.text.partition("\n")[::2]))
    return None


def _fields(section: Section, found: dict[str, Any]) -> dict[str, Any]:
    kind, argument, text = section.kind, section.argument, section.text
    if kind == "task":
        return {"task": text}
    if kind == "answer":
        words = _words(argument)  # in format 2: a digest that we cannot take again, and the sources
        return {"answer": text} | ({"basis": Basis(sources=tuple(words[1:]))} if words else {})
    if kind == "basis":
        return {"basis": _basis(argument)}
    if kind == "judged":
        return {"is_judged": True}
    if kind == "unshown":
        return {"unshown": tuple(argument.split())}
    if kind in get_args(Ending):
        return {"ending": kind}
    if kind == "protect" and all(map(str.isidentifier, names := re.split("[, ]+", argument))):
        return {"protected": tuple(names)}
    if kind == "plan" and (ids := argument.split()) and all(map(ID.fullmatch, ids)):
        return {"plan_ids": tuple(ids), "plan": text}
    if kind == "unticked" and re.fullmatch(r"(?:[0-9]{1,3}\b[, ]*)*", argument):
        return {"unticked": (*found["unticked"], *map(int, re.findall("[0-9]+", argument)))}
    if kind == "unticked" and (step := re.fullmatch(r"(?:([0-9]{1,6})|\?): *(.*)", argument)):
        number = int(step[1] or 0)
        return {
            "unticked": found["unticked"] + (number,) * bool(step[1]),
            "unticked_titles": (*found["unticked_titles"], (number, step[2])),
        }
    if kind == "kept":
        raise Damage(section.number, "it has a second marker")
    shown = one_line(f"{kind} {argument}", 40)
    raise Damage(section.number, f"`{shown}` is unknown, or from a later goalplan-magics")


def _basis(argument: str) -> Basis:
    """Read words of the form KEY=VALUE. Any other is passed over."""
    found = defaultdict[str, tuple[str, ...]](tuple)
    for key, _, value in (word.partition("=") for word in _words(argument)):
        found[key] += (value,)
    lists = (found[key] for key in ("printed", "skipped", "named", "looked"))
    return Basis("".join(found["values"]), "".join(found["code"]), *lists)


def _words(argument: str) -> list[str]:
    try:
        return shlex.split(argument)
    except ValueError:
        return []
