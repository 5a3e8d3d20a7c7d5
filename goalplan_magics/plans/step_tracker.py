"""Following a plan's steps through a run: which code may run, what ran, and what was reported."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..agent import prompts
from ..core.events import PlanChanged
from ..core.model import StepsDue
from ..core.records import PlanRecord
from ..core.state import ScopeState
from ..core.text import one_line, unix_lines
from ..core.workspace import Outcome
from .plan import StepState, find_steps
from .step_reports import Report, Section, find_sections


@dataclass(frozen=True)
class Permitted:
    """What the ticks leave of a piece of code."""

    code: str
    held_back: tuple[int, ...] = ()  # unticked steps that it had code for
    must_ask: bool = False  # some of it names no step, so it may be for an unticked one


class StepTracker:
    def __init__(self, state: ScopeState, record: PlanRecord) -> None:
        self._state, self._first = state, record
        self._titles = {step.number: step.title for step in find_steps(record.text)}
        self._before: Mapping[int, StepState] = {}  # the progress before the running piece
        self._unlabelled_failed = False
        self._not_reached: set[int] = set()  # their code stood below a line that raised
        self.reported: set[int] = set()

    @property
    def _record(self) -> PlanRecord:
        return self._state.plan or self._first

    @property
    def ticked(self) -> list[int]:
        return [number for number in self._titles if number not in self._record.skipped]

    def in_state(self, *states: StepState) -> list[int]:
        return [n for n in self.ticked if self._record.progress.get(n, "waiting") in states]

    def due(self) -> StepsDue:
        step = next(iter(self.in_state("raised", "running", "waiting")), 0)
        return StepsDue(tuple(self.in_state("ran")), step, step in self.in_state("raised"))

    def what_next(self) -> str:
        """A small model keeps to the plan only if it is asked for one step at a time."""
        due = self.due()
        return prompts.next_step(due, one_line(self._titles.get(due.to_run, ""), 300))

    def permit(self, code: str, step: int) -> Permitted:
        """`step` is the argument of `run_python`, or 0. Comments in the code name steps too."""
        if not (unticked := self._record.skipped):
            return Permitted(code)
        sections, lines = find_sections(code), unix_lines(code)
        held_back = tuple(sorted({step, *(s.step for s in sections)}.intersection(unticked)))
        if held_back and (step or not all(section.can_be_cut for section in sections)):
            return Permitted("", held_back)
        kept = [section for section in sections if section.step not in unticked]
        unlabelled = [lines[n] for s in kept if s.step not in self._titles for n in s.lines]
        must_ask = step not in self._titles and not all(map(_is_preamble, unlabelled))
        if held_back:
            has_work = must_ask or any(section.step for section in kept)
            code = "\n".join(lines[n] for s in kept for n in s.lines).strip() * has_work
        return Permitted(code, held_back, must_ask)

    def start(self, code: str, step: int) -> int:
        """Returns the step that the piece starts with, or 0."""
        self._before = self._record.progress
        steps = [section.step for section in self._sections(code, step)]
        self._move(dict.fromkeys(steps, "running"))
        return steps[0] if steps else 0

    def finish(self, code: str, step: int, outcome: Outcome) -> None:
        sections, has_worked = self._sections(code, step), outcome.status == "ok"
        self._unlabelled_failed = not (sections or has_worked)
        # How many lines are known to have run.
        reached = len(unix_lines(code.rstrip())) - len(unix_lines(outcome.ran.left.strip() or code))
        states, has_ended = dict[int, StepState](), False
        for section in sections:
            before = self._before.get(section.step, "waiting")
            if has_ended:
                states.setdefault(section.step, before)
                self._not_reached.add(section.step)
            elif has_worked or section.lines.stop <= reached:
                states[section.step] = "done" if before == "done" else "ran"
            else:
                states[section.step] = "running" if outcome.status == "stopped" else "raised"
                has_ended = True
        self._move(states)

    def report(self, report: Report) -> str:
        """Empty if it is recorded, else why it is not."""
        step, state = report.step, self._record.progress.get(report.step, "waiting")
        if step not in self._titles:
            return f"the plan has no step {step}"
        if step not in self.ticked:
            return f"the user unticked step {step}"
        self.reported.add(step)
        if report.status == "done" and state in ("raised", "running", "failed"):
            return f"the last try at step {step} failed or was stopped"
        was_cut_off = self._unlabelled_failed or step in self._not_reached
        if report.status == "done" and state == "waiting" and was_cut_off:
            return f"the last code failed, and no code for step {step} has run"
        self._move({step: report.status})
        return ""

    def _sections(self, code: str, step: int) -> list[Section]:
        sections = [Section(step, range(len(unix_lines(code))))] if step else find_sections(code)
        return [section for section in sections if section.step in self.ticked]

    def _move(self, states: Mapping[int, StepState]) -> None:
        if states and (record := self._state.plan):
            progress = {n: s for n, s in {**record.progress, **states}.items() if s != "waiting"}
            reworded = tuple(number for number in record.reworded if number not in states)
            if (moved := replace(record, progress=progress, reworded=reworded)) != record:
                self._state.events.emit(PlanChanged(moved, "updated"))


def _is_preamble(line: str) -> bool:
    """Models put their imports above the first step's comment."""
    words = line.partition("#")[0]
    return not words.strip() or (words.startswith(("import ", "from ")) and ";" not in words)
