"""A kept cell, to and from its text: plain Python under comments. See docs/kept-format.md.

Users' notebooks hold this text, so every later release must read it.
"""

import hashlib
import re
import shlex

from ..analysis.source import parse_cell, statements_in
from ..core.text import one_line, unix_lines
from ..core.work import Basis, Ending, KeptPart, Piece
from ..goals.checks import as_plain_code
from .cell_code import check_in, in_mid_cell, rows_in_strings
from .comments import as_comment, from_comment, on_one_line
from .sections import BY_THE_MODEL, CODE_SECTIONS, TEXT_SECTIONS, Damage, Section, read_part

_DIRECTIVE = re.compile(r"#[ \t]*goalplan:\s*([a-z]*)\s*(.*?)\s*")
_ENDINGS: dict[Ending, str] = {
    "unfinished": "The work stopped here.",
    "continued": "The work goes on in a later cell.",
    "undone": "The last run from this cell was undone.",
    "rejected": "Delete this line to make the plan pending again.",
}


def text_id(text: str) -> str:
    """The same for text that differs only in line ends, blank lines and trailing spaces."""
    lines = (on_one_line(line).rstrip() for line in unix_lines(text.strip()))
    return hashlib.sha256("\n".join(filter(None, lines)).encode()).hexdigest()[:6]


def write_cell(header: str, words: str, part: KeptPart) -> str:
    """`header` is the magic's name and line."""
    sections = [f"# goalplan: {on_one_line(header)}", *[as_comment(words)] * bool(words)]

    def add(heading: str, text: str = "", code: str = "") -> None:
        sections.append(f"# goalplan: {on_one_line(heading)}".rstrip())
        sections.extend(filter(None, [text and as_comment(text), _without_directives(code)]))

    add(f"kept {part.words_id}")
    opening = len(sections)
    if untitled := [n for n in part.unticked if n not in dict(part.unticked_titles)]:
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
        author = BY_THE_MODEL if check in part.model_checks else ""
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
        add(shlex.join(["basis", *_words_of(part.basis)]))
    if part.ending != "finished":
        add(f"{part.ending}. {_ENDINGS[part.ending]}")
    return "\n".join(sections)


def _words_of(basis: Basis) -> list[str]:
    values = {
        "values": [basis.values],
        "code": [basis.code],
        "printed": basis.printed,
        "skipped": basis.skipped,
        "named": basis.named,
        "looked": basis.sources,
    }
    return [f"{key}={value}" for key, given in values.items() for value in given if value]


def _section_of(piece: Piece) -> tuple[str, str, str]:
    if query := piece.query:
        on_source = f" on {query.source}" if query.source else ""
        return f"query {query.digest}{on_source}", query.sql, ""
    if piece.warning:
        return f"warning {piece.warning.kind}", str(piece.warning), ""
    if piece.once:
        return "once. This ran, and is not repeated.", piece.once, ""
    heading = f"step {one_line(piece.step, 400)}" if piece.step else "code"
    return heading, "", in_mid_cell(piece.code)


def _without_directives(code: str) -> str:
    """A comment of the code's own that reads as one of ours gets a second `#`."""
    lines = unix_lines(code)
    if "goalplan:" not in code:
        return "\n".join(lines)
    in_strings = rows_in_strings("\n".join(lines))
    return "\n".join(
        "#" * bool(_DIRECTIVE.fullmatch(line) and row not in in_strings) + line
        for row, line in enumerate(lines)
    )


def read_cell_text(source: str) -> tuple[str, KeptPart | None]:
    """The words and the kept part. Raises `Damage` unless running those is running the Python."""
    header, *sections = _sections(source)
    words = "\n".join(header.lines)
    if not sections:
        return words, None
    has_check = False
    for section in sections:
        if section.kind == "check":
            if (check := check_in(section.text)) is None:
                raise Damage(
                    section.number, "its check is not valid Python, or does more than check"
                )
            section.lines, has_check = [check], True
        elif section.kind in CODE_SECTIONS:
            _require_a_piece(section, after_check=has_check)
    return words, read_part(sections)


def _require_a_piece(section: Section, *, after_check: bool) -> None:
    code = [line for line in section.lines if line.strip() and not line.lstrip().startswith("#")]
    if code and (code[0][0].isspace() or not parse_cell(section.text)):
        raise Damage(section.number, "the code below it does not stand by itself")
    if after_check and statements_in(section.text):
        raise Damage(section.number, "code follows the checks")


def _sections(source: str) -> list[Section]:
    lines, sections = unix_lines(source.lstrip("\ufeff")), list[Section]()
    in_strings = rows_in_strings("\n".join(lines))
    for row, line in enumerate(lines):
        directive = row not in in_strings and _DIRECTIVE.fullmatch(
            line if sections else line.strip()
        )
        if directive:
            sections.append(Section(row + 1, directive[1], directive[2]))
        elif not sections:
            continue  # a blank line above the first
        elif (last := sections[-1]).kind in CODE_SECTIONS and len(sections) > 1:
            last.lines.append(line)
        elif line.startswith("#") and (len(sections) == 1 or last.kind in (*TEXT_SECTIONS, "plan")):
            last.lines.append(from_comment(line))
        elif line.strip():
            sections.append(Section(row + 1, "code", "", [line]))  # added by hand
    return sections or [Section(1, "")]
