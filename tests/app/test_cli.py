"""`goalplan run` and `goalplan check`."""

import json
import signal
import subprocess
import sys

import nbformat
import psutil
import pytest
from support.formatters import notebook_of
from support.kernel import WIDGET_VIEW, install_kernelspec
from support.replies import code, say
from support.server import wait_until

DRAFT = [
    "%load_ext goalplan_magics\nimport json\norder = json.load(open('order.json'))",
    "%%goal\nTotal it\nassert total > 0",
    "%ask how many are there?",
]
COMMAND = [sys.executable, "-m", "goalplan_magics"]


@pytest.fixture
def goalplan(configured, tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_PATH", str(install_kernelspec(tmp_path).parent))
    monkeypatch.chdir(tmp_path)

    def run(line, status, **order):
        (tmp_path / "order.json").write_text(json.dumps(order))
        done = subprocess.run(
            [*COMMAND, *line.split()], capture_output=True, text=True, timeout=300
        )
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done
        return done.stdout if "--json" in line else done.stdout + done.stderr

    return run


def test_a_notebook_is_drafted_checked_and_mended(goalplan, server, tmp_path):
    nbformat.write(notebook_of(DRAFT), "draft.ipynb")
    server.script(code("total = sum(order['prices'])"), say("Done."))
    server.script(code("print(len(*order.values()))"), say("There are 2."))
    assert "kept in cell 2, 3" in goalplan("run draft.ipynb -o a.ipynb --yes", 0, prices=[1, 2])
    saved, requests = (tmp_path / "a.ipynb").read_bytes(), len(server.seen)

    report = json.loads(goalplan("check a.ipynb draft.ipynb --json", 2, prices=[-1]))
    assert [[(p["cell"], p["kind"], p["checks"]) for p in each["problems"]] for each in report] == [
        [(2, "failed check", ["assert total > 0"]), (3, "out of date", [])],
        [(2, "error", [])],
    ]
    assert "asks none" in report[1]["problems"][0]["message"]
    assert "assert total > 0\n    KeyError: 'prices'" in goalplan("check a.ipynb", 1, costs=[4])
    assert ((tmp_path / "a.ipynb").read_bytes(), len(server.seen)) == (saved, requests)

    server.script(code("total = sum(order['costs'])"), say("Mended."), say("There is 1."))
    goalplan("run a.ipynb -o b.ipynb --repair --refresh --yes", 0, costs=[4])
    assert "1 of 1 notebook passed" in goalplan("check b.ipynb", 0, costs=[4])
    assert "--yes" not in "".join(cell.source for cell in nbformat.read("b.ipynb", 4).cells)


def test_without_yes_no_new_code_runs(goalplan, server, tmp_path):
    nbformat.write(notebook_of(DRAFT), "draft.ipynb")
    server.script(code("open('ran', 'w')"))
    assert "--yes" in goalplan("run draft.ipynb", 2)
    assert not (tmp_path / "ran").exists()


def test_a_file_keeps_its_link_its_mode_its_skipped_cells_and_its_widgets(goalplan, tmp_path):
    linked = "a, b = w.IntSlider(7), w.IntText()\nw.jslink((a, 'value'), (b, 'value'))\nw.HBox([a])"
    printing = "out = w.Output()\ndisplay(out)\nwith out: print('inside')"
    sending = (
        "from ipykernel.comm import Comm\nother = Comm('bokeh', data='a state')\n"
        "for data in ('{\"state\": 1}', [1], 2, {'state': 3, 'text/plain': 4}): other.send(data)"
    )
    sources = ["import ipywidgets as w", linked, printing, sending]
    nbformat.write(notebook_of(sources), real := tmp_path / "real.ipynb")
    real.chmod(0o600)
    (link := tmp_path / "a.ipynb").symlink_to(real)

    def run():
        assert goalplan("run a.ipynb", 0).startswith("Wrote a.ipynb.\n")
        notebook = nbformat.read(real, 4)
        (saved,) = notebook.metadata.widgets.values()
        return notebook, saved["state"]

    first, old = run()
    first.cells[1].metadata.tags = ["skip-execution"]
    nbformat.write(first, real)
    second, new = run()
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)
    assert second.cells[1] == first.cells[1]
    stayed = {new[key].model_name for key in old.keys() & new.keys()}
    assert {"HBoxModel", "IntSliderModel", "LinkModel"} <= stayed
    assert "OutputModel" not in stayed
    shown = new[second.cells[2].outputs[0].data[WIDGET_VIEW]["model_id"]]
    assert shown.state.outputs[0].text == "inside\n"
    goalplan("check a.ipynb", 0)


@pytest.mark.slow
def test_a_reply_is_not_missed_while_an_output_widget_is_answered(goalplan):
    printing = "out = w.Output()\ndisplay(out)\nwith out: print('inside')"
    nbformat.write(notebook_of(["import ipywidgets as w", *[printing] * 150]), "a.ipynb")
    goalplan("run a.ipynb", 0)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("check order.json missing.ipynb", "is not a notebook"),
        ("check a.ipynb --kernel julia", "There is no kernel julia"),
        ("run a.ipynb -o nowhere/b.ipynb", "Cannot write"),
        ("check a.ipynb", "cell 1: error\n    The kernel died"),
    ],
)
def test_what_cannot_run_is_named(goalplan, line, words):
    nbformat.write(notebook_of(["import os; os._exit(1)"]), "a.ipynb")
    assert words in goalplan(line, 2)


@pytest.mark.parametrize(
    "ending", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)]
)
def test_an_interrupt_or_a_kill_leaves_the_file_whole_and_no_kernel(goalplan, tmp_path, ending):
    cell = "import os, time\nopen('pid', 'w').write(str(os.getpid()))\ntime.sleep(600)"
    nbformat.write(notebook_of([cell, "print(1)"]), "a.ipynb")
    before, pid = (tmp_path / "a.ipynb").read_bytes(), tmp_path / "pid"
    with subprocess.Popen(
        [*COMMAND, "run", "a.ipynb"],
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job, and so all that it starts, ignores SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: pid.exists() and pid.read_text())
        kernel = psutil.Process(int(pid.read_text()))
        process.send_signal(ending)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode in (130, -signal.SIGKILL)
    wait_until(lambda: not kernel.is_running() or kernel.status() == psutil.STATUS_ZOMBIE)
    assert (tmp_path / "a.ipynb").read_bytes() == before
