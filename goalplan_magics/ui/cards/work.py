"""What the agent's work leaves in a transcript: answers, code, looks and proposals."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import asdict
from itertools import zip_longest

from ...agent.consent import DENIED, NOBODY_TO_ASK
from ...analysis.outside import outside_of
from ...core.answers import NO_BASIS, STATED, AskedQuery, Recheck
from ...core.events import ChecksProposed, EditsProposed, Looked
from ...core.text import head_and_tail, one_line
from ...core.work import Ran
from ...core.workspace import Addition, CellEdit
from ..blocks import (
    BLANK,
    Alt,
    Block,
    Html,
    bar,
    box,
    card,
    code,
    difference,
    element,
    fold,
    head,
    hint,
    html_only,
    inline,
    joined,
    label,
    line,
    muted,
    note,
    preformatted,
    prose,
    python,
    row,
    section,
    spaced,
    text_only,
    titled,
    with_code,
)

_TAG_OR_TEXT = re.compile(r"<pre\b(?s:.*?)</pre>|<[^>]*>|&#?\w+;|(?P<text>[^<&]+)")
_HEADINGS = {
    "same": "The model's answer. The results are the same as when it was written:",
    "not checked": "The model's answer, written for the earlier run:",
    "no basis": "The model's answer, not checked here, and written for the earlier run:",
}
_OUT_OF_DATE = "The results have changed since the model wrote its answer."
_REFUSALS = {
    DENIED: "You denied this. Nothing was sent.",
    NOBODY_TO_ASK: "This needs your yes, and nobody can be asked here. See %goalplan share.",
}
_SQL_CHARS = 70
_LOOK_CHARS = 90
_REASON_CHARS = 1500
_CLIPPED_CHARS = 4000  # of an error, or of a reply that was dropped
_CONTEXT_LINES = 3


# Answers


def answer_block(text: str, unshown: tuple[str, ...] = ()) -> Block:
    """Show a model's answer, and underline its numbers that no output or look has shown."""
    if not unshown:
        return prose(text)

    def underline(number: re.Match[str]) -> str:
        if number[0].split()[0] not in unshown:
            return number[0]
        return element("span", "gp-unshown", Html(number[0])).html

    def underline_text(found: re.Match[str]) -> str:
        return STATED.sub(underline, found[0]) if found["text"] else found[0]

    marked = Alt(Html(_TAG_OR_TEXT.sub(underline_text, prose(text).html)), text)
    return joined(marked, note(f"No output or look showed: {'; '.join(unshown)}"))


def unused_reply(text: str) -> Block:
    return joined(prose(head_and_tail(text, _CLIPPED_CHARS)), note("This reply was not used."))


def kept_answer(
    text: str,
    unshown: tuple[str, ...] = (),
    recheck: Recheck = NO_BASIS,
    queries: Sequence[AskedQuery] = (),
) -> Block:
    """Show an answer from an earlier run with its queries. One that is out of date is folded."""
    answer, evidence = answer_block(text, unshown), joined(*map(query_line, queries))
    if recheck.verdict == "changed":
        summary = inline(
            spaced(label("out of date", "warn"), muted(_OUT_OF_DATE)), text_only(" It said:")
        )
        advice = hint("Refresh, or `--refresh`, has it written again.")
        return box("gp-bar gp-warn", fold(summary, answer), evidence, advice)
    heading = note(_HEADINGS[recheck.verdict])
    return box("gp-bar gp-quiet", heading, answer, _unchecked(recheck), evidence)


def _unchecked(recheck: Recheck) -> Block:
    if not recheck.unchecked:
        return BLANK
    words = one_line(", ".join(recheck.unchecked), 300)
    if recheck.verdict == "same":
        words += ", beyond what the code printed"
    return row(label("not checked", "quiet"), muted(words))


def query_line(asked: AskedQuery) -> Block:
    """Show a kept query as one line, which opens to its SQL and the result it has just given."""
    if not asked.result.values:
        word = "query fails"
    elif not asked.digest:
        word = "result varies"
    else:
        word = "new result" if asked.has_changed else "same result"
    sql = asked.kept.sql
    placed = f"on {asked.kept.source}: {sql}" if asked.kept.source else sql
    summary = spaced(
        label(word, "warn" if asked.has_changed else "quiet"),
        Alt(code(one_line(placed, _SQL_CHARS)), placed),
    )
    result = preformatted(_in_columns(asked.result.text), "gp-unwrapped")
    return box("gp-look", fold(summary, html_only(preformatted(sql)), result))


def _in_columns(result: str) -> str:
    """Line up the values of a result, which a model is sent with no padding."""
    rows = [line.split(" | ") for line in result.split("\n")]
    columns = zip_longest(*(cells for cells in rows if cells[1:]), fillvalue="")
    widths = [max(map(len, column)) for column in columns] or [0]
    return "\n".join(" | ".join(map(str.ljust, cells, widths)).rstrip() for cells in rows)


# Code and looks


def proposed_code(source: str, heading: str = "") -> Block:
    """Show a piece of code. labextension/src/plain.ts finds it by the prompts in its text."""
    prompted = ">>> " + source.replace("\n", "\n... ")
    return joined(note(heading), Alt(python(source), prompted))


def error_block(error: str) -> Block:
    return box("gp-bar gp-bad", preformatted(head_and_tail(error, _CLIPPED_CHARS)))


def made_up_warning(names: Sequence[str]) -> Block:
    return bar(
        f"Warning: this code replaced {', '.join(names)} with data that the model made up. "
        "Results from it are not about your data. Undo puts yours back.",
        "warn",
    )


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


def look_line(event: Looked) -> Block:
    """Show a look as one line, which opens to what the model was sent."""
    word = "looked" if event.ok else "no look"
    state = label(f"judge {word}" if event.channel == "judge" else word, "quiet")
    whole = str(event.look)
    short = one_line(whole, _LOOK_CHARS)
    inside = [] if short == whole else [whole]
    # A refusal tells the model how to go on, and the user needs none of that.
    why = next((said for told, said in _REFUSALS.items() if event.told.endswith(told)), "")
    if not why:
        why = "" if event.ok else one_line(event.told, 160)
        inside.append(event.told)
    shown = spaced(state, code(short), muted(why))
    if inside:
        shown = fold(shown, html_only(preformatted("\n\n".join(inside), "gp-unwrapped")))
    return box("gp-look", shown)


# Proposals


def edits_card(event: EditsProposed) -> Block:
    """Show proposed changes to cells. labextension/src/proposal.ts adds the buttons."""
    proposal = {
        "id": os.urandom(6).hex(),
        "failed": event.failed_cell,
        "edits": [asdict(edit) for edit in event.edits],
    }
    edits = joined(*map(_edit, event.edits))
    body = element("gp-edits", "", edits, data_proposal=json.dumps(proposal))
    return card(head("Proposed changes", "not run", "info"), "info", body)


def _edit(edit: CellEdit) -> Block:
    title = f"Cell {edit.number}"
    if edit.after is not None:
        place = f"below cell {edit.number}" if edit.number else "at the top"
        title = f"A new {edit.kind} cell, {place}"
    whole = python(edit.text) if edit.kind == "code" else preformatted(edit.text)
    shown = box(
        "gp-edit",
        titled(title),
        box("gp-difference", difference(edit.was.rstrip(), edit.text.rstrip(), _CONTEXT_LINES)),
        bar(f"{edit.problem} Make the change by hand.", "warn") if edit.problem else BLANK,
        html_only(fold("The whole cell, to copy", whole)),
    )
    return section(shown)


def checks_card(event: ChecksProposed) -> Block:
    """Show proposed checks in the whole list, so that a yes covers none that was not seen."""
    before, after = "\n".join(event.before), "\n".join(event.after)
    reason = head_and_tail(event.reason, _REASON_CHARS)
    return card(
        Alt(head("Other checks", "proposed", "info"), "The agent proposes other checks:"),
        "info",
        line(with_code(reason)),
        box("gp-difference", difference(before, after, context=len(before) + len(after))),
    )


def line_card(addition: Addition) -> Block:
    """Show a line that the agent proposes for AGENTS.md."""
    before, path = addition.before, addition.path
    after = f"{before}\n{addition.line}" if before else addition.line
    where = path if before else f"{path} (its first line)"
    return card(
        head("A line to remember", "proposed", "info"),
        "info",
        line(code(where)),
        box("gp-difference", difference(before, after, _CONTEXT_LINES)),
    )
