"""Terminal IPython, nbclient and papermill."""

import json
import os
import subprocess
import sys

import nbformat
import pexpect
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbconvert import HTMLExporter
from support.kernel import install_kernelspec
from support.replies import code, say

LOAD = "%load_ext goalplan_magics"


@pytest.fixture
def notebook(configured, tmp_path, monkeypatch):
    install_kernelspec(tmp_path, "ours")
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setenv("GOALPLAN_HOME", str(tmp_path / "home"))
    metadata = {"kernelspec": {"name": "ours", "display_name": "ours", "language": "python"}}
    return lambda *sources: nbformat.v4.new_notebook(
        cells=[*map(nbformat.v4.new_code_cell, sources)], metadata=metadata
    )


def test_nbclient_refuses_unasked_code_and_saves_a_readable_notebook(notebook, server, tmp_path):
    server.script(
        code("x = 1"), say("Hm."), code("x = 2"), say("Done."), say("1. Set *y*."), code("y = 1")
    )
    made = notebook(
        LOAD, "%%goal --yes\nassert x == 2", "%plan set y", "%go", "print('not reached')"
    )
    with pytest.raises(CellExecutionError, match="--yes"):
        NotebookClient(made).execute()
    nbformat.validate(made)
    assert "widget-view" not in json.dumps(made)
    assert made.cells[-1].outputs == []
    assert not (tmp_path / "home").exists()
    page = HTMLExporter().from_notebook_node(made)[0]
    for readable in ("Set <em>y</em>", "where x = 1", "/ 1,200 bytes", "<code>%go</code>"):
        assert readable in page


def test_papermill_passes_when_the_agent_recovers_from_an_error(notebook, server, tmp_path):
    server.script(code("1 / 0"), code("x = 2"), say("Done."))
    nbformat.write(notebook(LOAD, "%%goal --yes\nassert x == 2"), tmp_path / "in.ipynb")
    command = [sys.executable, "-m", "papermill", "in.ipynb", "out.ipynb"]
    subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, check=True, timeout=120)
    saved = (tmp_path / "out.ipynb").read_text(encoding="utf-8")
    assert "ZeroDivisionError" in saved
    assert "Goal satisfied" in saved
    assert not (tmp_path / "home").exists()


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_prints_plain_text_and_asks_with_input(configured, server):
    server.script(
        say("1. Set x.\x1b[2J"),
        code("x = 1"),
        say("Done."),
        say("Hm."),
        code("x = 2"),
        say("", silent=True),
    )
    arguments = ["-m", "IPython", "--simple-prompt", "--colors=nocolor", "--ext=goalplan_magics"]
    with pexpect.spawn(sys.executable, arguments, encoding="utf-8", timeout=60) as terminal:

        def enter(line, *expected):
            terminal.sendline(line)
            for words in expected:
                terminal.expect_exact(words)

        terminal.expect_exact("In [1]")
        enter("%plan what's (up?", "1. Set x.\\x1b[2J", "%go runs this plan", "In [2]")
        enter("%go", ">>> x = 1", "[y]es")
        enter("y", "Done.", "In [3]")
        enter("%%goal\nassert x == 2\n\n", "where x = 1", "/ 1,200 bytes", "| Goal:", "[y]es")
        enter("a")
        server.wait_for_requests(6)
        terminal.sendintr()
        terminal.expect_exact("Goal paused. Stopped.")
        enter("print('x is', x)", "x is 2")
    assert server.seen[0].last.endswith("what's (up?")


def test_a_latin_1_terminal_goes_on_past_what_it_cannot_print(configured, server, tmp_path):
    server.script(code("rows = [1, 2]", text="Café 🙂"), say("Done → here."))
    (tmp_path / "script.ipy").write_text(f"{LOAD}\nrows = [1]\n%ask --yes go\n%goalplan cache\n")
    command = [sys.executable, "-m", "IPython", tmp_path / "script.ipy"]
    env = os.environ | {"PYTHONIOENCODING": "latin-1"}
    printed = subprocess.check_output(command, env=env, encoding="latin-1", timeout=120)
    assert "Café ?" in printed
    assert "Done -> here." in printed


def test_a_script_with_no_input_does_not_hang(configured, server, tmp_path):
    server.script(say("1. Go."), code("print('it', 'ran')"))
    (tmp_path / "script.ipy").write_text(f"{LOAD}\n%plan go\n%go\n")
    command = [sys.executable, "-m", "IPython", tmp_path / "script.ipy"]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 1
    assert "--yes" in done.stdout
    assert "it ran" not in done.stdout
