"""Dollars, from the list prices that genai-prices bundles. Nothing is fetched."""

import time
from datetime import UTC, datetime
from typing import Any

from ..core.model import ModelInfo, Usage
from ..providers import PROVIDERS, is_self_hosted

_PRICE_LISTS = {"gemini": "google"}  # where genai-prices has another name for a provider


def list_price(usage: Usage, model: str, provider: str, host: str, when: float) -> float | None:
    """Price a request. Return None for an unknown model or a self-hosted server."""
    if is_self_hosted(provider) or usage.prompt_tokens is None or usage.output_tokens is None:
        return None
    import genai_prices  # slow, so it waits until a price is asked for

    model = model.removeprefix("~")  # OpenRouter's mark for an alias
    # An unknown host may be a provider that genai-prices knows, or a gateway to the model's maker.
    lists: list[dict[str, Any]] = [{"provider_api_url": f"https://{host}/"}, {}]
    if PROVIDERS[provider].hosts:
        lists = [{"provider_id": _PRICE_LISTS.get(provider, provider)}]

    def price(whose: dict[str, Any], written: int, written_1h: int | None) -> float:
        counts = genai_prices.Usage(
            input_tokens=usage.prompt_tokens,
            cache_read_tokens=usage.cached_tokens or 0,
            cache_write_tokens=written,
            cache_write_1h_tokens=min(written_1h or 0, written) or None,
            output_tokens=usage.output_tokens,
        )
        at = datetime.fromtimestamp(when, UTC)
        return float(
            genai_prices.calc_price(counts, model, genai_request_timestamp=at, **whose).total_price
        )

    written = usage.written_tokens or 0
    for whose in lists:
        try:
            total = price(whose, written, usage.written_1h_tokens)
            if long := min(usage.written_12h_tokens or 0, written):
                # The list has no 12-hour price. A usual write costs 25% more than input and this
                # one 150% more, so add five times the usual surcharge.
                total += 5 * (total - price(whose, written - long, None))
        except (LookupError, ValueError):  # no such model, or counts that contradict each other
            continue
        return total
    return None


def price_now(info: ModelInfo, usage: Usage) -> float | None:
    """Price a request for the cost budget, which counts a self-hosted server as free."""
    if is_self_hosted(info.provider):
        return 0.0
    return list_price(usage, info.name, info.provider, info.host, time.time())


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    decimals = 2 if amount >= 1 or not amount else 4 if amount >= 0.001 else 6
    return f"${amount:,.{decimals}f}"
