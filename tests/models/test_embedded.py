"""The real tiny model on the embedded server."""

import os
import re
import stat
import time
from contextlib import closing
from unittest.mock import Mock

import psutil
import pytest
from support.faults import broken_hub
from support.server import wait_until

from goalplan_magics.core.model import Message, Request
from goalplan_magics.models.local.files import obtain
from goalplan_magics.models.local.model import LocalModel
from goalplan_magics.models.local.server import trim

LOAD = "%load_ext goalplan_magics"


@pytest.fixture(scope="session")
def tiny_file(model_home):
    return obtain("local:tiny", model_home, print).path


@pytest.fixture
def refusing_hub():
    with broken_hub(refuses="B-Instruct") as address:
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
    goal = kernel.ok("%%goal --yes --keep-going --turns 2 --attempts 1\nSet x to 1\nassert 1 == 2")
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


def test_the_size_comes_from_the_catalogue_or_else_from_the_server(model_home, tiny_file):
    def parameters(name):
        with closing(LocalModel(name, "auto", str(model_home), 0)) as model:
            assert model.complete(Request((Message("user", "Hi"),), max_tokens=2), Mock()).text
            return model.prepare(Mock()).parameters

    assert parameters("local:tiny") == 135_000_000
    assert parameters(f"local:{tiny_file}") == 134_515_008


def test_local_falls_back_visibly_caches_and_ends_with_the_kernel(
    new_kernel, tiny_file, refusing_hub, tmp_path
):
    home = tmp_path / "only-tiny"  # the shared one may hold local:small
    (home / "models").mkdir(parents=True)
    (home / "models" / tiny_file.name).symlink_to(tiny_file)
    hub_env = {"HF_ENDPOINT": refusing_hub, "HF_HOME": str(tmp_path)}
    kernel = new_kernel(
        GOALPLAN_MODEL="local", GOALPLAN_HOME=str(home), GOALPLAN_JOURNAL="off", **hub_env
    )
    kernel.ok(LOAD)
    assert psutil.Process(kernel.pid).children() == []
    plan = plan_go_and_goal(kernel)
    assert "Using local:small instead" in plan.text
    assert "Using local:tiny instead" in plan.text
    assert "SmolLM2-135M-Instruct on this machine" in plan.text
    assert "xllamacpp" not in kernel.value("list(__import__('sys').modules)")

    (first,) = psutil.Process(kernel.pid).children()
    assert {c.laddr.ip for c in psutil.net_connections() if c.pid == first.pid} == {"127.0.0.1"}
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


@pytest.mark.parametrize("journal", ["on", pytest.param("off", marks=pytest.mark.slow)])
def test_a_restarted_kernel_does_not_read_its_conversation_again(
    new_kernel, tiny_file, tmp_path, journal
):
    (tmp_path / "home" / "models").mkdir(parents=True)
    (tmp_path / "home" / "models" / tiny_file.name).symlink_to(tiny_file)
    env = {"GOALPLAN_MODEL": "local:tiny", "GOALPLAN_JOURNAL": journal}
    first = new_kernel(**env)
    first.ok(f"{LOAD}\n%plan print the number one")
    (before,) = first.value("gp.ledger().rows()")
    first.kill()
    second = new_kernel(first.id, **env)
    second.ok(f"{LOAD}\n%plan print two as well")
    (after,) = second.value("gp.ledger().rows()")
    saved = list((tmp_path / "home").glob("slots/*"))
    if journal == "off":
        assert (after["cached_tokens"], saved) == (0, [])
    else:
        assert after["cached_tokens"] >= before["prompt_tokens"]
        assert [stat.S_IMODE(file.stat().st_mode) for file in saved] == [0o600]


@pytest.mark.slow
def test_clearing_the_cache_leaves_none_in_memory_or_on_disk(new_kernel, tiny_file, tmp_path):
    (tmp_path / "home" / "models").mkdir(parents=True)
    (tmp_path / "home" / "models" / tiny_file.name).symlink_to(tiny_file)
    kernel, slots = new_kernel(GOALPLAN_MODEL="local:tiny"), tmp_path / "home" / "slots"
    kernel.ok(f"{LOAD}\n%plan print the number one\n%reload_ext goalplan_magics")
    wait_until(lambda: list(slots.glob("*.bin")))
    for _ in ("a saved cache", "a running server"):
        assert "so is the embedded model's cache" in kernel.ok("%goalplan cache --clear").text
        assert list(slots.iterdir()) == []
        kernel.ok("%goalplan reset\n%plan print the number one")
        assert [row["cached_tokens"] for row in kernel.value("gp.ledger().rows()")] == [0]


def test_saved_slots_are_bounded_by_size_and_age(tmp_path):
    for name, size, days in (("new", 60, 0), ("big", 50, 1), ("fits", 40, 2), ("old", 0, 8)):
        (tmp_path / name).write_bytes(bytes(size))
        os.utime(tmp_path / name, (0, time.time() - days * 86400))
    trim(tmp_path, 100)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["fits", "new"]


def test_a_missing_or_broken_file_is_named(kernel, tmp_path):
    path = tmp_path / "my model.gguf"
    assert f"no file {path}" in kernel.fails(f"%goalplan model local:{path}").error
    path.write_bytes(b"not a model")
    kernel.ok(f"%goalplan model local:{path}")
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
