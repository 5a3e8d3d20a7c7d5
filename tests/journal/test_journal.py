"""A journal's own faults, on real files."""

import os
import subprocess
import sys

import pytest
from support.replies import say

from goalplan_magics import PendingPlan
from goalplan_magics.core.events import Notice, Reset
from goalplan_magics.core.state import ScopeState
from goalplan_magics.journal.journal import Journal, read_journal
from goalplan_magics.plans.planning import store_plan

pytestmark = pytest.mark.forked


class Scope:
    def __init__(self, path):
        self.state, self.notices = ScopeState(), []
        self.journal = Journal(self.state, "a.ipynb", lambda: str)
        self.state.events.subscribe(self.journal)
        self.state.events.subscribe(
            lambda e: isinstance(e, Notice) and e.warning and self.notices.append(e.text)
        )
        self.journal.keep_at(path)

    def plan(self, *tasks):
        for task in tasks:
            store_plan(self.state, PendingPlan(task, "1. Go.", 1.0))
        return self

    def close(self):
        self.journal.keep_at(None)

    @property
    def task(self):
        return self.state.plan and self.state.plan.task


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "journals" / "kernel.jsonl"
    Scope(path).plan("first", "second").close()
    return path


def test_a_file_cut_at_any_byte_gives_its_whole_lines_and_can_go_on(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        scope = Scope(path)
        assert scope.task == ("first" if whole[:length].count(b"\n") == 2 else None)
        assert bool(scope.notices) == (whole[:length][-1:] not in (b"", b"\n"))
        scope.plan("third").close()
        reopened = Scope(path)
        assert (reopened.task, reopened.notices) == ("third", [])
        reopened.close()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b'"format":5', b'"format":6', "has format 6"),
        (b'{"format"', b'{format"', "damaged at line 1"),
        (b'"first"', b'"first', "damaged at line 2"),
        (b'"first"', b"17", "damaged at line 2"),
        (b'"first"', b'"\xff"', "damaged at line 2"),
        (b'"type":"plan"', b'"type":"plot"', "damaged at line 2"),
        (b'"task"', b'"tsak"', "damaged at line 2"),
        (b'"change":"made"', b'"change":"mended"', "damaged at line 2"),
        (b'"revision":2', b'"revision":"2"', "damaged at line 3"),
    ],
)
def test_other_damage_is_reported_and_the_file_untouched_until_a_reset(path, old, new, words):
    damaged = path.read_bytes().replace(old, new)
    path.write_bytes(damaged)
    scope = Scope(path).plan("in memory", "still")
    assert [words in notice for notice in scope.notices] == [True]
    assert (scope.task, path.read_bytes()) == ("still", damaged)

    scope.state.events.emit(Reset())
    scope.journal.start_afresh()
    scope.plan("afresh").close()
    assert Scope(path).task == "afresh"
    assert next(path.parent.glob("*.unread")).read_bytes() == damaged


@pytest.mark.parametrize(
    "beside", [b'"type"', b'"revision":1', b'"task"', b'"revision":2'], ids=bytes.decode
)
def test_a_retired_field_is_skipped(path, beside):
    whole, events = path.read_bytes(), read_journal(path).events
    assert beside in whole
    path.write_bytes(whole.replace(beside, b'"retired":{"any":[1]},' + beside))
    assert read_journal(path).events == events


def test_a_home_that_cannot_be_written_warns_once(tmp_path):
    (tmp_path / "file").touch()
    scope = Scope(tmp_path / "file" / "journals" / "kernel.jsonl").plan("one", "two")
    assert scope.task == "two"
    assert ["GoalPlan.home" in notice for notice in scope.notices] == [True]


@pytest.mark.skipif(os.name != "posix", reason="uses a file size limit")
@pytest.mark.parametrize("is_freed", [False, True])
def test_a_full_disk_warns_once_and_the_journal_catches_up_if_space_is_freed(
    new_kernel, restart, server, journals, is_freed
):
    kernel = new_kernel()
    server.otherwise = say("1. Go.")
    kernel.ok("%load_ext goalplan_magics\n%plan kept")
    size = (journals / f"{kernel.id}.jsonl").stat().st_size
    kernel.ok(
        "get_ipython().history_manager.enabled = False\nimport resource\n"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size + 20}, -1))"
    )
    assert kernel.ok("%plan lost\n%plan in memory").text.count("cannot be written") == 1
    task = kernel.value("gp.get_pending_plan(gp.current_scope()).task")
    assert task.endswith("Revised: in memory")
    if is_freed:
        kernel.ok("resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))")
        assert "written again" in kernel.ok("%plan").text
    kernel = restart(kernel)
    kernel.ok("%load_ext goalplan_magics")
    assert kernel.value("gp.get_pending_plan(gp.current_scope()).task") == (
        task if is_freed else "kept"
    )


def test_a_second_process_does_not_write_to_a_journal_in_use(path):
    holder = (
        "import sys, pathlib; from goalplan_magics.journal.journal import JournalFile; "
        "held = JournalFile(pathlib.Path(sys.argv[1])); print(flush=True); sys.stdin.read()"
    )
    before = path.read_bytes()
    with subprocess.Popen(
        [sys.executable, "-c", holder, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        scope = Scope(path).plan("mine")
    assert "in use by another process" in scope.notices[0]
    assert path.read_bytes() == before
    assert Scope(path).task == "second"


def test_a_journal_removed_while_in_use_is_written_again_whole(path):
    scope = Scope(path)
    path.unlink()
    scope.state.tell("news")
    scope.close()
    assert Scope(path).task == "second"
