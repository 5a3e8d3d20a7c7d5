"""Fair misses, their mends and `assert_cached`, on a cache that reuses any shared start."""

import base64
import random
import re
import uuid

import anthropic
import openai
import pytest
from support.caches import REPLY, PrefixCache

from benchmarks._app_texts import ANSWER_RULES, CONTRACT, PASSAGES, POLICY, QUESTIONS
from benchmarks._apps import SOUND, WITH_A_BUG, Clients, assistant, system, user
from goalplan_magics import watch
from goalplan_magics.cache.reuse import name_of_varying


def watched(app):
    cache = PrefixCache()
    clients = Clients(cache.client(), cache.client(anthropic.Anthropic))
    with watch(clients.openai) as one, watch(clients.anthropic) as other:
        app(clients)
    return one if one.rows() else other


def calls(prompts, model="m", provider="auto", **options):
    client = PrefixCache().client()
    with watch(client, provider=provider) as ledger:
        for messages in prompts:
            client.chat.completions.create(model=model, messages=messages, **options)
    return ledger


def misses(ledger):
    return [row for row in ledger.rows() if row["miss_cause"] not in (None, "first request")]


def processed(ledger):
    return sum(row["prompt_tokens"] - row["cached_tokens"] for row in ledger.rows())


@pytest.mark.parametrize("app", WITH_A_BUG)
def test_a_bug_is_named_and_its_mend_saves_what_was_said(app):
    cause, mend = WITH_A_BUG[app]
    ledger, mended = (watched(lambda clients, f=flag: app(clients, f)) for flag in (False, True))
    assert {(row["miss_cause"], mend in row["mend"]) for row in misses(ledger)} == {(cause, True)}
    predicted = sum(row["missed_tokens"] for row in misses(ledger))
    assert predicted == pytest.approx(processed(ledger) - processed(mended), rel=0.1)
    with pytest.raises(AssertionError, match=f"{cause}, in \\d requests"):
        ledger.assert_cached(0.9)
    assert misses(mended) == []
    mended.assert_cached(0.99)


@pytest.mark.parametrize("app", SOUND)
def test_a_sound_app_has_no_miss(app):
    ledger = watched(app)
    assert misses(ledger) == []
    ledger.assert_cached(0.99)


@pytest.mark.parametrize(
    ("top", "what"),
    [
        (lambda n: f"Now: 2026-03-09T09:41:0{n}.{n}52Z", "the time"),
        (lambda n: f"Today is March {n + 8}, 2026.", "the date"),
        (lambda n: f"Trace {uuid.uuid5(uuid.NAMESPACE_DNS, str(n))}", "the id"),
        (lambda n: f"You speak with {['Ada', 'Bo', 'Cyrus'][n]}.", "the text that varies"),
    ],
)
@pytest.mark.parametrize("below", [["Ada", "Bo", "Cyrus"], [text * 20 for text in PASSAGES[:3]]])
@pytest.mark.parametrize("gap", ["\n", " "])
def test_what_varies_at_the_top_is_found_whatever_varies_below(top, what, below, gap):
    def prompts(count):
        rules = ANSWER_RULES.replace("\n", gap)
        return [[system(gap.join([top(n), rules, below[n]])), user("Hi")] for n in range(count)]

    for count in (2, 3):
        rows = calls(prompts(count)).rows()[1:]
        assert {(row["miss_cause"], row["mend"]) for row in rows} == {
            ("system prompt changed", f"Move {what} to the end.")
        }
        assert all(row["first_difference"].startswith("system prompt, byte ") for row in rows)


@pytest.mark.parametrize("seed", range(12))
def test_passages_that_recur_by_chance_are_no_miss(seed):
    chance, index = random.Random(seed), [text * 3 for text in PASSAGES]
    prompts = [
        [system(ANSWER_RULES), user("\n\n".join([*chance.sample(index, 3), f"Question {n}?"]))]
        for n in range(14)
    ]
    assert misses(calls(prompts)) == []


def test_examples_that_are_chosen_for_each_question_are_no_sliding_window():
    pairs = [[user(text * 2), assistant("workshop")] for text in PASSAGES]
    prompts = [
        [system(POLICY), *pairs[n], *pairs[n + 1], user(question)]
        for n, question in enumerate(QUESTIONS[:5])
    ]
    assert misses(calls(prompts)) == []


def test_a_question_that_repeats_an_example_starts_no_conversation():
    shots = [one for text in PASSAGES for one in (user(text), assistant("The workshop, I think."))]
    prompts = [
        [system(POLICY), *shots, user(last)] for last in (PASSAGES[2], "Hi", PASSAGES[5], "Oh")
    ]
    assert misses(calls(prompts)) == []


@pytest.mark.parametrize("where", ["system", "question"])
def test_a_chat_may_retrieve_for_its_newest_question_and_not_into_its_system_prompt(where):
    prompts, history = [], []
    for question, passage in zip(QUESTIONS, PASSAGES, strict=True):
        found = {"system": "", "question": ""} | {where: passage * 8}
        prompts.append(
            [system(POLICY + found["system"]), *history, user(found["question"] + question)]
        )
        history += [user(question), assistant(REPLY)]
    causes = [row["miss_cause"] for row in misses(calls(prompts))]
    assert causes == ["system prompt changed"] * 5 * (where == "system")


def test_one_prompt_for_two_models_is_no_miss():
    client = PrefixCache().client()
    with watch(client) as ledger:
        for question in QUESTIONS[:2]:
            for model in ("large", "small"):
                client.chat.completions.create(
                    model=model, messages=[system(POLICY), user(question)]
                )
    assert [row["compared_with"] for row in ledger.rows()] == [None, None, 1, 2]


@pytest.mark.parametrize("gap", ["\n", ", "])
def test_a_list_in_no_fixed_order_is_to_be_sorted(gap):
    lines, chance = POLICY.split("\n"), random.Random(0)
    prompts = [[system(gap.join(chance.sample(lines, len(lines)))), user(q)] for q in QUESTIONS]
    assert {row["mend"] for row in misses(calls(prompts))} == {
        "Sort the items that came in another order."
    }


def test_a_servers_failure_on_a_shared_document_is_a_miss():
    cache = PrefixCache()
    with watch(client := cache.client()) as ledger:
        for question in QUESTIONS[:2]:
            client.chat.completions.create(model="m", messages=[user(f"{CONTRACT}\n{question}")])
            cache.seen.clear()
    [row] = misses(ledger)
    assert row["miss_cause"] == "provider"
    assert row["missed_tokens"] > 0.85 * row["prompt_tokens"]


def stamped(count=3):
    return [[system(f"It is 9:41:0{n}.\n{POLICY * 6}"), user(QUESTIONS[n])] for n in range(count)]


def test_the_saving_is_priced_at_the_models_list_price():
    ledger = calls(stamped(), "gpt-6.1-terra", "openai")
    row = ledger.rows()[-1]
    assert row["missed_cost"] == pytest.approx(row["missed_tokens"] * (1 - 0.05) / 1e6)
    said = re.search(
        r"Mend: Move the time to the end, with prompt_cache_breakpoint.*: that saves about "
        r"([\d,]+) tokens a request, \$([\d.]+) for each 1,000\.",
        repr(ledger),
    )
    assert int(said[1].replace(",", "")) == pytest.approx(row["missed_tokens"], rel=0.01)
    assert float(said[2]) == pytest.approx(row["missed_cost"] * 1000, abs=0.01)
    assert "$" not in repr(calls(stamped()))  # a server of your own sends no bill


def test_assert_cached_fails_with_the_evidence_and_never_passes_on_nothing():
    with pytest.raises(AssertionError) as failure:
        calls(stamped()).assert_cached(0.5)
    assert re.fullmatch(
        r"\d+ of [\d,]+ reusable tokens were read from cache: 0\.\d%, and 50% is required\.\n"
        r"- system prompt changed, in 2 requests\n.*\n  Request 3, system prompt, byte 12: .*\n"
        r"  Move the time to the end: that saves about [\d,]+ tokens a request\.",
        str(failure.value),
    )
    calls(stamped()).assert_cached(0)
    for prompts, words in (([], "No request was recorded"), (stamped(1), "nothing was checked")):
        with pytest.raises(AssertionError, match=words):
            calls(prompts).assert_cached(0)
    for share in (90, -1, "0.9", float("nan")):
        with pytest.raises(ValueError, match="from 0 to 1"):
            calls([]).assert_cached(share)


def test_images_are_compared_without_their_base64():
    def picture(seed):
        data = base64.b64encode(random.Random(seed).randbytes(30_000)).decode()
        return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}

    class ImagesAreShort(PrefixCache):
        def count(self, body):
            def short(content):
                if isinstance(content, str):
                    return content
                return f"{content[0]['image_url']['url'][-9:]} " * 40

            messages = [one | {"content": short(one["content"])} for one in body["messages"]]
            return super().count({"messages": messages})

    client = ImagesAreShort().client(openai.OpenAI)
    with watch(client) as ledger:
        later = []
        for seed in (1, 1, 2):
            later += [assistant(f"Seen {len(later)}."), user(POLICY)]
            client.chat.completions.create(model="m", messages=[user([picture(seed)]), *later])
    _, same, other = ledger.rows()
    assert (same["miss_cause"], other["miss_cause"]) == (None, "message edited")
    assert same["prompt_bytes"] < 2 * len(POLICY) + 100
    assert "[image/png, 30,000 bytes, #" in other["first_difference"]
    assert picture(2)["image_url"]["url"][30:50] not in repr(ledger) + ledger._repr_html_()


def test_a_clock_that_passes_noon_is_still_named_as_the_time():
    was, now = (f"Started: Monday {time}\nModel: m" for time in ("11:58 AM", "12:03 PM"))
    assert name_of_varying(was, now) == "the time"
