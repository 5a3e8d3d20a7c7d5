"""What one run may spend, in tokens and in dollars. Both are checked before each request."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import ceil

from ..core.errors import GoalPlanError
from ..core.model import Message, ModelInfo, Reply, Request, Usage
from ..core.text import byte_size

# Only for what no server has counted yet. Prose is nearer 4 and numbers nearer 2.
_BYTES_PER_TOKEN = 3
_PIXELS_PER_TOKEN = 28 * 28

Price = Callable[[ModelInfo, Usage], float | None]


def message_bytes(messages: tuple[Message, ...]) -> int:
    return sum(
        byte_size(message.content) + sum(byte_size(call.arguments) for call in message.calls)
        for message in messages
    )


def estimated_tokens(messages: tuple[Message, ...]) -> int:
    pixels = sum(image.width * image.height for message in messages for image in message.images)
    return message_bytes(messages) // _BYTES_PER_TOKEN + pixels // _PIXELS_PER_TOKEN


@dataclass
class Budget:
    tokens: int
    dollars: float  # 0 is no limit
    price: Price
    tokens_spent: int = 0
    dollars_spent: float = 0.0
    _last_cost: dict[str, float | None] = field(default_factory=dict)  # by model

    def require(self, info: ModelInfo, request: Request, new: tuple[Message, ...]) -> None:
        """Raise if the request would pass a budget. `new` are the messages that no cache holds."""
        fresh = estimated_tokens(new)
        if self.tokens_spent + fresh > self.tokens:
            raise GoalPlanError(
                f"The next request (about {fresh:,} new tokens) would pass this run's token "
                f"budget: {self.tokens_spent:,} of {self.tokens:,} are spent. Raise it with:\n"
                f"%config GoalPlan.token_budget = {2 * (self.tokens + fresh)}"
            )
        if self.dollars:
            self._require_dollars(info, estimated_tokens(request.messages), fresh)

    def spend(self, info: ModelInfo, request: Request, reply: Reply) -> None:
        """Count a reply. If its server reports nothing, go by size, so that the budget binds."""
        usage = reply.usage
        prompt, output = usage.prompt_tokens, usage.output_tokens
        if prompt is None:  # an outside agent reports the rest when its turn ends
            prompt = estimated_tokens(reply.answers if info.is_outside else request.messages)
        output = estimated_tokens((reply.message,)) if output is None else output
        self.tokens_spent += max(prompt - (usage.cached_tokens or 0), 0) + output
        if self.dollars:
            counted = replace(usage, prompt_tokens=prompt, output_tokens=output)
            cost = self.price(info, counted) if usage.cost is None else usage.cost
            self._last_cost[info.origin] = cost
            self.dollars_spent += cost or 0

    def _require_dollars(self, info: ModelInfo, prompt: int, fresh: int) -> None:
        last = self._last_cost.get(info.origin, 0.0)
        if last is None or info.is_outside:  # which reports none until its turn has ended
            raise GoalPlanError(
                f"GoalPlan.cost_budget cannot be kept: {info.host} reports no cost, and no price "
                f"of {info.name} is known. To go by GoalPlan.token_budget alone:\n"
                "%config GoalPlan.cost_budget = 0"
            )
        # With no list price, the last bill is the best guess at the next.
        cost = self.price(info, Usage(prompt, max(prompt - fresh, 0), output_tokens=0)) or last
        if (needed := self.dollars_spent + cost) > self.dollars:
            raise GoalPlanError(
                f"The next request (about ${cost:,.4f}) would pass this run's cost budget: "
                f"${self.dollars_spent:,.4f} of ${self.dollars:,.4f} are spent. Raise it with:\n"
                f"%config GoalPlan.cost_budget = {ceil(200 * needed) / 100}"
            )
