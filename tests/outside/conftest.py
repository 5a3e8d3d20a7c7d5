import pytest
from support.agents import NAMES, Provider, environment, stand_in
from support.replies import say
from support.sheet import Sheet

LOAD = "%load_ext goalplan_magics"


@pytest.fixture(scope="package")
def shared_provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def provider(shared_provider):
    shared_provider.clear()
    yield shared_provider
    assert (shared_provider.problems, [*shared_provider.agent, *shared_provider.judge]) == ([], [])


@pytest.fixture
def use(sheet, provider, tmp_path):
    """Sets the stand-in with these flags as the agent of `sheet`, and agrees to its use."""

    def set_agent(*flags, agreed=True):
        sheet.kernel.ok(f"%config GoalPlan.home = {str(tmp_path / 'home')!r}")
        sheet.kernel.ok(f"%config GoalPlan.agent = {stand_in(provider, *flags)!r}")
        if agreed:
            provider.script(say("Hello."))
            sheet.kernel.ok("%ask --yes hello")
        return sheet

    yield set_agent
    sheet.kernel.value("gp.api._session(gp.api.current_scope()).agents.close()")


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


@pytest.fixture
def real_env(name, provider, tmp_path):
    return environment(name, tmp_path / "user", provider)


@pytest.fixture
def open_real(real_env, new_kernel):
    """Opens a notebook in a new kernel whose agent is the real one."""

    def open_one(kernel_id=None, **env):
        sheet = Sheet(new_kernel(kernel_id, **real_env | env), labextension=True)
        sheet.kernel.ok(LOAD)
        return sheet

    return open_one
