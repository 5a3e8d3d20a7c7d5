"""Every card in one notebook: live, with no kernel, untrusted and exported."""

import json
import shutil
import subprocess

import nbformat
import pytest
from playwright.sync_api import expect
from support.replies import Reply, code, fail, say, verdict

pytestmark = pytest.mark.slow

PLAN = "1. Read `prices`.\n2. Sum them.\n\nDone when:\n```python\nassert total == 21\n```"
QUESTION = json.dumps({"question": "With tax?", "choices": ["With", "Without"]})
TABLE = "The mean is $\\bar{x} = 7$, from $5 to $10.\n\n| Low | High |\n|---|---|\n| 5 | 10 |"
CELLS = [
    ("%load_ext goalplan_magics\nimport pandas as pd\nprices = pd.Series([5, 6, 10])", []),
    ("%ask --yes what is the mean?", [code("mean = prices.mean(); mean"), say(TABLE)]),
    ("max(price)", []),
    ("%fix", [say("It is `prices`.\n```python\nmax(prices)\n```")]),
    ("%plan add them up", [say(PLAN)]),
    ("%go --yes", [code("# step 1\nsum(price)"), code("total = sum(prices)"), say("Step 2: done")]),
    (
        "%%goal --yes --turns 2\nHalve `prices`\nassert (half == prices / 2).all()",
        [code("half = prices / 3"), say("Done."), code("half = prices / 4"), say("Done.")],
    ),
    (
        "%%goal --yes\nFit it\nassert (guess == prices).all()",
        [code("prices[:] = 1\nguess = prices.copy()"), say("Done.")],
    ),
    ("%goalplan undo --yes", []),
    ("%goalplan cache", []),
    ("%goalplan lab --playground", []),
    ("%goalplan", []),
    ("%ask and then?", [fail(400, "The server is unwell.")]),
    ("%plan round them", [say("1. Round `prices`.\n2. Print them.")]),
    ("%%goal\nPrice it\n- the sum is printed", [Reply(calls=(("ask_user", QUESTION),))]),
]
WORDS = [
    "Proposed changes",
    "out of turns",
    "satisfied, with caveats",
    "Undone",
    "/ 1,200 bytes",
    "awaiting approval",
    "With tax?",
    "Three rows were dropped",
]
NEVER = ["Loading widget", "Error displaying", "--jp-", "<svg", "<div", "<details", "VBox("]
OURS = ".gp, .gp-controls, .gp-status, .gp-fix, .gp-fold"


@pytest.fixture(scope="module")
def axe(pytestconfig):
    folder, npm = pytestconfig.cache.mkdir("axe"), shutil.which("npm")
    assert npm, "The accessibility check needs Node.js: apt-get install npm"
    install = [npm, "install", "--prefix", folder, "--no-save", "--ignore-scripts", "axe-core@4"]
    subprocess.run(install, check=True)
    return folder / "node_modules" / "axe-core" / "axe.min.js"


def show_every_card(lab, server):
    lab.page.set_viewport_size({"width": 1100, "height": 7000})
    lab.open(*(source for source, _ in CELLS))
    for index, (_, replies) in enumerate(CELLS):
        server.script(*replies)
        lab.run(index)
    expect(lab.button(len(CELLS) - 1, "Without")).to_be_visible()


def serious_faults(lab):
    return lab.page.evaluate(
        """async ours => (await axe.run(ours)).violations
            .filter(({impact}) => ['serious', 'critical'].includes(impact))
            .flatMap(({id, nodes}) => nodes.map(node => [id, node.html, node.failureSummary]))""",
        OURS,
    )


def assert_reads_well(area):
    for words in WORDS:
        expect(area).to_contain_text(words, use_inner_text=True)
    for words in NEVER:
        expect(area).not_to_contain_text(words, use_inner_text=True)
    gaps = area.locator(".gp-row:visible").evaluate_all(
        """rows => rows.map(row => row.lastElementChild.getBoundingClientRect().left
            - row.firstElementChild.getBoundingClientRect().right)"""
    )
    assert min(gaps) > 0  # a status is beside its step, not above it
    fonts = area.locator(".gp pre:visible").evaluate_all(
        "all => all.map(pre => getComputedStyle(pre.querySelector('code') ?? pre).fontFamily)"
    )
    assert {font.endswith("monospace") for font in fonts} == {True}


def test_nothing_serious_for_accessibility_and_nothing_too_wide(lab, server, axe):
    show_every_card(lab, server)
    server.script(code("print(sum(prices))"), judge=[verdict(True)])
    lab.page.add_script_tag(path=axe)
    assert serious_faults(lab) == []
    lab.use_theme("Dark")
    assert serious_faults(lab) == []

    lab.button(len(CELLS) - 1, "With").click()
    lab.button(len(CELLS) - 1, "Edit").last.click()
    expect(lab.page.get_by_label("The code to run")).to_be_visible()
    assert serious_faults(lab) == []
    lab.use_theme("Light")
    assert serious_faults(lab) == []

    lab.page.set_viewport_size({"width": 520, "height": 6500})
    lab.page.wait_for_function(
        """() => [...document.querySelectorAll('.gp-card, .gp-controls')]
            .every(card => card.scrollWidth <= card.clientWidth + 1)"""
    )
    lab.page.evaluate("document.body.append(Object.assign(new Image(9, 9), {className: 'gp'}))")
    assert [fault[0] for fault in serious_faults(lab)] == ["image-alt"]  # so it does look


def test_saved_cards_read_well_with_no_kernel_untrusted_and_exported(lab, server, jupyter):
    show_every_card(lab, server)
    saved, name = lab.save(), lab.path.name
    lab.close_notebooks()
    notebook = lab.notebook()
    lab.command("docmanager:open", path=name, kernelPreference={"shouldStart": False})
    assert_reads_well(notebook)
    expect(notebook.locator(".jp-RenderedHTML:not(.jp-mod-trusted)")).to_have_count(0)
    lab.close_notebooks()

    saved.cells[0].source += " "
    nbformat.write(saved, jupyter.root / "received.ipynb")
    lab.command("docmanager:open", path="received.ipynb", kernelPreference={"shouldStart": False})
    assert_reads_well(notebook)
    expect(notebook.locator(".jp-RenderedHTML.jp-mod-trusted")).to_have_count(0)

    address = f"{jupyter.url}/nbconvert/html/{name}?sanitize_html=true&token={jupyter.token}"
    with lab.page.context.browser.new_page() as page:
        page.route("**/*", lambda route: route.abort())  # it would load MathJax from the web
        page.set_content(lab.page.request.get(address).text())
        assert_reads_well(page.locator("body"))
