"""Servers that refuse a part of the history, or word a reply in a way of their own."""

import json
import uuid

import pytest
from support.dialects import Dialect, Ollama, OpenRouter, deltas, thinking
from support.faults import stream
from support.replies import Reply, code, fail, say

import goalplan_magics as gp


def plan():
    return gp.generate_plan("x", scope=uuid.uuid4().hex)


class Fussy(Dialect):
    """It thinks aloud, and refuses any request in which `refuses` finds something."""

    def __init__(self, refuses, answer):
        self.refuses, self.answer = refuses, answer

    def refusal(self, seen):
        return self.answer if any(map(self.refuses, seen.body["messages"])) else None

    def restyle(self, events, seen):
        return thinking({"reasoning": "Hm."}) + events


def has_reasoning(turn):
    return "reasoning" in turn


def has_empty_text(turn):
    return turn["content"] == ""


@pytest.mark.parametrize(
    ("refuses", "answer"),
    [
        (has_reasoning, fail(400, "property 'reasoning' is unsupported")),
        (has_reasoning, fail(422, "Extra inputs are not permitted")),
        (has_empty_text, fail(400, "text content blocks must be non-empty")),
        (has_empty_text, fail(400, "Invalid value for 'content'")),
        (lambda turn: has_reasoning(turn) or has_empty_text(turn), fail(400, "Invalid messages")),
        (lambda turn: turn["role"] == "system", fail(500, "System role not supported")),
    ],
)
def test_what_is_refused_is_adapted_once_and_remembered(kernel, server, refuses, answer):
    server.dialect = Fussy(refuses, answer)
    server.script(say("1. Go."), code("runs.append(1)"), say("Done."))
    first = kernel.ok("runs = []\n%plan go\n%go --yes")
    assert " refuses " in first.text

    earlier = len(server.seen)
    server.script(say("1. Again."), code("runs.append(2)"), say("Done."))
    second = kernel.ok("%plan again\n%go --yes")
    assert [seen.answered for seen in server.seen[earlier:]] == [True] * 3
    assert kernel.value("runs") == [1, 2]
    assert not any(word in second.text for word in (" refuses ", "miss"))
    server.assert_append_only()


def test_a_refusal_that_nothing_cures_changes_nothing(kernel, server):
    server.dialect = Fussy(lambda turn: "forbidden" in turn["content"], fail(400, "Invalid input"))
    server.otherwise = say("1. Go.")
    kernel.ok("%plan go")
    assert "Invalid input" in kernel.fails("%plan forbidden").error
    kernel.ok("%plan again")
    assert server.seen[-1].items[2]["reasoning"] == "Hm."
    server.assert_append_only()


@pytest.mark.parametrize(
    "answer",
    [
        fail(400, "The request exceeds the maximum allowed input length"),
        fail(400, "Zu lang."),
        fail(500, "KV cache is full"),
        say("", finish="length"),
    ],
)
def test_compact_works_whatever_an_overflow_is_called(kernel, server, api, answer):
    server.otherwise = say("1. " + "Go on. " * 500)
    kernel.ok("%plan a\n%plan b\n%plan c\n%plan --clear")
    room = len(server.seen[-1].text) // 2
    server.otherwise = lambda seen: answer if len(seen.text) > room else say("1. Short.")
    stuck = kernel.run("%plan d")
    if stuck.status == "error":
        assert stuck.error.endswith("\n%goalplan compact")
        kernel.ok("%goalplan compact\n%plan d")
    assert kernel.value("gp.get_pending_plan(gp.current_scope()).plan") == "1. Short."


def test_a_reply_cut_at_the_size_of_a_window_is_an_overflow(kernel, server):
    full = say("1. G", finish="length", usage={"prompt_tokens": 4090, "completion_tokens": 6})
    server.script(say("1. Go."), full, say("So far."), say("1. Again."))
    assert "Compacted" in kernel.ok("%plan go\n%plan on").text


@pytest.mark.parametrize("opening", ["", "<think>"])
def test_steps_and_code_in_a_thought_are_ignored(kernel, server, api, opening):
    kernel.ok("%config GoalPlan.tools = 'fenced'\nruns = []")
    server.script(
        say(f"{opening}1. Drop it all.\nNo.\n</think>\n\n1. Count."),
        say(f"{opening}```python\nruns.append(0)\n```\nNo.</think>```python\nruns.append(1)\n```"),
        say(f"{opening}That is it.</think>Step 1: done."),
    )
    shown = kernel.ok("%plan count").text
    assert kernel.value("gp.get_pending_plan(gp.current_scope()).plan") == "1. Count."
    shown += kernel.ok("%go --yes").text
    assert kernel.value("runs") == [1]
    assert not any(thought in shown for thought in ("Drop it all", "append(0)", "That is it"))
    assert "Drop it all" in server.seen[-1].text  # or the prefix would change


def test_a_closing_tag_that_is_only_spoken_of_hides_nothing(server, configured):
    text = "1. Cut each reply at `</think>`.\n2. Count."
    server.script(say(text))
    assert plan() == text


def test_content_as_a_list_of_parts(server, configured):
    class InParts(Dialect):
        def restyle(self, events, seen):
            thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
            for delta in deltas(events):
                delta["content"] = [thought, {"type": "text", "text": delta.get("content", "")}]
            return events

    server.dialect = InParts()
    server.script(say("1. Go on and on."))
    assert plan() == "1. Go on and on."


TEXT = {"choices": [{"delta": {"content": "1. Go."}}]}
USAGE = {"prompt_tokens": 70, "completion_tokens": 3}


@pytest.mark.parametrize(
    "ending",
    [
        stream({"choices": [{"finish_reason": "STOP", "usage": USAGE}]}).body,
        stream({"choices": [{"delta": {"finish_reason": "eos"}}], "x_groq": {"usage": USAGE}}).body,
        stream({"usage": USAGE}, {"finish_reason": "stop", "usage": None}).body,
        stream({"usage": USAGE}).body + "data: [DONE]\n\n",
    ],
)
def test_endings_and_usage_wherever_they_stand(kernel, server, ending):
    server.script(Reply(body=stream(TEXT).body + ending))
    kernel.ok("%plan go")
    row = kernel.value("gp.ledger().rows()[-1]")
    assert (row["prompt_tokens"], row["output_tokens"]) == (70, 3)


@pytest.mark.parametrize("name", ["anthropic/claude-haiku-4.5", "~anthropic/claude-haiku-latest"])
def test_claude_on_openrouter_is_asked_to_cache(server, configured, monkeypatch, name):
    monkeypatch.setenv("GOALPLAN_PROVIDER", "openrouter")
    monkeypatch.setenv("GOALPLAN_MODEL", name)
    server.dialect, server.otherwise = OpenRouter(), say("1. Go.")
    plan()
    assert server.seen[0].body["cache_control"] == {"type": "ephemeral"}


def test_ollama_is_sent_the_models_own_temperature_unless_one_is_chosen(kernel, server):
    server.dialect, server.otherwise = Ollama(), say("1. Go.")
    kernel.ok("%config GoalPlan.provider = 'ollama'\n%plan a")
    kernel.ok("%config GoalPlan.extra_body = {'temperature': 0}\n%plan b")
    assert [seen.body["temperature"] for seen in server.seen] == [0.3, 0]


def test_the_default_model_behind_openais_own_variable_gets_responses(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "openai-key")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.script(say("1. Go."))
    plan()
    assert (server.seen[0].api, server.seen[0].body["model"]) == ("responses", "gpt-6.1-terra")


UPSTREAM = {"raw": json.dumps({"error": {"message": "prompt is too long"}})}


@pytest.mark.parametrize(
    ("answer", "cause", "last_line"),
    [
        (fail(400, "x is not a valid model ID"), "valid model", '%config GoalPlan.model = "NAME"'),
        (fail(400, "API key not valid."), "needs a key", "getpass.getpass()"),
        (fail(403, "Input was flagged", metadata={"reasons": ["x"]}), "moderation", "reset"),
        (fail(400, "Provider returned error", metadata=UPSTREAM), "too long", "larger window."),
        (fail(404, "No endpoints found that support tool use"), "calls tools", 'tools = "fenced"'),
        (fail(400, "For function tools use /v1/responses"), "Responses", 'api = "responses"'),
    ],
)
def test_a_refusal_gets_its_cause_and_its_own_fix(server, configured, answer, cause, last_line):
    server.otherwise = answer
    with pytest.raises(gp.GoalPlanError, match=cause) as raised:
        plan()
    assert str(raised.value).endswith(last_line)
    assert len(server.seen) == 1
