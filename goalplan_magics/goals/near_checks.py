"""Lines that are nearly checks. Each is read as one or refused, so that none is taken for prose."""

import ast
import builtins
import keyword
import re
import unicodedata
from itertools import pairwise
from typing import NamedTuple

from ..core.text import lazy_pattern
from .checks import parse_code

ASSERTING = re.compile(r"assert(?![\w'’-])|(?:\w+\.)*assert\w*\(")
_ANYWHERE = lazy_pattern(rf"(?<![\w.])(?:{ASSERTING.pattern})", re.IGNORECASE)
_STRING = lazy_pattern(r"""(?<!\w)[rbf]{0,2}(?:"[^"]*"|'[^']*')|#.*""")
_OPERATOR = lazy_pattern(r"[=<>(\[]|\w\.\w|\b(?:None|True|False|\d+)\b")
_HEADER = lazy_pattern(r"(?:for|foreach|while|with|if|elif|else|try|except)\b", re.IGNORECASE)
_BOUND = lazy_pattern(r"(?i)^for ?(?:each |every )?\(?(\w+(?:, *\w+)*)\)? in |\bas (\w+):?$")


class NearCheck(NamedTuple):
    label: str  # the words before it, as in "Check: assert x"
    code: str


def read_near_check(line: str) -> NearCheck | None:
    """The check in a line that is not Python as it stands. None if the line is a sentence.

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
    after, has_comment, comment = after.partition("#")
    code = re.sub(r"(?i)^assert\b:?", "assert", code).rstrip()
    code = re.sub(r"(?<!\.)[.,;。](?=\s*(?:#[^\"']*)?$)", "", code)
    if is_sentence(code) or not _is_code_like(code):
        return None
    label = before.rstrip('`*"“ \t')
    words_before, words_after = _words(label), _words(after)
    is_apart = not words_before or not label[-1].isalnum()
    if is_apart and not (words_after or _HEADER.match(label)):
        return NearCheck(label * bool(words_before), code + f"  #{comment}" * bool(has_comment))
    if quote and len(words_before + words_after) > 3:
        return None  # a sentence about an assert
    if parses(code):
        raise SyntaxError("an assert needs a line of its own")
    return None


def is_sentence(text: str) -> bool:
    """Python never has two names in a row, as "assert that totals match" does."""
    tokens = re.findall(r"\w+|[^\w\s`]", _STRING.sub(" s ", text))
    is_word = [token[0].isalnum() and not keyword.iskeyword(token) for token in tokens]
    return any(first and second for first, second in pairwise(is_word))


def is_comparison(line: str) -> bool:
    """`len(df) == 3`: a check without its `assert`."""
    if not re.search("[<>]|[=!]=", line) or not parses(line):
        return False
    match parse_code(line).body:
        case [ast.Expr(ast.Compare() | ast.BoolOp())]:
            return True
    return False


def is_broken_header(line: str, below: str, *, is_indented: bool) -> bool:
    """Whether it was meant to open a block. As prose, its asserts would run on leftover names."""
    line = straightened(line).partition("#")[0].strip()
    if not (_HEADER.match(line) and _ANYWHERE.search(below)):
        return False
    is_python = parses(f"{line[0].lower()}{line[1:].removesuffix(':')}: pass")
    bound = _BOUND.search(line)
    names = set(re.findall(r"\w+", bound[1] or bound[2])) if bound else set()
    if names & set(re.findall(r"\w+", below)):
        return is_python or is_indented or line.endswith(":")
    if is_python and line.startswith("for "):
        return True
    has_code = bool(re.search(r"[=<>\[]|\w[(.]\w", line))
    return has_code and (is_indented or (is_python and line.endswith(":")))


def may_open_block(line: str) -> bool:
    return bool(_HEADER.match(straightened(line)))


def straightened(text: str) -> str:
    """With ASCII in place of the quotes, dashes and spaces that a word processor puts in."""
    return text if text.isascii() else "".join(map(_straight, text))


def parses(code: str) -> bool:
    try:
        parse_code(code)
    except SyntaxError:
        return code.startswith("try:")  # whose header parses only with an `except`
    return True


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text) if word[0].isalpha()]


def _straight(char: str) -> str:
    if char in "„‚":
        return '"'
    by_category = {"Pi": '"', "Pf": '"', "Pd": "-", "Cf": ""}
    plain = {"−": "-", "≥": ">=", "≤": "<=", "≠": "!="}.get(char)
    return plain or by_category.get(unicodedata.category(char), unicodedata.normalize("NFKC", char))


def _is_code_like(code: str) -> bool:
    """Some English parses too: `assert nothing is missing`, `assert sorted`."""
    words = code.partition("#")[0].split()[1:]
    names = [word for word in words if not keyword.iskeyword(word)]
    is_one_name = len(names) == 1 and not hasattr(builtins, names[0])
    return bool(_OPERATOR.search(straightened(code))) or is_one_name


def _refuse_misspelt(line: str) -> None:
    word, _, rest = line.partition(" ")
    if 4 < len(word) < 8 and word[0] in "aAs" and re.search("[<>(]|[=!]=", rest):
        from difflib import SequenceMatcher

        if SequenceMatcher(None, word.lower(), "assert").ratio() > 0.8 and parses(f"assert {rest}"):
            raise SyntaxError(f"{word!r} may be a misspelt `assert`")
