"""Reporting each wait before the SDK tries a request again.

The only use of the SDK's private `_sleep_for_retry`, for versions with no `on_retry`, such as
Colab's. Without it they still try again, and say nothing.
"""

import asyncio
import inspect
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import openai


def announcing_client(announce: Callable[[str], None], **options: Any) -> "openai.AsyncOpenAI":
    """`announce` gets the message that follows the server's name."""
    import openai

    def tell(status: int | None, timed_out: bool, attempt: int, most: int, delay: float) -> None:
        silence = "timed out" if timed_out else "could not be reached"
        cause = f"answered {status}" if status else silence
        announce(f"{cause}. Try {attempt} of {most} in {delay:.1f} s.")

    def on_retry(retry: Any) -> None:
        status = retry.status_code if retry.reason == "http" else None
        timed_out = retry.reason == "timeout"
        tell(status, timed_out, retry.next_attempt, retry.max_attempts, retry.planned_delay)

    if "on_retry" in inspect.signature(openai.AsyncOpenAI).parameters:
        return openai.AsyncOpenAI(on_retry=on_retry, **options)

    class Client(openai.AsyncOpenAI):
        async def _sleep_for_retry(self, **retry: Any) -> None:
            taken, most, response = retry["retries_taken"], retry["max_retries"], retry["response"]
            status, headers = (response.status_code, response.headers) if response else (None, None)
            delay = self._calculate_retry_timeout(most - taken, retry["options"], headers)
            tell(status, "Timeout" in type(sys.exception()).__name__, taken + 2, most + 1, delay)
            await asyncio.sleep(delay)

    return Client(**options)
