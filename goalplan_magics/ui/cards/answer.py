"""A model's answer: its numbers that nothing showed, and for a kept one its evidence and age."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from ...agent.unshown_numbers import STATED
from ...core.answers import NO_BASIS, AskedQuery, Recheck
from ...core.text import one_line
from ..output.blocks import BLANK, Block, Tone, chip, details, hint, joined, lines, muted, note, row
from ..output.escaping import escape, markdown

_TAG_OR_TEXT = re.compile(r"<pre\b(?s:.*?)</pre>|<[^>]*>|&#?\w+;|(?P<text>[^<&]+)")
_HEADINGS = {
    "same": "The model's answer. The results are the same as when it was written:",
    "not checked": "The model's answer, written for the earlier run:",
    "no basis": "The model's answer, not checked here, and written for the earlier run:",
}
_SQL_CHARS = 70
_OUT_OF_DATE = "The results have changed since the model wrote its answer."


def answer_block(text: str, unshown: tuple[str, ...] = ()) -> Block:
    if not unshown:
        return Block(markdown(text), text)

    def mark(number: re.Match[str]) -> str:
        is_unshown = number[0].split()[0] in unshown
        return f'<span class="gp-unshown">{number[0]}</span>' if is_unshown else number[0]

    html = _TAG_OR_TEXT.sub(lambda m: STATED.sub(mark, m[0]) if m["text"] else m[0], markdown(text))
    return joined(Block(html, text), note(f"No output or look showed: {'; '.join(unshown)}"))


def kept_answer(
    text: str,
    unshown: tuple[str, ...] = (),
    recheck: Recheck = NO_BASIS,
    queries: Sequence[AskedQuery] = (),
) -> Block:
    answer, evidence = answer_block(text, unshown), joined(*map(query_line, queries))
    if recheck.verdict == "changed":
        advice = joined(evidence, hint("Refresh, or `--refresh`, has it written again."))
        folded = details(f"{chip('out of date', 'warn')} {muted(_OUT_OF_DATE)}", answer.html)
        plain = lines(f"[out of date] {_OUT_OF_DATE} It said:", answer.text, advice.text)
        return Block(f'<div class="gp-bar gp-warn">{folded}{advice.html}</div>', plain)
    shown = joined(note(_HEADINGS[recheck.verdict]), answer, _unchecked(recheck), evidence)
    return Block(f'<div class="gp-bar gp-quiet">{shown.html}</div>', shown.text)


def _unchecked(recheck: Recheck) -> Block:
    if not recheck.unchecked:
        return BLANK
    words = one_line(", ".join(recheck.unchecked), 300)
    if recheck.verdict == "same":
        words += ", beyond what the code printed"
    return Block(row(chip("not checked", "quiet"), muted(words)), f"[not checked] {words}")


def query_line(asked: AskedQuery) -> Block:
    """One line, which opens to the SQL and the result that it has just given."""
    tone: Tone = "warn" if asked.has_changed else "quiet"
    if not asked.result.values:
        word = "query fails"
    elif not asked.digest:
        word = "result varies"
    else:
        word = "new result" if asked.has_changed else "same result"
    sql, result = asked.kept.sql, _in_columns(asked.result.text)
    place = f"on {asked.kept.source}: " if asked.kept.source else ""
    summary = f"{chip(word, tone)} <code>{escape(one_line(place + sql, _SQL_CHARS))}</code>"
    inside = f'<pre>{escape(sql)}</pre><pre class="gp-unwrapped">{escape(result)}</pre>'
    html = f'<div class="gp-look">{details(summary, inside)}</div>'
    return Block(html, lines(f"[{word}] {place}{sql}", result))


def _in_columns(result: str) -> str:
    """Line up the values of a result, which a model is sent with no padding."""
    rows = [line.split(" | ") for line in result.split("\n")]
    columns = zip_longest(*(cells for cells in rows if cells[1:]), fillvalue="")
    widths = [max(map(len, column)) for column in columns] or [0]
    return "\n".join(" | ".join(map(str.ljust, cells, widths)).rstrip() for cells in rows)
