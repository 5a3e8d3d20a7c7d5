"""Choosing the cells to run after an accepted edit.

The labextension calls this by name, maybe from another release, so keep the name and the format.
"""

import json
from typing import Any

from IPython import get_ipython
from IPython.display import JSON

from ...analysis.dependents import to_run_again
from ...analysis.outside import Reading, read_in_order
from ...magic_names import is_commented, read_magic_cell

_MOST_CALLS = 3


def for_labextension(request: str) -> JSON:
    """Choose the cells to run again, given the code cells in page order as JSON.

    An edited cell has its old text in `was`. Returns their ids, or, if the cells ask to `explain`,
    what each does outside the kernel.
    """
    cells = json.loads(request)
    # A magic that keeps no work would ask the model, which nobody has asked for.
    cells = [c for c in cells if is_commented(c["source"]) or not read_magic_cell(c["source"])]
    edited = {position: cell["was"] for position, cell in enumerate(cells) if "was" in cell}
    shell, sources = get_ipython(), [cell["source"] for cell in cells]
    namespace = shell.user_ns if shell else {}
    found = to_run_again(sources, edited, namespace)
    if not any(cell.get("explain") for cell in cells):
        return JSON([cells[position]["id"] for position in found])
    readings = read_in_order(sources, found, namespace)
    return JSON([_explained(cells[n], each) for n, each in zip(found, readings, strict=True)])


def _explained(cell: dict[str, Any], reading: Reading) -> dict[str, Any]:
    """Describe a cell's effect. It is ticked if it only saves files, or if it was edited."""
    if reading.adds_up:
        effect = "May write a second time"
    else:
        effect = "May act outside the kernel" if reading.opaque else "Saves a file"
    calls = ", ".join(reading.unproven[:_MOST_CALLS])
    return {
        "id": cell["id"],
        "effect": f"{effect}: {calls}" if calls else "",
        "isTicked": not (calls and reading.adds_up) and ("was" in cell or not reading.opaque),
    }
