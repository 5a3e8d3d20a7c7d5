"""Run every benchmark, or those named. Exits with 1 if any misses its target.

`tasks` and `audit` take arguments, which `python -m benchmarks tasks --help` lists.
"""

import argparse
import pkgutil
import sys
from importlib import import_module
from pathlib import Path


def main() -> None:
    if sys.argv[1:2] in (["tasks"], ["audit"]):
        sys.exit(not import_module(f"{__package__}.{sys.argv[1]}").main(sys.argv[2:]))
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    known = [module.name for module in modules if not module.name.startswith("_")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    names = parser.parse_args().names
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no benchmark {unknown[0]!r}. Choose from: {', '.join(known)}")

    missed = []
    for name in names or known:
        if run := getattr(import_module(f"{__package__}.{name}"), "main", None):
            print(f"\n== {name}", flush=True)
            if run() is False:
                missed.append(name)
    if missed:
        sys.exit(f"\nMissed a target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
