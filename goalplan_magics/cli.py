"""The `goalplan` command: reading its arguments, and printing what came of them."""

import argparse
import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .core.errors import GoalPlanError
from .core.text import counted, one_line
from .models.local.catalogue import CHOICES, TINY
from .models.local.serving import KEY_VARIABLE, serve
from .providers import PROVIDERS
from .ui.markup import printable

if TYPE_CHECKING:
    from .app.batch import Problem, Progress

PASSED, FAILED_CHECK, DID_NOT_RUN = 0, 1, 2
_MOST_SLOTS = 256  # llama.cpp's limit
_RUN_FLAGS = {
    "yes": "allow the model's code. Without it no new code runs",
    "repair": "have the model mend a kept cell that fails",
    "refresh": "have the model write out-of-date answers again",
}
_EXAMPLES = """\
examples:
  goalplan check reports/*.ipynb                              do they still meet their goals?
  goalplan run draft.ipynb -o report.ipynb --yes              have the model do the work
  goalplan run report.ipynb -o mended.ipynb --repair --yes    mend a copy, for review

exit status:
  0  all is well
  1  a check fails, or with `check` an answer is out of date
  2  the notebook could not be run"""


def main() -> None:
    options = build_parser().parse_args()
    try:
        sys.exit(_carry_out(options))
    except (GoalPlanError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if options.command in ("run", "check", "watch", "cache") else 1)
    except KeyboardInterrupt:
        sys.exit(130)


def build_parser() -> argparse.ArgumentParser:
    layout: Any = {"epilog": _EXAMPLES, "formatter_class": argparse.RawDescriptionHelpFormatter}
    parser = argparse.ArgumentParser(prog="goalplan", **layout)
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser(
        "run",
        help="run a notebook, and write it with its kept cells",
        description="Run a notebook, and write it with its outputs and kept cells.",
        **layout,
    )
    run.add_argument("source", metavar="IN.ipynb", type=Path)
    run.add_argument("-o", "--output", metavar="OUT.ipynb", type=Path, help="default: IN.ipynb")
    for flag, words in _RUN_FLAGS.items():
        run.add_argument(f"--{flag}", action="store_true", help=words)
    check = commands.add_parser(
        "check",
        help="list failed checks and out-of-date answers, with no model",
        description="Run notebooks with no model, and list failed checks and out-of-date answers.",
        **layout,
    )
    check.add_argument("sources", metavar="NOTEBOOK", type=Path, nargs="+")
    check.add_argument("--json", action="store_true", help="print the results as JSON")
    for command in (run, check):
        command.add_argument("--kernel", default="", help="in place of the notebook's own")
    export = commands.add_parser(
        "export",
        help="turn a notebook's kept parts into plain cells",
        description="Write a copy of a notebook with its kept parts as plain cells. Nothing runs.",
    )
    export.add_argument("source", metavar="IN.ipynb", type=Path)
    export.add_argument("target", metavar="OUT.ipynb", type=Path)
    export.add_argument("--force", action="store_true", help="overwrite OUT.ipynb")
    options = commands.add_parser(
        "serve",
        help="share one embedded model among many kernels",
        description="Share one embedded model among many kernels. "
        f"The key is {KEY_VARIABLE} if that is set, else a new one, which is printed.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = options.add_argument
    add("--model", default=TINY.setting, help=CHOICES)
    add("--host", default="127.0.0.1", help="0.0.0.0 lets other machines connect")
    port = PROVIDERS["llama.cpp"].port
    add("--port", type=_between(0, 65535), default=port, help="0 takes any free port")
    add("--slots", type=_between(1, _MOST_SLOTS), default=1, help="requests answered at once")
    add("--window", type=_between(0, 2**20), default=0, help="tokens in a slot; 0 is the usual")
    _add_cache_commands(commands.add_parser)
    return parser


def _add_cache_commands(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    add = add_command(
        "watch",
        usage="%(prog)s [options] -- COMMAND ...",
        help="run any program behind a recording proxy, and explain its cache misses",
        description="Run a program with OPENAI_BASE_URL and ANTHROPIC_BASE_URL pointed at a "
        "recording proxy on loopback. Print why its prompt cache missed, and exit as it did.",
    ).add_argument
    add("program", metavar="COMMAND", nargs="+", help="the program and its arguments")
    add("--upstream", metavar="URL", default="", help="default: what those variables name now")
    add("-o", "--output", metavar="LOG", type=Path, help="keep the log, which holds the prompts")
    port = _between(0, 65535)
    add("--port", metavar="N", type=port, default=0, help="a fixed port, for a program's settings")
    whose = f"whose cache rules apply behind a gateway: {', '.join(PROVIDERS)}"
    add("--provider", metavar="NAME", default="auto", choices=["auto", *PROVIDERS], help=whose)
    add = add_command(
        "cache",
        help="explain the cache misses in a log of `goalplan watch`",
        description="Explain the cache misses in a log that `goalplan watch -o LOG` wrote.",
    ).add_argument
    add("log", metavar="LOG", type=Path)
    add("--html", metavar="FILE", type=Path, help="also write a report, in one file")
    strict = "exit with 1 on a miss that the program caused, and 2 if nothing could be checked"
    add("--strict", action="store_true", help=strict)


def _between(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"takes a whole number from {least} to {most}")
        return int(text)

    return read


def _carry_out(options: argparse.Namespace) -> int:
    """Do the command, and return its exit status. nbformat and nbclient load only if needed."""
    if options.command == "run":
        flags = [flag for flag in _RUN_FLAGS if getattr(options, flag)]
        return _run(options.source, options.output or options.source, flags, options.kernel)
    if options.command == "check":
        return _check(options.sources, options.kernel, as_json=options.json)
    if options.command == "watch":
        from .app.doctor import watch_command

        where = options.upstream, options.port, options.provider
        return watch_command(options.program, options.output, *where)
    if options.command == "cache":
        from .app.doctor import diagnose_log

        return diagnose_log(options.log, options.html, strict=options.strict)
    if options.command == "export":
        from .keep.export import convert_file

        print(convert_file(options.source, options.target, overwrite=options.force))
    else:
        serve(options.model, options.host, options.port, options.slots, options.window)
    return 0


def _run(source: Path, target: Path, flags: Sequence[str], kernel: str) -> int:
    from .app.batch import run_notebook

    with _progress(source) as progress:
        problems, rewritten = run_notebook(source, target, flags, kernel, progress)
    _print(source, problems)
    kept = f" New work is kept in cell {', '.join(map(str, rewritten))}." if rewritten else ""
    print(f"Wrote {target}.{kept}")
    return _status([problem for problem in problems if problem.kind != "out of date"])


def _check(sources: Sequence[Path], kernel: str, *, as_json: bool) -> int:
    from .app.batch import check_notebook

    found = []
    for source in sources:
        with _progress(source) as progress:
            problems = check_notebook(source, kernel, progress)
        found.append((source, problems))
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


def _status(problems: Sequence["Problem"]) -> int:
    if any(problem.kind == "error" for problem in problems):
        return DID_NOT_RUN
    return FAILED_CHECK if problems else PASSED


def _print(source: Path, problems: Sequence["Problem"]) -> None:
    for problem in problems:
        place = f"{source}, cell {problem.cell}" if problem.cell else source
        details = textwrap.indent("\n".join([*problem.checks, problem.message]), "    ")
        print(printable(f"{place}: {problem.kind}\n{details}"), flush=True)


@contextmanager
def _progress(source: Path) -> Iterator["Progress"]:
    """Show progress as one line that is redrawn, and only on a terminal."""

    def draw(line: str) -> None:
        if sys.stderr.isatty():
            width = max(shutil.get_terminal_size().columns - 1, 20)
            print(
                f"\r\x1b[K{printable(one_line(line, width))}", end="", file=sys.stderr, flush=True
            )

    try:
        draw(f"{source.name}: starting the kernel")
        yield lambda number, cells, text: draw(f"{source.name} [{number}/{cells}] {text[:500]}")
    finally:
        draw("")
