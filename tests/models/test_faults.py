"""Each fault's message. test_fault_runs.py checks what is left afterwards."""

import uuid

import pytest
from support.faults import FAULTS, refusing_url, stream
from support.replies import Reply, fail, say
from support.server import EVENTS

import goalplan_magics as gp


def plan_error():
    with pytest.raises(gp.GoalPlanError) as raised:
        gp.generate_plan("x", scope=uuid.uuid4().hex)
    assert len(str(raised.value).splitlines()) <= 3
    return str(raised.value)


@pytest.mark.parametrize("api", EVENTS)
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_and_not_retried_beyond_the_sdk(
    server, configured, monkeypatch, name, api
):
    monkeypatch.setenv("GOALPLAN_API", api)
    server.otherwise, requests, words = FAULTS[name]
    assert words in plan_error()
    assert len(server.seen) == requests


@pytest.mark.parametrize(
    "event",
    [
        {"type": "error", "code": "x", "message": "try later"},
        {"type": "response.failed", "response": {"error": {"code": "x", "message": "try later"}}},
    ],
)
def test_responses_failures_that_the_sdk_lets_pass(server, configured, monkeypatch, event):
    monkeypatch.setenv("GOALPLAN_API", "responses")
    server.script(stream(event))
    assert "try later" in plan_error()


@pytest.mark.parametrize(("api", "build"), EVENTS.items())
@pytest.mark.parametrize("step", [23, pytest.param(1, marks=pytest.mark.slow)])
def test_a_stream_that_ends_at_any_byte_is_whole_or_a_failure(
    server, configured, monkeypatch, api, build, step
):
    monkeypatch.setenv("GOALPLAN_API", api)
    monkeypatch.setattr("goalplan_magics.agent.request._FIRST_WAIT", 0)
    body, scope, outcomes = (
        stream(*build(say("1. Go on.", chunk=5), 1, 1, 1)).body,
        uuid.uuid4().hex,
        set(),
    )
    for length in range(len(body), -1, -step):
        server.clear()
        server.otherwise = Reply(body=body[:length])
        try:
            outcomes.add(gp.generate_plan("x", scope=scope))
        except gp.GoalPlanError:
            outcomes.add("failed")
    assert outcomes == {"1. Go on.", "failed"}


def test_a_server_that_is_down_is_named_with_its_setting(configured, monkeypatch):
    with refusing_url() as url:
        monkeypatch.setenv("GOALPLAN_BASE_URL", url)
        error = plan_error()
    assert url.split("/")[2] in error
    assert "GoalPlan.base_url" in error


def test_a_silent_server_times_out(server, configured, monkeypatch):
    monkeypatch.setenv("GOALPLAN_REQUEST_TIMEOUT", "0.1")
    server.otherwise = say("", silent=True)
    assert "GoalPlan.request_timeout" in plan_error()


def test_waits_are_shown(kernel, server):
    server.script(fail(429, headers={"retry-after-ms": ""}), fail(500), say("1. Go."))
    text = kernel.ok("%plan go").text
    assert "answered 429. Try 2 of 3 in 0." in text
    assert "answered 500. Try 3 of 3" in text
