"""The lab's progress, and its arms side by side."""

from ...cache.lab.runner import REPLY_TOKENS, ArmResult, Lab
from ...cache.ledger.entry import total
from ...cache.ledger.prices import dollars
from ...core.text import counted
from ...models.endpoint import DEFAULT_MODEL
from ..output.blocks import Block, details, lines
from ..output.escaping import escape
from . import bars
from .bars import Stack, cell, number, remark
from .ledger import explained_misses, requests_table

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
    legend_html, legend_text = bars.legend(["cached", "fresh"])
    html = (
        f"<div><strong>Cache lab</strong> {escape(headline)}</div>{legend_html}{comparison.html}"
        f"{remark(' '.join(notes))}{''.join(map(_turn_by_turn, results))}"
    )
    arms = (f"{result.name}: {_outcome(result)}" for result in results)
    text = lines(f"Cache lab: {headline}", legend_text, comparison.text, *notes, *arms)
    return Block(bars.figure(html), text)


def _comparison(results: list[ArmResult], costs: list[float | None]) -> Block:
    most_tokens = max(sum(size for _, size in _stack(result)) for result in results) or 1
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
        time_bar = bars.svg_bar([("plain", result.seconds)], most_seconds, seconds, _CHARACTERS)
        cost_bar = bars.svg_bar([("plain", cost or 0)], most_cost, price, _CHARACTERS)
        body.append(
            [
                cell(escape(result.name), "gpc-words"),
                cell(tokens, "gpc-split"),
                cell(f"<strong>{ratio}</strong>"),
                cell(bars.svg_bar(_stack(result), most_tokens, f"{tokens} tokens"), "gpc-plot"),
                cell(seconds, "gpc-split"),
                cell(time_bar, "gpc-plot-narrow"),
                cell(price, "gpc-split"),
                cell(cost_bar, "gpc-plot-narrow"),
            ]
        )
        bar = bars.text_bar(_stack(result), most_tokens)
        text.append([result.name, tokens, ratio, bar, seconds, price])
    return Block(bars.table([head], body), bars.text_table(text, left=(0, 3)))


def _stack(result: ArmResult) -> Stack:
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
