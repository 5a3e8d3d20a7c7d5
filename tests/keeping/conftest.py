import pytest
from support.kernel import Kernel
from support.replies import code, say
from support.sheet import Sheet


@pytest.fixture
def agent(kernel, server):
    """Runs pieces of code as one approved plan, and returns the `%go` cell."""

    def run(*pieces, live=False):
        server.script(say("1. Do it."), *map(code, pieces), say("Done."))
        kernel.ok("%plan do it")
        return kernel.ok("%go --yes", live=live)

    return run


@pytest.fixture(scope="session")
def sheet_kernels():
    pool = []
    yield pool
    for kernel in pool:
        kernel.kill()


@pytest.fixture
def new_sheet(request, sheet_kernels, server, model_env, tmp_path_factory, tmp_path):
    """Makes empty notebooks, one after another, in a kernel that remembers nothing."""
    if not sheet_kernels:
        env = model_env | {"GOALPLAN_JOURNAL": "off"}
        sheet_kernels.append(Kernel(tmp_path_factory.mktemp("sheet"), env))
        sheet_kernels[0].ok("%load_ext goalplan_magics\n%goalplan")
    kernel, failures = sheet_kernels[0], request.session.testsfailed

    def make(**options):
        kernel.ok(f"%cd -q {tmp_path}")
        sheet = Sheet(kernel, **options)
        sheet.restart()
        return sheet

    yield make
    if request.session.testsfailed > failures:
        sheet_kernels.pop().kill()


@pytest.fixture
def sheet(new_sheet):
    return new_sheet()


@pytest.fixture
def lab_sheet(new_sheet):
    return new_sheet(labextension=True)
