import pytest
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
