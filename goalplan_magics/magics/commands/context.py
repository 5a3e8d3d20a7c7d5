"""Show exactly what the model was last sent: [--judge] [--json | --tokens] [a lab ARM]."""

import json
from typing import Any

from ...app.notebook import Notebook
from ...cache.prompt import labelled
from ...cache.recorder import Sent
from ...cache.rules import cache_rules
from ...core.errors import GoalPlanError
from ...core.model import Channel, Conversation
from ...core.text import map_strings
from ...models.apis.wire import data_url
from ...settings import current_settings
from ...ui.blocks import Block, note, preformatted
from ...ui.cards.context import context_view
from ...ui.run_view import RunView
from ..flags import Arguments, read_arguments


def run(notebook: Notebook, view: RunView, line: str) -> None:
    arguments = read_arguments(line, ["judge", "json", "tokens"], anywhere=True)
    if "json" in arguments and "tokens" in arguments:
        raise GoalPlanError("Choose one of --json and --tokens.")
    channel: Channel = "judge" if "judge" in arguments else "agent"
    conversation = notebook.state.conversations[channel]
    if arguments.prose:
        sent: Sent | None = _of_arm(notebook, arguments)
        heading, footnote = f"The last request of the arm {arguments.prose}", ""
    else:
        sent = notebook.session.recorder.last_sent.get(channel)
        heading = f"The {channel}'s last answered request"
        footnote = "The next request adds the reply and what has happened since."
        if not conversation.messages:
            footnote = "The next request starts a new prefix."
    if sent:
        model = sent.model
        heading += f", to {model.name}"
        body, rules = sent.body, cache_rules(model.provider, model.api, model.name)
        if "tokens" in arguments:
            view.show(_tokens(notebook, channel, sent, heading))
            return
    elif not conversation.messages:
        view.show(note(f"The {channel} has been sent nothing in this conversation."))
        return
    elif "tokens" in arguments:
        raise GoalPlanError(
            "Nothing has been sent since the restart, so there are no tokens to show. "
            "%goalplan context shows the restored conversation."
        )
    else:
        body, rules = _restored(conversation), cache_rules("other", "chat", "")
        heading = f"The {channel}'s restored conversation"
        footnote = "Nothing has been sent since the restart. The next request begins with this."
    # What we send is masked already, but a reply is replayed as the model wrote it.
    mask = notebook.session.mask
    if "json" in arguments:
        shown = map_strings(labelled(body), mask)
        view.show(preformatted(json.dumps(shown, ensure_ascii=False, indent=2)))
    else:
        view.show(context_view(heading, body, rules, footnote, mask))


def _of_arm(notebook: Notebook, arguments: Arguments) -> Sent:
    arms, name = notebook.session.recorder.last_in_lab, arguments.prose
    sent = arms.get(f"{name} (yours)") or arms.get(name)
    if sent is None or "judge" in arguments:
        choice = f": {', '.join(arms)}" if arms else ""
        raise GoalPlanError(
            "%goalplan context takes --judge, --json, --tokens, "
            f"or the name of an arm that the last lab ran{choice}."
        )
    return sent


def _tokens(notebook: Notebook, channel: Channel, sent: Sent, heading: str) -> Block:
    from ...cache.tokens import read_tokens
    from ...ui.charts import token_view

    if sent.model.provider != "llama.cpp":
        raise GoalPlanError(
            "--tokens needs llama.cpp, which shows how it renders a prompt: a local model, or a "
            'llama-server with %config GoalPlan.provider = "llama.cpp"'
        )
    session = notebook.session
    endpoint = session.models.endpoint(current_settings(), channel, _NoListener())
    if endpoint.info.origin != sent.model.origin:
        raise GoalPlanError(
            f"That request went to {sent.model.name}, and another model is set now. "
            "Send a request first."
        )
    return token_view(heading, read_tokens(sent, endpoint, session.mask))


class _NoListener:
    """No request is made, so there are no events."""

    def text(self, chunk: str) -> None: ...

    def notice(self, text: str) -> None: ...

    def waiting(self, status: str = "") -> None: ...


def _restored(conversation: Conversation) -> dict[str, Any]:
    messages: list[dict[str, Any]] = [{"role": "system", "content": conversation.system}]
    for message in conversation.messages:
        calls = [{"name": call.name, "arguments": call.arguments} for call in message.calls]
        extra = {"tool_calls": calls} if calls else {}
        images = [{"type": "image_url", "image_url": data_url(image)} for image in message.images]
        content = [{"text": message.content}, *images] if images else message.content
        messages.append({"role": message.role, "content": content, **extra})
    return {"messages": messages}
