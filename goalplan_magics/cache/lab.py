"""Sending one short loop to a real model in several ways, to compare what each costs."""

import json
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace

from ..agent.budget import message_bytes
from ..agent.request import send_request
from ..core.errors import GoalPlanError
from ..core.model import ACKNOWLEDGEMENT, Message, ModelInfo, Reply, Request, Tool, Usage
from ..core.run import Run
from ..core.text import one_line, paragraphs
from ..models.endpoint import DEFAULT_MODEL
from ..providers import is_self_hosted
from . import arms
from .arms import Arm, LabRequest
from .exchange import own_exchange
from .ledger import Entry, LedgerRows, LedgerWriter, total
from .prices import list_price
from .recorder import Sent
from .rules import cache_rules

DEFAULT_TURNS = 5
REPLY_TOKENS = 32
MAX_TURNS = 50
MAX_PREFIX = 100_000

_SHORTEST_PREFIX = 400
_MARGIN = 1.25  # over the provider's minimum, as tokenizers differ
_BYTES_PER_TOKEN = 3.5  # a little under the truth for this text, so that estimates err high
_ROLES = ("system", "user", "assistant")


@dataclass
class ArmResult:
    name: str
    description: str
    entries: list[Entry] = field(default_factory=list)
    last: Sent | None = None

    @property
    def processed(self) -> float | None:
        """Prompt tokens that the server did not take from its cache."""
        return total(entry.fresh_tokens for entry in self.entries)

    @property
    def seconds(self) -> float:
        """The time until the first token, which is the part that a cache shortens."""
        return sum(entry.first_token_seconds or entry.seconds for entry in self.entries)

    def prompt_cost(self, *, at_default_prices: bool) -> float | None:
        """Price the prompts alone. The replies' length is chance, and would blur the comparison."""
        if self.processed is None:
            return None
        prices = []
        for entry in self.entries:
            model, provider, host = entry.model, entry.provider, entry.host
            if at_default_prices:
                model, provider, host = DEFAULT_MODEL, "openai", ""
            usage = replace(entry.usage, output_tokens=0)
            prices.append(list_price(usage, model, provider, host, entry.started))
        return total(prices)

    def cost(self, *, at_default_prices: bool) -> float | None:
        if not at_default_prices:
            return total(entry.cost for entry in self.entries)
        if self.processed is None:
            return None
        return total(
            list_price(entry.usage, DEFAULT_MODEL, "openai", "", entry.started)
            for entry in self.entries
        )


class Lab:
    """One run of the lab. As its requests' `Listener`, it ignores text and checks for Stop."""

    def __init__(
        self, run: Run, chosen: Mapping[str, Arm], turns: int | None, prefix: int | None
    ) -> None:
        self._run = run
        self._arms = chosen
        self._on_progress: Callable[[], None] = lambda: None
        self.turns = turns or DEFAULT_TURNS
        if not 2 <= self.turns <= MAX_TURNS:
            raise GoalPlanError(f"--turns takes 2 to {MAX_TURNS}: a first turn has nothing to hit.")
        if prefix and prefix > MAX_PREFIX:
            raise GoalPlanError(f"--prefix takes at most {MAX_PREFIX:,} tokens.")
        self.model = run.model_info("agent")
        self.prefix = _prefix_for(self.model, prefix)
        self.results = [
            ArmResult(name, one_line(arm.__doc__ or "", 100)) for name, arm in chosen.items()
        ]
        self.own = [name for name, arm in chosen.items() if arm not in arms.BUILT_IN.values()]
        self.most_tokens = self._estimate_tokens_in_all()

    @property
    def requests(self) -> int:
        return self.turns * len(self._arms)

    @property
    def in_order_of_running(self) -> list[ArmResult]:
        """The arms, the user's own first, so that a mistake in one shows before much is paid."""
        return sorted(self.results, key=lambda result: result.name not in self.own)

    @property
    def done(self) -> int:
        return sum(len(result.entries) for result in self.results)

    @property
    def is_free(self) -> bool:
        """Whether the run costs nothing. A paid model's name on a local port is a proxy."""
        return is_self_hosted(self.model.provider) and self.most_cost() is None

    def most_cost(self) -> float | None:
        """Price the worst case: nothing is read from cache, and everything is written to it."""
        model, tokens = self.model, self.most_tokens // self.requests
        provider = "other" if is_self_hosted(model.provider) else model.provider
        usage = Usage(tokens, 0, tokens, REPLY_TOKENS)
        each = list_price(usage, model.name, provider, model.host, time.time())
        return None if each is None else each * self.requests

    def run_arms(self, on_progress: Callable[[], None]) -> None:
        self._on_progress = on_progress
        for result in self.in_order_of_running:
            writer, before = LedgerWriter(LedgerRows(), self._run.mask), None
            result.entries = writer.entries
            replies: list[str] = []
            for request in self._requests(result.name, self._arms[result.name], replies):
                reply = send_request(self._run, request, request.messages[-1:], aside=self)
                before = writer.record(result.name, own_exchange(self.model, reply), before)
                result.last = Sent.after(result.last, self.model, request, reply)
                replies.append(_as_text(reply))
                on_progress()

    def text(self, chunk: str) -> None:
        pass

    def notice(self, text: str) -> None:
        self._run.notice(text)

    def waiting(self, status: str = "") -> None:
        self._run.stop_if_cancelled()
        self._on_progress()

    def _requests(self, name: str, arm: Arm, replies: list[str]) -> Iterator[Request]:
        """Yield an arm's requests. The caller adds each reply to `replies` before the next."""
        # Digits, as their token count varies less than that of letters.
        salt = f"{secrets.randbelow(10**9):09}"
        history = [{"role": "system", "content": arms.handbook(self.prefix)}]
        for turn in range(1, self.turns + 1):
            history.append(arms.continuation(turn))
            draft = {"messages": deepcopy(history), "tools": arms.tools()}
            messages, tools = _apply_arm(name, arm, draft, turn, salt)
            yield Request(messages, tools, f"lab-{salt}", max_tokens=REPLY_TOKENS)
            history.append({"role": "assistant", "content": replies[-1]})

    def _estimate_tokens_in_all(self) -> int:
        """Estimate the run's tokens, and refuse one that passes the window or the budget.

        A user's arm may keep state, so `append` is sized in its place.
        """
        stand_in = ["word " * REPLY_TOKENS]
        sizes = [
            _tokens(request)
            for name, arm in self._arms.items()
            for request in self._requests(name, arms.append if name in self.own else arm, stand_in)
        ]
        window, budget = self.model.context_window, self._run.limits.budget.tokens
        if window and max(sizes) > window:
            raise GoalPlanError(
                f"The lab's longest request, about {max(sizes):,} tokens, would not fit the window "
                f"of {self.model.name} ({window:,}). Lower --prefix or --turns."
            )
        if sum(sizes) > budget:
            raise GoalPlanError(
                f"The lab may read {sum(sizes):,} tokens, and the budget is {budget:,}. "
                "Lower --prefix or --turns, or raise GoalPlan.token_budget."
            )
        return sum(sizes)


def _prefix_for(model: ModelInfo, asked: int | None) -> int:
    rules = cache_rules(model.provider, model.api, model.name)
    known = rules.minimum
    if asked and known and asked < known * _MARGIN:
        raise GoalPlanError(
            f"{model.name} caches nothing under {known:,} tokens. "
            f"Use --prefix {round(known * _MARGIN)} or more."
        )
    return asked or max(round(rules.likely_minimum * _MARGIN), _SHORTEST_PREFIX)


def _apply_arm(
    name: str, arm: Arm, draft: LabRequest, turn: int, salt: str
) -> tuple[tuple[Message, ...], tuple[Tool, ...]]:
    """Let an arm edit a request, and check the result.

    The salt starts both the messages and the tools, as either may come first in a prompt.
    """
    try:
        request = arm(draft, turn) or draft
    except Exception as error:
        raise GoalPlanError(
            f"The arm {name} failed on turn {turn}: {type(error).__name__}: "
            f"{one_line(str(error), 160)}\nAn arm is a function of (request, turn)."
        ) from None
    try:
        first, *rest = (Message(m["role"], m["content"]) for m in request["messages"])
        well_formed = all(m.role in _ROLES and isinstance(m.content, str) for m in (first, *rest))
        tools = tuple(
            Tool(tool["name"], f"{salt} {tool['description']}", tool["parameters"])
            for tool in json.loads(json.dumps(request.get("tools") or []))
        )
    except (TypeError, KeyError, ValueError):
        well_formed = False
    if not well_formed:
        raise GoalPlanError(
            f'The arm {name} must edit request["messages"] (each a role and its content, as text) '
            'or request["tools"] (each a name, description and parameters), and return nothing.'
        )
    return (Message(first.role, f"{salt}\n{first.content}"), *rest), tools


def _as_text(reply: Reply) -> str:
    """Turn a reply into text for the history. Nothing runs in the lab, so calls are text too."""
    calls = (f"{call.name}({call.arguments})" for call in reply.message.calls)
    text = paragraphs(reply.text, *calls)
    return text if text.strip() else ACKNOWLEDGEMENT


def _tokens(request: Request) -> int:
    size = message_bytes(request.messages) + len(json.dumps([vars(t) for t in request.tools]))
    return round(size / _BYTES_PER_TOKEN) + REPLY_TOKENS
