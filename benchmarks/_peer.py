"""The tools that we compare with, each in an environment of its own."""

import os
import subprocess
import sys
import venv
from functools import cache
from pathlib import Path

PEER = "jupyter-ai-magic-commands==0.0.4"


def peer_python() -> str:
    return os.environ.get("PEER_PYTHON") or python_with("peer", PEER, "ipython")


@cache
def python_with(name: str, *packages: str) -> str:
    print(f"Installing {packages[0]} in .venv-{name}", flush=True)
    builder, folder = venv.EnvBuilder(), Path(__file__).parents[1] / f".venv-{name}"
    builder.create(folder)
    python = builder.ensure_directories(folder).env_exec_cmd
    install = ["pip", "install", "--quiet", "--python", python, *packages]
    subprocess.run([sys.executable, "-m", "uv", *install], check=True)
    return python
