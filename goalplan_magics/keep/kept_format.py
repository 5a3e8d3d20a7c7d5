"""A kept part, to and from a cell's text. docs/kept-format.md is the specification.

Users' notebooks hold this text, so every later release must read it.
"""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Any, get_args

from ..core.errors import GoalPlanError
from ..core.goals.checks import parse_code
from ..core.text import one_line, unix_lines
from ..core.work import Ending, KeptPart, KeptWarning, Piece, WarningKind
from ..magic_names import DIRECTIVE

_ADVICE = "This runs in place of the model. Delete it to ask again."
_DIRECTIVE = re.compile(rf"{DIRECTIVE}\s*([a-z]*)\s*(.*?)\s*")
_NEEDS_ESCAPE = re.compile(rf"^(?=#*{DIRECTIVE})", re.MULTILINE)
_ESCAPE = re.compile(rf"^#(?=#*{DIRECTIVE})", re.MULTILINE)
_ID = re.compile(r"[0-9a-f]{6}\b")
# Python, IPython or an editor takes each of these for the end of a line, or refuses it.
_UNFIT_FOR_COMMENTS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_TEXT_SECTIONS = ("task", "criterion", "warning", "answer", "caveat", "plain")
_ENDINGS: dict[Ending, str] = {
    "unfinished": "The work stopped here.",
    "continued": "The work goes on in a later cell.",
    "undone": "The last run from this cell was undone.",
}


def text_id(text: str) -> str:
    """The same for text that differs only in line ends, blank lines and trailing spaces."""
    lines = (line.rstrip() for line in unix_lines(text.strip()))
    return hashlib.sha256("\n".join(filter(None, lines)).encode(errors="replace")).hexdigest()[:6]


def write_kept(part: KeptPart) -> str:
    sections = [f"# goalplan: kept {part.words_id}. {_ADVICE}"]

    def add(heading: str, body: str = "") -> None:
        sections.append(f"# goalplan: {heading}" + (body and f"\n{_escaped(body)}"))

    if untitled := [n for n in part.unticked if n not in dict(part.unticked_titles)]:
        add(f"unticked {', '.join(map(str, untitled))}")
    for number, title in part.unticked_titles:
        add(f"unticked {number or '?'}: {_fit_for_comment(title)}")
    if part.task and part.plan:  # so that a plan's text comes last, where a user would add a step
        add("task", _as_comment(part.task))
    if part.plan_ids:
        add(f"plan {' '.join(part.plan_ids)}", part.plan)
    if part.task and not part.plan:
        add("task", _as_comment(part.task))
    for criterion in part.criteria:
        add("criterion", _as_comment(criterion))
    for piece in part.pieces:
        if piece.warning:
            add(f"warning {piece.warning.kind}".rstrip(), _as_comment(str(piece.warning)))
        elif piece.step:
            add(f"step {_fit_for_comment(one_line(piece.step, 400))}", piece.code)
        elif len(sections) > 1:
            add("code", piece.code)
        else:
            sections.append(_escaped(piece.code))
    for check in part.checks:
        add("check", check)
    if part.protected:
        add(f"protect {', '.join(part.protected)}")
    for caveat in part.caveats:
        add("caveat", _as_comment(caveat))
    if part.answer:
        add("answer", _as_comment(part.answer))
    if part.ending != "finished":
        add(f"{part.ending}. {_ENDINGS[part.ending]}")
    return "\n".join(sections)


def _as_comment(text: str) -> str:
    return "\n".join(f"# {_fit_for_comment(line)}".rstrip() for line in unix_lines(text))


@dataclass
class _Section:
    number: int  # of its line in the cell
    kind: str
    argument: str = ""
    lines: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return re.sub(r"\A\s*\n", "", _ESCAPE.sub("", "\n".join(self.lines))).rstrip()

    def damaged(self, problem: str) -> GoalPlanError:
        return GoalPlanError(
            f"This cell's kept part is damaged at line {self.number}: {problem}. Nothing ran.\n"
            "Correct that line, or delete the whole kept part to ask the model again."
        )


def split_kept(body: str) -> tuple[str, KeptPart | None]:
    """The words and the kept part, from all that follows a magic's line."""
    words, *sections = _sections(body)
    if not sections:
        return body, None
    marker, *rest = sections
    if marker.kind != "kept" or not (words_id := _ID.match(marker.argument)):
        raise marker.damaged("it should open with a marker, as in `# goalplan: kept 3fa2c1`")
    return "\n".join(words.lines), _read(
        [_Section(0, "code", "", marker.lines), *rest], words_id[0]
    )


def _sections(body: str) -> list[_Section]:
    sections = [_Section(1, "words")]
    for number, line in enumerate(unix_lines(body), 2):
        last = sections[-1]
        if found := _DIRECTIVE.fullmatch(line):
            sections.append(_Section(number, found[1], found[2]))
        elif len(sections) == 1 and (_ADVICE[:31] in line or "goalplan: kept" in line.lower()):
            sections.append(_Section(number, "what is left of a marker"))
        elif last.kind not in ("words", "kept", "plan", "code", "step", "check") and (
            line.strip() and not (line.startswith("#") and last.kind in _TEXT_SECTIONS)
        ):
            sections.append(_Section(number, "code", "", [line]))  # added by hand
        else:
            last.lines.append(line)
    return sections


def _read(sections: list[_Section], words_id: str) -> KeptPart:
    found: dict[str, Any] = {"pieces": (), "criteria": (), "checks": (), "caveats": ()}
    found |= {"unticked": (), "unticked_titles": ()}
    for section in sections:
        kind, argument, text = section.kind, section.argument, section.text
        words = re.sub(r"^# ?", "", text, flags=re.MULTILINE)
        if kind in ("code", "step"):
            found["pieces"] += (Piece(text, argument if kind == "step" else ""),) * bool(text)
        elif kind == "warning":
            about: Any = argument if argument in get_args(WarningKind) else ""
            warning = KeptWarning(about, *words.partition("\n")[::2])
            found["pieces"] += (Piece(warning=warning),) * bool(words)
        elif kind == "criterion":
            found["criteria"] += (words,) * bool(words)
        elif kind == "caveat":
            found["caveats"] += (words,) * bool(words)
        elif kind == "protect" and all(map(str.isidentifier, names := re.split("[, ]+", argument))):
            found["protected"] = tuple(names)
        elif kind == "plain":
            continue  # a copy of a check, which notebooks from earlier releases hold
        elif kind == "check":
            if not _is_python(text):
                raise section.damaged("its check is not valid Python")
            found["checks"] += (text,) * bool(text)
        elif kind in ("task", "answer"):
            found[kind] = words
        elif kind == "plan" and (ids := argument.split()) and all(map(_ID.fullmatch, ids)):
            found |= {"plan_ids": tuple(ids), "plan": text}
        elif kind == "unticked" and re.fullmatch(r"(?:[0-9]{1,3}\b[, ]*)*", argument):
            found["unticked"] += tuple(map(int, re.findall("[0-9]+", argument)))
        elif kind == "unticked" and (step := re.fullmatch(r"(?:([0-9]{1,6})|\?): *(.*)", argument)):
            found["unticked"] += (int(step[1]),) if step[1] else ()
            found["unticked_titles"] += ((int(step[1] or 0), step[2]),)
        elif kind in get_args(Ending):
            found["ending"] = kind
        elif kind == "kept":
            raise section.damaged("it has a second marker")
        else:
            shown = one_line(f"{kind} {argument}", 40)
            raise section.damaged(f"`{shown}` is unknown, or from a later goalplan-magics")
    return KeptPart(words_id, **found)


def _is_python(text: str) -> bool:
    try:
        parse_code(text)
    except SyntaxError:
        return False
    return True


def _escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub("#", "\n".join(unix_lines(text)))


def _fit_for_comment(line: str) -> str:
    return _UNFIT_FOR_COMMENTS.sub(lambda found: ascii(found[0])[1:-1], line)
