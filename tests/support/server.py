"""A scripted model server on a loopback port, as strict as the strictest real one."""

import json
import re
import select
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

from goalplan_magics.core.text import shared_length
from support import messages_api
from support.replies import chat_events, fail, responses_events, verdict

EVENTS = {
    "chat": chat_events,
    "responses": responses_events,
    "messages": messages_api.messages_events,
}
_CHECK = re.compile(r"(?m)^assert .*")
_DATA_URL = re.compile(r"data:(image/\w+);base64,(.*)")


def parts_of(item):
    """An item's content as a list of parts, on any API."""
    content = item.get("content") or item.get("output") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(item):
    return "".join(part.get("text", "") for part in parts_of(item))


def images_of(item):
    urls = (part["image_url"] for part in parts_of(item) if "image_url" in part)
    sources = (part["source"] for part in parts_of(item) if "source" in part)
    return [
        *(_DATA_URL.fullmatch(u if isinstance(u, str) else u["url"]).groups() for u in urls),
        *((source["media_type"], source["data"]) for source in sources),
    ]


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict
    answered: bool = False  # a whole reply went out
    hung_up: bool = False

    @property
    def api(self):
        name = self.path.partition("?")[0].rpartition("/")[2]
        return name if name in EVENTS else "chat"

    @cached_property
    def items(self):
        if self.api == "messages":
            return messages_api.as_items(self.body)
        return self.body.get("messages") or self.body["input"]

    @property
    def is_judge(self):
        return str(self.items[0].get("content")).startswith("You judge")

    @property
    def is_on_a_sentence_over_checks(self):
        """Whether it asks the judge about a goal whose checks pass, and that has no criteria."""
        return self.is_judge and "Every check passed." in self.last and "Criteria:" not in self.last

    @property
    def last(self):
        """The text of the newest message."""
        return text_of(self.items[-1])

    @property
    def images(self):
        """(media type, base64) of each image in the request, in order."""
        return [image for item in self.items for image in images_of(item)]

    @property
    def text(self):
        return json.dumps(self.items, ensure_ascii=False)

    @property
    def results(self):
        tools = [i for i in self.items if "tool_call_id" in i or "output" in i]
        return [text_of(item) for item in tools]


def history_problem(seen):
    """What a real server would refuse in this history, if anything."""
    if seen.api == "messages" and (problem := next(messages_api.problems(seen), None)):
        return problem
    owed, last_turn = [], None
    for position, item in enumerate(seen.items):
        role, kind = item.get("role"), item.get("type")
        calls = [c["function"] | {"call_id": c["id"]} for c in item.get("tool_calls", ())]
        calls += [item] if kind == "function_call" else []
        if answer := item.get("tool_call_id") or (
            kind == "function_call_output" and item["call_id"]
        ):
            if answer not in owed:
                return f"a result for no open call: {answer}"
            owed.remove(answer)
        elif owed and role:
            return f"calls left unanswered: {owed}"
        if role == "tool" and seen.api == "chat" and images_of(item):
            return "an image in a tool message"
        if role == "system" and position:
            return "a system message that is not first"
        if role == "user" and last_turn == "user":
            return "two user turns in a row"
        if role in ("user", "assistant") and not calls:
            last_turn = role
        if kind == "reasoning" and not item.get("encrypted_content"):
            return "a reasoning item with no encrypted_content"
        for call in calls:
            with suppress(ValueError):
                if isinstance(json.loads(call["arguments"]), dict):
                    owed.append(call["call_id"])
                    continue
            return "arguments that are not a JSON object"
    if None in seen.body.values():
        return "a null field"
    return f"calls left unanswered: {owed}" if owed else None


class ScriptedServer(ThreadingHTTPServer):
    """Answers from `agent` and `judge`, queues of replies or of functions from request to reply."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.serial = 0
        self.clear()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def clear(self):
        self.agent, self.judge = deque(), deque()
        self.otherwise = None  # a function, for when the queue is empty
        self.dialect = None  # a provider's habits: see support.dialects
        self.image_refusal = None  # the answer to any request that holds an image
        self.seen, self.problems = [], []
        self.questions = []  # the paths of requests outside the three APIs

    def __exit__(self, *exception):
        self.turn_off()

    def turn_off(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose in these tests."""

    def script(self, *replies, judge=()):
        self.agent.extend(replies)
        self.judge.extend(judge)

    @property
    def agent_requests(self):
        return [seen for seen in self.seen if not seen.is_judge]

    @property
    def judge_requests(self):
        return [seen for seen in self.seen if seen.is_judge]

    def refuse_images(self, status=400, message="This model does not support image input."):
        """Such a request takes no reply from the script."""
        self.image_refusal = fail(status, message)

    def wait_for_requests(self, count):
        wait_until(lambda: len(self.seen) >= count)

    def assert_append_only(self):
        for requests in (self.agent_requests, self.judge_requests):
            for before, after in pairwise(seen for seen in requests if seen.answered):
                assert_extends(before, after)

    def reply_to(self, seen):
        if problem := history_problem(seen):
            self.problems.append(problem)
            return fail(400, problem)
        if self.dialect and (refusal := self.dialect.refusal(seen)):
            return refusal
        if self.image_refusal and seen.images:
            return self.image_refusal
        queue = self.judge if seen.is_judge else self.agent
        if queue:
            reply = queue.popleft()
        elif seen.is_on_a_sentence_over_checks:  # most tests are not about that sentence
            reply = verdict(
                True, "The sentence holds too.", shown={"0": _CHECK.findall(seen.last)[:1]}
            )
        else:
            reply = self.otherwise
        if reply is None:
            self.problems.append(f"an unscripted request: {seen.last!r}")
            return fail(400, "The script has run out.")
        return reply(seen) if callable(reply) else reply

    def stream_for(self, seen, reply):
        """Counts are bytes over four, and the cache holds the last request of the same kind."""
        self.serial += 1
        alike = (s for s in reversed(self.seen) if s.answered and s.is_judge == seen.is_judge)
        prompt, before = seen.text, next(alike, None)
        cached = shared_length(before.text, prompt) if before else 0
        events = EVENTS[seen.api](reply, self.serial, len(prompt) // 4, cached // 4)
        if self.dialect:
            events = self.dialect.restyle(events, seen)
        # Anthropic's SDK drops an event that has no name.
        names = [f"event: {e['type']}\n" if seen.api == "messages" else "" for e in events]
        lines = [
            f"{n}data: {json.dumps(e)}\n\n".encode() for n, e in zip(names, events, strict=True)
        ]
        return lines + ([b"data: [DONE]\n\n"] if seen.api == "chat" else [])


def assert_extends(before, after):
    assert len(after.items) > len(before.items)
    assert json.dumps(after.items[: len(before.items)]) == json.dumps(before.items)
    if after.api == "messages":  # whose items are only a view of it
        old, new = (messages_api.unmarked(seen.body["messages"]) for seen in (before, after))
        assert json.dumps(new[: len(old)]) == json.dumps(old)
    for field in ("model", "system", "tools", "prompt_cache_key"):
        assert json.dumps(after.body.get(field)) == json.dumps(before.body.get(field))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        """What a dialect tells of its model. Such a question is not in `seen`."""
        self.server.questions.append(self.path)
        answer = self.server.dialect and self.server.dialect.answers.get(self.path)
        reply = fail(200).but(body=json.dumps(answer)) if answer else fail(404)
        self._begin(reply, len(reply.body))
        self.wfile.write(reply.body.encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.startswith("/api/"):
            self.do_GET()
            return
        seen = Seen(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.seen.append(seen)
        reply = self.server.reply_to(seen)
        if reply.silent:
            self._wait(seen, threading.Event())
        elif reply.body is not None:
            self._begin(reply, len(reply.body.encode()))
            self.wfile.write(reply.body.encode())
        else:
            try:
                self._stream(seen, reply)
            except ConnectionError:
                seen.hung_up = self.close_connection = True

    def _begin(self, reply, length):
        self.send_response(reply.status)
        for name, value in ({"content-type": "text/event-stream"} | reply.headers).items():
            self.send_header(name, value)
        self.send_header("content-length", str(length))
        self.end_headers()

    def _stream(self, seen, reply):
        lines = self.server.stream_for(seen, reply)
        whole = b"".join(lines)
        self._begin(reply, len(whole))
        if reply.cut_at is not None:
            self.wfile.write(whole[: int(reply.cut_at * (len(whole) - len(lines[-1])))])
            self.close_connection = True
            return
        if not (reply.hold or reply.delay):
            lines = [whole]
        for number, line in enumerate(lines, 1):
            if reply.hold and number == len(lines) // 2 + 1 and not self._wait(seen, reply.hold):
                return
            if number == len(lines):  # before the client can act on it
                seen.answered = reply.finish == "stop" and bool(reply.text or reply.calls)
            self.wfile.write(line)
            time.sleep(reply.delay)

    def _wait(self, seen, release):
        """False if the client hangs up first."""
        while not release.wait(0.01):
            if select.select([self.connection], [], [], 0)[0]:
                with suppress(OSError):
                    if self.connection.recv(1, socket.MSG_PEEK):
                        continue
                seen.hung_up = self.close_connection = True
                return False
        return True
