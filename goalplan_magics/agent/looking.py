"""Making a look for a model, and going on asking it until it has looked enough."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count

from ..core.events import AgentSaid, Looked, Notice
from ..core.look import Look, LookError
from ..core.model import Channel, Message, Purpose
from ..core.run import Run
from ..core.sharing import Labels
from ..core.text import head_and_tail, one_line, paragraphs
from .actions import Mistake, Reading
from .consent import EVERYTHING, permit, permit_databases_first
from .dialogue import ask, give_result
from .formats import reply_format
from .stopping import Stop

_NO_CODE = "no code runs now. You may only look."
_NO_LOOKS = "no tool can be used here. Answer from what you know."
_ENOUGH = "Not run: you have looked enough. Answer now, from what you have seen."


def make_look(run: Run, channel: Channel, look: Look, *, is_attached: bool = False) -> None:
    """Queue a look's result, and after it the labels that its yes has set free."""
    result, changes = look_result(run, channel, look, is_attached), Message("user", "")
    if (
        channel == "agent"
        and run.services.workspace
        and run.services.workspace.owes_labels(run.labels_for(channel))
    ):
        changes = run.notebook_changes()
    give_result(run, channel, look.call_id, paragraphs(result, changes.content), changes.images)


def look_result(run: Run, channel: Channel, look: Look, is_attached: bool = False) -> str:
    """What it found, or why it found nothing. `is_attached` looks are the user's own."""
    run.stop_if_cancelled()
    limit, found, is_private = run.output_limit(channel), None, True
    try:
        if look.problem or run.services.looker is None:
            raise LookError(look.problem or _NO_LOOKS)
        if look.tool == "read_output":  # the rest of what the user has allowed already
            result = run.turn.outputs.page(look.target, look.first, limit)
        else:
            needs = run.services.looker.needs(look, run.sharing)
            words = EVERYTHING if is_attached else permit(run, channel, {look: needs})
            run.consent.allowed_once.pop(look, None)
            is_private = bool(needs)
            found = (
                run.services.looker.query(look.target, look.source)
                if look.tool == "query"
                else None
            )
            whole = found.text if found else run.services.looker.look(look, words, limit)
            result = run.clipped(channel, whole, limit)
        ok = True
        if channel == "agent" and is_private:  # a library's docstring shows none of the labels
            run.note_sent(result, Labels.LOOKED_AT)
    except LookError as error:
        result, ok = f"No result: {head_and_tail(run.redact(str(error)), limit // 4)}", False
    if ok and run.services.looker and look.tool == "read_notebook":
        run.turn.edits.note_read(run.services.looker.cells())
    run.emit(Looked(channel, look, result, ok, found))
    who = "The user attached" if is_attached else "You looked:"
    return result if look.call_id else f"{who} {one_line(str(look), 200)}\n{result}"


def tables_to_point_out(
    run: Run, channel: Channel, text: str, changed: Collection[str] = ()
) -> Sequence[str]:
    """The tables in `text` that the model has not seen as they are, and would not look at."""
    if not (run.services.looker and run.policy(channel).may_look):
        return []
    told, names = run.state.conversations[channel], run.kernel().tables_named(text)
    unseen = [name for name in names if name in changed or not told.holds(f"inspect {name}\n")]
    return reply_format(run, channel).tables_to_point_out(unseen)


def ask_with_looks(
    run: Run,
    channel: Channel,
    purpose: Purpose,
    text: str,
    also: Callable[[Reading], bool] = lambda _: False,
) -> Reading:
    """Ask where no code may run, and make the model's looks until a reply has none.

    Code in that reply's text stays in its prose, and each of its calls is told that it did not run.
    `also` may carry out more of a reply, and says whether to ask again for that.
    """
    seen, is_last = set[Look](), False
    for left in count(run.limits.max_steps if run.services.looker else 1, -1):
        reply = ask(run, channel, purpose, text)
        reading = reply_format(run, channel).read(reply, is_quotation=lambda _: True)
        for action in reading.actions:
            if action.call_id:  # the result of a look or a question takes its place
                why = action.problem if isinstance(action, Mistake) else _NO_CODE
                give_result(run, channel, action.call_id, f"Not run: {why}")
        looks = [action for action in reading.actions if isinstance(action, Look)]
        has_stop = any(isinstance(action, Stop) for action in reading.actions)
        goes_on = also(reading)
        if not (looks or goes_on) or has_stop or is_last or not left:
            break
        if channel == "agent":
            run.emit(AgentSaid(reading.prose))
        is_last = (left == 1 and run.services.looker is not None) or (
            bool(looks) and seen.issuperset(looks)
        )
        seen.update(looks)
        if not is_last:
            permit_databases_first(run, channel, looks)
        for look in looks:
            if is_last:
                give_result(run, channel, look.call_id, _ENOUGH)
            else:
                make_look(run, channel, look)
        text = ""
    return reading


MOST_MENTIONS = 10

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
    if run.services.looker is None or "@" not in words:
        return
    looks: dict[Look, None] = {}
    for found in _MENTION.finditer(words):
        readings = [found["quoted"]] if found["quoted"] else list(_readings(found["bare"] or ""))
        try:
            looks |= dict.fromkeys(filter(None, [run.services.looker.mentioned(readings)]))
        except LookError as error:
            typed = found["quoted"] or found["bare"].split()[0]
            run.emit(Notice(f"@{typed} is not attached: {error}", warning=True))
    for look in list(looks)[:MOST_MENTIONS]:
        make_look(run, "agent", look, is_attached=True)
    if len(looks) > MOST_MENTIONS:
        run.emit(Notice(f"Only the first {MOST_MENTIONS} @ mentions are attached.", warning=True))


def _readings(text: str) -> Iterator[str]:
    """Yield what the words after an `@` may name, longest first, as a path may have spaces."""
    for ending in reversed(list(_ENDING.finditer(text))):
        yield text[: ending.start()]
