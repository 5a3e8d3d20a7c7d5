"""Controls reach the page once. Drawn twice, they would lose what is typed or pressed between."""

from support.kernel import WIDGET_VIEW
from support.replies import code, say


def is_drawn_once(kernel, messages, description):
    """Whether the output that holds this control was empty when its box got it."""
    kernel.shown_widget(description)
    views, boxes = {}, []
    for message in messages:
        content = message["content"]
        if display := content.get("transient", {}).get("display_id"):
            views[display] = content["data"].get(WIDGET_VIEW, {}).get("model_id")
        elif message["msg_type"] == "comm_msg" and "children" in content["data"].get("state", ()):
            boxes.append(content["comm_id"] not in views.values())
    return boxes[-1]


def test_the_plans_editor_and_a_question_are_drawn_once(kernel, server, monkeypatch):
    messages, take = [], kernel._take
    monkeypatch.setattr(kernel, "_take", lambda message: (messages.append(message), take(message)))
    server.script(say("1. Set x."), code("x = 1"))
    kernel.ok("%plan set x", live=True)
    kernel.press("Edit")
    assert is_drawn_once(kernel, messages, "Save")
    kernel.press("Cancel")
    go = kernel.start("%go", live=True)
    assert is_drawn_once(kernel, messages, "Allow")
    kernel.press("Deny")
    kernel.finish(go)
