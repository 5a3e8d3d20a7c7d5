"""The real tiny model on the embedded server."""

import re
import shlex
import shutil
import subprocess
from contextlib import closing
from unittest.mock import Mock

import psutil
import pytest
from support.faults import broken_hub
from support.server import wait_until

from goalplan_magics.core.conversation import Message
from goalplan_magics.core.model import Request
from goalplan_magics.models.local.files import obtain
from goalplan_magics.models.local.model import LocalModel

LOAD = "%load_ext goalplan_magics"


@pytest.fixture(scope="session")
def tiny_file(model_home):
    return obtain("local:tiny", model_home, print).path


@pytest.fixture
def refusing_hub():
    with broken_hub(refuses="GGUF") as address:
        yield address


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


def plan_go_and_goal(kernel):
    """Whatever the model writes, the goal is out of reach, so a continuation is sent."""
    plan = kernel.ok("%config GoalPlan.max_steps = 1\n%plan print the number one")
    assert re.search(r"^1\. \w", plan.text, re.MULTILINE)
    kernel.ok("%go --yes --keep-going")
    goal = kernel.ok("%%goal --yes --keep-going --turns 2\nSet x to 1\nassert 1 == 2")
    cached, prompt = re.search(r"([\d,]+) of ([\d,]+) prompt tokens read", goal.text).groups()
    assert int(cached.replace(",", "")) > 0.6 * int(prompt.replace(",", ""))
    return plan


def test_requests_in_quick_succession_need_no_retry(model_home, tiny_file):
    """llama.cpp offers to keep a connection and then hangs up, which failed one request in ten."""
    listener, request = Mock(), Request((Message("user", "Hello"),), max_tokens=1)
    with closing(LocalModel("local:tiny", "auto", str(model_home), 0)) as model:
        replies = [model.complete(request, listener) for _ in range(100)]
    assert all(reply.usage.prompt_tokens for reply in replies)
    listener.notice.assert_not_called()


def test_local_falls_back_visibly_caches_and_ends_with_the_kernel(
    new_kernel, model_home, tiny_file, refusing_hub, tmp_path
):
    hub_env = {"HF_ENDPOINT": refusing_hub, "HF_HOME": str(tmp_path)}
    kernel = new_kernel(
        GOALPLAN_MODEL="local", GOALPLAN_HOME=str(model_home), GOALPLAN_JOURNAL="off", **hub_env
    )
    kernel.ok(LOAD)
    assert psutil.Process(kernel.pid).children() == []
    plan = plan_go_and_goal(kernel)
    assert "Using local:tiny instead" in plan.text
    assert "SmolLM2-135M-Instruct on this machine" in plan.text
    assert "xllamacpp" not in kernel.value("list(__import__('sys').modules)")

    (first,) = psutil.Process(kernel.pid).children()
    assert {link.laddr.ip for link in first.net_connections()} == {"127.0.0.1"}
    kernel.interrupt()
    kernel.ok("pass")
    assert not gone(first)
    first.kill()
    wait_until(lambda: gone(first))
    cell = kernel.start("%plan again")
    kernel.until(lambda: cell.status or "planning" in cell.text)
    assert "had stopped" in cell.text
    (second,) = psutil.Process(kernel.pid).children()
    psutil.Process(kernel.pid).kill()
    wait_until(lambda: gone(second))


def test_a_missing_or_broken_file_is_named(kernel, tmp_path):
    path = tmp_path / "my model.gguf"
    kernel.ok(f"%goalplan model local:{path}")
    assert f"no file {path}" in kernel.fails("%plan go").error
    path.write_bytes(b"not a model")
    assert "failed to start" in kernel.fails("%plan go").error


@pytest.mark.slow
def test_a_broken_download_leaves_no_model_and_can_be_stopped(new_kernel, tmp_path):
    with broken_hub() as hub:
        kernel = new_kernel(
            GOALPLAN_MODEL="local:tiny", HF_ENDPOINT=hub, HF_HOME=str(tmp_path / "hub")
        )
        assert "run the cell again" in kernel.fails(f"{LOAD}\n%plan go").error
        cell = kernel.start("%plan go")
        kernel.until(lambda: "0 of 5 MB" in cell.text)
        kernel.interrupt()
        assert kernel.finish(cell).error_name == "KeyboardInterrupt"
    assert psutil.Process(kernel.pid).children() == []
    assert list(tmp_path.rglob("*.gguf")) == []


@pytest.mark.slow
def test_the_users_own_file_streams_and_reports_its_cache(new_kernel, tiny_file):
    kernel = new_kernel(GOALPLAN_MODEL=f"local:{tiny_file}")
    report = kernel.run(f"{LOAD}\n%goalplan model --check").text
    assert "Streaming: works" in report
    assert "Cache counts: works" in report


@pytest.mark.slow
@pytest.mark.skipif(
    not shutil.which("llama-server"), reason="needs llama.cpp's llama-server on PATH"
)
def test_an_outside_llama_server(new_kernel, tiny_file, tmp_path):
    log = tmp_path / "server.log"
    # Left free, the tiny model rambles until its window is full.
    grammar = r'root ::= "1. " [a-zA-Z ]{5,40} "\n```python\n" [^`]{5,60} "\n```"'
    options = shlex.split("--host 127.0.0.1 --port 0 --jinja -c 8192 -np 1 --temp 0")
    command = ["llama-server", "-m", tiny_file, "--grammar", grammar, *options]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            url = wait_until(lambda: re.search(r"listening on (http://\S+)", log.read_text()))[1]
            kernel = new_kernel(
                GOALPLAN_BASE_URL=f"{url}/v1",
                GOALPLAN_TOOLS="fenced",
                GOALPLAN_PROVIDER="llama.cpp",
            )
            kernel.ok(LOAD)
            plan_go_and_goal(kernel)
        finally:
            process.kill()
