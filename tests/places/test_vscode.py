"""An imitation of VS Code: a real kernel, launched and addressed as its Jupyter extension does.

From kernelProcess.node.ts, kernel.ts and cellExecution.ts in github.com/microsoft/vscode-jupyter.
"""

import secrets

import nbformat
import pytest
from support.kernel import Kernel
from support.replies import code, fail, say

pytestmark = pytest.mark.slow

LOAD = "%load_ext goalplan_magics"
PENDING = "(plan := gp.get_pending_plan(gp.current_scope())) and plan.plan"
GOAL = "%%goal --yes\nSet x\nassert x == 1"
# From its default dark theme.
THEME = {
    "editor-background": "rgb(31, 31, 31)",
    "editor-foreground": "rgb(204, 204, 204)",
    "descriptionForeground": "rgb(157, 157, 157)",
    "panel-border": "rgb(43, 43, 43)",
    "textCodeBlock-background": "rgb(43, 43, 43)",
    "charts-blue": "rgb(55, 148, 255)",
    "charts-green": "rgb(137, 209, 133)",
    "charts-yellow": "rgb(204, 167, 0)",
    "charts-red": "rgb(241, 76, 76)",
    "debugTokenExpression-name": "rgb(197, 134, 192)",
    "debugTokenExpression-string": "rgb(206, 145, 120)",
    "debugTokenExpression-number": "rgb(181, 206, 168)",
}


class VSCodeKernel(Kernel):
    options = ("--f={connection_file}",)

    def __init__(self, notebook, folder, env):
        super().__init__(folder, env, f"v3{secrets.token_hex(20)}")
        self._notebook, self._handle = notebook, 0
        self.client.execute(f"__vsc_ipynb_file__ = {str(notebook)!r}", store_history=False)

    def start(self, source, *, live=False, cell_id=None):
        self._handle += 1
        address = f"vscode-notebook-cell:{self._notebook}#W{self._handle}sZmlsZQ%3D%3D"
        return super().start(source, live=True, cell_id=address)


@pytest.fixture
def launch(server, model_env, tmp_path):
    """Each launch ends the one before, as a restart does."""
    started = []

    def start(notebook, **env):
        for kernel in started:
            kernel.kill()
        env = model_env | {"GOALPLAN_HOME": str(tmp_path / "home")} | env
        started[:] = [VSCodeKernel(notebook, tmp_path, env)]
        return started[0]

    yield start
    for kernel in started:
        kernel.kill()


def saved(path, *sources):
    cells = [nbformat.v4.new_code_cell(source) for source in (LOAD, *sources)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    return path


def paused_goal(kernel, server):
    server.script(code("x = 0"), fail(400))
    kernel.fails(GOAL)
    return kernel.value("gp.current_goal().id")


def test_a_restart_brings_back_the_conversation_the_plan_and_the_goal(launch, server, tmp_path):
    path = saved(tmp_path / "a.ipynb")
    kernel = launch(path)
    server.script(say("1. Set y."))
    kernel.ok(f"{LOAD}\n%plan first")
    paused_goal(kernel, server)
    kernel.ok("%reset -f")  # which takes VS Code's variable too
    assert "Set x" in kernel.ok("%goal").text

    assert launch(saved(tmp_path / "b.ipynb")).ok(LOAD).text == ""
    kernel = launch(path)
    notice = kernel.ok(LOAD).text
    assert "a pending plan" in notice
    assert "paused goal" in notice
    assert kernel.value(PENDING) == "1. Set y."
    server.script(code("x = 1"), say("Done."))
    assert "Goal satisfied" in kernel.ok("%goal resume --yes").text
    assert "first" in str(server.agent_requests[-1].items[:4])
    assert "The kernel restarted" in str(server.agent_requests[-1].items)


def test_a_profile_may_load_us_before_vs_code_names_the_notebook(launch, server, tmp_path):
    profile = tmp_path / "ipython" / "profile_default"
    profile.mkdir(parents=True)
    (profile / "ipython_config.py").write_text(
        "c.InteractiveShellApp.extensions = ['goalplan_magics']"
    )
    path, env = saved(tmp_path / "a.ipynb"), {"IPYTHONDIR": str(profile.parent)}
    server.script(say("1. Set y."))
    launch(path, **env).ok("%plan first")
    kernel = launch(path, **env)
    assert "1. Set y." in kernel.ok("%plan").text
    assert "is this notebook" in kernel.fails("%goalplan export a.ipynb --force").error


@pytest.mark.parametrize("is_saved", [True, False])
def test_the_next_notebook_of_that_name_inherits_nothing(launch, server, tmp_path, is_saved):
    path = saved(tmp_path / "a.ipynb")
    kernel = launch(path)
    kernel.ok(LOAD)
    goal_id = paused_goal(kernel, server)
    renamed = path.rename(tmp_path / "b.ipynb")
    saved(path) if is_saved else path.touch()

    stranger = launch(path)
    assert stranger.ok(LOAD).text == ""
    assert goal_id not in stranger.ok("%goal list").text
    assert goal_id in launch(renamed).ok(f"{LOAD}\n%goal list").text


def test_a_notebook_whose_first_cells_are_all_gone_is_still_itself(launch, server, tmp_path):
    path = saved(tmp_path / "a.ipynb")
    kernel = launch(path)
    server.script(say("1. Set y."))
    kernel.ok(f"{LOAD}\n%plan first")
    saved(path, "%plan")
    kernel.ok("%plan")
    assert "a pending plan" in launch(path).ok(LOAD).text


def test_an_untitled_notebook_works_and_leaves_no_journal(launch, server, tmp_path):
    server.script(say("1. Set y."))
    assert "1. Set y." in launch("Untitled-1.ipynb").ok(f"{LOAD}\n%plan first").text
    assert not (tmp_path / "home").exists()


def test_export_never_overwrites_the_open_notebook(launch, tmp_path):
    path, other = saved(tmp_path / "a.ipynb"), saved(tmp_path / "other.ipynb")
    before = path.read_bytes()
    # As when VS Code was started from a cell of another notebook.
    kernel = launch(path, JPY_SESSION_NAME=str(other))
    kernel.ok(f"{LOAD}\nx = 1")
    kernel.ok("%reset -f")
    (tmp_path / "link.ipynb").symlink_to(path)
    for name in ("a.ipynb", "a", path, "link.ipynb"):
        assert "is this notebook" in kernel.fails(f"%goalplan export {name} --force").error
    path = path.rename(tmp_path / "b.ipynb")
    assert "is this notebook" in kernel.fails("%goalplan export b.ipynb --force").error
    assert path.read_bytes() == before
    kernel.ok("%goalplan export other.ipynb --force")
    assert "x = 1" in other.read_text()


def test_approve_and_allow_answer_to_its_cells(launch, server, tmp_path):
    kernel = launch(saved(tmp_path / "a.ipynb"))
    server.script(say("1. Set x."), code("x = 1"), say("Done."))
    cell = kernel.ok(f"{LOAD}\n%plan go")
    kernel.press("Approve")
    kernel.press("Allow")
    kernel.until(lambda: "Done." in cell.text)
    assert kernel.value("x") == 1


# Every colour that is painted: of text, backgrounds, borders and shapes.
PAINTED = """() => [...document.querySelectorAll('main *')].flatMap(node => {
    if (node.closest('button')) return []  // ours show only with the labextension
    const style = getComputedStyle(node)
    const sides = ['Top', 'Left', 'Bottom'].filter(side => style[`border${side}Width`] !== '0px')
    const names = ['color', 'backgroundColor', ...sides.map(side => `border${side}Color`)]
    return [...names, ...(node.tagName === 'rect' ? ['fill', 'stroke'] : [])].map(n => style[n])
})"""


def test_cards_and_charts_take_every_colour_from_its_theme(launch, server, browser, tmp_path):
    kernel = launch(saved(tmp_path / "a.ipynb"))
    server.script(say("1. Old."), say("1. New."), code("x = 0"), say("Hm."))
    server.script(code("if x == 0: x = 1; print('set')"), say("Done."))
    cells = [kernel.ok(source) for source in (LOAD, "%plan a", "%plan b", GOAL, "%goalplan cache")]
    html = "".join(cell.html for cell in cells)
    page = browser.new_page()

    def painted(theme, jupyter=""):
        variables = "".join(f"--vscode-{name}: {colour};" for name, colour in theme.items())
        page.set_content(
            f"<body style='{variables}{jupyter} color: var(--vscode-editor-foreground);"
            f"background: var(--vscode-editor-background)'><main>{html}</main>"
        )
        return page.evaluate(PAINTED)

    dark = painted(THEME)
    page.screenshot(path=tmp_path / "dark.png", full_page=True)
    assert {THEME[f"charts-{name}"] for name in ("blue", "green", "yellow")} <= set(dark)
    other = painted(dict.fromkeys(THEME, "rgb(1, 2, 3)"))
    unchanged = {a for a, b in zip(dark, other, strict=True) if a == b}
    assert unchanged <= {"rgba(0, 0, 0, 0)", "none"}
    # For widgets, VS Code also defines JupyterLab's variables. Its own come first.
    names = ("content-font-color1", "content-font-color2", "brand-color1", "warn-color1")
    assert painted(THEME, "".join(f"--jp-{name}: red;" for name in names)) == dark
