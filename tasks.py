"""Each command sets up what it needs in .venv, from a fresh clone with only Python.

tour [NOTEBOOK] [--use-my-provider]   run the tour, or another example, and save it in build/
lab                                   open the tour in JupyterLab
test [PYTEST ARGUMENTS]               the linters and the tests
slow [versions|tests|benchmarks]      what takes longer; all three unless one is named
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BIN = "Scripts" if os.name == "nt" else "bin"
PYTHON = ROOT / ".venv" / BIN / "python"
UV = (PYTHON, "-m", "uv")  # it installs in seconds what takes pip minutes


def run(*command):
    path = os.pathsep.join([str(PYTHON.parent), os.environ.get("PATH", "")])
    done = subprocess.run(
        [str(part) for part in command], cwd=ROOT, env=os.environ | {"PATH": path}
    )
    if done.returncode:
        sys.exit(done.returncode)


def set_up(extras):
    print(f"Installing goalplan-magics[{extras}] in .venv", flush=True)
    if not shutil.which("uv", path=str(PYTHON.parent)):
        venv.create(ROOT / ".venv", with_pip=True, symlinks=os.name != "nt")
        run(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv")
    run(*UV, "pip", "install", "--quiet", "--python", PYTHON, "--editable", f".[{extras}]")


def set_up_tests():
    set_up("test")
    if not (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    ):
        run(PYTHON, "-m", "playwright", "install", "chromium")
    os.environ.setdefault("LLAMA_ARG_THREADS", "1")  # two test processes share the cores


def tour(*arguments):
    set_up(
        "local,headless,examples" if any("explore" in a for a in arguments) else "local,headless"
    )
    run(PYTHON, "examples/run.py", *arguments)


def lab(*arguments):
    set_up("local,lab")
    run(PYTHON, "-m", "jupyterlab", "examples/tour.ipynb", *arguments)


def test(*arguments):
    set_up_tests()
    run(PYTHON, "-m", "ruff", "check")
    run(PYTHON, "-m", "ruff", "format", "--check")
    run(PYTHON, "-m", "mypy")
    run(PYTHON, "-m", "pytest", "-n", "2", "--dist", "loadfile", *arguments)


def versions():
    """The lowest versions that we declare, and the Python that GOALPLAN_NEWEST_PYTHON names."""
    newest = os.environ.get("GOALPLAN_NEWEST_PYTHON", "3.15")
    for name, python, resolution in (
        ("lowest", "3.11", "lowest-direct"),
        ("newest", newest, "highest"),
    ):
        folder = ROOT / f".venv-{name}"
        install = (*UV, "pip", "install", "--quiet", "--python", folder)
        run(*UV, "venv", "--quiet", "--clear", "--seed", "--python", python, folder)
        # notebook is named here, or its newest version would pull JupyterLab up with it.
        run(*install, "--resolution", resolution, "-e", ".[local,headless,lab]", "notebook>=7.4")
        run(*install, "--editable", ".[test]")  # adds the test tools, and upgrades nothing
        run(folder / BIN / "python", "-m", "pytest", "-n", "2", "--dist", "loadfile")


def set_up_servers():
    """Each apart from the others: beside llama.cpp's libraries, Ollama crashes."""
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    for name, package in (("llama-server", "llama.cpp"), ("ollama", "ollama=*=cpu*")):
        folder = ROOT / f".venv-{name}"
        # With no installer, the tests that need the program fail, and say how to get it.
        if conda and not (shutil.which(name, path=folder / "bin") or shutil.which(name)):
            print(f"Installing {name} in {folder.name}", flush=True)
            run(
                conda,
                "create",
                "-qy",
                "-p",
                folder,
                "--override-channels",
                "-c",
                "conda-forge",
                package,
            )
    folder = ROOT / ".venv-litellm"
    if not shutil.which("litellm", path=folder / BIN):
        print(f"Installing litellm in {folder.name}", flush=True)
        run(*UV, "venv", "--quiet", "--clear", "--python", PYTHON, folder)
        run(*UV, "pip", "install", "--quiet", "--python", folder, "litellm[proxy]")


def slow(*parts):
    set_up_tests()
    if "tests" in parts or not parts:
        set_up_servers()
        run(PYTHON, "-m", "pytest", "-m", "slow", "-n", "2")
    if "versions" in parts or not parts:
        versions()
    if "benchmarks" in parts or not parts:
        del os.environ["LLAMA_ARG_THREADS"]
        run(PYTHON, "-m", "benchmarks")


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036  (this script is what an older Python meets first)
        sys.exit("goalplan-magics needs Python 3.11 or later.")
    # uv compiles nothing, and every kernel would otherwise compile its libraries anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    commands = {command.__name__: command for command in (tour, lab, test, slow)}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(f"Usage: python tasks.py COMMAND\n{__doc__}")
    commands[sys.argv[1]](*sys.argv[2:])
