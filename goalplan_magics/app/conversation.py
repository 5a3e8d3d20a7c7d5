"""Looking at the conversation and at what it has cost, compacting it, and starting afresh."""

import json
from typing import Any, Literal

from ..agent.dialogue import compact, open_prefix
from ..cache.prompt import labelled
from ..cache.recorder import Sent
from ..cache.rules import cache_rules
from ..cache.tokens import read_tokens
from ..core.errors import GoalPlanError
from ..core.events import RunStarted
from ..core.model import Channel, Conversation
from ..core.text import counted, map_strings, one_line
from ..models.apis.wire import data_url
from ..models.local.model import LocalModel
from ..settings import current_settings, is_local
from ..ui.blocks import Block, note, preformatted
from ..ui.cards.context import context_view
from ..ui.charts import ledger_chart, token_view
from ..ui.run_view import RunView
from .notebook import Notebook
from .setup import describe_models

ContextForm = Literal["card", "json", "tokens"]


def describe_status(notebook: Notebook) -> dict[str, str]:
    """Return a line on each of the model, the conversation, the plan, the goal and the journal."""
    session, state = notebook.session, notebook.state
    size = counted(len(state.conversations["agent"].messages), "message")
    if session.gauge.prompt_tokens:
        size += f", {session.gauge.prompt_tokens:,} tokens"
    goal, journal = state.latest_goal(), session.journal
    return {
        **describe_models(),
        "Scope": session.scope,
        "Conversation": size,
        "Plan": f"pending: {one_line(state.plan.task, 80)}" if state.plan else "none",
        "Goal": f"{goal.id}, {goal.status}: {one_line(goal.intent, 80)}" if goal else "none",
        "Journal": f"{journal.path} {journal.trouble}".strip() if journal.path else "none",
    }


def compact_conversation(notebook: Notebook, view: RunView) -> None:
    """Replace the conversation with a summary."""
    if not notebook.state.conversations["agent"].messages:
        raise GoalPlanError("There is nothing to compact: the conversation is empty.")
    with notebook.run(RunStarted("compact"), view) as run:
        open_prefix(run, "agent")
        compact(run)


def reset(notebook: Notebook, view: RunView) -> None:
    """Drop the conversation, the plan and the goals. Variables stay."""
    notebook.session.reset()
    view.show(
        note("The conversation, plan and goals are cleared. The next request starts a new prefix.")
    )


def show_ledger(notebook: Notebook, view: RunView, *, everything: bool = False) -> None:
    """Chart what each request read from cache, and explain each miss."""
    view.show(ledger_chart(notebook.session.recorder.entries, everything=everything))


def clear_ledger(notebook: Notebook, view: RunView) -> None:
    """Empty the ledger, and the cache too if the model is the embedded one."""
    session, settings = notebook.session, current_settings()
    session.recorder.clear()
    if settings.agent or not is_local(settings.model):
        view.show(note("The ledger is empty. The server keeps its cache."))
        return
    model = session.models.model(settings, "agent")
    assert isinstance(model, LocalModel)
    model.empty_cache()
    view.show(note("The ledger is empty, and so is the embedded model's cache."))


def show_context(
    notebook: Notebook,
    view: RunView,
    channel: Channel,
    form: ContextForm,
    arm: str = "",
) -> None:
    """Show exactly what the agent or the judge was last sent, or an `arm` of the last lab."""
    conversation = notebook.state.conversations[channel]
    if arm:
        sent: Sent | None = _sent_by_arm(notebook, channel, arm)
        heading, footnote = f"The last request of the arm {arm}", ""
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
        if form == "tokens":
            view.show(_token_view(notebook, channel, sent, heading))
            return
    elif not conversation.messages:
        view.show(note(f"The {channel} has been sent nothing in this conversation."))
        return
    elif form == "tokens":
        raise GoalPlanError(
            "Nothing has been sent since the restart, so there are no tokens to show. "
            "%goalplan context shows the restored conversation."
        )
    else:
        body, rules = _as_request(conversation), cache_rules("other", "chat", "")
        heading = f"The {channel}'s restored conversation"
        footnote = "Nothing has been sent since the restart. The next request begins with this."
    # What we send is masked already, but a reply is replayed as the model wrote it.
    mask = notebook.session.mask
    if form == "json":
        shown = map_strings(labelled(body), mask)
        view.show(preformatted(json.dumps(shown, ensure_ascii=False, indent=2)))
    else:
        view.show(context_view(heading, body, rules, footnote, mask))


def _sent_by_arm(notebook: Notebook, channel: Channel, name: str) -> Sent:
    arms = notebook.session.recorder.last_in_lab
    sent = arms.get(f"{name} (yours)") or arms.get(name)
    if sent is None or channel == "judge":
        choice = f": {', '.join(arms)}" if arms else ""
        raise GoalPlanError(
            "%goalplan context takes --judge, --json, --tokens, "
            f"or the name of an arm that the last lab ran{choice}."
        )
    return sent


def _token_view(notebook: Notebook, channel: Channel, sent: Sent, heading: str) -> Block:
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
    """Stands in for a request's listener, where no request is made."""

    def text(self, chunk: str) -> None: ...

    def notice(self, text: str) -> None: ...

    def waiting(self, status: str = "") -> None: ...


def _as_request(conversation: Conversation) -> dict[str, Any]:
    """Lay out a restored conversation as a chat request's body, only to be shown."""
    messages: list[dict[str, Any]] = [{"role": "system", "content": conversation.system}]
    for message in conversation.messages:
        calls = [{"name": call.name, "arguments": call.arguments} for call in message.calls]
        extra = {"tool_calls": calls} if calls else {}
        images = [{"type": "image_url", "image_url": data_url(image)} for image in message.images]
        content = [{"text": message.content}, *images] if images else message.content
        messages.append({"role": message.role, "content": content, **extra})
    return {"messages": messages}
