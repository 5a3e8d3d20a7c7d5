import pytest
from support.replies import code, fail, say, verdict

OVERFLOW = fail(400, "Too many.", code="context_length_exceeded")


def tokens(count):
    return {"prompt_tokens": count, "input_tokens": count}


def test_a_filling_context_warns_once_at_each_level(kernel, server):
    kernel.ok("%config GoalPlan.context_window = 1000")
    server.script(*(say("1. Go.", usage=tokens(count)) for count in (700, 810, 850, 960)))
    assert ["% full" in kernel.ok("%plan go").text for _ in range(4)] == [False, True, False, True]


def test_silent_truncation_is_noticed(kernel, server):
    server.script(say("1. Go.", usage=tokens(4000)), say("1. Go.", usage=tokens(2000)))
    assert "may be dropping old messages" in kernel.ok("%plan a\n%plan b").text


def test_compact_keeps_the_goal_the_plan_and_the_variables(kernel, server, api):
    assert "nothing to compact" in kernel.fails("%goalplan compact").error
    server.script(
        say("1. The plan."),
        code("chatter = 'x' * 9"),
        fail(400),
        say("The summary."),
        say("1. B."),
        say("1. C."),
    )
    kernel.ok("rows = [1]\n%plan first")
    kernel.fails("%%goal --yes\nThe intent\n- the criterion")
    assert "deliberate cache miss" in kernel.ok("%goalplan compact").text
    server.assert_append_only()

    server.seen.clear()
    kernel.ok("%plan second\n%plan third")
    system, opening = server.seen[0].items
    assert system["role"] == "system"
    for kept in (
        "The summary.",
        "The intent",
        "the criterion",
        "1. The plan.",
        "\nrows: list",
        "second",
    ):
        assert kept in opening["content"]
    assert "'x' * 9" not in opening["content"]
    server.assert_append_only()


@pytest.mark.parametrize(
    "overflow", [OVERFLOW, fail(413), fail(400, "exceeds the available context size")]
)
def test_overflow_is_summarised_once_and_the_run_goes_on(kernel, server, overflow):
    server.script(
        say("1. Go."),
        code("runs.append(1); print('the output')"),
        overflow,
        say("So far."),
        say("Done."),
    )
    kernel.ok("runs = []\n%plan go\n%go --yes")
    assert kernel.value("runs") == [1]
    assert len(server.seen[-1].items) == 2
    assert "So far." in server.seen[-1].last
    assert "the output" in server.seen[-1].last


def test_a_second_overflow_is_an_error_and_keeps_the_plan(kernel, server):
    server.script(say("1. Go."), code("1"), OVERFLOW, say("So far."), OVERFLOW)
    assert "still pending" in kernel.fails("%plan go\n%go --yes").error
    assert len(server.seen) == 5


def test_a_message_too_long_by_itself_costs_no_history(kernel, server):
    server.script(say("1. Go."), OVERFLOW, say("1. Again."))
    kernel.ok("%plan go")
    assert "Shorten the text" in kernel.fails("%plan " + "word " * 5000).error
    kernel.ok("%plan again")
    server.assert_append_only()


def test_the_judge_starts_anew_when_its_context_is_full(kernel, server):
    server.script(
        code("1"), say("Done."), say("Done."), judge=[verdict(False), OVERFLOW, verdict(True)]
    )
    kernel.ok("%%goal --yes\nThe intent")
    assert [len(seen.items) for seen in server.judge_requests] == [2, 4, 2]
    assert "The intent" in server.judge_requests[-1].last
