"""A request of our own, kept whole so that it can be shown."""

from dataclasses import dataclass, replace

from ...core.model import ModelInfo, Reply, Request, Usage
from ..bodies import Body


@dataclass(frozen=True)
class Sent:
    model: ModelInfo
    request: Request
    body: Body
    usage: Usage
    earlier: "Sent | None"  # the request before it, whose own `earlier` is None

    @staticmethod
    def after(last: "Sent | None", model: ModelInfo, request: Request, reply: Reply) -> "Sent":
        return Sent(model, request, reply.sent, reply.usage, last and replace(last, earlier=None))

    @property
    def only_grew(self) -> bool:
        """Whether the conversation was only appended to, whatever the request's body shows."""
        if self.earlier is None or self.earlier.model.origin != self.model.origin:
            return False
        old, new = self.earlier.request, self.request
        return old.tools == new.tools and new.messages[: len(old.messages)] == old.messages
