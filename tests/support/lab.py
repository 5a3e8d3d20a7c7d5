"""Real JupyterLab, in real Chromium."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat
from playwright.sync_api import expect

from support.kernel import TRANSPORT
from support.server import wait_until

expect.set_options(timeout=60_000)
_NOTEBOOK = "jupyterapp.shell.currentWidget.model.sharedModel"
_NUMBERED = re.compile(r"\[\d+\]")


def launch_chromium(playwright):
    """A Chromium on PATH or in CHROMIUM, else the one that `playwright install` fetched."""
    found = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    )
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    return playwright.chromium.launch(executable_path=found, args=flags)


class JupyterServer:
    def __init__(self, folder, env=None, python=sys.executable, labextension=False):
        self.root = Path(folder, "notebooks")
        self.root.mkdir(exist_ok=True)
        self.token = secrets.token_hex(16)
        self._runtime = tempfile.TemporaryDirectory()  # a socket's path has to be short
        own = {f"JUPYTER_{n}_DIR": str(Path(folder, n.lower())) for n in ("CONFIG", "DATA")}
        own["JUPYTER_RUNTIME_DIR"] = self._runtime.name
        self.data_dir = Path(own["JUPYTER_DATA_DIR"])
        self.settings_dir = Path(own["JUPYTER_CONFIG_DIR"], "lab", "user-settings")
        self.set("apputils-extension/notification", fetchNews="false", checkForUpdates=False)
        page_config = Path(own["JUPYTER_CONFIG_DIR"], "labconfig", "page_config.json")
        page_config.parent.mkdir(exist_ok=True)
        disabled = {} if labextension else {"goalplan-magics": True}
        page_config.write_text(json.dumps({"disabledExtensions": disabled}))
        options = [
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            "--port=0",
            f"--KernelManager.transport={TRANSPORT}",
            f"--IdentityProvider.token={self.token}",
            f"--ServerApp.root_dir={self.root}",
            "--LabApp.expose_app_in_browser=True",
            "--JupyterNotebookApp.expose_app_in_browser=True",
            "--LabApp.extension_manager=readonly",
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        ]
        with Path(folder, "server.log").open("w") as log:
            self._process = subprocess.Popen(
                [str(python), "-m", "jupyterlab", *options],
                env=os.environ | own | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        info = Path(own["JUPYTER_RUNTIME_DIR"], f"jpserver-{self._process.pid}.json")
        wait_until(lambda: info.exists() and info.read_text().endswith("}"), 120)
        self.url = f"http://127.0.0.1:{json.loads(info.read_text())['port']}"

    def set(self, plugin, **settings):
        path = self.settings_dir / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.terminate()
        self._process.wait(60)
        self._runtime.cleanup()


class LabPage:
    """One browser tab. Notebooks open in it one after another, as loading Lab is the slow part."""

    def __init__(self, browser, server, height=1400):
        self.server = server
        self.page = browser.new_page(viewport={"width": 1100, "height": height})
        self.page.set_default_timeout(60_000)
        self.errors = []  # those of the browser's console, and those that no script caught
        self.page.on("console", self._note_error)
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.goto(f"{server.url}/lab/workspaces/{secrets.token_hex(4)}?token={server.token}")
        self.wait_for_app()

    def _note_error(self, message):
        if message.type == "error":
            self.errors.append(message.text)

    def wait_for_app(self):
        self.page.wait_for_function("window.jupyterapp")
        self.page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        # Only now does the file browser open the address's file, which would take the focus.
        expect(self.page.locator(".jp-FileBrowser.jp-mod-restoring")).to_have_count(0)

    def reload(self):
        self.page.reload()
        self.wait_for_app()
        self.command("docmanager:open", path=self.path.name)
        self.wait_for_kernel(busy=True)

    def command(self, name, **arguments):
        """Not awaited: running a cell resolves only when the cell ends."""
        script = "([name, args]) => { void jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def open(self, *sources, kernel="python3"):
        name = f"{secrets.token_hex(4)}.ipynb"
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        metadata = {"kernelspec": {"name": kernel, "display_name": kernel, "language": "python"}}
        nbformat.write(
            nbformat.v4.new_notebook(cells=cells, metadata=metadata), self.server.root / name
        )
        self.open_file(name)

    def open_file(self, name):
        self.path = self.server.root / name
        self.command("docmanager:open", path=name)
        self.wait_for_kernel()

    def wait_for_kernel(self, *, busy=False):
        self.page.wait_for_function(
            """([name, busy]) => {
                const panel = jupyterapp.shell.currentWidget
                const kernel = panel?.context?.path === name && panel.sessionContext.session?.kernel
                // Until it is revealed, its cells may be missing, and it will yet take the focus.
                return kernel && panel.isRevealed && (kernel.status === 'idle' || busy)
            }""",
            arg=[self.path.name, busy],
        )

    def close_notebooks(self):
        self.page.evaluate(
            """async () => {
                for (const panel of [...jupyterapp.shell.widgets('main')]) {
                    if (panel.sessionContext) {
                        await panel.sessionContext.shutdown()
                        panel.dispose()
                    }
                }
            }"""
        )

    def finish(self):
        """End a test: close its notebooks, and require that every widget could be drawn."""
        errors, self.errors = self.errors, []
        self.close_notebooks()
        assert [error for error in errors if "child view" in error] == []

    def shown(self):
        """The text of the open notebooks, and the errors so far, for a failed test's report."""
        return "\n".join([*self.page.locator(".jp-Notebook").all_inner_texts(), *self.errors])

    def notebook(self):
        """The one in sight. JupyterLab 4.7 hides only a tab's content: its panel is `:visible`."""
        return self.page.locator(".jp-Notebook:visible")

    def cell(self, index):
        return self.notebook().locator(".jp-Cell").nth(index)

    def sources(self):
        return self.page.evaluate(
            "jupyterapp.shell.currentWidget.model.sharedModel.cells.map(cell => cell.source)"
        )

    def set_source(self, index, source):
        self.page.evaluate(
            """([index, source]) => {
                jupyterapp.shell.currentWidget.model.sharedModel.cells[index].source = source
            }""",
            [index, source],
        )

    def output(self, index):
        return self.cell(index).locator(".jp-Cell-outputArea")

    def button(self, index, name):
        return self.output(index).get_by_role("button", name=name, exact=True)

    def select(self, index, then=None):
        """A command `then` is given at once, as the focus has not moved as it does on a click."""
        self.page.evaluate(
            """([index, then]) => {
                const notebook = jupyterapp.shell.currentWidget.content
                notebook.deselectAll()  // as a click does, or a selected cell would run too
                notebook.activeCellIndex = index
                if (then) void jupyterapp.commands.execute(then)
            }""",
            [index, then],
        )

    def edit(self, index, *commands):
        """Give that cell commands such as `cut-cell`, each when the last has ended."""
        self.select(index)
        for name in commands:
            self.page.evaluate(f"{_NOTEBOOK}.undoManager.stopCapturing()")  # as a pause does
            self.page.evaluate(
                "name => jupyterapp.commands.execute(name).then(() => {})", f"notebook:{name}"
            )

    def add(self, index, source):
        """Type into a new cell at that index."""
        self.edit(index - 1, "insert-cell-below")
        self.set_source(index, source)

    def start(self, index):
        self.select(index, then="notebook:run-cell")

    def queue(self, *indexes):
        """For cells that do not end by themselves. A click just after `start` could come first."""
        for index in indexes:
            self.start(index)
            expect(self.cell(index).locator(".jp-InputPrompt")).to_contain_text("[*]")

    def wait_for(self, index):
        expect(self.cell(index).locator(".jp-InputPrompt")).to_have_text(_NUMBERED)

    def run(self, *indexes):
        for index in indexes:
            self.start(index)
            self.wait_for(index)

    def printed(self, expression):
        """Ask the notebook's kernel, with no cell."""
        return self.page.evaluate(
            """async code => {
                const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel
                const future = kernel.requestExecute({code, store_history: false})
                let text = ''
                future.onIOPub = ({content}) => { text += content.text ?? content.ename ?? '' }
                await future.done
                return text.trim()
            }""",
            f"print({expression})",
        )

    def save(self):
        """A dialog can hold a save up for ever, and `evaluate` has no time limit of its own."""
        problem = self.page.evaluate(
            """() => new Promise((resolve, reject) => {
                jupyterapp.shell.currentWidget.context.save().then(() => resolve(''), reject)
                const dialog = () => document.querySelector('.jp-Dialog')?.innerText
                setTimeout(() => resolve(`Not saved. Open dialog: ${dialog()}`), 60000)
            })"""
        )
        assert not problem, problem
        return nbformat.read(self.path, 4)

    def use_theme(self, name):
        if self.page.locator(f"body[data-jp-theme-name='JupyterLab {name}']").count():
            return
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        expect(self.page.locator("body")).to_have_attribute(
            "data-jp-theme-name", f"JupyterLab {name}"
        )
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)
