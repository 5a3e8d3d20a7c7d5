"""Twelve small apps of common kinds. Six have a cache bug, which `mended` takes out."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from ._app_texts import (
    ANSWER_RULES,
    CONTRACT,
    CONTRACT_QUESTIONS,
    EXAMPLES,
    PASSAGES,
    POLICY,
    QUESTIONS,
    SEARCHES,
    TOOLS,
)

Message = dict[str, Any]
_REPLY_TOKENS = 24


@dataclass(frozen=True)
class Clients:
    openai: Any
    anthropic: Any

    def chat(self, messages: list[Message], **options: Any) -> str:
        reply = self.openai.chat.completions.create(
            model="m", messages=messages, max_tokens=_REPLY_TOKENS, temperature=0, **options
        )
        return reply.choices[0].message.content or "OK"

    def respond(self, instructions: str, text: str) -> None:
        self.openai.responses.create(
            model="m", instructions=instructions, input=text, max_output_tokens=_REPLY_TOKENS
        )

    def message(self, instructions: str, text: str) -> None:
        with self.anthropic.messages.stream(
            model="m", system=instructions, messages=[user(text)], max_tokens=_REPLY_TOKENS
        ) as stream:
            stream.until_done()


def system(text: str) -> Message:
    return {"role": "system", "content": text}


def user(text: str) -> Message:
    return {"role": "user", "content": text}


def assistant(text: str) -> Message:
    return {"role": "assistant", "content": text}


def _clock(call: int) -> str:
    return f"Current time: {datetime(2026, 3, 9, 9, 41) + timedelta(seconds=47 * call)}"


def _found(numbers: tuple[int, ...]) -> str:
    return "Passages:\n" + "\n\n".join(PASSAGES[number] for number in numbers)


def _tools(names: list[str]) -> list[Message]:
    return [
        {
            "type": "function",
            "function": {
                "name": name,
                "description": TOOLS[name][0],
                "parameters": {
                    "type": "object",
                    "properties": {TOOLS[name][1]: {"type": "string"}},
                },
            },
        }
        for name in names
    ]


def support_chat(clients: Clients, mended: bool) -> None:
    """The time opens the system prompt."""
    history: list[Message] = []
    for turn, question in enumerate(QUESTIONS[:5]):
        history.append(user(f"{question}\n{_clock(turn)}" if mended else question))
        opening = POLICY if mended else f"{_clock(turn)}\n{POLICY}"
        history.append(assistant(clients.chat([system(opening), *history])))


def manual_search(clients: Clients, mended: bool) -> None:
    """Retrieved passages stand above the fixed rules."""
    for question, numbers in SEARCHES:
        parts = [ANSWER_RULES, _found(numbers)] if mended else [_found(numbers), ANSWER_RULES]
        clients.chat([system("\n\n".join(parts)), user(question)])


def ticket_router(clients: Clients, mended: bool) -> None:
    """Its examples are shuffled for each ticket."""
    shuffler = random.Random(1)
    for ticket in QUESTIONS[:5]:
        examples = EXAMPLES if mended else shuffler.sample(EXAMPLES, len(EXAMPLES))
        shots = [one for text, label in examples for one in (user(text), assistant(label))]
        clients.chat([system("Name the team for each ticket, in one word."), *shots, user(ticket)])


def order_agent(clients: Clients, mended: bool) -> None:
    """Its tools come from a registry that has no fixed order."""
    history, shuffler = [system("You look after a bicycle shop's orders.")], random.Random(2)
    for question in QUESTIONS[:5]:
        names = sorted(TOOLS) if mended else shuffler.sample(sorted(TOOLS), len(TOOLS))
        history.append(user(question))
        history.append(assistant(clients.chat(history, tools=_tools(names), tool_choice="none")))


def tutor(clients: Clients, mended: bool) -> None:
    """It keeps a sliding window of three exchanges."""
    history: list[Message] = []
    for passage in [*PASSAGES, *QUESTIONS[:1]]:
        history.append(user(f"Explain this to a beginner: {passage}"))
        recent = history if mended else history[-5:]
        history.append(assistant(clients.chat([system("You teach bicycle repair."), *recent])))


def contract_reader(clients: Clients, mended: bool) -> None:
    """The question stands above the document. It uses Anthropic's client."""
    for question in CONTRACT_QUESTIONS:
        parts = [CONTRACT, f"Question: {question}"]
        clients.message("Answer from the contract.", "\n\n".join(parts if mended else parts[::-1]))


def shared_helpdesk(clients: Clients) -> None:
    """Three customers take turns, each in a conversation that only grows."""
    talks = [[system(POLICY)] for _ in range(3)]
    for turn in range(3):
        for number, talk in enumerate(talks):
            talk.append(user(QUESTIONS[(2 * number + turn) % len(QUESTIONS)]))
            talk.append(assistant(clients.chat(talk)))


def review_labeller(clients: Clients) -> None:
    """Fixed examples, and a new last question."""
    shots = [one for text, label in EXAMPLES for one in (user(text), assistant(label))]
    for review in [*QUESTIONS[:4], "Thanks!"]:
        clients.chat([system("Label each message with one word."), *shots, user(review)])


def repair_search(clients: Clients) -> None:
    """Rules, then passages that recur in other places, the question and a short reminder."""
    for question, numbers in SEARCHES:
        text = f"{_found(numbers)}\n\nQuestion: {question}\nAnswer from the passages alone."
        clients.chat([system(ANSWER_RULES), user(text)])


def policy_faq(clients: Clients) -> None:
    """A fixed document, with the question and the time last. It uses Anthropic's client."""
    for call, question in enumerate(QUESTIONS[:5]):
        clients.message(POLICY, f"{question}\n{_clock(call)}")


def order_summariser(clients: Clients) -> None:
    """One call for each record, all with the same fields. It uses the Responses API."""
    numbers = random.Random(3)
    for _ in range(5):
        record = {
            "order": numbers.randrange(10_000, 99_999),
            "status": numbers.choice(["packed", "shipped"]),
            "currency": "EUR",
            "lines": [
                {"sku": numbers.randrange(1000, 9999), "quantity": 1, "warehouse": "main"}
                for _ in range(3)
            ],
        }
        clients.respond("Summarise the order in one sentence.", json.dumps(record, indent=2))


def long_assistant(clients: Clients) -> None:
    """It has fixed tools, and replaces most of its history with a summary when that grows long."""
    opening = system("You help a bicycle mechanic.")
    history: list[Message] = []
    for passage in PASSAGES:
        if len(history) >= 8:
            history = [user("So far we covered chains, brakes and tyres."), *history[-1:]]
        history.append(user(f"Note this down: {passage}"))
        reply = clients.chat([opening, *history], tools=_tools(sorted(TOOLS)), tool_choice="none")
        history.append(assistant(reply))


# Each with the cause that names its bug, and words that its mend must hold.
WITH_A_BUG: dict[Callable[[Clients, bool], None], tuple[str, str]] = {
    support_chat: ("system prompt changed", "Move the time to the newest message"),
    manual_search: ("system prompt changed", "Move the text that varies to the end"),
    ticket_router: ("message edited", "examples in one fixed order"),
    order_agent: ("tools reordered", "Sort the tools"),
    tutor: ("message dropped", "Let the history grow"),
    contract_reader: ("message edited", "Move the text that varies to the end"),
}
SOUND: tuple[Callable[[Clients], None], ...] = (
    shared_helpdesk,
    review_labeller,
    repair_search,
    policy_faq,
    order_summariser,
    long_assistant,
)
