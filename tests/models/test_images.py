"""Images on the wire, and servers that will not take them."""

from contextlib import closing
from unittest.mock import Mock

import pytest
from support.replies import fail, say

from goalplan_magics.core.errors import ModelError
from goalplan_magics.core.model import Image, Message, Request, ToolCall
from goalplan_magics.models.apis.adaptations import IMAGE_LEFT_OUT
from goalplan_magics.models.pool import ModelPool
from goalplan_magics.settings import current_settings

RED, BLUE, GREEN = (Image(data, "image/png", 8, 8) for data in ("cmVk", "Ymx1ZQ==", "Z3JlZW4="))
DRAWN = (
    Message("system", "You draw."),
    Message("user", "Draw two."),
    Message(
        "assistant", "", (ToolCall("a", "run_python", "{}"), ToolCall("b", "run_python", "{}"))
    ),
    Message("tool", "first", call_id="a", images=(RED,)),
    Message("tool", "second", call_id="b", images=(BLUE,)),
)


@pytest.fixture(params=["chat", "responses", "messages"])
def model(request, configured, monkeypatch):
    monkeypatch.setenv("GOALPLAN_API", request.param)
    with closing(ModelPool("images")) as pool:
        yield pool.model(current_settings(), "agent")


def two_requests(model, server):
    listener = Mock()
    server.script(say("Drawn."), say("Green."))
    reply = model.complete(Request(DRAWN), listener)
    question = Message("user", "And this?", images=(GREEN,))
    model.complete(Request((*DRAWN, reply.message, question)), listener)
    server.assert_append_only()
    return [call.args[0] for call in listener.notice.call_args_list]


def test_images_of_results_and_of_the_user_are_sent_in_order(model, server):
    assert two_requests(model, server) == []
    assert server.seen[-1].images == [("image/png", one.data) for one in (RED, BLUE, GREEN)]
    assert (server.seen[-1].results, server.seen[-1].last) == (["first", "second"], "And this?")
    assert model.prepare(Mock()).sees_images


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "Multimodal data provided, but model does not support multimodal requests"),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
        (400, "Invalid 'messages' in payload"),
    ],
)
def test_a_refused_image_is_left_out_from_then_on(model, server, status, words):
    origin = model.prepare(Mock()).origin
    server.refuse_images(status, words)
    (notice,) = two_requests(model, server)
    assert "refuses images" in notice
    assert [bool(seen.images) for seen in server.seen if seen.answered] == [False, False]
    assert len(server.seen) == 3 or "payload" in words  # which takes a guess or two
    assert server.seen[-1].text.count(IMAGE_LEFT_OUT) == 3
    assert (model.prepare(Mock()).sees_images, model.prepare(Mock()).origin) == (False, origin)


def test_images_are_not_blamed_for_another_refusal(model, server):
    server.otherwise = fail(400, "Invalid request.")
    with pytest.raises(ModelError, match="Invalid request"):
        model.complete(Request(DRAWN), Mock())
    assert model.prepare(Mock()).sees_images
