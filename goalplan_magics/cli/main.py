"""Reading the command line."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..core.errors import GoalPlanError
from ..models.local.catalogue import CHOICES, TINY
from ..models.local.serving import KEY_VARIABLE, serve
from ..providers import PROVIDERS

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
    return parser


def _between(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"takes a whole number from {least} to {most}")
        return int(text)

    return read


def _carry_out(options: argparse.Namespace) -> int:
    if options.command == "run":
        from .notebooks import run

        flags = [flag for flag in _RUN_FLAGS if getattr(options, flag)]
        return run(options.source, options.output or options.source, flags, options.kernel)
    if options.command == "check":
        from .notebooks import check

        return check(options.sources, options.kernel, as_json=options.json)
    if options.command == "export":
        from ..keep.export import convert_file

        print(convert_file(options.source, options.target, overwrite=options.force))
    else:
        serve(options.model, options.host, options.port, options.slots, options.window)
    return 0


def main() -> None:
    options = build_parser().parse_args()
    try:
        sys.exit(_carry_out(options))
    except (GoalPlanError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if options.command in ("run", "check") else 1)
    except KeyboardInterrupt:
        sys.exit(130)
