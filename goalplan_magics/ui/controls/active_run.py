"""The widget under a run in progress: Stop, and the question that waits for the user."""

import time
from collections.abc import Callable
from typing import Any

import ipywidgets

from ...core.errors import Cancelled, GoalPlanError
from ...core.workspace import Answer, Offer
from ...kernel.frontend.user_input import ClickReceiver
from ...kernel.run.interrupts import StopSignal, interrupt_main_thread
from ...kernel.scope import is_vscode_cell
from ..blocks import Block, bar, hint, note
from ..framing import AT_WORK
from ..screen import Screen
from .buttons import (
    OUT_OF_SIGHT,
    button,
    button_row,
    close_tree,
    html_widget,
    text_box,
    text_editor,
)
from .edit_watcher import edit_watcher

_VIEW_SECONDS = 5.0  # a front end that shows widgets says so in a fraction of this
_POLL_SECONDS = 0.02
# On ipykernel 6 no click arrives while code runs, so this asks the page itself to interrupt.
_INTERRUPT_BUTTON = (
    '<button class="jupyter-button gp-button" style="min-width: 6em; height: 28px" '
    'onclick="window.Jupyter?.notebook?.kernel?.interrupt()" '
    'data-commandlinker-command="notebook:interrupt-kernel">Stop</button>'
)


class RunFoot:
    def __init__(self, screen: Screen, click_receiver: ClickReceiver, stop: StopSignal) -> None:
        self._screen, self._click_receiver, self._stop = screen, click_receiver, stop
        can_ask_page = screen.cell_id or not screen.request.get("metadata")  # Jupyter's own pages
        gets_clicks = (
            click_receiver.has_own_thread or not can_ask_page or is_vscode_cell(screen.cell_id)
        )
        stop_button = self._stop_button() if gets_clicks else ipywidgets.HTML(_INTERRUPT_BUTTON)
        self._stop_row = button_row([stop_button])
        hidden = [ipywidgets.HTML(AT_WORK), *edit_watcher(screen, click_receiver)]
        self._mark = ipywidgets.Box(hidden, layout={"display": "none"}).add_class("gp-at-work")
        self._box = ipywidgets.VBox([self._mark, self._stop_row], _view_count=0)
        self._box.add_class("gp-controls")
        self._is_drawn = self._is_lost = False
        self._give_up_at = time.monotonic() + _VIEW_SECONDS
        click_receiver.watch(self._box, on_change=self._note_view)
        screen.set_footer(self._box)

    def is_drawn(self) -> bool:
        self._wait()
        while not self._is_drawn and time.monotonic() < self._give_up_at:
            self._wait()
        return self._is_drawn

    def close(self) -> None:
        self._screen.set_footer(None)
        if self._is_lost:  # a reloaded page gets only widget updates, so this widget stays
            self._box.children = (html_widget(bar(OUT_OF_SIGHT, "warn")),)
        else:
            close_tree(self._box)

    def ask_to_run(self, code: str, *, once: bool | None) -> tuple[Answer, str, bool]:
        editable = once is not None
        answers: dict[Answer, Any] = {
            "allow": button("Allow", "Run this code", "primary").add_class("gp-allow"),
            "allow all": button("Allow all", "Run this and all later code of this run"),
            "deny": button("Deny", "Do not run it, and pause. You can then say why"),
        }
        edit, editors = [button("Edit", "Change the code before it runs")] * editable, list[Any]()

        def open_editor(_: str) -> None:
            if not editors:
                editors.append(text_editor("The code to run", code))
                self._click_receiver.watch(editors[0])
                edit[0].disabled = True
                self._box.children = (self._mark, *editors, *self._box.children[1:])

        for widget in edit:
            self._click_receiver.watch(widget, open_editor)
        ticks = [_once_tick(once)] if once is not None else []
        for tick in ticks:
            self._click_receiver.watch(tick)
        answer = self._ask(note("Waiting for Allow or Deny."), answers, [], [*edit, *ticks])
        edited = editors[0].value if editors else code
        is_once = any(tick.value for tick in ticks)
        return answer, code if edited.strip() == code.strip() else edited, is_once

    def ask_to_look(self, question: str) -> Answer:
        answers: dict[Answer, Any] = {
            "allow": button("Allow once", "Allow only what is asked here", "primary").add_class(
                "gp-allow"
            ),
            "allow all": button(
                "Allow looks", "Also let it look at values, cells and files in this kernel, unasked"
            ),
            "deny": button("Deny", "Send nothing. The run goes on"),
        }
        asked = bar(question, "info")
        answer: Answer = self._ask(asked, answers, [html_widget(asked)], [])
        return answer

    def ask_to_accept(self, offer: Offer) -> bool:
        answers = {True: button(*offer.accept, "primary"), False: button(*offer.reject)}
        return bool(self._ask(note(f"Waiting for you: {offer.question}"), answers, [], []))

    def ask_if_met(self, criterion: str) -> tuple[bool, str]:
        answers = {
            True: button("Yes, it is met", "The figure above meets this", "primary"),
            False: button("No", "Have the agent work on it"),
        }
        remark = text_box("If not, what is wrong?")
        self._click_receiver.watch(remark)
        question = hint(f"The judge cannot see the figure. Is this met? {criterion}", muted=False)
        return self._ask(question, answers, [html_widget(question)], [remark]), remark.value.strip()

    def _ask(
        self, saved: Block, answers: dict[Any, Any], above: list[Any], beside: list[Any]
    ) -> Any:
        clicks: list[tuple[object, str]] = []
        for answer, widget in answers.items():
            self._click_receiver.watch(widget, _recorder(clicks, answer))
        row = button_row([*answers.values(), *beside, self._stop_button()])
        self._screen.make_way_for_footer(saved)
        self._box.children = (self._mark, *above, row.add_class("gp-question"))
        self._screen.set_footer(self._box, saved)
        try:
            while not clicks:
                self._wait()
        finally:
            asked, self._box.children = self._box.children[1:], (self._mark, self._stop_row)
            for widget in asked:
                close_tree(widget)
        answer, page = clicks[0]
        self._is_lost = not self._screen.is_seen_from(page)
        if self._is_lost:
            raise GoalPlanError("The answer came from a page that no longer shows this run.")
        self._screen.set_footer(self._box)
        return answer

    def _stop_button(self) -> Any:
        stop = button("Stop", "Stop this run")
        self._click_receiver.watch(stop, lambda _: interrupt_main_thread())
        return stop

    def _note_view(self, page: str) -> None:
        if not self._is_drawn and not self._screen.from_button:
            self._screen.pages.widgets_of.setdefault(self._screen.page, page)
        self._is_drawn = True

    def _wait(self) -> None:
        self._click_receiver.pump()
        time.sleep(_POLL_SECONDS)
        if self._stop.is_set():
            raise Cancelled


def _once_tick(is_ticked: bool) -> Any:
    return ipywidgets.Checkbox(
        is_ticked,
        description="Run once",
        tooltip="Keep what it writes or sends as a comment, so that Run All does not repeat it",
        indent=False,
        layout={"width": "auto", "margin": "0 8px"},
    )


def _recorder(clicks: list[tuple[object, str]], answer: object) -> Callable[[str], None]:
    return lambda page: clicks.append((answer, page))
