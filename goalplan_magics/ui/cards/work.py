"""A model's answer: its numbers that nothing showed, and for a kept one its evidence and age."""

import difflib
import html
import json
import os
import re
from collections.abc import Sequence
from dataclasses import asdict
from itertools import zip_longest

from ...analysis.outside import outside_of
from ...core.answers import NO_BASIS, STATED, AskedQuery, Recheck
from ...core.events import ChecksProposed, EditsProposed, Looked
from ...core.text import head_and_tail, one_line, unix_lines
from ...core.work import Ran
from ...core.workspace import Addition, CellEdit
from ..blocks import (
    BLANK,
    Block,
    Tone,
    bar,
    card,
    chip,
    details,
    hint,
    joined,
    lines,
    muted,
    note,
    part,
    row,
)
from ..markup import escape, markdown, python, with_code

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


_LINE_CHARS = 90


def look_line(event: Looked) -> Block:
    who = "judge " * (event.channel == "judge")
    word, whole = who + ("looked" if event.ok else "no look"), str(event.look)
    line, why = one_line(whole, _LINE_CHARS), "" if event.ok else one_line(event.told, 160)
    inside = f"{whole}\n\n{event.told}" if line != whole else event.told
    summary = f"{chip(word, 'quiet')} <code>{escape(line)}</code> {muted(why)}"
    html = details(summary, f'<pre class="gp-unwrapped">{escape(inside)}</pre>')
    return Block(f'<div class="gp-look">{html}</div>', f"[{word}] {line} {why}".rstrip())


def said_of_outside(ran: Ran) -> str:
    """Say what is not repeated, and what could not be watched. Empty if there is neither."""
    sentences = []
    if ran.once:
        done = outside_of((ran.statements[position] for position in sorted(ran.once)), {})
        why = f"it {done.in_words}. That" if done.is_seen else "it"
        sentences.append(
            f"Run once: {why} is kept as a comment, and a rerun does not repeat it. "
            "Uncomment it there if it should."
        )
    if any(warning.kind == "uncommitted" for warning in ran.warnings):
        sentences.append("It is not committed yet.")
    if not ran.outside.is_checked:
        sentences.append(
            "The folder is too large to watch: files that this code does not name are not checked."
        )
    return " ".join(sentences)


_CONTEXT_LINES = 3
_REASON_CHARS = 1500


def edits_card(event: EditsProposed) -> Block:
    """labextension/src/edits.ts adds the buttons."""
    blocks = [_edit(edit) for edit in event.edits]
    data = {
        "id": os.urandom(6).hex(),
        "failed": event.failed_cell,
        "edits": [asdict(edit) for edit in event.edits],
    }
    body = "".join(block.html for block in blocks)
    element = f'<gp-edits data-proposal="{html.escape(json.dumps(data))}">{body}</gp-edits>'
    return Block(
        card("Proposed changes", "not run", "info", "", element),
        lines("Proposed changes (not run):", *(block.text for block in blocks)),
    )


def _edit(edit: CellEdit) -> Block:
    title = f"Cell {edit.number}"
    if edit.after is not None:
        place = f"below cell {edit.number}" if edit.number else "at the top"
        title = f"A new {edit.kind} cell, {place}"
    changes = difference(edit.was.rstrip(), edit.text.rstrip(), _CONTEXT_LINES)
    warning = bar(f"{edit.problem} Make the change by hand.", "warn") if edit.problem else BLANK
    text = python(edit.text) if edit.kind == "code" else f"<pre>{escape(edit.text)}</pre>"
    whole = details(muted("The whole cell, to copy"), text)
    inside = f'<strong>{title}</strong><div class="gp-difference">{changes.html}</div>'
    return Block(
        part(f'<div class="gp-edit">{inside}{warning.html}{whole}</div>'),
        lines(f"{title}:", changes.text, warning.text),
    )


def checks_card(event: ChecksProposed) -> Block:
    """The whole list, so that a yes covers no check that the user has not seen."""
    before, after = "\n".join(event.before), "\n".join(event.after)
    changes = difference(before, after, context=len(before) + len(after))
    reason = head_and_tail(event.reason, _REASON_CHARS)
    body = f'<div class="gp-text">{with_code(reason)}</div>'
    body += f'<div class="gp-difference">{changes.html}</div>'
    return Block(
        card("Other checks", "proposed", "info", "", body),
        lines(f"The agent proposes other checks: {reason}", changes.text),
    )


def line_card(addition: Addition) -> Block:
    after = lines(addition.before, addition.line)
    changes = difference(addition.before, after, _CONTEXT_LINES)
    where = addition.path if addition.before else f"{addition.path} (its first line)"
    body = f'<div class="gp-text"><code>{escape(where)}</code></div>'
    body += f'<div class="gp-difference">{changes.html}</div>'
    return Block(
        card("A line to remember", "proposed", "info", "", body),
        lines(f"The agent proposes a line for {where}:", changes.text),
    )


_MARKED = {"+": '<ins class="gp-good">{}\n</ins>', "-": '<del class="gp-bad">{}\n</del>'}


def difference(before: str, after: str, context: int = 0) -> Block:
    diff = difflib.unified_diff(
        unix_lines(before) if before else [], unix_lines(after), n=context, lineterm=""
    )
    shown = [line for line in list(diff)[2:] if line[0] != "@" and (context or line[1:].strip())]
    changed = [f"{line[0]} {line[1:]}" for line in shown]
    html = "".join(_MARKED.get(line[0], "{}\n").format(escape(line)) for line in changed)
    return Block(f"<pre>{html}</pre>", "\n".join(changed))
