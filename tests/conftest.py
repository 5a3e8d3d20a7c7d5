import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support.kernel import Kernel
from support.server import ScriptedServer

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Between tests, the shared kernel is put back as it was after loading.
_TIDY = """\
%reset -f
[c.config.pop("GoalPlan", None) for c in get_ipython().configurables]
%reload_ext goalplan_magics
%goalplan reset
"""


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
def shared_server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.clear()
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
    pool = []
    yield pool
    for kernel in pool:
        kernel.kill()


@pytest.fixture
def kernel(request, kernel_pool, server, model_env, tmp_path_factory):
    """A kernel with the extension loaded. Tests share it until one fails."""
    if not kernel_pool:
        kernel_pool.append(Kernel(tmp_path_factory.mktemp("kernel"), model_env))
        kernel_pool[0].ok("%load_ext goalplan_magics")
    kernel, failures = kernel_pool[0], request.session.testsfailed
    kernel.ok(_TIDY)
    kernel.draws_widgets, kernel.typed, kernel.prompts = True, [], []
    yield kernel
    if request.session.testsfailed > failures:
        kernel_pool.pop().kill()


@pytest.fixture
def new_kernel(server, model_env, tmp_path):
    """Starts kernels of a test's own, with `home` in its folder and the extension not loaded."""
    started = []

    def start(kernel_id=None, **env):
        env = model_env | {"GOALPLAN_HOME": str(tmp_path / "home")} | env
        started.append(Kernel(tmp_path, env, kernel_id))
        return started[-1]

    yield start
    for kernel in started:
        kernel.kill()


@pytest.fixture(params=["chat", "responses", "messages"])
def api(request, kernel):
    kernel.ok(f"%config GoalPlan.api = {request.param!r}")
    return request.param
