"""A prompt token by token, shaded as far as it was read from cache."""

from collections.abc import Sequence
from textwrap import indent

from ...cache.lab.tokens import TokenView
from ...core.text import counted
from ..output.blocks import Block, details, lines
from ..output.escaping import escape
from . import bars
from .bars import remark

_OPEN_BEFORE = 250  # tokens before the cache's end; those before them are folded
_QUOTED = 8  # tokens


def token_view(heading: str, view: TokenView) -> Block:
    pieces = view.pieces
    cached = min(view.cached or 0, len(pieces))
    size = counted(len(pieces), "token")
    if view.cached is not None:
        size += f", {cached:,} read from cache"
    sign = f"[cache ends after token {cached:,}]" if cached else ""
    start = _fold_at(pieces, cached)
    folded = ""
    if start:
        folded = details(
            f'<span class="gpc-note">The first {start:,} tokens, all cached</span>',
            _paper(_shaded(pieces[:start])),
        )
    marker = sign and f'<strong class="gpc-break">{sign}</strong>'
    notes = [_why(view), _caveat(view)]
    key = "Shaded tokens were read from cache. A thin line stands between two tokens."
    html = (
        f"<div><strong>{escape(heading)}</strong> {size}</div>{remark(key)}{folded}"
        + _paper(_shaded(pieces[start:cached]) + marker + _tokens(pieces[cached:]))
        + "".join(f"<div>{escape(words)}</div>" for words in notes if words)
    )
    shown = [_margined(pieces[:cached], "░"), sign, _margined(pieces[cached:], "█")]
    legend = bars.legend(["cached", "fresh"])[1]
    return Block(bars.figure(html), lines(f"{heading}: {size}", legend, *shown, *notes))


def _why(view: TokenView) -> str:
    cached, shared, earlier = view.cached, view.shared, view.earlier
    if cached is None:
        return "The server did not say how many tokens it had cached."
    if earlier is None:
        known = "No earlier request of this conversation is known."
        return known + " The cached tokens came from another." * bool(cached)
    if shared < min(len(earlier), len(view.pieces)):
        was, now = ("".join(one[shared : shared + _QUOTED]) for one in (earlier, view.pieces))
        words = f"Token {shared + 1:,} is the first to differ from the request before: "
        words += f"{was!r} became {now!r}."
    else:
        words = f"Its first {shared:,} tokens are those of the request before."
    if cached > shared:
        source = "the reply to it" if shared == len(earlier) else "another request"
        return f"{words} The server had {cached - shared:,} more, from {source}."
    # The last token is always processed, as it starts the reply.
    if cached < min(shared, len(view.pieces) - 1):
        return f"{words} The server had kept only {cached:,}."
    return words


def _caveat(view: TokenView) -> str:
    if view.is_exact or view.counted is None:
        return ""
    return (
        f"The server counted {view.counted:,} tokens when it answered, so the shading may be off. "
        "A masked secret, or a date in the chat template, has that effect."
    )


def _fold_at(pieces: Sequence[str], cached: int) -> int:
    """At a line's end, and only where enough would be hidden to be worth a click."""
    if cached < 2 * _OPEN_BEFORE:
        return 0
    ends = (n for n in range(cached - _OPEN_BEFORE, cached) if pieces[n - 1].endswith("\n"))
    return next(ends, cached - _OPEN_BEFORE)


def _tokens(pieces: Sequence[str]) -> str:
    return "".join(f"<span>{escape(piece)}</span>" for piece in pieces)


def _shaded(pieces: Sequence[str]) -> str:
    return f'<span class="gpc-cached">{_tokens(pieces)}</span>' if pieces else ""


def _paper(html: str) -> str:
    return f'<pre class="gpc-tokens">\n{html}</pre>'


def _margined(pieces: Sequence[str], glyph: str) -> str:
    return indent("".join(pieces).removesuffix("\n"), f"{glyph} ", lambda line: True)
