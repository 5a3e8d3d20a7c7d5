"""`goalplan watch` and `goalplan cache`, as commands."""

import signal
import socket
import subprocess
import sys

import pytest
from support.logs import write_log
from support.proxy import GOALPLAN, RawServer, http_reply

from goalplan_magics import Ledger
from goalplan_magics.cli import main

PROGRAM = """
import os, sys, urllib.request
for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
    reply = urllib.request.urlopen(os.environ[name] + "/messages", b'{"messages": []}')
    print(reply.read().decode())
print(sys.argv[1:], input())
sys.exit(7)
"""


@pytest.fixture
def goalplan(monkeypatch, capfd, root):
    """Runs the command in this process, and returns its status and all that it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["goalplan", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capfd.readouterr())

    return run


@pytest.fixture(scope="module")
def upstream():
    with RawServer() as server:
        yield server.url


def test_a_program_keeps_its_upstreams_arguments_streams_and_status(root, monkeypatch):
    with RawServer() as one, RawServer() as other:
        one.answer_with(http_reply(b"one"))
        other.answer_with(http_reply(b"other"))
        monkeypatch.setenv("OPENAI_BASE_URL", f"{one.url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
        command = [*GOALPLAN, "watch", "--", sys.executable, "-c", PROGRAM, "-o", "--port"]
        done = subprocess.run(command, input="typed", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (7, "one\nother\n['-o', '--port'] typed\n")
    assert one.seen[0][0].startswith(b"POST /v1/messages ")
    assert "Prompt cache: 2 requests" in done.stderr
    assert list(root.rglob("*.jsonl")) == []


def test_a_signal_reaches_the_program_and_the_log_is_whole(upstream, tmp_path):
    log, program = tmp_path / "calls.jsonl", "print(flush=True); __import__('time').sleep(60)"
    command = [*GOALPLAN, "watch", "--upstream", upstream, "-o", log, "--", sys.executable]
    with subprocess.Popen([*command, "-c", program], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert "cut" not in repr(Ledger.load(log))


def test_with_no_requests_the_likely_cause_is_named(goalplan, upstream):
    status, printed = goalplan("watch", "--upstream", upstream, "--", sys.executable, "-c", "")
    assert status == 0
    assert "takes its address from its own settings" in printed


def test_a_fixed_port_is_used_unless_it_is_taken(goalplan, upstream):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        watch = ["watch", "--upstream", upstream, "--port", port, "--", sys.executable, "-c"]
        assert goalplan(*watch, "")[0] == 2
    status, printed = goalplan(*watch, "import os; print(os.environ['OPENAI_BASE_URL'])")
    assert (status, printed.splitlines()[0]) == (0, f"http://127.0.0.1:{port}/v1")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("-- no-such-program", 127, "could not be run"),
        ("-o . -- true", 2, "not an ordinary file"),
        ("-o missing/log -- true", 2, "missing"),
        ("--upstream ftp://x -- true", 2, "must be an address"),
    ],
)
def test_what_cannot_be_watched_is_refused(goalplan, upstream, arguments, status, words):
    found, printed = goalplan("watch", "--upstream", upstream, *arguments.split())
    assert found == status
    assert words in printed


@pytest.mark.parametrize(
    ("openings", "strict"), [(["a", "a"], 0), (["9:41", "9:42"], 1), (["a"], 2), ([], 2)]
)
def test_only_strict_fails_on_a_miss_or_on_nothing_to_check(goalplan, root, openings, strict):
    log = write_log(root / "calls.jsonl", openings)
    assert goalplan("cache", log)[0] == 0
    assert goalplan("cache", log, "--strict", "--html", root / "report.html")[0] == strict
    assert (root / "report.html").exists()


def test_a_report_never_replaces_its_log(goalplan, root):
    log = write_log(root / "calls.jsonl", ["a"])
    assert goalplan("cache", log, "--html", log)[0] == 2
    assert len(Ledger.load(log).rows()) == 1
