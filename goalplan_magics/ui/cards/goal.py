"""A goal: its criteria and checks, each turn's verdict, and each continuation."""

from collections.abc import Sequence
from textwrap import indent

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
    Block,
    Tone,
    card,
    chip,
    details,
    hint,
    joined,
    lines,
    muted,
    note,
    part,
    row,
)
from ..markup import escape, python, with_code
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
_LATEST_ENTRIES = 4


def goal_card(record: GoalRecord, history: Sequence[GoalEntry], *, advise: bool = True) -> Block:
    goal = record.goal
    status, tone = standing(goal)
    is_stale = "stale" in record.states.values() and goal.status != "active"
    if is_stale and goal.status == "satisfied":
        status, tone = f"{status}, now out of date", "quiet"
    aside = " · ".join([goal.id, *particulars(goal)])
    is_unjudged = goal.cause_kind == "checks only" or (record.checks_only and record.has_words)
    items = [note(_NOT_JUDGED)] if is_unjudged else []
    items.append(_evidence(record, goal.intent, is_check=False))
    items += [_item(record, number) for number in range(1, len(goal.items) + 1)]
    items += [_caveat(caveat) for caveat in goal.caveats]
    items += [note(remark) for remark in _remarks(record, is_stale=is_stale)]
    items += [solutions_block(record.solutions)] * bool(record.solutions)
    # With no fresh start, a goal's one attempt needs no heading.
    history = [
        e for e in history if not (isinstance(e, AttemptBegan) and (e.number, e.of) == (1, 0))
    ]
    # Each redraw sends the whole card, so one that is at work shows only its latest turns.
    shown = history[-_LATEST_ENTRIES:] if goal.status == "active" else history
    turns = [note("Earlier turns are listed when it stops.")] * (len(shown) < len(history))
    turns += [_entry(entry, goal, is_latest=entry is history[-1]) for entry in shown]
    said_last = history and isinstance(history[-1], Judged) and history[-1].verdict.reason
    cause = "" if goal.cause == said_last else goal.cause
    cause = "The agent has a question for you." if goal.cause_kind == "question" else cause
    following = hint(next_step(goal) * advise)
    closing = (f'<div class="gp-text">{with_code(cause)}</div>' + following.html) * bool(
        cause or following.text
    )
    body = (
        f'<div class="gp-text">{with_code(goal.intent)}</div>'
        + "".join(item.html for item in items)
        + part("".join(turn.html for turn in turns))
        + part(closing)
    )
    text = lines(
        f"Goal ({status}; {aside})",
        goal.intent,
        *(block.text for block in items + turns),
        cause,
        following.text,
    )
    return Block(card("Goal", status, tone, aside, body), text)


def standing(goal: Goal) -> tuple[str, Tone]:
    """Green is for what this run has shown, and no judge has seen a kept goal's new results."""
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
    # The turn that settles a goal is not counted, and "0 turns used" would puzzle.
    settled = goal.status in ("satisfied", "impossible")
    turns = [] if settled else [f"{goal.turns_used} of {goal.turn_budget} turns used"]
    return turns + ([f"sub-goal of {goal.parent}"] if goal.parent else [])


def next_step(goal: Goal) -> str:
    if goal.status == "satisfied" and goal.parent:
        return f"`%goal resume {goal.parent}` goes on with its parent."
    return _NEXT.get(goal.status, "")


def ending(goal: Goal, *, advise: bool = True) -> str:
    """Why it stopped, and what to type next."""
    cause = head_and_tail(goal.cause, _REASON_CHARS)
    caveats = (hint(caveat).text for caveat in goal.caveats if goal.status == "satisfied")
    said = f"Goal {standing(goal)[0]}. {cause}"
    if goal.cause_kind == "checks only":
        said = f"The goal's {standing(goal)[0]}. No judge read its words here."
    return lines(said, *caveats, hint(next_step(goal)).text if advise else "")


def verdict_word(event: Judged, goal: Goal) -> tuple[str, Tone]:
    if event.verdict.impossible:
        return "impossible", "bad"
    if not event.verdict.ok:
        return "not yet", "warn"
    word = "passed" if event.by == "checks" and goal.has_words else "met"
    return word, "warn" if goal.caveats else "good"


def verdict_line(event: Judged, goal: Goal) -> str:
    reason = head_and_tail(event.verdict.reason, _REASON_CHARS)
    return f"{_when(event)}, {verdict_word(event, goal)[0]} ({event.by}): {reason}"


def _when(event: Judged) -> str:
    return f"Turn {event.turn}" if event.turn else "At the start"


def _item(record: GoalRecord, number: int) -> Block:
    """A criterion or a check. While the goal can be changed, it has its number for `drop`."""
    goal = record.goal
    item, is_check = goal.items[number - 1], number > len(goal.criteria)
    label = f"{number}. " if goal.status == "paused" or is_out_of_turns(goal) else ""
    word, tone = (_CHECK if is_check else _CRITERION)[record.states.get(item)]
    if tone == "good" and record.goal.caveats:
        tone = "warn"
    if not is_check and rests_on_earlier_verdict(goal):
        word, tone = goal.cause_kind, "quiet"
    tag, text = ("code", escape(item)) if is_check else ("span", with_code(item))
    evidence = _evidence(record, item, is_check=is_check)
    line = f'{muted(label) if label else ""}<{tag} class="gp-text">{text}</{tag}>'
    html = row(chip(word, tone), f"<div>{line}{evidence.html}</div>")
    return Block(html, lines(f"  {label}[{word}] {item}", evidence.text))


def _evidence(record: GoalRecord, item: str, *, is_check: bool) -> Block:
    if not (found := record.evidence.get(item)):
        return BLANK
    opening = "where" if is_check else "The judge saw:"
    html = f'<div class="gp-note gp-text">{opening} <code>{escape(found)}</code></div>'
    return Block(html, f"      {opening} {found}")


def _caveat(caveat: str) -> Block:
    said = hint(caveat, muted=False)
    return Block(row(chip("caveat", "warn"), said.html), f"  [caveat] {said.text}")


def _remarks(record: GoalRecord, *, is_stale: bool) -> list[str]:
    goal = record.goal
    remarks = {
        "No model sees a hidden check.": any(map(is_hidden, goal.checks)),
        f"Protected: {', '.join(record.protected)}": bool(record.protected),
        "Out of date: what this was met on may have changed since it was read.": is_stale,
    }
    return [words for words, applies in remarks.items() if applies]


def _entry(entry: GoalEntry, goal: Goal, *, is_latest: bool) -> Block:
    if isinstance(entry, AttemptBegan):
        return attempt_heading(entry)
    if isinstance(entry, Judged):
        return _verdict(entry, goal)
    return _continuation(entry, in_flight=goal.status == "active" and is_latest)


def attempt_heading(event: AttemptBegan) -> Block:
    title = f"Attempt {event.number}" + f" of {event.of}" * bool(event.of)
    files = "; files stay as they are" * bool(event.of)
    why = event.why and (
        f"Attempt {event.number - 1} is set aside. {event.why} "
        f"Its changes to variables are undone{files}."
    )
    return Block(part(f"<strong>{title}</strong> {muted(why)}"), lines(title, why))


def _verdict(event: Judged, goal: Goal) -> Block:
    body = (
        f'<strong>{_when(event)}</strong> <span class="gp-note">by {_DECIDERS[event.by]}:</span> '
        + _reason(event, folded=True)
    )
    return Block(row(chip(*verdict_word(event, goal)), body), verdict_line(event, goal))


def verdict_bar(event: Judged, goal: Goal) -> Block:
    word, tone = verdict_word(event, goal)
    html = (
        f'<div class="gp-bar gp-{tone}">{_when(event)}, {word} ({event.by}): {_reason(event)}</div>'
    )
    return Block(html, verdict_line(event, goal))


def _reason(event: Judged, *, folded: bool = False) -> str:
    """The values in a failed check may be tables, whose columns have to line up."""
    reason = head_and_tail(event.verdict.reason, _REASON_CHARS)
    first, _, rest = reason.partition("\n") if event.by == "checks" else (reason, "", "")
    text = escape(first) if event.by == "checks" else with_code(first)
    tables = rest and f"<pre>{escape(rest)}</pre>"
    tables = details(muted("Show the values"), tables) if tables and folded else tables
    return f'<span class="gp-text">{text}</span>{tables}'


def _continuation(event: Continued, *, in_flight: bool) -> Block:
    shown = sent_meter(event, in_flight=in_flight)
    return Block(row('<span class="gp-note">then sent</span>', shown.html), shown.text)


_NO_GOAL = hint("There is no goal yet. Start a cell with `%%goal`.")


def goal_list(state: ScopeState, earlier_states: list[ScopeState]) -> Block:
    earlier = {
        goal_id: without_its_kernel(record).goal
        for earlier_state in earlier_states
        for goal_id, record in earlier_state.goals.items()
        if goal_id not in state.goals
    }
    blocks = [_line(record.goal) for record in state.goals.values()]
    if earlier:
        blocks.append(
            hint("From earlier kernels of this notebook. `%goal resume ID` takes one up:")
        )
        blocks += map(_line, earlier.values())
    if not blocks:
        return _NO_GOAL
    return joined(*blocks)


def _line(goal: Goal) -> Block:
    intent = one_line(goal.intent, 100)
    aside = "".join(f" · {words}" for words in particulars(goal))
    body = f"<code>{escape(goal.id)}</code> {with_code(intent)} {muted(aside)}"
    text = f"{goal.id}  {standing(goal)[0]:<12}  {intent}{aside}"
    return Block(row(chip(*standing(goal)), body), text)


def solutions_block(solutions: Sequence[Solution]) -> Block:
    if not solutions:
        return BLANK
    blocks = [_solution(number, each) for number, each in enumerate(solutions, 1)]
    html = f'<div class="gp-beside">{"".join(block.html for block in blocks)}</div>'
    return Block(part(html), lines(*(block.text for block in blocks)))


def _solution(number: int, solution: Solution) -> Block:
    title, code = f"Solution {number}", "\n".join(solution.code)
    html = f"<div><strong>{title}</strong><pre>{escape(solution.values)}</pre>{python(code)}</div>"
    return Block(html, lines(f"{title}: {solution.values}", code))


_MOST_LISTED = 20


def meter(continuation: Continuation, aside: str = "", *, opened: bool = False) -> Block:
    size, cuts = continuation.size, _cuts(continuation)
    reading = f"{size:,} / {CONTINUATION_MAX_BYTES:,} bytes"
    asides = "".join(f" · {words}" for words in (*cuts, aside) if words)
    summary = (
        f'<meter min="0" max="{CONTINUATION_MAX_BYTES}" value="{size}" '
        'title="Size of the continuation"></meter> '
        f'<span class="gp-bytes">{reading}</span><span class="gp-note">{escape(asides)}</span>'
    )
    left_out = _left_out(continuation)
    body = (
        '<div class="gp-note">The continuation, appended as one user message:</div>'
        f'<pre class="gp-sent">{escape(continuation.text)}</pre>'
        f'<div class="gp-note gp-text">{escape(left_out or "Nothing was left out.")}</div>'
    )
    text = lines(f"Continuation: {reading}{asides}", indent(continuation.text, "  | "), left_out)
    return Block(details(summary, body, opened=opened), text)


def sent_meter(event: Continued, *, in_flight: bool) -> Block:
    if not event.answered:
        aside = "" if in_flight else "no reply came, so it is not in the conversation"
    elif event.cached_tokens is None or event.prompt_tokens is None:
        aside = "cache use not reported"
    else:
        aside = f"{event.cached_tokens:,} of {event.prompt_tokens:,} prompt tokens read from cache"
    return meter(event.continuation, aside)


def _cuts(continuation: Continuation) -> list[str]:
    cuts = {
        f"{counted(len(continuation.left_out), 'item')} left out": len(continuation.left_out),
        f"intent cut by {counted(continuation.intent_cut, 'byte')}": continuation.intent_cut,
        f"reason cut by {counted(continuation.reason_cut, 'byte')}": continuation.reason_cut,
    }
    return [words for words, amount in cuts.items() if amount]


def _left_out(continuation: Continuation) -> str:
    items, more = continuation.left_out, len(continuation.left_out) - _MOST_LISTED
    if not _cuts(continuation):
        return ""
    return lines(
        "The model was sent the whole goal once, at the start." + (" Left out here:" * bool(items)),
        *(f"- {one_line(item, 120)}" for item in items[:_MOST_LISTED]),
        f"and {more:,} more" if more > 0 else "",
    )


class CurrentCards:
    """Redraws a goal's card when its state changes, whichever cell or button changed it."""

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
        """`moved` is left in the place of a card that another cell shows."""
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
