"""Asking the user while a run waits: with buttons where they work, else by `input()`."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ...core.errors import Cancelled, GoalPlanError, NobodyToAsk
from ...core.events import AwaitingUser, Event, EventStream, Waiting
from ...core.workspace import Answer, Offer
from ...kernel.frontend.user_input import receiving_clicks
from ...kernel.run.interrupts import StopSignal
from ..blocks import hint, note
from ..markup import printable
from ..screen import OutOfSight, Screen

if TYPE_CHECKING:
    from .active_run import RunFoot

_TYPED: dict[str, Answer] = {
    **dict.fromkeys(("y", "yes", "allow", "once", "allow once"), "allow"),
    **dict.fromkeys(("a", "all", "allow all", "all looks", "allow looks"), "allow all"),
    **dict.fromkeys(("n", "no", "d", "deny"), "deny"),
}
_REPEAT = ("r", "repeat")
_LOOKS_ALLOWED = (
    "Looks are allowed in this kernel, until `%goalplan share off`. A new database still asks."
)
_RECORDED: dict[Answer, str] = {
    "allow": "Allowed.",
    "allow all": "Allowed, with all later code of this run.",
    "deny": "Denied.",
}


class Consent:
    """The core's `Approver`."""

    def __init__(self, screen: Screen, stop: StopSignal, stream: EventStream) -> None:
        self._screen, self._stop, self._stream = screen, stop, stream
        self._foot: RunFoot | None = None

    @contextmanager
    def attending(self) -> Iterator[None]:
        """Show Stop for the length of a run. It also tells us whether widgets are drawn at all."""
        screen = self._screen
        with receiving_clicks(screen.kernel if screen.is_live else None) as click_receiver:
            if click_receiver is None:
                yield
                return
            from .active_run import RunFoot
            from .buttons import OUT_OF_SIGHT

            def pump(event: Event) -> None:
                if isinstance(event, Waiting):
                    click_receiver.pump()

            screen.click_receiver, self._foot = (
                click_receiver,
                RunFoot(screen, click_receiver, self._stop),
            )
            try:
                if screen.from_button and not self._foot.is_drawn():
                    raise OutOfSight(OUT_OF_SIGHT)
                with self._stream.read_by(pump):
                    yield
            finally:
                screen.click_receiver = None
                self._foot.close()

    def ask(self, code: str, *, once: bool | None) -> tuple[Answer, str, bool]:
        with self._waiting() as foot:
            if foot is None:
                if not once:
                    return self._ask_with_input("Run this code? [y]es, [a]ll, [n]o: "), code, False
                question = "Run this code, once only? [y]es, [a]ll, [n]o, yes and [r]epeat it: "
                typed = self._typed(question, (*_TYPED, *_REPEAT))
                return _TYPED.get(typed, "allow"), code, typed not in _REPEAT
            record = "Not run."
            try:
                answer, code, once = foot.ask_to_run(code, once=once)
                answer = answer if code.strip() else "deny"
                record = _RECORDED[answer]
                return answer, code, once
            finally:
                self._screen.show(note(record))

    def ask_to_look(self, question: str) -> Answer:
        if self._screen.from_button and not (self._foot and self._foot.is_drawn()):
            raise NobodyToAsk
        with self._waiting() as foot:
            if foot:
                answer = foot.ask_to_look(question)
            else:
                answer = self._ask_with_input(f"{question}\nAllow? [y]es, [a]ll looks, [n]o: ")
        if answer == "allow all":
            self._screen.show(hint(_LOOKS_ALLOWED))
        return answer

    def ask_to_accept(self, offer: Offer) -> bool | None:
        with self._waiting() as foot:
            if foot is None:
                return ask_yes_or_no(self._screen, self._stop, offer.question)
            is_accepted = foot.ask_to_accept(offer)
        self._screen.show(note("Accepted." if is_accepted else offer.if_rejected))
        return is_accepted

    def confirm(self, criterion: str) -> tuple[bool, str] | None:
        with self._waiting() as foot:
            if foot:
                return foot.ask_if_met(criterion)
            question = f"The judge cannot see the figure. Is this met? {criterion}"
            is_met = ask_yes_or_no(self._screen, self._stop, question)
            return None if is_met is None else (is_met, "")

    @contextmanager
    def _waiting(self) -> Iterator["RunFoot | None"]:
        if folder := self._screen.folder():
            folder.redraw()  # what is asked about is on screen before the question is
        foot = self._foot if self._foot and self._foot.is_drawn() else None
        if foot is None and self._screen.from_button:
            raise GoalPlanError("This front end cannot ask from a button. Run the magic in a cell.")
        self._stream.emit(AwaitingUser(True))
        try:
            yield foot
        finally:
            self._stream.emit(AwaitingUser(False))

    def _ask_with_input(self, question: str) -> Answer:
        return _TYPED[self._typed(question, _TYPED)]

    def _typed(self, question: str, answers: Container[str]) -> str:
        while True:
            typed = ask_typed(self._screen, self._stop, question)
            if typed is None:
                raise NobodyToAsk(
                    "Nobody can be asked here, so the code did not run. Add --yes to allow it."
                )
            if typed in answers:
                return typed


def ask_typed(screen: Screen, stop: StopSignal, question: str) -> str | None:
    """The answer in lower case, or None where nobody can give one. `stop` must be listening."""
    if not (screen.is_live or screen.is_terminal):
        return None
    try:
        return stop.call(lambda: input(printable(question))).strip().lower()
    except KeyboardInterrupt:
        raise Cancelled from None
    except (EOFError, NotImplementedError, OSError):
        return None


def ask_yes_or_no(screen: Screen, stop: StopSignal, question: str) -> bool | None:
    typed = ask_typed(screen, stop, f"{question} [y]es, [n]o: ")
    return None if typed is None else typed in ("y", "yes")
