"""Keeping the action bar under each magic true, as events arrive and as its buttons are clicked."""

from functools import partial
from typing import Any

from ..agent.actions import open_question
from ..agent.prompts import user_words
from ..core import events
from ..core.errors import GoalPlanError
from ..core.model import Message
from ..ui.action_bar import Action, ActionBar
from ..ui.blocks import BLANK, bar
from ..ui.run_view import RunView
from ..ui.screen import OutOfSight, Screen
from ..ui.share_ticks import ShareTicks
from ..ui.slot import Drawable
from ..ui.widgets import OUT_OF_SIGHT, PAST_ERROR
from . import goals, setup
from .buttons import ANSWER, REASON, actions
from .notebook import Notebook

_MAY_CHANGE_BUTTONS = (
    events.RunStarted,
    events.RunEnded,
    events.PlanChanged,
    events.GoalChanged,
    events.UndoDropped,
)


def offer(notebook: Notebook, view: RunView, *, fails_cell: bool) -> None:
    """Bring every bar up to date at the end of an action, and draw the one under that action."""
    own = None
    for each in list(notebook.open_views):
        if isinstance(each, CellBar) and each.shown is notebook.shown:
            own = each
        elif isinstance(each, CellBar):
            each.redraw()
    if view.screen.is_live:
        own = own or CellBar(notebook, view.screen)
        own.settle(view, fails_cell=fails_cell)


def offer_sharing(notebook: Notebook, screen: Screen) -> None:
    words, share = notebook.session.sharing.words, partial(setup.share, notebook)
    notebook.open_views.add(ShareTicks(notebook.state.events, screen, words, share))


class CellBar:
    """The action bar under one magic, which follows events for as long as it has any button.

    When stopped work goes on, it also takes back what the cell said of the stop.
    """

    def __init__(self, notebook: Notebook, screen: Screen) -> None:
        self.shown = notebook.shown
        self._notebook, self._screen = notebook, screen
        dispatch = partial(notebook.dispatch, screen)
        self._bar = ActionBar(screen, self.shown.typed, dispatch, self._click)
        self._is_clicked = self._has_run = False
        self._outputs_at_click = -1
        self._error_label: Drawable | None = None  # just above the cell's error
        self._refusal: Drawable | None = None  # why the last click did nothing
        notebook.open_views.add(self)
        notebook.state.events.subscribe(self._follow)

    def settle(self, view: RunView, *, fails_cell: bool) -> None:
        """Draw the bar under all that its magic or click has shown."""
        shown, screen = self.shown, self._screen
        if self._has_run or len(screen.outputs) != self._outputs_at_click:
            self._bar.leave()
            self._show_question(view)
        self._bar.show(actions(self._notebook, shown))
        if fails_cell and (shown.stopped or shown.goal or shown.broken):
            self._error_label = screen.pin(BLANK)
        self._close_if_spent()

    def redraw(self) -> None:
        self._bar.show(actions(self._notebook, self.shown))
        self._close_if_spent()

    def close(self) -> None:
        self._notebook.state.events.unsubscribe(self._follow)
        self._notebook.open_views.discard(self)
        self._bar.drop_controls()

    def _close_if_spent(self) -> None:
        shown = self.shown
        has_plan = shown.plan and shown.plan.is_open
        may_take_back = shown.until_resumed or self._error_label or self._is_clicked
        if not (self._bar.has_controls or has_plan or may_take_back):
            self.close()

    def _show_question(self, view: RunView) -> None:
        """Show the model's open question, if the buttons below are to answer it."""
        shown, state = self.shown, self._notebook.state
        question = open_question(state) if shown.stopped else None
        if shown.goal and shown.goal.status != "satisfied" and shown.goal_text is None:
            question = goals.question_of(state, shown.goal)
        if question:
            view.show(bar(str(question), "info"))
            view.question_shown = str(question)

    def _click(self, action: Action, values: list[Any], page: str) -> bool:
        """Perform an action, and return whether it went through.

        There is no cell to fail, so an error is shown as output.
        """
        notebook, screen = self._notebook, self._screen
        if not screen.is_seen_from(page):
            self._bar.say(OUT_OF_SIGHT)
            return False
        if self._refusal:
            self._refusal.draw(BLANK)
        screen.clicked_on, self._outputs_at_click = page, len(screen.outputs)
        self._is_clicked, self._has_run = True, False
        try:
            notebook.perform(action.call, *values, screen=screen, shown=self.shown)
        except OutOfSight as error:
            self._bar.say(str(error))
        except GoalPlanError as error:
            if notebook.shown is not self.shown or self._has_run:
                notebook.show_until_resumed(screen, bar(str(error), "bad"))
            else:
                self._refusal = screen.show(bar(str(error), "bad"))
        else:
            return True
        finally:
            self._is_clicked = False
            self._close_if_spent()
        return False

    def _follow(self, event: events.Event) -> None:
        if isinstance(event, events.Reset):
            self.close()
        elif isinstance(event, _MAY_CHANGE_BUTTONS):
            is_own = self._is_clicked and self._notebook.shown is self.shown
            if isinstance(event, events.RunStarted):
                self._note_run(event, is_own=is_own)
            if self._ends_the_stop(event) or (is_own and isinstance(event, events.RunStarted)):
                self._take_back_stop()
            if not is_own:  # else `settle` draws once, as a second drawing would lose a quick click
                self.redraw()

    def _note_run(self, start: events.RunStarted, *, is_own: bool) -> None:
        """Record that a run has begun: from one of this bar's buttons, or from elsewhere."""
        shown = self.shown
        reason = (shown.typed.get(REASON) or shown.typed.get(ANSWER) or "").strip()
        if reason and start.kind == "go" and shown.stopped == "plan":  # Continue, and not Send
            self._notebook.state.events.emit(
                events.Queued("agent", Message("user", user_words(reason)))
            )
        shown.is_latest, shown.replace_skill, shown.goal_text = is_own, None, None
        if is_own:
            self._has_run, shown.report = True, None
            self._bar.show([])
            self._bar.leave()
        elif shown.stale and start.cell == shown.stale.replayed.cell:
            shown.stale = None

    def _ends_the_stop(self, event: events.Event) -> bool:
        """Say whether, with this event, the work is no longer stopped as this cell says."""
        shown = self.shown
        match event:
            case events.RunStarted(kind, builds_on=earlier):
                goes_on = (kind, shown.stopped) in (("go", "plan"), ("plan", "planner"))
                return goes_on or (shown.run is not None and shown.run.number == earlier)
            case events.PlanChanged(_, change):
                return shown.stopped == "plan" and change not in ("updated", "edited")
            case events.GoalChanged(record) if shown.goal:
                return record.goal.id == shown.goal.id and record.goal.status != shown.goal.status
        return False

    def _take_back_stop(self) -> None:
        self.shown.stopped = ""
        while self.shown.until_resumed:
            self.shown.until_resumed.pop().draw(BLANK)
        if self._error_label:  # no message can change a cell's error, so the label hides it
            self._error_label.draw(PAST_ERROR)
            self._error_label = None
