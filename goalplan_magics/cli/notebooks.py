"""`goalplan run` and `goalplan check`."""

import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from ..core.errors import GoalPlanError
from ..core.text import counted, one_line
from ..keep.export import read_notebook
from ..keep.saving import require_writable, save
from ..ui.markup import printable
from .execution import Execution, Problem

PASSED, FAILED_CHECK, DID_NOT_RUN = 0, 1, 2


def run(source: Path, target: Path, flags: Sequence[str], kernel: str) -> int:
    notebook = read_notebook(source)
    require_writable(target)  # before any request is paid for
    before = [cell.source for cell in notebook.cells]
    with _progress(source, len(before)) as progress:
        (execution := Execution(notebook, source.parent, flags, kernel, progress)).run()
    save(notebook, target, overwrite=True, made_from=source)
    changed = [str(n) for n, old in enumerate(before, 1) if notebook.cells[n - 1].source != old]
    _print(source, execution.problems)
    print(f"Wrote {target}." + f" New work is kept in cell {', '.join(changed)}." * bool(changed))
    return _status([problem for problem in execution.problems if problem.kind != "out of date"])


def check(sources: Sequence[Path], kernel: str, *, as_json: bool) -> int:
    found = []
    for source in sources:
        found.append((source, problems := _problems_in(source, kernel)))
        if not as_json:
            _print(source, problems)
    if as_json:
        reports = [
            {"notebook": str(source), "ok": not problems, "problems": list(map(asdict, problems))}
            for source, problems in found
        ]
        print(json.dumps(reports, indent=2))
    else:
        passed = sum(not problems for _, problems in found)
        print(f"{passed} of {counted(len(found), 'notebook')} passed.")
    return _status([problem for _, problems in found for problem in problems])


def _problems_in(source: Path, kernel: str) -> list[Problem]:
    try:
        notebook = read_notebook(source)
        with _progress(source, len(notebook.cells)) as progress:
            execution = Execution(notebook, source.parent, (), kernel, progress, only_checks=True)
            execution.run()
    except GoalPlanError as error:
        return [Problem(0, "error", str(error))]
    return execution.problems


def _status(problems: Sequence[Problem]) -> int:
    if any(problem.kind == "error" for problem in problems):
        return DID_NOT_RUN
    return FAILED_CHECK if problems else PASSED


def _print(source: Path, problems: Sequence[Problem]) -> None:
    for problem in problems:
        place = f"{source}, cell {problem.cell}" if problem.cell else source
        details = textwrap.indent("\n".join([*problem.checks, problem.message]), "    ")
        print(printable(f"{place}: {problem.kind}\n{details}"), flush=True)


@contextmanager
def _progress(source: Path, cells: int) -> Iterator[Callable[[int, str], None]]:
    """One line, redrawn, and only on a terminal."""

    def draw(line: str) -> None:
        if sys.stderr.isatty():
            width = max(shutil.get_terminal_size().columns - 1, 20)
            print(
                f"\r\x1b[K{printable(one_line(line, width))}", end="", file=sys.stderr, flush=True
            )

    try:
        draw(f"{source.name}: starting the kernel")
        yield lambda number, text: draw(f"{source.name} [{number}/{cells}] {text[:500]}")
    finally:
        draw("")
