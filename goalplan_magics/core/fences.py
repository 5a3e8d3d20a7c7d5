"""Finding fenced code blocks in what a model writes."""

from dataclasses import dataclass

from .text import lazy_pattern, unix_lines

_OPENING = lazy_pattern(r"(\s*)(`{3,}|~{3,})\s*([^`\s]*)[^`]*")
_PYTHON = frozenset({"python", "python3", "py", "ipython", "ipython3"})


@dataclass(frozen=True)
class Fence:
    language: str
    code: str
    lines: range  # of the text, both fence lines included
    closed: bool

    @property
    def is_python(self) -> bool:
        return self.language in _PYTHON


def find_fences(text: str) -> list[Fence]:
    lines = unix_lines(text)
    fences = []
    index = 0
    while index < len(lines):
        if opening := _OPENING.fullmatch(lines[index]):
            indent, mark, language = opening.groups()
            end = index + 1
            while end < len(lines) and not _closes(lines[end], mark):
                end += 1
            code = "\n".join(line.removeprefix(indent) for line in lines[index + 1 : end])
            fences.append(Fence(language.lower(), code, range(index, end + 1), end < len(lines)))
            index = end
        index += 1
    return fences


def split_python(text: str) -> tuple[str, list[str]]:
    """Separate the prose from the Python blocks. An unclosed block may be cut, so it is prose."""
    blocks = [f for f in find_fences(text) if f.is_python and f.closed and f.code.strip()]
    taken = {number for block in blocks for number in block.lines}
    prose = "\n".join(line for n, line in enumerate(unix_lines(text)) if n not in taken)
    return prose.strip(), [block.code for block in blocks]


def _closes(line: str, mark: str) -> bool:
    line = line.strip()
    return line.startswith(mark) and not line.strip(mark[0])
