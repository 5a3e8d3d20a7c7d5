"""JupyterLab with the labextension and the package, both as a freshly built wheel installs them."""

import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright
from support.lab import JupyterServer, LabPage, launch_chromium


@pytest.fixture(scope="session")
def installed(pytestconfig, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", folder]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, pytestconfig.rootpath], check=True
    )
    return folder


# Not for the session: Playwright's event loop must be gone before another test starts its own.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture(scope="package")
def wheel_env(installed):
    return {"PYTHONPATH": str(installed), "JUPYTER_PATH": str(installed / "share" / "jupyter")}


@pytest.fixture(scope="package")
def jupyter(wheel_env, tmp_path_factory, model_env):
    folder = tmp_path_factory.mktemp("jupyter")
    with JupyterServer(folder, model_env | wheel_env, labextension=True) as running:
        yield running


@pytest.fixture(scope="package")
def lab_page(browser, jupyter):
    return LabPage(browser, jupyter)


@pytest.fixture
def lab(lab_page, server):
    yield lab_page
    lab_page.finish()
