"""Turning a user's or a model's text into what is safe to show: Markdown, formulas and code."""

import html
import re
import sys
from functools import cache, partial
from typing import Any

from ..core.markdown import new_parser

# Terminal escapes, and the Unicode controls that make code look different from how it runs.
_HIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_HIGHLIGHTED = 20_000
_IN_ASCII = str.maketrans({"→": "->", "…": "...", "–": "-", "—": "-", "█": "#", "░": "."})


def visible(text: str) -> str:
    """Spell out the control characters that could hide or reorder text."""
    lines = text.replace("\r\n", "\n")
    return _HIDDEN.sub(lambda hidden: hidden[0].encode("unicode_escape").decode(), lines)


def printable(text: str) -> str:
    """Make text safe for a terminal, whose encoding may lack our arrows or a model's emoji."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if encoding.lower().startswith("utf"):
        return visible(text)
    return visible(text).translate(_IN_ASCII).encode(encoding, "replace").decode(encoding)


def markdown(text: str) -> str:
    """Render Markdown as HTML. Raw HTML in it stays text, and no image is fetched."""
    return str(_renderer().render(visible(text)))


@cache
def _renderer() -> Any:
    parser = new_parser()
    parser.inline.ruler.before("escape", "maths", _read_formula)
    parser.add_render_rule("maths", _render_formula)
    return parser


def highlighted(code: str) -> str:
    """Return Python code as coloured HTML, or nothing if it is too long to colour."""
    return _highlighter()(visible(code)).rstrip() if len(code) <= _MOST_HIGHLIGHTED else ""


@cache
def _highlighter() -> Any:
    """Make the highlighter at its first use, as importing Pygments is slow."""
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import PythonLexer

    lexer = PythonLexer(stripnl=False, ensurenl=False)
    return partial(highlight, lexer=lexer, formatter=HtmlFormatter(nowrap=True))


# As pandoc has it: no space inside either dollar sign, and no digit or letter after the last.
_FORMULA = re.compile(
    r"\$\$([^$]{1,2000})\$\$|\$(?=\S)([^$\n`]{1,500})(?<=\S)\$(?!\w)"
    r"|\\\((.{1,500}?)\\\)|\\\[(?=[^]]*[\\=^_])(?s:(.{1,2000}?))\\]"
)
_HARMLESS = re.compile(
    r"(?i:alpha|beta|gamma|delta|(?:var)?epsilon|zeta|eta|theta|kappa|lambda|mu|nu|xi|pi|rho|sigma"
    r"|tau|(?:var)?phi|chi|psi|omega)|[dt]?frac|binom|sqrt|sum|prod|int|lim|inf(?:ty)?|sup|partial"
    r"|nabla|log|ln|exp|sin|cos|tanh?|min|max|arg|det|Pr|(?:wide)?(?:hat|tilde)|bar|vec|[cl]?dots?"
    r"|(?:over|under)line|text(?:bf|it|rm|tt)?|math(?:bb|bf|cal|it|rm)|boldsymbol|operatorname"
    r"|times|div|pm|mp|[lgn]eq?|ll|gg|approx|sim(?:eq)?|equiv|propto|in|notin|subset(?:eq)?|cup|cap"
    r"|mid|to|top|perp|circ|prime|ell|forall|exists|[lL]eft(?:arrow)?|[rR]ight(?:arrow)?|[bB]igg?"
    r"|q?quad|[lr](?:angle|[vV]ert|floor|ceil)|begin|end|displaystyle|boxed"
)


def _read_formula(state: Any, silent: bool) -> bool:
    """Take a formula for MathJax. Prices stay text, and so does TeX that could link or load."""
    found = _FORMULA.match(state.src, state.pos, state.posMax)
    tex = found[found.lastindex or 0] if found else ""
    if not found or not all(map(_HARMLESS.fullmatch, re.findall(r"\\([A-Za-z]+)", tex))):
        return False
    if not silent:
        sign = "$$" if found.lastindex in (1, 4) else "$"
        state.push("maths", "", 0).content = f"{sign}{tex.strip()}{sign}"
    state.pos = found.end()
    return True


def _render_formula(_: object, tokens: Any, index: int, *__: object) -> str:
    formula = html.escape(tokens[index].content)
    return f'<span class="mathjax_process tex2jax_process">{formula}</span>'
