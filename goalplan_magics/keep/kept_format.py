"""The text of a kept cell, written and read: plain Python under comments.

docs/kept-format.md defines it. Users' notebooks hold this text, so every later release must read
it, and a later format may only add sections.
"""

import ast
import hashlib
import io
import re
import shlex
import textwrap
import tokenize
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, get_args

from ..analysis.source import (
    NameFlow,
    first_line,
    magic_of,
    parse_cell,
    parse_python,
    statements_in,
)
from ..core.errors import GoalPlanError
from ..core.text import one_line, unix_lines
from ..core.work import Basis, Ending, KeptPart, KeptQuery, KeptWarning, Piece, WarningKind
from ..goals.checks import CHECK_FUNCTION, as_plain_code, asserts
from ..magic_names import DIRECTIVE

_ID = re.compile(r"[0-9a-f]{6}\b")
_CODE_SECTIONS = ("kept", "code", "step", "check")
_TEXT_SECTIONS = ("task", "criterion", "warning", "answer", "caveat", "once", "unchecked", "query")
_BY_THE_MODEL = "by the model"  # after `check`
_QUERY = re.compile(r"(?P<digest>[0-9a-f]*)(?: +on +(?P<source>.+))?")
_LISTS = {"criterion": "criteria", "caveat": "caveats", "check": "checks", "unchecked": "checks"}
_DIRECTIVE = re.compile(r"#[ \t]*goalplan:\s*([a-z]*)\s*(.*?)\s*")
_ENDINGS: dict[Ending, str] = {
    "unfinished": "The work stopped here.",
    "continued": "If the work went on, the rest is in a later cell.",
    "undone": "The last run from this cell was undone.",
    "rejected": "Delete this line to make the plan pending again.",
}


class Damage(GoalPlanError):
    """A kept part that cannot be read, with the line at fault."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(
            f"This cell's kept part is damaged at line {line}: {problem}. Nothing ran.\n"
            "Correct that line, or delete the whole kept part to ask the model again."
        )
        self.line, self.problem = line, problem


@dataclass
class _Section:
    """A `# goalplan: KIND ARGUMENT` line, and the lines under it."""

    number: int  # of its first line in the cell
    kind: str
    argument: str = ""
    lines: list[str] = field(default_factory=list)  # with no escapes, and text with no `# `

    @property
    def text(self) -> str:
        return re.sub(r"\A\s*\n", "", "\n".join(self.lines)).rstrip()


def text_id(text: str) -> str:
    """Return a text's id, which line ends, blank lines and trailing spaces do not change."""
    lines = (_on_one_line(line).rstrip() for line in unix_lines(text.strip()))
    return hashlib.sha256("\n".join(filter(None, lines)).encode()).hexdigest()[:6]


# Writing.


def write_cell(header: str, words: str, part: KeptPart) -> str:
    """Write a kept cell. `header` is the magic's name and line, and `words` the user's text."""
    sections = [f"# goalplan: {_on_one_line(header)}"]
    if words:
        sections.append(as_comment(words))

    def add(heading: str, text: str = "", code: str = "") -> None:
        sections.append(f"# goalplan: {_on_one_line(heading)}".rstrip())
        if text:
            sections.append(as_comment(text))
        if code:
            sections.append(_without_directives(code))

    add(f"kept {part.words_id}")
    opening = len(sections)
    titles = dict(part.unticked_titles)
    if untitled := [number for number in part.unticked if number not in titles]:
        add(f"unticked {', '.join(map(str, untitled))}")
    for number, title in part.unticked_titles:
        add(f"unticked {number or '?'}: {title}")
    if part.task:
        add("task", part.task)
    if part.plan_ids:
        add(f"plan {' '.join(part.plan_ids)}", part.plan)
    for criterion in part.criteria:
        add("criterion", criterion)
    for piece in part.pieces:
        if piece.code and not piece.step and len(sections) == opening:
            sections.append(_without_directives(in_mid_cell(piece.code)))
        else:
            add(*_section_of(piece))
    for check in part.checks:
        author = _BY_THE_MODEL if check in part.model_checks else ""
        if part.ending in ("continued", "undone"):  # it would fail here
            add(f"unchecked {author}", check)
        else:
            add(f"check {author}", code=as_plain_code(check))
    if part.protected:
        add(f"protect {', '.join(part.protected)}")
    for caveat in part.caveats:
        add("caveat", caveat)
    if part.answer:
        add("answer", part.answer)
    if part.unshown:
        add(f"unshown {' '.join(part.unshown)}")
    if part.is_judged:
        add("judged")
    if part.basis:
        add(shlex.join(["basis", *_basis_words(part.basis)]))
    if part.ending != "finished":
        add(f"{part.ending}. {_ENDINGS[part.ending]}")
    return "\n".join(sections)


def _section_of(piece: Piece) -> tuple[str, str, str]:
    """Return the heading, the text and the code of a piece's section."""
    if query := piece.query:
        on_source = f" on {query.source}" if query.source else ""
        return f"query {query.digest}{on_source}", query.sql, ""
    if piece.warning:
        return f"warning {piece.warning.kind}", str(piece.warning), ""
    if piece.once:
        return "once. This ran, and is not repeated.", piece.once, ""
    heading = f"step {one_line(piece.step, 400)}" if piece.step else "code"
    return heading, "", in_mid_cell(piece.code)


def _basis_words(basis: Basis) -> list[str]:
    values = {
        "values": [basis.values],
        "code": [basis.code],
        "printed": basis.printed,
        "skipped": basis.skipped,
        "named": basis.named,
        "looked": basis.sources,
    }
    return [f"{key}={value}" for key, given in values.items() for value in given if value]


def _without_directives(code: str) -> str:
    """Give a second `#` to any comment of the code's own that would open a section."""
    lines = unix_lines(code)
    if "goalplan:" not in code:
        return "\n".join(lines)
    in_strings = rows_in_strings("\n".join(lines))
    return "\n".join(
        f"#{line}" if _DIRECTIVE.fullmatch(line) and row not in in_strings else line
        for row, line in enumerate(lines)
    )


def in_mid_cell(code: str) -> str:
    """Rewrite code to run below other lines. Cell magics, indents and prompts work only on top."""
    if parse_python(code):
        return code
    from IPython.core.inputtransformer2 import TransformerManager

    lines = [f"{line}\n" for line in unix_lines(code.removesuffix("\n"))]
    clean_ups: Any = TransformerManager().cleanup_transforms
    for clean_up in clean_ups:
        lines = clean_up(lines)
    code = "".join(lines)
    if not (code.startswith("%%") and (tree := parse_cell(code)) and tree.body):
        return code.rstrip()
    name, line, body = magic_of(getattr(tree.body[0], "value", tree))
    if (name, line) == ("time", ""):  # so that a linter sees the code
        return in_mid_cell(body.rstrip())
    rows = "\n".join(f"    {row!r}" for row in body.splitlines(keepends=True)) or "    ''"
    return f"get_ipython().run_cell_magic(\n    {name!r},\n    {line!r},\n{rows},\n)"


# Reading.


def read_cell_text(source: str) -> tuple[str, KeptPart | None]:
    """Read the user's words and the kept part from a cell in format 2 or later.

    Raises `Damage` unless running the part would do the same as running the cell as Python.
    """
    header, *sections = _sections(source)
    words = "\n".join(header.lines)
    if not sections:
        return words, None
    has_check = False
    for section in sections:
        if section.kind == "check":
            if (check := _check_in(section.text)) is None:
                problem = "its check is not valid Python, or does more than check"
                raise Damage(section.number, problem)
            section.lines, has_check = [check], True
        elif section.kind in _CODE_SECTIONS:
            _require_a_piece(section, after_check=has_check)
    return words, _read_part(sections)


def _sections(source: str) -> list[_Section]:
    lines, sections = unix_lines(source.lstrip("\ufeff")), list[_Section]()
    in_strings = rows_in_strings("\n".join(lines))
    for row, line in enumerate(lines):
        directive = _DIRECTIVE.fullmatch(line if sections else line.strip())
        if directive and row not in in_strings:
            sections.append(_Section(row + 1, directive[1], directive[2]))
        elif not sections:
            continue  # a blank line above the first
        elif (last := sections[-1]).kind in _CODE_SECTIONS and len(sections) > 1:
            last.lines.append(line)
        elif line.startswith("#") and (
            len(sections) == 1 or last.kind in (*_TEXT_SECTIONS, "plan")
        ):
            last.lines.append(_from_comment(line))
        elif line.strip():
            sections.append(_Section(row + 1, "code", "", [line]))  # added by hand
    return sections or [_Section(1, "")]


def _require_a_piece(section: _Section, *, after_check: bool) -> None:
    code = [line for line in section.lines if line.strip() and not line.lstrip().startswith("#")]
    if code and (code[0][0].isspace() or not parse_cell(section.text)):
        raise Damage(section.number, "the code below it does not stand by itself")
    if after_check and statements_in(section.text):
        raise Damage(section.number, "code follows the checks")


def _check_in(text: str) -> str | None:
    """Undo `as_plain_code`. None if running `text` as a check would lose an effect."""
    if (tree := parse_python(text)) is None:
        return None
    if not tree.body:
        return ""
    match tree.body:
        case [ast.FunctionDef(name, body=[first, *_]) as wrapper, ast.Expr(ast.Call())] if (
            name == CHECK_FUNCTION
        ):
            lines = text.split("\n")
            start = first_line(first) - 1
            while lines[start - 1].lstrip().startswith("#"):
                start -= 1
            check = textwrap.dedent("\n".join(lines[start : wrapper.end_lineno]))
            return check if parse_python(check) else None
    cannot_be_wrapped = "await " in text or "import *" in text
    binds = any(NameFlow(node).bound and not asserts(node) for node in tree.body)
    return text if asserts(tree.body[-1]) and (cannot_be_wrapped or not binds) else None


def _read_part(sections: list[_Section]) -> KeptPart:
    """Make a kept part of its sections, of which the first is the marker. Raises `Damage`."""
    marker = sections[0]
    if marker.kind != "kept" or not (words_id := _ID.match(marker.argument)):
        problem = "it should open with a marker, as in `# goalplan: kept 3fa2c1`"
        raise Damage(marker.number, problem)
    found: dict[str, Any] = dict.fromkeys(
        ["pieces", "unticked", "unticked_titles", "model_checks", *_LISTS.values()], ()
    )
    for section in [_Section(marker.number, "code", "", marker.lines), *sections[1:]]:
        if piece := _read_piece(section):
            if section.text:
                found["pieces"] += (piece,)
        elif section.kind in _LISTS:
            if section.text:
                found[_LISTS[section.kind]] += (section.text,)
            if section.argument == _BY_THE_MODEL:
                found["model_checks"] += (section.text,)
        else:
            found |= _read_fields(section, found)
    return KeptPart(words_id[0], **found)


def _read_piece(section: _Section) -> Piece | None:
    if section.kind == "code":
        return Piece(section.text)
    if section.kind == "step":
        return Piece(section.text, section.argument)
    if section.kind == "once":
        return Piece(once=section.text)
    if section.kind == "query" and (found := _QUERY.fullmatch(section.argument)):
        return Piece(query=KeptQuery(section.text, found["digest"], found["source"] or ""))
    if section.kind == "warning":
        about: Any = section.argument if section.argument in get_args(WarningKind) else ""
        words, _, code = section.text.partition("\n")
        return Piece(warning=KeptWarning(about, words, code))
    return None


def _read_fields(section: _Section, found: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of `KeptPart` that a section sets, given those `found` so far."""
    kind, argument, text = section.kind, section.argument, section.text
    if kind == "task":
        return {"task": text}
    if kind == "answer":
        words = _shell_words(
            argument
        )  # in format 2: a digest that we cannot take again, and the sources
        return {"answer": text} | ({"basis": Basis(sources=tuple(words[1:]))} if words else {})
    if kind == "basis":
        return {"basis": _read_basis(argument)}
    if kind == "judged":
        return {"is_judged": True}
    if kind == "unshown":
        return {"unshown": tuple(argument.split())}
    if kind in get_args(Ending):
        return {"ending": kind}
    if kind == "protect" and all(map(str.isidentifier, names := re.split("[, ]+", argument))):
        return {"protected": tuple(names)}
    if kind == "plan" and (ids := argument.split()) and all(map(_ID.fullmatch, ids)):
        return {"plan_ids": tuple(ids), "plan": text}
    if kind == "unticked" and re.fullmatch(r"(?:[0-9]{1,3}\b[, ]*)*", argument):
        return {"unticked": (*found["unticked"], *map(int, re.findall("[0-9]+", argument)))}
    if kind == "unticked" and (step := re.fullmatch(r"(?:([0-9]{1,6})|\?): *(.*)", argument)):
        number = int(step[1] or 0)
        return {
            "unticked": (*found["unticked"], number) if step[1] else found["unticked"],
            "unticked_titles": (*found["unticked_titles"], (number, step[2])),
        }
    if kind == "kept":
        raise Damage(section.number, "it has a second marker")
    shown = one_line(f"{kind} {argument}", 40)
    raise Damage(section.number, f"`{shown}` is unknown, or from a later goalplan-magics")


def _read_basis(argument: str) -> Basis:
    """Read words of the form KEY=VALUE. Any other is passed over."""
    found = defaultdict[str, tuple[str, ...]](tuple)
    for key, _, value in (word.partition("=") for word in _shell_words(argument)):
        found[key] += (value,)
    lists = (found[key] for key in ("printed", "skipped", "named", "looked"))
    return Basis("".join(found["values"]), "".join(found["code"]), *lists)


def _shell_words(argument: str) -> list[str]:
    try:
        return shlex.split(argument)
    except ValueError:
        return []


# Text as comments.


# Python, IPython or an editor takes each of these for the end of a line, or refuses it.
_UNFIT = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
# We, jupytext, formatters and linters act on a comment that opens with one of these.
_ORDER = re.compile(
    r"\s*(?:[%!?\\]|(?:goalplan|fmt|type|ruff|isort|yapf|flake8):|noqa|In\[|<codecell>|\W*hidden)",
    re.IGNORECASE,
)


def as_comment(text: str) -> str:
    """Write text as comments, from which it can neither escape nor give orders to a tool."""
    lines = (_on_one_line(line) for line in unix_lines(text))
    escaped = (f"\\{line}" if _ORDER.match(line) else line for line in lines)
    return "\n".join(f"# {line}".rstrip() for line in escaped)


def _from_comment(line: str) -> str:
    text = line.removeprefix("#").removeprefix(" ")
    return text[1:] if text.startswith("\\") and _ORDER.match(text, 1) else text


def _on_one_line(text: str) -> str:
    return _UNFIT.sub(lambda found: ascii(found[0])[1:-1], text)


def rows_in_strings(source: str) -> set[int]:
    """Find the lines, from 0, that begin inside a string, and so are never comments."""
    if not re.search("\"\"\"|'''|\\\\\n", source):
        return set()
    if not parse_python(source):  # a shell command or a magic may hold a lone quote
        source = re.sub(r"""(?m)^(\s*)[!%](?!.*(?:\"\"\"|''')).*""", r"\1_", source)
    rows = set[int]()
    with suppress(tokenize.TokenError, SyntaxError, ValueError):
        for token in tokenize.generate_tokens(io.StringIO(source).readline):
            rows.update(range(token.start[0], token.end[0]))
    return rows


# Format 1, where the kept part stood inside a cell magic. It is no longer written.


_FORMAT_1_ADVICE = "This runs in place of the model"
_FORMAT_1_DIRECTIVE = re.compile(rf"{DIRECTIVE}\s*([a-z]*)\s*(.*?)\s*")
_FORMAT_1_ESCAPE = re.compile(rf"^#(?=#*{DIRECTIVE})")


def read_format_1(body: str) -> tuple[str, KeptPart | None]:
    """Read the words and the kept part from the body of a cell magic. Raises `Damage`."""
    words, *sections = _format_1_sections(body)
    if not sections:
        return body, None
    for section in sections:
        if section.kind == "check" and not parse_python(section.text):
            raise Damage(section.number, "its check is not valid Python")
    originals = [section for section in sections if section.kind != "plain"]  # a check's copy
    return "\n".join(words.lines), _read_part(originals or sections)


def format_1_words_id(text: str) -> str:
    lines = (line.rstrip() for line in unix_lines(text.strip()))
    return hashlib.sha256("\n".join(filter(None, lines)).encode(errors="replace")).hexdigest()[:6]


def _format_1_sections(body: str) -> list[_Section]:
    sections = [_Section(1, "words")]
    for number, line in enumerate(unix_lines(body), 2):
        last, unescaped = sections[-1], _FORMAT_1_ESCAPE.sub("", line)
        if found := _FORMAT_1_DIRECTIVE.fullmatch(line):
            sections.append(_Section(number, found[1], found[2]))
        elif len(sections) == 1 and (_FORMAT_1_ADVICE in line or "goalplan: kept" in line.lower()):
            sections.append(_Section(number, "what is left of a marker"))
        elif last.kind == "words":
            last.lines.append(line)
        elif last.kind in (*_CODE_SECTIONS, "plan") or not line.strip():
            last.lines.append(unescaped)
        elif line.startswith("#") and last.kind in (*_TEXT_SECTIONS, "plain"):
            last.lines.append(re.sub("^# ?", "", unescaped))
        else:
            sections.append(_Section(number, "code", "", [unescaped]))  # added by hand
    return sections
