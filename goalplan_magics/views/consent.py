"""Allow, Deny and Stop, while the kernel is busy with the run that asks."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..core.errors import Cancelled, GoalPlanError
from ..core.workspace import Answer
from ..kernel.clicks import ClickTap, tapped
from ..kernel.interrupts import StopSignal, interrupt_main_thread
from .blocks import BLANK, note
from .screen import OutOfSight, Screen

_VIEW_SECONDS = 5.0  # a front end that shows widgets says so in a fraction of this
_POLL_SECONDS = 0.02
_TYPED: dict[str, Answer] = {
    **dict.fromkeys(("y", "yes", "allow"), "allow"),
    **dict.fromkeys(("a", "all", "allow all"), "allow all"),
    **dict.fromkeys(("n", "no", "d", "deny"), "deny"),
}
_RECORDED: dict[Answer | None, str] = {
    "allow": "Allowed.",
    "allow all": "Allowed, with all later code of this run.",
    "deny": "Denied.",
    None: "Not run.",
}
# On ipykernel 6 no click is heard while code runs, so this asks JupyterLab itself to interrupt.
_INTERRUPT_BUTTON = (
    '<button class="jupyter-button gp-button" style="min-width: 6em; height: 28px" '
    'data-commandlinker-command="notebook:interrupt-kernel">Stop</button>'
)


class Consent:
    """The core's `Approver`: buttons where they work, else `input()`, else a refusal."""

    def __init__(self, screen: Screen, stop: StopSignal) -> None:
        self._screen = screen
        self._stop = stop
        self.tap: ClickTap | None = None
        self._widgets_seen = False
        self._give_up_at = 0.0

    @contextmanager
    def attending(self) -> Iterator[None]:
        """Show Stop for the length of a run. It also tells us whether widgets are drawn at all."""
        if not self._screen.is_live:
            yield
            return
        with tapped(self._screen.kernel) as self.tap:
            if self.tap is None:
                yield
                return
            from .buttons import UNSEEN, close_tree

            bar = self._stop_bar(self.tap)
            slot = self._screen.show(UNSEEN, bar)
            self._give_up_at = time.monotonic() + _VIEW_SECONDS
            try:
                if self._screen.from_button and not self._widgets_are_drawn():
                    raise OutOfSight(
                        "This cell no longer takes output, as after a page reload, so nothing ran. "
                        "Type the magic that the card names in a cell."
                    )
                yield
            finally:
                close_tree(bar)
                slot.draw(BLANK)

    def ask(self) -> Answer:
        if self.tap and self._widgets_are_drawn():
            return self._ask_with_buttons(self.tap)
        if self._screen.from_button:
            raise GoalPlanError("This front end cannot ask from a button. Run the magic in a cell.")
        return self._ask_with_input()

    def _stop_bar(self, tap: ClickTap) -> Any:
        import ipywidgets

        stop = self._stop_button(tap) if tap.has_own_thread else ipywidgets.HTML(_INTERRUPT_BUTTON)
        bar = ipywidgets.HBox([stop], _view_count=0)
        tap.watchers[bar.model_id] = self._note_view
        return bar

    def _stop_button(self, tap: ClickTap) -> Any:
        from .buttons import button

        stop = button("Stop", "Stop this run")
        tap.watchers[stop.model_id] = lambda data: (
            interrupt_main_thread() if _is_click(data) else None
        )
        return stop

    def _note_view(self, data: dict[str, Any]) -> None:
        self._widgets_seen |= bool(data.get("state", {}).get("_view_count"))

    def _widgets_are_drawn(self) -> bool:
        self._wait()
        while not self._widgets_seen and time.monotonic() < self._give_up_at:
            self._wait()
        return self._widgets_seen

    def _wait(self) -> None:
        if self.tap:
            self.tap.pump()
        time.sleep(_POLL_SECONDS)
        if self._stop.is_set():
            raise Cancelled

    def _ask_with_buttons(self, tap: ClickTap) -> Answer:
        from .buttons import button, button_row, close_tree

        answers: list[Answer] = []
        buttons: dict[Answer, Any] = {
            "allow": button("Allow", "Run this code", "primary").add_class("gp-allow"),
            "allow all": button("Allow all", "Run this and all later code of this run"),
            "deny": button("Deny", "Do not run it, and pause"),
        }
        for answer, widget in buttons.items():
            tap.watchers[widget.model_id] = partial(_record_click, answers, answer)
        question = button_row([*buttons.values(), self._stop_button(tap)])
        slot = self._screen.show(note("Waiting for Allow or Deny."), question)
        try:
            while not answers:
                self._wait()
            return answers[0]
        finally:
            close_tree(question)
            slot.draw(note(_RECORDED[answers[0] if answers else None]))

    def _ask_with_input(self) -> Answer:
        while True:
            typed = ask_typed(self._screen, self._stop, "Run this code? [y]es, [a]ll, [n]o: ")
            if typed is None:
                raise GoalPlanError(
                    "Nobody can be asked here, so the code did not run. Add --yes to allow it."
                )
            if answer := _TYPED.get(typed):
                return answer


def _is_click(data: dict[str, Any]) -> bool:
    return data.get("method") == "custom"


def _record_click(answers: list[Answer], answer: Answer, data: dict[str, Any]) -> None:
    if _is_click(data):
        answers.append(answer)


def ask_typed(screen: Screen, stop: StopSignal, question: str) -> str | None:
    """The answer in lower case, or None where nobody can give one. `stop` must be listening."""
    if not (screen.is_live or screen.is_terminal):
        return None
    try:
        return stop.call(lambda: input(question)).strip().lower()
    except KeyboardInterrupt:
        raise Cancelled from None
    except (EOFError, NotImplementedError, OSError):
        return None


def ask_yes_or_no(screen: Screen, stop: StopSignal, question: str) -> bool | None:
    typed = ask_typed(screen, stop, f"{question} [y]es, [n]o: ")
    return None if typed is None else typed in ("y", "yes")
