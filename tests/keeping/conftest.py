import pytest
from support.forked_kernel import Template
from support.replies import code, say
from support.sheet import Sheet
from support.user import OpenNotebook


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
