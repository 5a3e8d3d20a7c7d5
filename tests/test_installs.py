"""The package as users get it, each way running the tour on its real model."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_tour_outside_the_checkout(
    source, tmp_path, model_home, server, monkeypatch
):
    venv.create(tmp_path / "env", with_pip=True)
    python = shutil.which(
        "python", path=str(tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin"))
    )
    address = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run(
            [python, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True
        )
        address = next(tmp_path.glob("*.whl")).as_uri()
    # The extras come second, for the package now installed: older pips take none with a file URL.
    for requirement in (address, "goalplan-magics[local,examples]"):
        subprocess.run([python, "-m", "pip", "install", "-q", requirement], check=True)
    for name in ("run.py", "tour.ipynb"):
        shutil.copy(ROOT / "examples" / name, tmp_path)

    monkeypatch.setenv("GOALPLAN_HOME", str(model_home))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-that-must-not-be-used")
    subprocess.run([python, "run.py"], cwd=tmp_path, check=True)  # it checks what the tour shows
    assert "Model requests: 0" in (tmp_path / "build" / "tour-again.ipynb").read_text("utf-8")
    shutil.copytree(ROOT / "examples" / "monthly", tmp_path / "monthly")
    goalplan = shutil.which("goalplan", path=str(Path(python).parent))
    monkeypatch.setenv("PATH", f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}")
    for line in ("run monthly/report.ipynb -o monthly/again.ipynb", "check monthly/again.ipynb"):
        subprocess.run([goalplan, *line.split()], cwd=tmp_path, check=True)
    assert server.seen == []
