import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support.forked_kernel import ForkedKernel, Template
from support.kernel import RESET_NAMESPACE, Kernel
from support.replies import code, say
from support.server import ScriptedServer
from support.sheet import Sheet
from support.user import OpenNotebook

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Between tests, the shared kernel is put back as it was after loading.
_TIDY = f"""\
{RESET_NAMESPACE}
[c.config.pop("GoalPlan", None) for c in get_ipython().configurables]
%reload_ext goalplan_magics
%goalplan reset
"""
# A kernel remembers every cell, and some features read them all, so a shared one is replaced.
_MOST_REQUESTS = 1500
_BROWSER_FOLDERS = ("browser", "labextension")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The quick command tries every API where the wire is the subject, and one elsewhere.

    A worker gets a whole file, or a whole folder where that shares a browser. Those go first.
    """
    items.sort(key=lambda item: item.path.parent.name not in _BROWSER_FOLDERS)
    for item in items:
        folder = item.path.parent.name
        group = folder if folder in _BROWSER_FOLDERS else f"{folder}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
        api = getattr(item, "callspec", None) and item.callspec.params.get("api")
        if api in ("responses", "messages") and folder != "models":
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A wait that timed out says only what was missing from the page, so add what was on it."""
    report = yield
    if call.when == "call" and report.failed and hasattr(item.funcargs.get("lab"), "shown"):
        with suppress(Exception):
            report.sections.append(("The page", item.funcargs["lab"].shown()))
    return report


@pytest.fixture(scope="session", autouse=True)
def throwaway_user(tmp_path_factory):
    """No test sees a real key, profile or journal."""
    folder = tmp_path_factory.mktemp("user")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("OPENAI_", "ANTHROPIC_", "GOALPLAN_", "JPY_")):
                patch.delenv(name)
        patch.setenv("IPYTHONDIR", str(folder / "ipython"))
        patch.setenv("JUPYTER_RUNTIME_DIR", str(folder / "runtime"))
        patch.setenv("GOALPLAN_HOME", str(folder / "goalplan"))
        yield


@pytest.fixture(scope="session")
def model_home(pytestconfig):
    """A `home` that outlives the test run, so that the tiny model is converted only once."""
    return Path(pytestconfig.cache.mkdir("goalplan-home"))


@pytest.fixture(scope="session")
def other_version(pytestconfig):
    """Installs a package apart, once, and returns a PYTHONPATH on which it comes first."""

    def install(package, version, *needs):
        # Compiled for one Python, and every row of the version matrix shares this cache.
        folder = pytestconfig.cache.mkdir(f"{package}-{version}-{sys.implementation.cache_tag}")
        if not (folder / package).exists():
            options = ["--quiet", "--no-deps", "--python", sys.executable, "--target", folder]
            command = [sys.executable, "-m", "uv", "pip", "install", *options]
            subprocess.run([*command, f"{package}=={version}.*", *needs], check=True)
        return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))

    return install


@pytest.fixture(scope="session")
def shared_postgres():
    from support.postgres import postgres_server

    with postgres_server() as first:
        yield first


@pytest.fixture
def postgres(shared_postgres):
    """An empty database named shop on a real PostgreSQL, for slow tests."""
    shared_postgres.run("CREATE DATABASE shop")
    yield replace(shared_postgres, name="shop")
    shared_postgres.run("DROP DATABASE shop WITH (FORCE)")


@pytest.fixture(scope="session")
def shared_server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.clear()
    shared_server.serial = 0  # ids hold it, so a request's length would depend on earlier tests
    yield shared_server
    assert shared_server.problems == []


@pytest.fixture(scope="session")
def model_env(shared_server):
    return {"GOALPLAN_BASE_URL": shared_server.url, "GOALPLAN_MODEL": "scripted"}


@pytest.fixture
def configured(server, model_env, monkeypatch):
    """This process, pointed at the scripted server."""
    for name, value in model_env.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def kernel_pool():
    pool = {}
    yield pool
    for kernel in pool.values():
        kernel.kill()


@pytest.fixture
def shared_kernel(request, kernel_pool, server, model_env, tmp_path_factory):
    """Lends the one kernel that has these environment variables. A failed test discards it."""
    lent, failures = set(), request.session.testsfailed

    def lend(**env):
        key = frozenset(env.items())
        if key in kernel_pool and key not in lent and kernel_pool[key].requests > _MOST_REQUESTS:
            kernel_pool.pop(key).kill()
        if key not in kernel_pool:
            kernel_pool[key] = Kernel(tmp_path_factory.mktemp("kernel"), model_env | env)
            kernel_pool[key].ok("%load_ext goalplan_magics\n%goalplan")
        kernel = kernel_pool[key]
        if key not in lent:  # or a test would see the boxes and prompts of an earlier one
            kernel.widgets, kernel.draws_widgets, kernel.typed, kernel.prompts = {}, True, [], []
        lent.add(key)
        return kernel

    yield lend
    if request.session.testsfailed > failures:
        for key in lent:
            kernel_pool.pop(key).kill()


@pytest.fixture
def kernel(shared_kernel):
    """A kernel with the extension loaded, and no variables, settings or conversation."""
    kernel = shared_kernel()
    kernel.ok(_TIDY)
    return kernel


@pytest.fixture
def new_kernel(request, server, model_env, tmp_path):
    """Starts kernels of a test's own, with `home` in its folder and the extension not loaded.

    Under the mark `forked` they start at once, but share their imports and their hash seed.
    """
    started, launch = [], Kernel
    if request.node.get_closest_marker("forked"):
        launch = partial(ForkedKernel, request.getfixturevalue("kernel_template"))

    def start(kernel_id=None, **env):
        env = model_env | {"GOALPLAN_HOME": str(tmp_path / "home")} | env
        started.append(launch(tmp_path, env, kernel_id))
        return started[-1]

    yield start
    for kernel in started:
        kernel.kill()


@pytest.fixture(params=["chat", "responses", "messages"])
def api(request, kernel):
    kernel.ok(f"%config GoalPlan.api = {request.param!r}")
    return request.param


@pytest.fixture
def agent(kernel, server):
    """Runs pieces of code as one approved plan, and returns the `%go` cell."""

    def run(*pieces, live=False):
        server.script(say("1. Do it."), *map(code, pieces), say("Done."))
        kernel.ok("%plan do it")
        return kernel.ok("%go --yes", live=live)

    return run


@pytest.fixture
def new_sheet(shared_kernel, tmp_path):
    """Makes empty notebooks, one after another, in a kernel that remembers nothing."""
    kernel = shared_kernel(GOALPLAN_JOURNAL="off")

    def make(**options):
        kernel.ok(f"%cd -q {tmp_path}")
        sheet = Sheet(kernel, **options)
        sheet.restart()
        return sheet

    return make


@pytest.fixture
def sheet(new_sheet):
    return new_sheet()


@pytest.fixture
def lab_sheet(new_sheet):
    return new_sheet(labextension=True)


@pytest.fixture(scope="session")
def kernel_template():
    with Template() as template:
        yield template


@pytest.fixture
def open_notebook(kernel_template, server, model_env, tmp_path_factory):
    """Opens new notebooks, each with a folder, journals and kernels of its own."""
    opened = []

    def open_one(labextension, **env):
        folder, env = tmp_path_factory.mktemp("book"), model_env | env
        opened.append(OpenNotebook(kernel_template, folder, env, labextension=labextension))
        return opened[-1]

    yield open_one
    for book in opened:
        book.kernel.kill()


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A repository, with this process in a folder below its root."""
    root = tmp_path.resolve() / "repository"
    (root / "notebooks").mkdir(parents=True)
    (root / ".git").mkdir()
    monkeypatch.chdir(root / "notebooks")
    return root


@pytest.fixture
def project(kernel, root):
    """That repository, with the kernel there too."""
    before = kernel.value("__import__('os').getcwd()")
    kernel.ok(f"%cd -q {root / 'notebooks'}")
    yield root
    kernel.ok(f"%cd -q {before}")
