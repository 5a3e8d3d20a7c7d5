"""Accept and run: the labextension calls this by name, maybe from another release."""

import json

from IPython import get_ipython
from IPython.display import JSON

from ...analysis.dependents import to_run_again
from ...magic_names import is_commented, read_magic_cell


def for_labextension(request: str) -> JSON:
    """Takes the code cells in page order, each edited one with its old text. Gives ids."""
    cells = json.loads(request)
    # A magic that keeps no work would ask the model, which nobody has asked for.
    cells = [c for c in cells if is_commented(c["source"]) or not read_magic_cell(c["source"])]
    edited = {position: cell["was"] for position, cell in enumerate(cells) if "was" in cell}
    shell = get_ipython()
    found = to_run_again([cell["source"] for cell in cells], edited, shell.user_ns if shell else {})
    return JSON([cells[position]["id"] for position in found])
