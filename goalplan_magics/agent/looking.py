"""Making a look: one that a model asks for, or one that the user attaches with `@name`."""

import re
from collections.abc import Iterator

from ..core.events import Looked
from ..core.look import Look, LookError
from ..core.model import Channel
from ..core.run import Run
from ..core.sharing import Labels
from ..core.text import head_and_tail, one_line, paragraphs
from .actions import Result
from .consent import EVERYTHING, permit

_NO_LOOKS = "no tool can be used here. Answer from what you know."


def make_look(run: Run, channel: Channel, look: Look, *, is_attached: bool = False) -> Result:
    """Make a look, and add to its result the labels that its yes has set free."""
    text, workspace = (
        look_result(run, channel, look, is_attached=is_attached),
        run.services.workspace,
    )
    if channel == "agent" and workspace and workspace.owes_labels(run.labels_for(channel)):
        changes = run.notebook_changes()
        return Result(paragraphs(text, changes.content), images=changes.images)
    return Result(text)


def queue_look(run: Run, channel: Channel, look: Look, *, is_attached: bool = False) -> None:
    """Make a look, and queue its result for the model's next request."""
    result = make_look(run, channel, look, is_attached=is_attached)
    run.give_result(channel, look.call_id, result.text, result.images)


def look_result(run: Run, channel: Channel, look: Look, *, is_attached: bool = False) -> str:
    """Make a look if it is allowed, and word what it found or why it found nothing.

    An attached look is the user's own, and needs no yes.
    """
    run.stop_if_cancelled()
    looker, limit = run.services.looker, run.output_limit(channel)
    found, is_private = None, True
    try:
        if look.problem or looker is None:
            raise LookError(look.problem or _NO_LOOKS)
        if look.tool == "read_output":  # the rest of what the user has allowed already
            result = run.turn.outputs.page(look.target, look.first, limit)
        else:
            needs = looker.needs(look, run.sharing)
            words = EVERYTHING if is_attached else permit(run, channel, {look: needs})
            run.consent.allowed_once.pop(look, None)
            is_private = bool(needs)
            found = looker.query(look.target, look.source) if look.tool == "query" else None
            whole = found.text if found else looker.look(look, words, limit)
            result = run.clipped(channel, whole, limit)
        ok = True
        if channel == "agent" and is_private:  # a library's docstring shows none of the labels
            run.note_sent(result, Labels.LOOKED_AT)
    except LookError as error:
        result, ok = f"No result: {head_and_tail(run.redact(str(error)), limit // 4)}", False
    if ok and looker and look.tool == "read_notebook":
        run.turn.edits.note_read(looker.cells())
    run.emit(Looked(channel, look, result, ok, found))
    who = "The user attached" if is_attached else "You looked:"
    return result if look.call_id else f"{who} {one_line(str(look), 200)}\n{result}"


_MOST_MENTIONS = 10

# The scripts that put no space around a word: Thai to Khmer, Chinese, Japanese and Korean.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7af\uf900-\uffef\U00020000-\U0003ffff"
# After a letter it is part of an address.
AT_SIGN = rf"(?<![^\s(\[,;:*“‘«{_UNSPACED}])@"

# Code and quotations come first, so that the `@limit` of `df.query("x > @limit")` is passed over.
_MENTION = re.compile(
    rf"""(`+)(?s:.*?)\1|(?<![^\W{_UNSPACED}])(?<!@)(?:"[^"\n]*"|'[^'\n]*')"""
    rf"""|{AT_SIGN}(?:["“'‘「](?P<quoted>[^"”'’」\n]+)["”'’」]|(?=(?P<bare>\S.{{0,300}})))"""
)
# A name may end where only the sentence's own punctuation comes before the next word.
_ENDING = re.compile(rf"(?<=\S)(?=(?:['’]s)?[^\w\]/]*(?:[\s,;{_UNSPACED}]|$))")


def attach_mentions(run: Run, words: str) -> None:
    """Queue a look at each variable and file that the user's words name with an `@`."""
    if (looker := run.services.looker) is None:
        return
    looks: list[Look] = []
    for found in _MENTION.finditer(words):
        readings = [found["quoted"]] if found["quoted"] else list(_readings(found["bare"] or ""))
        try:
            if (look := looker.mentioned(readings)) and look not in looks:
                looks.append(look)
        except LookError as error:
            typed = found["quoted"] or found["bare"].split()[0]
            run.notice(f"@{typed} is not attached: {error}")
    for look in looks[:_MOST_MENTIONS]:
        queue_look(run, "agent", look, is_attached=True)
    if len(looks) > _MOST_MENTIONS:
        run.notice(f"Only the first {_MOST_MENTIONS} @ mentions are attached.")


def _readings(text: str) -> Iterator[str]:
    """Yield what the words after an `@` may name, longest first, as a path may have spaces."""
    for ending in reversed(list(_ENDING.finditer(text))):
        yield text[: ending.start()]
