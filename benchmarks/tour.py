"""`python tasks.py tour` from a fresh clone of the last commit, less the model's download."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from goalplan_magics.models.local.catalogue import SMALL

from ._real_model import real_model, verdict

_ROOT = Path(__file__).parents[1]
_MOST_SECONDS = 180
_STAGES = {  # how the line that starts each one begins
    "Installing goalplan-magics": "Install",
    "In: ": "Start the notebook",
    "  (Converting": "Convert the model, once",
    "Using ": "Run the tour",
    "===== ": "Run it again with no model",
}


def _download() -> None:
    from huggingface_hub import hf_hub_download

    for name in ("config.json", "tokenizer.json", *SMALL.weights):
        hf_hub_download(SMALL.repo, name)


def _time_the_tour(folder: Path) -> tuple[dict[str, float], bool]:
    """Seconds for each stage, and whether the tour passed and left the clone unchanged."""
    clone = folder / "clone"
    subprocess.run(["git", "clone", "--quiet", _ROOT, clone], check=True)
    # An empty home and no cached packages, so that conversion and install both count in full.
    cold = {"GOALPLAN_HOME": str(folder / "home"), "UV_CACHE_DIR": str(folder / "packages")}
    began = {"Install": time.monotonic()}
    with subprocess.Popen(
        [sys.executable, "tasks.py", "tour"],
        cwd=clone,
        env=os.environ | cold | {"PYTHONUTF8": "1"},
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as tour:
        for line in tour.stdout:
            for start, stage in _STAGES.items():
                if line.startswith(start):
                    began.setdefault(stage, time.monotonic())
    ends = [*list(began.values())[1:], time.monotonic()]
    seconds = {stage: end - began[stage] for stage, end in zip(began, ends, strict=True)}
    changes = subprocess.check_output(["git", "status", "--porcelain"], cwd=clone)
    return seconds, not (tour.returncode or changes)


def main() -> bool:
    _download()
    with real_model(SMALL.setting), tempfile.TemporaryDirectory() as folder:
        seconds, has_passed = _time_the_tour(Path(folder))
    for stage, taken in seconds.items():
        print(f"{stage}: {taken:.0f} s")
    figure = "yes" if has_passed else "no"
    verdict("The tour passes, and changes no file of the clone", figure, "yes", has_passed)
    total = sum(seconds.values())
    measure, target = f"All of that, on {os.cpu_count()} cores", f"under {_MOST_SECONDS} s"
    return verdict(measure, f"{total:.0f} s", target, total < _MOST_SECONDS) and has_passed
