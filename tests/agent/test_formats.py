"""What of a reply runs: with tool calls only the calls, and in either format nothing twice."""

import json
import random

import pytest
from support.replies import Reply, call, code, say, verdict

from goalplan_magics.agent.policy import policy_for
from goalplan_magics.core.model import ModelInfo

CALL = json.dumps({"name": "run_python", "arguments": {"code": "ran.append(1)"}})
GOAL = "%%goal --yes\nassert ran"


def block(source, before="", after=""):
    return f"{before}\n```python\n{source}\n```\n{after}".strip()


@pytest.fixture(autouse=True)
def _ran(request):
    if "kernel" in request.fixturenames:
        request.getfixturevalue("kernel").ok("ran = []")


def mixed_text(draw, called):
    """Prose with code in it that is new, or that a call has run. None of it may run."""
    new = f"ran.append('quoted {draw.randrange(99)}')"
    source = draw.choice([new, *called[-3:]])
    quoted_call = json.dumps({"name": "run_python", "arguments": {"code": source}})
    parts = [
        "The rows look right.",
        block(source, "I ran this:"),
        block(new, "I could also run:", "Shall I?"),
        f"1. First `{new}`\n\n   ```py\n   {new}\n   ```",
        f"~~~python\n{source}\n~~~",
        f"```\n{new}\n```",
        new,
        f"The call was:\n```json\n{quoted_call}\n```\nThat is how it is done.",
        "A call goes in `<tool_call>` tags.",
        'LOOK: inspect("ran")',
    ]
    return "\n\n".join(draw.sample(parts, draw.randint(1, 3)))


@pytest.mark.parametrize("seed", range(20))
def test_of_mixed_prose_quotations_and_calls_only_the_calls_run_each_once(kernel, server, seed):
    draw, called = random.Random(seed), []

    def reply(_):
        pieces = [f"ran.append({len(called) + n})" for n in range(draw.choice([0, 0, 1, 1, 3]))]
        text = mixed_text(draw, called)
        called.extend(pieces)
        return code(*pieces, text=text)

    server.otherwise = reply
    kernel.ok("%config GoalPlan.max_steps = 6")
    kernel.ok("%%goal --yes --keep-going --turns 3\nassert len(ran) > 99")
    kernel.run("%ask --yes and then?")
    server.script(say("1. Add one.\n2. Add more."))
    kernel.ok("%plan more")
    kernel.run("%go --yes")
    assert kernel.value("ran") == list(range(len(called)))
    server.assert_append_only()


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"I will call it.\n```json\n{CALL}\n```",
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"<tool_call>[{CALL}]</tool_call>\nThat will do it.",
        json.dumps({"type": "function", "function": json.loads(CALL)}),
        "<tool_call>\n<function=run_python>\n<parameter=code>\nran.append(1 < 2)\n</parameter>\n"
        "<parameter=step>\n0\n</parameter>\n</function>\n</tool_call>",
    ],
    ids=range(6),
)
def test_a_call_that_the_server_did_not_parse_runs_once_and_after_consent(kernel, server, text):
    server.script(say(text), say(text), say(text))
    kernel.fails(GOAL.replace(" --yes", ""))
    assert kernel.value("ran") == []
    kernel.ok("%goal resume --yes")
    assert (kernel.value("ran"), len(server.seen)) == ([1], 3)
    server.assert_append_only()


@pytest.mark.parametrize("tools", ["native", "fenced"])
@pytest.mark.parametrize("quoted", ["n[0] *= 2", "n[0]*=2  # double it\nm = 1"])
def test_code_that_is_quoted_after_a_continuation_does_not_run_again(kernel, server, tools, quoted):
    def run(source):
        return code(source) if tools == "native" else say(block(source))

    kernel.ok(f"n = [10]\n%config GoalPlan.tools = {tools!r}")
    server.script(run("n[0] *= 2\nm = 1"), run("k = 1"), say("Done."))
    server.script(say(block(quoted, "I ran this:")), judge=[verdict(False), verdict(True)])
    server.otherwise = say("It is 20.")
    kernel.ok("%%goal --yes\nDouble n")
    assert kernel.value("n") == [20]


def test_a_fenced_model_can_ask_to_run_code_again(kernel, server):
    kernel.ok("%config GoalPlan.tools = 'fenced'")
    pieces = (
        "ran.append(1)",
        "print(ran)",
        "ran.append(1)",
        "# again\nran.append(1)",
        "print(ran)",
    )
    server.script(*(say(block(piece)) for piece in pieces), say("Twice."))
    kernel.ok(GOAL)
    assert '"# again"' in server.seen[3].last
    assert server.seen[-1].last == "Output:\n[1, 1]"


@pytest.mark.parametrize("brief", ["full", "short"])
@pytest.mark.parametrize("tools", ["native", "fenced"])
def test_code_in_a_reply_that_asks_first_does_not_run(kernel, server, tools, brief):
    kernel.ok(f"m = [1]\n%config GoalPlan.tools = {tools!r}\n%config GoalPlan.brief = {brief!r}")
    server.script(say("1. Tidy m."), say(block("m.clear()", "I could run this:", "Shall I?")))
    kernel.ok("%plan tidy")
    assert "The agent asks: Shall I?" in kernel.fails("%go --yes").error
    assert kernel.value("m") == [1]


def test_a_turn_that_quotes_code_and_runs_none_is_told_once_how_to_run_it(kernel, server):
    quoting = say(block("ran.append(1)"))
    server.script(quoting, quoting, code("ran.append(2)"), quoting)
    kernel.ok(GOAL)
    _, reminder, continuation, _ = (seen.last for seen in server.seen)
    assert ("call run_python" in reminder, "not met yet" in continuation) == (True, True)
    assert kernel.value("ran") == [2]


@pytest.mark.parametrize(
    "first",
    [
        ("run_python", '{"code": "1 / 0"}'),
        ("run_python", '{"code": "x = 1'),
        ("clean", "{}"),
        ("ask_user", '{"question": "May I save it?"}'),
    ],
    ids=["it raises", "malformed", "unknown", "a question"],
)
def test_calls_after_one_that_failed_or_asked_are_not_run(kernel, server, api, first):
    later = code("ran.append('saved')").calls + call("inspect", name="ran").calls
    server.script(Reply(calls=(first, *later)), say("I see."), say("Yes."))
    kernel.ok("%ask --yes clean and save")
    kernel.ok("%ask --yes really?")
    assert kernel.value("ran") == []
    assert [result[:8] for result in server.seen[1].results[1:]] == ["Not run:"] * 2


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        (say(""), "was empty"),
        (code("ran.append(0)", finish="length"), "cut off"),
        (say('<tool_call>{"name": "run_python", "arguments": {"code": "ran.app'), "not a JSON"),
        (say('<tool_call>{"name": "shell", "arguments": {}}</tool_call>'), "no tool 'shell'"),
    ],
    ids=["empty", "cut", "malformed", "unknown"],
)
def test_a_bad_reply_gets_a_message_that_the_model_can_act_on(kernel, server, api, bad, told):
    server.script(bad, code("ran.append(1)"), say("It is 1."))
    kernel.ok(GOAL)
    first, second, _ = server.seen
    assert (told in second.last, len(second.last) < 400) == (True, True)
    assert second.items[: len(first.items)] == first.items
    assert kernel.value("ran") == [1]


def test_a_second_bad_reply_pauses_the_goal(kernel, server):
    server.script(*[code("ran.append(0)", finish="length")] * 2)
    kernel.fails(GOAL)
    assert kernel.value("ran, gp.current_goal().status") == ([], "paused")


@pytest.mark.parametrize(
    ("name", "parameters", "setting", "may_look"),
    [
        ("prod-1b", None, "auto", True),
        ("SmolLM2-135M", None, "auto", True),
        ("giant-400b", 1_700_000_000, "auto", False),
        ("m", 3_080_000_000, "auto", True),
        ("m", None, "short", False),
        ("m", 135_000_000, "full", True),
    ],
)
def test_the_policy_goes_by_size_and_never_by_name(name, parameters, setting, may_look):
    model = ModelInfo(name, "", "chat", "other", parameters=parameters)
    assert policy_for(model, setting).may_look is may_look


@pytest.mark.parametrize(
    ("ran", "quoted"),
    [
        ("n[0] *= 2", "n[0] *= 2"),
        ("n[0] *= 2", "n[0] *= 2\n...\nn  # [20]"),
        ("if n:\n    n[0] *= 2", "n[0] *= 2"),
        ("n[0] *= 2\n1 / 0", "n[0] *= 2\nhalf = 1 / 2"),
        ("double()", "double()\nprint(n)"),
    ],
)
def test_a_fenced_quotation_in_a_later_question_does_not_run(kernel, server, ran, quoted):
    kernel.ok("%config GoalPlan.tools = 'fenced'\nn = [10]\ndef double(): n[0] *= 2")
    server.script(say(block(ran)), say("Doubled."), say(block(quoted, "I ran this:")), say("Yes."))
    kernel.ok("%ask --yes double it")
    kernel.ok("%ask --yes what did you run?")
    assert kernel.value("n") == [20]


@pytest.mark.parametrize("between", ["n = [10]", "%goalplan undo"])
def test_the_same_code_runs_again_once_its_effect_is_gone(kernel, server, between):
    kernel.ok("%config GoalPlan.tools = 'fenced'\nn = [10]")
    server.script(*[say(block("n[0] *= 2")), say("Doubled.")] * 2)
    kernel.ok("%ask --yes double it")
    kernel.ok(between)
    kernel.ok("%ask --yes double it")
    assert kernel.value("n") == [20]


@pytest.mark.parametrize(
    ("tools", "text"),
    [
        ("fenced", block("ran.append(1)", "Shall I run this? It cannot be undone.")),
        ("fenced", block("ran.append(1)", "", "Shall I?\n\nIt cannot be undone.")),
        ("fenced", block("ran.append(1)", "", "Let me know if you want me to go ahead.")),
        ("native", f"```xml\n<tool_call>{CALL}</tool_call>\n```"),
        ("native", f"Shall I make this call?\n```json\n{CALL}\n```"),
    ],
    ids=range(5),
)
def test_code_that_is_only_offered_does_not_run(kernel, server, tools, text):
    kernel.ok(f"%config GoalPlan.tools = {tools!r}")
    server.script(say(text))
    assert "ran.append(1)" in kernel.ok("%ask --yes what next?").rewritten
    assert kernel.value("ran") == []


def test_a_question_that_leads_into_code_does_not_hold_it_up(kernel, server):
    kernel.ok("%config GoalPlan.tools = 'fenced'")
    server.script(say(block("ran.append(1)", "Why is it empty? Let me see:")), say("It is not."))
    kernel.ok("%ask --yes why?")
    assert kernel.value("ran") == [1]
