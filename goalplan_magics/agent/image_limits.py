"""Which images go with a request. Each is uploaded again with every later one, so few do."""

from dataclasses import replace

from ..core.events import Notice
from ..core.messages import Image, Message
from ..core.run import Run
from ..core.text import counted, paragraphs

MOST_AT_ONCE = 4
MOST_IN_CONVERSATION = 20  # past this, Anthropic's API lowers its limit on each image's size


def images_in(messages: tuple[Message, ...]) -> set[Image]:
    return {image for message in messages for image in message.images}


def within_caps(
    run: Run, history: tuple[Message, ...], new: tuple[Message, ...]
) -> tuple[Message, ...]:
    """`new` with the images that may go, and words in place of the others."""
    if not any(message.images for message in new):
        return new
    sent, fitted = images_in(history), []
    for message in new:
        # Sharing may have been turned off since they were queued.
        images = tuple(dict.fromkeys(message.images)) if "figures" in run.sharing.words else ()
        fresh = [image for image in images if image not in sent]
        room = min(MOST_AT_ONCE, MOST_IN_CONVERSATION - len(sent))
        going = fresh[max(len(fresh) - room, 0) :]
        sent.update(going)
        notes = ["[A figure is the same as one above.]"] * (len(fresh) < len(images))
        if left_out := len(fresh) - len(going):
            notes.append(f"[{counted(left_out, 'figure is', 'figures are')} left out.]")
            run.emit(Notice(_left_out(left_out, is_full=room < MOST_AT_ONCE), warning=True))
        content = paragraphs(message.content, *notes)
        fitted.append(replace(message, content=content, images=tuple(going)))
    return tuple(fitted)


def _left_out(count: int, *, is_full: bool) -> str:
    why = (
        f"a conversation holds {MOST_IN_CONVERSATION}. %goalplan compact makes room"
        if is_full
        else f"only the last {MOST_AT_ONCE} go at once"
    )
    return f"{counted(count, 'plot is', 'plots are')} not sent to the model: {why}."
