import html
import re

from support.replies import code, fail, say, verdict

KEY, PASSWORD, SHAPED = "an-odd-key-0123", "correct-horse-battery", "sk-" + "x9" * 16


def test_secrets_reach_no_request_message_or_journal(new_kernel, server, tmp_path):
    kernel = new_kernel(GOALPLAN_API_KEY_ENV="ODD", ODD=KEY, DB_PASSWORD=PASSWORD)
    kernel.ok("%load_ext goalplan_magics")
    kernel.ok(f"import os\nshaped = {SHAPED!r}")
    # The key straddles the point at which long output is clipped.
    leak = "print('-' * 2990 + os.environ['ODD'] + '-' * 9000, shaped, os.environ['DB_PASSWORD'])"
    server.script(
        fail(401, f"Incorrect API key provided: {KEY}"), say("1. Go."), code(leak), say("Done."),
        code("token = 1"), say("Done."), judge=[verdict(True)],
    )  # fmt: skip
    refused = kernel.fails("%plan go")
    assert "Check the key in ODD" in refused.error
    assert KEY not in str(refused.messages)
    kernel.ok(f"%plan log in with {PASSWORD}")
    kernel.ok("token = shaped\n%plan --clear")
    goal = kernel.ok(f"%%goal --yes\nUse {PASSWORD}\n- not {SHAPED}\nassert token == 1")

    written = "".join(path.read_text() for path in (tmp_path / "home").rglob("*.jsonl"))
    sent = "".join(seen.text for seen in server.seen)
    for text in (written, sent):
        assert "[secret]" in text
        assert not any(secret[:8] in text for secret in (KEY, PASSWORD, SHAPED))
    continuation = server.agent_requests[4].last
    assert html.unescape(re.search('gp-sent">(.*?)</pre>', goal.html, re.DOTALL)[1]) == continuation
    assert f"{len(continuation.encode())} / 1,200" in goal.text


def test_the_user_is_told_how_much_was_masked(kernel, server):
    kernel.ok(f"keys = [{SHAPED!r}] * 2")
    server.script(say("1. Go."), code("print(len(keys))"), code("print(keys)"), say("Done."))
    kernel.ok("%plan go")
    before, _, after = kernel.ok("%go --yes").text.partition("print(keys)")
    assert "[secret]" not in before
    assert after.count("2 secrets are replaced by [secret] in what the model is sent.") == 1
