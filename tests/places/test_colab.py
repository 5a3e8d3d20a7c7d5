"""Colab's pinned packages, with the classic Notebook that it pins. Colab's own page is closed."""

import json
import secrets
import subprocess
import threading
import tomllib
from pathlib import Path

import nbformat
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from playwright.sync_api import expect
from support.kernel import install_kernelspec
from support.programs import fetch, free_port, running
from support.replies import code, say

LOAD = "%load_ext goalplan_magics"
PINS = {
    canonicalize_name(line.partition("==")[0]): line.partition("==")[2]
    for line in Path(__file__).with_name("colab.txt").read_text().splitlines()
    if "==" in line
}


def test_no_requirement_rules_out_what_colab_has(pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]
    extras = [project["optional-dependencies"][name] for name in ("local", "mcp", "examples")]
    wanted = [Requirement(line) for lines in (project["dependencies"], *extras) for line in lines]
    pinned = [(r, PINS[name]) for r in wanted if (name := canonicalize_name(r.name)) in PINS]
    assert len(pinned) > 10
    assert [str(r) for r, version in pinned if version not in r.specifier] == []


@pytest.fixture(scope="module")
def python(installed):
    return installed(".venv-colab/bin", "python")


@pytest.mark.slow
def test_pip_installs_us_there_and_changes_no_package(python, pytestconfig, tmp_path):
    def pip(environment, *arguments):
        command = [python, "-m", "pip", "--python", environment, *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def versions():
        listed = json.loads(pip(tmp_path, "list", "--format=json"))
        return {canonicalize_name(each["name"]): each["version"] for each in listed}

    subprocess.run([python, "-m", "venv", "--without-pip", tmp_path], check=True)
    pins = Path(__file__).with_name("colab.txt")
    uv = [python, "-m", "uv", "pip", "install", "--quiet", "--python", tmp_path]
    subprocess.run([*uv, "--requirements", pins], check=True)
    before = versions()
    assert PINS.items() <= before.items()
    pip(tmp_path, "install", "--quiet", f"{pytestconfig.rootpath}[local,mcp,examples]")
    after = versions()
    assert "goalplan-magics" in after
    assert before.items() <= after.items()


class ClassicPage:
    def __init__(self, browser, url, token, root):
        self.page = browser.new_page(viewport={"width": 1100, "height": 1400})
        self.page.set_default_timeout(60_000)
        self.page.on("console", lambda m: print(m.text[:300]))
        self._url, self._token, self._root = url, token, root

    def open(self, *sources):
        name = f"{secrets.token_hex(4)}.ipynb"
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        spec = {"name": "python3", "display_name": "python3", "language": "python"}
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": spec})
        nbformat.write(notebook, self._root / name)
        self.page.goto(f"{self._url}/notebooks/{name}?token={self._token}")
        self.page.wait_for_function("window.Jupyter?.notebook?.kernel?.widget_manager")
        self.page.wait_for_function("Jupyter.notebook.kernel.info_reply.status")

    def start(self, *indexes):
        self.page.evaluate("indexes => Jupyter.notebook.execute_cells(indexes)", list(indexes))

    def output(self, index):
        return self.page.locator(".code_cell").nth(index).locator(".output")

    def button(self, index, name):
        return self.output(index).get_by_role("button", name=name, exact=True)

    def source(self, index):
        return self.page.locator(".code_cell").nth(index).locator(".CodeMirror-code")


@pytest.fixture(scope="module")
def notebook_server(python, tmp_path_factory, model_env):
    folder, port, token = tmp_path_factory.mktemp("classic"), free_port(), secrets.token_hex(16)
    install_kernelspec(folder, python=python)
    env = {f"JUPYTER_{name}_DIR": str(folder) for name in ("CONFIG", "DATA", "RUNTIME")}
    command = [python, "-m", "notebook", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += [f"--port={port}", "--port-retries=0", f"--NotebookApp.token={token}"]
    url = f"http://127.0.0.1:{port}"
    with running(command, folder, f"{url}/api", model_env | env):
        assert json.loads(fetch(f"{url}/api"))["version"] == PINS["notebook"]
        yield url, token, folder


@pytest.fixture
def classic(browser, notebook_server, server, tmp_path):
    opened = ClassicPage(browser, *notebook_server)
    yield opened
    opened.page.screenshot(path=tmp_path / "end.png")
    opened.page.close()


@pytest.mark.slow
def test_plan_approve_allow_and_stop_in_notebook_6(classic, server, tmp_path):
    release = threading.Event()
    server.script(say("1. Make the **first** number.\n2. Then the last.", hold=release, chunk=4))
    classic.open(f"{LOAD}\nruns = []", "%plan count", "print(runs)")
    classic.start(0, 1)
    plan = classic.output(1)
    expect(plan.locator("li strong:visible")).to_have_text("first")
    expect(plan).not_to_contain_text("the last")
    release.set()
    expect(plan.locator("li:visible")).to_have_text(["Make the first number.", "Then the last."])
    expect(classic.button(1, "Approve")).to_be_visible()
    classic.page.screenshot(path=tmp_path / "pending.png")

    sleep = "import time; print('asleep', flush=True); time.sleep(600)"
    server.script(
        code("# step 1\nruns.append(1); print('counted', 1)"),
        code(f"# step 2\n{sleep}", text="Step 1: done"),
    )
    classic.button(1, "Approve").dblclick()
    classic.button(1, "Allow").click()
    expect(plan).to_contain_text("counted 1")
    expect(plan).to_contain_text("time.sleep(600)")
    classic.page.screenshot(path=tmp_path / "question.png")
    classic.button(1, "Allow").click()
    expect(plan.get_by_text("asleep", exact=True)).to_be_visible()
    classic.button(1, "Stop").click()
    expect(plan).to_contain_text("The plan is still pending")

    server.script(code("pass", step=2), say("Step 2: done"))
    classic.button(1, "Continue").click()
    classic.button(1, "Allow").click()
    expect(plan.locator(".gp-row .gp-chip:visible")).to_have_text(["done", "done"])
    classic.start(2)
    expect(classic.output(2)).to_have_text("[1]", use_inner_text=True)
    classic.page.screenshot(path=tmp_path / "ran.png")
    server.assert_append_only()


@pytest.mark.slow
def test_edit_untick_go_and_the_kept_part_in_notebook_6(classic, server):
    server.script(say("1. Old."), code("x = 1"), say("Done."))
    classic.open(LOAD, "%plan go", "%go")
    classic.start(0, 1)
    classic.button(1, "Edit").click()
    classic.output(1).locator("textarea").fill("1. Keep this.\n2. Skip this.")
    classic.button(1, "Save").click()
    classic.output(1).locator(".gp-ticked").get_by_role("checkbox").nth(1).click()
    expect(classic.output(1).locator(".gp-skipped:visible")).to_have_text("Skip this.")

    classic.start(2)
    classic.button(2, "Edit").click()
    classic.output(2).locator("textarea").fill("x = 21 * 2; print('x is', x)")
    classic.button(2, "Allow").click()
    expect(classic.source(2)).to_contain_text("x = 21 * 2")
    assert server.seen[1].last.endswith("Do not carry them out:\n2. Skip this.")

    classic.page.evaluate("Jupyter.notebook.clear_all_output()")
    classic.start(2)
    expect(classic.output(2)).to_contain_text("x is 42")
    assert len(server.agent_requests) == 3
