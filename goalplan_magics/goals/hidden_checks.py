"""Finding the text of hidden checks wherever it is quoted, so that no model is sent it.

`find_hidden` reads the `# hidden` marks in any text, which need be neither a valid goal nor valid
Python. `HiddenChecks` remembers the marked lines, and finds them again without their marks.
"""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from ..core.text import Span, merged, unix_lines
from .checks import BARE_MARK, HIDDEN_MARK, hides_below, is_hidden, logical_line, statements_of

HIDDEN_CHECK = "a hidden check"
PLACEHOLDER = f"# {HIDDEN_CHECK}"
_SHORTEST_LINE = 8  # a line such as `else:` is removed only with the rest of its statement
_DEEPEST_QUOTING = 3
_ASSERT = re.compile(r"\bassert", re.IGNORECASE)
_FENCE = re.compile(r"^[ \t]*(?:\d+[.)] +)?(?:```|~~~).*$", re.MULTILINE)
_STRING = re.compile(r"""(?<!\w)b?("(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')""")
_NOTEBOOK_LINE_BREAK = re.compile(r'(?<=\\n)",\s*"')
_WORDS_BEFORE = re.compile(r"\A[^=(\[{#\n]*?(?=(?<![\w.])assert\b)", re.IGNORECASE)
_QUOTED_MARK = re.compile(rf"""([`'"]){HIDDEN_MARK.pattern}\1""", re.IGNORECASE)
# White space as it is, escaped, or broken over the string literals of pprint or a notebook file.
_SPACE = r"""(?:\s|\\+(?:[nrt]|xa0|u00a0)|\\*['"],?\s+\\*['"])+"""
_MARK_AFTER = r"(?:[^\S\n]*#[^\w\n#]*(?i:hidden)\b(?:(?!\\+n)[^\n])*)?"


def visible_checks(checks: Iterable[str]) -> list[str]:
    """List checks for a model, which learns only that there are hidden ones."""
    return list(dict.fromkeys(HIDDEN_CHECK if is_hidden(check) else check for check in checks))


class HiddenChecks:
    """The hidden checks seen so far. They outlast their goal, as the notebook still holds them."""

    def __init__(self) -> None:
        self._hidden: set[str] = set()  # statements, and their lines
        self._public: set[str] = set()  # lines that a model may see for another reason

    def note_public(self, code: str) -> None:
        lines = _lines(code)
        self._public.update(lines, map(_without_mark, lines))

    def note_source(self, source: str) -> None:
        """Note the text of a cell or a plan. If it hides nothing, a model may see all of it."""
        if statements := list(_marked_in(source)):
            self._note_hidden(statements)
        else:
            self.note_public(source)

    def note_checks(self, checks: Iterable[str]) -> None:
        """Note a goal's checks. Set-up that a hidden one shares with a visible one is public."""
        for check in sorted(checks, key=is_hidden, reverse=True):
            if not is_hidden(check):
                self.note_public(check)
                continue
            try:
                self._note_hidden(statements_of(check))
            except SyntaxError:  # masking a secret in the journal can break a check
                self._note_hidden([check])

    def find(self, text: str) -> list[Span]:
        """Locate the hidden checks in `text`: those noted before, and any that it marks itself."""
        spans = [
            found.span()
            for quote in self._hidden | _quotes_of(_marked_in(text))
            if _longest_word(quote) in text and not self._public.issuperset(_lines(quote))
            for found in _pattern(quote).finditer(text)
        ]
        return merged(spans, lambda end, start: not text[end:start].strip())

    def _note_hidden(self, statements: Iterable[str]) -> None:
        quotes = _quotes_of(statements)
        self._hidden |= quotes
        self._public -= {quote for quote in quotes if _ASSERT.search(quote)}  # hidden since


def _marked_in(text: str, depth: int = _DEEPEST_QUOTING) -> Iterator[str]:
    """Yield the hidden statements in `text`, and in the strings that it quotes."""
    if "hidden" not in text.lower():
        return
    for part in _FENCE.split(_QUOTED_MARK.sub("", text)):
        lines = unix_lines(part)
        for statement in find_hidden(part):
            yield _WORDS_BEFORE.sub("", statement) if "\n" not in statement else statement
            yield from _with_mark_above(statement, lines)
    if not depth:
        return
    for literal in _STRING.findall(_NOTEBOOK_LINE_BREAK.sub("", text)):
        if "hidden" in literal.lower():
            with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
                yield from _marked_in(ast.literal_eval(literal), depth - 1)


def _with_mark_above(statement: str, lines: list[str]) -> Iterator[str]:
    """Yield a statement with the comment that hides it, which may explain it too."""
    first = statement.partition("\n")[0]
    for below in (number for number, line in enumerate(lines) if line == first):
        for above in reversed(range(below)):
            if hides_below(lines[above]):
                yield "\n".join([*lines[above:below], statement])
            elif lines[above].strip()[:1] not in ("", "#"):
                break


def _quotes_of(statements: Iterable[str]) -> set[str]:
    """Return each statement, and each of its lines as a traceback would quote it."""
    quotes = set[str]()
    for statement in statements:
        if not statement.lstrip().startswith(("import ", "from ")) or is_hidden(statement):
            lines = [line for line in _lines(statement) if not line.startswith("#")]
            lines += [_without_mark(line) for line in lines]
            quotes |= {statement.strip(), *(line for line in lines if len(line) >= _SHORTEST_LINE)}
    return quotes - {""}


def _without_mark(line: str) -> str:
    return HIDDEN_MARK.split(line)[0].rstrip()


def _lines(text: str) -> list[str]:
    return [stripped for line in unix_lines(text) if (stripped := line.strip())]


@lru_cache(4096)
def _longest_word(quote: str) -> str:
    """Return a word that no escaping changes, so that a text without it needs no search."""
    return max(re.findall(r"\w+", quote, re.ASCII), key=len, default="")


@lru_cache(4096)
def _pattern(quote: str) -> re.Pattern[str]:
    """Make a pattern for `quote` at any indent, inside any number of Python or JSON strings."""

    def spelling(character: str) -> str:
        if character in "'\"":
            return rf"\\*{character}"
        if character.isascii():
            return r"\\+" if character == "\\" else re.escape(character)
        return rf"(?:{character}|(?:\\+(?:x\w\w|u\w{{4}}|U\w{{8}})){{1,4}})"

    words = ("".join(map(spelling, word)) for word in quote.split())
    return re.compile(rf"(?:(?<!\w)|(?<=\\[nt])){_SPACE.join(words)}(?!\w){_MARK_AFTER}")


# Reading the marks in a text.


_OPENS_BLOCK = re.compile(r"\b(?:for|while|with|if|elif|else|try|except|finally|match|case)\b")
_BINDS = re.compile(r"\s*(?:(?:async\s+)?(?:def|class)\s+(\w+)|([\w, ]+)(?::[^=]+)?=(?!=))")
_LONGEST_STATEMENT = 2000  # lines


@dataclass
class _Statement:
    """One logical line. A block's header and the lines under it are separate statements."""

    lines: range
    text: str

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())


def find_hidden(text: str) -> list[str]:
    """Return the hidden checks in `text` and the set-up that only they use, as whole lines.

    It never raises, and what it returns need not parse. In doubt, a line is hidden.
    """
    if not (HIDDEN_MARK.search(text) and _ASSERT.search(text)):
        return []
    lines = unix_lines(text)
    statements = _split(lines)
    blocks = _blocks(statements)
    hidden = _marked(statements, blocks)
    hidden |= _set_up_for(hidden, statements, blocks)
    found, end = list[str](), 0
    for index in sorted(hidden):
        if index >= end:
            end = blocks[index].stop
            first, last = statements[index], statements[end - 1]
            found.append("\n".join(lines[first.lines.start : last.lines.stop]))
    return found


def _split(lines: list[str]) -> list[_Statement]:
    statements, start = list[_Statement](), 0
    spare = 10 * _LONGEST_STATEMENT  # lines to read ahead in vain, which keeps the time linear
    while start < len(lines):
        ahead = [*lines[start : start + (_LONGEST_STATEMENT if spare > 0 else 1)], ""]
        count = len(logical_line(iter(ahead)))
        if count == len(ahead):  # a bracket or a quote is never closed, so go by the indent
            spare -= count
            indent = _Statement(range(0), ahead[0]).indent
            inside = [line[indent : indent + 1] in (*" \t)]}",) for line in ahead[1:]]
            count = 1 + inside.index(False)
        if lines[start].strip():
            statements.append(_Statement(range(start, start + count), "\n".join(ahead[:count])))
        start += count
    return statements


def _blocks(statements: list[_Statement]) -> list[range]:
    """Return for each statement the positions of itself and of those indented under it."""
    blocks = [range(index, len(statements)) for index in range(len(statements))]
    unclosed = list[int]()
    for index, statement in enumerate(statements):
        is_comment = statement.text.lstrip().startswith("#")
        while unclosed and not is_comment and statements[unclosed[-1]].indent >= statement.indent:
            blocks[unclosed[-1]] = range(unclosed[-1], index)
            unclosed.pop()
        if is_comment:
            blocks[index] = range(index, index + 1)
        else:
            unclosed.append(index)
    return blocks


def _marked(statements: list[_Statement], blocks: list[range]) -> set[int]:
    """Find the statements that a mark hides, with the loops and `with` blocks around them."""
    marked, headers = set[int](), list[int]()
    above = ""  # the `# hidden` line that is in force
    for index, statement in enumerate(statements):
        previous = statements[index - 1]
        if hides_below(statement.text):
            above = statement.text
            if index == len(statements) - 1 and _ASSERT.search(previous.text):
                marked.add(index - 1)
            continue
        if statement.lines.start > previous.lines.stop and previous.text.lstrip()[0] != "#":
            above = ""
        headers = [header for header in headers if index in blocks[header]]
        mark = above or (statement.text if is_hidden(textwrap.dedent(statement.text)) else "")
        inside = (statements[number].text for number in blocks[index])
        if mark and (BARE_MARK.search(mark) or any(map(_ASSERT.search, inside))):
            marked |= {index, *headers}
        if len(blocks[index]) > 1 and _OPENS_BLOCK.search(statement.text):
            headers.append(index)
    return marked


def _set_up_for(hidden: set[int], statements: list[_Statement], blocks: list[range]) -> set[int]:
    """Find the assignments and definitions whose names, further down, only hidden lines use."""
    inside = {number for index in hidden for number in blocks[index]}
    used_hidden, used_openly, set_up = set[str](), set[str](), set[int]()
    outermost, index = list[int](), 0
    while index < len(statements):
        outermost.append(index)
        # Lines under a magic or a sentence may be indented too, and are not its block.
        index = blocks[index].stop if _BINDS.match(statements[index].text) else index + 1
    for index in reversed(outermost):
        binding = _BINDS.match(statements[index].text)
        bound = set(re.findall(r"\w+", binding[1] or binding[2])) if binding else set()
        block = blocks[index] if binding else [index]
        if bound & used_hidden and not bound & used_openly:
            set_up.add(index)
        for number in block:
            used = used_hidden if number in inside or index in set_up else used_openly
            used.update(re.findall(r"\w+", statements[number].text))
    return set_up
