"""JupyterHub with the lines of docs/teaching.md, two students, and the real tiny model."""

import os
import re
import secrets
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from support.lab import LabPage
from support.programs import free_port, running
from support.server import wait_until

from goalplan_magics.models.local.files import obtain

pytestmark = pytest.mark.slow

LOAD = "%load_ext goalplan_magics"
KEY, PASSWORD = secrets.token_hex(12), secrets.token_hex(12)
GP = "__import__('goalplan_magics')"
# What every hub has of its own: addresses, a way to log in, and a way to start a user's server.
OWN_LINES = """
c.JupyterHub.bind_url = "http://127.0.0.1:{ports[0]}"
c.JupyterHub.hub_bind_url = "http://127.0.0.1:{ports[1]}"
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{ports[2]}"
c.ConfigurableHTTPProxy.command = [{proxy!r}]
c.JupyterHub.authenticator_class = "shared-password"
c.SharedPasswordAuthenticator.user_password = {password!r}
c.Authenticator.allow_all = True
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = os.path.abspath("home/{{username}}")
c.Spawner.http_timeout = 180
c.Spawner.args = [
    "--allow-root",
    "--LabApp.expose_app_in_browser=True",
    "--LabApp.extension_manager=readonly",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
]
c.JupyterHub.services[0]["environment"]["LLAMA_ARG_THREADS"] = "1"
"""


@pytest.fixture
def hub(installed, pytestconfig, model_home, tmp_path):
    program = installed(".venv-places/bin", "jupyterhub")
    proxy = installed(".venv-places/proxy/node_modules/.bin", "configurable-http-proxy")
    manual = (pytestconfig.rootpath / "docs" / "teaching.md").read_text(encoding="utf-8")
    written = re.search(r"```python\n(# jupyterhub_config.py\n.*?)```", manual, re.DOTALL)[1]
    ports = [free_port() for _ in range(4)]
    assert written.count("8080") == 1
    own = OWN_LINES.format(ports=ports, proxy=proxy, password=PASSWORD)
    (tmp_path / "jupyterhub_config.py").write_text(written.replace("8080", str(ports[3])) + own)
    (tmp_path / "class-model").mkdir()
    models = obtain("local:tiny", model_home, print).path.parent
    (tmp_path / "class-model" / "models").symlink_to(models)  # as after the first start

    url, path = f"http://127.0.0.1:{ports[0]}", [str(Path(program).parent), os.environ["PATH"]]
    env = {"GOALPLAN_CLASS_KEY": KEY, "PATH": os.pathsep.join(path)}
    with running([program], tmp_path, f"{url}/hub/api", env):
        wait_until(lambda: "Serving" in (tmp_path / "jupyterhub.log").read_text(), 180)
        yield url


def log_in(browser, url, name, home):
    context = browser.new_context(viewport={"width": 1100, "height": 1400})
    page = context.new_page()
    page.goto(f"{url}/hub/login?next=/hub/spawn")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(f"{url}/user/{name}/lab**", timeout=180_000)
    theirs = SimpleNamespace(url=f"{url}/user/{name}", token="", root=home / name)
    return LabPage(SimpleNamespace(new_page=lambda **_: page), theirs)


def test_two_students_share_the_model_and_nothing_else(hub, browser, tmp_path):
    tasks = {"student-1": "count the apples", "student-2": "sort the pears"}
    labs = {name: log_in(browser, hub, name, tmp_path / "home") for name in tasks}
    for name, lab in labs.items():
        lab.open(f"{LOAD}\nx = 1", f"%plan {tasks[name]}", "%plan in two steps", "")
        lab.run(0)
    for index in (1, 2):
        for lab in labs.values():
            lab.start(index)
        for lab in labs.values():
            expect(lab.button(index, "Approve")).to_be_visible(timeout=300_000)
            lab.wait_for(index)

    for name, lab in labs.items():
        expect(lab.output(1)).to_contain_text("Using SmolLM2-135M-Instruct")
        assert "# goalplan: kept" in lab.sources()[2]
        second = f"{GP}.ledger().rows()[1]"
        assert lab.printed(f"{second}['cached_tokens'] > 0, {second}['missed_tokens']") == "True 0"
        (journal,) = (lab.server.root / ".goalplan" / "journals").glob("*.jsonl")
        said = journal.read_text()
        assert [other for other, task in tasks.items() if task in said] == [name]
        # Not `save`: jupyter-collaboration is installed here, and saves by itself.
        notebook = lab.page.evaluate("jupyterapp.shell.currentWidget.model.toString()")
        assert "Using SmolLM2" in notebook
        assert KEY not in said + notebook

    # A moved notebook is still guarded, and Approve reaches the model.
    (lab.server.root / "week-1").mkdir()
    lab.set_source(3, "%goalplan export week-1/moved.ipynb --force")
    lab.page.evaluate(
        "from => jupyterapp.serviceManager.contents.rename(from, 'week-1/moved.ipynb')",
        lab.path.name,
    )
    lab.run(3)
    expect(lab.output(3)).to_contain_text("is this notebook")
    lab.button(2, "Approve").click()
    expect(lab.button(3, "Allow")).to_be_visible(timeout=300_000)
