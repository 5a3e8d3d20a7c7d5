"""Finding hidden checks in text that may be neither a valid goal nor valid Python."""

import re
import textwrap
from dataclasses import dataclass

from ..core.text import lazy_pattern, unix_lines
from .checks import BARE_MARK, HIDDEN_MARK, hides_below, is_hidden, logical_line

_ASSERTS = lazy_pattern(r"\bassert", re.IGNORECASE)
_OPENS_BLOCK = lazy_pattern(r"\b(?:for|while|with|if|elif|else|try|except|finally|match|case)\b")
_BINDS = lazy_pattern(r"\s*(?:(?:async\s+)?(?:def|class)\s+(\w+)|([\w, ]+)(?::[^=]+)?=(?!=))")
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
    """The hidden checks in `text`, and the set-up that only they use, as whole lines of it.

    It never raises, and what it returns need not parse. In doubt, a line is hidden.
    """
    if not (HIDDEN_MARK.search(text) and _ASSERTS.search(text)):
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
            found.append(
                "\n".join(lines[statements[index].lines.start : statements[end - 1].lines.stop])
            )
    return found


def _split(lines: list[str]) -> list[_Statement]:
    statements, start, spare = list[_Statement](), 0, 10 * _LONGEST_STATEMENT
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
    """For each statement: itself, and those that are indented under it."""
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
    """The statements that a mark hides, with the loops and `with` blocks around them."""
    marked, headers, above = set[int](), list[int](), ""
    for index, statement in enumerate(statements):
        previous = statements[index - 1]
        if hides_below(statement.text):
            above = statement.text
            if index == len(statements) - 1 and _ASSERTS.search(previous.text):
                marked.add(index - 1)
            continue
        if statement.lines.start > previous.lines.stop and previous.text.lstrip()[0] != "#":
            above = ""
        headers = [header for header in headers if index in blocks[header]]
        mark = above or (statement.text if is_hidden(textwrap.dedent(statement.text)) else "")
        inside = (statements[number].text for number in blocks[index])
        if mark and (BARE_MARK.search(mark) or any(map(_ASSERTS.search, inside))):
            marked |= {index, *headers}
        if len(blocks[index]) > 1 and _OPENS_BLOCK.search(statement.text):
            headers.append(index)
    return marked


def _set_up_for(hidden: set[int], statements: list[_Statement], blocks: list[range]) -> set[int]:
    """Assignments and definitions whose names, further down, only hidden lines use."""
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
