"""Running an exported notebook in a fresh kernel, and comparing its variables with ours."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..analysis.values import user_variables
from ..core.errors import Cancelled, GoalPlanError
from ..core.text import one_line, without_colours
from ..variables.digests import Fingerprint, fingerprint

_ASKS_FOR_VARIABLE = re.compile(
    r"""(?:\w+\.)?environ\[["'](\w+)["']\] *= *(?:\w+\.)?(?:getpass|input)\([^()]*\)"""
)
_SAVE = "__import__('{}', fromlist=['*']).save_fingerprints(get_ipython(), {!r})"


@dataclass
class Comparison:
    equal: list[str] = field(default_factory=list)
    different: list[str] = field(default_factory=list)  # each with how, where that is known
    unknown: list[str] = field(default_factory=list)


def verify(path: Path, live: Mapping[str, object], left_out: set[str]) -> Comparison:
    """Run an export, and compare its variables with the `live` ones.

    If a cell fails, this raises `GoalPlanError`, with words that follow "it does not pass:".
    """
    try:
        ours = {name: fingerprint(value) for name, value in live.items()}
        theirs = _fresh_fingerprints(path)
    except KeyboardInterrupt:
        raise Cancelled from None
    found = Comparison()
    for name in sorted((ours.keys() | theirs.keys()) - left_out):
        here, there = ours.get(name), theirs.get(name)
        if here is None or there is None:
            found.different.append(f"{name} (only {'here' if here else 'in the export'})")
        elif is_same := here.is_same(there):
            found.equal.append(name)
        else:
            (found.unknown if is_same is None else found.different).append(name)
    return found


def save_fingerprints(shell: Any, path: str) -> None:
    """Save the fresh kernel's fingerprints. It is called there, after the notebook's last cell."""
    found = {name: fingerprint(value) for name, value in user_variables(shell).items()}
    Path(path).write_text(json.dumps(found), encoding="utf-8")


def _fresh_fingerprints(path: Path) -> dict[str, Fingerprint]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("JPY_")}
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "fingerprints.json")
        # -P: a file of the user's in this folder must not stand in for a module of the runner's.
        command = [sys.executable, "-P", "-m", __name__, str(path.resolve()), str(saved)]
        # An interrupt kills the runner, and its kernel ends when it sees that its parent has.
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            complaint = one_line(done.stderr.decode(errors="replace")[-300:], 300)
            raise GoalPlanError(f"the kernel did not start: {complaint}")
        if failure := json.loads(done.stdout.splitlines()[-1]):
            raise GoalPlanError(failure)
        return {name: Fingerprint(*pair) for name, pair in json.loads(saved.read_bytes()).items()}


def _run(path: Path, saved: str) -> str:
    """Run a notebook, in a process of its own, and say which cell failed. Empty if none did."""
    import nbformat
    from ipykernel.kernelspec import get_kernel_dict
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError, DeadKernelError

    notebook, started = nbformat.read(path, 4), []
    for cell in notebook.cells:
        # The fresh kernel inherits the environment, so it has what the user typed there.
        cell.source = _ASKS_FOR_VARIABLE.sub(
            lambda asks: "pass" if asks[1] in os.environ else asks[0], cell.source
        )
    notebook.cells.append(nbformat.v4.new_code_cell(_SAVE.format(__spec__.name, saved)))
    client = NotebookClient(notebook, resources={"metadata": {"path": str(path.parent)}})
    # What ipykernel calls the error when a cell ran, and only its last value failed to display.
    client.allow_error_names = ["NoneType"]
    client.on_cell_execute = lambda cell, cell_index: started.append(cell_index)
    manager = client.km = client.create_kernel_manager()
    assert manager.kernel_spec
    manager.kernel_spec.argv = get_kernel_dict()["argv"]  # this Python, not a registered one
    try:
        client.execute(cleanup_kc=True)
    except CellExecutionError as error:
        problem = _explained(error, path.parent)
    except DeadKernelError:
        problem = "killed the kernel"
    else:
        return ""
    return f"cell {started[-1] + 1} ({one_line(notebook.cells[started[-1]].source, 80)}) {problem}"


def _explained(error: Any, folder: Path) -> str:
    if error.ename == "StdinNotImplementedError":
        return "asks for input, which nobody can type there. Read it from the environment instead."
    problem = f"failed with {error.ename}: {one_line(without_colours(error.evalue), 200)}"
    if folder != Path.cwd().resolve():
        problem += (
            f"\nIt runs in its own folder, {folder}, and this kernel works in {Path.cwd()}. "
            "If that cell needs a relative path, export to the latter."
        )
    return problem.removesuffix(": ")


if __name__ == "__main__":
    print("\n" + json.dumps(_run(Path(sys.argv[1]), sys.argv[2])))
