"""`%goalplan lab`, against the scripted server."""

import re
from itertools import pairwise

import pytest
from support.replies import code, say
from support.server import assert_extends


@pytest.fixture(autouse=True)
def answers(server):
    server.otherwise = say("In the loft.")


def salt(seen):
    return seen.items[0]["content"].partition("\n")[0]


def test_five_arms_each_break_the_prefix_in_their_own_way(kernel, server, api):
    server.script(code("x = 1"), say(""))  # neither may spoil the history
    text = kernel.ok("%goalplan lab --turns 4 --yes").text
    outcomes = dict(re.findall(r"^(\w+): .*\. (?:\d miss\w*: )?([^.]+)\.$", text, re.MULTILINE))
    assert outcomes == {
        "append": "No miss was seen",
        "rewrite": "system prompt changed",
        "timestamp": "system prompt changed",
        "reorder": "tools reordered",
        "window": "message dropped",
    }
    for before, after in pairwise(server.seen[:4]):
        assert_extends(before, after)
        assert after.last.startswith("The goal is not met yet.")

    kernel.ok("%goalplan lab --turns 4 append --yes")
    salts = [salt(seen) for seen in server.seen]
    assert len(set(salts)) == 6
    assert salts == [one for one in salts[::4] for _ in range(4)]
    assert all(salt(seen) in str(seen.body["tools"][0]) for seen in server.seen)
    assert "sent nothing" in kernel.ok("%goalplan context").text


def test_the_prompts_cost_is_apart_from_that_of_the_replies(kernel, server):
    kernel.ok("%config GoalPlan.provider = 'openai'\n%config GoalPlan.model = 'gpt-6.1-terra'")
    kernel.ok("%config GoalPlan.api = 'chat'")
    usages = [(900, 900)] * 2 + [(0, 20)] * 2  # `append` has the cache, and far longer replies
    for cached, output in usages:
        details = {"prompt_tokens_details": {"cached_tokens": cached}}
        server.script(
            say("Yes.", usage={"prompt_tokens": 1000, "completion_tokens": output, **details})
        )
    text = kernel.ok("%goalplan lab --turns 2 append rewrite --yes").text
    append, rewrite = (
        list(map(float, prices)) for prices in re.findall(r"(?m)\$([\d.]+) +\$([\d.]+)$", text)
    )
    assert append[0] < rewrite[0] < rewrite[1] < append[1]


def test_a_paid_provider_states_the_cost_and_asks_first(kernel, server):
    kernel.ok("%config GoalPlan.provider = 'openai'\n%config GoalPlan.model = 'gpt-6.1-terra'")
    refused = kernel.fails("%goalplan lab")
    assert re.search(r"25 requests.* up to about \$0\.\d+", refused.text)
    assert "--yes" in refused.error
    kernel.typed = ["no", "Y"]
    kernel.fails("%goalplan lab", live=True)
    assert "--prefix 1280" in kernel.fails("%goalplan lab --prefix 900 --yes").error
    assert server.seen == []

    kernel.ok("%goalplan lab append", live=True)
    assert len(server.seen[0].items[0]["content"].split()) > 1024  # a word is a token or more


def test_only_a_server_of_your_own_goes_unasked(kernel, server):
    assert "price is not known" in kernel.fails("%goalplan lab").text
    kernel.ok("%config GoalPlan.provider = 'vllm'")
    assert "sends no bill" in kernel.ok("%goalplan lab append").text
    kernel.ok("%config GoalPlan.model = 'gpt-6.1-terra'")  # so a proxy, on vLLM's port
    assert "--yes" in kernel.fails("%goalplan lab").error


def test_a_students_arm(kernel, server):
    kernel.ok(
        "def shout(request, turn):\n"
        "    'The last reply is shortened.'\n"
        "    if turn > 2:\n"
        "        request['messages'][2]['content'] = 'Loft' + '!' * turn\n"
    )
    text = kernel.ok("%goalplan lab --yes --turns 3 shout").text
    assert "shout: The last reply is shortened. 1 miss: message edited." in text
    assert [seen.items[2]["content"] for seen in server.seen[1:3]] == ["In the loft.", "Loft!!!"]


def test_an_arm_is_called_once_a_turn_and_may_have_a_built_ins_name(kernel, server):
    kernel.ok(
        "from os.path import relpath as window\n"
        "turns = []\n"
        "def timestamp(request, turn):\n"
        "    turns.append(turn)\n"
        "    request['messages'][0]['content'] += ' Mine.'\n"
    )
    text = kernel.ok("%goalplan lab --yes --turns 3 timestamp window").text
    assert kernel.value("turns") == [1, 2, 3]
    assert "timestamp (yours): No miss was seen." in text
    assert "window: Only the last exchange is kept" in text
    assert " Mine." in kernel.ok("%goalplan context timestamp").text
    assert "append, timestamp (yours), window" in kernel.fails("%goalplan context rewrite").error


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("windw", "Did you mean window?"),
        ("--turn 3", "Did you mean --turns?"),
        ("--turns 1", "--turns takes 2 to 50"),
        ("--prefix 999999", "at most 100,000"),
        ("--prefix 50000", "token_budget"),
        ("early", "failed on turn 1: ZeroDivisionError"),
        ("wrong", 'must edit request["messages"]'),
    ],
)
def test_mistakes_are_refused_before_anything_is_sent(kernel, server, line, words):
    kernel.ok("def early(request, turn): 1 / 0\ndef wrong(request, turn): return 'text'")
    assert words in kernel.fails(f"%goalplan lab --yes {line}").error
    assert server.seen == []


def test_an_interrupt_keeps_the_finished_arms(kernel, server):
    server.script(*[say("Loft.")] * 3, say("", silent=True))
    cell = kernel.start("%goalplan lab --yes --turns 2")
    kernel.until(lambda: "rewrite, turn 2 of 2" in cell.text)
    assert '<progress max="10" value="3">' in cell.html
    kernel.interrupt()
    assert kernel.finish(cell).error_name == "KeyboardInterrupt"
    assert "append:" in cell.text
    assert "rewrite" not in cell.text


def test_the_playground_follows_its_goal(kernel):
    assert "Nothing was left out" in kernel.ok("%goalplan lab --playground", live=True).html
    criteria = "".join(f"\n- criterion {number} " + "é" * 40 for number in range(30))
    for typed, words in ((f"Do it{criteria}", "items left out"), ("assert 1 ==", "ine 1")):
        kernel.set(kernel.widget("Goal"), value=typed)
        kernel.until(lambda w=words: any(w in str(s.get("value")) for s in kernel.widgets.values()))
