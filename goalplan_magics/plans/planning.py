"""Making, revising, editing and dropping the pending plan. Nothing here runs code.

When a plan's text changes, its steps are found again by their words, so that unticks and done marks
stay on them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial

from ..agent import prompts
from ..agent.actions import LineProposal, Reading, Stop, answer_question, drop_question
from ..agent.consent import ask_about_labels
from ..agent.dialogue import ask_with_looks, tables_to_point_out
from ..agent.formats import reply_format
from ..agent.looking import attach_mentions
from ..agent.memory import offer_line
from ..agent.tools import split_remembered
from ..core.errors import GoalPlanError, ModelError, StoppedShort, require_within_limit
from ..core.events import AgentSaid, Notice, PlanChanged, PlannerAsked
from ..core.look import Look
from ..core.records import PLANNING, LostMark, PlanRecord
from ..core.run import Run
from ..core.state import ScopeState
from ..core.text import paragraphs
from ..goals.goal import abandoned
from .plan import PendingPlan, find_steps, join_wishes, list_numbered, split_wishes
from .steps import Step, plain_words

_ALIKE = 0.5  # the share of letter triples that a reworded step has in common with what it was


def pending_record(state: ScopeState) -> PlanRecord:
    if state.plan is None:
        raise GoalPlanError(
            "No plan is pending. Run the cell that keeps one, or make one with: %plan TASK"
        )
    return state.plan


# Asking the model for a plan.


def make_plan(run: Run, task: str) -> PendingPlan:
    """Ask for a plan and make it pending. On any failure the earlier one stays."""
    plan = PendingPlan(task, _ask_for_plan(run, task))
    store_plan(run.state, plan)
    return plan


def plan_or_answer(run: Run, words: str, earlier: Sequence[str]) -> str | None:
    """Ask for a plan that meets `words` and the `earlier` wishes, and make it pending.

    A reply with no steps is an answer. It is returned, and the pending plan stays as it is.
    """
    state = run.state
    if asked_about := state.task_in_question:  # so the words answer the planner's question
        if not (state.work_in_question == PLANNING and answer_question(state, words)):
            state.tell(prompts.asked_earlier(state.planners_question))
        words = join_wishes([asked_about, words])
    text = _ask_for_plan(run, words)
    if asked_about:
        run.emit(PlannerAsked(""))
    if not find_steps(text):
        return text
    store_plan(state, PendingPlan(join_wishes([*earlier, words]), text), len(earlier) + 1)
    return None


def _ask_for_plan(run: Run, task: str) -> str:
    """Return the model's plan or answer. Raises if it asks a question or gives up."""
    if not task.strip():
        raise GoalPlanError("Say what to plan, as in: %plan find out why March revenue dips")
    require_within_limit(task, "task")
    run.turn.rules = prompts.planning_rules(reply_format(run, "agent").how_to_ask)
    if run.services.looker and run.policy("agent").may_look:
        run.turn.rules = paragraphs(run.turn.rules, prompts.LOOK_THEN_PLAN)
    run.note_sent(task)
    ask_about_labels(run)
    run.tell_notebook_changes()
    attach_mentions(run, split_wishes(task)[-1])
    run.state.tell(_unseen_plan(run))
    run.state.tell(_unticked_steps(run.state))
    request = prompts.plan_request(task)
    if unseen := tables_to_point_out(run, "agent", task):
        request = paragraphs(request, prompts.look_before_planning(unseen[0]))
    for text in (request, prompts.PLAN_AGAIN):
        reading = ask_with_looks(run, "agent", "plan", text, also=partial(_offer_lines, run, set()))
        if stop := next((each for each in reading.actions if isinstance(each, Stop)), None):
            stop.acknowledge(run.state)
            run.emit(AgentSaid(reading.prose))
            if stop.kind != "question":
                raise StoppedShort(str(stop), stop.kind)
            run.emit(PlannerAsked(task, stop.words))
            raise StoppedShort(f"{stop}\nAnswer with: %plan YOUR ANSWER", stop.kind)
        if not all(isinstance(action, Look | LineProposal) for action in reading.actions):
            run.emit(Notice("The model tried to run code while planning. It was not run."))
        if not reading.actions or find_steps(reading.prose):
            return reading.prose
    raise ModelError("The model called a tool twice and wrote no plan. Reword the task and retry.")


def _offer_lines(run: Run, offered: set[LineProposal], reading: Reading) -> bool:
    """Put a reply's new lines for AGENTS.md to the user. Returns whether to ask again."""
    proposals = [a for a in reading.actions if isinstance(a, LineProposal) and a not in offered]
    offered.update(proposals)
    for proposal in proposals:
        run.give_result("agent", proposal.call_id, offer_line(run, proposal))
    return bool(proposals) and not find_steps(reading.prose)


def _unseen_plan(run: Run) -> str:
    """Quote a plan that the user edited or set, which the model has to read to revise it."""
    if run.state.plan is None:
        return ""
    text, conversation = run.state.plan.text, run.state.conversations["agent"]
    note = f"The user changed the pending plan. It now reads:\n{text}"
    said = (m.content for m in conversation.messages if m.role == "assistant")
    replies = (split_remembered(content)[0].rstrip() for content in said)
    is_its_own = text == run.state.plan_in_summary or any(r.endswith(text) for r in replies)
    return "" if is_its_own or note in conversation.pending_notes else note


def _unticked_steps(state: ScopeState) -> str:
    """Ask the model to keep the wording of unticked steps, so that they are found again."""
    if state.plan is None:
        return ""
    heading = "The user unticked these steps. If you revise the plan, keep them, in the same words:"
    note = list_numbered(heading, state.plan.text, state.plan.skipped)
    return "" if note in state.conversations["agent"].pending_notes else note


# Changing and dropping the pending plan.


def store_plan(state: ScopeState, plan: PendingPlan, revision: int | None = None) -> None:
    """Make a plan pending. It takes over the marks of the plan that it replaces."""
    record = PlanRecord(plan, revision or 1)
    if earlier := state.plan:
        record = PlanRecord(plan, revision or earlier.revision + 1, earlier.text)
        record = with_marks_of(earlier, record)
    state.events.emit(PlanChanged(record, "made"))
    if earlier:
        _end_goal_of(earlier, state)


def edit_plan(state: ScopeState, text: str) -> bool:
    """Replace the pending plan's text. Returns whether it changed."""
    record = pending_record(state)
    if not text.strip():
        raise GoalPlanError("A plan cannot be empty. To drop it, use Reject.")
    require_within_limit(text, "plan")
    if text.strip() == record.text.strip():
        return False
    edited = PlanRecord(replace(record.plan, plan=text), record.revision, record.text)
    state.events.emit(PlanChanged(with_marks_of(record, edited), "edited"))
    _end_goal_of(record, state)
    return True


def _end_goal_of(old: PlanRecord, state: ScopeState) -> None:
    """Abandon a replaced plan's goal, which knows nothing of the new text or its unticks."""
    record = state.goals.get(old.goal_id)
    if record and not record.goal.ended:
        cause = "Its plan was changed. %go runs the plan as it now reads."
        state.save_goal(replace(record, goal=abandoned(record.goal, cause)))


def skip_steps(state: ScopeState, numbers: Iterable[int]) -> None:
    """Untick these steps, and tick all the others."""
    record, skipped = pending_record(state), tuple(sorted(set(numbers)))
    steps = [step.number for step in find_steps(record.text)]
    if unknown := [number for number in skipped if number not in steps]:
        raise GoalPlanError(f"The plan has no step {unknown[0]}. Bare %plan shows its steps.")
    state.events.emit(PlanChanged(record.with_skipped(skipped), "updated"))


def accept_marks(state: ScopeState) -> None:
    """Confirm the ticks as they stand, once the user has seen which marks were lost."""
    if (record := pending_record(state)).lost:
        state.events.emit(PlanChanged(replace(record, lost=()), "updated"))


def require_marks_found(state: ScopeState) -> None:
    """Raise if a change to the plan lost a mark, and the user has yet to confirm the ticks."""
    if lost := pending_record(state).lost:
        listed = "\n".join(f"  [{mark.mark}] {mark.title}" for mark in lost)
        raise GoalPlanError(
            f"The plan changed, and these steps were not found again for certain:\n{listed}\n"
            "Nothing ran. Check the ticks on its card, which bare %plan shows, and confirm them "
            "there or with %go --as-shown."
        )


def reject_plan(state: ScopeState) -> None:
    """Drop the pending plan, and tell the model so."""
    _drop_open_question(state)
    state.tell(prompts.PLAN_REJECTED)
    state.events.emit(PlanChanged(None, "rejected"))


def clear_plan(state: ScopeState) -> None:
    _drop_open_question(state)
    if state.plan:
        state.events.emit(PlanChanged(None, "cleared"))


def _drop_open_question(state: ScopeState) -> None:
    if state.plan and state.plan.paused_by == "question":
        drop_question(state)
    drop_planners_question(state)


def drop_planners_question(state: ScopeState) -> None:
    """Close the planner's question, or the next task would be taken for the answer."""
    if state.work_in_question == PLANNING:
        drop_question(state)
    if state.task_in_question:
        state.events.emit(PlannerAsked(""))


# Keeping marks on their steps when the text changes.


def with_marks_of(earlier: PlanRecord, record: PlanRecord) -> PlanRecord:
    """Carry the unticks and progress of `earlier` over to `record`, which has a new text.

    An untick counts as lost if its step is gone, or may have been split or merged. The model has
    yet to be handed the new text, so the result is not `started`.
    """
    record = replace(record, has_run=earlier.is_part_run)
    if not (earlier.skipped or earlier.progress or earlier.lost or earlier.ticked_again):
        return record
    old, new = find_steps(earlier.text), find_steps(record.text)
    found = _match(old, new)
    skipped, progress, reworded, lost = set(), {}, [], []
    for step in old:
        now, state = found.get(step), earlier.progress.get(step.number)
        if step.number in earlier.skipped:
            if now:
                skipped.add(now.number)
            is_split = now and len(found) < len(new) and _has_words_beyond(step, now)
            is_merged = now and len(found) < len(old) and _has_words_beyond(now, step)
            if not now or is_split or is_merged:
                lost.append(LostMark(step.short_title, "unticked"))
        elif state == "done" and not now:
            lost.append(LostMark(step.short_title, "done"))
        if now and state:
            progress[now.number] = state
            if state == "done" and (step.number in earlier.reworded or _key(step) != _key(now)):
                reworded.append(now.number)
    record = replace(
        record,
        skipped=tuple(sorted(skipped)),
        progress=progress,
        reworded=tuple(reworded),
        lost=tuple(lost),
        ticked_again=tuple(n.number for s, n in found.items() if s.number in earlier.ticked_again),
    )
    return _with_found_again(record, earlier.lost)


def _with_found_again(record: PlanRecord, marks: Sequence[LostMark]) -> PlanRecord:
    """Put back the marks that an earlier change lost, if this text has their steps again."""
    lost, steps = list(record.lost), find_steps(record.text)
    for mark in marks:
        same = [
            step.number
            for step in steps
            if plain_words(step.short_title) == plain_words(mark.title)
        ]
        if len(same) != 1:
            lost.append(mark)
        elif mark.mark == "unticked":
            record = replace(record, skipped=tuple(sorted({*record.skipped, *same})))
        else:
            record = replace(record, progress={same[0]: "done", **record.progress})
    return replace(record, lost=tuple(dict.fromkeys(lost)))


def with_unticked(record: PlanRecord, titles: Sequence[str]) -> PlanRecord:
    """Untick the steps with these titles, which are all that a hand-edited cell has of them."""
    skipped, lost, steps = set(record.skipped), list(record.lost), find_steps(record.text)
    headlines = [Step(step.number, step.short_title, step.short_title) for step in steps]
    for title in titles:
        step = Step(0, title, title)
        now = _most_alike(step, headlines)
        if now:
            skipped.add(now.number)
        if not now or (len(steps) > 1 and _has_words_beyond(step, now)):  # it may have been split
            lost.append(LostMark(title, "unticked"))
    return replace(record, skipped=tuple(sorted(skipped)), lost=tuple(dict.fromkeys(lost)))


def _match(old: Sequence[Step], new: Sequence[Step]) -> dict[Step, Step]:
    """Pair each old step with the new step that it has become, if any.

    Steps with the same words come first, and order tells twins apart. The rest pair up where each
    is clearly the most like the other.
    """
    order = SequenceMatcher(None, [*map(_key, old)], [*map(_key, new)], autojunk=False)
    found = {
        old[a + n]: new[b + n] for a, b, size in order.get_matching_blocks() for n in range(size)
    }
    taken = set(found.values())
    old, new = [s for s in old if s not in found], [s for s in new if s not in taken]
    triples = {step: _triples_of(step) for step in (*old, *new)}
    for step in old:
        now = _most_alike(step, new, triples)
        if now and _most_alike(now, old, triples) == step:
            found[step] = now
    return found


def _most_alike(
    step: Step, others: Sequence[Step], known: dict[Step, list[set[str]]] | None = None
) -> Step | None:
    """Return the one among `others` that is clearly the most like `step`, if any is."""
    triples = known or {each: _triples_of(each) for each in (step, *others)}
    own = triples[step]
    scores = [sorted(map(_overlap, own, triples[other]), reverse=True) for other in others]
    best = max(scores, default=[0.0])
    return others[scores.index(best)] if best[0] >= _ALIKE and scores.count(best) == 1 else None


def _has_words_beyond(step: Step, other: Step) -> bool:
    return not set(_key(step).split()).issubset(_key(other).split())


def _key(step: Step) -> str:
    """Return what a step says. Signs count, as `> 0` is not `< 0`. Emphasis and stops do not."""
    signs = "".join(sign for sign in step.text if sign in "<>=+/%")
    return f"{plain_words(step.text)} {signs}"


def _triples_of(step: Step) -> list[set[str]]:
    """Return the letter triples of a step's title, and those of its whole text."""
    texts = (f" {plain_words(step.short_title)} ", f" {plain_words(step.text)} ")
    return [{text[n : n + 3] for n in range(len(text) - 2)} for text in texts]


def _overlap(one: set[str], other: set[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)
