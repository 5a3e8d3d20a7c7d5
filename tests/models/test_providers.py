"""A plan, a go and a goal under each provider's habits."""

import re

import pytest
from support.dialects import DIALECTS, VLLM, DeepSeek, Gemini, OpenAI
from support.replies import Reply, code, fail, say, verdict


def use(kernel, server, dialect):
    server.dialect = dialect()
    kernel.ok(
        f"%config GoalPlan.provider = {dialect.provider!r}\n"
        f"%config GoalPlan.model = {dialect.model!r}"
    )


@pytest.mark.parametrize("dialect", DIALECTS)
def test_plan_go_and_goal(kernel, server, dialect):
    use(kernel, server, dialect)
    server.script(
        say("1. Set a and b."), code("a = 1", "b = 2"), say("Done."),
        code("c = 3"), say("Done."), code("d = 4"), say("Done."),
        judge=[verdict(False), verdict(True)],
    )  # fmt: skip
    plan = kernel.ok("%plan set them\n%go --yes")
    goal = kernel.ok("%%goal --yes\nSet c and d")
    assert kernel.value("a, b, c, d") == (1, 2, 3, 4)
    assert len(server.seen) == 9
    assert "private" not in plan.text
    assert ("Hm" in plan.text) == (dialect.provider == "anthropic")  # whose thinking holds notes
    assert bool(re.search(r"bytes · [1-9][\d,]* of", goal.text)) == dialect.reports_cache
    assert ("bytes · cache use not reported" in goal.text) != dialect.reports_cache
    server.assert_append_only()


def test_openai_is_forbidden_tools_while_planning_and_asked_to_explain_misses(kernel, server):
    use(kernel, server, OpenAI)
    kernel.ok('%config GoalPlan.brief = "short"')  # the full one has looks, which a plan may use
    server.script(say("1. Go."), say("Step 1: done"))
    kernel.ok("%plan go\n%go")
    plan, go = (seen.body for seen in server.seen)
    assert (plan["tool_choice"], go.get("tool_choice")) == ("none", None)
    assert go["prompt_cache_options"] == {"comparison_response_id": f"resp_{server.serial - 1}"}
    assert kernel.id not in go["prompt_cache_key"]


@pytest.mark.parametrize("first", [OpenAI, DeepSeek])
def test_a_change_of_model_is_shown_and_keeps_reasoning_from_the_new_provider(
    kernel, server, first
):
    use(kernel, server, first)
    server.script(say("1. Go."), code("a = 1"), say("Done."), say("1. More."))
    kernel.ok("%plan go\n%go --yes")
    use(kernel, server, Gemini)
    assert "other on 127.0.0.1" in kernel.ok("%goalplan model other").text
    assert "model changed" in kernel.ok("%plan more").text
    assert server.seen[-1].body["model"] == "other"
    assert "a = 1" in server.seen[-1].text
    assert not any(private in server.seen[-1].text for private in ("sealed", "Hm, well"))


def test_a_refused_optional_field_is_dropped_and_stays_dropped(kernel, server):
    server.script(
        fail(422, "Extra inputs are not permitted: stream_options"), say("1. A."), say("1. B.")
    )
    assert "refuses stream_options" in kernel.ok("%plan a\n%plan b").text
    assert ["stream_options" in seen.body for seen in server.seen] == [True, False, False]


def test_model_check_reports_each_part_and_runs_nothing(kernel, server):
    server.script(say("Hello."), code("ran = 1"), say("Hello."), say("Hello."), say("1. Go."))
    assert kernel.ok("%goalplan model --check").text.count(": works.") == 3
    assert kernel.value("'ran' in globals()") is False
    kernel.ok("%plan go")
    assert "Hello" not in server.seen[-1].text


def test_model_check_does_not_ask_again_after_a_call_that_rambles(kernel, server):
    rambling = Reply(calls=(("run_python", '{"code": "' + "print(2); " * 40),), finish="length")
    server.script(say("Hello."), rambling, say("Hello."), say("Hello."))
    assert "did not ask to run code" in kernel.fails("%goalplan model --check").text
    assert len(server.seen) == 4


def test_model_check_gives_the_providers_fixes(kernel, server):
    use(kernel, server, VLLM)
    server.otherwise = say("Hello.")
    report = kernel.fails("%goalplan model --check").text
    assert "--enable-auto-tool-choice" in report
    assert "--enable-prompt-tokens-details" in report
