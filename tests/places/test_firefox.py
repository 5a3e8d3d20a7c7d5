"""The tests of JupyterLab in Chromium, again in the system's own Firefox.

They need the Playwright that `python tasks.py slow places` installs in .venv-firefox.
"""

import shutil

import pytest
from browser import test_lab
from support.lab import JupyterServer, LabPage

pytestmark = pytest.mark.slow

test_the_main_job = test_lab.test_the_plan_streams_then_approve_allow_stop_and_a_double_click
test_run_all = test_lab.test_run_all_asks_in_each_cell_and_deny_or_stop_cancels_the_rest
test_the_keyboard = test_lab.test_edit_untick_revise_and_reject_and_all_by_keyboard


@pytest.fixture(scope="module")
def firefox(playwright):
    found = shutil.which("firefox-esr") or shutil.which("firefox")
    if not found:
        words = "Firefox is missing. Install it with:\nsudo apt-get install firefox-esr"
        pytest.fail(words, pytrace=False)
    # This channel speaks WebDriver BiDi, and so needs no patched build.
    launched = playwright.firefox.launch(channel="moz-firefox", executable_path=found)
    yield launched
    launched.close()


@pytest.fixture(scope="module")
def lab_page(firefox, tmp_path_factory, model_env):
    with JupyterServer(tmp_path_factory.mktemp("jupyter"), model_env) as jupyter:
        opened = LabPage(firefox, jupyter)
        assert "Firefox/" in opened.page.evaluate("navigator.userAgent")
        yield opened


@pytest.fixture
def lab(lab_page, server):
    yield lab_page
    lab_page.close_notebooks()


@pytest.fixture
def kernel_name():
    return "python3"
