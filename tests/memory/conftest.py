import pytest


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
