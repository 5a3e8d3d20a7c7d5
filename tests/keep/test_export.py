"""`%goalplan export`, from a real kernel to a notebook that runs without this package."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import nbformat
import pytest
from support.replies import code, say

from goalplan_magics.keep.export import Unlinker

PLAN = """\
1. Total the prices, from $5 to $10.
2. Plot them.

Done when:
```python
assert total == 6
```"""


@pytest.fixture
def fresh(new_kernel):
    kernel = new_kernel()
    kernel.ok("%load_ext goalplan_magics")
    return kernel


def sources(path, kind="code"):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    return [cell.source for cell in notebook.cells if cell.cell_type == kind]


def python_without_this_package(folder):
    """A new environment that holds every package of this one but ours."""
    venv.create(folder, symlinks=True)
    places = {"base": str(folder), "platbase": str(folder)}
    packages = Path(sysconfig.get_path("purelib", "venv", places))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "goalplan" not in entry.name:
            (packages / entry.name).symlink_to(entry)
    return Path(sysconfig.get_path("scripts", "venv", places), "python")


@pytest.mark.slow
def test_the_export_passes_where_this_package_is_not_installed(new_kernel, server, tmp_path):
    kernel, plot = new_kernel(), "# step 2\nimport matplotlib.pyplot as plt\nplt.plot(prices);"
    kernel.ok("prices = [1, 2]")
    kernel.ok("%load_ext goalplan_magics\nif True:\n    %config GoalPlan.turns = 3\nrate = 1")
    kernel.ok("import goalplan_magics as gp\nscope = gp.current_scope()")
    kernel.fails("prices.nothing")
    server.script(say(PLAN), code("# step 1\nsum(price)"), code("total = sum(prices)"), code(plot))
    server.script(say("Done."))
    kernel.ok("%plan add them up")
    kernel.ok("prices.append(3)\n%go --yes\nprint(total)")
    kernel.ok("print(scope)")
    report = kernel.ok("%goalplan export out.ipynb --verify").text

    assert "4 cells of yours, 2 of the agent's and 1 check" in report
    assert "Left out: 1 failed try, 1 failed cell of yours, 2 statements that use" in report
    assert "Verified" in report
    assert sources(tmp_path / "out.ipynb") == [
        "prices = [1, 2]",
        "if True:\n    pass\nrate = 1",
        "prices.append(3)",
        "total = sum(prices)",
        plot,
        "print(total)",
        "assert total == 6",
    ]
    headings = [text.splitlines()[0][:23] for text in sources(tmp_path / "out.ipynb", "markdown")]
    assert headings == [
        "## add them up",
        "### Step 1. Total the p",
        "### Step 2. Plot them.",
        "*The model's answer, wr",
        "### Checks: add them up",
    ]

    python = python_without_this_package(tmp_path / "bare")
    script = (
        "import importlib.util, nbclient, nbformat\n"
        "assert not importlib.util.find_spec('goalplan_magics')\n"
        "done = nbclient.execute(nbformat.read('out.ipynb', 4))\n"
        "assert any('image/png' in o.get('data', {}) for c in done.cells "
        "for o in c.get('outputs', []))"
    )
    subprocess.run([python, "-I", "-c", script], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_a_failed_try_that_changed_variables_is_flagged_and_verify_fails(fresh, server, tmp_path):
    torn = "for n in (1, 0): half = 1 // n"
    server.script(code(torn), code("whole = half * 2"), say("Done."))
    fresh.ok("%%goal --yes\nMake whole\nassert whole == 2")
    cell = fresh.fails("%goalplan export --verify out")
    assert "(whole = half * 2) failed with NameError: name 'half'" in cell.error
    flag = sources(tmp_path / "out.ipynb", "markdown")[1]
    assert "This stopped part-way and is not run again, so values may differ:" in flag
    assert torn in flag


def test_checks_undone_runs_and_secrets(fresh, server, tmp_path):
    key = "sk-" + "a1" * 16
    server.script(*[r for n in (1, 2, 3, 4) for r in (code(f"y = {n}"), say("Done."))])
    fresh.ok("%%goal --yes\nOne\nassert y == 1")
    fresh.ok("%%goal --yes\nTwo\nassert y == 2")
    fresh.ok("%goalplan undo")
    fresh.ok("%reload_ext goalplan_magics")
    fresh.ok("%%goal --yes --turns 1 --keep-going\nThree\nassert y > 2\nassert y == 0")
    fresh.ok(f"key = {key!r}")
    report = fresh.ok("%goalplan export out.ipynb").text
    assert "Left out: 1 undone run." in report
    assert "A secret is replaced by [secret] in 1 cell" in report
    assert sources(tmp_path / "out.ipynb") == [
        "y = 1",
        "assert y == 1",  # not at the end, where it no longer holds
        "y = 3",
        "key = '[secret]'",
        "assert y > 2",
    ]
    assert "assert y == 0" in sources(tmp_path / "out.ipynb", "markdown")[-1]


def test_paths_as_people_type_them(new_kernel, tmp_path):
    kernel = new_kernel(JPY_SESSION_NAME=str(tmp_path / "open.ipynb"))
    kernel.ok("%load_ext goalplan_magics")
    assert "nothing to export" in kernel.fails("%goalplan export a.ipynb").error
    kernel.ok("x = 1")
    (tmp_path / "my work.ipynb").write_text("mine")
    for line, message in {
        "": "Say where",
        "my work.ipynb": "exists. Add --force",
        "a.ipynb --froce": "Did you mean --force?",
        "a.py": "Use a.ipynb",
        "missing/a.ipynb": "There is no folder missing",
        "kernels": "is a folder",
        "open.ipynb --force": "is this notebook",
        "n" * 300: "Cannot write",
    }.items():
        assert message in kernel.fails(f"%goalplan export {line}").error
    assert (tmp_path / "my work.ipynb").read_text() == "mine"
    kernel.ok('%goalplan export "my work.ipynb" --force')
    assert sources(tmp_path / "my work.ipynb") == ["x = 1"]
    assert [path.name for path in tmp_path.glob("*ipynb*")] == ["my work.ipynb"]


@pytest.mark.slow
def test_an_interrupt_ends_verify_and_its_kernel(fresh, tmp_path):
    import psutil
    from support.server import wait_until

    mark = tmp_path / "pid"
    fresh.ok(
        f"import os, time\nif os.getpid() != {fresh.pid}:\n"
        "    open('pid', 'w').write(str(os.getpid())); time.sleep(300)"
    )
    cell = fresh.start("%goalplan export out --verify")
    wait_until(lambda: mark.exists() and mark.read_text(), 120)
    verifier = psutil.Process(int(mark.read_text()))
    fresh.interrupt()
    assert fresh.finish(cell).error == "Stopped."
    wait_until(lambda: not verifier.is_running() or verifier.status() == "zombie", 60)


@pytest.mark.parametrize(
    ("cell", "left"),
    [
        ("%%goal\nDo it", ""),
        ("%plan what's this?", ""),
        ("%plan?", ""),
        ("# ask\n%go --yes", ""),
        ("%pip install goalplan-magics", ""),
        ("x = 1\n%goalplan\n%time y = 2", "x = 1\n%time y = 2"),
        ("text = '''\n%go\n'''", "text = '''\n%go\n'''"),
        ("import os, goalplan_magics", "import os"),
        ("import goalplan_magics as gp; x = 1", "x = 1"),
        ("from goalplan_magics import ledger\nr = ledger()\n%time 1\nprint(r)", "%time 1"),
        ("from goalplan_magics import Goal\nGoal = 1\nprint(Goal)", "Goal = 1\nprint(Goal)"),
        ("get_ipython().run_line_magic('go', '')\nx = 1", "x = 1"),
        ("%%time\nx = 1", "%%time\nx = 1"),
        ("%gold", "%gold"),
        ("x = (", ""),
    ],
)
def test_our_magics_and_imports_are_taken_out(cell, left):
    assert Unlinker()(cell) == left


# `goalplan export`, from a saved notebook.

FIXTURE = Path(__file__).parents[1] / "fixtures" / "kept-format-1.ipynb"
VALUES = "order, total, doubled, text, gp.get_pending_plan(gp.current_scope())"
EXPECTED = (["go", "paused", "user", "resumed"], 6, 12, "\n# goalplan: answer\n")


def export(*arguments):
    command = [sys.executable, "-m", "goalplan_magics", "export", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_file_is_exported_as_plain_cells(sheet, tmp_path):
    notebook = nbformat.read(FIXTURE, 4)
    notebook.cells[1].metadata.tags = ["parameters"]
    notebook.cells += map(nbformat.v4.new_code_cell, ["%%goal\nNever ran", "# x = ("])
    nbformat.write(notebook, tmp_path / "in.ipynb")
    done = export(tmp_path / "in.ipynb", tmp_path / "out.ipynb")
    assert f"no work is kept in cell {len(notebook.cells) - 1}" in done.stdout

    plain = nbformat.read(tmp_path / "out.ipynb", 4)
    nbformat.validate(plain)
    assert plain.cells[0].metadata.tags == ["parameters"]
    words = "\n".join(cell.source for cell in plain.cells if cell.cell_type == "markdown")
    for said in ("## add them up", "### Step 1. Total", "The total is 6.", "Never ran"):
        assert words.count(said) == 1
    for cell in plain.cells:
        if cell.cell_type == "code":
            assert not cell.source.startswith("%")
            sheet.ok(cell.source)
    assert sheet.kernel.value(VALUES)[:-1] == EXPECTED


@pytest.mark.parametrize(
    ("content", "target", "words"),
    [
        (None, "out.ipynb", "Cannot read"),
        ("[1]", "out.ipynb", "is not a notebook"),
        ("{}", "out.ipynb", "is not a notebook"),
        (FIXTURE.read_text("utf-8").replace("plan: answer", "plan: a"), "out.ipynb", "Cell 4 of"),
        (FIXTURE.read_text("utf-8"), "in.ipynb", "Choose another name"),
        (FIXTURE.read_text("utf-8"), "taken.ipynb", "Add --force"),
    ],
    ids=["missing", "a list", "empty", "damaged", "itself", "taken"],
)
def test_what_cannot_be_exported_is_refused_in_a_line_or_two(tmp_path, content, target, words):
    (tmp_path / "taken.ipynb").write_text("mine")
    if content:
        (tmp_path / "in.ipynb").write_text(content, encoding="utf-8")
    done = export(tmp_path / "in.ipynb", tmp_path / target)
    assert (done.returncode, words in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert not (tmp_path / "out.ipynb").exists()
