"""`headers` and `extra_body`."""

import pytest
from support.replies import code, fail, say, verdict

from goalplan_magics import GoalPlanError, generate_plan

SECRET = "plain words of a gateway"


def test_both_go_with_every_request_of_every_api(kernel, server, api):
    kernel.ok(
        "%config GoalPlan.headers = {'X-Team': 'blue', 'authorization': 'Basic dXNlcg=='}\n"
        "%config GoalPlan.extra_body = {'seed': 7, 'store': None, 'stream_options': {'a': 1}}"
    )
    server.script(say("Done."), judge=[verdict(True)])
    kernel.ok("%%goal\nBe happy")
    for seen in server.seen:
        assert (seen.headers["x-team"], seen.headers["authorization"]) == ("blue", "Basic dXNlcg==")
        assert (seen.body["seed"], "store" in seen.body) == (7, False)
        assert seen.body["stream_options"] == {"a": 1} | (
            {"include_usage": True} if api == "chat" else {}
        )


def test_a_headers_value_reaches_no_message_output_or_journal(new_kernel, server, tmp_path):
    kernel = new_kernel()
    kernel.ok("%load_ext goalplan_magics")
    server.script(say("1. Go."), fail(401, f"Bad header {SECRET}"), code("print(word)"), say("Ok."))
    kernel.ok("%plan go")
    kernel.ok(f"word = {SECRET!r}\n%config GoalPlan.headers = {{'X-Gate': word}}")
    shown = kernel.fails("%go --yes").error
    kernel.ok("%go --yes")
    for line in ("%config GoalPlan", "%config GoalPlan.headers", "%goalplan", "%goalplan context"):
        shown += kernel.ok(line).text
    written = "".join(path.read_text() for path in (tmp_path / "home").rglob("*.jsonl"))
    for text in (shown, written, server.seen[-1].text):
        assert "[secret]" in text
        assert SECRET not in text
    assert server.seen[-1].headers["x-gate"] == SECRET


@pytest.mark.parametrize(
    "words",
    [
        "Unsupported parameter: 'temperature' is not supported with this model.",
        "`temperature` is deprecated for this model.",
    ],
)
def test_a_refused_temperature_is_left_out_until_it_is_changed(kernel, server, api, words):
    server.otherwise = lambda seen: (
        fail(400, words) if seen.body.get("temperature", 1) != 1 else say("1. Go.")
    )
    text = kernel.ok("%config GoalPlan.extra_body = {'temperature': 0.2}\n%plan a\n%plan b").text
    kernel.ok("%config GoalPlan.extra_body = {'temperature': 1}\n%plan c")
    assert [seen.body.get("temperature") for seen in server.seen] == [0.2, None, None, 1]
    assert text.count("refuses temperature = 0.2") == 1


def test_a_key_under_anthropics_older_name_is_the_only_one_sent(kernel, server):
    server.script(say("1. Go."))
    kernel.ok("%config GoalPlan.api = 'messages'\n%config GoalPlan.headers = {'X-Api-Key': 'k'}")
    kernel.ok("%plan go")
    headers = server.seen[0].headers
    assert (headers["x-api-key"], "authorization" in headers) == ("k", False)


def test_a_refused_field_of_the_users_is_named_and_not_dropped(kernel, server):
    kernel.ok("%config GoalPlan.extra_body = {'seed': 0}")
    server.otherwise = fail(400, "Unsupported parameter: seed")
    assert "Correct seed in GoalPlan.extra_body" in kernel.fails("%plan go").error
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("HEADERS", "X-Gate: private", "must be a dict, or its JSON"),
        ("HEADERS", '{"X-Gate": "private\\nHost: a"}', "no HTTP header may have"),
        ("EXTRA_BODY", '{"messages": "private"}', "cannot set messages"),
    ],
)
def test_a_bad_value_is_refused_and_not_quoted(configured, monkeypatch, name, value, words):
    monkeypatch.setenv(f"GOALPLAN_{name}", value)
    with pytest.raises(GoalPlanError, match=f"GOALPLAN_{name}.*{words}") as raised:
        generate_plan("x")
    assert "private" not in str(raised.value)
