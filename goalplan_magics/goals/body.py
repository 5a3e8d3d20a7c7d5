"""Reading a goal's text into its intent, its criteria and its checks.

Each line is read once, from the top. Code that asserts is a check, a line that starts with a mark
is a criterion, and the rest is the intent. A line that is nearly a check is read as one or refused,
and never silently taken for prose. docs/goals.md has the rules.
"""

import ast
import builtins
import keyword
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import chain, compress, islice, pairwise, takewhile
from typing import Literal, NamedTuple

from ..core.errors import MAX_GOAL_ITEMS, GoalPlanError, require_within_limit
from ..core.markdown import find_fences
from ..core.text import one_line, unix_lines
from .checks import (
    BARE_MARK,
    DEFINITIONS,
    as_hidden,
    asserts,
    hides_below,
    logical_line,
    name_use,
    parse_code,
    statement_spans,
    without_comment,
)
from .list_marks import opening_emoji, read_mark


@dataclass(frozen=True)
class GoalBody:
    intent: str
    criteria: tuple[str, ...]
    checks: tuple[str, ...]
    front_matter: str = field(default="", compare=False)  # skipped, and shown as that

    @property
    def text(self) -> str:
        """The goal as a user would type it."""
        bullets = (f"- {criterion}" for criterion in self.criteria)
        return "\n".join(filter(None, [self.intent, *bullets, *self.checks]))


class _Unit(NamedTuple):
    """One line of a goal, or several that belong together, and what it was read as."""

    kind: Literal["words", "criterion", "check", "set-up", "call"]
    text: str
    line: int  # where it starts, counted from 0
    lines: int = 1


class _Read(NamedTuple):
    units: list[_Unit]
    lines: int = 1  # how many it took


_FRONT_MATTER = re.compile(r"(---|\+\+\+)\s*")
_EMPTY_FENCE = re.compile(r"(?m)^[ \t]*(?:```|~~~)[\w+-]*\n\s*(?:```|~~~)[ \t]*$\n?")
_CONFLICT = re.compile(r"\s*(?:<{7}|>{7}|\|{7})(?:\s|$)")


@lru_cache(8)  # a kept cell reads its goal more than once
def parse_goal_body(text: str, *, is_kept: bool = False) -> GoalBody:
    """Read a goal. Raises `GoalPlanError`, naming the line, if one cannot safely be read.

    With `is_kept`, such a line is intent: the release that kept the cell accepted it as that.
    """
    require_within_limit(text, "goal")
    lines = _lines_of(text)
    if not is_kept:
        _refuse_conflict(lines)
    start = _after_front_matter(lines)
    units, items = [], 0
    for unit in _LineReader(lines, is_strict=not is_kept).units(start):
        if unit.kind in ("criterion", "check"):
            items += 1
            require_few_enough(items)
        units.append(unit)
    intent, criteria, code = list[str](), list[str](), list[str]()
    for (kind, words, index, _), is_code in zip(units, _are_code(units), strict=True):
        if is_code:
            code.append(without_comment(words))
        elif kind == "set-up" and (uncalled := _asserting_helpers(parse_code(words))):
            raise GoalPlanError(
                f"Nothing calls {min(uncalled)}, so it checks nothing. Call it below."
            )
        elif BARE_MARK.search(words) and not is_kept:
            raise GoalPlanError(
                f"Line {index + 1} of the goal is marked hidden, but only a check can be hidden. "
                "Put `# hidden` after an assert, or on the line above it."
            )
        elif kind == "criterion":
            criteria.append(words)
        else:
            intent.append(words)
    skipped = "\n".join(lines[:start]).strip()
    return GoalBody("\n".join(intent), tuple(dict.fromkeys(criteria)), _assemble(code)[0], skipped)


def without_checks(text: str) -> tuple[str, tuple[str, ...]]:
    """Split a goal into its lines as typed, less its code, and its checks with their comments.

    The code stays among the lines if they would be read otherwise without it.
    """
    whole, lines = parse_goal_body(text, is_kept=True), _lines_of(text)
    if not whole.checks:
        return "\n".join(lines), ()
    units = list(_LineReader(lines, is_strict=False).units(_after_front_matter(lines)))
    code, taken, remarks = list[str](), set[int](), set[str]()
    for unit in compress(units, _are_code(units)):
        start = unit.line
        while start and start - 1 not in taken and lines[start - 1].lstrip().startswith("# "):
            start -= 1
        above = [line.strip() for line in lines[start : unit.line] if not hides_below(line)]
        code.append("\n".join([*above, unit.text]))
        taken.update(range(start, unit.line + unit.lines))
        remarks.update(above)
    rest = [line for n, line in enumerate(lines) if n not in taken]
    if 0 in taken:
        rest.insert(0, "")  # the first line is the magic's own, so no other may move up to it
    left = _EMPTY_FENCE.sub("", "\n".join(rest))
    intent = "\n".join(line for line in whole.intent.split("\n") if line not in remarks)
    is_same = parse_goal_body(left, is_kept=True) == GoalBody(intent, whole.criteria, ())
    return (left if is_same else "\n".join(lines)), _assemble(code)[0]


def require_few_enough(items: int) -> None:
    if items > MAX_GOAL_ITEMS:
        raise GoalPlanError(
            f"A goal holds at most {MAX_GOAL_ITEMS} criteria and checks. "
            "Split it, or put the checks in one function and assert that."
        )


def _lines_of(text: str) -> list[str]:
    """Split pasted text into lines, at Word's soft breaks too, unless one is in a string."""
    lines = []
    for line in unix_lines(text):
        parts = line.splitlines()
        lines += parts if len(parts) > 1 and not _parses(line.strip()) else [line]
    # Byte-order marks, zero-width spaces and direction marks come with pasted text.
    return [re.sub(r"^(\s*)[\ufeff\u200b-\u200f\u202a-\u202e\u2060]+", r"\1", x) for x in lines]


def _refuse_conflict(lines: list[str]) -> None:
    for number, line in enumerate(lines, 1):
        if _CONFLICT.match(line):
            raise GoalPlanError(
                f"Line {number} of the goal is left from a merge conflict: {one_line(line, 80)}\n"
                "Keep one side, and delete the markers."
            )


def _after_front_matter(lines: list[str]) -> int:
    """Return the first line after any front matter."""
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    opening = _FRONT_MATTER.fullmatch(lines[first])
    if not opening or not re.match(r"[\w-]+ *[:=]", "".join(lines[first + 1 : first + 2])):
        return 0
    for number in range(first + 1, len(lines)):
        if _ASSERTING.search(lines[number].lower()):
            break  # the dashes are horizontal rules around the goal itself
        if lines[number].strip() == opening[1]:
            return number + 1
    return 0


def _are_code(units: list[_Unit]) -> Iterator[bool]:
    """Yield for each unit whether it is a check, or set-up above one."""
    last_check = max((n for n, unit in enumerate(units) if unit.kind == "check"), default=-1)
    after_code = False
    for position, unit in enumerate(units):
        # A bare call may be the intent, as in `clean(df)`, unless it stands among code.
        after_code = unit.kind in ("check", "set-up") or (unit.kind == "call" and after_code)
        yield after_code and position <= last_check


# Putting checks together from statements.


def read_block(source: str) -> tuple[str, ...]:
    """Read the checks in a block that is all code, as under a plan's `Done when:`.

    There are none if it is not Python, or asserts nothing.
    """
    source = textwrap.dedent(source)
    try:
        _refuse_always_true(parse_code(source))
    except SyntaxError:
        return ()
    lines, statements, end, hiding = source.split("\n"), list[str](), 0, False
    for first, last in statement_spans(source):
        between = lines[end : first - 1]
        hiding = any(map(hides_below, between)) or (hiding and all(map(str.strip, between)))
        statement, end = "\n".join(lines[first - 1 : last]), last
        statements.append(as_hidden(statement) if hiding else without_comment(statement))
    if statements and any(map(hides_below, lines[end:])):  # it can only mean the one above
        statements[-1] = as_hidden(statements[-1])
    checks, rest = _assemble(statements)
    return (*checks[:-1], "\n".join([checks[-1], *rest])) if checks else ()


def _assemble(statements: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """Return the checks, each under the set-up that it needs, and the statements after the last."""
    checks, helpers = list[str](), set[str]()
    earlier: list[tuple[str, bool]] = []  # each statement, and whether it is a check
    waiting: list[str] = []  # set-up that no check has taken yet
    for statement in statements:
        tree = parse_code(statement)
        helpers |= _asserting_helpers(tree)
        is_check = asserts(tree, helpers)
        if is_check:
            checks.append(_with_set_up(statement, earlier, len(waiting)))
        earlier.append((statement, is_check))
        waiting = [] if is_check else [*waiting, statement]
    return tuple(dict.fromkeys(checks)), waiting


def _with_set_up(check: str, earlier: list[tuple[str, bool]], just_above: int) -> str:
    """Put above a check the `earlier` statements that it needs, and the `just_above` last."""
    taken, needed = [check], set(name_use(check).needs)
    for distance, (statement, is_check) in enumerate(reversed(earlier)):
        reads, binds, only_binds = name_use(statement)
        # A statement that does more than bind, as `random.seed(0)` does, may matter to any check.
        if distance < just_above or binds & needed or not (only_binds or is_check):
            taken.append(statement)
            needed = (needed - binds if only_binds else needed) | reads
    return "\n".join(reversed(taken))


def _asserting_helpers(tree: ast.Module) -> set[str]:
    """Name the functions and classes that it defines and that assert."""
    definitions = (node for node in tree.body if isinstance(node, DEFINITIONS))
    return {node.name for node in definitions if any(map(asserts, node.body))}


def _refuse_always_true(tree: ast.AST) -> None:
    """Raise for `assert (x, "message")`, which tests a tuple and is never false."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert) and isinstance(node.test, ast.Tuple) and node.test.elts:
            raise SyntaxError("a tuple is always true, so remove the outer brackets")


# Reading line by line.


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


class _LineReader:
    """Sorts a goal's lines into units. Unless `is_strict`, broken code is words."""

    def __init__(self, lines: list[str], *, is_strict: bool) -> None:
        self._lines, self._is_strict = lines, is_strict
        self._helpers: set[str] = set()  # functions that assert
        self._lines_read = 0
        self._is_first = True  # nothing but comments has been read

    def units(self, index: int) -> Iterator[_Unit]:
        """Yield the units from line `index` on."""
        comments = list[_Unit]()  # the comments or headings since the last other line
        hiding = False  # a `# hidden` above applies to the code that comes next
        after_empty_mark = False  # the last line was a bullet with no words
        while index < len(self._lines):
            line = self._lines[index].strip()
            if not line or _LAYOUT.fullmatch(line):
                if not (line or comments):
                    hiding = False
                index += 1
                continue
            if re.match(r"#(?!\d)", line):
                comments.append(_Unit("words", line, index))
                hiding = hiding or hides_below(line)
                index += 1
                continue
            found, used = self._read(index, is_marked=after_empty_mark)
            if found and found[-1].kind not in _CODE:
                hiding = False
            if not (hiding and found):  # the comment above a hidden check may give it away
                yield from comments
            for unit in (each._replace(lines=used) for each in found):
                is_hidden = hiding and unit.kind in _CODE
                yield unit._replace(text=as_hidden(unit.text)) if is_hidden else unit
            if found:
                self._is_first = False
            comments, after_empty_mark, index = [], not found, index + used
        # With nothing under it, a "#" opens no heading and no comment on a check.
        for unit in comments:
            text = unit.text.lstrip("# ")
            is_remark = self._is_first or not text or _ASSERTING.match(text)
            yield unit if is_remark else unit._replace(kind="criterion")

    def _read(self, index: int, *, is_marked: bool) -> _Read:
        """Read what starts at a line. With `is_marked`, its bullet stood on the line above."""
        line = self._lines[index].strip()
        kind, text = read_mark(line)
        if _LAYOUT.fullmatch(text):
            return _Read([] if kind == "marked" else [_Unit("words", line, index)])
        if not any(map(str.isalnum, text)):
            is_empty_bullet = not text and not re.match(r"[.{})\]]", line)
            return _Read([] if is_empty_bullet else [_Unit("words", line, index)])
        try:
            if code := self._code_in(index, text, is_marked=kind == "marked"):
                return code
        except SyntaxError as error:
            if self._is_strict:
                raise _not_a_check(index, text, error) from None
            return _Read([_Unit("criterion" if kind == "marked" else "words", text, index)])
        if self._is_first and self._is_decorated(index):
            return _Read([_Unit("words", line, index)])
        is_sure = kind == "marked" or is_marked or _ASSERTING.match(text.lower())
        is_doubtful = kind == "doubtful" or _is_comparison(text) or "`assert" in text
        if is_sure or (is_doubtful and not self._is_first):  # the intent comes first
            # A fence holds samples, where only a bullet is taken for a criterion.
            has_bullet = re.search(r"[^\w\s]", line.removesuffix(text))
            if has_bullet or index not in self._in_fences:
                return self._criterion_at(index, text)
        return _Read([_Unit("words", line, index)])

    def _is_decorated(self, index: int) -> bool:
        """Whether a line opens with an emoji that is no bullet: the next has none like it."""
        emoji = opening_emoji(self._lines[index].strip())
        below = (line.strip() for line in self._lines[index + 1 :] if line.strip())
        return bool(emoji) and opening_emoji(next(below, "")) != emoji

    def _criterion_at(self, index: int, text: str) -> _Read:
        """Read a criterion with the lines indented under it, or a doctest with its output."""
        wrapped, is_doctest = [text], _PROMPT.match(self._lines[index])
        for number in range(index + 1, len(self._lines)):
            line = self._lines[number].strip()
            is_under = self._indent(number) > self._indent(index)
            if not line or not (is_under or (is_doctest and number == index + 1)):
                break
            if read_mark(line).kind == "marked" or hides_below(line):
                break
            try:
                code = self._code_in(number, line, is_marked=False, may_be_prose=True)
            except SyntaxError:
                break
            if _LAYOUT.fullmatch(line) or (code and code.units[-1].kind != "call"):
                break
            wrapped.append(line if is_under else f"gives {line}")
        return _Read([_Unit("criterion", " ".join(wrapped), index)], len(wrapped))

    def _code_in(
        self, index: int, text: str, *, is_marked: bool, may_be_prose: bool = False
    ) -> _Read | None:
        """Read the code in a line, which may be quoted, labelled or after a prompt.

        Raises `SyntaxError` if the line is meant as code, and cannot be read as that.
        """
        if prompt := _PROMPT.match(self._lines[index]):
            text, is_marked = self._lines[index][prompt.end() :].strip(), False
        quoted = re.fullmatch(r"`+([^`]+)`+", text)
        text = quoted[1] if quoted else text
        if code := self._code_at(index, text, may_be_prose=is_marked or may_be_prose):
            kind, below = code.units[0].kind, "".join(self._lines[index + code.lines :][:1])
            is_doctest = prompt and kind == "call" and not _PROMPT.match(below)
            return code if kind == "check" or not (is_marked or is_doctest) else None
        self._refuse_broken_header(index, text)
        if not (near := _read_near_check(text)):
            return None
        code = self._code_at(index, near.code, may_be_prose=False)
        if code and re.search(r"(?i)^\W*hidden\b", near.label):
            code.units[0] = code.units[0]._replace(text=as_hidden(code.units[0].text))
        elif code and len(re.findall(r"[^\W\d_]+", near.label)) > 1:  # more than "Check:"
            code.units.insert(0, _Unit("criterion" if is_marked else "words", near.label, index))
        return code

    def _code_at(self, index: int, first: str, *, may_be_prose: bool) -> _Read | None:
        """Read the statement whose first line is `first`. None if that is not code."""
        if not _MAY_BE_CODE.match(first):
            return None
        taken = self._statement_at(index, first)
        self._count(index, len(taken))
        try:
            tree = parse_code(source := "\n".join(taken))
        except SyntaxError:
            if self._is_meant_as_code(taken, may_be_prose=may_be_prose):
                raise
            return None
        _refuse_always_true(tree)
        self._helpers |= _asserting_helpers(tree)
        if asserts(tree, self._helpers):
            return _Read([_Unit("check", source, index)], len(taken))
        match tree.body:
            case [ast.Expr(ast.Call() | ast.Await())]:
                return _Read([_Unit("call", source, index)], len(taken))
            case [node, *_] if not isinstance(node, (ast.Expr, *_PROSE_THAT_PARSES)):
                return _Read([_Unit("set-up", source, index)], len(taken))
        return None

    def _is_meant_as_code(self, taken: list[str], *, may_be_prose: bool) -> bool:
        """Whether lines that do not parse are a broken check or set-up, and not prose."""
        first = _straightened(taken[0])
        if _ASSERTING.match(first):
            return not (may_be_prose and _is_sentence(first))
        with suppress(SyntaxError):  # it would be Python, but for a curly quote or the like
            tree = parse_code(_straightened("\n".join(taken)))
            names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
            bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
            is_prose = all(isinstance(node, _PROSE_THAT_PARSES) for node in tree.body)
            if asserts(tree) or (bound & self._asserted_names and not is_prose):
                return True
        if not _parses(f"{first} pass"):
            return first.find("; assert ") > 0
        return any(_ASSERTING.match(line.strip()) for line in taken[1:])

    def _refuse_broken_header(self, index: int, text: str) -> None:
        """Raise `SyntaxError` for a mistyped `for`, `with` or the like above an assert."""
        if not _HEADER.match(_straightened(text)):
            return
        lines = range(index + 1, len(self._lines))
        below = (n for n in lines if self._lines[n].strip()[:1] not in ("", "#"))
        if (first := next(below, None)) is None:
            return
        is_indented = self._indent(first) > self._indent(index)
        rest = takewhile(lambda n: is_indented and self._indent(n) > self._indent(index), below)
        block = [self._lines[n] for n in (first, *rest)]
        self._count(index, len(block))
        if _is_broken_header(text, "\n".join(block), is_indented=is_indented):
            parse_code("\n".join([text, *block]))  # for Python's own message
            raise SyntaxError("it opens a block that cannot be read")

    def _statement_at(self, index: int, first: str) -> list[str]:
        """Return a statement's lines, with its block if it opens one, and without its indent."""
        indent = self._indent(index)
        below: Iterator[str] = islice(self._lines, index + 1, None)
        if _PROMPT.match(self._lines[index]):
            below = (_NEXT_PROMPT.sub("", line) for line in takewhile(_NEXT_PROMPT.match, below))
        else:
            below = (line[indent:] if line[:indent].isspace() else line for line in below)
        lines = chain([first], below)
        taken = logical_line(lines)
        header = _straightened("\n".join(taken))
        if not (first.startswith("@") or _parses(f"{header}\n pass")):
            return taken
        for line in lines:
            is_inside = _is_filler(line) or line[0].isspace() or _CLAUSE.match(line)
            if not (is_inside or taken[-1].startswith("@")):
                break
            taken += logical_line(chain([line], lines))
        while _is_filler(taken[-1]):
            taken.pop()
        return taken

    def _count(self, index: int, lines: int) -> None:
        """Count lines that were read ahead, and refuse a goal that would take quadratic time."""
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
        """The numbers of the lines inside code fences."""
        fences = find_fences("\n".join(self._lines))
        return {number for fence in fences if fence.closed for number in fence.lines}


def _is_filler(line: str) -> bool:
    """Whether a line is blank or a comment at the margin, which does not end a block."""
    return not line.strip() or line.startswith("#")


def _not_a_check(index: int, text: str, error: SyntaxError) -> GoalPlanError:
    cause = error.msg
    if found := re.search(r"U\+([0-9A-F]{4,6})", cause):
        cause += f", {unicodedata.name(chr(int(found[1], 16)), 'unnamed').lower()}"
    return GoalPlanError(
        f"Line {index + 1} of the goal is not a valid check ({cause}): "
        f"{one_line(text, 120)}\nFix it, or write it as a bullet in words for the judge."
    )


# Lines that are nearly checks.


_ASSERTING = re.compile(r"assert(?![\w'’-])|(?:\w+\.)*assert\w*\(")
_ANYWHERE = re.compile(rf"(?<![\w.])(?:{_ASSERTING.pattern})", re.IGNORECASE)
_STRING = re.compile(r"""(?<!\w)[rbf]{0,2}(?:"[^"]*"|'[^']*')|#.*""")
_OPERATOR = re.compile(r"[=<>(\[]|\w\.\w|\b(?:None|True|False|\d+)\b")
_HEADER = re.compile(r"(?:for|foreach|while|with|if|elif|else|try|except)\b", re.IGNORECASE)
_BOUND = re.compile(r"(?i)^for ?(?:each |every )?\(?(\w+(?:, *\w+)*)\)? in |\bas (\w+):?$")


class _NearCheck(NamedTuple):
    label: str  # the words before it, as in "Check: assert x"
    code: str


def _read_near_check(line: str) -> _NearCheck | None:
    """Find the check in a line that is not Python as it stands. None if it is a sentence.

    Raises `SyntaxError` if it seems to hold a check that cannot safely be taken out.
    """
    if "assert" not in line.lower() or not (found := _ANYWHERE.search(line)):
        _refuse_misspelt(line)
        return None
    before, code, after = line[: found.start()], line[found.start() :], ""
    if quote := re.search(r"(?:`+|\*\*|[\"“])$", before):
        closing = quote[0].replace("“", "”")
        code, closed, after = code.partition("`") if "`" in closing else code.rpartition(closing)
        code, after = (code, after) if closed else (code or after, "")
    after, hash_sign, comment = after.partition("#")
    code = re.sub(r"(?i)^assert\b:?", "assert", code).rstrip()
    code = re.sub(r"(?<!\.)[.,;。](?=\s*(?:#[^\"']*)?$)", "", code)
    if _is_sentence(code) or not _is_code_like(code):
        return None
    label = before.rstrip('`*"“ \t')
    words_before, words_after = _words(label), _words(after)
    is_apart = not words_before or not label[-1].isalnum()
    if is_apart and not (words_after or _HEADER.match(label)):
        return _NearCheck(
            label if words_before else "", f"{code}  #{comment}" if hash_sign else code
        )
    if quote and len(words_before + words_after) > 3:
        return None  # a sentence about an assert
    if _parses(code):
        raise SyntaxError("an assert needs a line of its own")
    return None


def _refuse_misspelt(line: str) -> None:
    word, _, rest = line.partition(" ")
    if 4 < len(word) < 8 and word[0] in "aAs" and re.search("[<>(]|[=!]=", rest):
        likeness = SequenceMatcher(None, word.lower(), "assert").ratio()
        if likeness > 0.8 and _parses(f"assert {rest}"):
            raise SyntaxError(f"{word!r} may be a misspelt `assert`")


def _is_sentence(text: str) -> bool:
    """Whether it has two names in a row, as "assert that totals match" does and code never."""
    tokens = re.findall(r"\w+|[^\w\s`]", _STRING.sub(" s ", text))
    is_word = [token[0].isalnum() and not keyword.iskeyword(token) for token in tokens]
    return any(first and second for first, second in pairwise(is_word))


def _is_comparison(line: str) -> bool:
    """Whether it is a check without its `assert`, such as `len(df) == 3`."""
    if not re.search("[<>]|[=!]=", line) or not _parses(line):
        return False
    match parse_code(line).body:
        case [ast.Expr(ast.Compare() | ast.BoolOp())]:
            return True
    return False


def _is_code_like(code: str) -> bool:
    """Whether an assert reads as code. Some English parses too: `assert nothing is missing`."""
    words = code.partition("#")[0].split()[1:]
    names = [word for word in words if not keyword.iskeyword(word)]
    is_one_name = len(names) == 1 and not hasattr(builtins, names[0])
    return bool(_OPERATOR.search(_straightened(code))) or is_one_name


def _is_broken_header(line: str, below: str, *, is_indented: bool) -> bool:
    """Whether a line was meant to open the block `below` it.

    If it were read as prose, the asserts in that block would run on leftover names.
    """
    line = _straightened(line).partition("#")[0].strip()
    if not (_HEADER.match(line) and _ANYWHERE.search(below)):
        return False
    is_python = _parses(f"{line[0].lower()}{line[1:].removesuffix(':')}: pass")
    bound = _BOUND.search(line)
    names = set(re.findall(r"\w+", bound[1] or bound[2])) if bound else set()
    if names & set(re.findall(r"\w+", below)):
        return is_python or is_indented or line.endswith(":")
    if is_python and line.startswith("for "):
        return True
    has_code = bool(re.search(r"[=<>\[]|\w[(.]\w", line))
    return has_code and (is_indented or (is_python and line.endswith(":")))


def _parses(code: str) -> bool:
    try:
        parse_code(code)
    except SyntaxError:
        return code.startswith("try:")  # whose header parses only with an `except`
    return True


def _straightened(text: str) -> str:
    """Put ASCII in place of the quotes, dashes and spaces of a word processor."""
    return text if text.isascii() else "".join(map(_straight, text))


def _straight(char: str) -> str:
    if char in "„‚":
        return '"'
    by_category = {"Pi": '"', "Pf": '"', "Pd": "-", "Cf": ""}
    plain = {"−": "-", "≥": ">=", "≤": "<=", "≠": "!="}.get(char)
    return plain or by_category.get(unicodedata.category(char), unicodedata.normalize("NFKC", char))


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text) if word[0].isalpha()]
