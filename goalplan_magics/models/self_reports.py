"""Reading what a server says of its models. An answer of another shape counts as none."""

import re

from .apis.wire import Json


def listed_models(listing: Json) -> list[Json]:
    """The entries of an answer to `GET /models`."""
    entries = listing.get("data")
    if not isinstance(entries, list):
        return []
    return [one for one in entries if isinstance(one, dict) and isinstance(one.get("id"), str)]


def model_names(listing: Json) -> list[str]:
    """Those that are plain enough to go into a line that the user will run."""
    names = (entry["id"] for entry in listed_models(listing))
    return [name for name in names if re.fullmatch(r"[\w.:/@+~-]{1,120}", name)]


def listed_model(listing: Json, name: str) -> Json:
    """llama.cpp with one model loaded serves it under any name."""
    entries = listed_models(listing)
    if len(entries) == 1:
        return entries[0]
    return next((one for one in entries if one["id"] == name), {})


def positive_count(report: object, field: str) -> int | None:
    count = report.get(field) if isinstance(report, dict) else None
    return count if type(count) is int and count > 0 else None
