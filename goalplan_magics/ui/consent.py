"""Asking the user while a run waits: with buttons where they work, else by `input()`.

A busy kernel handles no widget message, so these buttons are read through a `ClickReceiver`.
The buttons of an idle kernel are in action_bar.py.
"""

import html
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from ..core.errors import Cancelled, GoalPlanError, NobodyToAsk
from ..core.events import AwaitingUser, Event, EventStream, Waiting
from ..core.workspace import Answer, Offer
from ..kernel.frontend.user_input import ClickReceiver, receiving_clicks
from ..kernel.run.interrupts import StopSignal, interrupt_main_thread
from ..kernel.scope import is_vscode_cell
from .blocks import Alt, Block, bar, hint, note
from .framing import AT_WORK
from .markup import printable
from .screen import OutOfSight, Screen
from .slot import Slot
from .widgets import (
    CUT_OFF,
    OUT_OF_SIGHT,
    Widget,
    button,
    checkbox,
    close_tree,
    html_widget,
    text_box,
    text_editor,
    widget,
    widget_row,
)

Choice = TypeVar("Choice")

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
_ONCE_TOOLTIP = "Keep what it writes or sends as a comment, so that Run All does not repeat it"
_VIEW_SECONDS = 5.0  # a front end that shows widgets says so in a fraction of this
_POLL_SECONDS = 0.02


class Consent:
    """Puts a run's questions to the user. This is the core's `Approver`."""

    def __init__(self, screen: Screen, stop: StopSignal, stream: EventStream) -> None:
        self._screen, self._stop, self._stream = screen, stop, stream
        self._footer: _Footer | None = None

    @contextmanager
    def attending(self) -> Iterator[None]:
        """Show Stop for the length of a run. That also tells us whether widgets are drawn."""
        screen = self._screen
        with receiving_clicks(screen.kernel if screen.is_live else None) as clicks:
            if clicks is None:
                yield
                return

            screen.click_receiver = clicks
            self._footer = footer = _Footer(screen, clicks, self._stop)

            def pump(event: Event) -> None:
                if isinstance(event, Waiting):
                    clicks.pump()
                footer.move_down_once_drawn()

            try:
                if screen.from_button and not footer.is_drawn():
                    raise OutOfSight(OUT_OF_SIGHT)
                with self._stream.read_by(pump):
                    yield
            finally:
                screen.click_receiver = None
                footer.close()

    def ask(self, code: str, *, once: bool | None) -> tuple[Answer, str, bool]:
        """Ask to run code. Return the answer, the code as edited, and whether it is to run once.

        `once` is how the Run once tick starts. With None, there is no tick and no Edit.
        """
        with self._waiting() as footer:
            if footer is None:
                return self._ask_to_run_by_typing(code, once=bool(once))
            record = "Not run."
            try:
                answer, code, once = footer.ask_to_run(code, once=once)
                answer = answer if code.strip() else "deny"
                record = _RECORDED[answer]
                return answer, code, once
            finally:
                self._screen.show(note(record))

    def ask_to_look(self, question: str) -> Answer:
        if self._screen.from_button and not (self._footer and self._footer.is_drawn()):
            raise NobodyToAsk
        with self._waiting() as footer:
            if footer:
                answer = footer.ask_to_look(question)
            else:
                answer = _TYPED[self._typed(f"{question}\nAllow? [y]es, [a]ll looks, [n]o: ")]
        if answer == "allow all":
            self._screen.show(hint(_LOOKS_ALLOWED))
        return answer

    def ask_to_accept(self, offer: Offer) -> bool | None:
        """Ask the user to accept a proposal. Return None where nobody can be asked."""
        with self._waiting() as footer:
            if footer is None:
                return ask_yes_or_no(self._screen, self._stop, offer.question)
            is_accepted = footer.ask_to_accept(offer)
        self._screen.show(note("Accepted." if is_accepted else offer.if_rejected))
        return is_accepted

    def confirm(self, criterion: str) -> tuple[bool, str] | None:
        """Ask whether a figure meets a criterion. Return the answer and the user's remark."""
        question = f"The judge cannot see the figure. Is this met? {criterion}"
        with self._waiting() as footer:
            if footer:
                return footer.ask_if_met(question)
            is_met = ask_yes_or_no(self._screen, self._stop, question)
            return None if is_met is None else (is_met, "")

    @contextmanager
    def _waiting(self) -> Iterator["_Footer | None"]:
        """Announce that the run waits for the user. Yield the footer, if the page draws it."""
        if folder := self._screen.folder():
            folder.redraw()  # what is asked about is on screen before the question is
        footer = self._footer if self._footer and self._footer.is_drawn() else None
        if footer is None and self._screen.from_button:
            raise GoalPlanError("This front end cannot ask from a button. Run the magic in a cell.")
        self._stream.emit(AwaitingUser(True))
        try:
            yield footer
        finally:
            self._stream.emit(AwaitingUser(False))

    def _ask_to_run_by_typing(self, code: str, *, once: bool) -> tuple[Answer, str, bool]:
        if not once:
            return _TYPED[self._typed("Run this code? [y]es, [a]ll, [n]o: ")], code, False
        question = "Run this code, once only? [y]es, [a]ll, [n]o, yes and [r]epeat it: "
        typed = self._typed(question, (*_TYPED, *_REPEAT))
        return _TYPED.get(typed, "allow"), code, typed not in _REPEAT

    def _typed(self, question: str, answers: Container[str] = _TYPED) -> str:
        """Repeat a question until one of `answers` is typed."""
        while True:
            typed = _input(self._screen, self._stop, question)
            if typed is None:
                raise NobodyToAsk(
                    "Nobody can be asked here, so the code did not run. Add --yes to allow it."
                )
            if typed in answers:
                return typed


def ask_yes_or_no(screen: Screen, stop: StopSignal, question: str) -> bool | None:
    """Ask with `input()`. Return None where nobody can answer. `stop` must be listening."""
    typed = _input(screen, stop, f"{question} [y]es, [n]o: ")
    return None if typed is None else typed in ("y", "yes")


def _input(screen: Screen, stop: StopSignal, question: str) -> str | None:
    """Return the typed answer in lower case, or None where nobody can give one."""
    if not (screen.is_live or screen.is_terminal):
        return None
    try:
        return stop.call(lambda: input(printable(question))).strip().lower()
    except KeyboardInterrupt:
        raise Cancelled from None
    except (EOFError, NotImplementedError, OSError):
        return None


# On ipykernel 6 no click arrives while code runs, so this asks the page itself to interrupt.
_INTERRUPT_BUTTON = (
    '<button class="jupyter-button gp-button" style="min-width: 6em; height: 28px" '
    'onclick="window.Jupyter?.notebook?.kernel?.interrupt()" '
    'data-commandlinker-command="notebook:interrupt-kernel">Stop</button>'
)


class _Footer:
    """The widget under a run in progress: Stop, and the question that waits for the user."""

    def __init__(self, screen: Screen, clicks: ClickReceiver, stop: StopSignal) -> None:
        self._screen, self._clicks, self._stop = screen, clicks, stop
        is_jupyter_page = screen.cell_id or not screen.request.get("metadata")
        if clicks.has_own_thread or not is_jupyter_page or is_vscode_cell(screen.cell_id):
            self._stop_row = widget_row([self._stop_button()])
        else:
            self._stop_row = widget_row([widget("HTML", _INTERRUPT_BUTTON)])
        hidden = [widget("HTML", AT_WORK), *_edit_watcher(screen, clicks)]
        self._mark = widget("Box", hidden, classes="gp-at-work", layout={"display": "none"})
        self._box = widget(
            "VBox", [self._mark, self._stop_row], classes="gp-controls", _view_count=0
        )
        self._id: str = self._box.model_id
        self._is_drawn = self._is_lost = False
        self._give_up_at = time.monotonic() + _VIEW_SECONDS
        clicks.watch(self._box, on_change=self._note_view)
        # A page holds back all messages while it loads its widget library. If the footer moved
        # meanwhile, the page would then tear down half-made views, with errors in its console.
        self._first_place: Slot | None = None
        if screen.page in screen.pages.widgets_of:
            screen.set_footer(self._box, CUT_OFF)
        else:
            self._first_place = screen.pin(CUT_OFF, self._box)

    def move_down_once_drawn(self) -> None:
        """Start to keep below all output, if the footer has waited for its first view."""
        if self._first_place and self._is_drawn:
            self._leave_first_place()
            self._screen.set_footer(self._box, CUT_OFF)

    def is_drawn(self) -> bool:
        """Wait until the page reports a view of the footer, refuses it, or has had its time."""
        while True:
            self._wait()
            is_refused = self._id in self._clicks.closed  # as by a page without ipywidgets
            if self._is_drawn or is_refused or time.monotonic() > self._give_up_at:
                return self._is_drawn

    def close(self) -> None:
        self._leave_first_place()
        self._screen.set_footer(None)
        if self._is_lost:  # a reloaded page gets only widget updates, so this widget stays
            self._box.children = (html_widget(bar(OUT_OF_SIGHT, "warn")),)
        else:
            close_tree(self._box)

    def ask_to_run(self, code: str, *, once: bool | None) -> tuple[Answer, str, bool]:
        answers: dict[Answer, Widget] = {
            "allow": button("Allow", "Run this code", "primary", "gp-allow"),
            "allow all": button("Allow all", "Run this and all later code of this run"),
            "deny": button("Deny", "Do not run it, and pause. You can then say why"),
        }
        waiting = note("Waiting for Allow or Deny.")
        if once is None:
            return self._ask(waiting, answers), code, False
        edit = button("Edit", "Change the code before it runs")
        tick = checkbox("Run once", once, _ONCE_TOOLTIP)
        editor: Widget = None

        def open_editor(page: str) -> None:
            nonlocal editor
            if editor is None:
                editor, edit.disabled = text_editor("The code to run", code), True
                self._clicks.watch(editor)
                self._box.children = (self._mark, editor, *self._box.children[1:])

        self._clicks.watch(edit, open_editor)
        self._clicks.watch(tick)
        answer = self._ask(waiting, answers, beside=[edit, tick])
        is_edited = editor is not None and editor.value.strip() != code.strip()
        return answer, editor.value if is_edited else code, tick.value

    def ask_to_look(self, question: str) -> Answer:
        answers: dict[Answer, Widget] = {
            "allow": button("Allow once", "Allow only what is asked here", "primary", "gp-allow"),
            "allow all": button(
                "Allow looks", "Also let it look at values, cells and files in this kernel, unasked"
            ),
            "deny": button("Deny", "Send nothing. The run goes on"),
        }
        asked = bar(question, "info")
        return self._ask(asked, answers, above=[html_widget(asked)])

    def ask_to_accept(self, offer: Offer) -> bool:
        answers = {True: button(*offer.accept, "primary"), False: button(*offer.reject)}
        return self._ask(note(f"Waiting for you: {offer.question}"), answers)

    def ask_if_met(self, question: str) -> tuple[bool, str]:
        answers = {
            True: button("Yes, it is met", "The figure above meets this", "primary"),
            False: button("No", "Have the agent work on it"),
        }
        remark, asked = text_box("If not, what is wrong?"), hint(question, muted=False)
        self._clicks.watch(remark)
        is_met = self._ask(asked, answers, above=[html_widget(asked)], beside=[remark])
        return is_met, remark.value.strip()

    def _ask(
        self,
        saved: Block,
        answers: dict[Choice, Widget],
        above: Sequence[Widget] = (),
        beside: Sequence[Widget] = (),
    ) -> Choice:
        """Show a button for each answer, and wait for a click. Plain text shows `saved`."""
        clicks: list[tuple[Choice, str]] = []

        def record(answer: Choice, page: str) -> None:
            clicks.append((answer, page))

        for answer, its_button in answers.items():
            self._clicks.watch(its_button, partial(record, answer))
        row = widget_row([*answers.values(), *beside, self._stop_button()], "gp-question")
        saved = Alt(CUT_OFF, saved.text)
        self._leave_first_place()
        self._screen.make_way_for_footer(saved)
        self._box.children = (self._mark, *above, row)
        self._screen.set_footer(self._box, saved)
        try:
            while not clicks:
                self._wait()
        finally:
            asked, self._box.children = self._box.children[1:], (self._mark, self._stop_row)
            for each in asked:
                close_tree(each)
        answer, page = clicks[0]
        self._is_lost = not self._screen.is_seen_from(page)
        if self._is_lost:
            raise GoalPlanError("The answer came from a page that no longer shows this run.")
        self._screen.set_footer(self._box, CUT_OFF)
        return answer

    def _leave_first_place(self) -> None:
        if self._first_place:
            self._screen.release(self._first_place)
            self._first_place = None

    def _stop_button(self) -> Widget:
        stop = button("Stop", "Stop this run")
        self._clicks.watch(stop, lambda page: interrupt_main_thread())
        return stop

    def _note_view(self, page: str) -> None:
        if not self._is_drawn and not self._screen.from_button:
            self._screen.pages.widgets_of.setdefault(self._screen.page, page)
        self._is_drawn = True

    def _wait(self) -> None:
        self._clicks.pump()
        time.sleep(_POLL_SECONDS)
        if self._stop.is_set():
            raise Cancelled


# A long cell's editor draws only the lines in sight, with gaps. There, any typing counts.
_WATCH_FOR_EDITS = """\
let ticks = 0;
const timer = setInterval(() => {
  const cell = this.isConnected && this.closest('.jp-Cell, .code_cell');
  if (!cell) return ++ticks > 40 && clearInterval(timer);
  const editor = cell.querySelector('.cm-content, .CodeMirror');
  const tell = () => {
    clearInterval(timer);
    if (this.isConnected) cell.querySelector('.gp-edited').click();
  };
  if (!editor) return;
  if (!this.listens) editor.addEventListener('beforeinput', (this.listens = tell), { once: true });
  const shown = (editor.CodeMirror?.getValue() ?? editor.textContent).replace(/\\s/g, '');
  const isWhole = shown && !editor.querySelector('.cm-gap, .cm-specialChar, .gp-fold');
  if (isWhole && shown !== this.dataset.source.replace(/\\s/g, '')) tell();
}, 50);"""


def _edit_watcher(screen: Screen, clicks: ClickReceiver) -> list[Widget]:
    """Make the hidden widgets that set `screen.was_edited` if the user edits the running cell.

    Without the labextension, the page writes a kept cell over whatever its editor holds, and no
    message tells a kernel of an edit. So a script compares the two, and presses a hidden button.
    """
    if screen.from_button:  # which writes to no cell
        return []
    signal = widget("Button", classes="gp-edited")
    clicks.watch(signal, lambda page: setattr(screen, "was_edited", True))
    source, script = html.escape(screen.source), html.escape(_WATCH_FOR_EDITS)
    return [widget("HTML", f'<img src="data:," data-source="{source}" onerror="{script}">'), signal]
