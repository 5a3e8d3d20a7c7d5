"""Reading a goal from top to bottom, and saying of each line whether it is code, or words."""

import ast
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice, takewhile
from typing import Literal, NamedTuple

from ..core.errors import GoalPlanError
from ..core.fences import find_fences
from ..core.text import one_line
from . import checks, near_checks
from .marks import opening_emoji, read_mark
from .near_checks import ASSERTING, parses, straightened

_MAY_BE_CODE = re.compile(
    r"(?:assert|import|from|for|with|if|while|try|def|class|async|await|match)\b|@|[\w.]+[(\[]|[^=]+=."
)
_CLAUSE = re.compile(r"(?:else|elif|except|finally)\b.*:")
_LAYOUT = re.compile(r"(?:`{3,}|~{3,}) ?[\w+-]*|([-*_=])(?: ?\1){2,}|\|[-:| ]+")
_PROMPT = re.compile(r"\s*(?:>>>|In \[\d*\]:) ?")
_NEXT_PROMPT = re.compile(r"^\s*\.\.\.:?(?: |$)")
_MOST_LINES_READ_AGAIN = 20_000  # each "f(" in prose is read on to the end of the goal
_PROSE_THAT_PARSES = (ast.AnnAssign, ast.Pass, ast.Delete, ast.Raise, ast.Global)
_CODE = ("check", "set-up", "call")


class Unit(NamedTuple):
    kind: Literal["words", "criterion", "check", "set-up", "call"]
    text: str
    line: int  # where it starts, counted from 0
    lines: int = 1


class _Read(NamedTuple):
    units: list[Unit]
    lines: int = 1  # how many it took


class LineReader:
    def __init__(self, lines: list[str], *, is_strict: bool) -> None:
        self._lines, self._is_strict = lines, is_strict
        self._helpers: set[str] = set()
        self._lines_read = 0
        self._is_first = True

    def units(self, index: int) -> Iterator[Unit]:
        comments, hiding = list[Unit](), False  # the comments or headings since the last other line
        after_empty_mark = False
        while index < len(self._lines):
            line = self._lines[index].strip()
            if not line or _LAYOUT.fullmatch(line):
                hiding, index = hiding and bool(line or comments), index + 1
                continue
            if re.match(r"#(?!\d)", line):
                comments.append(Unit("words", line, index))
                hiding, index = hiding or checks.hides_below(line), index + 1
                continue
            found, used = self._read(index, is_marked=after_empty_mark)
            hiding = hiding and all(unit.kind in _CODE for unit in found[-1:])
            yield from [] if hiding and found else comments
            for unit in (each._replace(lines=used) for each in found):
                is_hidden = hiding and unit.kind in _CODE
                yield unit._replace(text=checks.as_hidden(unit.text)) if is_hidden else unit
            self._is_first &= not found
            comments, after_empty_mark, index = [], not found, index + used
        # With nothing under it, a "#" opens no heading and no comment on a check.
        for unit in comments:
            text = unit.text.lstrip("# ")
            is_remark = self._is_first or not text or ASSERTING.match(text)
            yield unit if is_remark else unit._replace(kind="criterion")

    def _read(self, index: int, *, is_marked: bool) -> _Read:
        line = self._lines[index].strip()
        kind, text = read_mark(line)
        if _LAYOUT.fullmatch(text):
            return _Read([Unit("words", line, index)] * (kind != "marked"))
        if not any(map(str.isalnum, text)):
            is_empty_bullet = not text and not re.match(r"[.{})\]]", line)
            return _Read([] if is_empty_bullet else [Unit("words", line, index)])
        try:
            if code := self._code_in(index, text, is_marked=kind == "marked"):
                return code
        except SyntaxError as error:
            if self._is_strict:
                raise _not_a_check(index, text, error) from None
            return _Read([Unit("criterion" if kind == "marked" else "words", text, index)])
        if self._is_first and self._is_decorated(index):
            return _Read([Unit("words", line, index)])
        is_sure = kind == "marked" or is_marked or ASSERTING.match(text.lower())
        is_doubtful = kind == "doubtful" or near_checks.is_comparison(text) or "`assert" in text
        if is_sure or (is_doubtful and not self._is_first):  # the intent comes first
            # A fence holds samples, where only a bullet is taken for a criterion.
            has_bullet = re.search(r"[^\w\s]", line.removesuffix(text))
            if has_bullet or index not in self._in_fences:
                return self._criterion_at(index, text)
        return _Read([Unit("words", line, index)])

    def _is_decorated(self, index: int) -> bool:
        """Whether a line opens with an emoji that is no bullet: the next has none like it."""
        emoji = opening_emoji(self._lines[index].strip())
        below = (line.strip() for line in self._lines[index + 1 :] if line.strip())
        return bool(emoji) and opening_emoji(next(below, "")) != emoji

    def _criterion_at(self, index: int, text: str) -> _Read:
        """With the lines that are indented under it. A doctest takes its expected output."""
        wrapped, is_doctest = [text], _PROMPT.match(self._lines[index])
        for number in range(index + 1, len(self._lines)):
            line = self._lines[number].strip()
            is_under = self._indent(number) > self._indent(index)
            if not line or not (is_under or (is_doctest and number == index + 1)):
                break
            if read_mark(line).kind == "marked" or checks.hides_below(line):
                break
            try:
                code = self._code_in(number, line, is_marked=False, may_be_prose=True)
            except SyntaxError:
                break
            if _LAYOUT.fullmatch(line) or (code and code.units[-1].kind != "call"):
                break
            wrapped.append(line if is_under else f"gives {line}")
        return _Read([Unit("criterion", " ".join(wrapped), index)], len(wrapped))

    def _code_in(
        self, index: int, text: str, *, is_marked: bool, may_be_prose: bool = False
    ) -> _Read | None:
        """Raises `SyntaxError` if the line is meant as code, and cannot be read as that."""
        if prompt := _PROMPT.match(self._lines[index]):
            text, is_marked = self._lines[index][prompt.end() :].strip(), False
        quoted = re.fullmatch(r"`+([^`]+)`+", text)
        text = quoted[1] if quoted else text
        if code := self._code_at(index, text, may_be_prose=is_marked or may_be_prose):
            kind, below = code.units[0].kind, "".join(self._lines[index + code.lines :][:1])
            is_doctest = prompt and kind == "call" and not _PROMPT.match(below)
            return code if kind == "check" or not (is_marked or is_doctest) else None
        self._refuse_broken_header(index, text)
        if not (near := near_checks.read_near_check(text)):
            return None
        code = self._code_at(index, near.code, may_be_prose=False)
        if code and re.search(r"(?i)^\W*hidden\b", near.label):
            code.units[0] = code.units[0]._replace(text=checks.as_hidden(code.units[0].text))
        elif code and len(re.findall(r"[^\W\d_]+", near.label)) > 1:  # more than "Check:"
            code.units.insert(0, Unit("criterion" if is_marked else "words", near.label, index))
        return code

    def _code_at(self, index: int, first: str, *, may_be_prose: bool) -> _Read | None:
        if not _MAY_BE_CODE.match(first):
            return None
        taken = self._statement_at(index, first)
        self._count(index, len(taken))
        try:
            tree = checks.parse_code(source := "\n".join(taken))
        except SyntaxError:
            if self._is_meant_as_code(taken, may_be_prose=may_be_prose):
                raise
            return None
        checks.refuse_always_true(tree)
        self._helpers |= checks.asserting_helpers(tree)
        if checks.asserts(tree, self._helpers):
            return _Read([Unit("check", source, index)], len(taken))
        match tree.body:
            case [ast.Expr(ast.Call() | ast.Await())]:
                return _Read([Unit("call", source, index)], len(taken))
            case [node, *_] if not isinstance(node, (ast.Expr, *_PROSE_THAT_PARSES)):
                return _Read([Unit("set-up", source, index)], len(taken))
        return None

    def _is_meant_as_code(self, taken: list[str], *, may_be_prose: bool) -> bool:
        first = straightened(taken[0])
        if ASSERTING.match(first):
            return not (may_be_prose and near_checks.is_sentence(first))
        with suppress(SyntaxError):  # it would be Python, but for a curly quote or the like
            tree = checks.parse_code(straightened("\n".join(taken)))
            names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
            bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
            is_prose = all(isinstance(node, _PROSE_THAT_PARSES) for node in tree.body)
            if checks.asserts(tree) or (bound & self._asserted_names and not is_prose):
                return True
        if not parses(f"{first} pass"):
            return first.find("; assert ") > 0
        return any(ASSERTING.match(line.strip()) for line in taken[1:])

    def _refuse_broken_header(self, index: int, text: str) -> None:
        if not near_checks.may_open_block(text):
            return
        lines = range(index + 1, len(self._lines))
        below = (n for n in lines if self._lines[n].strip()[:1] not in ("", "#"))
        if (first := next(below, None)) is None:
            return
        is_indented = self._indent(first) > self._indent(index)
        rest = takewhile(lambda n: is_indented and self._indent(n) > self._indent(index), below)
        block = [self._lines[n] for n in (first, *rest)]
        self._count(index, len(block))
        if near_checks.is_broken_header(text, "\n".join(block), is_indented=is_indented):
            checks.parse_code("\n".join([text, *block]))  # for Python's own message
            raise SyntaxError("it opens a block that cannot be read")

    def _statement_at(self, index: int, first: str) -> list[str]:
        """With its block, if it opens one, and without the indent of its first line."""
        indent = self._indent(index)
        below: Iterator[str] = islice(self._lines, index + 1, None)
        if _PROMPT.match(self._lines[index]):
            below = (_NEXT_PROMPT.sub("", line) for line in takewhile(_NEXT_PROMPT.match, below))
        else:
            below = (line[indent:] if line[:indent].isspace() else line for line in below)
        lines = chain([first], below)
        taken = checks.logical_line(lines)
        header = straightened("\n".join(taken))
        if not (first.startswith("@") or parses(f"{header}\n pass")):
            return taken
        for line in lines:
            is_inside = _is_filler(line) or line[0].isspace() or _CLAUSE.match(line)
            if not (is_inside or taken[-1].startswith("@")):
                break
            taken += checks.logical_line(chain([line], lines))
        while _is_filler(taken[-1]):
            taken.pop()
        return taken

    def _count(self, index: int, lines: int) -> None:
        self._lines_read += lines
        if self._lines_read > 2 * len(self._lines) + _MOST_LINES_READ_AGAIN:
            raise GoalPlanError(
                f"Too many lines of the goal leave a bracket open, as {index + 1} does."
            )

    def _indent(self, index: int) -> int:
        return len(self._lines[index]) - len(self._lines[index].lstrip())

    @cached_property
    def _asserted_names(self) -> set[str]:
        return set(re.findall(r"\w+", "\n".join(self._lines).partition("assert")[2]))

    @cached_property
    def _in_fences(self) -> set[int]:
        """Asked only about a doubtful line, so few goals wait for the markdown parser's import."""
        text = "\n".join(self._lines)
        fences = find_fences(text)
        return {number for fence in fences if fence.closed for number in fence.lines}


def _is_filler(line: str) -> bool:
    """Blank, or a comment at the margin. Neither ends a block, or belongs at the end of one."""
    return not line.strip() or line.startswith("#")


def _not_a_check(index: int, text: str, error: SyntaxError) -> GoalPlanError:
    cause = error.msg
    if found := re.search(r"U\+([0-9A-F]{4,6})", cause):
        cause += f", {unicodedata.name(chr(int(found[1], 16)), 'unnamed').lower()}"
    return GoalPlanError(
        f"Line {index + 1} of the goal is not a valid check ({cause}): "
        f"{one_line(text, 120)}\nFix it, or write it as a bullet in words for the judge."
    )
