"""Classifying a server's error from its status, codes and message, wherever it arrives."""

import json
import re
from contextlib import suppress
from typing import Any

_OVERFLOW = re.compile(
    r"context_length_exceeded|input token count|maximum context length|context ?window ?exceeded"
    r"|(exceed|greater than|longer than|larger than)\w*.{0,40}"
    r"(context|(input|prompt|sequence|model) (len|size|token)|token limit)"
    r"|(context|prompt|input)( size| length| window| tokens)?.{0,24}(too (long|large)|exceed)"
    r"|too many (input |prompt )?tokens|reduce the length",
    re.IGNORECASE,
)
_NO_IMAGE_INPUT = re.compile("image input|multi-?modal|mmproj", re.IGNORECASE)
_TEMPLATE_FAILED = re.compile("jinja|chat template|role not supported", re.IGNORECASE)
_BAD_KEY = re.compile(
    r"(invalid|incorrect|wrong|expired|missing)[\w -]{0,16}(api[ _-]?key|auth|credential)"
    r"|api[ _-]?key.{0,24}(invalid|not valid|expired|incorrect)|authentication_error"
    r"|no connected db",  # LiteLLM, which looks for any key but its master key in a database
    re.IGNORECASE,
)
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|(invalid|unknown|no such|not a valid) model|valid model id"
    r"|model.{0,80}(not found|not exist)|^model: ",  # the last is all that Anthropic says
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    "insufficient_quota|credit balance|billing_error|spend_limit|specified .{0,20}usage limits",
    re.IGNORECASE,
)
# An error inside a stream has no status. These codes and types stand for one.
_STATUS_OF = {
    **dict.fromkeys(("rate_limit_exceeded", "rate_limit_error", "too_many_requests"), 429),
    **dict.fromkeys(("server_error", "api_error", "server_is_overloaded", "overloaded_error"), 503),
    "malformed_function_call": 503,  # the model's slip, which another try seldom repeats
}
_MODERATED = re.compile(
    r"moderat|flagged|content.(policy|filter|management)|_policy\b|policy.violation|usage polic"
    r"|\b(safety|recitation|prohibited_content|blocklist|spii)\b",  # Gemini's finish reasons
    re.IGNORECASE,
)
_OVER_THE_LIMIT = re.compile(r"limit:? (\d+),.{0,40}requested:? ~?(\d+)", re.IGNORECASE)
_TOKEN_RATE = re.compile(r"tokens?[ _]?(per[ _]?min|rate limit)|input_token_count", re.IGNORECASE)
_ASKED_WAIT = re.compile(
    r"""(?:again in|retry (?:in|after)|retryDelay\W+) ?((?:\d+(?:\.\d+)? ?(?:ms|[hms]))+)""",
    re.IGNORECASE,
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_NO_TOOLS = re.compile(r"tool|function.call", re.IGNORECASE)
_WANTS_RESPONSES = re.compile(r"/responses|responses api|reasoning_effort", re.IGNORECASE)


def status_of(error: Exception) -> int | None:
    codes = codes_in(getattr(error, "body", None))
    found = (int(code) if code.isdecimal() else _STATUS_OF.get(code) for code in codes)
    return getattr(error, "status_code", None) or next(filter(None, found), None)


def codes_in(body: Any) -> list[str]:
    if not isinstance(body, dict):
        return []
    own = (body.get(name) for name in ("code", "error_code", "param", "type"))
    # Every 400 of OpenAI's and Anthropic's has the first of these types, so it says nothing.
    telling = [str(code) for code in own if code and code not in ("invalid_request_error", "error")]
    return telling + codes_in(body.get("details")) + codes_in(body.get("error"))


def cause_of(status: int | None, words: str) -> str:
    """The message outranks the status: a wrong key may be a 400, and an overflow a 500."""
    if status == 402 or _NO_CREDIT.search(words):
        return "credit"
    if status == 429:  # its message often mentions tokens, and is seldom about this request alone
        return "overflow" if _can_never_pass(words) else "rate"
    if "anthropic-workspace-id" in words:
        return "workspace"
    if status == 401 or _BAD_KEY.search(words):
        return "key"
    if status == 413 or (_OVERFLOW.search(words) and "image" not in words.lower()):
        return "overflow"
    if _MODERATED.search(words):
        return "moderation"
    if _NO_IMAGE_INPUT.search(words) or _TEMPLATE_FAILED.search(words):
        return "request"
    if status is None or (status >= 500 and "--jinja" not in words):
        return "server"
    for cause, pattern in (("model", _NO_MODEL), ("api", _WANTS_RESPONSES), ("tools", _NO_TOOLS)):
        if pattern.search(words):
            return cause
    return {403: "forbidden", 404: "address", 405: "address", 407: "proxy"}.get(status, "request")


def _can_never_pass(words: str) -> bool:
    """Whether one request is more than a rate limit allows, so that waiting cannot help."""
    if counts := _OVER_THE_LIMIT.search(words):
        return int(counts[2]) > int(counts[1])
    return "request too large" in words.lower()


def limits_tokens(words: str) -> bool:
    return bool(_TOKEN_RATE.search(words))


def asked_wait(error_body: str) -> float | None:
    """The longest wait that it asks for, in seconds, from such as `1m30s` or `2 seconds`."""
    waits = (
        sum(
            float(n) * _SECONDS[unit]
            for n, unit in re.findall(r"([\d.]+) ?(ms|[hms])", wait.lower())
        )
        for wait in _ASKED_WAIT.findall(error_body)
    )
    return max(waits, default=None)


def message_in(body: Any) -> str:
    """The sentence in an error's body, with that of the provider behind a gateway."""
    if isinstance(body, list):  # Gemini wraps its errors in a list
        return "; ".join(map(message_in, body))
    if not isinstance(body, dict):
        return str(body or "")
    said = body.get("message") or body.get("error") or body.get("detail")
    words = message_in(said) if said else json.dumps(body, ensure_ascii=False)
    if isinstance(block := body.get("misalignment"), dict) and block.get("detailed_explanation"):
        words += f" {block['detailed_explanation']}"
    metadata = body.get("metadata")
    if isinstance(metadata, dict) and (raw := metadata.get("raw") or metadata.get("reasons")):
        with suppress(TypeError, ValueError):
            raw = json.loads(raw)
        words += f": {message_in(raw)}"
    return words
