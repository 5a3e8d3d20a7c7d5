"""Run every benchmark, or those named. Exits with 1 if any misses its target.

`tasks` and `audit` take hours, so among others they run only a sample. Named first, each runs
whole and takes arguments, which `python -m benchmarks tasks --help` lists.
"""

import argparse
import pkgutil
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

_RAN, _MISSED, _BROKE = "Ran", "Missed a target", "Broke"
_MISSED_STATUS = 3  # an exception exits with 1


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

    endings = {name: _run(name) for name in names or known}
    for ending in (_MISSED, _BROKE):
        if found := [name for name in endings if endings[name] == ending]:
            print(f"\n{ending}: {', '.join(found)}")
    sys.exit(any(ending != _RAN for ending in endings.values()))


def _run(name: str) -> str:
    """Run one benchmark in a process of its own, and return how it ended.

    A child inherits its parent's peak memory, so one benchmark would spoil the next one's figures.
    """
    print(f"\n== {name}", flush=True)
    program = (
        f"import sys, {__package__}.{name} as it\n"
        f"sys.exit({_MISSED_STATUS} * (getattr(it, 'sample', it.main)() is False))"
    )
    began, status = time.monotonic(), subprocess.call([sys.executable, "-c", program])
    ending = {0: _RAN, _MISSED_STATUS: _MISSED}.get(status, _BROKE)
    print(f"{ending}, in {time.monotonic() - began:.0f} s.", flush=True)
    return ending


if __name__ == "__main__":
    main()
