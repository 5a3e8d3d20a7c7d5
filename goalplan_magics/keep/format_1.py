"""Reading format 1, where the kept part stood inside a cell magic. It is no longer written."""

import hashlib
import re

from ..analysis.source import parse_python
from ..core.text import unix_lines
from ..core.work import KeptPart
from ..magic_names import DIRECTIVE
from .sections import CODE_SECTIONS, TEXT_SECTIONS, Damage, Section, read_part

_ADVICE = "This runs in place of the model"
_DIRECTIVE = re.compile(rf"{DIRECTIVE}\s*([a-z]*)\s*(.*?)\s*")
_ESCAPE = re.compile(rf"^#(?=#*{DIRECTIVE})")
_COMMENTED = (*TEXT_SECTIONS, "plain")  # `plain` was a copy of a check


def words_id(text: str) -> str:
    lines = (line.rstrip() for line in unix_lines(text.strip()))
    return hashlib.sha256("\n".join(filter(None, lines)).encode(errors="replace")).hexdigest()[:6]


def split_kept(body: str) -> tuple[str, KeptPart | None]:
    """The words and the kept part, from all that follows a magic's line. Raises `Damage`."""
    words, *sections = _sections(body)
    if not sections:
        return body, None
    for section in sections:
        if section.kind == "check" and not parse_python(section.text):
            raise Damage(section.number, "its check is not valid Python")
    return "\n".join(words.lines), read_part([s for s in sections if s.kind != "plain"] or sections)


def _sections(body: str) -> list[Section]:
    sections = [Section(1, "words")]
    for number, line in enumerate(unix_lines(body), 2):
        last, unescaped = sections[-1], _ESCAPE.sub("", line)
        if found := _DIRECTIVE.fullmatch(line):
            sections.append(Section(number, found[1], found[2]))
        elif len(sections) == 1 and (_ADVICE in line or "goalplan: kept" in line.lower()):
            sections.append(Section(number, "what is left of a marker"))
        elif last.kind == "words":
            last.lines.append(line)
        elif last.kind in (*CODE_SECTIONS, "plan") or not line.strip():
            last.lines.append(unescaped)
        elif line.startswith("#") and last.kind in _COMMENTED:
            last.lines.append(re.sub("^# ?", "", unescaped))
        else:
            sections.append(Section(number, "code", "", [unescaped]))  # added by hand
    return sections
