"""The ledger: a bar and its figures for each request, then the evidence for each miss."""

from collections.abc import Sequence
from textwrap import indent

from ...cache.ledger.entry import Entry, summary
from ...cache.ledger.losses import Loss, losses
from ...cache.prompt import Difference
from ...core.text import counted
from ..output.blocks import BLANK, Block, joined, lines
from ..output.escaping import escape
from . import bars
from .bars import Kind, Stack, cell, number, remark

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
    legend_html, legend_text = bars.legend(kinds)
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
    return Block(bars.figure(html), text)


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
                cell(bars.svg_bar(_stack(entry), most, label), "gpc-plot"),
                *(cell(escape(value), classes.get(name, "")) for name, value in values.items()),
            ]
        )
        bar = bars.text_bar(_stack(entry), most)
        text.append([str(entry.number), _source(entry), bar, *values.values()])
    basis = "Tokens are as the server reports. The rest is measured or inferred here."
    left = (1, 2, len(text[0]) - 1)
    return Block(bars.table(head, body), lines(bars.text_table(text, left), basis))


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
    return bars.svg_columns([_stack(entry) for entry in entries], most, label) + remark(label)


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
