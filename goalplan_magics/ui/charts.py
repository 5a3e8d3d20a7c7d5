"""Bars and tables. Kinds of bar differ in fill and outline, so colour only repeats them.

The SVG holds shapes alone, and every label is HTML. Jupyter strips SVG from a notebook that is
not trusted and keeps the text inside it, so each bar's `desc` holds the same bar in characters.
"""

from collections.abc import Sequence
from textwrap import indent
from typing import Literal

from ..cache.lab import REPLY_TOKENS, ArmResult, Lab
from ..cache.ledger import Entry, Loss, losses, summary, total
from ..cache.prices import dollars
from ..cache.prompt import Difference
from ..cache.tokens import TokenView
from ..core.text import counted
from ..models.endpoint import DEFAULT_MODEL
from .blocks import BLANK, Block, details, joined, lines
from .framing import stylesheet
from .markup import escape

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
_TEXT_WIDTH = 20
_COLUMN_HEIGHT = 80


def figure(html: str) -> str:
    return stylesheet("charts.css") + f'<div class="gpc">{html}</div>'


def remark(text: str) -> str:
    return text and f'<div class="gpc-note">{escape(text)}</div>'


def text_bar(stack: Stack, most: float, width: int = _TEXT_WIDTH) -> str:
    return "".join(
        _GLYPHS[kind] * max(round(width * size / most), 1) for kind, size in stack if size
    )


def svg_bar(stack: Stack, most: float, label: str, characters: int = _TEXT_WIDTH) -> str:
    shapes, x = "", 0.0
    for kind, size in stack:
        if size:
            width = 100 * size / most
            shapes += _rect(kind, f'x="{x:.2f}%" y="1" width="{width:.2f}%" height="12"')
            x += width
    return _svg('width="100%" height="14"', label, text_bar(stack, most, characters), shapes)


def svg_columns(stacks: Sequence[Stack], most: float, label: str) -> str:
    shapes, step = "", 100 / len(stacks)
    for index, stack in enumerate(stacks):
        across, y = f'x="{index * step:.2f}%" width="{0.6 * step:.2f}%"', float(_COLUMN_HEIGHT)
        for kind, size in stack:
            if size:
                y -= (height := _COLUMN_HEIGHT * size / most)
                shapes += _rect(kind, f'{across} y="{y:.1f}" height="{height:.1f}"')
    return _svg(f'width="100%" height="{_COLUMN_HEIGHT}"', label, "", shapes)


def legend(kinds: Sequence[Kind]) -> tuple[str, str]:
    """As HTML and as text."""
    size = 'width="18" height="11"'
    keys = (f"{_svg(size, '', _GLYPHS[k], _rect(k, size))} {_MEANINGS[k]}" for k in kinds)
    text = "   ".join(f"{_GLYPHS[kind]} {_MEANINGS[kind]}" for kind in kinds)
    return f'<div class="gpc-note">{" &emsp; ".join(keys)}</div>', text


def cell(html: str, classes: str = "", *, tag: str = "td", span: int = 1) -> str:
    attributes = (classes and f' class="{classes}"') + f' colspan="{span}"' * (span > 1)
    return f"<{tag}{attributes}>{html}</{tag}>"


def table(head: Sequence[Sequence[str]], body: Sequence[Sequence[str]]) -> str:
    top, rest = ("".join(f"<tr>{''.join(row)}</tr>" for row in rows) for rows in (head, body))
    return f"<table><thead>{top}</thead><tbody>{rest}</tbody></table>"


def text_table(rows: Sequence[Sequence[str]], left: Sequence[int]) -> str:
    """Columns are aligned right, but for those in `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            (text.ljust if n in left else text.rjust)(widths[n]) for n, text in enumerate(row)
        ).rstrip()
        for row in rows
    )


def number(value: float | None, form: str = ",.0f") -> str:
    return "–" if value is None else format(value, form)


def _rect(kind: Kind, place: str) -> str:
    return f'<rect {place} style="{_PAINT[kind]}"/>'


def _svg(size: str, label: str, in_characters: str, shapes: str) -> str:
    role = f'role="img" aria-label="{escape(label)}"' if label else 'aria-hidden="true"'
    return f"<svg {size} {role}><desc>{in_characters}</desc>{shapes}</svg>"


_MOST_ROWS = 30
_MOST_COLUMNS = 200
_MOST_EXPLAINED = 8


def ledger_chart(entries: Sequence[Entry], *, everything: bool = False) -> Block:
    if not entries:
        words = "No request has been recorded yet."
        return Block(remark(words), words)
    shown = entries if everything else entries[-_MOST_ROWS:]
    headline, rows = summary(entries), requests_table(shown)
    kinds: list[Kind] = ["cached", "fresh"]
    if any(entry.fresh_tokens is None for entry in shown):
        kinds.append("unknown")
    legend_html, legend_text = legend(kinds)
    notes = list(_count_hints(shown))
    overview = ""
    if len(shown) < len(entries):
        overview = _overview(entries[-_MOST_COLUMNS:])
        whole = "The ledger's rows()" if shown[0].source == "watched" else "%goalplan cache --all"
        notes.append(f"The table has the last {len(shown)} requests. {whole} has them all.")
    misses = explained_misses(entries)
    html = (
        f"<div><strong>Prompt cache</strong> {escape(headline)}</div>{legend_html}{overview}"
        f"{rows.html}{''.join(map(remark, notes))}{misses.html}"
    )
    text = lines(f"Prompt cache: {headline}", legend_text, rows.text, *notes, misses.text)
    return Block(figure(html), text)


def requests_table(entries: Sequence[Entry]) -> Block:
    reported = {
        "Prompt": [number(entry.usage.prompt_tokens) for entry in entries],
        "Cached": [number(entry.usage.cached_tokens) for entry in entries],
        "Written": [number(entry.usage.written_tokens) for entry in entries],
        "Output": [number(entry.usage.output_tokens) for entry in entries],
    }
    ours = {
        "Shared bytes": [number(entry.shared_bytes) for entry in entries],
        "First token": [_seconds(entry.first_token_seconds) for entry in entries],
        "Cost": [_cost(entry) for entry in entries],
        "Without cache": [_dollars(entry.cost_without_cache) for entry in entries],
        "Miss": [_cause(entry) for entry in entries],
    }
    for columns, name in ((reported, "Written"), (ours, "Cost"), (ours, "Without cache")):
        if set(columns[name]) == {"–"}:
            del columns[name]
    figures = reported | ours
    classes = {"Shared bytes": "gpc-split", "Miss": "gpc-words"}
    most = max(entry.usage.prompt_tokens or 1 for entry in entries)

    head = [
        [
            cell("", tag="th", span=2),
            cell("Tokens, as the server reports", "gpc-group", tag="th", span=len(reported) + 1),
            cell("Measured or inferred here", "gpc-group gpc-split", tag="th", span=len(ours)),
        ],
        [
            *(cell(name, "gpc-words", tag="th") for name in ("#", "From", "")),
            *(cell(name.replace(" ", "<br>"), classes.get(name, ""), tag="th") for name in figures),
        ],
    ]
    body, text = [], [["#", "From", "", *figures]]
    for index, entry in enumerate(entries):
        values = {name: column[index] for name, column in figures.items()}
        label = f"{values['Cached']} of {values['Prompt']} tokens cached"
        body.append(
            [
                cell(str(entry.number)),
                cell(escape(_source(entry)).replace(" ", "&nbsp;"), "gpc-words"),
                cell(svg_bar(_stack(entry), most, label), "gpc-plot"),
                *(cell(escape(value), classes.get(name, "")) for name, value in values.items()),
            ]
        )
        bar = text_bar(_stack(entry), most)
        text.append([str(entry.number), _source(entry), bar, *values.values()])
    basis = "Tokens are as the server reports. The rest is measured or inferred here."
    left = (1, 2, len(text[0]) - 1)
    return Block(table(head, body), lines(text_table(text, left), basis))


def explained_misses(entries: Sequence[Entry]) -> Block:
    """The largest losses, each with its fix and its latest example."""
    return joined(*map(_explained, losses(entries)[:_MOST_EXPLAINED]))


def _explained(loss: Loss) -> Block:
    group, miss = loss.entries, loss.miss
    entry = group[-1]
    title = f"Request {entry.number}: {miss.cause}"
    facts = ["reported by the server" if miss.reported else "inferred"]
    if entry.missed_tokens:
        facts.append(f"{counted(entry.missed_tokens, 'token')} could have been cached")
    if others := len(group) - 1:
        facts.append(f"{counted(others, 'earlier request')} like it")
    aside = f"({'; '.join(facts)})"
    evidence = _evidence(miss.difference, entry) if miss.difference else BLANK
    mend = loss.advice and f"Mend: {loss.advice}"
    mend_html = mend and f"<div><strong>Mend:</strong> {escape(loss.advice)}</div>"
    return Block(
        f'<div class="gpc-miss"><strong>{escape(title)}</strong> '
        f'<span class="gpc-note">{escape(aside)}</span>'
        f"<div>{escape(miss.detail)}</div>{evidence.html}{mend_html}</div>",
        lines(f"\n{title} {aside}", indent(lines(miss.detail, evidence.text, mend), "  ")),
    )


def _evidence(first: Difference, entry: Entry) -> Block:
    heading = f"First difference from request {entry.compared_with}: {first.where}"
    heading += f", byte {first.byte:,}"
    shared, was, now = map(_on_one_line, (first.shared, first.was, first.now))
    html = f"was: {escape(shared)}<b>{escape(was)}</b>\nnow: {escape(shared)}<b>{escape(now)}</b>"
    text = lines(
        heading, f"was: {shared}{was}", f"now: {shared}{now}", f"{' ' * len(shared)}     ^"
    )
    return Block(f"{remark(heading)}<pre>{html}</pre>", text)


def _on_one_line(text: str) -> str:
    """Line ends and tabs are spelt out, as one of them may be the whole difference."""
    return text.replace("\r", r"\r").replace("\n", r"\n").replace("\t", r"\t")


def _overview(entries: Sequence[Entry]) -> str:
    most = max(entry.usage.prompt_tokens or 1 for entry in entries)
    label = (
        f"Requests {entries[0].number:,} to {entries[-1].number:,}. "
        f"The longest prompt has {most:,} tokens."
    )
    return svg_columns([_stack(entry) for entry in entries], most, label) + remark(label)


def _count_hints(entries: Sequence[Entry]) -> dict[str, None]:
    uncounted = (entry for entry in entries if entry.fresh_tokens is None)
    return dict.fromkeys(f"– means not reported. {entry.counts_hint}" for entry in uncounted)


def _stack(entry: Entry) -> Stack:
    prompt = entry.usage.prompt_tokens or 0
    if entry.fresh_tokens is None:
        return [("unknown", prompt)]
    return [("cached", prompt - entry.fresh_tokens), ("fresh", entry.fresh_tokens)]


def _source(entry: Entry) -> str:
    return f"conv. {entry.conversation}" if entry.source == "watched" else entry.source


def _cause(entry: Entry) -> str:
    return entry.miss.cause + " (reported)" * entry.miss.reported if entry.miss else ""


def _cost(entry: Entry) -> str:
    return _dollars(entry.cost) + " (reported)" * (entry.usage.cost is not None)


def _dollars(amount: float | None) -> str:
    # The same decimals in every row, so that a column can be read down.
    return "–" if amount is None else f"${amount:,.6f}"


def _seconds(seconds: float | None) -> str:
    return "–" if seconds is None else f"{seconds:.2f} s"


_CHARACTERS = 12


def lab_progress(lab: Lab, seconds: float) -> Block:
    arm, turn = divmod(min(lab.done, lab.requests - 1), lab.turns)
    words = (
        f"{lab.in_order_of_running[arm].name}, turn {turn + 1} of {lab.turns} "
        f"({lab.done} of {lab.requests} requests) … {seconds:.0f} s"
    )
    return Block(
        f'<progress max="{lab.requests}" value="{lab.done}"></progress> '
        f'<span class="gp-note">{escape(words)}</span>',
        words,
    )


def lab_chart(lab: Lab) -> Block:
    """Only the arms that finished, as a partial one cannot be compared."""
    results = [result for result in lab.results if len(result.entries) == lab.turns]
    if not results:
        words = "No arm finished, so there is nothing to compare."
        return Block(remark(words), words)
    at_default_prices = lab.is_free
    costs = [result.cost(at_default_prices=at_default_prices) for result in results]
    headline = (
        f"{lab.model.name}, {lab.turns} turns, "
        f"a first prompt of {number(results[0].entries[0].usage.prompt_tokens)} tokens, "
        f"replies capped at {REPLY_TOKENS}"
    )
    notes = ["Tokens are as the server reports. Time is measured, and summed over the turns."]
    if at_default_prices:
        notes.append(f"Your own server sends no bill: cost is at {DEFAULT_MODEL}'s list price.")
    if any(result.processed is None for result in results):
        notes.append("This server does not report cached tokens, so go by the time.")
    comparison = _comparison(results, costs)
    legend_html, legend_text = legend(["cached", "fresh"])
    html = (
        f"<div><strong>Cache lab</strong> {escape(headline)}</div>{legend_html}{comparison.html}"
        f"{remark(' '.join(notes))}{''.join(map(_turn_by_turn, results))}"
    )
    arms = (f"{result.name}: {_outcome(result)}" for result in results)
    text = lines(f"Cache lab: {headline}", legend_text, comparison.text, *notes, *arms)
    return Block(figure(html), text)


def _comparison(results: list[ArmResult], costs: list[float | None]) -> Block:
    most_tokens = max(sum(size for _, size in _arm_stack(result)) for result in results) or 1
    most_seconds = max(result.seconds for result in results) or 1
    most_cost = max(cost or 0 for cost in costs) or 1
    base = results[0].processed
    head = [
        cell("Arm", "gpc-words", tag="th"),
        cell("Prompt tokens processed", "gpc-words gpc-split", tag="th", span=3),
        cell("Time to first token", "gpc-words gpc-split", tag="th", span=2),
        cell("Cost", "gpc-words gpc-split", tag="th", span=2),
    ]
    body, text = [], [["Arm", "Processed", "", "", "Time to first token", "Cost"]]
    for result, cost in zip(results, costs, strict=True):
        tokens, seconds = number(result.processed), f"{result.seconds:,.1f} s"
        price = dollars(cost)
        ratio = f"{result.processed / base:.1f}×" if base and result.processed else ""
        time_bar = svg_bar([("plain", result.seconds)], most_seconds, seconds, _CHARACTERS)
        cost_bar = svg_bar([("plain", cost or 0)], most_cost, price, _CHARACTERS)
        body.append(
            [
                cell(escape(result.name), "gpc-words"),
                cell(tokens, "gpc-split"),
                cell(f"<strong>{ratio}</strong>"),
                cell(svg_bar(_arm_stack(result), most_tokens, f"{tokens} tokens"), "gpc-plot"),
                cell(seconds, "gpc-split"),
                cell(time_bar, "gpc-plot-narrow"),
                cell(price, "gpc-split"),
                cell(cost_bar, "gpc-plot-narrow"),
            ]
        )
        bar = text_bar(_arm_stack(result), most_tokens)
        text.append([result.name, tokens, ratio, bar, seconds, price])
    return Block(table([head], body), text_table(text, left=(0, 3)))


def _arm_stack(result: ArmResult) -> Stack:
    """The fresh part comes first, so that the arms compare from one edge."""
    sent = total(entry.usage.prompt_tokens for entry in result.entries) or 0
    if result.processed is None:
        return [("unknown", sent)]
    return [("fresh", result.processed), ("cached", sent - result.processed)]


def _turn_by_turn(result: ArmResult) -> str:
    summary = f'{escape(result.name)} <span class="gpc-note">{escape(_outcome(result))}</span>'
    body = requests_table(result.entries).html + explained_misses(result.entries).html
    return details(summary, body)


def _outcome(result: ArmResult) -> str:
    causes = [entry.miss.cause for entry in result.entries if entry.miss and entry.missed]
    found = f"{counted(len(causes), 'miss', 'misses')}: {', '.join(dict.fromkeys(causes))}."
    return f"{result.description} {found if causes else 'No miss was seen.'}".strip()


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
    key = legend(["cached", "fresh"])[1]
    return Block(figure(html), lines(f"{heading}: {size}", key, *shown, *notes))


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
