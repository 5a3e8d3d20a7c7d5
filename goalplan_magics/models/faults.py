"""Turning whatever a request raised into a line that names the cause and the fix."""

import re
from typing import Any

from ..core.errors import ContextOverflow, ModelError
from ..core.text import one_line
from .endpoint import Endpoint
from .providers import PROVIDERS
from .wire import StreamError

_OVERFLOW = re.compile(
    "context_length_exceeded|exceeds the context window|maximum context length|prompt is too long"
    "|input token count|available context size|greater than the context length"
    "|context size has been exceeded",
    re.IGNORECASE,
)
_NO_IMAGE_INPUT = re.compile("image input|multi-?modal|mmproj", re.IGNORECASE)
_REFUSING = (400, 415, 422)


def refusal_in(error: Exception) -> str | None:
    """The server's words, if it turned the request down for something that the request holds."""
    status, words = getattr(error, "status_code", None), str(error)
    if status is None or _OVERFLOW.search(words):
        return None
    return words if status in _REFUSING or is_about_images(status, words) else None


def is_about_images(status: int, words: str) -> bool:
    """OpenRouter refuses an image with a 404, and llama.cpp with a 500."""
    return status in (404, 500, 501) and bool(_NO_IMAGE_INPUT.search(words))


def explain(error: Exception, endpoint: Endpoint) -> ModelError:
    import openai

    if isinstance(error, ModelError):
        return error
    host, setting = endpoint.info.host, endpoint.url_setting
    status = getattr(error, "status_code", None)
    said = _server_words(error, endpoint)
    if status == 413 or (
        status != 429 and _OVERFLOW.search(f"{error} {getattr(error, 'code', '')}")
    ):
        return ContextOverflow(f"The request is too long for {endpoint.info.name}: {said}")
    if isinstance(error, openai.APIStatusError):
        return ModelError(f"{host} answered {status}: {said}\n{_fix_for(error, said, endpoint)}")
    if isinstance(error, openai.APITimeoutError):
        return ModelError(
            f"{host} sent nothing for too long. Check {setting}, or raise GoalPlan.request_timeout."
        )
    if isinstance(error, openai.APIConnectionError):
        cause = one_line(_without_key(str(error.__cause__ or ""), endpoint), 120) or "no answer"
        return ModelError(
            f"The connection to {host} failed ({cause}).\n"
            f"Check that the server is running, and that {setting} is right."
        )
    if isinstance(error, openai.APIError | StreamError):
        return ModelError(f"{host} gave no whole reply: {said}\nNothing of it was kept. Try again.")
    return ModelError(
        f"{host} sent something other than a {endpoint.info.api} stream "
        f"({type(error).__name__}: {said}).\nCheck {setting} and GoalPlan.api."
    )


def _fix_for(error: Any, said: str, endpoint: Endpoint) -> str:
    status, setting = error.status_code, endpoint.url_setting
    if "html" in error.response.headers.get("content-type", ""):
        return f"A proxy or a web page answered, not the model. Check {setting} and your proxy."
    if status in (401, 403) and endpoint.key:
        return f"Check the key in {endpoint.key_env}."
    if status in (401, 403):
        return "No key was sent. Set GoalPlan.api_key_env to the variable that holds it."
    if status == 404:
        return (
            f"Check GoalPlan.model ({endpoint.info.name}), and {setting}, which often ends in /v1."
        )
    if status == 402 or error.code == "insufficient_quota":
        return "The account is out of credit. Add some, or use another model."
    if status == 429:
        wait = error.response.headers.get("retry-after", "")
        return f"This is a rate limit. Try again {f'in {wait} s' if wait.isdigit() else 'later'}."
    if status >= 500:
        return "The server failed, after retries. Try again later."
    if "tool" in said.lower():
        return PROVIDERS[endpoint.info.provider].tools_hint
    return "%goalplan model --check tests this set-up."


def _server_words(error: Exception, endpoint: Endpoint) -> str:
    body = getattr(error, "body", None)
    if isinstance(body, list) and body and isinstance(body[0], dict):
        body = body[0].get("error")  # Gemini wraps its errors in a list
    message = body.get("message") if isinstance(body, dict) else None
    words = _without_key(str(message or body or error), endpoint)
    if re.match(r"\s*<(!doctype|html)", words, re.IGNORECASE):
        title = re.search(r"<title>(.*?)</title>", words, re.IGNORECASE | re.DOTALL)
        words = f"an HTML page ({title[1] if title else 'with no title'})"
    return one_line(words, 300)


def _without_key(text: str, endpoint: Endpoint) -> str:
    # Short keys are placeholders such as "x", and replacing those would garble the words.
    return text.replace(endpoint.key, "[key]") if len(endpoint.key) >= 6 else text
