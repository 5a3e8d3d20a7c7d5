"""Following a plan's steps through a run: which code may run, what ran, and what was reported.

A model names a step in three ways: by the `step` argument of `run_python`, by a comment such as `#
step 2`, or by a line such as `Step 2: done`.
"""

import io
import re
import tokenize
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, cast

from ..core.events import PlanChanged
from ..core.markdown import block_tokens, shown_lines
from ..core.model import StepDue
from ..core.records import PlanRecord
from ..core.state import ScopeState
from ..core.text import one_line, unix_lines
from ..core.workspace import Outcome
from .plan import StepState, find_steps

Status = Literal["done", "failed", "skipped"]
_REPORT = re.compile(r"step\s(\d{1,6}):\s(done|failed|skipped)\.?", re.IGNORECASE)
_LABEL = re.compile(r"#\W*step\W*(\d{1,6})\b", re.IGNORECASE)
_NOT_CODE = (tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)
_SETTLED: tuple[StepState, ...] = ("done", "reported", "skipped", "ran")
_OPEN: tuple[StepState, ...] = ("waiting", "running", "raised", "denied")


class Report(NamedTuple):
    step: int
    status: Status


@dataclass(frozen=True)
class Section:
    """The lines of a piece of code from one step's comment to the next."""

    step: int  # 0 above the first comment
    lines: range
    can_be_cut: bool = True  # it starts between two top-level statements


@dataclass(frozen=True)
class Permitted:
    """What is left of a piece of code once its unticked steps are cut out."""

    code: str
    held_back: tuple[int, ...] = ()  # unticked steps that it had code for
    must_ask: bool = False  # some of it names no step, so it may be for an unticked one


class StepTracker:
    """Holds one run's code to the plan's ticks, and marks each step from what ran."""

    def __init__(
        self,
        state: ScopeState,
        record: PlanRecord,
        only_reads: Callable[[str], bool],
        *,
        has_run_code: bool,
    ) -> None:
        self._state, self._first, self._only_reads = state, record, only_reads
        self._titles = {step.number: step.title for step in find_steps(record.text)}
        self._before: Mapping[int, StepState] = {}  # the progress before the running piece
        self._is_a_change = False  # the running piece does more than read
        # The last piece failed, or all the code so far was denied.
        self._has_just_failed = record.paused_by == "denied" and not has_run_code
        self._tried_again: set[int] = set()  # they raised, and work that named no step followed
        self.paused_by = record.paused_by  # why the run before this one stopped short
        self.has_report = False

    @property
    def _record(self) -> PlanRecord:
        return self._state.plan or self._first

    @property
    def ticked(self) -> list[int]:
        skipped = set(self._record.skipped)
        return [number for number in self._titles if number not in skipped]

    @property
    def are_all_done(self) -> bool:
        return bool(self.ticked) and self._in_state(*_SETTLED) == self.ticked

    def left_undone(self) -> list[int]:
        """List the steps still open. If no piece has named its step, none is known to be."""
        if not self._record.progress:
            return []
        return [n for n in self._in_state(*_OPEN) if n not in self._tried_again]

    def due(self) -> StepDue:
        step = next(iter(self._in_state(*_OPEN)), 0)
        return StepDue(step, step in self._in_state("raised"))

    def next_step(self) -> tuple[int, str]:
        """Return the number and title of the first open step. The number is 0 if there is none."""
        number = self.due().number
        return number, one_line(self._titles.get(number, ""), 300)

    def permit(self, code: str, step: int) -> Permitted:
        """Cut the unticked steps out of a piece. `step` is the argument of `run_python`, or 0."""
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
            code = "\n".join(lines[n] for s in kept for n in s.lines).strip() if has_work else ""
        return Permitted(code, held_back, must_ask)

    def start(self, code: str, step: int) -> int:
        """Mark the steps of a piece as running, and return the first of them, or 0."""
        self._before, self._is_a_change = self._record.progress, not self._only_reads(code)
        steps = [section.step for section in self._sections(code, step)]
        self._move(dict.fromkeys(steps, "running"))
        return steps[0] if steps else 0

    def deny(self, code: str, step: int) -> None:
        states: dict[int, StepState] = {each.step: "denied" for each in self._sections(code, step)}
        self._move(states, is_a_change=not self._only_reads(code))

    def finish(self, code: str, step: int, outcome: Outcome) -> None:
        """Mark each step of a piece by how far the piece got."""
        self._has_just_failed = outcome.status != "ok"
        # How many lines are known to have run.
        reached = len(unix_lines(code.rstrip())) - len(unix_lines(outcome.ran.left.strip() or code))
        states, has_ended = dict[int, StepState](), False
        for section in self._sections(code, step):
            if has_ended:
                states.setdefault(section.step, self._before.get(section.step, "waiting"))
            elif outcome.status == "ok" or section.lines.stop <= reached:
                # A print that follows a failed or denied change has not made it.
                is_owed = section.step in self._record.unmade and not self._is_a_change
                states[section.step] = self._before[section.step] if is_owed else "done"
            else:
                states[section.step] = "running" if outcome.status == "stopped" else "raised"
                has_ended = True
        self._tried_again.difference_update(states)
        if self._is_a_change and not (states or self._has_just_failed):
            self._tried_again.update(self._in_state("raised"))
        self._move(states, is_a_change=self._is_a_change)

    def take_reports(self, reply: str) -> list[str]:
        """Mark the steps that a reply reports on. Returns a warning for each refused report."""
        states, warnings = dict[int, StepState](), []
        for step, status in read_reports(reply):
            state = states.get(step) or self._record.progress.get(step, "waiting")
            if objection := self._objection(Report(step, status), state):
                warnings.append(f"The model reported step {step} as {status}, but {objection}.")
                continue
            self.has_report = True
            if status == "failed" or (status == "skipped" and state not in _SETTLED):
                states[step] = status
            elif state == "waiting":
                states[step] = "reported"
        self._move(states)
        return warnings

    def _objection(self, report: Report, state: StepState) -> str:
        """Say what speaks against a report on a step in this state. Empty if nothing does."""
        if report.step not in self._titles:
            return f"the plan has no step {report.step}"
        if report.step in self._record.skipped:
            return "you unticked it"
        if report.status != "done":
            return ""
        if state == "denied":
            return "you denied its code"
        if state in ("raised", "running", "failed"):
            return "its last try failed or was stopped"
        if state == "waiting" and self._has_just_failed:
            return "the last code failed or was denied, and none has run for that step"
        return ""

    def _in_state(self, *states: StepState) -> list[int]:
        return [n for n in self.ticked if self._record.progress.get(n, "waiting") in states]

    def _sections(self, code: str, step: int) -> list[Section]:
        """List a piece's sections for ticked steps. `step` is for the lines that name none."""
        sections = [replace(each, step=each.step or step) for each in find_sections(code)]
        if step and all(section.step != step for section in sections):
            sections = [Section(step, range(len(unix_lines(code))))]  # it numbers them its own way
        ticked = set(self.ticked)
        return [section for section in sections if section.step in ticked]

    def _move(self, states: Mapping[int, StepState], *, is_a_change: bool = False) -> None:
        """Give steps new states. With `is_a_change`, one that failed still owes its change."""
        if not (states and (record := self._state.plan)):
            return
        progress = {n: s for n, s in {**record.progress, **states}.items() if s != "waiting"}
        failed = (n for n, state in states.items() if is_a_change and state in ("raised", "denied"))
        moved = replace(
            record,
            progress=progress,
            reworded=tuple(number for number in record.reworded if number not in states),
            unmade=tuple(n for n in sorted({*record.unmade, *failed}) if progress[n] != "done"),
        )
        if moved != record:
            self._state.events.emit(PlanChanged(moved, "updated"))


def _is_preamble(line: str) -> bool:
    """Whether a line is blank, a comment or an import, as models put above the first step."""
    words = line.partition("#")[0]
    return not words.strip() or (words.startswith(("import ", "from ")) and ";" not in words)


# Reading which steps a reply or a piece of code names.


def read_reports(text: str) -> list[Report]:
    """Find the reports in a reply. Each stands on a line of its own, outside code."""
    if "step" not in text.lower():
        return []
    tokens = block_tokens("\n".join(unix_lines(text)))
    lines = (line for token in tokens if token.type == "inline" for line in shown_lines(token))
    found = (_REPORT.fullmatch(line.strip()) for line in lines)
    return [Report(int(each[1]), cast("Status", each[2].lower())) for each in found if each]


def without_reports(text: str) -> str:
    """Remove the reports from a reply, as the card shows them and they are no answer."""
    if not read_reports(text):
        return text
    lines = unix_lines(text)
    spans = (token.map for token in block_tokens("\n".join(lines)) if token.type == "inline")
    rows = {row for span in spans if span for row in range(*span) if read_reports(lines[row])}
    return "\n".join(line for row, line in enumerate(lines) if row not in rows).strip()


def find_sections(code: str) -> list[Section]:
    """Split code at its `# step N` comments.

    One with no code under it, such as `# step 2 is left out`, opens no section.
    """
    lines = unix_lines(code)
    starts = list[tuple[int, int, bool]]()  # each section's step, first line and `can_be_cut`
    label: tuple[int, int] | None = None  # the step and line of a comment that waits for code
    last_code_line = -1
    for token in _tokens(lines):
        row, column = token.start[0] - 1, token.start[1]
        if token.type == tokenize.COMMENT:
            found = _LABEL.match(token.string)
            if found and row == last_code_line:
                starts.append((int(found[1]), row, False))
            elif found:
                label = int(found[1]), row
        elif token.type not in _NOT_CODE:
            if label or not starts:
                starts.append((*(label or (0, 0)), column == 0))
            label, last_code_line = None, token.end[0] - 1
    stops = [row for _, row, _ in starts[1:]] + [len(lines)]
    return [
        Section(step, range(row, stop), can_be_cut)
        for (step, row, can_be_cut), stop in zip(starts, stops, strict=False)
    ]


def _tokens(lines: list[str]) -> list[tokenize.TokenInfo]:
    """Tokenize a cell, or where Python cannot, give each line as a comment or a name."""
    # Shell commands and magics are not Python, and may hold a lone quote.
    python = [re.sub(r"^(\s*)[!%].*", r"\1_", line) for line in lines]
    tokens = list[tokenize.TokenInfo]()
    with suppress(tokenize.TokenError, SyntaxError, ValueError):
        return list(tokenize.generate_tokens(io.StringIO("\n".join(python)).readline))
    for row, line in enumerate(lines, 1):  # it may still run, under a cell magic
        if text := line.strip():
            kind = tokenize.COMMENT if text.startswith("#") else tokenize.NAME
            tokens.append(tokenize.TokenInfo(kind, text, (row, 1), (row, len(line)), line))
    return tokens
