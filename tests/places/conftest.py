"""Each place has an environment of its own, which `python tasks.py slow places` installs."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from support.lab import launch_chromium


@pytest.fixture(scope="session")
def installed(pytestconfig):
    def find(folder, name):
        found = shutil.which(name, path=pytestconfig.rootpath / folder)
        if not found:
            words = f"{folder}/{name} is missing. Install it with:\npython tasks.py slow places"
            pytest.fail(words, pytrace=False)
        return found

    return find


# Not for the session: Playwright's event loop must be gone before another test starts its own.
@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def browser(playwright):
    return launch_chromium(playwright)
