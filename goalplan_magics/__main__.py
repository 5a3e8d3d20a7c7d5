"""`python -m goalplan_magics`: `export` a notebook's kept work, or `serve` a model."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from .core.errors import GoalPlanError
from .models.local.catalogue import CHOICES, TINY
from .models.local.serving import KEY_VARIABLE, serve
from .models.providers import PROVIDERS

_MOST_SLOTS = 256  # llama.cpp's limit


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m goalplan_magics")
    commands = parser.add_subparsers(dest="command", required=True)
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


def main() -> None:
    options = build_parser().parse_args()
    try:
        if options.command == "export":
            from .keep.convert import convert_file

            print(convert_file(options.source, options.target, overwrite=options.force))
        else:
            serve(options.model, options.host, options.port, options.slots, options.window)
    except (GoalPlanError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
