"""The words that we append to a conversation."""

from collections.abc import Collection
from datetime import date

from ..core.text import head_and_tail, one_line, paragraphs
from ..goals.goal import Goal
from ..goals.hidden_checks import visible_checks

LOOK_THEN_PLAN = (
    "You may look first. Look at the data that the task is about, unless you have seen it, and "
    "say in the steps what you found. Checks may only read, and will run again on new data."
)
NOT_RUN_PAUSED = "Not run: the run was paused before this."
NOT_RUN_AFTER_FAILURE = (
    "Not run: an earlier call of this reply failed. Send it again if it still applies."
)
SENT_TWICE = "Not run: you have sent this twice already, with nothing new between. Try another way."
REPLY_WAS_EMPTY = "Your reply was empty. Go on, or give your answer."
REPLY_WAS_CUT = (
    "Your reply was cut off at the length limit, so none of it was used and no code ran. "
    "Send less at once."
)
QUESTION_DROPPED = "The user dropped that task. Your question about it will not be answered."
TODAY_IS = "Today's date is"
NAME_THE_STEP = (
    "Not run: the user has unticked a step, so code must name its step. Send it again with the "
    'number of a ticked step, as the "step" argument or in a first line such as "# step 1".'
)

JUDGE_AGAIN = 'Answer with only the JSON object: {"reason": str, "ok": bool, "impossible": bool}'
JUDGE_CONTRADICTS = (
    'That answer contradicts itself: "ok" is true only if "unmet" is empty and "impossible" is '
    "false. Decide, and give the whole JSON object again."
)

JUDGE_CANNOT_SEE = (
    "You are not shown the figures. Do not guess how they look. Add two fields to your answer. "
    '"unseen": [numbers of the criteria that only a look at a figure can decide]. '
    '"shown": {"number of each other criterion that is met": "an exact quote of the code or '
    'output that proves it"}. Code that draws something does not prove how it looks, or that '
    "nothing covers it. Comments and the agent's words prove nothing. "
    'The words after "Goal:" are criterion 0.'
)
JUDGE_GUIDANCE = "The user said this during the work. Read the goal in its light:"
CELLS_ABOVE = "It depends on these earlier cells. If the fault is in one, propose an edit to that."
UNSEEDED = (
    "This drew random numbers with no seed, so the kept code will give other values each time. "
    "Do it again with a seed, such as random_state=0, unless the user wants that."
)
GO_ON = "Go on from where you stopped."
PLAN_AGAIN = "Write the plan as numbered steps in words, without calling a tool."
PLAN_REJECTED = "The user rejected the last plan. Do not carry it out."
NO_CODE_RAN = "No code ran in this turn, whatever the reply says."
START_AFRESH = "Your work on this goal was undone. Start afresh, in another way."
ALL_UNDONE = "All your code for this goal was undone. The variables are as they were before it."
RESUME_REASON = "The work was paused and the user has resumed it."
KERNEL_RESTARTED = (
    "The kernel restarted. Every variable, import and function is gone; files are as they were."
)
SUMMARISE = (
    "Summarise this conversation for yourself, to go on from the summary alone: what the user "
    "asked for and ruled out, what was done and found, what failed, what is left. Run no code."
)


def planning_rules(how_to_ask: str) -> str:
    """Word the rules for a plan. In the system prompt, they would make a model plan, not work."""
    return (
        "Asked for a plan, run nothing: give short numbered steps in words, and the whole plan if "
        f"you revise one, or {how_to_ask} if you must ask first. "
        'If the result can be tested, end with "Done when:" and a Python block of assert lines.'
    )


def plan_request(task: str) -> str:
    return f"Plan only, in numbered steps: {task}"


def look_before_planning(table: str) -> str:
    """End a plan request on a look, or a model that writes its looks as text skips them."""
    return (
        f"You have not seen the values of {table}. Reply with only the line below, "
        f'and plan once you have its result.\nLOOK: inspect("{table}")'
    )


def ask_request(words: str) -> str:
    return f"Answer this now, with no plan. Run code if you need to: {words}"


def failed_cell(source: str, language: str, *, has_changed: bool) -> str:
    text = f"This cell of the user's failed:\n```{language or 'python'}\n{source}\n```"
    if has_changed:
        text += "\nThe user has edited it since, and that is how it reads now."
    if language:
        text += f"\nIt is a %%{language} cell. Keep that line, and its language."
    return text


def fix_order(cell_id: str) -> str:
    """Ask for the fix: as an edit if the cell's id is given, and else as one code block."""
    how = "end with the whole cell, corrected, in one fenced block"
    if cell_id:
        how = f"propose an edit where the fault is: in this cell, {cell_id}, or in one above"
    return f"Say briefly why. Then {how}. Do not run it: the user will."


def tidy_request(code: str, checks: Collection[str]) -> str:
    listed = "\n".join(visible_checks(checks))
    return paragraphs(
        f"This is the code that did the work:\n```python\n{code}\n```",
        f"These checks pass:\n{listed}" if listed else "",
        "Rewrite it as a colleague would merge it: imports first, no dead ends, no repeats and no "
        "debugging prints. It runs from the state before the work, and must give its variables "
        "the same names and exactly the same values. Give only one ```python block.",
    )


def refresh_request(task: str, results: str, answer: str) -> str:
    return paragraphs(
        f"The notebook has run its kept work again, on new data: {task}",
        results,
        f"This answer was written for the old results:\n{answer}",
        "Write the answer again, in words, for the new results. Run no code.",
    )


def installed(libraries: str) -> str:
    return f"Installed libraries include: {libraries}." if libraries else ""


def ran_instead(code: str) -> str:
    return f"The user edited your code. This ran in its place:\n```python\n{code}\n```"


def goal_brief(goal: Goal) -> str:
    """State the goal in full. Continuations are short because this was sent once."""
    criteria = "\n".join(f"{n}. {criterion}" for n, criterion in enumerate(goal.criteria, 1))
    checks = "\n".join(visible_checks(goal.checks))
    return paragraphs(
        f"Goal: {goal.intent}",
        f"Criteria:\n{criteria}" if criteria else "",
        f"These checks must pass:\n{checks}" if checks else "",
    )


def goal_request(goal: Goal, protected: tuple[str, ...], order: str) -> str:
    keep_off = f"Do not change: {', '.join(protected)}" if protected else ""
    return paragraphs(goal_brief(goal), keep_off, order)


def goal_changed(goal: Goal) -> str:
    return f"The user changed the goal. It is now:\n{goal_brief(goal)}"


def go_on_with_goal(goal: Goal, reason: str) -> str:
    """Word what takes the place of a continuation, where the user's own words are to follow."""
    order = f"Go on with the work that was first asked for as: {one_line(goal.intent, 300)}"
    return f"{order}\nIt is not met yet: {head_and_tail(reason, 1000)}" if reason else order


def chosen(code: str) -> str:
    return f"The user chose this solution to the goal:\n```python\n{code}\n```"


def weigh_changes(names: Collection[str]) -> str:
    return (
        f"The run changed or typed in these, and a check reads them: {', '.join(names)}\n"
        'In "may_change", copy each name that the user\'s words ask to change or make, or that '
        "such a thing is built from. Any other is shown to the user as a caveat, as labels, test "
        "data and thresholds should be."
    )


def not_met_as_it_stands(reason: str) -> str:
    return f"The goal below was checked and judged before you began. It is not met: {reason}"


def setting(today: date, *, sees_figures: bool) -> str:
    """Word the note on what differs from day to day and from kernel to kernel."""
    if sees_figures:
        figures = "You are shown the figures that code draws."
    else:
        figures = "The user sees the figures that code draws, and you do not: print what you need."
    return f"{TODAY_IS} {today.isoformat()}. {figures}"


def user_words(words: str) -> str:
    return f"The user says: {words}" if words else ""


def changed_in_place(names: Collection[str]) -> str:
    return f"Changed in place: {', '.join(sorted(names)[:40])}" if names else ""


def made_up(names: Collection[str]) -> str:
    listed = ", ".join(names)
    return f"This replaced the user's {listed} with made-up data. Tell the user." if listed else ""


def not_repeated(names: Collection[str]) -> str:
    text = "The part of this that must run only once is kept as a comment."
    if names:
        text += f" A rerun will not set {', '.join(sorted(names))}, so do not build on that."
    return text


def asked_earlier(question: str) -> str:
    return f"Earlier you asked the user about this task: {question}"


def has_run_already(statement: str) -> str:
    return (
        f"Not run: this has run already, and its effect is in place: {one_line(statement, 200)}\n"
        'Leave it out. To run it a second time on purpose, start with the line "# again".'
    )


def same_again(failure: str) -> str:
    return f"Not run: this is the code that just failed, with {failure}\nWrite different code."


def were_put_back(names: Collection[str]) -> str:
    return f"Protected, and so put back as before this code: {', '.join(names)}"


def held_back(steps: Collection[int], *, rest_ran: bool) -> str:
    named = ", ".join(f"step {step}" for step in steps)
    if rest_ran:
        return f"Your code for {named} was left out, as the user unticked it. The rest was run."
    return f"Not run: this has code for {named}, which the user unticked. Do only ticked steps."
