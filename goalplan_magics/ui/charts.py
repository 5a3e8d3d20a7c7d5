"""Charts of the prompt cache: the ledger, the lab's arms, and a prompt token by token.

Kinds of bar differ in fill and outline, so colour only repeats them. Jupyter strips SVG and style
sheets from a notebook that is not trusted, and keeps the text inside and a few inline styles. So
the SVG holds shapes alone, its `desc` holds the same bar in characters, and what a chart cannot be
read without is styled inline.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from ..cache.lab import REPLY_TOKENS, ArmResult, Lab
from ..cache.ledger import Entry, Loss, losses, summary, total
from ..cache.prices import dollars
from ..cache.prompt import Difference
from ..cache.tokens import TokenView
from ..core.text import counted
from ..models.endpoint import DEFAULT_MODEL
from .blocks import (
    BLANK,
    Alt,
    Block,
    Content,
    Html,
    box,
    element,
    fold,
    html_only,
    indented,
    inline,
    joined,
    muted,
    spaced,
    strong,
    text_only,
    titled,
    to_text,
)
from .framing import stylesheet

Kind = Literal["cached", "fresh", "unknown", "plain"]
Stack = Sequence[tuple[Kind, float]]

_BLUE, _ORANGE = "var(--gpc-cached,#1976d2)", "var(--gpc-fresh,#f57c00)"  # see charts.css
_GREY = "var(--gpc-plain,#757575)"
_PAINT: dict[Kind, str] = {
    "cached": f"fill:{_BLUE};fill-opacity:.15;stroke:{_BLUE}",
    "fresh": f"fill:{_ORANGE};stroke:{_ORANGE}",
    "unknown": f"fill:none;stroke:{_GREY};stroke-dasharray:3 2",
    "plain": f"fill:{_GREY};stroke:{_GREY}",
}
_GLYPHS: dict[Kind, str] = {"cached": "░", "fresh": "█", "unknown": "·", "plain": "█"}
_MEANINGS: dict[Kind, str] = {
    "cached": "read from cache",
    "fresh": "processed afresh",
    "unknown": "cache use not reported",
}
_SHADING = "background-color: rgba(25, 118, 210, 0.25)"
# JupyterLab aligns cells right, and the bars would share no edge without our style sheet.
_ON_THE_LEFT = {"style": "text-align: left"}
_CHARACTERS = 20  # of the longest bar, where it is text
_COLUMN_HEIGHT = 80
_MOST_ROWS = 30
_MOST_COLUMNS = 200
_MOST_EXPLAINED = 8
_OPEN_BEFORE = 250  # tokens before the cache's end; those before them are folded
_QUOTED_TOKENS = 8


# The ledger


def ledger_chart(entries: Sequence[Entry], *, everything: bool = False) -> Block:
    """Show a bar and the figures for each request, and then the evidence for each miss."""
    if not entries:
        return _remark("No request has been recorded yet.")
    shown = entries if everything else entries[-_MOST_ROWS:]
    hints = dict.fromkeys(entry.counts_hint for entry in shown if entry.fresh_tokens is None)
    notes = [f"– means not reported. {each}" for each in hints]
    overview = BLANK
    if len(shown) < len(entries):
        overview = _overview(entries[-_MOST_COLUMNS:])
        whole = "%goalplan cache --all"
        if shown[0].source == "watched":
            whole = "The ledger's rows(), or the report of goalplan cache --html,"
        notes.append(f"The table has the last {len(shown)} requests. {whole} has them all.")
    return _figure(
        titled("Prompt cache", summary(entries)),
        _legend("cached", "fresh", "unknown") if hints else _legend("cached", "fresh"),
        overview,
        _requests_table(shown),
        *map(_remark, notes),
        _misses(entries),
    )


def _requests_table(entries: Sequence[Entry]) -> Block:
    most = max(entry.usage.prompt_tokens or 1 for entry in entries)

    def bar_of(entry: Entry) -> Block:
        cached, prompt = _number(entry.usage.cached_tokens), _number(entry.usage.prompt_tokens)
        return _bar(_stack(entry), most, f"{cached} of {prompt} tokens cached")

    def column(title: str, cell: Callable[[Entry], Content], classes: str = "") -> _Column:
        return _Column(Alt(_stacked_words(title), title), list(map(cell, entries)), classes)

    def if_known(title: str, cell: Callable[[Entry], str]) -> list[_Column]:
        return [column(title, cell)] if any(cell(entry) != "–" for entry in entries) else []

    names = [column("#", lambda e: str(e.number)), column("From", _source, "gpc-words")]
    reported = [
        column("", bar_of, "gpc-plot"),
        column("Prompt", lambda e: _number(e.usage.prompt_tokens)),
        column("Cached", lambda e: _number(e.usage.cached_tokens)),
        *if_known("Written", lambda e: _number(e.usage.written_tokens)),
        column("Output", lambda e: _number(e.usage.output_tokens)),
    ]
    ours = [
        column("Shared bytes", lambda e: _number(e.shared_bytes), "gpc-split"),
        column("First token", lambda e: _seconds(e.first_token_seconds)),
        *if_known("Cost", _cost),
        *if_known("Without cache", lambda e: _dollars(e.cost_without_cache)),
        column("Miss", _cause, "gpc-words"),
    ]
    groups = [
        _heading("", "", len(names)),
        _heading("Tokens, as the server reports", "gpc-group", len(reported)),
        _heading("Measured or inferred here", "gpc-group gpc-split", len(ours)),
    ]
    columns = [*names, *reported, *ours]
    titles = [_heading(each.title, each.classes) for each in columns]
    basis = "Tokens are as the server reports. The rest is measured or inferred here."
    return joined(_table(columns, groups, titles), text_only(basis))


def _overview(entries: Sequence[Entry]) -> Block:
    """Draw one upright bar for each request, where there are too many for the table."""
    most = max(entry.usage.prompt_tokens or 1 for entry in entries)
    shapes, step = [], 100 / len(entries)
    for index, entry in enumerate(entries):
        x, width, y = f"{index * step:.2f}%", f"{0.6 * step:.2f}%", float(_COLUMN_HEIGHT)
        for kind, size in _stack(entry):
            height = _COLUMN_HEIGHT * size / most
            y -= height
            if size:
                shapes.append(_rect(kind, x=x, width=width, y=f"{y:.1f}", height=f"{height:.1f}"))
    caption = (
        f"Requests {entries[0].number:,} to {entries[-1].number:,}. "
        f"The longest prompt has {most:,} tokens."
    )
    return html_only(_svg(shapes, "", caption, "100%", _COLUMN_HEIGHT), _remark(caption))


def _misses(entries: Sequence[Entry]) -> Block:
    """Explain the largest losses, each with its latest example and its fix."""
    return joined(*map(_loss, losses(entries)[:_MOST_EXPLAINED]))


def _loss(loss: Loss) -> Block:
    *earlier, entry = loss.entries
    miss = loss.miss
    facts = ["reported by the server" if miss.reported else "inferred"]
    if entry.missed_tokens:
        facts.append(f"{counted(entry.missed_tokens, 'token')} could have been cached")
    if earlier:
        facts.append(f"{counted(len(earlier), 'earlier request')} like it")
    title = spaced(strong(f"Request {entry.number}: {miss.cause}"), _aside(f"({'; '.join(facts)})"))
    explanation = joined(
        box("", miss.detail),
        _first_difference(miss.difference, entry) if miss.difference else BLANK,
        box("", spaced(strong("Mend:"), loss.advice)) if loss.advice else BLANK,
    )
    return box("gpc-miss", inline(text_only("\n"), title), indented("  ", explanation))


def _first_difference(first: Difference, entry: Entry) -> Block:
    shared, was, now = map(_on_one_line, (first.shared, first.was, first.now))
    place = f"{first.where}, byte {first.byte:,}"
    versions = f"was: {shared}", element("b", "", was), f"\nnow: {shared}", element("b", "", now)
    return joined(
        _remark(f"First difference from request {entry.compared_with}: {place}"),
        element("pre", "", *versions),
        text_only(" " * len(f"now: {shared}") + "^"),
    )


def _on_one_line(text: str) -> str:
    """Spell out line ends and tabs, as one of them may be the whole difference."""
    return text.replace("\r", r"\r").replace("\n", r"\n").replace("\t", r"\t")


def _stack(entry: Entry) -> Stack:
    prompt = entry.usage.prompt_tokens or 0
    if entry.fresh_tokens is None:
        return [("unknown", prompt)]
    return [("cached", prompt - entry.fresh_tokens), ("fresh", entry.fresh_tokens)]


def _source(entry: Entry) -> Block:
    name = f"conv. {entry.conversation}" if entry.source == "watched" else entry.source
    return Alt(name.replace(" ", "\N{NO-BREAK SPACE}"), name)


def _cause(entry: Entry) -> str:
    if not entry.miss:
        return ""
    return f"{entry.miss.cause} (reported)" if entry.miss.reported else entry.miss.cause


def _cost(entry: Entry) -> str:
    cost = _dollars(entry.cost)
    return cost if entry.usage.cost is None else f"{cost} (reported)"


def _dollars(amount: float | None) -> str:
    # The same decimals in every row, so that a column can be read down.
    return "–" if amount is None else f"${amount:,.6f}"


def _seconds(seconds: float | None) -> str:
    return "–" if seconds is None else f"{seconds:.2f} s"


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}"


# The lab


def lab_progress(lab: Lab, seconds: float) -> Block:
    arm, turn = divmod(min(lab.done, lab.requests - 1), lab.turns)
    words = (
        f"{lab.in_order_of_running[arm].name}, turn {turn + 1} of {lab.turns} "
        f"({lab.done} of {lab.requests} requests) … {seconds:.0f} s"
    )
    progress = element("progress", "", max=str(lab.requests), value=str(lab.done))
    return inline(html_only(progress, " "), muted(words))


def lab_chart(lab: Lab) -> Block:
    """Compare the arms that finished. A partial one cannot be compared."""
    results = [result for result in lab.results if len(result.entries) == lab.turns]
    if not results:
        return _remark("No arm finished, so there is nothing to compare.")
    headline = (
        f"{lab.model.name}, {lab.turns} turns, "
        f"a first prompt of {_number(results[0].entries[0].usage.prompt_tokens)} tokens, "
        f"replies capped at {REPLY_TOKENS}"
    )
    notes = ["Tokens are as the server reports. Time is measured, and summed over the turns."]
    if lab.is_free:
        notes.append(f"Your own server sends no bill: cost is at {DEFAULT_MODEL}'s list price.")
    if any(result.processed is None for result in results):
        notes.append("This server does not report cached tokens, so go by the time.")
    return _figure(
        titled("Cache lab", headline),
        _legend("cached", "fresh"),
        _arms_table(results, at_default_prices=lab.is_free),
        *map(_remark, notes),
        *map(_turn_by_turn, results),
    )


def _arms_table(results: list[ArmResult], *, at_default_prices: bool) -> Block:
    costs = [result.prompt_cost(at_default_prices=at_default_prices) for result in results]
    totals = [dollars(result.cost(at_default_prices=at_default_prices)) for result in results]
    base = results[0].processed
    ratios = [f"{r.processed / base:.1f}×" if base and r.processed else "" for r in results]
    tokens = [_number(result.processed) for result in results]
    times, prices = [f"{r.seconds:,.1f} s" for r in results], list(map(dollars, costs))
    stacks = list(map(_arm_stack, results))
    most = max(sum(size for _, size in stack) for stack in stacks) or 1
    bars = [_bar(stack, most, f"{n} tokens") for stack, n in zip(stacks, tokens, strict=True)]
    columns = [
        _Column("Arm", [result.name for result in results], "gpc-words"),
        _Column("Processed", tokens, "gpc-split"),
        _Column("", list(map(strong, ratios))),
        _Column("", bars, "gpc-plot"),
        _Column("Time to first token", times, "gpc-split"),
        _narrow_bars([result.seconds for result in results], times),
        _Column("Prompt cost", prices, "gpc-split"),
        _narrow_bars([cost or 0 for cost in costs], prices),
        _Column("With replies", totals, "gpc-split"),
    ]
    titles = [
        _heading("Arm", "gpc-words"),
        _heading("Prompt tokens processed", "gpc-words gpc-split", 3),
        _heading("Time to first token", "gpc-words gpc-split", 2),
        _heading("Prompt cost", "gpc-words gpc-split", 2),
        _heading("With replies", "gpc-words gpc-split"),
    ]
    return _table(columns, titles)


def _narrow_bars(sizes: list[float], captions: list[str]) -> "_Column":
    """Make a column of small bars, for which plain text has no room."""
    most = max(sizes) or 1
    bars = [
        html_only(_bar([("plain", size)], most, caption, characters=12))
        for size, caption in zip(sizes, captions, strict=True)
    ]
    return _Column("", bars, "gpc-plot-narrow")


def _arm_stack(result: ArmResult) -> Stack:
    """Split an arm's tokens, with the fresh ones first, so that the arms compare from one edge."""
    sent = total(entry.usage.prompt_tokens for entry in result.entries) or 0
    if result.processed is None:
        return [("unknown", sent)]
    return [("fresh", result.processed), ("cached", sent - result.processed)]


def _turn_by_turn(result: ArmResult) -> Block:
    """Say how an arm fared, in a line that opens to its requests."""
    causes = [entry.miss.cause for entry in result.entries if entry.miss and entry.missed]
    found = f"{counted(len(causes), 'miss', 'misses')}: {', '.join(dict.fromkeys(causes))}."
    outcome = f"{result.description} {found if causes else 'No miss was seen.'}".strip()
    title = spaced(f"{result.name}:", _aside(outcome))
    return fold(title, html_only(_requests_table(result.entries), _misses(result.entries)))


# A prompt's tokens


def token_view(heading: str, view: TokenView) -> Block:
    """Show a prompt token by token, shaded as far as it was read from cache."""
    pieces = view.pieces
    cached = min(view.cached or 0, len(pieces))
    size = counted(len(pieces), "token")
    if view.cached is not None:
        size += f", {cached:,} read from cache"
    # Only the style sheet draws those lines, and only it shows the sentence about them.
    on_lines = " A thin line stands between two tokens."
    key = inline(
        "Shaded tokens were read from cache.",
        element("span", "gpc-if-styled", on_lines, style="display: none"),
    )
    sign = f"[cache ends after token {cached:,}]" if cached else ""
    in_margins = joined(_margined(pieces[:cached], "░"), sign, _margined(pieces[cached:], "█"))
    return _figure(
        titled(heading, size),
        Alt(_remark(key), _legend("cached", "fresh").text),
        Alt(_shaded_prompt(pieces, cached, sign), in_margins.text),
        box("", _why_it_ends(view)),
        box("", _caveat(view)),
    )


def _shaded_prompt(pieces: Sequence[str], cached: int, sign: str) -> Block:
    def tokens(some: Sequence[str]) -> Block:
        return inline(*(element("span", "", piece) for piece in some))

    def sheet(shaded: Sequence[str], *rest: Block) -> Block:
        # Not a `mark`, whose text stays black in a dark theme if the notebook is not trusted.
        marked = element("span", "gpc-cached", tokens(shaded), style=_SHADING)
        return element("pre", "gpc-tokens", marked, *rest)

    start = _fold_at(pieces, cached)
    folded = fold(_aside(f"The first {start:,} tokens, all cached"), sheet(pieces[:start]))
    marker = element("strong", "gpc-break", sign) if sign else BLANK
    rest = sheet(pieces[start:cached], marker, tokens(pieces[cached:]))
    return joined(folded, rest) if start else rest


def _margined(pieces: Sequence[str], glyph: str) -> Block:
    return indented(f"{glyph} ", inline("".join(pieces).removesuffix("\n")))


def _why_it_ends(view: TokenView) -> str:
    """Explain where the cached part ends, by comparing with the request before."""
    cached, shared, earlier = view.cached, view.shared, view.earlier
    if cached is None:
        return "The server did not say how many tokens it had cached."
    if earlier is None:
        known = "No earlier request of this conversation is known."
        return f"{known} The cached tokens came from another." if cached else known
    if shared < min(len(earlier), len(view.pieces)):
        was, now = (
            "".join(one[shared : shared + _QUOTED_TOKENS]) for one in (earlier, view.pieces)
        )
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
    """Choose how many tokens to fold: up to a line's end, and only if that is worth a click."""
    if cached < 2 * _OPEN_BEFORE:
        return 0
    ends = (n for n in range(cached - _OPEN_BEFORE, cached) if pieces[n - 1].endswith("\n"))
    return next(ends, cached - _OPEN_BEFORE)


# Bars and tables


@dataclass(frozen=True)
class _Column:
    title: Content
    cells: Sequence[Content]
    classes: str = ""

    @property
    def is_left_aligned(self) -> bool:
        return self.classes.startswith(("gpc-words", "gpc-plot"))


def _table(columns: Sequence[_Column], *headings: Sequence[Block]) -> Block:
    """Lay out columns under rows of headings. Text cannot span, and has each column's title."""
    cells, padded = [], []
    for column in columns:
        style = _ON_THE_LEFT if column.is_left_aligned else {}
        cells.append([element("td", column.classes, cell, **style) for cell in column.cells])
        texts = [to_text(each) for each in (column.title, *column.cells)]
        if width := max(map(len, texts)):
            padded.append([t.ljust(width) if style else t.rjust(width) for t in texts])
    top = element("thead", "", *(element("tr", "", *each) for each in headings))
    body = element("tbody", "", *(element("tr", "", *each) for each in zip(*cells, strict=True)))
    text = "\n".join("  ".join(each).rstrip() for each in zip(*padded, strict=True))
    return Alt(element("table", "", top, body), text)


def _heading(title: Content, classes: str, span: int = 1) -> Block:
    style = _ON_THE_LEFT if classes.startswith("gpc-words") else {}
    return element("th", classes, title, colspan=str(span), **style)


def _stacked_words(title: str) -> Block:
    """Break a title at its space, so that its column stays narrow."""
    first, _, second = title.partition(" ")
    return inline(first, element("br", ""), second) if second else inline(first)


def _bar(stack: Stack, most: float, caption: str, characters: int = _CHARACTERS) -> Block:
    """Draw the parts of `stack` end to end, on a scale whose full width is `most`."""
    shapes, glyphs, x = [], "", 0.0
    for kind, size in stack:
        if size:
            width = 100 * size / most
            shapes.append(_rect(kind, x=f"{x:.2f}%", y="1", width=f"{width:.2f}%", height="12"))
            glyphs += _GLYPHS[kind] * max(round(characters * size / most), 1)
            x += width
    return _svg(shapes, glyphs, caption, "100%", 14)


def _legend(*kinds: Kind) -> Block:
    keys: list[Content] = []
    for kind in kinds:
        swatch = _svg([_rect(kind, width="18", height="11")], _GLYPHS[kind], "", "18", 11)
        keys += Alt(" \N{EM SPACE} ", "   "), spaced(swatch, _MEANINGS[kind])
    return _remark(inline(*keys[1:]))


def _svg(shapes: Sequence[Block], glyphs: str, caption: str, width: str, height: int) -> Block:
    role = {"role": "img", "aria_label": caption} if caption else {"aria_hidden": "true"}
    description = element("desc", "", glyphs)
    return element("svg", "", description, *shapes, width=width, height=str(height), **role)


def _rect(kind: Kind, **place: str) -> Block:
    return element("rect", "", **place, style=_PAINT[kind])


def _figure(*content: Block) -> Block:
    return joined(Html(stylesheet("charts.css")), box("gpc", *content))


def _remark(content: Content) -> Block:
    return box("gpc-note", content)


def _aside(text: str) -> Block:
    return element("span", "gpc-note", text)
