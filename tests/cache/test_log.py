"""Logs: who can read them, what a damaged one gives, and the report."""

import json
import os
import stat

import pytest
from support.logs import write_log

from goalplan_magics import GoalPlanError, Ledger
from goalplan_magics.ui.ledger import write_report


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "calls.jsonl", ["9:41", "9:42", "9:43"])


def causes(ledger):
    return [row["miss_cause"] for row in ledger.rows()]


def test_a_log_gives_the_diagnosis(log):
    ledger = Ledger.load(str(log))
    assert causes(ledger) == ["first request", *["system prompt changed"] * 2]
    assert "cut" not in repr(ledger)


def test_only_the_owner_can_read_a_log_or_a_report_whatever_was_there(log):
    report = log.with_suffix(".html")
    report.touch()
    for path in (log, report):
        path.chmod(0o666)
    umask = os.umask(0)
    try:
        write_report(Ledger.load(write_log(log, ["a"])), report)
    finally:
        os.umask(umask)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (log, report)] == [0o600] * 2


def test_a_log_that_is_cut_anywhere_is_read_up_to_the_cut(log):
    whole, rows = log.read_bytes(), Ledger.load(log).rows()
    ends = [at for at, byte in enumerate(whole) if byte == ord("\n")]
    for count, end in enumerate(ends[:-1]):
        for size in (end, end + 1, end + 9):
            log.write_bytes(whole[:size])
            ledger = Ledger.load(log)
            assert ledger.rows() == rows[:count]
            assert f"cut after line {count + 1}," in repr(ledger)


def test_a_line_of_another_shape_is_counted_and_the_rest_are_read(log):
    header, first, *rest = log.read_text().splitlines()
    odd = json.dumps(json.loads(first) | {"request": {"messages": [1]}})
    log.write_text("\n".join([header, first, odd, '{"what": 1}', *rest]))
    ledger = Ledger.load(log)
    assert len(ledger.rows()) == 3
    assert "2 requests with a body that could not be read" in repr(ledger)


@pytest.mark.parametrize("content", [None, b"", b"\xff\0", b'{"cells": []}\n'])
def test_what_is_not_a_log_is_refused(tmp_path, content):
    if content is not None:
        (tmp_path / "other").write_bytes(content)
    with pytest.raises(GoalPlanError, match=r"not a cache log|could not be read"):
        Ledger.load(tmp_path / "other")


def test_a_secret_that_changes_is_still_a_miss(log):
    keys = [f"sk-proj-{letter}1b2C3d4E5f6G7h8I9j0K1l2M3" for letter in "aab"]
    ledger = Ledger.load(write_log(log, keys))
    assert causes(ledger) == ["first request", None, "system prompt changed"]
    assert "1b2C3d4" not in log.read_text()


def test_the_report_has_every_request_and_keeps_prompts_as_text(log):
    openings = [f"<script>{n}</script><img src=x>" for n in range(40)]
    write_report(Ledger.load(write_log(log, openings)), report := log.with_suffix(".html"))
    page = report.read_text(encoding="utf-8")
    assert page.count("tokens cached") == 40
    assert "&lt;/script&gt;&lt;img" in page
    assert [tag for tag in ("<script", "<img", "<link") if tag in page] == []
