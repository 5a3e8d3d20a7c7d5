"""What the benchmarks on a real model share: that model, with none of the user's own settings."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from unittest.mock import patch

from goalplan_magics.models.local.files import ModelFile, obtain
from goalplan_magics.settings import current_settings, home_folder

_RUN_CELLS = """
import json, sys
from IPython import InteractiveShell
for cell in json.loads(sys.argv[1]):
    InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()
"""


@contextmanager
def real_model(model: str = "local:tiny") -> Iterator[None]:
    """`home` is kept, so that the model is converted only once."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name == "GOALPLAN_HOME" or not name.startswith(("GOALPLAN_", "OPENAI_", "ANTHROPIC_"))
    }
    ours = {"GOALPLAN_MODEL": model, "GOALPLAN_JOURNAL": "off"}
    with patch.dict(os.environ, kept | ours, clear=True):
        yield


def model_file(model: str) -> ModelFile:
    """The first use downloads and converts it, which takes a minute."""
    return obtain(model, home_folder(current_settings()), lambda kind, words: None)


def run_script(python: str, cells: Sequence[str], folder: str) -> None:
    """Run cells in a new IPython, with a profile of its own. Its output shows only on failure."""
    done = subprocess.run(
        [python, "-c", _RUN_CELLS, json.dumps(list(cells))],
        cwd=folder,
        env=os.environ | {"IPYTHONDIR": folder, "PYTHONUTF8": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode:
        raise RuntimeError(f"A cell failed:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")


def verdict(measure: str, figure: str, target: str, met: bool) -> bool:
    print(f"{measure}: {figure} (target: {target}) {'met' if met else 'MISSED'}", flush=True)
    return met
