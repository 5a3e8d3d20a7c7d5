"""Reading the lines of %plan, %go, %ask, %fix and %goal, and calling the action that each names.

Flags come first. The rest of a line is prose, and is not parsed.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from ..app import asks, goals, kept, plans, skills
from ..app.cells import IsPlainPython, read_cell
from ..app.notebook import Notebook, Options
from ..core.errors import Cancelled, GoalPlanError
from ..core.text import nearest
from ..goals.steering import GOAL_ID
from ..keep.cell import WorkCell
from ..magic_names import GOAL_COMMANDS
from ..ui.markup import printable
from ..ui.run_view import RunView

_FOR_KEPT_WORK = ("fresh", "repair", "tidy", "refresh")
_GOAL_SWITCHES = ("yes", "keep-going", *_FOR_KEPT_WORK)
_HOW_TO_START = "To start a goal, begin the cell with %%goal (two percent signs)."

# Word processors turn "--" into a dash.
_FLAG = re.compile(r"\s*(--|[–—]-?|-)([A-Za-z][\w-]*)(?:=(\S*))?(?=\s|$)")
_VALUE = re.compile(r"\s+(?!--)(\S+(?:(?<=,)\s+(?!--)\S+)*)")
_WORD = re.compile(r"\s*\S+")
_END_OF_FLAGS = re.compile(r"\s*--(?=\s|$)")


def run_magic(notebook: Notebook, magic: Callable[..., None], *text: str) -> None:
    """Perform `magic(notebook, view, *text)`. An error of ours fails the cell with no traceback."""

    def read_and_run(notebook: Notebook, view: RunView) -> None:
        try:
            magic(notebook, view, *text)
            return
        except IsPlainPython as found:
            source, why = found.source, found.why
        # Outside the handler, or the cell's errors would be chained to it.
        kept.run_as_python(notebook, view, source, why)

    try:
        notebook.perform(read_and_run)
    except GoalPlanError as error:
        message = printable(str(error))
        # A Stop is an interrupt to all that runs notebooks, and no `except Exception` hides it.
        kind = KeyboardInterrupt if isinstance(error, Cancelled) else GoalPlanError
        raise kept.without_traceback(kind(message), message) from None


def plan(notebook: Notebook, view: RunView, line: str, body: str) -> None:
    arguments = read_arguments(line, ["clear", "fresh", "yes", "refresh"])
    cell = read_cell(notebook, view.screen, "%%plan", line, body)
    task = _words(arguments, cell)
    if "clear" in arguments:
        if task:
            raise GoalPlanError("%plan --clear takes no task. A new plan replaces the pending one.")
        plans.clear_plan(notebook, view)
    elif task or cell.part:
        plans.plan(notebook, view, cell, task, _options(view, arguments))
    else:
        plans.show_plan(notebook, view)


def go(notebook: Notebook, view: RunView, line: str, body: str) -> None:
    arguments = read_arguments(line, ["yes", "keep-going", "as-shown", *_FOR_KEPT_WORK], ["skip"])
    cell = read_cell(notebook, view.screen, "%%go", line, body)
    plans.go(notebook, view, cell, _options(view, arguments), _words(arguments, cell))


def ask(notebook: Notebook, view: RunView, line: str, body: str) -> None:
    options = _options(view, read_arguments(line, ["yes", *_FOR_KEPT_WORK]))
    asks.ask(notebook, view, read_cell(notebook, view.screen, "%%ask", line, body), options)


def fix(notebook: Notebook, view: RunView, line: str) -> None:
    arguments = read_arguments(line, ["yes"])
    asks.fix(notebook, view, arguments.prose, yes="yes" in arguments)


def new_goal(notebook: Notebook, view: RunView, line: str, body: str) -> None:
    switches = [*_GOAL_SWITCHES, "sub", "agree", "checks-only"]
    arguments = read_arguments(line, switches, ["turns", "attempts", "protect", "edit"])
    options = _options(view, arguments)
    cell = read_cell(notebook, view.screen, "%%goal", line, body)
    if "edit" in arguments:
        goals.edit_goal(notebook, view, arguments.flags["edit"], cell.prose)
    else:
        goals.start_goal(notebook, view, cell, options)


def steer_goal(notebook: Notebook, view: RunView, text: str) -> None:
    """Read `%goal COMMAND [ID] ...`. After resume or retry, `text` goes on with the kept part."""
    command, rest = first_word(text)
    goal_id, rest = _split_id(rest)
    match command:
        case _ if not command or GOAL_ID.fullmatch(command):
            goals.show_goal(notebook, view, command)
        case "resume":
            goals.resume_goal(notebook, view, *_read_going_on(notebook, view, text))
        case "retry":
            goals.retry_goal(notebook, view, *_read_going_on(notebook, view, text))
        case "add":
            goals.add_to_goal(notebook, view, goal_id, rest)
        case "drop":
            goals.drop_from_goal(notebook, view, goal_id, _line_numbers(rest))
        case "edit" if rest:
            raise GoalPlanError(f"{rest!r} is not a goal's id. %goal edit opens the text for you.")
        case "edit":
            goals.open_goal_editor(notebook, view, goal_id)
        case "abandon" if rest:
            raise GoalPlanError(f"{rest!r} is not a goal's id. %goal list shows them.")
        case "abandon":
            goals.abandon_goal(notebook, view, goal_id)
        case "save":
            skills.save_skill(notebook, view, *_id_and_skill_name(notebook, goal_id, rest))
        case "list":
            goals.list_goals(notebook, view)
        case _:
            raise GoalPlanError(
                f"%goal has no command {command!r}. "
                f"The nearest is %goal {nearest(command, GOAL_COMMANDS)}.\n{_HOW_TO_START}"
            )


def _read_going_on(
    notebook: Notebook, view: RunView, text: str
) -> tuple[str, str, Options, WorkCell]:
    """Return the id, words, options and cell of resume or retry. Flags may precede the id."""
    line, _, below = text.partition("\n")
    numbers = ("turns", "attempts", "choose")
    arguments = read_arguments(first_word(line)[1], _GOAL_SWITCHES, numbers)
    goal_id, rest = _split_id(arguments.prose)
    if goal_id:
        after = read_arguments(rest, _GOAL_SWITCHES, numbers)
        arguments = Arguments(arguments.flags | after.flags, after.prose)
    cell = read_cell(notebook, view.screen, "%goal", line, below)
    return goal_id, _words(arguments, cell), _options(view, arguments), cell


def _split_id(line: str) -> tuple[str, str]:
    word, rest = first_word(line)
    return (word, rest) if GOAL_ID.fullmatch(word) else ("", line.strip())


def _line_numbers(text: str) -> list[int]:
    numbers = text.replace(",", " ").split()
    if not numbers or not all(number.isdecimal() and len(number) < 10 for number in numbers):
        raise GoalPlanError("Give the number that the line has on the goal's card: %goal drop 2")
    return list(map(int, numbers))


def _id_and_skill_name(notebook: Notebook, goal_id: str, name: str) -> tuple[str, str]:
    if not name and goal_id not in notebook.state.goals:  # a name such as g-force
        goal_id, name = "", goal_id
    if len(name.split()) != 1:
        raise GoalPlanError(
            f"Give the skill a name of one word, as in: %goal save clean-sales\n{_HOW_TO_START}"
        )
    return goal_id, name


def _words(arguments: "Arguments", cell: WorkCell) -> str:
    return f"{arguments.prose}\n{cell.words}".strip()


def _options(view: RunView, arguments: "Arguments") -> Options:
    """Turn flags into options, with those that the `goalplan` command adds to every line."""
    given = {*arguments.flags, *view.screen.flags}
    return Options(
        yes="yes" in given,
        keep_going="keep-going" in given,
        fresh="fresh" in given,
        repair="repair" in given,
        refresh="refresh" in given,
        skip=frozenset(arguments.numbers("skip") if "skip" in arguments else ()),
        as_shown="as-shown" in given,
        turns=arguments.number("turns") or 0,
        attempts=arguments.number("attempts") or 0,
        choose=arguments.number("choose") or 0,
        sub="sub" in given,
        agree="agree" in given,
        checks_only="checks-only" in given,
        protect=arguments.names("protect"),
    )


# Flags.


@dataclass(frozen=True)
class Arguments:
    """A line's flags, each with its value or an empty one, and the prose after them."""

    flags: dict[str, str]
    prose: str

    def __contains__(self, flag: str) -> bool:
        return flag in self.flags

    def numbers(self, flag: str) -> list[int]:
        words = self.flags[flag].replace(",", " ").split()
        if not words or not all(re.fullmatch(r"0*[1-9]\d{0,8}", word, re.ASCII) for word in words):
            raise GoalPlanError(f"--{flag} takes a whole number from 1 up, as in --{flag} 3.")
        return [int(word) for word in words]

    def names(self, flag: str) -> tuple[str, ...]:
        names = tuple(dict.fromkeys(self.flags.get(flag, "").replace(",", " ").split()))
        if flag in self.flags and not (names and all(map(str.isidentifier, names))):
            raise GoalPlanError(f"--{flag} takes variables' names, as in --{flag} X_test,y_test.")
        return names

    def number(self, flag: str) -> int | None:
        if flag not in self.flags:
            return None
        number, *others = self.numbers(flag)
        if others:
            raise GoalPlanError(f"--{flag} takes one number, with no comma.")
        return number


def read_arguments(
    line: str, switches: Sequence[str] = (), options: Sequence[str] = (), *, anywhere: bool = False
) -> Arguments:
    """Split a line into its flags and its prose. A bare `--` ends the flags.

    `options` take a value, as `--turns 5` or `--turns=5`. With `anywhere`, for a line of names and
    no prose, flags may also follow the words.
    """
    known, flags, position, words = [*switches, *options], {}, 0, ""
    while True:
        flag = _FLAG.match(line, position)
        if flag and (flag[1] == "--" or any(_resembles(flag[2], real) for real in known)):
            dashes, name, value = flag.groups()
            if dashes != "--" or name not in known:
                raise GoalPlanError(_no_such_flag(dashes + name, name, known))
            if value is not None and name in switches:
                raise GoalPlanError(f"--{name} takes no value.")
            position = flag.end()
            if value is None and name in options and (following := _VALUE.match(line, position)):
                value, position = following[1], following.end()
            flags[name] = value or ""
        elif end := _END_OF_FLAGS.match(line, position):
            return Arguments(flags, (words + line[end.end() :]).strip())
        elif anywhere and (word := _WORD.match(line, position)):
            words, position = words + word[0], word.end()
        else:
            return Arguments(flags, (words + line[position:]).strip())


def first_word(line: str) -> tuple[str, str]:
    word, *rest = line.split(None, 1) or [""]
    return word, "".join(rest)


def _resembles(name: str, real: str) -> bool:
    return real.startswith(name) or bool(get_close_matches(name, [real], cutoff=0.8))


def _no_such_flag(typed: str, name: str, known: list[str]) -> str:
    if not known:
        return f"There is no flag {typed}: this command takes none."
    return f"There is no flag {typed}. Did you mean --{nearest(name, known)}?"
