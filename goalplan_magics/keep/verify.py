"""Running an exported notebook in a fresh kernel, from a process of its own."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from ..core.errors import Cancelled, GoalPlanError
from ..core.text import one_line, without_colours


def require_runner() -> None:
    if not (find_spec("nbclient") and find_spec("ipykernel")):
        raise GoalPlanError("--verify needs two more packages: %pip install nbclient ipykernel")


def first_failure(path: Path) -> str:
    """Empty when every cell ran."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("JPY_")}
    # -P: a file of the user's in this folder must not stand in for a module of the runner's.
    command = [sys.executable, "-P", "-m", __name__, str(path.resolve())]
    with subprocess.Popen(
        command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as runner:
        try:
            printed, complaints = runner.communicate()
        except KeyboardInterrupt:
            runner.kill()  # its kernel ends when it sees that its parent has
            raise Cancelled from None
    if runner.returncode:
        return (
            f"the kernel did not start: {one_line(complaints.decode(errors='replace')[-300:], 300)}"
        )
    return str(json.loads(printed.splitlines()[-1]))


def _run(path: Path) -> str:
    import nbformat
    from ipykernel.kernelspec import get_kernel_dict
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError, DeadKernelError

    notebook, started = nbformat.read(path, 4), []
    client = NotebookClient(notebook, resources={"metadata": {"path": str(path.parent)}})
    client.on_cell_execute = lambda cell, cell_index: started.append(cell_index)
    manager = client.km = client.create_kernel_manager()
    assert manager.kernel_spec
    manager.kernel_spec.argv = get_kernel_dict()["argv"]  # this Python, not a registered one
    try:
        client.execute(cleanup_kc=True)
    except CellExecutionError as error:
        problem = f"{error.ename}: {without_colours(error.evalue)}".removesuffix(": ")
    except DeadKernelError:
        problem = "the kernel died"
    else:
        return ""
    source = one_line(notebook.cells[started[-1]].source, 80)
    return f"cell {started[-1] + 1} ({source}) failed with {problem}"


if __name__ == "__main__":
    print("\n" + json.dumps(_run(Path(sys.argv[1]))))
