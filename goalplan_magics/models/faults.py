"""Turn a failed request into an error that names its cause and a fix.

A fix that can be run stands alone on the last line, so that it can be pasted as it is.
"""

import json
import os
import re
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from typing import Any
from urllib.parse import urlsplit

from ..core.errors import (
    TRY_CHECKING,
    TRY_COMPACTING,
    ContextOverflow,
    ModelError,
    ModelUnavailable,
    PassingFault,
)
from ..core.text import one_line
from ..providers import PROVIDERS
from .apis.adaptations import affordable_tokens
from .apis.wire import BrokenStream, Json, StreamError
from .endpoint import Endpoint, key_line

_NOT_THE_REQUESTS_FAULT = (
    "credit",
    "rate",
    "key",
    "model",
    "forbidden",
    "address",
    "proxy",
    "workspace",
)
_OUT_OF_CREDIT_ADVICE = (
    "The account is out of credit, or at its spending limit. See its billing page."
)
_MODERATION_ADVICE = (
    "The provider's moderation stopped it. Reword the request, or if the cause is "
    "earlier in the conversation, start a new one:\n%goalplan reset"
)
_MOST_NAMES = 8


def refusal_in(error: Exception) -> str | None:
    """Return the server's message if it refused the request's content, and else None."""
    status, words = getattr(error, "status_code", None), _all_words(error)
    if status == 402:  # a shorter reply may be within its means
        return words if affordable_tokens(words) else None
    return words if status and cause_of(status, words) in ("request", "tools", "api") else None


def explain(
    error: Exception, endpoint: Endpoint, extra_body: Json, model_names: Callable[[], list[str]]
) -> ModelError:
    """Make the error to show for `error`. `model_names` asks the server for its models."""
    import openai

    host, setting = endpoint.info.host, endpoint.url_setting
    said = _server_words(error, endpoint)
    if isinstance(error, openai.APIConnectionError):
        return _unreachable(error, endpoint, timed_out=isinstance(error, openai.APITimeoutError))
    if not isinstance(error, openai.APIError | StreamError):
        return ModelUnavailable(
            f"{host} sent something other than a {endpoint.info.api} stream "
            f"({type(error).__name__}: {said}).\nCheck {setting} and GoalPlan.api."
        )
    cause = cause_of(status_of(error), _all_words(error))
    if cause == "overflow":
        return ContextOverflow(f"The request is too long for {endpoint.info.name}: {said}")
    if not isinstance(error, openai.APIStatusError):
        return _in_stream(error, cause, f"{host} gave no whole reply: {said}")
    if cause == "key" and not (endpoint.key or endpoint.headers or _is_page(error)):
        said = "it needs a key"  # its own words would be about the placeholder that it got
    if cause == "model" and not _is_page(error):
        fix = _choose_model(endpoint, model_names)
    else:
        fix = _fix_for(cause, error, endpoint, [name for name in extra_body if name in said])
    # Under a limit on tokens, a shorter request may pass.
    is_outside = cause in _NOT_THE_REQUESTS_FAULT and not limits_tokens(_all_words(error))
    kind = ModelUnavailable if is_outside else ModelError
    return kind(f"{host} answered {error.status_code}: {said.rstrip('.')}. {fix}")


def _in_stream(error: Exception, cause: str, words: str) -> ModelError:
    """Make the error for a fault after the reply began, which the SDK never retries."""
    if cause == "credit":
        return ModelUnavailable(f"{words}\n{_OUT_OF_CREDIT_ADVICE}")
    if cause == "moderation":
        return ModelError(f"{words}\n{_MODERATION_ADVICE}")
    if isinstance(error, BrokenStream) or (status_of(error) and cause in ("rate", "server")):
        wait = asked_wait(str(getattr(error, "body", "")))
        return PassingFault(f"{words}\nNothing of it was kept. Try again later.", wait)
    return ModelError(f"{words}\nNothing of it was kept. Try again.")


def _is_page(error: Any) -> bool:
    """Tell whether the server answered with an HTML page."""
    return "html" in error.response.headers.get("content-type", "")


def _choose_model(endpoint: Endpoint, model_names: Callable[[], list[str]]) -> str:
    name, setting = endpoint.info.name, f"GoalPlan.{endpoint.model_setting}"
    if endpoint.info.provider == "azure":  # whose list holds models, and not deployments
        return f'There is no deployment {name}. Give its name:\n%config {setting} = "NAME"'
    names = [other for other in model_names() if other != name]
    if not names:
        return f'Check {setting} ({name}) against the server\'s list:\n%config {setting} = "NAME"'
    nearest = get_close_matches(name, names, _MOST_NAMES, 0)
    listed = _without_secrets(", ".join(nearest), endpoint)
    if len(names) > len(nearest):
        listed += f" and {len(names) - len(nearest)} more"
    return f'It has {listed}. Choose one:\n%config {setting} = "{nearest[0]}"'


def _give_key(endpoint: Endpoint) -> str:
    if unsent := endpoint.unsent_key_env:
        return (
            f"{unsent} was not sent, as a base_url gets only the key that api_key_env names. "
            f"Name the variable that holds this server's key:\n"
            f'%config GoalPlan.api_key_env = "{unsent}"'
        )
    name = endpoint.key_env or "MODEL_API_KEY"
    point = "" if endpoint.key_env else f'%config GoalPlan.api_key_env = "{name}"\n'
    return f"Give one with:\n{point}{key_line(name)}"


def proxy_variable(endpoint: Endpoint) -> str:
    """Return the name of the variable whose proxy these requests pass through, if any."""
    url = urlsplit(endpoint.base_url)
    if endpoint.is_on_this_machine or urllib.request.proxy_bypass(url.hostname or ""):
        return ""
    names = (f"{url.scheme}_proxy", f"{url.scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    return next((name for name in names if os.environ.get(name)), "")


def proxy_fix(endpoint: Endpoint) -> str:
    variable = proxy_variable(endpoint)
    # Python prefers the name in lower case.
    name = (
        "NO_PROXY" if os.environ.get("NO_PROXY") and not os.environ.get("no_proxy") else "no_proxy"
    )
    hosts = ",".join(filter(None, [os.environ.get(name), urlsplit(endpoint.base_url).hostname]))
    return f"Check the proxy in {variable}, or go around it with:\n%env {name}={hosts}"


def _unreachable(error: Exception, endpoint: Endpoint, *, timed_out: bool) -> ModelError:
    host, setting = endpoint.info.host, endpoint.url_setting
    cause = one_line(_without_secrets(str(error.__cause__ or ""), endpoint), 120) or "no answer"
    if timed_out and "Connect" not in type(error.__cause__).__name__:
        longer = 2 * (endpoint.timeout or 300)
        return ModelUnavailable(
            f"{host} sent nothing for too long. Check {setting}, or wait longer with:\n"
            f"%config GoalPlan.request_timeout = {longer:g}"
        )
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        fix = "If your network signs its own certificates, put its CA file's path in SSL_CERT_FILE."
    elif proxy_variable(endpoint):
        fix = proxy_fix(endpoint)
    else:
        fix = f"Check that the server is running, and that {setting} is right. {TRY_CHECKING}"
    return ModelUnavailable(f"The connection to {host} failed ({cause}). {fix}")


def _fix_for(cause: str, error: Any, endpoint: Endpoint, users_fields: list[str]) -> str:
    info, setting, headers = endpoint.info, endpoint.url_setting, error.response.headers
    is_page = _is_page(error)
    if (is_page or cause == "proxy") and proxy_variable(endpoint):
        return proxy_fix(endpoint)
    if is_page or cause == "proxy":
        return f"A proxy or a web page answered, not the model. Check {setting}. {TRY_CHECKING}"
    if users_fields and cause in ("request", "tools", "api"):
        return f"Correct {users_fields[0]} in GoalPlan.extra_body, or take it out."
    model = f"GoalPlan.{endpoint.model_setting}"
    match cause:
        case "key" | "forbidden" if not endpoint.key:
            return _give_key(endpoint)
        case "key":
            name = endpoint.key_env
            return f"Check the key in {name}, or enter another:\n{key_line(name)}"
        case "forbidden":
            return (
                f"The key in {endpoint.key_env} may not use {info.name}, or not from here. "
                f"Choose another {model}, or enter another key:\n{key_line(endpoint.key_env)}"
            )
        case "address":
            return (
                f"Check {model} ({info.name}), GoalPlan.api ({info.api}), and {setting}, "
                f"which often ends in /v1. {TRY_CHECKING}"
            )
        case "credit":
            return _OUT_OF_CREDIT_ADVICE
        case "workspace":
            return (
                "This key is for several workspaces. Name one:\n"
                '%config GoalPlan.headers = {"anthropic-workspace-id": "ID"}'
            )
        case "rate":
            wait = headers.get("retry-after", "")
            when = f"in {wait} s" if re.fullmatch(r"[\d.]+", wait) else "later"
            fix = f"This is a rate limit. Try again {when}."
            return f"{fix} {TRY_COMPACTING}" if limits_tokens(_all_words(error)) else fix
        case "moderation":
            return _MODERATION_ADVICE
        case "server" if error.status_code == 500:  # some servers answer an overflow with it
            return f"The server failed, after retries. Try again later. {TRY_COMPACTING}"
        case "server":
            return "The server failed, after retries. Try again later."
        case "api" if info.api == "chat":
            return 'This model needs the Responses API:\n%config GoalPlan.api = "responses"'
        case "tools" if not info.fenced:
            return PROVIDERS[info.provider].tools_hint
    return TRY_COMPACTING


def _all_words(error: Exception) -> str:
    """Return the error's whole text, with the codes and field names that the user is not shown."""
    body = getattr(error, "body", None)
    return " ".join([message_in(body) or str(error), *codes_in(body)])


def _server_words(error: Exception, endpoint: Endpoint) -> str:
    """Return the server's message as one line for the user, with no secret in it."""
    words = _without_secrets(message_in(getattr(error, "body", None)) or str(error), endpoint)
    if re.match(r"\s*<(!doctype|html)", words, re.IGNORECASE):
        title = re.search(r"<title>(.*?)</title>", words, re.IGNORECASE | re.DOTALL)
        words = f"an HTML page ({title[1] if title else 'with no title'})"
    return one_line(words, 300)


def _without_secrets(text: str, endpoint: Endpoint) -> str:
    values = [part for _, value in endpoint.headers for part in (value, *value.split()[-1:])]
    for secret in (endpoint.key, *values):
        # Short keys are placeholders such as "x", and replacing those would garble the words.
        text = text.replace(secret, "[key]") if len(secret) >= 6 else text
    return text


# Classifying an error from its status, codes and message, wherever it arrives.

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
    """Return the HTTP status, or for an error inside a stream the one that its code means."""
    codes = codes_in(getattr(error, "body", None))
    found = (int(code) if code.isdecimal() else _STATUS_OF.get(code) for code in codes)
    return getattr(error, "status_code", None) or next(filter(None, found), None)


def codes_in(body: Any) -> list[str]:
    """Collect the codes, types and field names of an error's body, at any depth."""
    if not isinstance(body, dict):
        return []
    own = (body.get(name) for name in ("code", "error_code", "param", "type"))
    # Every 400 of OpenAI's and Anthropic's has the first of these types, so it says nothing.
    telling = [str(code) for code in own if code and code not in ("invalid_request_error", "error")]
    return telling + codes_in(body.get("details")) + codes_in(body.get("error"))


def cause_of(status: int | None, words: str) -> str:
    """Classify an error, such as "rate", "key" or "overflow".

    The message outranks the status: a wrong key may be a 400, and an overflow a 500.
    """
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
    """Tell whether one request is more than a rate limit allows, so that waiting cannot help."""
    if counts := _OVER_THE_LIMIT.search(words):
        return int(counts[2]) > int(counts[1])
    return "request too large" in words.lower()


def limits_tokens(words: str) -> bool:
    return bool(_TOKEN_RATE.search(words))


def asked_wait(error_body: str) -> float | None:
    """Return the longest wait that an error asks for, in seconds, as from `1m30s`."""
    waits = (
        sum(
            float(n) * _SECONDS[unit]
            for n, unit in re.findall(r"([\d.]+) ?(ms|[hms])", wait.lower())
        )
        for wait in _ASKED_WAIT.findall(error_body)
    )
    return max(waits, default=None)


def message_in(body: Any) -> str:
    """Return the sentence in an error's body, with that of the provider behind a gateway."""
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
