"""A goal's card: its criteria and checks, each turn's verdict, and each continuation's meter."""

from collections.abc import Iterator, Sequence
from itertools import starmap

from ...core import events
from ...core.events import AttemptBegan, Continued, GoalEntry, Judged
from ...core.records import GoalRecord, Solution
from ...core.restart import without_its_kernel
from ...core.state import ScopeState
from ...core.text import counted, head_and_tail, one_line
from ...goals.checks import is_hidden
from ...goals.continuation import CONTINUATION_MAX_BYTES, Continuation
from ...goals.goal import Goal, Status, is_out_of_turns, rests_on_earlier_verdict
from ..blocks import (
    BLANK,
    Alt,
    Block,
    Tone,
    box,
    card,
    code,
    element,
    fold,
    head,
    hint,
    html_only,
    indented,
    inline,
    joined,
    label,
    line,
    meter,
    muted,
    note,
    preformatted,
    python,
    row,
    section,
    spaced,
    strong,
    text_only,
    with_code,
)
from ..screen import Screen
from ..slot import Slot

_TONES: dict[Status, Tone] = {
    "active": "info",
    "paused": "warn",
    "satisfied": "good",
    "abandoned": "bad",
    "impossible": "bad",
}
_NEXT: dict[Status, str] = {
    "paused": (
        "`%goal resume` goes on (add words to guide it), `%goal drop N` removes a line, "
        "and `%goal abandon` ends it."
    ),
    "abandoned": "`%goal retry` goes on with it as a new goal; add `--turns N` for more turns.",
    "impossible": "Change the goal and run it again, or `%goal retry` once the obstacle is gone.",
}
_CRITERION: dict[str | None, tuple[str, Tone]] = {
    "met": ("met", "good"),
    "unmet": ("not met", "bad"),
    "stale": ("met earlier", "quiet"),
    None: ("unjudged", "quiet"),
}
_CHECK: dict[str | None, tuple[str, Tone]] = {
    "met": ("passes", "good"),
    "unmet": ("fails", "bad"),
    "stale": ("passed earlier", "quiet"),
    None: ("not run", "quiet"),
}
_DECIDERS = {"checks": "the checks", "judge": "the judge", "user": "you"}
_NOT_JUDGED = "No judge read this goal's words here: only its checks decide."
_REASON_CHARS = 1500
_SHORT_REASON_CHARS = 160  # a longer reason of the judge's is shown whole on the card alone
_LATEST_ENTRIES = 4
_MOST_LEFT_OUT = 20


def goal_card(record: GoalRecord, history: Sequence[GoalEntry], *, advise: bool = True) -> Block:
    """Describe a goal as it stands. With `advise`, the card says what to type next."""
    goal = record.goal
    status, tone = standing(goal)
    if _is_stale(record) and goal.status == "satisfied":
        status, tone = f"{status}, now out of date", "quiet"
    is_unjudged = goal.cause_kind == "checks only" or (record.checks_only and record.has_words)
    return card(
        head("Goal", status, tone, facts=" · ".join([goal.id, *particulars(goal)])),
        tone,
        line(with_code(goal.intent)),
        note(_NOT_JUDGED) if is_unjudged else BLANK,
        _evidence(record, goal.intent, "The judge saw:"),
        *(_item(record, number) for number in range(1, len(goal.items) + 1)),
        *(indented("  ", row(label("caveat", "warn"), hint(c, muted=False))) for c in goal.caveats),
        *map(note, _remarks(record)),
        section(*_turns(goal, history)),
        section(line(with_code(_cause(goal, history))), hint(next_step(goal)) if advise else BLANK),
        section(box("gp-beside", *starmap(_solution, enumerate(record.solutions, 1)))),
    )


def standing(goal: Goal) -> tuple[str, Tone]:
    """Return the word and the tone for a goal's status.

    Green is only for what this run has shown, and no judge has seen a kept goal's new results.
    """
    word = "checks pass" if goal.cause_kind == "checks only" else goal.status
    if goal.cause_kind == "not judged on this data":
        return goal.cause_kind, "warn"
    if goal.status == "satisfied" and goal.caveats:
        return f"{word}, with caveats", "warn"
    if rests_on_earlier_verdict(goal):
        return "satisfied when kept", "info"
    if is_out_of_turns(goal):
        return "out of turns", "bad"
    return word, _TONES[goal.status]


def particulars(goal: Goal) -> list[str]:
    """List the facts that stand beside a goal's status."""
    # The turn that settles a goal is not counted, and "0 turns used" would puzzle.
    settled = goal.status in ("satisfied", "impossible")
    turns = [] if settled else [f"{goal.turns_used} of {goal.turn_budget} turns used"]
    return turns + ([f"sub-goal of {goal.parent}"] if goal.parent else [])


def next_step(goal: Goal) -> str:
    """Say what the user can type next, with commands between backticks."""
    if goal.status == "satisfied" and goal.parent:
        return f"`%goal resume {goal.parent}` goes on with its parent."
    return _NEXT.get(goal.status, "")


def ending(goal: Goal, *, advise: bool = True) -> str:
    """Say why a goal stopped, and with `advise` what to type next. It goes below the card."""
    status, cause = standing(goal)[0], head_and_tail(goal.cause, _REASON_CHARS)
    if goal.cause_kind == "checks only":
        said = f"The goal's {status}. No judge read its words here."
    elif goal.cause_kind == "verdict" and len(cause) > _SHORT_REASON_CHARS:
        said = f"Goal {status}. The reason is shown above."
    else:
        said = f"Goal {status}. {cause}"
    caveats = goal.caveats if goal.status == "satisfied" else ()
    return joined(said, *map(hint, caveats), hint(next_step(goal)) if advise else BLANK).text


def _is_stale(record: GoalRecord) -> bool:
    return "stale" in record.states.values() and record.goal.status != "active"


def _item(record: GoalRecord, number: int) -> Block:
    """Show a criterion or a check. While the goal can be changed, it has its number for `drop`."""
    goal = record.goal
    item = goal.items[number - 1]
    if number > len(goal.criteria):
        word, tone = _CHECK[record.states.get(item)]
        shown, evidence = code(item), _evidence(record, item, "where")
    else:
        word, tone = _CRITERION[record.states.get(item)]
        if rests_on_earlier_verdict(goal):
            word, tone = goal.cause_kind, "quiet"
        shown, evidence = with_code(item), _evidence(record, item, "The judge saw:")
    if tone == "good" and goal.caveats:
        tone = "warn"
    place = f"{number}. " if goal.status == "paused" or is_out_of_turns(goal) else ""
    listed = row(label(word, tone), line(inline(html_only(muted(place)), shown)), evidence)
    return inline(text_only(f"  {place}"), listed)


def _evidence(record: GoalRecord, item: str, opening: str) -> Block:
    found = record.evidence.get(item)
    return note(inline(text_only(" " * 6), f"{opening} ", code(found))) if found else BLANK


def _remarks(record: GoalRecord) -> Iterator[str]:
    if any(map(is_hidden, record.goal.checks)):
        yield "No model sees a hidden check."
    if record.protected:
        yield f"Protected: {', '.join(record.protected)}"
    if _is_stale(record):
        yield "Out of date: what this was met on may have changed since it was read."


def _cause(goal: Goal, history: Sequence[GoalEntry]) -> str:
    """Say why the goal stopped, unless a verdict on the card says so."""
    if goal.cause_kind == "question":
        return "The agent has a question for you."
    verdicts = [entry.verdict for entry in history if isinstance(entry, Judged)]
    return "" if verdicts and verdicts[-1].reason == goal.cause else goal.cause


def _solution(number: int, solution: Solution) -> Block:
    """Show one of the solutions of an `--agree` goal that did not agree."""
    title = inline(strong(f"Solution {number}"), text_only(": "), preformatted(solution.values))
    return box("", title, python("\n".join(solution.code)))


# Turns


def _turns(goal: Goal, history: Sequence[GoalEntry]) -> Iterator[Block]:
    # With no fresh start, a goal's one attempt needs no heading.
    entries = [
        e for e in history if not (isinstance(e, AttemptBegan) and (e.number, e.of) == (1, 0))
    ]
    is_active = goal.status == "active"
    # Each redraw sends the whole card, so one that is at work shows only its latest turns.
    if is_active and len(entries) > _LATEST_ENTRIES:
        entries = entries[-_LATEST_ENTRIES:]
        yield note("Earlier turns are listed when it stops.")
    last_reason = ""
    for entry in entries:
        match entry:
            case AttemptBegan():
                yield attempt_heading(entry)
            case Judged(verdict=verdict):
                is_repeated = _is_long(entry) and verdict.reason == last_reason
                reason = muted("The same reason as before.") if is_repeated else _reason(entry)
                yield _verdict_row(entry, goal, reason)
                last_reason = verdict.reason
            case Continued():
                sent = sent_meter(entry, in_flight=is_active and entry is entries[-1])
                yield row(html_only(muted("then sent")), sent)


def attempt_heading(event: AttemptBegan) -> Block:
    title = f"Attempt {event.number} of {event.of}" if event.of else f"Attempt {event.number}"
    files = "; files stay as they are" if event.of else ""
    why = (
        f"Attempt {event.number - 1} is set aside. {event.why} "
        f"Its changes to variables are undone{files}."
    )
    return section(strong(title), html_only(" "), muted(why) if event.why else BLANK)


def turn_heading(turn: int) -> Block:
    return section(inline(text_only("\n"), strong(f"Turn {turn}")))


def verdict_bar(event: Judged, goal: Goal, *, card_follows: bool = True) -> Block:
    """Show a verdict in the transcript. A long reason is left to the card, if that is redrawn."""
    reason = _reason(event)
    if card_follows and _is_long(event):
        reason = spaced(with_code(one_line(event.verdict.reason, 80)), muted("(more on the card)"))
    tone = _verdict_word(event, goal)[1]
    return box(f"gp-bar gp-{tone}", line(_verdict_heading(event, goal), reason), _values(event))


def _verdict_row(event: Judged, goal: Goal, reason: Block) -> Block:
    heading = spaced(strong(_when(event)), muted(f"by {_DECIDERS[event.by]}:"))
    values = _values(event)
    return row(
        html_only(label(*_verdict_word(event, goal))),
        line(Alt(heading, _verdict_heading(event, goal)), reason),
        fold(html_only(muted("Show the values")), values) if values.text else BLANK,
    )


def _verdict_word(event: Judged, goal: Goal) -> tuple[str, Tone]:
    if event.verdict.impossible:
        return "impossible", "bad"
    if not event.verdict.ok:
        return "not yet", "warn"
    word = "passed" if event.by == "checks" and goal.has_words else "met"
    return word, "warn" if goal.caveats else "good"


def _verdict_heading(event: Judged, goal: Goal) -> str:
    return f"{_when(event)}, {_verdict_word(event, goal)[0]} ({event.by}):"


def _when(event: Judged) -> str:
    return f"Turn {event.turn}" if event.turn else "At the start"


def _is_long(event: Judged) -> bool:
    return event.by == "judge" and len(event.verdict.reason) > _SHORT_REASON_CHARS


def _reason(event: Judged) -> Block:
    """Show a verdict's reason. Of a failed check's, that is the first line: see `_values`."""
    reason = head_and_tail(event.verdict.reason, _REASON_CHARS)
    return inline(reason.partition("\n")[0]) if event.by == "checks" else with_code(reason)


def _values(event: Judged) -> Block:
    """Show the values under a failed check. They may be tables, whose columns have to line up."""
    values = head_and_tail(event.verdict.reason, _REASON_CHARS).partition("\n")[2]
    return preformatted(values) if values and event.by == "checks" else BLANK


# Continuations


def sent_meter(event: Continued, *, in_flight: bool) -> Block:
    """Show the meter of a continuation that was sent, with how much of its prompt was cached."""
    if not event.answered:
        aside = "" if in_flight else "no reply came, so it is not in the conversation"
    elif event.cached_tokens is None or event.prompt_tokens is None:
        aside = "cache use not reported"
    else:
        aside = f"{event.cached_tokens:,} of {event.prompt_tokens:,} prompt tokens read from cache"
    return continuation_meter(event.continuation, aside)


def continuation_meter(
    continuation: Continuation, aside: str = "", *, opened: bool = False
) -> Block:
    """Show a continuation's size against its limit, in a line that opens to the exact text."""
    size, cuts = continuation.size, _cuts(continuation)
    summary = inline(
        Alt(meter(size, CONTINUATION_MAX_BYTES, "Size of the continuation"), "Continuation:"),
        " ",
        element("span", "gp-bytes", f"{size:,} / {CONTINUATION_MAX_BYTES:,} bytes"),
        muted("".join(f" · {words}" for words in (*cuts, aside) if words)),
    )
    return fold(
        summary,
        html_only(note("The continuation, appended as one user message:")),
        indented("  | ", preformatted(continuation.text, "gp-sent")),
        _left_out(continuation.left_out) if cuts else html_only(note("Nothing was left out.")),
        opened=opened,
    )


def _cuts(continuation: Continuation) -> list[str]:
    cuts = {
        f"{counted(len(continuation.left_out), 'item')} left out": len(continuation.left_out),
        f"intent cut by {counted(continuation.intent_cut, 'byte')}": continuation.intent_cut,
        f"reason cut by {counted(continuation.reason_cut, 'byte')}": continuation.reason_cut,
    }
    return [words for words, amount in cuts.items() if amount]


def _left_out(items: Sequence[str]) -> Block:
    said = "The model was sent the whole goal once, at the start."
    listed = [f"- {one_line(item, 120)}" for item in items[:_MOST_LEFT_OUT]]
    if len(items) > _MOST_LEFT_OUT:
        listed.append(f"and {len(items) - _MOST_LEFT_OUT:,} more")
    return note("\n".join([f"{said} Left out here:" if items else said, *listed]))


# All goals


def goal_list(state: ScopeState, earlier_states: list[ScopeState]) -> Block:
    """List this kernel's goals, and then those that only an earlier kernel had."""
    earlier = {
        goal_id: without_its_kernel(record).goal
        for earlier_state in earlier_states
        for goal_id, record in earlier_state.goals.items()
        if goal_id not in state.goals
    }
    rows = [_goal_row(record.goal) for record in state.goals.values()]
    if earlier:
        rows.append(hint("From earlier kernels of this notebook. `%goal resume ID` takes one up:"))
        rows += map(_goal_row, earlier.values())
    return joined(*rows) if rows else hint("There is no goal yet. Start a cell with `%%goal`.")


def _goal_row(goal: Goal) -> Block:
    status, tone = standing(goal)
    name = inline(code(goal.id), Alt(" ", f"  {status:<12}  "))
    facts = muted("".join(f" · {words}" for words in particulars(goal)))
    intent = with_code(one_line(goal.intent, 100))
    return row(html_only(label(status, tone)), inline(name, intent, facts))


class CurrentCards:
    """Keeps one card on screen for each goal, and for each plan's progress.

    A goal's card is redrawn when its state changes, whichever cell or button changed it.
    """

    def __init__(self, state: ScopeState) -> None:
        self._state = state
        self._cards: dict[str, tuple[Screen, Slot]] = {}

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.GoalChanged(record):
                self._redraw(record.goal.id)
            case events.Judged(goal_id) | events.Continued(goal_id) | events.WentStale(goal_id):
                self._redraw(goal_id)
            case events.Reset():
                self._cards = {}

    def show(self, key: str, block: Block, screen: Screen, moved: str) -> Slot:
        """Show a card, and take away its earlier copy. In another cell, `moved` is left in its
        place.
        """
        if earlier := self._cards.get(key):
            if earlier[0] is screen:
                screen.release(earlier[1])
            else:
                earlier[1].draw(note(moved))
        slot = screen.pin(block)
        slot.is_card = True
        self._cards[key] = screen, slot
        return slot

    def show_goal(self, goal_id: str, screen: Screen) -> None:
        moved = f"The card of goal {goal_id} is now in the cell that showed or ran it last."
        self.show(goal_id, self._card(goal_id), screen, moved)

    def _redraw(self, goal_id: str) -> None:
        if goal_id in self._cards:
            self._cards[goal_id][1].draw(self._card(goal_id))

    def _card(self, goal_id: str) -> Block:
        return goal_card(self._state.goals[goal_id], self._state.histories.get(goal_id, ()))
