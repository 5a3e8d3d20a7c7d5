"""JupyterLab with our labextension switched off: every magic has to work without it."""

import json

import pytest
from playwright.sync_api import sync_playwright
from support.kernel import install_kernelspec
from support.lab import JupyterServer, LabPage, launch_chromium

# Clicks reach them differently: 6 has no shell thread, and 7.1 handles comms on another thread.
OLDER_KERNELS = {"ipykernel-6": "6.31", "ipykernel-7.1": "7.1"}


@pytest.fixture(scope="session")
def jupyter(tmp_path_factory, model_env, other_version):
    with JupyterServer(tmp_path_factory.mktemp("jupyter"), model_env) as running:
        for name, version in OLDER_KERNELS.items():
            env = {"PYTHONPATH": other_version("ipykernel", version, "nest_asyncio")}
            spec = install_kernelspec(running.data_dir, name) / name / "kernel.json"
            spec.write_text(json.dumps(json.loads(spec.read_text()) | {"env": env}))
        yield running


@pytest.fixture(scope="package")
def lab_page(jupyter):
    with sync_playwright() as playwright:
        yield LabPage(launch_chromium(playwright), jupyter)


@pytest.fixture
def lab(lab_page, server):
    yield lab_page
    lab_page.finish()


@pytest.fixture(
    params=["python3", *(pytest.param(name, marks=pytest.mark.slow) for name in OLDER_KERNELS)]
)
def kernel_name(request):
    return request.param
