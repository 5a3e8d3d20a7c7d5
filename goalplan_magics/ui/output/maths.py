"""Formulas in a model's markdown. Prices stay text, and so does TeX that could link or load."""

import html
import re
from typing import Any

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


def add_maths(parser: Any) -> Any:
    parser.inline.ruler.before("escape", "maths", _read_formula)
    parser.add_render_rule("maths", _render_formula)
    return parser


def _read_formula(state: Any, silent: bool) -> bool:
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
