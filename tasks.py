"""Each command sets up what it needs in .venv, from a fresh clone with only Python.

tour [NOTEBOOK] [--use-my-provider]   run the tour, or another example, and save it in build/;
                                      --update also saves its outputs in the example itself
lab                                   open the tour in JupyterLab
test [PYTEST ARGUMENTS]               the linters and the tests
slow [PART ...]                       what takes longer: benchmarks, tests, places and versions,
                                      agents (the part of tests that has the real agents),
                                      or one row of versions: colab, oldest-lab or newest.
                                      GOALPLAN_NEWEST_PYTHON names the Python for the last
"""

import os
import shutil
import subprocess
import sys
import time
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BIN = "Scripts" if os.name == "nt" else "bin"
PYTHON = ROOT / ".venv" / BIN / "python"
UV = (PYTHON, "-m", "uv")  # it installs in seconds what takes pip minutes
# Three workers fill two cores, as each often waits for its kernel. xdist would leave the files
# with the fewest tests to the end, and those are the slowest.
QUICK_TESTS = ("-m", "pytest", "-n", "3", "--dist", "loadgroup", "--no-loadscope-reorder")


def start(*command):
    path = os.pathsep.join([str(PYTHON.parent), os.environ.get("PATH", "")])
    return subprocess.Popen(list(map(str, command)), cwd=ROOT, env=os.environ | {"PATH": path})


def run(*command):
    with start(*command) as process:
        process.wait()
    if process.returncode:
        sys.exit(process.returncode)


def set_up(extras):
    print(f"Installing goalplan-magics[{extras}] in .venv", flush=True)
    if not shutil.which("uv", path=str(PYTHON.parent)):
        venv.create(ROOT / ".venv", with_pip=True, symlinks=os.name != "nt")
        run(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv")
    run(*UV, "pip", "install", "--quiet", "--python", PYTHON, "--editable", f".[{extras}]")


def set_up_tests():
    set_up("test")
    # jsonschema imports this if it can, to check a format that Jupyter never uses. It builds a
    # parser for two seconds in every process that reads a notebook.
    run(*UV, "pip", "uninstall", "--quiet", "--python", PYTHON, "rfc3987-syntax")
    if not (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    ):
        run(PYTHON, "-m", "playwright", "install", "chromium")
    os.environ.setdefault("LLAMA_ARG_THREADS", "1")  # the test processes share the cores


def tour(*arguments):
    set_up("local,examples")
    run(PYTHON, "examples/run.py", *arguments)


def lab(*arguments):
    set_up("local,lab,examples")
    run(PYTHON, "-m", "jupyterlab", "examples/tour.ipynb", *arguments)


def test(*arguments):
    set_up_tests()
    run(PYTHON, "-m", "ruff", "check")
    run(PYTHON, "-m", "ruff", "format", "--check")
    with start(PYTHON, "-m", "mypy") as mypy:  # beside the tests, or a core would stand idle
        run(PYTHON, *QUICK_TESTS, *arguments)
    if mypy.returncode:
        sys.exit("The tests passed, but mypy failed. Its errors are above.")


def from_conda_forge(folder, package):
    """False where there is no installer."""
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda:
        print(f"Installing {package} in {folder.name}", flush=True)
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
    return bool(conda)


def find_python(version):
    """One that is installed, else conda-forge's, else one that uv fetches."""
    folder = ROOT / f".venv-python{version}"
    found = subprocess.run([*UV, "python", "find", "--system", version], capture_output=True)
    if not found.returncode:
        return found.stdout.decode().strip()
    if folder.exists() or from_conda_forge(folder, f"python={version}"):
        return folder
    if subprocess.run([*UV, "python", "install", "--no-bin", version]).returncode:
        sys.exit(
            f"Python {version} is missing. Install it with:\n"
            f"micromamba create -p ./{folder.name} -c conda-forge python={version}"
        )
    return version


def environment(name, python, *installs):
    """A new .venv-NAME, with one `pip install` for each list of arguments. Returns its Python."""
    folder = ROOT / f".venv-{name}"
    print(f"Installing in {folder.name}", flush=True)
    run(*UV, "venv", "--quiet", "--clear", "--seed", "--python", python, folder)
    for arguments in installs:
        run(*UV, "pip", "install", "--quiet", "--python", folder, *arguments)
    return folder / BIN / "python"


def set_up_colab():
    pins = ROOT / "tests" / "places" / "colab.txt"
    return environment("colab", find_python("3.13"), ["-r", pins, "-e", ".[test-tools]"])


def colab():
    """The lowest row. Colab has no JupyterLab, and `places` tries the Notebook that it has."""
    needs_lab = ("--ignore=tests/browser", "--ignore=tests/labextension")
    run(set_up_colab(), *QUICK_TESTS, *needs_lab)


def oldest_lab():
    """The oldest Python and JupyterLab, with the lowest versions that we declare beside them."""
    # notebook is named here, or its newest version would pull JupyterLab up with it.
    lowest = ["--resolution=lowest-direct", "-e", ".[local,lab]", "notebook>=7.4"]
    tools = ["-e", ".[test]", "pyarrow<24"]  # which upgrades nothing, and works with NumPy 1
    run(environment("oldest-lab", find_python("3.11"), lowest, tools), *QUICK_TESTS)


def newest():
    python = os.environ.get("GOALPLAN_NEWEST_PYTHON") or find_python("3.15")
    run(environment("newest", python, ["-e", ".[test]"]), *QUICK_TESTS)


def places():
    """Apart from .venv, where jupyter-collaboration would change every test of JupyterLab."""
    set_up_colab()
    environment("places", PYTHON, ["-e", ".[lab,local]", "jupyter-collaboration", "jupyterhub"])
    if npm := shutil.which("npm"):  # else the hub's test fails, and says how to get it
        options = ("--silent", "--no-audit", "--ignore-scripts", "--prefix", ".venv-places/proxy")
        run(npm, "install", *options, "configurable-http-proxy")
    # Later versions send a command that Firefox ESR 153 lacks, and then open no page.
    python = environment("firefox", PYTHON, ["-e", ".[test]", "playwright<1.65"])
    run(python, "-m", "pytest", "-m", "slow", "tests/places")


def set_up_servers():
    """Each apart from the others: beside llama.cpp's libraries, Ollama crashes."""
    for name, package in (("llama-server", "llama.cpp"), ("ollama", "ollama=*=cpu*")):
        folder = ROOT / f".venv-{name}"
        # With no installer, the tests that need the program fail, and say how to get it.
        if not (shutil.which(name, path=folder / "bin") or shutil.which(name)):
            from_conda_forge(folder, package)
    places = [ROOT / ".venv-postgres" / "bin", *Path("/usr/lib/postgresql").glob("*/bin")]
    if not (shutil.which("initdb") or any((place / "initdb").exists() for place in places)):
        from_conda_forge(ROOT / ".venv-postgres", "postgresql")
    if not shutil.which("litellm", path=ROOT / ".venv-litellm" / BIN):
        environment("litellm", PYTHON, ["litellm[proxy]"])


def set_up_agents():
    """The versions that the manual says were tried. Claude Code's adapter needs Node 22."""
    folder = ROOT / ".venv-agents"
    if (folder / "bin" / "opencode").exists():
        return
    if not (folder.exists() or from_conda_forge(folder, "nodejs=22")):
        return  # their tests then fail, and say how to get them
    packages = (
        "@agentclientprotocol/claude-agent-acp@0.117.1",
        "@agentclientprotocol/codex-acp@2.14.1",
        "opencode-ai@1.19.5",
    )
    path = os.pathsep.join([str(folder / "bin"), os.environ.get("PATH", "")])
    options = ("--silent", "--no-audit", "--global", "--prefix", folder)
    run("env", f"PATH={path}", "npm", "install", *options, *packages)


def agents():
    set_up_agents()
    run(PYTHON, "-m", "pytest", "-m", "slow", "tests/outside")


def slow_tests():
    set_up_servers()
    set_up_agents()
    workers = ("-n", "3", "--dist", "worksteal")  # or one is left with all the real servers
    run(PYTHON, "-m", "pytest", "-m", "slow", *workers, "--ignore=tests/places")


def benchmarks():
    set_up_agents()
    run("env", "-u", "LLAMA_ARG_THREADS", PYTHON, "-m", "benchmarks")


def slow(*parts):
    rows = {"colab": colab, "oldest-lab": oldest_lab, "newest": newest}
    steps = {"benchmarks": benchmarks, "tests": slow_tests, "places": places, **rows}
    chosen = {*(parts or steps), *(rows if "versions" in parts else ())} - {"versions"}
    steps["agents"] = agents  # only when it is named, as `tests` includes it
    if not chosen <= steps.keys():
        sys.exit(f"Usage: python tasks.py COMMAND\n{__doc__}")
    set_up_tests()
    results = {name: timed(step) for name, step in steps.items() if name in chosen}
    for name, (has_passed, minutes) in results.items():
        print(f"{name}: {'passed' if has_passed else 'FAILED'}, in {minutes:.0f} min")
    sys.exit(not all(has_passed for has_passed, _ in results.values()))


def timed(step):
    """Whether it passed, and its minutes. One part's failure must not hide the others' results."""
    began, has_passed = time.monotonic(), True
    try:
        step()
    except SystemExit as failure:
        has_passed = False
        if isinstance(failure.code, str):
            print(failure.code, file=sys.stderr)
    return has_passed, (time.monotonic() - began) / 60


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036  (this script is what an older Python meets first)
        sys.exit("goalplan-magics needs Python 3.11 or later.")
    # uv compiles nothing, and every kernel would otherwise compile its libraries anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    commands = {command.__name__: command for command in (tour, lab, test, slow)}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(f"Usage: python tasks.py COMMAND\n{__doc__}")
    commands[sys.argv[1]](*sys.argv[2:])
