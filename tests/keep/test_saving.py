"""A notebook that is written over keeps all that is not its text, and is never half written."""

import os
import resource
import signal
import stat
import subprocess
import sys

import nbformat
import pytest
from support.formatters import notebook_of
from support.server import wait_until

from goalplan_magics.core.errors import GoalPlanError
from goalplan_magics.keep.saving import save

SAVES = """\
import pathlib, sys, nbformat
from goalplan_magics.keep.saving import save
notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("x" * int(sys.argv[2]))])
save(notebook, pathlib.Path(sys.argv[1]), overwrite=True)"""


def source_in(path):
    return nbformat.read(path, 4).cells[0].source


@pytest.fixture
def old(tmp_path):
    (folder := tmp_path / "notebooks").mkdir()
    nbformat.write(notebook_of(["old" * 100]), folder / "a.ipynb")
    return folder / "a.ipynb"


@pytest.mark.parametrize("text", ["", "new" * 1000], ids=["shorter", "longer"])
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_and_a_mode_are_kept(old, link, text):
    old.chmod(0o640)
    link(old, other := old.with_name("b.ipynb"))
    save(notebook := notebook_of([text]), other, overwrite=True)
    assert old.read_text() == nbformat.writes(notebook) + "\n"
    assert other.samefile(old)
    assert stat.S_IMODE(old.stat().st_mode) == 0o640
    assert sorted(old.parent.iterdir()) == [old, other]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_is_kept(old):
    os.chown(old, 1234, 5678)
    save(notebook_of(["new"]), old, overwrite=True)
    assert (old.stat().st_uid, old.stat().st_gid, source_in(old)) == (1234, 5678, "new")


def test_a_copy_is_as_private_as_its_source_and_a_link_to_nothing_gets_its_file(old):
    old.chmod(0o400)
    (link := old.with_name("latest.ipynb")).symlink_to("b.ipynb")
    save(notebook_of(["new \udc80"]), link, overwrite=False, made_from=old)
    assert (link.is_symlink(), stat.S_IMODE(link.stat().st_mode)) == (True, 0o600)
    assert source_in(old.with_name("b.ipynb")) == "new \udc80"


def test_a_pipe_is_written_to_and_a_loop_of_links_is_refused(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        save(notebook_of(["new"]), pipe, overwrite=True)
        assert (source_in(reader), pipe.is_fifo()) == ("new", True)
    (loop := tmp_path / "loop").symlink_to("loop")
    with pytest.raises(GoalPlanError, match="Cannot write"):
        save(notebook_of(["new"]), loop, overwrite=True)


def test_a_write_that_fails_leaves_the_old_file_and_no_other(old):
    before = old.read_bytes()
    done = subprocess.run(
        [sys.executable, "-B", "-c", SAVES, old, "100000"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
        capture_output=True,
        text=True,
    )
    assert "Cannot write" in done.stderr
    assert (old.read_bytes(), list(old.parent.iterdir())) == (before, [old])


def test_a_kill_in_the_middle_of_writing_a_hard_link_leaves_the_new_notebook(old):
    os.link(old, other := old.with_name("b.ipynb"))
    size, length = old.stat().st_size, 30_000_000
    command = [sys.executable, "-c", SAVES, old, str(length)]
    with subprocess.Popen(command, start_new_session=True) as process:
        while old.stat().st_size == size:
            assert process.poll() is None
        os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: len(list(old.parent.iterdir())) == 2)
    assert (len(source_in(other)), other.samefile(old)) == (length, True)
